"""A packaged jar's set-up on first use, and all that can go wrong in it.

`.ci/package` runs the same with the real lock.
"""

import os
import platform
import shutil
import socket
import subprocess
import sys

import pytest
from jpype import JClass

from demarcate.imagej.plugin import jar_contents
from tests.imagej.hosts import JAVA_OPTIONS, Remote
from tests.imagej.mirror import FILES, LIBRARY, PYTHON, Mirror, write_jar
from tests.imagej.session import wait_for

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the lock is for linux-64"
)
DONE = "2 images"


@pytest.fixture(scope="session")
def plugin(ij_jar, unavailable):
    if not shutil.which("micromamba"):
        unavailable("needs micromamba")
    return jar_contents(ij_jar)


@pytest.fixture
def mirror(monkeypatch):
    """What a user's settings for conda and pip name."""
    server = Mirror()
    point_at(server.address, monkeypatch)
    yield server
    server.close()


def point_at(address, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MAMBA_CHANNEL_ALIAS", address)
    monkeypatch.setenv("MAMBA_REMOTE_MAX_RETRIES", "0")
    monkeypatch.setenv("PIP_INDEX_URL", address)
    monkeypatch.setenv("PIP_RETRIES", "1")


@pytest.fixture
def nowhere():
    """An address on this machine at which nothing answers."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


class User:
    """A home with an accent and a space, and in it an ImageJ with the packaged jar."""

    def __init__(self, folder, ij_jar, plugin, display):
        self.folder, self.ij_jar, self.plugin, self.display = folder, ij_jar, plugin, display
        self.home, self.imagej = folder / ".demarcate", folder / "ImageJ"
        self.unzip("1")
        (folder / "demo.ijm").write_text('run("Open Demo Images"); print(nImages + " images");')

    def unzip(self, version, imagej="ImageJ", warm=None):
        jar = self.folder / imagej / "plugins" / f"Demarcate_-{version}.jar"
        write_jar(jar, self.plugin, warm or f"# {version}".encode())
        return jar

    def start(self, *options, imagej="ImageJ"):
        command = [shutil.which("java"), *JAVA_OPTIONS, f"-Duser.home={self.folder}", *options]
        command += [f"-Dplugins.dir={self.folder / imagej}", "-cp", self.ij_jar, "ij.ImageJ"]
        return subprocess.Popen(
            [*command, "-batch", self.folder / "demo.ijm"],
            env=os.environ | {"LC_ALL": "C.UTF-8", "DISPLAY": self.display, "PATH": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *options, **where):
        return self.start(*options, **where).communicate(timeout=300)[0]

    def folders(self):
        return sorted(path.name.split("-")[0] for path in self.home.iterdir() if path.is_dir())


@pytest.fixture
def user(tmp_path, ij_jar, plugin, display, mirror):
    return User(tmp_path / "Zoë B", ij_jar, plugin, display)


def test_two_imagejs_at_once_set_it_up_once_and_then_need_no_network(user, mirror):
    mirror.flowing.clear()
    first = user.start()
    wait_for(lambda: LIBRARY in mirror.served)
    second = user.start()
    assert "Waiting for another ImageJ" in second.stdout.readline()
    mirror.flowing.set()
    assert DONE in first.communicate()[0] and second.communicate()[0].strip() == DONE
    assert mirror.served == [PYTHON, LIBRARY]
    assert list(user.home.glob("python-*/lib/*/site-packages/small.py"))
    assert user.folders() == ["demarcate", "python"]

    mirror.close()
    assert user.run().strip() == DONE


def test_an_upgrade_downloads_nothing_and_removes_what_no_imagej_uses(user, mirror):
    user.unzip("1", "Other")
    assert DONE in user.run() and user.run(imagej="Other").strip() == DONE
    mirror.close()
    user.unzip("2")
    assert "more than one Demarcate" in user.run()
    (user.imagej / "plugins" / "Demarcate_-1.jar").unlink()
    assert DONE in user.run()
    assert user.folders() == ["demarcate", "demarcate", "python"]

    user.unzip("2", "Other").with_name("Demarcate_-1.jar").unlink()
    assert user.run(imagej="Other").strip() == DONE
    assert user.folders() == ["demarcate", "python"]


def test_each_fault_is_named_and_the_next_command_goes_on(user, mirror, nowhere, monkeypatch):
    point_at(nowhere, monkeypatch)
    assert "The server cannot be reached" in user.run()
    point_at(mirror.address, monkeypatch)
    mirror.files = {}
    assert "lacks a file" in user.run()
    mirror.files = {PYTHON: FILES[PYTHON] + b"\0", LIBRARY: FILES[LIBRARY] + b"\0"}
    assert "not the file that was locked" in user.run()
    assert not list(user.home.glob("python-*/bin"))

    mirror.files[PYTHON] = FILES[PYTHON]
    assert "not the file that was locked" in user.run()
    assert not list(user.home.rglob("small.py"))
    point_at(nowhere, monkeypatch)
    assert "The server cannot be reached" in user.run()

    point_at(mirror.address, monkeypatch)
    mirror.files = {LIBRARY: FILES[LIBRARY]}
    user.unzip("1", warm=b"raise MemoryError('too little')")
    assert "MemoryError: too little" in user.run()
    mirror.close()
    user.unzip("1")
    assert DONE in user.run()
    assert user.folders() == ["demarcate", "python"]


def test_a_mirror_gets_the_login_in_condas_settings(user, mirror, monkeypatch):
    mirror.login = "ann:s3cret"
    assert "wants a login" in user.run()
    monkeypatch.delenv("MAMBA_CHANNEL_ALIAS")
    monkeypatch.setenv("HOME", str(user.folder))
    address = mirror.address.replace("//", f"//{mirror.login}@")
    (user.folder / ".condarc").write_text(f"channel_alias: {address}\n")
    assert DONE in user.run()
    kept = (path for path in user.home.rglob("*") if path.suffix in (".log", ".json", ".txt", ""))
    assert not [p for p in kept if p.is_file() and b"s3cret" in p.read_bytes()]


def test_an_old_mac_is_told_before_the_download(headless):
    text = JClass("java.lang.String")
    lock = headless.IJ.getClassLoader().loadClass("org.demarcate.Lock")
    (limits := lock.getDeclaredMethod("limitsOf", text, text)).setAccessible(True)
    assert [bool(limits.invoke(None, "osx-arm64", v)) for v in ("13.4", "14", "26.0.1")] == [
        1,
        0,
        0,
    ]
    with pytest.raises(JClass("java.lang.reflect.InvocationTargetException")) as refusal:
        limits.invoke(None, "osx-64", "13.3.1")
    assert "needs macOS 13.4" in str(refusal.value.getCause().getMessage())


def test_imagejs_proxy_is_used(user, mirror, nowhere, monkeypatch):
    """Only the proxy can answer for the address that conda and pip are given."""
    point_at(nowhere, monkeypatch)
    proxy = ["-Dhttp.proxyHost=127.0.0.1", "-Dhttp.nonProxyHosts="]
    assert "The proxy" in user.run(*proxy, f"-Dhttp.proxyPort={nowhere.rpartition(':')[2]}")
    assert DONE in user.run(*proxy, f"-Dhttp.proxyPort={mirror.server_port}")


def test_files_beside_the_plugins_folder_take_the_place_of_the_network(user, mirror):
    for name, data in FILES.items():
        (path := user.imagej / "demarcate-packages" / name).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(data)
    assert DONE in user.run() and not mirror.served


@pytest.fixture
def first_start(user, mirror):
    mirror.flowing.clear()
    with Remote("window", user.imagej, [user.ij_jar], user.folder, user.display) as remote:
        yield remote


@pytest.fixture
def home(user):
    return user.home


def test_a_person_is_asked_and_can_cancel(first_start, home):
    from jpype import JClass

    def click(label):
        def buttons():
            parts = (part for each in first_start.dialogs() for part in first_start.parts(each))
            kind = JClass("javax.swing.JButton")
            return [part for part in parts if isinstance(part, kind) and part.getText() == label]

        first_start.on_screen(wait_for(buttons)[0].doClick)

    first_start.choose("Open Demo Images")
    click("Not Now")
    first_start.idle("Open Demo Images")
    assert not home.exists()

    first_start.choose("Open Demo Images")
    click("Set Up")
    wait_for(lambda: (log := home / "setup.log").exists() and "Collecting" in log.read_text())
    click("Cancel")
    first_start.idle("Open Demo Images")
    wait_for(lambda: not first_start.dialogs())
    assert not JClass("java.lang.ProcessHandle").current().children().count()
    assert not list(home.glob("*/ready")) and not first_start.log()
