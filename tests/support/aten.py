"""Calls of ATen ops as test rows. Eager torch is the oracle, given the same arguments."""

import dataclasses
import functools
import operator
from collections.abc import Callable

import numpy as np
import torch

from graphmill.ops.values import dtype_name, to_numpy
from graphmill.program.descs import Block, Model, OpDesc, Program, VarDesc
from tests.support.cases import Const


def torch_op(name):
    return operator.attrgetter(name)(torch.ops)


def as_tensors(value):
    value = value.value if isinstance(value, Const) else value
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    return list(map(as_tensors, value)) if isinstance(value, list) else value


@dataclasses.dataclass(frozen=True)
class Call:
    """An argument is an array, a `Const` of one, a list of arrays, or a plain value."""

    op: str
    arguments: dict
    results: int | None = None  # how many of torch's results we give, if not all
    reference: Callable | None = None  # for an op that eager torch cannot run here
    then: str = ""  # an op that takes from each result what differs between devices or runs

    def __str__(self):
        return self.op

    def eager(self):
        """torch's own results, and the tensors that it was given."""
        given = {name: as_tensors(value) for name, value in self.arguments.items()}
        if self.reference:
            result = self.reference(**given)
        else:
            op = torch_op(self.op)
            needs_device = any(each.name == "device" and str(each.type) == "Device" for each in op._schema.arguments)
            result = op(**given, **{"device": "cpu"} if needs_device else {})
        results = [] if result is None else result if isinstance(result, tuple | list) else [result]
        exact = {float: torch.float64}
        return [torch.as_tensor(each, dtype=exact.get(type(each))) for each in results[: self.results]], given


@dataclasses.dataclass(frozen=True)
class Calls:
    """Calls side by side in one program, with what `tests.support.cases.Case` has. Complex numbers travel as pairs."""

    op: str
    calls: list

    def __str__(self):
        return self.op

    def model(self):
        return self._built[0]

    def feed(self):
        return self._built[1]

    def oracle(self, _=None):
        results = []
        for call in self.calls:
            for each in call.eager()[0]:
                each = torch_op(call.then)(each) if call.then else each
                results.append(to_numpy(torch.view_as_real(each.resolve_conj()) if each.is_complex() else each))
        return results or [np.zeros(1, "f4")]

    @functools.cached_property
    def _built(self):
        feed, weights, ops, outputs = {}, {}, [], []

        def add(op, inputs, attrs=None, count=1):
            ops.append(OpDesc(op, inputs, tuple(f"t{len(ops)}.{at}" for at in range(count)), attrs or {}))
            return ops[-1].outputs

        def variable(value):
            if value is None:
                return ""
            place, array = (weights, value.value) if isinstance(value, Const) else (feed, value)
            name = f"in{len(feed) + len(weights)}"
            if array.dtype.kind != "c":
                place[name] = array
                return name
            place[name] = np.stack([array.real, array.imag], -1)
            return add("aten.view_as_complex.default", {"self": name})[0]

        for call in self.calls:
            inputs, attrs = {}, {}
            for slot, value in call.arguments.items():
                if isinstance(value, np.ndarray | Const):
                    inputs[slot] = variable(value)
                elif isinstance(value, list) and any(isinstance(each, np.ndarray | Const) for each in value):
                    inputs[slot] = tuple(map(variable, value))
                elif value is not None:
                    attrs[slot] = _attribute(value)
            if call.op == "aten.lstm.input":
                inputs["hx"], inputs["cx"] = inputs["hx"]
            # The libraries of other dialects are only needed by the oracle.
            known = call.eager()[0] if call.op.startswith("aten.") else [torch.empty(0)] * (call.results or 1)
            for name, result in zip(add(call.op, inputs, attrs, len(known)), known, strict=True):
                [name] = add(call.then, {"self": name}) if call.then else [name]
                paired = result.is_complex() and call.then != "aten.abs.default"
                outputs += add("aten.view_as_real.default", {"self": name}) if paired else [name]
        outputs = outputs or add("aten.zeros.default", {}, {"size": (1,)})
        variables = [VarDesc(name, each.dtype.name, (-1,) * each.ndim, "input") for name, each in feed.items()]
        variables += [VarDesc(name, role="parameter") for name in weights]
        # Any dtype will do: with one declared, the signature is not sought by trying sizes that few ops would take.
        variables += [VarDesc(name, "float32") for name in outputs]
        return Model("pt2", Program(tuple(feed), tuple(outputs), (Block(tuple(variables), tuple(ops)),)), weights), feed


def _attribute(value):
    if isinstance(value, torch.dtype):
        return dtype_name(torch.empty(0, dtype=value))
    if isinstance(value, complex):
        return value.real, value.imag
    return tuple(value) if isinstance(value, list | tuple) else value
