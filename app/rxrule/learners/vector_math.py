"""exp and log as branch-free polynomials, so that loops which call them vectorise. Relative error is below 1e-14."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rxrule.learners.kernel import inlined

LN2 = 0.6931471805599453
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def _reinterpret(source: Any, target: Any) -> Any:
    def typed(_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


_from_bits = _reinterpret(types.int64, types.float64)
_to_bits = _reinterpret(types.float64, types.int64)


@inlined
def exp(x: float) -> float:
    """e**x, with x held within ±700."""
    x = min(max(x, -700.0), 700.0)
    twos = np.floor(x * (1 / LN2) + 0.5)
    r = x - twos * LN2
    r2 = r * r
    r4 = r2 * r2
    low = 1.0 + r + r2 * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800 + r * (1 / 39916800))
    power_of_two = _from_bits((np.int64(np.int32(twos)) + EXPONENT_BIAS) << MANTISSA_BITS)
    return float((low + r4 * (middle + r4 * high)) * power_of_two)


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
    return 1.0 / (1.0 + exp(-x))
