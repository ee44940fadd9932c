"""A fitted treatment rule with its marker schema, its evaluation and its provenance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, override

import numpy as np
import pandas as pd

from rxrule.cohort.encoding import Layout, Scaling, lay_out
from rxrule.cohort.stored import require
from rxrule.decision.decision import Decision
from rxrule.evaluation.assessment import Evaluation
from rxrule.evaluation.held_out import HeldOut
from rxrule.evaluation.jackknife import Jackknife
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import TIE, best_arms
from rxrule.kernels.patients import interval_of_benefit
from rxrule.model.base import FittedModel
from rxrule.model.card import Card
from rxrule.model.patients import Patients, PatientSchema
from rxrule.model.predictor import Predictor
from rxrule.rules.rule import Rule
from rxrule.trial.files import Source

MOST_GAPS_TRIED = 20


class Advice(NamedTuple):
    """For each patient, on the outcome's own scale. Columns are the arms, or the arms other than control."""

    recommended: Ints
    # The best arm other than control, as a column of `benefit`.
    rival: Ints
    score: Floats
    expected: Floats | None
    benefit: Floats | None
    lower: Floats | None
    upper: Floats | None


@dataclass(frozen=True, eq=False)
class StoredModel(FittedModel):
    file_type = "treatment"

    card: Card
    scaling: Scaling
    rule: Rule
    jackknife: Jackknife | None = None
    held_out: HeldOut | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return f"<rxrule {self.card.spec.method} model of {self.card.data.used} patients. {self.evaluation.statement}>"

    @property
    def evaluation(self) -> Evaluation:
        assert self.card.evaluation is not None
        return self.card.evaluation

    @cached_property
    def arms(self) -> list[str]:
        return list(self.card.data.arms)

    @cached_property
    def patients(self) -> PatientSchema:
        return PatientSchema(self.card.markers, self.card.spec.missing)

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.card.markers, self.card.spec.interactions)

    @cached_property
    def predictor(self) -> Predictor:
        decision = Decision(self.card.data.outcome.cost(self.card.spec.threshold, len(self.arms)))
        return Predictor(self.layout, self.scaling, self.rule, decision)

    def recommend(
        self, patients: Source, *, intervals: bool = True, extrapolate: bool = False, allow_missing: bool = False
    ) -> pd.DataFrame:
        """One row for each patient, under the same index. Columns that are not markers are ignored."""
        return self._frame(patients, intervals, extrapolate, allow_missing)

    def as_columns(self, patients: Patients, intervals: bool) -> dict[str, Any]:
        advice, size = self._advise(patients, intervals), len(patients.values)
        unknown = np.full((size, len(self.arms)), np.nan)
        by_arm = {"benefit": advice.benefit, "lower": advice.lower, "upper": advice.upper}
        figures = {name: unknown if part is None else part for name, part in by_arm.items()}
        columns: dict[str, Any] = {"recommendation": np.array(self.arms, object)[advice.recommended]}
        columns |= {name: part[np.arange(size), advice.rival] for name, part in figures.items()}
        columns["score"] = advice.score
        for arm, name in enumerate(self.arms):
            columns[f"expected_{name}"] = (unknown if advice.expected is None else advice.expected)[:, arm]
        for rival, name in enumerate(self.arms[1:] if len(self.arms) > 2 else ()):
            columns |= {f"{figure}_{name}": part[:, rival] for figure, part in figures.items()}
        columns["nnt"] = 1 / np.where(columns["benefit"] > self._least_for_nnt, columns["benefit"], np.nan)
        columns |= {"verdict": self.evaluation.verdict, "best_overall": self.evaluation.best_overall}
        return columns | {"warnings": patients.warnings_by_row()}

    def as_objects(self, patients: Patients, intervals: bool) -> list[dict[str, Any]]:
        advice, arms, least = self._advise(patients, intervals), self.arms, self._least_for_nnt
        verdict, best_overall = self.evaluation.verdict, self.evaluation.best_overall
        parts = ([None] * len(patients.values) if part is None else part.tolist() for part in advice)
        answers = []
        for recommended, rival, score, expected, gains, low, high, warnings in zip(
            *parts, patients.warnings_by_row(), strict=True
        ):
            answer = {
                "recommendation": arms[recommended],
                "benefit": gains and gains[rival],
                "interval": low and [low[rival], high[rival]],
                "expected": expected and dict(zip(arms, expected, strict=True)),
                "score": score,
                "nnt": 1 / gains[rival] if gains and gains[rival] > least else None,
                "verdict": verdict,
                "best_overall": best_overall,
                "warnings": warnings,
            }
            if len(arms) > 2 and gains:
                answer["benefit_by_arm"] = {
                    name: {"benefit": gains[arm], "interval": low and [low[arm], high[arm]]}
                    for arm, name in enumerate(arms[1:])
                }
            answers.append(answer)
        return answers

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        require(self.card.evaluation is not None and len(self.arms) > 1, "the card is incomplete")
        self.scaling.check(self.layout)
        for part in (self.rule, self.jackknife):
            if part is not None:
                part.check(self.layout.width, len(self.arms))

    @override
    def typical_values(self) -> Floats:
        return self.predictor.typical_values(self.card.markers)

    @override
    def leads(self, values: Floats) -> tuple[Sequence[str], Floats]:
        predicted = self.predictor.utilities_expected(values)
        unit = self.card.data.outcome.unit if self.rule.gives_outcomes else 1.0
        return self.arms[1:], (predicted[:, 1:] - predicted[:, :1]) * unit

    @cached_property
    def _least_for_nnt(self) -> float:
        """The number needed to treat is defined for a risk that treatment improves."""
        return TIE if self.card.data.outcome.family.has_nnt else np.inf

    def _advise(self, patients: Patients, intervals: bool) -> Advice:
        scale, values = self.card.data.outcome, patients.values
        # However far a caller extrapolates, nothing may overflow.
        markers = self.layout.encode(values, self.scaling)
        if patients.warnings:
            markers = markers.clip(-1e12, 1e12)
        predicted = self.rule.predict(markers)
        utility = self.predictor.decision.utility(self.rule, predicted)
        recommended, rival, score = best_arms(utility)
        if patients.warnings:
            self._warn_of_deciding_gaps(patients, recommended)
        if not self.rule.gives_outcomes:
            return Advice(recommended, rival, score, None, None, None, None)
        expected = scale.family.within_limits(scale.natural(predicted), scale.limits)
        benefit = (predicted[:, 1:] - predicted[:, :1]) * scale.unit
        lower = upper = None
        reach = (self.jackknife or self.rule).half_width(markers) if intervals and len(values) else None
        if reach is not None:
            lower, upper = interval_of_benefit(benefit, reach, scale.unit, scale.family.largest_difference)
        return Advice(recommended, rival, score * scale.unit, expected, benefit, lower, upper)

    def _warn_of_deciding_gaps(self, patients: Patients, recommended: Ints) -> None:
        """A gap takes the mean, which can hide that the answer turns on it."""
        answered = np.array([index for index in patients.warnings if index not in patients.errors], np.int64)
        gaps = np.isnan(patients.values[answered])
        for place in np.flatnonzero(gaps.any(axis=0))[:MOST_GAPS_TRIED]:
            marker, rows, column = (
                self.card.markers[place],
                answered[gaps[:, place]],
                self.layout.source.searchsorted(place),
            )
            if marker.type == "categorical":
                usual = np.arange(len(marker.levels), dtype=float)
            else:
                usual = (self.scaling.centre[column] + self.scaling.scale[column] * np.arange(-2, 3)).clip(
                    *marker.range
                )
            values, turns = patients.values[rows], np.zeros(len(rows), bool)
            for values[:, place] in usual:
                turns |= self.predictor.choose(values) != recommended[rows]
            for index in rows[turns].tolist():
                patients.warnings[index].append(f'The recommendation turns on "{marker.name}": find it out if you can.')
