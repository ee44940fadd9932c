"""Numbers that cannot be right: those outside a column's `limits`, and a few that lie far from all the rest.

The test is of Dixon's kind (1950): the gap between the suspects and the rest, over the spread of the rest. It is set
for slips of a digit or a unit and for codes, which lie much further out than a test of normality would ask. The
constants were tuned on the clean columns and the slips of benchmarks/slips.py.
"""

from collections.abc import Sequence

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.trial.cells import USUAL_CODES
from rxrule.trial.rows import Rows
from rxrule.trial.spec import BaseSpec

# Slips are few: this share of the patients at most, with this many different values.
MOST_SHARE, MOST_VALUES = 0.05, 5
# The least gap, in spreads of the rest. A column with both signs has no log scale on which a long tail could pass.
GAP, GAP_IN_LOGS, GAP_IN_BOTH_SIGNS = 2.0, 0.9, 5.0
# Down to a negative value where there is no other, in distances from the lowest of the rest to their median.
GAP_TO_NEGATIVE, GAP_TO_NEGATIVE_CODE, GAP_TO_REPEATED_NEGATIVE_CODE = 1.6, 0.75, 0.35
# A slip of a digit or a unit also multiplies or divides. An oxygen saturation of 70 beside 94 to 100 does neither.
TIMES_ABOVE, TIMES_BELOW = 2.0, 5.0
# The spread of this many patients is so unsure that the gap must be twice as wide.
UNSURE_SIZE = 25
# With more columns of one kind than this, the gap must be wider too.
USUAL_COLUMNS = 10
# Codes for "unknown" may be many, and need less of a gap.
CODES = np.array([*USUAL_CODES, 777, 888, 997, 998, 7777, 8888, 9998], float)
NEGATIVE_CODES = (-1, -7, -8, -9, -77, -88, -99, -999)
GAP_TO_CODE = 1.5
MOST_ROWS_NAMED = 5


def is_declared(spec: BaseSpec, name: str) -> bool:
    """Whether the spec vouches for the column, which lifts the checks that only doubt it."""
    column = spec.columns.get(name)
    return column is not None and (column.type is not None or column.limits is not None)


def refuse_wild_values(rows: Rows, spec: BaseSpec, name: str, values: Floats) -> None:
    """Check one column of amounts, such as an outcome. `values` has a number or NaN for each of `rows`."""
    refuse_wild_columns(rows, spec, [name], values[:, None], np.sort(values)[None])


def refuse_wild_columns(rows: Rows, spec: BaseSpec, names: Sequence[str], values: Floats, ordered: Floats) -> None:
    """`values` are patients by columns. `ordered` has a row for each column: its values in order, then NaN."""
    for place, name in enumerate(names) if spec.columns else ():
        if name in spec.columns and (limits := spec.columns[name].limits):
            _refuse_outside_limits(rows, name, values[:, place], limits)
    for place, (low, high) in find_wild(ordered).items():
        name, column = names[place], values[:, place]
        if not is_declared(spec, name):
            wild = (column < low) | (column > high)
            raise InputError(
                f'Column "{name}" has {_cells(rows, column, wild)}, far from its other values, {low:g} to {high:g}. '
                "Correct it, or list it under `missing` if it means unknown. If it is real, say what is possible under "
                f'`columns`, as in {{"{name}": {{"limits": [LOW, HIGH]}}}}.',
                field="missing",
                column=name,
                row=rows.row_number(wild),
            )


def find_wild(ordered: Floats) -> dict[int, tuple[float, float]]:
    """For each row of `ordered` that has wild values, the range of its other values."""
    known = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
    few, last = np.maximum(MOST_SHARE * known, 2).astype(np.int64), np.maximum(known - 1, 0)
    places = np.array([0 * last, np.minimum(few, last), last // 2, np.maximum(last - few, 0), last])
    landmarks = ordered[np.arange(len(ordered)), places]
    low, inner_low, _, inner_high, high = landmarks
    # Among thousands of genes some lie far out by chance, but that is no reason to excuse the one age beside them.
    kind = 2 * (inner_low < 0) + (landmarks[1:4] % 1 == 0).all(axis=0)
    # The longest gap grows as a root of the number of tries, and fastest where no logarithm tames the tails.
    widening = np.maximum(np.bincount(kind)[kind] / USUAL_COLUMNS, 1) ** np.where(inner_low < 0, 0.5, 0.25)
    # Nearly every column is cleared here, all at once.
    suspect = np.maximum(high - inner_high, inner_low - low) > GAP * widening * (inner_high - inner_low)
    suspect |= (low < 0) & (inner_low >= 0)
    suspect |= (low[:, None] == NEGATIVE_CODES).any(axis=1) | (np.abs([low, high])[..., None] == CODES).any(axis=(0, 2))
    found = {}
    for place in np.flatnonzero(suspect & (known > 2)).tolist():
        column = ordered[place, : known[place]]
        rest = _without_wild(column, int(few[place]), float(widening[place]))
        if len(rest) < len(column):
            found[place] = float(rest[0]), float(rest[-1])
    return found


def _without_wild(column: Floats, few: int, widening: float) -> Floats:
    """A sorted column less its wild end, if it has one."""
    # The low end is judged as the high end of the column negated.
    for low_end, values in ((False, column), (True, -column[::-1])):
        # Where each of the last few different values starts, the innermost first: one slip may hide another.
        for start in (np.flatnonzero(values[1:] > values[:-1])[-MOST_VALUES:] + 1).tolist():
            rest, suspects = values[:start], values[start:]
            if rest[0] < rest[-1] and (
                _are_codes(rest, suspects, widening, low_end=low_end)
                or (len(suspects) <= few and _is_far(rest, suspects[0], widening, low_end=low_end))
            ):
                return column[len(suspects) :] if low_end else column[:start]
    return column


def _are_codes(rest: Floats, suspects: Floats, widening: float, *, low_end: bool) -> bool:
    """Whether the suspects, which lie above the rest, are codes for "unknown"."""
    top, gap = rest[-1], suspects[0] - rest[-1]
    if gap > GAP_TO_CODE * widening**2 * (top - rest[0]) and set(np.abs(suspects)) <= set(CODES):
        return True
    if not (low_end and top < 0 and len(suspects) < len(rest) and set(-suspects) <= set(NEGATIVE_CODES)):
        return False
    # A real tail seldom has one value twice.
    least = GAP_TO_REPEATED_NEGATIVE_CODE if len(suspects) > len(set(suspects)) else GAP_TO_NEGATIVE_CODE
    # Over four steps, since -1 may well follow 1 or 2 on a scale of whole numbers.
    return bool(gap > max(least * widening * _unsure(len(rest)) * (top - rest[len(rest) // 2]), 4))


def _is_far(rest: Floats, suspect: float, widening: float, *, low_end: bool) -> bool:
    """Whether the suspect, which lies above the rest, is wild."""
    top, middle = rest[-1], rest[len(rest) // 2]
    gap, spread = suspect - top, max(top - rest[len(rest) // 20], 2 * (top - middle))
    # Patients who share an end, such as a count of 0, say nothing of the tail.
    above_floor = rest[rest.searchsorted(rest[0], "right") :]
    widening *= _unsure(min(len(above_floor), int(rest.searchsorted(top)) + 1))
    if low_end and top <= 0 < suspect and gap > GAP_TO_NEGATIVE * widening * max(top - middle, spread / 4):
        return True
    if low_end and top < 0:
        return bool(gap > GAP * widening * spread and suspect > top / TIMES_BELOW)
    if rest[0] >= 0:
        # Laboratory values, costs and counts have long tails, which their logarithms do not.
        log_spread = 2 * (np.log(top) - np.log(above_floor[len(above_floor) // 2]))
        least_in_logs = max(GAP_IN_LOGS * widening * log_spread, np.log(TIMES_ABOVE))
        return bool(gap > GAP * widening * spread and np.log(suspect) - np.log(top) > least_in_logs)
    return bool(gap > GAP_IN_BOTH_SIGNS * widening * spread)


def _unsure(size: int) -> float:
    return 1 + (UNSURE_SIZE / size) ** 2


def _refuse_outside_limits(rows: Rows, name: str, values: Floats, limits: tuple[float, float]) -> None:
    if (outside := (values < limits[0]) | (values > limits[1])).any():
        raise InputError(
            f'Column "{name}" has {_cells(rows, values, outside)}, outside its `limits`, {limits[0]:g} to '
            f"{limits[1]:g}. Correct it, or list it under `missing` if it means unknown.",
            field="missing",
            column=name,
            row=rows.row_number(outside),
        )


def _cells(rows: Rows, values: Floats, chosen: Bools) -> str:
    places = np.flatnonzero(chosen)
    named = ", ".join(f"{values[place]:.12g} in row {rows.kept[place] + 1}" for place in places[:MOST_ROWS_NAMED])
    return named + (f" and {len(places) - MOST_ROWS_NAMED} more" if len(places) > MOST_ROWS_NAMED else "")
