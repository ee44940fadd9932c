"""A measurement, such as a blood pressure. The utility is the measurement, standardised and signed."""

from typing import override

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.family import Family, Outcome, Standardisation
from rxrule.outcomes.labels import if_ordered, read_amounts
from rxrule.trial.cells import NUMBER, USUAL_CODES, quoted
from rxrule.trial.rows import Rows
from rxrule.trial.slips import is_declared, refuse_wild_values
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import column_with_unit, unit_of_outcome

# A column with no more whole numbers than this is more likely codes than amounts.
MOST_CODES = 4


class Continuous(Family):
    name = "continuous"

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        return _read_measurement(rows, spec) if spec.event is None else None

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        return f"mean {column_with_unit(spec, spec.outcome)}"

    @override
    def unit(self, spec: TreatmentSpec) -> str:
        return unit_of_outcome(spec)

    @override
    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        # An amount that was never negative, such as a cost, is never expected to be.
        return super().standardise(observed, spec)._replace(least=0.0 if observed.min() >= 0 else None)


def _read_measurement(rows: Rows, spec: TreatmentSpec) -> Outcome | None:
    """None if the column holds codes."""
    declared = is_declared(spec, spec.outcome)
    if declared and not spec.outcome_type and spec.columns[spec.outcome].type == "category":
        return None
    if not (spec.outcome_type or declared) and rows.cells(spec.outcome, "outcome").dtype.kind not in "iuf":
        levels = rows.labels(spec.outcome, "outcome").levels
        if sum(bool(NUMBER.fullmatch(level)) for level in levels) <= 2:
            return None
    values = read_amounts(rows, spec)
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= 2 and not spec.outcome_type:
        return None
    if spec.outcome_type or declared:
        refuse_wild_values(rows, spec, spec.outcome, values)
        return Outcome(values)
    whole = bool((distinct == distinct.round()).all())
    found = f'Column "{spec.outcome}" holds only {quoted(f"{value:g}" for value in distinct[:12])}'
    advice = "If these are codes, name the event with `event` and any code for unknown under `missing`"
    if whole and len(distinct) <= MOST_CODES:
        message = f"{found}. {advice}. If they are amounts or counts, set `outcome_type` to `continuous` or `count`."
        raise InputError(message + if_ordered(spec, len(distinct)), field="event", column=spec.outcome)
    refuse_wild_values(rows, spec, spec.outcome, values)
    if code := _code_for_unknown(values, distinct):
        raise InputError(
            f'Column "{spec.outcome}" has {code} in row {rows.row_number(values == code)}, far from its other values. '
            "If that means unknown, list it under `missing`; if it is real, give its `limits` under `columns`.",
            field="missing",
            column=spec.outcome,
        )
    few = whole and len(distinct) <= 10
    return Outcome(values, warnings=(f"{found}, which are read as amounts. {advice}.",) if few else ())


def _code_for_unknown(values: Floats, distinct: Floats) -> int | None:
    """A repeated 9, 99, -999 or the like that stands well apart from the rest."""
    for end, neighbour, far_end in (distinct[[-1, -2, 0]], distinct[[0, 1, -1]]):
        apart = abs(end - neighbour) > max(1.0, abs(neighbour - far_end) / 3)
        if apart and abs(end) in USUAL_CODES and (values == end).sum() > 1:
            return int(end)
    return None
