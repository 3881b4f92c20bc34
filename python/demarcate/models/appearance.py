"""What is decided once for an image or a movie: the channels, what to find, and its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.models.intensity import CELLS, NUCLEI, Levels
from demarcate.models.model import Model
from demarcate.models.network import SIZES
from demarcate.models.resizing import resized
from demarcate.models.size import Guess, Sizer

_WIDEST = 1000
"""Cells are looked for up to this many pixels wide."""

_UNSURE, _POSSIBLE = 0.2, 0.05
"""The network is in doubt if it gives the other reading this chance. Whole cells with doubtful
outlines are questioned from the second."""

_AROUND, _HANDICAP = 1.5, 1.2
"""Cells this many times as wide as the nuclei lie around them, and are outlined less surely."""

_NARROWER, _HOLES = 0.9, 0.7
"""What is narrower than the nuclei is more often vacuoles than cells, and counts this much."""

_FINDS = {"auto": 0, "nuclei": NUCLEI, "cells": CELLS}

Channels = tuple[int | None, ...]
"""One channel, or that of each of the network's colours. None leaves a colour dark."""


@dataclass(frozen=True)
class Appearance:
    channels: Channels
    diameter: float
    """Of the typical cell, in the image's unit of length."""
    find: int = 0
    """As in `Prompts`."""
    cover: float = 0.0
    """As in `Guess`, if the model has looked."""

    @property
    def found(self) -> Literal["nuclei", "cells"]:
        return "nuclei" if self.find == NUCLEI else "cells"

    @property
    def channel(self) -> int | None:
        return self.channels[0] if len(self.channels) == 1 else None


def with_nuclei(cells: int, nuclei: int) -> Channels:
    """The network has learned whole cells in green, with their nuclei in blue."""
    return None, cells, nuclei


def selected(stored: np.ndarray, channels: Channels) -> np.ndarray:
    """These channels of axis 0."""
    return np.stack([np.zeros_like(stored[0]) if c is None else stored[c] for c in channels])


def levels_of(sample: Sequence[np.ndarray], channels: Channels, model: Model) -> Levels:
    colours = model.description.colours and None not in channels
    return Levels.of([selected(plane, channels) for plane in sample], colours)


def find_appearance(
    spacing: Sequence[float],
    sample: Sequence[np.ndarray],
    model: Model,
    candidates: Sequence[Channels],
    find: str = "auto",
    diameter: float | None = None,
    unstained: bool = False,
) -> Appearance:
    """Fill in what the user left out. `spacing` is a pixel's size along y and x.

    Of several `candidates`, the one with most nuclei is taken, or that with most whole cells if
    those or `unstained` ones are wanted.
    """
    pixel, prompted = min(spacing), model.description.takes_prompts
    if diameter is not None and not 1 <= diameter / pixel <= _WIDEST:
        raise InputError(
            f"A diameter of {diameter:g} is {diameter / pixel:.3g} pixels, and cells are found "
            f"from 1 to {_WIDEST} pixels wide. Give it in the image's unit, or leave it out."
        )
    if find != "auto" and not prompted:
        raise InputError("This model finds only what it was taught. Leave 'find' out.")
    wanted = _FINDS[find] or _FINDS[model.description.find or "auto"]
    if diameter is not None and len(candidates) == 1 and (wanted or not prompted):
        return Appearance(candidates[0], diameter, wanted)
    given = diameter and diameter / pixel

    def look(channels: Channels) -> tuple[Channels, Sizer, Guess]:
        levels = levels_of(sample, channels, model)
        shape = tuple(
            round(s / pixel * n) for s, n in zip(spacing, sample[0].shape[1:], strict=True)
        )
        planes = [resized(levels.scaled(selected(plane, channels)), shape) for plane in sample]
        sizer = Sizer(model, planes, levels)
        sizer.find = wanted if len(candidates) == 1 else 0
        return channels, sizer, sizer.guess(given)

    def merit(guess: Guess) -> float:
        share = 1 - guess.nuclei if unstained or wanted == CELLS else guess.nuclei
        return float(np.sqrt(guess.cover) * (share + 0.02))

    best, sizer, guess = max(map(look, candidates), key=lambda seen: merit(seen[2]))
    if prompted and not sizer.find:
        guess = _settle_reading(sizer, guess, wanted, given)
    if diameter is not None:
        return Appearance(best, diameter, sizer.find, guess.cover)
    width = float(np.clip(sizer.measured(guess), SIZES[0], _WIDEST))
    # Three digits can be written down, and then give the same result again.
    return Appearance(best, float(f"{width * pixel:.3g}"), sizer.find, guess.cover)


def _settle_reading(sizer: Sizer, guess: Guess, wanted: int, given: float | None) -> Guess:
    """Tell `sizer` what to find. Where the network is in doubt, the surer outlines decide."""
    seen = NUCLEI if guess.nuclei > 0.5 else CELLS
    is_sure = min(guess.nuclei, 1 - guess.nuclei) < _UNSURE
    sizer.find = seen
    if is_sure and wanted in (0, seen):
        may_be_nuclei = seen == CELLS and guess.nuclei > _POSSIBLE and not (wanted or given)
        if not (may_be_nuclei and sizer.is_doubtful(guess.diameter)):
            return guess
    if wanted:
        sizer.find = wanted
        return sizer.guess(given)
    guesses, widths, merits = {}, {}, {}
    for sizer.find in (NUCLEI, CELLS):
        guesses[sizer.find] = asked = sizer.guess(given)
        widths[sizer.find] = width = given or sizer.tried(asked)
        merits[sizer.find] = sizer.merit(width)
    ratio = widths[CELLS] / widths[NUCLEI]
    merits[CELLS] *= _HANDICAP if ratio > _AROUND else _HOLES if ratio < _NARROWER else 1
    sizer.find = max(merits, key=merits.__getitem__)
    return guess if is_sure and sizer.find == seen else guesses[sizer.find]


def candidate_channels(
    image: Image, sample: Sequence[np.ndarray], model: Model, channel: int | None, kind: str
) -> list[Channels]:
    """Those among which `find_appearance` chooses."""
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
