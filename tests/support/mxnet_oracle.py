"""Answers jobs with MXNet 1.9.1. It runs under MXNet's own Python, started by `mxnet_rows`.

Each line of the first file is a job, and each answer is appended to the second as soon as it is known.
"""

import base64
import json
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


def one_node(mx, op, inputs, attrs):
    import ctypes

    from mxnet._ctypes.symbol import _symbol_creator

    handle = ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle)))
    return _symbol_creator(handle.value, inputs, {}, list(attrs), list(attrs.values()), "node", False, False)


def all_ops(mx):
    """Each name that MXNet answers to, with the name that it writes to a file."""
    import ctypes

    names = {}
    for name in mx.operator.get_all_registered_operators():
        handle, real, count = ctypes.c_void_p(), ctypes.c_char_p(), ctypes.c_uint()
        mx.base._LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle))
        rest = [ctypes.c_char_p(), count, *(ctypes.c_void_p() for _ in range(5))]
        mx.base._LIB.MXSymbolGetAtomicSymbolInfo(handle, ctypes.byref(real), *map(ctypes.byref, rest))
        names[name] = real.value.decode()
    return names


def answer(mx, job):
    mx.set_np_shape(job["numpy"])
    mx.random.seed(0)
    arrays, variables = {}, []
    for name, (data, storage) in job["inputs"].items():
        array = unpacked(*data)
        made = (
            mx.np.array(array, array.dtype).as_nd_ndarray() if job["numpy"] else mx.nd.array(array, dtype=array.dtype)
        )
        arrays[name] = made if storage == "default" else made.tostype(storage)
        variables.append(mx.sym.var(name, stype=None if storage == "default" else storage))
    symbol = one_node(mx, job["op"], variables, job["attrs"])
    states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), arrays, aux_states=states, grad_req="null")
    runs = []
    for _ in range(job["runs"]):
        executor.forward()  # its own result is stale where data decides a shape
        runs.append([each.asnumpy() for each in executor._get_outputs()])
    result = {"symbol": json.loads(symbol.tojson()), "names": symbol.list_outputs()}
    if not job["attrs"].get("num_args"):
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

    with open(jobs) as lines, open(answers, "a", buffering=1) as out:  # noqa: PTH123
        for job in map(json.loads, lines):
            try:
                result = answer(mx, job) if job["op"] else {"ops": all_ops(mx)}
            except Exception as error:
                result = {"error": str(error)[-300:]}
            out.write(json.dumps(result) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
