"""Taking logarithms of long-tailed markers, for a method whose loss grows with the distance from its boundary."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.rules.scores import Logarithms

# A log-normal marker whose logarithm has a standard deviation of 0.45 is about this skewed.
LEAST_SKEWNESS = 1.5
# With fewer it is a flag or a grade.
FEWEST_VALUES = 10
# The c of log(Y + c), as a share of the median positive value. Chosen on simulated log-normal markers: a smaller one
# suits a boundary among the low values, and a larger one a boundary in the tail.
SHIFT = 0.25


def with_logarithms(trial: Trial) -> tuple[Trial, Logarithms | None]:
    """The trial with log(Y + c) for each marker Y that is never negative and has a long upper tail, and the change."""
    if not len(places := _long_tailed(trial)):
        return trial, None
    columns = trial.columns
    centre, scale = columns.centre[places], columns.scale[places]
    values = centre + scale * trial.markers[:, places]
    medians = np.nanmedian(np.where(values > 1e-9 * scale, values, np.nan), axis=0)
    # Round, so that it reads well and is no patient's value.
    shift = np.array([float(f"{SHIFT * median:.2g}") for median in medians])
    logs = np.log(values.clip(0) + shift)
    change = Logarithms(places, centre, scale, shift, logs.mean(axis=0), logs.std(axis=0))
    names, centres, scales = list(columns.names), columns.centre.copy(), columns.scale.copy()
    centres[places], scales[places] = change.log_centre, change.log_scale
    for place, added in zip(places, shift, strict=True):
        names[place] = f"log({names[place]} + {added:g})"
    columns = replace(columns, names=tuple(names), centre=centres, scale=scales)
    return replace(trial, markers=change.of(trial.markers), columns=columns), change


def _long_tailed(trial: Trial) -> Ints:
    columns, markers = trial.columns, trial.markers
    never_negative = markers.min(axis=0) + columns.centre / columns.scale > -1e-9
    # A product's coefficients are stated in its factors' own units, so neither it nor they may change.
    never_negative[columns.left] = never_negative[columns.right] = False
    never_negative[len(columns.origins[0]) :] = False
    return np.array(
        [
            place
            for place in np.flatnonzero(never_negative)
            if _is_skewed(column := markers[:, place]) and len(np.unique(column)) >= FEWEST_VALUES
        ],
        np.int64,
    )


def _is_skewed(column: Floats) -> bool:
    centred = column - column.mean()
    return bool(np.mean(centred * centred * centred) > LEAST_SKEWNESS * centred.std() ** 3)
