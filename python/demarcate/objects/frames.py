"""A label movie kept compressed in a temporary file, so that only one frame is in memory."""

import tempfile
import threading
import weakref

import imagecodecs
import numpy as np

from demarcate.core.grid import slices


class FrameStore:
    """Frames of int32 labels, by number. The file disappears with the store."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] = ()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __setitem__(self, t: int, labels: np.ndarray) -> None:
        self.shape = labels.shape
        packed = imagecodecs.zstd_encode(np.ascontiguousarray(labels, np.int32), level=1)
        with self._lock:
            self._places[t] = self._file.seek(0, 2), len(packed)
            self._file.write(packed)

    def __getstate__(self) -> tuple[tuple[int, ...], dict[int, tuple[int, int]], bytes]:
        with self._lock:
            self._file.seek(0)
            return self.shape, self._places, self._file.read()

    def __setstate__(
        self, state: tuple[tuple[int, ...], dict[int, tuple[int, int]], bytes]
    ) -> None:
        FrameStore.__init__(self)
        self.shape, self._places, packed = state
        self._file.write(packed)

    def labels(self, t: int, box: np.ndarray) -> np.ndarray:
        return self[t][slices(box, ndim=len(self.shape))]

    def __getitem__(self, t: int) -> np.ndarray:
        start, length = self._places[t]
        with self._lock:
            self._file.seek(start)
            packed = self._file.read(length)
        pixels = bytearray(4 * int(np.prod(self.shape)))
        imagecodecs.zstd_decode(packed, out=pixels)
        return np.frombuffer(pixels, np.int32).reshape(self.shape)
