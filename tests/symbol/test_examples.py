"""The examples, on a live server, against NumPy."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from examples import custom_block, custom_package, decoding, pipeline, saliency, streaming, tagger
from graphmill_client import Client, ops
from graphmill_client.symbol import SymbolError, variable
from tests.support.server import Server

ROOT = Path(__file__).parents[2]
POINTS = np.linspace(-4, 4, 9, dtype=np.float32)


@pytest.fixture
def client(server):
    with Client(server.url) as opened:
        yield opened


def weights_of(net, seed=0):
    """From the engine in this process, while the examples ask the server."""
    return net.initialize(seed=seed).weights


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_curl(server):
    environment = os.environ | {"no_proxy": "*"}
    printed = subprocess.check_output(["sh", ROOT / "examples/curl.sh", server.url], text=True, env=environment)
    checked, ran, _, served = map(json.loads, filter(None, printed.splitlines()))
    assert checked["vars"]["y"] == {"dtype": "float32", "shape": [-1, 2]}
    expected = np.maximum(np.array([[1, 0], [1, 1]]) @ [[1, -2], [3, 4]], 0).ravel().tolist()
    assert ran["outputs"][0]["data"] == served["outputs"][0]["data"] == expected


def test_tagger(client):
    sentences, w = [[3, 14, 15], [], [9], [26, 5]], weights_of(tagger.build())
    tags, scores = tagger.tag(client, sentences)
    expected = []
    for sentence in sentences:
        hidden = cell = np.zeros(tagger.UNITS)
        for word in sentence:
            i, f, g, o = np.split(
                w["lstm_input_weight"] @ w["embed_weight"][word] + w["lstm_hidden_weight"] @ hidden, 4
            )
            cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
            hidden = sigmoid(o) * np.tanh(cell)
            expected.append(w["head_weight"] @ hidden)
    assert_allclose(scores.values, expected, atol=1e-6)
    assert tags.values.tolist() == np.argmax(expected, 1).tolist()
    assert list(map(len, tags.sequences())) == [3, 0, 1, 2]


def test_streaming(client):
    frames, w, states = random(4, 3), weights_of(streaming.build()), [np.zeros(4)]
    for frame in frames:
        states.append(np.tanh(w["rnn_input_weight"] @ frame + w["rnn_hidden_weight"] @ states[-1]))
    assert_allclose(streaming.stream(client, frames), states[1:], atol=1e-6)


def test_decoding(client):
    w, lengths = weights_of(decoding.build(), 1), set()
    for start, found in enumerate(decoding.decode(client, list(range(decoding.VOCABULARY)))):
        tokens, hidden = [start], np.zeros(decoding.UNITS)
        while tokens[-1] != decoding.END and len(tokens) <= decoding.MOST_TOKENS:
            hidden = np.tanh(w["rnn_input_weight"] @ w["embed_weight"][tokens[-1]] + w["rnn_hidden_weight"] @ hidden)
            tokens.append(np.argmax(w["head_weight"] @ hidden))
        assert found.tolist() == tokens[1:]
        lengths.add(len(tokens))
    assert len(lengths) > 2


def test_saliency(client):
    images, w = random(2, 1, 6, 6), weights_of(saliency.build())

    def top_scores(x):
        features = np.einsum("nchwij,fcij->nfhw", sliding_window_view(x, (3, 3), (2, 3)), w["conv_weight"])
        return (np.tanh(features).reshape(len(x), -1) @ w["head_weight"].T).max(1)

    slopes = [
        (top_scores(images + step) - top_scores(images - step)) / 2e-6 for step in 1e-6 * np.eye(36).reshape(36, 6, 6)
    ]
    assert_allclose(saliency.saliency(client, images).reshape(2, 36), np.abs(slopes).T, atol=1e-5)


def test_pipeline(client):
    x, w = random(5, 4), weights_of(pipeline.encoder()) | weights_of(pipeline.classifier())
    odds = np.exp(np.maximum(x @ w["encode_weight"].T, 0) @ w["classify_weight"].T)
    assert_allclose(pipeline.classify(client, x), odds / odds.sum(1, keepdims=True), atol=1e-6)


def test_custom_block(client):
    inner = POINTS + np.sin(2 * POINTS) ** 2 / 2
    found = custom_block.values_and_slopes(client, POINTS)
    assert_allclose(found["y"], inner + 2 * np.sin(inner / 2) ** 2, atol=1e-5)
    assert_allclose(found["slope"], (1 + np.sin(inner)) * (1 + np.sin(4 * POINTS)), atol=1e-5)


@pytest.mark.slow
def test_custom_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT / "examples/custom_op_package", check=True)
    path = os.pathsep.join([*map(str, tmp_path.glob("*.whl")), *filter(None, [os.environ.get("PYTHONPATH")])])
    with Server(tmp_path / "server", env={"PYTHONPATH": path}) as server, Client(server.url) as client:
        found = custom_package.values_and_slopes(client, POINTS)
    assert_allclose(found["y"], 2 * np.tanh(POINTS / 2), atol=1e-6)
    assert_allclose(found["slope"], 1 / np.cosh(POINTS / 2) ** 2, atol=1e-6)


def test_a_server_words_a_fault_in_inference(client):
    with pytest.raises(SymbolError, match="matmul"):
        ops.matmul(variable("a", [2, 3]), variable("b", [4, 5])).infer_shape(client=client)


def test_the_first_call_in_the_docs(server):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/symbol.md").read_text(), re.DOTALL)[1]
    exec(code.replace("http://127.0.0.1:8000", server.url), names := {})
    w = names["net"].weights
    odds = np.exp(np.maximum(w["fc1_weight"].sum(1), 0) @ w["fc2_weight"].T)
    assert_allclose(names["outputs"]["chances"], [odds / odds.sum()] * 2, atol=1e-6)
