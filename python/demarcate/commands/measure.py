"""The measure command: take the objects that are there, and change none of them."""

from collections.abc import Container
from dataclasses import replace

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.objects import each_field, objects_outcome
from demarcate.commands.outlined import Outlined
from demarcate.commands.overlaid import is_object, own_properties
from demarcate.commands.overlaid_objects import OverlaidObjects
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, list_fields, with_calibration_of
from demarcate.io.raster import is_area
from demarcate.measuring.objects import Objects
from demarcate.objects.masks import is_mask, packed
from demarcate.options.measure import MeasureOptions
from demarcate.options.measuring import MeasuringOptions

Plane = tuple[int, int | None]
"""A frame and a slice, from 0."""


def run(request: Request, options: MeasureOptions) -> Outcome:
    """Measure the objects of the option `objects`, else of the overlay, else of the labels."""
    image, rois = request.image, request.marks.get("objects", request.image.overlay)
    if "objects" not in request.images and any(map(is_object, rois)):
        return of_overlay(replace(request, image=replace(image, overlay=rois)), options)
    source = with_calibration_of(image, request.images.get("image"))
    fields = list_fields(source, options.stack, [0])
    outlined = Outlined.named(request, "objects") or _own_objects(request, fields[0])
    if outlined.painted is not None:
        source = with_calibration_of(source, outlined.painted)
    measured = request.images.get("image", None if outlined.painted is image else image)

    def given(field: Field) -> Objects:
        channels = None if measured is None else field.channels(measured)
        return Objects.given(
            outlined.labels(field), source.calibration.spacing(field.ndim), channels
        )

    return objects_outcome(request, source, each_field(source, fields, given), options)


def of_overlay(
    request: Request, options: MeasuringOptions, only: Container[Plane] | None = None
) -> Outcome:
    """The results of the overlay's objects as they are now, with their own ROIs.

    `only` limits them to some planes, or volumes where z is None.
    """
    image = request.image
    overlaid = OverlaidObjects(image, request.images.get("image"), request.channel or 0)
    fields = overlaid.fields(getattr(options, "stack", "volume"))
    fields = [field for field in fields if only is None or field[:2] in only]
    found = each_field(overlaid.image, fields, overlaid.objects)
    rois = [outline.roi for outline in overlaid.outlines if overlaid.field_of(outline) in found]
    outcome = objects_outcome(request, overlaid.image, found, options, rois=rois)
    ellipses = [roi for roi in image.overlay if "ellipse" in own_properties(roi)]
    drawn = ellipses or "ellipses" in outcome.drawings
    drawings = {**outcome.drawings, **({"ellipses": lambda: ellipses} if drawn else {})}
    return replace(outcome, drawings=drawings, facts={"corrections": len(overlaid.edits)})


def _own_objects(request: Request, first: Field) -> Outlined:
    """The input itself if it is labels or a mask, or else the areas in its overlay."""
    image = request.image
    channels = first.channels(image)
    if is_mask(packed(channels) if image.rgb else channels[0]) and (
        image.rgb or len(channels) == 1
    ):
        return Outlined(image, painted=image)
    drawn = [roi for roi in image.overlay if is_area(roi) and not own_properties(roi)]
    if not drawn:
        raise InputError(
            "There are no objects to measure: the image is no label image, and its overlay has no "
            "outlines. Name ROIs or labels in 'objects', or find them with segment first."
        )
    return Outlined(image, drawn)
