"""The subcommands that set up, package, check and start Fiji."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from demarcate.imagej import installation
from demarcate.imagej.launch import launch

_Folder = Annotated[
    Path | None,
    Parameter(help="Fiji's or ImageJ's folder. Left out, the usual places are searched."),
]


def install(imagej_dir: _Folder = None, /) -> None:
    """Add Plugins > Demarcate to Fiji or ImageJ."""
    print(installation.install(imagej_dir))


def uninstall(imagej_dir: _Folder = None, /) -> None:
    """Remove the plugin, and nothing else."""
    print(installation.uninstall(imagej_dir))


def doctor(imagej_dir: _Folder = None, /) -> int:
    """Check the installation, and say how to mend what is wrong."""
    healthy, findings = installation.doctor(imagej_dir)
    print(findings)
    return 0 if healthy else 1


def package(
    *,
    out: Annotated[Path, Parameter(help="The folder to write to.")],
    offline: Annotated[
        tuple[str, ...],
        Parameter(
            help="Include all downloads for win-64, osx-arm64, osx-64 or linux-64, "
            "for a machine with no network.",
            show_default=False,
        ),
    ] = (),
) -> None:
    """Write the plugin for an update site: a jar that sets up its own Python on first use."""
    from demarcate.packaging.package import package

    for path in package(out, offline):
        print(f"Wrote {path}")


def fiji(fiji_dir: Annotated[Path, Parameter(help="Fiji's folder.")], /) -> None:
    """Start Fiji through pyimagej, with the commands served by this process."""
    launch(fiji_dir)
