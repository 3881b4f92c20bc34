"""Where Fiji and ImageJ are, and how their folders are laid out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from demarcate.core.errors import InputError
from demarcate.imagej.plugin import JAR_NAME

_IJ_FOLDERS = (
    "jars",
    ".",
    "Contents/Java",
    "Contents/Resources/Java",
    "ImageJ.app/Contents/Java",
)
_IJ_JAR = re.compile(r"ij(-\d.*)?\.jar")


class App(NamedTuple):
    """One Fiji or ImageJ."""

    folder: Path
    ij_jar: Path

    @property
    def plugin(self) -> Path:
        """Where `install` puts it."""
        return self.folder / "plugins" / JAR_NAME

    def plugin_jars(self) -> list[Path]:
        """Every jar with the plugin's name, which in a packaged one ends in a version."""
        return sorted((self.folder / "plugins").rglob("Demarcate_*.jar"))

    @property
    def java_homes(self) -> tuple[Path, ...]:
        """Where the Java that came with it may be."""
        return self.folder / "java", self.folder / "jre"


def _app_in(folder: Path) -> App | None:
    for inner in _IJ_FOLDERS:
        jars = [path for path in (folder / inner).glob("ij*.jar") if _IJ_JAR.fullmatch(path.name)]
        if jars:
            return App(folder, max(jars))
    return None


def _app_near(path: Path) -> App | None:
    """On macOS, the icon that users take for the application may lie inside its folder."""
    parent = _app_in(path.parent) if path.suffix == ".app" or path.is_file() else None
    if parent and not (path / "plugins").is_dir() and (path.parent / "plugins").is_dir():
        return parent
    nearby = (path, path / "Fiji.app", path / "Fiji", path / "ImageJ")
    return next(filter(None, map(_app_in, nearby)), None)


def app_at(path: Path) -> App:
    app = _app_near(path.expanduser().resolve())
    if app is None:
        raise InputError(
            f"{path} holds no Fiji or ImageJ: there is no ij.jar. "
            "Name the folder that has the plugins folder in it."
        )
    return app


def _usual_parents() -> Iterator[Path]:
    home = Path.home()
    yield home
    names = ("Applications", "Desktop", "Downloads", "Documents", "OneDrive/Desktop", "opt")
    yield from (home / name for name in (*names, ".local/share"))
    if os.name == "nt":
        variables = ("ProgramFiles", "LOCALAPPDATA", "SystemDrive")
        yield from (Path(os.environ[name] + "\\") for name in variables if name in os.environ)
    else:
        yield from map(Path, ("/Applications", "/opt", "/usr/local"))


def find_apps() -> list[App]:
    """Every Fiji and ImageJ in the usual places."""
    found = (
        _app_near(path.resolve())
        for parent in _usual_parents()
        for pattern in ("[Ff]iji*", "[Ii]mage[Jj]*", "ij1*")
        for path in sorted(parent.glob(pattern))
        if path.is_dir()
    )
    return list(dict.fromkeys(filter(None, found)))


def choose_app(path: Path | None, with_plugin: bool = False) -> App:
    """The one named, or else the only one that is found."""
    if path is not None:
        return app_at(path)
    apps = [app for app in find_apps() if not with_plugin or app.plugin_jars()]
    what = "Fiji or ImageJ with Demarcate" if with_plugin else "Fiji or ImageJ"
    if not apps:
        raise InputError(f"There is no {what} in the usual places. Name its folder.")
    if len(apps) > 1:
        folders = ", ".join(str(app.folder) for app in apps)
        raise InputError(f"There is more than one {what}: {folders}. Name one of them.")
    return apps[0]
