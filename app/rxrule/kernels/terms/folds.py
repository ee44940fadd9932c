"""What one set of terms would have given without each fold of the patients.

In a normal linear model with posterior precision A and score b, leaving a fold out only takes its share from both. The
coefficients become A₋⁻¹ b₋, and the evidence for the terms is log Z = (b' A⁻¹ b - log |A|) / 2.
"""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import vector_kernel


@vector_kernel
def _solve(precision: Floats, score: Floats, solution: Floats) -> float:
    """By Cholesky's method, which overwrites the lower triangle of `precision`. Gives log Z."""
    size, log_evidence = len(solution), 0.0
    for row in range(size):
        for column in range(row + 1):
            total = precision[row, column]
            for earlier in range(column):
                total -= precision[row, earlier] * precision[column, earlier]
            precision[row, column] = total * precision[column, column] if column < row else max(total, 1e-12) ** -0.5
        # The diagonal now holds one over the factor's own.
        total = score[row]
        for earlier in range(row):
            total -= precision[row, earlier] * solution[earlier]
        solution[row] = total * precision[row, row]
        log_evidence += solution[row] ** 2 / 2 + np.log(precision[row, row])
    for row in range(size - 1, -1, -1):
        solution[row] *= precision[row, row]
        for earlier in range(row):
            solution[earlier] -= precision[row, earlier] * solution[row]
    return log_evidence


@vector_kernel
def leave_folds_out(
    rows: Floats, weight: Floats, response: Floats, fold: Ints, folds: int, prior: Floats
) -> tuple[Floats, Floats]:
    """Folds by terms: the coefficients' mean. And for each fold, minus the log-likelihood that the others predict.

    Args:
        rows: the design, then a last column with a fixed predictor. Log-likelihoods are measured from that predictor's,
            which makes them comparable between rounds of a chain whose normal approximation moves.
        weight, response: each row adds weight × x x' to the precision, and response × x to the score.
        fold: repeats by rows: the number of the fold that holds the row, from 0 to `folds` over all the repeats.
        prior: the coefficients' precisions.
    """
    size = len(prior)
    information, score = np.zeros((folds, size + 1, size + 1)), np.zeros((folds, size + 1))
    for i in range(len(rows)):
        for repeat in range(len(fold)):
            held = np.uint64(fold[repeat, i])
            for term in range(size + 1):
                score[held, term] += response[i] * rows[i, term]
                weighted = weight[i] * rows[i, term]
                for other in range(np.uint64(term + 1)):
                    information[held, term, other] += weighted * rows[i, other]
    whole, whole_score = information.sum(axis=0) / len(fold), score.sum(axis=0) / len(fold)
    for term in range(size):
        whole[term, term] += prior[term]
    means, log_weight = np.empty((folds, size)), np.empty(folds)
    with_everyone = _solve(whole.copy(), whole_score, means[0])
    for own in range(folds):
        at_reference = score[own, size] - information[own, size, size] / 2
        log_weight[own] = _solve(whole - information[own], whole_score - score[own], means[own]) - with_everyone
        log_weight[own] += at_reference
    return means, log_weight
