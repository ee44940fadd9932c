"""How often `auto`'s verdict shows a useful rule, claims a useless one, and covers the true gain.

    python -m benchmarks.auto.verdict benchtm held_out [--draws 10] [--refits]

A rule is useful if it truly gains 0.01 or more over each arm. `--refits` also judges each trial as other methods are
judged, by five-fold cross-fitting with real refits, which takes several times as long.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.auto.accuracy import cases, fit
from benchmarks.timing import print_table
from rxrule.methods.registry import METHODS

USEFUL = 0.01


def judge(case, method):
    model = fit(case, method=method)
    treated = (model.recommend(case.new, intervals=False, extrapolate=True).rule_choice == "1").to_numpy()
    truth = {"0": np.mean(case.benefit * treated), "1": np.mean(-case.benefit * ~treated)}
    gains, claimed = model.evaluation.gain, model.evaluation.verdict == "rule_helps"
    return {
        "row": (case.row, "real refits" if method == "refitted" else "one fit"),
        "shown": float(claimed) if min(truth.values()) >= USEFUL else np.nan,
        "falsely": claimed and min(truth.values()) <= 0,
        "covered": np.mean([gains[arm].lower <= truth[arm] <= gains[arm].upper for arm in truth]),
        "bias": np.mean([gains[arm].estimate - truth[arm] for arm in truth]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--draws", type=int, default=10, help="for each scenario or shape")
    parser.add_argument("--refits", action="store_true")
    given = parser.parse_args()
    METHODS["refitted"] = replace(METHODS["auto"], fit_final=None)

    def rows(suite):
        methods = ["auto", "refitted"] if given.refits else ["auto"]
        trials = cases(suite, given.size, given.draws, seed=20)
        for row, part in pd.DataFrame(judge(case, method) for case in trials for method in methods).groupby("row"):
            shown, rates = f"{part.shown.sum():.0f} of {part.shown.count()}", part[["falsely", "covered"]].mean()
            bias = f"{part.bias.mean():+.4f} ± {part.bias.sem():.4f}"
            yield *row, len(part), shown, *(f"{rate:.1%}" for rate in rates), bias

    header = ["trials like", "evaluation", "trials", "useful rules shown", "false claims", "gains covered", "bias"]
    print_table(header, (row for suite in given.suites for row in rows(suite)))


if __name__ == "__main__":
    main()
