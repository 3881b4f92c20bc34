"""The empirical kernel map (EKM), and the methods of Kopriva et al. that factorise it.

References
----------
I. Kopriva, M. Popović Hadžija, M. Hadžija and G. Aralica, "Unsupervised segmentation of
low-contrast multichannel images", Scientific Reports 5:11576 (2015).
"""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from demarcate.core.kmeans import kmeans
from demarcate.tissue import nmf
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.planes import mix_mapped
from demarcate.tissue.record import Matrix, StoredPart

_BASIS_PIXELS = 2500
_NMU_PIXELS = 3400
_RAREST = 0.01
"""Colours with a smaller share of the pixels get no more weight for it."""
_TYPICAL_LEAD = 3.0
"""The median lead of a pixel's class over the next, in the logarithm of the scores."""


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
    unit = nmf.unit_columns(spectra.T)
    cosines = (unit.T @ unit)[np.triu_indices(len(spectra), 1)]
    if not len(cosines):
        return Coherence(np.nan, np.nan)
    return Coherence(float(cosines.max()), float(cosines.mean()))


def _thinned(size: int, limit: int) -> slice:
    return slice(None, None, -(-size // limit))


class KernelMap(StoredPart):
    """Describes a colour by its Gaussian likeness to each of D basis colours."""

    basis: Matrix
    """(D, features)"""
    sigma2: float = Field(gt=0)

    @classmethod
    def fit(cls, colours: np.ndarray, options: ClassifyOptions) -> Self:
        """Take k-means centres of the (features, pixels) sample as the basis, darkest first."""
        few = colours[:, _thinned(colours.shape[1], _BASIS_PIXELS)]
        basis = kmeans(few, options.basis, options.seed).centres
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
    few = colours[:, _thinned(colours.shape[1], _NMU_PIXELS)]
    unit = nmf.unit_columns(kernel(few, relative=True))
    even = unit / np.sqrt(unit.mean(axis=1) @ unit + _RAREST)
    if options.nmu == "global":
        fits = [nmf.nmu_global(even, classes, options.seed)]
    else:
        fits = [nmf.nmu_recursive(mapped, classes) for mapped in (kernel(few), even)]
    rows = np.arange(classes)[:, None]
    spectra = [nmf.unit_columns(even @ (h * (nmf.strongest(h) == rows)).T) for h in fits]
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
            weights = nmf.nmf_l0(kernel(colours), classes, options.seed).T
        else:
            weights = _nmu_spectra(kernel, colours, classes, options).T
        mapped = kernel(colours, relative=True)
        used, members = np.unique((weights @ mapped).argmax(axis=0), return_inverse=True)
        return cls._calibrated(kernel, weights[used], mapped), members

    @classmethod
    def of_known_classes(cls, kernel: KernelMap, colours: np.ndarray, members: np.ndarray) -> Self:
        """Where scribbles give the classes, their mean mapped spectra are W."""
        spectra = kernel(colours) @ np.eye(members.max() + 1)[members]
        return cls._calibrated(kernel, nmf.unit_columns(spectra).T, kernel(colours, relative=True))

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
