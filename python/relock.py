"""Write the locks anew from `pyproject.toml`. Run it in a checkout, with micromamba and uv.

Python comes from conda-forge, and the libraries are the wheels that pip would choose.
"""

import json
import os
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from demarcate.packaging.downloads import PLATFORMS, Locked, lock_path

_HEADING = "# kind, file, bytes, SHA-256. Written by: python python/relock.py\n"
_PYTHON = "3.12"
_OLDEST_SYSTEMS = {
    "CONDA_OVERRIDE_GLIBC": "2.28",
    "CONDA_OVERRIDE_OSX": "13.0",
    "MACOSX_DEPLOYMENT_TARGET": "13.0",
    "CONDA_OVERRIDE_WIN": "10",
}


class _Target(NamedTuple):
    triple: str
    builder: tuple[str, ...] = ("micromamba",)
    torch: tuple[str, ...] = ()
    """From conda-forge, where the wheel would bring gigabytes of CUDA."""


_TARGETS = {
    "linux-64": _Target("x86_64-manylinux_2_28", torch=("pytorch>=2.9=cpu_generic*",)),
    "osx-64": _Target("x86_64-apple-darwin"),
    "osx-arm64": _Target("aarch64-apple-darwin"),
    "win-64": _Target("x86_64-pc-windows-msvc", builder=("micromamba", "vc14_runtime")),
}


def relock(platform: str) -> None:
    target = _TARGETS[platform]
    builder = _solve(platform, "--no-deps", *target.builder)
    conda = _solve(platform, f"python={_PYTHON}", "pip", *target.torch)
    libraries = {
        package["name"].replace("_", "-"): package["version"]
        for package in conda
        if any(need.split()[0] == "python" for need in package["depends"])
    }
    files = [
        Locked(kind, f"{package['subdir']}/{package['fn']}", package["size"], package["sha256"])
        for kind, packages in (("builder", builder), ("conda", conda))
        for package in packages
    ]
    lines = (" ".join(map(str, file)) + "\n" for file in [*files, *_wheels(target, libraries)])
    lock_path(platform).write_text(_HEADING + "".join(lines), "ascii", newline="\n")


def _solve(platform: str, *specs: str) -> list[dict[str, Any]]:
    """In the order in which the packages are installed."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["micromamba", "create", "--dry-run", "--json", "--prefix", f"{folder}/none"]
        command += ["--platform", platform, "--override-channels", "--channel", "conda-forge"]
        return list(json.loads(_output([*command, *specs]))["actions"]["LINK"])


def _wheels(target: _Target, present: dict[str, str]) -> list[Locked]:
    """What `pyproject.toml` needs beyond the libraries that are `present`, with their versions."""
    command = ["uv", "pip", "compile", "--quiet", "--format", "pylock.toml", "--constraints", "-"]
    command += ["--python-platform", target.triple, "--python-version", _PYTHON]
    command += ["--only-binary", ":all:", *([] if target.torch else ["--extra", "train"])]
    command += [str(Path(__file__).parents[1] / "pyproject.toml")]
    pins = "".join(f"{name}=={version}\n" for name, version in present.items())
    wheels = [
        # Where there is a choice, the smaller file is the one in plain Python.
        max(package["wheels"], key=lambda wheel: wheel["size"])
        for package in tomllib.loads(_output(command, pins))["packages"]
        if package["name"] not in present
    ]
    return [
        Locked("wheel", wheel["url"].rpartition("/")[2], wheel["size"], wheel["hashes"]["sha256"])
        for wheel in wheels
    ]


def _output(command: list[str], text: str = "") -> str:
    return subprocess.check_output(command, input=text, text=True, env=os.environ | _OLDEST_SYSTEMS)


if __name__ == "__main__":
    for name in PLATFORMS:
        relock(name)
