"""`demarcate fiji`: an ImageJ with no plugin installed gets the commands from its own process."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from demarcate.imagej.plugin import zipped
from tests.imagej.scenes import SPLIT
from tests.imagej.session import quoted


def run_at_start(folder, display, demo, tmp_path):
    """Let a start-up macro wait for the command, run it, and quit. Returns what it found."""
    answer = tmp_path / "answer.txt"
    (folder / "macros").mkdir()
    (folder / "macros" / "StartupMacros.txt").write_text(
        f"""macro "AutoRun" {{
        do {{ wait(200); List.setCommands; }} while (List.get("Check Installation") == "");
        open({quoted(demo / "mask.tif")});
        run("{SPLIT}", "count=1");
        run("Check Installation");
        File.saveString("" + Overlay.size + "\\n" + getInfo("log"), {quoted(answer)});
        close(); doCommand("Quit"); }}"""
    )
    settings = {"DISPLAY": display, "JAVA_TOOL_OPTIONS": f"-Duser.home={tmp_path}"}
    command = [sys.executable, "-m", "demarcate", "fiji", folder]
    subprocess.run(command, env=os.environ | settings, check=True, timeout=400)
    return answer.read_text()


@pytest.mark.parametrize("kind", ["ImageJ", "Fiji"])
def test_launch(kind, request, ij_jar, display, demo, tmp_path):
    folder = tmp_path / f"my {kind}"
    (folder / "plugins").mkdir(parents=True)
    if kind == "Fiji":
        shutil.copytree(request.getfixturevalue("fiji_folder") / "jars", folder / "jars")
    else:
        shutil.copy(ij_jar, folder / "ij.jar")
    answer = run_at_start(folder, display, demo, tmp_path)
    assert answer.startswith("12\n") and "in ImageJ's own process" in answer


def test_a_failed_start_ends_the_process_even_while_a_macro_runs(ij_jar, app, display, tmp_path):
    shutil.copy(ij_jar, tmp_path / "ij.jar")
    with zipfile.ZipFile(app.plugin) as jar:
        files = {name: jar.read(name) for name in jar.namelist()}
    for folder in ("plugins", "macros"):
        (tmp_path / folder).mkdir()
    older = files | {"org/demarcate/installation.properties": b"version=0.1"}
    (tmp_path / "plugins" / "Demarcate_.jar").write_bytes(zipped(older))
    (tmp_path / "macros" / "StartupMacros.txt").write_text('macro "AutoRun" {while (1) wait(99);}')
    settings = {"DISPLAY": display, "JAVA_TOOL_OPTIONS": f"-Duser.home={tmp_path}"}
    command = [sys.executable, "-m", "demarcate", "fiji", tmp_path]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, timeout=120)
    assert result.returncode and b"plugin of Demarcate 0.1" in result.stderr
