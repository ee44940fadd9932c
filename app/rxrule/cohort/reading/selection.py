"""Who is analysed: the selected rows that have an arm, in a stratum where the arms can be compared."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rxrule.cohort.design_columns import Strata, read_strata
from rxrule.cohort.randomisation import undeclared_strata
from rxrule.cohort.reading.arms import check_arm_sizes, read_arms, refuse_stray_arms
from rxrule.cohort.summary import LeftOutBecause
from rxrule.kernels.arrays import Bools, Ints
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.registry import read_outcome
from rxrule.trial.rows import Labelled, Rows, select_rows
from rxrule.trial.spec import TreatmentSpec


@dataclass(frozen=True)
class Selection:
    """Patients with no outcome stay: they are part of the population that the others stand in for."""

    # With any strata that were noticed.
    spec: TreatmentSpec
    rows: Rows
    arms: list[str]
    arm: Ints
    family: Family
    outcome: Outcome
    strata: Strata | None
    # The column that was taken as `strata` without being named, if any.
    noticed: list[str]
    # The rows of the table that are not here, by cause.
    left_out: dict[LeftOutBecause, int]

    @property
    def observed(self) -> Bools:
        """Who has an outcome."""
        return ~np.isnan(self.outcome.values)


def select_patients(table: pd.DataFrame, spec: TreatmentSpec) -> Selection:
    selected = select_rows(table, spec)
    arms, arm = read_arms(selected, spec)
    family, outcome = read_outcome(selected, spec)
    kept = arm >= 0
    check_arm_sizes(selected, spec, arms, arm, kept & ~np.isnan(outcome.values))
    if len(arms) > 2:
        refuse_stray_arms(selected, spec, Labelled(arm, arms))
    left_out: dict[LeftOutBecause, int] = {"not_selected": selected.total - len(kept), "no_arm": int((~kept).sum())}
    # Comparing the arms within strata is right whether or not it was needed, so there is nothing to ask.
    noticed = undeclared_strata(selected.take(kept), spec, arm[kept])
    spec = spec.model_copy(update={"strata": noticed}) if noticed else spec
    strata = read_strata(selected.take(kept), spec, arms, arm[kept]) if spec.strata else None
    if strata:
        kept[kept] = strata.comparable
        left_out["no_comparison"] = int((~strata.comparable).sum())
    return Selection(spec, selected.take(kept), arms, arm[kept], family, outcome.take(kept), strata, noticed, left_out)
