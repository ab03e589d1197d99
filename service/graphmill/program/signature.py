"""What a model takes and gives, and the check of a request against it."""

from collections.abc import Iterable, Sequence

import msgspec

from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.errors import InvalidRequest, did_you_mean
from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.tensors import RawTensor


class TensorSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    datatype: str  # the protocol's name, such as "FP32". Only in process, also one of `kinds`
    shape: tuple[int, ...] | None  # None when even the rank is unknown
    classes: tuple[str, ...] = ()  # what each index of the last axis stands for, if the model tells
    open_dtype: bool = False  # any other numeric datatype is taken too

    def check(self, tensor: RawTensor) -> None:
        is_taken = self.open_dtype and tensor.datatype in BY_PROTOCOL and tensor.datatype != "BYTES"
        if tensor.datatype != self.datatype and not is_taken:
            raise InvalidRequest(f"input {self.name!r}: expected datatype {self.datatype}, got {tensor.datatype}")
        self.check_shape(tensor.shape)

    def check_shape(self, shape: Sequence[int]) -> None:
        if self.shape is not None and not (
            len(shape) == len(self.shape)
            and all(wanted in (size, UNKNOWN_SIZE) for wanted, size in zip(self.shape, shape, strict=True))
        ):
            raise InvalidRequest(f"input {self.name!r}: expected shape {list(self.shape)}, got {list(shape)}")


class Signature(msgspec.Struct, frozen=True):
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    has_state: bool = False

    def order_inputs(self, tensors: Sequence[RawTensor]) -> list[RawTensor]:
        """Checks names, datatypes and shapes, and returns the tensors in the model's order."""
        names = [spec.name for spec in self.inputs]
        given: dict[str, RawTensor] = {}
        for tensor in tensors:
            if tensor.name not in names:
                raise InvalidRequest(unknown_name("input", tensor.name, names))
            if tensor.name in given:
                raise InvalidRequest(f"input {tensor.name!r} is given twice")
            given[tensor.name] = tensor
        for spec in self.inputs:
            if spec.name not in given:
                raise InvalidRequest(f"input {spec.name!r} is missing: expected {names}, got {list(given)}")
            spec.check(given[spec.name])
        return [given[name] for name in names]

    def output_positions(self, wanted: Sequence[str]) -> list[int]:
        names = [spec.name for spec in self.outputs]
        for name in wanted:
            if name not in names:
                raise InvalidRequest(unknown_name("output", name, names))
        return [names.index(name) for name in wanted]


def unknown_name(kind: str, name: str, names: list[str], others: Iterable[str] = ()) -> str:
    return f"unknown {kind} {name!r}{did_you_mean(name, [*names, *others])}: expected one of {names}"
