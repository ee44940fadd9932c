"""Small builders that many tests share."""

import numpy as np

from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Columns, Trial
from rxrule.methods.shared.boosting import unboosted
from rxrule.methods.shared.regression import regression_booster
from rxrule.outcomes.link import IDENTITY, LOGIT
from rxrule.simulation.scenarios import SCENARIOS, spec_for


def make_trial(markers, arm, outcome, *, weight=None, threshold=0.0):
    """A Trial from plain arrays; more `outcome` is better, and it is binary if it holds only 0 and 1."""
    markers = np.asarray(markers, float).reshape(len(arm), -1)
    arm, outcome = np.asarray(arm, np.int64), np.asarray(outcome, float)
    centre, scale = markers.mean(axis=0), markers.std(axis=0)
    scale[scale == 0] = 1.0
    binary = bool(np.isin(outcome, (0, 1)).all())
    origin, unit = (0.0, 1.0) if binary else (outcome.mean(), outcome.std())
    share = np.bincount(arm) / len(arm)
    return Trial(
        markers=np.ascontiguousarray((markers - centre) / scale),
        columns=Columns(tuple(f"Y{j + 1}" for j in range(len(centre))), centre, scale, np.zeros(len(centre), bool)),
        arm=arm,
        outcome=(outcome - origin) / unit,
        link=LOGIT if binary else IDENTITY,
        adjustment=np.ones(len(arm)) if weight is None else np.asarray(weight, float),
        share=share,
        cost=np.r_[0.0, np.full(len(share) - 1, threshold / unit)],
        sampling=Sampling.independent(len(arm)),
        origin=float(origin),
        unit=float(unit),
        labels=tuple(map(str, range(len(share)))),
    )


def regression_rule(trial):
    return unboosted(regression_booster(trial)[0])


def scenario_trial(scenario=1, size=400, seed=0):
    """A frame drawn from one of the paper's scenarios, and the keywords that fit it."""
    frame = SCENARIOS[scenario].draw(size, np.random.default_rng(seed))
    return frame, spec_for(frame)
