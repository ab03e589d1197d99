"""The ATen ops that have a kernel of ours, on the samples of torch's own op tests."""

import contextlib

import pytest
import torch
from torch.utils._pytree import tree_leaves

from graphmill.ops.aten import plain
from graphmill.ops.registry import registry
from graphmill.ops.values import to_numpy
from tests.support.aten import Call, Calls, torch_op
from tests.support.cases import assert_same, interpret

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# Their values are random or left open, they reach outside their input, or we leave out results.
OTHERWISE = (
    "empty",
    "new_empty",
    "as_strided",
    "bernoulli",
    "multinomial",
    "rrelu",
    "_native_batch",
    "native_group",
    "_scaled",
    "_fused",
)


def as_argument(value):
    if isinstance(value, list | tuple):
        return list(map(as_argument, value))
    return to_numpy(value.contiguous()) if torch.is_tensor(value) else value


def call_of(op, sample):
    """None unless the sample fits this overload."""
    names = [each.name for each in torch_op(op)._schema.arguments if not each.kwarg_only]
    given = [sample.input, *sample.args]
    arguments = dict(zip(names, given, strict=False)) | sample.kwargs
    slots = registry()[op][1].slots
    if len(given) > len(names) or not arguments.keys() <= slots.keys() or arguments.get("dropout_p"):
        return None
    with contextlib.suppress(RuntimeError, TypeError, IndexError):
        for name, value in arguments.items():
            tensors = [torch.is_tensor(each) for each in tree_leaves(value)]
            if value is not None and any(tensors) != bool(slots[name].value_types) and slots[name].plain_type is None:
                return None
            if any(tensors) and not slots[name].value_types:
                return None
            arguments[name] = as_argument([value] if slots[name].is_list and isinstance(value, int) else value)
        (call := Call(op, arguments)).eager()
        return call
    return None


def test_our_kernels_agree_with_torch():
    from torch.testing._internal.common_methods_invocations import op_db

    as_it_is = {name for names in plain.FAMILIES.values() for name in names.split()}
    ours = [op.split(".") for op in registry() if op.startswith("aten.")]
    ours = [op for op in ours if not {op[1], ".".join(op[1:])} & as_it_is and not op[1].startswith(OTHERWISE)]
    wrong, checked = {}, set()
    for info in op_db:
        bare = info.aten_name or info.name.rpartition(".")[2]
        ops = [".".join(op) for op in ours if op[1] == bare]
        for dtype in {torch.float32, torch.int32} & info.supported_dtypes("cpu") if ops else ():
            for call in filter(
                None, (call_of(op, sample) for sample in info.sample_inputs("cpu", dtype) for op in ops)
            ):
                case = Calls(call.op, [call])
                try:
                    assert_same(interpret(case.model(), case.feed()), case.oracle())
                except Exception as error:
                    wrong[call.op] = f"{error!r:.300}"
                checked.add(bare)
    assert wrong == {}, "\n".join(map(str, wrong.items()))
    assert len(checked) > 50
