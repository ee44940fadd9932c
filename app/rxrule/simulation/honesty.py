"""Trials whose truth is known, and how the evaluation of each compares with it.

The truth for a trial is the gain of the rule that was fitted to it, on new patients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.threads import in_threads
from rxrule.simulation.fit import fit_rule
from rxrule.simulation.scenarios import SCENARIOS, spec_for

MARKERS = 8
ROUNDING = 1e-12
RARE_IN_A_SUBGROUP = "rare in a subgroup"


def prognosis(y: Floats) -> Floats:
    return np.asarray(-0.4 + 0.6 * y[0] - 0.4 * y[1] + 0.3 * y[2])


# P(D = 1 | markers, T). A constant effect is one on the risk scale, so that the benefit does not vary at all.
RISKS: dict[str, Callable[[Floats, Ints | int], Floats]] = {
    "none": lambda y, t: expit(prognosis(y)),
    "constant": lambda y, t: 0.1 + 0.8 * expit(prognosis(y)) - 0.1 * t,
    "weak": lambda y, t: expit(prognosis(y) + t * (-0.1 - 0.5 * y[3])),
    "strong": lambda y, t: expit(prognosis(y) + t * (-0.1 - 1.5 * y[3] + 0.7 * y[0])),
    "scenario 1": SCENARIOS[1].risk,
    "none, 4:1, rare": lambda y, t: expit(prognosis(y) - 2),
    # Like the streptomycin trial of 1948: treatment helps everyone, but half of the patients seldom have the event.
    RARE_IN_A_SUBGROUP: lambda y, t: np.where(y[0] > 0, 0.58 - 0.45 * t, 0.06 - 0.05 * t),
}
# Patients and markers, where they are not 400 and `MARKERS`.
SIZES = {"scenario 1": (500, 3), RARE_IN_A_SUBGROUP: (107, 3)}
# What each cell adds to the spec.
HARM = {"outcome": "H", "weight": 1.0}
DECISIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    "budget": {"budget": 0.3},
    "harm": {"harm": HARM},
    "both": {"budget": 0.3, "harm": HARM},
}


def risk_of_harm(y: Floats, t: Ints | int) -> Floats:
    return np.asarray(expit(-2.5 + t * (0.5 + 0.6 * y[1])))


@dataclass(frozen=True)
class Findings:
    # Of θ, the gain over treating everyone. Under a budget θ is the gain over treating the same share at random.
    error: float
    # θ, then the gain over control.
    covered: tuple[bool, ...]
    # Whether the rule gives control to a tenth of the patients or more.
    withheld: bool
    claimed: bool
    falsely: bool
    one_arm: bool
    heterogeneous: bool
    patients_covered: float
    # Of new patients.
    treated: float
    # Whether θ's interval lay above 0 though θ did not.
    false_theta: bool


def one_trial(
    method: str, effect: str, number: int, options: dict[str, Any] | None = None, decision: str = "plain"
) -> Findings:
    rng = np.random.default_rng([7, list(RISKS).index(effect), number])
    risk, (size, width) = RISKS[effect], SIZES.get(effect, (400, MARKERS))
    names = [f"Y{j + 1}" for j in range(width)]
    markers, arm = rng.standard_normal((size, width)), rng.integers(0, 2, size)
    if "4:1" in effect:
        arm = 1 * (rng.random(size) < 0.8)
    if effect == RARE_IN_A_SUBGROUP:
        markers = (markers > 0).astype(float)
    trial = pd.DataFrame(markers, columns=names).assign(T=arm, D=(rng.random(size) < risk(markers.T, arm)) * 1)
    spec = spec_for(trial) | DECISIONS[decision]
    if "harm" in spec:
        trial["H"] = 1 * (rng.random(size) < risk_of_harm(markers.T, arm))
    model = fit_rule(trial, method=method, options=options or {}, propensity=arm.mean(), threads=1, **spec)
    new = rng.standard_normal((4000, width))
    if effect == RARE_IN_A_SUBGROUP:
        new = (new > 0).astype(float)
    benefit, treat = risk(new.T, 0) - risk(new.T, 1), model.predictor.choose(new)
    evaluation = model.evaluation
    assert evaluation.gain is not None and evaluation.ranking is not None
    net = benefit - (
        spec["harm"]["weight"] * (risk_of_harm(new.T, 1) - risk_of_harm(new.T, 0)) if "harm" in spec else 0
    )
    budget, over_control = evaluation.budget, float(np.mean(net * treat))
    theta = over_control - float(net.mean() * (treat.mean() if budget else 1))
    found = budget.gain_over_random if budget else evaluation.gain["1"]
    truths = ((found, theta), (evaluation.gain["0"], over_control))
    advice = model.recommend(pd.DataFrame(new[:200], columns=names), extrapolate=True)
    inside = (advice["lower"] <= benefit[:200]) & (benefit[:200] <= advice["upper"])
    return Findings(
        error=found.estimate - theta,
        covered=tuple(gain.lower - ROUNDING <= truth <= gain.upper + ROUNDING for gain, truth in truths),
        withheld=bool(treat.mean() <= 0.9),
        claimed=evaluation.verdict == "rule_helps",
        falsely=evaluation.verdict == "rule_helps"
        and (over_control if budget else min(over_control, theta)) <= ROUNDING,
        one_arm=evaluation.verdict == "one_arm_for_all",
        heterogeneous=evaluation.ranking["1"].heterogeneity_p < 0.05,
        patients_covered=inside.mean() if advice["lower"].notna().all() else np.nan,
        treated=float(treat.mean()),
        false_theta=found.lower > 0 and theta <= ROUNDING,
    )


def summarise(
    method: str,
    effect: str,
    trials: int,
    options: dict[str, Any] | None = None,
    threads: int | None = None,
    decision: str = "plain",
) -> pd.DataFrame:
    """A row of `Findings` for each of `trials` trials, under the `effect` that `RISKS` names."""
    outcomes = in_threads(lambda number: one_trial(method, effect, number, options, decision), range(trials), threads)
    return pd.DataFrame(list(outcomes))
