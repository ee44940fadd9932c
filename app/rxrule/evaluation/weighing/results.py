"""The `budget`, `harm` and `decision_curve` of an evaluation."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Design
from rxrule.decision.budget import arms_for_all, budgets_shown, leads, less_cut_off
from rxrule.decision.choices import Choices
from rxrule.decision.decision import choose
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import TIE

# The decision curve takes at most this many round steps, up to where the rule treats this share of the patients.
MOST_STEPS, LEAST_TREATED = 8, 0.02


class BudgetPoint(Result):
    """Held out, and net of any `threshold` and `harm`."""

    budget: float
    share_treated: float
    gain: Estimate = Field(description="Over giving everyone control.")
    gain_over_random: Estimate = Field(description="Over giving the same arms, to the same shares, at random.")


class Budget(BudgetPoint):
    curve: list[BudgetPoint] = Field(description="The same rule under other budgets.")


class Ties(Result):
    """What becomes of the patients who gain alike where the budget runs out."""

    by_outlook: bool = Field(description="Whether the rule parts them, treating those with the worst outlook first.")
    places_left: float = Field(description="The share of all patients that the budget could still treat, by lot.")
    tied: float = Field(description="The share who would draw for those places. The rule gives them control.")


class Harm(Result):
    value: Estimate = Field(description="The risk of the harm under the rule.")
    value_by_arm: dict[str, Estimate] = Field(description="The same if everyone got that arm.")
    added: dict[str, Estimate] = Field(description="Each arm's risk less control's.")


class ThresholdPoint(Result):
    """What a reader with another threshold would gain, as in Vickers, Kattan and Sargent (2007)."""

    threshold: float = Field(description="Where the arms' differ, the lowest; the others stay as far above it.")
    share_treated: float
    gain: dict[str, Estimate] = Field(description="Over giving everyone that arm, net of this threshold.")


def within_budget(design: Design, contest: Contest, choices: Choices | None) -> Budget | None:
    if design.budget is None or choices is None:
        return None

    def point(budget: float, choice: Ints) -> BudgetPoint:
        gains = {"gain": contest.gain(choice, 0), "gain_over_random": contest.gain_over_random(choice)}
        return BudgetPoint(budget=budget, share_treated=_share_treated(contest, choice), **gains)

    budgets = budgets_shown(design.budget).tolist()
    curve = [point(budget, choices.arms(choices.cut_offs[..., place])) for place, budget in enumerate(budgets)]
    return Budget(**dict(curve[budgets.index(design.budget)]), curve=curve)


def harm_done(design: Design, contest: Contest, choice: Ints) -> Harm | None:
    if (harm := contest.harm) is None:
        return None
    return Harm(
        value=replace(harm, small_folds=contest.small_folds, rationed=contest.rationed).worth(choice).value,
        value_by_arm={name: harm.worth(arm).value for arm, name in enumerate(design.arms)},
        added={name: harm.gain(0, arm) for arm, name in enumerate(design.arms) if arm},
    )


def decision_curve(design: Design, contest: Contest, sample: OutOfSample) -> list[ThresholdPoint]:
    """Each fold's predictions are held against every threshold, with no refit. A rule with none keeps its choices."""
    choices, own_choice = sample.choices, sample.choice
    net = sample.utility if choices is None else choices.net
    own, unit, treats = float(contest.cost[1:].min()), design.scale.unit, np.arange(len(design.arms)) > 0
    lead = leads(net) if sample.gives_outcomes else 2 * leads(contest.net_scores.mean(axis=(0, 1)))
    widest = max(float(np.quantile(lead, 1 - LEAST_TREATED)) + own, 2 * own, 0.01) * unit

    def point(threshold: float) -> ThresholdPoint:
        more = threshold / unit - own
        if not sample.gives_outcomes or abs(more) < TIE:
            choice = own_choice
        elif choices is not None and design.budget:
            # The budget binds until the threshold has risen by as much as the cut-off.
            choice = choices.arms(np.maximum(choices.cut_off, more))
        else:
            choice = choose(less_cut_off(net, more))
        charged = replace(contest, cost=contest.cost + more * treats)
        gain = {design.arms[arm]: charged.gain(choice, arm) for arm in arms_for_all(len(treats), design.budget)}
        return ThresholdPoint(threshold=threshold, share_treated=_share_treated(contest, choice), gain=gain)

    thresholds = np.append(_round_steps(min(widest, design.scale.family.largest_difference)), own * unit)
    # Under a budget, a lower threshold than the rule's own would need cut-offs that no fold has set.
    thresholds = thresholds[thresholds >= own * unit] if design.budget else thresholds
    return [point(threshold) for threshold in sorted({float(f"{each:.10g}") for each in thresholds})]


def _round_steps(end: float) -> Floats:
    steps = 10 ** np.floor(np.log10(end / MOST_STEPS)) * np.array([1, 2, 5, 10])
    step = steps[steps * MOST_STEPS >= end * (1 - 1e-6)][0]
    return np.asarray(step * np.arange(np.ceil(end / step - 1e-6) + 1))


def _share_treated(contest: Contest, choice: Ints) -> float:
    return float(contest.sampling.mean((choice > 0).astype(float)).mean())
