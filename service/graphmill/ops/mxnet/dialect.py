"""MXNet's ops, under the names that symbol files give them."""

from graphmill.ops.registry import Dialect

mxnet = Dialect("mxnet")
