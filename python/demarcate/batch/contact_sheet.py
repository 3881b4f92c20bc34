"""The page of previews on which a run is reviewed."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from demarcate.batch.results import Summary

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Demarcate: contact sheet</title>
<style>
body {{ font: 15px sans-serif; margin: 1.5em }}
main {{ display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }}
figure {{ margin: 0; overflow-wrap: anywhere }}
img {{ width: 100%; height: 240px; object-fit: contain; background: #222 }}
li {{ color: #a00 }}
</style>
<h1>{count} results, the most doubtful first</h1>
<ul>{failures}</ul>
<main>
{figures}
</main>
</html>
"""


def write_contact_sheet(
    path: Path, summaries: Mapping[str, Summary], failures: Mapping[str, str]
) -> None:
    """A page of previews: failures, results that are empty or have a note, then the poorest."""

    def rank(name: str) -> tuple[bool, float, float]:
        summary = summaries[name]
        quality = float(summary.facts.get("quality", 1))
        return bool(summary.rows and not summary.notes), quality, -summary.doubt

    page = _PAGE.format(
        count=len(summaries),
        failures="".join(f"<li>{escape(f'{name}: {why}')}</li>" for name, why in failures.items()),
        figures="\n".join(_figure(name, summaries[name]) for name in sorted(summaries, key=rank)),
    )
    path.write_text(page, "utf-8", errors="replace")


def _figure(name: str, summary: Summary) -> str:
    link = "previews/" + quote(f"{name}.png", errors="surrogateescape")
    lines = [f"{summary.rows:,} found, {summary.doubtful:,} doubtful"]
    if "quality" in summary.facts:
        lines[0] += f", quality {float(summary.facts['quality']):.2f}"
    caption = "<br>".join(map(escape, [*lines, *summary.notes]))
    return (
        f'<figure><a href="{link}"><img src="{link}" alt="" loading="lazy"></a>'
        f"<figcaption><b>{escape(name)}</b><br>{caption}</figcaption></figure>"
    )
