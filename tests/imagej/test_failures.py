"""Bad options, Esc, and a worker that is killed, missing or of another version."""

import os
import signal
import threading

import msgpack
import numpy as np
import pytest
from jpype import JByte, JClass, JObject

from tests.imagej.scenes import SPLIT, pair_and_single
from tests.imagej.session import wait_for


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("cuont=2", "'cuont'"),
        ("method=watershed", "'watershed'"),
        ("count", "'count' needs a value"),
        ("image=[not open]", "'not open'"),
        ("image=[unclosed", "'image'"),
        ("count=&nothing", "&nothing"),
    ],
)
def test_a_bad_option_stops_the_macro_with_its_name(anywhere, options, named):
    for batch in ("false", "true"):
        returned = anywhere.macro(
            f"""setBatchMode({batch});
            newImage("m", "8-bit white", 20, 20, 1);
            function step() {{ run("{SPLIT}", "{options}"); print("went on"); }}
            while (true) {{ step(); print("went on"); }}"""
        )
        assert returned == "[aborted]"
    assert named in anywhere.log()
    assert "went on" not in anywhere.log()


def test_a_macro_with_no_options_gets_no_dialog(window):
    window.image(pair_and_single())
    assert window.macro(f'run("{SPLIT}"); return "" + Overlay.size;') == "3"


def in_background(session, imp, options):
    """Start a long command, and return a function that waits for its failure's message."""
    session.run(session.image(pair_and_single()), SPLIT)
    failures = []

    def work():
        try:
            JClass("org.demarcate.Demarcate").run(imp, "split", options)
        except JClass("org.demarcate.Failure") as failure:
            failures.append(str(failure.getMessage()))

    (worker,) = session.workers()
    used = lambda: worker.info().totalCpuDuration().get().toMillis()  # noqa: E731
    before, thread = used(), threading.Thread(target=work)
    thread.start()
    wait_for(lambda: used() > before + 100)
    return worker, lambda: thread.join() or "".join(failures)


def long_movie(session):
    return session.image(np.stack([pair_and_single()] * 5000), shape=(1, 1, 5000))


def test_escape_cancels_and_changes_nothing(headless):
    imp = long_movie(headless)
    _, failure = in_background(headless, imp, {"table": True})
    headless.IJ.setKeyDown(JClass("java.awt.event.KeyEvent").VK_ESCAPE)
    assert "cancelled" in failure()
    assert imp.getOverlay() is None and headless.results().size() == 0


def test_escape_ends_a_worker_that_no_longer_answers(headless):
    worker, failure = in_background(headless, long_movie(headless), {})
    os.kill(worker.pid(), signal.SIGSTOP)
    headless.IJ.setKeyDown(JClass("java.awt.event.KeyEvent").VK_ESCAPE)
    assert "cancelled" in failure()
    wait_for(lambda: not worker.isAlive(), 20)


def test_a_killed_worker_gives_a_message_and_the_next_call_a_new_one(headless):
    worker, failure = in_background(headless, long_movie(headless), {})
    worker.destroyForcibly()
    assert "stopped in the middle" in failure()
    imp = headless.image(pair_and_single())
    headless.run(imp, SPLIT)
    assert imp.getOverlay().size() == 3
    assert [each.pid() for each in headless.workers()] not in ([], [worker.pid()])


@pytest.mark.parametrize(
    ("fact", "value", "message"),
    [
        ("python", "/no/such/python", "missing from /no/such/python"),
        ("python", "/bin/false", "does not start"),
        ("version", "0.0.1", "This plugin is Demarcate 0.0.1, but"),
    ],
)
def test_a_broken_installation_says_how_to_mend_it(headless, fact, value, message):
    field = JClass("org.demarcate.Installation").class_.getDeclaredField("FACTS")
    field.setAccessible(True)
    for worker in headless.workers():
        worker.destroyForcibly()
    current = JClass("org.demarcate.Bridge").class_.getDeclaredField("worker")
    is_alive = JClass("org.demarcate.Worker").class_.getDeclaredMethod("isAlive")
    current.setAccessible(True)
    is_alive.setAccessible(True)
    wait_for(lambda: current.get(None) is None or not is_alive.invoke(current.get(None)))
    right = field.get(None).setProperty(fact, value)
    try:
        with pytest.raises(RuntimeError, match=f"{message}.*demarcate install"):
            headless.run(None, "Check Installation")
    finally:
        field.get(None).setProperty(fact, right)


def test_java_reads_and_writes_every_form_of_a_message(headless):
    sizes = (0, 15, 16, 31, 32, 255, 256, 65535, 65536)
    message = {
        "numbers": [n for bits in range(63) for n in (2**bits - 1, 2**bits, -(2**bits) - 1)],
        "others": [None, True, False, -0.1, float("inf"), "µ😀"],
        "sized": [["x" * n, b"\xff" * n, [1] * n, {str(k): k for k in range(n)}] for n in sizes],
    }
    kind = headless.IJ.getClassLoader().loadClass("org.demarcate.Message")
    decode, encode = kind.getDeclaredMethod("decode", JByte[:]), kind.getDeclaredMethod("encode")
    decode.setAccessible(True)
    encode.setAccessible(True)
    again = encode.invoke(decode.invoke(None, JObject[:]([JByte[:](msgpack.packb(message))])))
    assert msgpack.unpackb(bytes(again)) == message
