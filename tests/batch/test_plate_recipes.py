"""The recipes of docs/plates.md, run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy import ndimage

from tests.batch.scenes import discs, save
from tests.support import ROOT

PAGE = (ROOT / "docs" / "plates.md").read_text("utf-8")
RECIPES = {out: line for line, out in re.findall(r"```sh\ndemarcate (.*--out (\w+))\n```", PAGE)}


def nuclei(count):
    image = ndimage.gaussian_filter(600.0 * (discs(count) > 0), 1)
    return np.random.default_rng(count).normal(100 + image, 5).astype(np.uint16)


@pytest.fixture
def run(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book = Workbook()
    book.active.append(["well", "role", "drug", "dose", "unit"])
    for column in range(1, 9):
        book.active.append([f"A{column}", None, "taxol", 2**column, "nM"])
    for well, role in (("B1", "neg"), ("B2", "neg"), ("B3", "pos"), ("B4", "pos")):
        book.active.append([well, role])
    book.save("map.xlsx")

    def run(out, table):
        assert Path(out).exists() or shell(*shlex.split(RECIPES[out]))[0] == 0
        return pd.read_csv(f"{out}/{table}.csv")

    return run


def test_every_recipe_is_run_here():
    assert list(RECIPES) == ["doses", "grown", "closed", "flat"]


def test_a_dose_curve(run):
    for row, counts in enumerate([(16, 16, 14, 9, 4, 2, 2, 2), (16, 15, 2, 3)], 1):
        for column, count in enumerate(counts, 1):
            save(f"plate/r0{row}c0{column}f01p01-ch1sk1fk1fl1.tiff", nuclei(count))
    (curve,) = run("doses", "curves").to_dict("records")
    assert curve["ec50"] == pytest.approx(16, rel=0.25) and curve["hill"] < 0
    assert run("doses", "plates")["z_prime"][0] > 0.3
    assert "objects in each image" in Path("doses/plot.svg").read_text("utf-8")
    assert "four-parameter" in Path("doses/methods.txt").read_text("utf-8")


def test_a_growth_curve(run):
    for day, count in enumerate((4, 8, 16)):
        save(f"growth/VID1_A1_1_0{day}d00h00m.tif", nuclei(count))
    assert run("grown", "timecourse")["time"].tolist() == [0, 24, 48]
    assert run("grown", "wells")["doubling_time"][0] == pytest.approx(24, rel=0.2)
    assert Path("grown/timecourse.svg").exists()


def test_a_scratch_in_a_sheet_that_covers_all_else(run):
    rng = np.random.default_rng(0)
    for hour, width in ((0, 120), (6, 80), (12, 40), (18, 0)):
        sheet = 1500 * ndimage.gaussian_filter(rng.normal(size=(128, 256)), 1.5)
        sheet[:, 60 : 60 + width] = 0
        save(f"scratch/A01_{hour}h.tif", rng.normal(3000 + sheet, 20).astype(np.uint16))
    course = run("closed", "timecourse")
    assert (course["open_area"] / 128).tolist() == pytest.approx([120, 80, 40, 0], abs=12)
    assert course["confluence"].iloc[-1] > 98
    assert run("closed", "wells")["closing_rate"][0] == pytest.approx(128 * 40 / 6, rel=0.15)


def test_a_plate_of_stacks(run):
    for z, image in enumerate((nuclei(4), nuclei(4)[::-1]), 1):
        save(f"stacks/r01c01f01p0{z}-ch1sk1fk1fl1.tiff", image)
    summary = run("flat", "summary")
    assert summary["count"].tolist() == pytest.approx([8], abs=1) and "median_area" in summary
