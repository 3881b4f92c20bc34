"""The empirical kernel map (EKM), and the methods of Kopriva et al. that factorise it.

Each is a sparse non-negative factorisation Y ≈ WH, with one pixel in each column of Y.

References
----------
I. Kopriva, M. Popović Hadžija, M. Hadžija and G. Aralica, "Unsupervised segmentation of
low-contrast multichannel images", Scientific Reports 5:11576 (2015).
R. Peharz and F. Pernkopf, sparse NMF with l0 constraints (2012); N. Gillis and F. Glineur,
non-negative matrix underapproximation (2010).
"""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from demarcate.core import progress
from demarcate.core.kmeans import Lottery, kmeans
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.planes import mix_mapped, thinned
from demarcate.tissue.record import Matrix, StoredPart

_TASK = "Finding the classes"
_TINY = 1e-300
_L0_STARTS = 10
_L0_ROUNDS = 40
_TRIAL_PIXELS = 1500
_GLOBAL_STARTS = 5
_GLOBAL_ROUNDS = 150
_RECURSIVE_ROUNDS = 100

_BASIS_PIXELS = 2500
_NMU_PIXELS = 3400
_RAREST = 0.01
"""Colours with a smaller share of the pixels get no more weight for it."""
_TYPICAL_LEAD = 3.0
"""The median lead of a pixel's class over the next, in the logarithm of the scores."""


def unit_columns(matrix: np.ndarray) -> np.ndarray:
    """`matrix` with columns of length one; columns of zeros stay."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=0), _TINY)


def _residuals(data: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    return np.maximum(np.einsum("dp,dp->p", data, data) - amounts**2, _TINY)


def _seed(data: np.ndarray, rank: int, lottery: Lottery) -> np.ndarray:
    """Start from pixels, each drawn by how badly those before it explain it."""
    seeds, amounts = [], np.zeros(data.shape[1])
    for _ in range(rank):
        seeds.append(unit_columns(data[:, lottery.draw(_residuals(data, amounts))]))
        amounts = np.maximum(amounts, seeds[-1] @ data)
    return np.column_stack(seeds)


def _refine_l0(data: np.ndarray, spectra: np.ndarray) -> tuple[float, np.ndarray]:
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
    few = thinned(data, _TRIAL_PIXELS)
    lottery = Lottery(few.shape[1], seed)
    starts = progress.steps(range(_L0_STARTS), _TASK, _L0_STARTS)
    tries = [_refine_l0(few, _seed(few, rank, lottery)) for _ in starts]
    return _refine_l0(data, max(tries, key=lambda fit: fit[0])[1])[1]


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
    few = thinned(data, _TRIAL_PIXELS)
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


class Coherence(NamedTuple):
    """The cosines between class spectra: 1 where they differ in brightness alone."""

    worst: float
    """μ, the largest."""
    average: float
    """μ_avg, their mean."""


def coherence(spectra: np.ndarray) -> Coherence:
    """μ and μ_avg of the rows of `spectra`; NaN for fewer than two.

    Examples
    --------
    >>> coherence(np.array([[1.0, 0], [0, 1], [0, 2]])).worst
    1.0
    """
    unit = unit_columns(spectra.T)
    cosines = (unit.T @ unit)[np.triu_indices(len(spectra), 1)]
    if not len(cosines):
        return Coherence(np.nan, np.nan)
    return Coherence(float(cosines.max()), float(cosines.mean()))


class KernelMap(StoredPart):
    """Describes a colour by its Gaussian likeness to each of D basis colours."""

    basis: Matrix
    """(D, features)"""
    sigma2: float = Field(gt=0)

    @classmethod
    def fit(cls, colours: np.ndarray, options: ClassifyOptions) -> Self:
        """Take k-means centres of the (features, pixels) sample as the basis, darkest first."""
        basis = kmeans(thinned(colours, _BASIS_PIXELS), options.basis, options.seed).centres
        order = np.argsort(np.linalg.norm(basis, axis=1))
        return cls(basis=basis[order], sigma2=options.kernel_variance)

    def __call__(self, colours: np.ndarray, *, relative: bool = False) -> np.ndarray:
        """(D, pixels) for a sample; if `relative`, divided by each pixel's largest entry."""
        centre = self.basis.mean(axis=0)
        basis, colours = self.basis - centre, colours - centre[:, None]
        squares = (-2 * basis) @ colours
        squares += (basis**2).sum(axis=1)[:, None]
        squares += -squares.min(axis=0) if relative else (colours**2).sum(axis=0)
        squares /= -self.sigma2
        return np.exp(np.maximum(squares, -150, out=squares), out=squares)

    def mix(self, weights: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """`weights @ self(colours, relative=True)` for whole planes, in little memory."""
        scale = np.float32(self.sigma2**-0.5)
        return mix_mapped(weights, self.basis * scale, colours * scale)


def _nmu_spectra(
    kernel: KernelMap, colours: np.ndarray, classes: int, options: ClassifyOptions
) -> np.ndarray:
    """W for NMU's classes. NMU itself has no formula for a pixel that it was not fitted on.

    Under a narrow kernel a large class would take several components, so pixels are weighted to
    give rare and common colours the same energy. The recursive variant, which has no random
    starts to choose from, also tries them unweighted.
    """
    few = thinned(colours, _NMU_PIXELS)
    unit = unit_columns(kernel(few, relative=True))
    even = unit / np.sqrt(unit.mean(axis=1) @ unit + _RAREST)
    if options.nmu == "global":
        fits = [nmu_global(even, classes, options.seed)]
    else:
        fits = [nmu_recursive(mapped, classes) for mapped in (kernel(few), even)]
    rows = np.arange(classes)[:, None]
    spectra = [unit_columns(even @ (h * (strongest(h) == rows)).T) for h in fits]
    return max(spectra, key=lambda w: ((w.T @ even).max(axis=0) ** 2).sum())


class KernelRule(StoredPart):
    """Scores that are linear in the mapped colour of each pixel alone."""

    kind: Literal["kernel map"] = "kernel map"
    kernel: KernelMap
    weights: Matrix

    @classmethod
    def fit(
        cls, kernel: KernelMap, colours: np.ndarray, classes: int, options: ClassifyOptions
    ) -> tuple[Self, np.ndarray]:
        """EKM-NMF_L0 or EKM-NMU on a sample: the rule, and the class of each sampled pixel."""
        if options.method == "ekm-l0":
            weights = nmf_l0(kernel(colours), classes, options.seed).T
        else:
            weights = _nmu_spectra(kernel, colours, classes, options).T
        mapped = kernel(colours, relative=True)
        used, members = np.unique((weights @ mapped).argmax(axis=0), return_inverse=True)
        return cls._calibrated(kernel, weights[used], mapped), members

    @classmethod
    def of_known_classes(cls, kernel: KernelMap, colours: np.ndarray, members: np.ndarray) -> Self:
        """Where scribbles give the classes, their mean mapped spectra are W."""
        spectra = kernel(colours) @ np.eye(members.max() + 1)[members]
        return cls._calibrated(kernel, unit_columns(spectra).T, kernel(colours, relative=True))

    @classmethod
    def _calibrated(cls, kernel: KernelMap, weights: np.ndarray, mapped: np.ndarray) -> Self:
        """Keep the winners, but drop what all classes share: float32 would lose the rest in it."""
        weights = weights - weights.mean(axis=0)
        ranked = np.sort(weights @ mapped, axis=0)
        lead = np.median(ranked[-1] - ranked[-2]) if len(weights) > 1 else 0
        return cls(kernel=kernel, weights=weights * _TYPICAL_LEAD / (lead or 1))

    @property
    def halo(self) -> int:
        return 0

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        return self.kernel.mix(self.weights, colours)
