"""The locks, and what `demarcate package` puts into the jar."""

import hashlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from demarcate import InputError
from demarcate.imagej.plugin import plugin_version
from demarcate.packaging import downloads
from demarcate.packaging.downloads import PLATFORMS, Locked, lock_path, read_lock
from demarcate.packaging.package import WHEEL_NAME, build_wheel

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
MARKERS = {
    "linux-64": ("linux", "x86_64"),
    "osx-64": ("darwin", "x86_64"),
    "osx-arm64": ("darwin", "arm64"),
    "win-64": ("win32", "AMD64"),
}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_lock_meets_the_projects_requirements(platform):
    """If it does not, run `python python/relock.py`."""
    named = [file.name.rsplit("-", 2)[:2] for file in read_lock(platform, "conda")]
    named += [file.name.split("-")[:2] for file in read_lock(platform, "wheel")]
    versions = {canonicalize_name(name.replace("pytorch", "torch")): v for name, v in named}
    machine = dict(zip(("sys_platform", "platform_machine"), MARKERS[platform], strict=True))
    project = PROJECT["project"]
    for need in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["train"]
    ):
        if need.marker is None or need.marker.evaluate(machine):
            assert versions[canonicalize_name(need.name)] in need.specifier, need


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_lock_has_digests_and_no_addresses(platform):
    for line in lock_path(platform).read_text().splitlines()[1:]:
        file = rf"((builder|conda) ({platform}|noarch)/|wheel )[\w.+-]+"
        assert re.fullmatch(rf"{file} \d+ [0-9a-f]{{64}}", line)


def test_a_download_with_another_digest_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "_channel", tmp_path.as_uri)
    locked = Locked("conda", "a.conda", 4, hashlib.sha256(b"good").hexdigest())
    with pytest.raises(InputError, match="cannot be downloaded"):
        downloads._fetch(locked)
    (tmp_path / "a.conda").write_bytes(b"good")
    assert downloads._fetch(locked) == b"good"
    (tmp_path / "a.conda").write_bytes(b"evil")
    with pytest.raises(InputError, match="digest differs"):
        downloads._fetch(locked)


def test_an_installed_wheel_makes_the_same_wheel_and_plugin(tmp_path):
    (wheel := tmp_path / WHEEL_NAME).write_bytes(build_wheel())
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--no-compile", "--target", tmp_path, wheel], check=True)
    code = """if True:
        import demarcate
        from demarcate.imagej.plugin import plugin_version
        from demarcate.packaging.package import build_wheel
        open("again.whl", "wb").write(build_wheel())
        print(plugin_version(), demarcate.__file__)
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == f"{plugin_version()} {tmp_path / 'demarcate' / '__init__.py'}"
    assert (tmp_path / "again.whl").read_bytes() == wheel.read_bytes()


def test_an_unknown_platform_is_named(shell, tmp_path):
    status, _, errors = shell("package", "--out", tmp_path, "--offline", "windows")
    assert status == 1 and "win-64" in errors[0] and not list(tmp_path.iterdir())
