"""The form that describes a trial: from a file's columns to its choices, and from its answers to a spec's fields.

A list of a column's values is named after that column, as in `event.status`, so that what was ticked for one column can
never be taken as an answer about another.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.errors import InputError
from rxrule.fitting.specs import Spec
from rxrule.http.pages.dictionary_form import boxes_of, entry_in
from rxrule.http.pages.forms import WHOLE_FORM, Form
from rxrule.http.pages.options import as_text, options_by_method, options_in
from rxrule.methods.registry import METHODS
from rxrule.trial.cells import key, quoted
from rxrule.trial.columns import Column
from rxrule.trial.spec import DEFAULT_METHOD, TreatmentSpec

# With more columns than this, a list shows only what a search finds, and a menu becomes a box that suggests names.
MOST_LISTED = 150
# A browser slows down with many more suggestions than this. Any name can still be typed.
MOST_SUGGESTED = 2000
USABLE = ("numeric", "categorical")
# The kinds of outcome that have no event, each with the spec's name for it.
OUTCOME_TYPES = frozendict(amount="continuous", count="count", ordinal="ordinal")
CONDITIONS = ("where", "missing")
_RULE_SETTINGS = ("threshold", "follow", "evaluation", "repeats", "resamples", "inner_resamples", "seed")


@dataclass
class SpecForm:
    form: Form
    columns: Sequence[Column]
    # The spec of the rule that is being validated, which settles all but how this trial is coded.
    fixed: TreatmentSpec | None = None

    default_method = DEFAULT_METHOD

    @staticmethod
    def default(field: str) -> str:
        return as_text(TreatmentSpec.model_fields[field].default)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def wide(self) -> bool:
        return len(self.columns) > MOST_LISTED

    @property
    def diagnostic(self) -> bool:
        return self.fixed is None and self.form.one("purpose") == "score"

    @property
    def kind(self) -> str:
        return "event" if self.diagnostic else self.form.one("outcome_type", "event")

    @property
    def has_event(self) -> bool:
        return self.kind not in OUTCOME_TYPES

    @property
    def method(self) -> str:
        if self.diagnostic:
            return self.form.one("score_method", next(iter(DIAGNOSTIC_METHODS)))
        return self.form.one("method", DEFAULT_METHOD)

    @property
    def methods(self) -> dict[str, list[str]]:
        return {"rule": list(METHODS), "score": list(DIAGNOSTIC_METHODS)}

    @cached_property
    def menus(self) -> dict[str, list[str]]:
        usable = [column for column in self.columns if column.type in USABLE]
        return {
            "grouping": [column.name for column in usable if column.levels is not None],
            "numeric": [column.name for column in usable if column.type == "numeric"],
            "usable": [column.name for column in usable],
            "any": list(self.by_name),
        }

    @property
    def suggested(self) -> list[str]:
        """Possible arms and events, and both ends of the file, where its clinical columns usually are."""
        names, third = self.menus["any"], MOST_SUGGESTED // 3
        return list(dict.fromkeys([*self.menus["grouping"][:third], *names[:third], *names[-third:]]))

    def levels(self, name: str) -> list[str]:
        """None are offered where some are withheld, so that any can be typed."""
        column = self.by_name.get(name)
        return (column.levels or []) if column and not column.rare_levels else []

    def chosen(self, field: str, name: str) -> list[str]:
        """The values picked, or where the column has too many to list, typed."""
        return self.form.all(f"{field}.{name}") if self.levels(name) else self.form.split(f"{field}.{name}")

    def conditions(self, field: str) -> list[str]:
        return list(dict.fromkeys(name.strip() for name in self.form.all(field) if name.strip()))

    @cached_property
    def found(self) -> list[Column]:
        wanted = self.form.one("find").casefold()
        return [column for column in self.columns if wanted in f"{column.name} {column.label or ''}".casefold()]

    @property
    def listed(self) -> list[Column]:
        """Whatever is ticked stays listed, or the next search would lose it."""
        names = {name for field in ("markers", "adjust_for", "categorical") for name in self.form.all(field)}
        names |= {column.name for column in self.found[:MOST_LISTED]}
        return [column for column in self.columns if column.name in names]

    def fields(self) -> dict[str, Any]:
        """The spec's fields. Any question that was left unanswered is noted in `form.errors`."""
        form, outcome = self.form, self._column("outcome", "Choose the outcome column.")
        fields: dict[str, Any] = {"outcome": outcome, "event": None, "id": form.one("id") or None}
        if self.has_event:
            fields["event"] = self.chosen("event", outcome)
            self._require("event", fields["event"] or not outcome, "Say which values of the outcome are the event.")
        for field in CONDITIONS:
            fields[field] = {name: self.chosen(field, name) for name in self.conditions(field)}
            for name, values in fields[field].items():
                self._require(field, values, f"Choose values of {quoted([name])}, or clear that column.")
        if not self.diagnostic:
            fields |= self._treatment_fields(outcome)
        if self.fixed:
            return fields | {"extrapolate": form.one("extrapolate", "false")}
        markers = self._markers(fields)
        self._require("markers", markers, "Tick at least one marker.")
        baseline = {*markers, *fields.get("adjust_for", ())}
        settings = ("seed",) if self.diagnostic else _RULE_SETTINGS
        fields |= {name: form.one(name) for name in settings if form.one(name)}
        if self.diagnostic:
            fields["evaluation"] = form.one("score_evaluation", "cross_fit")
        return fields | {
            "title": form.one("title") or None,
            "columns": {name: entry_in(form, name) for name in self.conditions("columns")},
            "markers": markers,
            "categorical": [name for name in form.all("categorical") if name in baseline],
            "interactions": form.split("interactions"),
            "method": self.method,
            "options": options_in(form, self.method),
        }

    def refuse(self, error: InputError) -> None:
        """Put the error beside the control that answers for its field of the spec."""
        method = "score_method" if self.diagnostic else "method"
        controls = {name: name for name in ("treatment", "control", "outcome", "outcome_is", "id", *CONDITIONS)}
        controls["propensity"] = "propensity" if self.form.one("assignment") == "given" else "assignment"
        if self.has_event:
            controls["event"] = "event"
        if self.kind == "time":
            controls |= {name: name for name in ("time", "horizon", "censored")}
        if self.kind == "count":
            controls["exposure"] = "exposure"
        if self.kind == "ordinal":
            controls |= {name: name for name in ("order", "utilities")}
        if self.fixed:
            controls["adjust_for"] = "confounders"
        else:
            controls |= {name: name for name in ("title", "columns", "outcome_type", "interactions", *_RULE_SETTINGS)}
            controls |= dict.fromkeys(("markers", "categorical", "adjust_for"), "markers")
            controls |= dict.fromkeys(("method", "options"), method)
            controls |= {f"options.{each.name}": each.field for each in options_by_method().get(self.method, [])}
        self.form.refuse(error, controls.get(error.field or "", WHOLE_FORM))

    def _treatment_fields(self, outcome: str) -> dict[str, Any]:
        form, treatment = self.form, self._column("treatment", "Choose the column that holds each patient's arm.")
        fields: dict[str, Any] = {
            "treatment": treatment,
            "control": form.one(f"control.{treatment}"),
            "outcome_is": form.one("outcome_is"),
            "outcome_type": OUTCOME_TYPES.get(self.kind),
            "adjust_for": [*form.all("adjust_for"), *form.lines("confounders")],
        }
        self._require("control", fields["control"] or not treatment, "Say which arm is the control.")
        self._require("outcome_is", fields["outcome_is"], "Say whether the outcome is bad or good.")
        if self.kind == "time":
            fields["time"] = self._column("time", "Choose the column that holds the follow-up time.")
            fields |= {"horizon": form.one("horizon"), "censored": self.chosen("censored", outcome) or None}
            self._require("horizon", fields["horizon"], "Give the time up to which the outcome is judged.")
            if not self.fixed:
                fields["measure"] = form.one("measure", "risk")
        if self.kind == "count":
            fields["exposure"] = form.one("exposure") or None
            if self.fixed and self.fixed.exposure:
                self._column("exposure", "Choose the column that holds how long each patient was observed.")
        if self.kind == "ordinal":
            fields |= {"order": form.lines("order") or None, "utilities": form.lines("utilities") or None}
        if form.one("all_shown"):
            # Without JavaScript every question shows, so an answer that would be ignored is a mistake.
            timed = self.kind == "time" or not (form.one("time") or form.one("horizon"))
            self._require("outcome_type", timed, "Choose time to an event, or clear the follow-up time and horizon.")
            counted = self.kind == "count" or not form.one("exposure")
            self._require("outcome_type", counted, "Choose a count, or clear the exposure column.")
            ordered = self.kind == "ordinal" or not (form.one("order") or form.one("utilities"))
            self._require("outcome_type", ordered, "Choose ordered levels, or clear the levels and their utilities.")
            given = form.one("assignment") == "given" or not form.one("propensity")
            self._require("assignment", given, "Choose a known chance of each arm, or clear the chance.")
        if assignment := form.one("assignment"):
            fields["propensity"] = "estimate" if assignment == "estimate" else form.one("propensity")
            self._require("propensity", fields["propensity"], "Give the chance, or the column that holds it.")
        return fields

    def _markers(self, fields: Mapping[str, Any]) -> list[str]:
        """The ticked markers, then the named ones. A pattern skips columns with another role or no use."""
        markers = list(self.form.all("markers"))
        taken = {fields.get(role) for role in ("treatment", "outcome", "time", "exposure", "id", "propensity")}
        taken |= {*fields["where"], *fields.get("adjust_for", ())}
        for line in self.form.lines("named"):
            if line in self.by_name or "*" not in line:
                markers.append(line)
                continue
            matched = [name for name in self.menus["usable"] if name not in taken and _matches(line, name)]
            self._require("markers", matched, f"No usable column matches {quoted([line])}.")
            markers += matched
        return list(dict.fromkeys(markers))

    def _column(self, field: str, prompt: str) -> str:
        name = self.form.one(field)
        self._require(field, name, prompt)
        self._require(field, name in self.by_name, f"The file has no column {quoted([name])}.")
        return name if name in self.by_name else ""

    def _require(self, field: str, answered: object, prompt: str) -> None:
        if not answered:
            self.form.errors.setdefault(field, prompt)


def _matches(pattern: str, name: str) -> bool:
    # Only the star is special: names such as "dose[1]" or "smoker?" mean themselves.
    return fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))


def filled_from(spec: Spec, columns: Sequence[Column], *, validating: bool = False) -> Form:
    """A form that holds an earlier spec, as far as this file has its columns. The direction is always asked afresh."""
    view, fields = SpecForm(Form(), columns), spec.model_dump(mode="json")
    values = view.form.values

    def pick(field: str, name: str, wanted: Sequence[str]) -> None:
        levels, keys = view.levels(name), {key(value) for value in wanted}
        values[f"{field}.{name}"] = [level for level in levels if key(level) in keys] if levels else [as_text(wanted)]

    for field in ("treatment", "outcome", "time", "exposure", *(() if validating else ("id",))):
        values[field] = [fields[field]] if fields.get(field) in view.by_name else []
    for field in ("missing",) if validating else CONDITIONS:
        values[field] = [name for name in fields[field] if name in view.by_name]
        for name in values[field]:
            # The form has no box for a range or a blank, so it asks again and does not select other rows in silence.
            wanted = fields[field][name]
            if isinstance(wanted, list) and None not in wanted:
                pick(field, name, wanted)
    for field in ("event", "censored"):
        pick(field, spec.outcome, fields.get(field) or [])
    if isinstance(spec, TreatmentSpec):
        pick("control", spec.treatment, [spec.control])
        values["horizon"] = [f"{spec.horizon:.15g}"] if spec.horizon else []
        kinds = {name: kind for kind, name in OUTCOME_TYPES.items()}
        values["outcome_type"] = ["time" if spec.time else kinds.get(spec.outcome_type or "", "event")]
        values["order"] = ["\n".join(spec.order or ())]
        values["utilities"] = ["\n".join(f"{utility:.15g}" for utility in spec.utilities or ())]
    if not validating:
        values |= _fitting_choices(spec, fields) | boxes_of(spec.columns, view.by_name) | {"title": [spec.title or ""]}
    return view.form


def _fitting_choices(spec: Spec, fields: Mapping[str, Any]) -> dict[str, list[str]]:
    values = {name: [as_text(fields[name])] for name in ("measure", *_RULE_SETTINGS) if name in fields}
    values |= {name: fields.get(name, []) for name in ("categorical", "adjust_for")}
    values |= {"markers": spec.markers[:MOST_LISTED], "named": ["\n".join(spec.markers[MOST_LISTED:])]}
    values["interactions"] = [", ".join(":".join(pair) for pair in spec.interactions)]
    defaults = (METHODS | DIAGNOSTIC_METHODS)[spec.method].options().model_dump(mode="json")
    for name, value in fields["options"].items():
        if value != defaults.get(name):
            values[f"options.{spec.method}.{name}"] = [as_text(value)]
    if not isinstance(spec, TreatmentSpec):
        return values | {"purpose": ["score"], "score_method": [spec.method], "score_evaluation": [spec.evaluation]}
    if spec.propensity == "estimate":
        values["assignment"] = ["estimate"]
    elif spec.propensity is not None:
        given = json.dumps(spec.propensity) if isinstance(spec.propensity, dict) else str(spec.propensity)
        values |= {"assignment": ["given"], "propensity": [given]}
    return values | {"method": [spec.method]}
