"""Boosting with the logistic working model, or the linear one for a continuous outcome (Kang et al., section 2.3)."""

from dataclasses import replace

from rxrule.cohort.trial import Trial
from rxrule.kernels.boosting import Booster
from rxrule.methods.boosting import BoostingOptions, fit_boosting
from rxrule.methods.method import Fitted, Method
from rxrule.methods.regression import RegressionOptions, set_up_regression


class LogisticBoostingOptions(RegressionOptions, BoostingOptions):
    pass


def fit(trial: Trial, options: LogisticBoostingOptions, seed: int) -> Fitted:
    model = set_up_regression(trial, options, seed)

    def set_up(part: Trial) -> Booster:
        return (model if part is trial else set_up_regression(part, options, seed)).boost

    fitted = fit_boosting(trial, options, seed, set_up)
    return replace(fitted, details=fitted.details | model.details, warnings=model.warnings, intervals=model.intervals)


METHOD = Method(LogisticBoostingOptions, fit)
