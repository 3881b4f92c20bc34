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
