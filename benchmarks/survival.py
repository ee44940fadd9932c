"""Regret and processor time against grf's causal_survival_forest, with 40% of patients censored before the horizon.

    python -m benchmarks.survival [--methods auto tree_boosting] [--trials 5] [--size 1000]

The shapes were fixed before any method was run.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

import rxrule
from benchmarks.timing import print_table, run_r

HORIZON, CENSORED_SHARE = 1.0, 0.4
MARKERS = [f"x{index}" for index in range(5)]
TARGETS = {"risk": "survival.probability", "restricted_mean": "RMST"}
GRID = (np.arange(200) + 0.5) / 200 * HORIZON


@dataclass(frozen=True)
class Shape:
    """Each function takes the markers as rows. Without `spread` the hazards are proportional; with it, log-normal."""

    prognosis: Callable
    effect: Callable
    censoring: Callable = lambda x, arm: 0 * x[0]
    spread: tuple[float, float] | None = None

    def survival(self, x, arm, at):
        harm = self.prognosis(x) + arm * self.effect(x)
        if self.spread:
            return ndtr((-harm - np.log(at)) / np.take(self.spread, arm))
        return np.exp(-np.exp(harm) * 0.7 * at**1.3)

    def times(self, x, arm, rng):
        harm = self.prognosis(x) + arm * self.effect(x)
        if self.spread:
            return np.exp(-harm + np.take(self.spread, arm) * rng.normal(size=len(arm)))
        return (rng.exponential(size=len(arm)) / (0.7 * np.exp(harm))) ** (1 / 1.3)

    def benefit(self, x, measure):
        at = GRID[:, None] if measure == "restricted_mean" else np.array([[HORIZON]])
        return (self.survival(x, 1, at) - self.survival(x, 0, at)).mean(axis=0)

    def draw(self, size, rng):
        x, arm = rng.normal(size=(len(MARKERS), size)), rng.integers(0, 2, size)
        death, leaving = self.times(x, arm, rng), rng.exponential(size=size) / np.exp(self.censoring(x, arm))
        leaving *= brentq(lambda by: np.mean(by * leaving < np.minimum(death, HORIZON)) - CENSORED_SHARE, 1e-3, 1e3)
        # Whole days, with a year to the horizon, as trials record them.
        days = np.ceil(np.minimum(death, leaving) * 365) / 365
        return pd.DataFrame(x.T, columns=MARKERS).assign(arm=arm, time=days, died=(death <= leaving).astype(int))


SHAPES = {
    "linear": Shape(lambda x: 0.5 * x[0] - 0.3 * x[1], lambda x: -0.1 - 0.6 * x[0] + 0.4 * x[2]),
    "linear, censoring by markers": Shape(
        lambda x: 0.6 * x[0] + 0.4 * x[1],
        lambda x: -0.2 + 0.5 * x[1] - 0.3 * x[3],
        lambda x, arm: 0.5 * x[0] + 0.4 * x[1] * arm,
    ),
    "same benefit for all": Shape(lambda x: 0.5 * x[0] + 0.3 * x[1] ** 2 - 0.3, lambda x: -0.3 + 0 * x[0]),
    "subgroup": Shape(lambda x: 0.4 * x[2] + 0.5 * (x[0] > 0), lambda x: 0.4 - 1.2 * ((x[0] > -0.3) & (x[1] > -0.5))),
    "U-shaped": Shape(lambda x: 0.4 * x[1] - 0.3 * x[2], lambda x: -0.6 + 0.5 * np.minimum(x[0] ** 2, 4)),
    "product": Shape(lambda x: 0.4 * x[0] + 0.3 * np.abs(x[2]), lambda x: -0.1 + 0.7 * x[0] * x[1]),
    "wave, crossing hazards": Shape(
        lambda x: 0.5 * np.tanh(2 * x[1]) + 0.3 * x[2] * x[3],
        lambda x: 0.6 * np.sin(1.5 * x[0]) - 0.1,
        lambda x, arm: 0.6 * (x[1] > 0) - 0.3 * arm,
        spread=(0.8, 1.2),
    ),
}


def forest(trial, patients, measure):
    answer = run_r("survival.R", TARGETS[measure], HORIZON, trial=trial, patients=patients)
    return np.array(answer["benefit"]) > 0, answer["seconds"]


def ours(trial, patients, measure, method):
    outcome = {"outcome": "died", "event": 1, "outcome_is": "bad", "time": "time", "horizon": HORIZON}
    start = time.process_time()
    model = rxrule.fit(
        trial, treatment="arm", control=0, markers=MARKERS, measure=measure, method=method, evaluation="none", **outcome
    )
    seconds = time.process_time() - start
    return model.recommend(patients, extrapolate=True)["recommendation"].to_numpy() == "1", seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", default=["auto", "logistic_mle", "logistic_boosting", "tree_boosting"])
    parser.add_argument("--measures", nargs="+", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--size", type=int, default=1000)
    arguments = parser.parse_args()
    patients = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, len(MARKERS))), columns=MARKERS)
    cases, regrets, seconds = list(product(arguments.measures, SHAPES)), [], []
    for measure, name in cases:
        number = list(product(TARGETS, SHAPES)).index((measure, name))
        benefit = SHAPES[name].benefit(patients.to_numpy().T, measure)
        for seed in range(arguments.trials):
            trial = SHAPES[name].draw(arguments.size, np.random.default_rng([number, seed]))
            answers = [forest(trial, patients, measure)]
            answers += [ours(trial, patients, measure, method) for method in arguments.methods]
            regrets.append([100 * np.mean(np.abs(benefit) * (treat != (benefit > 0))) for treat, _ in answers])
            seconds.append([used for _, used in answers])
    by_case = np.reshape(regrets, (len(cases), arguments.trials, -1))
    rows = [[*case, *_cells(part)] for case, part in zip(cases, by_case, strict=True)]
    rows.append(["", "mean", *_cells(by_case.mean(axis=0))])
    typical = np.median(seconds, axis=0)
    rows.append(["", "seconds a fit", *(f"{used:.3f} ({typical[0] / used:.0f}×)" for used in typical)])
    print("Regret × 100. In brackets, the standard error of the paired difference from grf.\n")
    print_table(["measure", "shape", "grf", *arguments.methods], rows)


def _cells(regrets):
    errors = (regrets - regrets[:, :1]).std(axis=0, ddof=1) / np.sqrt(len(regrets))
    means = regrets.mean(axis=0)
    return [
        f"{means[0]:.2f}",
        *(f"{mean:.2f} ({error:.2f})" for mean, error in zip(means[1:], errors[1:], strict=True)),
    ]


if __name__ == "__main__":
    main()
