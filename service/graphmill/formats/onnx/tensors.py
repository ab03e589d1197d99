"""Decodes a model's tensors, and takes the large ones out of it so that the onnx library never copies them."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import AttributeProto, GraphProto, ModelProto, SparseTensorProto, TensorProto

from graphmill.formats.causes import cause_of
from graphmill.formats.onnx.parsing import IN_MODEL
from graphmill.formats.onnx.protos import dtype_name, nodes_within, subgraphs, text
from graphmill.formats.upload import Upload, content_of
from graphmill.program.descs import TensorAttr
from graphmill.program.errors import InvalidModel, TooLarge
from graphmill_client.wire.tensors import pack_strings

# Sparse tensors, and tensors that share a stretch of a file, take more room than the upload does.
MAX_GROWTH_BYTES = 4 << 30
MOST_ELEMENTS_KEPT = 64  # inference reads small tensors, and int64 ones
_NUMERIC_TYPES = set(onnx.helper.get_all_tensor_dtypes()) - {TensorProto.STRING}
# A file packs these densely. In an array each element has a byte.
_NARROW_BITS = {
    "int2": 2,
    "uint2": 2,
    "int4": 4,
    "uint4": 4,
    "float4_e2m1fn": 4,
    "float6_e2m3fn": 6,
    "float6_e3m2fn": 6,
}


def stored_tensors(model: ModelProto) -> list[TensorProto | SparseTensorProto]:
    graphs, attributes = [model.graph], [each for function in model.functions for each in function.attribute_proto]
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in nodes_within(nodes):
            graphs += subgraphs(node)
            attributes += node.attribute
    return [
        *(tensor for graph in graphs for tensor in graph.initializer),
        *(tensor for graph in graphs for tensor in graph.sparse_initializer),
        *(each.t for each in attributes if each.HasField("t")),
        *(each.sparse_tensor for each in attributes if each.HasField("sparse_tensor")),
    ]


def external_entries(tensor: TensorProto) -> dict[str, str]:
    is_external = tensor.data_location == TensorProto.EXTERNAL
    return {text(entry.key): text(entry.value) for entry in tensor.external_data} if is_external else {}


class Tensors:
    """The values of one model's tensors. A tensor that was taken out keeps its number in `external_data`."""

    def __init__(self, model: ModelProto, name: str, upload: Upload) -> None:
        self._name, self._upload = name, upload
        self._taken: dict[str, NDArray[Any]] = {}
        self._contents: dict[Path, memoryview] = {}
        self._used: Counter[Path] = Counter()
        self._room = MAX_GROWTH_BYTES
        for tensor in stored_tensors(model):
            if isinstance(tensor, SparseTensorProto):
                self._replace(tensor.values, self._densified(tensor))
            elif tensor.data_type in _NUMERIC_TYPES:
                self._replace(tensor, self._decoded(tensor))

    def value(self, tensor: TensorProto) -> NDArray[Any] | TensorAttr:
        """An array if it is numeric. An element type that we lack comes with no data, for the binder to refuse."""
        if tensor.data_type in _NUMERIC_TYPES:
            taken = self._taken.get(external_entries(tensor).get("taken", ""))
            return self._decoded(tensor) if taken is None else taken
        shape = _shape(tensor)
        if tensor.data_type == TensorProto.STRING and len(tensor.string_data) != math.prod(shape):
            raise _fault(tensor, f"expected {math.prod(shape)} strings, got {len(tensor.string_data)}")
        return TensorAttr(dtype_name(tensor.data_type), shape, pack_strings(list(tensor.string_data)))

    def literal(self, attribute: AttributeProto) -> TensorAttr:
        value = self.value(attribute.t if attribute.type == AttributeProto.TENSOR else attribute.sparse_tensor.values)
        return value if isinstance(value, TensorAttr) else TensorAttr(value.dtype.name, value.shape, value.tobytes())

    def _replace(self, tensor: TensorProto, array: NDArray[Any]) -> None:
        code = tensor.data_type
        for field in ("dims", "raw_data", "external_data", "data_location", onnx.helper.tensor_dtype_to_field(code)):
            tensor.ClearField(field)
        tensor.dims.extend(array.shape)
        is_small = array.size <= MOST_ELEMENTS_KEPT or (code == TensorProto.INT64 and array.nbytes <= 1 << 20)
        if is_small and array.dtype.name not in _NARROW_BITS:
            tensor.raw_data = array.tobytes()
        else:
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="taken", value=str(len(self._taken)))
            self._taken[str(len(self._taken))] = array

    def _decoded(self, tensor: TensorProto) -> NDArray[Any]:
        shape, dtype = _shape(tensor), onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        count, bits = math.prod(shape), _NARROW_BITS.get(dtype.name, 8 * dtype.itemsize)
        try:
            if tensor.data_location != TensorProto.EXTERNAL:
                array = onnx.numpy_helper.to_array(tensor)
            elif bits < 8:
                packed = bytes(self._external(tensor, (count * bits + 7) // 8, count, 1))
                array = onnx.numpy_helper.to_array(TensorProto(data_type=tensor.data_type, dims=shape, raw_data=packed))
            else:
                size = count * dtype.itemsize
                array = np.frombuffer(self._external(tensor, size, size, dtype.itemsize), dtype).reshape(shape)
        except ValueError as error:
            raise _fault(tensor, f"its data does not fill {dtype.name}{list(shape)}") from error
        if dtype == np.bool_:
            return np.asarray(array.view(np.uint8) != 0)  # kernels assume that a true byte is 1
        return array if array.flags.aligned else array.copy()

    def _external(self, tensor: TensorProto, size: int, unpacked_size: int, alignment: int) -> memoryview:
        entries = external_entries(tensor)
        if not (location := self._name if IN_MODEL in entries else entries.get("location")):
            raise _fault(tensor, "its data is external, but no file is named")
        path = self._upload.files[location if IN_MODEL in entries else self._upload.find(location, self._name)]
        if path not in self._contents:
            self._contents[path] = content_of(path)
        content, offset, length = self._contents[path], entries.get("offset", "0"), entries.get("length", "0")
        if not all(re.fullmatch("[0-9]{1,20}", each) for each in (offset, length)):
            raise _fault(tensor, f"expected whole numbers for its offset and length, got {offset!r} and {length!r}")
        if int(length) not in (0, size):
            raise _fault(tensor, f"its shape needs {size} bytes, but its external length is {length}")
        if (end := int(offset) + size) > len(content):
            cause = cause_of(content) or "may be cut short"
            raise _fault(tensor, f"it ends at byte {end} of {location!r}, which has {len(content)} bytes and {cause}")
        self._used[path] += size
        if self._used[path] > len(content):
            self._spend(unpacked_size)
        if int(offset) % alignment == 0:
            return content[int(offset) : end]
        with path.open("rb") as file:  # a copy from the mapping would bring its pages in as well
            file.seek(int(offset))
            return memoryview(file.read(size))

    def _densified(self, sparse: SparseTensorProto) -> NDArray[Any]:
        tensor = sparse.values
        if tensor.data_type not in _NUMERIC_TYPES or sparse.indices.data_type not in _NUMERIC_TYPES:
            raise _fault(tensor, f"a sparse tensor of {dtype_name(tensor.data_type)} is not supported")
        values, indices = self._decoded(tensor), self._decoded(sparse.indices)
        self._spend(abs(math.prod(sparse.dims)) * values.itemsize)
        try:
            dense = np.zeros(tuple(sparse.dims), values.dtype)
            # An index is either a position in the flattened tensor or a row of coordinates.
            coordinates, dims = (indices.T, dense.shape) if indices.ndim == 2 else (indices[None], (dense.size,))
            dense.reshape(-1)[np.ravel_multi_index(tuple(coordinates), dims)] = values
        except (ValueError, TypeError) as error:
            raise _fault(tensor, f"its sparse indices do not fit its values and shape {list(sparse.dims)}") from error
        return dense

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge(f"the model's tensors take over {MAX_GROWTH_BYTES >> 30} GiB more than its files do")


def make_dense(graph: GraphProto) -> None:
    """Lists sparse initializers with the others. `Tensors` has already made their values dense."""
    graph.initializer.extend(sparse.values for sparse in graph.sparse_initializer)
    del graph.sparse_initializer[:]


def _shape(tensor: TensorProto) -> tuple[int, ...]:
    if any(size < 0 for size in tensor.dims) or len(tensor.dims) > 64:
        raise _fault(tensor, f"expected a shape of at most 64 sizes, none negative, got {tensor.dims[:65]}")
    return tuple(tensor.dims)


def _fault(tensor: TensorProto, message: str) -> InvalidModel:
    return InvalidModel(f"tensor {text(tensor.name)!r}: {message}")
