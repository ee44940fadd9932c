"""The in-sample measures of Kang et al. (2014) and Janes et al. (2014). They flatter the rule."""

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.evaluation.estimates import Result
from rxrule.kernels.arrays import Floats, Ints


class Apparent(Result):
    """Measured on the patients that the rule was fitted to, and not net of `threshold` or `harm`.

    Negatives are those recommended control. A measure of an empty group is null, as are those that need two arms or
    expected outcomes where the model lacks them.
    """

    theta: float | None = Field(description="The paper's θ̂: the gain over treating everyone.")
    theta_over: str = Field(description="That treatment: with several, the one whose patients did best.")
    theta_model: float | None = None
    theta_over_control: float | None = Field(None, description="The gain over treating nobody.")
    theta_over_control_model: float | None = None
    share_negative: float | None = None
    benefit_negative: float | None = Field(None, description="B.neg: what negatives gain by going untreated.")
    benefit_negative_model: float | None = None
    benefit_positive: float | None = Field(None, description="B.pos: what positives gain by being treated.")
    benefit_positive_model: float | None = None
    variance: float | None = Field(None, description="Of the predicted benefit, about the observed overall benefit.")
    total_gain: float | None = Field(None, description="Its mean distance from the observed overall benefit.")


MEASURES = tuple(name for name in Apparent.model_fields if name != "theta_over")


def default_arm(trial: Trial) -> int:
    """The arm that θ is measured against: the treatment, or the best of several."""
    return 1 + int(trial.arm_means()[1:].argmax())


def measure(trial: Trial, recommended: Ints, expected: Floats | None, default: int) -> Floats:
    """The figures named by `MEASURES`, in the outcome's own units, with NaN for those undefined."""
    arms = trial.arms
    cell = recommended * arms + trial.arm
    weight = trial.sampling.weight / trial.sampling.weight.sum()
    share = np.bincount(recommended, weight, arms)
    with np.errstate(invalid="ignore"):
        # Recommended by received.
        means = np.bincount(cell, trial.weight * trial.outcome, arms**2) / np.bincount(cell, trial.weight, arms**2)
        means = means.reshape(arms, arms) * trial.unit

        def gain_over(arm: int) -> float:
            others = (share > 0) & (np.arange(arms) != arm)
            return float(share[others] @ (np.diag(means) - means[:, arm])[others])

        found = {"theta": gain_over(default), "theta_over_control": gain_over(0), "share_negative": share[0]}
        if arms == 2:
            found |= {"benefit_negative": means[0, 0] - means[0, 1], "benefit_positive": means[1, 1] - means[1, 0]}
        if arms == 2 and expected is not None:
            benefit = (expected[:, 1] - expected[:, 0]) * trial.unit
            spread = benefit - np.diff(trial.arm_means())[0] * trial.unit
            withheld, given = np.bincount(recommended, weight * benefit, 2)
            found |= {
                "theta_model": -withheld,
                "theta_over_control_model": given,
                "benefit_negative_model": -withheld / share[0],
                "benefit_positive_model": given / share[1],
                "variance": weight @ spread**2,
                "total_gain": weight @ np.abs(spread),
            }
    return np.array([found.get(name, np.nan) + 0.0 for name in MEASURES])


def apparent(figures: Floats, trial: Trial) -> Apparent:
    found = {name: None if np.isnan(x) else x for name, x in zip(MEASURES, figures.tolist(), strict=True)}
    return Apparent(theta_over=trial.labels[default_arm(trial)], **found)
