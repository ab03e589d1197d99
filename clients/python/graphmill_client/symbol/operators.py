"""Python's operators on symbols: core ops, or MXNet's own between its classic symbols."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphmill_client.symbol.building import build
from graphmill_client.symbol.graph import Graph, single
from graphmill_client.symbol.mxnet_rules import is_classic

if TYPE_CHECKING:
    from graphmill_client.symbol.symbols import Symbol

type Binary = Callable[[Any, Any], "Symbol"]


def _is_mxnet(*operands: Any) -> bool:
    return all(is_classic(single(each, "an operand").node) for each in operands if isinstance(each, Graph))


def _binary(core: str, pair: str = "", scalar: str = "", *, reflected: bool = False) -> Binary:
    """`pair` and `scalar` are MXNet's ops for another symbol and for a number."""

    def operator(self: "Operators", other: Any) -> Any:
        if not isinstance(other, Graph | int | float | str | np.ndarray | np.generic):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        if pair and _is_mxnet(self, other):
            if isinstance(other, Graph):
                return self._of(build(f"mxnet.{pair}", operands, {}))
            if isinstance(other, int | float | np.number):
                number = int(other) if isinstance(other, bool) else other
                return self._of(build(f"mxnet.{scalar}", (self,), {"scalar": number}))
        return self._of(build(core, operands, {}))

    return operator


class Operators(Graph):
    __slots__ = ()
    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    @classmethod
    def _of(cls, graph: Graph) -> Self:
        return cls(graph._heads, graph._kept)

    __add__ = _binary("add", "_Plus", "_PlusScalar")
    __radd__ = _binary("add", "_Plus", "_PlusScalar", reflected=True)
    __sub__ = _binary("sub", "_Minus", "_MinusScalar")
    __rsub__ = _binary("sub", "_Minus", "_RMinusScalar", reflected=True)
    __mul__ = _binary("mul", "_Mul", "_MulScalar")
    __rmul__ = _binary("mul", "_Mul", "_MulScalar", reflected=True)
    __truediv__ = _binary("div", "_Div", "_DivScalar")
    __rtruediv__ = _binary("div", "_Div", "_RDivScalar", reflected=True)
    __floordiv__ = _binary("floor_div")
    __rfloordiv__ = _binary("floor_div", reflected=True)
    __mod__ = _binary("mod", "_Mod", "_ModScalar")
    __rmod__ = _binary("mod", "_Mod", "_RModScalar", reflected=True)
    __pow__ = _binary("pow", "_Power", "_PowerScalar")
    __rpow__ = _binary("pow", "_Power", "_RPowerScalar", reflected=True)
    __matmul__ = _binary("matmul")
    __rmatmul__ = _binary("matmul", reflected=True)
    __and__ = _binary("bitwise_and")
    __rand__ = _binary("bitwise_and", reflected=True)
    __or__ = _binary("bitwise_or")
    __ror__ = _binary("bitwise_or", reflected=True)
    __xor__ = _binary("bitwise_xor")
    __rxor__ = _binary("bitwise_xor", reflected=True)
    __lt__ = _binary("less", "_lesser", "_lesser_scalar")
    __le__ = _binary("less_equal", "_lesser_equal", "_lesser_equal_scalar")
    __gt__ = _binary("greater", "_greater", "_greater_scalar")
    __ge__ = _binary("greater_equal", "_greater_equal", "_greater_equal_scalar")
    __eq__ = _binary("equal", "_equal", "_equal_scalar")  # type: ignore[assignment]
    __ne__ = _binary("not_equal", "_not_equal", "_not_equal_scalar")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self._of(build("mxnet.negative" if _is_mxnet(self) else "neg", (self,), {}))

    def __abs__(self) -> Self:
        return self._of(build("mxnet.abs" if _is_mxnet(self) else "abs", (self,), {}))

    def __invert__(self) -> Self:
        return self._of(build("bitwise_not", (self,), {}))

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no truth value until it runs: use `cond`, `ops.where`, `&`, `|` or `is`")
