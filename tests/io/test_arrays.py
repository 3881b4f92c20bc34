import numpy as np
import pytest
import tifffile

import demarcate
from demarcate import InputError
from demarcate.core.image import Calibration
from demarcate.inputs.arrays import as_image
from demarcate.io.read import read


@pytest.fixture
def xr(unavailable):
    try:
        import xarray
    except ImportError:
        unavailable("needs xarray")
    return xarray


def test_a_path_an_image_and_an_xarray_are_split_like_the_array(tmp_path, pair_mask, xr):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pair_mask, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    coords = {"y": np.arange(64) * 0.5, "x": np.arange(96) * 0.5}
    named = xr.DataArray(pair_mask.T[None], coords, ("c", "x", "y"))
    wanted = demarcate.split(pair_mask, image=pair_mask, spacing=(0.5, 0.5)).table
    for held in (path, str(path), read(path), named):
        assert demarcate.split(held, image=held).table.assign(unit="unit").equals(wanted)


def test_named_channels_are_bands_wherever_they_lie(xr):
    picture = np.full((20, 30, 3), (200, 190, 195), np.uint8)
    picture[:, :10] = (150, 100, 196)
    named = xr.DataArray(picture, dims=("row", "col", "ch")).transpose("ch", "row", "col")
    wanted = demarcate.classify(picture, classes=2).labels
    assert np.array_equal(demarcate.classify(named, classes=2).labels, wanted)


def test_coordinates_give_the_calibration(xr):
    coords = {"t": ("t", [0, 3], {"units": "min"}), "x": ("x", [0, 0.2, 0.4], {"units": "µm"})}
    image = as_image(xr.DataArray(np.zeros((2, 4, 3)), coords, ("t", "y", "x")))
    assert image.pixels.shape == (2, 1, 1, 4, 3)
    assert image.calibration == Calibration(0.2, 0.2, 0.2, "µm", 3, "min")
    with pytest.raises(InputError, match="'well'"):
        as_image(xr.DataArray(np.zeros((2, 4, 3)), dims=("well", "y", "x")))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_an_arrays_channels_may_lie_on_any_axis(axis):
    channels = np.arange(24).reshape(2, 3, 4)
    image = as_image(np.moveaxis(channels, 0, axis), axis, (2, 3))
    assert np.array_equal(image.pixels[0, 0], channels)
    assert image.calibration.spacing(2) == (2, 3)


def test_read_does_not_choose_among_series(tmp_path, pair_mask):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(pair_mask)
        tiff.write(pair_mask[:9])
    with pytest.raises(InputError, match="2 series"):
        read(tmp_path / "a.ome.tif")
    assert read(tmp_path / "a.ome.tif", series=1).pixels.shape[3] == 9
