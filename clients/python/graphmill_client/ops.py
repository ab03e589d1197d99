"""The core ops, as functions that build symbols. ops.pyi lists them."""

import functools

from graphmill_client.symbol.functions import function_for, names_in

__getattr__ = functools.partial(function_for, "core")
__dir__ = functools.partial(names_in, "core")
