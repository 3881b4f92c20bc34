"""The manual's script for SLURM, word for word, on this machine's loopback address."""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="SLURM runs on Linux")

STAND_INS = {
    "hostname": "echo 127.0.0.1",
    # Without a host, a worker's nanny listens on every interface.
    "srun": 'shift; exec "$@" --host 127.0.0.1',
    # It splits, which is quicker, and then holds the cluster open until its input ends.
    "demarcate": f'shift; "{sys.executable}" -m demarcate split "$@" >&2; echo $? "$@"; cat',
}


@pytest.fixture
def job(tmp_path, plate):
    plate(3).rename(tmp_path / "plates")
    for folder in ("bin", "home"):
        (tmp_path / folder).mkdir()
    for name, text in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    manual = (ROOT / "docs" / "batch.md").read_text("utf-8")
    (script,) = re.findall(r"(?s)```sh\n(#!/bin/bash\n#SBATCH.*?)```", manual)
    path = f"{tmp_path / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "HOME": str(tmp_path / "home"), "SLURM_CPUS_ON_NODE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        yield process
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def greets(address, key=None):
    """Whether Dask starts to talk to a client that has this key, or none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key:
        context.load_cert_chain(key)
    with (
        suppress(ssl.SSLError, ConnectionError),
        socket.create_connection(address, 30) as plain,
        context.wrap_socket(plain) as secure,
    ):
        return bool(secure.recv(1))
    return False


def status_of(address, page):
    """None where the port speaks no HTTP."""
    with suppress(ConnectionError, HTTPException), closing(HTTPConnection(*address, 30)) as web:
        web.request("GET", page)
        return web.getresponse().status


def test_it_gives_the_usual_results_and_serves_nobody_else(tmp_path, job, shell, contents):
    status, *_, address = job.stdout.readline().split()
    assert status == "0"
    plates = (tmp_path / "plates", "--recursive", "--out")
    assert shell("split", *plates, tmp_path / "plain")[0] == 0
    assert contents(tmp_path / "results") == contents(tmp_path / "plain")

    (key,) = (tmp_path / "home").glob("*/key.pem")
    assert key.parent.stat().st_mode & 0o077 == 0
    processes = psutil.Process(job.pid).children(recursive=True)
    ports = {s.laddr for p in processes for s in p.net_connections() if s.status == "LISTEN"}
    assert {port.ip for port in ports} == {"127.0.0.1"}
    dask_ports = {port for port in ports if status_of(port, "/") is None}
    assert len(dask_ports) == 3  # the scheduler, the worker and its nanny
    assert all(greets(port, key) and not greets(port) for port in dask_ports)
    pages = ("/health", "/metrics", "/json/identity.json", "/info/main/workers.html")
    assert {status_of(port, page) for port in ports - dask_ports for page in pages} == {404}

    status, _, errors = shell("split", *plates, tmp_path / "keyless", "--scheduler", address)
    assert (status, len(errors)) == (1, 1)
    assert "TLS settings" in errors[0]

    job.stdin.close()
    assert job.wait(60) == 0
    assert not key.parent.exists()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
