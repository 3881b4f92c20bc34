"""Start ImageJ in a child process, and run tests there."""

import faulthandler
import multiprocessing
import os
import pickle
import traceback

import pytest

from tests.support import PATCHER

HEADLESS_JARS = (
    *PATCHER,
    "org.scijava:scijava-common:2.99.2",
    "org.scijava:parsington:3.1.0",
    "org.python:jython-standalone:2.7.4",
)
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    # A locale with a decimal comma.
    "-Duser.language=de",
    "-Duser.country=DE",
)
_TEST_SECONDS = 400
"""Enough for a test that is the first to compile the kernels."""


class Skipped(str):
    """The reason why a test skipped itself."""


class Remote:
    """The parent's end. A child that hangs is killed, and the next test gets a new one."""

    def __init__(self, *settings):
        self.settings, self.process = settings, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def run(self, test):
        """The text of the test's failure, or None."""
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, *self.settings))
            self.process.start()
            theirs.close()
        self.pipe.send_bytes(test)
        try:
            if self.pipe.poll(_TEST_SECONDS):
                return self.pipe.recv()
        except (EOFError, OSError):
            pass
        self.__exit__()
        return "ImageJ hung or died."


def _serve(pipe, *settings):
    session = start(*settings)
    faulthandler.disable()  # Java handles its own faults
    while True:
        try:
            test, name, arguments = pickle.loads(pipe.recv_bytes())
        except EOFError:
            os._exit(0)
        try:
            session.reset()
            test(**{name: session}, **arguments)
        except pytest.skip.Exception as skipped:
            pipe.send(Skipped(skipped.msg))
        except BaseException:
            pipe.send(f"{traceback.format_exc()}\nLog:\n{session.log()}")
        else:
            pipe.send(None)


def start(kind, folder, jars, home, display=None):
    """A `Session` with the ImageJ of this kind."""
    import jpype

    from tests.imagej.session import Session

    os.environ.pop("DISPLAY", None)
    os.environ |= {"LC_ALL": "C.UTF-8"} | ({"DISPLAY": display} if display else {})
    options = [
        *JAVA_OPTIONS,
        f"-Duser.home={home}",
        f"-Djava.awt.headless={str(not display).lower()}",
    ]
    if kind in ("gateway", "fiji"):
        return _start_gateway(folder, jars, in_process=kind == "gateway")
    if kind == "scyjava":
        import scyjava

        scyjava.config.set_java_constraints(fetch="never")
        scyjava.config.add_classpath(*map(str, jars))
        scyjava.start_jvm(options)
        return Session()
    jpype.startJVM(*options, classpath=list(map(str, jars)))
    jpype.JClass("java.lang.System").setProperty("plugins.dir", str(folder))
    if kind == "headless":
        jpype.JClass("net.imagej.patcher.LegacyInjector").preinit()
    else:
        imagej = jpype.JClass("ij.ImageJ")
        imagej(imagej.EMBEDDED)
    return Session()


def _start_gateway(folder, jars, in_process):
    import scyjava

    import demarcate
    from demarcate.imagej.launch import start_java
    from demarcate.imagej.places import app_at
    from tests.imagej.session import Session

    import imagej  # isort: skip

    scyjava.config.add_classpath(*map(str, jars))
    if any((folder / "jars").glob("imglib2-imglyb*")):
        start_java(app_at(folder), headless=True)
    gateway = imagej.init(str(folder))
    if in_process:
        demarcate.imagej.register(gateway)
    return Session(gateway)
