"""Each kind of real trial, simulated with a known truth: censored, confounded, with gaps, many arms or many markers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from rxrule.kernels.arrays import Floats, Ints
from rxrule.model.model import StoredModel
from rxrule.simulation.fit import fit_rule
from rxrule.trial.markers import CategoricalMarker

# (linear predictor, markers by patients, arm, random numbers) -> the outcome's columns.
Observe = Callable[[Floats, Floats, Ints, np.random.Generator], dict[str, Any]]
NEW_PATIENTS = 4000


def good_event(predictor: Floats, x: Floats, arm: Ints, rng: np.random.Generator) -> dict[str, Any]:
    return {"y": 1 * (rng.random(len(arm)) < expit(predictor))}


def measurement(predictor: Floats, x: Floats, arm: Ints, rng: np.random.Generator) -> dict[str, Any]:
    return {"y": 120 + 10 * (predictor + rng.normal(size=len(arm)) * (1 + 0.5 * arm))}


def follow_up(competing: float) -> Observe:
    """Exponential times, in whole twentieths of the horizon. Leaving depends on the arm, a marker and `hidden`."""

    def observe(predictor: Floats, x: Floats, arm: Ints, rng: np.random.Generator) -> dict[str, Any]:
        rates = [np.exp(-predictor), competing + 0 * predictor, 0.6 * np.exp(0.4 * x[0] + 0.5 * x[-1] - 0.3 * arm)]
        times = np.ceil(20 * rng.exponential(size=(3, len(arm))) / np.maximum(rates, 1e-9))
        return {"time": times.min(axis=0), "y": np.array(["event", "other", "left"])[times.argmin(axis=0)]}

    return observe


def risk(predictor: Floats, competing: float = 0.0) -> Floats:
    rate = np.exp(-predictor)
    return np.expm1(-rate / 20) / np.expm1(-(rate + competing) / 20) * -np.expm1(-rate - competing)


@dataclass(frozen=True)
class Case:
    """`x` has the markers as rows, then one more baseline column, `hidden`, that the rule never sees."""

    spec: dict[str, Any] = field(default_factory=dict)
    observe: Observe = good_event
    mean: Callable[[Floats], Floats] = expit
    arms: int = 2
    markers: int = 3
    # Log-odds of each arm, arms by patients.
    assignment: Callable[[Floats], Floats] | None = None
    gaps: bool = False

    def predictor(self, x: Floats, arm: Ints | int) -> Floats:
        effects = np.array([0 * x[0], 0.2 + 0.8 * x[0] - 0.5 * x[1], 0.1 + 0.8 * x[1]])
        return np.asarray(0.3 * x[0] + 0.5 * x[2] - 0.6 * x[-1] + effects[arm, np.arange(x.shape[1])])

    def patients(self, size: int, rng: np.random.Generator) -> tuple[Floats, pd.DataFrame]:
        x = rng.normal(size=(self.markers + 1, size))
        frame = pd.DataFrame(x.T, columns=[*(f"x{index}" for index in range(self.markers)), "hidden"])
        if self.gaps:
            # High values go missing more often, and one category is very rare.
            frame["x0"] = frame["x0"].mask(rng.random(size) < expit(x[0] - 1.5))
            frame["x2"] = np.select([x[2] > 2.3, x[2] > 0], ["rare", "high"], "low")
        return x, frame

    def draw(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        x, frame = self.patients(size, rng)
        chance = softmax(self.assignment(x) if self.assignment else np.zeros((self.arms, size)), axis=0)
        arm = (rng.random(size) > np.cumsum(chance, axis=0)[:-1]).sum(axis=0)
        return frame.assign(arm=arm, chance=chance[1], **self.observe(self.predictor(x, arm), x, arm, rng))

    def spec_for(self, trial: pd.DataFrame) -> dict[str, Any]:
        markers = [name for name in trial.columns if name.startswith("x")]
        spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": markers}
        return spec | self.spec

    def fit(self, trial: pd.DataFrame, **changes: Any) -> StoredModel:
        return fit_rule(trial, **self.spec_for(trial) | changes)

    @cached_property
    def new_patients(self) -> tuple[pd.DataFrame, Floats]:
        """Their markers, and their expected outcome under each arm."""
        x, frame = self.patients(NEW_PATIENTS, np.random.default_rng(1))
        return frame, np.column_stack([self.mean(self.predictor(x, arm)) for arm in range(self.arms)])

    def judge(self, model: StoredModel) -> list[float]:
        """The regret, then whether the intervals hold the true `value` and each true `gain`."""
        frame, expected = self.new_patients
        if self.gaps:
            marker = model.card.markers[2]
            assert isinstance(marker, CategoricalMarker)
            frame = frame.assign(x2=frame["x2"].where(frame["x2"].isin(marker.levels), "high"))
        choice = model.recommend(frame, intervals=False, extrapolate=True)["rule_choice"].astype(int)
        sign = -1 if self.spec.get("outcome_is") == "bad" and "measure" not in self.spec else 1
        value, evaluation = expected[np.arange(len(frame)), choice].mean(), model.evaluation
        truths = np.append(value, sign * (value - expected.mean(axis=0))).tolist()
        found = [evaluation.value, *evaluation.gain.values()] if evaluation.value and evaluation.gain else []
        covered = [each.lower - 1e-9 <= truth <= each.upper + 1e-9 for each, truth in zip(found, truths, strict=False)]
        return [(sign * expected).max(axis=1).mean() - sign * value, *covered]


def confounded(x: Floats) -> Floats:
    return np.array([0 * x[0], 0.5 * x[0] + 0.9 * x[-1] - 0.3])


TIMED = {"time": "time", "horizon": 20, "event": "event", "censored": "left", "outcome_is": "bad"}
TIMED |= {"adjust_for": ["hidden"]}
ESTIMATED = {"propensity": "estimate", "adjust_for": ["hidden"]}
CASES = {
    "continuous": Case({}, measurement, lambda predictor: 120 + 10 * predictor),
    "risk": Case(TIMED, follow_up(0.0), risk),
    "restricted mean": Case(
        TIMED | {"measure": "restricted_mean"},
        follow_up(0.0),
        lambda predictor: risk(predictor) / -np.expm1(-np.exp(-predictor) / 20),
    ),
    "competing events": Case(TIMED | {"competing": "neutral"}, follow_up(0.5), lambda predictor: risk(predictor, 0.5)),
    "three arms": Case(arms=3),
    "gaps": Case(gaps=True),
    "many markers": Case({"options": {"penalty": "lasso"}}, markers=200),
    "unequal allocation": Case({"propensity": 0.75}, assignment=lambda x: np.outer([0, np.log(3)], 1 + 0 * x[0])),
    "propensity column": Case({"propensity": "chance"}, assignment=confounded),
    "estimated propensity": Case(ESTIMATED, assignment=confounded),
    "estimated, three arms": Case(ESTIMATED, arms=3, assignment=lambda x: np.vstack([confounded(x), -0.6 * x[-1]])),
    "estimated, many markers": Case(ESTIMATED | {"options": {"penalty": "lasso"}}, markers=200, assignment=confounded),
}


def study(case: Case, size: int, trials: int, **changes: Any) -> Floats:
    """The mean regret, and the coverage of `value` and of `gain` over each arm."""
    draws = (case.draw(size, np.random.default_rng([size, seed])) for seed in range(trials))
    return np.asarray(np.mean([case.judge(case.fit(trial, threads=1, **changes)) for trial in draws], axis=0))
