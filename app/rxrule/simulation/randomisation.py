"""How often the check on randomisation refuses a trial, rightly or wrongly."""

from collections.abc import Sequence

import numpy as np

from rxrule.cohort.randomisation import column_that_predicts_arm
from rxrule.cohort.sampling import Sampling
from rxrule.kernels.arrays import Floats


def awkward_columns(size: int, columns: int, rng: np.random.Generator) -> Floats:
    """A third each of normal, log-normal and rare indicator columns, standardised."""
    normal = rng.normal(size=(size, columns))
    kind = np.arange(columns) % 3
    raw = np.select([kind == 0, kind == 1], [normal, np.exp(2 * normal)], normal > 2.2)
    return np.asarray((raw - raw.mean(axis=0)) / np.maximum(raw.std(axis=0), 1e-9))


def refusals(size: int, columns: int, shares: Sequence[float], trials: int, log_odds: float = 0.0) -> int:
    """How many trials the randomisation check refuses, when one SD of a marker moves the last arm by `log_odds`."""
    rng, refused = np.random.default_rng([size, columns]), 0
    for _ in range(trials):
        baseline = awkward_columns(size, columns, rng)
        odds = np.tile(np.log(shares), (size, 1))
        odds[:, -1] += log_odds * baseline[:, 0]
        arm = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
        refused += column_that_predicts_arm(baseline, arm, Sampling.independent(len(arm))) is not None
    return refused
