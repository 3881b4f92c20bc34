import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from demarcate import InputError, segment
from demarcate.catalogue import SEGMENT
from demarcate.core.image import Image
from demarcate.inputs.request import Request
from demarcate.segmentation.options import SegmentOptions


@pytest.fixture(scope="module")
def channels(ovals, photo):
    """Nine cells in the first channel, and two of them in the second."""
    return np.stack([photo(ovals()), photo(ovals() > 7)]).astype(np.uint16)


@pytest.fixture
def image(channels):
    return Image(channels[None, None])


def run(request, **options):
    return SEGMENT.run(request, SegmentOptions(**options))


def test_the_channel_is_the_option_else_the_one_shown(image):
    assert len(run(Request(image)).table()) == 9
    assert len(run(Request(image, channel=1)).table()) == 2
    table = run(Request(image, channel=0), channel=2).table()
    assert list(table["channel"]) == [2, 2]
    assert {"mean_c1", "mean_c2"} <= set(table)
    with pytest.raises(InputError, match="channel"):
        run(Request(image), channel=3)


def test_imagejs_threshold_is_respected_on_its_own_channel(image, channels):
    request = Request(image, threshold=(60, 118), channel=1)
    inside = (channels[1] >= 60) & (channels[1] <= 118)
    assert np.array_equal(run(request).labels.pixels.squeeze() > 0, inside)
    assert np.array_equal(run(request, threshold=90).labels.pixels.squeeze() > 0, channels[1] >= 90)
    other = run(request, channel=1)
    assert len(other.table()) == 9
    assert "another channel" in other.notes[0]


@pytest.mark.parametrize("threshold", [None, (70, 999)])
def test_nothing_outside_the_selection_is_found(image, threshold):
    top_row = ImagejRoi(roitype=ROI_TYPE.RECT, left=0, top=0, right=156, bottom=50)
    labels = run(Request(image, selection=top_row, threshold=threshold)).labels.pixels.squeeze()
    assert labels.max() == 3
    assert not labels[50:].any()


def test_channel_fusion_adds_the_other_channels_cells(channels):
    assert len(run(Request(Image(channels[None, None, ::-1])), fusion="channels").table()) == 9


def test_an_empty_frame_of_a_movie_has_no_objects(channels):
    frames = np.stack([channels[1], np.full_like(channels[1], 20), channels[1]])
    assert list(run(Request(Image(frames[:, None, None]))).table()["frame"]) == [1, 1, 3, 3]


def test_the_shell_gives_the_labels_of_the_function(channels, tmp_path):
    tifffile.imwrite(tmp_path / "cells.tif", channels, imagej=True, metadata={"axes": "CYX"})
    command = [sys.executable, "-m", "demarcate", "segment", "cells.tif", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    labels = tifffile.imread(tmp_path / "out/labels/cells.tif")
    assert np.array_equal(labels, segment(channels, channel_axis=0).labels)
    assert len(pd.read_csv(tmp_path / "out/tables/cells.csv")) == 9
