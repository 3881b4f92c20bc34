"""Decide once what a movie holds, and find the objects of each frame by itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.measuring.objects import Objects
from demarcate.objects.clumps import find_clumps
from demarcate.objects.coding import Coding, find_coding
from demarcate.objects.masks import as_regions, colour_name, is_mask, packed
from demarcate.options.segment import SegmentOptions
from demarcate.options.split import SplitOptions
from demarcate.options.track import TrackOptions
from demarcate.pipeline.arrays import split_array
from demarcate.tracking.comparing import numbered
from demarcate.tracking.movie import Movie
from demarcate.tracking.raw import segmenter

_MOST_PATCHES = 2
"""With more separate patches than this for each value, the values are classes and not objects."""


@dataclass(frozen=True)
class Choices:
    """The options, and those choices that a front end can make beyond them."""

    options: TrackOptions
    channel: int | None = None
    """From 0."""
    threshold: float | tuple[float, float] | None = None
    model: Any = None
    within: np.ndarray | None = None
    """A plane's pixels outside which nothing is looked at."""

    def __post_init__(self) -> None:
        if self.threshold is not None:
            bounds = np.ravel(self.threshold)
            if bounds.dtype.kind not in "iuf" or len(bounds) > 2 or np.isnan(bounds).any():
                raise InputError(f"threshold is a number or two, not {self.threshold!r}.")


class Finder:
    """Each frame's objects and intensities."""

    def __init__(self, movie: Movie, choices: Choices) -> None:
        self.movie, self.choices = movie, choices
        self.channels = len(movie.frame(0))
        self.channel = self._channel()
        """None where the three colours are looked at together."""
        self.grey = choices.options.kind == "raw" or (
            choices.options.kind == "auto" and self._looks_grey()
        )
        shared = choices.options.model_dump(include={"diameter", "splitting", "min_size", "seed"})
        self._split_options = SplitOptions(**shared)
        plain = choices.threshold is None
        self.has_guide = self.grey or movie.behind is not None
        stored = (self._stored(movie.frame(t)) for t in range(movie.length))
        name = colour_name if movie.rgb else "{:g}".format
        coded = plain and not self.grey and choices.options.kind != "labels"
        self.coding = find_coding(stored, name) if coded else Coding()
        self.segment = None
        if self.grey and plain:
            if choices.options.invert:
                raise InputError(
                    "'invert' is for masks. In raw images, dark cells are found unaided."
                )
            self.segment = segmenter(
                movie,
                channel=self.channel,
                within=choices.within,
                model=choices.model,
                options=SegmentOptions(**shared),
            )
        self.keeps_labels = (
            plain
            and not (self.grey or choices.options.invert or choices.options.split_labels)
            and (choices.options.kind == "labels" or self._looks_labelled())
        )

    def _channel(self) -> int | None:
        channel = self.choices.channel
        if channel is None:
            return None if self.movie.rgb else 0
        if channel >= self.channels:
            raise InputError(
                f"channel is {channel!r}, but the movie's channels are 0 to {self.channels - 1}."
            )
        return int(channel)

    def _shown(self, channels: np.ndarray) -> np.ndarray:
        """The channels that show the cells."""
        return channels if self.channel is None else channels[self.channel : self.channel + 1]

    def _stored(self, channels: np.ndarray) -> np.ndarray:
        """One value for each pixel."""
        return packed(channels) if self.channel is None else channels[self.channel]

    def _looks_grey(self) -> bool:
        """Told by the first frame that is not blank."""
        for t in range(self.movie.length):
            planes = self._shown(self.movie.frame(t))
            if any(plane.min() != plane.max() for plane in planes):
                return not all(map(is_mask, planes))
        return False

    def _looks_labelled(self) -> bool:
        """Told by the first frame with two values: a lone labelled cell looks like a mask."""
        for t in range(self.movie.length):
            try:
                regions = self._regions(self.movie.frame(t))
            except InputError:
                return False
            if regions.dtype != bool:
                return len(find_clumps(regions)) <= _MOST_PATCHES * numbered(regions)[1]
        return False

    def _regions(self, channels: np.ndarray) -> np.ndarray:
        """A frame as a mask or a label image."""
        choices, shown = self.choices, self._shown(channels)
        if choices.threshold is None:
            regions = as_regions(self.coding.apply(self._stored(channels)), choices.options.invert)
        else:
            low, high = np.append(choices.threshold, np.inf)[:2]
            values = shown[0] if len(shown) == 1 else shown.mean(axis=0)
            outside = (values < low) | (values > high)
            regions = outside if choices.options.invert else (values >= low) & (values <= high)
        return regions if choices.within is None else regions * choices.within

    def objects(self, t: int) -> Objects:
        """What frame `t` shows by itself."""
        if self.segment is not None:
            return self.segment(t)
        channels = self.movie.frame(t)
        try:
            if self.keeps_labels:
                return self._kept(channels)
            regions, spacing = self._regions(channels), self.movie.spacing
            return split_array(regions, spacing, self._split_options, image=self.guide(t))
        except InputError as error:
            raise type(error)(f"{self.movie.place(t)}{error}") from None

    def _kept(self, channels: np.ndarray) -> Objects:
        """One object for each label, pixel for pixel."""
        spacing, within = self.movie.spacing, self.choices.within
        regions = self.coding.apply(self._stored(channels))
        whole = regions.dtype.kind in "iu" and 0 <= regions.min() <= regions.max() < 2**31
        # A frame that comes in patches, in a movie of labels, needs no closer look.
        steps = np.count_nonzero(regions[..., 1:] != regions[..., :-1])
        if not whole or (
            self.choices.options.kind != "labels" and 2 * steps > np.count_nonzero(regions)
        ):
            regions = as_regions(regions)
        regions = regions if within is None else regions * within
        labels, count = numbered(
            regions, self.choices.options.min_size / np.prod(spacing) * (1 - 1e-9)
        )
        return Objects(
            labels, np.arange(1, count + 1), np.ones(count, int), np.ones(count), spacing
        )

    def guide(self, t: int) -> np.ndarray | None:
        """The intensities that help to split and to link."""
        if self.movie.behind is not None:
            return self.movie.behind(t)
        return self._shown(self.movie.frame(t)) if self.grey else None

    def intensities(self, t: int) -> np.ndarray | None:
        """The channels to measure."""
        if self.movie.behind is not None:
            return self.movie.behind(t)
        beside_masks = self.channels > 1 and not self.movie.rgb
        return self.movie.frame(t) if self.grey or beside_masks else None
