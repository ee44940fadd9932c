"""What `auto` and other methods gain from information that a new patient does not bring.

    python -m benchmarks.auto.information adjustment hazard sizes [--draws 4]

Each prints the root mean square error of the benefit. `adjustment`: a strong baseline measurement as a marker, under
`adjust_for`, and left out. `hazard`: benchtm's survival scenarios, with the hazard modelled and with the censored
patients weighted out. `sizes`: an effect that ramps can only approximate, in ever larger trials.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import rxrule
from benchmarks import benchtm
from benchmarks.timing import print_table
from rxrule.methods.registry import METHODS

SPEC = {"treatment": "T", "control": 0, "outcome": "Y", "propensity": 0.5, "evaluation": "none", "threads": 1}
MARKERS = list("abcde")


def error(model, new, truth):
    return np.sqrt(np.mean((model.recommend(new, intervals=False, extrapolate=True).benefit - truth) ** 2))


def adjustment(draws):
    uses = {"marker": {"markers": [*MARKERS, "before"]}, "`adjust_for`": {"adjust_for": ["before"]}, "left out": {}}

    def errors(method, number):
        rng = np.random.default_rng([21, number])
        trial = pd.DataFrame(rng.normal(size=(500, 6)), columns=[*MARKERS, "before"]).assign(T=rng.permutation(500) % 2)
        truth = 0.3 + 0.5 * trial.a - 0.6 * (trial.b > 0)
        trial["Y"] = rng.normal(3 * trial.before + 0.5 * trial.c + trial["T"] * truth)
        spec = SPEC | {"method": method, "outcome_is": "good", "markers": MARKERS}
        return [error(rxrule.fit(trial, **spec | use), trial, truth) for use in uses.values()]

    methods = ("auto", "logistic_mle", "logistic_boosting", "tree", "tree_boosting")
    means = {method: np.mean([errors(method, number) for number in range(4 * draws)], axis=0) for method in methods}
    print_table(["method", *uses], ([f"`{name}`", *(f"{each:.3f}" for each in row)] for name, row in means.items()))


def hazard(draws):
    auto = METHODS["auto"]
    METHODS["weighted"] = replace(
        auto, fit_final=lambda trial, *rest: auto.fit_final(replace(trial, timing=None), *rest)
    )

    def errors(scenario, horizon, number):
        rng = np.random.default_rng([22, scenario.Index, number])
        trial, new, truth = benchtm.draw_survival(scenario, 500, horizon, rng)
        spec = SPEC | {"outcome_is": "bad", "markers": list(new), "event": 1, "time": "time", "horizon": horizon}
        return [error(rxrule.fit(trial, method=method, **spec), new, truth) for method in ("auto", "weighted")]

    def row(horizon):
        scenarios = benchtm.scenarios("survival").query("b1_rel in (0, 1, 2)").itertuples()
        found = np.array([errors(scenario, horizon, number) for scenario in scenarios for number in range(draws)])
        modelled, weighted = found.mean(axis=0)
        return horizon, len(found), f"{modelled:.4f}", f"{weighted:.4f}", f"{weighted / modelled:.2f}"

    print_table(["horizon, days", "trials", "hazard", "weighted", "ratio"], map(row, (1000, 1500)))


def sizes(draws):
    def one(size, number):
        rng = np.random.default_rng([23, size, number])
        trial = pd.DataFrame(rng.normal(size=(size, 5)), columns=MARKERS).assign(T=rng.permutation(size) % 2)
        control = 0.5 * trial.c + np.sin(trial.d + trial.e)
        risks = expit(control), expit(control + np.sin(1.5 * trial.a) * np.exp(-((trial.b - 0.5) ** 2) / 2))
        trial["Y"] = 1 * (rng.random(size) < np.where(trial["T"], risks[1], risks[0]))
        model = rxrule.fit(trial, markers=MARKERS, outcome_is="good", **SPEC)
        return error(model, trial[:5000], (risks[1] - risks[0])[:5000])

    means = {
        size: np.mean([one(size, number) for number in range(draws)]) for size in (10_000, 30_000, 100_000, 300_000)
    }
    print_table(["patients", "trials", "error"], ([f"{size:,}", draws, f"{mean:.4f}"] for size, mean in means.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=["adjustment", "hazard", "sizes"])
    parser.add_argument("--draws", type=int, default=4)
    given = parser.parse_args()
    for study in given.studies:
        {"adjustment": adjustment, "hazard": hazard, "sizes": sizes}[study](given.draws)
        print()
