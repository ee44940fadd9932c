"""From raw marker values to the standardised columns that methods see."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.cohort.trial import Columns
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.compiling import kernel
from rxrule.trial.markers import CategoricalMarker, Marker

VALUE, GAP = -1, -2
# With fewer gaps than this, a column that flags them would be fitted to a handful of patients.
FEWEST_GAPS_TO_FLAG = 20


@dataclass(frozen=True)
class Scaling(Stored):
    """What encoding learns from the training rows."""

    kind = "scaling"

    # A gap takes the mean: for a category, each level's share.
    fill: Floats
    centre: Floats
    scale: Floats

    def check(self, layout: Layout) -> None:
        require(self.fill.shape == layout.source.shape, "the values for gaps have the wrong shape")
        require(self.centre.shape == self.scale.shape == (layout.width,), "the scaling has the wrong shape")
        require((self.scale > 0).all(), "a scale is not positive")


@dataclass(frozen=True)
class Layout:
    """The columns that a marker schema gives. It is the same in every resample, so a rare category survives them."""

    # For each simple column, its marker and what it shows: a level's index, VALUE or GAP.
    source: Ints
    shows: Ints
    # Then the products of simple columns, each centred first so that no marker's zero can change a rule.
    left: Ints
    right: Ints
    names: tuple[str, ...]
    redundant: Bools

    @property
    def width(self) -> int:
        return len(self.names)

    def learn(self, values: Floats) -> Scaling:
        fill, centre, scale = np.zeros(len(self.source)), np.zeros(self.width), np.ones(self.width)
        if np.isnan(values).any():
            simple = self.encode(values, Scaling(fill + np.nan, centre, scale))[:, : len(fill)]
            fill = np.nansum(simple, axis=0) / np.maximum((~np.isnan(simple)).sum(axis=0), 1)
        _moments(self.encode(values, Scaling(fill, centre, scale)), centre, scale)
        if len(self.left):
            # Products are of centred columns, so their own moments have to wait for those.
            simple_centres = Scaling(
                fill, np.append(centre[: len(fill)], np.zeros(len(self.left))), np.ones(self.width)
            )
            _moments(
                self.encode(values, simple_centres)[:, len(fill) :].copy(), centre[len(fill) :], scale[len(fill) :]
            )
        # A marker with no gap here may still have one in a held-out or a new patient.
        return Scaling(centre[: len(fill)].copy(), centre, scale)

    def encode(self, values: Floats, scaling: Scaling) -> Floats:
        simple, products = (self.source, self.shows, scaling.fill), (self.left, self.right)
        return _encode(np.ascontiguousarray(values), *simple, *products, scaling.centre, scaling.scale)

    def columns(self, scaling: Scaling) -> Columns:
        return Columns(self.names, scaling.centre, scaling.scale, self.redundant, self.left, self.right)


def lay_out(markers: Sequence[Marker], interactions: Sequence[tuple[str, str]] = ()) -> Layout:
    source: list[int] = []
    shows, names, redundant = [], [], []
    columns_of: dict[str, range] = {}
    for index, marker in enumerate(markers):
        parts = [(VALUE, marker.name)]
        if isinstance(marker, CategoricalMarker):
            # Beyond two levels each has a column, so that no fit depends on which one sorts first.
            parts = [(code, f"{marker.name}[{level}]") for code, level in enumerate(marker.levels)]
            parts = parts[1:] if len(parts) == 2 else parts
        columns_of[marker.name] = range(len(source), len(source) + len(parts))
        if marker.missing >= FEWEST_GAPS_TO_FLAG:
            parts.append((GAP, f"{marker.name} is missing"))
        for code, name in parts:
            source.append(index)
            shows.append(code)
            names.append(name)
            redundant.append(code == 0)
    pairs = [pair for first, second in interactions for pair in product(columns_of[first], columns_of[second])]
    left, right = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    names += [f"{names[first]}:{names[second]}" for first, second in pairs]
    redundant += [redundant[first] or redundant[second] for first, second in pairs]
    return Layout(np.array(source, np.int64), np.array(shows, np.int64), left, right, tuple(names), np.array(redundant))


@kernel
def _encode(
    values: Floats, source: Ints, shows: Ints, fill: Floats, left: Ints, right: Ints, centre: Floats, scale: Floats
) -> Floats:
    encoded = np.empty((len(values), len(centre)))
    for i in range(len(values)):
        row = encoded[i]
        for column in range(len(source)):
            value = values[i, source[column]]
            if shows[column] == GAP:
                row[column] = np.isnan(value)
            elif np.isnan(value):
                row[column] = fill[column]
            else:
                row[column] = value if shows[column] == VALUE else 1.0 * (value == shows[column])
        for pair in range(len(left)):
            row[len(source) + pair] = (row[left[pair]] - centre[left[pair]]) * (row[right[pair]] - centre[right[pair]])
        for column in range(len(row)):
            row[column] = (row[column] - centre[column]) / scale[column]
    return encoded


@kernel
def _moments(raw: Floats, centre: Floats, scale: Floats) -> None:
    """Means and standard deviations that cannot overflow. A column constant but for rounding gets scale 1."""
    size, columns = raw.shape
    mean, reach, squares = np.zeros(columns), np.full(columns, 1e-300), np.zeros(columns)
    for i in range(size):
        for column in range(columns):
            mean[column] += raw[i, column] - raw[0, column]
            reach[column] = max(reach[column], abs(raw[i, column] - raw[0, column]))
    for column in range(columns):
        centre[column] = raw[0, column] + mean[column] / size
    for i in range(size):
        for column in range(columns):
            squares[column] += ((raw[i, column] - centre[column]) / reach[column]) ** 2
    for column in range(columns):
        varies = reach[column] > max(1e-13 * abs(centre[column]), 1e-300)
        scale[column] = reach[column] * np.sqrt(squares[column] / size) if varies else max(1.0, abs(centre[column]))
