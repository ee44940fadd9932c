"""A method's rule, with what a `harm` or a `budget` adds to it. The fit and every refit learn them in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from rxrule.cohort.encoding import Scaling
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.decision.budget import SAME_SHARE, budgets_shown, cut_offs, leads
from rxrule.decision.decision import DecidedRule, Decision, choose
from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Fold
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import TIE
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.method import Fitted
from rxrule.methods.policy_tree.method import with_outcomes
from rxrule.methods.policy_tree.search import Found
from rxrule.model.card import Card
from rxrule.model.model import StoredModel
from rxrule.outcomes.link import IDENTITY
from rxrule.rules.rule import Rule
from rxrule.trial.spec import TreatmentSpec

type Fit = Callable[[Trial], Fitted]

# These give a choice and no benefit, so there is nothing to weigh a harm against.
ONLY_CHOOSE = ("ipwe", "aipwe", "owl")
# A policy tree is sought at up to this many prices of treatment.
MOST_PRICES = 6
# As a share of the patients.
NOTABLY_UNSPENT = 0.02
UNSPENT = (
    "The rule treats {treated:.0%} of the patients, within a budget of {budget:g}%. A further {tied:.0%} are "
    "expected to gain, but all alike, and the budget cannot cover them all. The places left over can be given among "
    "them by lot."
)


def check_method_weighs(spec: TreatmentSpec) -> None:
    if spec.harm and spec.method in ONLY_CHOOSE:
        message = f"`{spec.method}` predicts no benefit to weigh against `harm`. Choose another method, such as auto."
        raise InputError(message, field="method")


def fit_and_decide(fit: Fit, trial: Trial, method: str, folds: Sequence[Fold] = ()) -> Fitted:
    """Under a harm or a budget, each of its rules is a DecidedRule. A harm costs a second fit.

    `folds` are those for which `fit` gives a rule `without_fold`.
    """
    if trial.harm is None and trial.budget is None:
        return fit(trial)
    if method == "policy_tree":
        return _tree_for_the_decision(fit, trial)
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


def as_served(
    fitted: Fitted, trial: Trial, card: Card, scaling: Scaling, values: Floats
) -> tuple[Fitted, Decision, Ints]:
    """The rule and the decision to store, and the arm for each of the trial's patients, whose raw `values` are given.

    An answer treats some gaps more warily than a fit does, so the cut-off is set on what the answers will be.
    """
    rule, weight = fitted.rule, trial.sampling.weight
    assert isinstance(rule, DecidedRule)
    net = StoredModel(card, scaling, rule.rule, decision=rule.decision).predictor.net(values[:, : len(card.markers)])
    decision = (rule if trial.budget is None else _with_cut_off(rule, trial, net)).decision
    lead, warnings = leads(decision.within_budget(net)), fitted.warnings
    treated, tied = (float(np.average(among, weights=weight)) for among in (lead > 0, lead == 0))
    if trial.budget and decision.cut_off and treated < trial.budget - max(NOTABLY_UNSPENT, 2 / trial.size):
        warnings += (UNSPENT.format(treated=treated, budget=100 * trial.budget, tied=tied),)
    return replace(fitted, rule=rule.rule, warnings=warnings), decision, choose(decision.within_budget(net))


def decide(trial: Trial, rule: Rule, harm: Rule | None) -> DecidedRule:
    """The cut-off is set among the patients whom the rules were fitted to."""
    decided = DecidedRule(rule, Decision(trial.cost, harm, trial.harm_weight), np.empty(0))
    return decided if trial.budget is None else _with_cut_off(decided, trial, _net(decided, trial))


def _with_cut_off(rule: DecidedRule, trial: Trial, net: Floats) -> DecidedRule:
    assert trial.budget is not None
    own, *shown = cut_offs(net, trial.sampling.weight, np.append(trial.budget, budgets_shown(trial.budget))).tolist()
    return DecidedRule(rule.rule, replace(rule.decision, cut_off=own), np.array(shown))


def _net(rule: DecidedRule, trial: Trial) -> Floats:
    return rule.decision.net(rule, rule.predict(trial.markers), rule.decision.risk_of_harm(trial.markers))


def _tree_for_the_decision(fit: Fit, trial: Trial) -> Fitted:
    """A policy tree asks only what changes the arm, so its search must know the harm and the budget.

    It is grown on the net outcome. Where it treats too many, treatment is given a price (a Lagrange multiplier), found
    by bisection. The tree that gains most within the budget is kept.
    """
    searched, weight = _net_trial(trial), trial.sampling.weight
    scores = [] if trial.harm is None else [(each, _scores(each)) for each in (trial, trial.harm)]
    found: list[tuple[float, Fitted]] = []
    price, low, high = 0.0, 0.0, np.inf
    for _ in range(MOST_PRICES):
        charge = price * trial.unit / searched.unit * (np.arange(trial.arms) > 0)
        fitted = fit(replace(searched, cost=searched.cost + charge))
        # The same questions, with each outcome's own means in the leaves.
        trees = [with_outcomes(cast(Found, fitted.rule), *each, np.arange(trial.size)) for each in scores]
        rule = decide(trial, *trees) if trees else decide(trial, fitted.rule, None)
        lead = leads(_net(rule, trial))
        found.append((float(weight @ (lead * (lead > rule.decision.cut_off + TIE))), replace(fitted, rule=rule)))
        if weight @ (wanted := lead > price + TIE) / weight.sum() > (trial.budget or 1) + SAME_SHARE:
            low = price
        elif price == 0:
            break
        else:
            high = price
        # At their mean lead, those who are still treated are most worth dividing.
        price = (low + high) / 2 if high < np.inf else float(np.average(lead, weights=weight * wanted))
    return max(found, key=lambda each: each[0])[1]


def _scores(trial: Trial) -> Floats:
    return trial.scores(fit_outcome_model(trial).predict(trial.markers))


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
