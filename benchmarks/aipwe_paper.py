"""`aipwe`'s share of wrong arms beside the paper's, with the simulation error of both.

python -m benchmarks.aipwe_paper [--replicates AT_500 AT_5000] [--scenarios N ...] [--fit-propensity]
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.search import default_fit, draw_trial
from benchmarks.timing import print_table
from rxrule.methods.shared.regression import fit_glm
from rxrule.simulation.published import METHOD_ORDER, TABLES
from rxrule.simulation.scenarios import SCENARIOS
from rxrule.simulation.study import LEFT_OUT

PAPER_TRIALS, PAPER_TEST_PATIENTS = 1000, 100_000


def with_fitted_propensity(trial):
    """The paper writes the chance of treatment as a fitted logistic regression, though it also calls it known."""
    treated = fit_glm(replace(trial, arm=0 * trial.arm, outcome=1.0 * trial.arm, share=np.ones(1)))
    chance = treated.predict(trial.markers)[:, 0]
    return replace(trial, adjustment=0.5 / np.where(trial.arm, chance, 1 - chance))


def row(size, scenario, replicates, fit_propensity):
    test, wrong, shortfall = SCENARIOS[scenario].test_set(16_384), [], []
    markers, used = test.markers.to_numpy(), ~test.markers.columns.isin(LEFT_OUT.get(scenario, []))
    for seed in range(replicates):
        trial = draw_trial(scenario, size, seed)
        # The search passes over a constant column.
        trial = replace(trial, markers=trial.markers * used, share=np.full(2, 0.5))
        rule = default_fit("aipwe", with_fitted_propensity(trial) if fit_propensity else trial)().rule
        treat = rule.score((markers - trial.columns.centre) / trial.columns.scale) > 0
        wrong.append(test.misclassified(treat))
        shortfall.append(test.best_theta - test.theta(treat))
    ours, published = np.mean(wrong), TABLES[size, scenario][2][METHOD_ORDER.index("aipwe")]
    # The last term is the error of the paper's one test set, at its largest.
    variance = np.var(wrong) * (1 / replicates + 1 / PAPER_TRIALS) + ours * (1 - ours) / PAPER_TEST_PATIENTS
    figures = np.mean(shortfall), ours, published, np.sqrt(variance)
    return size, scenario, *(f"{each:.4f}" for each in figures), f"{(ours - published) / np.sqrt(variance):+.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, nargs=2, default=[1000, 300])
    parser.add_argument("--scenarios", type=int, nargs="+", default=list(SCENARIOS))
    parser.add_argument("--fit-propensity", action="store_true")
    arguments = parser.parse_args()
    cells = product(zip((500, 5000), arguments.replicates, strict=True), arguments.scenarios)
    header = "patients", "scenario", "shortfall", "MCR", "published MCR", "standard error of the difference", "z"
    with threadpool_limits(1):
        print_table(header, (row(size, each, count, arguments.fit_propensity) for (size, count), each in cells))
