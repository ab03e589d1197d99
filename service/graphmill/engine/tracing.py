"""Runs a program on fake tensors, so that torch records it as one ATen graph.

Sizes flow through a program as small integer tensors (Shape, Gather, Concat, Reshape). The tracer follows their
entries beside the trace, so those chains vanish from the graph and ops get symbolic sizes. Parameters stay real
tensors, and an op that sees nothing else runs at once.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from graphmill.engine.bound import Step
from graphmill.engine.interpreter import HOST, MAX_HOST_ELEMENTS, Interpreter, Run
from graphmill.engine.moving import move_objects
from graphmill.engine.structured import as_plain
from graphmill.engine.symbolic import NEEDS_DATA, Symbols, example_of, is_fake, is_symbolic, untraced
from graphmill.engine.unchecked import guard_sizes
from graphmill.ops.checks import deferring_faults
from graphmill.ops.coded import Coded, Vocabulary, coding_strings, encode
from graphmill.ops.fusing import fusing
from graphmill.ops.values import TORCH_DTYPES, Value
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.signature import TensorSpec
from graphmill_client.wire.datatypes import BY_PROTOCOL

MAX_STEPS = 20_000  # loops are unrolled
DEPENDS_ON_DATA = "a size or a branch depends on the request's data"
OPTION = re.compile(r"[A-Za-z_,.> -]*")  # the name of a mode, or an einsum equation
SIZE_DTYPES = (torch.int64, torch.int32, torch.bool)


class Untraceable(Exception):
    """The program does something that one graph cannot hold."""


@dataclass(frozen=True)
class Derived:
    """A fake tensor that only sizes and constants decide."""

    tensor: Tensor  # held so that its id stays its own
    example: Callable[[], Tensor]  # its real value in the request that is being traced
    sizes: dict[int, int]  # the symbolic sizes that it comes from, by id
    entries: NDArray[np.object_] | None = None  # its elements in terms of them, where the ops' rules could follow


def fake_inputs(
    symbols: Symbols, specs: Sequence[TensorSpec], shapes: Sequence[Sequence[int]], device: torch.device
) -> list[Tensor]:
    """Each size that the signature leaves open is a symbol, with the given size as its example. Strings are codes."""
    tensors = []
    for spec, shape in zip(specs, shapes, strict=True):
        declared = spec.shape or (UNKNOWN_SIZE,) * len(shape)
        sizes = [symbols.size(size) if wanted < 0 else size for size, wanted in zip(shape, declared, strict=True)]
        dtype = torch.int64 if spec.datatype == "BYTES" else TORCH_DTYPES[BY_PROTOCOL[spec.datatype].name]
        tensors.append(symbols.tensor(sizes, dtype, device))
    return tensors


def _run(interpreter: Interpreter, inputs: Sequence[Tensor], vocabulary: Vocabulary) -> list[Tensor]:
    bound = interpreter.bound
    strings = {var.name for var in bound.program.blocks[0].vars if var.dtype == "string"}
    given: list[Any] = [
        Coded(tensor, from_request=True) if bound.names[register] in strings else tensor
        for register, tensor in zip(bound.main.inputs, inputs, strict=True)
    ]
    with coding_strings(vocabulary):
        outputs: list[Any] = list(map(as_plain, TracingRun(interpreter).block(bound.main, given)))
        for position, output in enumerate(outputs):
            output = encode(output, interpreter.device) if isinstance(output, np.ndarray) else output
            if isinstance(output, Coded) and not output.from_request:
                outputs[position] = output.codes
                vocabulary.outputs.append(position)
            elif not isinstance(output, Tensor):
                raise Untraceable("an output is not a numeric tensor, nor strings that the model holds")
    return outputs


def trace_program(
    interpreter: Interpreter,
    symbols: Symbols,
    inputs: Sequence[Tensor],
    known: dict[int, Tensor],
    vocabulary: Vocabulary,
) -> torch.fx.GraphModule:
    """The graph returns the program's outputs and then, if any op checks data, a flag that a check failed.

    It does not read the inputs whose values are `known`, by position.
    """

    def run(*tensors: Tensor) -> tuple[Tensor, ...]:
        faults: list[Tensor] = []
        with deferring_faults(faults):
            results = _run(interpreter, [known.get(at, each) for at, each in enumerate(tensors)], vocabulary)
        if faults:
            results.append(functools.reduce(torch.logical_or, (fault.to(interpreter.device) for fault in faults)))
        return tuple(result.to(interpreter.device) for result in results)

    differentiates = interpreter.bound.main.differentiates
    traced = symbols.trace_transformed(run, inputs) if differentiates else symbols.trace(run, inputs, whole_ops=True)
    for node in traced.graph.nodes:
        if isinstance(node.target, torch._ops.OpOverload):
            refuse_unsafe(node.target, node.args, node.kwargs)
            guard_sizes(node, symbols)
    return traced


def refuse_unsafe(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Passes merge, move and drop nodes freely, a plan is checked by its answer, and arguments become source code."""
    if any(isinstance(each, str) and not OPTION.fullmatch(each) for each in tree_leaves((args, kwargs))):
        raise Untraceable(f"{op} takes free text")
    if op._schema.is_mutable and op is not torch.ops.aten.detach_.default:
        raise Untraceable(f"{op} writes into its argument")
    if torch.Tag.nondeterministic_seeded in op.tags:
        given = {each.name: each.default_value for each in op._schema.arguments}
        given |= dict(zip(given, args, strict=False)) | kwargs
        if given.get("dropout_p", given.get("train", True)):
            raise Untraceable("it draws random numbers")


class TracingRun(Run):
    def __init__(self, interpreter: Interpreter) -> None:
        super().__init__(interpreter.bound, interpreter.registers.copy(), interpreter.device, math.inf)
        self.derived: dict[int, Derived] = {}
        self.steps_left = MAX_STEPS

    def apply(self, step: Step, arguments: list[Any]) -> Any:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Untraceable(f"it takes more than {MAX_STEPS} steps")
        leaves = tree_leaves(arguments)
        fakes = [leaf for leaf in leaves if is_fake(leaf)]
        moves_strings = bool(step.moved) and isinstance(arguments[step.moved[0]], np.ndarray)
        varies = bool(fakes) or any(isinstance(leaf, torch.SymInt) for leaf in leaves)
        if any(isinstance(leaf, Coded) for leaf in leaves) or (moves_strings and varies):
            return self.apply_to_strings(step, arguments)
        if step.bodies or step.op.random or step.op.gives_sizes or any(id(fake) not in self.derived for fake in fakes):
            return self.apply_to_data(step, arguments)
        sizes: dict[int, Any] = {id(leaf): leaf for leaf in leaves if isinstance(leaf, torch.SymInt)}
        if not fakes and not sizes:
            with for_real():
                return super().apply(step, arguments)

        example = functools.cache(functools.partial(self.apply_to_examples, step, arguments.copy()))
        if not sizes and (followed := self.follow(step, arguments, example)) is not None:
            return followed
        for fake in fakes:
            sizes |= self.derived[id(fake)].sizes
        result = self.apply_to_data(step, arguments)
        for position, tensor in enumerate(tree_leaves(result)):
            if is_fake(tensor) and id(tensor) not in self.derived:
                self.derived[id(tensor)] = Derived(tensor, functools.partial(_leaf, example, position), sizes)
        return result

    def apply_to_data(self, step: Step, arguments: list[Any]) -> Any:
        try:
            return super().apply(step, arguments)
        except NEEDS_DATA as error:
            raise Untraceable(DEPENDS_ON_DATA) from error

    def apply_to_strings(self, step: Step, arguments: list[Any]) -> Any:
        """An op that only moves or measures strings gets their codes."""
        feeds = [feed for feed in step.feeds if isinstance(arguments[feed.position], Coded | np.ndarray)]
        if all(Coded in feed.slot.value_types for feed in feeds):
            return self.apply_to_data(step, arguments)
        if [feed.position for feed in feeds] != step.moved and not step.op.gives_sizes:
            raise Untraceable("it computes on strings")
        from_request = False
        for feed in feeds:
            given = arguments[feed.position]
            coded = given if isinstance(given, Coded) else encode(given, self.device)
            arguments[feed.position], from_request = coded.codes, from_request or coded.from_request
        result = self.apply_to_data(step, arguments)
        return result if step.op.gives_sizes else tree_map(lambda codes: Coded(codes, from_request), result)

    def apply_to_examples(self, step: Step, arguments: list[Any]) -> Any:
        def real(leaf: Any) -> Any:
            if is_fake(leaf):
                return self.derived[id(leaf)].example()
            return leaf.cpu() if isinstance(leaf, Tensor) else example_of(leaf)

        with for_real():
            return self.call(step, tree_map(real, arguments), HOST)

    def follow(self, step: Step, arguments: list[Any], example: Callable[[], Any]) -> Any:
        """The op's result with its entries still symbolic, or None if no rule gives them."""
        op, with_entries = step.op, arguments.copy()
        fed = []
        for feed in step.feeds:
            given = arguments[feed.position]
            if feed.slot.plain_type is float and isinstance(given, Tensor) and not is_fake(given):
                with_entries[feed.position] = self.elements(given)[0] if given.numel() == 1 else given  # a setting
            elif feed.slot.value_types:
                fed.append(feed)
        followed = [feed.position for feed in fed if op.on_sizes or feed.slot.name in op.moves]
        for position in followed:
            with_entries[position] = tree_map(self.entries, arguments[position])
        is_lost = any(each is None for at in followed for each in tree_leaves(with_entries[at]))
        if not followed or is_lost or any(map(is_fake, tree_leaves(with_entries))):
            return None
        real = example()
        if not all(isinstance(each, Tensor) and _holds_sizes(each) for each in tree_leaves(real)):
            return None
        if op.on_sizes:
            entries = np.empty(real.shape, object)
            for index in np.ndindex(real.shape):
                at_index = with_entries.copy()
                for position in followed:
                    at_index[position] = np.broadcast_to(with_entries[position], real.shape)[index]
                entry = op.on_sizes(*at_index, **step.keywords)
                entries[index] = bool(entry) if real.dtype == torch.bool or isinstance(entry, torch.SymBool) else entry
                if is_symbolic(entry):
                    # Leaves guards: the tensor's integers wrap around, and symbolic ones do not.
                    limits = torch.iinfo(real.dtype)
                    if not limits.min <= entry <= limits.max:
                        return None
        else:
            with for_real():
                entries = move_objects(functools.partial(self.call, step, device=HOST), with_entries, followed, 0)
        pairs = zip(tree_leaves(entries), tree_leaves(real), strict=True)
        agrees = all([example_of(each) for each in ours.flat] == self.elements(theirs) for ours, theirs in pairs)
        return tree_map(self.from_entries, entries, real) if agrees else None

    def entries(self, value: Value) -> NDArray[np.object_] | None:
        if is_fake(value):
            return self.derived[id(value)].entries
        if not isinstance(value, Tensor) or not _holds_sizes(value):
            return None
        return _object_array(self.elements(value), value.shape)

    def from_entries(self, entries: NDArray[np.object_], real: Tensor) -> Tensor:
        sizes = {id(entry): entry for entry in entries.flat if is_symbolic(entry)}
        if not sizes:
            return real
        scalars = [torch.scalar_tensor(entry, dtype=real.dtype, device=self.device) for entry in entries.flat]
        tensor = torch.stack(scalars).reshape(entries.shape) if entries.ndim else scalars[0]
        self.derived[id(tensor)] = Derived(tensor, lambda: real, sizes, entries)
        return tensor

    def from_sizes(self, sizes: int | list[int], dtype: torch.dtype) -> Tensor:
        with for_real():
            real = torch.tensor(tree_map(example_of, sizes if isinstance(sizes, torch.SymInt | int) else list(sizes)))
            real = real.to(dtype)
        return self.from_entries(_object_array(list(sizes) if real.ndim else [sizes], real.shape), real)  # type: ignore[arg-type]

    def elements(self, tensor: Tensor) -> list[Any]:
        if is_fake(tensor):
            if (derived := self.derived.get(id(tensor))) is None:
                raise Untraceable(DEPENDS_ON_DATA)
            if derived.entries is not None:
                return [entry if is_symbolic(entry) else example_of(entry) for entry in derived.entries.flat]
            for size in derived.sizes.values():
                int(size)  # guards the plan to this very size
            tensor = derived.example()
        with for_real():
            return super().elements(tensor)


@contextmanager
def for_real() -> Iterator[None]:
    with untraced(), deferring_faults(None), coding_strings(None), fusing(False):
        yield


def _holds_sizes(tensor: Tensor) -> bool:
    # Floats are left out: Python's doubles would round otherwise than the program's, at sizes that nobody checked.
    return tensor.dtype in SIZE_DTYPES and tensor.numel() <= MAX_HOST_ELEMENTS


def _object_array(elements: list[Any], shape: Sequence[int]) -> NDArray[np.object_]:
    return np.fromiter(elements, object, len(elements)).reshape(shape)


def _leaf(example: Callable[[], Any], position: int) -> Tensor:
    leaf: Tensor = tree_leaves(example())[position]
    return leaf
