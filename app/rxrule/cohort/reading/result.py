"""A trial as it was read: its Cohort, and what the card and the checks on a second trial need beside it."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.summary import DataSummary
from rxrule.kernels.arrays import Floats, Ints
from rxrule.trial.baseline import Baseline, describe_baseline
from rxrule.trial.markers import Marker
from rxrule.trial.rows import Rows


@dataclass(frozen=True)
class Reading:
    cohort: Cohort
    rows: Rows
    markers: list[Marker]
    summary: DataSummary
    warnings: list[str]
    # Each patient's outcome as the data have it or, with follow-up, their time.
    recorded: Floats
    # The patient column, where there is one.
    ids: pd.Series[str] | None
    # The label of each of `cohort.sampling.stratum`, if the spec has strata.
    strata: list[str]
    # As `Outcome.level`.
    level: Ints | None

    @property
    def baseline(self) -> list[Baseline]:
        """Of the patients who have an outcome."""
        cohort = self.cohort
        rows = slice(None) if cohort.observed is None else cohort.observed
        return describe_baseline(self.markers, cohort.values[rows], cohort.arm[rows])

    @property
    def data_hash(self) -> str:
        cohort = self.cohort
        times = () if cohort.follow_up is None else (cohort.follow_up.time, cohort.follow_up.status)
        outcome = cohort.design.scale.natural(cohort.outcome)
        sampling = () if cohort.sampling.is_simple else (cohort.sampling.cluster, cohort.sampling.weight)
        observed = None if cohort.observed is None else 1 * cohort.observed
        design = cohort.propensity, *sampling, observed, cohort.exposure, cohort.harm.outcome if cohort.harm else None
        return hash_of_numbers(cohort.values, cohort.arm, outcome, *times, *design)


def hash_of_numbers(*arrays: Floats | Ints | None) -> str:
    """SHA-256 of the numbers analysed, so the same in whatever format they came."""
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(np.ascontiguousarray(array + 0.0).data)
    return digest.hexdigest()
