"""Is the evaluation honest? Bias, coverage and false claims over simulated trials whose truth is known.

    python -m benchmarks.honesty logistic_boosting tree [--trials 400]

The truth for each trial is the gain of the rule that was fitted to it, on new patients.
"""

import argparse
import json

import numpy as np

from benchmarks.timing import print_table
from rxrule.simulation.honesty import RISKS, summarise


def row(method, effect, found):
    covered = np.mean(found["covered"].tolist(), axis=0)
    where_withheld = np.mean([each[0] for each in found["covered"][found["withheld"]]] or [np.nan])
    rates = (
        covered[0],
        where_withheld,
        covered[1],
        *found[["claimed", "falsely", "one_arm", "heterogeneous", "patients_covered"]].mean(),
    )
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
    header = ["method", "effect", "bias of θ", "covers θ", "where it withholds", "covers gain over control"]
    header += ["`rule_helps`", "falsely"]
    rows = (
        row(method, effect, summarise(method, effect, given.trials, given.options, given.threads))
        for method in given.methods
        for effect in given.effects
    )
    print_table([*header, "`one_arm_for_all`", "heterogeneity p < 0.05", "patients covered"], rows)


if __name__ == "__main__":
    main()
