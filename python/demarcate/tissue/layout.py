"""A request as the tissue algorithms read it: bands, the area to look in, and scribbles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from roifile import ImagejRoi
from scipy.ndimage import binary_dilation

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.limits import MAX_CHANNELS
from demarcate.inputs.request import Request
from demarcate.inputs.stacks import holds_bands
from demarcate.io.raster import is_area, is_points, roi_pixels, roi_points
from demarcate.io.rois import Place, place_of
from demarcate.tissue.legend import button_of
from demarcate.tissue.sample import scattered
from demarcate.tissue.source import Bands, Layer, Rectangle, layer_of

_LARGEST_KEPT_PLANE = 2**24
"""Pixels. ROIs on a larger plane are filled anew for each window."""
_NOTE = "Black that was painted in, such as padding, has no class. To make it one, scribble on it."
_WINDOWS, _SIDE = 64, 96
_DARK = 1 / 6
"""Of the picture's bright level."""


@dataclass(eq=False)
class BandedImage:
    """An image, and whether its slices are spectral bands."""

    image: Image
    bands: bool
    unpadded: Layer | None = None
    """Where it is not painted black, if it is so anywhere."""

    def __post_init__(self) -> None:
        if not self.bands:
            self.image = in_colour(self.image)

    @property
    def pixels(self) -> Any:
        """Axes T, Z, C, Y, X, with the bands as C."""
        return self.image.pixels.swapaxes(1, 2) if self.bands else self.image.pixels

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the class map: T, Z, Y, X."""
        return (*self.pixels.shape[:2], *self.pixels.shape[3:])

    def holds(self, place: Place, t: int, z: int) -> bool:
        """Whether a ROI at `place` marks this plane. A ROI on any band marks them all."""
        return place.t in (None, t) and (self.bands or place.z in (None, z))


def in_colour(image: Image) -> Image:
    """A palette picture as RGB. Any other image stays as it is."""
    if image.palette is None or image.channels > 1:
        return image
    pixels, paint = image.pixels, partial(_painted, palette=image.palette)
    if isinstance(pixels, np.ndarray):
        pixels = paint(pixels)
    else:
        chunks = (*pixels.chunks[:2], (3,), *pixels.chunks[3:])
        pixels = pixels.map_blocks(paint, chunks=chunks, meta=np.empty((0,) * 5, np.uint8))
    return replace(image, pixels=pixels, rgb=True, palette=None)


def _painted(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return np.moveaxis(palette[:, indices[:, :, 0]], 0, 2)


def choose_layout(request: Request, stack: str, model_channels: int | None) -> BandedImage:
    """Decide what the slices of a one-channel stack are."""
    image = request.image
    layout = BandedImage(image, holds_bands(request, stack, model_channels))
    if layout.pixels.shape[2] > MAX_CHANNELS:
        raise InputError(
            f"The image has {layout.pixels.shape[2]} bands, and the limit is {MAX_CHANNELS}. Bin "
            "the bands or, if they are slices in depth, set 'stack' to slices."
        )
    return replace(layout, unpadded=_unpadded(request, layout))


def layout_notes(layout: BandedImage, stack: str) -> list[str]:
    """Say what has no class, and which way a stack was read where the user did not state it."""
    notes = [*layout.image.notes, *([_NOTE] if layout.unpadded else [])]
    if stack != "auto" or layout.image.channels > 1 or layout.image.slices == 1:
        return notes
    taken, other = ("spectral bands", "slices") if layout.bands else ("depth", "bands")
    told = f"The {layout.image.slices} slices were taken as {taken}. If not, use stack={other}."
    return [*notes, told]


class _Drawn:
    """ROIs as a `Layer`, filled when a window is asked for. Later ROIs lie on top."""

    def __init__(self, layout: BandedImage, rois: Sequence[tuple[ImagejRoi, int]]) -> None:
        self.layout, image = layout, layout.image
        self.shapes = [(place_of(roi, image), roi, n) for roi, n in rois if not is_points(roi)]
        self.points = [(*p, n) for roi, n in rois if is_points(roi) for p in roi_points(roi, image)]
        self.last_plane: tuple[list[int], np.ndarray] | None = None

    def __call__(self, wanted: Rectangle) -> np.ndarray:
        t, z, rows, columns = wanted.index
        shown = [i for i, shape in enumerate(self.shapes) if self.layout.holds(shape[0], t, z)]
        height, width = self.layout.shape[2:]
        if height * width > _LARGEST_KEPT_PLANE:
            window = self._fill(shown, rows, columns)
        else:
            kept = self.last_plane
            if kept is None or kept[0] != shown:
                kept = self.last_plane = shown, self._fill(shown, slice(0, height), slice(0, width))
            window = kept[1][rows, columns].copy()
        for place, y, x, number in self.points:
            within = rows.start <= y < rows.stop and columns.start <= x < columns.stop
            if within and self.layout.holds(place, t, z):
                window[y - rows.start, x - columns.start] = number
        return window

    def _fill(self, shown: list[int], rows: slice, columns: slice) -> np.ndarray:
        window = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        for _, roi, number in (self.shapes[i] for i in shown):
            window[roi_pixels(roi, window.shape, (rows.start, columns.start))] = number
        return window


def _marks_layer(layout: BandedImage, marks: Image, option: str) -> Layer:
    """A label image or mask. A single mask holds for every plane."""
    if marks.channels > 1 and not (marks.rgb and (marks.pixels == marks.pixels[:, :, :1]).all()):
        raise InputError(
            f"'{option}' ({marks.name}) has colours or channels. Give a grey image "
            "that is 0 where nothing is marked."
        )
    layer = marks.pixels[:, :, 0]
    if layout.bands and marks.slices == layout.image.slices:
        layer = layer.max(axis=1, keepdims=True)
    if option == "regions" and layer.shape == (1, 1, *layout.shape[2:]):
        return layer_of(np.broadcast_to(layer, layout.shape))
    if layer.shape != layout.shape:
        raise InputError(
            f"The input is {layout.image.describe()}, but '{option}' ({marks.name}) is "
            f"{marks.describe()}. They must match in all but channels."
        )
    return layer_of(layer)


def _outline(roi: ImagejRoi) -> tuple[int, ...]:
    return roi.roitype, roi.left, roi.top, roi.right, roi.bottom


def scribble_rois(request: Request) -> list[ImagejRoi]:
    """The user's own strokes: not the regions, nor the results of an earlier run beside them."""
    if "scribbles" not in request.marks:
        return []
    regions = {_outline(roi) for roi in request.marks.get("regions", ()) if is_area(roi)}
    rois = [roi for roi in request.marks["scribbles"] if _outline(roi) not in regions]
    if not rois:
        raise InputError("'scribbles' holds no ROI to learn from. Draw on each class.")
    drawn_by_user = [roi for roi in rois if "demarcate:" not in roi.props]
    return list(filter(button_of, drawn_by_user)) or drawn_by_user or rois


def _opaque(layout: BandedImage) -> tuple[Layer, ...]:
    alpha = layout.image.alpha
    return () if alpha is None else (layer_of(alpha[:, : layout.shape[1], 0]),)


def _unpadded(request: Request, layout: BandedImage) -> Layer | None:
    scribbles = None
    if "scribbles" in request.images:
        scribbles = _marks_layer(layout, request.images["scribbles"], "scribbles")
    elif "scribbles" in request.marks:
        scribbles = _Drawn(layout, [(roi, 1) for roi in scribble_rois(request)])
    return _find_padding(Bands(layout.pixels, _opaque(layout), scribbles))


def _find_padding(source: Bands) -> Layer | None:
    """Where there is no padding, if there is some anywhere.

    Padding is one dark colour that recurs exactly and ends sharply, in a picture that has noise.
    A camera's dark pixels scatter, and fluorescence fades into its background, so neither is
    mistaken for it. Nor is what was scribbled on.
    """
    read = [source.stored(window) for window in islice(source.tiles(_SIDE, scattered), _WINDOWS)]
    values = np.hstack([bands[:, ::2, ::2][:, usable[::2, ::2]] for bands, usable in read])
    if not values.size:
        return None
    brightest = values.max(axis=0).astype(float)
    dark = _DARK * float(np.percentile(brightest, 99))
    # The brightest band alone shows whether a colour recurs, and is quicker to count.
    levels, counts = np.unique(brightest, return_counts=True)
    if len(levels) < 16 or levels[0] > dark:
        return None
    level = levels[np.where(levels <= dark, counts, 0).argmax()]
    colour = np.median(values[:, brightest == level], axis=1)
    distance = np.abs(values - colour[:, None]).max(axis=0)
    exact = np.count_nonzero(distance == 0)
    if exact < len(distance) / 500 or exact < 0.8 * np.count_nonzero(distance <= dark):
        return None
    steps = np.hstack([_steps_out(bands, colour, dark / 4) for bands, _ in read])
    if len(steps) and np.median(steps) <= dark:
        return None

    def unpadded(window: Rectangle) -> np.ndarray:
        return ~(np.abs(source.values(window) - colour[:, None, None]) <= dark / 4).all(axis=0)

    if source.scribbles is not None:
        for window in source.tiles(_SIDE):
            marked = source.scribbles(window) != 0
            if marked.any() and not unpadded(window)[marked].all():
                return None
    return unpadded


def _steps_out(bands: np.ndarray, colour: np.ndarray, tolerance: float) -> np.ndarray:
    """How far from `colour` the pixels are that border on it."""
    distance = np.abs(bands - colour[:, None, None]).max(axis=0)
    return distance[binary_dilation(distance <= tolerance) & (distance > tolerance)]


def _inside(request: Request, layout: BandedImage) -> tuple[Layer, ...]:
    layers = [each for each in (*_opaque(layout), layout.unpadded) if each is not None]
    selection = request.selection
    # The scribble that was drawn last is usually still selected.
    scribbled = {_outline(roi) for roi in request.marks.get("scribbles", ())}
    if selection is not None and is_area(selection) and _outline(selection) not in scribbled:
        everywhere = BandedImage(Image(layout.image.pixels[:1, :1, :1]), bands=False)
        layers.append(_Drawn(everywhere, [(selection, 1)]))
    if "regions" in request.marks:
        areas = [(roi, 1) for roi in request.marks["regions"] if is_area(roi)]
        if not areas:
            raise InputError("'regions' holds no area ROI. Outline where to look, or leave it out.")
        layers.append(_Drawn(layout, areas))
    if "regions" in request.images:
        layers.append(_marks_layer(layout, request.images["regions"], "regions"))
    return tuple(layers)


def tissue_source(request: Request, layout: BandedImage, numbers: Sequence[int] | None) -> Bands:
    """The source. `numbers` are the classes of its `scribble_rois`; None ignores all scribbles."""
    scribbles = None
    if numbers is not None and "scribbles" in request.images:
        scribbles = _marks_layer(layout, request.images["scribbles"], "scribbles")
    elif numbers:
        scribbles = _Drawn(layout, list(zip(scribble_rois(request), numbers, strict=True)))
    return Bands(layout.pixels, _inside(request, layout), scribbles)
