"""Decide how the cell model looks at the planes or volumes of one image, and judge the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field, check_channel
from demarcate.core.grid import read, whole_box
from demarcate.core.image import Image
from demarcate.inputs.marks import Area
from demarcate.models.appearance import (
    Appearance,
    Channels,
    candidate_channels,
    find_appearance,
    levels_of,
    with_nuclei,
)
from demarcate.models.confidence import POOR_QUALITY, image_features, logistic
from demarcate.models.model import Model
from demarcate.models.sample import sample_planes
from demarcate.models.tiles import TilePredictor
from demarcate.segmentation.options import SegmentOptions

_DEFAULTS = SegmentOptions()
_TEACH = "Outline some of the cells, and teach a model with Train on My Cells... (demarcate train)."


@dataclass(frozen=True, eq=False)
class Segmenter:
    """All fields share one channel and one size."""

    image: Image
    fields: Sequence[Field]
    model: Model
    area: Area | None = None
    channel: int | None = None
    threshold: tuple[float, float] | None = None
    options: SegmentOptions = _DEFAULTS
    """Its `channel`, `threshold` and `model` are not looked at: they are those above."""

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.image.calibration.spacing(self.fields[0].ndim)

    @cached_property
    def appearance(self) -> Appearance:
        if self.options.nuclei is None:
            return self._appearance(self.channel, self.options.kind, self._find)
        nuclei = check_channel(self.options.nuclei, self.image, "nuclei")
        others = [c for c in range(self.image.channels) if c != nuclei] or [nuclei]
        if self.channel is None and len(others) > 1:
            others = [self._sized([(c,) for c in others], "cells").channel or 0]
        cells = others[0] if self.channel is None else self.channel
        if cells == nuclei or not self._is_general:
            return self._appearance(cells, "auto", self._find)
        return self._sized([with_nuclei(cells, nuclei)], "cells")

    @property
    def _is_general(self) -> bool:
        """Whether the model takes prompts, and has not been taught to find one thing."""
        return self.model.description.takes_prompts and self.model.description.find is None

    @property
    def _find(self) -> str:
        """The objects that get whole cells are nuclei, and those that get nuclei are cells."""
        if self.options.find != "auto" or not self._is_general:
            return self.options.find
        return "nuclei" if self.options.cells else "cells" if self.options.nuclei else "auto"

    @property
    def shown(self) -> int | None:
        """The channel that is segmented, or None for several together."""
        if self.threshold is None:
            paired = self._is_general and None in self.appearance.channels
            return self.appearance.channels[1] if paired else self.appearance.channel
        return self.channel if self.image.rgb else self.channel or 0

    @cached_property
    def fused(self) -> list[Appearance]:
        """How the cells look in each other channel, where those are to be fused."""
        if self.options.fusion != "channels":
            return []
        if self.image.channels < 2 or self.shown is None:
            raise InputError(
                "Fusion of channels needs two channels or more. Set 'channel' for RGB."
            )
        others = (c for c in range(self.image.channels) if c != self.shown)
        return [self._appearance(c, "auto", "auto") for c in others]

    def predictors(self, field: Field) -> list[TilePredictor]:
        """For the channel to segment, unless it is thresholded, and then for those to fuse."""
        sample = self._sample if len(self.fields) == 1 else self._sample_of([field])
        looks: list[tuple[Appearance, float, str]] = [(each, 0.0, "auto") for each in self.fused]
        if self.threshold is None:
            looks.insert(0, (self.appearance, self.options.splitting, self.options.kind))
        at = partial(TilePredictor, field, self._box(), self.spacing)
        return [at(a, levels_of(sample, a.channels, self.model), s, k) for a, s, k in looks]

    def grey(self, channels: np.ndarray) -> np.ndarray:
        """The channel that is segmented, or the mean of all."""
        return channels.mean(axis=0) if self.shown is None else channels[self.shown]

    def above_threshold(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        """The mask in a box, if there is a threshold. What lies outside the area is not read."""
        if self.threshold is None:
            return []
        area = True if self.area is None else self.area(field, box)
        if not np.any(area):
            return [np.asarray(area)]
        values, (lowest, highest) = self.grey(read(self.image, field, box)), self.threshold
        with np.errstate(over="ignore"):
            return [(values >= lowest) & (values <= highest) & np.isfinite(values) & area]

    def quality(self, confidence: np.ndarray, missed: float) -> float:
        """Of one field, from what `paint_tiles` returned."""
        if not len(confidence):
            return 0.0
        features = image_features(confidence, missed)
        return round(float(logistic(self.model.description.quality, features)), 3)

    def verdict(self, qualities: Sequence[float | None]) -> tuple[dict[str, Any], list[str]]:
        """The image's facts and notes, from the quality of each field."""
        facts: dict[str, Any] = {} if self.shown is None else {"channel": self.shown + 1}
        if self.threshold is not None:
            return facts | ({"model": self.model.name} if self.fused else {}), []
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
        finds = {"find": self.appearance.found} if seen and self.appearance.find else {}
        return facts | finds | size | {"quality": quality, "model": self.model.name}, notes

    def _appearance(self, channel: int | None, kind: str, find: str) -> Appearance:
        candidates = candidate_channels(self.image, self._sample, self.model, channel, kind)
        return self._sized(candidates, find, kind == "texture")

    def _sized(
        self, channels: Sequence[Channels], find: str, unstained: bool = False
    ) -> Appearance:
        spacing, diameter = self.spacing[-2:], self.options.diameter
        return find_appearance(
            spacing, self._sample, self.model, channels, find, diameter, unstained
        )

    @cached_property
    def _sample(self) -> list[np.ndarray]:
        return self._sample_of(self.fields)

    def _sample_of(self, fields: Sequence[Field]) -> list[np.ndarray]:
        return sample_planes(self.image, fields, self._box(sampled=True))

    def _box(self, sampled: bool = False) -> np.ndarray:
        field = self.fields[0]
        return self.area.around(field, sampled) if self.area else whole_box(self.image, field)


def channel_note(channel: int, channels: int) -> str:
    return (
        f"The cells were found in channel {channel + 1} of {channels}, counting from 1. "
        "For another, set 'channel'."
    )
