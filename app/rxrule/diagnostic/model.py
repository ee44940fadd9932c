"""A fitted diagnostic score with its marker schema, its evaluation and its provenance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, override

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from rxrule.cohort.stored import require
from rxrule.diagnostic.evaluation import DiagnosticEvaluation
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.diagnostic.study import Inputs
from rxrule.diagnostic.terms import AdditiveScore, Spline, Stumps, Term
from rxrule.kernels.arrays import Floats
from rxrule.model.base import FittedModel
from rxrule.model.card import BaseCard
from rxrule.model.patients import Patients, PatientSchema
from rxrule.trial.disclosure import round_outwards
from rxrule.trial.files import Source, load_table

PLOT_POINTS = 51


class StudySummary(BaseModel):
    rows: int
    used: int
    left_out: int
    left_out_because: dict[Literal["not_selected", "no_outcome"], int]
    cases: int
    controls: int


class CutOff(BaseModel):
    score: float = Field(description="A patient whose score is above this is positive.")
    false_positive_rate: float = Field(description="The rate that it was set to hold.")


class ScorePlot(BaseModel):
    """One marker's part of the score. A patient's score is the sum over markers of `lowest` + `score`."""

    marker: str
    shape: Literal["spline", "steps", "levels"]
    values: list[float] | None = Field(None, description="A spline's `score` is at these, and flat beyond them.")
    cuts: list[float] | None = Field(None, description="Steps: `score` is below the first cut, then from each cut on.")
    levels: list[str] | None = None
    score: list[float]
    lowest: float

    @classmethod
    def of(cls, term: Term, name: str, levels: list[str]) -> ScorePlot:
        shape = term.shape
        axis: dict[str, Any]
        if isinstance(shape, Spline):
            spaced = np.geomspace if shape.offset > 0 else np.linspace
            # The outer knots may be two patients' values.
            low, high = shape.knots[:1], shape.knots[-1:]
            ends = np.concatenate(round_outwards(low, high, (high - low) / 10)) + shape.offset
            points = spaced(ends[0], ends[1], PLOT_POINTS) - shape.offset
            axis = {"shape": "spline", "values": points.tolist()}
        elif isinstance(shape, Stumps):
            cuts = shape.cuts[term.coefficients != 0]
            points, axis = np.r_[-np.inf, cuts], {"shape": "steps", "cuts": cuts.tolist()}
        else:
            points, axis = np.arange(len(levels), dtype=float), {"shape": "levels", "levels": levels}
        heights = term.predict(points)
        return cls(marker=name, score=(heights - heights.min()).tolist(), lowest=heights.min(), **axis)


class DiagnosticCard(BaseCard):
    """Once the score is fitted, `markers` holds only those that it uses; `spec.markers` names every candidate."""

    spec: DiagnosticSpec
    data: StudySummary
    cut_off: CutOff | None = None
    score_plots: list[ScorePlot] = Field([], description="One for each marker or product that the score uses.")
    evaluation: DiagnosticEvaluation | None = None


@dataclass(frozen=True, eq=False)
class StoredScore(FittedModel):
    file_type = "diagnostic"

    card: DiagnosticCard
    # Its terms index `inputs`.
    rule: AdditiveScore

    def __repr__(self) -> str:
        return (
            f"<rxrule {self.card.spec.method} score from {self.card.data.used} patients. {self.evaluation.statement}>"
        )

    @property
    def evaluation(self) -> DiagnosticEvaluation:
        assert self.card.evaluation is not None
        return self.card.evaluation

    @cached_property
    def patients(self) -> PatientSchema:
        return PatientSchema(self.card.markers, self.card.spec.missing, unused=self.card.spec.markers)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.card.markers, self.card.spec.interactions)

    def score(
        self, patients: Source, *, extrapolate: bool = False, allow_missing: bool = False, **file_options: Any
    ) -> pd.DataFrame:
        """One row for each patient, under the same index. Columns that the score does not use are ignored."""
        return self._frame(load_table(patients, **file_options), False, extrapolate, allow_missing)

    def as_columns(self, patients: Patients, intervals: bool, follow: str | None = None) -> dict[str, Any]:
        scores, cut_off = self._scores(patients.values), self.rule.cut_off
        columns = {"score": scores, "positive": scores > cut_off, "cut_off": cut_off}
        return columns | {"verdict": self.evaluation.verdict, "warnings": patients.warnings_by_row()}

    def as_objects(self, patients: Patients, intervals: bool, follow: str | None = None) -> list[dict[str, Any]]:
        cut_off, verdict = self.rule.cut_off, self.evaluation.verdict
        return [
            {"score": score, "positive": score > cut_off, "cut_off": cut_off, "verdict": verdict, "warnings": warnings}
            for score, warnings in zip(self._scores(patients.values).tolist(), patients.warnings_by_row(), strict=True)
        ]

    @override
    def typical_values(self) -> Floats:
        # A gap takes the marker's mean part of the score.
        return np.full(len(self.card.markers), np.nan)

    @override
    def leads(self, values: Floats) -> tuple[list[None], Floats]:
        return [None], self._scores(values)[:, None]

    def _scores(self, values: Floats) -> Floats:
        """Scores from raw values of the card's markers."""
        inputs = self.inputs.values(values)
        return self.rule.predict(lambda index: inputs[:, index], len(values))

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        card = self.card
        require(card.evaluation and card.cut_off and card.cut_off.score == self.rule.cut_off, "the card is incomplete")
        require(len({marker.name for marker in card.markers}) == len(card.markers), "a marker is named twice")
        self.rule.check(len(self.inputs.names))
