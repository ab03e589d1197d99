"""An op test is a row: one node, its inputs, and an oracle that is not ours."""

import dataclasses
import importlib
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import torch

from graphmill.engine.binding import bind
from graphmill.engine.interpreter import Interpreter
from graphmill.formats import read_upload
from graphmill.ops.values import from_numpy, to_numpy
from graphmill.program.descs import Block, Model, OpDesc, Program, VarDesc
from graphmill_client.wire.datatypes import BY_NUMPY
from graphmill_client.wire.tensors import from_array


@dataclasses.dataclass(frozen=True)
class Const:
    """An input that is stored in the model, as shapes and axes usually are."""

    value: object


def onnx_runtime(case):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(case.onnx_model().SerializeToString(), options).run(None, case.feed())


def onnx_reference(case):
    """For the types and attributes that ONNX Runtime lacks."""
    return onnx.reference.ReferenceEvaluator(case.onnx_model()).run(None, case.feed())


def numpy(function):
    """An oracle from a function of the input arrays."""

    def oracle(case):
        result = function(*case.arrays())
        return list(result) if isinstance(result, tuple) else [result]

    return oracle


def by_torch(function):
    """A function of arrays from one of tensors, for torch's own layers where ours do not call them."""

    def oracle(*arrays):
        with torch.no_grad():
            result = function(*(each if each is None else torch.tensor(each) for each in arrays))
        return tuple(each.numpy() for each in result) if isinstance(result, tuple) else result.numpy()

    return oracle


@dataclasses.dataclass(frozen=True)
class Case:
    """An input is a shape (seeded float32 noise), an array, a `Const` of either, or None to leave it out."""

    op: str
    inputs: list
    attrs: dict = dataclasses.field(default_factory=dict)
    opset: int = 23
    outputs: int = 1
    oracle: Callable = onnx_runtime
    version: int = 1  # of the op's own domain, for an op such as "ai.onnx.ml.Scaler" or "com.microsoft.Gelu"

    def __str__(self):
        return "-".join([self.op, str(self.opset), *self.attrs])

    def arrays(self):
        random = np.random.default_rng(zlib.crc32(self.op.encode()))
        given = [each.value if isinstance(each, Const) else each for each in self.inputs]
        return [
            None if each is None else np.asarray(random.standard_normal(each, "f4") if type(each) is tuple else each)
            for each in given
        ]

    def names(self):
        inputs = ["" if each is None else f"in{position}" for position, each in enumerate(self.inputs)]
        return inputs, [f"out{position}" for position in range(self.outputs)]

    def feed(self):
        rows = zip(self.names()[0], self.inputs, self.arrays(), strict=True)
        return {name: array for name, given, array in rows if name and not isinstance(given, Const)}

    def constants(self):
        rows = zip(self.names()[0], self.inputs, self.arrays(), strict=True)
        return {name: array for name, given, array in rows if isinstance(given, Const)}

    def onnx_model(self):
        helper, (inputs, outputs) = onnx.helper, self.names()
        domain, _, op_type = self.op.removeprefix("onnx.").rpartition(".")
        graph = helper.make_graph(
            [helper.make_node(op_type, inputs, outputs, domain=domain or None, **self.attrs)],
            "case",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim)
                for name, array in self.feed().items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [onnx.numpy_helper.from_array(array, name) for name, array in self.constants().items()],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self.opset)])
        if domain:
            model.opset_import.add(domain=domain, version=self.version)
        return model

    def model(self):
        if self.op.startswith(("onnx.", "ai.onnx.", "com.microsoft.")):
            return read_onnx(self.onnx_model())
        inputs, outputs = self.names()
        variables = [
            VarDesc(name, BY_NUMPY[array.dtype].name, (-1,) * array.ndim, "input")
            for name, array in self.feed().items()
        ] + [
            VarDesc(name, BY_NUMPY[array.dtype].name, array.shape, "parameter", bytes(from_array(name, array).data))
            for name, array in self.constants().items()
        ]
        block = Block(tuple(variables), (OpDesc(self.op, tuple(inputs), tuple(outputs), self.attrs),))
        return Model("program", Program(tuple(self.feed()), tuple(outputs), (block,)), {})


def read_onnx(proto):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(proto, path := Path(folder, "model.onnx"))
        return read_upload({path.name: path}, Path(folder))


def core_row(op, function, *inputs, outputs=1, **attrs):
    """A row whose oracle is a function of its arrays. That works in float64 where they are float32."""

    def rounded(*arrays):
        result = function(*(each.astype("f8") if each is not None and each.dtype == "f4" else each for each in arrays))
        results = map(np.asarray, result if isinstance(result, tuple) else (result,))
        return tuple(each.astype("f4") if each.dtype == "f8" else each for each in results)

    return Case(op, list(inputs), attrs, outputs=outputs, oracle=numpy(rounded))


def bind_model(model):
    return bind(model.program, {name: from_numpy(array) for name, array in model.weights.items()})


def as_bytes(array):
    """Strings as the engine holds them."""
    array = np.asarray(array)
    if array.dtype.kind not in "OU":
        return array
    return np.array([each.encode() if isinstance(each, str) else each for each in array.flat], object).reshape(
        array.shape
    )


def interpret(model, feed, device="cpu"):
    inputs = [from_numpy(as_bytes(feed[name]).copy()) for name in model.program.inputs]
    inputs = [each.to(device) if isinstance(each, torch.Tensor) else each for each in inputs]
    return [to_numpy(output) for output in Interpreter(bind_model(model), torch.device(device)).run(inputs)]


TOLERANCES = {"float64": 1e-7, "float32": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}


def assert_same(got, expected):
    """Same count, dtypes and shapes. Floats agree within one tolerance per dtype; all else exactly."""
    assert len(got) == len(expected)
    for ours, theirs in zip(map(as_bytes, got), map(as_bytes, expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if tolerance := TOLERANCES.get(ours.dtype.name):
            np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), tolerance, tolerance / 10)
        elif ours.dtype.name.startswith("float"):
            np.testing.assert_array_equal(ours.astype("f8"), theirs.astype("f8"))
        else:
            assert ours.dtype != object or all(type(each) is bytes for each in ours.flat)
            np.testing.assert_array_equal(ours, theirs)


def check(case):
    assert_same(interpret(case.model(), case.feed()), case.oracle(case))


def families():
    """The rows of each file of op tests."""
    return {
        path.stem.removeprefix("test_"): cases
        for path in sorted(Path(__file__).parents[1].glob("ops/test_*.py"))
        if (cases := getattr(importlib.import_module(f"tests.ops.{path.stem}"), "CASES", None))
    }
