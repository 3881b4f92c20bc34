"""Objects of unusual sizes and shapes, and things that look like cells but are none."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from demarcate.models.resizing import resized
from demarcate.teaching.batches import log_uniform
from demarcate.teaching.example import UNKNOWN
from training.cells.augment import as_jpeg
from training.cells.example import Example
from training.cells.randomness import blur, noise, white
from training.cells.simulate import abstract, fluorescence, layouts, stains, transmitted
from training.cells.simulate.kinds import SIDE, Real, dark_rods, laid_out, one_of, unstained
from training.cells.simulate.layouts import Cells
from training.cells.simulate.scene import Scene


def _mostly_in(labels: np.ndarray, area: np.ndarray, share: float) -> np.ndarray:
    """For each pixel: whether more than this share of its object lies in `area`."""
    inside = np.bincount(labels.ravel(), area.ravel()) > share * np.bincount(labels.ravel())
    return np.asarray(inside[labels])


def microcolonies(rng: Generator, real: Real) -> list[Example]:
    """Islands of hundreds of small cells, which from afar look like one cell each."""
    kind, width = one_of(rng, "rods", "rods", "rods", "round", "sheet"), log_uniform(rng, 10, 18)
    if kind == "rods":
        aspect = log_uniform(rng, 2, 7)
        shapes = Cells(width / 2.2 / np.sqrt(aspect), 0.05, aspect, True, attached=0.997, bend=0.2)
        shapes = shapes._replace(twist=log_uniform(rng, 0.05, 0.3), waist=one_of(rng, 0, 0.3))
        shapes = shapes._replace(overlap=rng.uniform(0.1, 0.2), reach=rng.uniform(1.1, 1.5))
    else:
        shapes = Cells(width / 2.3, rng.uniform(0.08, 0.25), rng.uniform(1.05, 1.6), attached=0.99)
        reach = 1.8 if kind == "sheet" else 1.15
        shapes = shapes._replace(overlap=rng.uniform(0.1, 0.25), reach=reach)
    labels = layouts.layout(rng, SIDE, width, shapes, 0.9, 0)
    islands = noise(rng, labels.shape, width * log_uniform(rng, 1.2, 4)) > rng.uniform(-0.2, 1.1)
    s = Scene(rng, labels * _mostly_in(labels, islands, 0.5))
    if kind == "sheet":
        stained = (fluorescence.membranes, fluorescence.whole_cells, fluorescence.nuclei)
        return [Example.flat(one_of(rng, *stained, transmitted.haloed)(s), s.labels)]
    paint = one_of(rng, dark_rods, dark_rods, unstained(transmitted.walled), fluorescence.nuclei)
    return [Example.flat(paint(s), s.labels, False)]


def filaments(rng: Generator, real: Real) -> list[Example]:
    """Cells up to thirty times as long as wide, mostly apart."""
    aspect, width = log_uniform(rng, 7, 24), log_uniform(rng, 22, 36)
    shapes = Cells(
        width / 2.2 / np.sqrt(aspect),
        0.06,
        aspect,
        rods=True,
        attached=one_of(rng, 0, 0.2, 0.7),
        twist=log_uniform(rng, 0.05, 1),
        overlap=one_of(rng, 0, 0, 0.05),
        bend=log_uniform(rng, 0.05, 0.3 * aspect),
    )
    s = Scene(rng, layouts.layout(rng, SIDE, width, shapes, log_uniform(rng, 0.04, 0.3), 0))
    stained = (fluorescence.even, fluorescence.even, fluorescence.nuclei)
    paint = one_of(rng, dark_rods, unstained(transmitted.walled), *stained)
    return [Example.flat(paint(s), s.labels, False)]


def mixed_sizes(rng: Generator, real: Real) -> list[Example]:
    """Large objects among small ones."""
    width = log_uniform(rng, 12, 24)
    layout = one_of(rng, layouts.scattered, layouts.heaped, layouts.rounded)
    small, large = (layout(rng, SIDE, width * factor) for factor in (1, log_uniform(rng, 2.5, 6)))
    large *= (rng.random(large.max() + 1) < rng.uniform(0.3, 1))[large]
    small *= ~_mostly_in(small, large > 0, 0.3)
    s = Scene(rng, np.where(large > 0, large + small.max(), small))
    s.diameter = 1.5 * width
    others = (fluorescence.even, abstract.anything, unstained(transmitted.walled))
    image = one_of(rng, stains.grains, stains.grains, stains.colonies, *others)(s)
    return [Example.flat(image.mean(axis=0) if s.maybe(0.5) else image, s.labels)]


def giants(rng: Generator, real: Real) -> list[Example]:
    """Real nuclei, among which one or two are enlarged up to seven times."""
    example, width = one_of(rng, *real["nuclei"]), log_uniform(rng, 18, 28)
    scale = width / (example.diameter or width)
    small, large = (example.crop(rng, f * scale, SIDE) for f in (1, log_uniform(rng, 2.2, 7)))
    if not len(numbers := np.unique(large.labels[(large.labels > 0) & ~large.mirrored])):
        return []
    chosen = np.isin(large.labels, rng.choice(numbers, rng.integers(1, 3)))
    cover = blur(blur(chosen, 2) > 0.1, 1.5)
    labels = small.labels * ~_mostly_in(small.labels, cover > 0.5, 0.6) * (cover < 0.5)
    labels = np.where(chosen, large.labels + small.labels.max(), labels)
    labels[small.mirrored & (cover < 0.5)] = UNKNOWN
    image = small.planes[0] + cover * (large.planes[0] - small.planes[0])
    image = image + rng.uniform(0, 0.03) * noise(rng, labels.shape, 0)
    return [replace(Example.flat(image, labels, True), typical=width)]


def chromosomes(rng: Generator, real: Real) -> list[Example]:
    """A few dividing nuclei, each a heap of bright lumps, among dimmer granules as large."""
    s = laid_out(rng, ("lobed", "lobed", "lone"), real)
    lumps = s.blur(s.inside, 0.02, 0.05) * np.exp(s.uniform(0.25, 0.7) * s.noise(0.06, 0.16))
    granules = np.maximum(s.noise(0.06, 0.14) + s.uniform(-0.8, 0.6), 0) * s.texture(0.3, 1.5, 0.5)
    clear = np.exp(-s.uniform(2, 12) * s.blur(s.inside, 0.2, 0.6))
    image = lumps * s.uniform(0.7, 1.3) + s.wide(0.04, 0.3) * (granules * clear + 0.5)
    return [Example.flat(s.recorded(image, 0.02, 0.2), s.labels, True)]


def cysts(rng: Generator, real: Real) -> list[Example]:
    """Organoids and bubbles of many sizes: a dark wall around a clear or grainy middle."""
    width = log_uniform(rng, 18, 40)
    shapes = Cells(
        width / 2.8,
        rng.uniform(0.25, 0.7),
        rng.uniform(1.02, 1.3),
        ragged=0.05 * rng.random() ** 2,
        attached=one_of(rng, 0.1, 0.4, 0.9),
        overlap=rng.uniform(0.02, 0.2),
    )
    s = Scene(rng, layouts.layout(rng, SIDE, width, shapes, log_uniform(rng, 0.03, 0.7), 0))
    middle = s.wide(0.03, 0.6) * s.each(0.7) * s.texture(0.03, 0.12, 0.7)
    shade = s.each(0.4) * (s.rim(0.03, 0.2) * s.texture(0.04, 0.3, 0.5) + middle)
    shade += s.some(s.uniform(0, 0.4)) * (s.blur(shade, 0.04, 0.12) - shade)  # out of focus
    shade += s.wide(0.05, 0.7) * s.spots(0.02, 0.05, s.uniform(1.8, 3))
    shade += s.wide(0.01, 0.15) * s.noise(0.3, 2)
    if s.maybe(0.2):  # overexposed, so that only the walls are left
        glare = np.quantile(shade, s.uniform(0.6, 0.9))
        return [Example.flat(np.exp(-2 * np.maximum(shade, glare)), s.labels, False)]
    return [
        Example.flat(s.recorded(np.exp(-s.wide(0.3, 1.5) * shade), 0.02, 0.25), s.labels, False)
    ]


def vacuoles(rng: Generator, real: Real) -> list[Example]:
    """A stained section with round holes and halos, which are no nuclei."""
    if rng.random() < 0.6:
        example = one_of(rng, *real["stained sections"])
        crop = example.crop(rng, log_uniform(rng, 18, 36) / (example.diameter or 26), SIDE)
        s, image = Scene(rng, crop.labels), crop.planes[0]
        labels = np.where(crop.mirrored, UNKNOWN, crop.labels)
    else:
        s = laid_out(rng, ("oval",), real)
        image, labels = stains.haematoxylin_and_eosin(s), s.labels
    holes = layouts.scattered(rng, SIDE, s.diameter * s.wide(0.6, 2.5)) > 0
    if s.maybe(0.5):
        holes |= s.blur(s.some(s.uniform(0.1, 0.8)), 0.1, 0.25) > s.uniform(0.08, 0.3)
    cover = blur(holes & (s.labels == 0), s.uniform(0.6, 1.5)) * s.uniform(0.6, 1)
    return [Example.flat(image + cover * (max(image.max(), 1) - image), labels, True)]


def blank_jpegs(rng: Generator, real: Real) -> list[Example]:
    """Empty glass or a dark frame, whose faint noise JPEG has turned into blocks."""
    shape = (one_of(rng, 1, 3, 3), SIDE, SIDE)
    level = rng.uniform(2, 250) + rng.normal(0, 2, (shape[0], 1, 1))
    level = level + log_uniform(rng, 0.1, 4) * noise(rng, shape, 64)
    image = as_jpeg(rng, (level + log_uniform(rng, 0.3, 4) * white(rng, shape)).round())
    return [Example.flat(image, np.zeros(shape[1:], np.int32))]


def pinpoint_colonies(rng: Generator, real: Real) -> list[Example]:
    """A photograph of a dish: pale colonies of a few pixels, with at times a large coloured one."""
    width = log_uniform(rng, 18, 32)
    small, large = (layouts.scattered(rng, SIDE, width * f) for f in (1, log_uniform(rng, 2.5, 6)))
    large *= (rng.random(large.max() + 1) < 0.3)[large]
    small *= ~_mostly_in(small, large > 0, 0.1)
    s = Scene(rng, np.where(large > 0, large + small.max(), small))
    ground = s.uniform(0.15, 0.75) * rng.uniform(0.8, 1.15, (3, 1, 1))
    pale, coloured = rng.uniform(0.85, 1, (3, 1, 1)), rng.uniform(0.4, 1, (3, 1, 1))
    body = np.minimum(s.dome ** s.uniform(0.1, 1) * s.each(s.uniform(0.05, 0.35)), 1)
    image = ground * s.texture(0.3, 4, 0.05) * (1 - body) + np.where(large, coloured, pale) * body
    side = round(SIDE / width * log_uniform(rng, 2.8, 8))
    stored = resized((255 * image).astype(np.float32), (side, side))
    stored = blur(stored, s.uniform(0.3, 0.8)) + s.wide(0.3, 3) * white(rng, stored.shape)
    image = resized(as_jpeg(rng, stored) if s.maybe(0.7) else stored, s.labels.shape)
    image = image.mean(axis=0) if s.maybe(0.2) else image
    return [replace(Example.flat(image, s.labels, False), typical=width)]
