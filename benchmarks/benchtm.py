"""Trials from benchtm (Sun, Sechidis, Bornkamp et al.): synthetic patients who mimic a phase III programme.

The patients and scenarios are read from the folder that RXRULE_TEST_DATA names. More of the outcome is better.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

# The negative binomial's size.
COUNT_SIZE = 4.8
# Events a day.
BASE_HAZARD = 0.0002


@cache
def table(name):
    return pd.read_csv(Path(os.environ["RXRULE_TEST_DATA"]) / "data/benchmarks" / name)


def scenarios(*kinds):
    """A row for each. `b1_rel` runs from no heterogeneity (0) to strong (2)."""
    every = table("benchtm_scenarios.csv")
    return every[every["type"].isin(kinds)]


def _term(formula, patients):
    """The scenarios' formulas are R's, and are valid for pandas too once text is compared in Python."""
    columns = {name: cells.astype(object) if cells.dtype.kind == "O" else cells for name, cells in patients.items()}
    if formula.startswith("pnorm"):
        return ndtr(_term(formula.removeprefix("pnorm"), patients))
    return np.asarray(pd.eval(formula, local_dict=columns, engine="python"), float)


def _expected(scenario, patients, arm):
    predictor = _term(scenario.prog, patients) + arm * (scenario.b0 + scenario.b1 * _term(scenario.pred, patients))
    return {"binary": expit, "count": np.exp}.get(scenario.type, np.asarray)(predictor)


def _sample(size, rng):
    """A trial's patients, their arms, and up to 2,000 others."""
    everyone = table("benchtm_patients.csv.xz")
    order = rng.permutation(len(everyone))
    patients, new = everyone.iloc[order[:size]], everyone.iloc[order[-2000:]]
    # A rule cannot be asked about a category that its trial never had.
    for name in new.select_dtypes(exclude="number"):
        new = new[new[name].isin(patients[name])]
    return patients, rng.permutation(size) % 2, new


def draw(scenario, size, rng):
    """A trial with the arm T and the outcome Y, not of survival; other patients; and their true benefit."""
    patients, arm, new = _sample(size, rng)
    mean = _expected(scenario, patients, arm)
    if scenario.type == "count":
        outcome = rng.negative_binomial(COUNT_SIZE, COUNT_SIZE / (COUNT_SIZE + mean))
    else:
        outcome = 1 * (rng.random(size) < mean) if scenario.type == "binary" else rng.normal(mean)
    return patients.assign(T=arm, Y=outcome), new, _expected(scenario, new, 1) - _expected(scenario, new, 0)


def draw_survival(scenario, size, horizon, rng):
    """The same with `time`, and Y for whether the event came. The benefit is the fall in its risk by the horizon."""
    patients, arm, new = _sample(size, rng)
    time = rng.exponential(size=size) / (BASE_HAZARD * np.exp(_expected(scenario, patients, arm)))
    end = np.where(rng.random(size) < 0.05, rng.uniform(0, 1000, size), 1000 + 1000 * rng.beta(1, 1.5, size))
    control, treated = (np.exp(-BASE_HAZARD * horizon * np.exp(_expected(scenario, new, side))) for side in (0, 1))
    return patients.assign(T=arm, Y=1 * (time < end), time=np.minimum(time, end)), new, treated - control
