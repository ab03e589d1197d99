"""The benchmark's fused and quantized models, with each node held to float32's precision."""

import onnx
import pytest

from bench.models.optimized import MODELS
from tests.support.nodewise import worst_errors


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_each_node_agrees_with_onnx_runtime(model):
    proto = onnx.load(model.path())
    for node in proto.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":  # lets ONNX Runtime round the input to 8 bits
                attribute.i = 0
    errors = worst_errors(proto, next(iter(model.feeds.values())))
    assert {op: error for op, error in errors.items() if error > 1e-5} == {}
