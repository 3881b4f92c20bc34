"""Start Fiji inside this process, with the commands served here."""

import sys
import time
from pathlib import Path
from typing import Any

from demarcate.core.errors import InputError
from demarcate.imagej import register
from demarcate.imagej.places import App, app_at


def launch(fiji_dir: Path) -> None:
    """Show Fiji's window, and return when it has been closed. It needs no network."""
    app = app_at(fiji_dir)
    has_gateway = start_java(app)
    import jpype.config

    # Or Python's exit would wait for every thread of Java's, such as that of a macro.
    jpype.config.destroy_jvm = False
    if has_gateway:
        import imagej

        imagej.when_imagej_starts(register)
        imagej.init(str(app.folder), mode="gui")
    elif sys.platform == "darwin":
        jpype.setupGuiEnvironment(_show_without_gateway)
    else:
        _show_without_gateway()


def start_java(app: App, headless: bool = False) -> bool:
    """Start a JVM with the jars of `app` alone. Returns whether they are enough for pyimagej."""
    try:
        import jpype
        import scyjava
    except ImportError:
        raise InputError("This needs pyimagej. Run: pip install 'demarcate[imagej]'") from None

    jars = [*(app.folder / "jars").rglob("*.jar"), *(app.folder / "plugins").rglob("*.jar")]
    has_gateway = any(jar.name.startswith("imglib2-imglyb") for jar in jars)
    if has_gateway:
        import imagej  # noqa: F401  (it must see the JVM start)

        scyjava.config.endpoints.clear()  # the jar that it would download
    scyjava.config.set_java_constraints(fetch="never")
    scyjava.config.add_classpath(*map(str, dict.fromkeys([*sorted(jars), app.ij_jar])))
    folders = (f"-D{name}.dir={app.folder}" for name in ("plugins", "imagej", "ij", "fiji"))
    options = [*folders, f"-Djava.awt.headless={str(headless).lower()}"]
    options += ["-XX:+IgnoreUnrecognizedVMOptions", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    try:
        scyjava.start_jvm([*options, "-XX:MaxRAMPercentage=75"])
    except jpype.JVMNotFoundException:
        raise InputError("There is no Java. Set JAVA_HOME, or install conda's openjdk.") from None
    if not headless and jpype.JClass("java.awt.GraphicsEnvironment").isHeadless():
        raise InputError("There is no display for Fiji's window. On a server, run a macro.")
    return has_gateway


def _show_without_gateway() -> None:
    """For a Fiji that lacks pyimagej's one extra jar, and for plain ImageJ."""
    from jpype import JClass

    try:
        gateway: Any = JClass("net.imagej.ImageJ")
    except TypeError:
        imagej = JClass("ij.ImageJ")
        imagej(imagej.EMBEDDED)
    else:
        gateway().ui().showUI()
    register()
    while (window := JClass("ij.IJ").getInstance()) is not None and window.isDisplayable():
        time.sleep(0.5)
