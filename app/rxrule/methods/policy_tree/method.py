"""The small tree with the best doubly robust value: Athey and Wager (2021), as in their package policytree.

With m a guiding model's expected outcomes, U the outcome, T the arm and π its probability, a patient's score is

    Γ(a) = m(a) + λ 1{T = a} (U - m(a)) / π,

and the tree d maximises the sum of Γ(d) less the threshold, less a penalty for each question.

Departures: the paper has λ = 1 and no penalty, as `lean` and `prune` set to false give. Its scores are noisy, and
leaning on the guide lowers regret. The guide is not cross-fitted, and cuts are at round numbers.
"""

from collections.abc import Mapping
from functools import partial
from math import ceil
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.auto import method as auto
from rxrule.methods.method import Fitted, Method, Options
from rxrule.methods.policy_tree.questions import MOST_MARKERS, candidate_questions
from rxrule.methods.policy_tree.rationing import best_within_budget
from rxrule.methods.policy_tree.search import Found, best_tree
from rxrule.methods.references import ATHEY
from rxrule.methods.shared.adjustment import with_score
from rxrule.rules.policy_tree import DEEPEST, PolicyTree
from rxrule.rules.rule import Rule
from rxrule.trial.disclosure import FEWEST_PATIENTS

# Tuned on the tuning shapes of benchmarks/policy_tree.py. λ with `auto` as the guide:
SHARE_BESIDE_AUTO = 0.25
# A regression's bias does not fade as a trial grows, so its λ rises with √patients, and is 1 from this many on.
PATIENTS_FOR_PLAIN_SCORES = 2000
# What a question must gain, in standard errors of the total benefit.
STANDARD_ERRORS = frozendict(auto=0.25, regression=0.5)
# A question must also gain this share of all that is at stake, or a large trial would add one that changes nothing.
LEAST_GAIN = 0.005
# From this many patients × columns on, `auto` and the search together cost no more than `tree_boosting`.
FEWEST_CELLS_FOR_AUTO = 40_000
LEAST_LEAF, LEAST_LEAF_SHARE = 20, 0.02


class PolicyTreeOptions(Options):
    depth: int = Field(2, ge=1, le=DEEPEST, description="The most questions that a patient is asked.")
    min_leaf: int | None = Field(
        None,
        ge=FEWEST_PATIENTS,
        le=1_000_000,
        description="The fewest patients in a leaf. Left out: 2% of them, and at least 20.",
    )
    guide: Literal["auto", "regression"] | None = Field(
        None,
        description="The model of outcomes behind the scores. `auto` gives better trees, and is slower. Left out, it "
        "is used from 40,000 patients × marker columns on.",
    )
    lean: bool = Field(True, description="Shrink each patient's doubly robust score towards the guide's prediction.")
    prune: bool = Field(True, description="Ask a question only if it gains more than chance would.")


def fit(trial: Trial, options: PolicyTreeOptions, seed: int) -> Fitted:
    # Going by the whole trial makes a fold choose as the fit that it judges does.
    whole, sampling = trial.sampling.whole_size, trial.sampling
    guide = options.guide or ("auto" if whole * trial.markers.shape[1] >= FEWEST_CELLS_FOR_AUTO else "regression")
    min_leaf = options.min_leaf or max(LEAST_LEAF, ceil(LEAST_LEAF_SHARE * whole))
    scored = with_score(trial)
    model = auto.sketch(scored, seed) if guide == "auto" else fit_outcome_model(scored)
    expected, share = model.predict(scored.markers), 1.0
    if options.lean:
        share = SHARE_BESIDE_AUTO if guide == "auto" else min(1.0, (whole / PATIENTS_FOR_PLAIN_SCORES) ** 0.5)
    correction = share * (trial.scores(expected) - expected)
    scores = expected + correction
    gains = (scores - trial.cost) * sampling.weight[:, None]
    error = np.sqrt(sampling.variance_of_mean((correction[:, 1:] - correction[:, :1]).T).mean())
    at_stake = sampling.mean(np.ptp(expected - trial.cost, axis=1))
    penalty = options.prune * float(sampling.weight.sum() * (STANDARD_ERRORS[guide] * error + LEAST_GAIN * at_stake))
    questions = candidate_questions(trial, gains)
    least = max(FEWEST_PATIENTS, ceil(min_leaf * trial.size / whole))
    search = partial(best_within_budget, weight=sampling.weight, budget=trial.budget) if trial.budget else best_tree
    found = search(trial.markers, gains, questions, depth=options.depth, min_leaf=least, penalty=penalty)
    warnings: tuple[str, ...] = ()
    if (markers := trial.columns.origins[0].max() + 1) > MOST_MARKERS:
        warnings = (f"Of {markers} markers, the search tried the {MOST_MARKERS} with which benefit changes most.",)
    details = {"guide": guide, "residual_share": share, "min_leaf": min_leaf, "questions_tried": len(questions)}
    return Fitted(with_outcomes(found, trial, scores, np.arange(trial.size)), details, warnings)


def with_outcomes(found: Found, trial: Trial, scores: Floats, rows: Ints) -> PolicyTree:
    """Each node expects the mean score of its `rows`, kept to what the outcome can be."""
    expected = np.average(scores[rows], axis=0, weights=trial.sampling.weight[rows])
    if trial.link.logistic:
        expected = expected.clip(0, 1)
    elif sign := trial.link.log_sign:
        expected = sign * np.maximum(sign * expected, 0)
    if found.question is None:
        return PolicyTree(expected)
    yes = found.question.answers(trial.markers)[rows]
    sides = zip(found.branches, (rows[~yes], rows[yes]), strict=True)
    return PolicyTree(expected, found.question, tuple(with_outcomes(side, trial, scores, own) for side, own in sides))


def _with_outcomes_of(tree: Rule, trial: Trial) -> PolicyTree:
    scored = with_score(trial)
    scores = trial.scores(fit_outcome_model(scored).predict(scored.markers))
    # A tree has the same questions and branches as what the search found.
    return with_outcomes(cast(Found, tree), trial, scores, np.arange(trial.size))


def _remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    if "guide" not in details:
        return []
    guide = "a Bayesian average of regressions" if details["guide"] == "auto" else "a ridge regression in each arm"
    return [
        f"The scores were built around {guide}{', and shrunk towards it' if details['residual_share'] < 1 else ''}.",
        f"The tree's depth was at most {options['depth']}, with at least {details['min_leaf']:,} patients in a leaf.",
    ]


METHOD = Method(
    PolicyTreeOptions,
    fit,
    fitted_by=f"a search for the small decision tree with the best doubly robust estimate of value, after {ATHEY}",
    references=(ATHEY,),
    remarks=_remarks,
    with_outcomes_of=_with_outcomes_of,
)
