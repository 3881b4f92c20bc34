"""One request from the plugin, through the worker or in process, from start to end."""

import json
import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from demarcate.core.errors import Cancelled, InputError
from demarcate.core.progress import listening
from demarcate.imagej import macro, settings
from demarcate.imagej.dialog import Dialog, run, task_for
from demarcate.imagej.host import Host
from demarcate.imagej.menu import CHECK, HELPERS

if TYPE_CHECKING:
    from demarcate.imagej.correction import CorrectionTask


def handle(request: list[bytes], host: Host) -> list[Any]:
    """The fields of the message that ends the conversation. No error gets past this."""
    try:
        with listening(host.progress):
            return _dispatch([field.decode() for field in request], host)
    except Cancelled:
        return ["cancelled", "The command was cancelled."]
    except InputError as error:
        return ["failed", str(error)]
    except MemoryError:
        return ["failed", "There is not enough memory. Crop the image, or use Process Folder."]
    except OSError as error:
        return ["failed", f"A file could not be read or written: {error}"]
    except Exception as error:
        host.log(traceback.format_exc())
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return ["failed", f"Demarcate failed ({cause}). Please report this, with the Log."]


def _dispatch(request: list[str], host: Host) -> list[Any]:
    kind, subject, *rest = request
    values: dict[str, Any]
    if kind == "macro":
        values = macro.parse(rest[0], lambda name: host.text("variable", name))
    else:
        values = dict(zip(rest[::2], rest[1::2], strict=True))
    if kind in ("row", "lineage"):
        from demarcate.imagej.pointing import show_lineage_cell, show_row

        (show_row if kind == "row" else show_lineage_cell)(host, subject, values)
        return ["done"]
    if kind == "prepare":
        cast("CorrectionTask", task_for(subject, host)).prepare()
        return ["done"]
    if kind not in ("menu", "macro", "values"):
        return Dialog(host, **json.loads(subject)).answered(kind, values)
    name, _, action = subject.partition(":")
    if name in HELPERS:
        return _run_helper(name, values, host)
    if kind == "menu" and not action:
        return Dialog(host, name).opened()
    task = task_for(name, host)
    if action:
        values = {"action": action, **values}
    if action and kind == "menu":
        from demarcate.imagej.correction import pointed_at

        if (pointed := pointed_at(host, action)) is None:
            return ["cancelled", "There is no object under the mouse."]
        values |= pointed
    return run(task, settings.with_loaded(name, values), host)


def _run_helper(name: str, values: Mapping[str, Any], host: Host) -> list[Any]:
    if values:
        raise InputError(f"Unknown option '{next(iter(values))}'. {HELPERS[name]} has none.")
    (_check_installation if name == CHECK else _open_demo)(host)
    host.call("record", macro.run_arguments(HELPERS[name], {}))
    return ["done"]


def _check_installation(host: Host) -> None:
    from demarcate.imagej.doctor import check_from_inside

    healthy, findings = check_from_inside(host)
    for line in findings.splitlines():
        host.log(line)
    if not healthy:
        raise InputError("The installation has a fault. The Log says how to mend it.")


def _open_demo(host: Host) -> None:
    from demarcate.demo import demo_scene
    from demarcate.imagej.window import temporary_tiff

    scene = demo_scene()
    for image in (scene.image, scene.mask):
        with temporary_tiff(image) as path:
            host.call("show", path, image.name)
