"""A plan as data in a folder: what was asked for, its guards, its nodes or library, and references to constants.

Constants are dense safetensors named by content, beside the plans of one model. Packed oneDNN tensors cannot be
saved, so a reference says how the worker packs its tensor.
"""

import hashlib
import math
import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import safetensors.torch
import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from graphmill.program.reports import BuiltTier
from graphmill.program.signature import TensorSpec

ORDER_FILE = "order.msgpack"
PLAN_FILE = "plan.msgpack"
FAILURE_FILE = "failure.txt"
CONSTANTS_FOLDER = "constants"

type Shapes = tuple[tuple[int, ...], ...]


class Order(msgspec.Struct, frozen=True):
    """What to build. Of the request that prompted it, only the sizes, datatypes and switches are here."""

    tier: BuiltTier
    device: str
    shapes: Shapes  # of each input, and then the values of each switch
    stack: int  # how many requests at once; 1 for a solo plan
    datatypes: tuple[str, ...] = ()  # of each input, if a request decides any

    @property
    def batched(self) -> bool:
        return self.stack > 1

    def typed(self, specs: Sequence[TensorSpec]) -> Sequence[TensorSpec]:
        pairs = zip(specs, self.datatypes or [spec.datatype for spec in specs], strict=True)
        return [msgspec.structs.replace(spec, datatype=datatype) for spec, datatype in pairs]

    @property
    def name(self) -> str:
        return f"{self.tier}-{hashlib.sha256(msgspec.msgpack.encode(self)).hexdigest()[:16]}"


class LinearPacking(msgspec.Struct, frozen=True, tag=True):
    def apply(self, weight: Tensor) -> Tensor:
        # Any number of rows gets this layout but a single one, and that runs faster on this than on its own.
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 32)
        return packed


class ConvPacking(msgspec.Struct, frozen=True, tag=True):
    padding: list[int]
    stride: list[int]
    dilation: list[int]
    groups: int
    input_shape: str  # for one request: a Python expression of `S`, the shapes of the plan's inputs

    def apply(self, weight: Tensor, input_shape: list[int]) -> Tensor:
        geometry = self.padding, self.stride, self.dilation, self.groups
        packed: Tensor = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, input_shape)
        return packed


Packing = LinearPacking | ConvPacking


def layout_of(packed: Tensor) -> bytes:
    return bytes(torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy())


class Constant(NamedTuple):
    value: Tensor
    packing: Packing | None


class ConstantRef(msgspec.Struct, frozen=True):
    file: str
    on_host: bool
    packing: Packing | None


class PlanDesc(msgspec.Struct, frozen=True):
    guards: str  # over the size of the stack, then every number in the order's shapes
    shapes: Shapes  # -1 where the guards allow many sizes
    constants: list[ConstantRef]
    results: int  # the outputs, and the fault flag if there is one
    computes: bool  # False if it only passes tensors on, which compiling cannot speed up
    tolerance: float  # how far rounding may take it from the interpreter
    nodes: bytes = b""  # of an optimized plan
    library: str = ""  # of a compiled one
    words: list[bytes] = []  # it takes and gives strings as positions in this list
    string_outputs: list[int] = []


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def save_constant(constant: Constant, plan_folder: Path) -> ConstantRef:
    """Straight from the tensor's memory, since it may be most of a large model."""
    partial = plan_folder / f"constant.{os.getpid()}.partial"
    safetensors.torch.save_file({"value": constant.value.cpu().contiguous()}, partial)
    path = plan_folder.parent / CONSTANTS_FOLDER / f"{_digest(partial)}.safetensors"
    if path.exists() and _digest(path) == path.stem:
        partial.unlink()
    else:
        path.parent.mkdir(exist_ok=True)
        partial.replace(path)
    return ConstantRef(path.name, constant.value.is_cpu, constant.packing)


def load_constant(reference: ConstantRef, plan_folder: Path) -> Tensor:
    path = plan_folder.parent / CONSTANTS_FOLDER / reference.file
    _check_content(path)
    return safetensors.torch.load_file(path)["value"]


def library_path(desc: PlanDesc, plan_folder: Path) -> Path:
    _check_content(path := plan_folder / desc.library)
    return path


def content_name(content: bytes, suffix: str) -> str:
    return hashlib.sha256(content).hexdigest() + suffix


def _check_content(path: Path) -> None:
    """The cache is not synced to disk, and a plan that was checked once is trusted after a restart."""
    if _digest(path) != path.stem:
        raise ValueError(f"the cached file {path.name} was damaged")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_NODE, _TORCH_NAME, _DEVICE, _COMPLEX = range(4)
_PYTHON_FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module, names in {
        operator: "getitem add sub mul floordiv truediv mod neg pow abs eq ne lt le gt ge and_ or_ xor lshift rshift",
        torch: "sym_min sym_max sym_float sym_int sym_not sym_ite sym_sum _sym_sqrt",
        math: "floor ceil trunc",
    }.items()
    for name in names.split()
}
_FUNCTION_NAMES = {function: name for name, function in _PYTHON_FUNCTIONS.items()}


def encode_nodes(module: GraphModule) -> bytes:
    numbers = {node: number for number, node in enumerate(module.graph.nodes)}

    def extension(value: Any) -> msgspec.msgpack.Ext:
        if isinstance(value, Node):
            return msgspec.msgpack.Ext(_NODE, b"%d" % numbers[value])
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format | torch.device):
            kind = _DEVICE if isinstance(value, torch.device) else _TORCH_NAME
            return msgspec.msgpack.Ext(kind, str(value).removeprefix("torch.").encode())
        if isinstance(value, complex):
            return msgspec.msgpack.Ext(_COMPLEX, repr(value).encode())
        raise NotImplementedError(f"a plan cannot hold a {type(value).__name__}")

    def name(node: Node) -> str:
        if node.op != "call_function":
            return node.op
        return str(node.target) if isinstance(node.target, torch._ops.OpOverload) else _FUNCTION_NAMES[node.target]

    return msgspec.msgpack.encode([(name(node), node.args, node.kwargs) for node in numbers], enc_hook=extension)


def decode_nodes(encoded: bytes) -> GraphModule:
    graph = torch.fx.Graph()
    nodes: list[Node] = []

    def resolve(value: Any) -> Any:
        if not isinstance(value, msgspec.msgpack.Ext):
            return value
        text = bytes(value.data).decode()
        if value.code == _NODE:
            return nodes[int(text)]
        if value.code == _COMPLEX:
            return complex(text)
        return torch.device(text) if value.code == _DEVICE else getattr(torch, text)

    for name, *given in msgspec.msgpack.decode(encoded):
        args, kwargs = torch.fx.node.map_aggregate(given, resolve)
        if name == "placeholder":
            nodes.append(graph.placeholder(f"given{len(nodes)}"))
        elif name == "output":
            graph.output(*args)
        else:
            target = _PYTHON_FUNCTIONS.get(name) or operator.attrgetter(name)(torch.ops)
            nodes.append(graph.call_function(target, tuple(args), kwargs))
    return GraphModule(torch.nn.Module(), graph)
