"""The kinds of picture that are one layout and one painter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from demarcate.teaching.batches import log_uniform
from training.cells.example import Example
from training.cells.simulate import (
    abstract,
    crowds,
    fluorescence,
    layouts,
    stains,
    transmitted,
)
from training.cells.simulate.scene import Scene

SIDE = 304
_ASPECTS = {"round": 1.45, "oval": 2.6, "slender": 5.0}

Painter = Callable[[Scene], np.ndarray]
Real = Mapping[str, Sequence[Example]]
"""Real examples, by what they are painted anew as."""
T = TypeVar("T")


def one_of(rng: Generator, *choices: T) -> T:
    return choices[rng.integers(len(choices))]


def dark_rods(s: Scene) -> np.ndarray:
    return transmitted.phase_contrast(s, transmitted.walled(s))


def unstained(phase: Painter) -> Painter:
    return lambda s: transmitted.OPTICS[s.rng.integers(len(transmitted.OPTICS))](s, phase(s))


KINDS: dict[str, tuple[float, Sequence[str], Painter, bool | None]] = {
    "even": (8, ("lone", "lone", "lone", "oval", "round", "scattered"), fluorescence.even, None),
    "nuclei": (
        8,
        ("lone", "oval", "oval", "oval", "real outlines of nuclei"),
        fluorescence.nuclei,
        True,
    ),
    "granules": (
        6,
        ("lone", "lobed", "lobed", "scattered", "real nuclei"),
        fluorescence.among_granules,
        True,
    ),
    "merged": (16, ("oval", "real nuclei"), fluorescence.merged, True),
    "H&E": (
        5,
        ("oval", "oval", "slender", "real nuclei", "real nuclei"),
        stains.haematoxylin_and_eosin,
        True,
    ),
    "restained": (7, ("real sections",), stains.restained, True),
    "IHC": (
        9,
        ("oval", "slender", "real nuclei", "real outlines of nuclei"),
        stains.immunostained,
        True,
    ),
    "cytoplasm": (
        15,
        ("spread", "spread", "sheet", "round", "real outlines of cells", "real cells"),
        fluorescence.whole_cells,
        False,
    ),
    "membranes": (
        10,
        ("sheet", "sheet", "sheet", "spread", "round"),
        fluorescence.membranes,
        False,
    ),
    "phase contrast": (
        7,
        ("spread", "spread", "sheet", "real outlines of cells"),
        transmitted.haloed,
        False,
    ),
    "unstained cells": (
        12,
        ("spread", "spread", "spread", "sheet", "round", "real outlines of cells", "real cells"),
        unstained(transmitted.adherent),
        False,
    ),
    "abstract": (
        8,
        ("spread", "spread", "round", "oval", "rods", "sheet", "real outlines of cells"),
        abstract.anything,
        None,
    ),
    "rods in phase contrast": (
        4,
        ("rods",),
        dark_rods,
        False,
    ),
    "unstained rods": (7, ("rods",), unstained(transmitted.walled), False),
    "unstained yeast": (7, ("round",), unstained(transmitted.walled), False),
    "fluorescent rods": (3, ("rods",), fluorescence.nuclei, False),
    "smear": (3, ("round",), stains.smear, False),
    "dyed cells": (1, ("spread", "round", "rods"), stains.dyed_cells, False),
    "colonies": (9, ("round", "scattered", "scattered", "lone"), stains.colonies, False),
    "grains": (6, ("heaped",), stains.grains, False),
    "blank": (18, ("empty",), stains.blank, None),
}
"""Each kind's weight, its layouts, its painter, and whether its objects are nuclei."""

_CROWDS = 0.16


def simulated(rng: Generator, real: Real, kind: str | None = None) -> Example:
    """One picture. `real` offers what the layouts that are called real paint anew."""
    if kind is None:
        if real.get("crowds") and rng.random() < _CROWDS:
            example = real["crowds"][int(rng.integers(len(real["crowds"])))]
            return crowds.crowded(rng, example, SIDE)
        weights = np.array([w * bool(_usable(choices, real)) for w, choices, *_ in KINDS.values()])
        kind = str(rng.choice(list(KINDS), p=weights / weights.sum()))
    _, choices, paint, nuclei = KINDS[kind]
    scene = laid_out(rng, choices, real)
    return in_unit_range(Example.flat(paint(scene), scene.labels, nuclei))


def in_unit_range(example: Example) -> Example:
    """With all but the most extreme values from 0 to 1."""
    low, high = np.percentile(example.image[..., ::3, ::3], (0.2, 99.8))
    return replace(example, image=((example.image - low) / (high - low or 1)).astype(np.float32))


def _usable(choices: Sequence[str], real: Real) -> list[str]:
    return [c for c in choices if not c.startswith("real") or real.get(_source(c))]


def _source(layout: str) -> str:
    return layout.removeprefix("real ")


def laid_out(rng: Generator, choices: Sequence[str], real: Real) -> Scene:
    """In one of these layouts."""
    layout = one_of(rng, *_usable(choices, real))
    diameter = log_uniform(rng, 18, 48)
    if layout.startswith("real"):
        examples = real[_source(layout)]
        example = examples[int(rng.integers(len(examples)))]
        crop = example.crop(rng, diameter / (example.diameter or diameter), SIDE)
        picture = None if "outlines" in layout else np.maximum(crop.planes[0, 0], 0)
        if layout == "real sections":
            return Scene(rng, crop.labels, picture)
        if picture is not None and crop.labels.any():
            picture = picture / np.float32(1.1 * picture[crop.labels > 0].mean() + 1e-3)
        # Beyond the image's edge the cells would be mirrored into one another.
        inside = ~crop.mirrored
        return Scene(rng, crop.labels * inside, None if picture is None else picture * inside)
    if layout in ("lone", "lobed"):
        diameter *= rng.uniform(1, 2)
        if layout == "lone":
            labels = layouts.rounded(rng, SIDE, diameter, 1.6)
        else:
            labels = layouts.lobed(rng, SIDE, diameter)
        kept = rng.choice(np.unique(labels), rng.integers(1, 4))
        return Scene(rng, labels * np.isin(labels, kept))
    if layout == "empty":
        return Scene(rng, np.zeros((SIDE, SIDE), np.int32))
    if layout in _ASPECTS:
        return Scene(rng, layouts.rounded(rng, SIDE, 0.85 * diameter, _ASPECTS[layout]))
    return Scene(rng, getattr(layouts, layout)(rng, SIDE, diameter))
