"""Java libraries, fetched by Maven into its local repository."""

import os
import shutil
import subprocess
from pathlib import Path

import locket

from demarcate.core.errors import InputError


def jar(coordinates: str) -> Path:
    """The jar of `group:artifact:version`."""
    group, artifact, version = coordinates.split(":")
    repository = Path.home() / ".m2" / "repository"
    path = repository.joinpath(*group.split("."), artifact, version, f"{artifact}-{version}.jar")
    repository.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(repository / "demarcate.lock")):
        if not path.exists():
            _fetch(coordinates, repository)
    return path


def _fetch(coordinates: str, repository: Path) -> None:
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
