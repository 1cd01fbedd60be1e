"""Several volumes in one file or image, to be read one at a time and in any order."""

import gzip
import math
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.voxel_limits import MAX_SERIES_VALUES, count_frames

_CHUNK_BYTES = 2**20


class StoredVolume(NamedTuple):
    name: str
    label: str
    """Its time or phase, built from numbers only. Empty if none is stated."""
    read: Callable[[], sitk.Image]


def image_volumes(image: sitk.Image) -> list[StoredVolume]:
    """The 3D volumes of an `image`, along its one further axis that is longer than 1."""
    size = image.GetSize()
    count = count_frames(size, image.GetNumberOfComponentsPerPixel(), MAX_SERIES_VALUES)
    direction = np.reshape(image.GetDirection(), (len(size), -1))
    if not (np.allclose(direction[:3, 3:], 0) and np.allclose(direction[3:, :3], 0)):
        raise InputError("its direction matrix mixes time with space; put time on the fourth axis alone")

    def read(index: int) -> sitk.Image:
        return image[(slice(None),) * 3 + tuple(index if length > 1 else 0 for length in size[3:])]

    return numbered_volumes(read, [""] * count)


def numbered_volumes(read: Callable[[int], sitk.Image], labels: list[str]) -> list[StoredVolume]:
    """A volume for each of the `labels`. `read` is given a volume's index when its voxels are needed."""
    return [StoredVolume(f"volume {index}", label, partial(read, index)) for index, label in enumerate(labels)]


class VoxelFile:
    """Reads any one of `shape[0]` arrays that lie one after another in a file, from byte `start`.

    If a gzip stream begins at `gzip_start`, `start` counts within what it holds. The stream is unpacked once, into a
    nameless temporary file, because gzip can go back only by starting again.
    """

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype, start: int, gzip_start: int | None) -> None:
        self._start, self._shape, self._dtype = start, shape[1:], dtype
        self._array_bytes = math.prod(self._shape) * dtype.itemsize
        self._file = path.open("rb") if gzip_start is None else tempfile.TemporaryFile()  # noqa: SIM115
        self._seeking = threading.Lock()
        weakref.finalize(self, self._file.close)
        if gzip_start is not None:
            with path.open("rb") as packed:
                packed.seek(gzip_start)
                self._unpack(packed, start + shape[0] * self._array_bytes)

    def read(self, index: int) -> np.ndarray:
        with self._seeking:
            self._file.seek(self._start + index * self._array_bytes)
            return read_array(self._file, self._shape, self._dtype)

    def _unpack(self, packed: BufferedIOBase, length: int) -> None:
        try:
            # The arrays before a cut can still be used. Asking for one byte too many makes gzip compare its checksum.
            with suppress(EOFError), gzip.open(packed) as stream:
                while chunk := stream.read1(min(_CHUNK_BYTES, length + 1 - self._file.tell())):
                    self._file.write(chunk)
            self._file.flush()
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(DAMAGED) from error
        except OSError as error:
            raise InputError(
                f"it could not be unpacked into {tempfile.gettempdir()} ({error.strerror}); "
                "make room there, or set TMPDIR to another folder"
            ) from error


def read_array(stream: BufferedIOBase, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The next values of `stream` as an array of that `shape` and `dtype`, in this machine's byte order."""
    values = np.empty(shape, dtype)
    buffer = values.reshape(-1).view(np.uint8).data
    # In chunks, or gzip would hold a second copy. `read1` never reads ahead, into a cut that spares these values.
    while len(buffer):
        if not (chunk := stream.read1(min(len(buffer), _CHUNK_BYTES))):
            raise InputError(DAMAGED)
        buffer[: len(chunk)] = chunk
        buffer = buffer[len(chunk) :]
    return values.astype(dtype.newbyteorder("="), copy=False)
