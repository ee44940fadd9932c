"""Boosting with the logistic working model: Kang, Janes and Huang (2014), section 2.3.

Round m refits the model of `logistic_mle`, with each patient weighted by how near the last round put them to the
decision boundary. With Δ the benefit and δ the threshold,

    wₘ = min(|Δₘ₋₁(Y) - δ|^-power, cap),        Δ(Y) = (Δ₁(Y) + ... + Δ_M(Y)) / M.

Departures: those of `logistic_mle`. With more than two arms, the distance is that between the best two.
"""

from dataclasses import replace

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.boosting import REWEIGHTED, Booster, BoostingOptions, fit_boosting
from rxrule.methods.shared.regression import RegressionOptions, regression_remarks, set_up_regression


class LogisticBoostingOptions(RegressionOptions, BoostingOptions):
    pass


def fit(trial: Trial, options: LogisticBoostingOptions, seed: int) -> Fitted:
    model = set_up_regression(trial, options, seed)

    def set_up(part: Trial) -> Booster:
        return (model if part is trial else set_up_regression(part, options, seed)).boost

    fitted = fit_boosting(trial, options, seed, set_up)
    return replace(fitted, details=fitted.details | model.details, warnings=model.warnings, intervals=model.intervals)


METHOD = Method(
    LogisticBoostingOptions,
    fit,
    fitted_by="boosting: {regression} with marker-by-arm interactions, averaged over rounds and " + REWEIGHTED,
    references=(KANG,),
    remarks=regression_remarks,
)
