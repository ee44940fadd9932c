"""How often does `expected_interval` hold a patient's true outcome?

python -m benchmarks.risks [--trials 100] [--patients 500]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import print_table
from rxrule.simulation.designs import SPEC
from rxrule.simulation.fit import fit_rule

METHODS = ("auto", "logistic_mle", "logistic_boosting")
FAMILIES = {
    "binary": (expit, lambda rng, mean: rng.binomial(1, mean), {}),
    "continuous": (np.positive, lambda rng, mean: rng.normal(mean), {}),
    "count": (np.exp, lambda rng, mean: rng.poisson(mean), {"outcome_type": "count"}),
    "risk": (expit, None, {"time": "t", "event": 1, "horizon": 1}),
}


def draw(rng, family, size):
    """A trial, and its patients' true outcomes under each arm."""
    mean, noisy, _ = FAMILIES[family]
    trial = pd.DataFrame(rng.normal(size=(size, 3))).add_prefix("x").assign(arm=rng.integers(0, 2, size))
    truth = mean(
        np.column_stack([0.8 * trial.x0 + 0.3 * trial.x2 + arm * (0.5 * trial.x1 - 0.3) - 1 for arm in (0, 1)])
    )
    own = truth[np.arange(size), trial.arm]
    if noisy:
        return trial.assign(y=noisy(rng, own)), truth
    event, end = rng.exponential(-1 / np.log1p(-own)), rng.uniform(0, 3, size)
    return trial.assign(t=np.minimum(event, end), y=1 * (event < end)), truth


def coverage(method, family, size, seed):
    trial, truth = draw(np.random.default_rng([19, seed]), family, size)
    # A rule of `auto` carries its own uncertainty, and the others take theirs from the cross-fit.
    spec = SPEC | FAMILIES[family][2] | {"evaluation": "none" if method == "auto" else "cross_fit"}
    advice = fit_rule(trial, threads=1, method=method, **spec).recommend(trial)
    lower, upper = (advice.filter(like=f"outcome_{end}").to_numpy() for end in ("lower", "upper"))
    return np.mean((lower <= truth) & (truth <= upper))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--patients", type=int, default=500)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    asked = parser.parse_args()

    def cell(method, family):
        return f"{np.mean([coverage(method, family, asked.patients, seed) for seed in range(asked.trials)]):.1%}"

    print_table(["method", *FAMILIES], ((name, *(cell(name, kind) for kind in FAMILIES)) for name in asked.methods))


if __name__ == "__main__":
    main()
