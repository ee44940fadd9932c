"""What binning costs `tree_boosting`'s rule, against `exact`: python -m benchmarks.tree_bins

Figures are the mean shortfall from the best θ, per 1,000 new patients. Both fit the same trials with the same seeds.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import rxrule
from benchmarks.timing import print_table
from rxrule.simulation.scenarios import DIMENSIONS, SCENARIOS, TestSet, spec_for

TEST_PATIENTS = 4000


def paper(number):
    return lambda rng, size: SCENARIOS[number].markers(rng.random((size, DIMENSIONS))), SCENARIOS[number].risk


def normal(columns, rng, size):
    return rng.normal(size=(size, columns))


def binary(columns, rng, size):
    return rng.integers(0, 2, (size, columns))


def mixed(rng, size):
    return np.hstack([binary(5, rng, size), normal(5, rng, size)])


def effect(log_odds_ratio):
    return lambda y, t: expit(-0.5 + 0.3 * y[-1] + t * log_odds_ratio(y))


# Neither marker has any effect alone, so the first split on the way saves nothing.
PAIR = effect(lambda y: np.where(y[0] == y[1], -1, 1))
TRIPLE = effect(lambda y: 2 * (y[:3].sum(axis=0) % 2) - 1)
# Each design is (draw the markers, risk).
DESIGNS = {f"scenario {number}": paper(number) for number in SCENARIOS} | {
    "a step": (partial(normal, 3), effect(lambda y: np.where(y[0] > 0.4, 1, -1))),
    "harm in the top 2%": (partial(normal, 3), effect(lambda y: np.where(y[0] > 2.054, 2.5, -0.7))),
    "a pair, of 10 binary markers": (partial(binary, 10), PAIR),
    "a pair, of 30 binary markers": (partial(binary, 30), PAIR),
    "a pair, of 5 binary and 5 normal": (mixed, PAIR),
    "a triple, of 8 binary markers": (partial(binary, 8), TRIPLE),
    "2 of 100 normal markers": (partial(normal, 100), effect(lambda y: y[0] - y[1])),
    "one of 100 within another's top fifth": (
        partial(normal, 100),
        effect(lambda y: np.where(y[0] > 0.84, 2 * y[1], -1)),
    ),
}


def shortfalls(design, size, rounds, replicate):
    """Exact, then binned."""
    (draw, risk), rng = design, np.random.default_rng([size, replicate])
    markers, new, arm = draw(rng, size), draw(rng, TEST_PATIENTS), rng.integers(0, 2, size)
    names = [f"Y{j + 1}" for j in range(markers.shape[1])]
    trial = pd.DataFrame(markers, columns=names).assign(T=arm, D=1 * (rng.random(size) < risk(markers.T, arm)))
    test = TestSet(pd.DataFrame(new, columns=names), risk(new.T, 0) - risk(new.T, 1))
    spec = spec_for(trial) | {"propensity": 0.5, "method": "tree_boosting", "evaluation": "none", "seed": replicate}
    for exact in (True, False):
        model = rxrule.fit(trial, **spec, options={"exact": exact, "rounds": rounds})
        treat = model.recommend(test.markers, extrapolate=True)["recommendation"].to_numpy() == "1"
        yield 1000 * (test.best_theta - test.theta(treat))


def rows(size, rounds, replicates):
    for name, design in DESIGNS.items():
        exact, binned = np.array([list(shortfalls(design, size, rounds, each)) for each in range(replicates)]).T
        error = np.std(binned - exact, ddof=1) / np.sqrt(replicates)
        yield name, f"{exact.mean():.1f}", f"{binned.mean():.1f}", f"{error:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--replicates", type=int, default=5)
    given = parser.parse_args()
    header = ("design", "exact", "binned", "standard error of the difference")
    print_table(header, rows(given.size, given.rounds, given.replicates))


if __name__ == "__main__":
    main()
