import shutil
from datetime import timedelta

import numpy as np
import pytest
import tifffile

from demarcate import InputError
from demarcate.core.image import Calibration
from demarcate.core.progress import logging_to
from demarcate.io import vendor
from demarcate.io.read import list_contents, read_image
from demarcate.io.vendor import can_read
from demarcate.run.plan import Search, plan


@pytest.fixture
def files(shared):
    return shared / "data" / "instrument-files"


@pytest.mark.parametrize(
    ("name", "shapes", "pixel", "interval"),
    [
        ("181003*.ome.tif", [(10, 1, 1, 256, 256)] * 2, 5.2304, 5),
        ("CMU*.svs", [(1, 1, 3, 2967, 2220)], 0.499, 0),
        ("test3*.ndpi", [(1, 1, 3, 4864, 3968)], 0.2282, 0),
        ("WellD6-7_S2.czi", [(1, 1, 1, 440, 544)] * 2, 0.1, 0),
        ("S3*.czi", [(1, 1, 1, 122, 295), (1, 1, 1, 64, 64), (1, 1, 1, 237, 352)], 1.6, 0),
        ("DAPI_GFP.czi", [(1, 1, 2, 640, 640)], None, 0),
        ("example-timelapse.nd2", [(53, 1, 1, 64, 64)], 0.325, 0.5002),
        ("example-multichannel.nd2", [(1, 1, 4, 256, 256)], 0.3234, 0),
        ("example-zstack.nd2", [(1, 11, 1, 128, 128)], 0.3234, 0),
        ("PR2729.lif", [(2, 3, 2, 64, 64)] * 4, 3.968, 8.271),
        (
            "xz*.lif",
            [(20, 1, 2, 128, 128), (1, 128, 2, 23, 128), (1, 1, 2, 512, 512)],
            0.1403,
            0.53,
        ),
    ],
)
def test_instruments_files_have_their_series_and_sizes(
    files, unavailable, name, shapes, pixel, interval
):
    (path,) = files.glob(name)
    if path.suffix in (".czi", ".nd2", ".lif") and not can_read(path):
        unavailable("needs the 'readers' extra")
    images = [read_image(path, series=n, lazy=True) for n in range(list_contents(path)[1])]
    assert [image.pixels.shape for image in images] == shapes
    found = images[0].calibration
    assert (found.unit, found.time_unit) == ("µm" if pixel else "pixel", "sec")
    assert (found.x, found.interval) == pytest.approx((pixel or 1, interval), rel=1e-3)
    assert np.array_equal(images[-1].frame(-1), read_image(path, series=len(shapes) - 1).frame(-1))


@pytest.mark.parametrize(
    ("name", "pixel"),
    [("harmony-pixel-size/Images/*.tiff", 1), ("metaxpress-pixel-size/*.TIF", 1.3672)],
)
def test_plate_imagers_pixel_sizes(shared, name, pixel):
    (path,) = (shared / "data" / "cases").glob(name)
    found = read_image(path).calibration
    assert (found.y, found.x, found.unit, found.guessed_z) == (pixel, pixel, "µm", True)


def test_micro_managers_time_stamps_win(tmp_path, files):
    (path,) = files.glob("181003*")
    hurried = path.read_bytes().replace(b'TimeIncrement="5000.0"', b'TimeIncrement="1.0000"')
    (tmp_path / path.name).write_bytes(hurried)
    assert read_image(tmp_path / path.name).calibration.interval == pytest.approx(5, rel=1e-3)


@pytest.fixture
def nd2_movie(files, unavailable):
    if not can_read(path := files / "example-timelapse.nd2"):
        unavailable("needs the 'readers' extra")
    return path


def test_an_nd2_files_time_stamps_win_over_its_planned_period(nd2_movie, monkeypatch):
    monkeypatch.setattr("bioio_nd2.Reader.time_interval", timedelta(milliseconds=1))
    assert read_image(nd2_movie).calibration.interval == pytest.approx(0.5002, rel=1e-3)


def test_a_colour_nd2_file_is_stored_as_blue_green_red(nd2_movie, monkeypatch):
    """Nothing writes ND2, so the samples are put in place of those that the reader gives."""
    stored = np.full((8, 9, 3), (10, 20, 30), np.uint8)
    monkeypatch.setattr(vendor, "_scene", lambda file, stitch: (stored, "YXS", Calibration(), ()))
    image = read_image(nd2_movie)
    assert image.rgb
    assert image.pixels[0, 0, :, 0, 0].tolist() == [30, 20, 10]


@pytest.fixture
def czi(unavailable):
    try:
        from pylibCZIrw import czi
    except ImportError:
        unavailable("needs the 'readers' extra")
    return czi


def test_a_colour_czi_file_is_stored_as_blue_green_red(tmp_path, czi):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.full((8, 9, 3), (10, 20, 30), np.uint8), plane={"C": 0})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7)
    image = read_image(tmp_path / "a.czi")
    assert image.rgb
    assert image.pixels[0, 0, :, 0, 0].tolist() == [30, 20, 10]


def test_each_index_of_a_further_czi_axis_is_a_series(tmp_path, czi):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for phase in range(3):
            file.write(np.full((8, 9, 1), phase + 1, np.uint8), plane={"C": 0, "T": phase})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7)
    # This writer knows no phases, so its time axis is renamed in each block and directory entry.
    data = (tmp_path / "a.czi").read_bytes()
    (tmp_path / "a.czi").write_bytes(data.replace(b"T\0\0\0", b"H\0\0\0"))
    series = range(list_contents(tmp_path / "a.czi")[1])
    assert [read_image(tmp_path / "a.czi", series=n).pixels.max() for n in series] == [1, 2, 3]


@pytest.mark.parametrize("folder", ["ome-master", "ome-companion"])
def test_an_ome_set_is_one_input_that_changes_with_any_of_its_files(tmp_path, files, folder):
    shutil.copytree(files / folder, tmp_path / "in", copy_function=shutil.copyfile)
    (tmp_path / "in").chmod(0o755)
    members = sorted((tmp_path / "in").glob("*.tiff"))
    planes = [tifffile.TiffFile(path).pages[0].asarray() for path in members]
    for path in members:
        assert np.array_equal(read_image(path).pixels[0, :, 0], planes)
    told = []
    with logging_to(told.append):
        (item,) = plan([tmp_path / "in"], Search(tmp_path))
    assert not told
    assert plan([tmp_path / "in"], Search(tmp_path), movie=True) == [item]
    before = item.source.digest()
    members[3].write_bytes(members[3].read_bytes() + b"\0")
    assert item.source.digest() != before
    members[3].unlink()
    with pytest.raises(InputError, match="1 of the image's 5 planes"):
        read_image(members[0])


def test_a_micro_manager_run_that_was_stopped_gives_its_frames(tmp_path, files):
    (path,) = files.glob("181003*")
    (tmp_path / path.name).write_bytes(path.read_bytes().replace(b'SizeT="10"', b'SizeT="25"'))
    for lazy in (False, True):
        image = read_image(tmp_path / path.name, series=1, lazy=lazy)
        assert np.array_equal(np.asarray(image.pixels), read_image(path, series=1).pixels)
        assert image.notes == ("Only the first 10 of the 25 planned frames are there.",)


def test_a_micro_manager_file_without_its_xml_has_a_series_for_each_position(tmp_path, files):
    (path,) = files.glob("181003*")
    (tmp_path / path.name).write_bytes(path.read_bytes().replace(b"</OME>", b"      "))
    assert list_contents(tmp_path / path.name)[1] == 2
    for series in range(2):
        ours = read_image(tmp_path / path.name, series=series)
        assert np.array_equal(ours.pixels, read_image(path, series=series).pixels)
        assert ours.calibration.x == pytest.approx(5.2304, rel=1e-3)


def test_a_folders_slides_are_inputs_and_its_other_files_are_named(tmp_path, files):
    told = []
    with logging_to(told.append):
        items = plan([files], Search(tmp_path))
    assert {"CMU-1-Small-Region", "test3-DAPI-2-(387)"} <= {item.name for item in items}
    assert [line.rpartition(": ")[2] for line in told] == ["README.md."]
