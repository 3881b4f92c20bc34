"""Measuring, and looking through the results."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from jpype import JClass

from tests.imagej.scenes import CORRECT, SPLIT, balls, pair_and_single
from tests.imagej.session import quoted, wait_for
from tests.measuring.panels import NAMES, TYPES, grid, painted
from tests.tissue.test_study import COLOURS, model_of, section

MEASURE = "Measure Objects..."


def test_corrected_objects_are_measured_and_stay_as_they_are(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT)
    window.run(imp, CORRECT, "action=merge objects=1,2")
    before = window.filled(imp)
    for _ in range(2):
        window.run(imp, MEASURE, "ring=2 positive=area cutoff=800")
    assert np.array_equal(window.filled(imp), before)
    assert window.column("edited").tolist() == window.column("positive").tolist() == [1, 0]
    assert sum(roi.getProperty("ring") is not None for roi in imp.getOverlay()) == 2

    window.run(imp, CORRECT, "action=undo")
    assert sorted(window.column("id")) == [1, 2, 3]
    assert (window.column("ring_area") > 0).all() and (window.column("perimeter") > 0).all()


def test_a_correction_reaches_the_cut_mask_and_the_neighbours_rows(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT, "table cut_mask shape")
    window.run(imp, CORRECT, "action=delete objects=2")
    mask = window.pixels(imp.getProperty("demarcate.cut-masks"))[:, :, 0]
    assert np.array_equal(mask > 0, window.filled(imp) > 0)
    assert window.column("nearest_neighbour") == pytest.approx([75, 75], abs=1)
    assert window.column("id").tolist() == [1, 3]


def test_a_correction_s_new_objects_have_their_region(window):
    halves = np.ones(pair_and_single().shape, np.uint8)
    halves[:, 75:] = 2
    window.image(halves, "halves")
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT)
    window.run(imp, MEASURE, "by_region=halves")

    def regions():
        table = window.results()
        return [str(table.getStringValue("region", row)) for row in range(table.size())]

    before = regions()
    assert len(set(before)) == 2
    window.run(imp, CORRECT, "action=split objects=3")
    assert regions() == [*before, before[-1]]


def test_a_label_image_keeps_its_numbers(window):
    labels = np.zeros((30, 30), np.uint16)
    labels[2:9, 2:9], labels[15:25, 15:25] = 40, 7
    imp = window.image(labels)
    window.run(imp, MEASURE)
    assert (window.column("id").tolist(), window.column("area").tolist()) == ([7, 40], [100, 49])
    assert not window.objects(imp.getOverlay())


def test_the_log_says_why_a_column_is_empty(window):
    window.run(window.image(pair_and_single()), MEASURE, "ring=2 positive=area")
    assert np.isnan(window.column("positive")).all()
    assert "mask: no cut-off (see Empty numbers in the manual)" in window.log()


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


@pytest.mark.parametrize("way", ["name", "group", "button"])
def test_a_stroke_in_the_review_teaches_once_it_has_a_class(window, tmp_path, way):
    """In b the tumour is green."""
    (plain, truth), green = section(), section(colours=np.array([(130, 230, 130), *COLOURS[1:]]))
    tifffile.imwrite(tmp_path / "a.tif", plain)
    tifffile.imwrite(tmp_path / "b.tif", green[0])
    out, accept = tmp_path / "out", "action=accept"
    model_of("scribbles").save(model := tmp_path / "model.json")
    options = f"input=[{tmp_path}] output=[{out}] command=classify model=[{model}]"
    window.run(None, "Process Folder...", options)
    window.run(None, "Review Folder...", f"input=[{out}]")
    imp = window.shown(window.windows.getImage("b.tif"))
    window.IJ.setTool("freeline")
    window.gesture(imp, [(10, 5), (10, 20), (10, 35)], answered=False)
    stroke = wait_for(lambda: imp.getRoi() and imp.getRoi().getState() == 3 and imp.getRoi())
    with pytest.raises(RuntimeError, match="stroke has no class"):
        window.run(imp, "Review Folder...", accept)
    if way == "button":
        window.choose("Classify Tissue...")
        window.press(dialog := window.dialog(), "1")
        wait_for(lambda: "accept the image" in str(window.field(dialog, "status").getText()))
        window.press(dialog, "Cancel")
        window.idle("Classify Tissue...")
    else:
        stroke.setName("tumour") if way == "name" else stroke.setGroup(1)
    window.run(imp, "Review Folder...", accept)
    assert np.mean(tifffile.imread(out / "labels" / "b.tif") == truth) > 0.98
    assert "2 of 2 to go" in window.status()


def test_a_review_shows_the_channel_that_was_segmented(window, demo, tmp_path):
    nuclei = tifffile.imread(demo / "image.tif")
    tifffile.imwrite(
        tmp_path / "a.tif", np.stack([0 * nuclei, nuclei]), imagej=True, metadata={"axes": "CYX"}
    )
    out = tmp_path / "out"
    window.run(None, "Process Folder...", f"input=[{tmp_path}] output=[{out}] command=segment")
    window.run(None, "Review Folder...", f"input=[{out}]")
    assert window.windows.getImage("a.tif").getC() == 2


def test_one_key_goes_round_the_doubtful_objects(window):
    imp = window.image(pair_and_single())
    window.run(imp, SPLIT)
    for roi, confidence in zip(imp.getOverlay(), ("0.2", "1.0", "0.4"), strict=True):
        roi.setProperty("confidence", confidence)
    visited = []
    window.recorder()
    for turn in range(1, 4):
        window.point_and_key(imp, 5, 5, "F12")
        wait_for(lambda turn=turn: str(window.recorder().getText()).count("action=next") == turn)
        visited.append(str(imp.getRoi().getProperty("id")))
    assert visited == ["1", "3", "1"]


def test_the_slider_recolours_the_outlines_and_its_cutoff_is_kept(window):
    grey = pair_and_single() // 255 * np.repeat([20, 100, 200], [38, 40, 52]).astype(np.uint8)
    imp = window.image(pair_and_single())
    window.image(grey, "grey")
    window.run(imp, SPLIT, "image=grey")
    window.shown(imp)
    window.choose(MEASURE)
    window.enter(window.dialog(), positive="mean_c1")
    window.press(window.dialog(), "OK")
    dialog = window.dialog()

    def wait_for_orange(count):
        wait_for(lambda: str(window.field(dialog, "status").getText()).startswith(f"{count} of 3"))
        assert sum(roi.getStrokeColor().getRed() == 255 for roi in imp.getOverlay()) == count

    wait_for(lambda: str(window.field(dialog, "status").getText()).startswith("3 objects"))
    slider, event = window.field(dialog, "slider"), JClass("java.awt.event.AdjustmentEvent")
    for place, count in ((0, 3), (300, 1), (100, 2)):
        moved = event(slider, event.ADJUSTMENT_VALUE_CHANGED, event.TRACK, place)
        window.on_screen(lambda moved=moved: slider.dispatchEvent(moved))
        wait_for_orange(count)
    cutoff = str(window.field(dialog, "cutoff").getText())
    window.press(dialog, "OK")
    window.idle(MEASURE)
    assert window.column("positive").tolist() == [0, 1, 1]
    assert f"cutoff={cutoff}" in str(JClass("ij.Prefs").get("demarcate.folder.measure", ""))

    window.choose(MEASURE)
    window.press(window.dialog(), "OK")
    assert window.field(window.dialog(), "cutoff").getText() == cutoff


def test_two_markers_are_gated_on_a_scatter_plot_and_types_keep_their_colours(window):
    window.image(grid(), "nuclei")
    imp = window.image(painted(), "panel", shape=(3, 1, 1))
    for index, name in enumerate(NAMES, 1):
        imp.getStack().setSliceLabel(name, index)
    window.choose(MEASURE)
    window.enter(window.dialog(), positive="CD3,CD8", objects="nuclei")
    window.press(window.dialog(), "OK")
    dialog, event = window.dialog(), JClass("java.awt.event.MouseEvent")
    plot = window.field(dialog, "scatter")

    def wait_for_types(start, colours):
        wait_for(lambda: str(window.field(dialog, "status").getText()).startswith(start))
        assert len({roi.getStrokeColor().getRGB() for roi in imp.getOverlay()}) == colours

    wait_for_types("12 CD3+ CD8+,   12 CD3+ CD8-", 3)
    assert dialog.getWidth() <= 1366 and dialog.getHeight() <= 728
    for y, start, colours in ((0, "0 CD3+ CD8+,   24 CD3+", 2), (170, "12 CD3+ CD8+", 3)):
        click = event(plot, event.MOUSE_PRESSED, 0, 0, 170, y, 1, False, event.BUTTON1)
        window.on_screen(lambda click=click: plot.dispatchEvent(click))
        wait_for_types(start, colours)
    cutoffs = str(window.field(dialog, "cutoff").getText())
    previewed = [roi.getStrokeColor() for roi in imp.getOverlay()]
    window.press(dialog, "OK")
    window.idle(MEASURE)
    assert window.column("positive_CD8").tolist() == TYPES[:, 1].tolist()
    assert [roi.getStrokeColor() for roi in imp.getOverlay()] == previewed
    assert cutoffs in str(JClass("ij.Prefs").get("demarcate.folder.measure", ""))


def test_a_click_on_a_row_shows_its_object_and_limits_no_command(window):
    imp = window.image(balls((24, 30, 60), (6, 15, 12), (17, 15, 45), radius=5))
    window.run(imp, SPLIT, "table")
    window.image(pair_and_single(), "other")
    panel = window.windows.getWindow("Results").getTextPanel()
    panel.setSelection(1, 1)
    event = JClass("java.awt.event.MouseEvent")
    (canvas,) = (p for p in window.parts(panel) if isinstance(p, JClass("java.awt.Canvas")))
    canvas.dispatchEvent(event(canvas, event.MOUSE_RELEASED, 0, 0, 9, 9, 1, False, event.BUTTON1))
    wait_for(imp.getRoi, 30)
    assert (str(imp.getRoi().getName()), imp.getZ()) == ("2", 18)
    window.run(imp, SPLIT)
    assert window.filled(imp).max() == 2


def test_orthogonal_views_show_the_outlines(window):
    imp = window.image(balls((40, 50, 60), (10, 25, 30), (28, 25, 30), radius=8))
    window.run(imp, SPLIT)
    colours = {roi.getStrokeColor().getRGB() for roi in imp.getOverlay()}
    window.run(imp, "Orthogonal Views")

    def outlined(view):
        drawn = np.isin(np.array(view.flatten().getProcessor().getPixels()), list(colours))
        return drawn.any() and np.nonzero(drawn.reshape(view.getHeight(), -1))

    try:
        for title, z_axis in (("XZ 25", 0), ("YZ 30", 1)):
            view = wait_for(lambda title=title: window.windows.getImage(title), 20)
            wait_for(lambda view=view: view.getOverlay() and view.getOverlay().size() == 2, 20)
            places = wait_for(lambda view=view: outlined(view), 20)
            assert (places[z_axis].min(), places[z_axis].max()) == (2, 37)
            assert (places[1 - z_axis].min(), np.ptp(places[1 - z_axis])) == (22 - 5 * z_axis, 17)
    finally:
        JClass("ij.plugin.Orthogonal_Views").stop()


def test_a_plate_goes_from_the_menu_to_a_table_a_plot_and_the_report(window, tmp_path):
    for name in ("A01_w1", "A01_w2", "B02_w1", "B02_w2"):
        tifffile.imwrite(tmp_path / f"{name}.tif", pair_and_single())
    window.choose("Process Folder...")
    dialog = window.dialog()
    window.enter(dialog, input=tmp_path, output=tmp_path / "out")
    wait_for(lambda: "{well}_w{channel}.tif" in str(window.field(dialog, "status").getText()))
    window.press(dialog, "Use the Suggested Pattern")
    wait_for(lambda: "gives 2 image" in str(window.field(dialog, "status").getText()))
    window.press(dialog, "OK")
    window.press(window.dialog(), "OK")
    assert "2 done" in window.words(window.dialog())
    summary = JClass("ij.measure.ResultsTable").getResultsTable("Summary of out")
    assert [str(summary.getStringValue("well", row)) for row in (0, 1)] == ["A01", "B02"]
    assert window.windows.getImage("Plot of out")

    window.press(window.dialog(), "Close")
    window.macro(
        f'run("Review Folder...", {quoted(f"input=[{tmp_path}/out]")}); run("Exclude Image");'
    )
    summary = JClass("ij.measure.ResultsTable").getResultsTable("Summary of out")
    assert str(summary.getStringValue("review", 0)) == "excluded"
