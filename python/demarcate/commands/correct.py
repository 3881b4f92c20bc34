"""The correct command: change the objects that the user points out, and no others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.corrections import PROPERTY, Edit, decoded, read_edits, write_edits
from demarcate.commands.overlaid import ObjectRoi, by_object, is_object, outlines_of, own_properties
from demarcate.commands.overlaid_results import OverlayResults
from demarcate.commands.picking import Reach
from demarcate.commands.pieces import Piece, divide, ellipse_of, outline_rois, voxels_of
from demarcate.commands.relinking import Overlaid, trail_of
from demarcate.commands.remeasuring import DRAWINGS, remeasured
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.colours import label_colour, object_colour
from demarcate.io.outlines import Style
from demarcate.io.raster import is_area, roi_mask
from demarcate.io.rois import Place, place_of
from demarcate.options.correct import TRACK_ACTIONS, CorrectOptions
from demarcate.tracking.edits import Action, TrackEdit

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction(Outcome):
    """The outcome for all objects, and what changed. `backdrop` is the image as corrected."""

    removed: list[ImagejRoi]
    """Members of the request's overlay."""
    added: list[ImagejRoi]
    added_table: Callable[[], "pd.DataFrame"]

    @classmethod
    def of(
        cls,
        request: Request,
        image: Image,
        removed: list[ImagejRoi],
        added: list[ImagejRoi],
        notes: list[str] | None = None,
    ) -> "Correction":
        """`image` is the request's, after the change."""
        stale, fresh = remeasured(replace(request, image=image), removed, added)
        image = _Change(stale, fresh).made_in(image)
        results = OverlayResults(image, request.images.get("image"), request.channel or 0)
        drawn: dict[str, list[ImagejRoi]] = {}
        for roi in image.overlay:
            for key in own_properties(roi).keys() & DRAWINGS.keys():
                drawn.setdefault(DRAWINGS[key], []).append(roi)
        return cls(
            results.labels(),
            lambda: results.table(results.outlines),
            lambda: [outline.roi for outline in results.outlines],
            image,
            drawings={kind: rois.copy for kind, rois in drawn.items()},
            notes=notes or [],
            removed=removed + stale,
            added=added + fresh,
            added_table=lambda: results.table(outlines_of(added, image)),
        )


@dataclass
class _Change:
    removed: list[ImagejRoi] = field(default_factory=list)
    added: list[ImagejRoi] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    track: TrackEdit | None = None

    def made_in(self, image: Image) -> Image:
        gone = set(map(id, self.removed))
        return replace(image, overlay=[r for r in image.overlay if id(r) not in gone] + self.added)


def run(request: Request, options: CorrectOptions) -> Correction:
    """Apply one correction to the objects in the overlay of `request.image`."""
    image, edits = request.image, read_edits(request.image)
    if options.action == "next":
        raise InputError("The action 'next' moves about in ImageJ, and changes nothing.")
    if options.action == "undo":
        if not edits:
            raise InputError("There is no correction to undo.")
        edit = edits.pop()
        change = _undo(edit, image)
    else:
        relinks = options.action in TRACK_ACTIONS
        change = (
            _relink(request, options, edits)
            if relinks
            else _Editor(request, options, edits).change()
        )
        before, after = ([roi.tobytes() for roi in rois] for rois in (change.removed, change.added))
        edits.append(edit := Edit(before=before, after=after, track=change.track))
    if edit.track:
        _redraw_trails(change, image)

    image = change.made_in(image)
    image = replace(image, properties={**image.properties, PROPERTY: write_edits(edits, image)})
    return Correction.of(request, image, change.removed, change.added, change.notes)


def _highest_id(image: Image, edits: list[Edit]) -> int:
    """The ID of a deleted object stays free, for undo."""
    past = decoded([data for edit in edits for data in edit.before])
    return max((outline.id for outline in outlines_of([*image.overlay, *past], image)), default=0)


def _relink(request: Request, options: CorrectOptions, edits: list[Edit]) -> _Change:
    image, action, cells = request.image, cast(Action, options.action), options.ids(repeats=True)
    tracks = Overlaid(image)
    t, z = (
        _index("frame", options.frame, image.frames),
        _index("slice", options.slice, image.slices),
    )
    frame = options.slice if tracks.along_z else options.frame
    if not cells and (marked := tracks.marked(request.selection, t, z)):
        cells, frame = [cell for _, cell in marked], marked[-1][0]
    if action in ("link", "parent") and len(cells) != 2:
        raise InputError(
            f"'{action}' needs two cells. With the multi-point tool, click the earlier one in its "
            "frame and the later one in its own, or give both IDs in 'objects'."
        )
    if not cells or (action == "unlink" and len(cells) > 1):
        raise InputError(f"'{action}' needs one cell. Point at it, or give its ID in 'objects'.")
    edit, removed, added = tracks.edit(action, cells, frame, _highest_id(image, edits))
    return _Change(removed, added, track=edit)


def _redraw_trails(change: _Change, image: Image) -> None:
    """Add the trails of the changed cells to `change`, if the overlay shows trails."""
    cells = {outline.id for outline in outlines_of(change.removed + change.added, image)}
    if cells and any(map(trail_of, image.overlay)):
        change.removed += [roi for roi in image.overlay if trail_of(roi) in cells]
        if any(map(is_object, (changed := change.made_in(image)).overlay)):
            change.added += Overlaid(changed).trails(cells)


class _Editor:
    """Works out one split, merge, deletion or addition."""

    def __init__(self, request: Request, options: CorrectOptions, edits: list[Edit]) -> None:
        self.request, self.options, self.image = request, options, request.image
        self.everywhere = outlines_of(self.image.overlay, self.image)
        if not self.everywhere and options.action != "add":
            raise InputError(
                "This image's overlay has no objects. "
                "Run Split Touching Objects or Segment Cells on it first."
            )
        t = _index("frame", options.frame, self.image.frames)
        z = _index("slice", options.slice, self.image.slices)
        self.scene = Reach(self.image, self.everywhere, t, z, request.channel or 0)
        self.ndim = 2 if self.scene.planar else 3
        self.ellipses = [roi for roi in self.image.overlay if "ellipse" in own_properties(roi)]
        self.next_id = _highest_id(self.image, edits) + 1
        self.result = _Change()

    def change(self) -> _Change:
        actions = {"split": self._split, "merge": self._merge, "add": self._add}
        actions.get(self.options.action, self._delete)()
        return self.result

    def _targets(self) -> list[int]:
        ids = self.scene.named(self.options.ids()) or self.scene.selected(self.request.selection)
        if not ids:
            raise InputError(
                "No object is selected. Point at one, or mark it with a point, a line or an area."
            )
        return ids

    def _split(self) -> None:
        points = self.scene.points(self.request.selection)
        for label in self._targets():
            seeds = np.array(points[label]) if len(points.get(label, ())) > 1 else None
            count = self.options.count if seeds is None else len(seeds)
            largest, *others = divide(self._take(label), count, seeds, self.image, self.ndim)
            self._put(largest, label, label, count)
            for voxels in others:
                self._put(voxels, self._new_id(), label, count)

    def _merge(self) -> None:
        ids = self._targets()
        if len(ids) < 2:
            raise InputError("Merging needs two objects. Draw a line across them, or click each.")
        self._put(np.concatenate([self._take(label) for label in ids]), min(ids), min(ids), 1)

    def _delete(self) -> None:
        for label in self._targets():
            self._take(label)

    def _add(self) -> None:
        joined = self.scene.named(self.options.ids())
        if len(joined) > 1:
            raise InputError("A drawn area can join only one object. Give one ID in 'objects'.")
        voxels = np.concatenate([np.empty((0, 3), np.intp), *self._free_voxels()])
        if not len(voxels):
            raise InputError("The drawn area has no free pixels. Delete or split what is there.")
        if joined:
            self._put(np.concatenate([self._take(joined[0]), voxels]), joined[0], joined[0], 1)
        else:
            self._put(voxels, self._new_id(), None, 1)

    def _free_voxels(self) -> Iterator[np.ndarray]:
        """The drawn pixels that no object has."""
        drawn = self.request.marks.get("drawn")
        selection = self.request.selection
        areas = list(filter(is_area, drawn or ([selection] if selection else [])))
        if not areas:
            raise InputError("Outline the new object with an area tool first.")
        for roi in areas:
            z = place_of(roi, self.image).z if drawn and not self.scene.planar else None
            z = self.scene.z if z is None else z
            _index("drawn", z + 1, self.image.slices)
            marked = roi_mask(roi, self.image.pixels.shape)
            for outline in self.scene.under(marked, z):
                marked[outline.pixels] = False
            yield np.insert(np.argwhere(marked), 0, z, axis=1)

    def _new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def _take(self, label: int) -> np.ndarray:
        """Remove an object with its ellipse, and return its voxels."""
        parts = self.scene.objects[label]
        self.result.removed += [outline.roi for outline in parts]
        for roi in self.ellipses:
            t, z, _ = place_of(roi, self.image)
            here = (t or 0) == self.scene.t and (self.ndim == 3 or (z or 0) == self.scene.z)
            if here and own_properties(roi)["ellipse"] == str(label):
                self.result.removed.append(roi)
        return voxels_of(parts)

    def _put(self, voxels: np.ndarray, label: int, parent: int | None, count: int) -> None:
        piece, place = Piece.at(voxels), Place(self.scene.t, None, self.scene.c)
        style = self._style(label, parent, count)
        self.result.added += outline_rois(piece, label, style, place, self.image)
        if self.ellipses:
            self.result.added += ellipse_of(piece, label, self.ndim, place, self.image)

    def _style(self, label: int, parent: int | None, count: int) -> Style:
        inherited = {} if parent is None else self.scene.objects[parent][0].properties
        properties: dict[str, Any] = {
            key: inherited[key] for key in inherited if key not in ("demarcate", "id")
        }
        properties |= {"k": count, "confidence": 1.0}
        tracked = [outline for outline in self.everywhere if "frame" in outline.properties]
        if not tracked:
            return Style(str(label), object_colour(label, 1.0, self.ndim), properties)
        along_z = any(outline.frame != outline.t + 1 for outline in tracked)
        if label != parent:
            properties["parent"] = 0
            properties.pop("link_confidence", None)
        properties["frame"] = (self.scene.z if along_z else self.scene.t) + 1
        return Style(str(label), label_colour(label), properties)


def _index(option: str, number: int | None, size: int) -> int:
    if number is not None and number > size:
        raise InputError(f"Option '{option}' names plane {number}, but the image has {size}.")
    return (number or 1) - 1


def _undo(edit: Edit, image: Image) -> _Change:
    """Put back what `edit` removed, unless the objects have been found anew since."""
    present = by_object(outlines_of(image.overlay, image))
    made = by_object(outlines_of(decoded(edit.after), image))
    restored = outlines_of(decoded(edit.before), image)
    if not all(_same(parts, present.get(key, [])) for key, parts in made.items()) or any(
        outline.key in present and outline.key not in made for outline in restored
    ):
        return _Change(notes=["The correction is withdrawn. Run Track Cells again to see that."])
    removed = [outline.roi for key in made for outline in present[key]]
    drawn = {_ellipse_key(roi, image) for roi in decoded(edit.after)} - {None}
    removed += [roi for roi in image.overlay if _ellipse_key(roi, image) in drawn]
    return _Change(removed, decoded(edit.before))


def _same(ours: list[ObjectRoi], theirs: list[ObjectRoi]) -> bool:
    a, b = (np.unique(voxels_of(parts), axis=0) for parts in (ours, theirs))
    return np.array_equal(a, b)


def _ellipse_key(roi: ImagejRoi, image: Image) -> tuple[str, Place] | None:
    label = own_properties(roi).get("ellipse")
    return None if label is None else (label, place_of(roi, image))
