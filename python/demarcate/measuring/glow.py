"""Whether the cell model's outlines in a stack take in the glow above and below the cells."""

import numpy as np
import pandas as pd

from demarcate.core.grid import read, whole_box, widened
from demarcate.models.depth import MARGIN, at_half_height
from demarcate.objects.store import Objects

_SAMPLE = 40
_MOST_EXCESS = 1.1
"""An outline's volume over its volume at half the cell's brightness."""


def reaches_into_glow(objects: Objects, table: pd.DataFrame) -> bool:
    """By a sample of the `table` of all fields. Outlines that the user gave are not judged."""
    if objects.ndim == 2 or not {"quality", "channel"} <= objects.facts.keys():
        return False
    image, swollen, sample = objects.image, 0, table[:: len(table) // _SAMPLE + 1]
    spacing = np.array(image.calibration.spacing(3))
    for row in sample.to_dict("records"):
        field = objects.parts[0].field._replace(t=row.get("frame", 0))
        centre = np.array([[row[axis]] for axis in "zyx"]) // spacing[:, None] + (0, 1)
        reach = np.ceil(0.7 * row["major"] / spacing) + MARGIN
        box = widened(centre.astype(int), reach, whole_box(image, field))
        cell = objects.by_field[field][0].labels(box) == row["id"]
        stain = read(image, field, box)[int(objects.facts["channel"]) - 1]
        if cell.any() and (half := at_half_height(cell, stain)):
            swollen += int(cell.sum() > _MOST_EXCESS * half.inside.sum())
    return 2 * swollen > len(sample)
