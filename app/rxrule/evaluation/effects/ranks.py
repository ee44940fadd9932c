"""Two effects that are no function of the arms' means: the hazard ratio and the win probability.

Each is estimated from the two arms' patients, and comes with each patient's influence on it: to first order the
estimate is its target plus the sum of weight × influence. That gives its variance, and its adjustment.
"""

import numpy as np

from rxrule.kernels.arrays import Bools, Floats, Ints


def log_hazard_ratio(
    time: Floats, event: Bools, treated: Bools, stratum: Ints, weight: Floats
) -> tuple[float, Floats] | None:
    """Cox's model of the arm alone, by Breslow's partial likelihood, with a baseline hazard for each stratum.

    The influences are Lin and Wei's (1989) score residuals over the information. None if an arm has no event.
    """
    if not (event & treated).any() or not (event & ~treated).any():
        return None
    # A step for each time within each stratum, in order.
    times, rank = np.unique(time, return_inverse=True)
    steps, step = np.unique(stratum * len(times) + rank, return_inverse=True)
    own = steps // len(times)
    first, last = np.searchsorted(own, own), np.searchsorted(own, own, "right") - 1

    def so_far(amounts: Floats) -> Floats:
        total = np.cumsum(amounts)
        return np.asarray(total - (total - amounts)[first])

    def at_risk(patients: Bools) -> Floats:
        leaving = np.bincount(step, weight * patients).astype(float)
        return np.asarray(np.maximum(so_far(leaving)[last] - so_far(leaving) + leaving, 0))

    on_arm, on_control, events = at_risk(treated), at_risk(~treated), np.bincount(step, weight * event)
    beta = 0.0
    for _ in range(30):
        total = np.maximum(on_arm * np.exp(beta) + on_control, 1e-300)
        share = on_arm * np.exp(beta) / total
        information = float(events @ (share * (1 - share)))
        move = float(weight @ (event & treated) - events @ share) / max(information, 1e-12)
        beta += float(np.clip(move, -1, 1))
        if abs(move) < 1e-8:
            hazard = events / total
            expected = np.exp(beta * treated) * (treated * so_far(hazard)[step] - so_far(hazard * share)[step])
            return beta, (event * (treated - share[step]) - expected) / information
    return None


def win_probability(outcome: Floats, treated: Bools, weight: Floats) -> tuple[float, Floats]:
    """P(a treated patient fares better than a control) + ½ P(a tie): Mann and Whitney's, with DeLong's influences."""
    level = np.unique(outcome, return_inverse=True)[1]

    def below(patients: Bools) -> Floats:
        share = np.bincount(level, weight * patients) / (weight @ patients)
        return np.asarray(np.cumsum(share) - share / 2)[level]

    placement = np.where(treated, below(~treated), 1 - below(treated))
    chance = float(np.average(placement[treated], weights=weight[treated]))
    return chance, (placement - chance) / np.where(treated, weight @ treated, weight @ ~treated)
