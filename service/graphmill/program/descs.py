"""A program: blocks that own their variables and ops. Every format is read into these, and nothing changes them."""

from __future__ import annotations

import hashlib
from typing import Any, Literal, NamedTuple

import msgspec
from numpy.typing import NDArray

UNKNOWN_SIZE = -1

Role = Literal["input", "parameter", "state", "temporary"]
Kind = Literal["tensor", "ragged", "array", "csr", "row_sparse"]


class BlockRef(msgspec.Struct, frozen=True, tag=True):
    """An attribute that is a sub-block, by its position in the program."""

    block: int


class TensorAttr(msgspec.Struct, frozen=True, tag=True):
    """An attribute that is a small tensor, in the protocol's raw layout."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


Scalar = bool | int | float | str
Attribute = Scalar | tuple[Scalar, ...] | BlockRef | TensorAttr


def first_shape(shape: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """State with an unknown size starts empty."""
    return shape and tuple(0 if size == UNKNOWN_SIZE else size for size in shape)


class VarDesc(msgspec.Struct, frozen=True):
    """A declared variable. Temporaries need no declaration."""

    name: str
    dtype: str | None = None  # NumPy's name, or "string"
    shape: tuple[int, ...] | None = None  # None when even the rank is unknown
    role: Role = "temporary"
    data: bytes | None = None  # a parameter's value or a state's first one, raw, unless it is among the weights
    next: str = ""  # for state: the variable whose value it has in the next request of a sequence
    classes: tuple[str, ...] = ()  # for an output: what each index of its last axis stands for
    kind: Kind = "tensor"  # `dtype` and `shape` are those of a ragged tensor's rows, or of an array's elements
    levels: int = 0  # of a ragged tensor's offsets
    hints: dict[str, Scalar] = {}  # annotations, which never change a result
    open_dtype: bool = False  # for an input whose file stores no type: `dtype` is the usual one, and a request decides
    weight: str = ""  # for a stored variable of a called model: its name among the weights

    @property
    def literal(self) -> TensorAttr:
        return TensorAttr(
            self.dtype or "", (self.shape if self.data else first_shape(self.shape)) or (), self.data or b""
        )


class OpDesc(msgspec.Struct, frozen=True):
    """One use of an op. An empty variable name leaves an optional input or output out."""

    type: str  # bare for a core op, otherwise "dialect.name"
    inputs: tuple[str, ...] | dict[str, str | tuple[str, ...]] = ()
    outputs: tuple[str, ...] = ()
    attrs: dict[str, Attribute] = {}
    name: str = ""
    output_slots: tuple[str, ...] = ()  # where outputs go by name: the slot of each
    hints: dict[str, Scalar] = {}  # for a runtime, or annotations. They never change a result
    after: tuple[str, ...] = ()  # the names of ops in its block that must run first
    rebinds: bool = False  # its outputs may hide earlier variables. No written program can say so


class Block(msgspec.Struct, frozen=True):
    """Ops in the order that they run. They also see the variables of the blocks around them."""

    vars: tuple[VarDesc, ...] = ()
    ops: tuple[OpDesc, ...] = ()
    # What the op that owns a sub-block passes in and takes out. The first block uses the program's.
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # A named block is an op of that type. It sees no variables around it, and any number of ops may use it.
    name: str = ""
    opsets: dict[str, int] | None = None  # for it and the blocks in it, in place of the program's


class Program(msgspec.Struct, frozen=True):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    blocks: tuple[Block, ...]
    opsets: dict[str, int] = {}  # by dialect; one that is left out means its latest version

    def content_hash(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self, order="deterministic")).hexdigest()


class Model(NamedTuple):
    """What a reader makes of an upload."""

    format: str
    program: Program
    weights: dict[str, NDArray[Any]]  # numeric parameters of the first block, by name
