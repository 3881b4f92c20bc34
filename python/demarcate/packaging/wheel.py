"""A wheel of the Demarcate that is running, however that was installed."""

import hashlib
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path

from demarcate import __version__
from demarcate.imagej.plugin import scripts_folder, zipped

WHEEL_NAME = f"demarcate-{__version__}-py3-none-any.whl"
_INFO = f"demarcate-{__version__}.dist-info"


def build_wheel() -> bytes:
    """The same source gives the same bytes."""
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
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    return zipped(files | {f"{_INFO}/RECORD": "".join([*record, f"{_INFO}/RECORD,,\n"]).encode()})


def _files(folder: Path, name: str) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        f"{name}/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
