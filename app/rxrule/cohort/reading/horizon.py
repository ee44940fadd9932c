"""Whether the outcome at the horizon can be judged: follow-up is long enough, and competing events cannot mislead."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.censoring import fit_censoring, longest_horizon, unadjusted_mean
from rxrule.cohort.cohort import ADJUSTMENT_REACH
from rxrule.cohort.encoding import Layout
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.family import Family
from rxrule.outcomes.follow_up import COMPETING, EVENT, FollowUp
from rxrule.trial.spec import TreatmentSpec

# Where some kind of patient is never followed so long, only their events are seen, which looks like a risk of 100%.
# That is taken to be so if over this share of patients had under this chance of it.
MOST_UNSUPPORTED, NO_CHANCE = 0.05, 0.01
# Fewer events by the horizon than both of these allow no claim, and suggest a slip of its unit.
FEWEST_EARLY, EARLY_SHARE = 10, 0.02
PER_YEAR = frozendict({"days": 365.25, "months": 12.0})


def refuse_early_horizon(follow_up: FollowUp, spec: TreatmentSpec) -> None:
    """A horizon before almost every event is most likely in years, where the times are in days."""
    times, early = follow_up.time[follow_up.status == EVENT], int(follow_up.had_event.sum())
    horizon, longest = follow_up.horizon, follow_up.time.max()
    units = [(unit, round(horizon * year)) for unit, year in PER_YEAR.items() if 1 <= horizon * year <= longest]
    in_days = horizon * PER_YEAR["days"] <= longest
    if not len(times) or (early and not (in_days and early < min(FEWEST_EARLY, EARLY_SHARE * len(times)))):
        return
    example = "".join(f" If that is {unit} and you mean years, write {count}." for unit, count in units[:1])
    raise InputError(
        f"{f'Only {early}' if early else 'None'} of the {len(times):,} events came by a `horizon` of {horizon:g}. "
        f'The horizon is in the unit of column "{spec.time}".{example or " Choose a later one."}',
        field="horizon",
    )


def check_horizon(
    family: Family, follow_up: FollowUp, arm: Ints, layout: Layout, values: Floats, time: str | None
) -> None:
    baseline = layout.encode(values, layout.learn(values)).clip(-ADJUSTMENT_REACH, ADJUSTMENT_REACH)

    def unsupported(horizon: float) -> Bools:
        lost = np.zeros(len(arm), bool)
        for rows in (arm == k for k in range(arm.max() + 1)):
            censoring = fit_censoring(replace(follow_up.take(rows), horizon=horizon), baseline[rows])
            lost[rows] = censoring.steps[-1] * censoring.ratio(baseline[rows]) > -np.log(NO_CHANCE)
        return lost

    usable, who, doubt = _usable_for_the_arms(family, follow_up, arm), "patients", ""
    if (lost := unsupported(usable)).mean() > MOST_UNSUPPORTED:
        who = f'patients with certain values of "{layout.names[int(np.abs(baseline[lost].mean(axis=0)).argmax())]}"'
        doubt = " If that column was measured after treatment began, remove it."
        usable, too_long = 0.0, usable
        for _ in range(8):
            middle = float(f"{(usable + too_long) / 2:.3g}")
            usable, too_long = (usable, middle) if unsupported(middle).mean() > MOST_UNSUPPORTED else (middle, too_long)
    if usable < follow_up.horizon:
        raise InputError(
            f"Too few {who} were followed to a `horizon` of {follow_up.horizon:g}, in the unit of column "
            f'"{time}".{doubt} '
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


def check_competing(follow_up: FollowUp, arms: list[str], arm: Ints, weight: Floats, spec: TreatmentSpec) -> None:
    """Ask how competing events count, unless the arms have about as many and one arm is far ahead all the same."""
    competed = (follow_up.status == COMPETING) & (follow_up.time <= follow_up.horizon)
    if spec.competing or spec.outcome_is == "good" or not competed.any():
        return
    by_arm = [arm == k for k in range(arm.max() + 1)]
    risk, competing = (
        np.array([unadjusted_mean(follow_up.take(rows), happened[rows], weight[rows]) for rows in by_arm])
        for happened in (follow_up.had_event * 1.0, competed * 1.0)
    )
    counts = np.bincount(arm, competed)
    error = np.sqrt(np.sort(competing**2 / np.maximum(counts, 1))[-2:].sum())
    best, second = np.sort(risk if follow_up.restricted_mean else risk + spec.thresholds(arms))[:2]
    # Unadjusted risks say little about which arm is ahead in observational data.
    if (
        np.ptp(competing) > 2 * error
        or np.ptp(competing) + 2 * error >= second - best
        or isinstance(spec.propensity, str)
        or spec.harm
    ):
        each = " and ".join(f"{count:.0f}" for count in counts)
        raise InputError(
            f"{counts.sum():.0f} patients had a competing event by the horizon ({each} by arm, control first), and how "
            "they count could change which arm is best: an arm that kills has fewer of other events. Set `competing` "
            "to bad to count them with the event, or to neutral for the cumulative incidence of the event alone.",
            field="competing",
            column=spec.outcome,
        )
