"""Training scenes: the training folders as they are, altered and recomposed, and simulations."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.cells.datasets import DATASETS, pairs
from training.counting import composing, thresholds
from training.counting.alterations import (
    Rng,
    cropped,
    enlargement,
    flipped,
    parted,
    shrunk,
    varied,
    warped,
)
from training.counting.simulate import LabelledMask

SETS = {
    "bbbc039": (1.0, 1.5),
    "fluorescence": (1.0, 1.5),
    "histology": (1.0, 1.5),
    "bsst265": (0.5, 1.8),
    "bitdepth": (0.5, 1.0),
    "tnbc": (0.3, 1.0),
    "usiigaci": (0.25, 0.9),
    "qpi": (0.2, 1.0),
    "pebbles": (0.2, 4.0),
    "ecoli_dapi": (0.06, 0.3),
    "axons": (0.04, 0.6),
    "bbbc030": (0.03, 1.0),
    "bbbc009": (0.03, 1.0),
    "yeast_ac295": (0.03, 1.0),
    "bbbc050": (1.0, 1.0),
}
"""The labelled sets whose masks show their objects: how many scenes are made from each, and how
much each of their clumps counts, both relatively. DeepFLaSH is left out: its labels give touching
cells as one."""
BRIGHT = ("bbbc039", "fluorescence", "bsst265", "bitdepth", "qpi", "ecoli_dapi", "bbbc050")
"""The sets in which a threshold finds the objects."""


def labelled(root: Path, name: str, part: str) -> list[LabelledMask]:
    """The true masks of a set's "train" or "validation" part, with their images."""
    spacing = DATASETS[name].spacing or (1.0, 1.0)
    return [LabelledMask(t.astype(np.int32), t > 0, spacing, i) for i, t in pairs(root, name, part)]


class Family(NamedTuple):
    """A way to make scenes, how many to make, and how much each counts."""

    name: str
    make: Callable[[Rng], LabelledMask | None]
    scenes: int
    weight: float


def real_families(name: str, real: Sequence[LabelledMask], holes: float) -> Iterator[Family]:
    """The families that come from one labelled set."""
    real = [scene for scene in real if scene.mask.any()]
    libraries = [(stamps, s.spacing) for s in real if len(stamps := composing.real_stamps(s)) > 1]
    number, importance = SETS[name]
    order, flat = iter(range(10**6)), real[0].truth.ndim == 2

    def pick(rng: Rng) -> LabelledMask:
        return real[rng.integers(len(real))]

    def as_labelled(rng: Rng) -> LabelledMask:
        return flipped(real[next(order) % len(real)], rng)

    def composed(rng: Rng) -> LabelledMask:
        return varied(composing.composed(*libraries[rng.integers(len(libraries))], rng), rng, holes)

    def crowded(rng: Rng) -> LabelledMask | None:
        scene = composing.crowded(*libraries[rng.integers(len(libraries))], rng)
        return thresholds.rendered(scene, rng) if rng.random() < 0.7 else scene

    def rendered(rng: Rng) -> LabelledMask | None:
        scene = pick(rng)
        return thresholds.rendered(cropped(scene, [300 * enlargement(scene)] * 2, rng), rng)

    def family(
        kind: str, make: Callable[[Rng], LabelledMask | None], scenes: int, weight: float
    ) -> Family:
        return Family(f"{name} {kind}", make, round(scenes * number), weight * importance)

    yield Family(f"{name} true", as_labelled, (2 if flat else 4) * len(real), importance)
    yield family("warped", lambda rng: warped(pick(rng), rng), 300 if flat else 120, 0.7)
    if libraries:
        yield family("composed", composed, 150 if flat else 250, 0.4)
    if libraries and flat:
        yield family("crowded", crowded, 150, 0.5)
    if flat:
        yield family("shrunk", lambda rng: shrunk(pick(rng), rng), 150, 2.0)
        yield family("parted", lambda rng: parted(flipped(pick(rng), rng), rng), 100, 1.5)
        yield family("rendered", rendered, 150, 0.7)
    else:
        stamps = [stamp for library, _ in libraries for stamp in library]
        yield family("packed", lambda rng: composing.packed(stamps, real[0].spacing, rng), 250, 0.6)
    if name in BRIGHT:
        yield family(
            "thresholded",
            lambda rng: thresholds.thresholded(pick(rng), rng),
            100 if flat else 50,
            0.7,
        )
    if name in BRIGHT and flat:
        yield family("Otsu", lambda rng: thresholds.near_otsu(pick(rng), rng), 600, 2.0)


def simulated_families(ndim: int, holes: float) -> Iterator[Family]:
    if ndim == 2:
        yield Family("melted", composing.melted, 400, 3.0)
        yield Family("kidneys", composing.kidneys, 300, 2.5)
        yield Family("coarse", composing.coarse, 300, 1.5)
    yield Family(
        f"{ndim}-D piles", lambda rng: composing.piled(ndim, rng), 300 if ndim == 2 else 160, 0.4
    )
    yield Family(
        f"{ndim}-D clumps",
        lambda rng: varied(composing.simulated(ndim, rng), rng, holes),
        800 if ndim == 2 else 600,
        1.0 if ndim == 2 else 0.4,
    )
    yield Family(
        f"{ndim}-D sheets",
        lambda rng: varied(composing.confluent(ndim, rng), rng, holes / 3),
        200 if ndim == 2 else 25,
        0.3,
    )
    if ndim == 2:
        yield Family("unequal", composing.unequal, 1500, 3.0)
