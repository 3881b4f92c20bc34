"""The commands that can work in chunks."""

from collections.abc import Callable
from functools import partial
from typing import Any

from demarcate.chunked import classify, measure, objects
from demarcate.chunked.workers import Target
from demarcate.commands.contract import Request
from demarcate.commands.results import Summary
from demarcate.commands.segment import SegmentJob
from demarcate.commands.split import SplitJob
from demarcate.core.engine import Engine

WRITERS: dict[str, Callable[[Callable[[], Request], Any, Target, Engine], Summary]] = {
    "split": partial(objects.write, SplitJob),
    "segment": partial(objects.write, SegmentJob),
    "measure": measure.write,
    "classify": classify.write,
}
"""Each takes a function that opens the input with lazy pixels, and the command's options.

That function is pickled, and called once in each process.
"""
