"""Is the evaluation honest? Bias, coverage and false claims over simulated trials whose truth is known.

    python -m benchmarks.honesty logistic_boosting tree [--trials 400] [--decisions plain budget harm both]

The truth for each trial is the gain of the rule that was fitted to it, on new patients. θ is its gain over treating
everyone or, under a budget of 30%, over treating the same share at random. With a harm, gains are net of it.
"""

import argparse
import json

import numpy as np

from benchmarks.timing import print_table
from rxrule.simulation.honesty import DECISIONS, RISKS, summarise


def row(method, decision, effect, found):
    covered = np.mean(found["covered"].tolist(), axis=0)
    where_withheld = np.mean([each[0] for each in found["covered"][found["withheld"]]] or [np.nan])
    rates = (
        covered[0],
        where_withheld,
        covered[1],
        *found[["claimed", "falsely", "false_theta", "one_arm", "heterogeneous", "patients_covered", "treated"]].mean(),
    )
    bias = f"{found['error'].mean():+.4f} ± {found['error'].sem():.4f}"
    return method, decision, effect, bias, *("" if np.isnan(rate) else f"{rate:.1%}" for rate in rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--effects", nargs="+", default=list(RISKS), choices=RISKS)
    parser.add_argument("--decisions", nargs="+", default=["plain"], choices=DECISIONS)
    parser.add_argument("--options", type=json.loads, default={})
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    header = ["method", "decision", "effect", "bias of θ", "covers θ", "where it withholds", "covers gain over control"]
    header += ["`rule_helps`", "falsely", "θ > 0 falsely"]
    rows = (
        row(method, decision, effect, summarise(method, effect, given.trials, given.options, given.threads, decision))
        for method in given.methods
        for decision in given.decisions
        for effect in given.effects
    )
    print_table([*header, "`one_arm_for_all`", "heterogeneity p < 0.05", "patients covered", "treated"], rows)


if __name__ == "__main__":
    main()
