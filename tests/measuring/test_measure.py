import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import demarcate


def test_the_ratio_is_taken_above_the_background(culture):
    labels, image = culture()
    table = demarcate.measure(labels, image, (0.5, 0.5), 0, ring=2).table
    assert table["background_c2"].tolist() == pytest.approx([100] * 12, abs=0.5)
    assert table["ring_mean_c2"].tolist() == pytest.approx([300] * 12, abs=2)
    assert table["ratio_c2"].tolist() == pytest.approx([0.5, 3] * 6, rel=0.02)


def test_black_padding_is_not_the_background(culture):
    labels, image = culture()
    table = demarcate.measure(np.pad(labels, 40), np.pad(image[1], 40), ring=2).table
    assert table["background_c1"].tolist() == pytest.approx([100] * 12, abs=0.5)


@given(st.integers(0, 1000), st.sampled_from([(1.0, 1.0), (0.4, 0.3), (2.0, 0.5, 0.5)]))
def test_a_ring_is_the_free_pixels_nearest_to_its_nucleus(seed, spacing):
    rng, shape = np.random.default_rng(seed), (6, 24, 24)[-len(spacing) :]
    labels = np.zeros(shape, int)
    labels.flat[rng.choice(labels.size, 5, replace=False)] = [3, 5, 8, 20, 21]
    labels = ndimage.grey_dilation(labels, 3)
    ids = np.unique(labels)[1:]
    distances = np.array([ndimage.distance_transform_edt(labels != i, spacing) for i in ids])
    nearest = ids[distances.astype(np.float32).argmin(axis=0)]
    expected = nearest * (distances.min(axis=0) <= 2.1) * (labels == 0)
    assert np.array_equal(demarcate.measure(labels, spacing=spacing, ring=2.1).rings, expected)


def test_each_nucleus_gets_its_cell(culture):
    labels, image = culture()
    found = demarcate.measure(labels, image, channel_axis=0, cells=1)
    radii = np.sqrt(found.table["cell_area"] / np.pi)
    assert radii.tolist() == pytest.approx([20] * 12, abs=1.5)
    assert found.table["ratio_c2"].tolist() == pytest.approx([0.5, 3] * 6, rel=0.03)
    assert np.array_equal(found.cells[labels > 0], labels[labels > 0])


def test_foci_are_counted_and_listed_and_hot_pixels_are_not(culture):
    labels, image = culture()
    image[2, 30, 30] = 4000
    found = demarcate.measure(labels, image, channel_axis=0, spots=2)
    assert found.table["spots_c3"].tolist() == [0, 1, 2, 3] * 3
    assert found.spots.iloc[0][["parent", "x", "y"]].tolist() == [2, 78.5, 25.5]
    assert found.summary["mean_spots_c3"] == 1.5


def test_foci_above_each_other_are_two():
    labels, points = np.zeros((20, 40, 40), int), np.zeros((20, 40, 40))
    labels[2:18, 8:32, 8:32], points[[6, 13, 9], [15, 15, 25], 20] = 1, 8000
    image = 50 * labels + ndimage.gaussian_filter(points, (1, 1.3, 1.3))
    image += np.random.default_rng(0).normal(20, 4, image.shape)
    spots = demarcate.measure(labels, image, (0.6, 0.2, 0.2), spots=0).spots
    assert sorted(spots["z"]) == pytest.approx([3.9, 5.7, 8.1])


def test_dab_is_an_optical_density_and_gives_an_h_score(culture, slide):
    labels = culture()[0]
    image = slide(labels, [0, 0.3, 0.5, 0.8], blue=(0.55, 0.74, 0.38))
    found = demarcate.measure(labels, image, positive="mean_dab", cutoff=0.2)
    assert found.table["mean_dab"].tolist() == pytest.approx([0, 0.3, 0.5, 0.8] * 3, abs=0.03)
    assert found.table["mean_haematoxylin"].tolist() == pytest.approx([0.5] * 12, abs=0.04)
    assert (found.summary["percent_positive"], found.summary["h_score"]) == (75, 150)


def test_a_slide_without_dab_has_no_positive_cell_and_fluorescence_no_stain(culture, slide):
    labels, image = culture()
    negative = demarcate.measure(labels, slide(labels, [0]), positive="mean_dab")
    assert negative.summary["percent_positive"] == 0
    assert "mean_dab" not in demarcate.measure(labels, np.moveaxis(image, 0, -1)).table


def test_regions_have_counts_and_densities(culture):
    labels = culture()[0]
    regions = np.zeros(labels.shape, int)
    regions[:, :60], regions[:, 60:150], regions[:, 200:] = 1, 2, 5
    found = demarcate.measure(labels, by_region=regions)
    assert found.table["region"].tolist() == ["1", "2", "2", ""] * 3
    assert found.regions["count"].tolist() == [3, 6, 0]
    assert found.regions["density"].tolist() == pytest.approx([3 / 60 / 156, 6 / 90 / 156, 0])


@pytest.mark.parametrize("shape", [(20, 20), (5, 20, 20)])
def test_no_objects_give_the_same_columns(shape):
    labels, image = np.zeros(shape, int), np.ones(shape)
    every = {"ring": 2, "cells": 0, "spots": 0, "positive": "mean_c1", "by_region": image}
    empty = demarcate.measure(labels, image, **every)
    labels[..., 5:9, 5:9] = 2
    assert list(empty.table) == list(demarcate.measure(labels, image, **every).table)
    assert empty.summary["count"] == empty.summary["percent_covered"] == 0


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"ring": 0.4}, "less than a pixel"),
        ({"ring": 1e9}, "too wide"),
        ({"spots": 3}, "the last is c3"),
        ({"positive": "mean"}, "mean_c1"),
        ({"cutoff": 3}, "needs 'positive'"),
        ({"by_region": np.ones((4, 4))}, "'by_region'.*4 x 4"),
    ],
)
def test_bad_keywords_are_named(culture, keywords, words):
    with pytest.raises(demarcate.InputError, match=words):
        _ = demarcate.measure(*culture(), channel_axis=0, **keywords).table


def test_the_table_is_of_the_labels_as_edited_and_of_the_image_as_it_was(pair_mask):
    image = np.full(pair_mask.shape, 7.0)
    objects = demarcate.split(pair_mask, image=image, use_image=False)
    image[:] = 0
    objects.labels[objects.labels == 1] = 2_000_000_000
    assert objects.table["id"].tolist() == [2, 3, 2_000_000_000]
    assert objects.table["mean_c1"].tolist() == [7, 7, 7]
    assert objects.table["confidence"].isna().tolist() == [False, False, True]
    assert len(objects.ellipses.centres) == 3


def test_a_result_is_plotted_saved_and_pickled(culture, tmp_path):
    labels, image = culture()
    found = demarcate.measure(labels, image, channel_axis=0, ring=3, positive="ratio_c2", spots=2)
    assert found.plot("ratio_c2").get_title().startswith("6 of 12 positive")
    assert found.plot().images and found._repr_png_().startswith(b"\x89PNG")
    found.save(tmp_path, "a")
    assert pd.read_csv(tmp_path / "tables/a.csv")["positive"].tolist() == [0, 1] * 6
    assert np.array_equal(demarcate.read(tmp_path / "labels/a.tif").pixels.squeeze(), labels)
    assert len(pd.read_csv(tmp_path / "spots/a.csv")) == 18
    with pytest.raises(demarcate.InputError, match="exists"):
        found.save(tmp_path, "a")
    assert pickle.loads(pickle.dumps(found)).table.equals(found.table)
