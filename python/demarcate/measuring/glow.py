"""Whether the cell model's outlines in a stack take in the glow above and below the cells."""

import numpy as np
import pandas as pd

from demarcate.core.grid import read, whole_box, widened
from demarcate.models.depth import MARGIN, are_lost_in_glow, at_half_height
from demarcate.objects.store import Objects

_SAMPLE = 40


def is_blurred(objects: Objects, table: pd.DataFrame) -> bool:
    """By a sample of the `table`. Never for given outlines, or cells not filled with stain."""
    if objects.ndim == 2 or not {"quality", "channel"} <= objects.facts.keys():
        return False
    image, cells, sample = objects.image, [], table[:: len(table) // _SAMPLE + 1]
    spacing = np.array(image.calibration.spacing(3))
    for row in sample.to_dict("records"):
        field = objects.parts[0].field._replace(t=row.get("frame", 0))
        centre = np.array([[row[axis]] for axis in "zyx"]) // spacing[:, None] + (0, 1)
        reach = np.ceil(0.7 * row["major"] / spacing) + MARGIN
        box = widened(centre.astype(int), reach, whole_box(image, field))
        cell = objects.by_field[field][0].labels(box) == row["id"]
        stain = read(image, field, box)[int(objects.facts["channel"]) - 1]
        if cell.any() and (half := at_half_height(cell, stain)):
            cells.append(half)
    return 2 * len(cells) > len(sample) and are_lost_in_glow(cells)
