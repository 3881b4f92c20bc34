"""Train on My Cells and Evaluate, in ImageJ."""

from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from jpype import JClass
from scipy import ndimage

import demarcate
from demarcate import Model
from demarcate.inputs.pooled import PooledResult
from tests.imagej.scenes import SPLIT, pair_and_single
from tests.imagej.session import wait_for
from tests.imagej.test_tool import take_tool, under
from tests.segment.test_asking import CELLS, IMAGE

TRAIN, SEGMENT, CORRECT = "Train on My Cells...", "Segment Cells...", "Correct Objects..."


@pytest.fixture
def models(unavailable, tmp_path):
    if find_spec("torch") is None:
        unavailable("needs PyTorch")
    return tmp_path


def test_the_loop_stays_in_one_window(window, demo, models):
    window.recorder()
    imp = window.open(demo / "image.tif")
    window.run(imp, SEGMENT, "table label_image")
    window.run(imp, CORRECT, "action=merge objects=1,2")
    window.run(imp, CORRECT, "action=delete objects=3")
    identity = JClass("java.lang.System").identityHashCode
    before, old = window.filled(imp), set(map(identity, imp.getOverlay()))
    imp.setRoi(0, 0, imp.getWidth(), imp.getHeight() // 3)
    window.shown(imp)
    window.choose(TRAIN)
    window.enter(window.dialog(), steps=2, out=models / "first")
    window.press(window.dialog(), "OK")
    wait_for(lambda: TRAIN in str(window.recorder().getText()) or window.dialogs())
    assert not window.dialogs(), window.words(window.dialog())
    window.idle(TRAIN)
    assert "steps=2" in window.recorded(TRAIN)
    assert "F1 went from" in window.log()
    assert "cells that a user outlined" in Model.load(models / "first").description.learned_from[-1]

    after = window.filled(imp)
    assert np.array_equal(after == 1, before == 1)
    assert 0 < sum(identity(roi) in old for roi in imp.getOverlay()) < len(old), "some are new"
    assert sorted(window.column("id")) == np.unique(after[after > 0]).tolist()
    assert np.array_equal(window.pixels(imp.getProperty("demarcate.labels"))[:, :, 0], after)
    assert imp.getRoi() is None
    window.run(imp, CORRECT, "action=undo")
    assert (window.filled(imp) == 3).any()

    for command in (TRAIN, SEGMENT):
        window.choose(command)
        assert window.field(window.dialog(), "model").getText() == str(models / "first")
        window.press(window.dialog(), "Cancel")
        window.idle(command)


def test_a_click_asks_the_taught_model_as_long_as_its_file_is_there(window, models):
    image, (y, x) = IMAGE.astype(np.float32), map(int, ndimage.center_of_mass(CELLS == 3))
    imp = window.image(image, shape=(2, 1, 1))
    window.run(imp, SEGMENT, "channel=2 find=cells")
    window.run(imp, TRAIN, f"steps=2 model=fast channels=1,2 out=[{models}/taught]")
    take_tool(window)

    def clicked_anew():
        window.gesture(imp, [(x, y)], "CONTROL")
        window.gesture(imp, [(x, y)])
        assert "Added" in window.status()
        return under(window, imp, x, y)

    assert (clicked_anew() ^ (CELLS == 3)).sum() < 0.15 * (CELLS == 3).sum()
    window.run(imp, SEGMENT, f"model=[{models}/taught] discard_corrections")
    cells = demarcate.segment(image, channel_axis=0, model=models / "taught")
    labels = cells.delete(int(cells.labels[y, x])).add((y, x)).labels
    assert np.array_equal(clicked_anew(), labels == labels[y, x])
    (models / "taught").unlink()
    assert not np.array_equal(clicked_anew(), labels == labels[y, x])


def test_escape_stops_training_and_leaves_everything(window, demo, models):
    imp = window.open(demo / "image.tif")
    window.run(imp, SEGMENT)
    overlay = imp.getOverlay()
    window.choose(TRAIN)
    window.enter(window.dialog(), steps=50_000, out=models / "never")
    window.press(window.dialog(), "OK")
    wait_for(lambda: "Training" in window.status())
    window.IJ.setKeyDown(JClass("java.awt.event.KeyEvent").VK_ESCAPE)
    window.idle(TRAIN)
    assert imp.getOverlay() == overlay and not list(models.iterdir())


def test_a_macro_trains_on_a_folder_and_segments_with_the_model(headless, demo, models):
    image, mask, model = demo / "image.tif", demo / "mask.tif", models / "model"
    count = headless.macro(
        f"""run("{TRAIN}", "input=[{image}] labels=[{mask}] out=[{model}] steps=1");
        run("Process Folder...",
            "input=[{image}] output=[{models}/all] command=segment model=[{model}]");
        open("{image}"); run("{SEGMENT}", "model=[{model}]"); return "" + Overlay.size;"""
    )
    assert int(count) == len(pd.read_csv(models / "all" / "all-tables.csv")) > 0
    with pytest.raises(RuntimeError, match="no outlined cells"):
        headless.run(headless.open(image), TRAIN, f"out=[{models}/other]")


def test_evaluate_scores_the_overlay_against_the_roi_manager(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT, "roi_manager")
    window.run(imp, SPLIT, "count=1")
    for _ in range(2):
        window.choose("Evaluate...")
        window.enter(window.dialog(), truth="ROI Manager")
        window.press(window.dialog(), "OK")
        window.idle("Evaluate...")
    table = JClass("ij.measure.ResultsTable").getResultsTable("Evaluation")
    assert [table.getValue(name, 0) for name in ("true_count", "count", "merges")] == [3, 2, 1]
    assert [str(r.getName()) for r in imp.getOverlay() if r.getProperty("error")] == ["merged"]
    assert len(window.objects(imp.getOverlay())) == 2
    window.windows.getWindow("Evaluation").close(False)


def test_with_nothing_set_each_model_gets_a_new_file_at_home(scyjava, demo, models):
    imp = scyjava.open(demo / "image.tif")
    demarcate.imagej.segment(imp)
    with patch.object(Path, "home", return_value=models):
        for _ in range(2):
            demarcate.imagej.train(imp, steps=1)
    names = sorted(path.name for path in (models / "Demarcate models").iterdir())
    assert names == ["image-1.safetensors", "image-2.safetensors"]


def test_sure_cells_that_a_new_model_loses_are_named(scyjava, tmp_path):
    imp = scyjava.image(
        np.where(pair_and_single(), 180, 20).astype(np.uint8) + np.eye(70, 130, dtype=np.uint8)
    )
    demarcate.imagej.split(imp, threshold=100, shape_only=True)
    for roi in imp.getOverlay():
        roi.setProperty("confidence", "0.99")
    imp.setRoi(0, 0, 70, 70)
    found = demarcate.split(pair_and_single() * (np.arange(130) < 70))._result
    with (
        patch("demarcate.catalogue.Command.pool", return_value=PooledResult("Taught", {})),
        patch("demarcate.run.pooled.Destination.write"),
        patch("demarcate.segmentation.command.run", return_value=found),
    ):
        demarcate.imagej.train(imp, out=tmp_path / "model")
    assert imp.getOverlay().size() == 2
    assert "no longer finds 1 cell(s) that were sure, such as at x=100, y=30" in scyjava.log()
