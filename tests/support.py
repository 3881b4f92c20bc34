"""Where the real images are, and the Java libraries. Benchmarks use them too."""

from functools import cache
from pathlib import Path
from typing import Any

from demarcate.packaging.maven import jar

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

IMAGEJ = "net.imagej:ij:1.54p"
PATCHER = (
    "net.imagej:ij1-patcher:2.0.0",
    "org.javassist:javassist:3.30.2-GA",
    "io.github.classgraph:classgraph:4.8.179",
)


@cache
def imagej_class(name: str) -> Any:
    """A class of ImageJ, in a headless Java machine inside this process."""
    import jpype

    if not jpype.isJVMStarted():
        jpype.startJVM("-Djava.awt.headless=true", classpath=[str(jar(IMAGEJ))])
    return jpype.JClass(name)
