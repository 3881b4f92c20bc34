"""QuPath's GeoJSON, in and out."""

import json

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import demarcate
from demarcate.core.image import Image
from demarcate.io.geojson import geometries, parse_geojson
from demarcate.io.raster import roi_mask, roi_points
from demarcate.io.rois import read_rois, write_rois
from demarcate.measuring import rows
from demarcate.measuring.companions import Companions
from tests.measuring.panels import NAMES, TYPES, grid, painted, phenotypes


def feature(kind, box, **properties):
    geometry = shapely.geometry.mapping(shapely.box(*box))
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"objectType": kind, **properties},
    }


@given(arrays(np.int32, (7, 9), elements=st.integers(0, 2), fill=st.nothing()))
def test_any_labels_are_valid_geometries_of_exactly_their_pixels(plane):
    y, x = np.indices(plane.shape) + 0.5
    shapes = geometries(plane, 70_000, 5)
    assert shapes.keys() == set(plane.flat) - {0}
    for label, geometry in shapes.items():
        shape = shapely.from_geojson(json.dumps(geometry))
        assert shape.is_valid and shape.area == np.sum(plane == label)
        assert np.array_equal(shapely.contains_xy(shape, x + 70_000, y + 5), plane == label)
        (roi,) = parse_geojson(json.dumps(geometry))
        assert np.array_equal(roi_mask(roi, plane.shape, (5, 70_000)), plane == label)


@pytest.mark.parametrize("frames, slices", [(1, 1), (1, 3), (2, 1)])
def test_objects_come_back_with_their_pixels_and_ids(tmp_path, frames, slices):
    plane = grid().astype(np.int32) * 3
    plane[10:13, 10:13], plane[0, 0], plane[1, 1] = 0, 3, 3
    pixels = np.array([np.roll(plane, n, 0) for n in range(frames * slices)])
    labels = Image(pixels.reshape(frames, slices, 1, *plane.shape))
    demarcate.measure(labels, geojson=True, shape=False).save(tmp_path, "a")
    back = demarcate.measure(
        tmp_path / "geojson/a.geojson", Image(labels.pixels * 0.5), shape=False
    )
    assert np.array_equal(back.labels, pixels.squeeze())


def test_cells_have_what_qupath_reads(tmp_path, monkeypatch):
    cells = np.kron(np.arange(1, 49).reshape(6, 8), np.ones((24, 24), np.int32))

    def find_cells(executor, *_):
        executor.job.store.volume("cells", (1, *cells.shape))[:] = cells
        return Companions(executor.job.store, "cells", np.zeros(3, int))

    monkeypatch.setattr(rows, "find_companions", find_cells)
    options = {"names": NAMES, "positive": "CD3,CD8", "cells": "CD3", "hot_spot": 2000}
    found = demarcate.measure(grid(), painted(), channel_axis=0, geojson=True, **options)
    found.save(tmp_path, "a")
    text = (tmp_path / "geojson/a.geojson").read_text()
    *features, circle = json.loads(text, parse_constant=pytest.fail)["features"]
    assert shapely.from_geojson(text).geoms[-1].area == pytest.approx(2000, rel=0.01)
    assert circle["properties"]["name"] == f"hot spot {found.summary['hot_spot_percent']:.1f} %"
    for each, kind, area in zip(features, phenotypes(TYPES), found.table["area"], strict=True):
        about = each["properties"]
        assert about["objectType"] == "cell" and about["classification"]["name"] == kind
        assert len(about["classification"]["color"]) == 3  # QuPath refuses a class without one
        assert shapely.geometry.shape(each["geometry"]).area == 24**2
        assert shapely.geometry.shape(each["nucleusGeometry"]).area == area
        assert about["measurements"]["area"] == area
    back = demarcate.measure(tmp_path / "geojson/a.geojson", painted(), channel_axis=0)
    assert np.array_equal(back.labels, grid())


def test_detections_are_the_objects_and_annotations_the_regions(tmp_path):
    features = [
        feature("annotation", (0, 0, 20.5, 30), classification={"name": "Tumor"}, name="first"),
        feature("annotation", (25, 0, 40, 30), classification={"names": ["Stroma", "Hot"]}),
        feature("detection", (2, 2, 6, 6)),
        feature("cell", (30, 2, 35, 6)),
        {"type": "Feature", "geometry": None, "properties": None},
    ]
    (file := tmp_path / "a.geojson").write_text(json.dumps(features))
    table = demarcate.measure(file, np.ones((30, 40)), by_region=file).table
    assert table[["area", "region"]].to_numpy().tolist() == [[16, "Tumor"], [20, "Stroma: Hot"]]
    write_rois(tmp_path / "a.zip", rois := read_rois(file))
    for ours, again in zip(rois, read_rois(tmp_path / "a.zip"), strict=True):
        assert np.array_equal(roi_mask(ours, (30, 40)), roi_mask(again, (30, 40)))


def test_a_point_is_in_the_pixel_that_holds_it():
    (roi,) = parse_geojson(b'{"type": "MultiPoint", "coordinates": [[3.9, 7.0], [0.1, 2.5]]}')
    assert [p[1:] for p in roi_points(roi, Image(np.zeros((1, 1, 1, 9, 9))))] == [(7, 3), (2, 0)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "[" * 5000,
        '{"type": "Circle", "coordinates": [1]}',
        '{"type": "Polygon", "coordinates": [[[0, 0], [1, NaN], [5, 5]]]}',
        '{"type": "Polygon", "coordinates": [[[0, 0], [1, 1e12], [5, 5]]]}',
    ],
    ids=len,
)
def test_a_damaged_file_is_refused_in_one_line(tmp_path, text):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(demarcate.InputError, match=r"a\.geojson is truncated, damaged"):
        read_rois(tmp_path / "a.geojson")


def test_a_folder_of_exports_pairs_with_its_images(shared, shell, tmp_path):
    case = shared / "data/cases/qupath-geojson"
    assert shell("measure", case, "--objects", case, "--out", tmp_path)[0] == 0
    ours, truth = (tifffile.imread(f / "img1.tif") for f in (tmp_path / "labels", case / "truth"))
    assert demarcate.evaluate(ours, truth).table[["tp", "fp", "fn"]].to_numpy().tolist() == [
        [12, 0, 0]
    ]
    assert np.array_equal(ours > 0, truth > 0)
