"""From a table and a diagnostic spec to a DiagnosticModel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rxrule.cohort.reading import hash_of_numbers
from rxrule.diagnostic.evaluation import HeldOutScores, evaluate, gather, hold_out, plan_folds
from rxrule.diagnostic.model import CutOff, DiagnosticCard, ScorePlot, StoredScore, StudySummary
from rxrule.diagnostic.pauc_boost import DiagnosticMethod, FittedScore, ScoreOptions, controls_needed
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.diagnostic.study import Inputs, Study
from rxrule.diagnostic.terms import AdditiveScore
from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Progress
from rxrule.kernels.arrays import Floats
from rxrule.kernels.threads import in_threads, numerical_work
from rxrule.methods.registry import read_options
from rxrule.model.card import Provenance
from rxrule.outcomes.labels import read_events
from rxrule.trial.baseline import Baseline, describe_baseline
from rxrule.trial.cells import quoted
from rxrule.trial.checks.leaks import refuse_leaks
from rxrule.trial.markers import CategoricalMarker, Marker, marker_warnings, read_markers
from rxrule.trial.notes import notes_of
from rxrule.trial.rows import Rows, select_rows
from rxrule.trial.simulated import warn_if_simulated
from rxrule.trial.value_labels import with_labels

FEWEST_IN_GROUP = 5
# With fewer controls than this inside the window, the pAUC moves in coarse steps.
FEW_IN_WINDOW = 5


@dataclass(frozen=True)
class DiagnosticAnalysis:
    """Checked and ready to fit."""

    card: DiagnosticCard
    inputs: Inputs
    # Patients by inputs, and 1 for a case.
    values: Floats
    outcome: Floats
    method: DiagnosticMethod
    options: ScoreOptions

    # Nothing here takes long enough to share between workers.
    chunks = 0

    def finish(
        self, chunks: Sequence[bytes] | None = None, progress: Progress | None = None, threads: int | None = None
    ) -> StoredScore:
        """Fit and evaluate."""
        study = Study.of(self.values, self.outcome == 1, self.inputs.names, self.inputs.categorical)
        report = progress or (lambda _: None)
        with numerical_work(threads):
            fitted = self._fit(study)
            held_out = None if self.card.spec.evaluation == "none" else self._cross_fit(study, report)
        evaluation = evaluate(study, fitted.score, held_out, self.options.window, self.method.target(self.options))
        markers, score = self._keep_what_is_used(fitted.score)
        no_score = [] if score.terms else ["No marker improved on chance: everyone scores 0, and nobody is positive."]
        if score.terms and evaluation.apparent.sensitivity == 0:
            no_score.append(
                "No case in the study is above the cut-off, because too many controls share the top score. "
                "Raise the option `false_positive_rate`, or `positive` will tell nothing."
            )
        results = {
            "markers": markers,
            "baseline": self._baseline(markers),
            "details": fitted.details,
            "warnings": self.card.warnings + no_score,
            "cut_off": CutOff(score=score.cut_off, false_positive_rate=self.options.rate),
            "score_plots": self._plots(fitted.score),
            "evaluation": evaluation,
        }
        report(1.0)
        return StoredScore(DiagnosticCard(**dict(self.card) | results), score)

    def _fit(self, study: Study) -> FittedScore:
        return self.method.fit(study, self.options, self.card.spec.seed)

    def _cross_fit(self, study: Study, report: Progress) -> HeldOutScores:
        folds, results = plan_folds(study, self.card.spec.seed), []
        for result in in_threads(lambda fold: hold_out(study, fold, lambda rows: self._fit(rows).score), folds):
            results.append(result)
            report(len(results) / (len(folds) + 1))
        return gather(study, folds, results)

    def _keep_what_is_used(self, score: AdditiveScore) -> tuple[list[Marker], AdditiveScore]:
        """The markers that a new patient is asked for, and the score with its terms pointing at those."""
        used = sorted({marker for term in score.terms for marker in self.inputs.markers_behind(term.marker)})
        markers = [self.card.markers[index] for index in used]
        names = Inputs.of(markers, self.card.spec.interactions).names
        terms = tuple(replace(term, marker=names.index(self.inputs.names[term.marker])) for term in score.terms)
        return markers, replace(score, terms=terms)

    def _baseline(self, used: list[Marker]) -> list[Baseline]:
        """Where the candidates are too many to describe, the markers that the score uses matter most."""
        if len(self.card.baseline) == len(self.card.markers) or not used:
            return self.card.baseline
        columns = [self.inputs.names.index(marker.name) for marker in used]
        return describe_baseline(used, self.values[:, columns], self.outcome.astype(np.int64))

    def _plots(self, score: AdditiveScore) -> list[ScorePlot]:
        levels = {marker.name: marker.levels for marker in self.card.markers if isinstance(marker, CategoricalMarker)}
        names = [self.inputs.names[term.marker] for term in score.terms]
        return [ScorePlot.of(term, name, levels.get(name, [])) for term, name in zip(score.terms, names, strict=True)]


def prepare_diagnostic(table: pd.DataFrame, spec: DiagnosticSpec) -> DiagnosticAnalysis:
    """Check all that can be checked without fitting."""
    options = read_options(DIAGNOSTIC_METHODS[spec.method].options, spec.options)
    assert isinstance(options, ScoreOptions)
    spec = spec.model_copy(update={"options": options.model_dump(mode="json")})
    labelled = with_labels(spec, table)
    selected = select_rows(table, labelled)
    events = read_events(selected, labelled)
    used = ~np.isnan(events.values)
    outcome = events.values[used]
    summary = StudySummary(
        rows=selected.total,
        used=len(outcome),
        left_out=selected.total - len(outcome),
        left_out_because={"not_selected": selected.total - len(used), "no_outcome": len(used) - len(outcome)},
        cases=int((outcome == 1).sum()),
        controls=int((outcome == 0).sum()),
    )
    _check_groups(summary, spec, options)
    rows = selected.take(used)
    names, empty = _set_aside_empty(rows, spec.markers)
    markers, values = read_markers(rows, names, spec)
    refuse_leaks(rows, labelled, names, values)
    inputs = Inputs.of(markers, spec.interactions)
    _check_inputs(inputs, options)
    card = DiagnosticCard(
        spec=spec,
        data=summary,
        markers=markers,
        baseline=describe_baseline(markers, values, outcome.astype(np.int64)),
        warnings=[
            *warn_if_simulated(table),
            *notes_of(table).warnings,
            *events.warnings,
            *marker_warnings(markers, values),
            *_warnings(summary, markers, empty, options),
        ],
        provenance=Provenance(data_hash=hash_of_numbers(values, outcome), seed=spec.seed),
    )
    return DiagnosticAnalysis(card, inputs, inputs.values(values), outcome, DIAGNOSTIC_METHODS[spec.method], options)


def _set_aside_empty(rows: Rows, names: list[str]) -> tuple[list[str], list[str]]:
    """An expression array has hundreds of probes that never read, and nobody should have to list them."""
    cells = rows.table.take([rows.place(name, "markers") for name in names], axis=1)
    empty, every = cells.isna().to_numpy()[rows.kept].all(axis=0), np.array(names, object)
    return (names, []) if empty.all() else (every[~empty].tolist(), every[empty].tolist())


def _check_groups(summary: StudySummary, spec: DiagnosticSpec, options: ScoreOptions) -> None:
    if min(summary.cases, summary.controls) < FEWEST_IN_GROUP:
        raise InputError(
            f'Column "{spec.outcome}" gives {summary.cases} cases and {summary.controls} controls, but a score needs '
            f"at least {FEWEST_IN_GROUP} of each. Check `event` and `where`.",
            field="outcome",
            column=spec.outcome,
        )
    if summary.controls < controls_needed(options.rate):
        raise InputError(
            f"A cut-off that holds a false-positive rate of {options.rate:g} needs at least "
            f"{controls_needed(options.rate)} controls, and there are {summary.controls}. Set the option "
            f"`false_positive_rate` to {np.ceil(1000 / (summary.controls + 1)) / 1000:g} or more.",
            field="options.false_positive_rate",
        )


def _check_inputs(inputs: Inputs, options: ScoreOptions) -> None:
    names = pd.Index(inputs.names)
    if names.has_duplicates:
        name = names[names.duplicated()][0]
        raise InputError(f'"{name}" is both a marker and a product. Rename the column.', field="interactions")
    for option, chosen in (("discrete", options.discrete), ("continuous", options.continuous)):
        for name in chosen:
            if name not in names or inputs.categorical[names.get_loc(name)]:
                message = f"`options.{option}` names {quoted([name])}, which is not a numeric marker. Remove it."
                raise InputError(message, field=f"options.{option}", column=name)


def _warnings(summary: StudySummary, markers: list[Marker], empty: list[str], options: ScoreOptions) -> list[str]:
    warnings = [f"Markers left out for being empty in every row used: {quoted(empty)}."] if empty else []
    if no_outcome := summary.left_out_because["no_outcome"]:
        warnings.append(f"Rows left out for having no outcome: {no_outcome}. This assumes that they are like the rest.")
    if gappy := [marker.name for marker in markers if marker.missing]:
        warnings.append(f"A gap in {quoted(gappy)} takes that marker's mean part of the score.")
    inside = (options.window[1] - options.window[0]) * summary.controls
    if inside < FEW_IN_WINDOW - 1e-9:
        warnings.append(
            f"The window holds only {inside:.2g} of the {summary.controls} controls, so the pAUC is coarse. "
            "A wider `window` is steadier."
        )
    return warnings
