"""ONNX's codes for element types."""

from typing import Literal

import torch

from graphmill.ops.values import TORCH_DTYPES

NarrowType = Literal[21, 22, 23, 25, 26, 27, 28]
# As an attribute's type, this refuses strings at upload.
ElementType = Literal[1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 24, NarrowType]

DTYPE_NAMES = dict(
    enumerate(
        (
            *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16", "float64"),
            *("uint32", "uint64", "complex64", "complex128", "bfloat16"),
            *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn"),
            *("float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"),
        ),
        start=1,
    )
)


def torch_dtype(code: int) -> torch.dtype:
    return TORCH_DTYPES[DTYPE_NAMES[code]]
