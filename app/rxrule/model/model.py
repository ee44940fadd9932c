"""A fitted treatment rule with its marker schema, its evaluation and its provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd

from rxrule.cohort.encoding import Layout, Scaling, lay_out
from rxrule.cohort.gaps import can_bear_a_flag
from rxrule.cohort.stored import require
from rxrule.decision.decision import Decision, choose
from rxrule.decision.evidence import Basis
from rxrule.errors import InputError
from rxrule.evaluation.assessment import Evaluation
from rxrule.evaluation.held_out import HeldOut
from rxrule.evaluation.in_words import Path
from rxrule.evaluation.jackknife import Jackknife
from rxrule.kernels.arrays import Floats
from rxrule.kernels.choosing import TIE, best_arms
from rxrule.kernels.encoding import GAP
from rxrule.kernels.patients import interval_of_benefit, interval_of_outcome
from rxrule.model import weighed
from rxrule.model.advice import Advice
from rxrule.model.base import FittedModel
from rxrule.model.card import Card
from rxrule.model.needed import needed_markers
from rxrule.model.patients import Patients, PatientSchema
from rxrule.model.predictor import Predictor
from rxrule.model.reasons import reason
from rxrule.model.support import overrule_unsupported
from rxrule.model.unknown import gaps_of, warn_if_deciding, widened
from rxrule.rules.levels import LevelChances
from rxrule.rules.rule import Rule, Uncertainty
from rxrule.trial.files import Source, load_table
from rxrule.trial.spec import Follow

# In standard deviations.
FURTHEST = 1e12


def _number_needed_to_treat(benefit: Floats, lower: Floats) -> Floats:
    """1 / the benefit, where its `lower` limit is above 0; otherwise NaN."""
    return 1 / np.where(lower > TIE, benefit, np.nan)


@dataclass(frozen=True, eq=False)
class StoredModel(FittedModel):
    file_type = "treatment"

    card: Card
    scaling: Scaling
    rule: Rule
    jackknife: Jackknife | None = None
    held_out: HeldOut | None = field(default=None, repr=False)
    level_chances: LevelChances | None = None
    # Under a budget or a harm. Otherwise the card says all that it would.
    decision: Decision | None = None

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
    def levels(self) -> list[str]:
        """Those of an ordinal outcome, from least to most."""
        return list(self.card.data.outcome.family.levels(self.card.spec))

    @cached_property
    def patients(self) -> PatientSchema:
        card, needed = self.card, needed_markers(self.card, self.predictor, self.jackknife)
        typical = zip(card.markers, self.typical_values().tolist(), strict=True)
        stand_ins = {marker.name: value for marker, value in typical if marker.name not in needed}
        return PatientSchema(card.markers, card.spec.missing, flagged=self._flagged, stand_ins=stand_ins)

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.card.markers, self.card.spec.interactions)

    @cached_property
    def predictor(self) -> Predictor:
        decision = self.decision or Decision(self.card.data.outcome.cost(self.card.spec.thresholds(self.arms)))
        flags = np.flatnonzero(self.layout.shows == GAP)
        muted = [column for column in flags if self.card.markers[self.layout.source[column]].name not in self._flagged]
        levels = {
            place: len(marker.levels)
            for place, marker in enumerate(self.card.markers)
            if marker.type == "categorical" and marker.name not in self._flagged
        }
        return Predictor(self.layout, self.scaling, self.rule, decision, np.array(muted, np.int64), levels)

    def basis(self, follow: str | None = None) -> Basis:
        """Where the recommendation comes from: `rule`, or `best_overall` for every patient."""
        if follow not in (None, "evidence", "rule"):
            raise InputError("`follow` must be evidence or rule.", field="follow")
        return "rule" if (follow or self.card.spec.follow) == "rule" else self._basis_of_evidence

    def recommend(
        self,
        patients: Source,
        *,
        intervals: bool = True,
        extrapolate: bool = False,
        allow_missing: bool = False,
        follow: Follow | None = None,
        **file_options: Any,
    ) -> pd.DataFrame:
        """One row for each patient, under the same index: the arm to give, why, and the rule's own figures.

        Args:
            patients: a DataFrame, a file's path or a list of rows. Columns that are not markers are ignored.
            intervals: whether to give the intervals of benefits and of expected outcomes.
            extrapolate: accept values far outside the trial's range.
            allow_missing: accept a gap in a marker that the trial always had.
            follow: `evidence` or `rule`, in place of the spec's.
            file_options: `sheet`, `encoding`, `delimiter`, `decimal` or `header_row`, for a file.

        >>> model.recommend([{"age": 52, "sex": "F"}])[["recommendation", "reason"]]
        """
        return self._frame(load_table(patients, **file_options), intervals, extrapolate, allow_missing, follow)

    def path(
        self, patient: Mapping[str, Any], *, extrapolate: bool = False, allow_missing: bool = False
    ) -> Path | None:
        """One patient's answers and leaf in `evaluation.in_words.flowchart`, or None if the model has none.

        >>> [(step.question, step.answer) for step in model.path({"age": 52, "sex": "F"}).steps]
        """
        checked = self.patients.read([patient], extrapolate=extrapolate, allow_missing=allow_missing)
        if checked.errors:
            raise checked.errors[0]
        in_words = self.evaluation.in_words
        return None if in_words is None else in_words.path(self.card.markers, checked.values[0])

    def as_columns(self, patients: Patients, intervals: bool, follow: str | None = None) -> dict[str, Any]:
        basis, size = self.basis(follow), len(patients.values)
        advice = self._advise(patients, intervals, basis)
        changes = self._overruled(patients, advice, basis, follow)
        recommendation, reasons = np.array(self._advice_by_choice[basis], object)[advice.rule_choice].T
        unknown = np.full((size, len(self.arms)), np.nan)
        by_arm = {"benefit": advice.benefit, "lower": advice.lower, "upper": advice.upper}
        figures = {name: unknown if part is None else part for name, part in by_arm.items()}
        columns: dict[str, Any] = {"recommendation": recommendation}
        columns |= {name: part[np.arange(size), advice.rival] for name, part in figures.items()}
        columns["score"] = advice.score
        for arm, name in enumerate(self.arms):
            columns[f"expected_{name}"] = (unknown if advice.expected is None else advice.expected)[:, arm]
        for rival, name in enumerate(self.arms[1:] if len(self.arms) > 2 else ()):
            columns |= {f"{figure}_{name}": part[:, rival] for figure, part in figures.items()}
        columns["nnt"] = (unknown if advice.nnt is None else advice.nnt)[np.arange(size), advice.rival]
        columns |= {"verdict": self.evaluation.verdict, "best_overall": self.evaluation.best_overall}
        columns |= {"warnings": patients.warnings_by_row(), "basis": np.full(size, basis, object)}
        columns |= {"rule_choice": np.array(self.arms, object)[advice.rule_choice], "reason": reasons}
        if advice.chances is not None:
            names = [f"chance_{arm}_{level}" for arm in self.arms for level in self.levels]
            columns |= dict(zip(names, advice.chances.reshape(size, len(names)).T, strict=True))
        ends = np.dstack([unknown, unknown]) if advice.expected_interval is None else advice.expected_interval
        # Not "expected_...": programs find the arms by that prefix.
        for arm, name in enumerate(self.arms):
            columns[f"outcome_lower_{name}"], columns[f"outcome_upper_{name}"] = ends[:, arm].T
        columns |= weighed.columns(self.card, advice)
        for index, changed in changes.items():
            for name, value in changed.items():
                columns[name][index] = value
        return columns

    def as_objects(self, patients: Patients, intervals: bool, follow: str | None = None) -> list[dict[str, Any]]:
        basis, arms = self.basis(follow), self.arms
        advice, by_choice = self._advise(patients, intervals, basis), self._advice_by_choice[basis]
        changes = self._overruled(patients, advice, basis, follow)
        verdict, best_overall = self.evaluation.verdict, self.evaluation.best_overall
        parts = ([None] * len(patients.values) if part is None else part.tolist() for part in advice[:-2])
        answers = []
        for choice, rival, score, expected, gains, low, high, nnt, chances, ends, warnings in zip(
            *parts, patients.warnings_by_row(), strict=True
        ):
            answer = {
                "recommendation": by_choice[choice][0],
                "basis": basis,
                "rule_choice": arms[choice],
                "reason": by_choice[choice][1],
                "benefit": gains and gains[rival],
                "interval": low and [low[rival], high[rival]],
                "expected": expected and dict(zip(arms, expected, strict=True)),
                "expected_interval": ends and dict(zip(arms, ends, strict=True)),
                "score": score,
                "nnt": nnt[rival] if nnt and nnt[rival] > 0 else None,
                "verdict": verdict,
                "best_overall": best_overall,
                "warnings": warnings,
            }
            if len(arms) > 2 and gains:
                answer["benefit_by_arm"] = {
                    name: {"benefit": gains[arm], "interval": low and [low[arm], high[arm]]}
                    for arm, name in enumerate(arms[1:])
                }
            if chances:
                answer["chances"] = {
                    arm: dict(zip(self.levels, row, strict=True)) for arm, row in zip(arms, chances, strict=True)
                }
            answers.append(answer)
        weighed.add_to(answers, self.card, advice)
        for index, changed in changes.items():
            answers[index] |= changed
        return answers

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        require(self.card.evaluation is not None and len(self.arms) > 1, "the card is incomplete")
        self.scaling.check(self.layout)
        spec, harm = self.card.spec, self.decision and self.decision.harm
        require(bool(self.decision) == bool(spec.budget or spec.harm), "the decision does not match the spec")
        require(bool(harm) == bool(spec.harm) == bool(self.card.data.harm), "the harm does not match the spec")
        require(self.rule.gives_outcomes or not harm, "a harm needs a rule that gives outcomes")
        for part in (self.rule, self.jackknife, self.decision):
            if part is not None:
                part.check(self.layout.width, len(self.arms))
        if self.level_chances is not None:
            self.level_chances.check(len(self.levels), len(self.arms))

    @override
    def typical_values(self) -> Floats:
        return self.predictor.typical_values(self.card.markers)

    @override
    def leads(self, values: Floats) -> tuple[Sequence[str], Floats]:
        predicted = self.predictor.utilities_expected(values)
        unit = self.card.data.outcome.unit if self.rule.gives_outcomes else 1.0
        return self.arms[1:], (predicted[:, 1:] - predicted[:, :1]) * unit

    @cached_property
    def _link_code(self) -> int:
        return self.card.data.outcome.link.code

    @cached_property
    def _basis_of_evidence(self) -> Basis:
        return self.evaluation.basis

    @cached_property
    def _advice_by_choice(self) -> dict[Basis, list[tuple[str, str]]]:
        """On each basis, the recommendation and its reason for each arm that the rule may choose."""
        evaluation = self.evaluation
        return {
            basis: [
                (arm if basis == "rule" else evaluation.best_overall, reason(self.card, evaluation, basis, arm))
                for arm in self.arms
            ]
            for basis in ("rule", evaluation.basis)
        }

    @cached_property
    def _flagged(self) -> frozenset[str]:
        """The markers for which the answer uses the fact of a gap."""
        card = self.card
        patients = np.array([arm.patients for arm in card.data.arms.values()], float)
        gaps = {row.marker: patients - row.known for row in card.baseline}
        return frozenset(
            marker.name
            for marker in card.markers
            if marker.gap_flag
            # Format 1 does not say, so its flags are judged here.
            or (
                marker.gap_flag is None
                and marker.missing
                and can_bear_a_flag(gaps.get(marker.name, marker.missing * patients / card.data.used), card.data)
            )
        )

    def _advise(self, patients: Patients, intervals: bool, basis: Basis) -> Advice:
        scale, values = self.card.data.outcome, patients.values
        # However far a caller extrapolates, nothing may overflow.
        markers = self.predictor.encode(values)
        if patients.warnings:
            markers = markers.clip(-FURTHEST, FURTHEST)
        # The number needed to treat rests on the interval, whether or not that is shown.
        predicted, uncertainty = self._predict(markers, intervals=intervals or scale.family.has_nnt)
        if gaps := gaps_of(patients, self.card.markers, self.predictor) if patients.warnings else []:
            predicted = self.predictor.within_known_levels(values, predicted)
            if uncertainty is not None:
                # Where the rule uses the fact of a gap, the answer is about those who had it, and its interval stands.
                filled = [gap for gap in gaps if gap.name not in self._flagged]
                uncertainty = widened(uncertainty, predicted, filled, patients, self._predict_from_values)
        decision, harm = self.predictor.decision, self.predictor.risk_of_harm(values, markers)
        net = decision.net(self.rule, predicted, harm)
        recommended, rival, score = best_arms(decision.within_budget(net))
        wanted = choose(net) > 0 if self.card.spec.budget else None
        if gaps and basis == "rule":
            warn_if_deciding(gaps, patients, self.predictor, recommended)
        if not self.rule.gives_outcomes:
            return Advice(recommended, rival, score, None, None, None, None, None, wanted=wanted)
        unbounded = scale.natural(predicted)
        expected = scale.family.within_limits(unbounded, scale.bounds)
        benefit = (predicted[:, 1:] - predicted[:, :1]) * scale.unit
        lower = upper = nnt = ends = None
        if uncertainty is not None:
            limit = scale.family.largest_difference
            lower, upper = interval_of_benefit(benefit, uncertainty.half_width, scale.unit, limit)
            if intervals:
                ends, (low, high) = uncertainty.ends, scale.bounds or (-np.inf, np.inf)
                if expected is not unbounded:
                    # An outcome that was moved within its limits takes its interval along, or that would shrink to 0.
                    ends = ends + ((expected - unbounded) / scale.slope)[:, :, None]
                ends = interval_of_outcome(expected, ends, scale.offset, scale.slope, low, high)
        if scale.family.has_nnt:
            nnt = _number_needed_to_treat(benefit, benefit if lower is None else lower)
        if not intervals:
            lower = upper = None
        chances = None if self.level_chances is None else self.level_chances.predict(predicted)
        figures = expected, benefit, lower, upper, nnt, chances, ends
        return Advice(recommended, rival, score * scale.unit, *figures, harm, wanted)

    def _predict(self, markers: Floats, *, intervals: bool) -> tuple[Floats, Uncertainty | None]:
        if not (intervals and len(markers) and self.rule.gives_outcomes):
            return self.rule.predict(markers), None
        if self.jackknife:
            predicted = self.rule.predict(markers)
            return predicted, self.jackknife.uncertainty(markers, predicted, self._link_code)
        return self.rule.predict_with_uncertainty(markers)

    def _predict_from_values(self, values: Floats) -> tuple[Floats, Uncertainty]:
        predicted, uncertainty = self._predict(self.predictor.encode(values).clip(-FURTHEST, FURTHEST), intervals=True)
        assert uncertainty is not None
        return self.predictor.within_known_levels(values, predicted), uncertainty

    def _overruled(
        self, patients: Patients, advice: Advice, basis: Basis, follow: str | None
    ) -> dict[int, dict[str, str]]:
        changes = weighed.reasons(self.card, advice, basis)
        if not self.card.data.assignment.unsupported:
            return changes
        literal = (follow or self.card.spec.follow) == "rule"
        return changes | overrule_unsupported(self.card, patients, advice.rule_choice, basis, literal=literal)
