"""Dividing the patients into the subgroups that a spec names."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats, Ints
from rxrule.trial.checks.leaks import refuse_leaks
from rxrule.trial.markers import CategoricalMarker, read_markers
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec

MOST_COLUMNS, MOST_GROUPS = 30, 20
# A column of numbers with no more values than this has a group for each.
FEW_VALUES = 4


@dataclass(frozen=True)
class Groups:
    labels: list[str]
    # Each patient's place among them, or -1 where the column has a gap.
    code: Ints


def read_subgroups(rows: Rows, spec: TreatmentSpec) -> dict[str, Groups]:
    if not spec.subgroups:
        return {}
    if len(spec.subgroups) > MOST_COLUMNS:
        raise InputError(f"Name at most {MOST_COLUMNS} `subgroups`.", field="subgroups")
    markers, values = read_markers(rows, [*spec.subgroups], spec, "subgroups")
    refuse_leaks(rows, spec, [*spec.subgroups], values, "subgroups")
    found = {}
    for marker, column, cuts in zip(markers, values.T, spec.subgroups.values(), strict=True):
        if not isinstance(marker, CategoricalMarker):
            groups = _cut(column, cuts)
        elif cuts:
            message = f'Column "{marker.name}" holds categories, which cannot be cut. Name it without cuts.'
            raise InputError(message, field="subgroups", column=marker.name)
        else:
            groups = Groups(marker.levels, np.nan_to_num(column, nan=-1).astype(np.int64))
        if not 2 <= (count := len(np.unique(groups.code[groups.code >= 0]))) <= MOST_GROUPS:
            message = f'Column "{marker.name}" gives {count} subgroups, and a table needs 2 to {MOST_GROUPS}.'
            raise InputError(f"{message} Check its cuts, or remove it.", field="subgroups", column=marker.name)
        found[marker.name] = groups
    return found


def _cut(values: Floats, cuts: list[float] | None) -> Groups:
    """A cut belongs to the group above it."""
    gap, known = np.isnan(values), values[~np.isnan(values)]
    distinct = np.unique(known)
    if not cuts and len(distinct) <= FEW_VALUES:
        return Groups([f"{value:.15g}" for value in distinct], np.where(gap, -1, np.searchsorted(distinct, values)))
    cuts = sorted(set(cuts or _thirds(known, distinct)))
    ends = [f"{cut:.15g}" for cut in cuts]
    between = [f"{low} to <{high}" for low, high in pairwise(ends)]
    return Groups([f"<{ends[0]}", *between, f"≥{ends[-1]}"], np.where(gap, -1, np.searchsorted(cuts, values, "right")))


def _thirds(known: Floats, distinct: Floats) -> list[float]:
    """Rounded to a hundredth of the spread or less, so that the labels can be read and say just who is in a group."""
    thirds = np.maximum(np.quantile(known, [1 / 3, 2 / 3], method="higher"), distinct[1])
    spread = float(np.ptp(np.quantile(known, [0.25, 0.75]))) or float(distinct[1] - distinct[0])
    return [round(float(cut), 2 - int(np.floor(np.log10(spread)))) for cut in thirds]
