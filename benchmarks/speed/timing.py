"""Clocks, and the command line as a process of its own."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import psutil

Clock = Callable[[], float]
Trial = Callable[[], Callable[[], object]]
"""It prepares, and gives the call that is timed."""

# A child would start with its parent's peak of memory, so a small Python stands between.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "demarcate", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

_looking = [0.0]
"""The time that `cpu_time` itself has taken."""


def cpu_time() -> float:
    """Of this process and of all that it has started."""
    before, here = time.process_time(), psutil.Process()
    total = before - _looking[0] + sum(here.cpu_times()[2:4])
    for child in here.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    _looking[0] += time.process_time() - before
    return total


def seconds(trial: Trial, clock: Clock, warm_up: bool, least: float = 0.6) -> float:
    """Repeat a call for `least` seconds. Returns the mean time of the later half of the calls."""
    if warm_up:
        trial()()
    end, times = clock() + least, list[float]()
    while not times or clock() < end:
        call, start = trial(), clock()
        call()
        times.append(clock() - start)
    return fmean(times[len(times) // 2 :])


def shell(words: list[str], folder: Path, variables: Mapping[str, str] | None = None) -> float:
    """Run `demarcate` in `folder`. Returns the peak memory of its largest process, in GB."""
    command = [sys.executable, "-c", _LAUNCHER, *words]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"demarcate {' '.join(words)} failed:\n{done.stderr}")
    return int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e9
