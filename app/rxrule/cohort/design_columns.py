"""Reading how a trial was sampled and randomised: its clusters, strata and sampling weights."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.trial.cells import quoted
from rxrule.trial.rows import Labelled, Rows
from rxrule.trial.slips import is_declared, refuse_wild_values
from rxrule.trial.spec import TreatmentSpec

# With more than this chance of it, a stratum is taken to lack an arm only because it is small.
MISSED_BY_CHANCE = 1e-3
# A weight is taken for a slip if it is this share of them all, and this many times their 95th percentile.
HEAVY_SHARE, HEAVY_TIMES = 0.05, 10


@dataclass(frozen=True)
class Strata:
    code: Ints
    labels: list[str]
    # False for a row that has nobody on another arm to be compared with.
    comparable: Bools


def read_clusters(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints) -> Ints:
    if spec.cluster is None:
        return np.arange(len(arm))
    code = _complete(rows, spec.cluster, "cluster").codes
    if (counts := clusters_by_arm(code, arm)).min() < 2:
        raise InputError(
            f'All the rows of arm {quoted([arms[counts.argmin()]])} are in one cluster of column "{spec.cluster}", so '
            "the arm's effect cannot be told from that cluster's own. Check `cluster`.",
            field="cluster",
            column=spec.cluster,
        )
    return code


def clusters_by_arm(cluster: Ints, arm: Ints) -> Ints:
    """How many clusters have a row in each arm."""
    arms = arm.max() + 1
    return np.bincount(np.unique(cluster * arms + arm) % arms)


def read_weights(rows: Rows, spec: TreatmentSpec) -> Floats:
    """With mean 1."""
    if spec.weights is None:
        return np.ones(len(rows.kept))
    weight = rows.numbers(spec.weights, "weights", "Correct it.")
    if (bad := ~(weight > 0)).any():
        row = rows.row_number(bad)
        message = f'Column "{spec.weights}" needs a weight above 0 in every row, which row {row} lacks.'
        raise InputError(
            f"{message} Correct it, or leave it out with `where`.", field="weights", column=spec.weights, row=row
        )
    if is_declared(spec, spec.weights):
        refuse_wild_values(rows, spec, spec.weights, weight)
    elif (
        heavy := weight > max(HEAVY_SHARE * weight.sum(), HEAVY_TIMES * np.quantile(weight, 0.95, method="lower"))
    ).any():
        row = rows.row_number(heavy)
        raise InputError(
            f'The weight in row {row} of column "{spec.weights}" is {weight[heavy][0] / weight.sum():.0%} of them all, '
            "so one patient would steer the rule. Correct it; or, if it is real, give its `limits` under `columns`.",
            field="weights",
            column=spec.weights,
            row=row,
        )
    return weight / weight.mean()


def read_strata(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints) -> Strata:
    """Each combination of the columns is a stratum. One that lacks an arm cannot show its own allocation.

    Such strata are pooled over the column with the most values, if the arms show that allocation did not depend on
    it. Otherwise their patients are left out, as in the Mantel-Haenszel estimate.
    """
    columns = sorted((_complete(rows, name, "strata") for name in spec.strata), key=lambda column: len(column.levels))
    code, labels = _combined(columns, len(arm))
    counts = _counts(code, arm, len(arms))
    lacking = (counts == 0).any(axis=1)
    by_chance = (1 - counts.sum(axis=0) / len(arm)) ** counts.sum(axis=1, keepdims=True) * len(counts)
    for stratum, absent in np.argwhere((counts == 0) & (by_chance < MISSED_BY_CHANCE) & (not spec.cluster)).tolist():
        raise InputError(
            f"None of the {counts[stratum].sum():.0f} patients of the stratum {quoted([labels[stratum]])} had arm "
            f"{quoted([arms[absent]])}, so the arms cannot be compared there. Leave out that stratum or that arm with "
            "`where`.",
            field="where",
        )
    if lacking.any():
        coarse, coarse_labels = _combined(columns[:-1], len(arm))
        if spec.cluster or _same_allocation(counts, coarse[np.unique(code, return_index=True)[1]]):
            code = np.where(lacking[code], len(labels) + coarse, code)
            labels += [", ".join(filter(None, [label, "small strata"])) for label in coarse_labels]
    comparable = (_counts(code, arm, len(arms)) > 0).all(axis=1)[code]
    if not comparable.any():
        raise InputError("No stratum has patients on every arm. Name fewer or coarser `strata`.", field="strata")
    kept, code = np.unique(code[comparable], return_inverse=True)
    return Strata(code, [labels[stratum] for stratum in kept], comparable)


def allocation_within(stratum: Ints, arm: Ints, weight: Floats) -> Floats:
    """Patients by arms: each arm's share of the stratum. Given those counts, that is each patient's exact chance."""
    totals = _counts(stratum, arm, int(arm.max()) + 1, weight)
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))[stratum]


def _complete(rows: Rows, name: str, field: str) -> Labelled:
    column = rows.labels(name, field)
    if (column.codes < 0).any():
        row = rows.row_number(column.codes < 0)
        message = f'Column "{name}" is under `{field}`, so it needs a value in every row, and row {row} has none.'
        raise InputError(f"{message} Fill it in.", field=field, column=name, row=row)
    return column


def _combined(columns: list[Labelled], size: int) -> tuple[Ints, list[str]]:
    code, first = np.zeros(size, np.int64), np.zeros(1, np.int64)
    for column in columns:
        _, first, code = np.unique(code * len(column.levels) + column.codes, return_index=True, return_inverse=True)
    return code, [", ".join(column.levels[column.codes[row]] for column in columns) for row in first]


def _counts(stratum: Ints, arm: Ints, arms: int, weight: Floats | None = None) -> Floats:
    return np.bincount(stratum * arms + arm, weight, (stratum.max() + 1) * arms).reshape(-1, arms).astype(float)


def _same_allocation(counts: Floats, parent: Ints) -> bool:
    """Pearson's test that the strata with one `parent` share an allocation. `counts` is strata by arms."""
    totals = np.column_stack([np.bincount(parent, column) for column in counts.T])
    expected = (totals / totals.sum(axis=1, keepdims=True))[parent] * counts.sum(axis=1, keepdims=True)
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1e-9)).sum()
    return bool(chdtrc(max((len(counts) - len(totals)) * (counts.shape[1] - 1), 1), statistic) > 0.01)
