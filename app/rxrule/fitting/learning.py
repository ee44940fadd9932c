"""A method's rule, with what a `harm` or a `budget` adds to it. The fit and every refit learn them in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rxrule.cohort.encoding import Scaling
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.decision.budget import SAME_SHARE, budgets_shown, cut_offs, leads
from rxrule.decision.decision import DecidedRule, Decision, choose
from rxrule.decision.ties import WorstFirst, as_fitted, worst_first
from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Fold
from rxrule.evaluation.weighing.results import Ties
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import TIE
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.method import Fitted, Method
from rxrule.model.card import Card
from rxrule.model.model import StoredModel
from rxrule.outcomes.link import IDENTITY
from rxrule.rules.policy_tree import PolicyTree
from rxrule.rules.rule import Rule
from rxrule.trial.spec import TreatmentSpec

type Fit = Callable[[Trial], Fitted]

# Less than this share of a budget is not worth a second score, or a lottery.
NOTABLY_UNSPENT = 0.05


def check_method_weighs(spec: TreatmentSpec, method: Method[Any]) -> None:
    if spec.harm and not method.gives_benefit:
        message = f"`{spec.method}` predicts no benefit to weigh against `harm`. Choose another method, such as auto."
        raise InputError(message, field="method")


def fit_and_decide(fit: Fit, trial: Trial, method: Method[Any], folds: Sequence[Fold] = ()) -> Fitted:
    """Under a harm or a budget, each of its rules is a DecidedRule. A harm costs a second fit.

    `folds` are those for which `fit` gives a rule `without_fold`.
    """
    if trial.harm is None and trial.budget is None:
        return fit(trial)
    if method.with_outcomes_of:
        return _grown_for_the_decision(fit, trial, method.with_outcomes_of)
    fitted = fit(replace(trial, harm=None))
    harm = None if trial.harm is None else fit(trial.harm)
    warnings = [f"For the harm: {each}" for each in (harm.warnings if harm else ()) if each not in fitted.warnings]

    def without(place: int) -> Rule | None:
        rule, harm_rule = fitted.without_fold[place], harm.without_fold[place] if harm else None
        return (
            None if rule is None or (harm and not harm_rule) else decide(trial.take(folds[place][1]), rule, harm_rule)
        )

    return replace(
        fitted,
        rule=decide(trial, fitted.rule, harm.rule if harm else None),
        without_fold=list(in_threads(without, range(len(folds)), threads_for(trial.markers.size))),
        warnings=(*fitted.warnings, *warnings),
    )


class Served(NamedTuple):
    rule: Rule
    decision: Decision
    # For each of the trial's patients.
    recommended: Ints
    ties: Ties | None


def as_served(decided: DecidedRule, trial: Trial, card: Card, scaling: Scaling, values: Floats) -> Served:
    """The rule and the decision to store, given the patients' raw `values`.

    An answer treats some gaps more warily than a fit does, so the cut-off is set on what the answers will be.
    """

    def net_of(each: DecidedRule) -> Floats:
        model = StoredModel(card, scaling, each.rule, decision=each.decision)
        return model.predictor.net(values[:, : len(card.markers)])

    decided, ties = replace(decided, rule=as_fitted(decided.rule)), None
    if trial.budget is None:
        return Served(decided.rule, decided.decision, choose(net_of(decided)), ties)
    # Parting ties makes a patient give every marker, so only the model's own budget can call for it.
    decided, net = _with_cut_off(decided, trial, net_of, np.array([trial.budget]))
    left, by_outlook = _unspent(trial, net, np.array([trial.budget]))[0], isinstance(decided.rule, WorstFirst)
    net = decided.decision.within_budget(net)
    if left or by_outlook:
        tied = float(np.average(leads(net) == 0, weights=trial.sampling.weight))
        ties = Ties(by_outlook=by_outlook, places_left=left, tied=tied * bool(left))
    return Served(decided.rule, decided.decision, choose(net), ties)


def decide(trial: Trial, rule: Rule, harm: Rule | None) -> DecidedRule:
    """The cut-off is set among the patients whom the rules were fitted to."""
    decided = DecidedRule(rule, Decision(trial.cost, harm, trial.harm_weight), np.empty(0))
    if trial.budget is None:
        return decided
    return _with_cut_off(decided, trial, lambda each: each.net(trial.markers), budgets_shown(trial.budget))[0]


def _with_cut_off(
    decided: DecidedRule, trial: Trial, net_of: Callable[[DecidedRule], Floats], budgets: Floats
) -> tuple[DecidedRule, Floats]:
    """With its net utilities. Ties are parted if that spends more of any of the `budgets`."""
    assert trial.budget is not None
    net = net_of(decided)
    # A policy tree's flowchart must stay the whole rule.
    if (left := _unspent(trial, net, budgets)).any() and not isinstance(decided.rule, PolicyTree):
        parted = replace(decided, rule=worst_first(decided.rule, trial))
        if (_unspent(trial, parted_net := net_of(parted), budgets) < left - SAME_SHARE).any():
            decided, net = parted, parted_net
    own, *shown = cut_offs(net, trial.sampling.weight, np.append(trial.budget, budgets_shown(trial.budget))).tolist()
    return DecidedRule(decided.rule, replace(decided.decision, cut_off=own), np.array(shown)), net


def _unspent(trial: Trial, net: Floats, budgets: Floats) -> Floats:
    """For each budget, the share of the patients that a tie leaves it short by, or 0 where that is not notable."""
    share, cuts = trial.sampling.weight / trial.sampling.weight.sum(), cut_offs(net, trial.sampling.weight, budgets)
    left = budgets - (leads(net) >= cuts[:, None] + TIE) @ share
    return np.where((cuts > 0) & (left > np.maximum(NOTABLY_UNSPENT * budgets, 2 * share.max())), left, 0.0)


def _grown_for_the_decision(fit: Fit, trial: Trial, with_outcomes_of: Callable[[Rule, Trial], Rule]) -> Fitted:
    """See `Method.with_outcomes_of`."""
    fitted = fit(_net_trial(trial))
    if trial.harm is None:
        return replace(fitted, rule=decide(trial, fitted.rule, None))
    rule, harm = (with_outcomes_of(fitted.rule, each) for each in (trial, trial.harm))
    return replace(fitted, rule=decide(trial, rule, harm))


def _net_trial(trial: Trial) -> Trial:
    """With the outcome less the weighted harm as a standardised amount. An unknown harm takes its expected value."""
    if (harm := trial.harm) is None:
        return trial
    expected = fit_outcome_model(harm).predict(harm.markers)[np.arange(harm.size), harm.arm]
    net = trial.outcome + trial.harm_weight * np.where(harm.adjustment > 0, harm.outcome, expected)
    centre = np.average(net, weights=trial.weight)
    spread = float(np.sqrt(np.average((net - centre) ** 2, weights=trial.weight))) or 1.0
    trial = replace(trial, outcome=(net - centre) / spread, cost=trial.cost / spread, unit=trial.unit * spread)
    return replace(trial, link=IDENTITY, timing=None, harm=None)
