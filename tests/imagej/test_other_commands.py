"""Segment, classify, track and Process Folder, which have no Java of their own."""

import csv
import re

import numpy as np
import pytest
import tifffile
from jpype import JClass

import demarcate
from demarcate.catalogue import commands
from tests.imagej.scenes import CORRECT, SPLIT, balls, pair_and_single, shell_labels
from tests.imagej.session import quoted


@pytest.fixture(scope="module")
def files(demo, tmp_path_factory):
    """An input for each command."""
    folder = tmp_path_factory.mktemp("inputs")
    colours = np.where(pair_and_single()[..., None], (150, 90, 160), (170, 120, 170))
    noise = np.random.default_rng(0).normal(0, 4, colours.shape)
    tifffile.imwrite(folder / "tissue.tif", (colours + noise).astype(np.uint8))
    movie = [balls((60, 120), (30, 25 + 4 * t), (30, 90 - 4 * t)) for t in range(6)]
    tifffile.imwrite(folder / "movie.tif", np.array(movie), imagej=True, metadata={"axes": "TYX"})
    return {
        "segment": demo / "image.tif",
        "classify": folder / "tissue.tif",
        "track": folder / "movie.tif",
    }


CASES = [("segment", {}), ("classify", {"classes": 2}), ("track", {})]


@pytest.mark.parametrize(("name", "values"), CASES)
def test_the_dialog_and_its_recorded_line_give_the_shells_labels(
    window, files, name, values, tmp_path
):
    expected = shell_labels(name, files[name], tmp_path, **values)
    menu = commands()[name].menu
    imp = window.open(files[name])
    window.recorder()
    window.choose(menu)
    cells = commands()[name].gives == "objects"
    window.enter(window.dialog(), **values, **({"table": True} if cells else {}))
    window.press(window.dialog(), "OK")
    line = window.recorded(menu)
    window.idle(menu)
    assert np.array_equal(window.filled(imp), expected)
    table = JClass("ij.measure.ResultsTable").getResultsTable("Results" if cells else "Class areas")
    assert set(table.getColumn("id")) == set(expected[expected > 0])

    size = imp.getOverlay().size()
    assert window.macro(f"setBatchMode(true); {line} return '' + Overlay.size;") == str(size)
    assert np.array_equal(window.filled(imp), expected)


@pytest.mark.parametrize(("name", "values"), CASES)
def test_the_function_gives_the_shells_labels(scyjava, files, name, values, tmp_path):
    imp = scyjava.open(files[name])
    overlay = getattr(demarcate.imagej, name)(imp, **values)
    expected = shell_labels(name, files[name], tmp_path, **values)
    assert np.array_equal(scyjava.filled(imp, overlay), expected)


def test_scribbles_from_the_roi_manager_name_the_classes(window, files):
    imp = window.open(files["classify"])
    for name, stroke in (("<html>stroma", (2, 62, 100, 5)), ("=gland", (20, 27, 30, 6))):
        roi = JClass("ij.gui.Roi")(*stroke)
        roi.setName(name)
        window.manager().addRoi(roi)
    imp.setRoi(roi)  # as the last stroke is, after it has been added
    window.run(imp, "Classify Tissue...", "scribbles=[ROI Manager] table roi_manager")
    assert np.mean((window.filled(imp)[0, 0] == 2) == (pair_and_single() > 0)) > 0.97
    assert [str(window.manager().getName(i)) for i in (2, 3)] == ["'<html>stroma", "=gland"]
    assert window.results().getStringValue("name", 1) == "'=gland"
    assert window.windows.getImage("tissue-stained").getBitDepth() == 24
    assert window.windows.getImage("tissue-spectra") is not None


def test_classes_and_objects_share_an_overlay(headless, demo):
    imp = headless.open(demo / "image.tif")
    headless.run(imp, "Segment Cells...")
    objects = imp.getOverlay().size()
    for _ in range(2):
        headless.run(imp, "Classify Tissue...", "classes=2")
    headless.run(imp, CORRECT, "action=delete objects=1")
    assert imp.getOverlay().size() == objects + 2 - 1


@pytest.mark.parametrize("shape", [(1, 1, 6), (1, 6, 1)], ids=["frames", "slices"])
def test_tracking_again_keeps_a_correction(headless, files, shape):
    imp = headless.image(tifffile.imread(files["track"]), shape=shape)
    options = "slices=time" if shape[1] > 1 else ""
    headless.run(imp, "Track Cells...", f"table label_image {options}")
    imp.setSlice(2)
    imp.setRoi(JClass("ij.gui.PointRoi")(29, 30))
    headless.run(imp, CORRECT, "action=split")
    assert (headless.column("frame") == 2).sum() == 3
    corrected = headless.filled(imp).reshape(6, -1)
    assert np.array_equal(
        headless.pixels(imp.getProperty("demarcate.labels")).reshape(6, -1), corrected
    )
    headless.run(imp, "Track Cells...", options)
    pairs = set(zip(corrected[1], headless.filled(imp).reshape(6, -1)[1], strict=True))
    assert len(pairs) == len({new for _, new in pairs}) == 1 + 3


def masks_folder(folder):
    folder.mkdir()
    for name in ("a.tif", "b é.tif"):
        tifffile.imwrite(folder / name, pair_and_single())
    return folder


def test_process_folder_from_its_dialogs_then_resumed_by_its_recorded_line(window, tmp_path):
    source, out = masks_folder(tmp_path / "my masks"), tmp_path / "out"
    window.recorder()
    window.choose("Process Folder...")
    window.enter(window.dialog(), input=source, output=out, command=SPLIT.rstrip("."))
    window.press(window.dialog(), "OK")
    window.enter(window.dialog(), count=2)
    window.press(window.dialog(), "OK")
    line = window.recorded("Process Folder")
    assert tifffile.imread(out / "labels" / "b é.tif").max() == 4
    window.macro(line)
    assert "0 done, 2 done before, 0 failed" in window.log()


def test_the_shown_channel_is_recorded_and_handed_to_process_folder(window, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    channels = np.stack([balls(pair_and_single().shape, (30, 30)), pair_and_single()])
    tifffile.imwrite(source / "a.tif", channels, imagej=True, metadata={"axes": "CYX"})
    imp = window.open(source / "a.tif")
    imp.setC(2)
    window.IJ.setRawThreshold(imp, 128, 255)
    window.recorder()
    window.choose(SPLIT)
    window.enter(window.dialog(), count=2)
    window.press(window.dialog(), "OK")
    assert "channel=2" in window.recorded(SPLIT)
    window.idle(SPLIT)

    window.choose("Process Folder...")
    window.enter(window.dialog(), input=source, output=out, command=SPLIT.rstrip("."))
    window.press(window.dialog(), "OK")
    window.press(window.dialog(), "OK")
    assert {"channel=2", "count=2"} <= set(
        re.findall(r"\w+=\w+", window.recorded("Process Folder"))
    )
    assert tifffile.imread(out / "labels" / "a.tif").max() == 4


def test_a_bad_file_lets_the_rest_go_on_and_then_stops_the_macro(headless, tmp_path):
    source, out = masks_folder(tmp_path / "masks"), tmp_path / "out"
    (source / "a broken.tif").write_bytes(b"II*\0")
    options = quoted(f"input=[{source}] output=[{out}]")
    assert headless.macro(f'run("Process Folder...", {options}); return "went on";') == "[aborted]"
    assert "a broken" in headless.log() and "2 done" in headless.log()
    with (out / "tables" / "a.csv").open() as table:
        assert len(list(csv.DictReader(table))) == 3
