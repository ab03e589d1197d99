"""Small ONNX models for the front end's tests, and requests for them."""

import numpy as np
import onnx.parser
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

ONNX_TYPES = {
    "BOOL": "bool", "UINT8": "uint8", "UINT16": "uint16", "UINT32": "uint32", "UINT64": "uint64", "INT8": "int8",
    "INT16": "int16", "INT32": "int32", "INT64": "int64", "FP16": "float16", "FP32": "float", "FP64": "double",
    "BF16": "bfloat16", "BYTES": "string",
}  # fmt: skip


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {text}')


def _echo(types):
    """Gives back each input `NAME` as `NAME_out`. `types` are in ONNX's text syntax, by name."""
    inputs = ", ".join(f"{kind} {name}" for name, kind in types.items())
    outputs = ", ".join(f"{kind} {name}_out" for name, kind in types.items())
    return parse(f"echo ({inputs}) => ({outputs}) {{ {' '.join(f'{name}_out = Identity({name})' for name in types)} }}")


PAIR = parse("""pair (float[N, 2] a, float[N, 2] b) => (float[N, 2] sum, float[N, 2] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}""")
NEGATE = parse("negate (float[N] x) => (float[N] y) { y = Neg(x) }")
ABSOLUTE = parse("absolute (float[N] x) => (float[N] y) { y = Abs(x) }")
SHARED = {
    "front-pair": PAIR,
    "front-negate": NEGATE,
    "front-matrices": _echo({datatype: f"{kind}[{datatype}_m, {datatype}_n]" for datatype, kind in ONNX_TYPES.items()}),
    "front-scalars": _echo(ONNX_TYPES),
    "front-bytes": _echo({"x": "int8[N]"}),
    "front-pick": parse("""pick (int64[N] index) => (float[N] y) <float[3] table = {10, 20, 30}> {
        y = Gather(table, index)
    }"""),
}


def tensor(name, data, datatype="FP32", **changes):
    return {"name": name, "datatype": datatype, "shape": list(np.shape(data)), "data": data} | changes


def negate_request(*values, **fields):
    return {"inputs": [tensor("x", list(values))], **fields}


def scratch_files(server):
    [folder] = server.data_dir.glob("scratch/front-end-*")
    return list(folder.iterdir())


class Triton:
    """One of tritonclient's three ways to send tensors: "json", "binary" or "grpc"."""

    def __init__(self, server, wire):
        self.module = tritonclient.grpc if wire == "grpc" else tritonclient.http
        self.client = self.module.InferenceServerClient(server.grpc if wire == "grpc" else server.http)
        self.wire = wire
        self._binary = {} if wire == "grpc" else {"binary_data": wire == "binary"}

    def inputs(self, feed):
        return [
            self.module.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
                array, **self._binary
            )
            for name, array in feed.items()
        ]

    def output(self, name, **options):
        return self.module.InferRequestedOutput(name, **self._binary, **options)

    def infer(self, model, feed, outputs=(), **options):
        """The outputs by name, in the reply's order."""
        outputs = [self.output(each) if isinstance(each, str) else each for each in outputs]
        result = self.client.infer(model, self.inputs(feed), outputs=outputs or None, **options)
        if self.wire == "grpc":
            names = [output.name for output in result.get_response().outputs]
        else:
            names = [output["name"] for output in result.get_response()["outputs"]]
        return {name: result.as_numpy(name) for name in names}

    def fields(self, method, *arguments):
        return getattr(self.client, method)(*arguments, **({"as_json": True} if self.wire == "grpc" else {}))
