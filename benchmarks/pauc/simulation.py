"""Diagnostic scores on simulated studies whose likelihood ratio is known.

python -m benchmarks.pauc.simulation accuracy   # beside logistic regression and the optimum
python -m benchmarks.pauc.simulation coverage   # the held-out intervals and the cut-off
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import rxrule
from rxrule.kernels.pauc.roc import partial_auc

MARKERS = ["a", "b", "c", "d"]
METHODS = ("pauc_boost", "auc_boost")
WINDOW = (0, 0.1)
# Controls are standard normal. These are the cases' means and standard deviations.
DESIGNS = {
    "noise": ([0, 0, 0, 0], [1, 1, 1, 1]),
    "curved": ([0, 0.5, 0, 0], [2, 1, 1.5, 1]),
    "linear": ([1, 0.6, 0.3, 0], [1, 1, 1, 1]),
}


def draw(design, size, seed):
    mean, deviation = DESIGNS[design]
    case, values = np.arange(size) % 2 == 1, np.random.default_rng([size, seed]).normal(size=(size, len(MARKERS)))
    values[case] = values[case] * deviation + mean
    log_ratio = (values**2 - ((values - mean) / deviation) ** 2).sum(axis=1) / 2
    return pd.DataFrame(values, columns=MARKERS).assign(case=case, log_ratio=log_ratio)


def fit(study, method, **spec):
    return rxrule.fit(study, method=method, outcome="case", markers=MARKERS, threads=1, **spec)


def areas(scores, new):
    scores, case = np.asarray(scores), new.case.to_numpy()
    return {"auc": partial_auc(scores, case), "pauc": partial_auc(scores, case, WINDOW)}


def accuracy(studies):
    rows = []
    for design in ("curved", "linear"):
        new = draw(design, 40_000, 0)
        for size, count in ((100, studies), (300, studies), (3000, max(studies // 5, 1))):
            for seed in range(count):
                study = draw(design, size, seed)
                logistic = LogisticRegression(alpha=1e-9).fit(study[MARKERS], study.case)
                scores = {"optimum": new.log_ratio, "logistic": logistic.decision_function(new[MARKERS])}
                for method in METHODS:
                    scores[method] = fit(study, method, evaluation="none").score(new, extrapolate=True).score
                rows += [{"design": design, "n": size, "score": name} | areas(z, new) for name, z in scores.items()]
    return pd.DataFrame(rows).groupby(["design", "n", "score"], sort=False).agg(["mean", "sem"])


def coverage_rows(seed):
    """The truth is the final score's own accuracy on 20,000 new patients."""
    for design, method in product(("noise", "linear"), METHODS):
        new, model = draw(design, 20_000, 0), fit(draw(design, 100, seed), method, seed=seed)
        scored, evaluation = model.score(new, extrapolate=True), model.evaluation
        truths = areas(scored.score, new) | {
            "sensitivity": scored.positive[new.case].mean(),
            "false_positive_rate": scored.positive[~new.case].mean(),
        }
        for name, truth in truths.items():
            figure = getattr(evaluation, name)
            yield {
                "design": design,
                "method": method,
                "figure": name,
                "truth": truth,
                "apparent": getattr(evaluation.apparent, name),
                "held_out": figure.estimate,
                "too_high": figure.lower > truth,
                "too_low": figure.upper < truth,
                "better_than_chance": evaluation.verdict == "better_than_chance",
            }


def coverage(studies):
    rows = [row for seed in range(1000, 1000 + studies) for row in coverage_rows(seed)]
    groups = pd.DataFrame(rows).groupby(["design", "method", "figure"], sort=False)
    return groups.mean().assign(spread_of_truth=groups.truth.std())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["accuracy", "coverage"])
    parser.add_argument("--studies", type=int, help="simulated studies in each row; by default 10 and 75")
    arguments = parser.parse_args()
    table = accuracy(arguments.studies or 10) if arguments.study == "accuracy" else coverage(arguments.studies or 75)
    print(table.round(4).to_string())
