"""The same measurements reach whole, chunked, tracked and corrected tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from roifile import ImagejRoi

import demarcate
from demarcate.catalogue import commands
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.measuring import columns, rows
from demarcate.objects.columns import Column
from demarcate.run.writer import write_results
from tests.support import as_saved, saved, write_in_chunks

EVERYTHING = {"shape": True, "ring": 9, "spots": 3, "positive": "ratio_c2", "by_region": "given"}
LEFT = ImagejRoi.frompoints([(0, 0), (100, 0), (100, 150), (0, 150)], name="left")


def run(name, request, **values):
    return commands()[name].run(request, commands()[name].options.parse(values))


def request_for(labels, image):
    return Request(as_image(labels), {"image": as_image(image, 0)}, {"by_region": [LEFT]})


@pytest.mark.parametrize(
    "name, depth, more", [("split", 0, {"cells": 2}), ("measure", 0, {}), ("measure", 3, {})]
)
def test_chunks_change_nothing(culture, tmp_path, name, depth, more):
    labels, image = culture()
    labels = np.roll(labels * 7, 20, axis=1)
    labels[40:46, 60:90] = 500  # a neighbour within reach of two rings
    if depth:
        labels, image = np.stack([labels] * depth), np.stack([image] * depth, axis=1)
    request = request_for(labels, np.roll(image, 20, axis=-1))
    options = commands()[name].options.parse(EVERYTHING | more)
    whole = write_results(commands()[name].run(request, options), tmp_path / "whole", "a").summary
    chunked = write_in_chunks(name, request, options, tmp_path / "parts", 32)
    for kind in ("tables", "spots", "regions"):
        ours, theirs = ((tmp_path / way / kind / "a.csv").read_text() for way in ("parts", "whole"))
        assert ours == theirs and len(ours.splitlines()) > 1
    assert chunked.facts == pytest.approx(whole.facts)


def test_tracked_cells_are_measured_alike(culture):
    labels, image = culture()
    movie, behind = (as_image(each, axis) for each, axis in ((labels, None), (image, 0)))
    movie, behind = (replace(each, pixels=each.pixels.repeat(2, 0)) for each in (movie, behind))
    outcome = run("track", Request(movie, {"image": behind}, {"by_region": [LEFT]}), **EVERYTHING)
    still = run("measure", request_for(labels, image), **EVERYTHING).table()
    columns = ["perimeter", "nearest_neighbour", "ratio_c2", "spots_c3", "positive", "region"]
    second = outcome.table().query("frame == 2").reset_index()
    pd.testing.assert_frame_equal(second[columns], still[columns])
    assert outcome.tables["spots"]().groupby("frame").size().to_dict() == {1: 18, 2: 18}


def test_corrected_cells_are_measured_alike(culture):
    labels, image = culture()
    request = request_for(labels, image)
    shown = saved("split", request, shape=True, ring=3, positive="ratio_c2")
    merged = run("correct", Request(shown), action="merge", objects="2,4")

    labels[labels == 4] = 2
    expected = demarcate.measure(labels, image, channel_axis=0, ring=3).table
    assert merged.table()["ratio_c2"].tolist() == pytest.approx(expected["ratio_c2"])
    row = merged.table().query("edited == 1")
    assert row[["id", "edited", "positive"]].to_numpy().tolist() == [[2, 1, 1]]
    again = run("measure", Request(as_saved(merged.result)))
    assert again.table().query("edited == 1")["id"].tolist() == [2]
    assert [roi.tobytes() for roi in again.rois()] == [roi.tobytes() for roi in merged.rois()]


def test_rois_are_measured_and_a_raw_image_alone_is_refused(culture):
    raw = as_image(culture()[1], 0)
    table = run("measure", Request(raw, marks={"objects": [LEFT]})).table()
    assert table[["area", "on_edge"]].to_numpy().tolist() == [[15000, 1]]
    with pytest.raises(demarcate.InputError, match="no objects to measure"):
        run("measure", Request(raw))


def test_a_new_measurement_reaches_every_table_and_summary(shell, tmp_path, pair_mask, monkeypatch):
    monkeypatch.setattr(columns, "MEASUREMENTS", [*columns.MEASUREMENTS])
    monkeypatch.setattr(rows, "MEASUREMENTS", columns.MEASUREMENTS)

    @columns.measurement(Column("radius", "radius of a disc of its area", "length"))
    def radius(crop):
        return {"radius": np.sqrt(crop.sizes(crop.labels) / np.pi)}

    tifffile.imwrite(
        tmp_path / "A01.tif", pair_mask, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    tifffile.imwrite(tmp_path / "A02.tif", pair_mask)
    how = ("--pattern", "{well}.tif", "--workers", 1, "--out", tmp_path / "out")
    assert shell("split", tmp_path, *how)[0] == 0
    table, wells = (
        pd.read_csv(tmp_path / "out" / name) for name in ("all-tables.csv", "wells.csv")
    )
    assert [table["radius"][2], table["radius_pixel"][5]] == pytest.approx([6, 12], rel=0.03)
    assert wells["median_radius"][0] == pytest.approx(table["radius"].median())
    assert demarcate.track([pair_mask] * 2).table["radius"].notna().all()
    columns.declared.cache_clear()
