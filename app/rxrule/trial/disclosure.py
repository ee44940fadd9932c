"""What may be shown of a column without showing any one patient's value."""

import numpy as np

from rxrule.kernels.arrays import Floats

# The usual least size of a published cell in health statistics.
FEWEST_PATIENTS = 5


def shown_ranges(ordered: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest value of each row of `ordered`, which holds a column's values in order and then NaN.

    An end is exact only where five patients share it, as with codes and the ends of a scale. Fewer than five values
    give only their order of magnitude.
    """
    last = np.maximum(ordered.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    inward = np.minimum(FEWEST_PATIENTS - 1, last)
    low, inner_low, inner_high, high = ordered[
        np.arange(len(ordered)), np.array([0 * last, inward, last - inward, last])
    ]
    enough = last >= FEWEST_PATIENTS - 1
    magnitude = 10 ** np.ceil(np.log10(np.fmax(np.fmax(-low, high), 1e-100)))
    outer_low, outer_high = round_outwards(low, high, np.where(enough, (high - low) / 10, magnitude))
    return (
        np.where(enough & (low == inner_low), low, outer_low),
        np.where(enough & (high == inner_high), high, outer_high),
    )


def round_outwards(low: Floats, high: Floats, coarsest: Floats) -> tuple[Floats, Floats]:
    """To multiples of the largest step within `coarsest` that is 1, 2 or 5 times a power of ten. No sign changes."""
    coarsest = np.fmax(coarsest, 1e-100) * (1 + 1e-9)
    power = np.floor(np.log10(coarsest))
    # Multiplying and dividing by whole numbers gives 0.3, where 3 × 0.1 does not.
    times, over = 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
    leading = coarsest * over / times
    times = times * np.where(leading >= 5, 5, np.where(leading >= 2, 2, 1))
    ends = np.array([-low, high])
    steps = np.round(ends * over / times)
    steps += steps * times / over < ends
    rounded = np.maximum(steps * times / over, ends)
    return 0.0 - rounded[0], 0.0 + rounded[1]
