"""Cell types, neighbours, coefficients and the hot spot."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import measure as skimage

import demarcate
from demarcate.catalogue import commands
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.measuring.compartments import grow_rings
from demarcate.measuring.rows import rows_of
from demarcate.measuring.spatial import find_hot_spot, with_neighbours
from demarcate.run.writer import write_results
from tests.measuring.panels import NAMES, TYPES, grid, painted, phenotypes, spilling
from tests.support import write_in_chunks

PANEL = {"channel_axis": 0, "names": NAMES, "shape": False}


@pytest.mark.parametrize("folder", ["murphy_codex", "bsst265", "fly_sheets"])
@pytest.mark.parametrize("membrane", [False, True])
def test_types_in_real_outlines_are_found_despite_spill(shared, folder, membrane):
    file = sorted((shared / "data/cells" / folder / "validation/labels").iterdir())[0]
    labels, image, truth = spilling(tifffile.imread(file), membrane, np.random.default_rng(0))
    found = demarcate.measure(labels, image, positive="CD3,CD8", **PANEL)
    assert np.mean(found.table["phenotype"] == phenotypes(truth)) >= 0.95


def test_each_marker_has_its_cutoff_and_column_and_each_type_its_count():
    labels, image = grid(), painted()
    found = demarcate.measure(labels, image, positive=["cd3", "CD8"], cutoff={"cd8": 150}, **PANEL)
    assert found.table["phenotype"].tolist() == phenotypes(TYPES)
    assert np.array_equal(found.table[["positive_CD3", "positive_CD8"]], TYPES)
    assert np.array_equal(found.table["positive"], TYPES.all(axis=1))
    assert found.summary["cutoff_CD8"] == 150 and 100 < found.summary["cutoff_CD3"] < 300
    counts = found.phenotypes.set_index("phenotype")["count"].to_dict()
    assert counts == {"CD3+ CD8+": 12, "CD3+ CD8-": 12, "CD3- CD8+": 0, "CD3- CD8-": 24}
    assert found.summary["density_CD3+CD8-"] == 12 / labels.size
    assert found.plot("CD8").get_title().startswith("12 of 48")
    assert len({roi.stroke_color for roi in found._outcome().rois()}) == 3


def test_a_marker_with_one_group_is_flagged_and_left_out():
    found = demarcate.measure(grid(), painted(), positive="DAPI,CD3", **PANEL)
    assert found.flags == ("no cut-off for DAPI",)
    assert set(found.table["phenotype"]) == {"CD3+", "CD3-"}
    assert np.isnan(found.summary["percent_positive"]) and found.table["positive"].isna().all()


def test_a_marker_is_read_in_its_compartment():
    labels, image = grid(), painted()
    around = ndimage.grey_dilation(labels, 7) * (labels == 0)
    image[2] = np.random.default_rng(0).normal(100 + 200 * (around % 2), 3)
    found = demarcate.measure(labels, image, ring=2, positive="CD3:nucleus,CD8:cytoplasm", **PANEL)
    assert found.table["positive_CD8"].tolist() == [1, 0] * 24
    assert np.array_equal(found.table["positive_CD3"], TYPES[:, 0])


def test_forty_markers():
    rng, labels = np.random.default_rng(0), grid()
    truth, names = rng.random((48, 40)) < 0.5, [f"M{n}" for n in range(40)]
    options = {"names": names, "positive": names, "neighbours": 25, "named_columns": True}
    found = demarcate.measure(labels, painted(truth)[1:], channel_axis=0, shape=False, **options)
    assert np.array_equal(found.table[[f"positive_{name}" for name in names]], truth)
    assert found.phenotypes["count"].sum() == 48 and "neighbours_M39+" in found.table
    cells = found.to_anndata()
    assert list(cells.var_names) == names and "mean_M0" not in cells.obs
    assert np.array_equal(cells.X > 200, truth)


def test_anndata_survives_its_file(tmp_path):
    import anndata

    found = demarcate.measure(grid(), painted(), spacing=(2, 2), positive="CD3,CD8", **PANEL)
    found.to_anndata().write_h5ad(tmp_path / "a.h5ad")
    cells = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert list(cells.var_names) == NAMES and cells.obs["phenotype"].dtype == "category"
    assert np.array_equal(cells.obsm["spatial"], found.table[["x", "y"]])
    assert cells[:, "CD8"].X.ravel() == pytest.approx(found.table["mean_c3"])
    assert demarcate.measure(grid()).to_anndata().shape == (48, 0)


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"positive": "CD4"}, "Choose from: DAPI, CD3, CD8"),
        ({"positive": "CD3,c2"}, "twice"),
        ({"positive": "CD3:cell"}, "cell_mean_c2"),
        ({"positive": "CD3,CD8", "cutoff": 5}, "CD3=120"),
        ({"positive": "CD3,CD8", "cutoff": "5,6"}, "CD3=120"),
        ({"positive": "CD3,CD8", "cutoff": "CD4=5"}, "CD3=120"),
        ({"positive": "CD3", "cutoff": "CD3=nan"}, "CD3=120"),
        ({"spots": "CD4"}, "They are DAPI, CD3, CD8"),
        ({"names": "a,b"}, "has 3"),
        ({"names": "a,b,A"}, "of its own"),
        ({"colocalise": "CD3"}, "two channels"),
        ({"colocalise": "CD3,c9"}, "the last is c3"),
        ({"hot_spot": 100}, "needs 'positive'"),
    ],
)
def test_bad_markers_are_named(keywords, words):
    with pytest.raises(demarcate.InputError, match=words):
        _ = demarcate.measure(grid(), painted(), **PANEL | keywords).table


def test_no_cells_give_empty_tables(tmp_path):
    options = {"positive": "CD3,CD8", "cutoff": "CD3=1,CD8=1", "neighbours": 9, "hot_spot": 99}
    found = demarcate.measure(0 * grid(), painted(), colocalise="c2,c3", **options, **PANEL)
    assert found.phenotypes["count"].tolist() == [0] * 4
    assert np.isnan(found.summary["hot_spot_percent"])
    found.save(tmp_path)


@given(st.integers(0, 40), st.sampled_from(["xy", "xyz"]), st.integers(0, 99))
def test_neighbours_are_those_of_brute_force(count, axes, seed):
    rng = np.random.default_rng(seed)
    points, among = rng.integers(0, 9, (count, len(axes))), rng.random(count) < 0.2
    found = with_neighbours(pd.DataFrame(points, columns=list(axes)), {"A+": among}, 3.1)
    apart = cdist(points, points) + np.diag(np.full(count, np.inf))
    assert np.array_equal(found["neighbours"], (apart <= 3.1).sum(axis=1))
    assert np.array_equal(found["neighbours_A+"], (apart[:, among] <= 3.1).sum(axis=1))
    nearest = apart[:, among].min(axis=1, initial=np.inf)
    assert found["distance_to_A+"].fillna(np.inf).tolist() == pytest.approx(nearest)


@pytest.mark.parametrize("seed", range(4))
def test_the_hot_spot_is_where_the_positives_are_and_not_a_stray_cell(seed):
    rng = np.random.default_rng(seed)
    points, centre = rng.uniform(0, 600, (4000, 2)), rng.uniform(100, 500, 2)
    chance = np.where(np.linalg.norm(points - centre, axis=1) < 70, 0.6, 0.1)
    table = pd.DataFrame([*np.c_[points, rng.random(4000) < chance], (900, 900, 1)])
    table.columns = ["x", "y", "positive"]
    spot = find_hot_spot(table, np.pi * 60**2, Field(0, 0, 0))
    inside = np.hypot(table["x"] - spot.x, table["y"] - spot.y) <= 60
    assert spot[:2] == (pytest.approx(100 * table["positive"][inside].mean()), inside.sum())
    assert np.hypot(spot.x - centre[0], spot.y - centre[1]) < 35
    within = cdist(centre + np.array(list(product(range(-40, 41, 2), repeat=2))), points) <= 60
    assert spot.percent >= 100 * (within @ table["positive"][:-1] / within.sum(axis=1)).max() - 0.5


def test_the_coefficients_are_those_of_scikit_image():
    rng, labels = np.random.default_rng(0), grid()
    blobs = ndimage.gaussian_filter(rng.normal(size=(2, *labels.shape)), (0, 1, 1)).clip(0)
    image = rng.normal(100 + 900 * np.array([blobs[0], blobs.sum(axis=0)]) * (labels > 0), 2)
    found = demarcate.measure(labels, image, channel_axis=0, colocalise="c1,c2", shape=False)
    levels = rows_of(found._result)[0].baseline.levels
    assert [level.background for level in levels] == pytest.approx([100, 100], abs=1)
    above = [plane - level.background for plane, level in zip(image, levels, strict=True)]
    a, b = (each * (each > 3 * level.noise) for each, level in zip(above, levels, strict=True))
    for row in found.table.itertuples():
        cell = labels == row.id
        assert row.pearson_c1_c2 == pytest.approx(skimage.pearson_corr_coeff(*image, cell)[0])
        assert row.manders_c1_c2 == pytest.approx(skimage.manders_coloc_coeff(a, b > 0, cell))
        assert row.manders_c2_c1 == pytest.approx(skimage.manders_coloc_coeff(b, a > 0, cell))
    assert found.table["manders_c2_c1"].median() < 0.9 < found.table["manders_c1_c2"].median()


@given(st.integers(0, 999), st.sampled_from([(1, 1), (2, 1), (3, 1, 1)]), st.integers(3, 7))
def test_a_ring_has_the_pixels_nearest_to_its_object(seed, spacing, width):
    rng, shape = np.random.default_rng(seed), (4, 9, 11)[-len(spacing) :]
    labels = (rng.integers(1, 5, shape) * (rng.random(shape) < 0.05)).astype(np.int32)
    places = np.argwhere(labels >= 0) * spacing
    apart = [cdist(places, places[labels.ravel() == n]).min(1, initial=99) for n in range(1, 5)]
    nearest = (np.argmin(apart, axis=0) + 1) * (np.min(apart, axis=0) <= width)
    assert np.array_equal(grow_rings(labels, width, spacing).ravel(), nearest)


def test_a_movies_regions_and_types_are_means_over_its_frames():
    movie = Image(np.stack([painted()] * 3)[:, None])
    options = {"names": NAMES, "positive": "CD3", "by_region": np.ones_like(grid())}
    found = demarcate.measure(grid(), movie, **options)
    assert found.regions[["count", "area"]].to_numpy().tolist() == [[48, grid().size]]
    assert found.summary["count_in_1"] == 48 and found.phenotypes["count"].tolist() == [24] * 4


@pytest.mark.parametrize("depth", [0, 2])
def test_chunks_change_nothing_for_cells_that_touch(tmp_path, depth):
    rng = np.random.default_rng(0)
    seeds = ndimage.label(rng.random((90, 100)) < 0.006)[0]
    sheet = seeds[*ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1]]
    labels, image, _ = spilling(sheet, False, rng)
    if depth:
        labels, image = np.stack([labels] * depth), np.stack([image] * depth, axis=1)
    request, command = (
        Request(as_image(labels), {"image": as_image(image, 0)}),
        commands()["measure"],
    )
    given = {"names": NAMES, "positive": "CD3,CD8", "colocalise": "CD3,CD8", "geojson": True}
    options = command.options.parse(given | {"neighbours": 15, "hot_spot": 900, "shape": False})
    write_results(command.run(request, options), tmp_path / "whole", "a")
    write_in_chunks("measure", request, options, tmp_path / "parts", 32)
    for file in ("tables/a.csv", "phenotypes/a.csv", "geojson/a.geojson"):
        lines = ((tmp_path / way / file).read_text().splitlines() for way in ("whole", "parts"))
        ours, theirs = ({line.rstrip(",") for line in each} for each in lines)
        assert ours == theirs and len(ours) > 2
