"""Whether patients were followed for long enough to judge the outcome at the horizon."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.censoring import fit_censoring, longest_horizon
from rxrule.cohort.cohort import ADJUSTMENT_REACH
from rxrule.cohort.encoding import Layout
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.family import Family
from rxrule.outcomes.follow_up import FollowUp

# Where some kind of patient is never followed so long, only their events are seen, which looks like a risk of 100%.
# That is taken to be so if over this share of patients had under this chance of it.
MOST_UNSUPPORTED, NO_CHANCE = 0.05, 0.01


def check_horizon(family: Family, follow_up: FollowUp, arm: Ints, layout: Layout, values: Floats) -> None:
    baseline = layout.encode(values, layout.learn(values)).clip(-ADJUSTMENT_REACH, ADJUSTMENT_REACH)

    def unsupported(horizon: float) -> Bools:
        lost = np.zeros(len(arm), bool)
        for rows in (arm == k for k in range(arm.max() + 1)):
            censoring = fit_censoring(replace(follow_up.take(rows), horizon=horizon), baseline[rows])
            lost[rows] = censoring.steps[-1] * censoring.ratio(baseline[rows]) > -np.log(NO_CHANCE)
        return lost

    usable, who = _usable_for_the_arms(family, follow_up, arm), "patients"
    if (lost := unsupported(usable)).mean() > MOST_UNSUPPORTED:
        who = f'patients with certain values of "{layout.names[int(np.abs(baseline[lost].mean(axis=0)).argmax())]}"'
        usable, too_long = 0.0, usable
        for _ in range(8):
            middle = float(f"{(usable + too_long) / 2:.3g}")
            usable, too_long = (usable, middle) if unsupported(middle).mean() > MOST_UNSUPPORTED else (middle, too_long)
    if usable < follow_up.horizon:
        raise InputError(
            f"Too few {who} were followed to a `horizon` of {follow_up.horizon:g}. "
            f"The longest that the data support is {repr(usable).removesuffix('.0')}.",
            field="horizon",
        )


def _usable_for_the_arms(family: Family, follow_up: FollowUp, arm: Ints) -> float:
    """The horizon, or else the longest that every arm as a whole supports."""
    longest = longest_horizon(follow_up, arm)
    if follow_up.horizon <= longest:
        return follow_up.horizon
    seen = replace(follow_up, horizon=longest)
    if longest == 0 or not seen.had_event.any():
        message = "In some arm almost every patient is censored before any event, so no `horizon` can be judged."
        raise InputError(f"{message} Check `event`, `censored` and `time`.", field="horizon")
    if seen.had_event[~seen.hidden].all() and not family.imputes_censored:
        # A risk needs somebody who is known to be free of the event.
        return float(follow_up.time[follow_up.time < longest].max(initial=0)) or longest / 2
    return longest
