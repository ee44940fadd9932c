"""Each kind of real trial, simulated with a known truth: does regret shrink with size, and do the intervals cover?

    python -m benchmarks.extensions truth [--methods logistic_mle] [--cases risk] [--trials 100] [--sizes 400 1600]
    python -m benchmarks.extensions randomisation [--trials 2000]

The truth for `value` and `gain` is that of the fitted rule, on new patients.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import rxrule
from benchmarks.timing import print_table
from rxrule.cohort.propensity import column_that_predicts_arm

NEW_PATIENTS = 4000


def good_event(predictor, x, arm, rng):
    return {"y": 1 * (rng.random(len(arm)) < expit(predictor))}


def measurement(predictor, x, arm, rng):
    return {"y": 120 + 10 * (predictor + rng.normal(size=len(arm)) * (1 + 0.5 * arm))}


def follow_up(competing):
    """Exponential times, in whole twentieths of the horizon. Leaving depends on the arm, a marker and `hidden`."""

    def observe(predictor, x, arm, rng):
        rates = [np.exp(-predictor), competing + 0 * predictor, 0.6 * np.exp(0.4 * x[0] + 0.5 * x[-1] - 0.3 * arm)]
        times = np.ceil(20 * rng.exponential(size=(3, len(arm))) / np.maximum(rates, 1e-9))
        return {"time": times.min(axis=0), "y": np.array(["event", "other", "left"])[times.argmin(axis=0)]}

    return observe


def risk(predictor, competing=0.0):
    rate = np.exp(-predictor)
    return np.expm1(-rate / 20) / np.expm1(-(rate + competing) / 20) * -np.expm1(-rate - competing)


@dataclass(frozen=True)
class Case:
    """`x` has the markers as rows, then one more baseline column, `hidden`, that the rule never sees."""

    spec: dict = field(default_factory=dict)
    observe: Callable = good_event
    mean: Callable = expit
    arms: int = 2
    markers: int = 3
    # Log-odds of each arm, arms by patients.
    assignment: Callable | None = None
    gaps: bool = False

    def predictor(self, x, arm):
        effects = np.array([0 * x[0], 0.2 + 0.8 * x[0] - 0.5 * x[1], 0.1 + 0.8 * x[1]])
        return 0.3 * x[0] + 0.5 * x[2] - 0.6 * x[-1] + effects[arm, np.arange(x.shape[1])]

    def patients(self, size, rng):
        x = rng.normal(size=(self.markers + 1, size))
        frame = pd.DataFrame(x.T, columns=[*(f"x{index}" for index in range(self.markers)), "hidden"])
        if self.gaps:
            # High values go missing more often, and one category is very rare.
            frame["x0"] = frame["x0"].mask(rng.random(size) < expit(x[0] - 1.5))
            frame["x2"] = np.select([x[2] > 2.3, x[2] > 0], ["rare", "high"], "low")
        return x, frame

    def draw(self, size, rng):
        x, frame = self.patients(size, rng)
        chance = softmax(self.assignment(x) if self.assignment else np.zeros((self.arms, size)), axis=0)
        arm = (rng.random(size) > np.cumsum(chance, axis=0)[:-1]).sum(axis=0)
        return frame.assign(arm=arm, chance=chance[1], **self.observe(self.predictor(x, arm), x, arm, rng))

    def fit(self, trial, **changes):
        markers = [name for name in trial.columns if name.startswith("x")]
        spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": markers}
        return rxrule.fit(trial, **spec | self.spec | changes)

    @cached_property
    def new_patients(self):
        """Their markers, and their expected outcome under each arm."""
        x, frame = self.patients(NEW_PATIENTS, np.random.default_rng(1))
        return frame, np.column_stack([self.mean(self.predictor(x, arm)) for arm in range(self.arms)])

    def judge(self, model):
        """The regret, then whether the intervals hold the true `value` and each true `gain`."""
        frame, expected = self.new_patients
        if self.gaps:
            known = model.card.markers[2].levels
            frame = frame.assign(x2=frame["x2"].where(frame["x2"].isin(known), "high"))
        choice = model.recommend(frame, intervals=False)["recommendation"].astype(int)
        sign = -1 if self.spec.get("outcome_is") == "bad" and "measure" not in self.spec else 1
        value, evaluation = expected[np.arange(len(frame)), choice].mean(), model.evaluation
        truths = [value, *(sign * (value - expected.mean(axis=0)))]
        found = [evaluation.value, *evaluation.gain.values()] if evaluation.gain else []
        covered = [each.lower - 1e-9 <= truth <= each.upper + 1e-9 for each, truth in zip(found, truths, strict=False)]
        return [(sign * expected).max(axis=1).mean() - sign * value, *covered]


def confounded(x):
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
    "competing events": Case(TIMED, follow_up(0.5), lambda predictor: risk(predictor, 0.5)),
    "three arms": Case(arms=3),
    "gaps": Case(gaps=True),
    "many markers": Case({"options": {"penalty": "lasso"}}, markers=200),
    "unequal allocation": Case({"propensity": 0.75}, assignment=lambda x: np.outer([0, np.log(3)], 1 + 0 * x[0])),
    "propensity column": Case({"propensity": "chance"}, assignment=confounded),
    "estimated propensity": Case(ESTIMATED, assignment=confounded),
    "estimated, three arms": Case(ESTIMATED, arms=3, assignment=lambda x: np.vstack([confounded(x), -0.6 * x[-1]])),
    "estimated, many markers": Case(ESTIMATED | {"options": {"penalty": "lasso"}}, markers=200, assignment=confounded),
}


def study(case, size, trials, **changes):
    """The mean regret, and the coverage of `value` and of `gain` over each arm."""
    draws = (case.draw(size, np.random.default_rng([size, seed])) for seed in range(trials))
    return np.mean([case.judge(case.fit(trial, threads=1, **changes)) for trial in draws], axis=0)


def awkward_columns(size, columns, rng):
    """A third each of normal, log-normal and rare indicator columns, standardised."""
    normal = rng.normal(size=(size, columns))
    kind = np.arange(columns) % 3
    raw = np.select([kind == 0, kind == 1], [normal, np.exp(2 * normal)], normal > 2.2)
    return (raw - raw.mean(axis=0)) / np.maximum(raw.std(axis=0), 1e-9)


def refusals(size, columns, shares, trials, log_odds=0.0):
    """How many trials the randomisation check refuses, when one SD of a marker moves the last arm by `log_odds`."""
    rng, refused = np.random.default_rng([size, columns]), 0
    for _ in range(trials):
        baseline = awkward_columns(size, columns, rng)
        odds = np.tile(np.log(shares), (size, 1))
        odds[:, -1] += log_odds * baseline[:, 0]
        arm = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
        refused += column_that_predicts_arm(baseline, arm, len(shares)) is not None
    return refused


def randomisation_rows(trials):
    designs = [(60, 6, (0.5, 0.5)), (200, 12, (0.9, 0.1)), (500, 12, (0.5, 0.5)), (300, 30, (0.5, 0.25, 0.25))]
    for design in [*designs, (100, 300, (0.67, 0.33)), (2000, 12, (0.5, 0.5))]:
        power = [f"{refusals(*design, 40, log_odds) / 40:.0%}" for log_odds in (0.25, 0.5, 1.0)]
        yield [*design, f"{refusals(*design, trials)} of {trials}", *power]


def truth_rows(arguments):
    for name in arguments.cases:
        for method in arguments.methods:
            for size in arguments.sizes:
                spec = {"method": method, "repeats": arguments.repeats}
                regret, value, *gains = study(CASES[name], size, arguments.trials or 100, **spec)
                yield [name, method, size, f"{regret:.4f}", f"{value:.0%}", ", ".join(f"{gain:.0%}" for gain in gains)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["truth", "randomisation"])
    parser.add_argument("--methods", nargs="+", default=["logistic_mle"])
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[400, 1600])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--repeats", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.study == "truth":
        header, rows = ["case", "method", "patients", "regret", "value covered", "gain covered"], truth_rows(arguments)
    else:
        header = ["patients", "columns", "allocation", "randomised, refused", "power at 0.25", "at 0.5", "at 1"]
        rows = randomisation_rows(arguments.trials or 2000)
    print_table(header, rows)


if __name__ == "__main__":
    main()
