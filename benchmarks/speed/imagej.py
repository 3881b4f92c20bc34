"""One headless ImageJ in this process, with the plugin, which has its own worker process."""

import atexit
import shutil
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jpype

from demarcate.imagej.installation import add_plugin
from demarcate.imagej.places import app_at
from demarcate.packaging.downloads import jar
from tests.support import IMAGEJ, PATCHER


@cache
def _start() -> None:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copy(jar(IMAGEJ), folder / "ij.jar")
    add_plugin(app := app_at(folder))
    jars = [app.ij_jar, app.plugin, *map(jar, PATCHER)]
    options = ["-Djava.awt.headless=true", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    options += [f"-Dplugins.dir={folder}", f"-Duser.home={folder}"]
    jpype.startJVM(*options, classpath=list(map(str, jars)))
    jpype.JClass("net.imagej.patcher.LegacyInjector").preinit()
    jpype.JClass("ij.Prefs").blackBackground = True
    # ImageJ prints its log and its tables, which would get into ours.
    nowhere = jpype.JClass("java.io.PrintStream")(str(folder / "log.txt"))
    jpype.JClass("java.lang.System").setOut(nowhere)


def java(name: str) -> Any:
    _start()
    return jpype.JClass(name)


def run(imp: Any, command: str, options: Mapping[str, str]) -> None:
    """As a script does, so that a failure raises."""
    java("org.demarcate.Demarcate").run(imp, command, java("java.util.HashMap")(options))
