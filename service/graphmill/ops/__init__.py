"""The op registry, and one package of ops per dialect. The names here are those for a package of custom ops."""

from graphmill.ops.checks import Mismatch, expect, expect_values, valid_axis, valid_divisor, valid_index
from graphmill.ops.registry import Dialect
from graphmill.ops.schema import Body, Device, OutputCount, Tensors
from graphmill.ops.values import Ragged, Sparse

__all__ = [
    "Body",
    "Device",
    "Dialect",
    "Mismatch",
    "OutputCount",
    "Ragged",
    "Sparse",
    "Tensors",
    "expect",
    "expect_values",
    "valid_axis",
    "valid_divisor",
    "valid_index",
]
