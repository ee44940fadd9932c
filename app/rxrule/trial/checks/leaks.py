"""Columns that must not be markers: an identifier, the outcome or arm under another name, or a later measurement."""

import math
import re
from collections.abc import Sequence

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.trial.markers import declared_categories, is_pandas_category, mostly_numbers
from rxrule.trial.rows import Rows
from rxrule.trial.slips import is_declared
from rxrule.trial.spec import BaseSpec

# What this package, pandas and R call a column that has no heading.
ROW_NAMES = re.compile(r"column 1|Unnamed: 0|\.\.\.1|row\.?names?|__index_level_0__")
# CDISC's ADaM defines these by what happened after randomisation.
AFTER_BASELINE = re.compile(
    r"TRTDUR[DMY]?|TR\d\dDUR[DMY]|CUMDOSE|AVGDD|COMP(L|\d+)FL|DISCONFL|DSRAEFL|DTH(FL|CAUS)|EO[ST]STT|"
    r"DC(DECOD|REASCD|[ST]REAS)|VISNUMEN|PPROTFL|P?CHG",
    re.I,
)
# A column ends with follow-up if it equals the time in this share of the patients, at this many different times, and
# this many times as often as it equals other patients' times.
LEAST_SHARE_ENDING, FEWEST_TIMES, TIMES_CHANCE = 0.1, 8, 5
# A measurement that should show this many ties shows none once in e^10, or 22,000, times.
TIES_EXPECTED = 10
# Below this, a run of whole numbers may well be doses or visits.
FEWEST_IN_A_RUN = 20
# Two unrelated even splits of this many patients match once in 2,000 times.
FEWEST_TO_MATCH = 12
MOST_GROUPS = 12
FIRST_LOOK = 256
# Far below what chance needs, so that a strong marker in a small trial is not taken for a copy either.
MOST_CHANCE = 1e-9
FEWEST_PAIRS = 50
# Their roots mix a row's values into one number that other rows do not share.
PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)


def running_numbers(values: Floats, names: Sequence[str]) -> Bools:
    """Which columns hold whole numbers that never repeat, although they lie so close that measurements would."""
    found = np.zeros(len(names), bool)
    first = values[:FIRST_LOOK]
    steps = np.diff(np.sort(first, axis=0), axis=0)
    for place in np.flatnonzero(~(first % 1 > 0).any(axis=0) & ~(steps == 0).any(axis=0)).tolist():
        column = values[:, place][~np.isnan(values[:, place])]
        if len(column) >= FEWEST_IN_A_RUN and not (column % 1).any() and len(np.unique(column)) == len(column):
            crowded = len(column) ** 2 / (2 * (np.ptp(column) + 1)) > TIES_EXPECTED
            found[place] = crowded or (np.diff(column) == 1).all() or bool(ROW_NAMES.fullmatch(names[place]))
    return found


def refuse_leaks(rows: Rows, spec: BaseSpec, names: Sequence[str], values: Floats, field: str | None = None) -> None:
    """`values` are those of the columns in `names`, as `read_markers` gives them."""

    def refuse(found: Bools, cause: str, otherwise: str = "") -> None:
        if found.any():
            name = names[int(found.argmax())]
            where = field or ("markers" if name in spec.markers else "adjust_for")
            raise InputError(f'Column "{name}" {cause}. Remove it from `{where}`{otherwise}.', field=where, column=name)

    for role in ("treatment", "outcome", "time"):
        if source := getattr(spec, role, None):
            cause = f'repeats the `{role}` column "{source}", so it is not known before treatment'
            numbers = _as_numbers(rows, source, role)
            refuse(_copies(values, numbers), cause)
            if role == "outcome":
                refuse(_finer_copies(rows, spec, names, values, numbers), cause)

    def doubt(found: Bools, cause: str, unless: str) -> None:
        for place in np.flatnonzero(found).tolist():
            found[place] = not is_declared(spec, names[place])
        refuse(found, cause, f"; or, if {unless}, give it its `type` under `columns`")

    later, unless = "so it was measured after treatment began", "it really was known before"
    if time := getattr(spec, "time", None):
        ending = _ends_with_follow_up(values, rows.numbers(time, "time"))
        doubt(ending, f'equals the follow-up time "{time}" in many patients, {later}', unless)
    if hasattr(spec, "treatment"):
        named = np.array([bool(AFTER_BASELINE.fullmatch(name)) for name in names], bool)
        doubt(named, f"has a name that CDISC gives to the course of a trial, {later}", unless)
    cause = "numbers the rows one by one, so it looks like an identifier"
    doubt(running_numbers(values, names), cause, "it is a rank")


def refuse_repeated_rows(rows: Rows, spec: BaseSpec, values: Floats, arm: Ints) -> None:
    """A long file without a patient column. By chance, many pairs of like patients come with many single ones."""
    if spec.id or len(values) < 2 * FEWEST_PAIRS:
        return
    columns = np.nan_to_num(values[:, : len(PRIMES)])
    mixed = (columns / np.maximum(np.abs(columns).max(axis=0), 1e-300) * np.sqrt(PRIMES[: columns.shape[1]])).sum(
        axis=1
    )
    patterns = np.bincount(np.unique(mixed + np.pi * arm, return_counts=True)[1], minlength=5)
    copies = 2 + int(patterns[2:5].argmax())
    if patterns[copies] >= max(FEWEST_PAIRS, 20 * patterns[1], patterns.sum() / 2) and not rows.identifiers():
        raise InputError(
            f"Most rows come in sets of {copies} with the same arm and markers, so each patient seems to have several. "
            "Choose one row for each with `where`; or, if they are different patients, name their column under `id`.",
            field="id",
        )


def _as_numbers(rows: Rows, name: str, field: str) -> Floats:
    try:
        return rows.numbers(name, field)
    except InputError:
        return rows.labels(name, field).codes.astype(float)


def _copies(values: Floats, source: Floats) -> Bools:
    """Which columns are a recoding of a source with few values, or a change of units of any other."""
    groups = np.unique(source)
    grouped = len(groups) <= MOST_GROUPS
    first, first_source = values[:FIRST_LOOK], source[:FIRST_LOOK]
    found = np.zeros(values.shape[1], bool)
    suspects = _constant_within(first, first_source) if grouped else ~(_correlation(first, first_source) < 0.99)
    for place in np.flatnonzero(suspects).tolist():
        known = ~np.isnan(values[:, place])
        column, against = values[known, place][:, None], source[known]
        # The patients outside the commonest value are the evidence: one or two can match by chance.
        evidence = len(column) - np.unique(column, return_counts=True)[1].max(initial=0)
        if len(column) >= FEWEST_TO_MATCH + np.log2(len(found)) and evidence > 2:
            found[place] = (_constant_within(column, against) if grouped else _correlation(column, against) > 0.9999)[0]
    return found


def _ends_with_follow_up(values: Floats, time: Floats) -> Bools:
    """Which columns are a duration, such as days on treatment, that often lasts just as long as follow-up does."""
    equal = values == time[:, None]
    found = equal.mean(axis=0) >= LEAST_SHARE_ENDING
    for place in np.flatnonzero(found).tolist():
        times, counts = np.unique(time, return_counts=True)
        by_chance = counts[np.searchsorted(times, values[np.isin(values[:, place], times), place])].sum() / len(time)
        matched = time[equal[:, place]]
        found[place] = len(np.unique(matched)) >= FEWEST_TIMES and len(matched) > TIMES_CHANCE * by_chance
    return np.asarray(found)


def _finer_copies(rows: Rows, spec: BaseSpec, names: Sequence[str], values: Floats, outcome: Floats) -> Bools:
    """Which categorical columns split the outcome's values further, as a cause of death does."""
    found, declared = np.zeros(len(names), bool), declared_categories(spec)
    for place, name in enumerate(names):
        if name in declared or rows.kinds[rows.place(name, "markers")] not in "iuf":
            column = values[:, place]
            known = ~np.isnan(column)
            # A gap may itself stand for "alive".
            if _settles(column[known], outcome[known]) or _settles(np.where(known, column, -1), outcome):
                typed = name in declared or is_pandas_category(rows.cells(name, "markers"))
                found[place] = typed or not mostly_numbers(rows.labels(name, "markers"))
    return found


def _settles(categories: Floats, outcome: Floats) -> bool:
    """Whether each of a few categories has one outcome, in more patients than chance could arrange."""
    levels, size = len(np.unique(categories)), len(outcome)
    if not 1 < levels <= MOST_GROUPS or not _constant_within(outcome[:, None], categories)[0]:
        return False
    commonest = int(np.unique(outcome, return_counts=True)[1].max())
    log_arrangements = math.lgamma(size + 1) - math.lgamma(commonest + 1) - math.lgamma(size - commonest + 1)
    return levels * math.log(2) - log_arrangements < math.log(MOST_CHANCE)


def _constant_within(values: Floats, source: Floats) -> Bools:
    varies = np.zeros(values.shape[1], bool)
    for group in np.unique(source[~np.isnan(source)]):
        members = values[source == group]
        varies |= np.fmin.reduce(members) < np.fmax.reduce(members)
    return ~varies


def _correlation(values: Floats, source: Floats) -> Floats:
    """Its size for each column, over the rows without a gap. NaN where it is undefined."""
    known = ~np.isnan(values)
    with np.errstate(all="ignore"):
        pair = [np.where(known, side, 0.0) for side in (values, source[:, None])]
        left, right = (known * (side - side.sum(axis=0) / known.sum(axis=0)) for side in pair)
        spread = np.linalg.norm(left, axis=0) * np.linalg.norm(right, axis=0)
        return np.asarray(np.abs((left * right).sum(axis=0)) / spread)
