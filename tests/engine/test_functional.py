import inspect

import pytest
import torch

import graphmill
from graphmill import functional as G
from graphmill.ops.registry import registry


def test_a_model_learns_under_autograd():
    x = G.random_normal([32, 3], seed=0)
    targets, weight = x @ torch.tensor([[1.0], [-2], [3]]), G.zeros((1, 3))
    for _ in range(60):
        [gradient] = torch.autograd.grad(G.mse_loss(G.linear(x, weight.requires_grad_()), targets), weight)
        weight = G.sgd_update(weight.detach(), gradient, lr=0.2)
    assert weight[0].tolist() == pytest.approx([1, -2, 3], abs=1e-3)


def test_functions_have_the_names_signatures_and_docstrings_of_their_ops():
    assert {"abs", "pow", "slice", "sequence_pool", "sparse_matmul"} <= set(dir(graphmill.functional))
    assert not {"while", "grad", "model"} & set(dir(G))
    assert all(getattr(G, name).__doc__ for name in dir(G))
    assert (G.abs.__name__, G.abs.__doc__) == ("abs", registry()["abs"][1].describe()["doc"])
    assert list(inspect.signature(G.softmax).parameters) == ["x", "temperature", "axis"]
    with pytest.raises(AttributeError, match="did you mean 'softmax'"):
        G.softmx  # noqa: B018


def test_what_the_engine_supplies_may_be_left_out():
    x = torch.tensor([[[1.0, 4, 3, 2]]])
    assert G.max_pool(x, kernel=(2,), strides=(2,)).tolist() == [[[4, 3]]]
    assert G.max_pool(x, kernel=(2,), strides=(2,), outputs=2)[1].tolist() == [[[1, 2]]]
    assert [each.shape[2] for each in G.split(x, [1, 3], axis=2)] == [1, 3]
    assert len(G.unstack(x, axis=2)) == 4
    assert G.ones([2], dtype=torch.int8, device="meta").device.type == "meta"


def test_attributes_are_checked():
    with pytest.raises(G.Mismatch, match="a valid 'reduction'"):
        G.l1_loss(torch.ones(2), torch.ones(2), reduction="average")
    with pytest.raises(G.Mismatch, match="a valid 'rate'"):
        G.dropout(torch.ones(2), 1.5)


def test_ragged_tensors():
    words = G.ragged(torch.arange(5.0)[:, None], torch.tensor([0, 3, 5]))
    assert G.sequence_pool(words, mode="max").tolist() == [[2], [4]]
