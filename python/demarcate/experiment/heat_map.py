"""A plate as a table of coloured wells, each of which links to its first image."""

from html import escape
from urllib.parse import quote

import numpy as np
import pandas as pd

from demarcate.experiment.plates import Plates, is_ratio
from demarcate.experiment.wells import ROWS, as_well, place_of_well

_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
_PALE, _DARK = np.array((240, 246, 252)), np.array((8, 60, 130))


def preview_link(name: str) -> str:
    return "previews/" + quote(f"{name}.png", errors="surrogateescape")


def heat_maps(plates: Plates, readout: str) -> str:
    """One for each plate, all on one scale of colours."""
    if "well" not in plates.place:
        return ""
    wells = plates.wells.join(plates.images.groupby(plates.place)["file"].first(), on=plates.place)
    wells = wells[wells["well"].map(as_well).notna()].dropna(subset=readout)
    values = wells[readout]
    scaled = np.log(values) if is_ratio(readout) and (values > 0).all() else values
    shades = (scaled - scaled.min()) / ((scaled.max() - scaled.min()) or 1)
    groups = wells.groupby("plate") if "plate" in plates.place else [("", wells)] * bool(len(wells))
    return "".join(
        _plate(str(name), plate_rows, shades, readout, plates.condition)
        for name, plate_rows in groups
    )


def _plate(
    name: str, wells: pd.DataFrame, shades: pd.Series, readout: str, condition: list[str]
) -> str:
    cells = {}
    for index, well in wells[["well", "file", readout, *condition]].to_dict("index").items():
        red, green, blue = (_PALE + (_DARK - _PALE) * shades[index]).round().astype(int)
        style = (
            f"background:rgb({red} {green} {blue});color:#{'fff' if shades[index] > 0.5 else '000'}"
        )
        about = escape(" ".join(str(well[c]) for c in ("well", *condition) if pd.notna(well[c])))
        value = well[readout]
        cells[place_of_well(well["well"])] = (
            f'<td><a href="{preview_link(well["file"])}" title="{about}" style="{style}">'
            f"{value:{'.0f' if abs(value) >= 100 else '.3g'}}</a>"
        )
    last = np.max(list(cells), axis=0)
    rows, columns = next(size for size in _FORMATS if (last < size).all())
    lines = ["<tr><th>" + "".join(f"<th>{column + 1}" for column in range(columns))]
    for row in range(rows):
        lines.append(
            f"<tr><th>{ROWS[row]}" + "".join(cells.get((row, c), "<td>") for c in range(columns))
        )
    caption = escape(f"{name} {readout}".strip())
    return f"<div><table><caption>{caption}</caption>{''.join(lines)}</table></div>"
