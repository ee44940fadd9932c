"""How a model's linear predictor gives the expected outcome. It is all that a method knows of the outcome's family.

The terms are those of generalised linear models (McCullagh and Nelder 1989, chapter 2): an outcome has the mean
μ = mean(η) at the linear predictor η, and the variance dispersion × variance(μ).
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit
lazy from statsmodels.genmod.families import Binomial, Gaussian, Poisson

from rxrule.kernels.arrays import Floats
from rxrule.kernels.links import LARGEST_EXPONENT, link_code

# A prediction of no chance, or of no events, is taken to be this.
LEAST_MEAN = 1e-4


class Link(ABC):
    name: ClassVar[str]
    # As stored rules keep it: whether the mean is logistic; and if it is exponential, its sign, or else 0.
    logistic: ClassVar[bool]
    log_sign: ClassVar[int] = 0
    # Whether the dispersion is known to be 1, as for an outcome of 0 or 1. If not, it is estimated.
    fixed_dispersion: ClassVar[bool]
    # A rough value of `variance`, for scaling an optimiser's steps.
    typical_variance: ClassVar[float]
    # The best that `Trial.outcome` can be, if there is a limit.
    best_outcome: ClassVar[float | None]
    # Words for reports and refusals: the model, the scale of its linear predictor, and the outcomes that it suits.
    regression: ClassVar[str]
    scale: ClassVar[str]
    outcomes: ClassVar[str]

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats:
        """The inverse link."""

    @abstractmethod
    def predictor(self, mean: Floats) -> Floats:
        """The link, kept finite."""

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """The variance function, which is also the slope of the mean in η."""

    @abstractmethod
    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        """Each patient's negative log-likelihood at a dispersion of 1, but for a constant."""

    @abstractmethod
    def statsmodels_family(self) -> Any:
        """The same model, for statsmodels' GLM."""

    @property
    def code(self) -> int:
        """Its number, for kernels."""
        return link_code(self.logistic, self.log_sign)

    def facing(self, direction: float) -> Link:
        """The link for `Trial.outcome`, where a `direction` of -1 says that the data's outcome was turned round."""
        return self

    # A link has no state, so a copy that has crossed to another process equals the original.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.name)


class Logit(Link):
    name = "logit"
    logistic = True
    fixed_dispersion = True
    typical_variance = 0.2
    best_outcome = 1.0
    regression = "logistic regression"
    scale = "the log-odds"
    outcomes = "a binary outcome or a risk"

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(expit(predictor))

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray(logit(np.clip(mean, LEAST_MEAN, 1 - LEAST_MEAN)))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        return np.asarray(np.logaddexp(0, predictor) - outcome * predictor)

    def statsmodels_family(self) -> Any:
        return Binomial()


class Identity(Link):
    name = "identity"
    logistic = False
    fixed_dispersion = False
    typical_variance = 1.0
    best_outcome = None
    regression = "linear regression"
    scale = "the outcome's own scale"
    outcomes = "a continuous outcome"

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def predictor(self, mean: Floats) -> Floats:
        return np.array(mean)

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        return (outcome - predictor) ** 2 / 2

    def statsmodels_family(self) -> Any:
        return Gaussian()


class FractionalLogit(Logit):
    """For an outcome anywhere from 0 to 1 (Papke and Wooldridge 1996)."""

    name = "fractional_logit"
    fixed_dispersion = False
    regression = "fractional logistic regression"
    scale = "the log-odds of the mean's place between the worst level and the best"
    outcomes = "an ordinal outcome"


class Log(Link):
    name = "log"
    logistic = False
    log_sign = 1
    fixed_dispersion = False
    typical_variance = 1.0
    best_outcome = None
    regression = "log-linear regression"
    scale = "the logarithm of the rate"
    outcomes = "a count"

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(self.log_sign * np.exp(np.minimum(self.log_sign * predictor, LARGEST_EXPONENT)))

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray(self.log_sign * np.log(np.maximum(self.log_sign * mean, LEAST_MEAN)))

    def variance(self, mean: Floats) -> Floats:
        return np.abs(mean)

    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        return np.asarray(np.abs(self.mean(predictor)) - outcome * predictor)

    def statsmodels_family(self) -> Any:
        return Poisson()

    def facing(self, direction: float) -> Link:
        return LOG if direction > 0 else NEGATED_LOG


class NegatedLog(Log):
    """For minus a rate: μ = -exp(-η), so that a higher η is still better."""

    name = "negated_log"
    log_sign = -1


LOGIT: Link = Logit()
IDENTITY: Link = Identity()
FRACTIONAL_LOGIT: Link = FractionalLogit()
LOG: Link = Log()
NEGATED_LOG: Link = NegatedLog()
# Those that a family may have.
LINKS = (LOGIT, IDENTITY, FRACTIONAL_LOGIT, LOG)
