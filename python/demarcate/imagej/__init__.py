"""Demarcate's commands for an ImageJ that runs in this process, under pyimagej or scyjava.

Every command is a function here, made from its declaration::

    overlay = demarcate.imagej.split(imp, rois=manager, count=2, table=True)

Each takes an image and the macro options as keywords, and returns the image's Overlay. An image is
anything that `to_imageplus` takes. Where a macro names an image or ROIs, the keyword also takes an
image, a RoiManager, Overlay, Roi or list of Rois. An image that a command makes is the property
"demarcate.KIND" of the ImagePlus, as in `imp.getProperty("demarcate.labels")`.
"""

from collections.abc import Callable
from typing import Any

from demarcate.catalogue import commands
from demarcate.core.errors import InputError


def register(ij: Any = None) -> None:
    """Serve Plugins > Demarcate from this process, whether or not the plugin is installed.

    Parameters
    ----------
    ij
        The gateway that `imagej.init()` returned; leave it out with scyjava and ij.jar alone.

    Examples
    --------
    >>> ij = imagej.init("/path/to/Fiji")  # doctest: +SKIP
    >>> demarcate.imagej.register(ij)  # doctest: +SKIP
    >>> ij.IJ.run(imp, "Split Touching Objects...", "count=2")  # doctest: +SKIP
    """
    from demarcate.imagej import bridge

    if ij is not None and not (ij.legacy and ij.legacy.isActive()):
        raise InputError("This gateway lacks the original ImageJ. Start it with add_legacy=True.")
    bridge.serve()


def to_imageplus(image: Any) -> Any:
    """The ImagePlus that the commands work on. Keep it to see, correct or save their results.

    Parameters
    ----------
    image
        An ImagePlus, a Dataset, an xarray with named axes, a path, or an array. A third axis
        with no name is depth, where `ij.py.to_imageplus` makes channels of it. An array's last
        axis of 3 is RGB.

    Raises
    ------
    InputError
        If it is none of these, or Java is not running.
    """
    from demarcate.imagej import bridge

    return bridge.imageplus(image)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in commands():
        raise AttributeError(f"module 'demarcate.imagej' has no attribute {name!r}")

    def command(imp: Any, rois: Any = None, **options: Any) -> Any:
        from demarcate.imagej import bridge

        return bridge.run(name, imp, options if rois is None else {"rois": rois, **options})

    declared = commands()[name]
    lines = (
        f"{key}\n    {info.description}" for key, info in declared.options.model_fields.items()
    )
    command.__name__ = command.__qualname__ = name
    command.__doc__ = "\n".join([declared.summary, "", "Parameters", "----------", *lines])
    return command


def __dir__() -> list[str]:
    return ["register", "to_imageplus", *commands()]
