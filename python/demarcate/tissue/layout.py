"""A request as the tissue algorithms read it: bands, the area to look in, and scribbles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, repeat

import numpy as np
from roifile import ImagejRoi
from scipy.ndimage import binary_dilation

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.core.limits import MAX_CHANNELS
from demarcate.inputs.marks import Drawn, Marks, areas_among, marked
from demarcate.inputs.request import Request, check_same_size
from demarcate.inputs.stacks import holds_bands
from demarcate.io.outlines import is_area
from demarcate.io.rois import is_among
from demarcate.tissue.legend import button_of
from demarcate.tissue.sample import scattered
from demarcate.tissue.source import Bands

_NOTE = "Black that was painted in, such as padding, has no class. To make it one, scribble on it."
_WINDOWS, _SIDE = 64, 96
_DARK = 1 / 6
"""Of the picture's bright level."""


def tissue_source(
    request: Request, stack: str, model_channels: int | None, numbers: Sequence[int] | None = None
) -> Bands:
    """`numbers` are the classes of the request's `scribble_rois`; None leaves all scribbles out."""
    image, in_slices = request.image, holds_bands(request, stack, model_channels)
    source = Bands(image if in_slices else _in_colour(image), in_slices, notes=tuple(image.notes))
    if source.channels > MAX_CHANNELS:
        raise InputError(
            f"The image has {source.channels} bands, and the limit is {MAX_CHANNELS}. Bin "
            "the bands or, if they are slices in depth, set 'stack' to slices."
        )
    marks = {option: _marks(source, request, option) for option in request.images}
    drawn = partial(Drawn.of, image, anywhere="zc" if in_slices else "c")
    if "scribbles" in request.marks:
        marks["scribbles"] = drawn(zip(scribble_rois(request), numbers or repeat(1), strict=False))
    if "regions" in request.marks:
        marks["regions"] = drawn(zip(areas_among(request.marks["regions"], "regions"), repeat(1)))
    if image.alpha is not None:
        source = replace(source, inside=(partial(marked, Image(image.alpha), image, "alpha"),))
    unpadded = _find_padding(replace(source, scribbles=marks.get("scribbles")))
    inside = [*source.inside, unpadded, marks.get("regions")]
    # The scribble that was drawn last is usually still selected.
    selection, scribbles = request.selection, request.marks.get("scribbles", ())
    if selection is not None and is_area(selection) and not is_among(selection, scribbles):
        inside.append(Drawn.of(image, [(selection, 1)], anywhere="tzc"))
    notes = [*source.notes, _NOTE] if unpadded else [*source.notes]
    if stack == "auto" and image.channels == 1 < image.slices:
        taken, other = ("spectral bands", "slices") if in_slices else ("depth", "bands")
        notes.append(f"The {image.slices} slices were taken as {taken}. If not, use stack={other}.")
    strokes = None if numbers is None else marks.get("scribbles")
    return replace(source, inside=(*filter(None, inside),), scribbles=strokes, notes=(*notes,))


def _in_colour(image: Image) -> Image:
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


def _marks(source: Bands, request: Request, option: str) -> Marks:
    """From a label image or a mask. A mark on any band is one on them all."""
    marks, image = request.images[option], source.image
    if marks.channels > 1 and not (marks.rgb and (marks.pixels == marks.pixels[:, :, :1]).all()):
        raise InputError(
            f"'{option}' ({marks.name}) has colours or channels. Give a grey image "
            "that is 0 where nothing is marked."
        )
    if source.in_slices:
        image = replace(image, pixels=image.pixels.swapaxes(1, 2))
        if marks.slices == source.channels:
            marks = replace(marks, pixels=marks.pixels.max(axis=1, keepdims=True))
    if option == "scribbles":  # those of one plane do not hold for the others, as a mask does
        check_same_size(image, marks, option)
    return partial(marked, marks, image, option)


def scribble_rois(request: Request) -> list[ImagejRoi]:
    """The user's own strokes: not the regions, nor the results of an earlier run beside them."""
    if "scribbles" not in request.marks:
        return []
    regions = list(filter(is_area, request.marks.get("regions", ())))
    rois = [roi for roi in request.marks["scribbles"] if not is_among(roi, regions)]
    if not rois:
        raise InputError("'scribbles' holds no ROI to learn from. Draw on each class.")
    drawn_by_user = [roi for roi in rois if "demarcate:" not in roi.props]
    return list(filter(button_of, drawn_by_user)) or drawn_by_user or rois


def _find_padding(source: Bands) -> Marks | None:
    """Where there is no padding, if there is some anywhere.

    Padding is one dark colour that recurs exactly and ends sharply, in a picture that has noise.
    A camera's dark pixels scatter, and fluorescence fades into its background, so neither is
    mistaken for it. Nor is what was scribbled on.
    """
    read = [source.stored(*window) for window in islice(source.tiles(_SIDE, scattered), _WINDOWS)]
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

    def unpadded(field: Field, box: np.ndarray) -> np.ndarray:
        return ~(np.abs(source.values(field, box) - colour[:, None, None]) <= dark / 4).all(axis=0)

    if source.scribbles is not None:
        for window in source.tiles(_SIDE):
            marked = source.scribbles(*window) != 0
            if marked.any() and not unpadded(*window)[marked].all():
                return None
    return unpadded


def _steps_out(bands: np.ndarray, colour: np.ndarray, tolerance: float) -> np.ndarray:
    """How far from `colour` the pixels are that border on it."""
    distance = np.abs(bands - colour[:, None, None]).max(axis=0)
    return distance[binary_dilation(distance <= tolerance) & (distance > tolerance)]
