import copy
import gc
import inspect
import json
import pickle
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest

from graphmill_client import Ragged, mxnet, ops
from graphmill_client.symbol import (
    Symbol,
    SymbolError,
    attr_scope,
    block,
    cond,
    constant,
    functor,
    grad,
    group,
    name_scope,
    op,
    opset_scope,
    parameter,
    state,
    variable,
)
from graphmill_client.symbol.functions import function_for, names_in

X, Y = np.array([1, -2, 3], np.float32), np.array([10, 20, 40], np.float32)


def vector(name):
    return variable(name, [3])


def test_listing():
    h = state("h", [1, 4])
    net = ops.batch_norm(ops.linear(variable("x"), units=4, name="fc") + h, name="bn")
    h.set_next(net)
    assert net.list_inputs("auxiliary") == ["h", "bn_mean", "bn_variance"]
    assert net.list_inputs("read_only") == ["x", "fc_weight", "fc_bias", "bn_scale", "bn_bias"]
    assert net.list_inputs()[:4] == ["x", "fc_weight", "fc_bias", "h"]
    assert net.get_children()[0].get_children().list_outputs() == ["fc_output", "h"]
    assert net.get_internals()["fc_output"].list_inputs() == ["x", "fc_weight", "fc_bias"]
    assert h.get_children() is None


def test_a_bias_is_made_only_with_its_weight():
    x = variable("x")
    assert ops.linear(x, parameter("w")).list_inputs() == ["x", "w"]
    assert ops.linear(x, bias=None, units=2, name="fc").list_inputs() == ["x", "fc_weight"]


def test_groups_and_indices(run):
    x = vector("x")
    top = ops.top_k(x, 2, name="top")
    both = group(top, x, x, twice=x * 2)
    assert (both.name, top.name, len(both)) == (None, "top", 5)
    assert both[-1].list_outputs() == both["twice"].list_outputs() == ["twice"]
    assert both[2:].list_outputs() == ["x", "x", "twice"]
    assert [each.tolist() for each in run(both, x=X)] == [[3, 1], [2, 0], X.tolist(), X.tolist(), (2 * X).tolist()]
    with pytest.raises(SymbolError, match="did you mean 'twice'"):
        both["twise"]
    with pytest.raises(SymbolError, match="one output, got one with 2"):
        ops.relu(top)


def test_calling_copies_and_composing_replaces(run):
    pair = vector("a") - vector("b")
    reader = pair * 2
    assert pair(vector("x")).list_inputs() == ["x", "b"]
    assert pair({"b": vector("y")}, name="renamed").list_outputs() == ["renamed_output"]
    np.testing.assert_array_equal(run(pair(a=vector("b"), b=vector("a") * 3), a=X, b=Y)[0], Y - 3 * X)
    assert (pair.name, pair.list_inputs()) == ("sub0", ["a", "b"])
    pair.compose(b=Y)
    np.testing.assert_array_equal(run(pair, a=X)[0], X - Y)
    assert reader.list_inputs() == ["a", "b"]


def test_a_functor_makes_a_node_each_time():
    layer = functor("linear", units=4)
    assert str(layer) == "functor linear(units=4)"
    assert layer(layer(variable("x")), name="top").list_inputs() == [
        "x", "linear0_weight", "linear0_bias", "top_weight", "top_bias",
    ]  # fmt: skip
    assert functor("sub")(y=variable("b"), name="part").list_inputs() == ["part_x", "b"]
    with pytest.raises(SymbolError, match="must first be called"):
        ops.relu(layer)


@pytest.mark.parametrize("copier", [Symbol.copy, copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_shares_no_node(copier):
    net = ops.relu(ops.softmax(vector("x"), axis=0, name="soft"))
    twin = copier(net)
    assert twin.to_program() == net.to_program()
    twin.get_children().set_attr(axis=-1)
    assert (net.attr_dict(), twin.attr_dict()) == ({"soft": {"axis": 0}}, {"soft": {"axis": -1}})


def test_attributes_and_scopes():
    with attr_scope(group="a", rate=0.5), attr_scope(group="b"), name_scope("enc_"):
        net = ops.softmax(variable("x"), axis=0, attr={"rate": 2})
    assert (net.name, net.list_attr()) == ("enc_softmax0", {"group": "b", "rate": 2, "axis": 0})
    net.set_attr(name="soft", axis=1, note="mine")
    assert (net.attr("name"), net.attr("axis"), net.attr("absent")) == ("soft", 1, None)
    assert net.list_attr(recursive=True)["x$group"] == "b"
    [written] = net.to_program()["blocks"][0]["ops"]
    assert (written["attrs"], written["hints"]) == ({"axis": 1}, {"group": "b", "rate": 2, "note": "mine"})
    with pytest.raises(SymbolError, match="got a group"):
        group(net, variable("y")).list_attr()
    with pytest.raises(SymbolError, match="would change its inputs"):
        mxnet.FullyConnected(num_hidden=2).set_attr(no_bias=True)


def test_control_dependencies(run):
    x = vector("x")
    root = ops.sqrt(x).add_control_deps(op("assert", x >= 0, message="no negative", name="guard"))
    assert root.to_program()["blocks"][0]["ops"][-1]["after"] == ["guard"]
    np.testing.assert_allclose(run(root, x=Y)[0], np.sqrt(Y), rtol=1e-6)
    with pytest.raises(Exception, match="no negative"):
        run(root.copy(), x=X)
    with pytest.raises(SymbolError, match="cycle"):
        root.add_control_deps(ops.neg(root)).list_inputs()


def test_namesakes_must_agree():
    with pytest.raises(SymbolError, match="values differ"):
        (parameter("w", value=X) + parameter("w", value=Y)).to_program()
    first = ops.linear(variable("x"), units=2)
    with name_scope(), pytest.raises(SymbolError, match="named automatically"):
        ops.linear(first, units=2).to_program()


def test_mistakes_are_named():
    with pytest.raises(SymbolError, match="'axsi' \\(did you mean 'axis'"):
        ops.softmax(vector("x"), axsi=0)
    with pytest.raises(AttributeError, match="did you mean 'relu'"):
        _ = ops.rellu
    with pytest.raises(SymbolError, match="'groups' is required"):
        ops.group_norm(vector("x"))
    with pytest.raises(TypeError, match="no truth value"):
        bool(vector("x") == 0)
    with pytest.raises(SymbolError, match="set_next"):
        ops.relu(state("h", [1])).to_program()


def test_other_dialects(run):
    with opset_scope("onnx", 11):
        old = op("onnx.Unsqueeze", vector("x"), axes=[0])
    assert run(old, x=X)[0].shape == (1, 3)
    with opset_scope("onnx", 13), pytest.raises(SymbolError, match="11 and 13"):
        op("onnx.Relu", old).to_program()


def test_every_op_function_has_a_signature():
    assert all(inspect.signature(function_for(each, name)) for each in ("core", "mxnet") for name in names_in(each))
    assert str(inspect.signature(ops.argmax)).startswith("(x: Input = ..., *, axis: int = -1, keep_dims: bool = False")
    assert ops.assert_.__doc__.startswith("Fails the request")
    assert "weight.T" in ops.linear.__doc__


def test_printing():
    x = vector("x")
    assert str(cond(variable("c", [], "bool"), lambda a: ops.neg(a), lambda a: x, x)).splitlines() == [
        "c: input bool[]",
        "x: input [3]",
        "cond0_output = cond(condition=c, inputs=x)",
        "  then_block(a):",
        "    neg0_output = neg(x=a)",
        "    outputs: neg0_output",
        "  else_block(a):",
        "    outputs: x",
        "outputs: cond0_output",
    ]


def test_a_picture_keeps_names_as_text():
    pytest.importorskip("pygraphviz")
    names = ['<b>"quoted"</b> &amp; \\N \\', "größe"]
    svg = ops.relu(variable(names[0]), name=names[1])._repr_svg_()
    assert {*names, "relu"} <= {each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_building_imports_no_torch():
    code = "from graphmill_client import ops, mxnet; ops.relu().to_program(); import sys; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "graphmill_client.ops" in modules
    assert not {"torch", "graphmill"} & set(modules)


def work_on_a_chain(count, path):
    start, net = time.process_time(), (x := vector("x"))
    for _ in range(count):
        net = ops.tanh(net)
    assert len(net.get_internals()) == len(str(net.copy()).splitlines()) - 1 == count + 1
    assert grad(net, x)(x=vector("y")).list_inputs() == ["y"]
    net.save(path)
    assert len(Symbol.from_program(json.loads(path.read_text())).get_internals()) == count + 1
    del net
    gc.collect()
    return time.process_time() - start


def test_no_walk_recurses(tmp_path):
    work_on_a_chain(3 * sys.getrecursionlimit(), tmp_path / "net.json")


@pytest.mark.slow
def test_time_grows_linearly(tmp_path):
    small, large = (work_on_a_chain(count, tmp_path / "net.json") for count in (10_000, 100_000))
    print(f"{small:.2f} s, {large:.2f} s")
    assert large < 25 * small


def test_two_uses_of_a_net_cannot_share_its_state():
    total = state("total", [3])
    total.set_next(net := total + vector("x"))
    with pytest.raises(SymbolError, match="each has a next value of its own"):
        group(net(x=vector("a")), net(x=vector("b"))).to_program()


def test_a_gradient_by_an_op_of_another_copy_is_refused():
    hidden = ops.tanh(vector("x"), name="hidden")
    with pytest.raises(SymbolError, match="not built on this 'hidden_output'"):
        grad(ops.relu(hidden).copy(), hidden)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(0.5, "int32"), ([1, 300], "int8"), (-1, "uint64"), (np.nan, "int64"), (2, "bool"), (Ragged(X, [0, 3]), None)],
)
def test_a_value_is_never_changed_to_fit(value, dtype):
    for make in lambda: constant(value, dtype), lambda: parameter("w", None, dtype, value=value):
        with pytest.raises(SymbolError, match="expected"):
            make()


def test_a_suffix_never_takes_the_name_of_another_output(opened):
    x = vector("x")
    found = opened(group(group(y=x), group(y=-x), y_1=x * 2)).run({"x": X})
    assert {name: each[0] for name, each in found.items()} == {"y": 1, "y_2": -1, "y_1": 2}


def test_an_attribute_of_any_dialect_can_be_set(run):
    net = op("onnx.Softmax", variable("x", [2, 3]), attr={"note": "a"}).set_attr(axis=0, note="b")
    np.testing.assert_allclose(run(net, x=np.stack([X, X]))[0], 0.5)


def test_roles_are_seen_through_named_blocks_and_gradients():
    unit = block(lambda x: ops.batch_norm(x, name="bn"))
    net = block(lambda x: unit(x, name="unit"))(vector("x"), name="top")
    statistics = ["top_unit_bn_mean", "top_unit_bn_variance"]
    assert net.list_auxiliary_states() == statistics
    assert sorted(grad(net, statistics[0]).list_auxiliary_states()) == statistics


def test_saved_files_cannot_share_their_weights(tmp_path):
    with pytest.raises(SymbolError, match=r"such as net\.json"):
        parameter("w", value=X).save(tmp_path / "net.1")
