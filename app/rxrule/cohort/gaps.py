"""When a rule may use the fact that a marker is unknown.

A regression fits a flag in each arm to that arm's patients with the gap alone. Six of them with no event would give
every such patient a risk near 0, whatever else is known of them.
"""

import numpy as np

from rxrule.cohort.summary import DataSummary
from rxrule.kernels.arrays import Floats, Ints
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.markers import Marker

# In every arm. Ten events is the usual least for one coefficient (Peduzzi et al. 1996).
FEWEST_GAPS, FEWEST_EVENTS = 30, 10


def can_bear_a_flag(gaps_by_arm: Floats, data: DataSummary) -> bool:
    """It goes by the events expected at the whole trial's rate, so no patient's own outcome decides it."""
    arms = data.arms.values()
    known = sum(arm.patients - (arm.censored or 0) for arm in arms)
    fewest, rarer = gaps_by_arm.min() * known / data.used, 1.0
    if all(arm.events is not None for arm in arms):
        events = sum(arm.events or 0 for arm in arms)
        rarer = min(events, known - events) / known
    return bool(fewest >= FEWEST_GAPS and fewest * rarer >= FEWEST_EVENTS)


def with_gap_flags(markers: list[Marker], values: Floats, arm: Ints, data: DataSummary) -> list[Marker]:
    def flagged(place: int, marker: Marker) -> Marker:
        gaps = np.bincount(arm, np.isnan(values[:, place]), len(data.arms)).astype(float)
        # Where almost everyone has the gap, a flag would single out the few who do not.
        enough_known = len(values) - marker.missing >= FEWEST_PATIENTS
        return marker.model_copy(update={"gap_flag": enough_known and can_bear_a_flag(gaps, data)})

    return [flagged(place, marker) if marker.missing else marker for place, marker in enumerate(markers)]
