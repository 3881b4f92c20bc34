"""install, uninstall and doctor."""

import os
import shlex
import shutil
import site
import struct
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from demarcate import InputError
from demarcate.imagej import places
from demarcate.imagej.installation import add_plugin, doctor, install, uninstall, worker_version
from demarcate.imagej.plugin import plugin_version, python_flags, read_facts, zipped


def make(folder, *files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"")
    return folder


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "_usual_parents", lambda: [tmp_path, tmp_path / "Desktop"])
    return tmp_path


@pytest.mark.parametrize(
    ("files", "named", "folder"),
    [
        (["Fiji.app/jars/ij-1.54p.jar", "Fiji.app/jars/ij1-patcher-2.jar"], "Fiji.app", "Fiji.app"),
        (["fiji-win64/Fiji.app/jars/ij-1.54p.jar"], "fiji-win64", "fiji-win64/Fiji.app"),
        (["Fiji/jars/ij-1.54p.jar", "Fiji/plugins/a", "Fiji/Fiji.app/b"], "Fiji/Fiji.app", "Fiji"),
        (["ImageJ/ij.jar", "ImageJ/plugins/a", "ImageJ/ImageJ.exe"], "ImageJ/ImageJ.exe", "ImageJ"),
        (["ImageJ.app/Contents/Java/ij.jar", "ImageJ.app/plugins/a"], "ImageJ.app", "ImageJ.app"),
        (
            ["ImageJ/ImageJ.app/Contents/Java/ij.jar", "ImageJ/plugins/a"],
            "ImageJ/ImageJ.app",
            "ImageJ",
        ),
    ],
)
def test_the_layouts_of_each_system(home, files, named, folder):
    make(home, *files)
    app = places.app_at(home / named)
    assert (app.folder, app.ij_jar) == (home / folder, home / files[0])
    assert places.choose_app(None) == app


def test_none_or_several_must_be_named(home):
    with pytest.raises(InputError, match="no Fiji or ImageJ in the usual places"):
        install(None)
    with pytest.raises(InputError, match="holds no Fiji"):
        install(home)
    make(home, "ImageJ/ij.jar", "Desktop/Fiji/jars/ij-1.54p.jar")
    with pytest.raises(InputError, match="more than one"):
        install(None)


def test_install_doctor_and_uninstall(home, ij_jar):
    folder = make(home / "Fiji für alle", "jars/ij-1.54p.jar", "macros/mine.ijm")
    shutil.copy(ij_jar, folder / "jars" / "ij-1.54p.jar")
    before = listing(folder)
    healthy, findings = doctor(folder)
    advice = shlex.split(findings.partition("Run: ")[2].splitlines()[0])
    assert not healthy and advice == [sys.executable, "-m", "demarcate", "install", str(folder)]

    install(None)
    plugin = folder / "plugins" / "Demarcate_.jar"
    assert read_facts(plugin)["python"] == sys.executable
    with zipfile.ZipFile(plugin) as jar:
        assert jar.read("org/demarcate/Demarcate.class")[6:8] == bytes([0, 52]), "Java 8"
    healthy, findings = doctor(None)
    assert healthy, findings

    uninstall(None)
    assert listing(folder) == before


def test_someone_elses_file_is_left_alone(home):
    folder = make(home / "ImageJ", "ij.jar", "plugins/Demarcate_.jar")
    for action in (install, uninstall):
        with pytest.raises(InputError, match="not Demarcate's"):
            action(folder)
    assert (folder / "plugins" / "Demarcate_.jar").exists()


@pytest.mark.parametrize(
    ("python", "finding"),
    [
        ("/gone/python", "missing from /gone/python"),
        (Path(__file__).as_posix(), "does not start"),
        (Path(sys.executable).as_posix(), "is version 0.0.1"),
    ],
)
def test_doctor_names_the_fault(home, python, finding):
    folder = make(home / "ImageJ", "ij.jar", "plugins/Demarcate_.jar")
    with zipfile.ZipFile(folder / "plugins" / "Demarcate_.jar", "w") as jar:
        jar.writestr("org/demarcate/installation.properties", f"python={python}\nversion=0.0.1")
    healthy, findings = doctor(folder)
    assert not healthy and finding in findings


def test_check_installation(headless):
    headless.run(None, "Check Installation")
    assert "as a worker" in headless.log() and "FAULT" not in headless.log()


def test_prints_do_not_reach_the_workers_protocol():
    code = "import atexit; atexit.register(print, 'stray'); print('banner')\n"
    code += "from demarcate.imagej.worker import main; main()"
    result = subprocess.run([sys.executable, "-c", code], input=b"", capture_output=True)
    version = plugin_version().encode()
    lengths = struct.pack(">ii", len(version) + 4, len(version))
    assert result.stdout == b"banner\n\0" + lengths + version, "as every plugin has read it"
    assert result.returncode == 0 and b"stray" in result.stderr


def test_a_packaged_jar_is_known_by_its_versioned_name(home, ij_jar):
    folder = make(home / "ImageJ", "plugins/Other_.jar")
    shutil.copy(ij_jar, folder / "ij.jar")
    old, new = (folder / "plugins" / f"Demarcate_-{version}.jar" for version in ("0.2.0", "0.3.0"))
    new.write_bytes(zipped({"org/demarcate/installation.properties": b"version=1\nwheel=a.whl"}))
    healthy, findings = doctor(None)
    assert healthy and new.name in findings
    shutil.copy(new, old)
    healthy, findings = doctor(None)
    assert not healthy and "Delete all but the newest" in findings

    add_plugin(places.app_at(folder))
    assert sorted(path.name for path in new.parent.iterdir()) == ["Demarcate_.jar", "Other_.jar"]
    (folder / "plugins" / "Demarcate_.jar").rename(new)
    uninstall(None)
    assert [path.name for path in new.parent.iterdir()] == ["Other_.jar"]


def test_the_users_own_packages_are_hidden_from_the_worker(tmp_path, monkeypatch):
    packages = Path(sysconfig.get_path("purelib", f"{os.name}_user", {"userbase": str(tmp_path)}))
    packages.mkdir(parents=True)
    (packages / "lazy_loader.py").write_text("raise ImportError('the wrong copy')")
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path))
    monkeypatch.setattr(site, "USER_SITE", str(packages))
    monkeypatch.setattr(site, "ENABLE_USER_SITE", True)
    assert worker_version(sys.executable, python_flags()) == plugin_version()

    (packages / "demarcate-1.dist-info").mkdir()  # as after `pip install --user`
    code = "import sys; print(sys.flags.no_user_site, sys.flags.ignore_environment)"
    assert subprocess.check_output([sys.executable, python_flags(), "-c", code]).split() == [
        b"0",
        b"1",
    ]
