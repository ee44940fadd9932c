"""The tree that gains most when only a share of the patients may be treated.

A budget's cut-off treats whole leaves, from the largest mean gain down, until the next would not fit. So a tree is
worth only those leaves, and one that treats too many can be worth nothing.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rxrule.decision.budget import SAME_SHARE, cut_offs, leads
from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.policy_tree.search import TIE, Found, best_tree, totals_of_pairs
from rxrule.rules.policy_tree import Question

# At depth 3, trees are also sought at this many prices of treatment.
PRICES = 5
NO_QUESTION = -1


class Plans(NamedTuple):
    """The ways to finish one side of the first question: a second question or none, and which leaves are treated."""

    question: Ints
    spent: Floats
    value: Floats
    # The least mean gain of a treated leaf, and the greatest of an untreated one.
    least_treated: Floats
    most_untreated: Floats


def best_within_budget(
    markers: Floats,
    gains: Floats,
    questions: Sequence[Question],
    weight: Floats,
    budget: float,
    *,
    depth: int,
    min_leaf: int,
    penalty: float,
) -> Found:
    """As `best_tree`. The first question has no penalty, since without one the budget could not be spent at all."""
    search = partial(best_tree, markers, questions=questions, depth=depth, min_leaf=min_leaf, penalty=penalty)
    means = partial(_leaf_means, markers=markers, gains=gains, weight=weight)
    free = search(gains)
    if np.average(leads(means(free)) > 0, weights=weight) <= budget + SAME_SHARE:
        return free
    room = (budget + SAME_SHARE) * weight.sum()
    trees = [free, _two_deep(markers, gains, questions, weight, room, min_leaf, penalty if depth > 1 else np.inf)]
    # A price is a Lagrange multiplier, found by bisection.
    price, low, high = 0.0, 0.0, np.inf
    for _ in range(PRICES * (depth > 2)):
        lead = leads(means(trees[-1] if price else free))
        low, high = (price, high) if weight @ (lead > price) > room else (low, price)
        price = (low + high) / 2 if high < np.inf else float(np.average(lead, weights=weight * (lead > price)))
        trees.append(search(gains - price * np.outer(weight, np.arange(gains.shape[1]) > 0)))

    def worth(tree: Found) -> float:
        net = means(tree)
        treated = leads(net) > cut_offs(net, weight, np.array([budget]))[0]
        return float(weight @ (leads(net) * treated)) - penalty * max(_asked(tree) - 1, 0)

    return max(trees, key=worth)


def _asked(tree: Found) -> int:
    return (tree.question is not None) + sum(map(_asked, tree.branches))


def _leaf_means(tree: Found, markers: Floats, gains: Floats, weight: Floats) -> Floats:
    """Patients by arms: the mean gain in their leaf."""
    if tree.question is None:
        return np.tile(gains.sum(axis=0) / weight.sum(), (len(gains), 1))
    means, yes = np.empty(gains.shape), tree.question.answers(markers)
    for branch, rows in zip(tree.branches, (~yes, yes), strict=True):
        means[rows] = _leaf_means(branch, markers[rows], gains[rows], weight[rows])
    return means


def _two_deep(
    markers: Floats,
    gains: Floats,
    questions: Sequence[Question],
    weight: Floats,
    room: float,
    min_leaf: int,
    penalty: float,
) -> Found:
    """Under each first question, every plan for one side meets the best for the other that fits in the `room` left."""
    answers = np.array([question.answers(markers) for question in questions], bool).reshape(-1, len(markers))
    summands = np.vstack([np.ones(len(weight)), weight, (gains[:, 1:] - gains[:, :1]).T])
    both, total, best = totals_of_pairs(answers, summands), summands.sum(axis=1), Found(0.0)
    alone = both.diagonal(axis1=1, axis2=2)
    for root in np.flatnonzero((alone[0] >= min_leaf) & (total[0] - alone[0] >= min_leaf)).tolist():
        no = _plans(total - alone[:, root], alone - both[:, root], min_leaf, penalty)
        yes = _plans(alone[:, root], both[:, root], min_leaf, penalty)
        # For each amount spent on the yes side, the best plan that spends no more.
        order = np.argsort(yes.spent, kind="stable")
        record = np.append(True, yes.value[order][1:] > np.maximum.accumulate(yes.value[order])[:-1])
        other = order[record][np.searchsorted(yes.spent[order[record]], room - no.spent, side="right") - 1]
        least = np.minimum(no.least_treated, yes.least_treated[other])
        # One cut-off must be able to part the treated leaves from the others.
        fits = (no.spent <= room) & (least > np.maximum(no.most_untreated, yes.most_untreated[other]))
        value = np.where(fits, no.value + yes.value[other], -np.inf)
        if value[plan := int(value.argmax())] > best.value * (1 + TIE):
            seconds = no.question[plan], yes.question[other[plan]]
            sides = (Found(0.0, questions[each], (Found(0.0),) * 2) if each >= 0 else Found(0.0) for each in seconds)
            best = Found(float(value[plan]), questions[root], tuple(sides))
    return best


def _plans(side: Floats, then_yes: Floats, min_leaf: int, penalty: float) -> Plans:
    """Totals of patients, weight and each arm's benefit: of the whole `side`, and by the second question."""
    asked = np.flatnonzero((then_yes[0] >= min_leaf) & (side[0] - then_yes[0] >= min_leaf) & (penalty < np.inf))
    # The whole side, then each question's two leaves.
    leaves = np.column_stack([side, then_yes[:, asked], side[:, None] - then_yes[:, asked]])
    size, gain = leaves[1], leaves[2:].max(axis=0)
    mean, one, two = gain / size, 1 + np.arange(len(asked)), 1 + len(asked) + np.arange(len(asked))
    upper, lower = np.where(mean[one] >= mean[two], [one, two], [two, one])
    # In turn: nobody is treated, everybody, the better of two leaves, and both.
    return Plans(
        question=np.concatenate([[NO_QUESTION] * 2, asked, asked]),
        spent=np.concatenate([[0, size[0]], size[upper], size[upper] + size[lower]]),
        value=np.concatenate([[0, gain[0]], gain[upper] - penalty, gain[upper] + gain[lower] - penalty]),
        least_treated=np.concatenate([[np.inf, mean[0]], mean[upper], mean[lower]]),
        most_untreated=np.concatenate([[mean[0], 0], mean[lower], np.zeros(len(asked))]).clip(0),
    )
