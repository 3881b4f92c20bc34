"""Add the plugin to Fiji or ImageJ, and take it away. It is one file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.imagej.doctor import worker_version
from demarcate.imagej.places import App, choose_app
from demarcate.imagej.plugin import build, plugin_version, read_facts
from demarcate.io.atomic import atomically


def install(imagej_dir: Path | None = None) -> str:
    """Put Plugins > Demarcate into ImageJ, tied to this Python, and compile the kernels."""
    from demarcate.warm import warm

    app = choose_app(imagej_dir)
    _check_worker()
    add_plugin(app)
    warm()
    return f"Installed {app.plugin}\nRestart ImageJ, and look under Plugins > Demarcate."


def _check_worker() -> None:
    """ImageJ starts Python without this shell's PYTHONPATH."""
    try:
        if worker_version(sys.executable) != plugin_version():
            raise InputError("it finds another version")
    except InputError as error:
        raise InputError(
            f"By itself, {sys.executable} does not start this Demarcate ({error}). "
            "Install Demarcate there with pip, and try again."
        ) from None


def add_plugin(app: App) -> None:
    """The Java half of `install`."""
    made_folder = _own_facts(app).get("made_folder") == "True" or not app.plugin.parent.exists()
    jar = build(app.ij_jar, *app.java_homes, made_folder=str(made_folder))
    with _changing(app):
        app.plugin.parent.mkdir(exist_ok=True)
        with atomically(app.plugin) as draft:
            draft.write_bytes(jar)


def uninstall(imagej_dir: Path | None = None) -> str:
    """Remove what `install` added, and nothing else."""
    app = choose_app(imagej_dir, with_plugin=True)
    facts = _own_facts(app)
    if not facts:
        return f"Demarcate is not installed in {app.folder}"
    with _changing(app):
        app.plugin.unlink()
    if facts.get("made_folder") == "True":
        with suppress(OSError):  # other plugins have moved in
            app.plugin.parent.rmdir()
    return f"Removed {app.plugin}"


def _own_facts(app: App) -> dict[str, str]:
    facts = read_facts(app.plugin)
    if facts is None and app.plugin.exists():
        raise InputError(
            f"{app.plugin} is damaged or not Demarcate's. Move it away, and try again."
        )
    return facts or {}


@contextmanager
def _changing(app: App) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{app.plugin} cannot be changed ({error.strerror}). Quit ImageJ, "
            "or move it to a folder that you may write to, and try again."
        ) from None
