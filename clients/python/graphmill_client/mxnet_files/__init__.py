"""MXNet's symbol and .params files as plain data. The server's reader and `Symbol` both open them with this."""

from graphmill_client.mxnet_files.arrays import SparseArray, StoredArray, is_params, read_params
from graphmill_client.mxnet_files.errors import FileFault
from graphmill_client.mxnet_files.graphs import Entry, Graph, Node
from graphmill_client.mxnet_files.symbols import read_symbol

__all__ = [
    "Entry",
    "FileFault",
    "Graph",
    "Node",
    "SparseArray",
    "StoredArray",
    "is_params",
    "read_params",
    "read_symbol",
]
