"""The toolbar's tool and the lineage window, worked with the real mouse."""

import numpy as np
import pytest
from scipy import ndimage

from demarcate.io.colours import label_colour
from tests.imagej.scenes import CORRECT, SPLIT, balls, pair_and_single
from tests.imagej.session import wait_for
from tests.segment.test_asking import CELLS, IMAGE, NUCLEI


def take_tool(window):
    window.choose("Demarcate Tool")
    window.idle("Demarcate Tool")


def test_each_gesture_and_the_macro_that_they_record(window):
    grey = pair_and_single() // 2 + np.random.default_rng(0).integers(9, 19, (70, 130), np.uint8)
    window.image(grey, "grey")
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT, "image=grey shape_only table")
    take_tool(window)
    window.recorder()
    window.point(imp, 5, 5)
    assert "Alt: delete" in window.status()

    def at(*places):
        return [window.filled(imp)[0, 0, y, x] for x, y in places]

    window.gesture(imp, [(25, 30), (37, 31), (49, 30)])
    assert at((25, 30), (49, 30)) == [1, 1]
    window.gesture(imp, [(30, 5), (30, 30), (30, 60)])
    assert at((27, 30), (33, 30)) == [4, 1]
    panel, table = window.IJ.getTextPanel(), window.results()
    assert list(map(panel.getLine, range(3))) == list(map(table.getRowAsString, range(3)))
    window.gesture(imp, [(100, 30)], "CONTROL")
    assert at((100, 30)) == [0]
    window.gesture(imp, [(100, 30)])
    assert at((100, 30), (100, 55)) == [5, 0]
    window.gesture(imp, [(82, 12), (120, 12), (120, 50), (82, 50), (82, 16)])
    assert at((84, 14), (100, 30)) == [5, 5]
    window.gesture(imp, [(49, 30), (49, 60)], "SHIFT")
    window.gesture(imp, [(5, 30), (20, 30)], "CONTROL")
    assert at((49, 55), (15, 30)) == [1, 0]
    last = window.filled(imp)

    window.keys("CONTROL", "Z")
    window.keys("CONTROL", "Z")
    assert at((49, 55), (15, 30)) == [0, 4]
    window.keys("CONTROL", "SHIFT", "Z")
    window.keys("CONTROL", "Y")
    assert np.array_equal(window.filled(imp), last) and sorted(window.column("id")) == [1, 4, 5]
    window.gesture(imp, [(5, 65)], "CONTROL")
    assert "No object" in window.status() and not window.dialogs() and imp.getRoi() is None

    macro = str(window.recorder().getText())
    window.run(imp, SPLIT, "image=grey shape_only discard_corrections")
    assert window.macro(f"{macro} return 'done';") == "done"
    assert np.array_equal(window.filled(imp), last)


def test_redo_ends_with_any_other_change_and_survives_saving(headless, tmp_path):
    imp = headless.image(pair_and_single())
    headless.run(imp, SPLIT)
    for options in ("action=delete objects=3", "action=merge objects=1,2", *["action=undo"] * 2):
        headless.run(imp, CORRECT, options)
    headless.IJ.saveAsTiff(imp, str(tmp_path / "saved.tif"))
    again = headless.open(tmp_path / "saved.tif")
    headless.run(again, CORRECT, "action=redo")
    assert np.unique(headless.filled(again)).tolist() == [0, 1, 2]
    headless.run(again, CORRECT, "action=split objects=1")
    with pytest.raises(RuntimeError, match="no correction to redo"):
        headless.run(again, CORRECT, "action=redo")


def test_the_lineage_shows_the_cell_that_is_clicked_and_follows_the_tool(window):
    movie = np.stack([balls((70, 130), (30, 25 + t), (30, 100)) for t in range(4)])
    imp = window.image(movie)
    window.run(imp, "Track Cells...", "tracks=false")
    lineage = window.windows.getImage("mask-lineages")
    frame = lineage.getWindow()
    assert not frame.getBounds().intersects(imp.getWindow().getBounds())
    take_tool(window)
    before = window.pixels(lineage)
    for label, t in ((2, 3), (1, 2)):
        drawn = (np.array(lineage.getProcessor().getPixels()) & 0xFFFFFF).reshape(600, -1)
        rows, columns = np.nonzero(drawn == int.from_bytes(bytes(label_colour(label))))
        place = int(columns.mean()), int(np.quantile(rows, (t - 0.5) / 4))
        window.gesture(lineage, [place], answered=False)
        wait_for(lambda label=label: imp.getRoi() and imp.getRoi().getName() == str(label), 30)
        assert imp.getSlice() == t

    window.gesture(imp, [(100, 30)], "CONTROL")
    assert window.filled(imp)[0, :, 30, 100].tolist() == [2, 0, 2, 2]
    window.run(imp, CORRECT, "action=delete-track objects=2")
    assert lineage.getWindow() == frame and not np.array_equal(window.pixels(lineage), before)
    window.keys("CONTROL", "Z")
    assert (window.filled(imp) == 2).any()
    window.keys("CONTROL", "Y")
    assert not (window.filled(imp) == 2).any()


def test_a_click_in_a_movie_of_stacks_outlines_the_cell_in_its_frame(window):
    ball = balls((25, 60, 60), (12, 30, 30), radius=10) // 2
    noise = np.random.default_rng(0).integers(9, 19, (2, *ball.shape), np.uint8)
    imp = window.image(ball + noise, shape=(1, 25, 2))
    window.run(imp, SPLIT, "threshold=100 shape_only")
    imp.setPosition(1, 13, 2)
    take_tool(window)
    window.gesture(imp, [(30, 30)], "CONTROL")
    assert window.filled(imp).any(axis=(1, 2, 3)).tolist() == [True, False]
    window.gesture(imp, [(30, 30)])
    assert window.filled(imp)[:, 12, 30, 30].tolist() == [1, 3]


def under(window, imp, x, y):
    labels = window.filled(imp)[0, 0]
    return (labels == labels[y, x]) & (labels > 0)


@pytest.mark.parametrize(
    ("options", "truth"), [("channel=1 cells=2", NUCLEI), ("channel=2 nuclei=1", CELLS)]
)
def test_a_click_brings_back_both_of_a_pair(window, options, truth):
    imp = window.image(IMAGE.astype(np.float32), shape=(2, 1, 1))
    window.run(imp, "Segment Cells...", f"{options} table")
    take_tool(window)
    (y, x), count = map(int, ndimage.center_of_mass(NUCLEI == 3)), window.results().size()
    window.gesture(imp, [(x, y)], "CONTROL")
    assert imp.getOverlay().size() == 2 * count - 2
    imp.setC(2 if truth is NUCLEI else 1)  # the other one's channel
    window.gesture(imp, [(x, y)])
    assert (under(window, imp, x, y) ^ (truth == 3)).sum() < 0.15 * (truth == 3).sum()
    assert imp.getOverlay().size() == 2 * count and window.column("nuclei").tolist() == [1] * count
    cytoplasm = np.count_nonzero((CELLS == 3) & (NUCLEI == 0))
    assert window.column("cytoplasm_area")[-1] == pytest.approx(cytoplasm, rel=0.15)


def test_a_click_in_the_cytoplasm_makes_up_no_nucleus(window):
    imp = window.image(IMAGE.astype(np.float32), shape=(2, 1, 1))
    window.run(imp, "Segment Cells...", "channel=1 cells=2")
    take_tool(window)
    before, cytoplasm = (
        window.filled(imp),
        CELLS * (ndimage.distance_transform_edt(NUCLEI == 0) > 4),
    )
    for y, x in np.argwhere(cytoplasm)[::1400].tolist():
        window.gesture(imp, [(x, y)])
        assert "follow their nuclei" in window.status()
    assert np.array_equal(window.filled(imp), before)
