"""Sums over the eigenvalues of a large covariance matrix, without forming it or finding them.

For C = Σ λ u u' and any vector s, m steps of Lanczos's method give m nodes and weights such that

    s' f(C) s = Σ (s'u)² f(λ) ≈ Σ weight × f(node),

exactly so for a polynomial f of degree under 2m. Over random signs s, its mean is Σ f(λ) (Ubaru, Chen and Saad 2017).
"""

import numpy as np

from rxrule.kernels.arrays import Floats

STEPS = 16
# About 2 MB of the markers at a time, so that a step's second pass finds them in the processor's cache.
CELLS_AT_ONCE = 500_000


def quadrature(markers: Floats, column_scale: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights, vectors by `STEPS`, for the mean products of `markers * column_scale`.

    Each step passes over the markers twice. Single precision halves that work, and errs less than the quadrature.
    """
    scaled = np.multiply(markers, column_scale / np.sqrt(len(markers)), out=np.empty(markers.shape, np.float32))
    basis, tridiagonal = np.zeros((len(vectors), STEPS, vectors.shape[1])), np.zeros((len(vectors), STEPS, STEPS))
    remainder, blocks = vectors, np.array_split(scaled, -(-scaled.size // CELLS_AT_ONCE))
    for step in range(STEPS):
        length = np.linalg.norm(remainder, axis=1)
        basis[:, step] = remainder / np.maximum(length, 1e-300)[:, None]
        latest = basis[:, step].astype(np.float32)
        remainder = np.sum([(latest @ block.T) @ block for block in blocks], axis=0, dtype=float)
        tridiagonal[:, step, step] = np.vecdot(remainder, basis[:, step])
        if step:
            tridiagonal[:, step, step - 1] = length
        # Once is not enough when little is left.
        for _ in range(2):
            remainder -= np.vecmat(np.matvec(basis, remainder), basis)
    nodes, eigenvectors = np.linalg.eigh(tridiagonal)
    return nodes.clip(0), eigenvectors[:, 0] ** 2 * np.vecdot(vectors, vectors)[:, None]
