"""What packaging downloads: micromamba for the jar, and the files for a set-up without network."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from demarcate.core.errors import InputError
from demarcate.packaging.lock import Locked, read_lock

_RELEASES = "https://github.com/mamba-org/micromamba-releases/releases/download"
_PROGRAMS = {"micromamba", "micromamba.exe"}
_LIBRARIES = {"msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll"}
"""micromamba needs these, and a new Windows lacks them."""
_PATIENCE_SECONDS = 120


def builder_files(system: str) -> dict[str, bytes]:
    """micromamba for a platform, what it needs to start, and the licences, by their names."""
    files = {}
    for package in read_lock(system, "builder"):
        for path, data in _contents(package.name, _fetch(package)):
            if path.parts[:2] == ("info", "licenses"):
                files[f"licences/{package.name.split('-')[0]}/{path.name}"] = data
            elif path.name in _PROGRAMS | _LIBRARIES:
                files[path.name] = data
    return files


def download_all(system: str, folder: Path) -> None:
    """Put into `folder` every file that the set-up would download on a platform."""
    for package in read_lock(system, "conda"):
        (folder / package.path).parent.mkdir(parents=True, exist_ok=True)
        (folder / package.path).write_bytes(_fetch(package))
    wheels = [(wheel.name[:-4].split("-"), wheel.sha256) for wheel in read_lock(system, "wheel")]
    tags = {tag for parts, _ in wheels for tag in parts[-1].split(".")} - {"any"}
    python = next(p.name for p in read_lock(system, "conda") if p.name.startswith("python-3"))
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
    command += ["--only-binary=:all:", "--python-version", python.split("-")[1]]
    with tempfile.TemporaryDirectory() as scratch:
        lines = (f"{parts[0]}=={parts[1]} --hash=sha256:{digest}\n" for parts, digest in wheels)
        (listing := Path(scratch, "wheels.txt")).write_text("".join(lines))
        command += [*(f"--platform={tag}" for tag in sorted(tags)), f"--requirement={listing}"]
        if subprocess.run(command).returncode:
            raise InputError(f"The wheels for {system} were not downloaded: see pip's message.")


def _fetch(package: Locked, address: str | None = None) -> bytes:
    address = address or f"{_channel()}/{package.path}"
    try:
        with urlopen(address, timeout=_PATIENCE_SECONDS) as response:
            data = bytes(response.read())
    except OSError as error:
        raise InputError(f"{address} cannot be downloaded ({error}).") from None
    if hashlib.sha256(data).hexdigest() != package.sha256:
        raise InputError(f"{address} is not the file that was locked: its digest differs.")
    return data


@cache
def _channel() -> str:
    """Where conda-forge is. micromamba knows, and follows a `.condarc` that names a mirror."""
    with tempfile.TemporaryDirectory() as folder:
        command = [shutil.which("micromamba") or _released_micromamba(Path(folder)), "info"]
        variables = os.environ | {"CONDA_CHANNELS": "conda-forge"}
        facts = json.loads(subprocess.check_output([*command, "--json"], env=variables))
    return str(facts["channels"][0].rpartition("/")[0])


def _released_micromamba(folder: Path) -> str:
    """Its makers publish the very files that conda-forge has."""
    is_arm = platform.machine().lower() in ("arm64", "aarch64")
    systems = {"win32": "win-64", "darwin": "osx-arm64" if is_arm else "osx-64"}
    system = systems.get(sys.platform, None if is_arm else "linux-64")
    if system is None:
        raise InputError("On this processor, packaging needs micromamba on the PATH.")
    package = next(p for p in read_lock(system, "builder") if p.name.startswith("micromamba"))
    tag = package.name.removeprefix("micromamba-").removesuffix(".tar.bz2")
    archive = _fetch(package, f"{_RELEASES}/{tag}/micromamba-{system}.tar.bz2")
    path, data = next(x for x in _contents(package.name, archive) if x[0].name in _PROGRAMS)
    (program := folder / path.name).write_bytes(data)
    program.chmod(0o755)
    return str(program)


def _contents(name: str, archive: bytes) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The files in a conda package, which is one tar or a zip of two."""
    tars = [archive]
    if name.endswith(".conda"):
        from imagecodecs import zstd_decode

        with zipfile.ZipFile(BytesIO(archive)) as outer:
            packed = [outer.read(inner) for inner in outer.namelist() if inner.endswith(".zst")]
        tars = [bytes(zstd_decode(data)) for data in packed]
    for data in tars:
        with tarfile.open(fileobj=BytesIO(data)) as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield PurePosixPath(member.name), file.read()
