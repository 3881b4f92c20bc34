"""Label images of simulated cells: round, spread, rod-shaped, or in a sheet."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from skimage.measure import label as connected

from demarcate.core.parallel import kernel
from demarcate.teaching.batches import log_uniform
from training.cells.randomness import noise

_ANGLES = 96


class Cells(NamedTuple):
    """How one layout's cells look and lie."""

    radius: float
    """For rods, half their width."""
    variation: float
    aspect: float
    rods: bool = False
    ragged: float = 0.0
    spikes: float = 0.0
    attached: float = 0.0
    """The share of cells that are placed against another."""
    twist: float = 3.0
    """How far a cell's direction is from that other's."""
    overlap: float = 0.1
    reach: float = 1.0
    """Above 1, cells grow into the gaps between them."""
    small: float = 0.0
    """The share of buds and micronuclei."""
    bend: float = 0.3
    """How far the ends of a long cell turn aside, in half widths."""
    waist: float = 0.0
    """The most that a long cell has narrowed in the middle, on its way to dividing."""


def rounded(rng: Generator, side: int, diameter: float, aspect: float = 2.0) -> np.ndarray:
    """Nuclei, yeast, blood cells, cocci and colonies."""
    shapes = Cells(
        diameter / 2,
        0.05 + 0.4 * rng.random() ** 2,
        1 + (aspect - 1) * rng.random() ** 1.5,
        ragged=0.08 * rng.random() ** 2,
        attached=rng.choice((0.1, 0.5, 0.9, 0.97)),
        twist=log_uniform(rng, 0.2, 3),
        overlap=rng.uniform(0.03, 0.3),
        reach=rng.choice((1.0, 1.0, 1.1)),
        small=rng.choice((0, 0, 0.05, 0.2)),
    )
    return layout(
        rng, side, diameter, shapes, log_uniform(rng, 0.04, 0.9), rng.choice((0, 0, 0.05))
    )


def lobed(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """The chromosomes of dividing cells."""
    shapes = Cells(diameter / 2.3, 0.15, rng.uniform(1.3, 2.2), ragged=0.15, spikes=0.5)
    return layout(rng, side, diameter, shapes, 0.25, 0.15)


def scattered(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Colonies and beads: mostly apart, and of very different sizes."""
    shapes = Cells(diameter / 2.6, rng.uniform(0.1, 0.6), 1.1, ragged=0.01, attached=0.15)
    return layout(rng, side, diameter, shapes, log_uniform(rng, 0.02, 0.3), 0)


def arrayed(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Objects of one size in rows, as on micropatterns, in microwells and on test slides."""
    steps = diameter * (1 + log_uniform(rng, 0.04, 2)) * np.exp([0, 0.3 * rng.random() ** 3])
    y, x = np.indices((side, side)) + rng.uniform(0, steps)[:, None, None]
    rows = (y // steps[0]).astype(int)
    x += rng.choice((0, 0, 0.5)) * steps[1] * (rows % 2)
    labels = 1 + rows * side + (x // steps[1]).astype(int)
    play = rng.choice((0, 0, rng.random())) * (steps - diameter) / 2
    centres = steps / 2 + play * rng.uniform(-1, 1, (labels.max() + 1, 2))
    dy, dx = y % steps[0] - centres[labels, 0], x % steps[1] - centres[labels, 1]
    inside = np.hypot(dy, dx * rng.choice((1, rng.uniform(1, 1.6)))) < diameter / 2
    filled = rng.random(len(centres)) < rng.choice((1, 1, 0.8))
    return np.unique(labels * inside * filled[labels], return_inverse=True)[1].astype(np.int32)


def heaped(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Gravel, seeds and powders: pressed together, and of very different sizes."""
    shapes = Cells(
        diameter / 3,
        rng.uniform(0.2, 0.6),
        rng.uniform(1.2, 2.2),
        ragged=rng.uniform(0.02, 0.08),
        attached=rng.choice((0.3, 0.9)),
        overlap=rng.uniform(0.1, 0.35),
        small=rng.uniform(0, 0.3),
    )
    return layout(rng, side, diameter, shapes, log_uniform(rng, 0.3, 1.5), 0)


def spread(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Adherent cells, from lone spindles to cobblestones."""
    shapes = Cells(
        diameter / 2.3,
        rng.uniform(0.1, 0.3),
        log_uniform(rng, 1.2, 4.5),
        ragged=rng.uniform(0.02, 0.16),
        spikes=rng.choice((0, 0.4, 0.9, 1.6)),
        attached=rng.choice((0.2, 0.7, 0.95)),
        twist=log_uniform(rng, 0.15, 2),
        overlap=rng.uniform(0.05, 0.3),
        reach=rng.choice((1.0, 1.15, 1.3, 1.6)),
        bend=rng.uniform(0.2, 0.8),
    )
    return layout(rng, side, diameter, shapes, log_uniform(rng, 0.12, 1), 0.12)


def rods(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """Bacteria and fission yeast, alone and in colonies."""
    aspect = log_uniform(rng, 1.6, 9)
    shapes = Cells(
        diameter / 2.2 / np.sqrt(aspect),
        rng.uniform(0.02, 0.1),
        aspect,
        rods=True,
        attached=rng.choice((0.3, 0.8, 0.97, 0.995)),
        twist=log_uniform(rng, 0.05, 0.4),
        overlap=rng.uniform(0.04, 0.16),
        reach=rng.choice((1.0, 1.1, 1.25)),
        bend=log_uniform(rng, 0.1, 0.25 * aspect),
        waist=rng.choice((0, 0.25, 0.4)),
    )
    return layout(rng, side, diameter, shapes, log_uniform(rng, 0.05, 0.9), 0)


def sheet(rng: Generator, side: int, diameter: float) -> np.ndarray:
    """An epithelium or a tissue, which fills the field or ends within it."""
    shapes = Cells(
        diameter / 2.5,
        rng.uniform(0.08, 0.4),
        log_uniform(rng, 1.05, 2.6),
        attached=0.97,
        twist=log_uniform(rng, 0.1, 2),
        overlap=rng.uniform(0.05, 0.25),
        reach=rng.choice((1.35, 1.8, 2.5)),
    )
    return layout(rng, side, diameter, shapes, rng.choice((0.35, 1, 1, 1)), 0.12)


def layout(
    rng: Generator, side: int, diameter: float, shapes: Cells, cover: float, warp: float
) -> np.ndarray:
    count = max(round(cover * side**2 / (np.pi * (diameter / 2.3) ** 2)), 2)
    labels = _scatter(rng, side, count, Cells._make(map(float, shapes)))
    grain = diameter * log_uniform(rng, 0.15, 0.7)
    shift = min(diameter * warp, grain / 2) * rng.random()
    if shift:
        rows, columns = (
            np.clip(axis + shift * noise(rng, labels.shape, grain) + 0.5, 0, side - 1).astype(int)
            for axis in np.ogrid[:side, :side]
        )
        labels = labels[rows, columns]
    pieces = connected(labels, connectivity=1)
    return (pieces * (np.bincount(pieces.ravel()) > diameter**2 / 25)[pieces]).astype(np.int32)


@kernel
def _scatter(rng: Generator, side: int, count: int, shapes: Cells) -> np.ndarray:
    """Place cells where they overlap little. A pixel goes to the one that it is deepest in."""
    labels, nearest = np.zeros((side, side), np.int32), np.full((side, side), shapes.reach)
    cells, placed = np.zeros((count, 5)), 0
    for _ in range(25 * count):
        radius = shapes.radius * np.exp(shapes.variation * rng.normal())
        radius *= rng.uniform(0.25, 0.6) if rng.random() < shapes.small else 1.0
        aspect = 1 + (shapes.aspect - 1) * rng.uniform(0.4, 1.6)
        wide = radius if shapes.rods else radius / np.sqrt(aspect)
        long = wide * aspect
        y, x, angle = rng.uniform(0, side), rng.uniform(0, side), rng.uniform(0, np.pi)
        if placed and rng.random() < shapes.attached:
            y, x, angle, other_long, other_wide = cells[int(rng.random() * placed)]
            bearing = rng.uniform(0, 2 * np.pi)
            u, v = np.cos(bearing), np.sin(bearing)
            if shapes.rods:
                u, v = (np.sign(u), 0.3 * v) if rng.random() < 0.3 else (0.7 * u, np.sign(v))
            # By their widths, or two long cells end to end would look like one.
            gap = rng.uniform(-0.15, 0.1) * (wide + other_wide)
            u, v = u * (long + other_long + gap), v * (wide + other_wide + gap)
            y, x = (
                y + u * np.sin(angle) + v * np.cos(angle),
                x + u * np.cos(angle) - v * np.sin(angle),
            )
            angle += shapes.twist * rng.normal()
        sin, cos = np.sin(angle), np.cos(angle)
        if not (-wide < y < side + wide and -wide < x < side + wide):
            continue
        taken = 0
        for k in range(48):
            u = long * np.sqrt((k + 0.5) / 48) * np.cos(2.4 * k)
            v = wide * np.sqrt((k + 0.5) / 48) * np.sin(2.4 * k)
            i, j = int(y + u * sin + v * cos), int(x + u * cos - v * sin)
            taken += 0 <= i < side and 0 <= j < side and nearest[i, j] < 1
        if taken > 48 * shapes.overlap:
            continue
        cells[placed] = y, x, angle, long, wide
        placed += 1
        outline = _outline(rng, min(shapes.ragged * np.exp(0.5 * rng.normal()), 0.2), shapes.spikes)
        straight = long - wide if shapes.rods else 0.0
        bend = rng.normal() * shapes.bend * wide * (aspect > 2)
        longest = outline.max()
        waist = shapes.waist * rng.random() * (aspect > max(shapes.aspect, 3))
        extent = int(straight + (long - straight) * longest * shapes.reach + abs(bend)) + 2
        for i in range(max(int(y) - extent, 0), min(int(y) + extent + 1, side)):
            for j in range(max(int(x) - extent, 0), min(int(x) + extent + 1, side)):
                u = (i - y) * sin + (j - x) * cos
                v = ((i - y) * cos - (j - x) * sin - bend * (u / long) ** 2) / wide
                v /= 1 - waist * max(1 - abs(u) / wide, 0) ** 2
                u = np.sign(u) * max(abs(u) - straight, 0) / (long - straight)
                distance = np.sqrt(u * u + v * v)
                if distance < longest * nearest[i, j]:
                    distance /= outline[int((np.arctan2(v, u) / np.pi + 1) / 2 * _ANGLES) % _ANGLES]
                    if distance < nearest[i, j]:
                        labels[i, j], nearest[i, j] = placed, distance
        if placed == count:
            break
    return labels


@kernel
def _outline(rng: Generator, ragged: float, spikes: float) -> np.ndarray:
    """The radius at each angle, around 1."""
    angles, outline = np.arange(_ANGLES) * (2 * np.pi / _ANGLES), np.ones(_ANGLES)
    for order in range(2, 7):
        outline += ragged * 2 / order * rng.normal() * np.cos(order * angles + rng.uniform(0, 7))
    for _ in range(4):
        away = np.abs((angles - rng.uniform(0, 7)) % (2 * np.pi) - np.pi)
        outline += spikes * (rng.random() * np.exp(-away / rng.uniform(0.08, 0.26)) - 0.045)
    return np.maximum(outline, 0.3)
