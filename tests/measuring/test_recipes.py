"""The recipes of docs/measuring.md, run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from roifile import ImagejRoi

PAGE = Path(__file__).parents[2] / "docs" / "measuring.md"
EXPECTED = {
    "count": ("count", [12, 12]),
    "confluence": ("percent_covered", [100 * 12 * np.pi * 20**2 / (156 * 204)] * 2),
    "translocation": ("median_ratio_c2", [0.5, 3]),
    "positive": ("percent_positive", [0, 100]),
    "foci": ("mean_spots_c3", [1.5, 1.5]),
    "density": ("per_mm2_in_left", [6 / (0.050 * 0.075)] * 2),
}


def test_every_recipe_gives_its_number_and_a_plot(shell, culture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "regions"):
        Path(folder).mkdir()
    left = ImagejRoi.frompoints([(0, 0), (100, 0), (100, 150), (0, 150)], name="left")
    scale = {"resolution": (2, 2), "metadata": {"axes": "CYX", "unit": "um"}}
    for name, ratio in (("control", 0.5), ("treated", 3)):
        tifffile.imwrite(f"images/{name}.tif", culture([ratio])[1], imagej=True, **scale)
        left.tofile(f"regions/{name}.roi")
    recipes = re.findall(r"```sh\ndemarcate (.*--out (\w+))\n```", PAGE.read_text("utf-8"))
    assert [out for _, out in recipes] == list(EXPECTED)
    for line, out in recipes:
        assert shell(*shlex.split(line))[0] == 0
        column, values = EXPECTED[out]
        assert pd.read_csv(f"{out}/summary.csv")[column].tolist() == pytest.approx(values, rel=0.15)
        assert Path(out, "plot.png").exists()
