"""Is the evaluation honest? Bias, coverage and false claims over simulated trials whose truth is known.

    python -m benchmarks.honesty logistic_boosting tree [--trials 400]

The truth for each trial is the gain of the rule that was fitted to it, on new patients.
"""

import argparse
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import rxrule
from benchmarks.timing import print_table
from rxrule.kernels.threads import in_threads
from rxrule.simulation.scenarios import SCENARIOS, spec_for

MARKERS = 8


def prognosis(y):
    return -0.4 + 0.6 * y[0] - 0.4 * y[1] + 0.3 * y[2]


# P(D = 1 | markers, T). A constant effect is one on the risk scale, so that the benefit does not vary at all.
RISKS = {
    "none": lambda y, t: expit(prognosis(y)),
    "constant": lambda y, t: 0.1 + 0.8 * expit(prognosis(y)) - 0.1 * t,
    "weak": lambda y, t: expit(prognosis(y) + t * (-0.1 - 0.5 * y[3])),
    "strong": lambda y, t: expit(prognosis(y) + t * (-0.1 - 1.5 * y[3] + 0.7 * y[0])),
    "scenario 1": SCENARIOS[1].risk,
    "none, 4:1, rare": lambda y, t: expit(prognosis(y) - 2),
}


@dataclass(frozen=True)
class Outcome:
    error: float
    covered: tuple[bool, bool]
    claimed: bool
    falsely: bool
    one_arm: bool
    heterogeneous: bool
    patients_covered: float


def one_trial(method, effect, number, options=None):
    rng = np.random.default_rng([7, list(RISKS).index(effect), number])
    risk, (size, width) = RISKS[effect], (500, 3) if effect == "scenario 1" else (400, MARKERS)
    names = [f"Y{j + 1}" for j in range(width)]
    markers, arm = rng.standard_normal((size, width)), rng.integers(0, 2, size)
    if "4:1" in effect:
        arm = 1 * (rng.random(size) < 0.8)
    trial = pd.DataFrame(markers, columns=names).assign(T=arm, D=(rng.random(size) < risk(markers.T, arm)) * 1)
    model = rxrule.fit(trial, method=method, options=options or {}, propensity=arm.mean(), threads=1, **spec_for(trial))
    new = rng.standard_normal((4000, width))
    benefit, treat = risk(new.T, 0) - risk(new.T, 1), model.predictor.choose(new)
    evaluation = model.evaluation
    truth = {"0": np.mean(benefit * treat), "1": np.mean(-benefit * (1 - treat))}
    advice = model.recommend(pd.DataFrame(new[:200], columns=names), extrapolate=True)
    inside = (advice["lower"] <= benefit[:200]) & (benefit[:200] <= advice["upper"])
    return Outcome(
        error=evaluation.gain["1"].estimate - truth["1"],
        covered=tuple(evaluation.gain[arm].lower <= truth[arm] <= evaluation.gain[arm].upper for arm in "10"),
        claimed=evaluation.verdict == "rule_helps",
        falsely=evaluation.verdict == "rule_helps" and min(truth.values()) <= 0,
        one_arm=evaluation.verdict == "one_arm_for_all",
        heterogeneous=evaluation.ranking["1"].heterogeneity_p < 0.05,
        patients_covered=inside.mean() if advice["lower"].notna().all() else np.nan,
    )


def summarise(method, effect, trials, options=None, threads=None):
    outcomes = in_threads(lambda number: one_trial(method, effect, number, options), range(trials), threads)
    return pd.DataFrame(outcomes)


def row(method, effect, found):
    covered = np.mean(found["covered"].tolist(), axis=0)
    rates = (*covered, *found[["claimed", "falsely", "one_arm", "heterogeneous", "patients_covered"]].mean())
    bias = f"{found['error'].mean():+.4f} ± {found['error'].sem():.4f}"
    return method, effect, bias, *("" if np.isnan(rate) else f"{rate:.1%}" for rate in rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--effects", nargs="+", default=list(RISKS), choices=RISKS)
    parser.add_argument("--options", type=json.loads, default={})
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    header = ["method", "effect", "bias of θ", "covers θ", "covers gain over control", "`rule_helps`", "falsely"]
    rows = (
        row(method, effect, summarise(method, effect, given.trials, given.options, given.threads))
        for method in given.methods
        for effect in given.effects
    )
    print_table([*header, "`one_arm_for_all`", "heterogeneity p < 0.05", "patients covered"], rows)


if __name__ == "__main__":
    main()
