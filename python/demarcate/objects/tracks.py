"""Tracked objects: their links, and edits of those."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from demarcate.core.errors import InputError
from demarcate.objects.labels import Renumbered
from demarcate.objects.link_edits import Action, LinkEditor, TrackEdit, inner_pixel
from demarcate.objects.links import Links
from demarcate.objects.store import Cell, Edit, Objects, Part


def parents_of(objects: Objects) -> dict[int, int]:
    """The mother of each track that began with a division."""
    ids, parents = _column(objects, "id"), _column(objects, "parent")
    return dict(zip(ids[parents > 0].tolist(), parents[parents > 0].tolist(), strict=True))


def _column(objects: Objects, name: str) -> np.ndarray:
    return np.concatenate([part.known[name] for part in objects.parts]).astype(np.int64)


def check_tracked(objects: Objects) -> None:
    if not objects.tracked:
        raise InputError("This image's overlay has no tracks. Run Track Cells on it first.")


def editor_of(objects: Objects, first_frame: int = 0) -> LinkEditor:
    """Its rows are the objects of all frames in order. Messages count from `first_frame`."""
    ids, links = _column(objects, "id"), Links.none([len(part.ids) for part in objects.parts])
    last: dict[int, int] = {}
    rows = zip(ids.tolist(), _column(objects, "parent").tolist(), links.time.tolist(), strict=True)
    for row, (cell, parent, t) in enumerate(rows):
        earlier = last.get(cell, last.get(parent))
        if earlier is not None and earlier < links.starts[t]:
            links.previous[row], links.born[row] = earlier, cell not in last
        last[cell] = row
    stated = np.concatenate([part.known["link_confidence"] for part in objects.parts])
    links.confidence[links.previous >= 0] = np.nan_to_num(stated, nan=1)[links.previous >= 0]
    editor = LinkEditor(links, ids, first_frame)
    editor.highest = objects.highest_id
    return editor


def with_links(objects: Objects, links: Links, ids: np.ndarray) -> Objects:
    """With these links, and this track for each row. One whose track is 0 is dropped."""
    mothers = np.zeros(ids.max(initial=0) + 1, np.int64)
    mothers[ids[links.born]] = ids[links.previous[links.born]]
    columns = {"id": ids.astype(np.int64), "parent": mothers[ids]}
    columns["link_confidence"] = np.where(ids[links.previous] > 0, links.confidence, np.nan)
    parts = []
    for part, start, stop in zip(objects.parts, links.starts[:-1], links.starts[1:], strict=True):
        new = {name: values[start:stop] for name, values in columns.items()}
        same = _unchanged(part, new)
        order = np.argsort(new["id"])[np.count_nonzero(new["id"] == 0) :]
        known = {name: values[order] for name, values in {**part.known, **new}.items()}
        rois = {label: part.rois[label] for label in part.ids[same].tolist() if label in part.rois}
        labels = Renumbered.of(part.labels, part.ids, new["id"])
        unchanged = objects.tracked and same.all()
        parts.append(part if unchanged else Part(part.field, part.box, known, labels, rois))
    return objects.with_parts(parts, tracked=True)


def _unchanged(part: Part, new: dict[str, np.ndarray]) -> np.ndarray:
    unknown = np.full(len(part.ids), -1)
    pairs = ((part.known.get(name, unknown), values) for name, values in new.items())
    return np.all([(a == b) | (np.isnan(a) & np.isnan(b)) for a, b in pairs], axis=0)


def edit_tracks(
    objects: Objects, action: Action, cells: list[int], frame: int | None, first_frame: int = 0
) -> Objects:
    """Make one edit of the tracks `cells`, and log it. `frame` counts from 0."""
    editor = editor_of(objects, first_frame)
    rows = editor.choose(action, cells, frame)
    pixels = (
        (cell.field.t, *inner_pixel(cell.voxels[:, -objects.ndim :]))
        for cell in _cells(objects, editor, rows)
    )
    return _applied(objects, editor, rows, TrackEdit(action=action, objects=tuple(pixels)))


def _cells(objects: Objects, editor: LinkEditor, rows: Iterable[int]) -> list[Cell]:
    return [objects.parts[editor.time[row]].cell(int(editor.ids[row])) for row in rows]


def _applied(objects: Objects, editor: LinkEditor, rows: list[int], edit: TrackEdit) -> Objects:
    editor.apply(edit.action, rows)
    result, removed, added = with_links(objects, editor.links, editor.ids), [], []
    for before, after, start in zip(objects.parts, result.parts, editor.links.starts, strict=False):
        if after is before:
            continue
        ids = editor.ids[start : start + len(before.ids)]
        places = np.searchsorted(after.ids, ids)
        new = {
            name: np.append(after.known[name], 0)[places] for name in ("parent", "link_confidence")
        }
        for row in np.flatnonzero(~_unchanged(before, new | {"id": ids})).tolist():
            removed.append(cell := before.cell(int(before.ids[row])))
            if ids[row]:
                added.append(replace(after.cell(int(ids[row])), find=cell.find))
    return result.with_parts(result.parts, edits=(*objects.edits, Edit(removed, added, edit)))


def replayed(objects: Objects, edits: Sequence[Edit]) -> Objects:
    """Make again the edits of links of an earlier tracking. Those of outlines are only logged."""
    skipped = 0
    for edit in edits:
        try:
            if edit.track is not None:
                objects = _replayed(objects, edit.track)
                continue
        except InputError:
            skipped += 1
        objects = objects.with_parts(objects.parts, edits=(*objects.edits, edit))
    note = f"{skipped} edit(s) of tracks no longer fit the cells found, and were left out."
    return objects.with_parts(objects.parts, notes=(*objects.notes, note)) if skipped else objects


def _replayed(objects: Objects, edit: TrackEdit) -> Objects:
    editor, rows = editor_of(objects), []
    for t, *pixel in edit.objects:
        if len(pixel) == objects.ndim and t < len(objects.parts):
            part, box = objects.parts[t], np.add.outer((0, *pixel)[-3:], (0, 1))
            if (box[:, 1] <= part.box[:, 1]).all() and (label := part.labels(box).item()):
                rows.append(int(editor.links.starts[t] + np.searchsorted(part.ids, label)))
    if not rows or (len(rows) < len(edit.objects) and edit.action != "delete-track"):
        raise InputError("The object is gone.")
    return _applied(objects, editor, rows, edit)


def without_short_tracks(objects: Objects, frames: int) -> Objects:
    if frames == 1:
        return objects
    editor = editor_of(objects)
    long = np.bincount(editor.ids)[editor.ids] >= frames
    return with_links(objects, editor.links, editor.ids * long)
