"""The plugin's jar, compiled from its source against the ImageJ that will run it."""

import hashlib
import json
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from demarcate import __version__
from demarcate.core.errors import InputError
from demarcate.imagej.menu import plugins_config

JAR_NAME = "Demarcate_.jar"
"""ImageJ looks only into jars that have an underscore in their name."""

_FACTS = "org/demarcate/installation.properties"
_PACKAGE = Path(__file__).resolve().parents[1]


def scripts_folder() -> Path:
    """A wheel has it inside the package, and a checkout at its top."""
    inside = _PACKAGE / "fiji-scripts"
    return inside if inside.is_dir() else _PACKAGE.parents[1] / "fiji-scripts"


def _sources() -> list[Path]:
    return sorted((scripts_folder() / "plugin").rglob("*.java"))


def plugin_version() -> str:
    """Demarcate's version, and a digest of what the jar is made from."""
    texts = [plugins_config(), *(path.read_text(encoding="utf-8") for path in _sources())]
    return f"{__version__}+{hashlib.sha256(''.join(texts).encode()).hexdigest()[:8]}"


def find_compiler(*homes: Path) -> Path | None:
    """A `javac` that runs: this environment's, one below `homes`, or the system's."""
    return next((path for path in _compilers(homes) if _compiler_version(path)), None)


def _compilers(homes: tuple[Path, ...]) -> Iterator[Path]:
    name = "javac.exe" if os.name == "nt" else "javac"
    prefix = Path(sys.base_prefix)
    yield from (prefix / folder / name for folder in ("lib/jvm/bin", "Library/lib/jvm/bin"))
    for home in homes:
        yield from sorted(home.glob(f"**/bin/{name}"), reverse=True)
    if os.environ.get("JAVA_HOME"):
        yield Path(os.environ["JAVA_HOME"], "bin", name)
    if on_path := shutil.which("javac"):
        yield Path(on_path)


def _compiler_version(javac: Path) -> int:
    """0 if it does not run, like the stand-in that macOS has, or is older than Java 8."""
    try:
        result = _run([javac, "-version"])
    except OSError:
        return 0
    match = re.search(r"javac (?:1\.)?(\d+)", result.stdout)
    return int(match[1]) if match and int(match[1]) >= 8 else 0


def _run(command: list[str | Path], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


NO_COMPILER = (
    "The plugin has to be compiled once, and there is no Java compiler. Install a JDK, "
    "for example with `conda install -c conda-forge openjdk`, and try again."
)


def build(ij_jar: Path, *java_homes: Path, **facts: str) -> bytes:
    """The bytes of a jar that is tied to this Python."""
    facts |= {"python": sys.executable, "flags": python_flags()}
    return zipped(jar_contents(ij_jar, *java_homes, **facts))


def python_flags() -> str:
    """These keep the worker from importing by variables, ImageJ's folder or the user's packages.

    The user's own packages stay in sight only where `pip install --user` put Demarcate among them.
    """
    theirs = Path(site.getusersitepackages()).glob("demarcate-*.dist-info")
    return "-EP" if site.ENABLE_USER_SITE and any(theirs) else "-I"


def jar_contents(ij_jar: Path, *java_homes: Path, **facts: str) -> dict[str, bytes]:
    """The plugin's files by their names. `facts` are stored with them, beside the version."""
    javac = find_compiler(*java_homes)
    if javac is None:
        raise InputError(NO_COMPILER)
    facts = {"version": plugin_version(), **facts}
    # Java's properties have the same escapes as JSON.
    properties = "".join(f"{key}={json.dumps(text)[1:-1]}\n" for key, text in facts.items())
    return {
        # The Script Editor asks the class loader for this folder, so it needs an entry.
        **dict.fromkeys(("script_templates/", "script_templates/Demarcate/"), b""),
        "plugins.config": plugins_config().encode(),
        _FACTS: properties.encode(),
        **_compile(javac, ij_jar),
        **{
            f"script_templates/Demarcate/{path.name}": path.read_bytes()
            for kind in ("scripts", "macros")
            for path in sorted((scripts_folder() / kind).glob("*.*"))
        },
    }


def zipped(files: dict[str, bytes]) -> bytes:
    """An archive with no dates, so that the same files give the same bytes."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _compile(javac: Path, ij_jar: Path) -> dict[str, bytes]:
    """Work on copies with plain names: Java cannot always take a path with accents."""
    with tempfile.TemporaryDirectory(prefix="demarcate-") as temporary:
        folder = Path(temporary)
        shutil.copyfile(ij_jar, folder / "ij.jar")
        names = [Path(shutil.copy(path, folder)).name for path in _sources()]
        target = ["--release", "8"] if _compiler_version(javac) > 8 else []
        quick = ["-J-XX:TieredStopAtLevel=1", "-nowarn", "-proc:none", "-encoding", "UTF-8"]
        result = _run([javac, *target, *quick, "-cp", "ij.jar", "-d", ".", *names], folder)
        if result.returncode:
            cause = next((line for line in result.stdout.splitlines() if "error" in line), "")
            raise InputError(
                f"The plugin does not compile against {ij_jar} ({cause.strip()}). "
                "It needs ImageJ 1.53t or later: use Help > Update, and try again."
            )
        classes = sorted(folder.rglob("*.class"))
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in classes}


def read_facts(jar: Path) -> dict[str, str] | None:
    """What `jar_contents` stored, or None if `jar` is missing, damaged or someone else's."""
    try:
        with zipfile.ZipFile(jar) as archive:
            lines = archive.read(_FACTS).decode().splitlines()
        return {key: json.loads(f'"{text}"') for key, text in (x.split("=", 1) for x in lines)}
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return None
