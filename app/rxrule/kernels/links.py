"""The inverse links that kernels know, by number. Each rises with the linear predictor η, and each is canonical.

    LINEAR  η        LOGISTIC  1 / (1 + exp(-η))        EXPONENTIAL  exp(η)        NEGATED_EXPONENTIAL  -exp(-η)

The last is the log link for an amount of which less is better, whose utility is minus the amount.
"""

from rxrule.kernels.compiling import inlined
from rxrule.kernels.vector_math import exp, expit

LINEAR, LOGISTIC, EXPONENTIAL, NEGATED_EXPONENTIAL = range(4)
MEAN_AT_ZERO = (0.0, 0.5, 1.0, -1.0)
# However far a caller extrapolates, nothing may overflow.
LARGEST_EXPONENT = 30.0


def link_code(logistic: bool, log_sign: int) -> int:
    """From the two fields in which rules store their link. `log_sign` is 0, or the sign of an exponential mean."""
    if log_sign:
        return EXPONENTIAL if log_sign > 0 else NEGATED_EXPONENTIAL
    return LOGISTIC if logistic else LINEAR


@inlined
def signed_exp(link: int, predictor: float) -> float:
    """The mean under either exponential link."""
    sign = 1.0 if link == EXPONENTIAL else -1.0
    return sign * exp(min(sign * predictor, LARGEST_EXPONENT))


@inlined
def mean_at(link: int, predictor: float) -> float:
    if link == LINEAR:
        return predictor
    return expit(predictor) if link == LOGISTIC else signed_exp(link, predictor)
