"""A budget: only the patients who gain most are treated, which is optimal (Luedtke and van der Laan 2016).

Their rule draws lots among the patients who tie at the cut-off. A guideline must give like patients one answer, so here
ties.py parts them by their outlook. None who still tie is treated, so the budget is never broken.
"""

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.choosing import TIE

# Shares closer than this differ only by rounding.
SAME_SHARE = 1e-9


def leads(net: Floats) -> Floats:
    """By how much the best arm other than control beats it. Arms are the last axis."""
    return np.asarray(net[..., 1:].max(axis=-1) - net[..., 0])


def cut_offs(net: Floats, weight: Floats, budgets: Floats) -> Floats:
    """For each budget, the least amount, from 0 up, that the leads of at most that share of the `weight` exceed."""
    lead = leads(net)
    order = np.argsort(-lead)
    affordable = np.searchsorted(np.cumsum(weight[order]) / weight.sum(), budgets + SAME_SHARE, side="right")
    return np.asarray(np.append(lead[order], 0.0)[affordable].clip(0))


def less_cut_off(net: Floats, cut_off: float | Floats) -> Floats:
    """Every arm but control is charged it. An arm that then ties with control comes out exactly equal to it."""
    control = net[..., :1]
    others = net[..., 1:] - np.asarray(cut_off)[..., None]
    return np.concatenate([control, np.where(np.abs(others - control) < TIE, control, others)], axis=-1)


def budgets_shown(budget: float) -> Floats:
    """Those of the curve of gain by budget: every tenth, and the spec's own."""
    return np.union1d(np.arange(1, 11) / 10, [budget])


def arms_for_all(arms: int, budget: float | None) -> range:
    """The arms that everyone could be given."""
    return range(arms if budget is None or budget >= 1 else 1)
