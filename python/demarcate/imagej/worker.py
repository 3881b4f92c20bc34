"""Serve the plugin's requests: in the process that it starts, until ImageJ closes the input."""

import os
import struct
import sys
import traceback
from typing import Any

import msgpack

from demarcate.core.errors import Cancelled, InputError, explained
from demarcate.core.progress import listening, logging_to
from demarcate.demo import demo_scene
from demarcate.imagej import macro, settings
from demarcate.imagej.dialog import Dialog, task_for
from demarcate.imagej.host import Host, encode
from demarcate.imagej.installation import check_from_inside
from demarcate.imagej.menu import CHECK, HELPERS
from demarcate.imagej.plugin import plugin_version
from demarcate.imagej.pointing import show_clicked
from demarcate.imagej.window import send

_LENGTH = struct.Struct(">i")
"""In the pipes, it comes before each message."""


def handle(request: bytes, host: Host) -> bytes:
    """The message that ends the conversation. No error gets past this."""
    try:
        with listening(host.progress), logging_to(host.log):
            return encode({"end": "done", **_dispatch(msgpack.unpackb(request), host)})
    except Cancelled:
        return encode({"end": "cancelled", "line": "The command was cancelled."})
    except Exception as error:
        if not isinstance(error, InputError | OSError | MemoryError):
            host.log(traceback.format_exc())
        return encode({"end": "failed", "line": explained(error)})


def _dispatch(request: dict[str, Any], host: Host) -> dict[str, Any]:
    name, _, action = request.get("entry", "").partition(":")
    values = {"action": action} if action else {}
    match request:
        case {"request": "dialog", "state": state, "button": button, "answers": answers}:
            return Dialog(host, **state).answered(button, answers, request.get("file", ""))
        case {"request": "row" | "lineage"}:
            show_clicked(host, request)
            return {}
        case {"request": "prepare"}:
            from demarcate.imagej.correction import CorrectionTask

            CorrectionTask(host, "correct").prepare()
            return {}
        case {"request": "macro", "options": text}:
            values |= macro.parse(text or "", lambda word: host.call("variable", name=word))
        case {"request": "run", "values": given}:
            values |= given
        case {"request": "menu"} if action:
            from demarcate.imagej.correction import pointed_at

            if (pointed := pointed_at(host, action)) is None:
                return {"end": "cancelled", "line": "There is no object under the mouse."}
            values |= pointed
        case {"request": "menu"} if name not in HELPERS:
            return Dialog(host, name).opened()
    if name in HELPERS:
        _run_helper(name, values, host)
    else:
        task_for(name, host).perform(settings.with_loaded(name, values))
    return {}


def _run_helper(name: str, values: dict[str, Any], host: Host) -> None:
    if values:
        raise InputError(f"Unknown option '{next(iter(values))}'. {HELPERS[name]} has none.")
    if name == CHECK:
        check_from_inside(host)
    else:
        scene = demo_scene()
        for image in (scene.image, scene.mask):
            send(host, image, "show", title=image.name)
    host.call("record", arguments=macro.run_arguments(HELPERS[name], {}))


def main() -> None:
    # Take standard input and output for ourselves, so that a stray print cannot do harm.
    sys.stdout.flush()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def read(size: int) -> bytes:
        if len(data := requests.read(size)) < size:
            raise SystemExit  # past every handler of ordinary errors
        return data

    def exchange(message: bytes) -> bytes:
        try:
            replies.writelines([_LENGTH.pack(len(message)), message])
            replies.flush()
            return read(*_LENGTH.unpack(read(_LENGTH.size)))
        except OSError:
            raise SystemExit from None

    # The greeting keeps this form in every version, so that any plugin can name a mismatch.
    replies.write(b"\0")
    version = plugin_version().encode()
    reply = _LENGTH.pack(len(version)) + version
    while True:
        reply = handle(exchange(reply), Host(exchange))


if __name__ == "__main__":
    main()
