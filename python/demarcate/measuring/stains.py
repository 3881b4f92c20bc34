"""Haematoxylin with DAB or eosin, told apart as optical densities (Ruifrok and Johnston, 2001)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import read, shape_of
from demarcate.core.image import Image
from demarcate.measuring.levels import Level, level_of, lowest_peak, places_in, sample_boxes
from demarcate.tissue.ekm import unit_columns

NO_STAINS = "none"

_NAMES = ("haematoxylin", "dab", "eosin")
_USUAL = unit_columns(np.array([(0.65, 0.70, 0.29), (0.27, 0.57, 0.78), (0.07, 0.99, 0.11)]).T)
_STAINED = (0.15, 2.0)
"""Between these densities a pixel's colour is neither noise nor saturation."""
_MOST_PIXELS = 50_000
_NEAR = np.cos(np.radians(20))
"""A colour further from the usual one is not that stain."""
_PINK = 0.15
"""Haematoxylin and DAB seldom unmix to this share of eosin, and never to twice as much."""
_SAME_HUE = np.radians(4)
_MOST_HIDDEN = 0.15
"""The density of the other stain that a fitted haematoxylin may take from a dark nucleus."""
_GREY = 0.02
"""The densities of red, green and blue differ by less than this on glass."""


class Stains(NamedTuple):
    white: np.ndarray
    colours: np.ndarray
    """(3, 2): the densities of red, green and blue for haematoxylin and for the other stain."""

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            numbers = np.array(text.split(","), float).reshape(3, 3)
        except ValueError:
            numbers = np.zeros((3, 3))
        sound = np.isfinite(numbers).all() and (numbers[0] > 0).all()
        if not sound or np.linalg.matrix_rank(numbers[1:]) < 2:
            raise InputError(
                f"'stains' is {text!r}. Write '{NO_STAINS}', or nine numbers with commas: the red, "
                "green and blue of white, of haematoxylin's density, and of the other stain's."
            )
        return cls(numbers[0], unit_columns(numbers[1:].T))

    def densities(self, rgb: np.ndarray, white: np.ndarray) -> dict[str, np.ndarray]:
        """Each stain's optical density, by its name. Each pixel has its own `white`."""
        other = _NAMES[1 + int((self.colours[:, 1] @ _USUAL[:, 1:]).argmax())]
        red, green, blue = _density(rgb, white)
        rows = zip((_NAMES[0], other), np.linalg.pinv(self.colours).tolist(), strict=True)
        return {name: r * red + g * green + b * blue for name, (r, g, b) in rows}


def _density(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(rgb / white.astype(np.float32), 1 / 256))


def glass_of(samples: Sequence[np.ndarray], shape: Sequence[int]) -> list[Level]:
    """The backgrounds of the negated red, green and blue, from the `sample_boxes` of `shape`.

    Uneven light changes the brightness of glass, but not its hue. That is grey or, under a tinted
    lamp, the greenest in the image, since all three stains take most of the green.
    """
    rgb = np.stack(samples, 1).astype(np.float32)
    smooth = ndimage.uniform_filter(np.nan_to_num(rgb), 5, axes=(-2, -1))
    if (bright := smooth.min(axis=0) > np.quantile(smooth[..., ::4, ::4], 0.98) / 2).any():
        red, green, blue = density = _density(smooth, smooth.max())
        purple = green - (red + blue) / 2
        least = lowest_peak(purple[bright][:: bright.sum() // _MOST_PIXELS + 1], _GREY / 2)
        rgb[:, (purple > least + _GREY / 2) & (np.ptp(density, axis=0) > _GREY)] = np.nan
    return [level_of(-channel, shape) for channel in rgb]


def white_at(glass: Sequence[Level], white: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The colour of bare glass at these pixels. The brightest ground is glass if its hue is."""
    if np.ptp(_density(-np.array([level.background for level in glass]), white)) < _GREY:
        return -np.array([level.at(y, x) for level in glass])
    return np.multiply.outer(white, np.ones(np.broadcast(y, x).shape))


def colour_sample(image: Image) -> tuple[list[np.ndarray], Sequence[int]]:
    """The `sample_boxes` of its first frame, and that frame's shape."""
    shape = shape_of(image, field := Field(0, None if image.slices > 1 else 0, 0))
    return [read(image, field, box) for box in sample_boxes(shape)], shape


def estimate_stains(images: Sequence[tuple[Sequence[np.ndarray], Sequence[int]]], dab: bool) -> str:
    """The text that `Stains.parse` reads, from each image's `colour_sample`.

    It is `NO_STAINS` for images with a dark background. `dab` says that the user expects it.
    """
    glasses = [glass_of(*image) for image in images]
    white = np.nan_to_num([[-level.background for level in each] for each in glasses]).max(axis=0)
    if white.min() <= white.max() / 2:
        return NO_STAINS
    step = sum(box[0].size for boxes, _ in images for box in boxes) // _MOST_PIXELS + 1
    parts = []
    for (samples, shape), glass in zip(images, glasses, strict=True):
        rgb = ndimage.uniform_filter(np.stack(samples, 1), 3, np.float32, axes=(-2, -1))
        local = white_at(glass, white, *places_in(shape, np.arange(0, rgb[0].size, step)))
        parts.append(rgb.reshape(3, -1)[:, ::step] * white[:, None] / np.maximum(local, 1e-9))
    pixels = np.hstack(parts)
    pixels = pixels[:, np.isfinite(pixels).all(axis=0) & (pixels.max(axis=0) > 1e-4 * white.max())]
    if not pixels.size or np.median(pixels.mean(axis=0)) < white.mean() / 3:
        return NO_STAINS
    density = np.maximum(_density(pixels, white[:, None]), 0).astype(float)
    strength = np.linalg.norm(density, axis=0)
    colours = _colours(density[:, (strength > _STAINED[0]) & (strength < _STAINED[1])], dab)
    return ",".join(f"{number:.4g}" for number in [*white, *colours.T.ravel()])


def _colours(density: np.ndarray, dab: bool) -> np.ndarray:
    """Each stain has the outermost hue that many pixels share, however few of all they are.

    One that the sample does not show by itself keeps its usual colour.
    """
    pink = np.linalg.inv(_USUAL)[2] @ unit_columns(density) > (2 * _PINK if dab else _PINK)
    usual = _USUAL[:, [0, 2 if pink.sum() > 0.1 * len(pink) else 1]]
    if not density.size:
        return usual
    unmix, (along, across) = np.linalg.pinv(usual), np.linalg.qr(usual)[0].T
    hues = np.arctan2(*(np.sign(axis @ usual[:, 1]) * (axis @ density) for axis in (across, along)))
    pure = [np.abs(h - lowest_peak(h, _SAME_HUE)) <= _SAME_HUE for h in (hues, -hues)]
    fitted = unit_columns(np.column_stack([density[:, each].mean(axis=1) for each in pure]))
    (_, counterstain), (hidden, other) = unmix @ fitted
    # Where every nucleus is positive, even the bluest is a mixture.
    dark = np.quantile(np.linalg.norm(density[:, pure[0]], axis=0), 0.75)
    shown = [hidden * dark < _MOST_HIDDEN, other > counterstain]
    # Even the purest DAB or eosin may lie on the counterstain, which is no part of its colour.
    blue = (fitted if shown[0] else usual)[:, 0]
    fitted[:, 1] -= max(counterstain, 0) * blue / (unmix[0] @ blue)
    fitted = unit_columns(fitted)
    return np.where(shown & ((fitted * usual).sum(axis=0) > _NEAR), fitted, usual)
