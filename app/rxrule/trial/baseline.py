"""The markers at baseline in each group of patients: a trial report's first table."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from rxrule.kernels.arrays import Floats, Ints
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.markers import CategoricalMarker, Marker

MOST_MARKERS = 40
MOST_LEVELS = 12


class Baseline(BaseModel):
    """One marker, unweighted. Each list has an entry for each group: the arms in order, or controls and then cases."""

    marker: str
    known: list[int] = Field(description="The patients who have a value.")
    mean: list[float | None] | None = Field(None, description="Nulls if they rest on fewer than five patients.")
    sd: list[float | None] | None = None
    counts: dict[str, list[int]] | None = Field(
        None,
        description="For a category, its commonest levels; for a marker of 0s and 1s, the 1s. "
        "A level with fewer than five patients is withheld.",
    )

    @property
    def overall_mean(self) -> float | None:
        groups = [(mean, size) for mean, size in zip(self.mean or (), self.known, strict=False) if mean is not None]
        return sum(mean * size for mean, size in groups) / max(sum(self.known), 1) if groups else None


def describe_baseline(markers: Sequence[Marker], values: Floats, group: Ints) -> list[Baseline]:
    """The first `MOST_MARKERS` only, so that the cost does not grow with an expression array."""
    markers = markers[:MOST_MARKERS]
    columns = np.ascontiguousarray(values[:, : len(markers)].T)
    member = (np.arange(group.max() + 1)[:, None] == group).astype(float)
    present = columns == columns
    filled, known = np.where(present, columns, 0.0), present @ member.T
    totals = filled @ member.T
    means = totals / np.maximum(known, 1)
    variances = ((filled - means @ member) * present) ** 2 @ member.T / np.maximum(known - 1, 1)
    described = []
    rows = zip(markers, known.astype(int).tolist(), means.tolist(), np.sqrt(variances).tolist(), strict=True)
    for index, (marker, sizes, mean, sd) in enumerate(rows):
        if isinstance(marker, CategoricalMarker):
            counts = _count_levels(marker.levels, columns[index, present[index]], group[present[index]], len(member))
            described.append(Baseline(marker=marker.name, known=sizes, counts=counts))
        elif marker.range == (0, 1) and not (filled[index] % 1).any():
            ones = totals[index].astype(int).tolist()
            shown = min(sum(ones), sum(sizes) - sum(ones)) >= FEWEST_PATIENTS
            described.append(Baseline(marker=marker.name, known=sizes, counts={"1": ones} if shown else {}))
        else:
            # In every group or in none: the model has the overall mean, from which one withheld mean would follow.
            shown = not any(0 < size < FEWEST_PATIENTS for size in sizes) and not _few_stand_out(columns[index])
            mean = [amount if size and shown else None for amount, size in zip(mean, sizes, strict=True)]
            sd = [amount if size and shown else None for amount, size in zip(sd, sizes, strict=True)]
            described.append(Baseline(marker=marker.name, known=sizes, mean=mean, sd=sd))
    return described


def _few_stand_out(column: Floats) -> bool:
    """Whether all but one to four patients share a value. The mean would then give away the others' sum."""
    known = column[~np.isnan(column)]
    # Such a value would be the median of the first nine.
    first = np.sort(known[: 2 * FEWEST_PATIENTS - 1])
    sharing = np.count_nonzero(known == first[len(first) // 2]) if len(known) else 0
    return bool(0 < len(known) - sharing < FEWEST_PATIENTS <= sharing)


def _count_levels(levels: list[str], codes: Floats, group: Ints, groups: int) -> dict[str, list[int]]:
    counts = np.bincount(codes.astype(np.int64) * groups + group, minlength=len(levels) * groups).reshape(-1, groups)
    totals = counts.sum(axis=1)
    commonest = np.argsort(-totals, kind="stable")[: min(MOST_LEVELS, (totals >= FEWEST_PATIENTS).sum())]
    # What is left out follows by subtraction, so it too must be enough patients.
    if 0 < len(codes) - totals[commonest].sum() < FEWEST_PATIENTS:
        commonest = commonest[:-1]
    return {levels[level]: counts[level].tolist() for level in sorted(commonest.tolist())}
