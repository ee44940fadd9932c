"""Logistic regression with every marker-by-arm interaction, by maximum likelihood.

Kang, Janes and Huang (2014), model (1). With D the bad event, T the arm and Y the markers,

    logit P(D = 1 | T, Y) = β₀ + Yβ₁ + T (β₂ + Yβ₃),

and the rule treats where the benefit Δ(Y) = P(D = 1 | 0, Y) - P(D = 1 | 1, Y) is above the threshold δ.

Departures: a continuous outcome gets the linear model, a count the negative binomial, and an ordinal outcome the
fractional logistic. Each further arm has its own interactions. Where the likelihood has no maximum the slopes get a
weak prior, and where the markers are too many, a lasso.
"""

import warnings
from typing import Any

import numpy as np
lazy from statsmodels.genmod.generalized_linear_model import GLM
lazy from statsmodels.regression.linear_model import WLS

from rxrule.cohort.cohort import AugmentedTrial
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.overdispersion import allow_for_overdispersion
from rxrule.methods.shared.regression import RegressionOptions, regression_remarks, set_up_regression
from rxrule.outcomes.link import IDENTITY, LOGIT

# With more, the plain sandwich is as good as CR3, which passes over every row for each cluster.
MANY_CLUSTERS = 500


def fit(trial: Trial, options: RegressionOptions, seed: int) -> Fitted:
    return set_up_regression(trial, options, seed).unboosted()


def describe(trial: Trial, options: RegressionOptions, fitted: Fitted) -> dict[str, Any]:
    """The coefficient table, for the outcome and the markers as the data have them. Arm 0 is the reference."""
    if fitted.details["estimator"] != "maximum_likelihood" or trial.size <= trial.arms * (1 + trial.markers.shape[1]):
        return {"coefficients": None, "log_likelihood": None}
    if trial.link.log_sign:
        trial = allow_for_overdispersion(trial)[0]
    columns = trial.columns
    seen = trial.weight > 0
    kept = np.flatnonzero(~columns.redundant)
    kept = kept[_independent(trial.markers[:, kept])]
    main = np.column_stack([np.ones(trial.size), trial.markers[:, kept]])[seen]
    design = np.hstack([main, *(main * (trial.arm[seen] == arm)[:, None] for arm in range(1, trial.arms))])
    cluster = np.unique(trial.sampling.cluster[seen], return_inverse=True)[1]
    clustered = cluster.max() + 1 < len(cluster)
    has_likelihood = trial.link in (LOGIT, IDENTITY) and not isinstance(trial, AugmentedTrial)
    robust = clustered or not has_likelihood or bool((trial.weight != 1).any())
    family = trial.link.statsmodels_family()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        model = GLM(_response(trial)[seen], design, family, var_weights=trial.weight[seen])
        result = model.fit(cov_type="HC0" if robust else "nonrobust", use_t=not trial.link.fixed_dispersion)
        if clustered:
            result = _with_cluster_robust_errors(result, cluster)
        # Fitted on standardised columns, which keeps it accurate in any units, and turned back here.
        places = np.append(0, kept + 1)
        to_units = np.column_stack([columns.in_own_units(row) for row in np.eye(1 + len(columns.names))[places]])[
            places
        ]
        table = result.t_test(np.kron(np.eye(trial.arms), to_units))
        figures = np.column_stack([table.effect, table.sd, table.conf_int(), table.pvalue])
        log_likelihood = None if robust else float(result.llf)
    names = ["intercept", *(columns.names[index] for index in kept)]
    terms = [(name, arm) for arm in (None, *trial.labels[1:]) for name in names]
    headings = ("estimate", "standard_error", "lower", "upper", "p_value")
    return {
        "coefficients": [
            {"term": name, "arm": arm, **dict(zip(headings, row, strict=True))}
            for (name, arm), row in zip(terms, figures.tolist(), strict=True)
        ],
        "log_likelihood": log_likelihood,
    }


def _response(trial: Trial) -> Floats:
    """The outcome as the data have it; for an ordinal one, as a share of the way from its least value to its most."""
    if trial.link.logistic:
        return trial.outcome if trial.direction > 0 else 1 - trial.outcome
    return trial.natural_outcome


def _with_cluster_robust_errors(result: Any, cluster: Ints) -> Any:
    """The same coefficients, with CR3 errors (Bell and McCaffrey 2002) and t on one fewer than the clusters.

    statsmodels has CR3 for least squares alone, so the fit's last reweighted step is repeated as one.
    """
    model, slope = result.model, result.family.variance(result.mu)
    working = WLS(model.exog @ result.params + result.resid_working, model.exog, model.var_weights * slope)
    kind = "cluster-crv3" if cluster.max() < MANY_CLUSTERS else "cluster"
    return working.fit(cov_type=kind, cov_kwds={"groups": cluster}, use_t=True)


def _independent(markers: Floats) -> list[int]:
    """The columns that are not combinations of earlier ones, as R keeps them."""
    left = markers.T @ markers / len(markers)
    kept = []
    for column in range(len(left)):
        if left[column, column] > 1e-9:
            kept.append(column)
            left = left - np.outer(left[column], left[column]) / left[column, column]
    return kept


METHOD = Method(
    RegressionOptions,
    fit,
    describe,
    warm_up=({"penalty": "lasso"},),
    fewest_cells_to_share=15_000,
    fitted_by=f"{{regression}} with marker-by-arm interactions, the working model of {KANG}",
    references=(KANG,),
    remarks=regression_remarks,
)
