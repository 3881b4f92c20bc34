"""What ImageJ's images, thresholds, selections and ROIs mean to a command."""

import numpy as np
import pytest
import tifffile
import xarray
from jpype import JClass

import demarcate
from demarcate import InputError
from tests.imagej.scenes import SPLIT, balls, pair_and_single, shell_labels
from tests.imagej.session import quoted


def points(*xy):
    roi = JClass("ij.gui.PointRoi")()
    for x, y in xy:
        roi.addPoint(float(x), float(y))
    return roi


def test_a_grey_image_is_refused_until_it_has_a_threshold(headless, demo):
    imp = headless.open(demo / "image.tif")
    with pytest.raises(RuntimeError, match="not a mask"):
        headless.run(imp, SPLIT)
    assert imp.getOverlay() is None
    headless.IJ.setThreshold(imp, 70, 255)
    headless.run(imp, SPLIT, "table")
    assert np.array_equal(headless.filled(imp) > 0, headless.pixels(imp)[:, :, 0] >= 70)
    assert headless.column("mean_c1").min() > 70


@pytest.mark.parametrize("black", ["true", "false"])
def test_a_mask_that_imagej_made_with_either_background(anywhere, black):
    returned = anywhere.macro(
        f"""setOption("BlackBackground", {black});
        newImage("grey", "16-bit black", 90, 60, 1);
        makeRectangle(10, 10, 20, 20); setColor(900); fill(); run("Select None");
        setThreshold(500, 65535); run("Convert to Mask");
        run("{SPLIT}", "table");
        resetThreshold(); Overlay.remove;
        run("{SPLIT}", "table");
        return "" + nResults + " " + getResult("pixels", 0) + " " + getResult("pixels", 1);"""
    )
    assert returned == "2 400 400"


def test_signed_pixels_keep_their_values(headless):
    imp = headless.image(np.where(pair_and_single(), 2**15 + 50, 2**15 - 9).astype(np.uint16))
    imp.getCalibration().setSigned16BitCalibration()
    headless.run(imp, SPLIT, "threshold=0")
    assert np.array_equal(headless.filled(imp)[0, 0] > 0, pair_and_single() > 0)


def test_a_colour_picture_whose_channels_came_blue_first_is_measured_red_first(headless, tmp_path):
    """As Bio-Formats opens a colour ND2 file. Nothing writes those, so the order is set here."""
    stored = np.where(pair_and_single(), [[[40]], [[75]], [[120]]], 235).astype(np.uint8)
    tifffile.imwrite(tmp_path / "slide.tif", stored, imagej=True, metadata={"axes": "CYX"})
    imp = headless.open(tmp_path / "slide.tif")
    imp.setProp("demarcate.colour", "bgr")
    headless.run(imp, "Segment Cells...", "table model=fast")
    assert set(headless.column("min_c1")) == {120} and headless.column("mean_dab").min() > 0.2


def test_a_calibration_function_holds_for_the_threshold_and_the_means(headless):
    imp = headless.image(np.where(pair_and_single(), 100, 200).astype(np.uint8))
    imp.getProcessor().noise(3)
    imp.getCalibration().setFunction(0, [500.0, -2.0], "OD")
    imp.getProcessor().setThreshold(0, 150, 0)
    headless.run(imp, SPLIT, "table")
    assert np.array_equal(headless.filled(imp)[0, 0] > 0, pair_and_single() > 0)
    assert headless.column("mean_c1") == pytest.approx(300, abs=2)


def test_a_screens_resolution_leaves_sizes_in_pixels(headless):
    imp = headless.image(pair_and_single())
    scale = imp.getCalibration()
    scale.pixelWidth = scale.pixelHeight = 1 / 96
    scale.setUnit("inch")
    headless.run(imp, SPLIT, "table min_size=20")
    assert headless.column("area").sum() == np.count_nonzero(pair_and_single())


def test_process_folder_takes_an_ome_set_once(headless, shared, tmp_path):
    files = shared / "data" / "instrument-files"
    for source in (files / "ome-companion", files / "ome-master"):
        out = tmp_path / source.name
        options = f"input=[{source}] output=[{out}] threshold=128 workers=1"
        headless.macro(f'run("Process Folder...", {quoted(options)});')
        found = {path.stem: tifffile.imread(path).shape for path in out.glob("labels/*")}
        assert found == {"multifile-Z1": (5, 24, 18)}


def test_rgb_channels_keep_their_order(headless):
    mask = headless.image(pair_and_single())
    colours = JClass("ij.process.ColorProcessor")(130, 70)
    colours.setColor(JClass("java.awt.Color")(10, 20, 30))
    colours.fill()
    options = {"image": JClass("ij.ImagePlus")("colours", colours), "table": True}
    JClass("org.demarcate.Demarcate").run(mask, "split", options)
    assert [headless.column(f"mean_c{c}")[0] for c in (1, 2, 3)] == [10, 20, 30]


def test_the_selection_limits_the_mask_or_gives_seeds(headless):
    imp = headless.image(pair_and_single())
    imp.setRoi(80, 0, 50, 70)
    headless.run(imp, SPLIT)
    assert imp.getOverlay().size() == 1
    imp.setRoi(points((92, 30), (108, 30)))
    headless.run(imp, SPLIT)
    assert len(set(headless.filled(imp)[0, 0, 30, [25, 49, 92, 108]])) == 4


@pytest.mark.parametrize("batch", ["false", "true"])
def test_the_roi_manager_gives_clumps_and_seeds_and_keeps_them(window, batch):
    returned = window.macro(
        f"""setBatchMode({batch});
        newImage("blank", "8-bit black", 130, 70, 1);
        makeOval(10, 10, 90, 40); roiManager("add");
        makeSelection("point", newArray(25, 55, 85), newArray(30, 30, 30)); roiManager("add");
        run("{SPLIT}", "clumps=[ROI Manager] seeds=[ROI Manager] roi_manager");
        roiManager("select", 4);
        return "" + Overlay.size + " " + roiManager("count") + " " + Roi.getName;"""
    )
    assert returned == "3 5 3"


def test_with_no_display_rois_come_from_the_overlay_or_a_file(headless, tmp_path):
    path = tmp_path / "my clump.roi"
    returned = headless.macro(
        f"""newImage("blank", "8-bit black", 130, 70, 1);
        makeOval(10, 10, 90, 40); saveAs("Selection", {quoted(path)});
        Overlay.addSelection; run("Select None");
        run("{SPLIT}", "clumps=[ROI Manager] count=2");
        first = Overlay.size;
        path = {quoted(path)};
        run("{SPLIT}", "clumps=&path count=4");
        return "" + first + " " + Overlay.size;"""
    )
    assert returned == "3 5"


def test_the_function_takes_a_roi_manager(window):
    imp = window.image(np.zeros((70, 130), np.uint8))
    manager = window.manager()
    manager.addRoi(JClass("ij.gui.OvalRoi")(10, 10, 90, 40))
    manager.addRoi(points((25, 30), (55, 30), (85, 30)))
    assert demarcate.imagej.split(imp, rois=manager).size() == 3
    assert manager.getCount() == 2


def test_arrays_are_images_and_a_volume_stays_one(scyjava):
    volume = balls((30, 40, 90), (15, 20, 18), (15, 20, 38), (15, 20, 72), radius=11)
    named = xarray.DataArray(volume.T, dims=("x", "y", "z"), coords={"x": np.arange(90) / 2})
    for data, size in ((volume > 0, 1), (named, 0.5)):
        imp = demarcate.imagej.to_imageplus(data)
        demarcate.imagej.split(imp, image=volume // 5, table=True, replace=True)
        assert (imp.getNSlices(), imp.getCalibration().pixelWidth) == (30, size)
        assert scyjava.column("mean_c1").tolist() == [51] * 3
    assert demarcate.imagej.split(pair_and_single()).size() == 3
    assert demarcate.imagej.to_imageplus(np.zeros((9, 9, 3), np.uint8)).getBitDepth() == 24


def test_the_function_raises_what_went_wrong(scyjava):
    imp = scyjava.image(pair_and_single())
    with pytest.raises(InputError, match="Unknown option 'cont'"):
        demarcate.imagej.split(imp, cont=2)
    with pytest.raises(InputError, match="must be an ImagePlus"):
        demarcate.imagej.split(JClass("ij.gui.Overlay")())
    oval = JClass("ij.gui.OvalRoi")(10, 10, 90, 40)
    assert demarcate.imagej.split(imp, [oval], count=np.int64(3), image=imp).size() == 3


def test_a_hyperstack_gets_rois_in_the_right_planes(window):
    pixels = np.zeros((2, 9, 2, 40, 60), np.uint8)
    pixels[1, :, 1] = balls((9, 40, 60), (4, 20, 30), radius=3)
    pixels[0, :, 0] = balls((9, 40, 60), (2, 10, 10), radius=2)
    imp = window.image(pixels, shape=(2, 9, 2))
    window.run(imp, SPLIT, "label_image roi_manager")
    for holder in (imp.getOverlay(), window.manager().getRoisAsArray()):
        places = [
            (str(r.getName()), r.getCPosition(), r.getZPosition(), r.getTPosition()) for r in holder
        ]
        assert places == [("1", 1, z, 1) for z in range(1, 6)] + [
            ("2", 2, z, 2) for z in range(2, 9)
        ]
    labels = window.pixels(window.windows.getImage("mask-labels"))
    assert np.array_equal(labels > 0, pixels > 0)


def test_a_virtual_stack(headless, tmp_path):
    movie = np.stack([np.roll(pair_and_single(), 5 * t, axis=0) for t in range(4)])
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    imp = headless.IJ.openVirtual(str(tmp_path / "movie.tif"))
    assert imp.getStack().isVirtual()
    headless.run(imp, SPLIT)
    expected = shell_labels("split", tmp_path / "movie.tif", tmp_path / "out")
    assert np.array_equal(headless.filled(imp), expected)


def test_axes_in_different_units(headless):
    imp = headless.image(balls((9, 20, 20), (4, 10, 10), radius=3))
    scale = imp.getCalibration()
    scale.pixelWidth, scale.pixelHeight, scale.pixelDepth = 0.1, 0.1, 300.0
    scale.setUnit("um")
    scale.setZUnit("nm")
    headless.run(imp, SPLIT, "table count=1")
    assert headless.column("volume") == pytest.approx(0.003 * headless.column("pixels"))


def test_a_harmony_tiff_has_the_specimens_pixel_until_the_user_sets_another(headless, tmp_path):
    path, size = tmp_path / "r01c01f01p01-ch1sk1fk1fl1.tiff", '<ImageResolutionX Unit="m">6E-07<'
    (tmp_path / "Index.idx.xml").write_text(size)
    camera = {"resolution": (1e4 / 6.5,) * 2, "resolutionunit": "CENTIMETER", "metadata": None}
    tifffile.imwrite(path, pair_and_single(), extratags=[(271, "s", 0, "PerkinElmer")], **camera)
    imp = headless.open(path)
    for side in (0.6, 2):
        headless.run(imp, SPLIT, "table replace")
        assert headless.column("area") == pytest.approx(side**2 * headless.column("pixels"))
        headless.run(imp, "Set Scale...", "distance=1 known=2 unit=um")
