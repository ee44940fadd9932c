"""The questions that a flowchart may ask: cuts at round numbers, groups of categories, and whether a value is known."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from rxrule.cohort.trial import Columns, Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.encoding import GAP
from rxrule.rules.policy_tree import NO_FLAG, Question

# The search costs the square of the number of questions.
MOST_MARKERS = 30
FEWEST_CUTS, MOST_CUTS, PATIENTS_PER_CUT = 9, 31, 30
# With more levels, they are put in order of benefit and only that order is cut.
MOST_LEVELS_TO_COMBINE = 6
# A level's column is 1 for that level, and for an unknown one its share, which is less.
IS_LEVEL = 1 - 1e-9


def candidate_questions(trial: Trial, gains: Floats, most_markers: int = MOST_MARKERS) -> list[Question]:
    """In the order of the markers. Products of markers are left out, since nobody could follow them by hand.

    An unknown number goes with the mean, and an unknown category with the commonest level. Only where the trial has
    enough gaps to bear a flag (cohort/gaps.py) may they go either way.

    Args:
        trial: The patients.
        gains: Patients by arms, each weighted: what giving that arm is worth.
        most_markers: If there are more, only those whose columns follow the gains most closely are asked about.
    """
    weight, (source, shows) = trial.sampling.weight, trial.columns.origins
    benefit = gains[:, 1:] - gains[:, :1]
    benefit = benefit - weight[:, None] * benefit.sum(axis=0) / weight.sum()
    cuts = int(np.clip(trial.size // PATIENTS_PER_CUT, FEWEST_CUTS, MOST_CUTS))
    questions = []
    for marker in _promising(trial.markers[:, : len(source)], source, benefit, most_markers):
        own, flags = (np.flatnonzero((source == marker) & which) for which in (shows != GAP, shows == GAP))
        flag = int(flags[0]) if len(flags) else NO_FLAG
        flag_limit = _standardised(trial.columns, flag, 0.5)
        if len(own) > 1:
            asked = _groups(trial, own, benefit)
        else:
            known = slice(None) if flag == NO_FLAG else trial.markers[:, flag] < flag_limit
            asked = _cuts(trial.columns, int(own[0]), trial.markers[known, own[0]], cuts)
        if flag != NO_FLAG:
            either = [(Question((), ()), True), *((question, way) for question in asked for way in (False, True))]
            asked = [replace(question, if_unknown=way, flag=flag, flag_limit=flag_limit) for question, way in either]
        questions += asked
    return questions


def round_cuts(values: Floats, count: int) -> list[float]:
    """At most `count` cuts, spread evenly over the patients. Each is the roundest number in its stretch of values."""
    ordered = np.sort(values)
    ends = ordered[np.append(True, ordered[1:] > ordered[:-1])] if len(ordered) else ordered
    if len(ends) < 2:
        return []
    middle = (ends[0] + ends[-1]) / 2
    # Two codes, and perhaps their mean in the gaps. Cut halfway, an unknown value goes with the commoner code.
    if len(ends) <= 3 and abs(ends[-1] - ends[0] - 1) < 1e-9 and abs(ends[1] - middle) > 1e-9:
        return [float(f"{middle:.12g}")]
    if len(ends) > count + 1:
        ends = np.unique(ordered[np.linspace(0, len(ordered) - 1, count + 3).astype(int)[1:-1]])
        # Where many patients share an end, as with a count that is mostly 0, the next value is a natural cut.
        above, below = ordered[ordered > ends[0]], ordered[ordered < ends[-1]]
        tied = [above[:1]] * int(ends[0] == ordered[0]) + [below[-1:]] * int(ends[-1] == ordered[-1])
        ends = np.unique(np.concatenate([ends, *tied]))
    return _roundest(ends[:-1], ends[1:])


def _roundest(low: Floats, high: Floats) -> list[float]:
    """Above each `low` and at most its `high`: a multiple of the largest step that is 1 or 5 times a power of ten."""
    # The values have been standardised and turned back, so their last digits are not to be trusted.
    slack = np.minimum(1e-13 * np.abs([low, high]).max(initial=0), (high - low) / 4)[:, None]
    powers = np.ceil(np.log10(np.maximum(np.abs(low), np.abs(high))))[:, None] + 1 - np.arange(16)
    steps = (10.0 ** powers[:, :, None] * [1, 0.5]).reshape(len(low), 32)
    first, last = np.floor((low[:, None] + slack) / steps) + 1, np.floor((high[:, None] + slack) / steps)
    chosen = np.arange(len(low)), (first <= last).argmax(axis=1)
    cuts = np.ceil((first[chosen] + last[chosen]) / 2) * steps[chosen]
    return [float(f"{cut:.15g}") + 0.0 for cut in cuts.tolist()]


def _cuts(columns: Columns, column: int, values: Floats, count: int) -> list[Question]:
    fill = columns.filling[column]
    gap = _standardised(columns, column, fill)
    # The mean that fills gaps is nobody's value, unless it is so round that it may well be.
    if float(f"{fill:.6g}") != float(f"{fill:.12g}"):
        values = values[values != gap]
    cuts = round_cuts(columns.centre[column] + columns.scale[column] * values, count)
    limits = {cut: _standardised(columns, column, cut) for cut in cuts}
    return [Question((column,), (limit,), cut, if_unknown=gap >= limit) for cut, limit in limits.items()]


def _groups(trial: Trial, own: Ints, benefit: Floats) -> list[Question]:
    """No group holds the commonest level, so an unknown level, or one that nobody had, goes with that."""
    limits = np.array([_standardised(trial.columns, column, IS_LEVEL) for column in own])
    member = trial.markers[:, own] >= limits
    weight = trial.sampling.weight @ member
    present, commonest = np.flatnonzero(weight), int(weight.argmax())
    others = [level for level in present.tolist() if level != commonest]
    if len(present) <= MOST_LEVELS_TO_COMBINE:
        groups = [group for size in range(1, len(present)) for group in combinations(others, size)]
    else:
        groups = []
        for mean in benefit.T @ member[:, present] / weight[present]:
            order = present[np.argsort(mean, kind="stable")].tolist()
            for place in np.unique(np.linspace(1, len(order) - 1, MOST_CUTS).round().astype(int)):
                groups.append(tuple(sorted(order[place:] if commonest in order[:place] else order[:place])))
    return [
        Question(tuple(own[[*group]].tolist()), tuple(limits[[*group]].tolist())) for group in dict.fromkeys(groups)
    ]


def _standardised(columns: Columns, column: int, value: float) -> float:
    """By the same arithmetic as encoding, so a patient who is exactly at a cut reaches its limit."""
    return float((value - columns.centre[column]) / columns.scale[column])


def _promising(markers: Floats, source: Ints, benefit: Floats, count: int) -> Ints:
    """The markers with which benefit changes most, along a line or a V."""
    if source.max() < count:
        return np.arange(source.max() + 1)
    closeness = ((benefit.T @ markers) ** 2 + (benefit.T @ np.abs(markers)) ** 2).sum(axis=0)
    best = np.maximum.reduceat(closeness, np.unique(source, return_index=True)[1])
    return np.sort(np.argsort(-best, kind="stable")[:count])
