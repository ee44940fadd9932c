"""The models that Python users hold: a stored model that can also save, show, explain and validate itself."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast, override

import pandas as pd
lazy from matplotlib.figure import Figure

from rxrule.diagnostic.analysis import DiagnosticAnalysis
from rxrule.diagnostic.model import StoredScore
from rxrule.errors import InputError
from rxrule.fitting.analysis import Analysis
from rxrule.fitting.loading import AnyModel
from rxrule.fitting.validation import Validation, validate
from rxrule.frames import Data, as_frame
from rxrule.keywords import Changes
from rxrule.model.base import FittedModel
from rxrule.model.drivers import drivers_of_values
from rxrule.model.file import to_bytes
from rxrule.model.model import StoredModel
from rxrule.model.patients import Patients
from rxrule.trial.formats.options import take_file_options
from rxrule.trial.spec import Follow
lazy from rxrule.report import figures, render, summary_html, tables


class _Public(FittedModel):
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `rxrule.load` opens and the service imports. It holds no patient's row.

        >>> model.save("model.rxrule")
        """
        Path(path).write_bytes(to_bytes(self))

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report: one self-contained HTML file.

        >>> model.report("report.html")
        """
        Path(path).write_bytes(render(self.card).encode())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each of the report's tables by name, as unrounded numbers.

        >>> model.tables()["baseline"].to_csv("table_1.csv")
        """
        return tables(cast(AnyModel, self))

    def figures(self) -> dict[str, Figure]:
        """Each of the report's figures by name, newly drawn.

        >>> model.figures()["gain"].savefig("gain.png", dpi=300)
        """
        return figures(cast(AnyModel, self))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return summary_html(cast(AnyModel, self))

    @override
    def answer(
        self, patient: Data, *, extrapolate: bool = False, allow_missing: bool = False, follow: Follow | None = None
    ) -> dict[str, Any]:
        """The answer for one patient, as HTTP gives it.

        Args:
            patient: a dict of markers, a Series, or a table of one row.
            extrapolate: accept values far outside the trial's range.
            allow_missing: accept a gap in a marker that the trial always had.
            follow: `evidence` or `rule`, in place of the spec's.

        >>> model.answer({"age": 52, "sex": "F"})["reason"]
        """
        return self.as_objects(self._one_patient(patient, extrapolate, allow_missing), True, follow)[0]

    def explain(self, patient: Data, *, extrapolate: bool = False, allow_missing: bool = False) -> pd.DataFrame:
        """What drives one patient's benefit or score: a row for each marker, the largest effect first.

        `effect` is this patient's figure less that of one who differs only in having the `typical` value. `arm` is
        the arm whose benefit over control that is. Effects add up only where the rule is additive. They describe the
        rule, whatever its verdict, and not what changing a marker would do. The arguments are those of `answer`.

        >>> model.explain(trial.iloc[0])
        """
        found = drivers_of_values(self, self._one_patient(patient, extrapolate, allow_missing).values[0])
        table = pd.DataFrame(map(asdict, found.markers), columns=["marker", "value", "typical", "effect"])
        return (table if found.arm is None else table.assign(arm=found.arm)).set_index("marker")

    def _one_patient(self, patient: Data, extrapolate: bool, allow_missing: bool) -> Patients:
        switches = {"extrapolate": extrapolate, "allow_missing": allow_missing}
        if isinstance(patient, Mapping):
            checked = self.patients.read([patient], **switches)
        else:
            checked = self.patients.read_frame(as_frame(patient), **switches)
        if len(checked.values) != 1:
            raise InputError(f"This call is for one patient, not {len(checked.values):,}.", field="patient")
        if checked.errors:
            raise checked.errors[0]
        return checked


class Model(StoredModel, _Public):
    """A treatment rule with its evaluation, from `rxrule.fit` or `rxrule.load`.

    >>> model.evaluation.statement  # whether to believe it
    >>> model.recommend(patients)  # a row for each patient
    """

    # Not a field of the dataclass, so that it is never saved.
    _scores: pd.DataFrame | None = None

    @override
    def recommend(
        self,
        patients: Data,
        *,
        intervals: bool = True,
        extrapolate: bool = False,
        allow_missing: bool = False,
        follow: Follow | None = None,
        **file_options: Any,
    ) -> pd.DataFrame:
        """One row for each patient, under the same index: the arm to give, why, and the rule's own figures.

        Args:
            patients: in any form that `rxrule.fit` takes, or one patient. Columns that are not markers are ignored.
            intervals: whether to give each benefit's interval.
            extrapolate: accept values far outside the trial's range.
            allow_missing: accept a gap in a marker that the trial always had.
            follow: `evidence` or `rule`, in place of the spec's.
            file_options: `sheet`, `encoding`, `delimiter`, `decimal` or `header_row`, for a file.

        >>> model.recommend({"age": 52, "sex": "F"})[["recommendation", "reason"]]
        """
        table = as_frame(patients, **file_options)
        return super().recommend(
            table, intervals=intervals, extrapolate=extrapolate, allow_missing=allow_missing, follow=follow
        )

    def validate(self, data: Data, *, extrapolate: bool = False, **changes: Unpack[Changes]) -> Validation:
        """Evaluate this rule, unchanged, on a second trial.

        Args:
            data: in any form that `rxrule.fit` takes, with none of the model's own patients.
            extrapolate: accept values far outside the first trial's range.
            changes: the keywords of `rxrule.fit` in which that trial is coded differently.

        >>> model.validate("second_trial.csv", outcome="died").evaluation.verdict
        """
        given: dict[str, Any] = {**changes, "extrapolate": extrapolate}
        return validate(self, as_frame(data, **take_file_options(given)), given)

    def doubly_robust_scores(self) -> pd.DataFrame:
        """The held-out scores behind the evaluation: patients, under the data's own index, by arms.

        Γ(a) = μ(a) + 1{A = a} (Y − μ(a)) / P(A = a), with μ fitted without the patient, and averaged over the repeats.
        A column's mean, under any sampling `weights`, estimates the outcome if everyone got that arm. They are on the
        outcome's own scale, with nothing charged: where less is better, negate them for a policy search.

        >>> scores = model.doubly_robust_scores()
        >>> (scores["aspirin"] - scores["placebo"]).groupby(trial["sex"]).agg(["mean", "sem"])
        """
        if self._scores is None:
            message = "Only a model that was fitted and evaluated in this process has its patients' scores. Refit it."
            raise InputError(message, field="evaluation")
        return self._scores.copy()


class DiagnosticModel(StoredScore, _Public):
    """A diagnostic score with its evaluation, from `rxrule.fit` or `rxrule.load`.

    >>> model.score(patients)  # a row for each patient
    """

    @override
    def score(
        self, patients: Data, *, extrapolate: bool = False, allow_missing: bool = False, **file_options: Any
    ) -> pd.DataFrame:
        """One row for each patient, under the same index. The arguments are those of `Model.recommend`.

        >>> model.score({"ca199": 40, "ca125": 12})[["score", "positive"]]
        """
        return super().score(as_frame(patients, **file_options), extrapolate=extrapolate, allow_missing=allow_missing)


def as_public(model: AnyModel, analysis: Analysis | DiagnosticAnalysis | None = None) -> Model | DiagnosticModel:
    """`analysis` is the one that just fitted it, which alone knows the rows that its held-out scores belong to."""
    kind = Model if isinstance(model, StoredModel) else DiagnosticModel
    public = kind(**{field.name: getattr(model, field.name) for field in fields(model)})
    if isinstance(public, Model) and isinstance(analysis, Analysis) and public.held_out and public.held_out.scores.size:
        design, rows = analysis.cohort.design, analysis.reading.rows
        # They are stored net of the threshold, and signed so that more is better.
        utility = public.held_out.scores.mean(axis=0) / design.scale.unit + design.cost
        public._scores = pd.DataFrame(design.scale.natural(utility), rows.table.index[rows.kept], public.arms)
    return public
