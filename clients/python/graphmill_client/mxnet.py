"""MXNet's ops, as `mx.sym` names them. mxnet.pyi lists them."""

import functools

from graphmill_client.symbol import group as Group
from graphmill_client.symbol import load
from graphmill_client.symbol.functions import function_for, names_in
from graphmill_client.symbol.mxnet_variables import var

Variable = var
__all__ = ["Group", "Variable", "load", "var"]
__getattr__ = functools.partial(function_for, "mxnet")


def __dir__() -> list[str]:
    return [*__all__, *names_in("mxnet")]
