"""Change objects, and take a change back."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import shape_of
from demarcate.geometry.moments import as_volume
from demarcate.objects.labels import DenseLabels, Labels, numbered_from_one
from demarcate.objects.store import Cell, Edit, Known, Objects, Part

_WITHDRAWN = "The correction is withdrawn. Run Track Cells again to see that."


@dataclass(frozen=True, eq=False)
class Patched:
    """Other labels, with each of these cells painted over them in turn with a value."""

    labels: Labels
    patches: tuple[tuple[Cell, int], ...]

    def __call__(self, box: np.ndarray) -> np.ndarray:
        labels = self.labels(box).copy()
        for cell, value in self.patches:
            inside = ((cell.voxels >= box[:, 0]) & (cell.voxels < box[:, 1])).all(axis=1)
            as_volume(labels)[tuple((cell.voxels[inside] - box[:, 0]).T)] = value
        return labels


def edited(objects: Objects, edit: Edit) -> Objects:
    """With `edit` made, and in the log."""
    return changed(objects, edit, edits=(*objects.edits, edit))


def changed(objects: Objects, edit: Edit, **changes: object) -> Objects:
    """Only the parts that it touches are new, and so measured again."""
    fields = {cell.field for cell in (*edit.removed, *edit.added)}
    parts = [_changed(part, edit) if part.field in fields else part for part in objects.parts]
    return objects.with_parts(parts, **changes)


def _changed(part: Part, edit: Edit) -> Part:
    removed, added = ([c for c in cells if c.field == part.field] for cells in edit[:2])
    stays = ~np.isin(part.ids, [cell.id for cell in removed])
    known = with_rows({name: values[stays] for name, values in part.known.items()}, added)
    patches = (*((cell, 0) for cell in removed), *((cell, cell.id) for cell in added))
    under = part.labels if isinstance(part.labels, Patched) else Patched(part.labels, ())
    rois = {label: part.rois[label] for label in part.ids[stays].tolist() if label in part.rois}
    rois |= {cell.id: cell.rois for cell in added if cell.rois}
    return Part(part.field, part.box, known, Patched(under.labels, under.patches + patches), rois)


def repainted(part: Part, volume: np.ndarray) -> Part:
    """With these labels in its box. Nothing is known of an object whose ID is new."""
    labels = volume if part.field.ndim == 3 else volume[0]
    if np.array_equal(labels, part.labels(part.box)):
        return part
    ids = numbered_from_one(labels)[0]
    known = {name: values[np.isin(part.ids, ids)] for name, values in part.known.items()}
    new = [Cell.at(part.field, {"id": n}, np.zeros((0, 3))) for n in np.setdiff1d(ids, part.ids)]
    return Part(part.field, part.box, with_rows(known, new), DenseLabels(labels.copy()))


def with_rows(known: Known, cells: Sequence[Cell]) -> Known:
    """With a row for each of `cells`, in the order of the IDs."""
    if not cells:
        return known
    columns = {}
    for name, values in known.items():
        unknown = np.full(values.shape[1:], np.nan)
        columns[name] = np.concatenate([values, [cell.known.get(name, unknown) for cell in cells]])
    order = np.argsort(columns["id"])
    return {name: values[order] for name, values in columns.items()}


def undone(objects: Objects) -> tuple[Objects, Edit]:
    """Without the last edit, and the change that this was.

    If the objects were tracked anew since, the edit only leaves the log.
    """
    if not objects.edits:
        raise InputError("There is no correction to undo.")
    *earlier, (removed, added, _) = objects.edits
    if (change := _as_now(objects, added, removed)) is None:
        notes = (*objects.notes, _WITHDRAWN)
        return objects.with_parts(objects.parts, edits=earlier, notes=notes), Edit()
    return changed(objects, change, edits=earlier), change


def redone(objects: Objects, edit: Edit | None) -> tuple[Objects, Edit]:
    """With an edit that was undone made again, and the change that this was."""
    if edit is None or (change := _as_now(objects, edit.removed, edit.added)) is None:
        raise InputError("There is no correction to redo.")
    return changed(objects, change, edits=(*objects.edits, edit)), change


def _as_now(objects: Objects, going: Sequence[Cell], coming: Sequence[Cell]) -> Edit | None:
    """The exchange of these cells, unless the objects have changed too much for it."""
    now = _present(objects, going)
    taken = {cell.key for cell in _present(objects, coming)} - {cell.key for cell in going}
    fits = not taken and len(now) == len(going) and all(map(_same, now, going))
    return Edit(now, coming) if fits else None


def _present(objects: Objects, cells: Iterable[Cell]) -> list[Cell]:
    """Those that now have the field and the ID of any of `cells`."""
    found = []
    for cell in cells:
        with suppress(InputError, KeyError):
            found.append(objects.part(cell.field).cell(cell.id))
    return found


def _same(ours: Cell, theirs: Cell) -> bool:
    return np.array_equal(np.unique(ours.voxels, axis=0), np.unique(theirs.voxels, axis=0))


def corrected_keys(objects: Objects) -> set[tuple[Field, int]]:
    """Of the objects whose outlines the user has made."""
    return {cell.key for edit in objects.edits if edit.track is None for cell in edit.added}


def corrected_fields(objects: Objects) -> dict[Field, tuple[np.ndarray, np.ndarray]]:
    """What the user has settled: within each field's region, its labels are the truth.

    Those have a number for each object, which is no ID, and 0 where one was deleted.
    """
    fields: dict[Field, tuple[np.ndarray, np.ndarray]] = {}
    number = 0
    for edit in (edit for edit in objects.edits if edit.track is None):
        values = [0] * len(edit.removed) + [*range(number + 1, number + 1 + len(edit.added))]
        number += len(edit.added)
        for cell, value in zip((*edit.removed, *edit.added), values, strict=True):
            if cell.field not in fields:
                shape = shape_of(objects.image, cell.field)
                fields[cell.field] = np.zeros(shape, bool), np.zeros(shape, np.int32)
            region, labels = fields[cell.field]
            index = tuple(cell.voxels.T[-region.ndim :])
            region[index], labels[index] = True, value
    return fields
