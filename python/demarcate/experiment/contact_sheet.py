"""The page of previews on which a run is reviewed."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from types import MappingProxyType

from demarcate.experiment.heat_map import preview_link
from demarcate.experiment.summary import Summary

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Demarcate report</title>
<style>
body {{ font: 15px sans-serif; margin: 1.5em }}
main {{ display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }}
figure {{ margin: 0; overflow-wrap: anywhere; content-visibility: auto }}
figure {{ contain-intrinsic-size: auto 300px }}
section div {{ content-visibility: auto; contain-intrinsic-size: auto 500px; overflow-x: auto }}
section img {{ display: block; max-width: 100% }}
table {{ font-size: 12px; margin: 1em 0; border-spacing: 2px }}
td {{ background: #eee; padding: 0; min-width: 3.6em; height: 2.4em }}
td a {{ display: block; line-height: 2.4em; text-align: center; text-decoration: none }}
main img {{ display: block; width: 100%; height: 240px; object-fit: contain; background: #222 }}
ul {{ color: #a00; max-height: 12em; overflow-y: auto }}
h1 + p a {{ margin-right: 1.5em }}
</style>
<h1>Demarcate report</h1>
<p><a href="#pictures">Go to the pictures</a> {files}</p>
<ul>{failures}</ul>
<section>{plates}</section>
<h2 id="pictures">{count:,} results, the most doubtful first</h2>
<p>Cyan outlines are sure, yellow ones less so, and magenta ones doubtful. In volumes and tracks,
each cell has its own colour. Where cells are called positive, those are orange and the others blue.
Click on a picture to enlarge it. To correct or exclude one, use Review Folder in Fiji.</p>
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


def worst_first(summaries: Mapping[str, Summary]) -> list[str]:
    """Results that are empty or have a note, and then the poorest."""

    def rank(name: str) -> tuple[bool, float, float]:
        summary = summaries[name]
        quality = float(summary.facts.get("quality", 1))
        return bool(summary.rows and not summary.notes), quality, -summary.doubt

    return sorted(summaries, key=rank)


def write_contact_sheet(
    path: Path,
    summaries: Mapping[str, Summary],
    failures: Mapping[str, str],
    reviews: Mapping[str, str | None] = MappingProxyType({}),
    plates: str = "",
    files: Sequence[str] = (),
) -> None:
    """`plates` is the HTML of the heat maps and the plot. `files` lie beside the page."""
    page = _PAGE.format(
        files=" ".join(f'<a href="{file}">{file}</a>' for file in files),
        count=len(summaries),
        failures="".join(f"<li>{escape(f'{name}: {why}')}</li>" for name, why in failures.items()),
        plates=plates,
        figures="\n".join(_figure(n, summaries[n], reviews.get(n)) for n in worst_first(summaries)),
    )
    path.write_text(page, "utf-8", errors="replace")


def _figure(name: str, summary: Summary, review: str | None) -> str:
    link = preview_link(name)
    lines = [f"{summary.rows:,} found, {summary.doubtful:,} doubtful"]
    if "quality" in summary.facts:
        lines[0] += f", quality {float(summary.facts['quality']):.2f}"
    caption = "<br>".join(map(escape, [*lines, *filter(None, [review]), *summary.notes]))
    return (
        f'<figure><a href="{link}"><img alt=""></a>'
        f"<figcaption><b>{escape(name)}</b><br>{caption}</figcaption></figure>"
    )
