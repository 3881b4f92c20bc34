"""Segment the planes or volumes of one image. Every front end comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.errors import InputError
from demarcate.core.fields import Box, Field
from demarcate.core.image import Image
from demarcate.measuring.objects import Objects
from demarcate.segmentation.appearance import KINDS, Appearance, find_appearance
from demarcate.segmentation.confidence import POOR_QUALITY, chance, image_features
from demarcate.segmentation.intensity import Levels
from demarcate.segmentation.model import Model
from demarcate.segmentation.numbering import numbered
from demarcate.segmentation.sample import sample_planes
from demarcate.segmentation.threshold import Threshold, thresholded
from demarcate.segmentation.tiles import Finder
from demarcate.splitting.given import Count
from demarcate.splitting.settings import Settings, check_choice, is_finite
from demarcate.splitting.split import filter_objects, split

_TEACH = "Outline some of the cells, and teach a model with Train on My Cells... (demarcate train)."


@dataclass(frozen=True, eq=False)
class Segmenter:
    """The keywords are those of `demarcate.segment`. All fields share one channel and one size."""

    image: Image
    fields: Sequence[Field]
    model: Model
    area: np.ndarray | None = None
    channel: int | None = None
    kind: str = "auto"
    threshold: Threshold | None = None
    diameter: float | None = None
    splitting: float = 0.0
    method: str = "auto"
    fusion: str = "none"
    min_size: float = 0.0
    exclude_border: bool = False
    seed: int = 0
    decided: Appearance | None = None
    """How the cells look, if that was found on other frames."""

    def __post_init__(self) -> None:
        self.settings()
        if not (is_finite(self.min_size) and self.min_size >= 0):
            raise InputError(f"min_size must be 0 or more, but is {self.min_size!r}.")
        check_choice("kind", self.kind, KINDS)
        check_choice("fusion", self.fusion, ("none", "channels", "gradient", "hough"))

    def settings(self) -> Settings:
        return Settings(
            self.spacing,
            self.method,
            diameter=self.diameter,
            splitting=self.splitting,
            seed=self.seed,
        )

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.image.calibration.spacing(self.fields[0].ndim)

    @property
    def redraws(self) -> bool:
        """Whether `split` draws the boundaries, and the model at most says what is foreground."""
        return self.threshold is not None or self.fusion != "none" or self.method == "pr"

    @cached_property
    def appearance(self) -> Appearance:
        return self.decided or self._appearance(self.channel, self.kind)

    @property
    def shown(self) -> int | None:
        """The channel that is segmented, or None for several together."""
        if self.threshold is None:
            return self.appearance.channel
        return self.channel if self.image.rgb else self.channel or 0

    @cached_property
    def fused(self) -> list[Appearance]:
        """How the cells look in each other channel, where those are to be fused."""
        if self.fusion != "channels":
            return []
        if self.image.channels < 2 or self.shown is None:
            raise InputError(
                "Fusion of channels needs two channels or more. Set 'channel' for RGB."
            )
        return [self._appearance(c, "auto") for c in range(self.image.channels) if c != self.shown]

    def finders(self, field: Field) -> list[Finder]:
        """For the channel to segment, unless it is thresholded, and then for those to fuse."""
        sample = (
            self._sample if len(self.fields) == 1 else sample_planes(self.image, [field], self._box)
        )

        def finder(appearance: Appearance, splitting: float, kind: str) -> Finder:
            planes = [plane[list(appearance.channels)] for plane in sample]
            levels = Levels.of(planes, self.model.description.colours)
            return Finder(field, self._box, self.spacing, appearance, levels, splitting, kind)

        own = [finder(self.appearance, self.splitting, self.kind)] if self.threshold is None else []
        return own + [finder(appearance, 0.0, "auto") for appearance in self.fused]

    def grey(self, channels: np.ndarray) -> np.ndarray:
        """The channel that is segmented, or the mean of all."""
        return channels.mean(axis=0) if self.shown is None else channels[self.shown]

    def above_threshold(self, channels: np.ndarray, box: Box) -> list[np.ndarray]:
        """The mask of these pixels of `box`, if there is a threshold."""
        if self.threshold is None:
            return []
        mask = thresholded(self.grey(channels), self.threshold, self.kind == "dark")
        return [mask if self.area is None else mask & self.area[box[-self.area.ndim :]]]

    def segment(self, field: Field, count: Count = None, seeds: ArrayLike | None = None) -> Objects:
        """The objects of one field, in memory."""
        channels = field.channels(self.image)
        found = [self.found(finder) for finder in self.finders(field)]
        if self.redraws or count is not None or seeds is not None:
            masks = self.above_threshold(channels, field.whole(self.image))
            masks += [objects.labels > 0 for objects, _ in found]
            objects = split(
                np.any(masks, axis=0),
                count=count,
                seeds=seeds,
                image=self.grey(channels) if self.fusion in ("gradient", "hough") else None,
                use_image=False,
                spacing=self.spacing,
                method=self.method,
                diameter=self.diameter,
                splitting=self.splitting,
                fusion="none" if self.fused else self.fusion,
                channel_masks=masks if self.fused else None,
                seed=self.seed,
            )
        else:
            objects = found[0][0]
        if self.min_size or self.exclude_border:
            faces = np.array(
                [[self.exclude_border and side > 1] * 2 for side in channels.shape[1:]]
            )
            objects = filter_objects(objects, self.min_size, faces)
        quality = (
            None
            if self.threshold is not None
            else self.quality(found[0][0].confidence, found[0][1])
        )
        return replace(objects, image=channels, quality=quality, notes=())

    def quality(self, confidence: np.ndarray, missed: float) -> float:
        """Of one field, from what `paint_tiles` returned."""
        if not len(confidence):
            return 0.0
        features = image_features(confidence, missed)
        return round(float(chance(self.model.description.quality, features)), 3)

    def verdict(self, qualities: Sequence[float | None]) -> tuple[dict[str, Any], list[str]]:
        """The image's facts and notes, from the quality of each field."""
        facts: dict[str, Any] = {} if self.shown is None else {"channel": self.shown + 1}
        if self.threshold is not None:
            return facts, []
        notes = []
        if self.channel is None and self.shown is not None and self.image.channels > 1:
            notes.append(channel_note(self.shown, self.image.channels))
        seen = [quality for quality in qualities if quality]
        quality = round(float(np.mean(seen)), 3) if seen else 0.0
        if not seen:
            notes.append(f"No cells were found. If there are some: {_TEACH}")
        elif quality < POOR_QUALITY:
            notes.append(f"This result is probably poor (quality {quality:.2f} of 1). {_TEACH}")
        size = {"diameter": self.appearance.diameter} if seen else {}
        return facts | size | {"quality": quality}, notes

    def found(self, finder: Finder) -> tuple[Objects, float]:
        """The cells that `finder` finds, and how many it may have missed."""
        shape = tuple(side.stop for side in finder.field.whole(self.image))
        labels = np.zeros((1, *shape)[-3:], np.int32)
        confidence, missed = finder.paint(self.image, self.model, self.area, labels)
        return numbered(labels.reshape(shape), confidence, self.spacing), missed

    def _appearance(self, channel: int | None, kind: str) -> Appearance:
        return find_appearance(self.image, self._sample, self.model, channel, kind, self.diameter)

    @cached_property
    def _sample(self) -> list[np.ndarray]:
        return sample_planes(self.image, self.fields, self._box)

    @cached_property
    def _box(self) -> Box:
        """Around the area; the whole field if there is none, or if it is empty."""
        whole = self.fields[0].whole(self.image)
        if self.area is None:
            return whole
        axes = range(self.area.ndim)
        used = [self.area.any(axis=tuple(a for a in axes if a != axis)) for axis in axes]
        bounds = tuple(slice(int(u.argmax()), len(u) - int(u[::-1].argmax())) for u in used)
        return whole[: -len(bounds)] + bounds


def channel_note(channel: int, channels: int) -> str:
    return (
        f"The cells were found in channel {channel + 1} of {channels}, counting from 1. "
        "For another, set 'channel'."
    )
