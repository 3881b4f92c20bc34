"""The movie that TrackMate's file names. No ImageJ is needed for this."""

from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

from tests.imagej.scenes import balls, shell_labels


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_its_image_has_the_frames_of_its_spots(tmp_path, axes):
    movie = np.array([balls((60, 90), (30, 25 + 4 * t)) for t in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": axes})
    shell_labels("track", tmp_path / "a.tif", tmp_path / "out")
    folder = tmp_path / "out" / "trackmate"
    named = ElementTree.parse(folder / "a.xml").find("Settings/ImageData").get("filename")
    with tifffile.TiffFile(folder / named) as file:
        assert file.imagej_metadata["frames"] == 5 and np.array_equal(file.asarray(), movie)


def test_an_rgb_movie_comes_as_channels_since_trackmate_measures_no_rgb(tmp_path):
    cells = np.array([balls((60, 90), (30, 25 + 4 * t)) for t in range(3)])
    movie = np.stack([cells // 9, cells // 9, cells], axis=-1)
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "TYXS"})
    shell_labels("track", tmp_path / "a.tif", tmp_path / "out", channel=3, threshold=100)
    folder = tmp_path / "out" / "trackmate"
    named = ElementTree.parse(folder / "a.xml").find("Settings/ImageData").get("filename")
    with tifffile.TiffFile(folder / named) as file:
        assert file.series[0].axes == "TCYX"
        assert np.array_equal(file.asarray(), np.moveaxis(movie, -1, 1))


def test_its_spots_have_areas_and_an_analyzer_that_renews_them(tmp_path):
    movie = np.array([balls((60, 90), (30, 25 + 4 * t)) for t in range(3)])
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "TYX"})
    shell_labels("track", tmp_path / "a.tif", tmp_path / "out")
    file = ElementTree.parse(tmp_path / "out" / "trackmate" / "a.xml")
    areas = [float(spot.get("AREA")) for spot in file.iter("Spot")]
    assert areas == np.count_nonzero(movie, axis=(1, 2)).tolist()
    assert file.find(".//SpotAnalyzers/Analyzer[@key='Spot 2D shape descriptors']") is not None
