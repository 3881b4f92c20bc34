"""What packaging downloads: ImageJ, and the files that each platform's lock names."""

import hashlib
import json
import os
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
from typing import NamedTuple
from urllib.request import urlopen

import locket

from demarcate.core.errors import InputError

PLATFORMS = ("linux-64", "osx-64", "osx-arm64", "win-64")
_CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
_PROGRAMS = {"micromamba", "micromamba.exe"}
_LIBRARIES = {"msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll"}
"""micromamba needs these, and a new Windows lacks them."""
_PATIENCE_SECONDS = 120


class Locked(NamedTuple):
    """One line of a lock, which lists the plugin's own Python. `Lock.java` reads it too."""

    kind: str
    """`builder` goes into the jar; `conda` and `wheel` are downloaded by the set-up."""
    path: str
    """A wheel's file name, or a conda package's place in its channel."""
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


def lock_path(platform: str) -> Path:
    return Path(__file__).with_name("locks") / f"{platform}.lock"


def read_lock(platform: str, kind: str) -> list[Locked]:
    rows = (line.split() for line in lock_path(platform).read_text("ascii").splitlines())
    return [Locked(kind, row[1], int(row[2]), row[3]) for row in rows if row[0] == kind]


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


def _fetch(package: Locked) -> bytes:
    address = f"{_channel()}/{package.path}"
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
    """Where conda-forge is. micromamba follows a `.condarc` that names a mirror."""
    if (micromamba := shutil.which("micromamba")) is None:
        return _CONDA_FORGE
    variables = os.environ | {"CONDA_CHANNELS": "conda-forge"}
    facts = json.loads(subprocess.check_output([micromamba, "info", "--json"], env=variables))
    return str(facts["channels"][0].rpartition("/")[0])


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


def jar(coordinates: str) -> Path:
    """The jar of `group:artifact:version`, which Maven fetches into its local repository."""
    group, artifact, version = coordinates.split(":")
    repository = Path.home() / ".m2" / "repository"
    path = repository.joinpath(*group.split("."), artifact, version, f"{artifact}-{version}.jar")
    repository.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(repository / "demarcate.lock")):
        if not path.exists():
            _fetch_jar(coordinates, repository)
    return path


def _fetch_jar(coordinates: str, repository: Path) -> None:
    environment = dict(os.environ)
    maven = shutil.which("mvn", path=os.defpath)
    if maven:  # The system's Java trusts the machine's certificates; conda's has only its own.
        environment.pop("JAVA_HOME", None)
        environment["PATH"] = os.defpath
    maven = maven or shutil.which("mvn")
    if maven is None:
        raise InputError(f"Maven is needed to fetch {coordinates}. Install it, and try again.")
    command = [maven, "-q", "-B", "dependency:get", f"-Dartifact={coordinates}"]
    command += ["-Dtransitive=false", f"-Dmaven.repo.local={repository}"]
    if subprocess.run(command, env=environment).returncode:
        raise InputError(f"{coordinates} was not fetched: see Maven's message.")
