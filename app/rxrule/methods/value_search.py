"""What `ipwe` and `aipwe` share: the search for the linear rule with the best estimated value (Zhang et al. 2012)."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.glm.regression import fit_glm
from rxrule.kernels.lines.search import search
from rxrule.methods.method import Fitted, Options
from rxrule.rules.scores import LinearScore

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
    """What treating each patient adds to a rule's estimated utility, around a model's `expected` outcomes."""
    scores = trial.scores(expected) - trial.cost
    gains: Floats = scores[:, 1] - scores[:, 0]
    return gains


def maximise_value(trial: Trial, options: SearchOptions, seed: int, baseline: Callable[[Floats], Floats]) -> Fitted:
    """Search the criterion that is built around `baseline(the working model's expected outcomes)`."""
    usable = np.flatnonzero(~trial.columns.redundant & (np.ptp(trial.markers, axis=0) > 0))
    bearable = max(trial.events // EVENTS_PER_COLUMN, FEWEST_COLUMNS)
    # With more columns, maximum likelihood would fit the noise and leave no residual to correct it with.
    model = fit_glm(trial) if len(usable) <= bearable else fit_outcome_model(trial)
    expected = baseline(model.predict(trial.markers))
    gains = treatment_gains(trial, expected)
    used = _strongest(trial.markers, gains, usable, options.most_columns or min(bearable, MOST_COLUMNS))
    markers, with_intercept = trial.markers[:, used], np.r_[0, 1 + used]
    working_rule = (model.coefficients[0, 1] - model.coefficients[0, 0])[with_intercept]
    starts = [working_rule, np.r_[gains.sum(), gains @ markers]]
    coefficients = np.zeros(1 + trial.markers.shape[1])
    coefficients[with_intercept] = search(markers, gains, starts, options.chains, np.random.default_rng(seed))
    rule = LinearScore(coefficients)
    utility = np.mean(trial.scores(expected)[:, 0] + gains * (rule.score(trial.markers) > 0))
    details = {"criterion": float(trial.origin + trial.unit * utility), "columns_searched": len(used)}
    warnings: tuple[str, ...] = ()
    if len(used) < len(usable) and options.most_columns is None:
        warnings = (
            f"A search over all {len(usable)} marker columns would follow noise, so it used the {len(used)} most "
            "correlated with the gain from treatment. Name fewer markers, or set `most_columns`.",
        )
    return Fitted(rule, details | rule.in_own_units(trial.columns), warnings)


def _strongest(markers: Floats, gains: Floats, usable: Ints, count: int) -> Ints:
    if len(usable) <= count:
        return usable
    strength = np.abs((gains - gains.mean()) @ markers)[usable]
    return np.sort(usable[np.argsort(-strength, kind="stable")[:count]])
