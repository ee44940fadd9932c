"""Models fitted to the same patients, side by side: Tables 4 and 5 of Kang et al. (2014), with paired differences."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from pydantic import Field

from rxrule.cohort.sampling import Sampling
from rxrule.errors import InputError
from rxrule.evaluation.estimates import Estimate, Result, mean_of, percentile_interval
from rxrule.evaluation.held_out import HeldOut, Row
from rxrule.evaluation.policy import chosen


class Pair(Result):
    """Differences are first minus second: positive favours the first."""

    first: str
    second: str
    gain: Estimate | None = Field(description="Cross-fitted and net of `threshold`; null unless both were evaluated.")
    theta: Estimate | None = Field(description="Null unless both were bootstrapped with the same seed.")
    theta_corrected: Estimate | None
    agreement: float
    recommended: dict[str, dict[str, int]] = Field(
        description="Table 5: patients by the first's arm, then the second's."
    )


class Comparison(Result):
    models: dict[str, Row]
    pairs: list[Pair]


def compare(models: Mapping[str, HeldOut]) -> Comparison:
    if len(models) < 2:
        raise InputError("Name at least two different models to compare.", field="models")
    for first, second in combinations(models, 2):
        if (models[first].patients, models[first].arms) != (models[second].patients, models[second].arms):
            raise InputError(
                f'Models "{first}" and "{second}" differ in their patients, arms, outcome, threshold or propensity '
                "model, so they cannot be paired. Refit one to match (`adjust_for` can even out an estimated "
                "propensity's columns), or validate both on a second trial.",
                field="models",
            )
    rows = {name: Row.model_validate_json(held_out.row) for name, held_out in models.items()}
    return Comparison(models=rows, pairs=[_pair(*names, models, rows) for names in combinations(models, 2)])


def _pair(first: str, second: str, models: Mapping[str, HeldOut], rows: Mapping[str, Row]) -> Pair:
    one, other = models[first], models[second]
    arms, gain = one.arms, None
    if repeats := min(len(one.scores), len(other.scores)):
        # The scores differ only if the markers or seeds do; sharing them leaves no difference where the rules agree.
        scores = (one.scores[:repeats] + other.scores[:repeats]) / 2
        terms = chosen(scores, one.choice[:repeats]) - chosen(scores, other.choice[:repeats])
        gain = mean_of(terms, Sampling.independent(len(one.recommended)))
    resamples = min(len(one.draws), len(other.draws)) if one.seed == other.seed else 0

    def difference(place: int, mine: Estimate | None, theirs: Estimate | None) -> Estimate | None:
        if not resamples or mine is None or theirs is None:
            return None
        draws = one.draws[:resamples, place] - other.draws[:resamples, place]
        return percentile_interval(mine.estimate - theirs.estimate, draws)

    counts = np.bincount(one.recommended * len(arms) + other.recommended, minlength=len(arms) ** 2).reshape(
        len(arms), -1
    )
    return Pair(
        first=first,
        second=second,
        gain=gain,
        theta=difference(0, rows[first].theta, rows[second].theta),
        theta_corrected=difference(1, rows[first].theta_corrected, rows[second].theta_corrected),
        agreement=np.trace(counts) / counts.sum(),
        recommended={arm: dict(zip(arms, row, strict=True)) for arm, row in zip(arms, counts.tolist(), strict=True)},
    )
