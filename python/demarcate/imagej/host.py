"""ImageJ, as Python sees it during one command. Host.java answers these calls."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from roifile import ImagejRoi

from demarcate.core.errors import Cancelled, InputError
from demarcate.imagej import macro, wire

_REPORT_SECONDS, _LONG_SECONDS = 0.05, 3


class About(NamedTuple):
    imagej: str
    java: str
    has_display: bool
    is_person: bool
    """The command was chosen from the menu or by its key, not run by a macro or a script."""
    has_log: bool


class Host:
    """`exchange` takes a call's bytes to the plugin, and returns those of its answer."""

    def __init__(self, exchange: Callable[[bytes], bytes], in_process: bool = False) -> None:
        self.in_process = in_process
        self._exchange = exchange
        self._turn = threading.Lock()  # Dask's threads fetch planes
        self._reported = time.monotonic()
        self._begun: dict[str, tuple[float, int]] = {}
        """When each unfinished task first reported, and how far it was."""

    def call(self, verb: str, *arguments: Any) -> list[bytes]:
        with self._turn:
            status, *fields = wire.decode(self._exchange(wire.encode(["call", verb, *arguments])))
        if status != b"ok":
            raise InputError(fields[0].decode())
        return fields

    def texts(self, verb: str, *arguments: Any) -> list[str]:
        return [field.decode() for field in self.call(verb, *arguments)]

    def text(self, verb: str, *arguments: Any) -> str | None:
        return next(iter(self.texts(verb, *arguments)), None)

    def rois(self, verb: str, *arguments: Any) -> list[ImagejRoi]:
        return [ImagejRoi.frombytes(data) for data in self.call(verb, *arguments)]

    @cached_property
    def about(self) -> About:
        imagej, java, *flags = self.texts("about")
        return About(imagej, java, *(flag == "true" for flag in flags))

    def log(self, line: str) -> None:
        self.call("log", line)

    def recall(self, dialog: str, kind: str = "") -> dict[str, Any]:
        """A dialog's last values: for images of this kind, or else for any."""
        try:
            return macro.parse(self.text("recall", dialog + kind) or "")
        except InputError:
            return {}

    def remember(self, dialog: str, values: Mapping[str, Any], kind: str = "") -> None:
        for key in {dialog, dialog + kind}:
            self.call("remember", key, macro.compose(values))

    def progress(self, task: str, done: int, total: int) -> None:
        """A progress listener. It raises `Cancelled` after Esc."""
        now = time.monotonic()
        began, before = self._begun.setdefault(task, (now, done))
        if done >= total:
            self._begun.pop(task, None)
        if now - self._reported < _REPORT_SECONDS:
            return
        if now - began > _LONG_SECONDS and before < done < total:
            left = timedelta(seconds=round((now - began) / (done - before) * (total - done)))
            task += f", {left} left. Esc stops it."
        self.show_progress(task, done / max(total, 1))

    def show_progress(self, task: str, fraction: float) -> None:
        self._reported = time.monotonic()
        if self.text("progress", task, fraction) == "true":
            raise Cancelled

    def manager(self) -> list[ImagejRoi]:
        """The ROI Manager's entries. It cannot exist without a display."""
        return self.rois("manager") if self.about.has_display else []

    def edit_manager(self, removed: Sequence[int], added: Iterable[ImagejRoi]) -> None:
        self.call("edit_manager", *wire.counted(removed), *map(_listable, added))


def _listable(roi: ImagejRoi) -> bytes:
    """The ROI Manager's list would render a name that starts with <html> as a web page."""
    if roi.name.lower().startswith("<html"):
        roi = ImagejRoi.frombytes(roi.tobytes())
        roi.name = f"'{roi.name}"
    return roi.tobytes()
