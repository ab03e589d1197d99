"""What holds for every core op, checked on the rows of the op tests: gradients, ragged rows, empty inputs, weights."""

import numpy as np
import pytest
import torch

from graphmill import functional
from graphmill.engine.interpreter import Interpreter
from graphmill.ops.registry import CORE, registry
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Ragged, from_numpy, to_numpy
from graphmill.program.descs import Block, BlockRef, Model, OpDesc, Program
from tests.support.cases import Case, assert_same, bind_model, check, families, interpret
from tests.support.tiers import Prepared
from tests.support.written import row

OPS = {name: op for name, versions in registry().items() for op in versions.values() if op.dialect.name == CORE}
ROWS = [case for cases in families().values() for case in cases if type(case) is Case and case.op in OPS]
# Those on ragged and sparse values, arrays and blocks have whole programs as rows, and tests of their own.
TENSOR_OPS = {case.op for case in ROWS}
# Their gradients are not those of their values, or they work in float32 whatever they are given.
NOT_BY_DIFFERENCES = {"fake_quantize", "stop_gradient", "dynamic_quantize", "dequantize", "bitcast"}
STEP = 1e-6


def tensors_of(case):
    return [each if each is None or each.dtype.kind in "OU" else from_numpy(each.copy()) for each in case.arrays()]


def call(case, inputs, **attrs):
    """Through `graphmill.functional`."""
    op = OPS[case.op]
    count = {name: case.outputs for kind, name in op.supplied.items() if kind is OutputCount}
    left_out = [slot.default for slot in op.slots.values() if slot.feedable]
    given = [left_out[at] if each is None else each for at, each in enumerate(inputs)]
    result = getattr(functional, case.op)(*given, **case.attrs | attrs, **count)
    return (
        [torch.tensor(result)]
        if op.gives_sizes
        else list(result if isinstance(result, tuple) else [result])[: case.outputs]
    )


def arguments_of(case):
    slots, inputs = OPS[case.op].slots, tensors_of(case)
    arguments = {
        name: slot.canonical(case.attrs[name]) if name in case.attrs else slot.default for name, slot in slots.items()
    }
    for at, (name, slot) in enumerate((name, slot) for name, slot in slots.items() if slot.feedable):
        if slot.variadic:
            arguments[name] = tuple(inputs[at:])
        elif at < len(inputs) and inputs[at] is not None:
            arguments[name] = inputs[at] if slot.value_types else inputs[at].tolist()
    return arguments


def slot_at(case, position):
    slots = [slot for slot in OPS[case.op].slots.values() if slot.feedable]
    return slots[min(position, len(slots) - 1)]


def test_every_core_op_is_documented():
    assert [name for name, op in OPS.items() if not op.describe()["doc"]] == []
    assert {case.op for case in ROWS if case.outputs > 1 and not OPS[case.op].outputs} == {
        *("split", "unstack", "meshgrid", "clip_by_norm")  # any number of them
    }


def test_each_row_as_a_function():
    for case in ROWS:
        if all(each is None or each.dtype.kind not in "OU" for each in case.arrays()):
            assert_same(list(map(to_numpy, call(case, tensors_of(case)))), case.oracle(case))


def differentiable(case):
    """The positions of its float tensors."""
    return [
        at
        for at, each in enumerate(case.arrays())
        if each is not None and each.dtype in ("f4", "f8") and each.size and slot_at(case, at).value_types
    ]


def gives_floats(case):
    return any(np.asarray(each).dtype in ("f4", "f8") and np.size(each) for each in case.oracle(case))


GRADIENT_ROWS = [
    case for case in ROWS if case.op not in NOT_BY_DIFFERENCES and differentiable(case) and gives_floats(case)
]


def along_a_line(case):
    """The op as a function of one number, which moves it from near the row's inputs: they may lie on a kink."""
    random, inputs, positions = np.random.default_rng(0), tensors_of(case), differentiable(case)
    wide = {"dtype": "float64"} if "dtype" in OPS[case.op].slots else {}
    for at in positions:
        finite = torch.where((inputs[at].abs() < 1e3) & (inputs[at].abs() > 1e-2), inputs[at].double(), 0.5)
        inputs[at] = finite * torch.tensor(random.uniform(0.99, 0.999, finite.shape)) + random.uniform(1e-4, 1e-3)
    inputs = [each.double() if getattr(each, "dtype", None) == torch.float32 else each for each in inputs]
    directions = {at: torch.tensor(random.standard_normal(inputs[at].shape)) for at in positions}

    def total(distance):
        moved = [each + distance * directions[at] if at in directions else each for at, each in enumerate(inputs)]
        outputs = torch.cat([each.flatten() for each in call(case, moved, **wide) if each.is_floating_point()])
        return outputs * torch.arange(len(outputs)).double().cos()

    near = inputs
    for into_domain in (torch.clone, torch.abs, torch.sigmoid, lambda x: 1 + x.abs()):
        inputs = [into_domain(each) if at in directions else each for at, each in enumerate(near)]
        if (finite := total(0).isfinite()).all():
            break
    return lambda distance: total(distance)[finite].sum()


def assert_has_its_slope(function, tolerance):
    at = torch.zeros((), dtype=torch.float64)
    difference = (function(at + STEP) - function(at - STEP)) / (2 * STEP)
    assert float(torch.func.grad(function)(at)) == pytest.approx(float(difference), 10 * tolerance, tolerance)


@pytest.mark.parametrize("case", GRADIENT_ROWS, ids=str)
def test_gradient_against_finite_differences(case):
    assert_has_its_slope(along_a_line(case), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("case", GRADIENT_ROWS, ids=str)
def test_second_gradient_against_finite_differences(case):
    function = along_a_line(case)
    assert_has_its_slope(torch.func.grad(lambda distance: function(distance).double().asinh()), 1e-5)


def test_fake_quantize_passes_gradients_within_its_range():
    x = torch.tensor([-9, 0.26, 9], requires_grad=True)
    functional.fake_quantize(x, torch.tensor(0.1), low=-8, high=7).sum().backward()
    assert x.grad.tolist() == pytest.approx([0, 1, 0])


ONE_ROW_EACH = {case.op: case for case in GRADIENT_ROWS if all(each.dtype == "f4" for each in case.oracle(case)[:1])}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] * (at % 5 > 0)) for at, case in enumerate(ONE_ROW_EACH.values())],
    ids=str,
)
def test_the_grad_op_agrees_with_autograd(case):
    program, positions, inputs = case.model().program, differentiable(case), tensors_of(case)
    [main], names = program.blocks, tuple(f"in{at}" for at in positions)
    gradients = tuple(f"d{name}" for name in names)
    outer = Block(main.vars, (OpDesc("grad", names, gradients, {"body": BlockRef(1)}),))
    model = Model("program", Program(program.inputs, gradients, (outer, Block((), main.ops, names, ("out0",)))), {})
    variables = [inputs[at].requires_grad_() for at in positions]
    total = call(case, inputs)[0].sum() + sum(each[None][:0].sum() for each in variables)
    assert_same(interpret(model, case.feed()), [each.numpy() for each in torch.autograd.grad(total, variables)])


def test_a_gradient_passes_through_the_boxes_that_survive():
    source = """
        def body(scores):
            rows = non_max_suppression(boxes, scores, limit=3, max_overlap=0.5)
            return gather_nd(scores, rows)
        y = grad(scores, body=body)
        return y
    """
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]])
    check(row("grad", source, lambda *_: np.float32([[[0, 1, 1]]]), boxes=boxes, scores=np.float32([[[1, 3, 2]]])))


def kept(case):
    """The positions of the inputs whose rows it keeps, if they have as many each."""
    rule, arrays = OPS[case.op].keeps_rows, case.arrays()
    slots = rule(arguments_of(case)) if callable(rule) else rule or ()
    positions = [
        at for at, each in enumerate(arrays) if each is not None and each.ndim and slot_at(case, at).name in slots
    ]
    is_plain = all(arrays[at].dtype.kind not in "OU" and f"in{at}" in case.feed() for at in positions)
    return positions if is_plain and len({len(arrays[at]) for at in positions}) == 1 else []


ROW_WISE = [case for case in ROWS if kept(case)]


@pytest.mark.parametrize("case", ROW_WISE, ids=str)
def test_rows_are_kept_and_there_may_be_none(case):
    positions, arrays, expected = kept(case), case.arrays(), list(map(np.asarray, case.oracle(case)))
    count = len(arrays[positions[0]])
    offsets = torch.tensor([0, count // 2, count // 2, count])
    inputs = {
        f"in{at}": Ragged(each, (offsets,)) if at in positions else each for at, each in enumerate(tensors_of(case))
    }
    outputs = Interpreter(bind_model(case.model())).run([inputs[name] for name in case.feed()])
    assert [isinstance(each, Ragged) and each.offsets[0] is offsets for each in outputs] == [
        each.ndim > 0 for each in expected
    ]
    assert_same([to_numpy(each.values if isinstance(each, Ragged) else each) for each in outputs], expected)
    # A seed's numbers go to the rows in turn.
    for part in (slice(0), slice(1)) if OPS[case.op].random else (slice(0), slice(1), slice(1, None)):
        feed = case.feed() | {f"in{at}": arrays[at][part] for at in positions}
        pairs = [
            (ours, theirs[part])
            for ours, theirs in zip(interpret(case.model(), feed), expected, strict=True)
            if theirs.ndim
        ]
        assert_same([ours for ours, _ in pairs], [theirs for _, theirs in pairs])


def test_every_op_has_a_row_that_keeps_rows_or_is_empty():
    row_wise = {case.op for case in ROW_WISE}
    assert {name for name in TENSOR_OPS if OPS[name].keeps_rows} == row_wise
    empty = {
        case.op
        for case in ROWS
        if any(each is not None and np.size(each) == 0 for each in [*case.arrays(), *case.oracle(case)])
    }
    assert TENSOR_OPS - row_wise - empty == set()


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("softmax", {"axis": 0}),
        ("cumsum", {"axis": -2}),
        ("flip", {"axes": (0,)}),
        ("transpose", {}),
        ("reduce_sum", {"axes": (0,)}),
    ],
)
def test_an_op_that_mixes_rows_gives_a_plain_tensor(op, attrs):
    rows = Ragged(torch.ones(3, 3), (torch.tensor([0, 1, 3]),))
    [y] = Interpreter(bind_model(Case(op, [(3, 3)], attrs).model())).run([rows])
    assert isinstance(y, torch.Tensor)


def test_layers_know_the_shapes_of_their_weights():
    known = set()
    for case in (case for case in ROWS if OPS[case.op].parameters):
        arguments = arguments_of(case)
        for name, rule in OPS[case.op].parameters.items():
            shape = tuple(rule(arguments | dict.fromkeys(OPS[case.op].parameters)))
            if arguments[name] is not None and None not in shape:
                assert shape == arguments[name].shape, (case, name)
                known.add((case.op, name))
    assert {(op, name) for op in TENSOR_OPS for name in OPS[op].parameters} - known == {("instance_norm", "bias")}


def fed_settings(case):
    return [
        name
        for name, each in case.feed().items()
        if each.ndim == 0 and (slot := slot_at(case, int(name[2:]))).plain_type and slot.value_types
    ]


FED_ROWS = {case.op: case for case in reversed(ROWS) if fed_settings(case)}
QUICK = ("scale", "leaky_relu", "dropout", "sgd_update")


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[] if op in QUICK else pytest.mark.slow) for op, case in FED_ROWS.items()],
    ids=str,
)
def test_one_plan_serves_every_value_of_a_fed_setting(case, tmp_path):
    model, names = Prepared(case.model(), tmp_path), fed_settings(case)
    feed = case.feed()
    other = feed | {
        name: np.asarray(feed[name] * 0.5 if feed[name].dtype.kind == "f" else feed[name] + 1, feed[name].dtype)
        for name in names
    }
    expected = [interpret(case.model(), each) for each in (feed, other)]
    assert not np.array_equal(expected[0][0], expected[1][0])
    solo, stacked = model.plan(feed), model.plan(feed, stack=2)
    for answers in (model.run(solo, feed) + model.run(solo, other), model.run(stacked, feed, other)):
        for answer, wanted in zip(answers, expected, strict=True):
            assert_same(answer, wanted)
