"""What symbols compute, against NumPy."""

import json
import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphmill
from graphmill_client import mxnet, ops
from graphmill_client.symbol import (
    Symbol,
    SymbolError,
    block,
    cond,
    foreach,
    grad,
    group,
    if_rows,
    initializers,
    load,
    model,
    parameter,
    recurrent,
    state,
    variable,
    while_loop,
)

X = np.array([[1, 2], [0.5, 3], [4, 0.25]], np.float32)
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"]


@pytest.mark.parametrize(("make", "dtype"), [(variable, "float64"), (variable, "float32"), (mxnet.var, "float32")])
def test_operators(run, make, dtype):
    def results(x):
        functions = [getattr(operator, name) for name in ARITHMETIC]
        return [-x, abs(-x), *(each for f in functions for each in (f(x, 2), f(0.3, x), f(x, x * x)))]

    found = run(group(results(make("x", shape=[3, 2], dtype=dtype))), x=X.astype(dtype))
    assert found[2].dtype == dtype
    assert_allclose(found, results(X.astype(dtype)), rtol=1e-14 if dtype == "float64" else 1e-6)


def test_operators_on_integers_booleans_and_arrays(run):
    def results(n, x):
        return [n + 1, n // -2, n % 3, n & 6, 1 | n, n ^ n, ~n, (n > 0) & ~(n > 5) | (n == -7), X.T @ x, x @ X.T, X - x]

    n = np.array([-7, 3, 9], np.int8)
    found = run(group(results(variable("n", [3], "int8"), variable("x", [3, 2]))), n=n, x=X)
    for ours, theirs in zip(found, results(n, X), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("number", [0.5, 300])
def test_a_number_that_the_dtype_cannot_hold_is_refused(number):
    with pytest.raises(SymbolError, match="a number that int8 holds"):
        (variable("n", [3], "int8") * number).infer()


def test_attributes_may_be_fed(run):
    x, n = variable("x", [3, 2]), variable("n", [], "int64")
    scaled, shaped = run(group(ops.scale(x, variable("s", [])), ops.reshape(x, [n, -1])), x=X, s=np.float32(3), n=2)
    assert_array_equal(scaled, 3 * X)
    assert_array_equal(shaped, X.reshape(2, -1))


def two_layers():
    return ops.linear(ops.tanh(ops.linear(variable("x", [-1, 2]), units=5, name="a")), units=3, name="b")


def test_parameters_are_inferred_and_seeded(run):
    assert two_layers().infer_shape() == ([(-1, 2), (5, 2), (5,), (3, 5), (3,)], [(-1, 3)], [])
    assert two_layers().infer_type(x="float16").arguments == ["float16"] * 5
    net = two_layers().initialize(seed=1)
    w = net.weights
    assert_allclose(run(net, x=X)[0], np.tanh(X @ w["a_weight"].T) @ w["b_weight"].T, atol=1e-6)
    assert_array_equal(two_layers().initialize(seed=1).weights["b_weight"], w["b_weight"])
    assert not np.array_equal(two_layers().initialize(seed=2).weights["b_weight"], w["b_weight"])
    with pytest.raises(SymbolError, match="'fc_weight' is not known"):
        ops.linear(variable("x"), units=2, name="fc").initialize()
    with pytest.raises(SymbolError, match="expected shape \\[3\\], got \\[2\\]"):
        net.with_weights({"b_bias": [1, 2]})


@pytest.mark.parametrize(
    ("init", "mean", "deviation"),
    [
        (initializers.ones(), 1, 0),
        (initializers.zeros(), 0, 0),
        (initializers.constant(0.5), 0.5, 0),
        (initializers.uniform(3), 0, 3**0.5),
        (initializers.normal(2), 0, 2),
        (initializers.xavier(), 0, (2 / 500) ** 0.5),
        (initializers.kaiming(), 0, (2 / 400) ** 0.5),
        (initializers.orthogonal(), 0, (1 / 400) ** 0.5),
    ],
    ids=str,
)
def test_initializers(init, mean, deviation):
    value = parameter("w", [100, 400], init=init).initialize().weights["w"]
    assert_allclose([value.mean(), value.std()], [mean, deviation], atol=0.02 * deviation)


def test_gradients_of_any_order(run):
    x = variable("x", [3, 2])
    first = grad(ops.sin(x) * x, "x")
    found = run(group(first, second := grad(first, x), grad(second, x), grad(x * ops.stop_gradient(x), x)), x=X)
    sin, cos = np.sin(X), np.cos(X)
    assert_allclose(found, [sin + X * cos, 2 * cos - X * sin, -3 * sin - X * cos, X], atol=1e-5)


def test_gradients_by_internals_and_by_what_they_depend_on(run):
    x, unused = variable("x", [3, 2]), variable("unused", [3, 2])
    inner = x * x
    found = run(grad(inner * x, [x, inner, unused], value=True), x=X, unused=X)
    assert_allclose(found, [3 * X**2, X, 0 * X, X**3], rtol=1e-6)


def test_gradients_by_parameters_of_inferred_shape(run):
    y = ops.linear(variable("x", [-1, 2]), units=4, name="fc")
    net = grad(y * y, ["fc_weight", "fc_bias"]).initialize()
    outputs = X @ net.weights["fc_weight"].T
    by_weight, by_bias = run(net, x=X)
    assert_allclose(by_weight, 2 * outputs.T @ X, rtol=1e-5)
    assert_allclose(by_bias, 2 * outputs.sum(0), rtol=1e-5)


def test_cond_runs_one_side_and_closes_over_symbols(opened):
    x, at = variable("x", [3, 2]), variable("at", [], "int64")
    doubled = x * 2
    model = opened(cond(at < 3, lambda: ops.gather(doubled, at), lambda: ops.reduce_sum(x, [0])))
    assert_array_equal(*model.run({"x": X, "at": 1}).values(), 2 * X[1])
    assert_array_equal(*model.run({"x": X, "at": 7}).values(), X.sum(0))


def test_nested_loops_and_their_gradient(run):
    x, gain = variable("x", [3, 2]), variable("gain", [])

    def step(total, row):
        _, cubed = while_loop(lambda n, _: n < 3, lambda n, value: (n + 1, value * gain), [0, row])
        return total + cubed, total

    last, earlier = foreach(step, x, np.zeros(2, np.float32), reverse=True)
    found = run(group(last, earlier, grad(last, gain)), x=X, gain=np.float32(2))
    assert_allclose(found[0], 8 * X.sum(0))
    assert_allclose(found[1], [8 * X[1:].sum(0), 8 * X[2], [0, 0]])
    assert_allclose(found[2], 12 * X.sum())


def test_recurrent_and_if_rows(opened):
    x, first = variable("x", [-1, 2], levels=1), variable("first", [-1, 2])
    last, steps = recurrent(lambda h, row: (h * 2 + row,) * 2, x, first)
    picked = if_rows(ops.reduce_max(last, [1]) > 6.5, lambda rows: -rows, lambda rows: rows + 100, last)
    found = opened(group(steps=steps, picked=picked)).run({"x": X, "x.lod": np.array([0, 2, 3]), "first": 0 * X[:2]})
    assert_array_equal(found["steps"], [X[0], 2 * X[0] + X[1], X[2]])
    assert_array_equal(found["steps.lod"], [0, 2, 3])
    assert_array_equal(found["picked"], [-2 * X[0] - X[1], X[2] + 100])


def test_an_argument_may_not_leave_its_function():
    leaked = []
    foreach(lambda row: leaked.append(row) or row, variable("x"))
    with pytest.raises(SymbolError, match="used outside"):
        ops.relu(leaked[0]).to_program()


def test_a_named_block_is_held_once_with_weights_for_each_use(run):
    shared = parameter("shared", value=[1.0, 2.0])

    @block
    def tanh(x, gain):
        return ops.tanh(ops.linear(x, units=2, name="fc")) * gain + shared

    net = tanh(tanh(variable("x", [-1, 2]), 2.0, name="a"), gain=3.0, name="b").initialize()
    assert len(net.to_program()["blocks"]) == 2
    w = net.weights
    assert set(w) == {"shared", "a_fc_weight", "a_fc_bias", "b_fc_weight", "b_fc_bias"}
    expected = np.tanh((np.tanh(X @ w["a_fc_weight"].T) * 2 + [1, 2]) @ w["b_fc_weight"].T) * 3 + [1, 2]
    assert_allclose(run(net, x=X)[0], expected, atol=1e-5)


def test_state_survives_copying_and_may_grow(opened):
    x, total, seen = variable("x", [1, 2]), state("total", value=[[1.0, 1.0]]), state("seen", [-1, 2])
    total.set_next(total + x)
    seen.set_next(joined := ops.concat(seen, x))
    step = opened(Symbol.from_program((net := group(total, joined).copy()).to_program(), net.weights)).sequence()
    *_, (before, history) = (step({"x": row[None]}).values() for row in X)
    assert_array_equal(before, [1 + X[0] + X[1]])
    assert_array_equal(history, X)


def test_a_sparse_input(opened):
    model = opened(ops.sparse_matmul(variable("a", [-1, 3], kind="csr"), X))
    parts = {"values": np.float32([2, 3]), "indices": [2, 0], "shape": [2, 3], "indptr": [0, 1, 2]}
    assert_array_equal(
        *model.run({f"a.{key}": np.array(each) for key, each in parts.items()}).values(), [2 * X[2], 3 * X[0]]
    )


def test_weights_of_every_dtype_are_saved(tmp_path):
    values = {
        "b": X.astype(ml_dtypes.bfloat16),
        "t": X.T,
        "f": X > 1,
        "s": np.array([b"a", b"bc"], object),
        "z": X[0, 0],
    }
    group(parameter(name, value=value) for name, value in values.items()).save(tmp_path / "net.json")
    assert load(tmp_path / "net.json").weights.keys() == values.keys() - {"s"}
    load(tmp_path / "net.json").save(tmp_path / "again.json")
    with graphmill.load(tmp_path / "again.json") as model:
        for name, found in model.run({}).items():
            assert_array_equal(found, values[name], strict=True)


WRITTEN = {
    "inputs": ["unused", "flip", "x"],
    "outputs": ["y", "cell"],
    "opsets": {"onnx": 11},
    "blocks": [
        {
            "vars": [
                {"name": "unused", "dtype": "string", "shape": []},
                {"name": "flip", "dtype": "bool", "shape": []},
                {"name": "x", "dtype": "float32", "shape": [3, 2]},
                {"name": "s", "dtype": "float32", "shape": [3, 2], "kind": "row_sparse", "role": "parameter"},
                {"name": "s.values", "dtype": "float32", "shape": [1, 2], "data": [5, "Infinity"]},
                {"name": "s.indices", "data": [1]},
                {"name": "w", "data": [1.0, 1.0]},
            ],
            "ops": [
                {"type": "times", "inputs": {"a": "x"}, "attrs": {"b": 3.0}, "outputs": ["h"], "after": ["guard"]},
                {"type": "assert", "inputs": ["x"], "name": "guard", "attrs": {"message": {"string": "NaN"}}},
                {
                    "type": "cond",
                    "inputs": ["flip"],
                    "outputs": ["y"],
                    "attrs": {"then_block": {"block": 2}, "else_block": {"block": 3}},
                },
                {"type": "batch_norm_training", "inputs": ["x", "w", "w", "w", "w"], "outputs": {"mean": "cell"}},
            ],
        },
        {
            "name": "times",
            "inputs": ["a", "b"],
            "outputs": ["c"],
            "ops": [{"type": "mul", "inputs": ["a", "b"], "outputs": ["c"]}],
        },
        {
            "vars": [{"name": "x", "data": [7.0, 8.0]}],
            "outputs": ["y"],
            "ops": [{"type": "times", "inputs": ["h", "x"], "outputs": ["y"]}],
        },
        {"outputs": ["y"], "ops": [{"type": "onnx.Add", "inputs": ["h", "s"], "outputs": ["y"]}]},
    ],
}


def test_a_written_program_keeps_its_meaning(opened):
    model = opened(Symbol.from_program(WRITTEN))
    assert [each.name for each in model.signature.inputs] == WRITTEN["inputs"]
    flipped, plain = (model.run({"unused": "", "flip": flip, "x": X}) for flip in (True, False))
    assert_array_equal(flipped["y"], 3 * X * [7, 8])
    assert_array_equal(plain["y"], 3 * X + [[0, 0], [5, np.inf], [0, 0]])
    assert_allclose(plain["cell"], 0.9 + 0.1 * X.mean(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[]", "not a valid program"),
        ({"outputs": ["y"], "blocks": [{}]}, "'y' is not defined"),
        ({"outputs": [], "blocks": [{"opps": []}]}, "unknown key 'opps'"),
        ({"outputs": [], "blocks": [{"ops": [{"type": "f"}]}, {"name": "f", "ops": [{"type": "f"}]}]}, "uses block 1"),
        ({"nodes": 3}, "cannot be read"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (path := tmp_path / "net.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(SymbolError, match=message):
        load(path)


def test_state_may_be_strings(opened):
    (last := state("last", [1], "string")).set_next(variable("word", [1], "string"))
    step = opened(group(before=last)).sequence()
    assert [step({"word": [word]})["before"].tolist() for word in "ab"] == [[b""], [b"a"]]


def test_a_new_head_and_a_gradient_through_a_stored_model(opened, tmp_path, monkeypatch):
    base = two_layers().initialize()
    models, w, x = {"base": opened(base)}, base.weights, variable("x", [-1, 2])
    head = ops.linear(model("base", x), units=4, name="head")
    assert graphmill.check(head.to_program(), models=models)["vars"]["head_weight"]["shape"] == [4, 3]
    slopes = (1 - np.tanh(X @ w["a_weight"].T) ** 2) * w["b_weight"].sum(0) @ w["a_weight"]
    grad(model("base", x), x).save(tmp_path / "slopes.json")
    for seconds in 20, 0:  # with no time to look inside it, a model's outputs have no rank
        monkeypatch.setattr("graphmill.engine.inference.blocks.MOST_SECONDS_PER_MODEL", seconds)
        with graphmill.load(tmp_path / "slopes.json", models=models) as loaded:
            assert_allclose(*loaded.run({"x": X}).values(), slopes, atol=1e-6)
