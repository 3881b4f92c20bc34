"""What a measurement is given: objects in a box, and what holds for the whole plane or volume."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demarcate.geometry.moments import moments
from demarcate.inputs.regions import Regions
from demarcate.measuring.companions import Pairs, cells_of, nuclei_of
from demarcate.measuring.compartments import grow_rings, ring_reach
from demarcate.measuring.levels import Level, level_of, sample_boxes
from demarcate.measuring.shading import FieldCells, flat_fielded
from demarcate.measuring.spots import SPOT_REACH, Spots, find_spots
from demarcate.measuring.stains import NO_STAINS, Stains, glass_of
from demarcate.objects.labels import Labels
from demarcate.objects.measures import Measures

Columns = dict[str, np.ndarray]
"""One value for each object, by the column's name."""

SPILL = 2
"""In pixels: how far into an object a neighbour's marker mostly reaches."""


class Baseline(NamedTuple):
    """What is estimated once for a plane or volume."""

    levels: Sequence[Level] = ()
    stains: Stains | None = None
    glass: Sequence[Level] = ()


@dataclass(frozen=True, eq=False)
class Context:
    """A plane or volume, which is read a box at a time, and what to measure in it."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    read: Callable[[np.ndarray], np.ndarray] | None
    """The intensities, channels first."""
    measures: Measures
    regions: Regions | None

    @property
    def size(self) -> float:
        return math.prod(self.shape) * math.prod(self.spacing)

    @property
    def size_name(self) -> str:
        return "area" if len(self.shape) == 2 else "volume"

    @property
    def margin(self) -> list[int]:
        """The pixels around an object, along each axis, on which its measurements depend."""
        measures, reach = self.measures, np.zeros(len(self.shape))
        reach += SPILL * measures.has_types
        if measures.spots is not None:
            reach += SPOT_REACH
        if measures.ring is not None:
            reach += 2 * ring_reach(measures.ring, self.spacing)
        return np.ceil(reach).astype(int).tolist()

    def baseline(self, labels: Labels) -> Baseline:
        measures, text = self.measures, self.measures.stains
        stains = Stains.parse(text) if text and text != NO_STAINS else None
        wanted = {*measures.evened.values(), *measures.pair, measures.spots} - {None}
        has_ratios = bool(measures.ring or measures.companions)
        leveled = has_ratios or bool(wanted)
        if self.read is None:
            measures.check_channels(0)
        if self.read is None or not (leveled or stains):
            return Baseline()
        boxes = sample_boxes(self.shape)
        samples = [self.read(box) for box in boxes]
        measures.check_channels(len(samples[0]))
        nuclei = np.stack([*map(labels, boxes)]) if leveled and not stains else None
        channels = zip(*samples, strict=True) if leveled else ()
        levels = [
            level_of(channel, self.shape, nuclei) if has_ratios or c in wanted else Level(np.nan, 0)
            for c, channel in enumerate(channels)
        ]
        if measures.background is not None:
            levels = [Level(measures.background, level.noise) for level in levels]
        return Baseline(levels, stains, glass_of(samples, self.shape) if stains else ())


@dataclass(frozen=True, eq=False)
class ObjectCrop:
    """The objects in one box. Those within `Context.margin` of a cut face are only neighbours."""

    labels: np.ndarray
    """int32, with every number from 1 to `count`."""
    ids: np.ndarray
    """Of each number."""
    box: np.ndarray
    context: Context
    baseline: Baseline
    companions: np.ndarray | None = None
    """The labels of the whole cells, or of the nuclei, that the model has found here."""

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def measures(self) -> Measures:
        return self.context.measures

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.context.spacing

    @property
    def origin(self) -> list[int]:
        return self.box[-self.labels.ndim :, 0].tolist()

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        """The calibrated area or volume of each object's part of `labels`."""
        pixels = np.bincount(labels[labels > 0], minlength=self.count + 1)[1:]
        return pixels * float(np.prod(self.spacing))

    @cached_property
    def centres(self) -> np.ndarray:
        """Rows of y and x: the pixel of the whole plane at each object's centre."""
        found = moments(self.labels, self.count, [1.0] * self.labels.ndim, self.origin)
        return found.ellipses.centres.T[-2:].round(6).round()

    def background(self, channel: int) -> np.ndarray:
        """Under each object."""
        return self.baseline.levels[channel].at(*self.centres)

    @cached_property
    def channels(self) -> np.ndarray:
        read = self.context.read
        return np.empty((0, *self.labels.shape)) if read is None else read(self.box)

    @cached_property
    def pairs(self) -> Pairs | None:
        """The objects' whole cells, or their nuclei."""
        if self.companions is None:
            return None
        pair = nuclei_of if self.measures.cells is None else cells_of
        return pair(self.labels, self.companions.reshape(self.labels.shape))

    @cached_property
    def rings(self) -> np.ndarray | None:
        """Each object with its ring, which stays within a nucleus's cell."""
        if self.measures.ring is None:
            return None
        grown = grow_rings(self.labels, self.measures.ring, self.spacing)
        if self.pairs is None or self.measures.cells is None:
            return grown
        return grown * (self.pairs.number[grown] == self.pairs.labels)

    @cached_property
    def compartments(self) -> dict[str, np.ndarray]:
        """The labels of the cell or the nucleus, of the cytoplasm, and of the ring."""
        parts, free, pairs = dict[str, np.ndarray](), self.labels == 0, self.pairs
        if pairs and self.measures.cells is not None:
            parts = {"cell": pairs.labels, "cytoplasm": pairs.labels * free}
        elif pairs:
            parts = {"nucleus": pairs.labels, "cytoplasm": self.labels - pairs.labels}
        return parts | ({} if self.rings is None else {"ring": self.rings * free})

    def of_objects(self, part: str, values: np.ndarray) -> np.ndarray:
        """From those of a compartment's labels. Empty for an object that has no companion."""
        if self.pairs is None or part in ("", "ring"):
            return values
        return np.append(np.nan, values)[self.pairs.number[1:]]

    def evened(self, means: np.ndarray, channel: int) -> np.ndarray:
        """As under even light: without the background's rise and fall, and by the flat field."""
        level = self.baseline.levels[channel]
        means = means + level.is_bare * np.nan_to_num(level.background - self.background(channel))
        cells = FieldCells(self.centres[0], self.centres[1], means - level.background)
        return means + flat_fielded(self.measures.shading, channel, cells, self.context.shape)

    @cached_property
    def spots(self) -> Spots | None:
        if (channel := self.measures.spots) is None:
            return None
        within = np.where(self.labels > 0, self.labels, self.pairs.labels if self.pairs else 0)
        return find_spots(within, self.channels[channel], self.background(channel), self.spacing)
