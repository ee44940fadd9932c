"""The fit spec: one set of types for JSON bodies, forms and Python keywords."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, ValidationError, model_validator
lazy import numpy as np
lazy import pandas as pd

from rxrule.errors import InputError
from rxrule.trial.cells import key, label

DEFAULT_METHOD = "auto"
LONGEST_LABEL = 200


def _as_label(value: Any) -> Any:
    return label(value) if isinstance(value, str | int | float | np.generic) else value


def _as_list(value: Any) -> Any:
    """One value, comma-separated text or JSON text, as a list."""
    if isinstance(value, pd.Index | pd.Series | np.ndarray):
        return value.tolist()
    if isinstance(value, str):
        return json.loads(value) if value.lstrip().startswith("[") else [part for part in value.split(",") if part]
    return [value] if isinstance(value, int | float | np.generic) else value


def _as_labels(value: Any) -> Any:
    """A comma that is followed by a space and a word belongs to its label, as in "Dead, other cause"."""
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [part for part in re.split(r",(?! +[^\d\s-])", value) if part]
    return _as_list(value)


def _as_codes(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | np.generic) else _as_list(value)


def _as_pairs(value: Any) -> Any:
    """Pairs may also be written `a:b`, as in R."""
    pairs = _as_list(value)
    if not isinstance(pairs, list | tuple):
        return pairs
    pairs = [pair.split(":") if isinstance(pair, str) else pair for pair in pairs]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError('each entry is a pair of markers, written "a:b" or ["a", "b"]')
    return pairs


def _as_mapping(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value


def _as_subgroups(value: Any) -> Any:
    """Columns with no cuts may also be given as a list."""
    value = _as_mapping(value)
    if isinstance(value, dict):
        return {name: None if cuts is None else _as_list(cuts) for name, cuts in value.items()}
    names = _as_list(value)
    return dict.fromkeys(map(str, names)) if isinstance(names, list | tuple) else names


def _as_name(value: Any) -> Any:
    return str(value).strip() if isinstance(value, str | int) else value


Name = Annotated[str, BeforeValidator(_as_name), Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Label = Annotated[str, BeforeValidator(_as_label)]
Labels = Annotated[list[Label], Field(min_length=1), BeforeValidator(_as_labels)]
Codes = Annotated[dict[Name, Annotated[list[Label], BeforeValidator(_as_codes)]], BeforeValidator(_as_mapping)]
Range = Annotated[dict[Literal[">", ">=", "<", "<="], float], Field(min_length=1)]
# None stands for a blank cell.
Wanted = Annotated[list[Label | None], BeforeValidator(lambda value: [None] if value is None else _as_codes(value))]
Condition = Annotated[
    Annotated[Range, Tag("range")] | Annotated[Wanted, Tag("values")],
    Discriminator(lambda value: "range" if isinstance(value, dict) else "values"),
]
Follow = Literal["evidence", "rule"]
NumberOrColumn = Annotated[float | Name, Field(union_mode="left_to_right")]


class ColumnSpec(BaseModel):
    """What a column is, where its cells cannot say."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    label: str | None = Field(None, min_length=1, max_length=LONGEST_LABEL, description="Its name for people.")
    unit: str | None = Field(None, min_length=1, max_length=50)
    type: Literal["number", "category"] | None = None
    values: dict[Label, str] | None = Field(None, description="`{code: words}`, in their order. For display only.")
    limits: tuple[float, float] | None = Field(None, description="What is possible, at fit and for a new patient.")

    @model_validator(mode="after")
    def _limits_make_sense(self) -> Self:
        if self.limits and not self.limits[0] < self.limits[1]:
            raise ValueError("`limits` are [low, high], with the lower first")
        if self.limits and self.type == "category":
            raise ValueError("a category has no `limits`")
        return self


class HarmSpec(BaseModel):
    """A second, bad outcome, which a patient has or has not."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    outcome: Name = Field(description="Its column.")
    event: Labels | None = Field(None, description="The values that are the harm. Optional for 0/1 or yes/no.")
    weight: float = Field(ge=0, le=1e100, description="What one such event costs, in the units of `benefit`.")

    @model_validator(mode="before")
    @classmethod
    def _has_its_parts(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not {"outcome", "weight"} <= given.keys() <= cls.model_fields.keys():
            raise ValueError('give `outcome`, `weight` and perhaps `event`, as in {"outcome": "bleed", "weight": 1}')
        return given


class BaseSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    title: str | None = Field(None, max_length=200, description="The trial's name, for pages, reports and cards.")
    columns: Annotated[dict[Name, ColumnSpec], BeforeValidator(_as_mapping)] = Field(
        {}, description="`{column: {label, unit, type, values, limits}}`: the data dictionary."
    )
    outcome: Name = Field(description="The outcome column.")
    event: Labels | None = Field(
        None, description="The values of `outcome` that are the event. Optional for 0/1, true/false or yes/no."
    )
    markers: Names = Field(min_length=1, description="The baseline columns to use.")
    categorical: Names = Field([], description="Columns whose numbers are codes for categories.")
    interactions: Annotated[list[tuple[Name, Name]], BeforeValidator(_as_pairs)] = Field(
        [], description="Pairs of markers whose product is added."
    )
    where: Annotated[dict[Name, Condition], BeforeValidator(_as_mapping)] = Field(
        {},
        description='The rows to use: `{column: [values]}`, with null for a blank, or `{column: {">=": 65, "<": 80}}`.',
    )
    missing: Codes = Field({}, description='`{column: [codes]}`: the data\'s own codes for "unknown".')
    id: Name | None = Field(None, description="The patient column. A repeated patient is refused.")
    options: Annotated[dict[str, Any], BeforeValidator(_as_mapping)] = Field({}, description="The method's options.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same data, spec and seed give the same model.")

    def baseline_columns(self) -> list[str]:
        return self.markers

    def roles(self) -> dict[str, list[str]]:
        """The columns that each field names, for the fields that cannot share a column."""
        return {"outcome": [self.outcome], "id": [self.id] if self.id else [], "markers": self.markers}

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        role_of: dict[str, str] = {}
        for role, names in self.roles().items():
            for name in names:
                if name in role_of:
                    place = "twice" if role_of[name] == role else f"and under `{role_of[name]}`"
                    message = f'Column "{name}" is named under `{role}` {place}. Name it once.'
                    raise InputError(message, field=role, column=name)
                role_of[name] = role
        for field, names, allowed in (
            ("categorical", self.categorical, set(self.baseline_columns())),
            ("interactions", [name for pair in self.interactions for name in pair], set(self.markers)),
        ):
            for name in names:
                if name not in allowed and name.casefold() not in map(str.casefold, allowed):
                    message = f'`{field}` names "{name}", which is not a marker. Add it to `markers`, or remove it.'
                    raise InputError(message, field=field, column=name)
        for name in self.categorical:
            if (column := self.columns.get(name)) and (column.type == "number" or column.limits):
                message = f'Column "{name}" is a number under `columns`, but is named under `categorical`. Choose one.'
                raise InputError(message, field="categorical", column=name)
        return self


class TreatmentSpec(BaseSpec):
    """How to fit a treatment rule."""

    treatment: Name = Field(description="The arm column.")
    control: Label = Field(description="The control arm's label.")
    outcome_is: Literal["bad", "good"] = Field(description="Whether the event, or more of the outcome, is bad or good.")
    outcome_type: Literal["continuous", "count", "ordinal"] | None = Field(
        None,
        description="`count` for a number of events, `ordinal` for ordered levels. `continuous` confirms that an "
        "outcome with only a few distinct numbers is a measurement, not a code.",
    )
    exposure: Name | None = Field(None, description="For a count, the column of how long each patient was observed.")
    order: Labels | None = Field(None, max_length=100, description="An ordinal outcome's levels, from least to most.")
    utilities: Annotated[list[Annotated[float, Field(ge=-1e100, le=1e100)]] | None, BeforeValidator(_as_list)] = Field(
        None, description="What each level of `order` is worth; more is better. Left out, its rank is used."
    )
    time: Name | None = Field(None, description="The follow-up time column, for a time-to-event outcome.")
    horizon: float | None = Field(None, gt=0, description="The time up to which the outcome is judged.")
    measure: Literal["risk", "restricted_mean"] = Field(
        "risk", description="The risk of the event by `horizon`, or the mean time without it up to then."
    )
    censored: Annotated[list[Label], BeforeValidator(_as_labels)] | None = Field(
        None,
        description="The values of `outcome` that are censoring, or `[]` for none. Any other is a competing event.",
    )
    competing: Literal["bad", "neutral"] | None = Field(
        None, description="`bad`: a competing event counts with the event. `neutral`: that patient never has the event."
    )
    cluster: Name | None = Field(
        None,
        description="The column whose rows go together, such as a clinic randomised whole, or a patient's two eyes.",
    )
    independent: bool = Field(
        False, description="Vouches that the rows are separate patients, where a check doubts it."
    )
    strata: Names = Field([], description="The columns within which patients were randomised: centre, period, trial.")
    weights: Name | None = Field(
        None, description="A column of sampling weights, as in a case-control or survey sample."
    )
    subgroups: Annotated[dict[Name, list[float] | None], BeforeValidator(_as_subgroups)] = Field(
        {},
        description="Baseline columns, named in advance, for a table of effects. Numbers are cut in thirds, or as in "
        "`{column: [cuts]}`.",
    )
    adjust_for: Names = Field([], description="Further baseline columns for adjustment; never asked of a new patient.")
    method: str = Field(DEFAULT_METHOD, description="How the rule is fitted.")
    threshold: Annotated[float | dict[Label, float], BeforeValidator(_as_mapping)] = Field(
        0.0,
        description="Treat only where the benefit exceeds this, in the units of `benefit`. Also `{arm: number}`.",
    )
    budget: float | None = Field(
        None, gt=0, le=1, description="The largest share of patients who may be given an arm other than control."
    )
    harm: Annotated[HarmSpec | None, BeforeValidator(_as_mapping)] = Field(
        None,
        description="`{outcome, event, weight}`: a second, bad outcome, and what one such event costs in the units of "
        "`benefit`.",
    )
    follow: Follow = Field(
        "evidence",
        description="`evidence` recommends the best single arm unless the rule is the better bet; `rule` always "
        "recommends the rule's own choice.",
    )
    propensity: Annotated[NumberOrColumn | dict[Label, NumberOrColumn] | None, BeforeValidator(_as_mapping)] = Field(
        None,
        description="The probability of the non-control arm as a number or a column, `{arm: number or column}`, or "
        "`estimate`. Left out, randomisation is assumed.",
    )
    evaluation: Literal["cross_fit", "bootstrap", "double_bootstrap", "none"] = Field(
        "cross_fit", description="The bootstraps add the paper's analysis to the cross-fit."
    )
    repeats: int = Field(8, ge=2, le=100, description="The most repeats of the cross-fit. Large trials need fewer.")
    resamples: int = Field(200, ge=20, le=5000, description="Bootstrap resamples.")
    inner_resamples: int = Field(50, ge=5, le=500, description="Resamples of each resample, for `double_bootstrap`.")

    def baseline_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.markers, *self.adjust_for]))

    def roles(self) -> dict[str, list[str]]:
        return {
            "treatment": [self.treatment],
            "time": [self.time] if self.time else [],
            "exposure": [self.exposure] if self.exposure else [],
            **super().roles(),
            # One column may hold both outcomes, as different events.
            "harm": [self.harm.outcome] if self.harm and (self.time or self.harm.outcome != self.outcome) else [],
            "adjust_for": self.baseline_columns()[len(set(self.markers)) :],
        }

    def threshold_of(self, arm: str) -> float:
        """For an arm other than control. One that `threshold` does not name has none."""
        if not isinstance(self.threshold, dict):
            return self.threshold
        return next((number for name, number in self.threshold.items() if key(name) == key(arm)), 0.0)

    def thresholds(self, arms: Iterable[str]) -> list[float]:
        """For each of the `arms`, of which control is the first."""
        return [0.0, *map(self.threshold_of, [*arms][1:])]

    def for_harm(self) -> Self:
        """The same trial, with the harm as its outcome."""
        assert self.harm is not None
        unset = dict.fromkeys(
            ("outcome_type", "exposure", "order", "utilities", "time", "horizon", "competing", "harm")
        )
        own = {"outcome": self.harm.outcome, "event": self.harm.event, "outcome_is": "bad", "measure": "risk"}
        return self.model_copy(update=unset | own)

    @model_validator(mode="after")
    def _design_fields_agree(self) -> Self:
        if self.subgroups and self.evaluation == "none":
            raise InputError("`subgroups` come from the evaluation. Leave out `evaluation`.", field="evaluation")
        if self.cluster and self.independent:
            raise InputError("Rows with a `cluster` are not `independent`. Remove one of the two.", field="independent")
        named: dict[str, list[str | None]] = {
            "cluster": [self.cluster],
            "strata": [*self.strata],
            "weights": [self.weights],
            "subgroups": [*self.subgroups],
        }
        for field, names in named.items():
            for name in {self.treatment, self.outcome, self.time}.intersection(filter(None, names)):
                message = f'`{field}` names "{name}", which is the arm, the outcome or its time. Name another column.'
                raise InputError(message, field=field, column=name)
        return self

    @model_validator(mode="after")
    def _time_fields_go_together(self) -> Self:
        if self.time and self.outcome_type == "count":
            raise InputError("A count has no `time`. Name its follow-up column under `exposure`.", field="exposure")
        if self.time and self.horizon is None:
            raise InputError("`time` needs a `horizon`: the time up to which the outcome is judged.", field="horizon")
        if self.time and self.event is None:
            message = "`time` needs `event`: trials code the event as 1 or as 0, so it is never guessed."
            raise InputError(message, field="event")
        if not self.time and (self.horizon or self.censored or self.measure != "risk"):
            raise InputError("`horizon`, `measure` and `censored` need `time`, the follow-up column.", field="time")
        return self

    @model_validator(mode="after")
    def _fields_suit_the_outcome_type(self) -> Self:
        if self.outcome_type and self.event:
            kind = f"{'An' if self.outcome_type == 'ordinal' else 'A'} {self.outcome_type} outcome"
            raise InputError(f"{kind} has no `event`. Remove it, or `outcome_type`.", field="event")
        for name, kind in (("exposure", "count"), ("order", "ordinal"), ("utilities", "ordinal")):
            if getattr(self, name) is not None and self.outcome_type != kind:
                raise InputError(f"`{name}` needs `outcome_type` to be `{kind}`.", field="outcome_type")
        return self


def explain(error: ValidationError, kind: type[BaseModel], within: str = "") -> InputError:
    """Pydantic's complaints as one message that names the fields."""
    sentences, fields = [], []
    for problem in error.errors()[:5]:
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            return cause
        name = str(problem["loc"][0]) if problem["loc"] else ""
        field = ".".join(filter(None, [within, name]))
        fields.append(field)
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(name.lower(), kind.model_fields, 1, cutoff=0.8)
            hint = f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(kind.model_fields) or 'none'}."
            sentences.append(f"`{field}` is not known. {hint}")
        elif problem["type"] == "missing" and len(problem["loc"]) == 1:
            meaning = kind.model_fields[name].description or "give it."
            sentences.append(f"`{field}` is required: {meaning[0].lower()}{meaning[1:]}")
        else:
            sentences.append(f"`{field}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.")
    return InputError(" ".join(dict.fromkeys(sentences)), field=fields[0])
