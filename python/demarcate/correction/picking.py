"""Which objects the user means by a selection."""

from collections import Counter
from dataclasses import replace

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.correction.outlines import labels_at
from demarcate.io.outlines import is_area
from demarcate.io.raster import is_points, roi_pixels, roi_points
from demarcate.objects.store import Objects, Part


class Plane:
    """One slice of one field: what a window shows. Indices count from 0."""

    def __init__(self, objects: Objects, t: int, z: int, c: int) -> None:
        self.objects, self.t, self.z = objects, t, z
        channel = c if c in objects.channels else objects.channels[0]
        self.field = Field(t, None if objects.ndim == 3 else z, channel)
        self.part = objects.part(self.field)

    @classmethod
    def numbered(cls, objects: Objects, frame: int | None, depth: int | None, c: int) -> "Plane":
        """By the frame and the slice, from 1, of the window or the file."""
        image = objects.image
        sizes = (1, image.frames) if image.time_as_slices else (image.frames, image.slices)
        for option, number, size in zip(("frame", "slice"), (frame, depth), sizes, strict=True):
            if number is not None and number > size:
                raise InputError(
                    f"Option '{option}' names plane {number}, but the image has {size}."
                )
        t, z = (frame or 1) - 1, (depth or 1) - 1
        return cls(objects, z, 0, c) if image.time_as_slices else cls(objects, t, z, c)

    def voxels(self, roi: ImagejRoi, z: int | None = None) -> np.ndarray:
        """Rows of z, y and x under an area or a line that is drawn here, or in the slice `z`."""
        rows, columns = roi_pixels(roi, self.objects.image.pixels.shape)
        depth = 0 if self.field.ndim == 2 else self.z if z is None else z
        return np.column_stack([np.full_like(rows, depth), rows, columns])

    def line(self, selection: ImagejRoi | None) -> np.ndarray | None:
        """If the selection is a line, the rows of z, y and x along its middle, in order."""
        if selection is None or is_area(selection) or is_points(selection):
            return None
        return self.voxels(replace(selection, stroke_width=0, float_stroke_width=0))

    def points(self, selection: ImagejRoi | None) -> np.ndarray:
        """Those of the selection's points that lie in this field, as rows of z, y and x."""
        image, found = self.objects.image, []
        for place, y, x in (
            roi_points(selection, image) if selection and is_points(selection) else ()
        ):
            z = self.z if place.z is None else place.z
            if place.t in (None, self.t) and self.field.z in (None, z):
                found.append((z - (self.field.z or 0), y, x))
        points = np.array(found, np.intp).reshape(-1, 3)
        return points[((points >= 0) & (points < self.part.box[:, 1])).all(axis=1)]

    def at(self, y: int, x: int) -> int:
        """The ID at a pixel, or 0."""
        voxel = np.array([[self.z - (self.field.z or 0), y, x]])
        inside = ((voxel >= 0) & (voxel < self.part.box[:, 1])).all()
        return int(labels_at(self.part, voxel)[0]) if inside else 0

    def selected(self, selection: ImagejRoi | None) -> list[int]:
        """Points and lines mean the objects that they touch. For an area, see `covered`."""
        if selection is None:
            return []
        if is_area(selection):
            return covered(self.part, self.voxels(selection))
        voxels = self.points(selection) if is_points(selection) else self.voxels(selection)
        return [label for label in dict.fromkeys(labels_at(self.part, voxels).tolist()) if label]


def covered(part: Part, voxels: np.ndarray) -> list[int]:
    """The objects that lie mostly in an area or, if none does, the one that it covers most.

    Only the slices that the area reaches count.
    """
    counts, depths = Counter(labels_at(part, voxels).tolist()), np.unique(voxels[:, 0])
    counts.pop(0, None)
    sizes = {label: np.isin(part.cell(label).voxels[:, 0], depths).sum() for label in counts}
    mostly = sorted(label for label in counts if 2 * counts[label] > sizes[label])
    return mostly or [label for label, _ in counts.most_common(1)]


def marked_cells(plane: Plane, selection: ImagejRoi | None) -> list[tuple[int, int]]:
    """The frames and IDs that a selection means, earliest first. Points may lie in any frame."""
    objects, times = plane.objects, {plane.t}
    if selection is not None and is_points(selection):
        places = (place for place, _, _ in roi_points(selection, objects.image))
        times = {plane.t if p.t is None else p.t for p in places} & {*range(objects.image.frames)}
    planes = (Plane(objects, t, plane.z, plane.field.c) for t in times)
    return sorted((each.t, label) for each in planes for label in each.selected(selection))
