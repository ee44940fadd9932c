"""The form that describes a trial: from a file's columns to its choices, and from its answers to a spec's fields.

A list of a column's values is named after that column, as in `event.status`, so that what was ticked for one column can
never be taken as an answer about another.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.errors import InputError
from rxrule.http.pages.dictionary_form import entry_in
from rxrule.http.pages.forms import WHOLE_FORM, Form
from rxrule.http.pages.options import as_text, options_by_method, options_in
from rxrule.methods.registry import METHODS
from rxrule.outcomes.continuous import MOST_CODES
from rxrule.trial.cells import quoted
from rxrule.trial.columns import Column
from rxrule.trial.formats.options import MEANINGS
from rxrule.trial.spec import DEFAULT_METHOD, TreatmentSpec

# With more columns than this, a list shows only what a search finds, and a menu becomes a box that suggests names.
MOST_LISTED = 150
# A browser slows down with many more suggestions than this. Any name can still be typed.
MOST_SUGGESTED = 2000
USABLE = ("numeric", "categorical")
# The kinds of outcome that have no event, each with the spec's name for it.
OUTCOME_TYPES = frozendict(amount="continuous", count="count", ordinal="ordinal")
CONDITIONS = ("where", "missing")
DESIGN = ("cluster", "independent", "strata", "weights", "subgroups")
_NUMBERS = ("threshold", "budget", "repeats", "resamples", "inner_resamples", "seed")
RULE_SETTINGS = ("follow", "evaluation", *_NUMBERS)
_BOUND = re.compile(r"([<>]=?)\s*([^<>]+?)[\s,;]*(?=[<>]|$)")


@dataclass
class SpecForm:
    form: Form
    columns: Sequence[Column]
    # The spec of the rule that is being validated, which settles all but how this trial is coded.
    fixed: TreatmentSpec | None = None
    # That rule's arms, control first.
    arms: Sequence[str] = ()

    default_method = DEFAULT_METHOD

    def __post_init__(self) -> None:
        # The script clears the direction when the outcome changes. Without it, the page says which column it showed.
        if self.form.one("direction_of") not in ("", self.form.one("outcome")):
            self.form.values.pop("outcome_is", None)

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

    def has_few_numbers(self, name: str, most: int = MOST_CODES) -> bool:
        column = self.by_name.get(name)
        if column is None or column.type != "numeric" or column.levels is None:
            return False
        return len(column.levels) + (column.rare_levels or 0) <= most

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
            prompt = "Say which values of the outcome are the event."
            if self.kind == "time" and not self.levels(outcome) and self.has_few_numbers(form.one("time")):
                prompt = "The outcome and time columns look swapped: the outcome says whether the event came, not when."
            self._require("event", fields["event"] or not outcome, prompt)
        for field in CONDITIONS:
            fields[field] = {name: self._condition(field, name) for name in self.conditions(field)}
            for name, values in fields[field].items():
                self._require(field, values, f"Choose values of {quoted([name])}, or clear that column.")
        if not self.diagnostic:
            fields |= self._treatment_fields(outcome)
        fields["columns"] = {name: entry_in(form, name) for name in self.conditions("columns")}
        if self.fixed:
            if self.fixed.harm:
                fields["harm"] = self._harm("Choose the column that holds the harm.") | {
                    "weight": self.fixed.harm.weight
                }
            return fields | {"extrapolate": bool(form.one("extrapolate"))}
        markers = self._markers(fields)
        self._require("markers", markers, "Tick at least one marker.")
        baseline = {*markers, *fields.get("adjust_for", ())}
        settings = ("seed",) if self.diagnostic else RULE_SETTINGS
        fields |= {name: (form.number if name in _NUMBERS else form.one)(name) for name in settings if form.one(name)}
        if self.diagnostic:
            fields["evaluation"] = form.one("score_evaluation", "cross_fit")
        else:
            fields |= self._decision_fields()
        return fields | {
            "title": form.one("title") or None,
            "markers": markers,
            "categorical": [name for name in form.all("categorical") if name in baseline],
            "interactions": form.split("interactions"),
            "method": self.method,
            "options": options_in(form, self.method),
        }

    def arm_labels(self) -> dict[str, str]:
        """This file's label for each arm of the rule that is being validated."""
        treatment = self.form.one("treatment")
        return {arm: self.form.one(f"arm{place}.{treatment}") for place, arm in enumerate(self.arms)}

    def refuse(self, error: InputError) -> None:
        """Put the error beside the control that answers for its field of the spec."""
        method = "score_method" if self.diagnostic else "method"
        controls = {name: name for name in ("treatment", "control", "outcome", "outcome_is", "id", *CONDITIONS)}
        controls |= {name: name for name in ("columns", "competing", "harm", *DESIGN, *MEANINGS)}
        controls["propensity"] = "propensity" if self.form.one("assignment") == "given" else "assignment"
        controls["event"] = "event" if self.has_event else "amounts" if self.kind == "amount" else "outcome"
        if self.kind == "time":
            controls |= {name: name for name in ("time", "horizon", "censored")}
        if self.kind == "count":
            controls["exposure"] = "exposure"
        if self.kind == "ordinal":
            controls |= {name: name for name in ("order", "utilities")}
        if self.fixed:
            controls["adjust_for"] = "confounders"
        else:
            controls |= {name: name for name in ("title", "outcome_type", "interactions", *RULE_SETTINGS)}
            controls |= dict.fromkeys(("markers", "categorical", "adjust_for"), "markers")
            controls["threshold"] = "thresholds" if self.form.one("thresholds") else "threshold"
            controls |= dict.fromkeys(("method", "options"), method)
            controls |= {f"options.{each.name}": each.field for each in options_by_method().get(self.method, [])}
        self.form.refuse(error, controls.get(error.field or "", WHOLE_FORM))

    def _treatment_fields(self, outcome: str) -> dict[str, Any]:
        form, treatment = self.form, self._column("treatment", "Choose the column that holds each patient's arm.")
        fields: dict[str, Any] = {
            "treatment": treatment,
            "control": form.one(f"{'arm0' if self.fixed else 'control'}.{treatment}"),
            "outcome_is": form.one("outcome_is"),
            "outcome_type": OUTCOME_TYPES.get(self.kind),
            "adjust_for": [*form.all("adjust_for"), *form.lines("confounders")],
            "competing": (self.has_event and form.one("competing")) or None,
            **self._design_fields(),
        }
        if self.fixed and treatment:
            self._require("control", all(self.arm_labels().values()), "Say which value stands for each arm.")
        self._require("control", fields["control"] or not treatment, "Say which arm is the control.")
        # `continuous` lifts the checks for codes among the numbers, so it is sent only when the user vouches for them.
        if self.kind == "amount" and not form.one(f"amounts.{outcome}"):
            fields["outcome_type"] = None
            self._require_amounts(outcome)
        self._require("outcome_is", fields["outcome_is"], "Say whether the outcome is bad or good.")
        if self.kind == "time":
            fields["time"] = self._column("time", "Choose the column that holds the follow-up time.")
            fields |= {"horizon": form.number("horizon"), "censored": self.chosen("censored", outcome) or None}
            if form.one("uncensored"):
                self._require("censored", not fields["censored"], "Say which values are censoring, or that nobody was.")
                fields["censored"] = []
            self._require("horizon", fields["horizon"], "Give the time up to which the outcome is judged.")
            if not self.fixed:
                fields["measure"] = form.one("measure", "risk")
        if self.kind == "count":
            fields["exposure"] = form.one("exposure") or None
            if self.fixed and self.fixed.exposure:
                self._column("exposure", "Choose the column that holds how long each patient was observed.")
        if self.kind == "ordinal":
            utilities = form.numbers("utilities", form.lines("utilities"))
            fields |= {"order": form.lines("order") or None, "utilities": utilities or None}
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
            fields["propensity"] = "estimate" if assignment == "estimate" else self._chances()
            self._require("propensity", fields["propensity"], "Give the chance, or the column that holds it.")
        return fields

    def _decision_fields(self) -> dict[str, Any]:
        form = self.form
        fields: dict[str, Any] = {}
        if typed := form.one("thresholds"):
            by_arm = _by_arm(typed)
            whole = len(by_arm) == len(typed.strip("; ").split(";")) and all(by_arm) and all(by_arm.values())
            self._require("thresholds", whole, "Name each arm once, as low dose = 0.02; high dose = 0.05.")
            # A form that was filled from an earlier fit holds a threshold of 0.0.
            alone = not form.one("threshold").strip("0.")
            self._require("thresholds", alone, "Give one threshold or one for each arm, not both.")
            fields["threshold"] = dict(zip(by_arm, form.numbers("thresholds", [*by_arm.values()]), strict=False))
        if form.one("harm") or form.one("harm_weight"):
            harm = self._harm("Choose the column that holds the harm, or clear its cost.")
            weight = form.number("harm_weight")
            self._require("harm_weight", weight, "Say what one such event costs.")
            fields["harm"] = harm | {"weight": weight}
        return fields

    def _harm(self, prompt: str) -> dict[str, Any]:
        column = self._column("harm", prompt)
        event = self.chosen("harm_event", column)
        self._require("harm_event", event or not column, "Say which values are the harm.")
        return {"outcome": column, "event": event}

    def _require_amounts(self, outcome: str) -> None:
        """Told nothing, the fit would take such a column for an event, which the user has said that it is not."""
        if outcome and (self.by_name[outcome].type == "categorical" or self.has_few_numbers(outcome, 2)):
            held = quoted(self.levels(outcome)) or "labels"
            remedy = "" if self.fixed else " Choose an event or ordered levels, or another column."
            message = f"Column {quoted([outcome])} holds only {held}, so it is not a measurement.{remedy}"
            self.form.errors["outcome" if self.fixed else "outcome_type"] = message

    def _design_fields(self) -> dict[str, Any]:
        form = self.form
        # A comma with no space after it may be a thousands mark, so it does not part two cuts.
        cuts = {name: re.split(r"[,;]?\s+|;", form.one(f"cuts.{name}")) for name in self.conditions("subgroups")}
        fields = {
            "cluster": form.one("cluster") or None,
            "independent": bool(form.one("independent")),
            "strata": self.conditions("strata"),
            "weights": form.one("weights") or None,
            "subgroups": {name: form.numbers(f"cuts.{name}", texts) or None for name, texts in cuts.items()},
        }
        if self.fixed:
            # What the rule was fitted with and this file lacks is left unsaid, so that the result warns of it.
            used: dict[str, list[str | None]] = {
                "cluster": [self.fixed.cluster],
                "weights": [self.fixed.weights],
                "strata": [*self.fixed.strata],
            }
            for field, names in used.items():
                if not fields[field] and not any(name in self.by_name for name in names):
                    del fields[field]
        return fields

    def _condition(self, field: str, name: str) -> list[str | None] | dict[str, str]:
        values = [*self.chosen(field, name), *([None] if self.form.one(f"blank.{field}.{name}") else [])]
        typed = self.form.one(f"range.{name}").replace("≥", ">=").replace("≤", "<=")
        if field != "where" or not typed:
            return values
        bounds = dict(_BOUND.findall(typed))
        whole = not _BOUND.sub("", typed) and len(bounds) == len(re.findall("[<>]", typed))
        self._require(field, whole, f"Write the range of {quoted([name])} as >= 65, < 80.")
        self._require(field, not values, f"Give values of {quoted([name])} or a range, but not both.")
        return dict(zip(bounds, self.form.numbers(field, list(bounds.values())), strict=True))

    def _chances(self) -> str | dict[str, str]:
        """One number or column, or one for each arm as in "low = 0.25; high = 0.25"."""
        text = self.form.one("propensity")
        if "=" not in text or text in self.by_name:
            return text
        return _by_arm(text)

    def _markers(self, fields: Mapping[str, Any]) -> list[str]:
        """The ticked markers, then the named ones. A pattern skips columns with another role or no use."""
        markers = list(self.form.all("markers"))
        taken = {fields.get(role) for role in ("treatment", "outcome", "time", "exposure", "id", "cluster", "weights")}
        taken.add(self.form.one("harm") if "treatment" in fields else None)
        chances = fields.get("propensity")
        taken |= set(chances.values()) if isinstance(chances, dict) else {chances}
        taken |= {*fields["where"], *fields.get("adjust_for", ()), *fields.get("strata", ())}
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


def _by_arm(text: str) -> dict[str, str]:
    pairs = [part.rpartition("=") for part in text.split(";") if part.strip()]
    return {arm.strip(): value.strip() for arm, _, value in pairs}


def _matches(pattern: str, name: str) -> bool:
    # Only the star is special: names such as "dose[1]" or "smoker?" mean themselves.
    return fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))
