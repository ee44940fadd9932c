"""The regression working model that `logistic_mle` and `logistic_boosting` share."""

from dataclasses import dataclass
from typing import Any

from rxrule.learners.boosting import Booster
from rxrule.learners.glm import working_model
from rxrule.methods.method import Fitted, Options
from rxrule.trial.trial import Trial

NO_MAXIMUM = (
    "The likelihood has no maximum: in some arm the markers separate the events from the rest, or a category has "
    "too few patients. A weak prior on the coefficients keeps the fit finite. Merging rare categories would help."
)


class RegressionOptions(Options):
    pass


@dataclass(frozen=True)
class WorkingModel:
    boost: Booster
    details: dict[str, Any]
    warnings: tuple[str, ...] = ()
    intervals: bool = True

    def unboosted(self) -> Fitted:
        return Fitted(self.boost(0, 0.0, 1.0).rule(), self.details, self.warnings, self.intervals)


def set_up_regression(trial: Trial, options: RegressionOptions, seed: int) -> WorkingModel:
    regression, has_maximum = working_model(trial)
    if has_maximum:
        return WorkingModel(regression.boost, {"estimator": "maximum_likelihood"})
    return WorkingModel(regression.boost, {"estimator": "weak_prior"}, (NO_MAXIMUM,))
