"""A leaf's benefit, without the flattery of having been chosen on the same patients."""

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.estimates import FEWEST_IN_GROUP, Estimate, group_mean
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.scale import OutcomeScale


def leaf_benefit(member: Bools, trial: Trial, sample: OutOfSample, scale: OutcomeScale) -> dict[str, Estimate] | None:
    """Each arm's benefit over control among the leaf's `member`s, or None if an arm has too few outcomes there.

    The final tree saw these outcomes, so their plain mean overstates what sets the leaf apart. Instead each member
    takes the mean score of the held-out leaf into which a refit put them. Where the refits agree with the final tree
    that is the plain mean, and where they follow noise it nears the whole trial's. That can understate a real
    difference, so the interval spans both the plain mean's and the same moved to this estimate.
    """
    sampling = trial.sampling
    if np.bincount(trial.arm, member & (trial.adjustment > 0), trial.arms).min() < FEWEST_IN_GROUP:
        return None
    overlap = np.array([_overlap(member, utility, sampling.weight) for utility in sample.utility])
    largest, found = scale.family.largest_difference, {}
    for arm in range(1, trial.arms):
        benefit = sample.scores[..., arm] - sample.scores[..., 0]
        plain = group_mean(benefit, np.broadcast_to(member, benefit.shape), sampling)
        assert plain is not None
        held_out = float(np.mean(sampling.mean(overlap * benefit) / sampling.mean(overlap)))
        shift = held_out - plain.estimate
        either = plain.allowing_for(-shift, -shift).around(held_out)
        found[trial.labels[arm]] = either.scaled(scale.unit, limits=(-largest, largest))
    return found


def _overlap(member: Bools, utility: Floats, weight: Floats) -> Floats:
    """For each patient, the share of their held-out leaf who are members. One leaf's patients have one prediction."""
    leaf = np.unique(utility.sum(axis=1), return_inverse=True)[1]
    return np.asarray(np.bincount(leaf, weight * member) / np.bincount(leaf, weight))[leaf]
