"""What a check says of a right program: all that is certain, and nothing else."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import graphmill
from graphmill.engine.inference.checking import check_program
from graphmill.engine.interpreter import Interpreter
from graphmill.program.descs import VarDesc
from tests.support.written import program_of, written


def var(name, shape, dtype="float32", **facts):
    return {"name": name, "dtype": dtype, "shape": shape, **facts}


def weight(name, shape=None, **facts):
    return {"name": name, "shape": shape, "role": "parameter", **facts}


def tensor(shape, dtype="float32", **facts):
    return {"dtype": dtype, "shape": shape, **facts}


X, FLAG, N = var("x", [-1, 3]), var("flag", [], "bool"), var("n", [], "int64")
WORDS = var("words", [-1, 4], kind="ragged")
UNKNOWN = tensor(None, None)

# Each has a source, its variables, and the type of `y`.
PROGRAMS = {
    "a size that a weight decides": ("y = matmul(x, w)", [var("x", [-1, -1]), weight("w", [3, 4])], tensor([-1, 4])),
    "a size of zero": ("y = concat(x, x, axis=1)", [var("x", [0, 2])], tensor([0, 4])),
    "broadcasting": ("y = add(x, z)", [var("x", [-1, -1]), var("z", [5, 1])], tensor([5, -1])),
    "a slice that may be cut short": ("y = slice(x, [0], [2])", [X], tensor([-1, 3])),
    "a slice that ends far out": ("y = slice(x, [0], [100000])", [X], tensor([-1, 3])),
    "a rank that a size decides": ("y = squeeze(x)", [X], tensor(None)),
    "a size that only one product fits": ("y = reshape(x, [7, 11, 13])", [var("x", [-1, -1])], tensor([7, 11, 13])),
    "no rank": ("y = relu(x)", [var("x", None)], tensor(None)),
    "a rank that the op gives": ("y = matmul(flatten(x), w)", [var("x", None), weight("w", [6, 2])], tensor([-1, 2])),
    "a rank that the op needs": (
        "y = onnx.Conv(x, w)",
        [var("x", None), weight("w", [8, 3, 3, 3])],
        tensor([-1, 8, -1, -1]),
    ),
    "no rank against a high one": ("y = add(x, z)", [var("x", None), var("z", [2] * 6)], tensor(None)),
    "sizes through a shape": (
        "y = reshape(x, concat(slice(shape(x), [0], [2]), [4, -1]))",
        [var("x", [-1, -1, 12])],
        tensor([-1, -1, 4, 3]),
    ),
    "arithmetic on sizes": ("y = reshape(x, concat([-1], mul(shape(x, start=1), [2])))", [X], tensor([-1, 6])),
    "a fed shape": ("y = reshape(x, s)", [var("x", [2, 6]), var("s", [3], "int64")], tensor([-1, -1, -1])),
    "a fed shape of any length": ("y = reshape(x, s)", [X, var("s", [-1], "int64")], tensor(None)),
    "a fed axis": ("y = unsqueeze(x, s)", [var("x", [3, 3]), var("s", [1], "int64")], tensor([-1, -1, -1])),
    "a fed scale": ("y = scale(x, s)", [X, var("s", [])], tensor([-1, 3])),
    "constant scales": ("y = onnx.Resize(x, _, [1.0, 2.0])", [X], tensor([-1, 6])),
    "fed scales": ("y = onnx.Resize(x, _, s)", [var("x", [2, 3]), var("s", [2])], tensor([-1, -1])),
    "nonzero": ("y = onnx.NonZero(x)", [var("x", [2, 3])], tensor([2, -1], "int64")),
    "unique": ("y = onnx.Unique(x)", [var("x", [6])], tensor([-1])),
    "strings that move": ("y = transpose(s)", [var("s", [-1, 2], "string")], tensor([2, -1], "string")),
    "strings that are read": ("y = onnx.StringSplit(s)", [var("s", [2], "string")], tensor([-1, -1], "string")),
    "strings that are compared": ("y = onnx.Equal(s, s)", [var("s", [2], "string")], tensor([-1], "bool")),
    "rows that stay ragged": ("y = sequence_softmax(words)", [WORDS], tensor([-1, 4], kind="ragged", levels=1)),
    "pooled sequences": ("y = sequence_pool(words)", [WORDS], tensor([-1, 4])),
    "a pooled level": ("y = sequence_pool(words)", [WORDS | {"levels": 3}], tensor([-1, 4], kind="ragged", levels=2)),
    "padded sequences": ("y = sequence_pad(words)", [WORDS], tensor([-1, -1, 4])),
    "sparse": ("y = to_csr(x)", [X], tensor([-1, 3], kind="csr")),
    "a sparse product": ("y = sparse_matmul(s, x)", [X, var("s", [5, -1], kind="csr")], tensor([5, 3])),
    "an array": ("y = array_unstack(x)", [X], tensor([3], kind="array")),
    "an item of a long array": ("y = array_read(a, index=7)", [var("a", [2], kind="array")], tensor([2])),
    "branches": (
        """
        def twice(): return concat(z, z)
        def once(): return z
        y = cond(flag, then_block=twice, else_block=once)
        """,
        [FLAG, var("z", [2, 3])],
        tensor([-1, 3]),
    ),
    "branches of two dtypes": (
        """
        def whole(): return cast(x, dtype="int32")
        def same(): return x
        y = onnx.If(flag, then_branch=whole, else_branch=same)
        """,
        [FLAG, X],
        tensor([-1, 3], None),
    ),
    "state that grows": (
        """
        def goes_on(s): return flag
        def body(s): return concat(s, z)
        y = while_(z, condition=goes_on, body=body)
        """,
        [FLAG, var("z", [1, 3])],
        tensor([-1, 3]),
    ),
    "state that grows late": (
        """
        def goes_on(a, b, c, d, e): return flag
        def body(a, b, c, d, e): return b, c, d, e, concat(e, z)
        y = while_(z, z, z, z, z, condition=goes_on, body=body)
        """,
        [FLAG, var("z", [1, 3])],
        tensor([-1, 3]),
    ),
    "a loop with no end": (
        """
        def goes_on(s): return True
        def body(s): return relu(s)
        y = while_(x, condition=goes_on, body=body)
        """,
        [X],
        tensor([-1, 3]),
    ),
    "an array that a loop fills": (
        """
        def goes_on(i, a): return less(i, n)
        def body(i, a): return add(i, 1), array_write(a, z)
        i, a = while_(0, array(), condition=goes_on, body=body)
        y = array_stack(a)
        """,
        [N, var("z", [2, 3])],
        tensor([-1, 2, 3]),
    ),
    "steps of a loop": (
        """
        def body(i, go, s): return go, relu(s), s
        last, y = onnx.Loop(n, _, z, body=body)
        """,
        [N, var("z", [2])],
        tensor([-1, 2]),
    ),
    "rows of any number": (
        """
        def body(s, row): return add(s, row), concat(row, row)
        last, y = foreach(z, x, body=body)
        """,
        [X, var("z", [3])],
        tensor([-1, 6]),
    ),
    "a million rows": (
        """
        def body(s, row): return add(s, row), s
        last, y = foreach(z, x, body=body)
        """,
        [var("x", [1000000, 30]), var("z", [30])],
        tensor([1000000, 30]),
    ),
    "a step block": (
        """
        def step(h, row):
            new = add(h, matmul(row, w))
            return new, new
        last, y = recurrent(x, words, body=step)
        """,
        [X, WORDS, weight("w", [4, 3])],
        tensor([-1, 3], kind="ragged", levels=1),
    ),
    "rows dealt to two blocks": (
        """
        def one(rows): return matmul(rows, w)
        def other(rows): return relu(matmul(rows, w))
        y = if_rows(c, x, then_block=one, else_block=other)
        """,
        [X, var("c", [-1], "bool"), weight("w", [3, 5])],
        tensor([-1, 5]),
    ),
    "a named block on two shapes": (
        """
        @op
        def twice(a): return concat(a, a, axis=1)
        y = twice(twice(x))
        """,
        [X],
        tensor([-1, 12]),
    ),
    "a second gradient": (
        """
        def outer(a):
            def inner(b): return mul(b, b)
            return grad(a, body=inner)
        y = grad(x, body=outer)
        """,
        [X],
        tensor([-1, 3]),
    ),
}


def source_of(body):
    return f"{body}return y" if body.startswith("\n") else f"{body}\nreturn y"


SLOWEST = {"a step block", "a fed shape of any length", "padded sequences", "a rank that the op gives"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOWEST)) for name in PROGRAMS]
)
def test_type_of(name, monkeypatch):
    monkeypatch.delattr(Interpreter, "run")
    body, variables, expected = PROGRAMS[name]
    program = written(source_of(body), [each if "dtype" in each else each | {"dtype": "float32"} for each in variables])
    program["inputs"] = [each["name"] for each in variables if "role" not in each]
    assert graphmill.check(program)["vars"]["y"] == expected


def test_every_variable_of_the_first_block_is_listed():
    program = written("h = relu(x)\ny = add(h, s)\nreturn y", [X, var("s", [-1, 3], data=[], next="y")])
    assert graphmill.check(json.dumps(program).encode()) == {"vars": dict.fromkeys("xshy", tensor([-1, 3]))}


def test_parameters_get_their_shapes():
    source = "h = sequence_conv(words, w, b, size=3, filters=5)\ny = sequence_conv(h, v, size=2, filters=7)\nreturn y"
    variables = [WORDS | {"dtype": "float64"}, weight("w"), weight("b"), weight("v", [2, -1, -1])]
    found = graphmill.check(written(source, variables))["vars"]
    assert [found[name] for name in "wbv"] == [tensor(shape, "float64") for shape in ([3, 4, 5], [5], [2, 5, 7])]
    assert found["y"]["shape"] == [-1, 7]


def test_what_is_unknown_stays_so_until_it_is_declared():
    source = "a = add(x, w)\nb = relu(a)\ny = transpose(b)\nreturn y"
    found = graphmill.check(written(source, [X, weight("w"), var("b", [-1, 3])]))["vars"]
    assert [found[name] for name in "wa"] == [UNKNOWN, UNKNOWN]
    assert found["y"] == tensor([3, -1])


def doubling(levels, innermost):
    lines = ["@op", f"def b0(a): return {innermost}"]
    for level in range(1, levels):
        lines += ["@op", f"def b{level}(a): return b{level - 1}(b{level - 1}(a))"]
    return "\n".join([*lines, f"y = b{levels - 1}(x)", "return y"])


@pytest.mark.parametrize(
    ("innermost", "x", "expected"),
    [
        ("add(a, 1)", var("x", [], "int64", data=0), tensor([], "int64")),
        pytest.param("concat(a, [1.0])", var("x", [1]), tensor([-1]), marks=pytest.mark.slow),
    ],
)
def test_blocks_that_call_each_other_twice_take_no_exponential_time(innermost, x, expected):
    reply = graphmill.check(written(doubling(24, innermost), [x]))
    assert (reply["vars"]["y"], "timed_out" in reply) == (expected, False)


def test_blocks_may_nest_as_deep_as_binding_allows():
    assert graphmill.check(written(doubling(64, "relu(a)"), [X]))["vars"]["y"] == tensor([-1, 3])


def test_a_stored_model_is_taken_at_its_word():
    program = program_of("@op\ndef stored(a): return matmul(a, a)\ny = relu(stored(x))\nreturn y", [X])
    main, block = program.blocks
    block = replace(block, opsets={}, vars=(VarDesc(block.outputs[0], "float32", (-1, 7)),))
    assert check_program(replace(program, blocks=(main, block)))["vars"]["y"] == tensor([-1, 7])


def test_a_chain_of_writes_to_an_array_is_soon_one_finding():
    writes = "".join(f"a{at + 1} = array_write(a{at}, x)\n" for at in range(2000))
    program = program_of(f"a0 = array()\n{writes}y = array_read(a2000, 500)\nreturn y", [X])
    reply = check_program(program, seconds=20)
    assert (reply["vars"]["y"], "timed_out" in reply) == (tensor([-1, 3]), False)


def test_a_state_that_changes_only_after_many_steps_is_not_taken_for_settled():
    line = ", ".join(f"s{at}" for at in range(1, 11))
    source = f"def step(s0, {line}, row): return {line}, s10\ny = foreach({'a, ' * 10}b, x, body=step)\nreturn y"
    assert graphmill.check(written(source, [X, var("a", [1]), var("b", [2])]))["vars"]["y"] == tensor([-1])


def test_an_op_with_very_many_inputs():
    source = f"y = concat({'x, z, ' * 200}axis=1)\nreturn y"
    assert graphmill.check(written(source, [X, var("z", [-1, 2])]))["vars"]["y"] == tensor([-1, 1000])


def test_a_check_ends_when_its_time_is_up():
    assert check_program(program_of("y = relu(x)\nreturn y", [X]), seconds=0) == {
        "vars": {"x": tensor([-1, 3]), "y": UNKNOWN},
        "timed_out": True,
    }


def test_a_long_chain_meets_no_recursion_limit():
    ops = [
        {"type": "scale", "inputs": [f"v{at}"], "outputs": [f"v{at + 1}"], "attrs": {"scale": at + 0.5}}
        for at in range(3000)
    ]
    program = {"inputs": ["v0"], "outputs": ["v3000"], "blocks": [{"vars": [var("v0", [-1, 3])], "ops": ops}]}
    assert graphmill.check(program)["vars"]["v3000"] == tensor([-1, 3])


def test_an_undeclared_ragged_output_travels_with_its_offsets(tmp_path):
    source = "y = sequence_reverse(words)\nreturn y, sequence_pool(words)"
    (path := tmp_path / "model.json").write_text(json.dumps(written(source, [var("words", [-1, -1], kind="ragged")])))
    with graphmill.load(path) as model:
        assert [(each.datatype, each.shape) for each in model.signature.outputs] == [
            ("FP32", (-1, -1)),
            ("FP32", (-1, -1)),
            ("INT64", (-1,)),
        ]
        reply = model.run({"words": np.float32([[1], [2], [3]]), "words.lod": np.int64([0, 2, 3])})
    assert (reply["y"].tolist(), reply["y.lod"].tolist()) == ([[2], [1], [3]], [0, 2, 3])
