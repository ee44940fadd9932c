"""What `ipwe` and `aipwe` share: the search for the linear rule with the best estimated value (Zhang et al. 2012)."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.lines.search import search
from rxrule.methods.method import Fitted, Options
from rxrule.methods.references import KANG, Paper
from rxrule.methods.shared.adjustment import with_score
from rxrule.methods.shared.regression import fit_glm
from rxrule.rules.scores import LinearScore

ZHANG = Paper(
    "Zhang et al. (2012)",
    "Zhang B, Tsiatis AA, Laber EB, Davidian M (2012). A robust method for estimating optimal treatment regimes. "
    "Biometrics.",
)
SEARCH = f"a search for the linear rule with the best {{}} estimate of value, after {ZHANG} as given by {KANG}"
# The search has no penalty, so by default it gets no more columns than the trial can bear.
EVENTS_PER_COLUMN = 10
FEWEST_COLUMNS, MOST_COLUMNS = 5, 200


class SearchOptions(Options):
    chains: int | None = Field(
        None, ge=1, le=200, description="The annealed chains of line sweeps. Left out: 6, or fewer in a huge trial."
    )
    most_columns: int | None = Field(
        None,
        ge=1,
        le=MOST_COLUMNS,
        description="Search only this many marker columns, those most correlated with the gain from treatment. "
        "Left out: one for every 10 events, and at least 5.",
    )


def treatment_gains(trial: Trial, expected: Floats) -> Floats:
    """What treating each patient adds to a rule's total utility: the difference of their two doubly robust scores.

    The scores are built around a model's `expected` outcomes. The gain includes the patient's sampling weight.
    """
    scores = trial.scores(expected) - trial.cost
    gains: Floats = (scores[:, 1] - scores[:, 0]) * trial.sampling.weight
    return gains


def maximise_value(trial: Trial, options: SearchOptions, seed: int, baseline: Callable[[Floats], Floats]) -> Fitted:
    """Find the linear rule with the largest total gain over the patients whom it treats.

    Args:
        trial: The patients, in two arms.
        options: How long to search, and among how many columns.
        seed: For the search's random directions.
        baseline: From the working model's expected outcomes, patients by arms, to those that augment the estimate.
    """
    usable = np.flatnonzero(~trial.columns.redundant & (np.ptp(trial.markers, axis=0) > 0))
    bearable = max(trial.events // EVENTS_PER_COLUMN, FEWEST_COLUMNS)
    # With more columns, maximum likelihood would fit the noise and leave no residual to correct it with.
    scored = with_score(trial)
    model = fit_glm(scored) if len(usable) <= bearable else fit_outcome_model(scored)
    expected = baseline(model.predict(scored.markers))
    gains = treatment_gains(trial, expected)
    used = _strongest(trial, gains, usable, options.most_columns or min(bearable, MOST_COLUMNS))
    markers, with_intercept = trial.markers[:, used], np.r_[0, 1 + used]
    working_rule = (model.coefficients[1] - model.coefficients[0])[with_intercept]
    starts = [working_rule, np.r_[gains.sum(), gains @ markers]]
    coefficients = np.zeros(1 + trial.markers.shape[1])
    coefficients[with_intercept] = search(markers, gains, starts, options.chains, np.random.default_rng(seed))
    rule = LinearScore(coefficients)
    weight, treated = trial.sampling.weight, rule.score(trial.markers) > 0
    utility = np.sum(weight * trial.scores(expected)[:, 0] + gains * treated) / weight.sum()
    details = {"criterion": float(trial.origin + trial.unit * utility), "columns_searched": len(used)}
    warnings: tuple[str, ...] = ()
    if len(used) < len(usable) and options.most_columns is None:
        warnings = (
            f"A search over all {len(usable)} marker columns would follow noise, so it used the {len(used)} most "
            "correlated with the gain from treatment. Name fewer markers, or set `most_columns`.",
        )
    return Fitted(rule, details | rule.in_own_units(trial.columns), warnings)


def _strongest(trial: Trial, gains: Floats, usable: Ints, count: int) -> Ints:
    if len(usable) <= count:
        return usable
    weight = trial.sampling.weight
    strength = np.abs((gains - weight * gains.sum() / weight.sum()) @ trial.markers)[usable]
    return np.sort(usable[np.argsort(-strength, kind="stable")[:count]])
