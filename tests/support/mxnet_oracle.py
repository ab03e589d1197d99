"""Answers jobs with MXNet 1.9.1. It runs under MXNet's own Python, started by `mxnet_rows`.

Each line of the first file is a job, and each answer is appended to the second as soon as it is known.
"""

import base64
import contextlib
import ctypes
import json
import re
import sys

import numpy as np


def packed(array):
    array = np.asarray(array)
    return [array.dtype.name, list(array.shape), base64.b64encode(array.tobytes()).decode()]


def unpacked(dtype, shape, data):
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)


def moments(draws, axis):
    """The mean and the variance along an axis, and then the variance of each as an estimate."""
    draws = draws.astype("f8")
    squares = (draws - draws.mean(axis, keepdims=True)) ** 2
    return np.stack([draws.mean(axis), squares.mean(axis), *(x.var(axis) / x.shape[axis] for x in (draws, squares))])


def handle_of(mx, op):
    handle = ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle)))
    return handle


def one_node(mx, op, inputs, attrs):
    create = mx._ctypes.symbol._symbol_creator
    return create(handle_of(mx, op).value, inputs, {}, list(attrs), list(attrs.values()), "node", False, False)


def all_ops(mx):
    """Each name that MXNet answers to, with the name that it writes to a file."""
    names = {}
    for name in mx.operator.get_all_registered_operators():
        real = ctypes.c_char_p()
        rest = [ctypes.c_char_p(), ctypes.c_uint(), *(ctypes.c_void_p() for _ in range(5))]
        mx.base._LIB.MXSymbolGetAtomicSymbolInfo(handle_of(mx, name), ctypes.byref(real), *map(ctypes.byref, rest))
        names[name] = real.value.decode()
    return names


def arrays_of(mx, job):
    arrays = {}
    for name, (data, storage) in job["inputs"].items():
        array = unpacked(*data)
        made = mx.np.array(array, array.dtype) if job["numpy"] else mx.nd.array(array, dtype=array.dtype)
        arrays[name] = made.as_nd_ndarray() if storage == "default" else made.tostype(storage)
    return arrays


def run_symbol(mx, job, symbol):
    arrays = arrays_of(mx, job)
    states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), arrays, aux_states=states, grad_req="null")
    return [[each.asnumpy() for each in executor.forward()] for _ in range(job["runs"])]


def run_eagerly(mx, job, in_place=False):
    arrays, attrs = list(arrays_of(mx, job).values()), job["attrs"]
    invoke, out = mx._ctypes.ndarray._imperative_invoke, arrays[0] if in_place else None
    result = invoke(handle_of(mx, job["op"]).value, arrays, list(attrs), list(attrs.values()), out, False, False)
    return [[each.asnumpy() for each in (result if isinstance(result, list) else [result])]]


def run(mx, job, symbol):
    """MXNet's executor cannot give a shape that data decides, or write into an input."""
    try:
        runs = run_symbol(mx, job, symbol)
    except mx.MXNetError as error:
        if not re.search("WriteInplace|dptr_ ==", str(error)):
            raise
        return run_eagerly(mx, job, in_place=True)
    return run_eagerly(mx, job) if any(each.shape == (0,) for each in runs[0]) else runs


def answer(mx, job):
    mx.set_np_shape(job["numpy"])
    mx.random.seed(0)
    variables = [mx.sym.var(name, stype=None if at == "default" else at) for name, (_, at) in job["inputs"].items()]
    symbol = one_node(mx, job["op"], variables, job["attrs"])
    runs = run(mx, job, symbol)
    result = {"symbol": json.loads(symbol.tojson()), "names": symbol.list_outputs()}
    with contextlib.suppress(mx.MXNetError):  # not every op names its inputs
        result["arguments"] = one_node(mx, job["op"], [], job["attrs"]).list_inputs()
    if job["draws"] is None:
        return {**result, "outputs": list(map(packed, runs[0]))}
    draws = runs[0] if job["runs"] == 1 else map(np.stack, zip(*runs))  # noqa: B905
    return {
        **result,
        "outputs": [packed(np.zeros_like(each)) for each in runs[0]],
        "moments": [packed(moments(each, job["draws"])) for each in draws],
    }


def main(jobs, answers):
    sys.path.pop(0)  # a neighbour of this file must not hide the package
    import mxnet as mx
    import mxnet._ctypes.ndarray
    import mxnet._ctypes.symbol

    with open(jobs) as lines, open(answers, "a", buffering=1) as out:  # noqa: PTH123
        for job in map(json.loads, lines):
            try:
                result = answer(mx, job) if job["op"] else {"ops": all_ops(mx)}
            except Exception as error:
                result = {"error": str(error)[-300:]}
            out.write(json.dumps(result) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
