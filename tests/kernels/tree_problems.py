"""Seeded problems for the tree tests. The R values in those tests were computed on exactly these."""

import numpy as np
from scipy.special import expit

from tests.support import make_trial


def weighted_problem(seed):
    """(markers, arm, outcome, weight, options): one to three arms, with ties, zero weights and continuous outcomes."""
    rng = np.random.default_rng(seed)
    size, columns, arms = rng.integers(60, 500), rng.integers(1, 5), rng.integers(1, 4)
    markers = rng.normal(size=(size, columns)) + rng.normal(size=columns)
    if seed % 3 == 0:
        markers = np.round(2 * markers)
    arm = rng.permutation(size) % arms
    signal = markers[:, 0] * (arm - 0.5) + np.sin(2 * markers[:, -1])
    outcome = signal + rng.normal(size=size) if seed % 4 == 1 else 1.0 * (rng.random(size) < expit(signal))
    weight = rng.lognormal(0, rng.choice([0.3, 1.5]), size)
    if seed % 5 == 0:
        weight *= rng.random(size) > 0.3
    options = {
        "cp": float(rng.choice([1e-9, 0.003, 0.01, 0.03])),
        "min_split": int(rng.choice([10, 20, 40])),
        "min_leaf": int(rng.choice([3, 7])),
        "max_depth": int(rng.choice([3, 30, 30])),
    }
    return markers, arm, outcome, weight, options


def products(markers, arm, arms):
    """The paper's predictors, written out: the arms' indicators, then their products with the markers."""
    indicators = [(arm == each)[:, None] * 1.0 for each in (*range(1, arms), 0)]
    return np.hstack(indicators + [indicator * markers for indicator in indicators])


def crossing(seed, size=400, arms=2, continuous=False):
    """(markers, arm, outcome), where the last arm is best above Y1 = 0 and control is best below."""
    rng = np.random.default_rng(seed)
    markers, arm = rng.normal(size=(size, 3)), rng.permutation(size) % arms
    signal = 0.5 * markers[:, 1] + markers[:, 0] * (2 * arm / (arms - 1) - 1)
    return markers, arm, signal + rng.normal(size=size) if continuous else 1.0 * (rng.random(size) < expit(signal))


def crossing_trial(seed, size=400, arms=2, continuous=False, **keywords):
    return make_trial(*crossing(seed, size, arms, continuous), **keywords)


def fit(method, trial, seed=0, **options):
    return method.METHOD.fit(trial, method.METHOD.options(**options), seed).rule
