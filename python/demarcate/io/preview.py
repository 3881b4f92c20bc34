"""A picture of a result, to judge it at a glance."""

from collections.abc import Iterable, Mapping

import numpy as np
from imagecodecs import PNG, png_encode
from roifile import ImagejRoi

from demarcate.core.image import Image
from demarcate.io.colours import LABEL_LUT, paint_labels

LONGEST_SIDE = 1400
_SHORTEST_WIDTH = 500
_MOST_PANELS = 4
_GAP = 6
CHANNEL_COLOURS = np.array([(0, 1, 0), (0.3, 0.3, 1), (1, 0, 0), (0.6, 0.6, 0.6)])
"""None is the colour of a doubtful outline. More channels are shown as their mean."""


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
            draw(volume[z], under, backdrop.rgb, labels.lut, LONGEST_SIDE // len(chosen), colours)
        )
    return side_by_side(panels)


def draw(
    labels: np.ndarray,
    channels: np.ndarray,
    rgb: bool = False,
    lut: np.ndarray | None = None,
    longest: int = LONGEST_SIDE,
    colours: Mapping[int, tuple[int, ...]] | None = None,
) -> np.ndarray:
    """One plane's labels, outlined on its (C, Y, X) intensities."""
    side = max(labels.shape)
    zoom = min(max(_SHORTEST_WIDTH // side, 1), longest / side)
    less, more = min(zoom, 1), max(zoom, 1)
    picture = _zoomed(_as_colours(_zoomed(channels, less, 1), rgb).astype(np.uint8), more)
    labels = _zoomed(_zoomed(labels, less), more)
    tint = 0.0 if lut is None or np.array_equal(lut, LABEL_LUT) else 0.3
    rim, pixels = rims(labels), picture.reshape(-1, 3)
    painted = np.flatnonzero((labels > 0) & (rim | (tint > 0)))
    ids, which = np.unique(labels.take(painted).astype(np.int64), return_inverse=True)
    usual = paint_labels(ids, LABEL_LUT if lut is None else lut)
    outline = np.reshape(
        [(colours or {}).get(*pair) for pair in zip(ids.tolist(), usual, strict=True)], (-1, 3)
    )
    cover = np.where(rim.take(painted), 1.0, tint)[:, None]
    pixels[painted] = outline[which] * cover + pixels[painted] * (1 - cover)
    return pixels.reshape(picture.shape)


def _zoomed(array: np.ndarray, zoom: float, y_axis: int = 0) -> np.ndarray:
    for axis in (y_axis + 1, y_axis) if zoom != 1 else ():
        side = max(int(array.shape[axis] * zoom), 1)
        array = array.take((np.arange(side) / zoom).astype(int), axis)
    return array


def rims(labels: np.ndarray) -> np.ndarray:
    """The pixels of a plane that lie beside another label."""
    wide = np.pad(labels, 1, "edge")
    beside = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
    return np.any([labels != other for other in beside], axis=0)


def side_by_side(panels: list[np.ndarray]) -> np.ndarray:
    """Panels of one height in a row."""
    gap = np.full((len(panels[0]), _GAP, 3), 255, np.uint8)
    return np.hstack([part for panel in panels for part in (gap, panel)][1:])


def _as_colours(channels: np.ndarray, rgb: bool) -> np.ndarray:
    channels = np.nan_to_num(channels.astype(np.float32), posinf=0, neginf=0)
    if rgb:
        return np.moveaxis(_stretch(channels, 0), 0, -1) * 255
    if len(channels) == 1 or len(channels) > len(CHANNEL_COLOURS):
        grey = channels.mean(axis=0)
        return np.repeat(_stretch(grey, grey.min())[..., None], 3, axis=-1) * 200
    stretched = np.stack([_stretch(channel, channel.min()) for channel in channels], axis=-1)
    return (stretched @ CHANNEL_COLOURS[: len(channels)]).clip(0, 1) * 200


def _stretch(values: np.ndarray, low: float) -> np.ndarray:
    above = values[values > low]
    high = np.percentile(above, 99.5) if above.size else low + 1
    return ((values - low) / (high - low)).clip(0, 1)


def encode_picture(picture: np.ndarray) -> bytes:
    """The PNG file of (height, width, 3) uint8."""
    return bytes(png_encode(np.ascontiguousarray(picture), level=2, filter=PNG.FILTER.SUB))
