"""How a model's linear predictor gives the expected outcome. It is all that a method knows of the outcome's family.

The terms are those of generalised linear models (McCullagh and Nelder 1989, chapter 2): an outcome has the mean
μ = mean(η) at the linear predictor η, and the variance dispersion × variance(μ).
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
lazy from statsmodels.genmod.families import Binomial, Gaussian

from rxrule.kernels.arrays import Floats


class Link(ABC):
    name: ClassVar[str]
    # The switch between the logistic and the linear model, to be handed to kernels and stored rules.
    logistic: ClassVar[bool]
    # Whether the dispersion is known to be 1. If not, it is estimated from the residuals.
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
    def variance(self, mean: Floats) -> Floats:
        """The variance function."""

    @abstractmethod
    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        """Each patient's negative log-likelihood at a dispersion of 1, but for a constant."""

    @abstractmethod
    def statsmodels_family(self) -> Any:
        """The same model, for statsmodels' GLM."""

    def dispersion(self, residual_variance: float) -> float:
        return 1.0 if self.fixed_dispersion else residual_variance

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

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def half_deviance(self, predictor: Floats, outcome: Floats) -> Floats:
        return (outcome - predictor) ** 2 / 2

    def statsmodels_family(self) -> Any:
        return Gaussian()


LOGIT: Link = Logit()
IDENTITY: Link = Identity()
LINKS = (LOGIT, IDENTITY)
