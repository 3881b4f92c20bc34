"""Real ImageJ for the tests, each kind in a process of its own.

A test that takes one of the fixtures for an ImageJ, such as `window` or `headless`, is
sent to that process and runs there, with a `Session` in the fixture's place.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import cloudpickle
import pytest

from demarcate.imagej.installation import add_plugin
from demarcate.imagej.places import app_at
from demarcate.packaging.downloads import jar
from tests.imagej.hosts import HEADLESS_JARS, Remote, Skipped
from tests.support import IMAGEJ


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    code = pyfuncitem.function.__code__
    arguments = {
        name: pyfuncitem.funcargs.get(name) for name in code.co_varnames[: code.co_argcount]
    }
    for name, value in arguments.items():
        if isinstance(value, Remote):
            cloudpickle.register_pickle_by_value(sys.modules[pyfuncitem.function.__module__])
            del arguments[name]
            failure = value.run(cloudpickle.dumps((pyfuncitem.function, name, arguments)))
            if isinstance(failure, Skipped):
                pytest.skip(failure)
            if failure:
                pytest.fail(failure, pytrace=False)
            return True
    return None


@pytest.fixture(scope="session")
def ij_jar(unavailable):
    if not shutil.which("java") or not shutil.which("mvn"):
        unavailable("needs Java and Maven")
    return jar(IMAGEJ)


@pytest.fixture(scope="session")
def app(ij_jar, tmp_path_factory):
    """A plain ImageJ with the plugin installed, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("imagej") / "Image J é"
    folder.mkdir()
    shutil.copy(ij_jar, folder / "ij.jar")
    add_plugin(app_at(folder))
    return app_at(folder)


@pytest.fixture(scope="session")
def display(unavailable):
    if not shutil.which("Xvfb") or not shutil.which("openbox"):
        unavailable("needs Xvfb and openbox")
    with ExitStack() as stack:

        def start(command, **settings):
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.DEVNULL, **settings)
            )
            stack.callback(process.terminate)
            return process

        screen = ["-screen", "0", "1400x1000x24", "-nolisten", "tcp", "-noreset"]
        screen.append("-r")  # on a busy machine, a key would repeat before it is released
        server = start(["Xvfb", "-displayfd", "1", *screen], stdout=subprocess.PIPE, text=True)
        name = f":{server.stdout.readline().strip()}"
        start(["openbox"], env=os.environ | {"DISPLAY": name}, stdout=subprocess.DEVNULL)
        yield name


@pytest.fixture(scope="session")
def window(app, display, tmp_path_factory):
    """ImageJ with its windows, and the worker."""
    home = tmp_path_factory.mktemp("home")
    with Remote("window", app.folder, [app.ij_jar], home, display) as remote:
        yield remote


@pytest.fixture(scope="session")
def headless(app, tmp_path_factory):
    """ImageJ as Fiji's patcher makes it, with SciJava's scripts, and the worker."""
    jars = [app.ij_jar, app.plugin, *map(jar, HEADLESS_JARS)]
    with Remote("headless", app.folder, jars, tmp_path_factory.mktemp("home")) as remote:
        yield remote


@pytest.fixture(scope="session")
def scyjava(ij_jar, tmp_path_factory):
    """scyjava and ij.jar alone: nothing is installed, and there is no display."""
    home = tmp_path_factory.mktemp("home")
    with Remote("scyjava", home, [ij_jar], home) as remote:
        yield remote


@pytest.fixture(params=["window", "headless"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def fiji_folder():
    if not os.environ.get("DEMARCATE_FIJI"):
        pytest.skip("set DEMARCATE_FIJI to a Fiji folder")
    return Path(os.environ["DEMARCATE_FIJI"])


@pytest.fixture(scope="session")
def gateway(fiji_folder, tmp_path_factory):
    """`imagej.init()` and `register` on the Fiji that the user has named, which stays as it is."""
    with Remote("gateway", fiji_folder, [], tmp_path_factory.mktemp("home")) as remote:
        yield remote


@pytest.fixture(scope="session")
def fiji(fiji_folder, app, tmp_path_factory):
    """That Fiji with the plugin on its class path, and the worker."""
    with Remote("fiji", fiji_folder, [app.plugin], tmp_path_factory.mktemp("home")) as remote:
        yield remote


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's mask and image as files."""
    from demarcate.demo import demo_scene
    from demarcate.io.write import write_image

    folder, scene = tmp_path_factory.mktemp("demo"), demo_scene()
    write_image(folder / "mask.tif", scene.mask)
    write_image(folder / "image.tif", scene.image)
    return folder
