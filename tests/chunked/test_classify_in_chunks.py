import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roifile import ImagejRoi

from demarcate.core.image import Calibration, Image
from demarcate.inputs.request import Request
from demarcate.io.read import read_image

COLOURS = np.array([(150, 90, 160), (170, 120, 170), (220, 200, 215)])


def tissue(planes=1, seed=0):
    """Planes of three noisy colours in wavy bands, with axes plane, C, Y, X."""
    p, y, x = np.mgrid[:planes, :60, :75]
    classes = ((x + 9 * np.sin(y / 8 + p)) // 25).astype(int) % 3
    noisy = np.random.default_rng(seed).normal(COLOURS[classes], 9)
    return np.moveaxis(noisy, -1, 1).clip(0, 255).astype(np.uint8)


def stroke(name, *corners):
    roi = ImagejRoi.frompoints(np.array(corners))
    roi.name = name
    return roi


@pytest.fixture(scope="session")
def same_classes(run_both):
    def check(request, side, **values):
        whole, chunked, expected, summary = run_both("classify", request, side, **values)
        for kind, scale in (("labels", 1), ("stained", 1), ("scores", 255)):
            ours = read_image(chunked / kind / "a.ome.zarr").pixels
            theirs = read_image(whole / kind / "a.tif").pixels
            np.testing.assert_array_equal(ours, np.rint(theirs * scale))
        table = pd.read_csv(chunked / "tables/a.csv")
        pd.testing.assert_frame_equal(table, pd.read_csv(whole / "tables/a.csv"), rtol=1e-8)
        assert (chunked / "models/a.json").read_bytes() == (whole / "models/a.json").read_bytes()
        assert summary.notes == expected.notes
        assert {"spectra", "previews"} < {path.name for path in chunked.iterdir()}
        return table

    return check


@settings(max_examples=3)
@given(st.integers(0, 99), st.integers(26, 50), st.sampled_from([0.0, 1.5, 6.0]))
def test_classes_come_out_as_in_a_whole_run(same_classes, seed, side, smoothing):
    request = Request(Image(tissue(seed=seed)[None], rgb=True))
    assert same_classes(request, side, smoothing=smoothing)["fraction"].min() > 0.2


def test_frames_and_slices_with_nan_and_a_flat_field(same_classes):
    pixels = tissue(4).reshape(2, 2, 3, 60, 75).astype(np.float32)
    pixels[1, 0, :, 28:35, 30:34] = np.nan
    request = Request(Image(pixels, calibration=Calibration(2, 0.5, 0.5, "µm")))
    assert len(same_classes(request, 48, flat_field=True, merge="1+2")) == 4


def test_bands_as_slices_with_scribbles_and_regions(same_classes):
    scribbles = [stroke("a", (9, 1), (12, 1), (12, 9)), stroke("b", (56, 1), (62, 1), (62, 9))]
    marks = {"scribbles": scribbles, "regions": [stroke("area", (0, 0), (75, 0), (30, 50))]}
    table = same_classes(Request(Image(tissue()[:, :, None]), marks=marks), 32)
    assert table["name"].tolist() == ["a", "b"]
    assert table["pixels"].sum() < 60 * 75 / 2
