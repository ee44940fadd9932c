"""exp, log and their kin without branches, so that loops which call them vectorise. Relative error is below 1e-14.

Numba calls the C library's versions one number at a time. benchmarks/speed/libraries.py shows the cost of that.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rxrule.kernels.compiling import inlined

LN2 = 0.6931471805599453
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
THIRD_IN_BITS = 2**32 // 3
# About four thirds of the bits of 1.
CUBE_ROOT_BITS = 0x553EF00000000000


def _reinterpret(source: Any, target: Any) -> Any:
    def typed(_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


_from_bits = _reinterpret(types.int64, types.float64)
_to_bits = _reinterpret(types.float64, types.int64)


@inlined
def _exp_as_ratio(x: float) -> tuple[float, float]:
    """A Padé approximant, whose one division a caller can share. x is held within ±700."""
    x = np.copysign(abs(x) if abs(x) < 700.0 else 700.0, x)
    twos = np.rint(x * (1 / LN2))
    r = x - twos * LN2
    r2 = r * r
    even = 1.0 + r2 * (1 / 9 + r2 * (1 / 1008))
    odd = r * (1 / 2 + r2 * (1 / 72 + r2 * (1 / 30240)))
    # Adding 2**52 leaves a whole number in the lowest bits.
    power_of_two = _from_bits(_to_bits(twos + (2.0**MANTISSA_BITS + EXPONENT_BIAS)) << MANTISSA_BITS)
    return (even + odd) * power_of_two, even - odd


@inlined
def exp(x: float) -> float:
    above, below = _exp_as_ratio(x)
    return above / below


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive normal number."""
    bits = _to_bits(x)
    twos = (bits - SQRT_HALF_BITS) >> MANTISSA_BITS
    mantissa = _from_bits(bits - (twos << MANTISSA_BITS))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    low = 1.0 + s2 * (1 / 3) + s4 * (1 / 5 + s2 * (1 / 7))
    high = 1 / 9 + s2 * (1 / 11) + s4 * (1 / 13 + s2 * (1 / 15) + s4 * (1 / 17))
    return float(np.float64(np.int32(twos)) * LN2 + 2.0 * s * (low + s4 * s4 * high))


@inlined
def expit(x: float) -> float:
    above, below = _exp_as_ratio(x)
    return above / (above + below)


@inlined
def inverse_cube_root(x: float) -> float:
    """Of a positive normal number: a guess from its exponent, within 4%, and two steps of fourth order."""
    root = _from_bits(CUBE_ROOT_BITS - ((_to_bits(x) >> 32) * THIRD_IN_BITS))
    for _ in range(2):
        error = 1.0 - x * root * root * root
        root += root * error * (1 / 3 + error * (2 / 9 + error * (14 / 81)))
    return float(root)


@inlined
def _flipped_if_negative(bits: int) -> int:
    return bits ^ ((bits >> 63) & (2**63 - 1))


@inlined
def ordered_bits(x: float) -> int:
    """A whole number that sorts as x does."""
    return _flipped_if_negative(_to_bits(x))


@inlined
def from_ordered_bits(bits: int) -> float:
    return float(_from_bits(_flipped_if_negative(bits)))
