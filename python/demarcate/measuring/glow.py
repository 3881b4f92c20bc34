"""Whether the cell model's outlines in a stack take in the glow above and below the cells."""

import numpy as np
import pandas as pd

from demarcate.core.grid import read, whole_box, widened
from demarcate.models.depth import MARGIN, at_half_height
from demarcate.objects.store import Objects

_SAMPLE = 40
SHARP = 1.1
"""The most `excess` of outlines that end where their cells do."""


def excess(objects: Objects, table: pd.DataFrame) -> float:
    """The outlines' volume over that at half brightness, by a sample of the `table` of all fields.

    It is 1 for outlines that the user gave, and for cells that are not filled with stain.
    """
    if objects.ndim == 2 or not {"quality", "channel"} <= objects.facts.keys():
        return 1.0
    image, ratios, sample = objects.image, [], table[:: len(table) // _SAMPLE + 1]
    spacing = np.array(image.calibration.spacing(3))
    for row in sample.to_dict("records"):
        field = objects.parts[0].field._replace(t=row.get("frame", 0))
        centre = np.array([[row[axis]] for axis in "zyx"]) // spacing[:, None] + (0, 1)
        reach = np.ceil(0.7 * row["major"] / spacing) + MARGIN
        box = widened(centre.astype(int), reach, whole_box(image, field))
        cell = objects.by_field[field][0].labels(box) == row["id"]
        stain = read(image, field, box)[int(objects.facts["channel"]) - 1]
        if cell.any() and (half := at_half_height(cell, stain)):
            ratios.append(cell.sum() / half.inside.sum())
    return float(np.median(ratios)) if 2 * len(ratios) > len(sample) else 1.0
