"""From an earlier spec back to the form that would make it."""

from collections.abc import Mapping, Sequence
from typing import Any

from rxrule.fitting.specs import Spec, find_method
from rxrule.http.pages.dictionary_form import boxes_of
from rxrule.http.pages.forms import Form
from rxrule.http.pages.options import as_text
from rxrule.http.pages.spec_form import CONDITIONS, MOST_LISTED, OUTCOME_TYPES, RULE_SETTINGS, SpecForm
from rxrule.trial.cells import key
from rxrule.trial.columns import Column
from rxrule.trial.spec import TreatmentSpec


def filled_from(spec: Spec, columns: Sequence[Column], *, arms_to_find: Sequence[str] = ()) -> Form:
    """A form that holds an earlier spec, as far as this file has its columns. The direction is always asked afresh.

    `arms_to_find` are those of a rule that is being validated.
    """
    validating = bool(arms_to_find)
    view, fields = SpecForm(Form(), columns), spec.model_dump(mode="json")
    values = view.form.values

    def pick(field: str, name: str, wanted: Sequence[str]) -> None:
        levels, keys = view.levels(name), {key(value) for value in wanted}
        values[f"{field}.{name}"] = [level for level in levels if key(level) in keys] if levels else [as_text(wanted)]

    for field in ("treatment", "outcome", "time", "exposure", "cluster", "weights", *(() if validating else ("id",))):
        values[field] = [fields[field]] if fields.get(field) in view.by_name else []
    for field in ("missing",) if validating else CONDITIONS:
        values[field] = [name for name in fields[field] if name in view.by_name]
        for name in values[field]:
            if isinstance(wanted := fields[field][name], dict):
                values[f"range.{name}"] = [", ".join(f"{sign} {bound:.15g}" for sign, bound in wanted.items())]
            else:
                pick(field, name, [value for value in wanted if value is not None])
                values[f"blank.{field}.{name}"] = ["true"] if None in wanted else []
    for field in ("event", "censored"):
        pick(field, spec.outcome, fields.get(field) or [])
    if isinstance(spec, TreatmentSpec):
        pick("control", spec.treatment, [spec.control])
        for place, arm in enumerate(arms_to_find):
            pick(f"arm{place}", spec.treatment, [arm])
        values |= _design_choices(spec, view.by_name, validating)
        if spec.harm and spec.harm.outcome in view.by_name:
            values |= {"harm": [spec.harm.outcome], "harm_weight": [f"{spec.harm.weight:.15g}"]}
            pick("harm_event", spec.harm.outcome, spec.harm.event or [])
        values["horizon"] = [f"{spec.horizon:.15g}"] if spec.horizon else []
        kinds = {name: kind for kind, name in OUTCOME_TYPES.items()}
        values["outcome_type"] = ["time" if spec.time else kinds.get(spec.outcome_type or "", "event")]
        values["order"] = ["\n".join(spec.order or ())]
        values["utilities"] = ["\n".join(f"{utility:.15g}" for utility in spec.utilities or ())]
    values |= boxes_of(spec.columns, view.by_name)
    if not validating:
        values |= _fitting_choices(spec, fields) | {"title": [spec.title or ""]}
    return view.form


def _design_choices(spec: TreatmentSpec, columns: Mapping[str, Column], validating: bool) -> dict[str, list[str]]:
    ticks = {
        f"amounts.{spec.outcome}": spec.outcome_type == "continuous",
        "uncensored": spec.censored == [],
        # Nobody has vouched for a second trial.
        "independent": spec.independent and not validating,
    }
    values = {name: ["true"] for name, ticked in ticks.items() if ticked} | {"competing": [as_text(spec.competing)]}
    values |= {field: [name for name in getattr(spec, field) if name in columns] for field in ("strata", "subgroups")}
    for name, cuts in spec.subgroups.items():
        values[f"cuts.{name}"] = [", ".join(f"{cut:.15g}" for cut in cuts or ())]
    return values


def _fitting_choices(spec: Spec, fields: Mapping[str, Any]) -> dict[str, list[str]]:
    values = {name: [as_text(fields[name])] for name in ("measure", *RULE_SETTINGS) if name in fields}
    values |= {name: fields.get(name, []) for name in ("categorical", "adjust_for")}
    values |= {"markers": spec.markers[:MOST_LISTED], "named": ["\n".join(spec.markers[MOST_LISTED:])]}
    values["interactions"] = [", ".join(":".join(pair) for pair in spec.interactions)]
    defaults = find_method(spec.method).options().model_dump(mode="json")
    for name, value in fields["options"].items():
        if value != defaults.get(name):
            values[f"options.{spec.method}.{name}"] = [as_text(value)]
    if not isinstance(spec, TreatmentSpec):
        return values | {"purpose": ["score"], "score_method": [spec.method], "score_evaluation": [spec.evaluation]}
    if isinstance(spec.threshold, dict):
        values |= {"threshold": [], "thresholds": [_by_arm(spec.threshold)]}
    if spec.propensity == "estimate":
        values["assignment"] = ["estimate"]
    elif spec.propensity is not None:
        given = spec.propensity
        values |= {"assignment": ["given"], "propensity": [_by_arm(given) if isinstance(given, dict) else str(given)]}
    return values | {"method": [spec.method]}


def _by_arm(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{arm} = {value}" for arm, value in values.items())
