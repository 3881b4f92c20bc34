"""From stored values to colours of about 0 to 1, whatever the bit depth and the exposure."""

from typing import Self

import numpy as np
from pydantic import Field

from demarcate.tissue.planes import mix
from demarcate.tissue.record import Matrix, StoredPart, Vector

KNEE = 0.7
"""The share of the peak at which `compress` sets in."""
_COMPONENTS = 8
_HEADROOM = 1.15
"""Noise may carry values this far past the full scale."""
_OUTLIERS = 2
"""This many of the highest and of the lowest sampled values may be hot or dead pixels."""


class Scaling(StoredPart):
    """Clip outliers, divide by `white`, and reduce many bands to their principal components."""

    low: Vector
    high: Vector
    peak: float = Field(gt=0)
    """The value that the brightest thousandth of the pixels reach."""
    projection: Matrix
    """(features, channels)"""
    offset: Vector | None = Field(default=None, exclude=True)
    """Added last, once the scaling has been `moved` to another image."""

    @classmethod
    def fit(cls, values: np.ndarray, classes: int) -> Self:
        """The scaling for a (channels, pixels) sample."""
        low, high = _usual_range(values, classes)
        values = np.clip(values, low[:, None], high[:, None])
        varies = low < high if (low < high).any() else np.ones(len(values), bool)
        peak = peak_of(values[varies]) or float(np.abs(values).max()) or 1.0
        projection = np.eye(len(values))[varies]
        components = max(_COMPONENTS, classes)
        if len(projection) > components:
            bands = values[varies] / peak
            axes = np.linalg.eigh(bands @ bands.T)[1][:, ::-1][:, :components]
            projection = axes.T @ projection
        # Distances then mean the same for any number of bands as they do for RGB.
        projection *= min(1.0, np.sqrt(3 / varies.sum()))
        return cls(low=low, high=high, peak=peak, projection=projection)

    def moved(self, values: np.ndarray, mapping: np.ndarray) -> Self:
        """For another image's sample, whose colours the affine `mapping` takes to this one's."""
        low, high = _usual_range(values, 1)
        linear = {"projection": mapping[:, :-1] @ self.projection, "offset": mapping[:, -1]}
        return self.model_copy(update={"low": low, "high": high, **linear})

    @property
    def white(self) -> float:
        """The full scale of the bits in use, such as 4096, which is what the paper's σ² assume."""
        return float(2 ** np.ceil(np.log2(self.peak / _HEADROOM)))

    def of_peak(self, share: float) -> float:
        """This share of `peak`, once scaled."""
        return share * self.peak / self.white

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(features, ...) float32 from (channels, ...)."""
        scaled = np.empty(values.shape, np.float32)
        white = self.white
        with np.errstate(over="ignore"):
            np.multiply(values, np.float32(1 / white), out=scaled, casting="same_kind")
        for plane, low, high in zip(scaled, self.low / white, self.high / white, strict=True):
            np.clip(plane, np.float32(low), np.float32(high), out=plane)
        return mix(self.projection, scaled, self.offset)


def peak_of(values: np.ndarray) -> float:
    """What the brightest thousandth of a (channels, pixels) sample reaches; no single pixel."""
    highest = np.sort(np.abs(values).max(axis=0))
    return float(highest[max(len(highest) - 2 - len(highest) // 1000, 0)])


def _usual_range(values: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's range without its outliers, and with a margin."""
    ordered = np.sort(values, axis=1)
    skip = _OUTLIERS if values.shape[1] > 20 * classes else 0
    low, high = ordered[:, skip], ordered[:, -1 - skip]
    if (low == high).all():
        low, high = ordered[:, 0], ordered[:, -1]
    return low - (high - low) / 2, high + (high - low) / 2


def compress(colours: np.ndarray, knee: float) -> np.ndarray:
    """Take the square root of brightness above about `knee`, and leave the hue as it is.

    Shading and photon noise both grow with brightness; this evens them out.
    """
    length = colours[0] * colours[0]
    for plane in colours[1:]:
        length += plane * plane
    return colours / np.sqrt(np.sqrt(length) + np.float32(knee))
