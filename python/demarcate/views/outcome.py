"""Everything that there is to see of one result. Each view is made only if it is wanted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from roifile import ImagejRoi

from demarcate.core.executor import Executor
from demarcate.core.fields import Field
from demarcate.core.grid import whole_box
from demarcate.core.image import Image
from demarcate.io.lazy import lazy_frames

if TYPE_CHECKING:
    import pandas as pd

Block = Callable[[Any, np.ndarray], np.ndarray]
"""Takes the job and a box, and gives one field's pixels there, with any channels on axis 0."""


@dataclass(frozen=True, eq=False)
class Raster:
    """An image that is made box by box, so that it need not fit in memory."""

    like: Image
    """It has the frames, the slices, the size and the calibration."""
    blocks: Mapping[Field, Block]
    """A field's `c` is the first channel that its block fills."""
    dtype: np.dtype
    channels: int = 1
    lut: np.ndarray | None = None
    rgb: bool = False
    zarr: Mapping[str, Any] = field(default_factory=dict)
    """Its attributes as OME-Zarr."""

    def image(self, job: Any) -> Image:
        """A movie's frames are made when they are read."""
        t, z, _, y, x = self.like.pixels.shape
        shape, fields = (z, self.channels, y, x), dict[int, list[Field]]()
        for place in self.blocks:
            fields.setdefault(place.t, []).append(place)

        def frame(index: int) -> np.ndarray:
            pixels = np.zeros(shape, self.dtype)
            for place in fields[index]:
                block = self.blocks[place](job, whole_box(self.like, place))
                block = block.reshape(-1, z if place.z is None else 1, y, x).swapaxes(0, 1)
                depths = slice(None) if place.z is None else slice(place.z, place.z + 1)
                pixels[depths, place.c : place.c + block.shape[1]] = block
            return pixels

        pixels = frame(0)[None] if t == 1 else lazy_frames(frame, (t, *shape), self.dtype)
        like = self.like
        turned = like.time_as_slices
        return Image(
            pixels, like.name, like.calibration, self.rgb, lut=self.lut, time_as_slices=turned
        )


def block_of(labels: Callable[[np.ndarray], np.ndarray]) -> Block:
    """For labels that need nothing of the job."""
    return lambda job, box: labels(box)


@dataclass(frozen=True, eq=False)
class Outcome:
    """In the shell, each key of the mappings is a folder of results; in ImageJ, part of a title."""

    result: Any
    """The `Objects` or the `Tissue` that these are views of."""
    executor: Executor[Any]
    rasters: Mapping[str, Callable[[], Raster]]
    """The "labels", and further images such as the cut mask and the stained picture."""
    table: Callable[[], "pd.DataFrame"]
    """Its `id` column holds the labels."""
    rois: Callable[[], Iterable[ImagejRoi]]
    """One pixel-exact, positioned, coloured area for each label in each plane where it occurs."""
    backdrop: Image
    """The image that the overlay file and the preview show under the outlines."""
    properties: Callable[[], Mapping[str, str]] = dict
    """Those that the overlay's image gets. An empty one is removed."""
    drawings: Mapping[str, Callable[[], Iterable[ImagejRoi]]] = field(default_factory=dict)
    """Further ROIs for the overlay, such as ellipses and tracks."""
    pictures: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Plots, as (height, width, 3) uint8."""
    tables: Mapping[str, Callable[[], "pd.DataFrame"]] = field(default_factory=dict)
    """Further tables, such as that of the tracks."""
    files: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)
    """Writers of a file or folder at the path given. A key may end in the file's suffix."""
    notes: Sequence[str] = ()
    """What the user should know, one line each."""
    facts: Mapping[str, float | int | str] = field(default_factory=dict)
    """What holds for the whole image, such as its quality: its columns in `summary.csv`."""
    totals: Callable[[], Mapping[str, float]] = dict
    """Further such columns, which take measuring."""
    flags: Callable[[], Sequence[str]] = tuple
    """A few words for each reason why some of its numbers are left empty or cannot be trusted."""

    def image(self, kind: str) -> Image:
        return self.rasters[kind]().image(self.executor.job)

    @cached_property
    def labels(self) -> Image:
        return self.image("labels")

    def overlaid(self, rois: Sequence[ImagejRoi]) -> Image:
        """The backdrop as its overlay file holds it."""
        properties = {**self.backdrop.properties, **self.properties()}
        kept = {key: text for key, text in properties.items() if text}
        return replace(self.backdrop, overlay=rois, selection=None, properties=kept)
