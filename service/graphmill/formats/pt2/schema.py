"""The parts of torch's export schema (major version 8) that we read. In a union, one field is set."""

from __future__ import annotations

from typing import Annotated

import msgspec

from graphmill.program.errors import InvalidModel

MAJOR_VERSION = 8
STRIDED = 7  # the layout of a dense tensor
BOOL = 12

Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

_DTYPES = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"), 1)),
    **dict(enumerate(("complex64", "complex128", "bool", "bfloat16"), 10)),
    **dict(enumerate(("uint16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"), 28)),
    **dict(enumerate(("float8_e8m0fnu", "uint32", "uint64"), 33)),
}


def dtype_named(code: int) -> str:
    if code not in _DTYPES:
        raise InvalidModel(f"unsupported dtype: {'complex32' if code == 9 else f'number {code} of the export schema'}")
    return _DTYPES[code]


class _Struct(msgspec.Struct, gc=False):
    pass


class Named(_Struct):
    name: str


class Device(_Struct):
    type: str
    index: int | None = None


class Hint(_Struct):
    as_int: int | None = None


class Expression(_Struct):
    expr_str: str
    hint: Hint | None = None


class Size(_Struct):
    as_int: Int64 | None = None
    as_expr: Expression | None = None

    @property
    def example(self) -> int | None:
        """Its value in the example that was exported. A size that depends on data has none."""
        return self.as_expr.hint.as_int if self.as_expr and self.as_expr.hint else self.as_int


class TensorMeta(_Struct):
    dtype: int
    sizes: Annotated[list[Size], msgspec.Meta(max_length=64)]
    strides: Annotated[list[Size], msgspec.Meta(max_length=64)]
    storage_offset: Size
    device: Device
    layout: int


class SymArgument(_Struct):
    as_name: str | None = None
    as_int: Int64 | None = None
    as_float: float | None = None
    as_bool: bool | None = None


SymArguments = Annotated[list[SymArgument], msgspec.Meta(max_length=10_000)]  # each may stand for a long formula


class OptionalTensor(_Struct):
    as_tensor: Named | None = None


class Complex(_Struct):
    real: float
    imag: float


class GraphArgument(_Struct):
    graph: Graph


class Argument(_Struct):
    as_none: bool | None = None
    as_tensor: Named | None = None
    as_tensors: list[Named] | None = None
    as_optional_tensor: OptionalTensor | None = None
    as_optional_tensors: list[OptionalTensor] | None = None
    as_int: Int64 | None = None
    as_ints: tuple[Int64, ...] | None = None
    as_float: float | None = None
    as_floats: tuple[float, ...] | None = None
    as_bool: bool | None = None
    as_bools: tuple[bool, ...] | None = None
    as_string: str | None = None
    as_complex: Complex | None = None
    as_sym_int: SymArgument | None = None
    as_sym_ints: SymArguments | None = None
    as_sym_float: SymArgument | None = None
    as_sym_floats: SymArguments | None = None
    as_sym_bool: SymArgument | None = None
    as_scalar_type: int | None = None
    as_memory_format: int | None = None
    as_layout: int | None = None
    as_device: Device | None = None
    as_graph: GraphArgument | None = None
    as_custom_obj: Named | None = None


class NamedArgument(_Struct):
    name: str
    arg: Argument


class Node(_Struct):
    target: str
    inputs: list[NamedArgument]
    outputs: list[Argument]
    name: str | None = None  # only from torch 2.10 on


class Graph(_Struct):
    inputs: list[Argument]
    outputs: list[Argument]
    nodes: list[Node]
    tensor_values: dict[str, TensorMeta]
    sym_int_values: dict[str, Size]


class Target(_Struct):
    """Names what an input holds, or what an output updates."""

    parameter_name: str = ""
    buffer_name: str = ""
    tensor_constant_name: str = ""
    custom_obj_name: str = ""

    @property
    def name(self) -> str:
        return self.parameter_name or self.buffer_name or self.tensor_constant_name or self.custom_obj_name


class Signature(_Struct):
    """Each entry has one key, its kind."""

    input_specs: list[Annotated[dict[str, Target], msgspec.Meta(min_length=1, max_length=1)]]
    output_specs: list[Annotated[dict[str, Target], msgspec.Meta(min_length=1, max_length=1)]]


class CallSignature(_Struct):
    in_spec: str
    out_spec: str
    forward_arg_names: list[str] | None = None


class ModuleCall(_Struct):
    fqn: str
    signature: CallSignature | None = None


class NamedTupleDef(_Struct):
    field_names: list[str]


class GraphModule(_Struct):
    graph: Graph
    signature: Signature
    module_call_graph: list[ModuleCall]
    treespec_namedtuple_fields: dict[str, NamedTupleDef] = {}


class Range(_Struct):
    min_val: Int64 | None
    max_val: Int64 | None


class Version(_Struct):
    major: int


class Versioned(_Struct):
    schema_version: Version


class ExportedProgram(_Struct):
    graph_module: GraphModule
    range_constraints: dict[str, Range]
    guards_code: list[str] = []


class Payload(_Struct):
    path_name: str
    use_pickle: bool
    tensor_meta: TensorMeta | None


class PayloadConfig(_Struct):
    config: dict[str, Payload]
