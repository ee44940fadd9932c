"""The rule made of generalised linear models, one for each arm, averaged on the outcome's scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.glm.predicting import predict_average, predict_one
from rxrule.kernels.links import link_code
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class LinearRule(Rule):
    kind = "linear"

    # Models by arms by (intercept, columns).
    coefficients: Floats
    # Each model's part in the average.
    share: Floats
    logistic: bool
    # As `Link.log_sign`.
    log_sign: int = 0

    def predict(self, markers: Floats) -> Floats:
        link = link_code(self.logistic, self.log_sign)
        # The average's inner loop runs over models. With one model there is nothing there to vectorise.
        if len(self.share) == 1:
            return predict_one(self.coefficients[0], link, markers)
        return predict_average(self._by_column, self.share, link, markers)

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self.coefficients.transpose(1, 2, 0))

    def reads(self, columns: int) -> Bools:
        return np.asarray(self.coefficients[:, :, 1:].any(axis=(0, 1)))

    def check(self, columns: int, arms: int) -> None:
        require(self.share.ndim == 1 and len(self.share) > 0, "a linear rule has no model")
        require(self.coefficients.shape == (len(self.share), arms, 1 + columns), "coefficients have the wrong shape")

    def compacted(self) -> Self:
        """The same rule in fewer numbers, where that is exact: an average of linear models is one linear model."""
        return self if self.logistic or self.log_sign else self.thinned()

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

    def reads(self, columns: int) -> Bools:
        return np.isin(np.arange(columns), self.columns[self.linear.reads(len(self.columns))])

    def check(self, columns: int, arms: int) -> None:
        known = self.columns.ndim == 1 and ((self.columns >= 0) & (self.columns < columns)).all()
        require(known, "a selected column does not exist")
        self.linear.check(len(self.columns), arms)

    def thinned(self) -> Self:
        return replace(self, linear=self.linear.thinned())
