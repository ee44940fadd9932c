"""Compile or load every kernel, and do the slow imports, before a user can be kept waiting for them."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.evaluation.jackknife import Jackknife
from rxrule.interface import Model, fit
from rxrule.kernels.cache import compiled, taking_turns
from rxrule.methods.registry import METHODS
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

logger = logging.getLogger(__name__)

DIAGNOSTIC_SPEC = {name: DEMO_SPEC[name] for name in ("outcome", "markers")} | {"options": {"rounds": 2, "folds": 2}}
EVALUATED = {"evaluation": "cross_fit", "repeats": 2}
# These need no kernel of their own, but they do need slow imports.
COUNTED = {"outcome": "months", "outcome_type": "count", "cluster": "clinic"}


def warm_up_serving(*, backwards: bool = False) -> None:
    """Fit and ask a small model of every kind, which loads all that the API needs.

    On a first start the API goes `backwards` while a worker goes forwards, so that two cores compile.
    """
    # `logistic_mle` has no kernel that `logistic_boosting` lacks, and its table would import statsmodels.
    specs = [DEMO_SPEC | {"method": name} for name in METHODS if name != "logistic_mle"]
    specs += [DIAGNOSTIC_SPEC | {"method": name} for name in DIAGNOSTIC_METHODS]
    _fit_and_ask(*(reversed(specs) if backwards else specs))
    _validate_and_give_intervals()


def warm_up() -> None:
    """Load all that a worker needs."""
    warm_up_serving()
    for name, method in METHODS.items():
        _fit_and_ask(*(DEMO_SPEC | {"method": name, "options": options} for options in method.warm_up))
    _fit_and_ask(DEMO_SPEC | EVALUATED | {"method": "logistic_mle", "time": "months", "horizon": 5, "event": "yes"})
    _fit_and_ask(DEMO_SPEC | COUNTED | {"method": "logistic_mle"}, DEMO_SPEC | COUNTED | EVALUATED | {"method": "auto"})
    # For scikit-learn, whose trees find the groups that lack an arm.
    _fit_and_ask(DEMO_SPEC | {"method": "logistic_mle", "propensity": "estimate"})


def _validate_and_give_intervals() -> None:
    """Without an evaluated fit: the API never makes one."""
    with taking_turns("validation"):
        model = fit(demo_trial(120), threads=1, method="logistic_boosting", evaluation="none", **DEMO_SPEC)
        assert isinstance(model, Model)
        model.validate(demo_trial(120, seed=1))
        stretch = np.ones((2, len(model.scaling.centre)))
        jackknife = Jackknife((model.rule.thinned(),) * 2, 2, stretch, 0 * stretch)
        replace(model, jackknife=jackknife).answer(DEMO_PATIENT)


def _fit_and_ask(*specs: dict[str, Any]) -> None:
    trial = demo_trial(120)
    trial["months"], trial["clinic"] = trial.index % 10, trial.index // 4
    for spec in specs:
        before = compiled.count
        with taking_turns(spec["method"]):
            model = fit(trial, threads=1, **{"evaluation": "none", **spec})
            model.answer(DEMO_PATIENT)
            model.as_columns(model.patients.read([DEMO_PATIENT] * 100), intervals=True)
        if compiled.count > before:
            logger.info("Compiled %d kernels for %s", compiled.count - before, spec["method"])
