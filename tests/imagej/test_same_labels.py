"""Every way into ImageJ gives the shell's labels, and every ROI fills exactly its label."""

import numpy as np
import pytest
import tifffile
from jpype import JClass

import demarcate
from tests.imagej.scenes import SPLIT, shell_labels
from tests.imagej.session import quoted

PLUGIN = "org.demarcate.Demarcate"


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    """A mask of real nuclei, and the shell's labels for it with splitting=0.25."""
    folder = tmp_path_factory.mktemp("real")
    truth = tifffile.imread(min((shared / "data/cells/bbbc039/validation/labels").glob("*.tif")))
    tifffile.imwrite(folder / "nuclei.tif", 255 * (truth > 0).astype(np.uint8))
    labels = shell_labels("split", folder / "nuclei.tif", folder / "out", splitting=0.25)
    assert labels.max() > 20
    return folder / "nuclei.tif", labels


def test_menu_dialog_and_its_recorded_line(window, real, tmp_path):
    path, expected = real
    imp = window.open(path)
    window.recorder()
    window.choose(SPLIT)
    dialog = window.dialog()
    window.enter(dialog, splitting="0,25")
    window.press(dialog, "OK")
    line = window.recorded(SPLIT)
    assert line == f'run("{SPLIT}", "splitting=0.25");'
    assert np.array_equal(window.filled(imp), expected)
    assert imp.getOverlay().size() == expected.max()
    assert window.windows.getCurrentImage() == imp

    for batch in ("false", "true"):
        saved = tmp_path / f"{batch}.tif"
        window.macro(
            f"setBatchMode({batch}); open({quoted(path)}); {line} saveAs('Tiff', {quoted(saved)});"
        )
        assert np.array_equal(window.filled(window.IJ.openImage(str(saved))), expected)


def test_headless_macro(headless, real, tmp_path):
    path, expected = real
    saved = tmp_path / "saved.tif"
    count = headless.macro(
        f"""open({quoted(path)});
        run("{SPLIT}", "splitting=0.25 table roi_manager");
        saveAs("Tiff", {quoted(saved)});
        return "" + nResults;"""
    )
    assert int(count) == expected.max()
    assert np.array_equal(headless.filled(headless.IJ.openImage(str(saved))), expected)
    assert "no ROI Manager" in headless.log()


def test_scyjava_function_and_plugin(scyjava, real):
    path, expected = real
    imp = scyjava.open(path)
    overlay = demarcate.imagej.split(imp, splitting=0.25)
    assert isinstance(overlay, JClass("ij.gui.Overlay"))
    assert np.array_equal(scyjava.filled(imp, overlay), expected)

    demarcate.imagej.register()
    again, plugin = scyjava.open(path), scyjava.IJ.getClassLoader().loadClass(PLUGIN)
    JClass(plugin).run(again, "split", {"splitting": 0.25})
    assert np.array_equal(scyjava.filled(again), expected)
    assert not scyjava.workers()


@pytest.mark.parametrize(
    "name",
    [
        "mask-01-matlab.tif",
        "mask-inverting-lut.tif",
        "mask-inverting-lut-inch.tif",
        "mask-255-vesicles-calibrated.tif",
        "mask-3d-anisotropic.tif",
        "labels-8bit-colour-lut.tif",
        "labels-32bit-above-65535.tif",
    ],
)
def test_files_as_users_saved_them(headless, user_files, name, tmp_path):
    expected = shell_labels("split", user_files / name, tmp_path)
    JClass("ij.Prefs").blackBackground = "inverting" in name
    imp = headless.open(user_files / name)
    headless.run(imp, SPLIT, "label_image")
    labels = imp.getProperty("demarcate.labels")
    assert np.array_equal(headless.filled(imp), expected)
    assert np.array_equal(headless.pixels(labels)[:, :, 0], expected)
    for size in ("pixelWidth", "pixelHeight", "pixelDepth"):
        ours, theirs = (getattr(i.getCalibration(), size) for i in (labels, imp))
        # 80 pixels to the inch are a screen's resolution, and no calibration.
        assert ours == pytest.approx(1 if "inch" in name else theirs, rel=1e-6)


def test_rois_are_those_of_imagej_itself_holes_and_stray_pixels_included(headless):
    noise = np.random.default_rng(0).random((40, 50))
    imp = headless.image(255 * (noise > 0.45).astype(np.uint8))
    headless.run(imp, SPLIT, "count=1 label_image")
    labels = imp.getProperty("demarcate.labels").getProcessor()
    assert np.array_equal(headless.filled(imp)[0, 0] > 0, noise > 0.45)
    assert any(roi.getType() == roi.COMPOSITE for roi in imp.getOverlay())
    for roi in imp.getOverlay():
        label = int(str(roi.getName()))
        labels.setThreshold(label, label, labels.NO_LUT_UPDATE)
        theirs = JClass("ij.plugin.filter.ThresholdToSelection")().convert(labels)
        assert set(roi.getContainedPoints()) == set(theirs.getContainedPoints())
