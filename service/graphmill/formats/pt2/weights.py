"""Parameters, buffers and constants. Each is a strided window on an entry of raw bytes, which several may share."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from graphmill.formats.causes import OLD_PT2
from graphmill.formats.pt2.archive import Archive
from graphmill.formats.pt2.schema import STRIDED, Payload, PayloadConfig, dtype_named
from graphmill.program.errors import InvalidModel, TooLarge

MAX_GROWTH_BYTES = 2 << 30  # weights become dense, so those that repeat elements take more than is stored


class Window(NamedTuple):
    entry: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        return np.dtype(getattr(ml_dtypes, self.dtype, self.dtype))

    @property
    def dense_bytes(self) -> int:
        return math.prod(self.shape) * self.numpy_dtype.itemsize

    @property
    def span(self) -> range:
        """The bytes from its first element to its last."""
        if 0 in self.shape:
            return range(0)
        last = self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return range(self.offset * self.numpy_dtype.itemsize, (last + 1) * self.numpy_dtype.itemsize)


def overlapping(windows: dict[str, Window]) -> Iterator[list[str]]:
    """Pairs of windows that overlap. Each that overlaps any other is in one of them."""
    furthest: dict[str, tuple[int, str]] = {}  # by entry
    for name, window in sorted(windows.items(), key=lambda each: each[1].span.start):
        span, (stop, earlier) = window.span, furthest.get(window.entry, (0, ""))
        if span and span.start < stop:
            yield [earlier, name]
        furthest[window.entry] = max((stop, earlier), (span.stop, name))


class Weights:
    def __init__(self, archive: Archive, model: str) -> None:
        self._archive = archive
        if f"data/weights/{model}.pt" in archive.entries:
            raise InvalidModel(f"{archive.name!r} {OLD_PT2}")
        if "byteorder" in archive.entries and bytes(archive.read("byteorder")) != b"little":
            raise InvalidModel(f"{archive.name!r} was saved on a big-endian machine, which is not supported")
        self._payloads: dict[str, tuple[str, Payload]] = {}
        for kind in ("constants", "weights"):
            listed = archive.decode(f"data/{kind}/{model}_{kind}_config.json", PayloadConfig).config
            self._payloads |= {name: (f"data/{kind}/{each.path_name}", each) for name, each in listed.items()}

    def window(self, name: str) -> Window:
        """Raises `InvalidModel` if it cannot be read as data."""
        if name not in self._payloads:
            raise InvalidModel(f"the weight {name!r} is not in the archive")
        entry, payload = self._payloads[name]
        if payload.use_pickle or (meta := payload.tensor_meta) is None:
            raise InvalidModel(
                f"{name!r} is stored as a pickle, which can run code and is never loaded. If it is a tensor subclass, "
                "such as a quantized weight, save `program.run_decompositions()`, which has plain tensors in its place"
            )
        if meta.layout != STRIDED:
            raise InvalidModel(f"the weight {name!r} is sparse or opaque: make it dense before the export")
        given = [each.as_int for each in (*meta.sizes, *meta.strides, meta.storage_offset)]
        numbers = tuple(each for each in given if each is not None and each >= 0)
        rank = len(meta.sizes)
        if len(numbers) != len(given) or len(meta.strides) != rank:
            raise InvalidModel(f"the weight {name!r} has impossible sizes, strides or offset: {given}")
        window = Window(entry, dtype_named(meta.dtype), numbers[:rank], numbers[rank:-1], numbers[-1])
        if window.span.stop > (stored := self._archive.size(entry)):
            hint = ": it was exported as a fake or meta tensor" * (not stored)
            raise InvalidModel(
                f"the weight {name!r} needs {window.span.stop} bytes, but the archive has {stored}{hint}"
            )
        return window

    def load(self, windows: dict[str, Window]) -> dict[str, NDArray[Any]]:
        """Views of the archive. Only a weight that is misaligned, or of bools, is copied here."""
        stored = sum(map(self._archive.size, {window.entry for window in windows.values()}))
        if (dense := sum(window.dense_bytes for window in windows.values())) > stored + MAX_GROWTH_BYTES:
            raise TooLarge(f"the weights repeat {stored} stored bytes to fill {dense}: at most {MAX_GROWTH_BYTES} more")
        read = functools.cache(self._archive.read)
        return {name: _array(name, window, read(window.entry)) for name, window in windows.items()}


def _array(name: str, window: Window, content: memoryview) -> NDArray[Any]:
    dtype = np.dtype(np.uint8) if window.dtype == "bool" else window.numpy_dtype
    try:
        if not window.span:
            return np.zeros(window.shape, window.numpy_dtype)
        # An axis of one element may have any stride.
        strides = [
            stride * dtype.itemsize * (size > 1) for size, stride in zip(window.shape, window.strides, strict=True)
        ]
        array = np.ndarray(window.shape, dtype, content, window.span.start, strides)
    except ValueError as error:
        raise InvalidModel(f"the weight {name!r} has impossible sizes: {error}") from error
    if window.dtype == "bool":
        return np.asarray(array != 0)  # kernels assume 0 or 1
    return np.require(array, requirements="A")
