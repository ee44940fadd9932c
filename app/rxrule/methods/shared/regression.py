"""The regression working model that `logistic_mle` and `logistic_boosting` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rxrule.cohort.outcome_model import OutcomeModel, regression_data
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.glm.regression import likeliest_regression
from rxrule.methods.method import Fitted, Options
from rxrule.methods.shared.boosting import BoostedModels, Booster, unboosted
from rxrule.methods.shared.lasso import Lasso, fit_lasso
from rxrule.methods.shared.overdispersion import allow_for_overdispersion
from rxrule.rules.linear import LinearRule

# Maximum likelihood is hopeless with more columns than the first, and fewer events than the second for each in an arm.
FEW_COLUMNS, EVENTS_PER_COLUMN = 10, 2
TOO_MANY_MARKERS = (
    "There are too many markers for these patients to bear a plain regression, so a lasso selected among them. "
    "Which it selects is unstable, and patients get no intervals. Set `penalty` to `none` for the plain fit."
)
NO_MAXIMUM = (
    "The plain regression has no single best fit: in some arm a category has too few patients, or the markers "
    "separate the outcomes. A weak prior shrinks every slope a little. Merging rare categories would help."
)
ESTIMATORS = frozendict(
    lasso="A lasso, with its penalty chosen by cross-validation, selected among the markers.",
    weak_prior="The likelihood had no maximum, so the slopes were given a weak normal prior.",
)


class RegressionOptions(Options):
    penalty: Literal["auto", "none", "lasso"] = Field(
        "auto",
        description="`lasso` selects markers, at a penalty chosen by cross-validation. `auto` uses it only with over "
        "10 marker columns and, in the smallest arm, under 2 events (4 patients if continuous) for each.",
    )


@dataclass(frozen=True)
class WorkingModel:
    boost: Booster
    details: dict[str, Any]
    warnings: tuple[str, ...] = ()
    intervals: bool = True

    def unboosted(self) -> Fitted:
        return Fitted(unboosted(self.boost), self.details, self.warnings, self.intervals)


def set_up_regression(trial: Trial, options: RegressionOptions, seed: int) -> WorkingModel:
    """Fit the regression that `options` and the trial's size call for. `seed` deals the lasso's folds."""
    if options.penalty == "lasso" or (options.penalty == "auto" and _too_many_markers(trial)):
        lasso = fit_lasso(trial, seed)
        warnings = (TOO_MANY_MARKERS,) if options.penalty == "auto" else ()
        return WorkingModel(lasso.boost, _selection(lasso), warnings, intervals=False)
    details: dict[str, Any] = {}
    if trial.link.log_sign:
        trial, details["overdispersion"] = allow_for_overdispersion(trial)
    booster, has_maximum = regression_booster(trial)
    if has_maximum:
        return WorkingModel(booster, {"estimator": "maximum_likelihood"} | details)
    return WorkingModel(booster, {"estimator": "weak_prior"} | details, (NO_MAXIMUM,))


def regression_booster(trial: Trial) -> tuple[Booster, bool]:
    """The unpenalised regression, and whether its likelihood has a maximum. If not, it has a weak prior."""
    regression, has_maximum = likeliest_regression(regression_data(trial))

    def boost(rounds: int, power: float, cap: float) -> BoostedModels:
        slots, on_axes, predicted = regression.boost(trial.cost, rounds, power, cap)

        def average(slots: Ints, share: Floats) -> LinearRule:
            return LinearRule(regression.on_columns(on_axes[slots]), share, trial.link.logistic, trial.link.log_sign)

        return BoostedModels(slots, average, predicted)

    return boost, has_maximum


def fit_glm(trial: Trial) -> OutcomeModel:
    """The first fit of `regression_booster`."""
    return OutcomeModel(likeliest_regression(regression_data(trial))[0].coefficients, trial.link)


def regression_remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    remarks = [sentence for estimator, sentence in ESTIMATORS.items() if details.get("estimator") == estimator]
    if "overdispersion" in details:
        remarks.append(f"Counts were negative binomial, with the variance μ + {details['overdispersion']:.2f} μ².")
    return remarks


def _too_many_markers(trial: Trial) -> bool:
    columns = np.count_nonzero(~trial.columns.redundant)
    if columns <= FEW_COLUMNS:
        return False
    # Scaling up to the whole trial makes a fold choose as the fit that it judges does.
    events = trial.events * trial.sampling.whole_size / trial.size
    return bool(events * trial.share.min() < EVENTS_PER_COLUMN * columns)


def _selection(lasso: Lasso) -> dict[str, Any]:
    def strongest_first(slopes: Floats) -> list[str]:
        sizes = np.abs(slopes).max(axis=0)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        return [lasso.trial.columns.names[column] for column in order]

    return {
        "estimator": "lasso",
        "lam": float(lasso.penalty),
        "selected": strongest_first(lasso.slopes),
        "selected_interactions": strongest_first(lasso.slopes[1:]),
    }
