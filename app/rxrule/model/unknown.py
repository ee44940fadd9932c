"""Allowing for a new patient's unknown markers. Each takes the trial's mean, which hides how much may turn on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.encoding import GAP
from rxrule.model.patients import Patients
from rxrule.model.predictor import Predictor
from rxrule.rules.rule import Uncertainty
from rxrule.trial.markers import Marker

# Each costs several predictions for every patient who lacks it.
MOST_MARKERS_TRIED = 20
# Standard deviations from the mean, and binomial shares that give them a variance of 1.
STEPS, STEP_SHARES = np.arange(-2.0, 3.0), np.array([1, 4, 6, 4, 1]) / 16
Z = 1.96


@dataclass(frozen=True)
class Gap:
    """One marker, the patients who lack it, and the values that it usually had in the trial."""

    name: str
    place: int
    rows: Ints
    usual: Floats
    shares: Floats

    def filled(self, patients: Patients) -> Iterator[Floats]:
        """Those patients' values, with each usual value in turn."""
        values = patients.values[self.rows]
        for value in self.usual:
            values[:, self.place] = value
            yield values


def gaps_of(patients: Patients, markers: Sequence[Marker], predictor: Predictor) -> list[Gap]:
    answered = np.array([index for index in patients.warnings if index not in patients.errors], np.int64)
    unknown = np.isnan(patients.values[answered])
    # Counted for each patient, so that an answer does not depend on who else is in the batch.
    unknown &= unknown.cumsum(axis=1) <= MOST_MARKERS_TRIED
    return [
        Gap(markers[place].name, place, answered[unknown[:, place]], *_usual(markers[place], place, predictor))
        for place in np.flatnonzero(unknown.any(axis=0)).tolist()
    ]


def _usual(marker: Marker, place: int, predictor: Predictor) -> tuple[Floats, Floats]:
    layout, scaling = predictor.layout, predictor.scaling
    columns = np.flatnonzero((layout.source == place) & (layout.shows != GAP))
    means = scaling.fill[columns]
    if marker.type == "categorical":
        # The first of two levels has no column.
        shares = np.append(1 - means, means) if len(marker.levels) == 2 else means
        return np.arange(len(marker.levels), dtype=float), shares
    if marker.two_codes:
        return np.array(marker.range), np.append(marker.range[1] - means, means - marker.range[0])
    return (means + scaling.scale[columns] * STEPS).clip(*marker.range), STEP_SHARES


def warn_if_deciding(gaps: Sequence[Gap], patients: Patients, predictor: Predictor, recommended: Ints) -> None:
    for gap in gaps:
        turns = np.any([predictor.choose(values) != recommended[gap.rows] for values in gap.filled(patients)], axis=0)
        for index in gap.rows[turns].tolist():
            patients.warnings[index].append(f'The recommendation turns on "{gap.name}": find it out if you can.')


def widened(
    uncertainty: Uncertainty,
    predicted: Floats,
    gaps: Iterable[Gap],
    patients: Patients,
    predict: Callable[[Floats], tuple[Floats, Uncertainty]],
) -> Uncertainty:
    """By the law of total variance, with markers taken as independent. `predict` takes patients' values.

    Over a marker's usual values, the squared half width gains 1.96² × the mean square by which the prediction moves,
    and also its own mean growth, since a model is surest at the mean that fills the gap.
    """
    squared_width, squared_reach = uncertainty.half_width**2, (uncertainty.ends - predicted[:, :, None]) ** 2
    of_benefit, of_outcome = np.zeros(squared_width.shape), np.zeros(squared_reach.shape)
    for gap in gaps:
        benefit, outcome = -squared_width[gap.rows], -squared_reach[gap.rows]
        for share, values in zip(gap.shares, gap.filled(patients), strict=True):
            expected, there = predict(values)
            moved = Z * (expected - predicted[gap.rows])
            benefit += share * ((moved[:, 1:] - moved[:, :1]) ** 2 + there.half_width**2)
            outcome += share * (moved[:, :, None] ** 2 + (there.ends - expected[:, :, None]) ** 2)
        of_benefit[gap.rows] += benefit.clip(0)
        of_outcome[gap.rows] += outcome.clip(0)
    ends = predicted[:, :, None] + [-1, 1] * np.sqrt(squared_reach + of_outcome)
    return Uncertainty(np.sqrt(squared_width + of_benefit), np.where(of_outcome > 0, ends, uncertainty.ends))
