"""Where a budget runs out among patients who gain alike, those with the worst outlook come first.

A tree's leaf, a constant difference in means and the hinge loss of `owl` all give many patients one lead. Any order
among them gains as much by the rule's own figures, and this one gains more where benefit in truth grows with risk.
"""

from dataclasses import dataclass
from typing import override

import numpy as np

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.stored import require
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.rule import Rule, Uncertainty
from rxrule.rules.scores import LinearScore

# The most that a benefit is shrunk, as a share of itself: too little to show, and far more than rounding.
NUDGE = 1e-4


@dataclass(frozen=True)
class WorstFirst(Rule):
    """A rule whose benefits are lowered a little for a patient with a good outlook, so that one cut-off parts a tie."""

    kind = "worst_first"

    rule: Rule
    # Higher for a better outcome, whatever the arm. In the trial it has mean 0 and variance 1.
    outlook: LinearScore

    @property
    def gives_outcomes(self) -> bool:  # type: ignore[override]
        return self.rule.gives_outcomes

    def nudged(self, predicted: Floats, markers: Floats) -> Floats:
        """Every arm moves towards control, so no benefit changes sign and no outcome leaves its limits."""
        benefit, score = predicted - predicted[:, :1], self.outlook.score(markers)[:, None]
        return np.asarray(predicted - NUDGE * benefit * (0.5 + np.sign(benefit) * np.arctan(score) / np.pi))

    @override
    def predict(self, markers: Floats) -> Floats:
        return self.nudged(self.rule.predict(markers), markers)

    @override
    def predict_with_uncertainty(self, markers: Floats) -> tuple[Floats, Uncertainty | None]:
        predicted, uncertainty = self.rule.predict_with_uncertainty(markers)
        return self.nudged(predicted, markers), uncertainty

    @override
    def reads(self, columns: int) -> Bools:
        return self.rule.reads(columns) | self.outlook.reads(columns)

    @override
    def check(self, columns: int, arms: int) -> None:
        require(not isinstance(self.rule, WorstFirst), "ties are parted once")
        self.rule.check(columns, arms)
        self.outlook.check(columns, 2)


def worst_first(rule: Rule, trial: Trial) -> Rule:
    """The outlook is a ridge regression that is blind to arm. Where that is the same for all, nothing changes."""
    slopes = fit_outcome_model(trial.blind()).coefficients[0, 1:]
    score = trial.markers @ slopes
    if score.std() < 1e-12:
        return rule
    return WorstFirst(rule, LinearScore(np.append(-score.mean(), slopes) / score.std()))


def as_fitted(rule: Rule) -> Rule:
    """The method's own rule. Its accuracy is judged without the nudge."""
    return rule.rule if isinstance(rule, WorstFirst) else rule
