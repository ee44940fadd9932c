"""Expected outcomes, patients by arms, from the coefficients of a regression for each arm."""

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import vector_kernel
from rxrule.kernels.links import EXPONENTIAL, LOGISTIC, signed_exp
from rxrule.kernels.vector_math import expit


def predict_one(coefficients: Floats, link: int, markers: Floats) -> Floats:
    """From one model, whose `coefficients` are arms by (intercept, columns)."""
    expected = markers @ coefficients[:, 1:].T
    _add_intercepts(coefficients[:, 0].copy(), link, expected)
    return expected


def predict_average(by_column: Floats, share: Floats, link: int, markers: Floats) -> Floats:
    """From many models, each with its `share`. `by_column` is arms by (intercept, columns) by models."""
    expected = np.empty((len(markers), len(by_column)))
    _average(by_column, share, link, np.ascontiguousarray(markers), expected)
    return expected


@vector_kernel
def _add_intercepts(intercepts: Floats, link: int, expected: Floats) -> None:
    for i in range(len(expected)):
        for arm in range(len(intercepts)):
            expected[i, arm] += intercepts[arm]
    cells = expected.ravel()
    if link == LOGISTIC:
        for cell in range(len(cells)):
            cells[cell] = expit(cells[cell])
    elif link >= EXPONENTIAL:
        for cell in range(len(cells)):
            cells[cell] = signed_exp(link, cells[cell])


@vector_kernel
def _average(by_column: Floats, share: Floats, link: int, markers: Floats, expected: Floats) -> None:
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
            if link == LOGISTIC:
                for model in range(models):
                    total += share[model] * expit(predictor[model])
            elif link >= EXPONENTIAL:
                for model in range(models):
                    total += share[model] * signed_exp(link, predictor[model])
            else:
                for model in range(models):
                    total += share[model] * predictor[model]
            expected[i, arm] = min(total, 1.0) if link == LOGISTIC else total
