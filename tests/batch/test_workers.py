import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import dask
import numpy as np
import psutil
import pytest
import tifffile
from distributed import LocalCluster

from demarcate.core.engine import Engine, memory_here
from demarcate.core.progress import logging_to
from demarcate.io.read import read_image


@pytest.fixture
def plain_run(tmp_path, shell, plate, contents):
    folder = plate(60)
    assert shell("split", folder, "--out", tmp_path / "plain", "--workers", 1)[0] == 0
    return folder, contents(tmp_path / "plain")


def start(folder, out, *options):
    """Start a run in a process of its own, and wait until it is midway."""
    run = subprocess.Popen(
        [sys.executable, "-m", "demarcate", "split", folder, "--out", out, *options]
    )
    while len(list(out.glob("labels/*"))) < 5 and run.poll() is None:
        time.sleep(0.005)
    return run


def workers_of(run):
    """On Windows, a virtual environment's Python is a launcher, and these are its grandchildren."""
    children = psutil.Process(run.pid).children(recursive=True)
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def test_local_workers_survive_a_kill(tmp_path, plain_run, contents):
    folder, wanted = plain_run
    with start(folder, tmp_path / "out", "--workers", "2") as run:
        workers = workers_of(run)
        workers[0].kill()
        assert not (tmp_path / "out" / "all-tables.csv").exists()
    assert (run.returncode, len(workers)) == (0, 2)
    assert contents(tmp_path / "out") == wanted


def test_local_workers_open_no_port_and_end_with_a_killed_run(tmp_path, plain_run):
    with start(plain_run[0], tmp_path / "out", "--workers", "2") as run:
        workers = workers_of(run)
        parent = workers[0].parent()
        everyone = (parent, *parent.children(recursive=True))
        # A pipe may be a pair of Unix sockets, which have no address.
        sockets = [s for process in everyone for s in process.net_connections("all") if s.laddr]
        parent.kill()
    assert (sockets, len(workers)) == ([], 2)
    deadline = time.monotonic() + 60
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)


def test_local_workers_import_nothing_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with Engine(workers=2) as engine:
        assert dict(engine.attempt(abs, [-1, -2])) == {0: 1, 1: 2}


def test_a_task_that_kills_every_worker_is_one_error():
    with Engine(workers=2) as engine:
        results = dict(engine.attempt(lambda x: x or os._exit(1), [1, 0, 3, 4]))
    assert "Workers died on it" in str(results.pop(1))
    assert results == {0: 1, 2: 3, 3: 4}


def test_an_existing_cluster_gives_the_same_results(tmp_path, plain_run, contents):
    folder, wanted = plain_run
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster,
        cluster.get_client() as client,
    ):
        workers = list(client.run(os.getpid).values())
        with start(folder, tmp_path / "out", "--scheduler", cluster.scheduler_address) as run:
            psutil.Process(workers[0]).kill()
            assert not (tmp_path / "out" / "all-tables.csv").exists()
        assert cluster.scheduler.n_tasks >= 60
    assert run.returncode == 0
    assert contents(tmp_path / "out") == wanted


@pytest.mark.parametrize(("share", "processes"), [(0.01, 3), (0.5, 1)])
def test_no_more_workers_start_than_the_memory_holds(monkeypatch, share, processes):
    monkeypatch.setenv("DEMARCATE_THREADS", "2")
    monkeypatch.setattr("demarcate.core.engine._WORTH_WORKERS", 0)
    with Engine(worker_bytes=lambda: int(share * memory_here())) as engine:
        found = {pid for _, pid in engine.attempt(lambda _: os.getpid(), range(8))}
    assert len(found) == processes


def test_workers_are_taken_to_need_what_the_first_tasks_did(monkeypatch):
    monkeypatch.setenv("DEMARCATE_THREADS", "2")
    monkeypatch.setattr("demarcate.core.engine._WORTH_WORKERS", 0)
    monkeypatch.setattr("demarcate.core.engine.memory_here", lambda: 2 * 10**7)
    with Engine(worker_bytes=lambda: 1) as engine:
        assert {pid for _, pid in engine.attempt(lambda _: os.getpid(), range(8))} == {os.getpid()}


@pytest.fixture
def cluster():
    """In this process, and with no worker yet."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        dask.config.set(scheduler=None),
        LocalCluster(n_workers=0, protocol="tcp", memory_limit=5 * 10**9, **where) as cluster,
    ):
        yield cluster


def test_a_run_says_that_it_waits_for_a_worker_and_goes_by_its_memory(cluster):
    lines = []

    def log(line):
        lines.append(line)
        cluster.scale(int("no workers" in line))

    with logging_to(log), Engine(scheduler=cluster.scheduler_address) as engine:
        assert dict(engine.attempt(lambda _: memory_here(), [0])) == {0: 5 * 10**9}
    assert "no TLS" in lines[0]


def test_a_worker_reads_frames_without_the_scheduler(tmp_path, cluster):
    movie = np.arange(6, dtype=np.uint8).reshape(-1, 1, 1) * np.ones((8, 8), np.uint8)
    tifffile.imwrite(path := tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    cluster.scale(1)
    with Engine(scheduler=cluster.scheduler_address) as engine:
        found = engine.attempt(lambda t: read_image(path, lazy=True).frame(t).max(), range(6))
        assert dict(found) == {t: t for t in range(6)}
    assert cluster.scheduler.n_tasks == 6


def test_a_scheduler_that_does_not_answer_is_one_line(tmp_path, shell, plate):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, errors = shell(
            "split", plate(1), "--out", tmp_path / "out", "--scheduler", address
        )
    assert (status, len(errors)) == (1, 1)
    assert errors[0].startswith(f"demarcate: No Dask scheduler answers at {address}.")
