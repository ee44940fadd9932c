"""The tree methods against the loops that a user would write: python -m benchmarks.speed.trees [TABLE ...]

Needs Rscript with rpart, and with ada for `adaboost`. The data are scenario 1 of Kang, Janes and Huang (2014).
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import rxrule
from benchmarks.timing import print_table, processor_seconds, run_r
from rxrule.simulation.scenarios import SCENARIOS, spec_for

SIZES = (500, 5000)
REFITS = 41
# Literal weights often cycle, which ends the work early; with cp = 0 they seldom do.
BOOSTING = {
    "default": {},
    "exact": {"exact": True},
    "literal": {"literal": True},
    "literal, cp = 0": {"literal": True, "cp": 0},
}


def draw(size):
    return SCENARIOS[1].draw(size, np.random.default_rng(size))


def fit(trial, method, **options):
    return rxrule.fit(trial, **spec_for(trial), method=method, options=options, evaluation="none")


def scikit_learn_loop(trial, rounds):
    markers = trial.filter(like="Y").to_numpy()

    def predictors(arm):
        return np.column_stack([arm, arm[:, None] * markers, (1 - arm[:, None]) * markers]).astype(np.float32)

    observed, untreated, treated = map(predictors, (trial["T"].to_numpy(), np.zeros(len(trial)), np.ones(len(trial))))
    event, weight = trial["D"].to_numpy(), np.ones(len(trial))
    for _ in range(rounds + 1):
        tree = DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7).fit(observed, event, weight)
        benefit = tree.predict_proba(untreated)[:, 1] - tree.predict_proba(treated)[:, 1]
        weight = np.minimum(np.maximum(np.abs(benefit), 1e-300) ** (-1 / 3), 500)


def against_loops(rounds):
    for size in SIZES:
        trial = draw(size)
        in_r = run_r("speed_trees.R", "rpart", rounds, 0.01, trial=trial)["processor"]
        in_python = processor_seconds(partial(scikit_learn_loop, trial, rounds), repeats=1, warm=False)
        for name, options in BOOSTING.items():
            ours = processor_seconds(partial(fit, trial, "tree_boosting", rounds=rounds, **options))
            ratio = min(in_r, in_python) / ours
            yield f"tree_boosting, {name}", size, f"{ours:.4f}", f"{in_r:.2f}", f"{in_python:.2f}", f"{ratio:.0f}x"


def against_ada(rounds):
    for size in SIZES:
        trial = draw(size)
        ada = run_r("speed_trees.R", "ada", rounds, trial=trial)["processor"]
        for name, literal in (("default", False), ("literal", True)):
            ours = processor_seconds(partial(fit, trial, "adaboost", rounds=rounds, literal=literal))
            yield f"adaboost, {name}", size, f"{ours:.4f}", f"{ada:.2f}", f"{ada / ours:.0f}x"


def refits_against_one_loop(rounds):
    trial = draw(500)

    def refit(seed):
        training = trial.sample(400, random_state=seed)
        fit(training, "tree_boosting", rounds=rounds).recommend(trial.drop(training.index).filter(like="Y"))

    refit(0)
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(refit, range(REFITS)))
    yield f"{REFITS} fits on 400 rows, with held-out predictions, on two threads", f"{time.perf_counter() - start:.2f}"
    yield "one R loop on 500 rows", f"{run_r('speed_trees.R', 'rpart', rounds, 0.01, trial=trial)['elapsed']:.2f}"


def growth(rounds):
    patients = draw(100_000).filter(like="Y")
    fit(draw(500), "tree_boosting").recommend(patients[:100], extrapolate=True)
    for size in (1000, 10_000, 100_000):
        trial, start = draw(size), time.process_time()
        model = fit(trial, "tree_boosting", rounds=rounds)
        fitting = time.process_time() - start
        predicting = processor_seconds(partial(model.recommend, patients), repeats=1, warm=False)
        yield size, f"{fitting:.2f}", f"{1e6 * fitting / size:.0f}", f"{predicting:.2f}"


def wide(rounds):
    for size, columns in ((5000, 30), (100_000, 30), (5000, 2000)):
        noise = np.random.default_rng(0).normal(size=(size, columns - 3))
        trial = draw(size).join(pd.DataFrame(noise, columns=[f"Y{j}" for j in range(4, columns + 1)]))
        seconds = processor_seconds(partial(fit, trial, "tree_boosting", rounds=rounds), repeats=1, warm=False)
        yield f"{size:,} × {columns:,}", f"{seconds:.1f}"


TABLES = {
    "loops": (("method", "n", "ours, s", "R, s", "scikit-learn, s", "ratio"), against_loops),
    "growth": (("n", "tree_boosting, s", "µs a patient", "100,000 recommendations, s"), growth),
    "wide": (("patients × markers", "tree_boosting, s"), wide),
    "ada": (("method", "n", "ours, s", "R, s", "ratio"), against_ada),
    "refits": (("work", "elapsed, s"), refits_against_one_loop),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, default=["loops", "growth"])
    parser.add_argument("--rounds", type=int, default=500)
    given = parser.parse_args()
    fit(draw(500), "tree_boosting")
    for header, rows in map(TABLES.get, given.tables):
        print_table(header, rows(given.rounds))
        print()


if __name__ == "__main__":
    main()
