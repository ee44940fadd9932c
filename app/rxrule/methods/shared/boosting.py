"""What the boosting methods share: their options, and choosing the weight function and rounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.decision.decision import Decision, choose
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.threads import in_threads
from rxrule.methods.method import Fitted, Options
from rxrule.methods.references import KANG
from rxrule.rules.rule import Rule

REWEIGHTED = f"refitted with more weight on the patients near the decision boundary, as in {KANG}"
# What `tune` chooses among.
POWERS = (0.1, 0.2, 1 / 3, 0.5, 1.0)
ROUNDS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


@dataclass(frozen=True)
class BoostedModels:
    """The working models of one run of boosting, each in a numbered slot. Slot 0 is the unweighted fit."""

    # The slot that each round from the first used. Slots repeat once the weights cycle.
    rounds: Ints
    # (distinct slots, the share of each) -> the rule that averages those models.
    average: Callable[[Ints, Floats], Rule]
    # What the average of all the rounds predicts for the trial's own patients, where the run has kept that.
    predicted: Floats | None = None
    warnings: tuple[str, ...] = ()

    def rule(self, rounds: int | None = None) -> Rule:
        """The average of the first `rounds` rounds. With none, the unweighted fit."""
        used = self.rounds[:rounds]
        # The first fit only supplies weights: the paper leaves it out of the average.
        counts = np.bincount(used) if len(used) else np.ones(1, np.int64)
        slots = np.flatnonzero(counts)
        return self.average(slots, counts[slots] / counts.sum())


# (rounds, power, cap) -> the models, for a working model that is already set up on a trial.
Booster = Callable[[int, float, float], BoostedModels]


def unboosted(booster: Booster) -> Rule:
    """The working model's first fit, with no round after it."""
    return booster(0, 0.0, 1.0).rule()


class BoostingOptions(Options):
    rounds: int = Field(500, ge=1, le=5000, description="The most rounds to run (the paper's M_max).")
    power: float = Field(1 / 3, ge=0, le=4, description="A patient's weight is |benefit - threshold| ** -power.")
    cap: float = Field(500.0, ge=1, le=1e9, description="The largest weight (the paper's C_M).")
    tune: bool = Field(False, description="Choose `power`, and the rounds up to `rounds`, by cross-validation.")
    folds: int = Field(5, ge=2, le=20, description="The folds for `tune`.")


def fit_boosting(trial: Trial, options: BoostingOptions, seed: int, set_up: Callable[[Trial], Booster]) -> Fitted:
    """Boost a working model. The loop itself is in kernels/boosting.py.

    Args:
        trial: The patients.
        options: The rounds and the weight function, or the limits within which to tune them.
        seed: Deals the folds for tuning.
        set_up: Builds the working model for the trial, or for a part of it when tuning.
    """
    power, rounds = _tune(trial, options, seed, set_up) if options.tune else (options.power, options.rounds)
    models = set_up(trial)(rounds, power, options.cap)
    details = {"rounds": len(models.rounds), "power": power}
    return Fitted(models.rule(), details, models.warnings, predicted=models.predicted)


def _tune(trial: Trial, options: BoostingOptions, seed: int, set_up: Callable[[Trial], Booster]) -> tuple[float, int]:
    """The pair with the best held-out value. One run for each fold and power gives every number of rounds."""
    # Ties go to the first entry: the given power and the most rounds.
    powers = [options.power, *(power for power in POWERS if power != options.power)]
    lengths = [options.rounds, *(rounds for rounds in reversed(ROUNDS) if rounds < options.rounds)]

    def held_out_values(fold: tuple[Ints, Ints]) -> list[list[float]]:
        booster, test = set_up(trial.take(fold[0])), trial.take(fold[1])
        # One set of scores for all candidates makes the comparison paired.
        scores = (test.scores(unboosted(booster).predict(test.markers)) - trial.cost) * test.sampling.weight[:, None]
        runs = (booster(options.rounds, power, options.cap) for power in powers)
        return [[_total_utility(models.rule(rounds), test, scores) for rounds in lengths] for models in runs]

    value = np.sum(list(in_threads(held_out_values, trial.folds(options.folds, np.random.default_rng(seed)))), axis=0)
    row, column = np.argwhere(value >= value.max() - 1e-9)[0]
    return powers[row], lengths[column]


def _total_utility(rule: Rule, test: Trial, scores: Floats) -> float:
    chosen = choose(Decision(test.cost).utility(rule, rule.predict(test.markers)))
    return float(scores[np.arange(test.size), chosen].sum())
