"""`measure` changes no outline that it is given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from roifile import ROI_TYPE, ImagejRoi

import demarcate
from demarcate.catalogue import commands
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from tests.support import write_in_chunks


def rectangle(top, left, height, width, **more):
    ends = {"bottom": int(top + height), "right": int(left + width)}
    return ImagejRoi(roitype=ROI_TYPE.RECT, top=int(top), left=int(left), **ends, **more)


def measure(image, rois, **options):
    command = commands()["measure"]
    return command.run(Request(image, marks={"objects": rois}), command.options.parse(options))


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_rois_keep_their_pixels(seed, tmp_path):
    rng = np.random.default_rng(seed)
    pixels, boxes = rng.random((64, 64)), rng.integers(2, 32, (8, 4))
    boxes[7] = boxes[0]
    rois, covered = [rectangle(*box) for box in boxes], np.zeros((64, 64), bool)
    for y, x, h, w in boxes:
        covered[y : y + h, x : x + w] = True
    outcome = measure(as_image(pixels), rois, ring=2)
    drawn = list(outcome.rois())
    again, added = (measure(as_image(pixels), each) for each in (drawn, drawn[:4] + rois[4:]))
    for table in (outcome.table(), again.table(), added.table()):
        assert table["area"].tolist() == (boxes[:, 2] * boxes[:, 3]).tolist()
        means = [pixels[y : y + h, x : x + w].mean() for y, x, h, w in boxes]
        assert table["mean_c1"].tolist() == pytest.approx(means)
    assert outcome.totals()["covered_area"] == covered.sum()
    if not seed:
        request = Request(as_image(pixels), marks={"objects": rois})
        options = commands()["measure"].options.parse({})
        write_in_chunks("measure", request, options, tmp_path, 32)
        assert pd.read_csv(tmp_path / "tables/a.csv")["mean_c1"].tolist() == pytest.approx(means)


def test_a_nucleus_within_its_cell_is_whole_in_a_volume():
    sections = (("cell", (2, 2, 20, 20)), ("nucleus", (8, 8, 5, 5)))
    rois = [rectangle(*box, name=name, position=z) for name, box in sections for z in (1, 2)]
    table = measure(as_image(np.random.default_rng(0).random((5, 30, 30))), rois).table()
    assert table["pixels"].tolist() == [800, 50]


def test_rois_of_no_one_frame_are_measured_in_every_frame():
    still = as_image(np.random.default_rng(0).random((32, 32)))
    movie = replace(still, pixels=still.pixels + np.arange(3).reshape(3, 1, 1, 1, 1))
    rois = [rectangle(2, 2, 8, 8), rectangle(12, 12, 9, 9)]
    first = measure(still, rois)
    for given in (rois, list(first.rois())):
        table = measure(movie, given).table()
        assert table["id"].tolist() == [1, 2] * 3 and table["frame"].tolist() == [1, 1, 2, 2, 3, 3]
        means = np.tile(first.table()["mean_c1"], 3) + table["frame"] - 1
        assert table["mean_c1"].tolist() == pytest.approx(means.tolist())


def test_one_label_image_is_measured_in_every_frame(shared, shell, tmp_path):
    movie, labels = (
        shared / "data/cases/fixed-outlines-on-a-movie" / n for n in ("movie.tif", "labels.tif")
    )
    assert shell("measure", movie, "--objects", labels, "--out", tmp_path)[0] == 0
    tables = pd.read_csv(tmp_path / "all-tables.csv"), demarcate.measure(labels, movie).table
    for table, first in zip(tables, (1, 0), strict=True):
        wanted = 100 + 100 * (table["frame"] + 1 - first) + 10 * table["id"]
        assert len(table) == 30 and table["mean_c1"].tolist() == pytest.approx(wanted, abs=1)
