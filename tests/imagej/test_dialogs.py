"""The dialogs, as a person uses them."""

import numpy as np
import pytest
from jpype import JClass

from demarcate.catalogue import commands
from tests.imagej.scenes import SPLIT, pair_and_single
from tests.imagej.session import wait_for


@pytest.mark.parametrize("name", list(commands()))
def test_a_dialog_has_every_option_and_fits_a_small_screen(window, name):
    command = commands()[name]
    window.image(np.stack([pair_and_single()] * 8), shape=(2, 2, 2))
    window.choose(command.menu)
    dialog = window.dialog()
    absent = {option for option in command.options.model_fields if not window.field(dialog, option)}
    assert absent <= {"cutoff", "stains", "grades"}, "in a dialog of its own, or for colours"
    for page in ("Basics", "Measure", "Output", "More options"):
        if window.field(dialog, page):
            window.press(dialog, page)
            assert dialog.getWidth() <= 640 and dialog.getHeight() <= 728


def test_segment_cells_opens_with_what_to_find_and_in_which_channels(window):
    window.image(np.stack([pair_and_single()] * 2), shape=(2, 1, 1))
    window.choose("Segment Cells...")
    options = commands()["segment"].options.model_fields
    parts = [str(part.getName()) for part in window.parts(window.dialog()) if part.isShowing()]
    in_sight = [name for name in parts if name in options]
    assert in_sight[:4] == ["find", "channel", "cells", "nuclei"] and "preview" in parts
    assert not {"method", "fusion", "seed", "count", "counts"} & {*in_sight}
    assert not window.field(window.dialog(), "stains")


def test_a_long_error_leaves_ok_in_sight_and_opens_its_page(window):
    window.image(pair_and_single())
    window.choose(SPLIT)
    window.enter(window.dialog(), seed="long words " * 300)
    window.press(window.dialog(), "OK")
    dialog = window.dialog()
    assert "'seed'" in window.words(dialog) and window.field(dialog, "seed").isShowing()
    assert dialog.getWidth() <= 640 and dialog.getHeight() <= 728


def test_a_dialog_speaks_of_the_open_image(window):
    imp = window.image(np.stack([0 * pair_and_single(), pair_and_single()]), shape=(2, 1, 1))
    imp.getCalibration().setUnit("micron")
    for index, name in enumerate(("GFP", "DAPI"), 1):
        imp.getStack().setSliceLabel(name, index)
    window.recorder()
    window.choose("Segment Cells...")
    dialog = window.dialog()
    labels = [str(p.getText()) for p in window.parts(dialog) if hasattr(p, "getText")]
    assert "Smallest object (µm²)" in labels and not window.field(dialog, "stack")
    window.enter(dialog, channel="2: DAPI")
    window.press(dialog, "OK")
    assert "channel=2" in window.recorded("Segment Cells...")
    window.idle("Segment Cells...")
    assert imp.getOverlay().size()


def test_preview_follows_the_options_and_cancel_takes_it_away(window):
    imp = window.image(pair_and_single())
    own = JClass("ij.gui.Overlay")(JClass("ij.gui.Roi")(1, 1, 5, 5))
    imp.setOverlay(own)
    window.choose(SPLIT)
    dialog = window.dialog()
    status = window.field(dialog, "status")
    window.enter(dialog, preview=True, table=True)
    wait_for(lambda: status.getText() == "3 objects")
    window.enter(dialog, count=3)
    wait_for(lambda: status.getText() == "6 objects")
    assert imp.getOverlay().size() == 7
    window.enter(dialog, count="x")
    wait_for(lambda: "'count'" in str(status.getText()))
    window.enter(dialog, count=2)
    wait_for(lambda: status.getText() == "4 objects")
    window.press(dialog, "Cancel")
    window.idle(SPLIT)
    assert imp.getOverlay() == own and own.size() == 1
    assert window.results().size() == 0


def test_a_movie_previews_the_frame_that_is_shown(window):
    imp = window.image(np.stack([pair_and_single()] * 3), shape=(1, 1, 3))
    imp.setT(2)
    window.choose(SPLIT)
    dialog = window.dialog()
    window.enter(dialog, preview=True)
    wait_for(lambda: window.field(dialog, "status").getText() == "3 objects")
    assert window.filled(imp).any(axis=(1, 2, 3)).tolist() == [False, True, False]
    window.press(dialog, "OK")
    window.idle(SPLIT)
    assert imp.getOverlay().size() == 9


def test_a_bad_value_reopens_the_dialog_and_good_ones_are_remembered(window):
    imp = window.image(pair_and_single())
    window.choose(SPLIT)
    window.enter(window.dialog(), count=0, seed=5, exclude_border=True)
    window.press(window.dialog(), "OK")
    dialog = window.dialog()
    assert "Option 'count' cannot be '0'" in window.words(dialog)
    window.enter(dialog, count=2)
    window.press(dialog, "OK")
    window.idle(SPLIT)
    assert imp.getOverlay().size() == 4

    window.choose(SPLIT)
    dialog = window.dialog()
    assert [window.field(dialog, name).getText() for name in ("count", "seed")] == ["2", "5"]
    assert window.field(dialog, "exclude_border").getState()
    window.press(dialog, "Cancel")
    window.run(imp, SPLIT)
    assert imp.getOverlay().size() == 3, "a macro takes the defaults, not what was remembered"


def test_help_explains_each_option(window):
    window.image(pair_and_single())
    window.choose(SPLIT)
    window.press(window.dialog(), "Help")
    help_box = wait_for(lambda: [d for d in window.dialogs() if "Help" in str(d.getTitle())])[0]
    (page,) = (
        p for p in window.parts(help_box) if isinstance(p, JClass("javax.swing.JEditorPane"))
    )
    assert "exclude_border" in str(page.getText())


@pytest.mark.parametrize("title", ['a"); print("injected"); //', "x] count=9 [", "<html>é \\ &b"])
def test_a_title_like_code_is_recorded_as_text(window, title):
    window.image(np.full((70, 130), 7, np.uint8), title)
    imp = window.image(pair_and_single())
    window.recorder()
    window.choose(SPLIT)
    window.enter(window.dialog(), image=title, table=True)
    window.press(window.dialog(), "OK")
    line = window.recorded(SPLIT)
    window.idle(SPLIT)
    assert line.isascii()
    window.results().reset()
    assert window.macro(f"selectImage({imp.getID()}); {line} return 'went on';") == "went on"
    assert window.column("mean_c1").tolist() == [7] * 3
    assert "injected" not in window.log()


def test_the_tutorials_first_steps(window):
    window.choose("Open Demo Images")
    window.idle("Open Demo Images")
    mask = window.shown(window.windows.getImage("demo-mask"))  # the reader clicks on it
    window.choose(SPLIT)
    window.enter(window.dialog(), image="demo-image", table=True)
    window.press(window.dialog(), "OK")
    window.idle(SPLIT)
    assert mask.getOverlay().size() == window.results().size() == 28

    image = window.shown(window.windows.getImage("demo-image"))
    window.choose("Segment Cells...")
    window.enter(window.dialog(), table=True, replace=True)
    window.press(window.dialog(), "OK")
    window.idle("Segment Cells...")
    assert image.getOverlay().size() == window.results().size()
    assert window.results().getLabel(0) == "demo-image"


def test_a_person_gets_a_plain_message(window):
    window.choose(SPLIT)
    assert "There is no image" in window.words(window.dialog())


def test_class_buttons_keep_scribbles_and_redraw_the_classes(window):
    truth = np.repeat([1, 2, 3], 40)[None].repeat(90, axis=0)
    noise = np.random.default_rng(0).integers(0, 9, truth.shape)
    imp = window.image((np.array([0, 200, 60, 130])[truth] + noise).astype(np.uint8))
    window.choose("Classify Tissue...")
    dialog = window.dialog()
    status = window.field(dialog, "status")
    window.enter(dialog, names="fat,stroma,tumour", stained=False, spectra=False)
    wait_for(lambda: window.field(dialog, "2").getLabel() == "stroma", 20)
    window.press(dialog, "fat")
    wait_for(lambda: "Draw on the tissue" in str(status.getText()), 60)
    steps = [(20, "fat", "another class"), (100, "tumour", "2 classes"), (60, "fat", "2 classes")]
    for x, button, said in [*steps, (None, "Undo", "2 classes"), (60, "stroma", "3 classes")]:
        status.setText("")
        if x:
            imp.setRoi(JClass("ij.gui.Line")(x, 10, x, 80))
        window.press(dialog, button)
        wait_for(lambda said=said: said in str(status.getText()), 100)
    assert (window.filled(imp)[0, 0] == truth).mean() > 0.98
    window.press(dialog, "OK")
    window.idle("Classify Tissue...")
    assert [str(r.getName()) for r in window.objects(imp.getOverlay())] == [
        "fat",
        "stroma",
        "tumour",
    ]
    assert imp.getOverlay().size() == 6
    assert len({r.getFillColor().getRGB() for r in window.objects(imp.getOverlay())}) == 3
    window.run(imp, "Classify Tissue...", "stained=false spectra=false")
    assert JClass("ij.measure.ResultsTable").getResultsTable("Class areas").size() == 3
    assert not window.field(dialog, "table") and window.results().size() == 0
    window.windows.getWindow("Class areas").close(False)
