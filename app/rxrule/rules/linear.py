"""The rule made of generalised linear models, one for each arm, averaged on the outcome's scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import vector_kernel
from rxrule.kernels.vector_math import expit
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class LinearRule(Rule):
    kind = "linear"

    # Models by arms by (intercept, columns).
    coefficients: Floats
    # Each model's part in the average.
    share: Floats
    logistic: bool

    def predict(self, markers: Floats) -> Floats:
        models, arms, _ = self.coefficients.shape
        # The kernel's inner loop runs over models. With one model there is nothing there to vectorise.
        if models == 1:
            expected = markers @ self.coefficients[0, :, 1:].T
            _add_intercepts(self._by_column, self.logistic, expected)
        else:
            expected = np.empty((len(markers), arms))
            _average(self._by_column, self.share, self.logistic, np.ascontiguousarray(markers), expected)
        return expected

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self.coefficients.transpose(1, 2, 0))

    def check(self, columns: int, arms: int) -> None:
        require(self.share.ndim == 1 and len(self.share) > 0, "a linear rule has no model")
        require(self.coefficients.shape == (len(self.share), arms, 1 + columns), "coefficients have the wrong shape")

    def thinned(self) -> Self:
        # Boosted models lie close together, so the model with their mean coefficients is close to their average.
        mean = np.tensordot(self.share, self.coefficients, 1)[None]
        return replace(self, coefficients=mean, share=np.ones(1))


@dataclass(frozen=True)
class SelectedRule(Rule):
    """A linear rule on a few of many columns, which alone are stored and read."""

    kind = "selected"

    columns: Ints
    linear: LinearRule

    def predict(self, markers: Floats) -> Floats:
        return self.linear.predict(markers.take(self.columns, axis=1))

    def check(self, columns: int, arms: int) -> None:
        known = self.columns.ndim == 1 and ((self.columns >= 0) & (self.columns < columns)).all()
        require(known, "a selected column does not exist")
        self.linear.check(len(self.columns), arms)

    def thinned(self) -> Self:
        return replace(self, linear=self.linear.thinned())


def half_deviance(predictor: Floats, outcome: Floats, logistic: bool) -> Floats:
    """Each patient's, from their linear predictor."""
    return np.asarray(np.logaddexp(0, predictor) - outcome * predictor if logistic else (outcome - predictor) ** 2 / 2)


@vector_kernel
def _add_intercepts(by_column: Floats, logistic: bool, expected: Floats) -> None:
    for i in range(len(expected)):
        for arm in range(len(by_column)):
            expected[i, arm] += by_column[arm, 0, 0]
    if logistic:
        cells = expected.ravel()
        for cell in range(len(cells)):
            cells[cell] = expit(cells[cell])


@vector_kernel
def _average(by_column: Floats, share: Floats, logistic: bool, markers: Floats, expected: Floats) -> None:
    models = len(share)
    predictor = np.empty(models)
    for i in range(len(markers)):
        for arm in range(len(by_column)):
            intercepts = by_column[arm, 0]
            for model in range(models):
                predictor[model] = intercepts[model]
            for column in range(markers.shape[1]):
                slopes, value = by_column[arm, 1 + column], markers[i, column]
                for model in range(models):
                    predictor[model] += slopes[model] * value
            total = 0.0
            if logistic:
                for model in range(models):
                    total += share[model] * expit(predictor[model])
            else:
                for model in range(models):
                    total += share[model] * predictor[model]
            expected[i, arm] = min(total, 1.0) if logistic else total
