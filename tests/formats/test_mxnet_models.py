"""Models that MXNet saved give its answers, on each tier."""

import pytest

from tests.support.cases import interpret
from tests.support.mxnet_models import saved_models
from tests.support.tiers import NoPlan, Prepared, ops_of

MODELS = saved_models()
INTERPRETED = {"control_flow"}  # it branches on data


def ordered(model, feed):
    assert set(model.program.inputs) == set(feed)
    return {name: feed[name] for name in model.program.inputs}


@pytest.mark.parametrize("saved", MODELS.values(), ids=str)
def test_interpreted(saved):
    model = saved.model()
    assert list(model.program.outputs) == saved.about.get("outputs", list(model.program.outputs))
    for feed, expected in saved.runs():
        saved.check(interpret(model, ordered(model, feed)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("saved", MODELS.values(), ids=str)
def test_optimized_and_batched(saved, tmp_path):
    prepared, runs = Prepared(model := saved.model(), tmp_path), list(saved.runs())
    feed, expected = ordered(model, runs[0][0]), runs[0][1]
    if saved.name in INTERPRETED:
        with pytest.raises(NoPlan, match="depends on the request's data"):
            prepared.plan(feed)
        return
    saved.check(prepared.run(plan := prepared.plan(feed), feed)[0], expected)
    for answer in prepared.run(prepared.plan(feed, stack=2), feed, feed):
        saved.check(answer, expected)
    other = ordered(model, runs[1][0])
    if plan.admits(tuple(each.shape for each in other.values()), 1):
        saved.check(prepared.run(plan, other)[0], runs[1][1])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gluon_resnet", "float_mkldnn_fused"])
def test_batch_norms_and_activations_join_their_convolutions(name, tmp_path):
    ops = ops_of(Prepared(MODELS[name].model(), tmp_path).plan(next(MODELS[name].runs())[0]))
    last = max(position for position, op in enumerate(ops) if "convolution" in op)
    assert not {"mul", "rsqrt", "relu"} & set(ops[:last])
