"""What all of a run's images are measured with: stains' colours, a flat field and cut-offs."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.catalogue import Command
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import extent, middle, whole_box, window
from demarcate.core.image import Image, read_window
from demarcate.core.limits import LARGE_PIXELS
from demarcate.core.options import Decision
from demarcate.core.progress import listening
from demarcate.inputs.marks import Marks, selected_area
from demarcate.inputs.outlines import Outlines, in_every_frame
from demarcate.inputs.request import Request
from demarcate.io.rois import place_of
from demarcate.measuring.options import MeasuringOptions
from demarcate.measuring.positive import with_cutoffs
from demarcate.measuring.rows import rows_of
from demarcate.measuring.shading import FEWEST_FIELDS, FieldCells, as_text, estimated, flat_fielded
from demarcate.measuring.stains import colour_sample, estimate_stains
from demarcate.measuring.tables import measured
from demarcate.objects.measures import Measures
from demarcate.objects.store import Objects

_SAMPLE_PIXELS = 2**24
_KEPT_PIXELS = 2**26
"""Of the images whose objects are kept, so that they need not be found again."""
_EVENED = (
    "The cells are dimmer in the same places of every field, so a flat field was estimated from "
    "them for the markers. To do without, set 'shading' to none."
)


def decide_measures(
    command: Command,
    sample: Callable[[], Iterable[Request]],
    options: MeasuringOptions,
    inputs: int,
    found: dict[str, Objects],
) -> Decision:
    """`sample` opens some of the `inputs`. `found` gets, by name, objects that the run can use."""
    values: dict[str, Any] = {}
    measures = Measures(positive=options.positive, cutoff=options.cutoff, grades=options.grades)
    if options.stains is None:
        images = (request.backdrop for request in sample())
        if boxes := [colour_sample(image) for image in takewhile(lambda image: image.rgb, images)]:
            values["stains"] = estimate_stains(boxes, measures.asks_for_dab)
    markers = [marker for marker in measures.markers if not marker.is_dab]
    proposes = options.propose and any(marker.cutoff is None for marker in measures.markers)
    evens = inputs >= FEWEST_FIELDS and not (command.movie or options.flat_field or options.shading)
    if not (proposes or (evens and markers)):
        return Decision(values)
    off = {"propose": False, "by_region": None, "neighbours": None, "hot_spot": None}
    plain, fields, notes = options.model_copy(update=values | off), [], list[str]()
    room = 0 if command.movie else _KEPT_PIXELS
    for request in sample() if evens or any(m.cutoff is None for m in markers) else ():
        # A file that fails here does so again, with its message, when its turn comes.
        with suppress(InputError), listening(None):
            objects = command.result(looked_at := _affordable(request), plain)
            fields.append(_SampledField.of(objects, request))
            measures, room = objects.specimen.measures, room - request.image.pixels.size
            if looked_at is request and room >= 0 and not (request.images or request.marks):
                found[request.image.name] = objects
    if evens and (shading := _flat_field(fields, measures)):
        values["shading"], notes = shading, [_EVENED]
        fields = [each.evened(shading, measures) for each in fields]
    if proposes:
        blank = pd.DataFrame({marker.column: [] for marker in measures.markers} | {"control": []})
        cells = pd.concat([each.cells for each in fields] or [blank])
        measures, said = with_cutoffs(measures, cells, cells["control"].to_numpy())
        values |= {name: getattr(measures, name) for name in ("positive", "cutoff", "propose")}
        notes += said
    return Decision(values, notes)


class _SampledField(NamedTuple):
    cells: pd.DataFrame
    """With `y` and `x` in pixels, and whether each is of a negative `control`."""
    backgrounds: list[float]
    shape: tuple[int, ...] | None
    """Of its planes, if all of it was looked at."""

    @classmethod
    def of(cls, objects: Objects, request: Request) -> "_SampledField":
        table, pixel = measured(objects).objects, objects.image.calibration
        control = request.values.get("role") == "negative"
        cells = table.assign(y=table["y"] / pixel.y, x=table["x"] / pixel.x, control=control)
        backgrounds = [level.background for level in rows_of(objects)[0].baseline.levels]
        shape = objects.image.pixels.shape[-2:]
        is_whole = shape == request.image.pixels.shape[-2:] and not objects.image.rgb
        return cls(cells, backgrounds, shape if is_whole else None)

    def signal(self, column: str, channel: int) -> FieldCells:
        y, x, means = self.cells[["y", "x", column]].to_numpy(float).T
        return FieldCells(y, x, means - self.backgrounds[channel])

    def evened(self, shading: str, measures: Measures) -> "_SampledField":
        """As it will be measured with that flat field."""
        changes = {
            name: self.cells[name]
            + flat_fielded(shading, c, self.signal(name, c), self.shape or ())
            for name, c in measures.evened.items()
        }
        return self._replace(cells=self.cells.assign(**changes))


def _flat_field(fields: Sequence[_SampledField], measures: Measures) -> str | None:
    """Of the markers' channels, if the fields are of one size and share a trend."""
    shapes, trends = {each.shape for each in fields}, dict[int, list[float]]()
    if len(shapes) != 1 or (shape := shapes.pop()) is None:
        return None
    for column, channel in measures.evened.items():
        trends[channel] = estimated([each.signal(column, channel) for each in fields], shape)
    channels = [trends.get(c, []) for c in range(max(trends, default=0) + 1)]
    return as_text(shape, channels) if any(channels) else None


def _affordable(request: Request) -> Request:
    """The request or, if its image is huge, the middle of its ROIs in some of their frames."""
    image, cells = request.image, request.marks.get("objects", ())
    if image.pixels.size <= LARGE_PIXELS:
        return request
    within = selected_area(request)
    area = within or selected_area(Request(image, marks={"within": cells} if cells else {}))
    drawn_in = {place_of(roi, image).t for roi in request.marks.get("within", cells)}
    frames = [t for t in range(image.frames) if len(drawn_in) < 2 or drawn_in & {t, None}]
    depth = None if image.slices > 1 else 0
    fields = [Field(t, depth, 0) for t in frames[:: -(-len(frames) // 4)]]
    side = math.isqrt(_SAMPLE_PIXELS // len(fields) // min(image.slices, 64))
    whole = area.around(fields[0], sampled=True) if area else whole_box(image, fields[0])
    box = middle(whole, (64, side, side))

    def cropped(image: Image) -> Image:
        parts = [read_window(image.pixels, window(field, box, slice(None))) for field in fields]
        return replace(image, pixels=np.concatenate(parts), overlay=(), properties={})

    def painted(marks: Marks) -> Image:
        return Image(np.stack([marks(f, box).reshape(extent(box)) for f in fields])[:, :, None])

    images = {option: cropped(image) for option, image in request.images.items()}
    if within:
        images["within"] = painted(within)
    if cells:
        images["objects"] = painted(Outlines(image, "slices", in_every_frame(cells, image)).read)
    return Request(cropped(image), images)
