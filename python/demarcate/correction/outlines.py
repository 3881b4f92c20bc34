"""Split, merge, delete, add and paint objects. Each gives new ones, with the edit in their log."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import extent, widened
from demarcate.geometry.moments import as_volume
from demarcate.objects.edits import edited
from demarcate.objects.overlay import drawing_of
from demarcate.objects.store import Cell, Edit, Objects, Part
from demarcate.splitting.command import split_mask

_GRAZED = 0.3
"""An object of which a new cell covers less keeps all its pixels."""
_LEFT_OVER = 0.35
"""Of a new cell's size: a smaller rest of the object that it replaces is no cell."""
_CRUMB = 0.03
"""Of an object's size: a smaller piece that a line cuts off stays with its neighbour."""


def delete(objects: Objects, field: Field, ids: Sequence[int]) -> Objects:
    return edited(objects, Edit([objects.part(field).cell(label) for label in ids]))


def merge(objects: Objects, field: Field, ids: Sequence[int]) -> Objects:
    """The whole keeps the lowest ID."""
    if len(ids) < 2:
        raise InputError("Merging needs two objects. Draw a line across them, or click each.")
    cells = [objects.part(field).cell(label) for label in sorted(ids)]
    voxels = np.concatenate([cell.voxels for cell in cells])
    return edited(objects, Edit(cells, [made(objects, field, voxels, cells[0].id, cells[0])]))


def split(
    objects: Objects,
    field: Field,
    ids: Sequence[int],
    count: int,
    points: np.ndarray,
    line: np.ndarray | None = None,
) -> Objects:
    """Each object along `line`, or into one for each of several `points` in it, or into `count`.

    The largest piece keeps the ID. `points` and `line` are rows of z, y and x.
    """
    part, spacing = objects.part(field), objects.image.calibration.spacing(field.ndim)
    owners, pieces = labels_at(part, points), {}
    for cell in map(part.cell, ids):
        pieces[cell] = [] if line is None else cut(cell.voxels, line)
        if len(pieces[cell]) < 2:
            seeds = np.unique(points[owners == cell.id], axis=0)
            pieces[cell] = _divided(cell.voxels, count, seeds, part.box, spacing)
    return in_pieces(objects, pieces)


def in_pieces(objects: Objects, pieces: Mapping[Cell, Sequence[np.ndarray]]) -> Objects:
    """With these in place of each cell. The first keeps its ID."""
    free = itertools.count(objects.highest_id + 1)
    added = [
        made(objects, cell.field, voxels, next(free) if index else cell.id, cell, len(each))
        for cell, each in pieces.items()
        for index, voxels in enumerate(each)
    ]
    return edited(objects, Edit(list(pieces), added))


def cut(voxels: np.ndarray, line: np.ndarray) -> list[np.ndarray]:
    """The pieces, largest first. The line goes through all slices, and on to the object's edge."""
    pixels, path = (each[:, 1:] - voxels[:, 1:].min(axis=0) for each in (voxels, line))
    inside = np.zeros(pixels.max(axis=0) + 1, bool)
    inside[*pixels.T] = True

    def holds(points: np.ndarray) -> np.ndarray:
        near = ((points >= 0) & (points < inside.shape)).all(axis=1)
        return near & inside[*(points * near[:, None]).T]

    for tail in (path[:8][::-1], path[-8:]) if len(path) > 1 else ():
        step = (tail[-1] - tail[0]) / max(np.abs(tail[-1] - tail[0]).max(), 1)
        ray = np.rint(tail[-1] + np.outer(np.arange(max(inside.shape)), step)).astype(int)
        path = np.concatenate([path, ray[np.logical_and.accumulate(holds(ray))]])
    inside[*path[holds(path)].T] = False
    pieces = ndimage.label(inside)[0]
    pieces[np.bincount(pieces.ravel())[pieces] < _CRUMB * inside.sum()] = 0
    nearest = ndimage.distance_transform_edt(pieces == 0, return_indices=True)[1]
    return _by_size(voxels, pieces[*nearest][*pixels.T])


def add(objects: Objects, field: Field, voxels: np.ndarray, joined: int | None = None) -> Objects:
    """`voxels` become an object, in place of the one that they cover. `joined` gets free ones."""
    part = objects.part(field)
    owners = labels_at(part, voxels)
    if joined is None and len(voxels):
        return put_in(objects, part, voxels, int(np.bincount(owners).argmax()))
    if joined is None or owners.all():
        raise InputError("The drawn area has no free pixels. Delete or split what is there.")
    return paint(objects, field, voxels[owners == 0], part.cell(joined).id)


def paint(objects: Objects, field: Field, voxels: np.ndarray, label: int) -> Objects:
    """Give `voxels` to the object `label`, whoever had them, or with 0 to the background."""
    part, added = objects.part(field), []
    owners = labels_at(part, voxels)
    if (owners == label).all():
        raise InputError("That moves no outline. Go across the edge of an object.")
    removed = [part.cell(owner) for owner in sorted({*owners.tolist(), label} - {0})]
    for cell in removed:
        now = _without(cell.voxels, voxels)
        now = np.concatenate([now, voxels]) if cell.id == label else now
        added += [made(objects, field, now, cell.id, cell)] if len(now) else []
    return edited(objects, Edit(removed, added))


def put_in(objects: Objects, part: Part, voxels: np.ndarray, under: int) -> Objects:
    """A new cell takes its pixels from `under` and from others that it more than grazes.

    It replaces one of which no cell is left. Drawn in one slice, it replaces only that section.
    """
    owners, is_flat = labels_at(part, voxels), not np.ptp(voxels[:, 0])
    removed, rests, origin = list[Cell](), list[Cell](), None
    for label in sorted(set(owners.tolist()) - {0}, key=lambda label: (label != under, label)):
        cell, taken = part.cell(label), labels_at(part, voxels) == label
        apart = is_flat & (cell.voxels[:, 0] != voxels[0, 0])
        here, rest = cell.voxels[~apart], cell.voxels[apart]
        if label != under and taken.sum() < _GRAZED * len(here):
            voxels = voxels[~taken]
            continue
        removed.append(cell)
        if len(left := _largest_rest(here, voxels[taken])) >= _LEFT_OVER * len(voxels):
            rest = np.concatenate([rest, left])
        elif origin is None:
            origin, sections, rest = cell, rest, rest[:0]
        rests += [made(objects, part.field, rest, label, cell)] if len(rest) else []
    voxels = np.concatenate([voxels, sections]) if origin else voxels
    cell = made(
        objects, part.field, voxels, origin.id if origin else objects.highest_id + 1, origin
    )
    return edited(objects, Edit(removed, [*rests, cell]))


def _largest_rest(voxels: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The largest piece of what is left, unless it is only a rim around what was taken."""
    low = voxels.min(axis=0)
    left, gone = np.zeros((2, *(voxels.max(axis=0) - low + 1)), bool)
    left[*(voxels - low).T], gone[*(taken - low).T] = True, True
    width = max(round(np.sqrt(gone.sum(axis=(1, 2)).max()) / 5), 1)
    pieces, count = ndimage.label(ndimage.binary_opening(left & ~gone, np.ones((1, width, width))))
    if not count:
        return voxels[:0]
    rest = np.argwhere(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
    surrounds = gone[*np.rint(rest.mean(axis=0)).astype(int)]
    return voxels[:0] if surrounds and len(taken) >= _GRAZED * len(voxels) else rest + low


def _without(voxels: np.ndarray, others: np.ndarray) -> np.ndarray:
    shape = np.maximum(voxels.max(axis=0), others.max(axis=0)) + 1
    ours, theirs = (np.ravel_multi_index(tuple(each.T), shape) for each in (voxels, others))
    return voxels[~np.isin(ours, theirs)]


def labels_at(part: Part, voxels: np.ndarray) -> np.ndarray:
    """Of each row of z, y and x within the field."""
    if not len(voxels):
        return np.zeros(0, np.int32)
    box = _around(voxels)
    return as_volume(part.labels(box))[tuple((voxels - box[:, 0]).T)]


def _around(voxels: np.ndarray) -> np.ndarray:
    return np.column_stack([voxels.min(axis=0), voxels.max(axis=0) + 1])


def made(
    objects: Objects,
    field: Field,
    voxels: np.ndarray,
    label: int,
    origin: Cell | None = None,
    count: int = 1,
) -> Cell:
    """An object that the user vouches for. It stays in the clump and the track of its `origin`."""
    known: dict[str, Any] = {"id": label, "k": count, "confidence": 1.0}
    if objects.tracked:
        links = origin.known if origin and origin.id == label else {}
        known |= {"parent": links.get("parent", 0)}
        known |= {"link_confidence": links.get("link_confidence", np.nan)}
    elif origin and "clump" in origin.known:
        known["clump"] = origin.known["clump"]
    cell = Cell.at(field, known, voxels)
    drawing = replace(drawing_of(objects), corrected=True)
    return replace(cell, rois=drawing.cell(cell, bool(objects.shown.get("ellipses"))))


def _divided(
    voxels: np.ndarray, count: int, seeds: np.ndarray, whole: np.ndarray, spacing: tuple[float, ...]
) -> list[np.ndarray]:
    """The voxels of `count` pieces, or of one for each of several seeds, the largest first."""
    if len(seeds) < 2 and len(voxels) < count:
        raise InputError(f"An object of {len(voxels)} pixels cannot be split into {count}.")
    # A rim of background, except at the image's border, beyond which the cell may go on.
    box, ndim = widened(_around(voxels), 1, whole), len(spacing)
    mask, index = np.zeros(extent(box)[-ndim:], bool), tuple((voxels - box[:, 0]).T[-ndim:])
    mask[index] = True
    if len(seeds) < 2:
        owners = _by_count(mask, count, spacing)[index]
    else:
        local = (seeds - box[:, 0])[:, -ndim:]
        labels = split_mask(mask, spacing, seeds=local).labels
        seeded = labels[tuple(local.T)]
        owners = np.where(np.isin(labels[index], seeded), labels[index], seeded[0])
    return _by_size(voxels, owners)


def _by_size(voxels: np.ndarray, owners: np.ndarray) -> list[np.ndarray]:
    return sorted((voxels[owners == owner] for owner in np.unique(owners)), key=len, reverse=True)


def _by_count(mask: np.ndarray, count: int, spacing: tuple[float, ...]) -> np.ndarray:
    """An object that was merged from separate patches first falls apart into those."""
    patches = split_mask(mask, spacing, count=1).labels
    order = np.argsort(-np.bincount(patches.ravel())[1:], kind="stable")
    if len(order) >= count:
        return np.where(np.isin(patches, order[:count] + 1), patches, order[0] + 1)
    counts = [count - len(order) + 1 if patch == order[0] else 1 for patch in range(len(order))]
    return split_mask(mask, spacing, count=counts).labels
