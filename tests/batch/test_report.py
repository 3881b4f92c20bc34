"""The report, as text and in a real browser."""

import os
import re
import shutil
import subprocess
from itertools import product

import numpy as np

from demarcate.experiment.contact_sheet import report_page, thumbnail
from demarcate.experiment.layout import ImageRow
from demarcate.experiment.plate_map import PlateMap
from demarcate.experiment.plates import Plates
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import Units

_TRY_IT = """<script type="module">
const list = document.querySelector("select"), well = document.querySelector("td a");
const look = () => [well.textContent, getComputedStyle(well).backgroundColor];
const before = look();
list.selectedIndex = [...list.options].findIndex(option => option.text.endsWith("median_area"));
list.dispatchEvent(new Event("change"));
const figure = document.querySelector(well.hash), [text, colour] = look();
addEventListener("load", () => {
  const width = figure.querySelector("img").naturalWidth, caption = figure.textContent;
  document.body.textContent = [before[0], text, colour != before[1], width, caption].join("|");
});
</script>"""


def page_of(rows):
    return report_page(Plates(rows, Units()), [], "", [])


def test_doubt_comes_first_and_markup_stays_text():
    summaries = {
        "sure": Summary(rows=9, doubt=0.01),
        '<script>"unsure': Summary(rows=9, doubt=0.4),
        "empty": Summary(),
        "flagged": Summary(rows=9, flags=["<script>"]),
        "poor": Summary(rows=9, facts={"quality": 0.3, "<script>": 1}),
    }
    rows = {name: ImageRow(summary, {"well": "A01"}) for name, summary in summaries.items()}
    page = page_of(rows | {"<script>": ImageRow(None, {"well": "A02"}, "<script>")})
    assert "<script>" not in page
    texts = ("<b>flagged", "<b>empty", "<b>poor", "&quot;unsure", "<b>sure")
    assert [page.index(text) for text in texts] == sorted(page.index(text) for text in texts)


def test_a_report_of_2000_images_works_by_itself_in_a_browser(tmp_path, unavailable):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("needs Chromium or Chrome")
    small = thumbnail(np.random.default_rng(0).integers(0, 60, (500, 500, 3), np.uint8))
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
    entries = {("", well): {"drug": "taxol", "dose": 2.5, "unit": "nM"} for well in wells}
    plate_map = PlateMap("well", entries)
    rows = {
        f"image{n}": ImageRow(
            Summary(count=50 + n % 96, medians={"area": 900 - n % 96}, thumbnail=small),
            {"plate": str(plate), "well": well},
            plate_map=plate_map,
        )
        for n, (plate, well) in enumerate(product(range(21), wells))
    }
    (tmp_path / "report.html").write_text(page_of(rows) + _TRY_IT, "utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'user'}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", (tmp_path / "report.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, timeout=60, check=True).stdout.decode()
    *seen, caption = re.search(r"(?s)<body>(.*)</body>", shown)[1].split("|")
    assert seen == ["50", "900", "true", "240"] and "A01 taxol 2.5 nM" in caption
