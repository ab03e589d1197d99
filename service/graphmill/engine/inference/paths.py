"""One way through an op's function, on fake tensors whose unknown sizes are symbols with no value.

Where the function asks a question that the symbols do not answer, the path picks an answer, and another path picks the
other. Together the paths cover every size. Where it needs a number, as for `range`, the paths only try samples.

The torch interfaces here are experimental, like those in `engine/symbolic.py`.
"""

import contextlib
import functools
import logging
import math
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, cast

import sympy
import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import SLoc
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental import symbolic_shapes
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRangeError

from graphmill.engine.inference.vartypes import MOST_ENTRIES
from graphmill.engine.interpreter import HOST
from graphmill.engine.symbolic import faking, formula_of, recurrent_ops_whole, untraced
from graphmill.ops.checks import deferring_faults, expect
from graphmill.program.descs import UNKNOWN_SIZE

MOST_CALLS = 2000  # of torch's ops, on one path
MOST_SAMPLED_CALLS = 200  # after it took the largest samples
MOST_CHOICES = 32
MOST_VALUES_TRIED = 16  # of a number with a narrow range, such as an axis
SAMPLE_ROUNDS = 5

warnings.filterwarnings("ignore", "ComplexHalf support", UserWarning)  # such tensors stand for strings
logging.getLogger("torch.fx.experimental.sym_node").setLevel(logging.ERROR)  # it warns of a path that divides by zero

_ONE_AT_A_TIME = threading.RLock()  # faking sets flags of the whole process, and puts them back

aten = torch.ops.aten
# Their fake kernels take operands of any dtypes.
_ONE_DTYPE = {aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.mv, aten.dot, aten.convolution}


class Interruption(BaseException):
    """Ends a path. No op may take it for an error of its own."""


class Impossible(Interruption):
    """No request goes this way, or another path covers it."""


class TooLong(Interruption):
    pass


class Path:
    """Makes the choices in `script`, and then each first one."""

    def __init__(self, script: Sequence[int] = (), longest: int = 0, deadline: float = math.inf) -> None:
        self.script, self.longest, self.deadline = script, longest, deadline
        self.choices: list[tuple[int, int]] = []  # each with the number of its options
        self.calls = self.calls_unsampled = 0
        self.round: int | None = None  # which samples it took, if any
        self.samples = 0
        self.named: dict[int, Any] = {}  # the symbol of each named size

    def choose(self, options: int) -> int:
        if (at := len(self.choices)) == MOST_CHOICES:
            raise TooLong
        self.choices.append((self.script[at] if at < len(self.script) else 0, options))
        return self.choices[-1][0]

    def others(self) -> list[list[int]]:
        """The scripts that part from this path after its own script ends."""
        made = [choice for choice, _ in self.choices]
        return [
            [*made[:at], other] for at in range(len(self.script), len(made)) for other in range(1, self.choices[at][1])
        ]

    def sample[T](self, options: Sequence[T]) -> T:
        """One of `SAMPLE_ROUNDS` options. All samples of a path are of one round."""
        if self.round is None:
            self.round, self.calls_unsampled = self.choose(SAMPLE_ROUNDS), self.calls
        self.samples += 1
        return options[self.round]

    def sample_float(self) -> float:
        return self.sample((1.0, 0.0, 2.0, 0.5 / (1 + self.samples), 7.0 + self.samples))

    def count_call(self) -> None:
        self.calls += 1
        is_long = self.round == SAMPLE_ROUNDS - 1 and self.calls > self.calls_unsampled + MOST_SAMPLED_CALLS
        if is_long or self.calls > MOST_CALLS or time.thread_time() > self.deadline:
            raise TooLong

    @functools.cached_property
    def mode(self) -> "_Mode":
        mode: _Mode = _Mode(self)
        return mode

    def number(self) -> int:
        return cast(int, self.mode.sizes.create_unbacked_symint())

    def real_number(self) -> float:
        return cast(float, self.mode.sizes.create_unbacked_symfloat())

    def size(self, size: int) -> int:
        if size >= 0:
            return size
        if size == UNKNOWN_SIZE or size not in self.named:
            symbol = self.number()
            self.mode.sizes.constrain_symbol_range(formula_of(symbol), 0, int_oo)
            if size == UNKNOWN_SIZE:
                return symbol
            self.named[size] = symbol
        return cast(int, self.named[size])

    def name_of(self, size: int) -> int:
        """A size as types hold it."""
        if not isinstance(size, torch.SymInt):
            return size
        if (formula := formula_of(size)).is_Integer:
            return int(formula)
        # torch takes two sizes that broadcast to be equal, though one may be 1.
        names = [name for name, symbol in self.named.items() if formula_of(symbol) == formula]
        return names[0] if len(names) == 1 else UNKNOWN_SIZE

    def pinned(self) -> dict[int, int]:
        """The named sizes that have one value on this path."""
        return {name: size for name, symbol in self.named.items() if (size := self.name_of(symbol)) >= 0}

    def tensor(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        with untraced(), torch._C._DisableFuncTorch():
            return FakeTensor(self.mode, torch.empty(shape, dtype=dtype, device="meta"), HOST)

    def constant(self, entries: Sequence[Any], shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        with untraced(), torch._C._DisableFuncTorch():
            real = torch.tensor(entries, dtype=dtype).reshape(shape)
            return self.mode.fake_tensor_converter.from_real_tensor(self.mode, real, make_constant=True)

    @contextlib.contextmanager
    def faking(self) -> Iterator[None]:
        with _ONE_AT_A_TIME, faking(self.mode), recurrent_ops_whole(), enable_python_dispatcher(), deferring_faults([]):
            yield


class _Sizes(symbolic_shapes.ShapeEnv):
    def __init__(self, path: Path) -> None:
        super().__init__(duck_shape=False, should_record_events=False)
        self.path, self.answers = path, dict[sympy.Basic, sympy.Basic]()

    def evaluate_expr(self, formula: sympy.Basic, *args: Any, **kwargs: Any) -> sympy.Basic:  # type: ignore[override]
        if time.thread_time() > self.path.deadline:
            raise TooLong
        if formula not in self.answers:
            try:
                return super().evaluate_expr(formula, *args, **kwargs)
            except symbolic_shapes.GuardOnDataDependentSymNode:
                self.answers[formula] = self._answer(formula)
        return self.answers[formula]

    def guard_or_defer_runtime_assert(self, fact: Any, *args: Any, **kwargs: Any) -> bool:  # type: ignore[override]
        if isinstance(fact, sympy.Eq) and fact.lhs.is_integer and fact.rhs.is_integer:
            constant, rest = (fact.lhs - fact.rhs).as_coeff_Add()
            if rest != 0 and constant % rest.primitive()[0]:
                return False  # as in 3 * n == 8
        return super().guard_or_defer_runtime_assert(fact, *args, **kwargs)

    def _make_data_dependent_error(self, formula: sympy.Basic, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return symbolic_shapes.GuardOnDataDependentSymNode(formula)  # torch's own message is slow to make

    def _get_sloc(self, *args: Any, **kwargs: Any) -> Any:
        return SLoc(None, None)  # and so is its search of the stack

    def _answer(self, formula: sympy.Basic) -> sympy.Basic:
        path = self.path
        if not isinstance(formula, sympy.Expr):
            holds = not path.choose(2)
            self._assume(formula if holds else sympy.Not(formula))
            return sympy.true if holds else sympy.false
        if not formula.is_integer:
            return sympy.Float(path.sample_float())
        bounds = self.bound_sympy(self.simplify(formula))
        if bounds.upper - bounds.lower < MOST_VALUES_TRIED:
            value = bounds.lower + path.choose(int(bounds.upper - bounds.lower) + 1)
        else:
            sample = path.sample((1, 0, 2, 3 + path.samples, path.longest * (1 + path.samples)))
            value = sympy.Integer(min(sample + max(bounds.lower, 0), bounds.upper))
        self._assume(sympy.Eq(formula, value))
        return value

    def _assume(self, fact: sympy.Basic) -> None:
        try:
            is_possible = self.guard_or_defer_runtime_assert(fact, "")
        except ValueRangeError:
            is_possible = False
        if not is_possible:
            raise Impossible


class _Mode(FakeTensorMode):
    def __init__(self, path: Path) -> None:
        self.path, self.sizes = path, _Sizes(path)
        super().__init__(
            shape_env=self.sizes, allow_non_fake_inputs=True, allow_fallback_kernels=False, static_shapes=True
        )
        self.cache_enabled = False  # it would serve one path only

    def dispatch(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace != "prim":
            self.path.count_call()
        if func.overloadpacket in (aten.squeeze, aten.squeeze_copy):
            shape, axes = args[0].shape, args[1] if len(args) > 1 else range(args[0].ndim)
            for axis in [axes] if isinstance(axes, int) else axes:
                bool(shape and shape[axis] == 1)  # torch would take an unknown size to be another
        elif func.overloadpacket in _ONE_DTYPE:
            first, *others = (str(each.dtype).removeprefix("torch.") for each in args if isinstance(each, Tensor))
            expect(set(others) <= {first}, "operands of one dtype", " and ".join([first, *others]))
        return super().dispatch(func, types, args, kwargs or {})

    def may_turn_const(self, t: Tensor) -> bool:
        """An op may read a small constant, such as a list of scales, after it has cast or sliced it."""
        return super().may_turn_const(t) or (type(t) is Tensor and t.is_cpu and t.numel() <= MOST_ENTRIES)


def is_known_size(number: int) -> bool:
    """Whether it cannot be negative."""
    return symbolic_shapes.statically_known_true(number >= 0)
