"""What other servers get wrong, through a real server, on each tier in turn."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphmill_client.wire.datatypes import BY_NUMPY
from tests.support.server import Server, wait_for
from tests.support.tiers import noise, onnx_answers, onnx_text

LOOKUP = onnx_text(
    """(int64[N] ids, int64[N] divisor) => (float[N, 256] y, int64[N] share) {
        rows = Gather(table, ids)  mixed = Softmax<axis = 0>(rows)  y = MatMul(mixed, w)
        share = Div(ids, divisor) }""",
    table=(50, 256),
    w=(256, 256),
)


def ask(server, name, feed):
    inputs = [
        {"name": name, "datatype": BY_NUMPY[array.dtype].protocol, "shape": array.shape, "data": array.tolist()}
        for name, array in feed.items()
    ]
    return server.client.post(f"/v2/models/{name}/infer", json={"inputs": inputs})


def check(reply, model, feed):
    assert reply.status_code == 200, reply.text
    for output, expected in zip(reply.json()["outputs"], onnx_answers(model, feed), strict=True):
        np.testing.assert_allclose(np.reshape(output["data"], output["shape"]), expected, rtol=1e-4, atol=1e-5)


def state(server, name):
    return server.client.get(f"/v1/models/{name}/executors").json()


def used(server, name):
    return {(plan["tier"], plan["batched"]) for plan in state(server, name)["executors"] if plan["runs"]}


def test_a_bad_request_fails_alone_on_every_tier(tmp_path, device):
    def one(seed):
        random = np.random.default_rng(seed)
        feed = {"ids": random.integers(-50, 50, 4), "divisor": random.integers(1, 9, 4)}
        if seed % 8 == 3:
            feed["ids"][2], expected = 50 + seed, "expected an index from -50 to 49"
        elif seed % 8 == 6:
            feed["divisor"][1], expected = 0, "expected a divisor other than zero"
        else:
            return check(ask(server, "lookup", feed), LOOKUP, feed)
        reply = ask(server, "lookup", feed)
        assert (reply.status_code, expected in reply.json()["error"]) == (400, True), reply.text
        return None

    def burst():
        # Stopped, the worker lets requests queue up, as it does when it is busy.
        worker.suspend()
        answers = pool.map(one, range(16))
        time.sleep(0.3)
        worker.resume()
        list(answers)

    with Server(tmp_path, "--device", device) as server, ThreadPoolExecutor(16) as pool:
        assert server.upload("lookup", LOOKUP).status_code == 201
        [worker] = server.children("worker")
        rounds = itertools.count()
        while not {("compiled", True), ("compiled", False)} <= used(server, "lookup"):
            assert next(rounds) < 100, state(server, "lookup")
            burst()
            for seed in range(8):
                one(seed)
            wait_for(lambda: not state(server, "lookup")["building"], 500)
            assert state(server, "lookup")["notes"] == []
        assert ("interpreted", False) in used(server, "lookup")
        assert server.children("worker") == [worker]

        server.restart()
        one(0)
        assert used(server, "lookup") == {("compiled", False)}
        assert "graphmill_builds_total{" not in server.client.get("/metrics").text


@pytest.mark.slow
def test_shuffled_batch_sizes_cause_two_compilations(server):
    model = onnx_text("(float[N, 4, 9, 9] x) => (y) { c = Conv(x, w)  y = Relu(c) }", w=(4, 4, 3, 3))
    assert server.upload("shuffled", model).status_code == 201
    for seed in range(4):
        for rows in random.Random(seed).sample(range(1, 33), 32):
            check(ask(server, "shuffled", feed := {"x": noise(rows, 4, 9, 9)}), model, feed)
        wait_for(lambda: not state(server, "shuffled")["building"], 500)
    plans = state(server, "shuffled")["executors"]
    assert sorted(plan["signature"][0]["shape"][0] for plan in plans if plan["tier"] == "compiled") == [-1, 1]
