"""`policy_tree`: its regret under each choice of guide, leaning and pruning, and its speed against `tree_boosting`.

python -m benchmarks.policy_tree regret held_out --size 500
python -m benchmarks.policy_tree speed
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import rxrule
from benchmarks.shapes import SUITES, regret
from benchmarks.timing import print_table, processor_seconds
from rxrule.simulation import any_size

VARIANTS = {
    "plain scores": {"guide": "regression", "lean": False, "prune": False},
    "pruned": {"guide": "regression", "lean": False},
    "leaning on regression": {"guide": "regression"},
    "leaning on `auto`": {"guide": "auto"},
}
SIZES = [(size, markers) for size in (300, 1500, 5000, 15_000, 100_000) for markers in (3, 10, 30)]
SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "evaluation": "none", "threads": 1}


def regrets(shape, size, rng):
    """Of each variant, and then of `auto` itself, in one trial."""
    (markers, arm, outcome), (new, benefit) = shape.draw(size, rng), shape.test_set()
    trial = pd.DataFrame(markers).add_prefix("x")
    fit = partial(rxrule.fit, trial.assign(arm=arm, y=outcome), markers=list(trial), **SPEC)
    models = [*(fit(method="policy_tree", options=options) for options in VARIANTS.values()), fit(method="auto")]
    return [regret(benefit, model.predictor.choose(new)) for model in models]


def regret_rows(suite, size, trials):
    """In thousandths."""
    found = []
    for number, (name, shape) in enumerate(SUITES[suite].items()):
        found.append([regrets(shape, size, np.random.default_rng([size, number, trial])) for trial in range(trials)])
        yield name, *(1000 * np.mean(found[-1], axis=0)).round(1)
    yield "mean", *(1000 * np.mean(found, axis=(0, 1))).round(1)
    yield "its standard error", *(1000 * np.mean(found, axis=0).std(axis=0, ddof=1) / np.sqrt(trials)).round(1)


def speed_rows(most_patients):
    for size, markers in (cell for cell in SIZES if cell[0] <= most_patients):
        trial, small = any_size.draw(size, markers), size <= 5000
        fits = (
            partial(rxrule.fit, trial, threads=1, **any_size.spec(trial, method=method, evaluation="none"))
            for method in ("policy_tree", "tree_boosting")
        )
        tree, boosting = (processor_seconds(fit, repeats=3 if small else 1, warm=small) for fit in fits)
        yield f"{size:,} × {markers}", f"{tree:.3f}", f"{boosting:.3f}", f"{tree / boosting:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["regret", "speed"])
    parser.add_argument("suite", nargs="?", choices=SUITES, default="held_out")
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--most-patients", type=int, default=100_000)
    given = parser.parse_args()
    if given.table == "regret":
        print_table(["shape", *VARIANTS, "`auto` itself"], regret_rows(given.suite, given.size, given.trials))
    else:
        print_table(
            ["patients × markers", "`policy_tree`", "`tree_boosting`", "ratio"], speed_rows(given.most_patients)
        )


if __name__ == "__main__":
    main()
