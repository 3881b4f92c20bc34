"""The bounded, repeatable choice of pixels that a model is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from math import gcd
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.grid import extent
from demarcate.core.parallel import thread_map
from demarcate.tissue.source import Bands, Window

SAMPLE_PIXELS = 10_000
SAMPLE_TILES = 256
PIXELS_OF_A_SCRIBBLED_CLASS = 3_000
LARGEST_CLASS_NUMBER = 255
_SIDE = 128


class Patch(NamedTuple):
    """Some pixels of one window."""

    source: Bands
    window: Window
    offsets: np.ndarray
    """Indices into the flattened window."""

    def positions(self) -> np.ndarray:
        """The rows y and x, in the plane."""
        _, box = self.window
        return np.add(np.divmod(self.offsets, extent(box)[2]), box[1:, :1])


@dataclass(frozen=True)
class Sample:
    """Places in one or more images. Their pixels are read when they are needed."""

    patches: list[Patch]

    def __len__(self) -> int:
        return sum(len(patch.offsets) for patch in self.patches)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(self.patches + other.patches)

    def subset(self, keep: np.ndarray) -> "Sample":
        """The places where the boolean array `keep` is true."""
        parts = np.split(keep, np.cumsum([len(patch.offsets) for patch in self.patches])[:-1])
        pairs = zip(self.patches, parts, strict=True)
        return Sample([p._replace(offsets=p.offsets[part]) for p, part in pairs if part.any()])

    def marked(self, marks: np.ndarray, most: int, seed: int) -> tuple["Sample", np.ndarray]:
        """At most this many places of each mark but 0, and their marks."""
        keep = np.isin(np.arange(len(marks)), some_of_each(marks, most, seed)) & (marks > 0)
        return self.subset(keep), marks[keep]

    def from_few_tiles(self, tiles: int) -> "Sample":
        """The places in at most this many of the windows, evenly spread."""
        return Sample([self.patches[n] for n in islice(scattered(len(self.patches)), tiles)])

    def of(self, source: Bands) -> np.ndarray:
        """Which of the places lie in `source`."""
        return np.concatenate([np.full(len(p.offsets), p.source is source) for p in self.patches])

    def positions(self) -> np.ndarray:
        """The rows y and x."""
        return np.hstack([patch.positions() for patch in self.patches])

    def gather(
        self, describe: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None, halo: int = 0
    ) -> np.ndarray:
        """(channels, places), or the planes of `describe(values, usable)` at the places."""

        def pick(patches: list[Patch]) -> list[np.ndarray]:
            source, (field, _), _ = patches[0]
            places = [patch.positions() for patch in patches]
            tight = np.array([(0, 1), *((v.min(), v.max() + 1) for v in np.hstack(places))])
            values, usable = source.read(field, box := source.around(tight, halo))
            planes = values if describe is None else describe(values, usable)
            return [planes[:, *(each - box[1:, :1])] for each in places]

        windows: dict[int, list[Patch]] = {}  # one that recurs is described once
        for patch in self.patches:
            windows.setdefault(id(patch.window), []).append(patch)
        picked = thread_map(pick, list(windows.values()), "Sampling the image")
        by_window = dict(zip(windows, picked, strict=True))
        return np.hstack([by_window[id(p.window)].pop(0) for p in self.patches]).astype(float)


def scattered(total: int) -> Iterator[int]:
    """Every number below `total`, in an order in which the first few are evenly spread."""
    step = next(step for step in count(round(0.618034 * total)) if gcd(step, total) == 1)
    return (number * step % total for number in range(total))


def _usable_patches(source: Bands) -> Iterator[Patch]:
    for window in source.tiles(_SIDE, scattered):
        if source.chosen(*window).any() and (usable := source.stored(*window)[1]).any():
            yield Patch(source, window, np.flatnonzero(usable).astype(np.int32))


def draw_sample(sources: Sequence[Bands], seed: int) -> Sample:
    """Usable pixels at random, from evenly spread tiles, and equally many from each image."""
    random = np.random.default_rng(seed)
    patches = []
    for source in sources:
        found = list(islice(_usable_patches(source), max(SAMPLE_TILES // len(sources), 16)))
        ends = np.cumsum([0] + [len(patch.offsets) for patch in found])
        size = min(SAMPLE_PIXELS // len(sources), ends[-1])
        picks = np.sort(random.choice(ends[-1], size, replace=False))
        for patch, start, end in zip(found, ends, ends[1:], strict=False):
            tile_picks = picks[slice(*np.searchsorted(picks, [start, end]))] - start
            if len(tile_picks):
                patches.append(patch._replace(offsets=patch.offsets[tile_picks]))
    if not patches:
        raise InputError(
            "No pixel is left to classify: each is outside the selection, transparent, or NaN in "
            "some channel. Select an area inside the picture, and remove channels that are NaN."
        )
    return Sample(patches)


def some_of_each(classes: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """The indices of at most this many entries of each value, at random."""
    random = np.random.default_rng(seed)
    groups = (np.flatnonzero(classes == number) for number in np.unique(classes))
    return np.concatenate([random.choice(g, min(len(g), most), replace=False) for g in groups])


def _class_numbers(marks: np.ndarray) -> np.ndarray:
    if not np.all((marks >= 0) & (marks <= LARGEST_CLASS_NUMBER) & (marks == np.round(marks))):
        raise InputError(
            f"Scribbles must be whole class numbers from 1 to {LARGEST_CLASS_NUMBER}, with 0 "
            "where nothing is marked. Give a label image."
        )
    return marks.astype(np.uint8)


def scribbled_sample(sources: Sequence[Bands], seed: int) -> tuple[Sample, np.ndarray]:
    """The scribbled pixels, thinned where a class has thousands, and their class numbers."""
    patches, numbers = [], []
    drawn: set[int] = set()
    for source, scribbles in ((each, each.scribbles) for each in sources if each.scribbles):
        for window in source.tiles(2 * _SIDE):
            if (marks := scribbles(*window)).any():
                marks = _class_numbers(marks)
                drawn.update(np.unique(marks[marks > 0]).tolist())
                offsets = np.flatnonzero(marks * source.stored(*window)[1])
                patches.append(Patch(source, window, offsets.astype(np.int32)))
                numbers.append(marks.ravel()[offsets])
    if not drawn:
        raise InputError("The scribbles mark no pixel. Draw on each class, or leave them out.")
    classes = np.concatenate(numbers)
    if lost := drawn.difference(classes.tolist()):
        raise InputError(
            f"The scribbles of class {min(lost)} lie wholly outside the selection, or on NaN. "
            "Draw them where the image is to be classified."
        )
    return Sample(patches).marked(classes, PIXELS_OF_A_SCRIBBLED_CLASS, seed)
