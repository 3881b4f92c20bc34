"""Edits of the tracks in an overlay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.overlaid import ObjectRoi, by_object, outlines_of, own_properties
from demarcate.commands.picking import Reach
from demarcate.commands.pieces import voxels_of
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.io.colours import label_colour
from demarcate.io.outlines import stroke
from demarcate.io.raster import is_points, roi_points
from demarcate.io.rois import Place
from demarcate.io.tracks import track_rois
from demarcate.tracking.edits import DOUBTFUL_BELOW, Action, Editor, TrackEdit, inner_pixel
from demarcate.tracking.lineage import Links

Key = tuple[int, int]
"""An object's frame, from 1, and its ID."""


class Overlaid:
    """The tracked cells of an image's overlay, in the order of their frames and IDs."""

    def __init__(self, image: Image) -> None:
        self.image, self.outlines = image, outlines_of(image.overlay, image)
        if not any("frame" in outline.properties for outline in self.outlines):
            raise InputError("This image's overlay has no tracks. Run Track Cells on it first.")
        self.objects = dict(sorted(by_object(self.outlines).items()))
        self.along_z = any(outline.frame != outline.t + 1 for outline in self.outlines)
        """Whether time is saved as slices."""
        self.flat = self.along_z or image.slices == 1

    def _stored(self, key: Key, name: str, default: str) -> float:
        return float(self.objects[key][0].properties.get(name, default))

    def marked(self, selection: ImagejRoi | None, t: int, z: int) -> list[Key]:
        """The cells that a selection means, earliest first. Its points may lie in any frame."""
        places = {(t, z)}
        if selection is not None and is_points(selection):
            points = (place for place, _, _ in roi_points(selection, self.image))
            places = {(t if p.t is None else p.t, z if p.z is None else p.z) for p in points}
        return sorted(
            {
                scene.objects[label][0].key
                for scene in (Reach(self.image, self.outlines, *place, 0) for place in places)
                for label in scene.selected(selection)
            }
        )

    def next_doubtful(self, after: Key) -> tuple[ObjectRoi | None, str]:
        """The next cell whose link is worth a look, going round the movie, and what to say."""
        keys = [k for k in self.objects if self._stored(k, "link_confidence", "1") < DOUBTFUL_BELOW]
        if not keys:
            return None, "No link is doubtful"
        key = next((key for key in keys if key > after), keys[0])
        sure, parts = self._stored(key, "link_confidence", "1"), self.objects[key]
        return parts[len(parts) // 2], (
            f"Doubtful link {keys.index(key) + 1} of {len(keys)}: "
            f"into cell {key[1]} in frame {key[0]}, confidence {sure:.2f}"
        )

    def _links(self) -> Links:
        links = Links.none(np.bincount([frame - 1 for frame, _ in self.objects]).tolist())
        last: dict[int, int] = {}
        for row, key in enumerate(self.objects):
            earlier = last.get(key[1], last.get(int(self._stored(key, "parent", "0"))))
            if earlier is not None and earlier < links.starts[key[0] - 1]:
                links.previous[row], links.born[row] = earlier, key[1] not in last
                links.confidence[row] = self._stored(key, "link_confidence", "1")
            last[key[1]] = row
        return links

    def edit(
        self, action: Action, cells: list[int], frame: int | None, highest: int
    ) -> tuple[TrackEdit, list[ImagejRoi], list[ImagejRoi]]:
        """The edit, and the ROIs that it removes and adds. New IDs lie above `highest`."""
        editor = Editor(self._links(), np.array([cell for _, cell in self.objects]), first_frame=1)
        editor.highest, keys = highest, list(self.objects)
        rows = editor.choose(action, cells, None if frame is None else frame - 1)
        before = list(_properties(editor))
        editor.apply(action, rows)
        removed, added = [], []
        for key, old, new in zip(keys, before, _properties(editor), strict=True):
            if new != old:
                removed += [outline.roi for outline in self.objects[key]]
                added += [_relabelled(o, *new) for o in self.objects[key] if new[0]]
        objects = tuple((keys[row][0] - 1, *inner_pixel(self._pixels(keys[row]))) for row in rows)
        return TrackEdit(action=action, objects=objects), removed, added

    def _pixels(self, key: Key) -> np.ndarray:
        return voxels_of(self.objects[key])[:, int(self.flat) :]

    def trails(self, cells: set[int]) -> list[ImagejRoi]:
        """Those of these cells, drawn anew."""
        import pandas as pd

        mothers = {key[1]: int(self._stored(key, "parent", "0")) for key in self.objects}
        wanted = cells | {mothers.get(cell) for cell in cells}
        rows = [
            (cell, mothers[cell], frame - 1, *self._pixels((frame, cell)).mean(axis=0)[-2:] + 0.5)
            for frame, cell in self.objects
            if cell in wanted
        ]
        times, z = range(max(self.objects)[0]), 0 if self.flat else None
        places = [Place(0, t) if self.along_z else Place(t, z) for t in times]
        table = pd.DataFrame(rows, columns=["id", "parent", "frame", "y", "x"])
        drawn = track_rois(table, Calibration(), places, self.image)
        return [roi for roi in drawn if trail_of(roi) in cells]


def trail_of(roi: ImagejRoi) -> int:
    """The cell whose trail this is, or 0."""
    return int(own_properties(roi).get("track", 0))


def _properties(editor: Editor) -> Iterator[tuple[int, int, str]]:
    """Each object's ID, its mother's, and its link's confidence as text."""
    parents = editor.links.lineage(editor.ids).parents
    for cell, sure in zip(editor.ids.tolist(), editor.links.confidence.tolist(), strict=True):
        yield cell, parents.get(cell, 0), f"{sure:.4f}"


def _relabelled(outline: ObjectRoi, cell: int, parent: int, confidence: str) -> ImagejRoi:
    properties = {**outline.properties, "id": cell, "parent": parent, "link_confidence": confidence}
    props = "".join(f"{key}: {value}\n" for key, value in properties.items() if value != "nan")
    return replace(
        outline.roi, name=str(cell), stroke_color=stroke(label_colour(cell)), props=props
    )
