"""Noticing rows that are not independent patients, where the spec does not say so.

Counting a clinic's patients, or a patient's visits, as independent makes a false verdict about half of the time.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rxrule.errors import InputError
from rxrule.kernels.arrays import Ints
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec

_NUMBERED = r"([ _.-]?(id|no|nr|n|num|number|code|name))?"
PLACE = re.compile(
    r"(.*[ _.-])?(cluster|clinic|school|class(room)?|site|cent(re|er)|hospital|ward|practice|gp|doctor|physician|"
    rf"provider|therapist|village|community|district|household|family|facility|home|team){_NUMBERED}",
    re.I,
)
# These take a value for each version of a treatment, so they too lie within arms.
TREATMENT = re.compile(r"dos|arm|treat|trt|tx|rx|regimen|drug|alloc|assign|factor|kit|batch|lot|mg", re.I)
REPEAT = re.compile(rf"[_.]?(a?visit|time[ _.-]?point|occasion|redcap_repeat_instance){_NUMBERED}", re.I)
IMPUTATION = re.compile(rf"[_.]?(imputation|mi_m){_NUMBERED}_?|\.imp", re.I)
# A factorial trial has up to four groups in an arm, so a column with no telling name needs more.
FEWEST_UNNAMED_CLUSTERS = 5
MOST_REPEATS = 100
# The columns that are looked at for their cells alone, and the rows that are looked at first.
MOST_COLUMNS, FIRST_LOOK = 100, 5000


def refuse_dependent_rows(rows: Rows, spec: TreatmentSpec, arm: Ints) -> None:
    if spec.cluster or spec.independent:
        return
    vouch = "If every row is a separate patient who was randomised alone, set `independent` to true."
    clusters: list[tuple[bool, int, str]] = []
    for name, code in _grouping_columns(rows, spec, arm):
        if _numbers_repeats(rows, spec, name, code, arm):
            raise InputError(
                f'Column "{name}" seems to number visits, imputations or other repeats, so each patient has several '
                "rows. Choose one of its values with `where`, or name the patient column under "
                f"`cluster`. {vouch}",
                field="where",
                column=name,
            )
        if _holds_clusters(name, code, arm):
            clusters.append((bool(PLACE.fullmatch(name)), int(code.max()) + 1, name))
    if clusters:
        # What describes a cluster, such as its size, groups the rows too, but never more finely than its id.
        _, count, name = max(clusters)
        raise InputError(
            f'Column "{name}" puts the rows in {count} groups that each had one arm, as if whole groups were '
            f'randomised. If so, set `cluster` to "{name}". {vouch}',
            field="cluster",
            column=name,
        )


def _grouping_columns(rows: Rows, spec: TreatmentSpec, arm: Ints) -> Iterator[tuple[str, Ints]]:
    """The columns whose values repeat, as codes in the order of the values, with -1 for a gap."""
    settled, baseline = {spec.treatment, spec.outcome, spec.time, spec.weights}, set(spec.baseline_columns())
    for name, [place, *_] in rows.places.items():
        if name in settled or name == spec.propensity:
            continue
        unused = name not in baseline and place < MOST_COLUMNS
        if not (unused or any(pattern.fullmatch(name) for pattern in (PLACE, REPEAT, IMPUTATION))):
            continue
        cells = rows.column(place).iloc[rows.kept]
        cells = cells if cells.dtype.kind in "iufb" else cells.astype(str)
        if len(arm) > FIRST_LOOK and cells.dtype.kind not in "iufb" and cells.iloc[:FIRST_LOOK].is_unique:
            continue
        code, values = pd.factorize(cells, sort=True)
        if 1 < len(values) <= (code >= 0).sum() / 1.5:
            yield name, code


def _holds_clusters(name: str, code: Ints, arm: Ints) -> bool:
    """Whether each group has one arm, bar a slip or two, and every arm has several groups."""
    known = code >= 0
    if known.mean() < 0.9 or (TREATMENT.search(name) and not PLACE.fullmatch(name)):
        return False
    arms = arm.max() + 1
    counts = np.bincount(code[known] * arms + arm[known], minlength=(code.max() + 1) * arms).reshape(-1, arms)
    sizes = counts.sum(axis=1)
    # The chance that two rows have different arms: within a group, and in the whole trial.
    within = ((sizes**2 - (counts**2).sum(axis=1)) / np.maximum(sizes - 1, 1)).sum() / sizes[sizes > 1].sum()
    overall = 1 - ((counts.sum(axis=0) / sizes.sum()) ** 2).sum()
    by_chance = (1 - overall) ** (sizes - 1).sum()
    fewest = np.bincount(counts.argmax(axis=1), minlength=arms).min()
    enough = 2 if PLACE.fullmatch(name) else FEWEST_UNNAMED_CLUSTERS
    return bool(within < 0.1 * overall and by_chance < 1e-6 and fewest >= enough)


def _numbers_repeats(rows: Rows, spec: TreatmentSpec, name: str, code: Ints, arm: Ints) -> bool:
    if code.max() >= MOST_REPEATS:
        return False
    if IMPUTATION.fullmatch(name) or _stacks_copies(code, arm):
        return True
    # A patient column has already shown that nobody has two rows.
    if spec.id or rows.identifiers():
        return False
    return bool(REPEAT.fullmatch(name)) or _counts_up_within_patients(code, arm)


def _stacks_copies(code: Ints, arm: Ints) -> bool:
    """Whether the rows of each value have the same sequence of arms, and one that is too irregular to be a habit."""
    sizes = np.bincount(code + 1)
    if sizes[0] or np.ptp(sizes[1:]) or sizes[1] < 30:
        return False
    first, *others = arm[np.argsort(code, kind="stable")].reshape(len(sizes) - 1, -1)
    irregular = min((first[lag:] != first[:-lag]).sum() for lag in range(1, 13)) >= max(5, len(first) // 10)
    return bool(irregular and (np.array(others) == first).all())


def _counts_up_within_patients(code: Ints, arm: Ints) -> bool:
    """Whether the arm changes only where the column starts again, as between two patients' visits."""
    step, changes = np.diff(code), np.diff(arm) != 0
    rises = step > 0
    if (step == 0).mean() > 0.2 or rises.sum() < 30 or changes[rises].any():
        return False
    return bool(0.2 < changes[~rises].mean() < 0.9)
