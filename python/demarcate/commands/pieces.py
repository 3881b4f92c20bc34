"""Objects as lists of voxels, to be divided, outlined and measured apart from their image."""

from typing import NamedTuple

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.overlaid import ObjectRoi
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import Style, label_roi, outlines
from demarcate.io.rois import Place, position_fields
from demarcate.objects.moments import moments
from demarcate.pipeline.arrays import split_array


class Piece(NamedTuple):
    """One object in its box, with axes Z, Y, X."""

    inside: np.ndarray
    corner: np.ndarray

    @classmethod
    def at(cls, voxels: np.ndarray) -> "Piece":
        """From (n, 3) indices."""
        corner = voxels.min(axis=0)
        inside = np.zeros(voxels.max(axis=0) - corner + 1, bool)
        inside[tuple((voxels - corner).T)] = True
        return cls(inside, corner)

    def view(self, ndim: int) -> np.ndarray:
        return self.inside if ndim == 3 else self.inside[0]


def voxels_of(parts: list[ObjectRoi]) -> np.ndarray:
    """The (n, 3) indices of the outlines' pixels."""
    planes = [np.column_stack([np.full_like(o.pixels[0], o.z), *o.pixels]) for o in parts]
    return np.concatenate([np.empty((0, 3), np.intp), *planes])


def divide(
    voxels: np.ndarray, count: int, seeds: np.ndarray | None, image: Image, ndim: int
) -> list[np.ndarray]:
    """The voxels of `count` parts, or of one for each seed, the largest first."""
    if len(voxels) < count:
        raise InputError(f"An object of {len(voxels)} pixels cannot be split into {count}.")
    # A rim of background, except at the image's border, beyond which the cell may go on.
    corner = np.maximum(voxels.min(axis=0) - 1, 0)
    end = np.minimum(voxels.max(axis=0) + 2, (image.slices, *image.pixels.shape[-2:]))
    mask = np.zeros((end - corner)[-ndim:], bool)
    index = tuple((voxels - corner).T[-ndim:])
    mask[index] = True
    spacing = image.calibration.spacing(ndim)
    if seeds is None:
        owners = _by_count(mask, count, spacing)[index]
    else:
        local = (seeds - corner)[:, -ndim:]
        labels = split_array(mask, spacing, seeds=local).labels
        seeded = labels[tuple(local.T)]
        owners = np.where(np.isin(labels[index], seeded), labels[index], seeded[0])
    return sorted((voxels[owners == owner] for owner in np.unique(owners)), key=len, reverse=True)


def _by_count(mask: np.ndarray, count: int, spacing: tuple[float, ...]) -> np.ndarray:
    """An object that was merged from separate patches first falls apart into those."""
    patches = split_array(mask, spacing, count=1).labels
    order = np.argsort(-np.bincount(patches.ravel())[1:], kind="stable")
    if len(order) >= count:
        return np.where(np.isin(patches, order[:count] + 1), patches, order[0] + 1)
    counts = [count - len(order) + 1 if patch == order[0] else 1 for patch in range(len(order))]
    return split_array(mask, spacing, count=counts).labels


def outline_rois(
    piece: Piece, label: int, style: Style, place: Place, on: Image
) -> list[ImagejRoi]:
    """One area for each slice of `piece`."""
    shift = piece.corner[:0:-1].astype(np.int32)
    return [
        label_roi(
            label,
            [loop + shift for loop in outlines(plane)[1]],
            style,
            position_fields(place._replace(z=z), on),
        )
        for z, plane in enumerate(piece.inside, int(piece.corner[0]))
        if plane.any()
    ]


def ellipse_of(piece: Piece, label: int, ndim: int, place: Place, on: Image) -> list[ImagejRoi]:
    """The ellipse with the piece's moments."""
    spacing = on.calibration.spacing(ndim)
    ellipses = moments(piece.view(ndim), 1, spacing, origin=piece.corner[-ndim:].tolist()).ellipses
    place = place._replace(z=int(piece.corner[0]))
    return list(ellipse_rois(ellipses, [label], spacing, place, on))
