"""An executor climbs its tiers, batches, and keeps its plans, without ever changing an answer."""

import random
from concurrent.futures import Future

import numpy as np
import pytest

from graphmill.engine import ladder, plan_files
from graphmill.engine.executor import Executor
from graphmill.program.errors import InvalidRequest
from graphmill_client.wire.tensors import to_array
from tests.support.cases import assert_same
from tests.support.server import wait_for
from tests.support.tiers import Prepared, build_here, noise, onnx_answers, onnx_text, request_of

MLP = onnx_text("(float[N, 8] x) => (float[N, 4] y) { t = Tanh(x)  y = Gemm(t, w, b) }", w=(8, 4), b=(4,))
BATCHED = {
    "mixes rows": "(float[N, 3] x) => (float[N, 3] y) { s = Softmax<axis = 0>(x)  m = ReduceMean(x)  y = Sub(s, m) }",
    "transposes": "(float[N, 3] x) => (float[3, 3] y) { t = Transpose(x)  y = MatMul(t, x) }",
    "counts rows": "(float[N, 3] x) => (int64[2] y) { y = Shape(x) }",
    "sums along rows": "(float[N, 3] x) => (float[N, 3] y) { a = Constant<value = int64 {0}>()  y = CumSum(x, a) }",
    "fixed batch": "(float[2, 3] x) => (float[1, 6] y) { to = Constant<value_ints = [1, 6]>()  y = Reshape(x, to) }",
    "two outputs": "(float[N, 3] x) => (float y, float[N, 3] z) { y = ReduceMax<keepdims = 0>(x)  z = Identity(x) }",
}


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")


def executor_of(model, folder, build=build_here):
    Prepared(model, folder)
    return Executor(folder, "cpu", 1, build)


def settle(executor):
    wait_for(lambda: not executor.report().building)
    return executor.report()


def serve(executor, *feeds):
    """As a worker does with requests that queued up. Returns arrays or errors."""
    waiting, answers = [request_of(feed) for feed in feeds], []
    route = executor.route(waiting[0])
    while waiting:
        size = route.batch_size(len(waiting))
        answers += route.run(waiting[:size])
        del waiting[:size]
    return [answer if isinstance(answer, Exception) else list(map(to_array, answer)) for answer in answers]


def serve_and_check(executor, model, *feeds):
    for feed, answer in zip(feeds, serve(executor, *feeds), strict=True):
        assert_same(answer, onnx_answers(model, feed))


def runs_by_tier(executor, batched=False):
    return {plan.tier: plan.runs for plan in executor.report().executors if plan.batched == batched}


def never_build(folder):
    raise AssertionError("nothing should be built")


def test_climbs_to_compiled_and_comes_back_there(tmp_path):
    executor = executor_of(MLP, tmp_path)
    for rows in (2, 3, 4, 5, 6):
        serve_and_check(executor, MLP, {"x": noise(rows, 8)})
        report = settle(executor)
    assert report.notes == []
    assert runs_by_tier(executor) == {"interpreted": 2, "optimized": 2, "compiled": 1}
    assert [plan.signature[0].shape for plan in report.executors] == [(-1, 8)] * 3
    first, second = executor.ladder.plans
    assert list(map(id, first.constants)) == list(map(id, second.constants))

    again = Executor(tmp_path, "cpu", 1, never_build)
    serve_and_check(again, MLP, {"x": noise(40, 8)})
    assert runs_by_tier(again) == {"interpreted": 0, "optimized": 0, "compiled": 1}
    assert again.report().cache_hits["disk"] == 2
    serve_and_check(again, MLP, {"x": noise(0, 8)})
    assert runs_by_tier(Executor(tmp_path, "cpu", 2, never_build)) == {"interpreted": 0}, "made for other threads"


@pytest.mark.usefixtures("no_compiler")
class TestWithoutACompiler:
    def warmed(self, model, folder, feed, build=build_here):
        executor = executor_of(model, folder, build)
        serve(executor, feed, feed)
        settle(executor)
        return executor

    def test_stays_optimized_and_says_why(self, tmp_path):
        executor = self.warmed(MLP, tmp_path, feed := {"x": noise(2, 8)})
        for _ in range(5):
            serve_and_check(executor, MLP, feed)
        assert "no C++ compiler" in settle(executor).notes[0]
        assert runs_by_tier(executor) == {"interpreted": 2, "optimized": 5}

    @pytest.mark.parametrize("name", BATCHED)
    def test_a_batched_answer_is_the_solo_answer(self, name, tmp_path):
        model = onnx_text(BATCHED[name])
        executor = self.warmed(model, tmp_path, {"x": noise(2, 3)})
        for count in (4, 7, 64):
            serve_and_check(executor, model, *({"x": noise(2, 3, seed=seed)} for seed in range(count)))
            settle(executor)
        assert runs_by_tier(executor, batched=True) == {"optimized": 2}

    def test_a_fault_in_a_batch_is_one_request_s(self, tmp_path):
        model = onnx_text("(int64[2] i, int64[2] d) => (int64[2] y) { g = Gather(t, i)  y = Div(g, d) }", t=[6, 8, 12])
        good = {"i": np.array([0, -1]), "d": np.array([2, 3])}
        executor = self.warmed(model, tmp_path, good)
        serve(executor, *[good] * 4)
        settle(executor)
        answers = serve(executor, good, good | {"i": np.array([0, 3])}, good, good | {"d": np.array([1, 0])})
        assert runs_by_tier(executor, batched=True) == {"optimized": 1}
        assert [answers[0][0].tolist(), answers[2][0].tolist()] == [[3, 4], [3, 4]]
        assert isinstance(answers[1], InvalidRequest)
        assert "variable 'i': expected an index from -3 to 2, got 3" in str(answers[1])
        assert "variable 'd': expected a divisor other than zero, got 0" in str(answers[3])

    def test_a_switch_gets_a_plan_for_each_value(self, tmp_path):
        model = onnx_text("""(float[N, 3] x, bool[1] flip, int64 rate, int64 shift) => (y) {
            usual = Constant<value = int64 {-8}>()  same = Equal(rate, usual)  both = And(flip, same)
            z = If(both) <then_branch = a () => (float[?, ?] t) { t = Neg(x) },
                          else_branch = b () => (float[?, ?] e) { e = Exp(x) }>
            f = Cast<to = 1>(shift)  y = Add(z, f) }""")
        executor = executor_of(model, tmp_path)
        assert executor.switches == [1, 2]
        for rows in (2, 3, 4):
            for flip, rate in [(True, -8), (False, -8), (True, 0)]:
                feed = {"x": noise(rows, 3), "flip": np.array([flip]), "rate": np.array(rate), "shift": np.array(rows)}
                serve_and_check(executor, model, feed)
                settle(executor)
        assert (len(executor.ladder.plans), executor.interpreted_runs) == (3, 4)
        for _ in range(2):
            serve_and_check(executor, model, *(feed | {"shift": np.array(shift)} for shift in range(4)))
            settle(executor)
        assert runs_by_tier(executor, batched=True) == {"optimized": 1}

    def test_a_growing_cache_needs_three_plans(self, tmp_path):
        model = onnx_text("""(float[1, 4] x, float[T, 4] past) => (y, present) {
            present = Concat<axis = 0>(past, x)  s = Gemm<transB = 1>(x, present)  y = MatMul(s, present) }""")
        executor = executor_of(model, tmp_path)
        for length in [0, *range(8), 0]:
            serve_and_check(executor, model, {"x": noise(1, 4), "past": noise(length, 4)})
            settle(executor)
        assert (len(executor.ladder.plans), executor.interpreted_runs) == (3, 4)

    def test_a_plan_may_round_as_its_narrowest_type_does(self, tmp_path):
        model = onnx_text(
            """(float[N, 64] x) => (float[N, 64] y) { h = Cast<to = 10>(x)  m = ReduceMean(h, last)  c = Sub(h, m)
            p = Pow(c, two)  v = ReduceMean(p, last)  e = Add(v, tiny)  s = Sqrt(e)  n = Div(c, s)
            y = Cast<to = 1>(n) }""",
            last=[-1],
            two=np.float16(2),
            tiny=np.float16(1e-4),
        )
        assert settle(self.warmed(model, tmp_path, {"x": noise(9, 64) + 4})).builds[0][:2] == ("optimized", "built")

    def test_a_plan_with_another_answer_is_rejected(self, tmp_path):
        def build_wrongly(folder):
            done, path = build_here(folder), folder / plan_files.PLAN_FILE
            path.write_bytes(path.read_bytes().replace(b"aten.tanh", b"aten.atan"))
            return done

        executor = self.warmed(MLP, tmp_path, feed := {"x": noise(2, 8)}, build_wrongly)
        serve_and_check(executor, MLP, feed)
        report = settle(executor)
        assert runs_by_tier(executor) == {"interpreted": 3}
        assert [build[:3] for build in report.builds] == [("optimized", "rejected", 1)]
        assert "differ from the interpreter's" in report.notes[-1]
        assert runs_by_tier(Executor(tmp_path, "cpu", 1, never_build)) == {"interpreted": 0}

    @pytest.mark.parametrize("damaged", ["*/plan.msgpack", "constants/*"])
    def test_a_damaged_plan_is_built_again(self, damaged, tmp_path):
        self.warmed(MLP, tmp_path, feed := {"x": noise(2, 8)})
        for path in tmp_path.glob(f"plans/*/{damaged}"):
            content = path.read_bytes()
            path.unlink()
            path.write_bytes(content[:-4] + b"\xc1" * 4)
        executor = Executor(tmp_path, "cpu", 1, build_here)
        for _ in range(3):
            serve_and_check(executor, MLP, feed)
            settle(executor)
        assert runs_by_tier(executor) == {"interpreted": 2, "optimized": 1}

    def test_an_untraceable_model_stops_asking_for_plans(self, tmp_path):
        model = onnx_text("(float[N] x) => (int64[1, ?] y) { y = NonZero(x) }")
        executor = executor_of(model, tmp_path)
        for size in range(2, 12):
            serve_and_check(executor, model, {"x": noise(size)})
            report = settle(executor)
        assert [build[:3] for build in report.builds] == [("optimized", "failed", ladder.MAX_FAILURES)]
        assert "depends on the request's data" in report.notes[-1]

    def test_a_model_that_fixes_every_size_gets_a_bounded_number_of_plans(self, tmp_path):
        model = onnx_text("""(float[N] x) => (float[N] y) { n = Size(x)
            y = Loop(n, , x) <body = b (int64 i, bool go, float[?] a) => (bool more, float[?] c) {
                more = Identity(go)  c = Sin(a) }> }""")
        executor = executor_of(model, tmp_path)
        for size in range(1, 12):
            serve_and_check(executor, model, {"x": noise(size)})
            settle(executor)
        assert len(executor.ladder.plans) == ladder.PLANS_FOR_ANY_SIGNATURE


def test_no_request_waits_for_a_build_and_closing_cancels_it(tmp_path):
    builds = []
    executor = executor_of(MLP, tmp_path, lambda folder: builds.append(Future()) or builds[-1])
    for rows in random.Random(0).sample(range(1, 33), 32):
        serve_and_check(executor, MLP, {"x": noise(rows, 8)})
    wait_for(lambda: builds)
    assert (len(builds), executor.report().building) == (1, 1)
    executor.close()
    assert builds[0].cancelled()


def test_a_builder_that_dies_leaves_the_model_serving(tmp_path):
    died = Future()
    died.set_exception(RuntimeError("the builder crashed"))
    executor = executor_of(MLP, tmp_path, lambda folder: died)
    serve(executor, *[feed := {"x": noise(2, 8)}] * 2)
    assert "the builder crashed" in settle(executor).notes[-1]
    serve_and_check(executor, MLP, feed)


def test_a_bad_request_in_every_batch_does_not_prevent_batching(tmp_path, no_compiler):
    model = onnx_text("(int64[N] ids) => (float[N, 4] y) { y = Gather(table, ids) }", table=(5, 4))
    executor, good = executor_of(model, tmp_path), {"ids": np.array([1, 4])}
    for _ in range(5):
        *answers, refusal = serve(executor, good, good, good, {"ids": np.array([1, 5])})
        assert isinstance(refusal, InvalidRequest)
        for answer in answers:
            assert_same(answer, onnx_answers(model, good))
        settle(executor)
    assert runs_by_tier(executor, batched=True)["optimized"]
