"""The c-statistic and the c-for-benefit. Only predictions by the same refit are compared.

A refit that lacks a fold with many events predicts few, so across folds a prediction and its outcome are slightly
opposed, and a useless model would seem worse than chance (Parker, Günter and Bedo 2007).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rxrule.evaluation.estimates import Estimate
from rxrule.evaluation.prediction.observed import Observed, wilson
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.concordance import net_concordance_with_earlier

# For each repeat, the rows that each of its refits judged.
type Folds = Sequence[Sequence[Ints]]


class Pairs(NamedTuple):
    """A control and a treated patient each."""

    control: Ints
    treated: Ints
    weight: Floats


def c_statistic(predicted: Floats, folds: Folds, observed: Observed, inflation: float) -> Estimate | None:
    """Harrell's c of `predicted`, repeats by patients. For an event it is the area under the ROC curve.

    Censoring is undone by weights, as in Uno et al. (2011). The variance is multiplied by `inflation`.
    """
    figures, weight = [], observed.weight
    for prediction, parts in zip(predicted, folds, strict=False):
        counts = np.zeros((2, len(weight)))
        for rows in parts:
            counts[:, rows] = _count_pairs(prediction[rows], observed.outcome[rows], weight[rows])
        if (found := _concordance(counts)) is not None:
            figures.append((found[0], observed.variance(found[1])))
    return _over_repeats(figures, observed, inflation)


def c_for_benefit(benefit: Floats, folds: Folds, observed: Observed, inflation: float) -> Estimate | None:
    """The c-statistic of a matched pair's mean predicted benefit, against its difference in outcome.

    Van Klaveren et al. (2018). `benefit` is repeats by patients by arms other than control. Each such arm is matched
    with control, and pairs are compared only with others of that arm.
    """
    figures, weight, outcome = [], observed.weight, observed.outcome
    # Ties are matched at random, since a file may be sorted by outcome.
    rng = np.random.default_rng(0)
    for prediction, parts in zip(benefit, folds, strict=False):
        matched, counts = [], []
        for rows in map(rng.permutation, parts):
            for arm, gain in enumerate(prediction.T, 1):
                control, treated = (rows[observed.arm[rows] == side] for side in (0, arm))
                if len(control) and len(treated):
                    matched.append(pairs := match_by_rank(control, treated, gain, weight))
                    # Rounding keeps equal differences equal.
                    seen = (outcome[pairs.treated] - outcome[pairs.control]).round(9)
                    counts.append(_count_pairs(gain[pairs.control] + gain[pairs.treated], seen, pairs.weight))
        if not counts or (found := _concordance(np.hstack(counts))) is None:
            continue
        share, influence = found
        members = np.hstack([(pairs.control, pairs.treated) for pairs in matched])
        # Pairs that share a patient or a cluster are dependent. Crediting each pair to both of its members allows for
        # that, but counts its own square twice (Aronow, Samii and Assenova 2015).
        twice = observed.variance(np.bincount(members.ravel(), np.tile(influence, 2), len(weight)))
        figures.append((share, max(twice - float(influence @ influence), twice / 2)))
    return _over_repeats(figures, observed, inflation)


def match_by_rank(control: Ints, treated: Ints, benefit: Floats, weight: Floats) -> Pairs:
    """Pair the patients who stand at the same quantile of predicted benefit in their arms.

    With equal arms these are the paper's pairs. It drops patients at random from a larger arm; here a patient is
    shared among neighbouring pairs instead, which also allows for weights.
    """
    sides = [rows[np.argsort(benefit[rows], kind="stable")] for rows in (control, treated)]
    totals = [np.cumsum(weight[rows]) for rows in sides]
    reached = [(total / total[-1]).round(12) for total in totals]
    ends = np.union1d(*reached)
    first, second = (rows[np.searchsorted(own, ends)] for rows, own in zip(sides, reached, strict=True))
    return Pairs(first, second, np.diff(ends, prepend=0.0) * min(total[-1] for total in totals))


def _count_pairs(prediction: Floats, outcome: Floats, weight: Floats) -> Floats:
    """Two rows of weights: each patient's concordant pairs less the discordant; and those with unequal outcomes."""
    level = np.unique(outcome, return_inverse=True)[1]
    rising, net = np.argsort(prediction), np.zeros(len(level))
    for order, sign in ((rising, 1), (rising[::-1], -1)):
        net[order] += sign * net_concordance_with_earlier(prediction[order], level[order], weight[order])
    at_level = np.bincount(level, weight)
    return np.array([net, (at_level.sum() - at_level)[level]]) * weight


def _concordance(counts: Floats) -> tuple[float, Floats] | None:
    """c, with half credit for a tied prediction, and each item's influence on it (DeLong et al. 1988)."""
    net, comparable = counts
    if (total := comparable.sum()) <= 0:
        return None
    somers_d = net.sum() / total
    return float(1 + somers_d) / 2, (net - somers_d * comparable) / total


def _over_repeats(figures: Sequence[tuple[float, float]], observed: Observed, inflation: float) -> Estimate | None:
    if not figures:
        return None
    share, variance = np.mean(figures, axis=0)
    return wilson(share, observed.half_width(inflation * variance), observed.informative)
