"""Random numbers for the tree kernels. Each is a hash of its counter, so threads share no state and loops vectorise."""

import numpy as np

from rxrule.learners.kernel import inlined
from rxrule.learners.tree_split import unsigned


def make_key(rng: np.random.Generator) -> np.uint64:
    """Where a run's counters start."""
    return np.uint64(rng.integers(2**63))


@inlined
def uniform(counter: np.uint64) -> float:
    """A number strictly between 0 and 1, by the SplitMix64 hash."""
    bits = counter * unsigned(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return (float(np.int32(bits >> unsigned(33))) + 0.5) * 2.0**-31
