"""Sparse non-negative factorisations Y ≈ WH, with one pixel in each column of Y.

References
----------
R. Peharz and F. Pernkopf, sparse NMF with l0 constraints (2012); N. Gillis and F. Glineur,
non-negative matrix underapproximation (2010).
"""

import numpy as np

from demarcate.core import progress
from demarcate.core.kmeans import Lottery

_TASK = "Finding the classes"
_TINY = 1e-300
_L0_STARTS = 10
_L0_ROUNDS = 40
_TRIAL_PIXELS = 1500
_GLOBAL_STARTS = 5
_GLOBAL_ROUNDS = 150
_RECURSIVE_ROUNDS = 100


def unit_columns(matrix: np.ndarray) -> np.ndarray:
    """`matrix` with columns of length one; columns of zeros stay."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=0), _TINY)


def _residuals(data: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    return np.maximum(np.einsum("dp,dp->p", data, data) - amounts**2, _TINY)


def _trial_pixels(data: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(data[:, :: -(-data.shape[1] // _TRIAL_PIXELS)])


def _seed(data: np.ndarray, rank: int, lottery: Lottery) -> np.ndarray:
    """Start from pixels, each drawn by how badly those before it explain it."""
    seeds, amounts = [], np.zeros(data.shape[1])
    for _ in range(rank):
        seeds.append(unit_columns(data[:, lottery.draw(_residuals(data, amounts))]))
        amounts = np.maximum(amounts, seeds[-1] @ data)
    return np.column_stack(seeds)


def refine_l0(data: np.ndarray, spectra: np.ndarray) -> tuple[float, np.ndarray]:
    """The explained energy and W, once the pixels keep their classes."""
    pixels, members = np.arange(data.shape[1]), None
    for _ in range(_L0_ROUNDS):
        projections = data.T @ spectra
        previous, members = members, projections.argmax(axis=1)
        amounts = projections[pixels, members]
        if previous is not None and np.array_equal(previous, members):
            break
        sparse = np.zeros_like(projections)
        sparse[pixels, members] = amounts
        spectra = data @ sparse
        if (empty := ~sparse.any(axis=0)).any():
            spectra[:, empty.argmax()] = data[:, _residuals(data, amounts).argmax()]
        spectra = unit_columns(spectra)
    return float(amounts @ amounts), spectra


def nmf_l0(data: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """W, with unit columns, for an H that has one non-zero entry in each column.

    One start often joins two classes, so ten are tried on some of the pixels.
    """
    few = _trial_pixels(data)
    lottery = Lottery(few.shape[1], seed)
    starts = progress.steps(range(_L0_STARTS), _TASK, _L0_STARTS)
    tries = [refine_l0(few, _seed(few, rank, lottery)) for _ in starts]
    return refine_l0(data, max(tries, key=lambda fit: fit[0])[1])[1]


def _descend(factor: np.ndarray, other: np.ndarray, target: np.ndarray) -> None:
    """One sweep of coordinate descent on the rows of `factor`, for target ≈ otherᵀ factor."""
    gram, products = other @ other.T, other @ target
    for m in range(len(factor)):
        step = (products[m] - gram[m] @ factor) / max(gram[m, m], 1e-12)
        factor[m] = np.maximum(factor[m] + step, 1e-12)


def _refine_global(data: np.ndarray, spectra: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The misfit, Wᵀ and H, from a start of Wᵀ."""
    spectra = spectra.copy()
    amounts = spectra @ data / len(spectra)
    multipliers = np.zeros_like(data)
    for t in range(1, _GLOBAL_ROUNDS + 1):
        target = data - multipliers
        for _ in range(2):
            _descend(amounts, spectra, target)
            _descend(spectra, amounts, target.T)
        excess = spectra.T @ amounts - data
        multipliers = np.maximum(multipliers + excess / t, 0)
    return float(np.linalg.norm(excess)), spectra, amounts


def nmu_global(data: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """H of the underapproximation WH ≤ Y, all components at once, from the best of five starts."""
    few = _trial_pixels(data)
    lottery = Lottery(few.shape[1], seed)
    starts = progress.steps(range(_GLOBAL_STARTS), _TASK, _GLOBAL_STARTS)
    tries = [_refine_global(few, _seed(few, rank, lottery).T) for _ in starts]
    return _refine_global(data, unit_columns(min(tries, key=lambda fit: fit[0])[1].T).T)[2]


def _underapproximate(rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The w and h of one component whᵀ ≤ `rest`."""
    spectrum = np.abs(np.linalg.eigh(rest @ rest.T)[1][:, -1])
    amounts = spectrum @ rest
    multipliers = np.maximum(np.outer(spectrum, amounts) - rest, 0)
    for t in range(1, _RECURSIVE_ROUNDS + 1):
        target = rest - multipliers
        new_spectrum = unit_columns(np.maximum(target @ np.maximum(spectrum @ target, 0), 0))
        new_amounts = np.maximum(new_spectrum @ target, 0)
        if new_amounts.any():
            spectrum, amounts = new_spectrum, new_amounts
            multipliers += (np.outer(spectrum, amounts) - rest) / (t + 1)
            np.maximum(multipliers, 0, out=multipliers)
        else:
            multipliers /= 2
    return spectrum, amounts


def nmu_recursive(data: np.ndarray, rank: int) -> np.ndarray:
    """H of the underapproximation WH ≤ Y, one component after another."""
    rows = []
    for _ in progress.steps(range(rank), _TASK, rank):
        spectrum, amounts = _underapproximate(data)
        data = np.maximum(data - np.outer(spectrum, amounts), 0)
        rows.append(amounts)
    return np.array(rows)


def strongest(amounts: np.ndarray) -> np.ndarray:
    """Each pixel's component under NMU, with the rows of H brought to one scale."""
    return (amounts / np.maximum(amounts.max(axis=1, keepdims=True), _TINY)).argmax(axis=0)
