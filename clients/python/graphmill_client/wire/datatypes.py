"""The element types that can travel, under each of their names."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np


class Datatype(NamedTuple):
    name: str  # in a program
    protocol: str  # in the Open Inference Protocol
    numpy: np.dtype[Any]


DATATYPES = (
    Datatype("bool", "BOOL", np.dtype(np.bool_)),
    Datatype("uint8", "UINT8", np.dtype(np.uint8)),
    Datatype("uint16", "UINT16", np.dtype(np.uint16)),
    Datatype("uint32", "UINT32", np.dtype(np.uint32)),
    Datatype("uint64", "UINT64", np.dtype(np.uint64)),
    Datatype("int8", "INT8", np.dtype(np.int8)),
    Datatype("int16", "INT16", np.dtype(np.int16)),
    Datatype("int32", "INT32", np.dtype(np.int32)),
    Datatype("int64", "INT64", np.dtype(np.int64)),
    Datatype("float16", "FP16", np.dtype(np.float16)),
    Datatype("float32", "FP32", np.dtype(np.float32)),
    Datatype("float64", "FP64", np.dtype(np.float64)),
    Datatype("bfloat16", "BF16", np.dtype(ml_dtypes.bfloat16)),
    Datatype("string", "BYTES", np.dtype(object)),  # each element is `bytes`
)
BY_NAME = {datatype.name: datatype for datatype in DATATYPES}
BY_PROTOCOL = {datatype.protocol: datatype for datatype in DATATYPES}
BY_NUMPY = {datatype.numpy: datatype for datatype in DATATYPES}
