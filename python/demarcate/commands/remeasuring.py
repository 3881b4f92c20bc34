"""Make what measuring has drawn follow a change of the overlay's objects."""

from contextlib import suppress

from roifile import ImagejRoi

from demarcate.commands.contract import Request
from demarcate.commands.measure import of_overlay
from demarcate.commands.measured import stored_options
from demarcate.commands.overlaid import outlines_of, own_properties
from demarcate.commands.picking import is_planar
from demarcate.core.errors import InputError
from demarcate.core.progress import listening
from demarcate.io.rois import place_of

DRAWINGS = {
    "ellipse": "ellipses",
    "track": "trails",
    "ring": "rings",
    "cell": "cells",
    "spot": "spots",
}
"""The property that marks a ROI as drawn beside an object, and the kind of result that it is."""
_MEASURED = ("ring", "cell", "spot")


def remeasured(
    request: Request, removed: list[ImagejRoi], added: list[ImagejRoi]
) -> tuple[list[ImagejRoi], list[ImagejRoi]]:
    """The ROIs to take from the overlay of the request's image, and those to put there.

    That image has just lost `removed` and gained `added`. Rings, cells and spots are drawn anew
    in the planes or volumes that changed, since neighbours share the space between them. New
    objects take the colour of positive or negative cells.
    """
    image, options = request.image, stored_options(request.image)
    changed = outlines_of([*removed, *added], image)
    planar = is_planar(outlines_of(image.overlay, image), image)
    planes = {(outline.t, outline.z if planar else None) for outline in changed}

    def is_here(roi: ImagejRoi) -> bool:
        t, z, _ = place_of(roi, image)
        return (t or 0, (z or 0) if planar else None) in planes

    stale = [r for r in image.overlay if own_properties(r).keys() & _MEASURED and is_here(r)]
    tracked = any("frame" in outline.properties for outline in changed)
    drawn = any(value is not None for value in (options.ring, options.cells, options.spots))
    if not planes or not (stale or ((drawn or options.positive) and not tracked)):
        return [], []
    # Without the intensities that were measured, nothing can take the place of the stale ones.
    with suppress(InputError), listening(None):
        outcome = of_overlay(request, options, planes)
        kinds = (DRAWINGS[key] for key in _MEASURED if DRAWINGS[key] in outcome.drawings)
        fresh = [roi for kind in kinds for roi in outcome.drawings[kind]()]
        colours = {own.key: own.roi.stroke_color for own in outlines_of(outcome.rois(), image)}
        for outline in outlines_of(added, image):
            outline.roi.stroke_color = colours[outline.key]
        return stale, fresh
    return stale, []
