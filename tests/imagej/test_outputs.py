"""What a command adds to ImageJ, and what it leaves alone."""

import csv
import zipfile

import numpy as np
import pytest
import tifffile
from jpype import JClass

from demarcate.tissue.model import TissueModel
from tests.imagej.scenes import CORRECT, SPLIT, pair_and_single
from tests.imagej.session import quoted


def test_every_result_has_the_same_ids_and_calibration(window, demo):
    imp = window.open(demo / "mask.tif")
    window.run(imp, SPLIT, "label_image table roi_manager cut_mask ellipses")
    filled = window.filled(imp)
    ids = list(range(1, filled.max() + 1))
    labels, cut = (window.windows.getImage(f"mask-{kind}") for kind in ("labels", "cut-masks"))

    assert window.windows.getCurrentImage() == imp
    assert np.array_equal(window.pixels(labels)[:, :, 0], filled)
    assert labels.getCalibration().pixelWidth == pytest.approx(0.4)
    assert [int(str(window.manager().getName(i))) for i in range(len(ids))] == ids
    assert np.array_equal(window.filled(imp, window.manager().getRoisAsArray()), filled)
    assert window.column("id").tolist() == ids
    assert window.column("area") == pytest.approx(0.16 * np.bincount(filled.ravel())[1:])
    assert sum(isinstance(roi, JClass("ij.gui.EllipseRoi")) for roi in imp.getOverlay()) == len(ids)
    assert cut.getProcessor().isBinary()


def test_what_the_user_had_stays_unless_they_ask(window):
    imp = window.image(pair_and_single())
    own = JClass("ij.gui.TextRoi")(2, 50, "mine")
    imp.setOverlay(JClass("ij.gui.Overlay")(own))
    window.manager().addRoi(JClass("ij.gui.Roi")(1, 1, 5, 5))
    window.results().setValue("Weight", 0, 7.0)

    for _ in range(2):
        window.run(imp, SPLIT, "table roi_manager")
    assert imp.getOverlay().get(0) == own
    assert imp.getOverlay().size() == 1 + 3
    assert window.manager().getCount() == 1 + 2 * 3
    assert np.array_equal(window.column("Weight"), [7] + [np.nan] * 3, equal_nan=True)
    assert np.array_equal(window.column("id"), [np.nan, 1, 2, 3], equal_nan=True)

    window.run(imp, SPLIT, "table roi_manager replace")
    assert imp.getOverlay().size() == window.manager().getCount() == window.results().size() == 3


def test_a_macro_finds_the_label_image_and_keeps_its_own_image(anywhere):
    for start in ("", "setBatchMode(true);"):
        returned = anywhere.macro(
            f"""{start}
            newImage("m.tif", "8-bit black", 90, 60, 1);
            makeOval(10, 10, 60, 30); setColor(255); fill(); run("Select None");
            run("{SPLIT}", "count=2 label_image");
            active = getTitle();
            selectImage("m-labels");
            getStatistics(area, mean, min, max);
            close("*");
            return active + " " + max;"""
        )
        assert returned == "m.tif 2"


def test_labels_beyond_16_bits(headless):
    dots = np.zeros((514, 514), np.uint8)
    dots[::2, ::2] = 255
    imp = headless.image(dots)
    headless.run(imp, SPLIT, "count=1 label_image")
    assert imp.getOverlay().size() == 257**2
    assert headless.pixels(imp.getProperty("demarcate.labels")).max() == 257**2


def test_saved_files_are_replaced_only_on_request_and_never_appended_to(headless, tmp_path):
    imp = headless.image(pair_and_single(), "../a/b.tif")
    headless.run(imp, SPLIT, f"count=2 save=[{tmp_path}]")
    with pytest.raises(RuntimeError, match="overwrite"):
        headless.run(imp, SPLIT, f"save=[{tmp_path}]")
    headless.run(imp, SPLIT, f"save=[{tmp_path}] overwrite")
    with zipfile.ZipFile(tmp_path / "rois" / "_a_b.zip") as archive:
        assert archive.namelist() == ["1.roi", "2.roi", "3.roi"]
    assert not (tmp_path / "set-aside").exists()


def test_saving_spares_the_input_and_what_the_user_made(headless, tmp_path):
    for kind in ("labels", "masks"):
        (tmp_path / kind).mkdir()
        tifffile.imwrite(tmp_path / kind / "a.tif", pair_and_single())
    mine = (tmp_path / "labels" / "a.tif").read_bytes()
    with pytest.raises(RuntimeError, match="is an input"):
        headless.run(
            headless.open(tmp_path / "labels/a.tif"), SPLIT, f"save=[{tmp_path}] overwrite"
        )
    (tmp_path / "labels" / "a.tif").unlink()

    imp = headless.open(tmp_path / "masks" / "a.tif")
    headless.run(imp, SPLIT, f"save=[{tmp_path}]")
    headless.run(imp, CORRECT, f"action=delete objects=1 save=[{tmp_path}] overwrite")
    corrected = (tmp_path / "overlays" / "a.tif").read_bytes()
    (tmp_path / "labels" / "a.tif").write_bytes(mine)
    headless.run(imp, SPLIT, f"discard_corrections save=[{tmp_path}] overwrite")
    assert {mine, corrected} <= {path.read_bytes() for path in tmp_path.glob("set-aside/*/*/*")}


def test_a_saved_model_spares_the_input_and_moves_an_older_file_aside(headless, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pair_and_single())
    imp, model = headless.open(tmp_path / "a.tif"), tmp_path / "m.json"
    with pytest.raises(RuntimeError, match="is an input"):
        headless.run(imp, "Classify Tissue...", f"save_model=[{tmp_path / 'a.tif'}] replace_model")
    model.write_text("mine")
    headless.run(imp, "Classify Tissue...", f"classes=2 save_model=[{model}] replace_model")
    assert len(TissueModel.load(model).classes) == 2
    assert [path.read_text() for path in tmp_path.glob("set-aside/*/*")] == ["mine"]


def test_a_title_like_a_formula_stays_text_in_the_saved_table(headless, tmp_path):
    headless.macro(
        f"""newImage({quoted('=1+1","x')}, "8-bit white", 20, 20, 1);
        run("{SPLIT}", "table");
        saveAs("Results", {quoted(tmp_path / "table.csv")});"""
    )
    (row,) = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (row["Label"], row["id"], row["pixels"]) == ("'=1+1';'x", "1", "400")
