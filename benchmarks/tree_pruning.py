"""The evidence for the tree methods' defaults: python -m benchmarks.tree_pruning

Each cell is the mean shortfall from the best θ, per 1,000 patients, then the percentage recommended the wrong arm.
A star marks a figure that is worse than the published one. It takes under five minutes of processor time.
"""

import argparse

import numpy as np
from scipy.special import expit

import rxrule
from benchmarks.timing import print_table
from rxrule.simulation.published import BEST_THETA, METHOD_ORDER, TABLES
from rxrule.simulation.scenarios import SCENARIOS, Scenario, spec_for

REPLICATES = {500: 60, 5000: 8}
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


def published_errors(method, size):
    """For each scenario of the paper, its (shortfall, misclassification)."""
    column = METHOD_ORDER.index(method)
    for scenario in SCENARIOS:
        theta, _, misclassified = TABLES[size, scenario]
        yield 1000 * (BEST_THETA[scenario] - theta[column]), 100 * misclassified[column]


def errors(scenario, size, replicates, method, options):
    """Replicates by (shortfall, misclassification). Every candidate sees the same trials."""
    test, found = scenario.test_set(TEST_PATIENTS), []
    for replicate in range(replicates):
        trial = scenario.draw(size, np.random.default_rng([size, replicate]))
        spec = spec_for(trial) | {"propensity": 0.5}
        model = rxrule.fit(trial, **spec, method=method, options=options, evaluation="none", seed=replicate)
        treat = model.recommend(test.markers, extrapolate=True)["recommendation"].to_numpy() == "1"
        found.append((1000 * (test.best_theta - test.theta(treat)), 100 * test.misclassified(treat)))
    return np.array(found)


def cell(figures, published=(np.inf, np.inf)):
    return " / ".join(f"{ours:.1f}{'*' * bool(ours > bar)}" for ours, bar in zip(figures, published, strict=True))


def rows(size, replicates):
    for method, candidates in CANDIDATES.items():
        published = list(published_errors(method, size))
        yield f"`{method}`, published", *map(cell, published), *[""] * len(RARE_EVENTS), ""
        for name, options in candidates.items():
            scenarios = (*SCENARIOS.values(), *RARE_EVENTS.values())
            found = np.array([errors(scenario, size, replicates, method, options) for scenario in scenarios])
            means, largest_error = found.mean(axis=1), found.std(axis=1, ddof=1).max(axis=0) / np.sqrt(replicates)
            yield (
                name,
                *map(cell, means, published, strict=False),
                *map(cell, means[len(published) :]),
                cell(largest_error),
            )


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
