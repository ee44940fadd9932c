"""Repeated cross-fitting: every patient is judged by a rule, and scored by models, that never saw them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.encoding import Scaling
from rxrule.cohort.stored import Stored
from rxrule.cohort.trial import Trial
from rxrule.decision.choices import Choices
from rxrule.decision.decision import Decision, choose
from rxrule.evaluation.scores import held_out_scores
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import shares_below
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.rules.rule import Rule

FOLDS = 5
# Up to this many independent units get every repeat. With more, the luck of a split matters ever less.
UNITS_FOR_ALL_REPEATS = 5000
Learner = Callable[[Trial], Rule]
Progress = Callable[[float], None]
# The repeat, the training rows and the held-out rows.
Fold = tuple[int, Ints, Ints]


@dataclass(frozen=True)
class Refit:
    repeat: int
    held_out: Ints
    scaling: Scaling
    rule: Rule


@dataclass(frozen=True)
class JudgedFold(Stored):
    """A fold's refit, and its held-out patients by arms."""

    kind = "judged_fold"

    scaling: Scaling
    rule: Rule
    scores: Floats
    utility: Floats


@dataclass(frozen=True)
class OutOfSample:
    """Repeats by patients by arms."""

    scores: Floats
    utility: Floats
    # Where each patient's predicted benefit stands among those that the same rule judged, from 0 (least) to 1: the
    # share below, and the share below or tied. The arms here are those other than control.
    below: Floats
    through: Floats
    # Repeats by patients: equal for those that the same rule judged.
    fold: Ints
    gives_outcomes: bool
    # False for a rule that was settled before these patients were seen.
    refitted: bool
    # Whether all the folds' rules came from one fit: see one_fit.py.
    from_one_fit: bool = False
    # Under a budget or a harm, the arms go by these and not by `utility`.
    choices: Choices | None = None

    @property
    def folds(self) -> int:
        """In each repeat."""
        return int(self.fold[0].max()) + 1

    @property
    def choice(self) -> Ints:
        return choose(self.utility) if self.choices is None else self.choices.arms()


def standing(utility: Floats, weight: Floats | None = None) -> tuple[Floats, Floats]:
    """`OutOfSample.below` and `.through` for one rule's utilities, as shares of the sampling `weight`."""
    # Rounding keeps a rule that gives everyone the same benefit from ranking them by floating-point noise.
    benefit = (utility[:, 1:] - utility[:, :1]).round(12)
    return shares_below(np.ascontiguousarray(benefit), np.ones(len(benefit)) if weight is None else weight)


def repeats_needed(most: int, units: int) -> int:
    """Two at least, so that the variance between repeats can be seen."""
    return min(max(math.ceil(most * UNITS_FOR_ALL_REPEATS / units), 2), most)


def folds_of(cohort: Cohort, repeats: int, seed: int, count: int = FOLDS) -> list[Fold]:
    rng = np.random.default_rng([seed, 1])
    return [(repeat, *fold) for repeat in range(repeats) for fold in cohort.sampling.folds(cohort.arm, count, rng)]


def fold_numbers(folds: Sequence[Fold], size: int) -> Ints:
    """Repeats by patients: the place in `folds` of the one that holds the patient out."""
    numbers = np.empty((folds[-1][0] + 1 if folds else 0, size), np.int64)
    for number, (repeat, _, rows) in enumerate(folds):
        numbers[repeat, rows] = number
    return numbers


def judge_fold(cohort: Cohort, learner: Learner, fold: Fold) -> JudgedFold:
    """Costs one fit. It depends on the fold alone, so any process may compute it."""
    training, held_out = cohort.take(fold[1]), cohort.take(fold[2])
    preparation = learn(training)
    trial = preparation.trial(training)
    rule = learner(trial)
    utility = Decision(trial.cost).utility(rule, rule.predict(preparation.markers(held_out)))
    return JudgedFold(preparation.scaling, rule, held_out_scores(preparation, training, trial, held_out), utility)


def cross_fit(
    cohort: Cohort,
    learner: Learner,
    keep: Callable[[Refit, Floats], None],
    *,
    repeats: int,
    seed: int,
    progress: Progress,
    judged: Callable[[int], JudgedFold] | None = None,
) -> OutOfSample:
    """Costs 5 × `repeats` fits. `keep` is shown each refit, with its held-out scores, on that refit's thread.

    `judged` gives each fold by its place in `folds_of`, where other processes have done the fits.
    """
    shape = (repeats, cohort.size, len(cohort.design.arms))
    scores, utility = np.empty((2, *shape))
    below, through = np.empty((2, *shape[:2], shape[2] - 1))

    def run(place: int) -> bool:
        repeat, _, rows = folds[place]
        one = judged(place) if judged else judge_fold(cohort, learner, folds[place])
        scores[repeat, rows], utility[repeat, rows] = one.scores, one.utility
        below[repeat, rows], through[repeat, rows] = standing(utility[repeat, rows], cohort.sampling.take(rows).weight)
        keep(Refit(repeat, rows, one.scaling, one.rule), scores[repeat, rows])
        return one.rule.gives_outcomes

    folds, gives_outcomes = folds_of(cohort, repeats, seed), True
    for done, gives in enumerate(in_threads(run, range(len(folds)), cells=cohort.values.size), 1):
        gives_outcomes &= gives
        progress(done / len(folds))
    fold = fold_numbers(folds, cohort.size)
    return OutOfSample(scores, utility, below, through, fold, gives_outcomes, refitted=True)


def cross_fit_scores(cohort: Cohort, repeats: int, seed: int, expected: Floats | None = None) -> Floats:
    """Repeats by patients by arms. `expected` has that shape, if there are held-out outcomes to build them on."""
    scores = np.empty((repeats, cohort.size, len(cohort.design.arms)))

    def score(fold: Fold) -> None:
        repeat, training_rows, rows = fold
        training, known = cohort.take(training_rows), None if expected is None else expected[repeat, rows]
        preparation = learn(training)
        trial = preparation.trial(training)
        scores[repeat, rows] = held_out_scores(preparation, training, trial, cohort.take(rows), known)

    cells = cohort.values.size
    list(in_threads(score, folds_of(cohort, repeats, seed), threads_for(cells), cells=cells))
    return scores


def judge_fixed_rule(cohort: Cohort, utility: Floats, *, gives_outcomes: bool, repeats: int, seed: int) -> OutOfSample:
    """For a rule that was not fitted to these patients: only the scores need cross-fitting."""
    repeats = repeats_needed(repeats, cohort.sampling.units)
    scores = cross_fit_scores(cohort, repeats, seed)
    utility, below, through = (
        np.broadcast_to(part, (repeats, *part.shape)) for part in (utility, *standing(utility, cohort.sampling.weight))
    )
    fold = np.zeros(scores.shape[:2], np.int64)
    return OutOfSample(scores, utility, below, through, fold, gives_outcomes, refitted=False)
