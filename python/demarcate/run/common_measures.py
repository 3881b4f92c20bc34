"""What all the images of a run are measured with: the stains' colours, and the cut-offs."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import box_of
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.core.options import Decision
from demarcate.core.progress import listening
from demarcate.core.windows import read_window
from demarcate.inputs.marks import DrawnArea
from demarcate.inputs.outlines import Outlines
from demarcate.inputs.request import Request
from demarcate.measuring.levels import sample_boxes
from demarcate.measuring.options import MeasuringOptions
from demarcate.objects.measures import Measures

_SAMPLE_PIXELS = 2**24


def decide_measures(
    command: Command, sample: Callable[[], Iterable[Request]], options: MeasuringOptions
) -> Decision:
    """`sample` opens some inputs, spread over the run."""
    values: dict[str, Any] = {}
    if options.stains is None:
        images = (request.backdrop for request in sample())
        if boxes := [_boxes(image) for image in takewhile(lambda image: image.rgb, images)]:
            from demarcate.measuring.stains import estimate_stains

            values["stains"] = estimate_stains(boxes)
    given = Measures(positive=options.positive, cutoff=options.cutoff, grades=options.grades)
    lacking = [marker for marker in given.markers if marker.cutoff is None]
    if not (lacking and options.propose):
        return Decision(values)
    import pandas as pd

    from demarcate.measuring.positive import with_cutoffs
    from demarcate.measuring.tables import measured

    off = {"propose": False, "by_region": None, "neighbours": None, "hot_spot": None}
    plain, tables, measures = options.model_copy(update=values | off), [], given
    for request in () if all(marker.column.endswith("_dab") for marker in lacking) else sample():
        # A file that fails here does so again, with its message, when its turn comes.
        with suppress(InputError), listening(None):
            found = measured(command.result(_affordable(request), plain))
            tables.append(found.objects.assign(control=request.values.get("role") == "negative"))
            measures = found.measures
    blank = pd.DataFrame({marker.column: [] for marker in given.markers} | {"control": []})
    cells = pd.concat(tables or [blank])
    measures, notes = with_cutoffs(measures, cells, cells["control"].to_numpy())
    values |= {name: getattr(measures, name) for name in ("positive", "cutoff", "propose")}
    return Decision(values, notes)


def _boxes(image: Image) -> tuple[list[np.ndarray], list[int]]:
    field = Field(0, None if image.slices > 1 else 0, 0)
    shape = [side.stop for side in field.whole(image)]
    return [field.channels(image, box) for box in sample_boxes(shape)], shape


def _affordable(request: Request) -> Request:
    """The request or, if its image is huge, the middle of some of its frames or of its ROIs."""
    if request.image.pixels.size <= LARGE_PIXELS:
        return request
    frames, depth, _, height, width = request.image.pixels.shape
    chosen = np.unique(np.linspace(0, frames - 1, 4).astype(int)).tolist()
    side = int(np.sqrt(_SAMPLE_PIXELS / len(chosen) / min(depth, 64)))
    middle, rois = [depth, height, width], request.marks.get("within", request.marks.get("objects"))
    if rois is not None:
        area = DrawnArea(rois, (height, width))
        middle[1:] = (each.start + each.stop for each in area.largest)
    z, y, x = (
        slice(max(twice - most, 0) // 2, min((twice + most) // 2, n))
        for twice, most, n in zip(middle, (64, side, side), (depth, height, width), strict=True)
    )

    def cropped(image: Image) -> Image:
        parts = [read_window(image.pixels, (slice(t, t + 1), z, slice(None), y, x)) for t in chosen]
        return replace(image, pixels=np.concatenate(parts), overlay=(), properties={})

    images = {option: cropped(image) for option, image in request.images.items()}
    if "within" in request.marks:
        images["within"] = Image(area[y, x][None, None, None])
    elif rois is not None and frames * depth == 1:
        labels = Outlines(request.image, "slices", rois).read(Field(0, 0, 0), box_of((y, x)))
        images["objects"] = Image(labels[None, None, None])
    return Request(cropped(request.image), images)
