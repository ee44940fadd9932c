from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.sampling import Sampling
from rxrule.methods.policy_tree.method import PolicyTreeOptions, fit
from rxrule.methods.policy_tree.questions import candidate_questions, round_cuts
from rxrule.methods.policy_tree.search import best_tree
from rxrule.rules.policy_tree import PolicyTree, Question
from tests.support import make_trial


def noise(seed, arms, size=90):
    rng = np.random.default_rng(seed)
    markers = np.column_stack([rng.normal(size=size), rng.integers(0, 4, size), rng.integers(0, 2, size)])
    trial = make_trial(markers, np.arange(size) % arms, rng.normal(size=size), threshold=0.1)
    return replace(trial, sampling=replace(Sampling.independent(size), weight=rng.uniform(0.5, 1.5, size)))


def brute_force(answers, gains, depth, min_leaf, penalty):
    if len(gains) < min_leaf:
        return -np.inf
    best = gains.sum(axis=0).max()
    for yes in answers if depth else ():
        sides = (brute_force(answers[:, side], gains[side], depth - 1, min_leaf, penalty) for side in (yes, ~yes))
        best = max(best, sum(sides) - penalty)
    return best


def leaves(tree, markers, member=True):
    if tree.question is None:
        return [np.broadcast_to(member, len(markers))]
    yes = tree.question.answers(markers)
    return leaves(tree.branches[0], markers, member & ~yes) + leaves(tree.branches[1], markers, member & yes)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("arms", "min_leaf", "penalty"), [(2, 5, 0.0), (2, 20, 3.0), (3, 12, 0.0), (4, 5, 4.0)])
def test_depths_1_and_2_match_brute_force_and_depth_3_does_no_worse(seed, arms, min_leaf, penalty):
    trial, gains = noise(seed, arms), np.random.default_rng(seed).normal(size=(90, arms))
    questions = candidate_questions(trial, gains)
    answers, values = np.array([question.answers(trial.markers) for question in questions]), []
    for depth in (1, 2, 3):
        tree = best_tree(trial.markers, gains, questions, depth=depth, min_leaf=min_leaf, penalty=penalty)
        members = leaves(tree, trial.markers)
        assert min(member.sum() for member in members) >= min_leaf
        values.append(sum(gains[member].sum(axis=0).max() for member in members) - penalty * (len(members) - 1))
    assert values[:2] == pytest.approx([brute_force(answers, gains, depth, min_leaf, penalty) for depth in (1, 2)])
    assert values[2] >= values[1] - 1e-9


@pytest.mark.parametrize("arms", [2, 3])
def test_without_leaning_or_pruning_the_rule_maximises_the_weighted_doubly_robust_scores(arms):
    trial = noise(0, arms)
    gains = (trial.scores(fit_outcome_model(trial).predict(trial.markers)) - trial.cost) * trial.sampling.weight[
        :, None
    ]
    answers = np.array([question.answers(trial.markers) for question in candidate_questions(trial, gains)])
    rule = fit(trial, PolicyTreeOptions(lean=False, prune=False, min_leaf=8), 0).rule
    chosen = (rule.predict(trial.markers) - trial.cost).argmax(axis=1)
    assert gains[np.arange(trial.size), chosen].sum() == pytest.approx(brute_force(answers, gains, 2, 8, 0))


@pytest.mark.parametrize(
    ("values", "cuts"),
    [
        ([40, 50, 60], [50, 60]),
        ([0.12, 0.27, 0.31], [0.2, 0.3]),
        ([-3.7, 2.2, 840, 1210], [0, 500, 1000]),
        ([1, 2], [1.5]),
        ([0, 0.83, 1], [0.5]),
        ([7, 7], []),
        ([], []),
    ],
)
def test_a_cut_is_the_roundest_number_between_two_values(values, cuts):
    assert round_cuts(np.array(values, float), 9) == cuts


def test_cuts_are_spread_over_the_patients_and_part_none_from_some():
    rng = np.random.default_rng(0)
    ages, doses = rng.normal(60, 10, 2000), rng.exponential(30, 2000).round() * (rng.random(2000) < 0.2)
    cuts = round_cuts(ages, 15)
    assert len(cuts) == 15 and {50, 60, 70} < set(cuts) and all(cut % 0.5 == 0 for cut in cuts)
    assert np.histogram(ages, [0, *cuts, 200])[0].max() < 2000 / 7
    assert round_cuts(doses, 15)[0] == 1


@pytest.mark.parametrize("guide", ["auto", "regression"])
def test_three_conditions_need_depth_3(guide):
    rng = np.random.default_rng(0)
    markers, arm = rng.integers(0, 10, (3000, 4)), rng.integers(0, 2, 3000)
    helped = (markers[:, :3] >= [3, 2, 4]).all(axis=1)
    trial = make_trial(markers, arm, rng.normal(size=3000) + arm * np.where(helped, 1, -1))
    rules = (fit(trial, PolicyTreeOptions(depth=depth, guide=guide), 0).rule for depth in (2, 3))
    two, three = (np.mean(rule.predict(trial.markers).argmax(axis=1) == helped) for rule in rules)
    assert (two < 0.95, three) == (True, 1)


def test_a_treatment_that_helps_everyone_is_seldom_given_a_question():
    rng, asked = np.random.default_rng(0), 0
    for _ in range(20):
        arm = rng.integers(0, 2, 500)
        trial = make_trial(rng.normal(size=(500, 5)), arm, rng.normal(size=500) + 0.3 * arm)
        asked += fit(trial, PolicyTreeOptions(), 0).rule.question is not None
    assert asked <= 2


def test_of_very_many_markers_the_one_that_matters_is_asked_about():
    rng = np.random.default_rng(0)
    trial = pd.DataFrame(rng.normal(size=(300, 80))).add_prefix("gene")
    markers, trial["arm"] = list(trial), rng.integers(0, 2, 300)
    trial["y"] = rng.normal(size=300) + 2 * trial["arm"] * np.sign(trial["gene61"])
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "evaluation": "none"}
    model = rxrule.fit(trial, markers=markers, method="policy_tree", **spec)
    assert (model.rule.question.columns, model.rule.question.cut) == ((61,), 0)
    assert any("Of 80 markers" in warning for warning in model.card.warnings)


@pytest.mark.parametrize(
    "question", [Question((3,), (0.0,)), Question((-1,), (0.0,)), Question((0,), ()), Question((), (), flag=3), None]
)
def test_a_malformed_tree_is_refused(question):
    leaf = PolicyTree(np.zeros(2))
    with pytest.raises(ValueError, match=r"column|shape"):
        PolicyTree(np.zeros(2), question, (leaf, leaf)).check(3, 2)
