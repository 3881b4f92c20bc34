import gc
import os
import subprocess
import sys

import pytest
from numba import TypingError

from demarcate import InputError
from demarcate.core.parallel import thread_count
from demarcate.geometry.clumps import paint_runs

HEAD = "from demarcate.core.parallel import kernel\n"
RUN = "from small.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    """A kernel that calls one in another file."""
    (folder := tmp_path / "small").mkdir()
    (folder / "__init__.py").touch()
    (folder / "inner.py").write_text(HEAD + "@kernel\ndef inner(): return 1")
    (folder / "outer.py").write_text(
        HEAD + "from small.inner import inner\n@kernel\ndef outer(): return inner()"
    )
    return folder


def run(package, **variables):
    """What the kernel returns, and whether its code came from the cache."""
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", RUN]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_a_change_in_another_file_compiles_a_kernel_anew(package):
    assert [run(package), run(package)] == [["1", "0"], ["1", "1"]]
    (package / "inner.py").write_text(HEAD + "@kernel\ndef inner(): return 2")
    assert run(package) == ["2", "0"]


def test_code_that_another_process_wrote_is_not_taken_for_a_kernel(package):
    """Workers compile side by side, and any of them may be the last to write."""
    run(package)
    others = {path: path.read_bytes() for path in package.rglob("*.nbc")}
    (package / "inner.py").write_text(HEAD + "@kernel\ndef inner(): return 2")
    run(package)
    for path, code in others.items():
        path.write_bytes(code)
    assert others
    assert run(package) == ["2", "1"]


def test_kernels_run_where_nothing_can_be_written(package):
    (blocked := package / "__pycache__").touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["1", "0"]


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(TypingError):
            paint_runs(1, 2, 3)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


@pytest.mark.parametrize("text", ["auto", "0", "-2", "1.5"])
def test_a_bad_number_of_threads_is_named(monkeypatch, text):
    monkeypatch.setenv("DEMARCATE_THREADS", text)
    with pytest.raises(InputError, match="DEMARCATE_THREADS"):
        thread_count()
