"""ImageJ, as Python sees it during one command. Host.java answers these calls.

Every message is a MessagePack map of named fields. The plugin sends a `request`. Python then makes
any number of `call`s, each of which is answered with a `value` or an `error`, and closes with an
`end`: "done", "failed" or "cancelled" with a `line` for the user, or "ask" with a dialog.
"""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import Cancelled, InputError
from demarcate.imagej import macro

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

    def call(self, verb: str, **fields: Any) -> Any:
        with self._turn:
            answer = msgpack.unpackb(self._exchange(encode({"call": verb, **fields})))
        if "error" in answer:
            raise InputError(answer["error"])
        return answer["value"]

    def rois(self, verb: str, **fields: Any) -> list[ImagejRoi]:
        return [ImagejRoi.frombytes(data) for data in self.call(verb, **fields) or ()]

    @cached_property
    def about(self) -> About:
        return About(**self.call("about"))

    def log(self, line: str) -> None:
        self.call("log", line=line)

    def recall(self, dialog: str, kind: str = "") -> dict[str, Any]:
        """A dialog's last values: for images of this kind, or else for any."""
        try:
            return macro.parse(self.call("recall", key=dialog + kind))
        except InputError:
            return {}

    def remember(self, dialog: str, values: Mapping[str, Any], kind: str = "") -> None:
        for key in {dialog, dialog + kind}:
            self.call("remember", key=key, text=macro.compose(values))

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
        if self.call("progress", task=task, fraction=fraction):
            raise Cancelled

    def manager(self) -> list[ImagejRoi]:
        """The ROI Manager's entries. It cannot exist without a display."""
        return self.rois("manager") if self.about.has_display else []

    def edit_manager(self, removed: Iterable[int], added: Iterable[ImagejRoi]) -> None:
        self.call("edit_manager", removed=removed, added=map(_listable, added))


def _listable(roi: ImagejRoi) -> ImagejRoi:
    """The ROI Manager's list would render a name that starts with <html> as a web page."""
    if roi.name.lower().startswith("<html"):
        return replace(roi, name=f"'{roi.name}")
    return roi


def encode(message: Mapping[str, Any]) -> bytes:
    return bytes(msgpack.packb(message, default=_plain, unicode_errors="replace"))


def _plain(value: Any) -> Any:
    """What MessagePack has no form for, as Message.java reads it."""
    if isinstance(value, ImagejRoi):
        return value.tobytes()
    if isinstance(value, np.ndarray):
        return value.astype(">f8").tobytes()
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else list(value)
