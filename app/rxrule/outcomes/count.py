"""How many times something happened, such as seizures. The utility is the rate: the count over its exposure, signed."""

from typing import override

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.family import Family, Outcome, Standardisation
from rxrule.outcomes.follow_up import FollowUp
from rxrule.outcomes.labels import read_amounts
from rxrule.outcomes.link import LOG
from rxrule.outcomes.notation import Rates
from rxrule.trial.rows import Rows
from rxrule.trial.slips import refuse_wild_values
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import column_in_words, per_unit_of


class Count(Family):
    name = "count"
    link = LOG
    notation = Rates()
    asked_as = "count"
    effect_scales = ("ratio",)

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        if spec.outcome_type != self.name:
            return None
        counts = read_amounts(rows, spec)
        _refuse(rows, counts < 0, spec.outcome, "missing", "a negative count", "list it under `missing`")
        amount = "set `outcome_type` to `continuous` if these are amounts or rates"
        _refuse(rows, counts % 1 > 0, spec.outcome, "outcome_type", "a count that is not a whole number", amount)
        refuse_wild_values(rows, spec, spec.outcome, counts)
        if spec.exposure is None:
            return Outcome(counts)
        exposure, unknown = rows.numbers(spec.exposure, "exposure"), "list it under `missing`"
        _refuse(rows, exposure < 0, spec.exposure, "exposure", "a negative exposure", unknown)
        _refuse(rows, (exposure == 0) & (counts > 0), spec.exposure, "exposure", "events with no exposure", unknown)
        refuse_wild_values(rows, spec, spec.exposure, exposure)
        # A patient who was never observed has no outcome.
        return Outcome(counts / np.where(exposure > 0, exposure, np.nan), exposure=exposure)

    @override
    def counts(self, outcome: Outcome) -> Floats:
        return outcome.values if outcome.exposure is None else outcome.values * outcome.exposure

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        name = column_in_words(spec, spec.outcome)
        return f"rate of {name} {_per(spec)}" if spec.exposure else f"mean count of {name}"

    @override
    def unit(self, spec: TreatmentSpec) -> str:
        return f"events {_per(spec)}"

    @override
    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        """As a multiple of the mean rate, which keeps its zero and frees it of the exposure's units."""
        return Standardisation(0.0, observed.mean() * (1 if spec.outcome_is == "good" else -1), None, least=0.0)

    @override
    def risk_ratio(self, one: float, other: float, spread: float) -> float:
        return max(one, other, 1e-6 * spread) / max(min(one, other), 1e-6 * spread)

    @override
    def informative_share(self, utility: Floats, follow_up: FollowUp | None) -> float:
        return float(np.mean(utility != 0))


def _per(spec: TreatmentSpec) -> str:
    return "per patient" if spec.exposure is None else per_unit_of(spec, spec.exposure)


def _refuse(rows: Rows, bad: Bools, column: str, field: str, what: str, remedy: str) -> None:
    if bad.any():
        row = rows.row_number(bad)
        message = f'Column "{column}" has {what} in row {row}. Correct it, or {remedy}.'
        raise InputError(message, field=field, column=column, row=row)
