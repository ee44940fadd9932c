"""From a rule to its flowchart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rxrule.cohort.cohort import Design
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Trial
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.in_words.benefit import leaf_benefit
from rxrule.evaluation.in_words.conditions import Answered, Wording
from rxrule.evaluation.in_words.flowchart import Branch, Fork, InWords
from rxrule.kernels.arrays import Bools, Ints
from rxrule.methods.policy_tree.questions import candidate_questions
from rxrule.methods.policy_tree.search import Found, best_tree
from rxrule.rules.policy_tree import PolicyTree
from rxrule.rules.rule import Rule
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.markers import Marker
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import value_in_words

# An imitation is sought among this many patients and markers, and its agreement is then counted on everyone.
DEPTH, MOST_PATIENTS, MOST_MARKERS = 2, 3000, 8
# As shares of the patients: the least in a leaf, and the least that a question must add to the agreement.
LEAST_LEAF, LEAST_GAIN = 0.02, 0.005


def put_in_words(
    rule: Rule,
    trial: Trial,
    recommended: Ints,
    sample: OutOfSample | None,
    design: Design,
    markers: Sequence[Marker],
    spec: TreatmentSpec,
) -> InWords | None:
    """A policy tree as it is, or else the tree of depth 2 that best imitates the arms that were `recommended`.

    With no `sample` the rule was not evaluated. A policy tree is still given, and no other rule is imitated.
    """
    exact = isinstance(rule, PolicyTree)
    if sample is None and not exact:
        return None
    wording = Wording(design.layout, markers, spec)

    def describe(tree: PolicyTree | Found, member: Bools, path: list[Answered]) -> Fork | Branch:
        if tree.question is not None:
            ask, answers = wording.ask(tree.question), tree.question.answers(trial.markers)
            no = describe(tree.branches[0], member & ~answers, [*path, (ask, "no")])
            yes = describe(tree.branches[1], member & answers, [*path, (ask, "yes")])
            fork = Fork(**dict(ask), yes=yes, no=no)
            if len({leaf.recommendation for leaf in _leaves(fork)}) > 1:
                return fork
        counts = np.bincount(recommended[member])
        return Branch(
            conditions=wording.conditions(path),
            recommendation=design.arms[counts.argmax()],
            share=member.mean(),
            agreement=counts.max() / counts.sum(),
            patients=int(counts.sum()) if counts.sum() >= FEWEST_PATIENTS else None,
            benefit=leaf_benefit(member, trial, sample, design.scale) if exact and sample is not None else None,
        )

    def sentence(branch: Branch) -> str:
        who = f"If {' and '.join(branch.conditions)}" if branch.conditions else "For everyone"
        return f"{who}: {arm_in_a_sentence(value_in_words(spec, spec.treatment, branch.recommendation))}."

    tree = rule if isinstance(rule, PolicyTree) else _imitating_tree(trial, recommended)
    flowchart = describe(tree, np.ones(trial.size, bool), [])
    branches = _leaves(flowchart)
    agreement = 1 - sum(branch.share * (1 - branch.agreement) for branch in branches)
    text = " ".join(map(sentence, branches))
    return InWords(text=text, agreement=agreement, branches=branches, exact=exact, flowchart=flowchart)


def _imitating_tree(trial: Trial, recommended: Ints) -> Found:
    """The policy tree for which a patient gains 1 by getting the arm that the rule recommends."""
    rows = np.sort(np.random.default_rng(0).permutation(trial.size)[:MOST_PATIENTS])
    some = replace(trial.take(rows), sampling=Sampling.independent(len(rows)))
    gains, min_leaf = np.eye(trial.arms)[recommended[rows]], max(FEWEST_PATIENTS, int(LEAST_LEAF * len(rows)))
    questions = candidate_questions(some, gains, MOST_MARKERS)
    return best_tree(some.markers, gains, questions, depth=DEPTH, min_leaf=min_leaf, penalty=LEAST_GAIN * len(rows))


def _leaves(node: Fork | Branch) -> list[Branch]:
    return [*_leaves(node.no), *_leaves(node.yes)] if isinstance(node, Fork) else [node]
