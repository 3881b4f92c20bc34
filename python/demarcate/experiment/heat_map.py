"""Plates as tables of coloured wells, each of which links to its first image."""

import json
from html import escape

import numpy as np
import pandas as pd

from demarcate.experiment.layout import words_of
from demarcate.experiment.plates import Plates, is_ratio
from demarcate.experiment.wells import ROWS, as_well, place_of_well

_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
_SWITCH = """<script type="module">
const readouts = {readouts}, wells = document.querySelectorAll("td a");
document.querySelector("select").onchange = ({{ target }}) => {{
  readouts[target.selectedIndex].forEach(([text, shade], n) => {{
    wells[n].textContent = text;
    wells[n].style.setProperty("--shade", shade);
  }});
}};
</script>"""


def heat_maps(plates: Plates) -> str:
    """One for each plate, all on one scale of colours, under a list of the readouts."""
    if "well" not in plates.place:
        return ""
    wells = plates.wells.drop_duplicates(plates.place)
    wells = wells[wells["well"].map(as_well).notna()]
    if not (columns := [column for column in plates.numbers if wells[column].notna().any()]):
        return ""
    wells = wells.loc[sorted(wells.index, key=lambda n: place_of_well(wells["well"][n]))]
    wells = wells.sort_values(plates.layout.plate, kind="stable").reset_index(drop=True)
    readouts = [_shaded(wells[column], column) for column in columns]
    first = plates.images.reset_index(names=" image").groupby(plates.place)[" image"].first()
    about = wells["well"] + " " + plates.layout.captions(wells) + " " + wells["flags"].fillna("")
    cells = pd.Series(
        f'<td><a href="#image{image}" title="{escape(title.strip())}" style="--shade:{shade}"'
        f"{' class=flagged' * flagged}>{text}</a>"
        for image, title, flagged, (text, shade) in zip(
            wells.join(first, on=plates.place)[" image"],
            about,
            wells["flags"].notna(),
            readouts[0],
            strict=True,
        )
    )
    choices = "".join(f"<option>{escape(f'{plates.label(c)}: {c}')}" for c in columns)
    tables = (
        _plate(str(name), dict(zip(map(place_of_well, own), cells[own.index], strict=True)))
        for name, own in wells["well"].groupby(words_of(wells, plates.layout.plate))
    )
    return (
        f'<h2>Wells</h2><p><label>Show <select autocomplete="off">{choices}</select></label> '
        "A red frame marks a flagged well. Click on a well for its picture.</p>"
        f"{''.join(tables)}{_SWITCH.format(readouts=json.dumps(readouts, separators=(',', ':')))}"
    )


def _shaded(values: pd.Series, column: str) -> list[tuple[str, float]]:
    """Each well's text, and its shade from 0 to 1."""
    scaled = np.log(values) if is_ratio(column) and values.min() > 0 else values
    shades = ((scaled - scaled.min()) / ((scaled.max() - scaled.min()) or 1)).fillna(0).round(2)
    texts = ["–" if np.isnan(v) else f"{v:{'.0f' if abs(v) >= 100 else '.3g'}}" for v in values]
    return list(zip(texts, shades.tolist(), strict=True))


def _plate(name: str, cells: dict[tuple[int, int], str]) -> str:
    last = np.max(list(cells), axis=0)
    rows, columns = next(size for size in _FORMATS if (last < size).all())
    lines = ["<tr><th>" + "".join(f"<th>{column + 1}" for column in range(columns))]
    for row in range(rows):
        lines.append(
            f"<tr><th>{ROWS[row]}" + "".join(cells.get((row, c), "<td>") for c in range(columns))
        )
    return f"<div><table><caption>{escape(name)}</caption>{''.join(lines)}</table></div>"
