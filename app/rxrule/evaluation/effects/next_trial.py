"""The size of the trial that would settle whether a rule helps."""

import numpy as np
from scipy.special import ndtr, ndtri

from rxrule.decision.budget import arms_for_all
from rxrule.evaluation.contest import Contest
from rxrule.kernels.arrays import Ints

POWER = 0.8
MOST_PATIENTS = 10_000_000


def patients_needed(contest: Contest, choice: Ints, budget: float | None = None) -> int | None:
    """For a new trial, run like this one, in which `validate` would find that the rule helps with 80% power.

    The gain g over each arm is taken as true, with the variance σ² a patient that it has here. The size n is the least
    at which Π Φ(g √n / σ - 1.96) reaches 0.8, to two digits. None unless every gain is above 0.
    """
    size = choice.shape[1]
    terms = [contest.gain_terms(choice, arm) for arm in arms_for_all(len(contest.share), budget)]
    gains = np.array([contest.sampling.mean(own).mean() for own in terms])
    if gains.min() <= 0:
        return None
    spread = np.sqrt([size * contest.sampling.variance_of_mean(own).mean() for own in terms])
    sizes = np.unique(np.outer(np.logspace(0, np.log10(MOST_PATIENTS) - 2, 6), np.arange(10, 101)).round())
    power = ndtr(np.sqrt(sizes)[:, None] * gains / spread - ndtri(0.975)).prod(axis=1)
    return int(sizes[power >= POWER][0]) if power[-1] >= POWER else None
