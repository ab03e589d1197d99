"""Every tier on a CUDA device. Run with `pytest -m gpu`."""

import numpy as np
import pytest

from graphmill.engine.cuda import RUNS_BEFORE_CAPTURE
from graphmill.engine.executor import Executor
from graphmill.program.errors import InvalidRequest
from graphmill_client.wire.tensors import to_array
from tests.support.cases import assert_same
from tests.support.tiers import Prepared, build_here, noise, onnx_answers, onnx_text, request_of

pytestmark = pytest.mark.gpu

MODEL = onnx_text(
    """(float[N, 32, 8, 8] x, int64[N] ids) => (float[N, 16] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, kernel)  r = Relu(c)
        rows = Shape<end = 1>(r)  rest = Constant<value_ints = [-1]>()  to = Concat<axis = 0>(rows, rest)
        flat = Reshape(r, to)  p = MatMul(flat, w)  e = Gather(table, ids)  s = Add(p, e)  y = Div(s, scale) }""",
    kernel=(4, 32, 3, 3),
    w=(256, 16),
    table=(10, 16),
    scale=np.float32(64),
)


def feed_of(rows, seed=0):
    return {"x": noise(rows, 32, 8, 8, seed=seed), "ids": (np.arange(rows) + seed) % 10}


def test_the_interpreter_keeps_its_device_after_a_bad_index(tmp_path):
    Prepared(MODEL, tmp_path)
    executor, feed = Executor(tmp_path, "cuda:0", 1, build_here), feed_of(3)
    bad, good = request_of(feed | {"ids": np.array([0, 10, 1])}), request_of(feed)
    assert isinstance(executor.route(bad).run([bad])[0], InvalidRequest)
    assert_same(list(map(to_array, executor.route(good).run([good])[0])), onnx_answers(MODEL, feed))
    executor.close()


@pytest.mark.parametrize("tier", ["optimized", "compiled"])
@pytest.mark.parametrize("stack", [1, 4])
def test_plans_agree_before_and_after_capture(tier, stack, tmp_path):
    model = Prepared(MODEL, tmp_path, "cuda:0")
    plan = model.plan(feed_of(2), tier, stack)
    for turn in range(RUNS_BEFORE_CAPTURE + 2):
        for rows in (2, 5):
            model.check(plan, *(feed_of(rows, turn + seed) for seed in range(stack)))
    assert len(plan.run.graphs) == 2
    bad = feed_of(2) | {"ids": np.array([0, 99])}
    answers = model.run(plan, bad, *[feed_of(2)] * (stack - 1))
    assert [answer is None for answer in answers] == [True] + [False] * (stack - 1)
