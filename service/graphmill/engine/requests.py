"""Runs requests, as the protocol lays them out, on the interpreter or on a plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.engine.cuda import upload
from graphmill.engine.interpreter import Interpreter, belongs_on_host
from graphmill.engine.plans import Plan
from graphmill.engine.structured import as_plain
from graphmill.ops.coded import UNKNOWN_WORD
from graphmill.ops.values import Strings, Value, from_numpy, to_numpy
from graphmill.program.errors import InvalidRequest
from graphmill_client.wire.tensors import RawTensor, WireError, from_array, pack_strings, to_array, unpack_strings

type Request = Sequence[RawTensor]


def interpret(interpreter: Interpreter, inputs: Request, deadline: float) -> list[RawTensor]:
    results = interpreter.run(input_values(inputs, interpreter.device), deadline)
    return [output_tensor(*each) for each in zip(interpreter.bound.program.outputs, results, strict=True)]


def input_values(inputs: Request, device: torch.device) -> list[Tensor | Strings]:
    values = [_value_of(tensor) for tensor in inputs]
    if device.type == "cuda":
        for at, each in enumerate(values):
            if isinstance(each, Tensor) and not belongs_on_host(each):
                values[at] = upload(each, device)
    return values


def output_tensor(name: str, value: Value) -> RawTensor:
    if not isinstance(value := as_plain(value), Tensor | np.ndarray):
        raise InvalidRequest(f"output {name!r} is not a tensor")
    try:
        return from_array(name, to_numpy(value))
    except WireError as error:
        raise InvalidRequest(str(error)) from error


def run_plan(plan: Plan, requests: Sequence[Request], names: Sequence[str]) -> list[list[RawTensor] | None]:
    """Each request's outputs, or None where it raised the fault flag."""
    count = len(requests)
    given = [_stack(alike) if count > 1 else alike[0] for alike in zip(*requests, strict=True)]
    inputs: list[Any] = [_coded(each, plan) if each.datatype == "BYTES" else _value_of(each) for each in given]
    results = plan.run(inputs)
    outputs = [from_array(name, to_numpy(result)) for name, result in zip(names, results, strict=False)]
    answers: list[Any] = (
        [outputs] if count == 1 else list(map(list, zip(*(_unstack(each) for each in outputs), strict=True)))
    )
    for position in plan.desc.string_outputs:
        for answer in answers:
            answer[position] = _spelled(answer[position], plan.desc.words)
    if len(results) == len(names):
        return answers
    faults = results[-1].tolist() if count > 1 else [results[-1].item()]
    return [None if fault else answer for answer, fault in zip(answers, faults, strict=True)]


def _value_of(tensor: RawTensor) -> Tensor | Strings:
    array: NDArray[Any] = to_array(tensor)
    if tensor.datatype == "BOOL":
        array = np.asarray(array.view(np.uint8) != 0)  # kernels assume 0 or 1
    return from_numpy(array if array.flags.aligned else array.copy())


def _coded(tensor: RawTensor, plan: Plan) -> Tensor | Strings:
    codes = [plan.codes.get(word, UNKNOWN_WORD) for word in unpack_strings(tensor.data)]
    return from_numpy(np.array(codes, np.int64).reshape(tensor.shape))


def _spelled(codes: RawTensor, words: list[bytes]) -> RawTensor:
    strings = pack_strings([words[code] for code in codes.data.cast("q")])
    return RawTensor(codes.name, "BYTES", codes.shape, memoryview(strings))


def _stack(alike: Sequence[RawTensor]) -> RawTensor:
    first, data = alike[0], bytearray().join([tensor.data for tensor in alike])
    return RawTensor(first.name, first.datatype, (len(alike), *first.shape), memoryview(data))


def _unstack(stacked: RawTensor) -> list[RawTensor]:
    name, datatype, data, count, shape = (
        stacked.name,
        stacked.datatype,
        stacked.data,
        stacked.shape[0],
        stacked.shape[1:],
    )
    size = len(data) // count
    return [RawTensor(name, datatype, shape, data[at * size : (at + 1) * size]) for at in range(count)]
