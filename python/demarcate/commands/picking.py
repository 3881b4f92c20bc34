"""Which of an overlay's objects the user means."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.overlaid import ObjectRoi, by_object
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.raster import is_area, is_points, roi_mask, roi_points

Voxel = tuple[int, int, int]


class Reach:
    """The objects within a correction's reach: those of one volume, or of one plane."""

    def __init__(self, image: Image, outlines: list[ObjectRoi], t: int, z: int, c: int) -> None:
        self.image, self.t, self.z = image, t, z
        self.planar = is_planar(outlines, image)
        self.c = None if all(outline.c is None for outline in outlines) else c
        self.outlines = [
            outline
            for outline in outlines
            if outline.t == t and outline.c in (None, c) and (outline.z == z or not self.planar)
        ]
        self.objects = {label: parts for (_, label), parts in by_object(self.outlines).items()}

    def named(self, ids: Sequence[int]) -> list[int]:
        for label in ids:
            if label not in self.objects:
                raise InputError(f"There is no object {label} here. Check the ID, slice and frame.")
        return list(ids)

    def points(self, selection: ImagejRoi | None) -> dict[int, list[Voxel]]:
        """The selection's points in each object that has any."""
        found: dict[int, list[Voxel]] = {}
        if selection is None or not is_points(selection):
            return found
        for place, y, x in roi_points(selection, self.image):
            z = self.z if place.z is None else place.z
            label = self.at(z, y, x) if place.t in (None, self.t) else None
            if label is not None and (z, y, x) not in found.setdefault(label, []):
                found[label].append((z, y, x))
        return found

    def at(self, z: int, y: int, x: int) -> int | None:
        """The ID of the object at a voxel."""
        for outline in self.near(z, y, y + 1, x, x + 1):
            rows, columns = outline.pixels
            if ((rows == y) & (columns == x)).any():
                return outline.id
        return None

    def near(self, z: int, top: int, bottom: int, left: int, right: int) -> list[ObjectRoi]:
        """The outlines of slice `z` whose bounds meet a box."""
        return [
            o
            for o in self.outlines
            if o.z == z
            and (
                o.roi.multi_coordinates is not None  # whose bounds may not fit their 16 bits
                or (
                    o.roi.top < bottom
                    and o.roi.bottom > top
                    and o.roi.left < right
                    and o.roi.right > left
                )
            )
        ]

    def under(self, marked: np.ndarray, z: int) -> list[ObjectRoi]:
        """The outlines that have a pixel in the plane `marked`."""
        rows, columns = np.flatnonzero(marked.any(axis=1)), np.flatnonzero(marked.any(axis=0))
        if not len(rows):
            return []
        near = self.near(z, rows[0], rows[-1] + 1, columns[0], columns[-1] + 1)
        return [outline for outline in near if marked[outline.pixels].any()]

    def selected(self, selection: ImagejRoi | None) -> list[int]:
        """Points and lines mean the objects that they touch.

        An area means those that lie mostly inside it or, if none does, the one it covers most.
        """
        if selection is None:
            return []
        if is_points(selection):
            return list(self.points(selection))
        marked = roi_mask(selection, self.image.pixels.shape)
        touched = self.under(marked, self.z)
        if not is_area(selection):
            return [outline.id for outline in touched]
        covered = Counter({o.id: int(marked[o.pixels].sum()) for o in touched})
        mostly = [o.id for o in touched if 2 * covered[o.id] > len(o.pixels[0])]
        return mostly or [label for label, _ in covered.most_common(1)]


def is_planar(outlines: list[ObjectRoi], image: Image) -> bool:
    """Whether the objects were found slice by slice, which leaves none that spans two."""
    if image.slices == 1:
        return True
    return bool(outlines) and len({o.key for o in outlines}) == len(
        {(o.key, o.z) for o in outlines}
    )
