"""A flat field: how much brighter than on average a cell appears at each place of the image.

It is written as text, so that a run can store it: the plane's height and width and then, after a
semicolon each, every channel's coefficients of the gain's logarithm. A channel with none is even.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError, reading
from demarcate.core.image import Image
from demarcate.measuring.levels import QUADRATIC, QUARTIC, Surface, polynomial_terms

FEWEST_FIELDS = 6
"""From so many, a run estimates its flat field."""
_FITTED_POINTS = 2**14
_DIM = 1 / 6
"""Of a field's bright cells. Dimmer ones show the error of the background, and not the light."""
_CLEAR = 3
"""Standard errors."""


class FieldCells(NamedTuple):
    """The cells of one image, in one channel."""

    y: np.ndarray
    x: np.ndarray
    signal: np.ndarray
    """Their means above the background."""


def as_text(shape: Sequence[int], channels: Sequence[Sequence[float]]) -> str:
    rows = [shape[-2:], *(np.round(coefficients, 4).tolist() for coefficients in channels)]
    return ";".join(",".join(map(str, row)) for row in rows)


def flat_fielded(
    text: str | None, channel: int, cells: FieldCells, shape: Sequence[int]
) -> np.ndarray:
    """What the flat field adds to their means. In a plane of another shape it adds nothing."""
    size, *channels = (text or "").split(";")
    if size != as_text(shape, []) or not "".join(channels[channel : channel + 1]):
        return np.zeros(len(cells.y))
    gain = Surface(shape, np.array([0, *channels[channel].split(",")], float))
    return cells.signal * np.expm1(-gain.at(cells.y, cells.x))


def from_file(path: Path, image: Image) -> str:
    """Of a picture of an evenly bright field, for all of `image`'s channels or for each."""
    with reading(path.name):
        shape, fitted = _fitted(path, path.stat().st_mtime_ns, path.stat().st_size)
    if shape != image.pixels.shape[-2:] or len(fitted) not in (1, image.channels):
        raise InputError(
            f"The flat field is {shape[1]} x {shape[0]} pixels in {len(fitted)} channel(s), but "
            f"the image is {image.describe()}. Take it at the same size, with one channel or all."
        )
    return as_text(shape, fitted * (image.channels // len(fitted)))


@lru_cache(1)
def _fitted(path: Path, *version: int) -> tuple[tuple[int, ...], list[list[float]]]:
    from demarcate.io.read import read

    shape = (pixels := read(path).pixels).shape[-2:]
    step = int(np.sqrt(np.prod(shape) / _FITTED_POINTS)) + 1
    y, x = np.mgrid[: shape[0] : step, : shape[1] : step].reshape(2, -1)
    planes = np.asarray(pixels[..., ::step, ::step]).mean(axis=(0, 1)).reshape(-1, len(y))
    if not (np.isfinite(planes).all() and planes.min() > 0):
        raise InputError(f"The flat field {path.name} has pixels that are not above 0.")
    fitted = np.linalg.lstsq(polynomial_terms(y, x, shape, QUARTIC), np.log(planes.T))[0]
    return shape, fitted[1:].T.tolist()


def estimated(fields: Sequence[FieldCells], shape: Sequence[int]) -> list[float]:
    """The trend of the cells' brightness that all these fields share, or none.

    Cells that lie together are often alike, so a trend must also predict each field that it was
    not fitted to.
    """
    sums = []
    for y, x, signal in fields:
        if (seen := signal > 0).any():
            seen &= signal > _DIM * np.quantile(signal[seen], 0.9)
            terms = polynomial_terms(y[seen], x[seen], shape, QUADRATIC)[:, 1:]
            rows = np.column_stack([terms, np.log(signal[seen])])
            rows -= rows.mean(axis=0)  # a field may be brighter as a whole
            sums.append(rows.T @ rows)
    if len(sums) < FEWEST_FIELDS:
        return []

    def fitted(products: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(products[:-1, :-1], products[:-1, -1])[0]

    total = np.sum(sums, axis=0)
    residuals = [np.append(fitted(total - own), -1) for own in sums]
    gains = [own[-1, -1] - r @ own @ r for own, r in zip(sums, residuals, strict=True)]
    clear = np.mean(gains) > _CLEAR * np.std(gains, ddof=1) / np.sqrt(len(gains))
    return list(fitted(total)) if clear else []
