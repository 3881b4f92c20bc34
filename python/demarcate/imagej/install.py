"""Add the plugin to Fiji or ImageJ, and take it away. It is one file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.imagej.doctor import worker_version
from demarcate.imagej.places import App, choose_app
from demarcate.imagej.plugin import build, plugin_version, python_flags, read_facts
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
        if worker_version(sys.executable, python_flags()) != plugin_version():
            raise InputError("it finds another version")
    except InputError as error:
        raise InputError(
            f"By itself, {sys.executable} does not start this Demarcate ({error}). "
            "Install Demarcate there with pip, and try again."
        ) from None


def add_plugin(app: App) -> None:
    """The Java half of `install`. The new jar takes the place of any earlier one."""
    earlier = _own_jars(app)
    made_folder = _made_folder(earlier) or not app.plugin.parent.exists()
    jar = build(app.ij_jar, *app.java_homes, made_folder=str(made_folder))
    with _changing(app):
        with atomically(app.plugin) as draft:
            draft.write_bytes(jar)
        for path in earlier.keys() - {app.plugin}:
            path.unlink()


def uninstall(imagej_dir: Path | None = None) -> str:
    """Remove the plugin's jar, and nothing else."""
    app = choose_app(imagej_dir, with_plugin=True)
    jars = _own_jars(app)
    if not jars:
        return f"Demarcate is not installed in {app.folder}"
    with _changing(app):
        for path in jars:
            path.unlink()
    if _made_folder(jars):
        with suppress(OSError):  # other plugins have moved in
            app.plugin.parent.rmdir()
    return "\n".join(f"Removed {path}" for path in jars)


def _own_jars(app: App) -> dict[Path, dict[str, str]]:
    jars = {path: facts for path in app.plugin_jars() if (facts := read_facts(path))}
    if app.plugin.exists() and app.plugin not in jars:
        raise InputError(
            f"{app.plugin} is damaged or not Demarcate's. Move it away, and try again."
        )
    return jars


def _made_folder(jars: dict[Path, dict[str, str]]) -> bool:
    return any(facts.get("made_folder") == "True" for facts in jars.values())


@contextmanager
def _changing(app: App) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{app.plugin.parent} cannot be changed ({error.strerror}). Quit ImageJ, "
            "or move it to a folder that you may write to, and try again."
        ) from None
