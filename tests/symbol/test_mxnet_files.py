"""Models that MXNet saved, opened as symbols, against the answers that it gave."""

import numpy as np
import pytest

from graphmill_client import Client, mxnet, ops
from graphmill_client.symbol import SymbolError, grad, group, load, variable
from tests.support.mxnet_models import saved_models

QUICK = ("control_flow", "legacy_v08", "numpy_mode", "sparse_parameters", "stray_attributes")


def symbol_file(name, folder):
    for file, content in saved_models()[name].files.items():
        (folder / file).write_bytes(content)
    return next(folder.glob("*-symbol.json"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in saved_models()]
)
def test_an_opened_model_answers_as_mxnet_did(name, tmp_path, run):
    saved, path = saved_models()[name], symbol_file(name, tmp_path)
    feed, expected = next(saved.runs())
    net = load(path, *tmp_path.glob("*.params"))
    net = net({key: variable(key, each.shape, each.dtype) for key, each in feed.items()})
    saved.check(run(net, **feed), expected)
    assert net.to_program()["outputs"] == list(saved.model().program.outputs)


def test_a_net_is_cut_given_a_new_head_and_served(server, tmp_path):
    net = mxnet.load(symbol_file("gluon_resnet", tmp_path))
    feed, [scores] = next(saved_models()["gluon_resnet"].runs())
    features, old_weight, old_bias = net.get_children().list_outputs()
    body = net.get_internals()[features]
    head = mxnet.softmax(mxnet.FullyConnected(body, num_hidden=3, name="head"))
    tuned = group(chances=head, features=ops.flatten(body))
    with Client(server.url) as client:
        tuned = tuned.initialize({key: (-1, *each.shape[1:]) for key, each in feed.items()}, client=client)
        client.push("symbol-tuned", tuned)
        found = client.infer("symbol-tuned", feed)
    old, new = net.weights, tuned.weights
    assert new.keys() ^ old.keys() == {old_weight, old_bias, "head_weight", "head_bias"}
    np.testing.assert_allclose(found["features"] @ old[old_weight].T + old[old_bias], scores, rtol=1e-4, atol=1e-5)
    odds = np.exp(found["features"] @ new["head_weight"].T)
    np.testing.assert_allclose(found["chances"], odds / odds.sum(1, keepdims=True), atol=1e-6)


def test_a_label_is_listed_but_is_no_input(run):
    net = mxnet.SoftmaxOutput(mxnet.var("data", shape=(0, 2)), name="out")
    assert net.list_inputs() == ["data", "out_label"]
    x, chances = np.log(np.float32([[1, 3], [1, 1]])), np.array([[0.25, 0.75], [0.5, 0.5]])
    found = run(group(net, grad(ops.log(net) * np.eye(2, dtype=np.float32), "data")), data=x)
    np.testing.assert_allclose(found, [chances, np.eye(2) - chances], rtol=1e-6)


@pytest.mark.parametrize(
    ("attrs", "pieces"),
    [({"indices": (0, 1, 4)}, [[0], [1, 2, 3], [4, 5]]), ({"indices": (), "sections": 2}, [[0, 1, 2], [3, 4, 5]])],
)
def test_a_split_has_an_output_for_each_piece(attrs, pieces, run):
    net = mxnet._split_v2(mxnet.var("data", shape=(6,)), axis=0, **attrs)
    assert [each.tolist() for each in run(net, data=np.arange(6, dtype="f4"))] == pieces


def test_checkpoints_that_do_not_fit(tmp_path):
    path = symbol_file("gluon_resnet", tmp_path)
    (other := tmp_path / "model-0001.params").write_bytes(saved_models()["legacy_v08"].files["model-0000.params"])
    with pytest.raises(SymbolError, match="2 checkpoints"):
        load(path)
    with pytest.raises(SymbolError, match="holds no variable"):
        load(path, other)
