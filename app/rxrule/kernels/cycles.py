"""Noticing that boosting has entered a cycle, so that the remaining rounds need not be run.

A tree depends on its weights alone, and the next weights on the tree alone. Once weights recur, so does all after them.
"""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel


@kernel
def completes_cycle(weight: Floats, slot: int, hashes: Ints, slots: Ints) -> bool:
    """Record the weights of round `slot` in `hashes`. If an earlier round had them, fill in the rest of `slots`."""
    hashes[slot] = _hash(weight)
    earlier = 1
    while hashes[earlier] != hashes[slot]:
        earlier += 1
    if earlier == slot:
        return False
    for later in range(slot, len(slots) + 1):
        slots[later - 1] = earlier + (later - earlier) % (slot - earlier)
    return True


@kernel
def _hash(weight: Floats) -> int:
    """A 64-bit hash of the exact weights."""
    bits = weight.view(np.uint64)
    total = np.uint64(0)
    for i in range(len(bits)):
        mixed = (bits[i] + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
        total += (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(total))
