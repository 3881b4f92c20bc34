"""Java libraries for tests and benchmarks."""

from functools import cache
from typing import Any

from demarcate.packaging.maven import jar

IMAGEJ = "net.imagej:ij:1.54p"


@cache
def imagej_class(name: str) -> Any:
    """A class of ImageJ, in a headless Java machine inside this process."""
    import jpype

    if not jpype.isJVMStarted():
        jpype.startJVM("-Djava.awt.headless=true", classpath=[str(jar(IMAGEJ))])
    return jpype.JClass(name)
