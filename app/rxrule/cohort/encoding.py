"""From raw marker values to the standardised columns that methods see."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.cohort.trial import Columns
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import GAP, VALUE, encode, moments
from rxrule.trial.markers import CategoricalMarker, Marker

# From this many gaps on, a marker whose `gap_flag` is not set gets a column that flags them. That suits the models for
# adjustment, which are shrunk, and it is how format 1 laid out its rules.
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

    def learn(self, values: Floats, weight: Floats | None = None) -> Scaling:
        """Given sampling weights, a gap takes the population's mean."""
        fill, centre, scale = np.zeros(len(self.source)), np.zeros(self.width), np.ones(self.width)
        if np.isnan(values).any():
            simple = self.encode(values, Scaling(fill + np.nan, centre, scale))[:, : len(fill)]
            fill = np.nansum(simple, axis=0) / np.maximum((~np.isnan(simple)).sum(axis=0), 1)
        moments(self.encode(values, Scaling(fill, centre, scale)), centre, scale)
        if len(self.left):
            # Products are of centred columns, so their own moments have to wait for those.
            simple_centres = Scaling(
                fill, np.append(centre[: len(fill)], np.zeros(len(self.left))), np.ones(self.width)
            )
            moments(self.encode(values, simple_centres)[:, len(fill) :].copy(), centre[len(fill) :], scale[len(fill) :])
        # A marker with no gap here may still have one in a held-out or a new patient.
        fill = centre[: len(fill)].copy()
        if weight is not None and np.ptp(weight) > 0:
            simple = self.encode(values, Scaling(fill + np.nan, 0 * centre, np.ones(self.width)))[:, : len(fill)]
            fill = weight @ np.nan_to_num(simple) / np.maximum(weight @ ~np.isnan(simple), 1e-300)
        return Scaling(fill, centre, scale)

    def encode(self, values: Floats, scaling: Scaling, spare: int = 0) -> Floats:
        """Patients by columns, followed by `spare` columns for the caller to fill."""
        # NumPy asks the system for huge pages and numba does not, which makes a large table much quicker to fill.
        encoded = np.empty((len(values), self.width + spare))
        simple, products = (self.source, self.shows, scaling.fill), (self.left, self.right)
        encode(np.ascontiguousarray(values), *simple, *products, scaling.centre, scaling.scale, encoded)
        return encoded

    def columns(self, scaling: Scaling) -> Columns:
        origins = self.source, self.shows, scaling.fill
        return Columns(self.names, scaling.centre, scaling.scale, self.redundant, self.left, self.right, *origins)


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
        if marker.missing >= FEWEST_GAPS_TO_FLAG if marker.gap_flag is None else marker.gap_flag:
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
