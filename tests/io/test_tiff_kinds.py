import json
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

from demarcate import InputError
from demarcate.core.image import Calibration
from demarcate.io.axes import with_planes_as
from demarcate.io.read import list_contents, read_image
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
    assert list_contents(tmp_path / "a.tif")[1] == 1
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[0, 0, 0], noise(80, 96))


@pytest.mark.parametrize("pages", [1, 5])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_description_of_pages_that_are_gone_is_set_aside(tmp_path, pages, compression):
    stale = "ImageJ=1.53t\nimages=24\nchannels=2\nslices=12\nhyperstack=true\nunit=um\n"
    how = {"description": stale, "metadata": None, "resolution": (2, 2), "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", noise(pages, 40, 50), **how)
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[0, :, 0], noise(pages, 40, 50))
    assert read_image(tmp_path / "a.tif").calibration.x == 0.5


@pytest.mark.parametrize(
    "stated", [(512, 512), (80, 100), (20, 25), (5, 80, 100), (9, 40, 50), (40, 50, 3)]
)
@pytest.mark.parametrize("pages", [1, 5])
def test_a_shape_that_an_editor_left_in_the_description_is_set_aside(tmp_path, stated, pages):
    how = {"description": json.dumps({"shape": stated}), "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", noise(pages, 40, 50), **how)
    assert np.array_equal(pixels_of(tmp_path / "a.tif")[0, :, 0], noise(pages, 40, 50))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("kept", [0.15, 0.5, 0.9])
def test_a_stack_that_was_cut_short_is_still_damaged(tmp_path, compression, kept):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(5, 40, 50), compression=compression)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize(
    ("times", "asked", "interval"),
    [([0, 2500, 5000], 0, 2.5), ([0, 2500, 5000], 0.001, 2.5), ([0, 0, 0], 4, 4)],
)
def test_omes_time_stamps_win_over_the_interval_asked_for(tmp_path, times, asked, interval):
    stamps = {"DeltaT": [t + lag for t in times for lag in (0, 10)], "DeltaTUnit": ["ms"] * 6}
    metadata = {"axes": "TCYX", "Plane": stamps} | ({"TimeIncrement": asked} if asked else {})
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(3, 2, 6, 7), metadata=metadata)
    assert read_image(tmp_path / "a.ome.tif").calibration == Calibration(interval=interval)


@pytest.mark.parametrize(
    ("names", "kept"),
    [(["macro image", "a", "label image", "b"], [1, 3]), (["label image"], [0])],
)
def test_a_converted_slides_label_and_overview_are_no_series(tmp_path, names, kept):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        for n, name in enumerate(names):
            tiff.write(
                np.full((6, 7), n, np.uint8), metadata={"Name": name, "PhysicalSizeX": n + 1}
            )
    images = [read_image(path, series=n) for n in range(list_contents(path)[1])]
    assert [(each.pixels.max(), each.calibration.x) for each in images] == [
        (n, n + 1) for n in kept
    ]


@pytest.mark.parametrize("tag", [(271, "s", 0, "PerkinElmer"), (65500, "s", 0, "<a>HarmonyV5</a>")])
@pytest.mark.parametrize(
    ("index", "sizes", "pixel"),
    [("r01c01/Index.idx.xml", ["5.9E-07"] * 2, 0.59), ("Index.xml", ["1.2E-06"], 1.2),
     ("Index.xml", ["5.9E-07", "1.2E-06"], None), ("Index.xml", [], None),
     ("notes.xml", ["5.9E-07"], None)],
)  # fmt: skip
def test_harmonys_pixel_size_is_that_of_its_index_or_unknown(tmp_path, tag, index, sizes, pixel):
    (path := tmp_path / "r01c01" / "a.tiff").parent.mkdir()
    camera = {"resolution": (1550.3, 1550.3), "resolutionunit": "centimeter"}
    tifffile.imwrite(path, noise(6, 7), extratags=[tag], **camera)
    stated = (f'<ImageResolutionX Unit="m">{size}</ImageResolutionX>' for size in sizes)
    (tmp_path / index).write_text(f"<Images>{''.join(stated)}</Images>")
    wanted = Calibration(pixel, pixel, pixel, "µm") if pixel else Calibration()
    assert read_image(path).calibration == wanted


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
