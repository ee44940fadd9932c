"""Empirical ROC curves and the areas under them. Higher scores point to a case, and ties are joined by a line."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.compiling import kernel

# The lowest and highest false-positive rate (the paper's α1 and α2).
Window = tuple[float, float]
WHOLE_CURVE: Window = (0.0, 1.0)

CONTROL, CASE, LEFT_OUT = 0, 1, 2


def chance_area(window: Window) -> float:
    return (window[1] ** 2 - window[0] ** 2) / 2


@dataclass(frozen=True)
class MarkerRanks:
    """Many scores of the same patients, sorted once, so that any subset's areas take one pass with no sort."""

    # Scores by patients: each row ascends and ends with its gaps.
    values: Floats
    patients: Ints
    observed: Ints

    @classmethod
    def of(cls, scores: Floats) -> Self:
        scores = np.ascontiguousarray(scores)
        patients = np.argsort(scores, axis=1)
        return cls(np.take_along_axis(scores, patients, axis=1), patients, (~np.isnan(scores)).sum(axis=1))

    def areas(self, case: Bools, window: Window, *, rows: Ints | None = None, reverse: bool = False) -> Floats:
        """Each score's pAUC among `rows`. A pair of patients with a gap counts as chance."""
        role = np.full(len(case), LEFT_OUT)
        chosen = slice(None) if rows is None else rows
        role[chosen] = case[chosen]
        controls, cases = int((role == CONTROL).sum()), int((role == CASE).sum())
        excess = np.zeros(len(self.values))
        low, high = map(float, window)
        _excess_areas(self.values, self.patients, self.observed, role, controls, cases, low, high, reverse, excess)
        return excess + chance_area(window)


def partial_auc(scores: Floats, case: Bools, window: Window = WHOLE_CURVE) -> float:
    """The area under the ROC curve between two false-positive rates, not rescaled."""
    return float(MarkerRanks.of(scores[None]).areas(case, window)[0])


def true_positive_rates(scores: Floats, case: Bools, false_positive_rates: Floats) -> Floats:
    """The height of the ROC curve at each rate; where it is vertical, its top."""
    _, level = np.unique(-scores, return_inverse=True)
    across = np.r_[0, np.bincount(level, ~case).cumsum()] / (~case).sum()
    up = np.r_[0, np.bincount(level, case).cumsum()] / case.sum()
    return np.asarray(np.interp(false_positive_rates + 1e-12, across, up))


def share_below(reference: Floats, scores: Floats) -> Floats:
    """The share of `reference` below each score, a tie counting half."""
    ordered = np.sort(reference)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def area_variance(scores: Floats, case: Bools, window: Window = WHOLE_CURVE) -> float:
    """The sampling variance of a fixed score's pAUC, from each patient's influence. DeLong's, for the whole curve."""
    controls, cases = scores[~case], scores[case]
    of_cases = np.clip(1 - share_below(controls, cases), *window)
    ends = true_positive_rates(scores, case, np.array(window))
    of_controls = np.clip(1 - share_below(cases, controls), ends[0] if window[0] > 0 else 0.0, ends[1])
    return float(of_cases.var(ddof=1) / len(cases) + of_controls.var(ddof=1) / len(controls))


@kernel
def _excess_areas(
    values: Floats,
    patients: Ints,
    observed: Ints,
    role: Ints,
    all_controls: int,
    all_cases: int,
    low: float,
    high: float,
    reverse: bool,
    excess: Floats,
) -> None:
    """Walk each curve from its strictest threshold, and stop at the window's end."""
    for row in range(len(values)):
        controls, cases = all_controls, all_cases
        for place in range(observed[row], values.shape[1]):
            controls -= role[patients[row, place]] == CONTROL
            cases -= role[patients[row, place]] == CASE
        if controls == 0 or cases == 0:
            continue
        start, end = low * controls, high * controls
        area, across, up, tied_controls, tied_cases = 0.0, 0.0, 0.0, 0.0, 0.0
        place, step = (0, 1) if reverse else (observed[row] - 1, -1)
        for remaining in range(observed[row] - 1, -1, -1):
            tied_controls += role[patients[row, place]] == CONTROL
            tied_cases += role[patients[row, place]] == CASE
            if remaining == 0 or values[row, place + step] != values[row, place]:
                left, right = max(across, start), min(across + tied_controls, end)
                height = up + tied_cases * (0.5 * (left + right) - across) / max(tied_controls, 1.0)
                area += max(right - left, 0.0) * height
                across, up, tied_controls, tied_cases = across + tied_controls, up + tied_cases, 0.0, 0.0
                if across >= end:
                    break
            place += step
        excess[row] = (area - controls * cases * 0.5 * (high * high - low * low)) / (all_controls * all_cases)
