"""What is kept about each patient of a fit, so that models can be compared."""

from dataclasses import dataclass

from rxrule.cohort.stored import Stored
from rxrule.evaluation.assessment import Evaluation
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.evaluation.policy import Verdict
from rxrule.kernels.arrays import Floats, Ints


@dataclass(frozen=True)
class HeldOut(Stored):
    """What a comparison needs about each patient. It is kept with the data, never in a model file."""

    kind = "held_out"

    # Equal for models that share patients, arms, outcome, threshold and adjustment for confounding.
    patients: str
    arms: tuple[str, ...]
    # The model's `Row`, as JSON.
    row: str
    recommended: Ints
    # Repeats by patients (by arms), net of the threshold and in the outcome's units; no repeats if not evaluated.
    scores: Floats
    choice: Ints
    # θ̂ in each bootstrap resample, apparent then corrected. The resamples are the same for the same seed.
    draws: Floats
    seed: int


class Row(Result):
    """One model's entries in Table 4."""

    verdict: Verdict
    share: dict[str, float]
    value: Estimate | None
    gain: dict[str, Estimate] | None
    apparent_theta: float | None
    theta: Estimate | None
    theta_corrected: Estimate | None


def row_of(evaluation: Evaluation) -> Row:
    return Row(
        verdict=evaluation.verdict,
        share=evaluation.share,
        value=evaluation.value,
        gain=evaluation.gain,
        apparent_theta=evaluation.apparent.theta,
        theta=evaluation.bootstrap.theta if evaluation.bootstrap else None,
        theta_corrected=evaluation.bootstrap.theta_corrected if evaluation.bootstrap else None,
    )
