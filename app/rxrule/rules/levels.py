"""The chance of each level of an ordinal outcome, for any rule that gives the expected utility.

Each arm has a proportional-odds model (McCullagh 1980). With the levels sorted by utility,

    P(level ≤ k) = 1 / (1 + exp(η - cutₖ)),

and a patient's η is the one at which the mean utility is what the rule expects. So the chances agree with the rule.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from rxrule.cohort.stored import Stored, require
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints

# The values of η that are tabulated, and how far they reach beyond the cuts.
TABULATED, MARGIN = 400, 20.0
# Spread over an arm's levels, so that one which nobody had is unlikely but not impossible.
PRIOR_PATIENTS = 0.5
# The cuts are fitted to this many quantiles of the expected utility, in this many steps.
QUANTILES, STEPS = 200, 60


@dataclass(frozen=True)
class LevelChances(Stored):
    kind = "level_chances"

    # Each level's `Trial.outcome`, in the order of the spec.
    utility: Floats
    # Arms by the cuts between the levels, once those are sorted by utility.
    cuts: Floats

    @classmethod
    def fit(cls, trial: Trial, level: Ints, utility: Floats, expected: Floats) -> Self:
        """The cuts at which each arm's patients are expected to have each level as often as they did.

        Args:
            trial: The patients.
            level: Each patient's level.
            utility: Each level's.
            expected: The rule's expected utility, patients by arms.
        """
        order, cuts = _by_utility(utility), []
        for arm in range(trial.arms):
            own = (trial.arm == arm) & (trial.weight > 0)
            weight = trial.weight[own] / trial.weight[own].mean()
            counts = np.bincount(level[own], weight, len(utility))[order] + PRIOR_PATIENTS / len(utility)
            places = (np.arange(QUANTILES) + 0.5) / QUANTILES
            typical = np.quantile(expected[own, arm], places, weights=weight, method="inverted_cdf")
            cuts.append(_fit_cuts(np.cumsum(counts)[:-1] / counts.sum(), utility[order], typical))
        return cls(utility, np.array(cuts))

    def predict(self, expected: Floats) -> Floats:
        """Patients by arms by levels, from the expected utility, patients by arms."""
        chances = np.empty((*expected.shape, len(self.utility)))
        for arm, (table, means) in enumerate(self._tables):
            # A mixture of two neighbouring rows has exactly the mean that is wanted.
            place = np.interp(expected[:, arm], means, np.arange(TABULATED))
            below = np.minimum(np.nan_to_num(place).astype(np.int64), TABULATED - 2)
            chances[:, arm] = table[below] + (place - below)[:, None] * (table[below + 1] - table[below])
        return chances

    def check(self, levels: int, arms: int) -> None:
        shaped = levels > 1 and self.utility.shape == (levels,) and self.cuts.shape == (arms, levels - 1)
        require(shaped and (np.diff(self.cuts) >= 0).all(), "the levels' cuts do not fit the outcome")

    @cached_property
    def _tables(self) -> list[tuple[Floats, Floats]]:
        """For each arm and tabulated η: the chances, with the levels in the spec's order, and their mean utility."""
        places = np.argsort(_by_utility(self.utility))
        tables = [_tabulate(cuts)[1][:, places] for cuts in self.cuts]
        return [(table, table @ self.utility) for table in tables]


def _by_utility(utility: Floats) -> Ints:
    """From the worst level to the best. Of two with the same utility, the one nearer the worse end comes first."""
    return np.lexsort((np.arange(len(utility)) * np.sign(utility[-1] - utility[0]), utility))


def _tabulate(cuts: Floats) -> tuple[Floats, Floats]:
    predictor = np.linspace(cuts[0] - MARGIN, cuts[-1] + MARGIN, TABULATED)
    return predictor, np.diff(expit(cuts - predictor[:, None]), prepend=0.0, append=1.0)


def _fit_cuts(shares: Floats, utility: Floats, expected: Floats) -> Floats:
    """Find each η given the cuts, then move each cut towards the observed share of the levels below it, and repeat."""
    cuts = logit(shares)
    for _ in range(STEPS):
        predictor, table = _tabulate(cuts)
        below = expit(cuts - np.interp(expected, table @ utility, predictor)[:, None]).mean(axis=0)
        cuts = np.sort(cuts + np.clip(logit(shares) - logit(below), -1, 1))
        # Moving every cut and every η together changes nothing.
        cuts -= cuts.mean()
    return np.asarray(cuts)
