"""The rows of the op tests again, through the tracer, vmap and the compiler."""

import re

import msgspec
import numpy as np
import pytest

from graphmill.ops.registry import find_op, registry
from graphmill.program.descs import Block, Model, Program, VarDesc
from graphmill_client.wire.datatypes import BY_NUMPY
from tests.support.cases import assert_same, families, interpret
from tests.support.tiers import NoPlan, Prepared, ops_of

FAMILIES = families()
ALL_ROWS = [case for cases in FAMILIES.values() for case in cases]
FIRST_ROWS = list({case.op: case for case in reversed(ALL_ROWS) if case.op.startswith("onnx.")}.values())
NAMING = ("inputs", "outputs", "name", "after")
HONEST_REASONS = (
    "depends on the request's data|strings|random numbers|not a numeric tensor|onnx.Unique|unique |gradients"
)
# AOTInductor's C interface lacks factorizations, complex numbers and our own kernels, so their plans stay optimized.
NOT_COMPILED = re.compile(
    "(linalg_)?(slog)?det|linalg_(lu_.*|inv_ex|pinv|qr|eigh?|svd|solve_.*|cholesky_ex|matrix_exp)"
    "|complex|fft_.*|seeded_noise|align_by_pixel|largest_in_bins|unsuppressed_rows|marked_detections|best_proposals"
)


def can_travel(case):
    feed = list(case.feed().values())
    arrays = feed + [np.asarray(each) for each in case.oracle(case)]
    return (
        feed
        and all(each.size for each in feed)
        and all(each.dtype in BY_NUMPY and each.dtype != object for each in arrays)
    )


def variation(feed):
    """Another request of the same signature, whose floats differ."""
    return {
        name: array[..., ::-1].copy() if array.dtype.kind == "f" and array.ndim else array
        for name, array in feed.items()
    }


def plan_or_reason(model, feed, **order):
    try:
        return model.plan(feed, **order)
    except NoPlan as reason:
        assert any(each in str(reason) for each in HONEST_REASONS.split("|")), reason  # noqa: PT017
        return None


def with_output_types(case):
    """A row leaves every size open, where inference may not find the dtypes of a foreign op."""
    model = case.model()
    main, *others = model.program.blocks
    typed = {var.name for var in main.vars if var.dtype}
    outputs = {
        name: VarDesc(name, BY_NUMPY[np.asarray(array).dtype].name)
        for name, array in zip(model.program.outputs, case.oracle(case), strict=True)
        if name not in typed
    }
    main = msgspec.structs.replace(
        main, vars=(*(var for var in main.vars if var.name not in outputs), *outputs.values())
    )
    return model._replace(program=msgspec.structs.replace(model.program, blocks=(main, *others)))


def check_row(case, folder, device):
    if not can_travel(case):
        return
    feed, expected = case.feed(), case.oracle(case)
    model = Prepared(with_output_types(case), folder, device)
    if plan := plan_or_reason(model, feed):
        assert_same(model.run(plan, feed)[0], expected)
        other = variation(feed)
        answers = model.run(model.plan(feed, stack=3), feed, other, feed)
        assert_same(answers[0], expected)
        assert_same(answers[2], expected)
        if answers[1]:
            assert_same(answers[1], interpret(case.model(), other))


def test_every_op_has_a_row():
    covered = {op.type for case in ALL_ROWS for block in case.model().program.blocks for op in block.ops}
    # The first needs a stored model, in test_composition.py. The second is held to one step, in test_mxnet_models.py.
    assert set(registry()) - covered == {"model", "mxnet._contrib_quantized_rnn"}


@pytest.mark.parametrize("case", FIRST_ROWS[::3], ids=str)
def test_some_rows_optimized_and_batched(case, tmp_path):
    check_row(case, tmp_path, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("case", ALL_ROWS, ids=str)
def test_all_rows_optimized_and_batched(case, tmp_path, device):
    check_row(case, tmp_path, device)


@pytest.mark.gpu
@pytest.mark.parametrize("case", ALL_ROWS, ids=str)
def test_all_rows_interpreted_on_a_gpu(case):
    assert_same(interpret(case.model(), case.feed(), "cuda:0"), case.oracle(case))


def side_by_side(models):
    """One program that holds each of them under a prefix."""
    inputs, outputs, variables, ops, weights = [], [], [], [], {}
    for number, (_, program, own_weights) in enumerate(models):

        def renamed(names, prefix=f"{number}/"):
            if isinstance(names, dict):
                return {slot: renamed(each) for slot, each in names.items()}
            return names and prefix + names if isinstance(names, str) else tuple(map(renamed, names))

        [block] = program.blocks
        inputs += renamed(program.inputs)
        outputs += renamed(program.outputs)
        variables += [msgspec.structs.replace(var, name=renamed(var.name)) for var in block.vars]
        ops += [msgspec.structs.replace(op, **{key: renamed(getattr(op, key)) for key in NAMING}) for op in block.ops]
        weights |= dict(zip(renamed(list(own_weights)), own_weights.values(), strict=True))
    block = Block(tuple(variables), tuple(ops))
    return Model("program", Program(tuple(inputs), tuple(outputs), (block,)), weights)


def is_current(case):
    """Whether it means the same at the latest version of its dialect."""
    program = case.model().program
    ops = [op.type for op in program.blocks[0].ops]
    return len(program.blocks) == 1 and all(find_op(op, program.opsets) is find_op(op, {}) for op in ops)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "family", [name for name, cases in FAMILIES.items() if any(each.op in registry() for each in cases)]
)
def test_a_family_compiled_as_one_graph(family, tmp_path, device):
    cases = []
    for case in {
        case.op: case for case in reversed(FAMILIES[family]) if is_current(case) and can_travel(case)
    }.values():
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        plan = plan_or_reason(Prepared(with_output_types(case), folder), case.feed())
        if plan and not any(map(NOT_COMPILED.fullmatch, ops_of(plan))):
            cases.append(case)
    if not cases:
        pytest.skip("no row of it can be compiled")
    model = Prepared(side_by_side(map(with_output_types, cases)), tmp_path, device)
    feed = {f"{number}/{name}": array for number, case in enumerate(cases) for name, array in case.feed().items()}
    [answer] = model.run(model.plan(feed, tier="compiled"), feed)
    for case in cases:
        expected = case.oracle(case)
        assert_same(answer[: len(expected)], expected)
        answer = answer[len(expected) :]
