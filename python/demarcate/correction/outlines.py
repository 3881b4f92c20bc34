"""Split, merge, delete and add objects. Each gives new objects, with the edit in their log."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import extent, widened
from demarcate.geometry.moments import as_volume
from demarcate.objects.edits import edited
from demarcate.objects.store import Cell, Edit, Objects, Part
from demarcate.splitting.command import split_mask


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
    objects: Objects, field: Field, ids: Sequence[int], count: int, points: np.ndarray
) -> Objects:
    """Each object into `count` or, if two or more of `points` lie in it, into one for each.

    The largest piece keeps the ID. `points` are rows of z, y and x.
    """
    part, highest = objects.part(field), objects.highest_id
    owners, removed, added = labels_at(part, points), [part.cell(label) for label in ids], []
    spacing = objects.image.calibration.spacing(field.ndim)
    for cell in removed:
        seeds = np.unique(points[owners == cell.id], axis=0)
        largest, *others = _divided(cell.voxels, count, seeds, part.box, spacing)
        labels = [cell.id, *range(highest + 1, highest + 1 + len(others))]
        pieces = zip((largest, *others), labels, strict=True)
        added += [made(objects, field, *piece, cell, len(labels)) for piece in pieces]
        highest += len(others)
    return edited(objects, Edit(removed, added))


def add(objects: Objects, field: Field, voxels: np.ndarray, joined: int | None = None) -> Objects:
    """Those of `voxels` that no object has become a new one, or go to the object `joined`."""
    part = objects.part(field)
    earlier = None if joined is None else part.cell(joined)
    if not len(free := voxels[labels_at(part, voxels) == 0]):
        raise InputError("The drawn area has no free pixels. Delete or split what is there.")
    if earlier is None:
        return edited(objects, Edit((), [made(objects, field, free, objects.highest_id + 1)]))
    whole = np.concatenate([earlier.voxels, free])
    return edited(objects, Edit([earlier], [made(objects, field, whole, earlier.id, earlier)]))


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
    return Cell.at(field, known, voxels)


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
    return sorted((voxels[owners == owner] for owner in np.unique(owners)), key=len, reverse=True)


def _by_count(mask: np.ndarray, count: int, spacing: tuple[float, ...]) -> np.ndarray:
    """An object that was merged from separate patches first falls apart into those."""
    patches = split_mask(mask, spacing, count=1).labels
    order = np.argsort(-np.bincount(patches.ravel())[1:], kind="stable")
    if len(order) >= count:
        return np.where(np.isin(patches, order[:count] + 1), patches, order[0] + 1)
    counts = [count - len(order) + 1 if patch == order[0] else 1 for patch in range(len(order))]
    return split_mask(mask, spacing, count=counts).labels
