import numpy as np
import pytest
from scipy import ndimage
from skimage import draw

import demarcate
from tests.support import imagej_class


def test_the_table_agrees_with_imagej():
    labels = np.zeros((90, 100), np.int32)
    labels[draw.ellipse(40, 55, 12, 30, rotation=0.5)] = 1
    image = np.random.default_rng(0).random(labels.shape, np.float32)
    row = demarcate.measure(labels, image).table.iloc[0]
    processor = imagej_class("ij.process.FloatProcessor")(image.T.tolist())
    outline = imagej_class("ij.process.FloatProcessor")(labels.T.astype(float).tolist())
    outline.setThreshold(1, 1)
    processor.setRoi(imagej_class("ij.plugin.filter.ThresholdToSelection")().convert(outline))
    theirs = processor.getStatistics()
    ours = row[["area", "x", "y", "major", "minor", "angle", "mean_c1", "sd_c1", "max_c1"]]
    names = ["area", "xCentroid", "yCentroid", "major", "minor", "angle", "mean", "stdDev", "max"]
    assert ours.tolist() == pytest.approx([getattr(theirs, name) for name in names], rel=2e-3)


def test_an_ellipsoid_is_measured_in_physical_units():
    spacing = (1.0, 0.25, 0.5)
    labels = draw.ellipsoid(12, 5, 8, spacing).astype(np.int32)
    row = demarcate.measure(labels, spacing=spacing).table.iloc[0]
    assert row[["major", "middle", "minor", "elevation"]].tolist() == pytest.approx(
        [24, 16, 10, 90], rel=0.02
    )
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * 12 * 5 * 8, rel=0.02)
    power = 1.6075  # Thomsen's formula, which is within 1.1 %
    surface = 4 * np.pi * np.mean(np.array([60, 96, 40]) ** power) ** (1 / power)
    assert row["surface"] == pytest.approx(surface, rel=0.04)
    assert row["feret"] == pytest.approx(24.5, rel=0.04)
    assert 0.88 < row["sphericity"] < 0.95


@pytest.mark.parametrize("width, height", [(1.0, 1.0), (0.3, 0.5)])
def test_shapes_are_those_of_analyze_particles(width, height):
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(200, 200)), 2.5)
    mask = ndimage.binary_fill_holes(noise > 0.06)
    ours = demarcate.measure(mask, spacing=(height, width)).table

    processor = imagej_class("ij.process.FloatProcessor")(mask.T.astype(float).tolist())
    processor.setThreshold(1, 1)
    imp = imagej_class("ij.ImagePlus")("mask", processor)
    imp.getCalibration().pixelWidth, imp.getCalibration().pixelHeight = width, height
    table, flags = (
        imagej_class("ij.measure.ResultsTable")(),
        imagej_class("ij.measure.Measurements"),
    )
    wanted = flags.AREA | flags.PERIMETER | flags.SHAPE_DESCRIPTORS | flags.FERET
    imagej_class("ij.plugin.filter.ParticleAnalyzer")(0, wanted, table, 0, 1e9).analyze(imp)

    assert len(ours) == table.size() > 50
    names = {"area": "Area", "perimeter": "Perim.", "circularity": "Circ.", "solidity": "Solidity"}
    for column, theirs in (names | {"feret": "Feret", "min_feret": "MinFeret"}).items():
        np.testing.assert_allclose(ours[column], table.getColumn(theirs), 1e-6, err_msg=column)


def test_edges_and_neighbours():
    labels = np.zeros((20, 40), int)
    labels[0:4, 3:7], labels[8:12, 9:13], labels[8:12, 30:34] = 900_000, 4, 17
    table = demarcate.measure(labels, spacing=(0.5, 0.5)).table
    assert table["id"].tolist() == [4, 17, 900_000]
    assert table["on_edge"].tolist() == [0, 0, 1]
    assert table["nearest_neighbour"].tolist() == pytest.approx([5, 10.5, 5])
