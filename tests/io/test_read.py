import struct

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from demarcate import InputError
from demarcate.core.image import Calibration, Image
from demarcate.io.read import list_contents, read_frames, read_image
from demarcate.io.write import encode_image, write_image
from tests.support import imagej_class


def assert_same_as_imagej(image, path):
    imp = imagej_class("ij.IJ").openImage(str(path))
    t, z, c, y, x = image.pixels.shape
    assert list(imp.getDimensions()) == [x, y, 1 if image.rgb else c, z, t]
    theirs, ours = imp.getCalibration(), image.calibration
    assert (ours.x, ours.y) == pytest.approx((theirs.pixelWidth, theirs.pixelHeight))
    assert z == 1 or ours.z == pytest.approx(theirs.pixelDepth)
    assert ours.unit == (str(theirs.getUnit()).strip() or "pixel")
    assert ours.interval == pytest.approx(theirs.frameInterval)
    if not image.rgb:
        last = imp.getStack().getProcessor(imp.getStackSize())
        assert np.array_equal(np.array(last.getFloatArray()).T, image.pixels[-1, -1, -1])


def test_users_files_have_imagejs_axes_calibration_and_values(user_files):
    paths = [path for path in user_files.glob("*.tif") if not path.name.endswith(".ome.tif")]
    assert len(paths) >= 20
    for path in paths:
        if path.name == "mask-inverting-lut-inch.tif":  # 80 dots per inch
            assert read_image(path).calibration == Calibration()
        else:
            assert_same_as_imagej(read_image(path), path)
    assert read_image(user_files / "zt-series.ome.tif").pixels.shape == (7, 5, 1, 167, 439)
    assert read_image(user_files / "grey-with-selection.tif").selection is not None
    assert read_image(user_files / "grey-with-overlay.tif").overlay


@pytest.mark.parametrize("stack", [(1, 1, 1), (3, 1, 1), (1, 4, 1), (1, 1, 3), (2, 3, 4)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_imagej_opens_what_is_written(tmp_path, stack, dtype):
    pixels = np.random.default_rng(0).integers(0, 200, (*stack, 5, 3)).astype(dtype)
    lut = np.tile(np.arange(256, dtype=np.uint8), (3, 1))
    image = Image(pixels, calibration=Calibration(0.4, 0.0941, 0.05, "µm", 2.5), lut=lut)
    write_image(tmp_path / "a.tif", image)
    assert_same_as_imagej(image, tmp_path / "a.tif")


@given(
    shape=st.tuples(*[st.integers(1, 4)] * 5),
    dtype=st.sampled_from(["u1", "u2", "i2", "i4", "f4"]),
    unit=st.sampled_from(["pixel", "µm", "Å", "a\\b"]),
    note=st.text("aé=\n\"'", min_size=1),
)
def test_an_image_survives_encoding(tmp_path_factory, shape, dtype, unit, note):
    pixels = np.random.default_rng(0).integers(-99, 99, shape).astype(dtype)
    calibration = Calibration(2.0, 0.25, 0.5, unit, 3.0, "min")
    image = Image(pixels, "a", calibration, properties={"note": note})
    (path := tmp_path_factory.getbasetemp() / "encoded.tif").write_bytes(encode_image(image))
    back = read_image(path)
    assert np.array_equal(back.pixels, pixels)
    assert (back.calibration, back.properties) == (calibration, {"note": note})


def test_ome_units_axes_and_series(tmp_path):
    path = tmp_path / "a.ome.tif"
    pixels = np.arange(2 * 3 * 5 * 6, dtype=np.uint16).reshape(2, 3, 5, 6)
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.3, "PhysicalSizeZ": 500}
    with tifffile.TiffWriter(path) as tiff:
        metadata = {"axes": "CZYX", "PhysicalSizeZUnit": "nm", **sizes}
        tiff.write(pixels, photometric="minisblack", metadata=metadata)
        tiff.write(pixels[0, 0])
    image = read_image(path)
    assert (image.name, image.calibration) == ("a", Calibration(0.5, 0.3, 0.2, "µm"))
    assert np.array_equal(image.pixels[0], pixels.swapaxes(0, 1))
    assert list_contents(path)[1] == 2
    assert read_image(path, series=1).pixels.shape == (1, 1, 1, 5, 6)


def test_pages_appended_one_by_one_are_a_stack(tmp_path):
    for value in range(5):
        tifffile.imwrite(tmp_path / "a.tif", np.full((6, 7), value, np.uint8), append=True)
    for lazy in (False, True):
        assert read_image(tmp_path / "a.tif", lazy=lazy).frame(0)[:, 0, 0, 0].tolist() == [
            *range(5)
        ]


def test_axes_that_the_file_does_not_name_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 5, 6, 7), np.uint8))
    with pytest.raises(InputError, match="which axes"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "how",
    [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}, {"metadata": None}],
    ids=str,
)
@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.7])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_truncated_stack_is_refused(tmp_path, how, share, lazy):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.random.default_rng(0).integers(0, 255, (6, 40, 50), np.uint8), **how)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_image(path, lazy=lazy)


@pytest.mark.parametrize("side", [11_000, 900_000, 2**31 - 1])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_header_with_an_absurd_size_is_refused(tmp_path, side, compression):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.ones((8, 8), np.uint8), compression=compression, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        tags = tiff.pages[0].tags
        offsets = [tags[name].valueoffset for name in ("ImageWidth", "ImageLength", "RowsPerStrip")]
    data = bytearray(path.read_bytes())
    for offset in offsets:
        struct.pack_into("<I", data, offset, side)
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"limit|damaged"):
        read_image(path)


def test_a_picture_drawn_only_in_transparency_is_read_from_that(tmp_path, pair_mask):
    PIL.Image.fromarray(np.dstack([0 * pair_mask] * 3 + [pair_mask])).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png").pixels, pair_mask[None, None, None])


def test_frames_must_be_of_one_size(tmp_path):
    paths = [tmp_path / f"t{n}.tif" for n in range(3)]
    for n, path in enumerate(paths):
        tifffile.imwrite(path, np.full((6, 7 + n // 2), n, np.uint8))
    assert read_frames(paths[:2], "a").frame(1).tolist() == np.ones((1, 1, 6, 7)).tolist()
    with pytest.raises(InputError, match=r"t2\.tif is 8 x 6"):
        read_frames(paths, "a")


def test_a_czi_file_is_read_with_its_slices_and_calibration(tmp_path, pair_mask, unavailable):
    try:
        from pylibCZIrw import czi
    except ImportError:
        unavailable("needs the 'readers' extra")
    path = tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        for z in range(2):
            file.write(pair_mask[..., None] // (z + 1), plane={"C": 0, "Z": z})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)
    image = read_image(path)
    assert list_contents(path)[1] == 1
    assert np.array_equal(image.pixels[0, :, 0], [pair_mask, pair_mask // 2])
    assert image.calibration.spacing(3) == pytest.approx((1, 0.2, 0.2))


def test_a_broken_library_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 4), np.uint8))

    def broken(*arguments, **keywords):
        raise ImportError("cannot import name 'Writer'")

    monkeypatch.setattr(tifffile.TiffFile, "__init__", broken)
    with pytest.raises(InputError, match=r"library that reads a\.tif does not work"):
        read_image(tmp_path / "a.tif")
