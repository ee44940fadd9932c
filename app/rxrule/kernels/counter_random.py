"""Random numbers for kernels. Each is a hash of its counter, so threads share no state and loops vectorise."""

import numpy as np

from rxrule.kernels.compiling import inlined


def make_key(rng: np.random.Generator) -> np.uint64:
    """Where a run's counters start."""
    return np.uint64(rng.integers(2**63))


@inlined
def uniform(counter: np.uint64) -> float:
    """A number strictly between 0 and 1, by the SplitMix64 hash."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float(np.int32(bits >> np.uint64(33))) + 0.5) * 2.0**-31
