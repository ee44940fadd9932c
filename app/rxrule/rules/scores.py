"""Rules that give only a decision score: treat where it is above 0."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.cohort.trial import Columns
from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class LinearScore(Rule):
    kind = "linear_score"
    gives_outcomes = False

    # Intercept first.
    coefficients: Floats

    def score(self, markers: Floats) -> Floats:
        score: Floats = self.coefficients[0] + markers @ self.coefficients[1:]
        return score

    def predict(self, markers: Floats) -> Floats:
        return np.column_stack([np.zeros(len(markers)), self.score(markers)])

    def reads(self, columns: int) -> Bools:
        return np.asarray(self.coefficients[1:] != 0)

    def check(self, columns: int, arms: int) -> None:
        require(arms == 2, "a decision score needs two arms")
        require(_is_finite(self.coefficients, (1 + columns,)), "a score needs an intercept and a slope for each column")

    def in_own_units(self, columns: Columns) -> dict[str, Any]:
        """The same score as a function of the columns as the data has them."""
        intercept, *slopes = columns.in_own_units(self.coefficients).tolist()
        return {"intercept": intercept, "coefficients": dict(zip(columns.names, slopes, strict=True))}


@dataclass(frozen=True)
class RandomFeatures(Stored):
    """Waves whose inner products approach the Gaussian kernel exp(-gamma * distance^2) (Rahimi and Recht 2007)."""

    kind = "random_features"

    # Columns by waves.
    frequencies: Floats

    @classmethod
    def draw(cls, columns: int, waves: int, gamma: float, rng: np.random.Generator) -> Self:
        return cls(rng.normal(0, np.sqrt(2 * gamma), (columns, waves)))

    def of(self, markers: Floats) -> Floats:
        angles = markers @ self.frequencies
        features: Floats = np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(angles.shape[1])
        return features


@dataclass(frozen=True)
class KernelScore(Rule):
    kind = "kernel_score"
    gives_outcomes = False

    features: RandomFeatures
    linear: LinearScore

    def predict(self, markers: Floats) -> Floats:
        return self.linear.predict(self.features.of(markers))

    def check(self, columns: int, arms: int) -> None:
        require(isinstance(self.features, RandomFeatures) and isinstance(self.linear, LinearScore), "a part is wrong")
        waves = np.size(self.features.frequencies) // max(columns, 1)
        require(waves > 0 and _is_finite(self.features.frequencies, (columns, waves)), "the frequencies are wrong")
        self.linear.check(2 * waves, arms)


def _is_finite(array: Floats, shape: tuple[int, ...]) -> bool:
    return np.shape(array) == shape and bool(np.isfinite(array).all())
