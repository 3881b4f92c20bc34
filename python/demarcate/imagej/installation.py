"""Add the plugin to Fiji or ImageJ, check it, and take it away. It is one file."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from demarcate import __version__
from demarcate.core.errors import Cancelled, InputError
from demarcate.imagej.places import App, app_at, choose_app, find_apps
from demarcate.imagej.plugin import (
    NO_COMPILER,
    build,
    find_compiler,
    plugin_version,
    python_flags,
    read_facts,
)
from demarcate.io.atomic import atomically

if TYPE_CHECKING:
    from demarcate.imagej.host import Host

_START_SECONDS = 120
_OK, _FAULT = "ok     ", "FAULT  "
"""How each line of findings begins."""


def install(imagej_dir: Path | None = None) -> str:
    """Put Plugins > Demarcate into ImageJ, tied to this Python, and compile the kernels."""
    from demarcate.warm import warm

    app = choose_app(imagej_dir)
    try:  # ImageJ starts Python without this shell's PYTHONPATH
        if worker_version(sys.executable, python_flags()) != plugin_version():
            raise InputError("it finds another version")
    except InputError as error:
        raise InputError(
            f"By itself, {sys.executable} does not start this Demarcate ({error}). "
            "Install Demarcate there with pip, and try again."
        ) from None
    add_plugin(app)
    warm()
    return f"Installed {app.plugin}\nRestart ImageJ, and look under Plugins > Demarcate."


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


def doctor(imagej_dir: Path | None = None) -> tuple[bool, str]:
    """Whether all is well, and the findings, a line each."""
    findings = [*_check_python(), *_check_apps(imagej_dir)]
    return not any(line.startswith(_FAULT) for line in findings), "\n".join(findings)


def check_from_inside(host: "Host") -> None:
    """For Check Installation. That this runs shows that the plugin reaches its Python."""
    imagej, java, has_display, *_ = host.about
    bridge = "in ImageJ's own process" if host.in_process else "as a worker"
    host.log(f"{_OK}ImageJ {imagej} on Java {java} reaches Python, which runs {bridge}.")
    if not host.call("formats"):
        host.log(f"{_OK}Without Bio-Formats, Process Folder reads what the shell reads.")
    if not has_display:
        host.log(f"{_OK}With no display, ROIs go to overlays and files only.")
    for line in _check_python():
        host.log(line)
        if line.startswith(_FAULT):
            raise InputError("The installation has a fault. The Log says how to mend it.")


def _check_python() -> Iterator[str]:
    yield f"{_OK}Demarcate {__version__}, Python {sys.version.split()[0]} at {sys.executable}"
    try:
        from demarcate.warm import warm

        warm()
    except Cancelled:
        raise
    except Exception as error:
        yield f"{_FAULT}A trial run failed ({error!r}). Install Demarcate in a new environment."
    else:
        yield f"{_OK}Every command ran on the demo image."


def _check_apps(imagej_dir: Path | None) -> Iterator[str]:
    try:
        apps = find_apps() if imagej_dir is None else [app_at(imagej_dir)]
    except InputError as error:
        yield f"{_FAULT}{error}"
        return
    if not apps:
        yield f"{_OK}No Fiji or ImageJ is in the usual places. To check one, name its folder."
    for app in [app for app in apps if app.plugin_jars()] or apps:
        finding = _check_plugin(app)
        yield finding
        if finding.startswith(_FAULT) and find_compiler(*app.java_homes) is None:
            yield _FAULT + NO_COMPILER


def _check_plugin(app: App) -> str:
    def fault(text: str) -> str:
        # `demarcate` itself is on the PATH only in an environment that has been activated.
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        command = join([sys.executable, "-m", "demarcate", "install", str(app.folder)])
        return f"{_FAULT}{text} Run: {command}"

    jars = app.plugin_jars()
    if not jars:
        return fault(f"The plugin is not in {app.folder}.")
    if len(jars) > 1:
        names = " and ".join(map(str, jars))
        return f"{_FAULT}{names} are copies of the plugin. Delete all but the newest."
    facts = read_facts(jars[0])
    if facts is None:
        return fault(f"{jars[0]} is damaged. Delete it.")
    if "python" not in facts:
        return f"{_OK}{jars[0]} has a Python of its own, which Check Installation tries."
    python = facts["python"]
    if not Path(python).is_file():
        return fault(f"The plugin's Python is missing from {python}.")
    try:
        version = worker_version(python, facts.get("flags", "-EP"))
    except InputError as error:
        return fault(f"The plugin's Python, {python}, does not start Demarcate ({error}).")
    if version != facts["version"]:
        return fault(f"The plugin is version {facts['version']}, but its Python has {version}.")
    if version != plugin_version():
        return fault(f"The plugin uses another Demarcate, {version}, in {python}.")
    return f"{_OK}The plugin in {app.folder} starts its Python, {python}."


def worker_version(python: str, flags: str) -> str:
    """Start a worker as Worker.java does, and read its greeting."""
    command = [python, flags, "-X", "utf8", "-m", "demarcate.imagej.worker"]
    try:
        result = subprocess.run(command, input=b"", capture_output=True, timeout=_START_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(str(error)) from None
    if version := result.stdout.partition(b"\0")[2][8:]:  # after two lengths
        return version.decode()
    complaints = result.stderr.decode(errors="replace").strip().splitlines()
    raise InputError(complaints[-1] if complaints else "it says nothing")
