"""A model's figures for some patients, before they are written as answers."""

from typing import NamedTuple

from rxrule.kernels.arrays import Bools, Floats, Ints


class Advice(NamedTuple):
    """For each patient, on the outcome's own scale. Columns are the arms, or the arms other than control."""

    rule_choice: Ints
    # The best arm other than control, as a column of `benefit`.
    rival: Ints
    score: Floats
    expected: Floats | None
    benefit: Floats | None
    lower: Floats | None
    upper: Floats | None
    # NaN where there is none.
    nnt: Floats | None
    # Patients by arms by an ordinal outcome's levels.
    chances: Floats | None = None
    # Patients by arms by (low, high).
    expected_interval: Floats | None = None
    # Patients by arms: the risk of the spec's `harm`.
    harm: Floats | None = None
    # Under a budget: whether the rule would treat without it.
    wanted: Bools | None = None
