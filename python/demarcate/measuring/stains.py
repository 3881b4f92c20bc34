"""Haematoxylin with DAB or eosin, told apart as optical densities (Ruifrok and Johnston, 2001)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from demarcate.core.errors import InputError
from demarcate.measuring.levels import level_of
from demarcate.tissue.nmf import refine_l0, unit_columns

NO_STAINS = "none"

_NAMES = ("haematoxylin", "dab", "eosin")
_USUAL = unit_columns(np.array([(0.65, 0.70, 0.29), (0.27, 0.57, 0.78), (0.07, 0.99, 0.11)]).T)
_STAINED = (0.15, 2.0)
"""Between these densities a pixel's colour is neither noise nor saturation."""
_MOST_PIXELS = 50_000
_NEAR = np.cos(np.radians(20))
"""A colour further from the usual one is not that stain."""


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

    def densities(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        """Each stain's optical density, by its name."""
        other = _NAMES[1 + int((self.colours[:, 1] @ _USUAL[:, 1:]).argmax())]
        red, green, blue = _density(rgb, self.white)
        rows = zip((_NAMES[0], other), np.linalg.pinv(self.colours).tolist(), strict=True)
        return {name: r * red + g * green + b * blue for name, (r, g, b) in rows}


def _density(rgb: np.ndarray, white: np.ndarray) -> np.ndarray:
    light = rgb / white.astype(np.float32).reshape(3, *[1] * (rgb.ndim - 1))
    return -np.log10(np.maximum(light, 1 / 256))


def estimate_stains(images: Sequence[Sequence[np.ndarray]]) -> str:
    """The text that `Stains.parse` reads, from samples (3, ...) of each image.

    It is `NO_STAINS` for images with a dark background.
    """
    whites = [
        [-level_of([-box[c].astype(np.float32) for box in boxes]).background for c in range(3)]
        for boxes in images
    ]
    white = np.nan_to_num(whites).max(axis=0)
    pixels = np.hstack([box.reshape(3, -1) for boxes in images for box in boxes])
    pixels = pixels[:, :: pixels.shape[1] // _MOST_PIXELS + 1]
    pixels = pixels[:, np.isfinite(pixels).all(axis=0) & pixels.any(axis=0)]
    if not pixels.size or white.min() <= white.max() / 2 or _is_dark(pixels, white):
        return NO_STAINS
    density = np.maximum(_density(pixels, white), 0).astype(float)
    strength = np.linalg.norm(density, axis=0)
    colours = _colours(density[:, (strength > _STAINED[0]) & (strength < _STAINED[1])])
    return ",".join(f"{number:.4g}" for number in [*white, *colours.T.ravel()])


def _is_dark(pixels: np.ndarray, white: np.ndarray) -> bool:
    return bool(np.median(pixels.mean(axis=0)) < white.mean() / 3)


def _colours(density: np.ndarray) -> np.ndarray:
    """NMF from the usual colours. A stain that the sample hardly shows keeps its usual one."""
    nearest = (_USUAL.T @ density).argmax(axis=0)
    shares = np.bincount(nearest, minlength=3) / max(len(nearest), 1)
    usual = _USUAL[:, [0, 2 if shares[2] > max(shares[1], 0.1) else 1]]
    members = (usual.T @ density).argmax(axis=0)
    # Most pixels hold both stains, so only the purest quarter of each stain's pixels is fitted.
    lean = (usual[:, 0] - usual[:, 1]) @ unit_columns(density) * np.where(members, -1, 1)
    pure = np.zeros(len(members), bool)
    for stain in np.unique(members):
        of_stain = members == stain
        pure |= of_stain & (lean >= np.quantile(lean[of_stain], 0.75))
    if not pure.any():
        return usual
    fitted = refine_l0(density[:, pure], usual)[1]
    # Even the purest DAB or eosin may lie on the counterstain, which is no part of its colour.
    counterstain = (np.linalg.pinv(usual) @ fitted[:, 1])[0]
    fitted[:, 1] -= max(counterstain, 0) * usual[:, 0]
    fitted = unit_columns(fitted)
    shown = np.bincount(members, minlength=2) > 0.02 * len(members)
    return np.where(shown & ((fitted * usual).sum(axis=0) > _NEAR), fitted, usual)
