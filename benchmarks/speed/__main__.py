"""Time the rows that are named, or all, and print a Markdown table."""

import time
from argparse import ArgumentParser, RawTextHelpFormatter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import speed
from benchmarks.speed.peers import IN_JAVA, Call
from benchmarks.speed.rows import Peer, Row, Task, all_rows
from benchmarks.speed.timing import Clock, cpu_time, seconds
from demarcate.warm import warm


class Table:
    """Each peer is timed once on each scene."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self._peers: dict[tuple[Peer, tuple[int, ...]], float] = {}

    def line(self, name: str, row: Row) -> str:
        times, peaks, ratios = [], [], {peer: list[float]() for peer in row.peers}
        for large in row.sizes:
            with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                task = row.task(large, Path(folder))
                least = 3 if name.endswith("/imagej") else 0.6  # Java compiles while it runs
                own, result = self._own(task, not (large or row.is_process), least)
            times.append(own)
            peaks += [result] if row.is_process else []
            for title, peer in row.peers.items():
                ratios[title].append(own / self._peer(peer, task) / task.copies)
        growth = f"{times[1] / times[0]:.1f}" if len(times) > 1 else ""
        against = "; ".join(f"{title}: {_listed(each)}" for title, each in ratios.items())
        return f"| {name} | {_listed(times)} | {growth} | {against} | {_listed(peaks)} |"

    def _own(self, task: Task, warm_up: bool, least: float) -> tuple[float, Any]:
        """The seconds, and what the call gives: for a process, its peak of memory."""
        last: dict[str, Any] = {}

        def trial() -> Call:
            call = task.prepare()
            return lambda: last.update(result=call())

        return seconds(trial, self.clock, warm_up, least), last["result"]

    def _peer(self, peer: Peer, task: Task) -> float:
        key = peer, task.scene["mask"].shape if task.scene else ()
        if key not in self._peers:
            is_new = all(known is not peer for known, _ in self._peers)
            least = 3 if peer in IN_JAVA else 0.6  # Java compiles while it runs
            self._peers[key] = seconds(partial(peer, task.scene), self.clock, is_new, least)
        return self._peers[key]


def _listed(numbers: list[float]) -> str:
    """With three digits at most."""
    return ", ".join(f"{float(f'{number:.3g}'):g}" for number in numbers)


def main() -> None:
    parser = ArgumentParser(description=speed.__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--cpu", action="store_true")
    asked, rows = parser.parse_args(), all_rows()
    names = {name: {name, *name.split("/")} for name in rows}
    if unknown := set(asked.rows).difference(*names.values()):
        parser.error(f"There is no row {min(unknown)}. The rows are {', '.join(rows)}.")
    if not asked.rows:
        warm()
    table = Table(cpu_time if asked.cpu else time.perf_counter)
    print("| Row | Seconds: small, large | Growth | Times the peer: small, large | Peak GB |")
    print("|---|--:|--:|---|--:|")
    for name, row in rows.items():
        if not asked.rows or names[name].intersection(asked.rows):
            print(table.line(name, row), flush=True)


if __name__ == "__main__":
    main()
