"""How much weighted patients tell."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints


def efficiency(outcome: Floats, weight: Floats, arm: Ints) -> Floats:
    """For each arm, how many times more its weighted mean tells than Kish's effective size, (Σ w)² / Σ w², says.

    Kish's size assumes that weights are unrelated to outcomes. In a case-control sample the rare cases carry most of
    the noise and the least weight. With r the residual, the sandwich variance gives (Σ w r² / Σ w² r²) / (Σ w / Σ w²).
    """
    total = np.maximum(np.bincount(arm, weight), 1e-300)
    squares = (outcome - (np.bincount(arm, weight * outcome) / total)[arm]) ** 2 + 1e-12
    sandwich = np.bincount(arm, weight * squares) / np.maximum(np.bincount(arm, weight**2 * squares), 1e-300)
    return np.asarray(sandwich * np.bincount(arm, weight**2) / total)
