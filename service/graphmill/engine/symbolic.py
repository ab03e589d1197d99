"""torch's symbolic sizes, fake tensors and tracer. These interfaces are experimental, so few modules use them.

A size of 1 is traced as a constant and any other as "2 or more", as torch's own compiler does, and the guards say so.
"""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import sympy
import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import LocalSource
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    FakeTensorMode,
)
from torch.export._trace import _ignore_backend_decomps
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy.printers import PythonPrinter

# It logs a traceback for each size that an op refuses.
logging.getLogger("torch._subclasses.fake_tensor").setLevel(logging.CRITICAL)

NEEDS_DATA = (DataDependentOutputException, DynamicOutputShapeException, symbolic_shapes.GuardOnDataDependentSymNode)
RECURRENT = tuple(getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"))


class Symbols:
    """The symbolic sizes of one plan, and everything that tracing and compiling assume about them."""

    def __init__(self) -> None:
        self.shape_env = symbolic_shapes.ShapeEnv(
            duck_shape=False, allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False
        )
        self.fake_mode = FakeTensorMode(shape_env=self.shape_env, allow_non_fake_inputs=True)
        self.count = 0

    def size(self, example: int) -> int:
        if example < 2:
            return example
        self.count += 1
        source = LocalSource(f"size{self.count}")
        symbol = self.shape_env.create_symbol(example, source, symbolic_shapes.DimDynamic.DYNAMIC)
        return cast(int, self.shape_env.create_symintnode(symbol, hint=example, source=source))

    def tensor(self, shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
        with self.fake_mode:
            return torch.empty(shape, dtype=dtype, device=device)

    def like(self, real: Tensor) -> Tensor:
        return cast(Tensor, self.fake_mode.from_tensor(real, static_shapes=True))

    def evaluate(self, op: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with faking(self.fake_mode), recurrent_ops_whole(), enable_python_dispatcher():
            return op(*args, **kwargs)

    def trace(self, function: Callable[..., Any], inputs: Sequence[Tensor], *, whole_ops: bool) -> torch.fx.GraphModule:
        """With `whole_ops`, composite ops such as matmul and reshape stay one node each."""
        with faking(self.fake_mode), recurrent_ops_whole() if whole_ops else contextlib.nullcontext():
            return make_fx(function, tracing_mode="symbolic", pre_dispatch=whole_ops, _allow_non_fake_inputs=True)(
                *inputs
            )

    def trace_transformed(self, function: Callable[..., Any], inputs: Sequence[Tensor]) -> torch.fx.GraphModule:
        """For vmap and gradients, which show only below autograd.

        Their rules write into copies, which a pass would take for the originals, so the writes are traced away.
        """
        traced = self.trace(function, inputs, whole_ops=False)
        targets = (node.target for node in traced.graph.nodes if isinstance(node.target, torch._ops.OpOverload))
        if any(op._schema.is_mutable for op in targets):
            return self.trace(torch.func.functionalize(traced), inputs, whole_ops=False)
        return traced

    def guards(self, sizes: Sequence[int]) -> str:
        """A Python expression that holds for the sizes that the plan is right for; size i is `L['t<i>']`."""
        sources = [LocalSource(f"t{at}") for at in range(len(sizes))]
        guards = self.shape_env.produce_guards(cast(Any, sizes), sources, ignore_static=False)
        # torch's own joining leaves out the brackets, so that one true `or` would overrule the other guards.
        return " and ".join(f"({guard})" for guard in guards)


@contextlib.contextmanager
def faking(mode: FakeTensorMode) -> Iterator[None]:
    # Choosing among CPU convolution libraries would guard on sizes that the answer does not depend on.
    with mode, torch.no_grad(), _ignore_backend_decomps():
        yield


@contextlib.contextmanager
def recurrent_ops_whole() -> Iterator[None]:
    """torch finds their shapes by unrolling them, which is slow and fixes the number of steps."""
    own = {op: op.py_kernels for op in RECURRENT}
    try:
        for op, kernels in own.items():
            op.py_kernels = dict.fromkeys(kernels, _recurrent_shapes)
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernels in own.items():
            op.py_kernels = kernels
            op._dispatch_cache.clear()


def _recurrent_shapes(x: Tensor, state: Tensor | list[Tensor], weights: list[Tensor], *options: Any) -> Any:
    *_, bidirectional, batch_first = options
    states = [state] if isinstance(state, Tensor) else state
    # The interpreter has accepted the example, so these guards are all that the sizes need.
    torch._check(x.shape[2] == weights[0].shape[1])
    for each in states:
        torch._check(each.shape[1] == x.shape[0 if batch_first else 1])
    lasts = [x.new_empty(int(each.shape[0]), each.shape[1], int(each.shape[2])) for each in states]
    return x.new_empty(*x.shape[:2], lasts[0].shape[2] * (1 + bidirectional)), *lasts


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Inside a trace: ops on real tensors really run."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def is_fake(value: object) -> bool:
    while isinstance(value, Tensor) and torch._C._functorch.is_gradtrackingtensor(value):
        value = torch._C._functorch.get_unwrapped(value)
    return isinstance(value, FakeTensor)


def is_symbolic(size: object) -> bool:
    return isinstance(size, torch.SymInt) and not symbolic_shapes.is_concrete_int(size)


def example_of(size: int) -> int:
    """Its value in the request that is being traced. Adds no guard."""
    return int(size.node.hint) if isinstance(size, torch.SymInt) else size


def formula_of(size: int) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def formula_text(sizes: Sequence[int], inputs: Iterable[Tensor]) -> str:
    """A Python expression for the list of `sizes`, in which `S` is the shapes of the inputs."""
    names = {
        formula_of(size): sympy.Symbol(f"S[{at}][{axis}]", integer=True, positive=True)
        for at, tensor in enumerate(inputs)
        for axis, size in enumerate(tensor.shape)
        if formula_of(size).is_Symbol
    }
    formulas = [
        formula_of(size if formula_of(size).free_symbols <= names.keys() else example_of(size)) for size in sizes
    ]
    return f"[{', '.join(PythonPrinter().doprint(formula.xreplace(names)) for formula in formulas)}]"


def same_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether they are equal for every request. Adds no guard."""
    return len(first) == len(second) and all(
        symbolic_shapes.statically_known_true(a == b) for a, b in zip(first, second, strict=True)
    )
