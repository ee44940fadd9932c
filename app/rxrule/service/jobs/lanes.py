"""Which line a job waits in, and where. A worker runs one job from each lane, so short fits pass long ones.

A fit's `cost` is the seconds of one core that all its jobs are expected to take.
"""

import math

SHORT, CHUNKS, LONG = LANES = ("fits", "chunks", "long")
SHORT_SECONDS = 10


def lane_of(cost: float, *, chunk: bool) -> str:
    return SHORT if cost <= SHORT_SECONDS else CHUNKS if chunk else LONG


def priority_of(cost: float) -> int:
    """The lowest goes first. Fits within a factor of about two share one, and so keep their order of arrival."""
    return 1 + int(math.log2(1 + min(cost, 1e9)))
