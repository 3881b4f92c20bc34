"""Correct Objects in ImageJ. What each correction does to pixels is in test_correct.py."""

import numpy as np
import pytest
from jpype import JClass

from demarcate.inputs.request import Request
from demarcate.io.read import read_image
from demarcate.objects.edits import corrected_fields
from demarcate.objects.overlay import read_objects
from tests.imagej.scenes import CORRECT, SPLIT, balls, pair_and_single
from tests.imagej.session import wait_for


def test_one_keystroke_splits_the_object_under_the_pointer(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT, "count=1")
    untouched = imp.getOverlay().get(1)
    window.recorder()
    window.point_and_key(imp, 25, 30, "F2")
    assert window.recorded(CORRECT) == f'run("{CORRECT}", "objects=1");'
    assert sorted(window.filled(imp)[0, 0, 30, [25, 49, 100]]) == [1, 2, 3]
    assert imp.getOverlay().get(0) == untouched
    assert imp.changes, "closing the image must offer to save it"

    window.point_and_key(imp, 25, 30, "F6")
    window.recorded("action=undo")
    assert window.filled(imp)[0, 0, 30, [25, 49, 100]].tolist() == [1, 1, 2]

    window.point_and_key(imp, 5, 5, "F4")
    wait_for(lambda: "no object under the mouse" in window.status() or window.dialogs(), 20)
    assert not window.dialogs() and imp.getOverlay().size() == 2


def test_the_label_image_table_and_manager_follow(window):
    window.image(np.full((70, 130), 9, np.uint8), "grey")
    imp = window.image(pair_and_single())
    window.results().setValue("Weight", 0, 7.0)
    window.manager().addRoi(JClass("ij.gui.Roi")(1, 1, 5, 5))
    window.run(imp, SPLIT, "image=grey label_image table roi_manager")
    labels = window.windows.getImage("mask-labels")
    steps = [
        (JClass("ij.gui.Line")(25, 30, 49, 30), "merge", [1, 3]),
        (JClass("ij.gui.OvalRoi")(60, 45, 20, 20), "add", [1, 3, 4]),
        (JClass("ij.gui.PointRoi")(100, 30), "delete", [1, 4]),
        (None, "undo", [1, 3, 4]),
        (JClass("ij.gui.PointRoi")(100, 30), "split count=3", [1, 3, 4, 5, 6]),
    ]
    for selection, action, ids in steps:
        if selection is not None:
            imp.setRoi(selection)
        window.run(imp, CORRECT, f"action={action}")
        filled = window.filled(imp)
        assert np.unique(filled).tolist() == [0, *ids]
        assert np.array_equal(window.pixels(labels)[:, :, 0], filled)
        assert np.array_equal(window.filled(imp, window.manager().getRoisAsArray()), filled)
        assert window.manager().getCount() == 1 + len(ids)
        rows = dict(zip(window.column("id")[1:], window.column("pixels")[1:], strict=True))
        assert rows == {label: (filled == label).sum() for label in ids}
        assert window.column("mean_c1")[1:].tolist() == [9] * len(ids)
        assert window.column("Weight")[0] == 7


def test_corrections_survive_saving_and_are_not_discarded_unasked(headless, tmp_path):
    imp = headless.image(pair_and_single())
    headless.run(imp, SPLIT)
    before = headless.filled(imp)
    headless.run(imp, CORRECT, "action=merge objects=1,2")
    headless.IJ.saveAsTiff(imp, str(tmp_path / "saved.tif"))
    ((region, _),) = corrected_fields(
        read_objects(Request(read_image(tmp_path / "saved.tif")))
    ).values()
    assert np.array_equal(region, np.isin(before[0, 0], [1, 2]))

    again = headless.open(tmp_path / "saved.tif")
    assert np.array_equal(headless.filled(again), headless.filled(imp))
    with pytest.raises(RuntimeError, match="discard_corrections"):
        headless.run(again, SPLIT)
    headless.run(again, CORRECT, "action=undo label_image table")
    assert np.array_equal(headless.filled(again), before)
    assert np.array_equal(headless.pixels(again.getProperty("demarcate.labels"))[:, :, 0], before)
    assert headless.column("id").tolist() == [1, 2, 3]

    headless.run(imp, SPLIT, "discard_corrections")
    with pytest.raises(RuntimeError, match="no correction to undo"):
        headless.run(imp, CORRECT, "action=undo")


def test_points_clicked_in_different_slices_split_in_3d(window):
    imp = window.image(balls((30, 24, 24), (8, 12, 12), (20, 12, 12), radius=7))
    window.run(imp, SPLIT, "count=1 label_image")
    window.macro(
        "setSlice(9); makePoint(12, 12); setSlice(21); setKeyDown('shift'); makePoint(12, 12);"
    )
    window.run(imp, CORRECT, "action=split")
    filled = window.filled(imp)
    assert sorted(filled[0, [3, 25], 12, 12]) == [1, 2]
    assert np.array_equal(window.pixels(window.windows.getImage("mask-labels"))[:, :, 0], filled)


def test_the_dialog_corrects_the_object_that_was_clicked_in_the_frame_shown(window):
    imp = window.image(np.stack([pair_and_single()] * 2), shape=(1, 1, 2))
    window.run(imp, SPLIT)
    window.recorder()
    window.choose(CORRECT)
    dialog = window.dialog()
    window.macro("Overlay.activateSelection(5);")
    window.enter(dialog, action="delete")
    window.press(dialog, "OK")
    assert window.recorded(CORRECT) == f'run("{CORRECT}", "action=delete objects=6 frame=2");'
    assert np.unique(window.filled(imp)).tolist() == [0, 1, 2, 3, 4, 5]


def crossing():
    """Labels of a still cell, and of two that leap so that either could be either."""
    y, x = np.mgrid[:70, :130]
    places = [[(25, 40), (45, 40), (35, 100)]] * 2 + [[(35, 32), (35, 48), (35, 100)]] * 2
    return np.array(
        [
            sum(i * (np.hypot(y - a, x - b) < 7.5) for i, (a, b) in enumerate(frame, 1))
            for frame in places
        ],
        np.uint8,
    )


def test_tracks_are_mended_by_key_and_stay_mended(window, tmp_path):
    imp = window.image(crossing(), shape=(1, 1, 4))
    window.run(imp, "Track Cells...", "label_image")
    table = JClass("ij.measure.ResultsTable").getResultsTable("mask-tracks")
    assert table.getValue("duration", 2) == 3
    window.recorder()
    window.point_and_key(imp, 5, 5, "F12")
    window.recorded("action=next")
    assert imp.getT() == 3
    assert imp.getRoi().getBounds().x < 60

    window.point_and_key(imp, 5, 5, "F12")
    window.recorded("action=next objects=")
    window.macro("run('Select None');")
    window.point_and_key(imp, 100, 35, "F8")
    assert window.recorded("unlink") == f'run("{CORRECT}", "action=unlink objects=3 frame=3");'
    assert window.filled(imp)[2, 0, 35, 100] > 3

    window.IJ.setTool("multipoint")
    for frame, x, y in ((2, 40, 25), (3, 100, 35)):
        imp.setT(frame)
        window.point_and_click(imp, x, y)
    window.IJ.setTool("rectangle")
    window.point_and_key(imp, 5, 5, "F7")
    assert "objects=1," in window.recorded("action=link")
    mended = window.filled(imp)
    assert mended[:, 0, 35, 100].tolist() == [3, 3, 1, 1]
    assert np.array_equal(window.pixels(window.windows.getImage("mask-labels"))[:, :, 0], mended)

    window.IJ.saveAsTiff(imp, str(tmp_path / "saved.tif"))
    again = window.open(tmp_path / "saved.tif")
    window.run(again, "Track Cells...")
    assert np.array_equal(window.filled(again), mended)
    window.run(again, CORRECT, "action=undo")
    window.run(again, CORRECT, "action=undo")
    assert window.filled(again)[:, 0, 35, 100].tolist() == [3] * 4


def test_a_macro_saves_the_results_and_not_the_table_of_tracks(window, tmp_path):
    for name in ("first.csv", "second.csv"):
        window.run(window.image(crossing(), shape=(1, 1, 4)), "Track Cells...", "table replace")
        window.IJ.saveAs("Results", str(tmp_path / name))
        assert len((tmp_path / name).read_text().splitlines()) == 1 + 12
