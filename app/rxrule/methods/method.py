"""What a method is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.references import Paper
from rxrule.outcomes.link import LINKS, Link
from rxrule.rules.rule import Rule

# Is told the share of the work that is done.
Progress = Callable[[float], None]


class Options(BaseModel):
    """A method's options. Field descriptions and bounds appear in OpenAPI."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Fitted:
    rule: Rule
    # JSON-ready facts about the fit, such as a tuned penalty. Never anything per patient.
    details: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # Whether patients' intervals have been shown to cover for a fit of this kind.
    intervals: bool = False
    # The rule's prediction for the trial's own patients, where fitting has given it already.
    predicted: Floats | None = None
    # From `fit_final`: the rule as it would be without each fold, or None where that takes a real refit.
    without_fold: Sequence[Rule | None] = ()


@dataclass(frozen=True)
class Method[MethodOptions: Options]:
    """All that rxrule knows of a method. A new one is a file that defines its `METHOD`, and a line in the registry."""

    options: type[MethodOptions]
    # (trial, options, seed). Deterministic, safe to call from several threads, and never fails on a resample.
    fit: Callable[[Trial, MethodOptions, int], Fitted]
    # Further details that are too costly to compute in every resample.
    describe: Callable[[Trial, MethodOptions, Fitted], dict[str, Any]] | None = None
    _: KW_ONLY
    # (trial, options, seed, fold, progress). In place of `fit` for the rule that is stored, where a method can use more
    # time. `fold` is repeats by patients: the folds, numbered across repeats, for which `without_fold` is wanted.
    fit_final: Callable[[Trial, MethodOptions, int, Ints, Progress], Fitted] | None = None
    # Completes the report's "The rule was fitted by". `{regression}` and `{scale}` are filled in from the link.
    fitted_by: str
    # The papers that `fitted_by` and `remarks` cite.
    references: tuple[Paper, ...] = ()
    # (a stored model's options, its details) -> further sentences for the report.
    remarks: Callable[[Mapping[str, Any], Mapping[str, Any]], Sequence[str]] = lambda options, details: ()
    # The kinds of outcome that it can fit.
    links: tuple[Link, ...] = LINKS
    many_arms: bool = True
    # False where the rule gives only a choice, so that there is no benefit to weigh a harm against.
    gives_benefit: bool = True
    # For a rule that asks only what changes the arm. It is grown once, on the outcome net of any harm and within any
    # budget, and this then gives the same questions a trial's own expected outcomes.
    with_outcomes_of: Callable[[Rule, Trial], Rule] | None = None
    # Options that reach kernels which the defaults do not, so that start-up compiles those too.
    warm_up: tuple[dict[str, Any], ...] = ()
    # With fewer patients × markers than this its refits are mostly Python, and are slower on two threads than on one.
    fewest_cells_to_share: int = 0
