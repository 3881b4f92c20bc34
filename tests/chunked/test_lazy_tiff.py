import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from demarcate.core.errors import InputError
from demarcate.core.image import read_window
from demarcate.io.read import read_image

GREY = {"photometric": "minisblack"}
KINDS = {
    "imagej": ((2, 3, 2, 50, 70), "u2", {"imagej": True, "byteorder": ">"}),
    "imagej with one page": ((5, 50, 70), "f4", {"imagej": True, "truncate": True}),
    "tiled bigtiff": (
        (5, 50, 70),
        "u2",
        {"bigtiff": True, "tile": (16, 32), "compression": "zstd"},
    ),
    "tiles in depth": ((9, 50, 70), "u1", {"volumetric": True, "tile": (4, 16, 32)}),
    "strips": ((50, 70), "u2", {"rowsperstrip": 7, "compression": "lzw", "predictor": True}),
    "ome": ((2, 3, 50, 70), "u1", {"ome": True, "tile": (32, 32), **GREY}),
    "rgba": ((2, 50, 70, 4), "u1", {"photometric": "rgb", "compression": "zlib"}),
    "planar rgb": ((3, 50, 70), "u1", {"photometric": "rgb", "planarconfig": 2, "tile": (16, 16)}),
    "jpeg": ((50, 70, 3), "u1", {"photometric": "rgb", "tile": (32, 32), "compression": "jpeg"}),
    "one bit": ((50, 70), "?", {"rowsperstrip": 9}),
    "pages appended": ((5, 50, 70), "u2", {"append": True, "rowsperstrip": 8}),
}


@pytest.fixture(scope="module", params=KINDS)
def opened(request, tmp_path_factory):
    shape, dtype, keywords = KINDS[request.param]
    path = tmp_path_factory.mktemp("tiff") / "a.tif"
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 250, shape).astype(dtype)
    for part in values if "append" in keywords else [values]:
        tifffile.imwrite(path, part, **keywords)
    return read_image(path, lazy=True).pixels, read_image(path).pixels


def test_the_dask_array_is_the_image(opened):
    lazy, whole = opened
    assert not isinstance(lazy, np.ndarray)
    np.testing.assert_array_equal(lazy[-1, :, :, ::-3], whole[-1, :, :, ::-3])


@settings(max_examples=10)
@given(st.data())
def test_any_window_is_that_of_the_image(opened, data):
    lazy, whole = opened
    starts = [data.draw(st.integers(0, n - 1)) for n in whole.shape]
    window = tuple(
        slice(start, data.draw(st.integers(start + 1, n)))
        for start, n in zip(starts, whole.shape, strict=True)
    )
    np.testing.assert_array_equal(read_window(lazy, window), whole[window], strict=True)


def test_missing_tiles_are_empty(tmp_path):
    tiles = iter([np.ones((16, 16), np.uint8), None, None, None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(32, 32), dtype="u1", tile=(16, 16))
    assert read_image(tmp_path / "a.tif", lazy=True).frame(0).sum() == 256


@pytest.mark.parametrize(("tile", "message"), [(2**13, "next to no data"), (2**18, "in pieces of")])
def test_a_sparse_file_of_absurd_size_is_refused(tmp_path, tile, message):
    side, path = 2**19, tmp_path / "a.tif"
    tiles = iter([b""] * (side // tile) ** 2)
    keywords = {"tile": (tile, tile), "compression": "zlib", "bigtiff": True}
    tifffile.imwrite(path, tiles, shape=(side, side), dtype="u1", **keywords)
    with pytest.raises(InputError, match=message):
        read_image(path)
