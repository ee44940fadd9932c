"""Rules that give only a decision score: treat where it is above 0."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.cohort.trial import Columns
from rxrule.kernels.arrays import Bools, Floats, Ints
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


@dataclass(frozen=True)
class Logarithms(Stored):
    """Turns some standardised columns Y into standardised log(Y + shift). A value below 0 counts as 0."""

    kind = "logarithms"

    places: Ints
    # In the data's own units a column is `centre + scale * column`.
    centre: Floats
    scale: Floats
    shift: Floats
    log_centre: Floats
    log_scale: Floats

    def of(self, markers: Floats) -> Floats:
        values, changed = self.centre + self.scale * markers[:, self.places], markers.copy()
        changed[:, self.places] = (np.log(values.clip(0) + self.shift) - self.log_centre) / self.log_scale
        return changed

    def check(self, columns: int) -> None:
        places = self.places
        require(places.ndim == 1 and places.dtype == np.int64, "the logarithms' columns are not a list")
        require(((places >= 0) & (places < columns)).all(), "a logarithm names no column")
        parts = self.centre, self.scale, self.shift, self.log_centre, self.log_scale
        require(all(_is_finite(part, places.shape) for part in parts), "the logarithms' arrays are wrong")
        require((self.shift > 0).all() and (self.log_scale > 0).all(), "a logarithm's scale is not positive")


@dataclass(frozen=True)
class LoggedScore(Rule):
    kind = "logged_score"
    gives_outcomes = False

    logarithms: Logarithms
    inner: Rule

    def predict(self, markers: Floats) -> Floats:
        return self.inner.predict(self.logarithms.of(markers))

    def reads(self, columns: int) -> Bools:
        return self.inner.reads(columns)

    def check(self, columns: int, arms: int) -> None:
        parts_fit = isinstance(self.logarithms, Logarithms) and isinstance(self.inner, LinearScore | KernelScore)
        require(parts_fit, "a part is wrong")
        self.logarithms.check(columns)
        self.inner.check(columns, arms)


def _is_finite(array: Floats, shape: tuple[int, ...]) -> bool:
    return np.shape(array) == shape and bool(np.isfinite(array).all())
