"""What a dialog remembers for which image, and settings.json."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from jpype import JClass

from demarcate.cli.runs import replay
from demarcate.models.model import FAST
from tests.imagej.scenes import SPLIT, pair_and_single, shell_labels
from tests.imagej.session import wait_for

SEGMENT = "Segment Cells..."


def picture(bright_ground):
    noise = np.random.default_rng(0).integers(0, 9, (70, 130), np.uint8)
    return noise + (200 - pair_and_single() // 2 if bright_ground else pair_and_single() // 2)


def shown(dialog, window, *names):
    fields = [window.field(dialog, name) for name in names]
    getters = ("getSelectedItem", "getState", "getText")
    return [next(getattr(f, g)() for g in getters if hasattr(f, g)) for f in fields]


def test_settings_follow_only_images_of_their_kind(window, tmp_path):
    model = shutil.copy(FAST, tmp_path / "phase.safetensors")
    window.image(pair_and_single(), "regions")
    window.image(picture(True), "phase")
    window.choose(SEGMENT)
    window.enter(window.dialog(), model=model, by_region="regions", table=True)
    window.press(window.dialog(), "OK")
    window.idle(SEGMENT)
    assert f"uses the model {model}" in window.log()

    for title, expected in (
        ("phase", [str(model), "regions", True]),
        ("fluorescence", ["", "(none)", True]),
        ("more phase", [str(model), "(none)", True]),
    ):
        window.shown(
            window.windows.getImage(title) or window.image(picture("phase" in title), title)
        )
        window.choose(SEGMENT)
        assert shown(window.dialog(), window, "model", "by_region", "table") == expected
        window.press(window.dialog(), "Cancel")
        window.idle(SEGMENT)

    for bright_ground, expected in ((False, ""), (True, str(model))):
        tifffile.imwrite(tmp_path / "a.tif", picture(bright_ground))
        window.choose("Process Folder...")
        window.enter(window.dialog(), input=tmp_path, output=tmp_path / "out")
        window.press(window.dialog(), "OK")
        assert shown(window.dialog(), window, "model") == [expected]
        window.press(window.dialog(), "Cancel")
        window.idle("Process Folder...")


def choose_file(window, button, path):
    """Press a button that opens a file chooser, and name the file."""
    dialog = window.dialog()
    (pressed,) = (
        p for p in window.parts(dialog) if hasattr(p, "getLabel") and p.getLabel() == button
    )
    event = JClass("java.awt.event.ActionEvent")(pressed, 1001, button)
    pressed.getToolkit().getSystemEventQueue().postEvent(event)
    chooser = wait_for(lambda: [d for d in window.dialogs() if d != dialog], 20)[0]
    chooser.setDirectory(f"{path.parent}/")
    chooser.setFile(path.name)
    window.on_screen(lambda: chooser.setVisible(False))
    return wait_for(lambda: [d for d in window.dialogs() if d not in (dialog, chooser)], 20)[0]


def test_one_file_serves_dialogs_macros_folders_and_replay(window, tmp_path):
    protocol, source = tmp_path / "protocol.json", tmp_path / "a.tif"
    tifffile.imwrite(source, pair_and_single())
    imp = window.open(source)
    window.choose(SPLIT)
    window.enter(window.dialog(), count=2, table=True)
    dialog = choose_file(window, "Save Settings...", protocol)
    assert json.loads(protocol.read_text())["options"]["count"] == 2
    assert shown(dialog, window, "count", "table") == ["2", True]

    expected = shell_labels("split", source, tmp_path / "three", count=3)
    dialog = choose_file(window, "Load Settings...", tmp_path / "three" / "settings.json")
    assert shown(dialog, window, "count", "table") == ["3", True]
    assert "not the settings" in window.words(choose_file(window, "Load Settings...", source))
    window.press(window.dialog(), "OK")
    window.idle(SPLIT)
    assert np.array_equal(window.filled(imp), expected)

    window.run(imp, SPLIT, f"settings=[{protocol}]")
    assert imp.getOverlay().size() == 4
    window.run(imp, SPLIT, f"settings=[{protocol}] count=1")
    assert imp.getOverlay().size() == 2
    with pytest.raises(RuntimeError, match="settings of Split"):
        window.run(imp, SEGMENT, f"settings=[{protocol}]")
    window.run(
        None, "Process Folder...", f"settings=[{protocol}] input=[{source}] output=[{tmp_path}/1]"
    )
    assert replay(protocol, source, out=tmp_path / "2") == 0
    assert [tifffile.imread(tmp_path / out / "labels" / "a.tif").max() for out in "12"] == [4, 4]
