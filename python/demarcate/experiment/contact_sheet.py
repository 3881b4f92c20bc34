"""The report: one page that needs no other file, with the findings, heat maps and previews."""

import json
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from html import escape
from io import BytesIO
from urllib.parse import quote

import numpy as np
import pandas as pd
from PIL import Image

from demarcate.experiment.layout import words_of
from demarcate.experiment.plates import Plates, is_ratio
from demarcate.experiment.summary import Summary
from demarcate.experiment.wells import ROWS, as_well, place_of_well

_THUMBNAIL = (320, 240)
_MOST_BYTES = 18 * 10**6
"""Of thumbnails in the page, so that it can be mailed. Further ones come from the folder."""
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Demarcate report</title>
<style>
body {{ font: 15px/1.4 sans-serif; margin: 1.5em }}
p {{ max-width: 60em }}
main {{ display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }}
figure {{ margin: 0; overflow-wrap: anywhere; content-visibility: auto }}
figure {{ contain-intrinsic-size: auto 300px }}
figure:target {{ outline: 3px solid #1f5fa8 }}
section div {{ content-visibility: auto; contain-intrinsic-size: auto 400px; overflow-x: auto }}
section img {{ display: block; max-width: 100% }}
table {{ font-size: 12px; margin: 1em 0; border-spacing: 2px }}
td {{ background: #eee; padding: 0; min-width: 3.6em; height: 2.4em }}
td a {{ display: block; line-height: 2.4em; text-align: center; text-decoration: none }}
td a {{ color: #000; background: hsl(210 80% calc(97% - 47% * var(--shade))) }}
.flagged {{ outline: 2px solid #c00; outline-offset: -2px }}
main img {{ display: block; width: 100%; height: 240px; object-fit: contain; background: #222 }}
ul, em {{ color: #a00; max-height: 12em; overflow-y: auto }}
</style>
<h1>Demarcate report</h1>
{findings}
<ul>{failures}</ul>
<section>{plots}{plates}</section>
<h2>Methods</h2>
{methods}
<h2 id="pictures">{count:,} results, the most doubtful first</h2>
<p>Cyan outlines are sure, yellow ones less so, and magenta ones doubtful. In volumes and tracks,
each cell has its own colour. Where cells are called positive, those are orange and the others blue.
A second marker's cells are green, and those with both magenta.
To correct or exclude one, use Review Folder in Fiji. While this page lies in its results folder,
a click enlarges a picture, and these tables open: {files}.</p>
<main>
{figures}
</main>
<script type="module">
// From a disk, Chrome would load every picture at once, whatever loading="lazy" says.
const near = new IntersectionObserver(entries => {{
  for (const {{ target, isIntersecting }} of entries) {{
    if (isIntersecting) target.querySelector("img").src ||= target.querySelector("a").href;
  }}
}}, {{ rootMargin: "100%" }});
for (const figure of document.querySelectorAll("figure")) near.observe(figure);
</script>
</html>
"""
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


def thumbnail(preview: np.ndarray) -> str:
    picture = Image.fromarray(preview)
    picture.thumbnail(_THUMBNAIL, Image.Resampling.BOX)
    picture.save(file := BytesIO(), "jpeg", quality=40, optimize=True)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"


def worst_first(summaries: Mapping[str, Summary], flags: Mapping[str, Sequence[str]]) -> list[str]:
    """Results that are flagged, then those that are empty or have a note, and then the poorest."""

    def rank(name: str) -> tuple[bool, bool, float, float]:
        summary = summaries[name]
        quality = float(summary.facts.get("quality", 1))
        return not flags[name], bool(summary.rows and not summary.notes), quality, -summary.doubt

    return sorted(summaries, key=rank)


def report_page(plates: Plates, plots: Collection[bytes], methods: str, files: list[str]) -> str:
    """`plots` are SVG, and `files` lie beside the page."""
    summaries = {name: row.summary for name, row in plates.rows.items() if row.summary}
    numbers = {name: number for number, name in enumerate(plates.rows)}
    places = [*plates.layout.plate, *plates.images.filter(["well"])]
    captions = plates.layout.captions(plates.images, places).tolist()
    figures, room = [], _MOST_BYTES
    for name in worst_first(summaries, plates.flags):
        room -= len(small := summaries[name].thumbnail)
        source = f' src="{escape(small)}"' * (room >= 0 and small.startswith("data:image/"))
        link = "previews/" + quote(f"{name}.png", errors="surrogateescape")
        figures.append(
            f'<figure id="image{numbers[name]}"><a href="{link}"><img alt=""{source}></a>'
            f"<figcaption><b>{escape(name)}</b> <em>{escape('; '.join(plates.flags[name]))}</em>"
            f"<br>{_caption(summaries[name], captions[numbers[name]], plates.rows[name].review)}"
            "</figcaption></figure>"
        )
    failures = (f"{name}: {row.problem}" for name, row in plates.rows.items() if row.problem)
    return _PAGE.format(
        findings="".join(f"<p>{escape(line)}</p>" for line in plates.findings),
        failures="".join(f"<li>{escape(line)}</li>" for line in failures),
        plots="".join(
            f'<img alt="Plot" src="data:image/svg+xml;base64,{b64encode(plot).decode()}">'
            for plot in plots
        ),
        plates=_heat_maps(plates),
        methods="".join(f"<p>{escape(line)}</p>" for line in methods.splitlines() if line),
        count=len(summaries),
        files=", ".join(f'<a href="{file}">{file}</a>' for file in files),
        figures="\n".join(figures),
    )


def _caption(summary: Summary, condition: str, review: str | None) -> str:
    found = f"{summary.rows:,} found, {summary.doubtful:,} doubtful"
    if "quality" in summary.facts:
        found += f", quality {float(summary.facts['quality']):.2f}"
    return "<br>".join(map(escape, filter(None, [condition, found, review, *summary.notes])))


def _heat_maps(plates: Plates) -> str:
    """Plates as tables of wells on one scale of colours. Each well links to its first image."""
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
