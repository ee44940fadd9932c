"""Reading the arm column, and refusing a label that is more likely a slip than an arm."""

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Ints
from rxrule.trial.cells import key, keys, quoted, slip_of
from rxrule.trial.rows import Labelled, Rows
from rxrule.trial.spec import TreatmentSpec

MOST_ARMS = 12
# Among three or more labels, one this rare is more likely a typing slip than an arm.
STRAY_PATIENTS, STRAY_SHARE = (5, 30), 0.03


def read_arms(rows: Rows, spec: TreatmentSpec) -> tuple[list[str], Ints]:
    """The labels, control first, and each row's arm, with -1 for none."""
    column = rows.labels(spec.treatment, "treatment")
    rows.require_labels(column, [spec.control], spec.treatment, "control")
    if not 2 <= len(column.levels) <= MOST_ARMS:
        message = f'Column "{spec.treatment}" holds {quoted(column.levels)}, but a rule needs 2 to {MOST_ARMS} arms.'
        raise InputError(f"{message} Check `treatment` and `where`.", field="treatment", column=spec.treatment)
    order = sorted(range(len(column.levels)), key=lambda code: key(column.levels[code]) != key(spec.control))
    return [column.levels[code] for code in order], np.append(np.argsort(order), -1)[column.codes]


def check_arm_sizes(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints, used: Bools) -> None:
    counts = np.bincount(arm[used], minlength=len(arms))
    fewest = 2 if len(arms) == 2 else np.clip(STRAY_SHARE * counts.max(), *STRAY_PATIENTS)
    if counts.min() < fewest:
        row = rows.row_number(arm == counts.argmin())
        raise InputError(
            f'Arm {quoted([arms[counts.argmin()]])} in column "{spec.treatment}" (first in row {row}) has only '
            f"{counts.min()} of the {counts.sum()} patients with an outcome: too few for an arm. Correct the label, "
            "list it under `missing`, or choose the arms with `where`.",
            field="treatment",
            column=spec.treatment,
            row=row,
        )


def refuse_stray_arms(rows: Rows, spec: TreatmentSpec, arms: Labelled) -> None:
    counts, vouched_for = arms.counts(), keys([spec.control, *filter(None, spec.where.get(spec.treatment, ()))])
    for name in arms.levels:
        if key(name) not in vouched_for and (cause := slip_of(name, counts, arms.levels)):
            row = rows.row_number(arms.among([name]))
            raise InputError(
                f'Arm {quoted([name])} in column "{spec.treatment}" (first in row {row}) {cause}. Correct it, or list '
                "it under `missing`; or, if it is a real arm, list every arm under `where`.",
                field="treatment",
                column=spec.treatment,
                row=row,
            )
