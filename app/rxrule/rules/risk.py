"""The rule in which the markers act only through one score of baseline risk."""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.linear import LinearRule
from rxrule.rules.rule import Rule
from rxrule.rules.scores import LinearScore

# The lowest score that the curve follows, the spline's three knots, and the highest score.
KNOTS = 5


@dataclass(frozen=True)
class RiskRule(Rule):
    kind = "risk"

    # The linear predictor that is blind to arm.
    baseline: LinearScore
    knots: Floats
    # On the score and the two columns of `curve`.
    by_arm: LinearRule

    def predict(self, markers: Floats) -> Floats:
        score = self.baseline.score(markers)
        return self.by_arm.predict(np.column_stack([score, curve(score, self.knots)]))

    def reads(self, columns: int) -> Bools:
        return self.baseline.reads(columns)

    def check(self, columns: int, arms: int) -> None:
        require(self.baseline.coefficients.shape == (1 + columns,), "the risk score needs a slope for each column")
        require(self.knots.shape == (KNOTS,) and (np.diff(self.knots) >= 0).all(), "the knots are out of order")
        require((np.abs(self.knots) < 1e30).all(), "a knot is too large")
        self.by_arm.check(3, arms)


def curve(score: Floats, knots: Floats) -> Floats:
    """The two columns of a restricted cubic spline with three knots (Harrell 2015, equation 2.25).

    Both are level beyond the ends of `knots`, so a relative effect is never extrapolated.
    """
    lowest, first, middle, last, highest = knots
    width = max(last - first, 1e-9)
    place = (score.clip(lowest, highest) - first) / width
    bend = float(np.clip((middle - first) / width, 0.05, 0.95))
    cubes = np.maximum(place[:, None] - [0, bend, 1], 0) ** 3
    return np.column_stack([place - bend, cubes @ [1, -1 / (1 - bend), bend / (1 - bend)]])
