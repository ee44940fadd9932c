"""The check that a second trial's patients are not those that the model was fitted to."""

import math

import numpy as np
from scipy.special import chdtr

from rxrule.cohort.reading import Reading
from rxrule.errors import InputError
from rxrule.evaluation.fingerprints import Fingerprints, comparable, shared_patient
from rxrule.kernels.arrays import Floats, Ints
from rxrule.model.card import Card
from rxrule.trial.baseline import Baseline

REMEDY = "Read the model's own `evaluation`, or validate it on patients from another trial."


def check_patients_are_new(
    first: Card, known: Fingerprints | None, reading: Reading, values: Floats, arm: Ints
) -> bool:
    """Refuse any of the model's own patients. Returns whether the check could have found a part of its trial.

    Args:
        first: the model's card.
        known: its patients' fingerprints, unless they went with its per-patient scores.
        reading: the second trial.
        values: that trial's markers, in the model's coding.
        arm: that trial's arms, in the model's order.
    """
    if known is not None:
        columns = comparable(values, arm, reading.recorded)
        if (place := shared_patient(known, Fingerprints.of(columns, reading.ids), columns)) is not None:
            row = int(reading.rows.kept[place]) + 1
            raise InputError(
                f"These data hold patients that the model was fitted to, such as row {row}, and on them any rule "
                f"looks good. {REMEDY}",
                field="data",
                row=row,
            )
    if (
        reading.data_hash == first.provenance.data_hash
        or _same_outcomes(first, reading)
        or _same_markers(first, reading)
    ):
        message = "These look like the patients that the model was fitted to, and on them any rule looks good."
        raise InputError(f"{message} {REMEDY}", field="data")
    return known is not None and known.distinctive


def _same_outcomes(first: Card, reading: Reading) -> bool:
    """The whole trial in another order, which changes its hash."""
    second = reading.baseline
    same_markers = all(map(_same_summary, first.baseline, second, strict=True))
    arms = zip(first.data.arms.values(), reading.summary.arms.values(), strict=True)
    return same_markers and all(
        one.patients == other.patients and math.isclose(one.mean, other.mean, rel_tol=1e-7) for one, other in arms
    )


def _same_summary(one: Baseline, other: Baseline) -> bool:
    """As far as both show it: format 1 withheld nothing."""
    counts, means = other.counts or {}, (one.overall_mean, other.overall_mean)
    return (
        one.known == other.known
        and all(counts.get(level, count) == count for level, count in (one.counts or {}).items())
        and (means[0] is None or means[1] is None or math.isclose(means[0], means[1], rel_tol=1e-7, abs_tol=1e-12))
    )


def _same_markers(first: Card, reading: Reading) -> bool:
    """Summaries that agree far more closely than two samples would, as after rounding or dropping a few rows."""
    gaps = []
    second = reading.baseline
    for before, after in zip(first.baseline, second, strict=True):
        if before.sd and after.sd:
            old, new = (np.array([part.mean, part.sd, part.known], float) for part in (before, after))
            with np.errstate(all="ignore"):
                gaps += list(((old[:2] - new[:2]) / old[1] / np.sqrt(1 / old[2] + 1 / new[2])).ravel())
    squares = np.square([gap for gap in gaps if np.isfinite(gap)])
    return len(squares) > 0 and bool(chdtr(len(squares), squares.sum()) < 1e-5)
