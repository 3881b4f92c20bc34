"""Each command is recorded in a real window, and its macro is run on what was there before."""

import numpy as np
import pytest
import tifffile
from jpype import JClass

from tests.imagej.scenes import CORRECT, SPLIT, balls, pair_and_single
from tests.imagej.session import wait_for


def state(window):
    """The objects of each open image, and the rows of Results."""
    images = map(window.windows.getImage, window.windows.getIDList())
    labels = {str(imp.getTitle()): window.filled(imp).tolist() for imp in images}
    return labels, window.results().size()


def replayed(window, start):
    """The state that the recorded macro leads to, after `start` has opened the images again."""
    macro = str(window.recorder().getText())
    window.reset()
    start()
    assert window.macro(f"{macro} return 'done';") == "done", macro
    return state(window)


def freehand(*xy):
    polygon = JClass("java.awt.Polygon")(*zip(*xy, strict=True), len(xy))
    return JClass("ij.gui.PolygonRoi")(polygon, JClass("ij.gui.Roi").FREEROI)


@pytest.mark.parametrize(
    ("menu", "values"),
    [
        (SPLIT, {"label_image": True, "cut_mask": True, "table": True}),
        ("Segment Cells...", {"label_image": True, "model": "fast"}),
        ("Measure Objects...", {"label_image": True}),
        ("Track Cells...", {"label_image": True}),
        ("Classify Tissue...", {"label_image": True, "classes": 2}),
        ("Evaluate...", {"truth": "other"}),
    ],
)
def test_a_command_with_new_windows_and_a_drawn_selection(window, menu, values):
    frames = 3 if menu.startswith("Track") else 1
    noise = np.random.default_rng(0).integers(0, 9, (frames, 70, 130), np.uint8)
    pixels = pair_and_single() // 2 + noise * menu.startswith(("Segment", "Classify"))

    def start():
        window.image(pair_and_single(), "other")
        imp = window.image(pixels, shape=(1, 1, frames))
        if menu.startswith("Evaluate"):
            window.run(imp, SPLIT)
        return imp

    imp = start()
    window.recorder()
    imp.setRoi(freehand((2, 2), (75, 4), (70, 66), (3, 60)))
    window.choose(menu)
    window.enter(dialog := window.dialog(), **values)
    window.shown(window.windows.getImage("other"))
    window.press(dialog, "OK")
    window.recorded(menu)
    window.idle(menu)
    assert state(window) == replayed(window, start)


def test_points_in_several_slices_and_a_scribble(window):
    def start():
        imp = window.image(balls((30, 24, 24), (8, 12, 12), (20, 12, 12), radius=7))
        window.run(imp, SPLIT, "count=1")
        return imp

    imp, points = start(), JClass("ij.gui.PointRoi")()
    for z in (5, 13, 22):
        imp.setSlice(z)
        points.addUserPoint(imp, 12.0, 12.0)
    imp.setRoi(points)
    window.recorder()
    window.choose("Correct by Key", "Split Object [F2]")
    window.recorded(CORRECT)
    window.idle("Split Object [F2]")
    assert window.filled(imp).max() == 3

    window.choose("Classify Tissue...")
    dialog = window.dialog()
    imp.setRoi(freehand((2, 2), (9, 2), (2, 9)))
    window.press(dialog, "2")
    window.recorded("scribble=2")
    window.press(dialog, "Cancel")
    window.idle("Classify Tissue...")
    assert state(window) == replayed(window, start)
    assert window.windows.getImage("mask").getOverlay().get("Class 2").getBounds().width == 7


def test_process_folder_and_the_demo(window, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pair_and_single())
    window.recorder()
    window.choose("Process Folder...")
    assert window.field(window.dialog(), "command").getSelectedItem() == "Segment Cells"
    window.enter(
        window.dialog(), input=tmp_path, output=tmp_path / "out", command="Split Touching Objects"
    )
    window.press(window.dialog(), "OK")
    window.press(window.dialog(), "OK")
    window.idle("Process Folder...")
    window.press(wait_for(window.dialogs)[0], "Close")
    window.choose("Open Demo Images")
    window.idle("Open Demo Images")
    assert replayed(window, lambda: None)[0].keys() == {"demo-image", "demo-mask"}
    assert "1 done before" in window.log()
