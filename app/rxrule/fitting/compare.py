"""Models fitted to the same patients, side by side: Tables 4 and 5 of Kang et al. (2014), with paired differences."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pydantic import Field

from rxrule.cohort.sampling import Sampling
from rxrule.decision.budget import arms_for_all
from rxrule.decision.evidence import Verdict
from rxrule.errors import InputError
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.estimates import Estimate, Result, percentile_interval
from rxrule.evaluation.held_out import HeldOut
from rxrule.model.card import Card


class Entrant(NamedTuple):
    card: Card
    held_out: HeldOut


class Row(Result):
    """One model's entries in Table 4. All models are valued on the same scores, so that their figures subtract."""

    verdict: Verdict
    share: dict[str, float]
    value: Estimate | None = None
    net_value: Estimate | None = None
    gain: dict[str, Estimate] | None = None
    apparent_theta: float | None
    theta: Estimate | None
    theta_corrected: Estimate | None


class Pair(Result):
    """Differences are first minus second: positive favours the first."""

    first: str
    second: str
    gain: Estimate | None = Field(
        description="The difference of their values, net of `threshold` and `harm`; null unless both were evaluated."
    )
    theta: Estimate | None = Field(description="Null unless both were bootstrapped with the same seed.")
    theta_corrected: Estimate | None
    agreement: float
    recommended: dict[str, dict[str, int]] = Field(
        description="Table 5: patients by the first's arm, then the second's."
    )


class Comparison(Result):
    models: dict[str, Row]
    pairs: list[Pair]


def compare(entrants: Mapping[str, Entrant]) -> Comparison:
    models = {name: entrant.held_out for name, entrant in entrants.items()}
    if len(models) < 2:
        raise InputError("Name at least two different models to compare.", field="models")
    for first, second in combinations(models, 2):
        if (models[first].patients, models[first].arms) != (models[second].patients, models[second].arms):
            raise InputError(
                f'Models "{first}" and "{second}" differ in their patients, arms, outcome, threshold, harm, design or '
                "propensity model, so they cannot be paired. Refit one to match (`adjust_for` can even out an "
                "estimated propensity's columns), or validate both on a second trial.",
                field="models",
            )
    contest = _shared_contest(list(entrants.values()))
    rows = {name: _row(entrant, contest) for name, entrant in entrants.items()}
    return Comparison(models=rows, pairs=[_pair(*names, models, rows, contest) for names in combinations(models, 2)])


def _shared_contest(entrants: list[Entrant]) -> Contest | None:
    """On the mean of the models' scores, which differ if their markers, seeds or outcome models do."""
    scores = [entrant.held_out.scores for entrant in entrants if len(entrant.held_out.scores)]
    if not scores:
        return None
    card, repeats = entrants[0].card, min(map(len, scores))
    scale = card.data.outcome
    cost = scale.cost(card.spec.thresholds(card.data.arms))
    mean = np.sum([own[:repeats] for own in scores], axis=0) / len(scores)
    mean = mean / scale.unit + cost
    sampling = entrants[0].held_out.sampling or Sampling.independent(mean.shape[1])
    loss = next((entrant.held_out.loss for entrant in entrants if entrant.held_out.loss), None)
    contest = Contest.of(mean, card.data, cost, sampling, loss)
    if card.spec.harm is None:
        return contest
    harms = [each.harm_scores[:repeats] for _, each in entrants if each.harm_scores is not None]
    loss = next((each.harm_loss for _, each in entrants if each.harm_loss), None)
    return contest.with_harm(np.mean(harms, axis=0), card.data, card.spec.harm.weight, loss)


def _row(entrant: Entrant, contest: Contest | None) -> Row:
    evaluation, held_out = entrant.card.evaluation, entrant.held_out
    assert evaluation is not None
    row = Row(
        verdict=evaluation.verdict,
        share=evaluation.share,
        apparent_theta=evaluation.apparent.theta,
        theta=evaluation.bootstrap.theta if evaluation.bootstrap else None,
        theta_corrected=evaluation.bootstrap.theta_corrected if evaluation.bootstrap else None,
    )
    if contest is None or not len(held_out.choice):
        return row
    choice = held_out.choice[: len(contest.scores)]
    contest = replace(contest, small_folds=held_out.small_folds, rationed=bool(entrant.card.spec.budget))
    value, net_value = contest.worth(choice)
    allowed = arms_for_all(len(held_out.arms), entrant.card.spec.budget)
    gain = {held_out.arms[arm]: contest.gain(choice, arm) for arm in allowed}
    charged = contest.cost.any() or contest.harm is not None
    return row.model_copy(update={"value": value, "net_value": net_value if charged else None, "gain": gain})


def _pair(
    first: str, second: str, models: Mapping[str, HeldOut], rows: Mapping[str, Row], contest: Contest | None
) -> Pair:
    one, other = models[first], models[second]
    arms, gain = one.arms, None
    if contest is not None and len(one.choice) and len(other.choice):
        contest = replace(contest, small_folds=max(one.small_folds, other.small_folds))
        gain = contest.gain(one.choice[: len(contest.scores)], other.choice[: len(contest.scores)])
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
