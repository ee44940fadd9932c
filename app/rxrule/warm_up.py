"""Compile or load every kernel, and do the slow imports, before a user can be kept waiting for them."""

from rxrule.analysis import prepare
from rxrule.interface import fit
from rxrule.methods.registry import DIAGNOSTIC_METHODS, METHODS
from rxrule.model.file import from_bytes, to_bytes
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from rxrule.trial.spec import parse_spec


def warm_up() -> None:
    """Fit a small trial by every method, and serve each model."""
    trial = demo_trial(120)
    specs = [
        DEMO_SPEC | {"method": name, "options": options, "evaluation": "none"}
        for name, method in METHODS.items()
        for options in ({}, *method.warm_up)
    ]
    diagnostic = {"outcome": DEMO_SPEC["outcome"], "markers": DEMO_SPEC["markers"], "evaluation": "none"}
    specs += [diagnostic | {"method": name} for name in DIAGNOSTIC_METHODS]
    specs.append(DEMO_SPEC | {"time": "months", "horizon": 5, "event": "yes", "method": "logistic_mle", "repeats": 2})
    for spec in specs:
        model = from_bytes(to_bytes(fit(trial.assign(months=trial.index % 10), threads=1, **spec)))
        model.answer(DEMO_PATIENT)
        model.answers([DEMO_PATIENT] * 100)


def warm_up_serving() -> None:
    """The API checks data and predicts, but never fits."""
    prepare(demo_trial(120), parse_spec(DEMO_SPEC))
    warm_up()
