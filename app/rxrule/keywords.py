"""The spec's fields as editors, type checkers and scikit-learn need them.

Do not edit: `python -m tests.python.write_keywords` writes this from the spec.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Required

from rxrule.trial.formats.options import FileOptions

# An arm, a level or a code, as the data have it.
type Label = str | float


class TreatmentKeywords(FileOptions, total=False):
    """Those of `rxrule.fit`, for a treatment rule."""

    title: str | None
    """The trial's name, for pages, reports and cards. """
    columns: Mapping[Any, Any]
    """`{column: {label, unit, type, values, limits}}`: the data dictionary. """
    outcome: Required[str]
    """The outcome column. """
    event: Iterable[Label] | Label | None
    """The values of `outcome` that are the event. Optional for 0/1, true/false or yes/no. """
    markers: Required[Iterable[str]]
    """The baseline columns to use. """
    categorical: Iterable[str]
    """Columns whose numbers are codes for categories. """
    interactions: Iterable[Iterable[str]] | Iterable[str]
    """Pairs of markers whose product is added. """
    where: Mapping[Any, Any]
    """The rows to use: `{column: [values]}`, with null for a blank, or `{column: {">=": 65, "<": 80}}`. """
    missing: Mapping[Any, Any]
    """`{column: [codes]}`: the data's own codes for "unknown". """
    id: str | None
    """The patient column. A repeated patient is refused. """
    options: Mapping[Any, Any]
    """The method's options. """
    seed: int
    """The same data, spec and seed give the same model. """
    treatment: Required[str]
    """The arm column. """
    control: Required[Label]
    """The control arm's label. """
    outcome_is: Required[Literal["bad", "good"]]
    """Whether the event, or more of the outcome, is bad or good. """
    outcome_type: Literal["continuous", "count", "ordinal"] | None
    """`count` for a number of events, `ordinal` for ordered levels. `continuous` confirms that an outcome with only
    a few distinct numbers is a measurement, not a code. """
    exposure: str | None
    """For a count, the column of how long each patient was observed. """
    order: Iterable[Label] | Label | None
    """An ordinal outcome's levels, from least to most. """
    utilities: Iterable[float] | None
    """What each level of `order` is worth; more is better. Left out, its rank is used. """
    time: str | None
    """The follow-up time column, for a time-to-event outcome. """
    horizon: float | None
    """The time up to which the outcome is judged. """
    measure: Literal["risk", "restricted_mean"]
    """The risk of the event by `horizon`, or the mean time without it up to then. """
    censored: Iterable[Label] | Label | None
    """The values of `outcome` that are censoring, or `[]` for none. Any other is a competing event. """
    competing: Literal["bad", "neutral"] | None
    """`bad`: a competing event counts with the event. `neutral`: that patient never has the event. """
    cluster: str | None
    """The column whose rows go together, such as a clinic randomised whole, or a patient's two eyes. """
    independent: bool
    """Vouches that the rows are separate patients, where a check doubts it. """
    strata: Iterable[str]
    """The columns within which patients were randomised: centre, period, trial. """
    weights: str | None
    """A column of sampling weights, as in a case-control or survey sample. """
    subgroups: Mapping[Any, Any] | Iterable[str]
    """Baseline columns, named in advance, for a table of effects. Numbers are cut in thirds, or as in `{column:
    [cuts]}`. """
    adjust_for: Iterable[str]
    """Further baseline columns for adjustment; never asked of a new patient. """
    method: str
    """How the rule is fitted. """
    threshold: float | Mapping[Any, Any]
    """Treat only where the benefit exceeds this, in the units of `benefit`. Also `{arm: number}`. """
    budget: float | None
    """The largest share of patients who may be given an arm other than control. """
    harm: Mapping[Any, Any] | None
    """`{outcome, event, weight}`: a second, bad outcome, and what one such event costs in the units of `benefit`.
    """
    follow: Literal["evidence", "rule"]
    """`evidence` recommends the best single arm unless the rule is the better bet; `rule` always recommends the
    rule's own choice. """
    propensity: float | str | Mapping[Any, Any] | None
    """The probability of the non-control arm as a number or a column, `{arm: number or column}`, or `estimate`.
    Left out, randomisation is assumed. """
    evaluation: Literal["cross_fit", "bootstrap", "double_bootstrap", "none"]
    """The bootstraps add the paper's analysis to the cross-fit. """
    repeats: int
    """The most repeats of the cross-fit. Large trials need fewer. """
    resamples: int
    """Bootstrap resamples. """
    inner_resamples: int
    """Resamples of each resample, for `double_bootstrap`. """


class DiagnosticKeywords(FileOptions, total=False):
    """Those of `rxrule.fit`, for a diagnostic score."""

    title: str | None
    """The trial's name, for pages, reports and cards. """
    columns: Mapping[Any, Any]
    """`{column: {label, unit, type, values, limits}}`: the data dictionary. """
    outcome: Required[str]
    """The outcome column. """
    event: Iterable[Label] | Label | None
    """The values of `outcome` that are the event. Optional for 0/1, true/false or yes/no. """
    markers: Required[Iterable[str]]
    """The baseline columns to use. """
    categorical: Iterable[str]
    """Columns whose numbers are codes for categories. """
    interactions: Iterable[Iterable[str]] | Iterable[str]
    """Pairs of markers whose product is added. """
    where: Mapping[Any, Any]
    """The rows to use: `{column: [values]}`, with null for a blank, or `{column: {">=": 65, "<": 80}}`. """
    missing: Mapping[Any, Any]
    """`{column: [codes]}`: the data's own codes for "unknown". """
    id: str | None
    """The patient column. A repeated patient is refused. """
    options: Mapping[Any, Any]
    """The method's options. """
    seed: int
    """The same data, spec and seed give the same model. """
    method: Required[Literal["pauc_boost", "auc_boost"]]
    """How the score is fitted. """
    evaluation: Literal["cross_fit", "none"]
    """Whether to measure held-out accuracy. """


class Changes(FileOptions, total=False):
    """`TreatmentKeywords`, with none required."""

    title: str | None
    columns: Mapping[Any, Any]
    outcome: str
    event: Iterable[Label] | Label | None
    markers: Iterable[str]
    categorical: Iterable[str]
    interactions: Iterable[Iterable[str]] | Iterable[str]
    where: Mapping[Any, Any]
    missing: Mapping[Any, Any]
    id: str | None
    options: Mapping[Any, Any]
    seed: int
    treatment: str
    control: Label
    outcome_is: Literal["bad", "good"]
    outcome_type: Literal["continuous", "count", "ordinal"] | None
    exposure: str | None
    order: Iterable[Label] | Label | None
    utilities: Iterable[float] | None
    time: str | None
    horizon: float | None
    measure: Literal["risk", "restricted_mean"]
    censored: Iterable[Label] | Label | None
    competing: Literal["bad", "neutral"] | None
    cluster: str | None
    independent: bool
    strata: Iterable[str]
    weights: str | None
    subgroups: Mapping[Any, Any] | Iterable[str]
    adjust_for: Iterable[str]
    method: str
    threshold: float | Mapping[Any, Any]
    budget: float | None
    harm: Mapping[Any, Any] | None
    follow: Literal["evidence", "rule"]
    propensity: float | str | Mapping[Any, Any] | None
    evaluation: Literal["cross_fit", "bootstrap", "double_bootstrap", "none"]
    repeats: int
    resamples: int
    inner_resamples: int


@dataclass(kw_only=True, repr=False, eq=False)
class RuleParameters:
    title: str | None = None
    columns: Mapping[Any, Any] | None = None
    outcome: str | None = None
    event: Iterable[Label] | Label | None = None
    categorical: Iterable[str] | None = None
    interactions: Iterable[Iterable[str]] | Iterable[str] | None = None
    where: Mapping[Any, Any] | None = None
    missing: Mapping[Any, Any] | None = None
    id: str | None = None
    options: Mapping[Any, Any] | None = None
    seed: int = 0
    control: Label | None = None
    outcome_is: Literal["bad", "good"] | None = None
    outcome_type: Literal["continuous", "count", "ordinal"] | None = None
    exposure: str | None = None
    order: Iterable[Label] | Label | None = None
    utilities: Iterable[float] | None = None
    time: str | None = None
    horizon: float | None = None
    measure: Literal["risk", "restricted_mean"] = "risk"
    censored: Iterable[Label] | Label | None = None
    competing: Literal["bad", "neutral"] | None = None
    cluster: str | None = None
    independent: bool = False
    strata: Iterable[str] | None = None
    weights: str | None = None
    subgroups: Mapping[Any, Any] | Iterable[str] | None = None
    adjust_for: Iterable[str] | None = None
    method: str = "auto"
    threshold: float | Mapping[Any, Any] = 0.0
    budget: float | None = None
    harm: Mapping[Any, Any] | None = None
    follow: Literal["evidence", "rule"] = "evidence"
    propensity: float | str | Mapping[Any, Any] | None = None
    evaluation: Literal["cross_fit", "bootstrap", "double_bootstrap", "none"] = "cross_fit"
    repeats: int = 8
    resamples: int = 200
    inner_resamples: int = 50
    threads: int | None = None
    extrapolate: bool = False
    allow_missing: bool = False


@dataclass(kw_only=True, repr=False, eq=False)
class ClassifierParameters:
    title: str | None = None
    columns: Mapping[Any, Any] | None = None
    outcome: str | None = None
    event: Iterable[Label] | Label | None = None
    categorical: Iterable[str] | None = None
    interactions: Iterable[Iterable[str]] | Iterable[str] | None = None
    where: Mapping[Any, Any] | None = None
    missing: Mapping[Any, Any] | None = None
    id: str | None = None
    options: Mapping[Any, Any] | None = None
    seed: int = 0
    method: Literal["pauc_boost", "auc_boost"] = "pauc_boost"
    evaluation: Literal["cross_fit", "none"] = "cross_fit"
    threads: int | None = None
    extrapolate: bool = False
    allow_missing: bool = False
