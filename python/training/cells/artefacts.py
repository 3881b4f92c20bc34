"""What real pictures hold besides cells: lettering, debris, a well's edge, and margins.

Each function changes the planes in place, and returns the pixels that it has hidden.
"""

from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from demarcate.teaching.batches import log_uniform
from training.cells.randomness import noise

_WORDS = ("50 µm", "100 um", "00:15:00", "t = 36 min", "A", "B", "DAPI", "Control", "20x", "8 h")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def lettering(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """Words and a scale bar, in white or black."""
    side, size = planes.shape[-1], round(log_uniform(rng, 7, 36))
    canvas = Image.new("L", (side, side))
    draw, (x, y) = ImageDraw.Draw(canvas), rng.uniform(-10, side - 30, 2)
    bold = int(size > 16 and rng.random() < 0.5)
    draw.text((x, y), str(rng.choice(_WORDS)), 255, _font(size), stroke_width=bold)
    if rng.random() < 0.7:
        top = y + size * rng.choice((-0.5, 1.4))
        draw.rectangle(
            (x, top, x + size * rng.uniform(2, 6), top + size * rng.uniform(0.1, 0.4)), 255
        )
    cover = np.asarray(canvas, np.float32) / 255
    ink = planes.max() * log_uniform(rng, 1, 3) if rng.random() < 0.8 else planes.min()
    planes += cover * (ink - planes)
    return np.zeros(cover.shape, bool)  # the cells go on beneath


def hot_pixels(rng: Generator, planes: np.ndarray) -> np.ndarray:
    hot = rng.random(planes.shape[2:]) < log_uniform(rng, 1e-4, 3e-3)
    planes += hot * np.ptp(planes) * log_uniform(rng, 0.5, 50)
    return np.zeros_like(hot)


def debris(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """A patch that is far brighter than any cell, and wider."""
    side = planes.shape[-1]
    radius = log_uniform(rng, 28, 75)
    distance = _distance(rng.uniform(0, side, 2), side, log_uniform(rng, 0.6, 1.6))
    distance = distance + radius * rng.uniform(0, 0.2) * noise(rng, planes.shape, radius / 3)
    cover = 0.5 + 0.5 * np.tanh((radius - distance) / rng.uniform(0.5, 2.5))
    planes += np.ptp(planes) * log_uniform(rng, 12, 150) * cover
    return cover > 0.02


def well_edge(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """A bright or dark arc. The cells go on beneath it, or end there."""
    beyond, width = _beyond_an_arc(rng, planes.shape[-1]), log_uniform(rng, 1, 8)
    height = np.ptp(planes) * log_uniform(rng, 0.3, 4) * rng.choice((1, 1, -0.5))
    hidden = (beyond > -width * rng.uniform(0, 2)) & (rng.random() < 0.4)
    planes[:] = np.where(hidden, np.median(planes, axis=(2, 3), keepdims=True), planes)
    planes += height * np.exp(-np.minimum((beyond / width) ** 2, 30))
    return hidden


def margin(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """Black or white, as an eyepiece, a rotation, stitching or a figure leaves."""
    side = planes.shape[-1]
    beyond = _beyond_an_arc(rng, side)
    if rng.random() < 0.7:
        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 else rng.integers(4) * np.pi / 2
        y, x = np.ogrid[-side // 2 : side // 2, -side // 2 : side // 2]
        edges = [
            y * np.cos(a) + x * np.sin(a) - rng.uniform(0, 0.4 * side)
            for a in (angle, angle + np.pi / 2)
        ]
        beyond = (np.maximum(*edges), np.minimum(*edges), edges[0])[int(rng.integers(3))]
    step = np.ptp(planes) * (log_uniform(rng, 0.1, 10) if rng.random() < 0.8 else 0)
    value = planes.min() - step if rng.random() < 0.75 else planes.max() + step / 3
    cover = np.clip(0.5 + beyond / log_uniform(rng, 0.5, 3), 0, 1).astype(np.float32)
    planes[:] = planes * (1 - cover) + value * cover
    if rng.random() < 0.25:
        planes += (cover == 1) * planes.std() * 0.02 * noise(rng, planes.shape, 0)
    return cover > 0.5


def _distance(centre: np.ndarray, side: int, squeeze: float = 1.0) -> np.ndarray:
    y, x = np.ogrid[:side, :side]
    return np.hypot((y - centre[0]) * squeeze, (x - centre[1]) / squeeze).astype(np.float32)


def _beyond_an_arc(rng: Generator, side: int) -> np.ndarray:
    radius, angle = log_uniform(rng, 34, 600), rng.uniform(0, 2 * np.pi)
    offset = (radius - rng.uniform(0, 0.4 * side)) * np.array([np.cos(angle), np.sin(angle)])
    return _distance(side / 2 + offset, side) - np.float32(radius)


ARTEFACTS = (
    (hot_pixels, 0.02),
    (lettering, 0.05),
    (debris, 0.025),
    (well_edge, 0.07),
    (margin, 0.08),
)
"""Each with the share of crops that get it."""
