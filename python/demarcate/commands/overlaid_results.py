"""The label image and the table of the objects in an overlay."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from demarcate.commands.measured import located, stored_options
from demarcate.commands.overlaid import ObjectRoi
from demarcate.commands.overlaid_objects import OverlaidObjects
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.io.colours import LABEL_LUT
from demarcate.io.write import label_dtype
from demarcate.options.measuring import Measures

if TYPE_CHECKING:
    import pandas as pd


class OverlayResults:
    """Both are made only when they are looked at, since most corrections need neither."""

    def __init__(self, image: Image, measured: Image | None, channel: int) -> None:
        self.overlaid = OverlaidObjects(image, measured, channel)
        self.image, self.outlines = image, self.overlaid.outlines
        self.calibration = self.overlaid.image.calibration

    def labels(self) -> Image:
        import dask.array

        t, z, c, y, x = self.image.pixels.shape
        channels = 1 if all(outline.c is None for outline in self.outlines) else c
        dtype = label_dtype(max((outline.id for outline in self.outlines), default=0))

        def paint(block_id: tuple[int, ...]) -> np.ndarray:
            frame = np.zeros((1, z, channels, y, x), dtype)
            for outline in self.outlines:
                if outline.t == block_id[0]:
                    frame[0, outline.z, outline.c or 0][outline.pixels] = outline.id
            return frame

        chunks = ((1,) * t, (z,), (channels,), (y,), (x,))
        meta = np.empty((0,) * 5, dtype)
        # Named, so that Dask does not hash the whole image to make a name up.
        pixels = dask.array.map_blocks(paint, chunks=chunks, meta=meta, name=f"labels-{id(paint)}")
        return Image(pixels, self.image.name, self.calibration, lut=LABEL_LUT)

    def table(self, outlines: list[ObjectRoi]) -> "pd.DataFrame":
        """A row for each object among `outlines`, measured as the overlay's objects were."""
        import pandas as pd

        from demarcate.measuring.totals import gather

        measures, unit, parts = stored_options(self.image).measures(), self.calibration.unit, []
        fields: dict[Field, list[ObjectRoi]] = {}
        for outline in sorted(outlines, key=lambda outline: outline.key):
            fields.setdefault(self.overlaid.field_of(outline), []).append(outline)
        for field, own in fields.items():
            # Only the further measurements depend on an object's neighbours.
            objects = self.overlaid.objects(field, own if measures == Measures() else None)
            objects = replace(objects, measures=measures)
            rows = located(objects.rows, field, unit)
            parts.append(
                (objects.context, rows._replace(objects=rows.objects.assign(frame=own[0].frame)))
            )
        if not parts:
            return pd.DataFrame({"id": []})
        table = gather(parts, unit).objects
        keys = pd.MultiIndex.from_frame(table[["frame", "id"]])
        return table[keys.isin({outline.key for outline in outlines})].reset_index(drop=True)
