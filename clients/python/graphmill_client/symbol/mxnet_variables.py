"""Variables as `mx.sym.var` makes them."""

from typing import Any

from numpy.typing import DTypeLike

from graphmill_client.mxnet_files.arrays import DTYPES
from graphmill_client.symbol import mxnet_rules, scopes
from graphmill_client.symbol.graph import Entry, Kind
from graphmill_client.symbol.initializers import Initializer
from graphmill_client.symbol.making import Annotations, Sizes, new_variable
from graphmill_client.symbol.specs import MXNET
from graphmill_client.symbol.symbols import Symbol, declaration

_CODES = {dtype.name: code for code, dtype in DTYPES.items()}


def var(
    name: str,
    attr: Annotations | None = None,
    shape: Sizes | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike | None = None,
    init: Initializer | None = None,
    stype: Kind | None = None,
) -> Symbol:
    """A parameter if it gets a value or a layer learns it, and otherwise an input. Its operators are MXNet's."""
    declared = declaration(dtype, shape, stype if stype in ("csr", "row_sparse") else "tensor")
    made = new_variable(name, "open", declared, attr)
    made.dialect, made.opset = MXNET, scopes.current().opsets.get(MXNET)
    noted: dict[str, Any] = {
        "shape": declared.shape,
        "lr_mult": lr_mult,
        "wd_mult": wd_mult,
        "init": init and str(init),
    }
    noted["dtype"] = _CODES.get(declared.dtype or "")
    made.hints = mxnet_rules.stored(
        made.hints | {f"__{key}__": each for key, each in noted.items() if each is not None}
    )
    made.declared = declared._replace(shape=declared.shape and mxnet_rules.open_shape(made, declared.shape))
    return Symbol([Entry(made)])
