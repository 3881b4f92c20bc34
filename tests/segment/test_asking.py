"""What the model can be asked: nuclei or whole cells, each with the other, and a click."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from roifile import ROI_TYPE, ImagejRoi
from skimage.segmentation import expand_labels

import demarcate
from demarcate import InputError
from demarcate.geometry.overlaps import Overlaps
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.measuring.companions import cells_of, nuclei_of
from tests.drawn import errors, ovals, photo
from tests.support import overlaid_labels, saved

NUCLEI = np.pad(ovals(24) * (ovals(24) != 2), 12)
CELLS = expand_labels(NUCLEI, 9)
IMAGE = np.stack([photo(NUCLEI), photo(CELLS) + photo(NUCLEI, noise=0) - 20])


def test_find_says_which_of_two_readings_is_wanted():
    merged = np.dstack([0 * IMAGE[0], photo(CELLS), IMAGE[0]]).clip(0).astype(np.uint8)
    for find, truth in (("nuclei", NUCLEI), ("cells", CELLS)):
        found = demarcate.segment(merged, find=find)
        assert found.find == find and errors(truth, found.labels) <= 2
    seen = demarcate.segment(merged)
    again = demarcate.segment(merged, find=seen.find, diameter=seen.diameter)
    assert np.array_equal(again.labels, seen.labels)


@pytest.mark.parametrize("model", [None, "fast"])
def test_nuclei_and_cells_are_paired_either_way(model, tmp_path):
    how = {"channel_axis": 0, "shape": True, "model": model}
    nuclei = demarcate.segment(IMAGE, channel=0, cells=1, **how)
    cells = demarcate.segment(IMAGE, channel=1, nuclei=0, **how)
    assert errors(CELLS, nuclei.cells) + errors(CELLS, cells.labels) <= 2
    assert errors(NUCLEI, nuclei.labels) + errors(NUCLEI, cells.nuclei) <= 2
    assert (cells.channel, cells.cells, nuclei.nuclei) == (1, None, None)
    for table, whole, inner in ((nuclei.table, "cell_", ""), (cells.table, "", "nucleus_")):
        table = table[table["nuclei"] == 1]
        assert len(table) >= 7
        assert table[f"{whole}area"].equals(table[f"{inner}area"] + table["cytoplasm_area"])
        assert (table[f"{whole}perimeter"] > table[f"{inner}perimeter"]).all()
        assert table["ratio_c2"].median() == pytest.approx(2, rel=0.15)
    cells.save(tmp_path)
    assert len(list((tmp_path / "nuclei").iterdir())) == 1


def test_measure_pairs_objects_that_are_given():
    table = demarcate.measure(CELLS, IMAGE, channel_axis=0, nuclei=0).table
    assert table["nucleus_area"].median() == pytest.approx(np.count_nonzero(NUCLEI) / 8, rel=0.15)
    with pytest.raises(InputError, match="'cells' if the objects are nuclei"):
        demarcate.measure(CELLS, IMAGE, channel_axis=0, nuclei=0, cells=1)


def test_a_cell_with_two_nuclei_stays_whole_and_a_nucleus_without_a_cell_has_none():
    nuclei, cells = np.array([[0, 1, 0, 2, 2, 0, 0, 3]]), np.array([[7, 7, 7, 7, 7, 7, 0, 0]])
    pairs = cells_of(nuclei, cells)
    assert pairs.labels.tolist() == [[2] * 6 + [0, 0]]
    np.testing.assert_array_equal(pairs.nuclei, [2, 2, np.nan])
    assert nuclei_of(np.array([[1] * 6 + [2, 0]]), nuclei).nuclei.tolist() == [2, 0]


@given(arrays(np.int32, (2, 4, 6), elements=st.integers(0, 3)))
def test_a_nucleus_never_lies_outside_its_cell(both):
    objects, found = (
        np.unique(np.append(both[0], 0), return_inverse=True)[1][:-1].reshape(4, 6),
        both[1],
    )
    pairs = cells_of(objects, found)
    assert np.array_equal(pairs.labels[objects > 0], pairs.number[objects[objects > 0]])
    inner = nuclei_of(objects, found).labels
    assert np.array_equal(inner[inner > 0], objects[inner > 0])


@pytest.fixture(scope="module")
def image():
    return photo(ovals())


@pytest.mark.parametrize("fault", ["missed", "merged", "too small"])
def test_a_click_mends_a_cell_and_leaves_the_others(image, fault):
    truth, wrong = ovals(), ovals()
    wrong[truth == 2] = {"missed": 0, "merged": 1, "too small": 0}[fault]
    wrong[26:32, 50:56] = 2 if fault == "too small" else wrong[29, 53]
    before = demarcate.measure(wrong, image)
    after = before.add((29, 53))
    assert errors(truth, after.labels) == 0
    assert np.array_equal(after.labels[truth > 2], truth[truth > 2])
    assert np.array_equal(after.undo().labels, wrong)


def test_a_point_selection_is_a_click(image):
    point = ImagejRoi.frompoints([(53, 29)])
    point.roitype = ROI_TYPE.POINT
    added = saved("correct", Request(as_image(image), selection=point), action="add")
    assert errors(ovals() * (ovals() == 2), overlaid_labels(added)[0, 0]) == 0


def test_a_click_in_a_stack_gives_the_whole_cell():
    z, y, x = np.mgrid[:15, :70, :70]
    balls = [np.hypot(np.hypot(y - c, x - c), 2 * (z - 7)) < 12 for c in (18, 50)]
    stack = photo(balls[0] + 2 * balls[1], blur=(0.5, 1, 1))
    after = demarcate.measure(balls[0], stack, spacing=(2, 1, 1)).add((7, 50, 50))
    assert Overlaps.of(balls[0] + 2 * balls[1], after.labels).matched()[0].all()


def test_a_click_needs_an_image():
    with pytest.raises(InputError, match="needs the image"):
        demarcate.split(ovals() > 0).add((3, 3))


def test_a_model_of_version_1_cannot_be_asked(shared):
    stored = shared / "data/stored/d8e0daa"
    with pytest.raises(InputError, match="Leave 'find' out"):
        demarcate.segment(
            stored / "in/plate/B01.tif", model=stored / "cells.safetensors", find="cells"
        )


def test_a_run_decides_once_what_to_find_and_takes_the_fast_model_by_name(shell, image, tmp_path):
    for name, pixels in (("a", image), ("b", image[::-1])):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels.astype("f4"))
    assert shell("segment", tmp_path, "--model", "fast", "--out", tmp_path / "out")[0] == 0
    summary, alone = (
        pd.read_csv(tmp_path / "out/summary.csv"),
        demarcate.segment(image, model="fast"),
    )
    assert set(summary["model"]) == {alone.model_digest}
    assert f'"find": "{summary["find"][0]}"' in (tmp_path / "out/settings.json").read_text()


def test_the_wells_of_a_plate_share_one_size(shell, tmp_path):
    for well, width in (("A01", 9), ("A02", 28), ("A03", 28), ("A04", 27)):
        labels = np.pad(ovals(width), (0, 190))[:190, :190]
        tifffile.imwrite(tmp_path / f"{well}.tif", photo(labels).astype("f4"))
    assert shell("segment", tmp_path, "--model", "fast", "--out", tmp_path / "out")[0] == 0
    (diameter,) = pd.read_csv(tmp_path / "out/summary.csv")["diameter"].dropna().unique()
    assert diameter == pytest.approx(28, rel=0.2)
