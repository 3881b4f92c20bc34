import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

from demarcate.core.image import Calibration
from demarcate.io.axes import with_planes_as
from demarcate.io.read import count_series, read_image
from tests.support import imagej_class


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def pixels_of(path):
    whole = read_image(path).pixels
    assert np.array_equal(np.asarray(read_image(path, lazy=True).pixels), whole)
    return whole


@pytest.mark.parametrize(
    ("density", "unit", "pixel"),
    [(96, "inch", None), (1200, "inch", None), (28.3465, "centimeter", None),
     (118, "centimeter", None), (20_000, "centimeter", 0.5), (50_800, "inch", 0.5)],
)  # fmt: skip
def test_resolution_tags_give_microns_or_are_a_screens(tmp_path, density, unit, pixel):
    tags = {"resolution": (density, density), "resolutionunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 6, 7), **tags)
    found = read_image(tmp_path / "a.tif").calibration
    assert found.unit == ("µm" if pixel else "pixel")
    assert found.spacing(3) == pytest.approx((pixel or 1,) * 3)


def test_a_scale_that_was_set_in_centimetres_stays(tmp_path):
    how = {"imagej": True, "resolution": (83.7, 83.7), "metadata": {"unit": "cm"}}
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 7), **how)
    assert read_image(tmp_path / "a.tif").calibration.unit == "cm"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_an_array_saved_without_axes_keeps_all_its_planes(tmp_path, count):
    planes = noise(count, 40, 50, dtype=np.uint16)
    tagged = {"photometric": "rgb", "planarconfig": "separate"} if count in (3, 4) else {}
    tifffile.imwrite(tmp_path / "first.tif", planes, **tagged)
    tifffile.imwrite(tmp_path / "last.tif", np.moveaxis(planes, 0, -1))
    assert np.array_equal(pixels_of(tmp_path / "first.tif")[0, :, 0], planes)
    assert np.array_equal(pixels_of(tmp_path / "last.tif")[0, 0], planes)
    as_channels = with_planes_as(read_image(tmp_path / "first.tif"), "channels")
    assert np.array_equal(as_channels.pixels[0, 0], planes)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_thumbnail_on_the_first_page_is_passed_over(tmp_path, flag, metadata):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(noise(10, 12, 3), subfiletype=flag, metadata=metadata)
        tiff.write(noise(80, 96), metadata=metadata)
    assert count_series(tmp_path / "a.tif") == 1
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[0, 0, 0], noise(80, 96))


@pytest.mark.parametrize("pages", [1, 5])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_description_of_pages_that_are_gone_is_set_aside(tmp_path, pages, compression):
    stale = "ImageJ=1.53t\nimages=24\nchannels=2\nslices=12\nhyperstack=true\nunit=um\n"
    how = {"description": stale, "metadata": None, "resolution": (2, 2), "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", noise(pages, 40, 50), **how)
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[0, :, 0], noise(pages, 40, 50))
    assert read_image(tmp_path / "a.tif").calibration.x == 0.5


def test_the_interval_comes_from_omes_time_stamps(tmp_path):
    stamps = {"DeltaT": [0, 10, 2500, 2510, 5000, 5010], "DeltaTUnit": ["ms"] * 6}
    metadata = {"axes": "TCYX", "Plane": stamps}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(3, 2, 6, 7), metadata=metadata)
    assert read_image(tmp_path / "a.ome.tif").calibration == Calibration(interval=2.5)


@pytest.mark.parametrize(
    ("function", "terms"),
    [(0, [-32768, 1]), (0, [5, 0.5]), (1, [1, 2, 0.1]), (2, [1, 2, 0.1, 0.01]),
     (3, [1, 2, 0.1, 0.01, 0.001]), (4, [2, 0.01]), (5, [2, 0.5]), (6, [2, 3]),
     (7, [1, 2, 90, 300]), (8, [5, 2, 1.5, 40]), (9, [1, 2, -3]), (10, [3, 2, 50, 300]),
     (11, [9, 0.01, 2]), (13, [9, 0.01, 2]), (21, [])],
)  # fmt: skip
def test_values_are_those_that_imagej_measures(tmp_path, function, terms):
    make = imagej_class("ij.IJ").createImage
    imp = make("a", "16-bit ramp" if terms[:1] == [-32768] else "8-bit ramp", 256, 2, 1)
    calibration = imp.getCalibration()
    calibration.setFunction(function, [float(term) for term in terms] or None, "OD")
    imagej_class("ij.io.FileSaver")(imp).saveAsTiff(str(tmp_path / "a.tif"))
    theirs = [calibration.getCValue(imp.getProcessor().get(x, 0)) for x in range(256)]
    assert pixels_of(tmp_path / "a.tif")[0, 0, 0, 0].tolist() == pytest.approx(theirs, rel=1e-5)


def test_a_palette_is_told_from_a_lut(tmp_path):
    PIL.Image.fromarray(noise(40, 50, 3)).quantize(64).save(tmp_path / "palette.tif")
    assert read_image(tmp_path / "palette.tif").palette is not None
    for lut in ("Fire", "Green", "Spectrum", "Ice", "Grays"):
        imp = imagej_class("ij.IJ").createImage("a", "8-bit ramp", 256, 2, 1)
        imp.getProcessor().setColorModel(imagej_class("ij.plugin.LutLoader").getLut(lut))
        imagej_class("ij.io.FileSaver")(imp).saveAsTiff(str(tmp_path / "lut.tif"))
        assert read_image(tmp_path / "lut.tif").palette is None, lut


def test_a_metamorph_stack_has_its_planes_and_z_step(tmp_path):
    """One page with all planes behind it, and the makers' two tags."""
    planes = noise(5, 6, 7, dtype=np.uint16)
    settings = 8 + planes.nbytes
    extra = struct.pack("<4I", 1, 4, 1, 4) + struct.pack("<I", 3) + b"um\0\0"
    extra += struct.pack("<8I", 3, 1, 4, settings, 5, settings + 8, 6, settings + 16)
    extra += struct.pack("<6I", 3, 2, 2459000, 1000, 2459000, 1000) * 5
    tags = [(256, 4, 1, 7), (257, 4, 1, 6), (258, 3, 1, 16), (259, 3, 1, 1), (262, 3, 1, 1)]
    tags += [(273, 4, 1, 8), (278, 4, 1, 6), (279, 4, 1, planes[0].nbytes)]
    tags += [(33628, 4, 4, settings + 24), (33629, 5, 5, settings + 56)]
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
    header = b"II*\0" + struct.pack("<I", settings + len(extra))
    (tmp_path / "a.stk").write_bytes(header + planes.tobytes() + extra + page + bytes(4))
    assert np.array_equal(pixels_of(tmp_path / "a.stk")[0, :, 0], planes)
    assert read_image(tmp_path / "a.stk").calibration == Calibration(1.5, 0.25, 0.25, "um")
