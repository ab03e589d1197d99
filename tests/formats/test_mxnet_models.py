"""Models that MXNet saved give its answers, on each tier."""

import io

import numpy as np
import pytest
from msgspec.structs import replace

from graphmill.program.descs import Block, VarDesc
from tests.support.cases import assert_same, interpret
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


def one_node_alone(model, op, values):
    main, *others = model.program.blocks
    feed = {name: values[name] for name in op.inputs if name in values}
    variables = [VarDesc(name, array.dtype.name, array.shape, "input") for name, array in feed.items()]
    main = Block((*variables, *(var for var in main.vars if var.role == "parameter")), (op,))
    program = replace(model.program, inputs=tuple(feed), outputs=op.outputs, blocks=(main, *others))
    return interpret(model._replace(program=program), feed)


def real_values(values, *ends):
    steps = {"int8": 127.5, "uint8": 255.5, "int32": 2.0**31}
    return values * (np.abs(ends).max() / steps[values.dtype.name]) if ends else values


@pytest.mark.parametrize("saved", [each for each in MODELS.values() if "inner.npz" in each.contents], ids=str)
def test_each_quantized_node_is_within_one_step_of_mxnet_on_the_same_inputs(saved):
    model, values = saved.model(), next(saved.runs())[0] | dict(np.load(io.BytesIO(saved.contents["inner.npz"])))
    weights = set(model.weights)
    ops = [op for op in model.program.blocks[0].ops if "quantize" in op.name and {*op.inputs} <= {*values} | weights]
    assert ops
    for op in ops:
        got, expected = one_node_alone(model, op, values), [values[name] for name in op.outputs]
        if op.type == "mxnet._contrib_quantize_asym":
            assert_same(got, expected)
            continue
        if op.type == "mxnet._sg_mkldnn_conv" and got[0].dtype == np.int32:
            continue  # uncalibrated, MXNet rounds all its filters with one scale, and we keep them as they are
        ours, theirs = real_values(*got), real_values(*expected)
        if op.attrs.get("with_sum") and values[op.inputs[-5]].dtype == np.uint8:
            ours = ours.clip(0)  # MXNet writes over the unsigned term, and so loses what is negative
        step = np.abs(got[1:]).max() / 127 if got[1:] else 1e-3 * np.abs(theirs).max()
        if op.type == "mxnet._contrib_quantized_rnn":
            step = 1 / values[op.inputs[-2]].item()  # MXNet rounds its states to the steps of its data
        np.testing.assert_allclose(ours, theirs, 0, step, err_msg=op.name)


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
