"""The jar for an update site, which carries Demarcate's wheel and names no Python."""

import hashlib
import re
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from demarcate import __version__
from demarcate.core.errors import InputError
from demarcate.imagej.plugin import jar_contents, scripts_folder, zipped
from demarcate.io.atomic import atomically
from demarcate.packaging import downloads
from demarcate.packaging.downloads import PLATFORMS, lock_path, read_lock

WHEEL_NAME = f"demarcate-{__version__}-py3-none-any.whl"
_INFO = f"demarcate-{__version__}.dist-info"
_OLDEST_IMAGEJ = "net.imagej:ij:1.53t"
_RESOURCES = "org/demarcate/setup"
_OFFLINE_FOLDER = "demarcate-packages"
"""Where `Setup.java` looks, in ImageJ's folder, before it turns to the network."""


def package(out: Path, offline: Sequence[str] = ()) -> list[Path]:
    """Write the jar below `out` as it lies in ImageJ's folder, and a zip of that. Returns both.

    For the platforms in `offline`, all that the set-up would download is included.
    """
    if unknown := sorted(set(offline) - set(PLATFORMS)):
        raise InputError(f"There is no platform {unknown[0]}. Choose from {', '.join(PLATFORMS)}.")
    jar = out / "plugins" / jar_name(__version__)
    data = zipped(packaged_contents(downloads.jar(_OLDEST_IMAGEJ)))
    with atomically(jar) as draft:
        draft.write_bytes(data)
    files = [jar]
    for platform in offline:
        downloads.download_all(platform, out / _OFFLINE_FOLDER)
        locked = [*read_lock(platform, "conda"), *read_lock(platform, "wheel")]
        files += [out / _OFFLINE_FOLDER / file.path for file in locked]
    archive = out / f"{'-'.join(['Demarcate', __version__, *offline])}.zip"
    with atomically(archive) as draft, zipfile.ZipFile(draft, "w") as bundle:
        for path in dict.fromkeys(files):
            bundle.write(path, path.relative_to(out))
    return [jar, archive]


def jar_name(version: str) -> str:
    """Fiji's updater knows a jar without its version, which it finds only if spelled as Maven's."""
    numbers, rest = re.split(r"(?<=\d)(?!\.?\d)", version, maxsplit=1)
    return f"Demarcate_-{'-'.join([numbers, *re.findall(r'[A-Za-z0-9]+', rest)])}.jar"


def packaged_contents(ij_jar: Path) -> dict[str, bytes]:
    """The plugin, and beside it the wheel, and each platform's lock and micromamba."""
    wheel = build_wheel()
    files = jar_contents(ij_jar, wheel=WHEEL_NAME, wheel_sha256=hashlib.sha256(wheel).hexdigest())
    files[f"{_RESOURCES}/{WHEEL_NAME}"] = wheel
    for platform in PLATFORMS:
        files[f"{_RESOURCES}/{platform}.lock"] = lock_path(platform).read_bytes()
        files[f"{_RESOURCES}/{platform}.zip"] = zipped(downloads.builder_files(platform))
    return files


def build_wheel() -> bytes:
    """Of the Demarcate that is running, however installed. The same source gives the same bytes."""
    files = _files(Path(__file__).parents[1], "demarcate")
    files |= _files(scripts_folder(), "demarcate/fiji-scripts")
    files = dict(sorted(files.items()))
    installed = distribution("demarcate")
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: demarcate\nVersion: {__version__}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **{name: installed.read_text(name) for name in ("entry_points.txt", "licenses/LICENSE")},
    }
    files |= {f"{_INFO}/{name}": text.encode() for name, text in texts.items() if text}
    digests = {name: urlsafe_b64encode(hashlib.sha256(d).digest()) for name, d in files.items()}
    record = [f"{n},sha256={d.decode().rstrip('=')},{len(files[n])}\n" for n, d in digests.items()]
    return zipped(files | {f"{_INFO}/RECORD": "".join([*record, f"{_INFO}/RECORD,,\n"]).encode()})


def _files(folder: Path, name: str) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        f"{name}/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }
