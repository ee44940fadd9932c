"""`logistic_boosting` against loops in R and in Python: plain ones, and ones that start each fit from the last.

python -m benchmarks.speed.logistic [plain] [warm] [evaluated]
"""

import argparse
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import rxrule
from benchmarks.timing import elapsed_seconds, print_table, processor_seconds, run_r
from rxrule.simulation.scenarios import SCENARIOS, spec_for


def plain_loop(trial, refit, warm):
    main = np.column_stack([np.ones(len(trial)), trial.filter(like="Y")])
    design, event = np.hstack([main, main * trial[["T"]].to_numpy()]), trial["D"].to_numpy()
    weight, beta, total = np.ones(len(trial)), None, 0.0
    for number in range(501):
        beta = refit(design, event, weight, beta if warm else None)
        untreated, change = beta.reshape(2, -1)
        benefit = expit(main @ untreated) - expit(main @ (untreated + change))
        total += benefit / 500 * (number > 0)
        weight = np.minimum(np.abs(benefit) ** (-1 / 3), 500)
        weight /= weight.mean()
    return total.mean()


def with_statsmodels(design, event, weight, beta):
    return sm.GLM(event, design, sm.families.Binomial(), var_weights=weight).fit(start_params=beta).params


def with_scikit_learn(warm):
    model = LogisticRegression(alpha=0, solver="newton-cholesky", fit_intercept=False, warm_start=warm, tol=1e-6)
    return lambda design, event, weight, _: model.fit(design, event, weight).coef_[0]


def fit(trial, **fields):
    return rxrule.fit(trial, method="logistic_boosting", **spec_for(trial), **fields)


def compare(size, warm):
    trial = SCENARIOS[1].draw(size, np.random.default_rng(size))
    with threadpool_limits(1):
        ours = processor_seconds(lambda: fit(trial, evaluation="none"), 21)
        one_round = processor_seconds(lambda: fit(trial, evaluation="none", options={"rounds": 1}), 21)
        r = run_r("speed_logistic.R", warm, trial=trial)
        python = [
            processor_seconds(partial(plain_loop, trial, refit, warm), 1, warm=False)
            for refit in (with_statsmodels, with_scikit_learn(warm))
        ]
    model = fit(trial, evaluation="none")
    assert model.card.details["rounds"] == 500
    assert abs(model.recommend(trial)["benefit"].mean() - r["benefit"]) < 2e-3
    peers = (r["seconds"], *python)
    return size, *(f"{x * 1000:.1f} ms" for x in (ours, one_round, *peers)), f"{min(peers) / ours:.0f}x"


def evaluated():
    for size, evaluation, repeats in ((500, "cross_fit", 5), (5000, "cross_fit", 3), (367, "double_bootstrap", 1)):
        trial = SCENARIOS[1].draw(size, np.random.default_rng(size))
        yield size, evaluation, f"{elapsed_seconds(partial(fit, trial, evaluation=evaluation), repeats):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=("plain", "warm", "evaluated"), default=["plain"])
    for table in parser.parse_args().tables:
        print(f"\n{table}:\n")
        if table == "evaluated":
            print_table(("patients", "evaluation", "elapsed, s"), evaluated())
        else:
            header = ("patients", "rxrule", "with one round", "R glm.fit", "statsmodels", "scikit-learn", "ratio")
            print_table(header, (compare(size, table == "warm") for size in (500, 5000)))


if __name__ == "__main__":
    main()
