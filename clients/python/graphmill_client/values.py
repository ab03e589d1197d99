"""Ragged and sparse values, and their parts: the plain tensors that they travel as."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from graphmill_client.wire.findings import NO_FINDINGS, Findings
from graphmill_client.wire.tensors import RawTensor, WireError, from_array, to_array


class Ragged(np.ndarray[Any, np.dtype[Any]]):
    """Sequences of rows, end to end. It is the array of its rows, and what NumPy derives from it has no offsets.

    The first `offsets` bound runs of rows, and each next level runs of those.
    """

    offsets: tuple[NDArray[np.int64], ...] = ()

    def __new__(cls, values: ArrayLike, *offsets: ArrayLike) -> Self:
        ragged = as_array(values).view(cls)
        ragged.offsets = tuple(map(_whole_numbers, offsets))
        return ragged

    @classmethod
    def from_sequences(cls, sequences: Iterable[Any], dtype: DTypeLike | None = None, *, levels: int = 1) -> Self:
        """From a list of arrays of rows or, for each further level, a list of such lists."""
        items, offsets = list(sequences), list[list[int]]()
        for level in range(levels):
            items = [inner for item in items for inner in item] if level else items
            offsets.insert(0, [0, *itertools.accumulate(map(len, items))])
        arrays = [np.asarray(as_array(item), dtype) for item in items]
        # An empty list says nothing of its rows' shape or dtype.
        arrays = [array for array in arrays if len(array)] or arrays[:1] or [np.empty(0, dtype)]
        return cls(np.concatenate(arrays), *offsets)

    @property
    def values(self) -> NDArray[Any]:
        return self.view(np.ndarray)

    def sequences(self) -> list[Any]:
        """What `from_sequences` takes."""
        if not self.offsets:
            raise ValueError("an array that NumPy made from a Ragged has no offsets: use Ragged(array, *offsets)")
        items: Any = self.values
        for offsets in self.offsets:
            items = [items[start:end] for start, end in itertools.pairwise(offsets)]
        return list(items)

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __copy__(self) -> Self:
        return type(self)(self.values.copy(), *(each.copy() for each in self.offsets))

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values, *self.offsets)

    def __repr__(self) -> str:
        return f"Ragged({', '.join(map(repr, (self.values, *self.offsets)))})"


@dataclass(frozen=True, eq=False)
class Sparse:
    """With `indptr`, a CSR matrix whose `indices` are columns. Without, they are rows. Repeated entries add up."""

    values: NDArray[Any]
    indices: NDArray[np.int64]
    shape: tuple[int, ...]
    indptr: NDArray[np.int64] | None = None

    def to_dense(self) -> NDArray[Any]:
        values = as_array(self.values)
        rows = () if self.indptr is None else (np.repeat(np.arange(self.shape[0]), np.diff(self.indptr)),)
        np.add.at(dense := np.zeros(self.shape, values.dtype), (*rows, _whole_numbers(self.indices)), values)
        return dense


class Outputs(dict[str, Any]):
    """Arrays by name, one for each tensor of a reply. A ragged one is a `Ragged`.

    A sparse output `x` is there as its parts, and `outputs["x"]` puts them together as a `Sparse`.
    """

    version: int = 0  # of the model that answered
    findings: Findings = NO_FINDINGS

    @classmethod
    def of(cls, tensors: Iterable[RawTensor], findings: Findings = NO_FINDINGS, version: int = 0) -> Self:
        # Copied, since a tensor's memory may be read-only, unaligned, or a model's own weight.
        outputs = cls({tensor.name: to_array(tensor).copy() for tensor in tensors})
        outputs.findings, outputs.version = findings, version
        for name in [name.removesuffix(".lod") for name in outputs if name.endswith(".lod")]:
            if name in outputs:
                names = itertools.takewhile(outputs.__contains__, (offsets_name(name, at) for at in itertools.count()))
                offsets = [outputs[each] for each in names]
                if all(each.dtype == np.int64 and each.ndim == 1 for each in offsets):
                    outputs[name] = Ragged(outputs[name], *offsets)
        return outputs

    def __missing__(self, name: str) -> Sparse:
        values, indices, shape, indptr = (self.get(f"{name}.{part}") for part in SPARSE_PARTS)
        if values is None or indices is None or shape is None:
            raise KeyError(name)
        return Sparse(values, indices, tuple(shape.tolist()), indptr)


SPARSE_PARTS = ("values", "indices", "shape", "indptr")


def offsets_name(name: str, level: int) -> str:
    """The innermost level is 0."""
    return f"{name}.lod{level + 1 if level else ''}"


def flattened(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Each ragged or sparse value as its parts. A part that is also given under its own name is taken from there."""
    flat: dict[str, Any] = {}
    for name, value in inputs.items():
        flat[name] = value
        if type(value) is np.ndarray:
            continue
        if isinstance(value, Ragged):
            parts = {offsets_name(name, level): offsets for level, offsets in enumerate(value.offsets)}
        elif isinstance(value, Sparse) or hasattr(value, "tocsr"):
            parts = _sparse_parts(name, flat.pop(name))
        else:
            continue
        flat |= {part: array for part, array in parts.items() if part not in inputs}
    return flat


def tensors_of(inputs: Mapping[str, Any]) -> list[RawTensor]:
    """Raises `WireError`."""
    return [from_array(name, as_array(value)) for name, value in flattened(inputs).items()]


def as_array(value: Any) -> NDArray[Any]:
    """From what NumPy takes, or through DLPack from any device."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    value = value.detach() if hasattr(value, "detach") else value
    try:
        return np.from_dlpack(value, device=None if value.__dlpack_device__()[0] == 1 else "cpu")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        # NumPy's side of DLPack lacks bfloat16. Widening it loses nothing.
        if str(getattr(value, "dtype", "")).endswith("bfloat16") and hasattr(value, "float"):
            return as_array(value.float()).astype(ml_dtypes.bfloat16)
        if hasattr(value, "__array__"):
            return np.asarray(value)
        raise WireError(f"cannot read a {type(value).__name__} through DLPack: {error}") from error


def _sparse_parts(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Sparse):  # one of SciPy's
        value = value.tocsr()
        value = Sparse(value.data, value.indices, value.shape, value.indptr)
    numbers: Sequence[Any] = [value.indices, value.shape] + ([] if value.indptr is None else [value.indptr])
    parts = zip(SPARSE_PARTS, [value.values, *map(_whole_numbers, numbers)], strict=False)
    return {f"{name}.{part}": array for part, array in parts}


def _whole_numbers(numbers: Any) -> NDArray[np.int64]:
    if (array := as_array(numbers)).dtype.kind not in "iu" and array.size:
        raise WireError(f"expected whole numbers as offsets, indices and sizes, got {array.dtype}")
    return array.astype(np.int64, copy=False)
