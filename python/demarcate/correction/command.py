"""The correct command: change the objects that the user points out, and no others."""

from collections import Counter
from typing import cast

import numpy as np

from demarcate.core.errors import InputError
from demarcate.correction import outlines
from demarcate.correction.clicking import clicked
from demarcate.correction.options import TRACK_ACTIONS, CorrectOptions
from demarcate.correction.picking import Plane, marked_cells
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_area
from demarcate.io.rois import place_of
from demarcate.objects.edits import redone, undone
from demarcate.objects.link_edits import Action
from demarcate.objects.overlay import read_objects, undone_edit
from demarcate.objects.store import Edit, Objects
from demarcate.objects.tracks import check_tracked, edit_tracks

_CROSSED = 0.15
"""A drag between two objects that cuts less than this share off a third only passes it."""


def run(request: Request, options: CorrectOptions, chunks: None = None) -> Objects:
    """Apply one correction to the objects in the overlay of `request.image`."""
    return corrected(read_objects(request), request, options)[0]


def corrected(objects: Objects, request: Request, options: CorrectOptions) -> tuple[Objects, Edit]:
    """The objects after the correction, and what changed."""
    if options.action == "next":
        raise InputError("The action 'next' moves about in ImageJ, and changes nothing.")
    if options.action == "undo":
        return undone(objects)
    if options.action == "redo":
        return redone(objects, undone_edit(objects, request.image))
    if options.action != "add" and not any(len(part.ids) for part in objects.parts):
        raise InputError(
            "This image's overlay has no objects. "
            "Run Split Touching Objects or Segment Cells on it first."
        )
    plane = Plane.numbered(objects, options.frame, options.slice, request.channel or 0)
    special = {"add": _add, "line": _cut_or_merge, "brush": _paint, "erase": _paint}
    correct = _relink if options.action in TRACK_ACTIONS else special.get(options.action, _redraw)
    result = correct(plane, request, options)
    return result, result.edits[-1]


def _redraw(plane: Plane, request: Request, options: CorrectOptions) -> Objects:
    if not (ids := options.ids() or plane.selected(request.selection)):
        raise InputError(
            "No object is selected. Point at one, or mark it with a point, a line or an area."
        )
    if options.action == "split":
        points = plane.points(request.selection)
        line = plane.line(request.selection) if options.count == 2 else None
        return outlines.split(plane.objects, plane.field, ids, options.count, points, line)
    change = outlines.merge if options.action == "merge" else outlines.delete
    return change(plane.objects, plane.field, ids)


def _cut_or_merge(plane: Plane, request: Request, options: CorrectOptions) -> Objects:
    """Among touching cells, a cut too begins in one and ends in another. So crossing decides."""
    line = plane.line(request.selection)
    if line is None or not (owners := outlines.labels_at(plane.part, line)).any():
        raise InputError("Draw a line through an object, or from one object to another.")
    ends = {int(owners[0]), int(owners[-1])}
    cells = [plane.part.cell(n) for n, _ in Counter(owners[owners > 0].tolist()).most_common()]
    pieces = {cell: outlines.cut(cell.voxels, line) for cell in cells}
    shares = {cell: 1 - len(pieces[cell][0]) / len(cell.voxels) for cell in cells}
    crossed = [cell for cell in cells if shares[cell] >= _CROSSED and cell.id not in ends]
    if not crossed and len(ends - {0}) == 2:
        return outlines.merge(plane.objects, plane.field, list(ends))
    if not (divided := crossed or [cell for cell in cells if shares[cell]]):
        raise InputError("The line only grazes an object. Draw it right through.")
    return outlines.in_pieces(plane.objects, {divided[0]: pieces[divided[0]]})


def _paint(plane: Plane, request: Request, options: CorrectOptions) -> Objects:
    if (selection := request.selection) is None:
        raise InputError(f"'{options.action}' needs a selection: an area or a wide line.")
    ids = [0]
    if options.action == "brush":
        line = plane.line(selection)
        along = [] if line is None else list(filter(None, outlines.labels_at(plane.part, line)))
        if not (ids := options.ids() or along or plane.selected(selection)):
            raise InputError("The brush enlarges an object. Start inside one.")
    return outlines.paint(plane.objects, plane.field, plane.voxels(selection), int(ids[0]))


def _add(plane: Plane, request: Request, options: CorrectOptions) -> Objects:
    image, drawn = plane.objects.image, request.marks.get("drawn")
    if len(joined := options.ids()) > 1:
        raise InputError("A drawn area can join only one object. Give one ID in 'objects'.")
    if not (drawn or joined) and len(points := plane.points(request.selection)) == 1:
        return clicked(plane.objects, plane.field, points[0])
    areas = list(filter(is_area, drawn or ([request.selection] if request.selection else [])))
    if not areas:
        raise InputError("Mark the new object with one point, or outline it with an area tool.")
    depths = [place_of(roi, image).z if drawn else None for roi in areas]
    if (deepest := max(z or 0 for z in depths)) >= image.slices:
        raise InputError(
            f"Option 'drawn' names plane {deepest + 1}, but the image has {image.slices}."
        )
    voxels = np.concatenate([plane.voxels(*area) for area in zip(areas, depths, strict=True)])
    return outlines.add(plane.objects, plane.field, np.unique(voxels, axis=0), *joined)


def _relink(plane: Plane, request: Request, options: CorrectOptions) -> Objects:
    check_tracked(plane.objects)
    action, cells = cast(Action, options.action), options.ids(repeats=True)
    named = options.slice if plane.objects.image.time_as_slices else options.frame
    frame = None if named is None else plane.t
    if not cells and (marked := marked_cells(plane, request.selection)):
        cells, frame = [cell for _, cell in marked], marked[-1][0]
    if action in ("link", "parent") and len(cells) != 2:
        raise InputError(
            f"'{action}' needs two cells. With the multi-point tool, click the earlier one in its "
            "frame and the later one in its own, or give both IDs in 'objects'."
        )
    if not cells or (action == "unlink" and len(cells) > 1):
        raise InputError(f"'{action}' needs one cell. Point at it, or give its ID in 'objects'.")
    return edit_tracks(plane.objects, action, cells, frame, first_frame=1)
