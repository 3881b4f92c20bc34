"""Measure Objects and Review Folder."""

import numpy as np
import pandas as pd
import tifffile

from tests.imagej.scenes import CORRECT, SPLIT, pair_and_single
from tests.imagej.session import quoted

MEASURE = "Measure Objects..."


def test_corrected_objects_are_measured_and_stay_as_they_are(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT)
    window.run(imp, CORRECT, "action=merge objects=1,2")
    before = window.filled(imp)
    for _ in range(2):
        window.run(imp, MEASURE, "ring=2 positive=area")
    assert np.array_equal(window.filled(imp), before)
    assert window.column("edited").tolist() == window.column("positive").tolist() == [1, 0]
    assert sum(roi.getProperty("ring") is not None for roi in imp.getOverlay()) == 2

    window.run(imp, CORRECT, "action=undo")
    assert sorted(window.column("id")) == [1, 2, 3]
    assert (window.column("ring_area") > 0).all() and (window.column("perimeter") > 0).all()


def test_a_label_image_keeps_its_numbers(window):
    labels = np.zeros((30, 30), np.uint16)
    labels[2:9, 2:9], labels[15:25, 15:25] = 40, 7
    imp = window.image(labels)
    window.run(imp, MEASURE)
    assert (window.column("id").tolist(), window.column("area").tolist()) == ([7, 40], [100, 49])
    assert not window.objects(imp.getOverlay())


def test_a_folder_is_reviewed_to_its_end(window, tmp_path):
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", pair_and_single())
    out = tmp_path / "out"
    window.run(None, "Process Folder...", f"input=[{tmp_path}] output=[{out}] command=split")
    window.macro(
        f'run("Review Folder...", {quoted(f"input=[{out}]")});'
        f'run("{CORRECT}", "action=delete objects=3");'
        'run("Review Folder...", "action=accept");'
        'run("Exclude Image");'
    )
    summary = pd.read_csv(out / "summary.csv")
    assert summary["review"].tolist() == ["accepted", "excluded"]
    assert pd.read_csv(out / "all-tables.csv")["id"].tolist() == [1, 2]
    assert window.windows.getImageCount() == 0 and "All 2 images" in window.log()


def test_one_key_goes_round_the_doubtful_objects(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT)
    for roi, confidence in zip(imp.getOverlay(), ("0.2", "1.0", "0.4"), strict=True):
        roi.setProperty("confidence", confidence)
    visited = []
    for _ in range(3):
        window.run(imp, CORRECT, "action=next")
        visited.append(str(imp.getRoi().getProperty("id")))
    assert visited == ["1", "3", "1"]
