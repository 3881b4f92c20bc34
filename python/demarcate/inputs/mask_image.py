"""An image that is given as a mask or as labels. What its values mean is decided for all of it."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product, starmap

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import boxes_in, extent, read, whole_box
from demarcate.core.image import Image
from demarcate.geometry.clumps import find_clumps
from demarcate.inputs.background import BackgroundValues, find_background
from demarcate.inputs.masks import colour_name, is_mask, packed

_SAMPLE_PIXELS = 2**22
_SURELY_A_MASK = 8
"""So many separate pieces of one value, with no other value in sight."""
_WHITES = (255, 65535)


class MaskImage:
    """One channel of `image` in each of `fields` or, if `colours`, its red, green and blue."""

    def __init__(self, image: Image, fields: Sequence[Field], colours: bool | None = None) -> None:
        self.image, self.fields = image, fields
        self.colours = image.rgb if colours is None else colours
        self._backgrounds: dict[int, BackgroundValues] = {}

    def shown(self, field: Field, box: np.ndarray) -> np.ndarray:
        """With the channel or the colours on axis 0."""
        return read(self.image, field, box, None if self.colours else field.c)

    def stored(self, field: Field, box: np.ndarray) -> np.ndarray:
        """One value for each pixel."""
        shown = self.shown(field, box)
        return packed(shown) if self.colours else shown[0]

    def values(self, field: Field, box: np.ndarray) -> np.ndarray:
        """With 0 on the background."""
        return self.background(field.c).apply(self.stored(field, box))

    def thresholded(
        self, field: Field, box: np.ndarray, threshold: tuple[float, float], invert: bool
    ) -> np.ndarray:
        shown, (low, high) = self.shown(field, box), threshold
        values = shown.mean(axis=0) if self.colours else shown[0]
        return (values < low) | (values > high) if invert else (values >= low) & (values <= high)

    def background(self, channel: int) -> BackgroundValues:
        if channel not in self._backgrounds:
            name = colour_name if self.colours else "{:g}".format
            self._backgrounds[channel] = find_background(self.samples(channel), name)
        return self._backgrounds[channel]

    @property
    def notes(self) -> list[str]:
        """What was assumed about the values."""
        channels = dict.fromkeys(field.c for field in self.fields)
        return list(dict.fromkeys(note for c in channels for note in self.background(c).notes))

    def is_grey(self, channel: int) -> bool | None:
        """Whether it holds grey levels after all, by its first sample that is not flat, if any."""
        varied = (sample for sample in self.samples(channel) if sample.min() != sample.max())
        return next((not is_mask(sample) for sample in varied), None)

    @cached_property
    def is_numbered(self) -> bool:
        """Whether its values name objects, as in labels, or only mark them, as in a mask."""
        kinds = set(map(self._is_numbered, {field.c for field in self.fields})) - {None}
        if len(kinds) > 1:
            raise InputError(f"{self.image.name} has both a mask and labels. Give one channel.")
        return True in kinds

    def _is_numbered(self, channel: int) -> bool | None:
        levels, most_pieces = set[float](), 0
        for field in (field for field in self.fields if field.c == channel):
            side = round(_SAMPLE_PIXELS ** (1 / field.ndim))
            pieces = 0
            for box in boxes_in(whole_box(self.image, field), (side,) * 3):
                values = self.values(field, box)
                inside = values[values != 0]
                levels |= {inside.min().item(), inside.max().item()} if inside.size else set()
                if len(levels) > 1:
                    return True
                pieces += len(find_clumps(values != 0))
                if pieces >= _SURELY_A_MASK:
                    return False
            most_pieces = max(most_pieces, pieces)
        if not levels:
            return None
        return most_pieces == 1 and not self.colours and levels.isdisjoint(_WHITES)

    def samples(self, channel: int) -> Iterator[np.ndarray]:
        """The stored values in each of `sample_boxes`."""
        return starmap(self.stored, self.sample_boxes(channel))

    def sample_boxes(self, channel: int) -> Iterator[tuple[Field, np.ndarray]]:
        """The channel's planes or volumes or, if they are large, boxes from them."""
        shape, ndim = extent(whole_box(self.image, self.fields[0])), self.fields[0].ndim
        side = round(_SAMPLE_PIXELS ** (1 / ndim))
        spans = [
            [(start, start + side) for start in (n // 2 - side // 2, 0, n - side)]
            if n > side and math.prod(shape) > _SAMPLE_PIXELS
            else [(0, n)]
            for n in shape
        ]
        for field in (field for field in self.fields if field.c == self.fields[0].c):
            for box in product(*spans):
                yield field._replace(c=channel), np.array(box)


def mask_channels(image: Image, fields: Sequence[Field]) -> list[int]:
    """Those that hold a mask or labels. The colours of an RGB image count as one."""
    mask = MaskImage(image, fields)
    grey = [mask.is_grey(c) for c in range(1 if image.rgb else image.channels)]
    return [c for c, kind in enumerate(grey) if kind is False or not any(grey)]
