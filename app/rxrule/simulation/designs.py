"""Trials as they are really run, in which no arm has any effect. So every verdict is false, and every gain is 0."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.simulation.fit import fit_rule

SPEC: dict[str, Any] = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "x0,x1,x2"}
ESTIMATED = {"propensity": "estimate"}

# From random numbers to a trial, and the fields that declare its design.
type Design = Callable[[np.random.Generator], tuple[pd.DataFrame, dict[str, Any]]]


def _patients(size: int, rng: np.random.Generator, markers: int = 3) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(size, markers))).add_prefix("x").assign(arm=rng.integers(0, 2, size))


def _draw(log_odds: Floats | pd.Series[float], rng: np.random.Generator) -> Floats:
    return np.asarray(rng.random(len(log_odds)) < expit(log_odds), float)


def clinics(rng: np.random.Generator, *, count: int, binary: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Of very uneven size, randomised whole. One marker describes the clinic, and their outcomes share noise."""
    clinic = np.repeat(np.arange(count), 5 + rng.geometric(1 / 20, count))
    trial = _patients(len(clinic), rng).assign(clinic=clinic, arm=(rng.permutation(count) % 2)[clinic])
    trial["x2"] = rng.normal(size=count)[clinic]
    mean = 0.5 * trial["x0"] + (0.8 if binary else 0.5) * rng.normal(size=count)[clinic]
    return trial.assign(y=_draw(mean, rng) if binary else rng.normal(mean)), {"cluster": "clinic"}


def imputations(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Five stacked copies, each with its own guesses at a fifth of one marker."""
    trial = _patients(200, rng).assign(patient=range(200))
    trial["y"], gap = _draw(trial["x0"], rng), rng.random(200) < 0.2
    copies = [trial.assign(imputation=number, x1=trial["x1"].mask(gap, rng.normal(size=200))) for number in range(5)]
    return pd.concat(copies, ignore_index=True), {"cluster": "patient"}


def dropout(rng: np.random.Generator, *, by_outcome: bool, binary: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """On the drug, those leave who are doing badly: by their outcome itself, or by a marker that foretells it."""
    trial = _patients(500, rng)
    trial["y"] = _draw(trial["x0"], rng) if binary else rng.normal(trial["x0"])
    doing_badly = trial["y"] < 0.5 if by_outcome else trial["x0"] < 0
    leaves = rng.random(500) < 0.04 + 0.4 * doing_badly * trial["arm"]
    return trial.assign(y=trial["y"].mask(leaves)), {}


def confounded(
    rng: np.random.Generator, *, through: str, arms: int = 2, markers: int = 3
) -> tuple[pd.DataFrame, dict[str, Any]]:
    trial = _patients(1000 if through != "line" else 500, rng, markers)
    x0, x1 = trial["x0"].to_numpy(), trial["x1"].to_numpy()
    cause = {"product": x0 * x1, "step": 1.5 * (x0 > 0.4) - 1.5 * (x0 > 1.2), "line": 0.8 * x0 + 0.4 * x1}[through]
    log_odds = np.outer([0, 1, -0.6][:arms], cause)
    trial["arm"] = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=0)
    spec = ESTIMATED | {"markers": list(trial.filter(like="x"))}
    return trial.assign(y=_draw(cause, rng)), spec


def periods(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Allocation goes from 1:2 to 3:1 while outcomes improve."""
    period = rng.integers(0, 2, 600)
    trial = _patients(600, rng).assign(period=period, arm=1 * (rng.random(600) < np.array([1 / 3, 3 / 4])[period]))
    return trial.assign(y=_draw(0.5 * trial["x0"] + period - 0.5, rng)), {"strata": "period"}


def tiny_centres(rng: np.random.Generator, *, own_allocation: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """About 200 centres of three patients. With their `own_allocation`, the better ones give the drug more often."""
    centre, quality = rng.integers(0, 200, 600), rng.normal(size=200)
    trial = _patients(600, rng).assign(centre=centre, arm=_draw(own_allocation * 1.5 * quality[centre], rng))
    return trial.assign(y=_draw(0.5 * trial["x0"] + quality[centre], rng)), {"strata": "centre"}


def case_control(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Every case of a large trial, and one in twenty of the rest."""
    trial = _patients(5000, rng)
    trial["y"] = _draw(trial["x0"] - 3.3, rng)
    trial["weight"] = np.where(trial["y"] == 1, 1.0, 20.0)
    return trial[rng.random(5000) < 1 / trial["weight"]], {"weights": "weight", "outcome_is": "bad"}


def many_adjusters(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Their prognostic score is fitted to every patient, so this shows whether that flatters a rule."""
    trial = _patients(300, rng, markers=33)
    adjusters = [f"x{place}" for place in range(3, 33)]
    return trial.assign(y=rng.normal(0.3 * trial[adjusters].sum(axis=1))), {"adjust_for": adjusters}


DESIGNS: dict[str, Design] = {
    "16 clinics, continuous": partial(clinics, count=16, binary=False),
    "24 clinics, binary": partial(clinics, count=24, binary=True),
    "39 clinics, continuous": partial(clinics, count=39, binary=False),
    "five stacked imputations": imputations,
    "dropout by outcome, binary": partial(dropout, by_outcome=True, binary=True),
    "dropout by outcome, continuous": partial(dropout, by_outcome=True, binary=False),
    "dropout by a marker": partial(dropout, by_outcome=False, binary=False),
    "confounded by a product": partial(confounded, through="product"),
    "confounded by steps": partial(confounded, through="step"),
    "confounded, three arms": partial(confounded, through="line", arms=3),
    "confounded, 100 markers": partial(confounded, through="line", markers=100),
    "allocation by period": periods,
    "200 tiny centres": partial(tiny_centres, own_allocation=False),
    "200 tiny centres, own allocations": partial(tiny_centres, own_allocation=True),
    "case-control sample": case_control,
    "30 columns under `adjust_for`": many_adjusters,
}


def study(name: str, trials: int, **changes: Any) -> pd.DataFrame:
    """For each trial that is not refused: whether its verdict is false, and the share of its gains that cover 0."""
    found = []
    for number in range(trials):
        trial, spec = DESIGNS[name](np.random.default_rng([16, list(DESIGNS).index(name), number]))
        try:
            evaluation = fit_rule(trial, threads=1, **SPEC | spec | changes).evaluation
        except InputError:
            continue
        covered = [gain.lower <= 0 <= gain.upper for gain in (evaluation.gain or {}).values()]
        found.append({"false": evaluation.verdict != "inconclusive", "covered": np.mean(covered)})
    return pd.DataFrame(found, columns=["false", "covered"])
