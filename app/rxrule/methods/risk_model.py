"""Risk modelling, as the PATH statement (Kent et al. 2020) asks: benefit follows from baseline risk alone.

A ridge regression that is blind to arm gives each patient a score s. Then, with T the arm,

    link(E[outcome | T, s]) = s + a(T) + f(T, s).

With f = 0 the relative effect is constant: one odds ratio, rate ratio or difference in means for everyone. Otherwise f
is a line or a restricted cubic spline in s, as in Rekkas et al. (2023), and sums to 0 over the arms.

Departures: s keeps the slope of 1, since refitting it to the same patients would undo the ridge. The shape of f is
chosen by a robust Wald statistic, where Rekkas et al. use AIC, so that weights and clusters count properly.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
lazy from scipy.optimize import minimize

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats
from rxrule.kernels.glm.regression import INTERCEPT_PRIOR, SLOPE_PRIOR
from rxrule.methods.method import Fitted, Method, Options
from rxrule.methods.references import KENT
from rxrule.outcomes.link import IDENTITY
from rxrule.rules.linear import LinearRule
from rxrule.rules.risk import RiskRule, curve
from rxrule.rules.scores import LinearScore

# By how many columns of `curve` each uses.
SHAPES = ("constant", "linear", "smooth")
# The inner three are Harrell's (2015, table 2.3).
KNOT_QUANTILES = (0.025, 0.1, 0.5, 0.9, 0.975)
# What each further coefficient must add to the Wald statistic: for one, that is p < 0.05.
EVIDENCE_PER_COEFFICIENT = 3.84
REMARKS = frozendict(
    constant="The relative effect was taken to be the same at every risk.",
    linear="The relative effect was a line in the risk score.",
    smooth="The relative effect was a restricted cubic spline in the risk score.",
)


class RiskOptions(Options):
    relative_effect: Literal["auto", "constant", "linear", "smooth"] = Field(
        "auto",
        description="How the odds ratio, rate ratio or difference in means changes with baseline risk. `auto` keeps it "
        "constant unless the trial shows otherwise.",
    )


class EffectModel(NamedTuple):
    # Arms by (intercept, the score, the two columns of `curve`).
    coefficients: Floats
    # Against a constant relative effect, less what its coefficients must earn.
    evidence: float


def fit(trial: Trial, options: RiskOptions, seed: int) -> Fitted:
    # A model of the control arm alone would overfit that arm, and so invent a trend in benefit.
    baseline = LinearScore(fit_outcome_model(trial.blind()).coefficients[0])
    score = baseline.score(trial.markers)
    knots = np.quantile(score, KNOT_QUANTILES, weights=trial.sampling.weight, method="inverted_cdf")
    # Rounded, so that no knot is one patient's own score.
    knots = knots.round(2 - int(np.floor(np.log10(max(score.std(), 1e-6)))))
    columns = curve(score, knots)
    tried = SHAPES if options.relative_effect == "auto" else (options.relative_effect,)
    fits = {shape: _fit_effects(trial, score, columns[:, : SHAPES.index(shape)]) for shape in tried}
    shape = max(fits, key=lambda shape: fits[shape].evidence)
    by_arm = LinearRule(fits[shape].coefficients[None], np.ones(1), trial.link.logistic, trial.link.log_sign)
    to_outcome = trial.direction * (trial.unit if trial.link == IDENTITY else 1.0)
    slopes = to_outcome * trial.columns.in_own_units(baseline.coefficients)[1:]
    details = {"relative_effect": shape, "risk_score": dict(zip(trial.columns.names, slopes.tolist(), strict=True))}
    return Fitted(RiskRule(baseline, knots, by_arm), details)


def _fit_effects(trial: Trial, score: Floats, columns: Floats) -> EffectModel:
    """An intercept for each arm, and centred contrasts times `columns`, with `score` as an offset.

    Weak priors keep the fit finite where an arm has no events.
    """
    arms, link, weight = trial.arms, trial.link, trial.weight
    contrasts = (np.eye(arms) - trial.share)[:, 1:]
    varying = (contrasts[trial.arm, :, None] * columns[:, None, :]).reshape(trial.size, -1)
    design = np.hstack([np.eye(arms)[trial.arm], varying])
    precision = np.repeat([INTERCEPT_PRIOR**-2, SLOPE_PRIOR**-2], [arms, varying.shape[1]])

    def loss_and_gradient(beta: Floats) -> tuple[float, Floats]:
        predictor = score + design @ beta
        loss = weight @ link.half_deviance(predictor, trial.outcome) + precision @ beta**2 / 2
        return float(loss), (weight * (link.mean(predictor) - trial.outcome)) @ design + precision * beta

    def information(beta: Floats) -> Floats:
        curvature = weight * link.variance(link.mean(score + design @ beta))
        return np.asarray((design.T * curvature) @ design + np.diag(precision))

    beta = minimize(loss_and_gradient, 0 * precision, jac=True, hess=information, method="trust-exact").x
    slopes, evidence = beta[arms:], 0.0
    if len(slopes):
        # The sandwich. `covariance_of_means` applies the sampling weights itself.
        residual = (trial.outcome - link.mean(score + design @ beta)) * weight / trial.sampling.weight
        influence = np.linalg.inv(information(beta))[arms:] @ design.T * residual * trial.sampling.weight.sum()
        wald = slopes @ np.linalg.pinv(trial.sampling.covariance_of_means(influence), hermitian=True) @ slopes
        evidence = float(wald) - EVIDENCE_PER_COEFFICIENT * len(slopes)
    coefficients = np.zeros((arms, 4))
    coefficients[:, 0], coefficients[:, 1] = beta[:arms], 1.0
    coefficients[:, 2 : 2 + columns.shape[1]] = contrasts @ slopes.reshape(arms - 1, -1)
    return EffectModel(coefficients, evidence)


def _remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    return [sentence for shape, sentence in REMARKS.items() if details.get("relative_effect") == shape]


METHOD = Method(
    RiskOptions,
    fit,
    fitted_by=f"risk modelling, after {KENT}: a ridge {{regression}} that is blind to arm scored each patient's "
    "baseline risk, and each arm's effect on {scale} could depend on that score alone",
    references=(KENT,),
    remarks=_remarks,
    fewest_cells_to_share=15_000,
)
