"""A mirror on this machine with a Python and a library of a few bytes, and jars locked to it.

ImageJ, micromamba and pip are the real ones. The Python is a link to the one that runs the tests.
"""

import hashlib
import json
import shutil
import sys
import tarfile
import threading
import zipfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

from demarcate.imagej.plugin import zipped
from demarcate.packaging.package import WHEEL_NAME, build_wheel

PYTHON, LIBRARY = "linux-64/small-1-0.tar.bz2", "small-1-py3-none-any.whl"


def python_package():
    interpreter = Path(sys.executable).resolve()
    settings = f"home = {interpreter.parent}\ninclude-system-site-packages = true\n"
    index = {"name": "small", "version": "1", "build": "0", "build_number": 0, "depends": []}
    paths = [
        {"_path": "pyvenv.cfg", "path_type": "hardlink", "size_in_bytes": len(settings)},
        {"_path": "bin/python", "path_type": "softlink", "size_in_bytes": 0},
    ]
    texts = {
        "pyvenv.cfg": settings,
        "info/index.json": json.dumps(index | {"subdir": "linux-64"}),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
    }
    with tarfile.open(fileobj=(buffer := BytesIO()), mode="w:bz2") as tar:
        for name, text in texts.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            tar.addfile(member, BytesIO(text.encode()))
        (link := tarfile.TarInfo("bin/python")).type = tarfile.SYMTYPE
        link.linkname = str(interpreter)
        tar.addfile(link)
    return buffer.getvalue()


def library_wheel():
    return zipped(
        {
            "small.py": b"",
            "small-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: small\nVersion: 1\n",
            "small-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "small-1.dist-info/RECORD": b"",
        }
    )


FILES = {PYTHON: python_package(), LIBRARY: library_wheel()}


def write_jar(path, plugin, warm=b""):
    """A packaged jar from the files of `plugin`. `warm` takes the place of minutes of compiling."""
    with zipfile.ZipFile(BytesIO(build_wheel())) as whole:
        wheel = {name: whole.read(name) for name in whole.namelist() if "safetensors" not in name}
    lock = "".join(
        f"{kind} {name} {len(data)} {hashlib.sha256(data).hexdigest()}\n"
        for kind, (name, data) in zip(("conda", "wheel"), FILES.items(), strict=True)
    )
    facts = "org/demarcate/installation.properties"
    setup = {
        WHEEL_NAME: zipped(wheel | {"demarcate/warm.py": warm}),
        "linux-64.lock": lock.encode(),
        "linux-64.zip": zipped(
            {"micromamba": f'#!/bin/sh\nexec "{shutil.which("micromamba")}" "$@"'.encode()}
        ),
    }
    digest = hashlib.sha256(warm).hexdigest()
    files = plugin | {facts: plugin[facts] + f"wheel={WHEEL_NAME}\nwheel_sha256={digest}".encode()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zipped(files | {f"org/demarcate/setup/{n}": d for n, d in setup.items()}))


class Mirror(ThreadingHTTPServer):
    """Serves `files` as a conda channel and as an index for pip. It answers as a proxy too."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.served = dict(FILES), []
        self.login = ""
        """NAME:PASSWORD, if the conda channel wants one."""
        self.flowing = threading.Event()
        """While it is not set, the library is slow to come."""
        self.flowing.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        if self.server.login and "conda-forge" in path:
            expected = f"Basic {b64encode(self.server.login.encode()).decode()}"
            if self.headers["Authorization"] != expected:
                self.send_error(401)
                return
        name = path.removeprefix("/conda-forge").lstrip("/")
        data = self.server.files.get(name)
        if data is not None:
            self.server.served.append(name)
        if name == LIBRARY:
            self.server.flowing.wait(120)
        if path == "/small/":
            data = f'<a href="/{LIBRARY}">{LIBRARY}</a>'.encode()
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Type", "text/html" if path == "/small/" else "application/zip")
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        self.wfile.write(data or b"")

    def log_message(self, *_):
        pass
