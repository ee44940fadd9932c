"""Cross-fitting with no refits, for a method that can tell from one fit what its rule would be without a fold.

Folds then cost little, so there are more of them, and each rule is nearer to the one that is stored.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.encoding import Scaling
from rxrule.cohort.trial import Trial
from rxrule.decision.decision import Decision
from rxrule.evaluation.cross_fit import (
    FOLDS,
    Fold,
    Learner,
    OutOfSample,
    Refit,
    cross_fit_scores,
    fold_numbers,
    folds_of,
    standing,
)
from rxrule.kernels.arrays import Floats
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.rules.rule import Rule

# Patients are ranked within their fold, so it cannot be too small.
MOST_FOLDS, FEWEST_IN_FOLD = 20, 20
# In a larger trial a chain moves too slowly to forget a fold, and five folds lose next to nothing.
MOST_PATIENTS = 10_000
# If more folds than this need a real refit, plain cross-fitting is cheaper.
MOST_REFITS = 20


def small_folds(cohort: Cohort, repeats: int, seed: int) -> list[Fold]:
    """None for a large trial. Small folds vary less, so half the `repeats` are enough."""
    if cohort.size > MOST_PATIENTS:
        return []
    count = min(max(cohort.size // FEWEST_IN_FOLD, 2 * FOLDS), MOST_FOLDS)
    return folds_of(cohort, max(repeats // 2, 2), seed, count)


def judge_without_folds(
    cohort: Cohort,
    trial: Trial,
    scaling: Scaling,
    folds: Sequence[Fold],
    rules: Sequence[Rule | None],
    learner: Learner,
    keep: Callable[[Refit, Floats], None],
    *,
    seed: int,
) -> OutOfSample | None:
    """As `cross_fit`, given the rule without each fold. `learner` makes up any that are missing, unless many are."""
    if not folds or sum(rule is None for rule in rules) > MOST_REFITS:
        return None
    numbers, threads = fold_numbers(folds, cohort.size), threads_for(cohort.values.size)
    expected, utility = np.empty((2, *numbers.shape, trial.arms))
    below, through = np.empty((2, *numbers.shape, trial.arms - 1))

    def judge(number: int) -> Refit:
        repeat, training, rows = folds[number]
        rule = rules[number] or learner(trial.take(training))
        expected[repeat, rows] = rule.predict(trial.markers[rows])
        utility[repeat, rows] = Decision(trial.cost).utility(rule, expected[repeat, rows])
        below[repeat, rows], through[repeat, rows] = standing(utility[repeat, rows], cohort.sampling.weight[rows])
        return Refit(repeat, rows, scaling, rule)

    refits = list(in_threads(judge, range(len(folds)), threads))
    # The rule is the better outcome model, unless it lacks columns that `adjust_for` has.
    scores = cross_fit_scores(cohort, len(numbers), seed, expected if trial.adjusters is None else None)
    list(in_threads(lambda refit: keep(refit, scores[refit.repeat, refit.held_out]), refits, threads))
    return OutOfSample(scores, utility, below, through, numbers, gives_outcomes=True, refitted=True, from_one_fit=True)
