"""Every allowed ATen overload against eager torch, and what keeps the list safe."""

import dataclasses
import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from graphmill.engine.interpreter import Interpreter
from graphmill.formats.pt2 import views
from graphmill.formats.pt2.schema import Device, Size, TensorMeta
from graphmill.ops.aten import plain
from graphmill.ops.aten.allowing import overloads_of
from graphmill.ops.registry import find_op, registry
from graphmill.ops.values import from_numpy
from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.aten import Call, Calls, torch_op
from tests.support.aten_samples import COMPLEX, HEADS, INTEGERS, MASK, PLACES, SAMPLES, floats, ints
from tests.support.cases import Const, assert_same, bind_model, interpret
from tests.support.tiers import Prepared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # torch warns of some of its own ops

BY_OP = {call.op: call for call in SAMPLES}
X, LOWEST = floats(3, 3), np.iinfo("i8").min


def varied(op, **arguments):
    call = BY_OP[f"aten.{op}"]
    return dataclasses.replace(call, arguments=call.arguments | arguments)


VARIANTS = [
    varied("add.Tensor", self=INTEGERS.astype("i1"), other=3),
    varied("sub.Tensor", self=1, other=X),
    varied("mul.Tensor", other=1j),
    varied("mul.Tensor", self=X.astype("f2"), other=np.array(2.5)),
    varied("cat.default", tensors=[Const(floats(0)), INTEGERS]),
    varied("copy.default", src=INTEGERS[0]),
    varied("div.Tensor_mode", other=-2, rounding_mode="trunc"),
    varied("div.Tensor_mode", self=X, other=0),
    varied("floor_divide.default", self=INTEGERS.astype("i2"), other=np.array(-5)),
    varied("remainder.Scalar", other=4),
    varied("remainder.Scalar", other=-4),
    varied("remainder.Scalar_Tensor", self=-7),
    varied("index.Tensor", indices=[ints([0], [-2]), ints(1, 2).astype("i4")]),
    varied("index_put.default", indices=[MASK], values=np.array(2, "f4")),
    varied("index_put.default", indices=[None, MASK[0]], values=np.array([2], "f4"), accumulate=True),
    varied("index_put.default", indices=[ints(1, 1), ints(0, 0)], values=floats(2), accumulate=True),
    varied("put.default", index=PLACES - 3, accumulate=True),
    varied("masked_scatter.default", mask=MASK[0]),
    varied("searchsorted.Tensor", sorted_sequence=Const(floats(4)), sorter=Const(floats(4).argsort()), side="right"),
    varied("embedding_bag.padding_idx", mode=0, per_sample_weights=floats(5), padding_idx=-1),
    varied("embedding_bag.default", mode=2, offsets=ints(0, 0, 3, 5), include_last_offset=True),
    varied("conv2d.default", input=floats(3, 5, 5), stride=[2]),
    varied("conv1d.default", input=COMPLEX, weight=COMPLEX[None, :, 1:], bias=COMPLEX[0, :1], groups=1),
    varied("hardtanh.default", self=INTEGERS + 2**40, min_val=0.0, max_val=2.0**40),
    varied("_native_multi_head_attention.default", mask=np.eye(3, dtype=bool), mask_type=0, average_attn_weights=False),
    varied("_transformer_encoder_layer_fwd.default", use_gelu=False, norm_first=False, mask=None, mask_type=None),
    varied("conv1d.padding", padding="valid", dilation=[2]),
    varied("conv_transpose1d.default", stride=[3], output_padding=[2], weight=floats(3, 2, 2), bias=None, groups=3),
    varied("convolution.default", transposed=False, weight=floats(4, 2, 2, 2), output_padding=[0, 0]),
    varied("batch_norm.default", weight=None, bias=None),
    varied("batch_norm.default", training=True, running_mean=None, running_var=None),
    varied("instance_norm.default", use_input_stats=True, running_mean=None, running_var=None),
    varied("adaptive_avg_pool2d.default", output_size=[1, 1]),
    varied("_weight_norm.default", g=np.array(2, "f4"), dim=-1),
    varied("_fft_c2c.default", self=COMPLEX, dim=[0, 1], normalization=1, forward=False),
    varied("_fft_c2r.default", dim=[0, 1], normalization=0, last_dim_size=7),
    varied("_fft_r2c.default", onesided=False),
    varied("scaled_dot_product_attention.default", key=floats(2, 1, 3, 4), value=floats(2, 1, 3, 2), enable_gqa=True),
    varied("lstm.input", hx=[floats(1, 5, 3), floats(1, 5, 3, seed=1)], batch_first=False),
    varied("segment_reduce.default", reduce="max", lengths=None, offsets=ints(1, 1, 2)),
    varied("segment_reduce.default", lengths=ints([1, 2], [3, 0], [0, 3]), axis=1, initial=2.0),
    varied("view.dtype", self=MASK.astype("u1"), dtype=torch.bool),
    varied("fill_diagonal.default", wrap=False),
    varied("index.Tensor", self=floats(3, 3, 2), indices=[MASK, ints(-1)]),
]

# These have sizes or branches that depend on data, so they stay on the interpreter.
NEED_DATA = """
    argwhere bincount masked_select nonzero nonzero_numpy unique_consecutive unique_dim _unique2 where.default
    _grouped_mm linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor logspace.Tensor_Tensor
    logspace.Tensor_Scalar logspace.Scalar_Tensor
""".split()  # noqa: SIM905


def is_random(call):
    return find_op(call.op, {}).random


def needs_data(call):
    name = call.op.removeprefix("aten.")
    return name in NEED_DATA or name.partition(".")[0] in NEED_DATA or call is VARIANTS[-1]


def bundles(kind, calls, size=20):
    return [Calls(f"{kind}-{batch[0].op}", list(batch)) for batch in itertools.batched(calls, size)]


CALLS = SAMPLES + VARIANTS
CASES = [
    *bundles("traced", [call for call in CALLS if not is_random(call) and not needs_data(call)]),
    *bundles("data", filter(needs_data, CALLS)),
    # The other tests of rows set no seed, so they compare only the shapes and dtypes of these.
    *bundles(
        "random", [dataclasses.replace(call, then="aten.zeros_like.default") for call in filter(is_random, CALLS)]
    ),
]


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_agrees_with_eager_torch_and_leaves_its_arguments_alone(call):
    case = Calls(call.op, [call])
    model, feed = case.model(), case.feed()
    inputs = [from_numpy(array.copy()) for array in feed.values()]
    torch.manual_seed(0)
    got = Interpreter(bind_model(model)).run(inputs)
    torch.manual_seed(0)
    assert_same([each.numpy() for each in got], case.oracle())
    assert_same([each.numpy() for each in inputs], list(feed.values()))


@pytest.mark.parametrize("case", CASES[::12], ids=str)
def test_some_bundles_are_interpreted_as_one_program(case):
    assert_same(interpret(case.model(), case.feed()), case.oracle())


def test_every_listed_name_is_an_op_of_torch():
    assert [name for names in plain.FAMILIES.values() for name in names.split() if not any(overloads_of(name))] == []


def test_every_op_of_the_decomposed_set_is_allowed_or_handled_by_the_reader():
    names = [name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    ops = [torch_op(f"aten.{name}" if "." in name else f"aten.{name}.default") for name in names]
    core = {
        str(op) for op in ops if torch.Tag.core in op.tags and "backward" not in str(op) and not op._schema.is_mutable
    }
    by_the_reader = {"aten.sym_stride.int", "aten.sym_storage_offset.default"}
    assert core - set(registry()) - by_the_reader == {"aten.sym_is_contiguous.default"}


@pytest.mark.parametrize(
    "op",
    """
    from_file.default set_.source_Tensor set.source_Tensor resize_.default resize.default add_.Tensor add.out
    _reshape_alias.default _unsafe_masked_index.default _print.default save.default
    _efficientzerotensor.default _sparse_coo_tensor_unsafe.default _pin_memory.default add.int
    """.split(),  # noqa: SIM905
)
def test_ops_that_touch_files_or_raw_memory_do_not_exist(op):
    assert find_op(f"aten.{op}", {}) is None


def test_no_plain_op_takes_an_index_or_writes():
    for op in (op for names in plain.FAMILIES.values() for name in names.split() for op in overloads_of(name)):
        tensors = [each.name for each in op._schema.arguments if "Tensor" in str(each.type)]
        assert not op._schema.is_mutable
        assert not any(re.search("ind(ex|ices)|offs|sorter|pivots|repeats|running", name) for name in tensors), op


def meta_of(tensor):
    sizes, strides = ([Size(as_int=each) for each in numbers] for numbers in (tensor.shape, tensor.stride()))
    return TensorMeta(hash(tensor.dtype), sizes, strides, Size(as_int=0), Device("cpu"), 7)


def test_the_reader_knows_each_op_that_returns_its_arguments_memory():
    in_eval = [varied(f"{name}.default", train=False) for name in ("dropout", "alpha_dropout", "feature_dropout")]
    for call in [*SAMPLES, *in_eval, varied("einsum.default", equation="ij->ji", tensors=[X])]:
        results, given = call.eager()
        tensors = [each for each in torch.utils._pytree.tree_leaves(given) if torch.is_tensor(each)]
        if not tensors or not results or call.reference:
            continue
        shares = results[0].untyped_storage().data_ptr() in [each.untyped_storage().data_ptr() for each in tensors]
        sharing = views.sharing_of(call.op.removeprefix("aten."), meta_of(tensors[0]), meta_of(results[0]), given)
        assert sharing in ("unknown", "both") or (sharing is not None) == shares, call.op


def test_every_in_place_form_of_an_allowed_op_has_its_pure_form():
    for name in torch._C._dispatch_get_all_op_names():
        op = name.removeprefix("aten::") if "." in name else f"{name.removeprefix('aten::')}.default"
        pure = views.pure_form(op)
        if not pure or views.is_dropout(pure) or "name" in op:
            continue
        if any(str(each) in BY_OP for each in overloads_of(pure.split(".")[0])):
            taken = {each.name for each in torch_op(f"aten.{op}")._schema.arguments} - {"generator", "non_blocking"}
            assert f"aten.{pure}" in BY_OP, op
            assert taken <= find_op(f"aten.{pure}", {}).slots.keys(), op


BAD_DATA = [
    *(varied(op, index=PLACES + 1) for op in ("gather.default", "scatter.src", "scatter.value", "scatter_add.default")),
    *(varied(op, index=PLACES[0] - 1) for op in ("index_select.default", "index_add.default", "index_copy.default")),
    varied("scatter_reduce.two", index=PLACES - 1),
    varied("index_fill.int_Scalar", index=ints(-4, 0, 1)),
    varied("take.default", index=PLACES + 7),
    varied("put.default", index=PLACES - 10),
    varied("take_along_dim.default", indices=PLACES + 1),
    varied("index.Tensor", indices=[None, ints(3, 0, 1)]),
    varied("_unsafe_index.Tensor", indices=[None, ints(1 << 40, 0, 1)]),
    varied("_unsafe_index_put.default", indices=[None, ints(-4, 0, 1)]),
    varied("embedding.default", indices=ints(0, 1, 2, 3, 0)),
    varied("embedding_bag.default", offsets=ints(0, 3, 2)),
    varied("_embedding_bag.default", offsets=ints(0, 2, 6)),
    varied("embedding_renorm.default", indices=ints(0, 1, 2, 3, 0)),
    varied("segment_reduce.default", lengths=ints(2, 2, 0)),
    varied("one_hot.default", self=ints(0, 1, 2, 4)),
    varied("max_unpool2d.default", indices=ints([[[0, 1, 9]]])),
    varied("nll_loss.default", target=ints(0, 3, 1)),
    varied("repeat_interleave.Tensor", repeats=ints(2, 2, 1)),
    varied("repeat_interleave.self_Tensor", repeats=ints(4, -1, 0)),
    varied("binary_cross_entropy.default", self=X),
    varied("_assert_async.msg", self=np.array(0, "f4")),
    *(
        varied(op, other=PLACES)
        for op in ("div.Tensor_mode", "floor_divide.default", "remainder.Tensor", "fmod.Tensor")
    ),
]


@pytest.mark.parametrize("call", BAD_DATA, ids=str)
def test_bad_data_is_a_bad_request(call):
    good, bad = Calls("good", [BY_OP[call.op]]), call.arguments
    with pytest.raises(InvalidRequest, match=rf"{call.op} .*expected"):
        interpret(good.model(), dict(zip(good.feed(), arrays_in(bad), strict=True)))


def arrays_in(arguments):
    return [each for each in torch.utils._pytree.tree_leaves(arguments) if isinstance(each, np.ndarray)]


@pytest.mark.parametrize(
    ("tier", "step"),
    [("optimized", 8), *(pytest.param(tier, 1, marks=pytest.mark.slow) for tier in ("optimized", "compiled"))],
)
def test_bad_data_raises_a_plans_flag(tier, step, tmp_path, device):
    calls = BAD_DATA[::step]
    good = Calls("good", [BY_OP[call.op] for call in calls])
    model, feed = Prepared(good.model(), tmp_path, device), good.feed()
    plan = model.plan(feed, tier)
    assert_same(model.run(plan, feed)[0], good.oracle())
    for spoiled in calls:
        arrays = arrays_in([(call if call is spoiled else BY_OP[call.op]).arguments for call in calls])
        assert model.run(plan, dict(zip(feed, arrays, strict=True))) == [None], spoiled.op


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        ("as_strided.default", {"stride": [3, 3]}, "a view within the tensor's 9 elements"),
        ("as_strided.default", {"storage_offset": -1}, "no negative size, stride or offset"),
        ("floor_divide.Scalar", {"self": INTEGERS.astype("i1"), "other": 256}, "a divisor other than zero"),
        ("masked_scatter.default", {"source": floats(1)}, "a mask with at most 1 true values"),
        ("scaled_dot_product_attention.default", {"value": HEADS["value"][:, :, :2]}, "one value for each key"),
        ("gru.input", {"input": floats(2, 5, 40)}, r"shape \[9, 40\]"),
        ("lstm.input", {"num_layers": 2}, r"shape \[2, 2, 3\]"),
        ("multinomial.default", {"self": 0 * X}, "weights with a finite sum above zero"),
        ("im2col.default", {"padding": [2**31 - 1] * 2}, "a padded image of fewer than"),
        ("binary_cross_entropy.default", {"target": floats(0, 3)}, r"shape \[3, 3\]"),
        ("bernoulli.default", {"self": X}, "a probability"),
    ],
)
def test_arguments_that_a_kernel_would_trust_are_checked(op, arguments, message):
    good = BY_OP[f"aten.{op}"]
    case = Calls(op, [dataclasses.replace(varied(op, **arguments), reference=lambda **_: good.eager()[0])])
    with pytest.raises(InvalidRequest, match=f"expected {message}"):
        interpret(case.model(), case.feed())


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("grid_sampler.default", {"interpolation_mode": 3}),
        ("grid_sampler_2d.default", {"padding_mode": -1}),
        ("replication_pad2d.default", {"padding": [2**63 - 1] * 4}),
        ("soft_margin_loss.default", {"reduction": 3}),
        ("matrix_power.default", {"n": LOWEST}),
        ("upsample_nearest2d.default", {"scales_w": 1e-300}),
    ],
)
def test_attributes_that_a_kernel_would_trust_are_bounded(op, arguments):
    good = BY_OP[f"aten.{op}"]
    case = Calls(op, [dataclasses.replace(varied(op, **arguments), reference=lambda **_: good.eager()[0])])
    with pytest.raises(InvalidModel, match=f"attribute '{next(iter(arguments))}': Expected"):
        bind_model(case.model())


@pytest.mark.slow
def test_no_odd_argument_crashes_hangs_or_shows_unwritten_memory():
    command = [sys.executable, "-m", "tests.support.aten_sweep", ".", "15"]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).splitlines()
    assert [line for line in lines if "FAULT" in line] == []
    assert int(lines[-1].split()[0]) > 50_000


def test_the_lowest_integer_over_minus_one_wraps():
    case = Calls(
        "",
        [
            Call(
                "aten.div.Scalar_mode",
                {"self": ints(LOWEST, 6), "other": -1, "rounding_mode": "trunc"},
                reference=lambda **_: torch.ones(2),
            )
        ],
    )
    assert interpret(case.model(), case.feed())[0].tolist() == [LOWEST, -6]
