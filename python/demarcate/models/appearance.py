"""What is decided once for a whole image or movie: the channels to look at, and the cells' size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.models.intensity import Levels
from demarcate.models.model import Model
from demarcate.models.network import SIZES
from demarcate.models.resizing import resized
from demarcate.models.size import Guess, Sizer

_WIDEST = 1000
"""Cells are looked for up to this many pixels wide."""


@dataclass(frozen=True)
class Appearance:
    channels: tuple[int, ...]
    """One channel, or those that are looked at together."""
    diameter: float
    """Of the typical cell, in the image's unit of length."""

    @property
    def channel(self) -> int | None:
        return self.channels[0] if len(self.channels) == 1 else None


def find_appearance(
    image: Image,
    sample: Sequence[np.ndarray],
    model: Model,
    channel: int | None,
    kind: str,
    diameter: float | None,
) -> Appearance:
    """Fill in what the user left out. Of several channels, the one with most nuclei is taken."""
    spacing = np.array(image.calibration.spacing(2))
    pixel = float(spacing.min())
    if diameter is not None and not 1 <= diameter / pixel <= _WIDEST:
        raise InputError(
            f"A diameter of {diameter:g} is {diameter / pixel:.3g} pixels, and cells are found "
            f"from 1 to {_WIDEST} pixels wide. Give it in the image's unit, or leave it out."
        )
    candidates = _candidates(image, sample, model, channel, kind)
    if diameter is not None and len(candidates) == 1:
        return Appearance(candidates[0], diameter)

    def look(channels: tuple[int, ...]) -> tuple[tuple[int, ...], Sizer, Guess]:
        planes = [plane[list(channels)] for plane in sample]
        levels = Levels.of(planes, model.description.colours)
        shape = tuple(np.round(spacing / pixel * planes[0].shape[1:]).astype(int).tolist())
        sizer = Sizer(model, [resized(levels.scaled(plane), shape) for plane in planes], levels)
        return channels, sizer, sizer.guess(diameter and diameter / pixel)

    def merit(guess: Guess) -> float:
        wanted = 1 - guess.nuclei if kind == "texture" else guess.nuclei
        return float(np.sqrt(guess.cover) * (wanted + 0.02))

    best, sizer, guess = max(map(look, candidates), key=lambda seen: merit(seen[2]))
    if diameter is not None:
        return Appearance(best, diameter)
    width = float(np.clip(sizer.measured(guess), SIZES[0], _WIDEST))
    # Three digits can be written down, and then give the same result again.
    return Appearance(best, float(f"{width * pixel:.3g}"))


def _candidates(
    image: Image, sample: Sequence[np.ndarray], model: Model, channel: int | None, kind: str
) -> list[tuple[int, ...]]:
    taught = model.description
    taught.check_channels(image.channels)
    if (
        taught.channels
        and taught.channel_count == image.channels
        and (channel is None or not taught.colours)
    ):
        return [taught.channels]
    if channel is not None:
        return [(channel,)]
    if kind == "stained" and image.channels != 3:
        raise InputError("Stained cells are found in RGB. Name a channel, or leave 'kind' out.")
    if image.channels == 3 and (image.rgb or kind == "stained" or _are_colours(sample)):
        return [(0, 1, 2)]
    return [(c,) for c in range(image.channels)]


def _are_colours(sample: Sequence[np.ndarray]) -> bool:
    """Formats such as OME-Zarr store a colour picture as three channels, which vary together."""
    values = np.concatenate([plane[:, ::4, ::4].reshape(3, -1) for plane in sample], axis=1)
    with np.errstate(all="ignore"):
        return bool(values.shape[1] > 1 and np.corrcoef(values).min() > 0.7)
