"""Trials for checking the tests of interaction, and the size of the trial that would confirm a rule."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import judge_fixed_rule
from rxrule.evaluation.effects.next_trial import patients_needed
from rxrule.fitting.analysis import Analysis, prepare
from rxrule.fitting.specs import parse_spec
from rxrule.fitting.validation import evaluate_rule
from rxrule.simulation.designs import SPEC
from rxrule.simulation.fit import fit_rule

KINDS: dict[str, dict[str, Any]] = {
    "binary": {},
    "rare event": {},
    "continuous": {},
    "count": {"outcome_type": "count"},
    "risk": {"time": "t", "event": 1, "horizon": 1},
}


def trial_with_one_benefit(rng: np.random.Generator, kind: str, size: int = 400) -> pd.DataFrame:
    """The marker x0 foretells the outcome, but the arm makes the same difference to everyone."""
    trial = pd.DataFrame(rng.normal(size=(size, 3))).add_prefix("x")
    trial = trial.assign(arm=rng.integers(0, 2, size), sex=rng.integers(0, 2, size), site=rng.choice([*"abcd"], size))
    mean = (0.3 + 0.2 * np.tanh(trial["x0"]) + 0.1 * trial["arm"]).to_numpy()
    if kind == "risk":
        event, end = rng.exponential(-1 / np.log1p(-mean)), rng.uniform(0, 3, size)
        return trial.assign(t=np.minimum(event, end), y=1 * (event < end))
    draws: dict[str, Callable[[], Any]] = {
        "binary": lambda: 1 * (rng.random(size) < mean),
        "rare event": lambda: 1 * (rng.random(size) < mean / 4),
        "continuous": lambda: rng.normal(trial["x0"] + 0.3 * trial["arm"]),
        "count": lambda: rng.poisson(rng.gamma(2, 4 * mean)),
    }
    return trial.assign(y=draws[kind]())


def rejections(kind: str, trials: int) -> dict[str, float]:
    """How often each test rejects at 5%, although the benefit is the same for all."""
    found = []
    for number in range(trials):
        trial = trial_with_one_benefit(np.random.default_rng([17, list(KINDS).index(kind), number]), kind)
        spec = (
            SPEC | KINDS[kind] | {"method": "logistic_mle", "repeats": 2, "subgroups": "x0,sex,site", "propensity": 0.5}
        )
        evaluation = fit_rule(trial, threads=1, **spec).evaluation
        assert evaluation.subgroups and evaluation.by_risk
        tests = {name: table.interaction_p for name, table in evaluation.subgroups.items()}
        found.append(tests | {"trend": evaluation.by_risk.trend_p})
    return {str(name): float(rate) for name, rate in (pd.DataFrame(found) < 0.05).mean().items()}


def power_at_the_size_needed(trials: int) -> tuple[int, float]:
    """A very large trial gives a rule's gain, and so the size needed. How often do trials of that size confirm it?"""

    def draw(size: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng([18, seed])
        trial = pd.DataFrame(rng.normal(size=(size, 3))).add_prefix("x").assign(arm=rng.integers(0, 2, size))
        return trial.assign(y=1 * (rng.random(size) < 0.4 + trial["arm"] * np.where(trial["x0"] > 0, 0.16, -0.12)))

    analysis = prepare(draw(100_000, 0), parse_spec(SPEC))
    assert isinstance(analysis, Analysis)
    cohort = analysis.cohort
    utility = np.outer(cohort.values[:, 0], [0, 1])
    sample = judge_fixed_rule(cohort, utility, gives_outcomes=False, repeats=1, seed=0)
    size = patients_needed(
        Contest.of(sample.scores, analysis.card.data, cohort.design.cost, cohort.sampling), sample.choice
    )
    assert size is not None
    verdicts = [
        evaluate_rule(draw(size, seed), score="x0", repeats=2, propensity=0.5, **SPEC).evaluation.verdict
        for seed in range(1, trials + 1)
    ]
    return size, verdicts.count("rule_helps") / trials
