"""Evaluating a rule that was not fitted to these patients: a stored model, or a column that the user brings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from rxrule.cohort.cohort import learn
from rxrule.cohort.reading import Reading, read_cohort
from rxrule.cohort.summary import DataSummary
from rxrule.decision.budget import SAME_SHARE, cut_offs
from rxrule.decision.choices import Choices
from rxrule.decision.decision import Decision, choose
from rxrule.decision.ties import as_fitted
from rxrule.errors import InputError
from rxrule.evaluation.assessment import Evaluation, assess, contest_of
from rxrule.evaluation.cross_fit import judge_fixed_rule, repeats_needed
from rxrule.evaluation.effects.groups import read_subgroups
from rxrule.evaluation.measures import apparent, default_arm, measure
from rxrule.fitting.new_patients import check_patients_are_new
from rxrule.fitting.specs import parse_spec
from rxrule.kernels.arrays import Floats
from rxrule.kernels.threads import numerical_work
from rxrule.model.card import Card
from rxrule.model.model import StoredModel
from rxrule.model.patients import PatientSchema
from rxrule.outcomes.labels import OBVIOUS_CODINGS
from rxrule.trial.cells import key, keys, quoted
from rxrule.trial.files import Source, load_table
from rxrule.trial.formats.options import take_file_options
from rxrule.trial.matching import match, names_in, spelt_as
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import event_in_words

# These describe the first fit, and so are not carried over to the second.
NOT_INHERITED = {"where", "id", "evaluation", "independent"}
# These define the rule and what it was meant to achieve.
FIXED = ("markers", "interactions", "method", "options", "threshold", "budget", "measure", "follow")
UNCHECKED = (
    "These figures hold only if none of these patients was among those that the model was fitted to, which could not "
    "be fully checked."
)
OVER_BUDGET = "The model's cut-off treats {:.1%} of these patients, against its budget of {:g}%."


class Validation(BaseModel):
    spec: TreatmentSpec
    data: DataSummary
    evaluation: Evaluation
    warnings: list[str]


def validate(model: StoredModel, table: pd.DataFrame, changes: Mapping[str, Any]) -> Validation:
    changes, first = dict(changes), model.card
    extrapolate = changes.pop("extrapolate", False) in (True, "true")
    for name in (name for name in FIXED if name in changes):
        raise InputError(f"`{name}` belongs to the model and cannot be changed when validating it.", field=name)
    table = spelt_as(table, names_in(first.spec))
    table, spec = match(table, _treatment_spec(_inherited(first, table, changes) | changes))
    _check_direction(first.spec, spec)
    if (first.spec.harm and first.spec.harm.weight) != (spec.harm and spec.harm.weight):
        message = "The `weight` of `harm` belongs to the model. Only its `outcome` and `event` may differ here."
        raise InputError(message, field="harm")
    reading = read_cohort(table, spec)
    _check_second_trial(model, reading)

    schema = PatientSchema(first.markers, spec.missing)
    patients = schema.read_frame(table.iloc[reading.rows.kept], extrapolate=extrapolate, allow_missing=True)
    patients.require_valid((reading.rows.kept + 1).tolist())
    predicted = replace(model.predictor, rule=as_fitted(model.rule)).utilities_expected(patients.values)
    design = reading.cohort.design
    # A lead is a difference, so only its unit changes between trials.
    stretch = first.data.outcome.unit / design.scale.unit if model.rule.gives_outcomes else 1.0
    if model.rule.gives_outcomes:
        predicted = design.scale.from_another_trial(first.data.outcome, predicted)
    place_of = {key(name): place for place, name in enumerate(model.arms)}
    places = np.array([place_of[key(name)] for name in design.arms])
    predicted = predicted[:, places]
    known = None if model.held_out is None else model.held_out.fingerprints
    checked = check_patients_are_new(first, known, reading, patients.values, places[reading.cohort.arm])
    notes = [] if checked else [UNCHECKED]
    notes += [
        f"The model was fitted with `{name}`, but these data lack that column, so the figures make no allowance for "
        f"it. If it has another name here, give that under `{name}`."
        for name in ("cluster", "strata", "weights")
        if getattr(first.spec, name) and not getattr(spec, name) and name not in changes
    ]
    if patients.warnings:
        notes.append(f"Patients with a marker unknown or outside the first trial's range: {len(patients.warnings)}.")
    utility, choices = Decision(design.cost).utility(model.rule, predicted), None
    if model.decision is not None:
        net, cut_off = model.predictor.net(patients.values)[:, places] * stretch, model.decision.cut_off * stretch
        choices = _fixed_choices(spec, reading, net, cut_off)
    return _judge(spec, reading, utility, model.rule.gives_outcomes, notes, choices, new_patients=checked)


def _fixed_choices(spec: TreatmentSpec, reading: Reading, net: Floats, cut_off: float) -> Choices:
    return Choices.of_fixed_rule(
        reading.cohort, net, cut_off, repeats_needed(spec.repeats, reading.cohort.sampling.units)
    )


def _inherited(first: Card, table: pd.DataFrame, changes: Mapping[str, Any]) -> dict[str, Any]:
    spec, fields = first.spec, first.spec.model_dump(exclude=NOT_INHERITED)
    # Data that needed adjusting are taken to need it again, unless the caller says how these patients got their arms.
    confounded = first.data.assignment.overlap is not None and "propensity" not in changes
    fields["propensity"] = spec.propensity if confounded else None
    adjusters = [name for name in spec.adjust_for if confounded or name in table.columns]
    fields["adjust_for"] = [] if "adjust_for" in changes else adjusters
    fields["categorical"] = [marker.name for marker in first.markers if marker.type == "categorical"]
    fields["categorical"] += [name for name in spec.categorical if name in fields["adjust_for"]]
    fields["missing"] = {name: codes for name, codes in spec.missing.items() if name in table.columns}
    fields["columns"] = {name: column for name, column in fields["columns"].items() if name in table.columns}
    # A second trial that lacks these columns was run in another way.
    fields["subgroups"] = {name: cuts for name, cuts in spec.subgroups.items() if name in table.columns}
    fields["strata"] = [name for name in spec.strata if name in table.columns]
    fields["cluster"] = spec.cluster if spec.cluster in table.columns and not changes.get("independent") else None
    fields["weights"] = spec.weights if spec.weights in table.columns else None
    return fields


def evaluate_rule(
    data: Source, *, rule: str | None = None, score: str | None = None, cutoff: float = 0.0, **fields: Any
) -> Validation:
    """Evaluate a column of recommended arms (`rule`), or of numbers (`score`) that say to treat above `cutoff`.

    The other keywords are those of `fit`. Any `markers` serve only to adjust the estimates.
    """
    column, field = (rule, "rule") if rule else (score, "score")
    if column is None or (rule and score):
        raise InputError("Name one column, under `rule` if it holds arms or `score` if it holds numbers.", field="rule")
    table = load_table(data, **take_file_options(fields))
    if not isinstance(cutoff, int | float | np.number) or not np.isfinite(cutoff):
        raise InputError("`cutoff` must be a finite number.", field="cutoff")
    spec = _treatment_spec({"markers": [column], **fields})
    if column not in spec.baseline_columns():
        # Whatever the rule goes by may have decided the arm too.
        spec = spec.model_copy(update={"adjust_for": [*spec.adjust_for, column]})
    if column in (spec.treatment, spec.outcome, spec.time):
        raise InputError(f'`{field}` must be known at baseline, which "{column}" is not.', field=field, column=column)
    table, spec = match(table, spec)
    reading = read_cohort(table, spec)
    rows, arms = reading.rows, reading.cohort.design.arms
    if rule:
        labels = rows.labels(rule, field)
        utility = np.column_stack([labels.among([arm]) for arm in arms]).astype(float)
        bad, wanted = utility.sum(axis=1) == 0, f"one of the arms, {quoted(arms)}"
    elif len(arms) > 2:
        raise InputError("A `score` chooses between two arms. Pick two with `where`, or give a `rule`.", field=field)
    else:
        utility = np.outer(rows.numbers(column, field) - cutoff, [0, 1])
        bad, wanted = np.isnan(utility[:, 1]), "a number"
    if bad.any():
        row = rows.row_number(bad)
        raise InputError(f'Row {row} of column "{column}" should hold {wanted}.', field=field, column=column, row=row)
    note = f'These figures hold only if "{column}" was settled without looking at these patients\' outcomes.'
    choices, weight = None, reading.cohort.sampling.weight
    if spec.budget:
        if cut_offs(utility, weight, np.array([spec.budget]))[0] > 0:
            share = np.average(choose(utility) > 0, weights=weight)
            raise InputError(
                f'"{column}" treats {share:.1%} of these patients, which is over `budget`.', field="budget"
            )
        choices = _fixed_choices(spec, reading, utility, 0.0)
    return _judge(spec, reading, utility, False, [note], choices, new_patients=False)


def _treatment_spec(fields: Mapping[str, Any]) -> TreatmentSpec:
    spec = parse_spec(fields)
    if not isinstance(spec, TreatmentSpec):
        raise InputError("Only a treatment rule can be evaluated in this way.", field="method")
    if spec.evaluation != "cross_fit":
        raise InputError("A rule that is not refitted needs no other `evaluation`. Leave it out.", field="evaluation")
    return spec


def _check_direction(first: TreatmentSpec, second: TreatmentSpec) -> None:
    """With the direction turned round, a rule that harms would be said to help."""

    def event(spec: TreatmentSpec) -> frozenset[str]:
        # No event named is the same as naming the obvious one.
        return keys(spec.event or ()) - {yes for _, yes in OBVIOUS_CODINGS}

    same_outcome = key(first.outcome) == key(second.outcome) and event(first) == event(second)
    shared = [
        [key(level) for level in one.order or () if key(level) in keys(other.order or ())]
        for one, other in ((first, second), (second, first))
    ]
    turned = len(shared[0]) > 1 and shared[0] == shared[1][::-1]
    if same_outcome and turned and first.outcome_is == second.outcome_is:
        raise InputError(
            f'This `order` is the model\'s turned round, so the best level of "{second.outcome}" would count as the '
            "worst. Leave out `order`; or, if this column means something else, rename it.",
            field="order",
            column=second.outcome,
        )
    if same_outcome and not turned and first.outcome_is != second.outcome_is:
        raise InputError(
            f'The model takes "{event_in_words(first)}" to be {first.outcome_is}, and the same outcome cannot be '
            f"{second.outcome_is} here. Leave out `outcome_is`; or, if this column means something else, rename it.",
            field="outcome_is",
            column=second.outcome,
        )


def _check_second_trial(model: StoredModel, reading: Reading) -> None:
    first, second = model.card.data, reading.summary
    ours, theirs = ([key(name) for name in data.arms] for data in (first, second))
    if ours[0] != theirs[0] or set(ours) != set(theirs):
        message = (
            f"The model's arms are {quoted(first.arms)}, control first, but these data have {quoted(second.arms)}."
        )
        raise InputError(f"{message} Relabel them, or choose arms with `where`.", field="treatment")
    if bool(model.card.spec.exposure) != (reading.cohort.exposure is not None):
        message = "A count and a rate cannot be compared, so `exposure` is needed if the model had it, and only then."
        raise InputError(message, field="exposure")
    if first.outcome.type != second.outcome.type:
        message = f"The model's outcome is {first.outcome.type}, but here it is {second.outcome.type}."
        raise InputError(f"{message} Check `outcome`, `event` and `time`.", field="outcome")


def _judge(
    spec: TreatmentSpec,
    reading: Reading,
    utility: Floats,
    gives_outcomes: bool,
    notes: list[str],
    choices: Choices | None,
    *,
    new_patients: bool,
) -> Validation:
    cohort, recommended = reading.cohort, choose(utility) if choices is None else choices.arms()[0]
    subgroups = read_subgroups(reading.rows, spec)
    with numerical_work():
        preparation = learn(cohort)
        trial = preparation.trial(cohort)
        sample = judge_fixed_rule(cohort, utility, gives_outcomes=gives_outcomes, repeats=spec.repeats, seed=spec.seed)
        sample = replace(sample, choices=choices)
        figures = measure(trial, recommended, utility + trial.cost if gives_outcomes else None, default_arm(trial))
        contest = contest_of(reading, preparation, trial, sample, spec)
        fields = assess(
            reading,
            preparation,
            contest,
            sample,
            recommended,
            subgroups=subgroups,
            seed=spec.seed,
            new_patients=new_patients,
        )
    evaluation = Evaluation(method="external", apparent=apparent(figures, trial), **fields)
    if (used := evaluation.budget) and used.share_treated > used.budget + SAME_SHARE:
        notes = [*notes, OVER_BUDGET.format(used.share_treated, 100 * used.budget)]
    return Validation(spec=spec, data=reading.summary, evaluation=evaluation, warnings=reading.warnings + notes)
