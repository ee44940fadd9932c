"""The seven scenarios of Kang, Janes and Huang (2014), Table 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
lazy from scipy.stats.qmc import Sobol

from rxrule.kernels.arrays import Floats, Ints

OUTLIER_SHARE = 0.02
# Three markers and whether the patient is an outlier.
DIMENSIONS = 4


@dataclass(frozen=True)
class TestSet:
    """New patients with their true benefit Δ, on which a rule's worth is exact but for the choice of points."""

    markers: pd.DataFrame
    benefit: Floats

    def theta(self, treat: Floats | Ints) -> float:
        """The fall in the event rate against treating everyone."""
        return float(np.mean(-self.benefit * (1 - np.asarray(treat, float))))

    @property
    def best_theta(self) -> float:
        return float(np.mean(np.maximum(-self.benefit, 0)))

    def misclassified(self, treat: Floats | Ints) -> float:
        return float(np.mean(np.asarray(treat, bool) != (self.benefit > 0)))


@dataclass(frozen=True)
class Scenario:
    # Uniform points -> markers, so that random and quasi-random draws share one definition.
    markers: Callable[[Floats], Floats]
    # (markers by patients, T) -> P(D = 1).
    risk: Callable[[Floats, Ints | int], Floats]

    def draw(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        """A trial with the columns Y1, Y2, ..., the arm T and the bad event D."""
        markers = self.markers(rng.random((size, DIMENSIONS)))
        arm = rng.integers(0, 2, size)
        event = rng.random(size) < self.risk(markers.T, arm)
        return _frame(markers).assign(T=arm, D=event.astype(np.int64))

    def test_set(self, size: int = 8192, seed: int = 0) -> TestSet:
        """Scrambled Sobol points; `size` should be a power of two."""
        markers = self.markers(Sobol(DIMENSIONS, seed=seed).random(size))
        return TestSet(_frame(markers), self.risk(markers.T, 0) - self.risk(markers.T, 1))


def _frame(markers: Floats) -> pd.DataFrame:
    return pd.DataFrame(markers, columns=[f"Y{j + 1}" for j in range(markers.shape[1])])


def _normal(uniform: Floats) -> Floats:
    return np.asarray(ndtri(np.clip(uniform[:, :3], 1e-12, 1 - 1e-12)))


def _with_outliers(uniform: Floats) -> Floats:
    markers = _normal(uniform)
    outlier = uniform[:, 3] < OUTLIER_SHARE
    markers[outlier, 0] = 8 + uniform[outlier, 0]
    return markers


def _square(uniform: Floats) -> Floats:
    return 3 * uniform[:, :2] - 1.5


def _linear(y: Floats, t: Ints | int) -> Floats:
    return np.asarray(
        expit(0.3 + 0.2 * y[0] - 0.2 * y[1] - 0.2 * y[2] + t * (-0.1 - 2 * y[0] - 0.7 * y[1] - 0.1 * y[2]))
    )


def _wrong_link(y: Floats, t: Ints | int) -> Floats:
    predictor = -0.7 - 0.2 * y[0] - 0.2 * y[1] + 0.1 * y[2] + t * (0.1 + 2 * y[0] - y[1] - 0.3 * y[2])
    return np.asarray(np.exp(-np.exp(predictor)))


def _wrong_link_and_main_effects(y: Floats, t: Ints | int) -> Floats:
    predictor = 2 - 1.5 * y[0] ** 2 - 1.5 * y[1] ** 2 + 3 * y[0] * y[1] + t * (-0.1 - y[0] + y[1])
    return np.asarray(np.exp(-np.exp(predictor)))


def _quadratic(y: Floats, t: Ints | int) -> Floats:
    effect = -0.5 - 2 * y[0] - y[1] - 0.1 * y[2] + 2 * y[0] ** 2
    return np.asarray(expit(-0.1 - 0.2 * y[0] + 0.2 * y[1] - 0.1 * y[2] + y[0] ** 2 + t * effect))


def _product(y: Floats, t: Ints | int) -> Floats:
    return np.asarray(expit(0.1 - 0.2 * y[0] + 0.2 * y[1] - y[0] * y[1] + t * (-0.5 - y[0] + y[1] + 3 * y[0] * y[1])))


def _flipped_outliers(y: Floats, t: Ints | int) -> Floats:
    # Table 1 ends this model in Y2, a slip for Y3: only Y3 gives the printed θ.
    return np.where(y[0] >= 8, 1 - _linear(y, t), _linear(y, t))


SCENARIOS = frozendict(
    {
        1: Scenario(_normal, _linear),
        2: Scenario(_with_outliers, _linear),
        3: Scenario(_normal, _wrong_link),
        4: Scenario(_square, _wrong_link_and_main_effects),
        5: Scenario(_normal, _quadratic),
        6: Scenario(_normal, _product),
        7: Scenario(_with_outliers, _flipped_outliers),
    }
)


def spec_for(trial: pd.DataFrame) -> dict[str, Any]:
    """The `rxrule.fit` keywords for a drawn trial."""
    markers = [name for name in trial.columns if name.startswith("Y")]
    return {"treatment": "T", "control": "0", "outcome": "D", "outcome_is": "bad", "markers": markers}
