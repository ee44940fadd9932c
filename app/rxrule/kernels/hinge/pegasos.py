"""Full-batch subgradient descent on the weighted hinge loss, with the Pegasos step 1 / (lam * t).

No library takes these very steps, which the R function `Owltrn` does.
"""

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import kernel


@kernel
def pegasos(sided: Floats, weight: Floats, lam: float, steps: int) -> Floats:
    """The last iterate from a start at 0, intercept first. `sided` is patients by columns: side * (1, markers).

    As in the reference procedure, the step takes `lam * slopes` for the penalty's gradient, which is half of it.
    """
    size, columns = sided.shape
    coefficients, subgradient = np.zeros(columns), np.empty(columns)
    for step in range(1, steps + 1):
        for column in range(columns):
            subgradient[column] = 0.0
        for i in range(size):
            margin = 0.0
            for column in range(columns):
                margin += sided[i, column] * coefficients[column]
            active = weight[i] * (margin < 1)
            for column in range(columns):
                subgradient[column] += active * sided[i, column]
        for column in range(columns):
            penalty = lam * coefficients[column] if column > 0 else 0.0
            coefficients[column] -= (penalty - subgradient[column] / size) / (lam * step)
    return coefficients
