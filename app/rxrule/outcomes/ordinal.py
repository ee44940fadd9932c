"""A scale of ordered levels, such as Rankin's. The utility is the user's or else the rank, rescaled to 0 to 1."""

import json
from typing import override

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.family import Family, Outcome, Standardisation
from rxrule.outcomes.follow_up import FollowUp
from rxrule.outcomes.link import FRACTIONAL_LOGIT
from rxrule.outcomes.notation import OrdinalScores
from rxrule.trial.cells import key, keys, quoted
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import column_in_words, value_in_words

MOST_LEVELS_SHOWN = 12


class Ordinal(Family):
    name = "ordinal"
    link = FRACTIONAL_LOGIT
    notation = OrdinalScores()
    asked_as = "ordinal"
    effect_scales = ("win_probability",)

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        if spec.outcome_type != self.name:
            return None
        column = rows.labels(spec.outcome, "outcome")
        _check_order(spec, column.levels)
        _check_utilities(spec)
        levels = self.levels(spec)
        place_of = {key(level): place for place, level in enumerate(levels)}
        if unlisted := [level for level in column.levels if key(level) not in place_of]:
            row = rows.row_number(column.among(unlisted))
            raise InputError(
                f'Column "{spec.outcome}" has {quoted(unlisted)} (first in row {row}), which `order` lacks. Add each '
                "to `order` in its place, or list it under `missing` if it means unknown.",
                field="order",
                column=spec.outcome,
                row=row,
            )
        level = np.array([*(place_of[key(level)] for level in column.levels), -1])[column.codes]
        unseen = [name for place, name in enumerate(levels) if not (level == place).any()]
        warnings = (f'No patient has {quoted(unseen)} in column "{spec.outcome}".',) if unseen else ()
        return Outcome(np.array([*levels.values(), np.nan])[level], warnings=warnings, level=level)

    @override
    def levels(self, spec: TreatmentSpec) -> dict[str, float]:
        order = spec.order or []
        return dict(zip(order, spec.utilities or np.arange(1.0, len(order) + 1).tolist(), strict=True))

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        (first, low), *_, (last, high) = self.levels(spec).items()
        first, last = (value_in_words(spec, spec.outcome, level) for level in (first, last))
        return f'{self.describe_briefly(spec)} (from {low:g} for "{first}" to {high:g} for "{last}")'

    @override
    def describe_briefly(self, spec: TreatmentSpec) -> str:
        return f"mean {'utility' if spec.utilities else 'rank'} of {column_in_words(spec, spec.outcome)}"

    @override
    def unit(self, spec: TreatmentSpec) -> str:
        return "units of utility" if spec.utilities else "levels"

    @override
    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        low, high = min(self.levels(spec).values()), max(self.levels(spec).values())
        # More of a utility is always better, whichever way the levels run.
        worst, best = (low, high) if spec.utilities or spec.outcome_is == "good" else (high, low)
        return Standardisation(worst, best - worst, (low, high))

    @override
    def risk_ratio(self, one: float, other: float, spread: float) -> float:
        # `spread` is the scale's range. No standard deviation is over half of it, so the ratio is never overstated.
        return super().risk_ratio(one, other, spread / 2)

    @override
    def informative_share(self, utility: Floats, follow_up: FollowUp | None) -> float:
        return float(1 - np.unique(utility, return_counts=True)[1].max() / len(utility))


def _check_order(spec: TreatmentSpec, found: list[str]) -> None:
    if spec.order is None:
        holds = json.dumps(found, ensure_ascii=False) if len(found) <= MOST_LEVELS_SHOWN else quoted(found)
        message = f'An ordinal outcome needs `order`: its levels from least to most. Column "{spec.outcome}" holds'
        raise InputError(f"{message} {holds}.", field="order", column=spec.outcome)
    if not 2 <= len(keys(spec.order)) == len(spec.order):
        raise InputError("`order` must list two or more levels, each of them once.", field="order")


def _check_utilities(spec: TreatmentSpec) -> None:
    order, utilities = spec.order or [], spec.utilities
    if utilities is None:
        return
    if len(utilities) != len(order):
        message = f"`utilities` has {len(utilities)} numbers, but `order` has {len(order)} levels. Give one for each."
        raise InputError(message, field="utilities")
    best, worst = (-1, 0) if spec.outcome_is == "good" else (0, -1)
    if utilities[best] <= utilities[worst]:
        raise InputError(
            f"`outcome_is` says that a later level of `order` is {spec.outcome_is}, so {quoted([order[best]])} is "
            f"better than {quoted([order[worst]])}, but its utility is not higher. If it is not better, correct "
            "`outcome_is`. If it is, give better levels higher `utilities`: losses take a minus sign.",
            field="utilities",
        )
