"""A picture of a result, to judge it at a glance."""

from collections.abc import Iterable, Mapping

import numpy as np
from imagecodecs import png_encode
from roifile import ImagejRoi
from scipy import ndimage

from demarcate.core.image import Image
from demarcate.io.colours import LABEL_LUT, paint_labels

_LONGEST_SIDE = 1400
_SHORTEST_WIDTH = 500
_MOST_PANELS = 4
_GAP = 6
_CHANNEL_COLOURS = np.array([(0, 1, 0), (0.3, 0.3, 1), (1, 0, 0), (0.6, 0.6, 0.6)])
"""None is the colour of a doubtful outline."""


def preview(labels: Image, backdrop: Image, rois: Iterable[ImagejRoi] = ()) -> np.ndarray:
    """The fullest slice of up to four frames and channels, spread evenly, with labels on top.

    Objects are outlined, in the colours of the `rois` that are named after them. Classes, which
    have a lookup table of their own, are tinted too.
    """
    colours = {
        int(roi.name): tuple(roi.stroke_color[1:])
        for roi in rois
        if roi.name.isdecimal() and roi.stroke_color
    }
    count = labels.frames * labels.channels
    chosen = np.linspace(0, count - 1, min(count, _MOST_PANELS)).round().astype(int)
    panels = []
    for t, c in (divmod(index, labels.channels) for index in chosen.tolist()):
        volume = labels.frame(t)[:, c]
        z = int(np.count_nonzero(volume, axis=(1, 2)).argmax())
        under = backdrop.frame(t)[z if backdrop.slices == labels.slices else slice(None)]
        under = under.reshape(-1, *volume.shape[1:])
        if labels.channels > 1 and backdrop.channels == labels.channels:
            under = under[c : c + 1]
        panels.append(
            draw(volume[z], under, backdrop.rgb, labels.lut, _LONGEST_SIDE // len(chosen), colours)
        )
    return side_by_side(panels)


def draw(
    labels: np.ndarray,
    channels: np.ndarray,
    rgb: bool = False,
    lut: np.ndarray | None = None,
    longest: int = _LONGEST_SIDE,
    colours: Mapping[int, tuple[int, ...]] | None = None,
) -> np.ndarray:
    """One plane's labels, outlined on its (C, Y, X) intensities."""
    side = max(labels.shape)
    zoom = min(max(_SHORTEST_WIDTH // side, 1), longest / side)
    rows, columns = ((np.arange(max(int(n * zoom), 1)) / zoom).astype(int) for n in labels.shape)
    labels = labels[np.ix_(rows, columns)].astype(np.int64)
    picture = _as_colours(channels[:, rows[:, None], columns], rgb)
    tint = 0.0 if lut is None or np.array_equal(lut, LABEL_LUT) else 0.3
    cover = np.where(rims(labels), 1.0, tint) * (labels > 0)
    ids, which = np.unique(labels[cover > 0], return_inverse=True)
    usual = paint_labels(ids, LABEL_LUT if lut is None else lut)
    outline = np.reshape(
        [(colours or {}).get(*pair) for pair in zip(ids.tolist(), usual, strict=True)], (-1, 3)
    )
    picture[cover > 0] += (outline[which] - picture[cover > 0]) * cover[cover > 0, None]
    return picture.astype(np.uint8)


def rims(labels: np.ndarray) -> np.ndarray:
    """The pixels of a plane that lie beside another label."""
    cross = ndimage.generate_binary_structure(2, 1)
    highest, lowest = ndimage.maximum_filter, ndimage.minimum_filter
    return highest(labels, footprint=cross) != lowest(labels, footprint=cross)


def side_by_side(panels: list[np.ndarray]) -> np.ndarray:
    """Panels of one height in a row."""
    gap = np.full((len(panels[0]), _GAP, 3), 255, np.uint8)
    return np.hstack([part for panel in panels for part in (gap, panel)][1:])


def _as_colours(channels: np.ndarray, rgb: bool) -> np.ndarray:
    channels = np.nan_to_num(channels.astype(np.float32), posinf=0, neginf=0)
    if rgb:
        return np.moveaxis(_stretch(channels, 0), 0, -1) * 255
    if len(channels) == 1 or len(channels) > len(_CHANNEL_COLOURS):
        grey = channels.mean(axis=0)
        return np.repeat(_stretch(grey, grey.min())[..., None], 3, axis=-1) * 200
    stretched = np.stack([_stretch(channel, channel.min()) for channel in channels], axis=-1)
    return (stretched @ _CHANNEL_COLOURS[: len(channels)]).clip(0, 1) * 200


def _stretch(values: np.ndarray, low: float) -> np.ndarray:
    above = values[values > low]
    high = np.percentile(above, 99.5) if above.size else low + 1
    return ((values - low) / (high - low)).clip(0, 1)


def encode_picture(picture: np.ndarray) -> bytes:
    """The PNG file of (height, width, 3) uint8."""
    return bytes(png_encode(np.ascontiguousarray(picture), level=2))
