"""Builds programs in Python. The ops are in `graphmill_client.ops` and `graphmill_client.mxnet`."""

from graphmill_client.symbol import initializers
from graphmill_client.symbol.control import block, cond, foreach, grad, if_rows, recurrent, while_loop
from graphmill_client.symbol.graph import Declaration, SymbolError
from graphmill_client.symbol.loading import load
from graphmill_client.symbol.making import constant, functor, group, model, op, parameter, state, variable
from graphmill_client.symbol.scopes import attr_scope, name_scope, opset_scope
from graphmill_client.symbol.symbols import Symbol

__all__ = [
    "Declaration", "Symbol", "SymbolError", "attr_scope", "block", "cond", "constant", "foreach", "functor", "grad",
    "group", "if_rows", "initializers", "load", "model", "name_scope", "op", "opset_scope", "parameter",
    "recurrent", "state", "variable", "while_loop",
]  # fmt: skip
