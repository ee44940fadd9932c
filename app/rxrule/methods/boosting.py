"""What the boosting methods share: their options, and choosing the weight function and rounds."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.decision.decision import Decision, choose
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import Booster
from rxrule.kernels.threads import in_threads
from rxrule.methods.method import Fitted, Options
from rxrule.rules.rule import Rule

POWERS = (0.1, 0.2, 1 / 3, 0.5, 1.0)
ROUNDS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


class BoostingOptions(Options):
    rounds: int = Field(500, ge=1, le=5000, description="The most rounds to run (the paper's M_max).")
    power: float = Field(1 / 3, ge=0, le=4, description="A patient's weight is |benefit - threshold| ** -power.")
    cap: float = Field(500.0, ge=1, le=1e9, description="The largest weight (the paper's C_M).")
    tune: bool = Field(False, description="Choose `power`, and the rounds up to `rounds`, by cross-validation.")
    folds: int = Field(5, ge=2, le=20, description="The folds for `tune`.")


def fit_boosting(trial: Trial, options: BoostingOptions, seed: int, set_up: Callable[[Trial], Booster]) -> Fitted:
    """Boost the working model that `set_up` builds for a trial."""
    power, rounds = _tune(trial, options, seed, set_up) if options.tune else (options.power, options.rounds)
    path = set_up(trial)(rounds, power, options.cap)
    return Fitted(path.rule(), {"rounds": len(path.rounds), "power": power}, predicted=path.predicted)


def _tune(trial: Trial, options: BoostingOptions, seed: int, set_up: Callable[[Trial], Booster]) -> tuple[float, int]:
    """The pair with the best held-out value. Every number of rounds is read from one run a fold and power."""
    # Ties go to the first entry: the given power and the most rounds.
    powers = [options.power, *(power for power in POWERS if power != options.power)]
    lengths = [options.rounds, *(rounds for rounds in reversed(ROUNDS) if rounds < options.rounds)]

    def held_out_values(fold: tuple[Ints, Ints]) -> list[list[float]]:
        booster, test = set_up(trial.take(fold[0])), trial.take(fold[1])
        # One set of scores for all candidates makes the comparison paired.
        scores = test.scores(booster(0, 0.0, 1.0).rule().predict(test.markers)) - trial.cost
        paths = (booster(options.rounds, power, options.cap) for power in powers)
        return [[_total_utility(path.rule(rounds), test, scores) for rounds in lengths] for path in paths]

    value = np.sum(list(in_threads(held_out_values, trial.folds(options.folds, np.random.default_rng(seed)))), axis=0)
    row, column = np.argwhere(value >= value.max() - 1e-9)[0]
    return powers[row], lengths[column]


def _total_utility(rule: Rule, test: Trial, scores: Floats) -> float:
    chosen = choose(Decision(test.cost).utility(rule, rule.predict(test.markers)))
    return float(scores[np.arange(test.size), chosen].sum())
