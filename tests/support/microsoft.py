"""Rows for the ops of `com.microsoft`, and inputs for them."""

import dataclasses

import numpy as np
import onnx

from tests.support.cases import Case, Const, onnx_runtime, read_onnx
from tests.support.layers import bytes_of


def row(op, inputs, outputs=1, oracle=onnx_runtime, **attrs):
    attrs = {name: value for name, value in attrs.items() if value is not None}
    return Case(f"com.microsoft.{op}", list(inputs), attrs, outputs=outputs, oracle=oracle)


class _Declared(Case):
    def model(self):
        proto = self.onnx_model()
        for output, array in zip(proto.graph.output, self.oracle(self), strict=True):
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, [None] * array.ndim))
        return read_onnx(proto)


def declared(*cases):
    """With the types of their outputs, as in any real file. ONNX cannot infer them for another domain."""
    return [_Declared(**vars(case)) for case in cases]


def reals(*shape, scale=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f4") * np.float32(scale)


def weight(*shape, scale=0.3, seed=0):
    return Const(reals(*shape, scale=scale, seed=seed))


def codes(dtype, *shape, seed=0):
    return bytes_of(np.random.default_rng([seed, *shape]), dtype, *shape)


def small_codes(*shape, seed=0):
    """int8 weights of 7 bits. With more, ONNX Runtime's sums saturate on processors without VNNI."""
    return codes("i1", *shape, seed=seed) // 2


def scales(*shape, around=0.02):
    return np.asarray(np.random.default_rng(shape).uniform(around / 2, around * 1.5, shape), "f4")


def in_half(case):
    """The same row in float16."""
    arrays = [each if each is None or each.dtype != "f4" else each.astype("f2") for each in case.arrays()]
    inputs = [Const(new) if isinstance(old, Const) else new for old, new in zip(case.inputs, arrays, strict=True)]
    return dataclasses.replace(case, inputs=inputs)


def rewritten(function):
    """An oracle for what ONNX Runtime runs only on a GPU: its answer to a row that means the same."""
    return lambda case: onnx_runtime(function(*case.arrays()))


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))
