"""Exported modules against the same modules in eager torch: sizes, names, control flow and the tiers."""

import collections
import dataclasses
import io
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch.export import Dim

from graphmill.ops.values import to_numpy
from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import assert_same, interpret
from tests.support.exports import ANY, Function, check_sequence, eager, edited, noise, saved
from tests.support.tiers import Prepared, ops_of
from tests.support.uploads import read

ROWS = {"dynamic_shapes": ({0: ANY},)}
BOTH_FORMS = pytest.mark.parametrize("decomposed", [False, pytest.param(True, marks=pytest.mark.slow)])


def sizes(x):
    rows = x.shape[0]
    halves = x.repeat(2, 1).view(2, rows, 4)[:, : (rows + 1) // 2]
    grown = F.interpolate(x[None, None], scale_factor=(1.5, 1))
    return halves, grown, x / math.sqrt(4) * rows**-0.5, rows - x.int(), torch.full((rows % 3 + 1,), rows), rows * 2


def sizes_as_values(x):
    rows, y = x.shape[0], x.clone()
    y[0, 0], y[1] = rows, rows / 2
    y[2, 1].copy_(rows)
    return y, torch.tensor([rows, 2]), torch.tensor(rows / 2), torch.where(x > 0, rows, x), rows**x, x.long() % rows


def sizes_from_data(x):
    count = (x > 0).sum().item()
    torch._check(count <= 40)
    return x[x > 0] * x.max().item(), torch.arange(count), x.nonzero().shape[0]


def scalars(x):
    return x.half() * 2.5, (x * 1j).abs(), x.masked_fill(x > 0, -math.inf), x.int() // 2 + True, None, 3


def strides(x):
    flipped = x.t()
    return (
        x.as_strided((x.shape[0], 2), (4, 2), 1),
        flipped.as_strided((3,), (flipped.stride(0),)),
        x.t().clone().view(torch.int32),
        torch.as_strided_scatter(flipped, x[:2, :3], (2, 3), (5, 1), 2),
        torch.as_strided_scatter(x[1:], x[0], (4,), (2,), 5),
    )


def without_gradients(x):
    with torch.no_grad():
        y = x.sin()
    with torch.autocast("cpu", enabled=False):
        return y.add_(x)


def narrowed(x):
    with torch.autocast("cpu", torch.bfloat16):
        y = F.linear(x, x, x[:, 0]).relu()
        with torch.autocast("cpu", enabled=False):
            z = x @ x.t()
        return y, z, F.mse_loss(y, z), torch.cat([y, z]), y * x.sum()


@BOTH_FORMS
@pytest.mark.parametrize(
    "function", [sizes, sizes_as_values, sizes_from_data, scalars, strides, without_gradients, narrowed]
)
def test_agrees_with_eager_torch_at_other_sizes(function, decomposed):
    module = Function(function)
    check_sequence(saved(module, noise(5, 4), decomposed=decomposed, **ROWS), module, noise(5, 4), noise(8, 4))


def with_default_dtype(x):
    steps = torch.arange(4)
    return x @ torch.linspace(0, 1, 4), x @ (steps / 7), x @ 1.1**steps, x @ torch.where(steps > 1, 0.1, 0.2)


@BOTH_FORMS
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_the_default_dtype_is_that_of_the_export(dtype, decomposed):
    module, x = Function(with_default_dtype), noise(5, 4).to(dtype)
    torch.set_default_dtype(dtype)
    try:
        content, expected = saved(module, x, decomposed=decomposed), eager(module, x)
    finally:
        torch.set_default_dtype(torch.float32)
    for ours, theirs in zip(interpret(read(content), {"x": to_numpy(x)}), expected, strict=True):
        np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), 1e-13)  # a step in float32 would show


def test_autocast_around_the_whole_export():
    module, x = Function(lambda x: F.linear(x, x).relu().bfloat16() @ x), noise(5, 4)
    with torch.autocast("cpu", torch.bfloat16):
        content, expected = saved(module, x), eager(module, x)
    np.testing.assert_equal(interpret(read(content), {"x": x.numpy()}), expected)


def branch_on_data(x):
    return torch.cond(x.sum() > 0, lambda a: a.sin().add_(1), lambda a: a * x.shape[0], (x,))


def branch_on_size(x):
    return torch.cond(x.shape[0] > 5, lambda a: a[:2].clone(), lambda a: -a, (x,))


def loop(x):
    return while_loop(lambda i, a: a.abs().sum() < 100, lambda i, a: (i + 1, a * 2 + x), (torch.tensor(0), x.clone()))


def scanned(x):
    return scan(lambda total, row: (total + row * x[0], total * 2), torch.zeros(4), x, reverse=True)


def mapped(x):
    return map_rows(lambda row, other: row * other.sum(0), x, x * 2)


def combined(x):
    return associative_scan(lambda a, b: a * b, x, 0, combine_mode="pointwise")


def slow(*values):
    return [pytest.param(each, marks=pytest.mark.slow) for each in values]


@BOTH_FORMS
@pytest.mark.parametrize("function", [branch_on_data, *slow(branch_on_size, loop, scanned, mapped, combined)])
def test_control_flow(function, decomposed):
    module = Function(function)
    content = saved(module, noise(5, 4), decomposed=decomposed, **ROWS)
    with torch.compiler.set_stance("force_eager"):
        check_sequence(content, module, noise(5, 4).abs(), -noise(8, 4).abs())


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = torch.nn.Embedding(20, 8), torch.nn.BatchNorm1d(8)
        self.conv, self.head = torch.nn.Conv1d(8, 8, 3, padding=1), torch.nn.Linear(8, 20, bias=False)
        self.block = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.head.weight = self.embed.weight
        self.norm.running_mean.normal_()

    def forward(self, ids):
        x = self.norm(self.conv(self.embed(ids).mT)).relu_().mT
        x[:, 0] *= x.shape[1]
        return self.head(self.block(x))


@pytest.mark.parametrize(
    ("tier", "decomposed"),
    [
        ("optimized", False),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in (("optimized", True), ("compiled", False))),
    ],
)
def test_one_plan_serves_many_sizes_and_a_stack_of_requests(tier, decomposed, tmp_path, device):
    module, ids = Network().eval(), torch.arange(12).view(2, 6)
    content = saved(module, ids, decomposed=decomposed, dynamic_shapes=({0: ANY, 1: Dim("length", max=9)},))
    model = Prepared(read(content), tmp_path, device)
    plan = model.plan({"ids": ids}, tier, stack=2)
    requests = [torch.arange(21).view(3, 7) % 20, torch.arange(21).view(3, 7) // 2, torch.full((3, 7), 20)]
    *answers, refused = model.run(plan, *({"ids": each.numpy()} for each in requests))
    for answer, request in zip(answers, requests, strict=False):
        assert_same(answer, eager(module, request))
    assert refused is None
    assert not plan.admits(((3, 10),), 2)
    assert tier == "compiled" or "batch_norm" not in ops_of(plan)


@dataclasses.dataclass
class Pair:
    first: torch.Tensor
    second: torch.Tensor | None = None


Span = collections.namedtuple("Span", "start end")
torch.export.register_dataclass(Pair, serialized_type_name="tests.Pair")
torch.utils._pytree._register_namedtuple(Span, serialized_type_name="tests.Span")


class Structured(torch.nn.Module):
    def forward(self, batch, pair, span, factor, *rest, hiddenState, **more):
        tensors = [batch["pixel values"], batch["masks"][0], pair.first, *span, *rest, hiddenState, more["extra"]]
        for at, each in enumerate(tensors):
            assert each.shape[0] % (at + 2) == 0
        total = sum(each.sum() for each in tensors) * factor
        return {"hiddenState": total, "pair": Pair(total), "absent": None, "layers": [total + 1, Span(total, 2.5)]}


@pytest.mark.parametrize("strict", [False, *slow(True)])
def test_names_and_guards_follow_the_modules_own_structure(strict):
    a, b, c, d, e, f, g, h = tensors = [noise(2 * count) for count in range(2, 10)]
    open_sizes = torch.export.ShapesCollection()
    for each in tensors:
        open_sizes[each] = {0: ANY}
    arguments, keywords = ({"pixel values": a, "masks": [b]}, Pair(c), Span(d, e), 3, f), {"extra": h, "hiddenState": g}
    program = torch.export.export(Structured(), arguments, keywords, dynamic_shapes=open_sizes, strict=strict)
    torch.export.save(program, buffer := io.BytesIO())
    model = read(buffer.getvalue())
    names = [
        "batch.pixel values",
        "batch.masks.0",
        "pair.first",
        "span.start",
        "span.end",
        "rest_0",
        "hiddenState",
        "extra",
    ]
    assert sorted(model.program.inputs) == sorted(names)
    assert model.program.outputs == ("hiddenState_out", "pair.first_out", "layers.0", "layers.1.start", "layers.1.end")
    feed = {name: each.numpy() for name, each in zip(names, tensors, strict=True)}
    assert_same(interpret(model, feed), eager(Structured(), *arguments, **keywords))
    for at, name in enumerate(names):
        with pytest.raises(InvalidRequest, match=rf"expected \({name}.shape\[0\] % {at + 2}\) == 0, got .* = 11"):
            interpret(model, feed | {name: np.ones(11, "f4")})


@pytest.mark.parametrize(
    ("function", "names"),
    [(lambda x: x, ("output",)), (lambda x: (x, [x, None, x]), ("output_0", "output_1.0", "output_1.2"))],
)
def test_outputs_with_no_name_are_numbered(function, names):
    module = Function(function)
    assert check_sequence(saved(module, noise(2)), module, noise(2)).program.outputs == names


class Related(torch.nn.Module):
    def forward(self, odd, x, y, count):
        return odd.sum() + (x + y[1:]).sum() * count


@pytest.fixture(scope="module")
def related():
    rows, half = Dim("rows", min=3, max=6), Dim("half", max=5)
    open_sizes = {0: 2 * half + 1}, {0: rows}, {0: rows + 1}, ANY
    content = saved(Related(), noise(5), noise(4), noise(5), 7, dynamic_shapes=open_sizes)
    return check_sequence(content, Related(), (noise(11), noise(6), noise(7), 3), (noise(3), noise(3), noise(4), 9))


@pytest.mark.parametrize(
    ("odd", "x", "y", "message"),
    [
        (5, 2, 3, r"expected x.shape\[0\] >= 3, got x.shape\[0\] = 2"),
        (5, 7, 8, r"expected x.shape\[0\] <= 6, got x.shape\[0\] = 7"),
        (5, 4, 2, r"expected y.shape\[0\] == \(x.shape\[0\] \+ 1\), got y.shape\[0\] = 2, x.shape\[0\] = 4"),
        (6, 4, 5, r"expected odd.shape\[0\] == .*, got odd.shape\[0\] = 6"),
        (13, 4, 5, r"<= 5, got odd.shape\[0\] = 13"),
    ],
)
def test_sizes_outside_the_export_are_a_bad_request(related, odd, x, y, message):
    feed = {"odd": noise(odd).numpy(), "x": noise(x).numpy(), "y": noise(y).numpy(), "count": np.array(2)}
    with pytest.raises(InvalidRequest, match=message):
        interpret(related, feed)


def test_the_models_own_assertions_are_kept():
    def function(x):
        torch._assert_async((x < 9).all(), "too large")
        return sizes_from_data(x)

    model = read(saved(Function(function), noise(5, 4), **ROWS))
    with pytest.raises(InvalidRequest, match=r"assertion to hold \(too large\)"):
        interpret(model, {"x": np.full((2, 4), 9, "f4")})
    with pytest.raises(InvalidRequest, match=r"expected item <= 40, got item = 44"):
        interpret(model, {"x": np.ones((11, 4), "f4")})


def test_an_export_from_a_gpu_runs_on_any_device():
    def to_gpu(document):
        if isinstance(document, dict) and document.get("type") == "cpu":
            document |= {"type": "cuda", "index": 3}
        for each in document.values() if isinstance(document, dict) else document if isinstance(document, list) else ():
            to_gpu(each)

    module = Function(
        lambda self, x: self.w.to(x.device) * torch.arange(3, device=x.device) + x.new_ones(3), w=noise(3)
    )
    content = edited(edited(saved(module, noise(3)), to_gpu), to_gpu, "archive/data/weights/model_weights_config.json")
    assert b'"cuda"' in content
    assert b'"cpu"' not in content
    check_sequence(content, module, noise(3))


@torch.library.custom_op("tests::custom", mutates_args=("x",))
def custom(x: torch.Tensor) -> None:
    x.zero_()


def test_unsupported_ops_are_all_named():
    def function(x):
        custom(y := x.clone())
        torch.add(x, 1, out=y)
        return torch.special.airy_ai(y), x.clone().resize_(1), torch.vmap(torch.sin)(x)

    with pytest.raises(InvalidModel, match=r"unsupported ops.*run_decompositions") as refusal:
        interpret(read(saved(Function(function), noise(2))), {"x": noise(2).numpy()})
    for name in (
        "tests.custom.default",
        "aten.add.out",
        "aten.special_airy_ai",
        "aten.resize_.default",
        "_add_batch_dim",
    ):
        assert name in str(refusal.value)
