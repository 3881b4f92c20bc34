"""The label image and the table of the objects in an overlay."""

from typing import TYPE_CHECKING

import numpy as np

from demarcate.cells.masks import is_mask
from demarcate.commands.fields import Field, check_same_size
from demarcate.commands.objects import locate
from demarcate.commands.overlaid import Outline, by_object, outlines_of
from demarcate.commands.picking import is_planar
from demarcate.commands.pieces import Piece, measure_pieces, voxels_of
from demarcate.io.colours import LABEL_LUT
from demarcate.io.image import Calibration, Image
from demarcate.io.write import label_dtype

if TYPE_CHECKING:
    import pandas as pd

_STORED = ("clump", "k", "confidence")
_OF_TRACKS = ("parent", "link_confidence")


class Results:
    """Both are made only when they are looked at, since most corrections need neither."""

    def __init__(self, image: Image, measured: Image | None, channel: int) -> None:
        self.image, self.measured, self.channel = image, measured, channel
        self.outlines = outlines_of(image.overlay, image)
        self.calibration = image.calibration
        if measured is not None:
            check_same_size(image, measured, "image")
            if self.calibration == Calibration():
                self.calibration = measured.calibration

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

    def table(self, outlines: list[Outline]) -> "pd.DataFrame":
        """A row for each object among `outlines`, with the columns of split's table."""
        import pandas as pd

        planar = is_planar(self.outlines, self.image)
        fields: dict[Field, list[list[Outline]]] = {}
        for _, parts in sorted(by_object(outlines).items()):
            first = parts[0]
            channel = self.channel if first.c is None else first.c
            fields.setdefault(Field(first.t, first.z if planar else None, channel), []).append(
                parts
            )
        tables = [self._rows(field, objects) for field, objects in fields.items()]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"id": []})

    def _rows(self, field: Field, objects: list[list[Outline]]) -> "pd.DataFrame":
        pieces = [Piece.at(voxels_of(parts)) for parts in objects]
        spacing = self.calibration.spacing(field.ndim)
        table = measure_pieces(pieces, spacing, self._intensities(field))
        firsts = [parts[0] for parts in objects]
        keys = _STORED + _OF_TRACKS * ("frame" in firsts[0].properties)
        stored = {key: [float(o.properties.get(key, "nan")) for o in firsts] for key in keys}
        table = table.assign(id=[outline.id for outline in firsts], **stored)
        return locate(table, field, self.calibration.unit).assign(frame=firsts[0].frame)

    def _intensities(self, field: Field) -> np.ndarray | None:
        channels = field.channels(self.measured or self.image)
        return channels if self.measured or not all(map(is_mask, channels)) else None
