"""The baseline columns: the markers, then `adjust_for`, then the stratum."""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.encoding import Layout, lay_out
from rxrule.cohort.reading.selection import Selection
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.encoding import VALUE
from rxrule.trial.markers import CategoricalMarker, Marker, marker_warnings, read_markers

PATIENTS_PER_SQUARE = 10
# Up to this many declared strata each get a column in the models for adjustment.
MOST_STRATA_ADJUSTED_FOR = 30


@dataclass(frozen=True)
class BaselineColumns:
    markers: list[Marker]
    # As `Cohort.values`.
    values: Floats
    # The same without the stratum: a column for each of the spec's `baseline_columns`.
    as_read: Floats
    # As in `Design`.
    layout: Layout
    baseline_layout: Layout
    squared: Ints
    warnings: list[str]


def read_baseline(patients: Selection) -> BaselineColumns:
    rows, spec, strata = patients.rows, patients.spec, patients.strata
    markers, values = read_markers(rows, spec.markers, spec)
    warnings = marker_warnings(markers, values)
    adjusters: list[Marker] = []
    if further := spec.baseline_columns()[len(markers) :]:
        adjusters, more_values = read_markers(rows, further, spec, "adjust_for")
        warnings += marker_warnings(adjusters, more_values)
        values = np.hstack([values, more_values])
    as_read = values
    if strata and not patients.noticed and 1 < len(strata.labels) <= MOST_STRATA_ADJUSTED_FOR:
        adjusters.append(CategoricalMarker(name="the stratum", levels=strata.labels))
        values = np.column_stack([values, strata.code])
    layout = lay_out(markers, spec.interactions)
    baseline_layout = lay_out(markers + adjusters, spec.interactions) if adjusters else layout
    squared = _columns_to_square(baseline_layout, values)
    return BaselineColumns(markers, values, as_read, layout, baseline_layout, squared, warnings)


def _columns_to_square(layout: Layout, values: Floats) -> Ints:
    numeric = np.flatnonzero(layout.shows == VALUE)
    if len(numeric) * PATIENTS_PER_SQUARE > len(values):
        return numeric[:0]
    raw = np.ascontiguousarray(values.T[layout.source[numeric]])
    inside = (raw > np.fmin.reduce(raw, axis=1)[:, None]) & (raw < np.fmax.reduce(raw, axis=1)[:, None])
    return np.asarray(numeric[inside.any(axis=1)])
