"""The evidence for the tree methods' defaults: python -m benchmarks.tree_pruning

Each cell is the mean shortfall from the best θ, per 1,000 patients, then the percentage recommended the wrong arm.
A star marks a figure that is worse than the published one. It takes about five minutes of processor time.
"""

import argparse

import numpy as np
from scipy.special import expit

import rxrule
from benchmarks.timing import print_table
from rxrule.simulation.scenarios import SCENARIOS, Scenario, spec_for

REPLICATES = {500: 100, 5000: 10}
TEST_PATIENTS = 2048
CANDIDATES = {
    "tree": {"default": {}, "smoothing 0": {"smoothing": 0}, "literal": {"literal": True}},
    "tree_boosting": {
        "default": {},
        "resample off": {"resample": False},
        "literal": {"literal": True},
        "literal, cp 0": {"literal": True, "cp": 0},
    },
    "adaboost": {"default": {}, "literal": {"literal": True}},
}
# Event rates of about 5% and 12% with a constant odds ratio of 0.5, and about 10% with a benefit that crosses zero.
RARE_EVENTS = {
    "5%, constant": Scenario(SCENARIOS[1].markers, lambda y, t: expit(-2.7 + 0.5 * y[0] - 0.7 * t)),
    "12%, constant": Scenario(SCENARIOS[1].markers, lambda y, t: expit(-1.8 + 0.5 * y[0] - 0.7 * t)),
    "10%, crossing": Scenario(SCENARIOS[1].markers, lambda y, t: expit(-2.3 + 0.5 * y[0] - t * (0.4 + y[1]))),
}
# Tables 2 and 3 of Kang, Janes and Huang (2014), by scenario: the true θ less the mean θ, and the misclassification.
# fmt: off
PUBLISHED = {
    ("tree", 500): [(29.7, 23.5), (23.9, 23.7), (28.5, 20.7), (43.6, 54.0), (33.5, 27.4), (41.5, 27.0), (37.7, 24.0)],
    ("tree", 5000): [(15.4, 32.2), (10.3, 31.8), (21.1, 20.9), (39.8, 49.5), (18.4, 32.9), (25.0, 22.1), (10.4, 32.9)],
    ("tree_boosting", 500):
        [(18.5, 12.9), (13.9, 12.7), (17.9, 11.2), (27.9, 32.5), (21.5, 18.4), (20.7, 17.6), (26.8, 13.9)],
    ("tree_boosting", 5000):
        [(12.5, 21.0), (7.8, 22.5), (12.6, 11.5), (10.8, 20.4), (11.1, 13.6), (10.3, 12.3), (6.4, 14.6)],
    ("adaboost", 500):
        [(41.4, 21.1), (36.7, 20.5), (30.3, 15.4), (30.5, 53.0), (36.0, 24.8), (38.3, 24.3), (56.3, 23.4)],
    ("adaboost", 5000):
        [(27.8, 16.6), (24.0, 16.4), (22.1, 12.9), (22.1, 26.9), (24.7, 18.3), (19.3, 18.0), (24.0, 16.3)],
}
# fmt: on


def errors(scenario, size, replicates, method, options):
    """Replicates by (shortfall, misclassification). Every candidate sees the same trials."""
    test, found = scenario.test_set(TEST_PATIENTS), []
    for replicate in range(replicates):
        trial = scenario.draw(size, np.random.default_rng([size, replicate]))
        model = rxrule.fit(trial, **spec_for(trial), method=method, options=options, evaluation="none", seed=replicate)
        treat = model.recommend(test.markers, extrapolate=True)["recommendation"].to_numpy() == "1"
        found.append((1000 * (test.best_theta - test.theta(treat)), 100 * test.misclassified(treat)))
    return np.array(found)


def cell(figures, published=(np.inf, np.inf)):
    return " / ".join(f"{ours:.1f}{'*' * bool(ours > bar)}" for ours, bar in zip(figures, published, strict=True))


def rows(size, replicates):
    for method, candidates in CANDIDATES.items():
        published = PUBLISHED[method, size]
        yield f"`{method}`, published", *map(cell, published), *[""] * len(RARE_EVENTS), ""
        for name, options in candidates.items():
            scenarios = (*SCENARIOS.values(), *RARE_EVENTS.values())
            found = np.array([errors(scenario, size, replicates, method, options) for scenario in scenarios])
            means, largest_error = found.mean(axis=1), found.std(axis=1, ddof=1).max(axis=0) / np.sqrt(replicates)
            yield name, *map(cell, means, published), *map(cell, means[len(published) :]), cell(largest_error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1, help="multiplies the numbers of replicates")
    effort = parser.parse_args().effort
    for size, usual in REPLICATES.items():
        replicates = max(round(usual * effort), 2)
        print(f"\nn = {size:,}, {replicates} replicates:\n")
        print_table(("", *SCENARIOS, *RARE_EVENTS, "largest standard error"), rows(size, replicates))


if __name__ == "__main__":
    main()
