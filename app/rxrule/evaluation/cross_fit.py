"""Repeated cross-fitting: every patient is judged by a rule, and scored by models, that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.encoding import Scaling
from rxrule.cohort.trial import Trial
from rxrule.decision.decision import Decision, choose
from rxrule.evaluation.scores import held_out_scores
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.rules.rule import Rule

FOLDS = 5
Learner = Callable[[Trial], Rule]
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Refit:
    repeat: int
    held_out: Ints
    scaling: Scaling
    rule: Rule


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

    @property
    def choice(self) -> Ints:
        return choose(self.utility)


def standing(utility: Floats, weight: Floats | None = None) -> tuple[Floats, Floats]:
    """`OutOfSample.below` and `.through` for one rule's utilities, as shares of the sampling `weight`."""
    # Rounding keeps a rule that gives everyone the same benefit from ranking them by floating-point noise.
    benefit = (utility[:, 1:] - utility[:, :1]).round(12)
    below, through = np.empty((2, *benefit.shape))
    for arm, column in enumerate(benefit.T):
        group = np.unique(column, return_inverse=True)[1]
        counts = np.bincount(group, weight)
        reached = np.cumsum(counts)
        below[:, arm], through[:, arm] = np.array([np.append(0, reached[:-1]), reached])[:, group] / reached[-1]
    return below, through


def folds_of(cohort: Cohort, repeats: int, seed: int) -> list[tuple[int, Ints, Ints]]:
    """(repeat, training rows, held-out rows). The same for every method, so that comparisons are paired."""
    rng = np.random.default_rng([seed, 1])
    return [(repeat, *fold) for repeat in range(repeats) for fold in cohort.sampling.folds(cohort.arm, FOLDS, rng)]


def cross_fit(
    cohort: Cohort,
    learner: Learner,
    keep: Callable[[Refit, Floats], None],
    *,
    repeats: int,
    seed: int,
    progress: Progress,
) -> OutOfSample:
    """Costs 5 × `repeats` fits. `keep` is shown each refit, with its held-out scores, on that refit's thread."""
    shape = (repeats, cohort.size, len(cohort.design.arms))
    scores, utility = np.empty((2, *shape))
    below, through = np.empty((2, *shape[:2], shape[2] - 1))

    def run(fold: tuple[int, Ints, Ints]) -> bool:
        repeat, training_rows, rows = fold
        training, held_out = cohort.take(training_rows), cohort.take(rows)
        preparation = learn(training)
        trial = preparation.trial(training)
        rule = learner(trial)
        scores[repeat, rows] = held_out_scores(preparation, training, trial, held_out)
        utility[repeat, rows] = Decision(trial.cost).utility(rule, rule.predict(preparation.markers(held_out)))
        below[repeat, rows], through[repeat, rows] = standing(utility[repeat, rows], held_out.sampling.weight)
        keep(Refit(repeat, rows, preparation.scaling, rule), scores[repeat, rows])
        return rule.gives_outcomes

    folds, gives_outcomes = folds_of(cohort, repeats, seed), True
    for done, gives in enumerate(in_threads(run, folds, cells=cohort.values.size), 1):
        gives_outcomes &= gives
        progress(done / len(folds))
    fold = np.empty(shape[:2], np.int64)
    for number, (repeat, _, rows) in enumerate(folds):
        fold[repeat, rows] = number % FOLDS
    return OutOfSample(scores, utility, below, through, fold, gives_outcomes, refitted=True)


def judge_fixed_rule(cohort: Cohort, utility: Floats, *, gives_outcomes: bool, repeats: int, seed: int) -> OutOfSample:
    """For a rule that was not fitted to these patients: only the scores need cross-fitting."""
    scores = np.empty((repeats, *utility.shape))

    def score(fold: tuple[int, Ints, Ints]) -> None:
        repeat, training_rows, rows = fold
        training = cohort.take(training_rows)
        preparation = learn(training)
        scores[repeat, rows] = held_out_scores(preparation, training, preparation.trial(training), cohort.take(rows))

    cells = cohort.values.size
    list(in_threads(score, folds_of(cohort, repeats, seed), threads_for(cells), cells=cells))
    utility, below, through = (
        np.broadcast_to(part, (repeats, *part.shape)) for part in (utility, *standing(utility, cohort.sampling.weight))
    )
    fold = np.zeros(scores.shape[:2], np.int64)
    return OutOfSample(scores, utility, below, through, fold, gives_outcomes, refitted=False)
