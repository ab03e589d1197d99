"""A model's weights as one file of raw tensors, which every process that runs the model maps and so shares."""

import mmap
import shutil
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmill.ops.values import NUMPY_DTYPES, TORCH_DTYPES, Value, from_numpy

WEIGHTS_FILE = "weights.bin"
ALIGNMENT = 64
MAPPED_FROM_BYTES = 1 << 20  # a mapping holds a descriptor, and a worker may have thousands of small models

Layout = tuple[str, str, tuple[int, ...], int]  # a weight's name, dtype, shape and offset

_mappings: weakref.WeakValueDictionary[Path, mmap.mmap] = weakref.WeakValueDictionary()


def save_weights(weights: dict[str, NDArray[Any]], folder: Path) -> list[Layout]:
    """The arrays are contiguous."""
    layouts = []
    with (folder / WEIGHTS_FILE).open("wb") as file:
        for name, array in weights.items():
            file.write(bytes(-file.tell() % ALIGNMENT))
            layouts.append((name, array.dtype.name, array.shape, file.tell()))
            file.write(array.reshape(-1).view(np.uint8).data)
    return layouts


def share_weights(source: Path, target: Path) -> None:
    """A hard link takes no space or memory, and outlasts its source."""
    try:
        target.hardlink_to(source)
    except OSError:  # the file system has none
        shutil.copyfile(source, target)


def open_weights(layouts: list[Layout], path: Path) -> dict[str, Value]:
    content: mmap.mmap | bytearray
    with path.open("rb") as file:
        if path.stat().st_size < MAPPED_FROM_BYTES:
            content = bytearray(file.read())
        else:
            content = _mappings[path] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return {
        name: from_numpy(np.ndarray(shape, NUMPY_DTYPES[TORCH_DTYPES[dtype]], content, offset))
        for name, dtype, shape, offset in layouts
    }


def release_weights(folder: Path) -> None:
    """Hands their pages back to the kernel's file cache, from where the next use brings them in again."""
    for path in folder.glob("*.bin"):
        if (mapping := _mappings.get(path)) is not None:
            mapping.madvise(mmap.MADV_DONTNEED)
