"""Compile or load every kernel, and do the slow imports, before a user can be kept waiting for them."""

from typing import Any

from rxrule.interface import fit
from rxrule.methods.registry import DIAGNOSTIC_METHODS, METHODS
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

DIAGNOSTIC_SPEC = {name: DEMO_SPEC[name] for name in ("outcome", "markers")} | {"options": {"rounds": 2, "folds": 2}}


def warm_up_serving() -> None:
    """Serve a small model of every kind. That is all the API needs, and it spares the statistics libraries."""
    # `logistic_mle` has no kernel that `logistic_boosting` lacks, and its table would import statsmodels.
    _serve(*(DEMO_SPEC | {"method": name} for name in METHODS if name != "logistic_mle"))
    _serve(
        DEMO_SPEC | {"method": "logistic_boosting", "evaluation": "cross_fit", "repeats": 2, "options": {"rounds": 2}}
    )
    _serve(*(DIAGNOSTIC_SPEC | {"method": name} for name in DIAGNOSTIC_METHODS))


def warm_up() -> None:
    """All that a worker needs."""
    warm_up_serving()
    for name, method in METHODS.items():
        _serve(*(DEMO_SPEC | {"method": name, "options": options} for options in method.warm_up))
    follow_up = {"time": "months", "horizon": 5, "event": "yes"}
    _serve(DEMO_SPEC | follow_up | {"method": "logistic_mle", "evaluation": "cross_fit", "repeats": 2})


def _serve(*specs: dict[str, Any]) -> None:
    trial = demo_trial(120)
    trial["months"] = trial.index % 10
    for spec in specs:
        model = fit(trial, threads=1, **{"evaluation": "none", **spec})
        model.answer(DEMO_PATIENT)
        model.as_columns(model.patients.read([DEMO_PATIENT] * 100), intervals=True)
