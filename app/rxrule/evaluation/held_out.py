"""What is kept about each patient of a fit, so that models can be compared and validated."""

from dataclasses import dataclass

from rxrule.cohort.sampling import Sampling
from rxrule.cohort.stored import Stored
from rxrule.evaluation.fingerprints import Fingerprints
from rxrule.evaluation.sensitivity import UnevenLoss
from rxrule.kernels.arrays import Floats, Ints


@dataclass(frozen=True)
class HeldOut(Stored):
    """What a comparison or a validation needs about each patient. It is kept with the data, never in a model file."""

    kind = "held_out"

    # Equal for models that share patients, arms, outcome, threshold, harm and adjustment for confounding.
    patients: str
    arms: tuple[str, ...]
    recommended: Ints
    # Repeats by patients (by arms), net of the threshold and in the outcome's units; no repeats if not evaluated.
    scores: Floats
    choice: Ints
    # θ̂ in each bootstrap resample, apparent then corrected. The resamples are the same for the same seed.
    draws: Floats
    seed: int
    # None in format 1.
    fingerprints: Fingerprints | None = None
    # None for independent patients of equal weight, and for arms that lost about as many outcomes.
    sampling: Sampling | None = None
    loss: UnevenLoss | None = None
    # As `Contest.small_folds`.
    small_folds: int = 0
    # As `scores` and `loss`, for the chance of being spared the harm.
    harm_scores: Floats | None = None
    harm_loss: UnevenLoss | None = None
