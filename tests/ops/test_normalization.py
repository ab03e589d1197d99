import numpy as np
import pytest

from tests.support.cases import Case, Const, check, numpy, onnx_reference
from tests.support.layers import assert_refused, in_float32, values

IMAGE, VECTOR = (2, 4, 3, 5), Const((4,))
STATISTICS = [VECTOR, VECTOR, VECTOR, Const(np.float32([0.5, 1, 2, 0]))]


def standardized(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + np.float32(epsilon))


def inferred(x, scale, bias, mean, variance):
    return (
        (x.T - mean.T[..., None]) / np.sqrt(variance.T[..., None] + np.float32(1e-5)) * scale.T[..., None]
        + bias.T[..., None]
    ).T


def trained(x, scale, bias, mean, variance):
    new_mean, new_variance = x.mean((0, 2, 3)), x.var((0, 2, 3))
    return (
        inferred(x, scale, bias, new_mean, new_variance),
        0.9 * mean + 0.1 * new_mean,
        0.9 * variance + 0.1 * new_variance,
    )


def grouped(x, scale, bias):
    groups = standardized(x.reshape(2, 2, -1), 2)
    return (groups * scale[:, None] + bias[:, None]).reshape(x.shape)


def neighbourly(x):
    sums = np.stack([(x[:, max(channel - 1, 0) : channel + 3] ** 2).sum(1) for channel in range(4)], 1)
    return x / (1 + 0.5 / 4 * sums) ** 0.75


CASES = [
    Case("onnx.BatchNormalization", [IMAGE, *STATISTICS], {"epsilon": 0.01}),
    Case("onnx.BatchNormalization", [(3, 4), *STATISTICS], opset=9),
    Case("onnx.BatchNormalization", [IMAGE, *STATISTICS], {"is_test": 1}, opset=6, oracle=numpy(inferred)),
    Case(
        "onnx.BatchNormalization", [(2, 4, 3), (4, 3), (4, 3), (4, 3), values("f4", 4, 3) + 2], {"spatial": 0}, opset=7
    ),
    Case("onnx.BatchNormalization", [IMAGE, *STATISTICS], {"training_mode": 1}, outputs=3, oracle=numpy(trained)),
    Case(
        "onnx.BatchNormalization",
        [(5,), (1,), (1,), (1,), np.float32([2])],
        oracle=numpy(lambda x, *rest: inferred(x[:, None], *rest)[:, 0]),
    ),
    Case("onnx.BatchNormalization", [values("f2", *IMAGE), *STATISTICS], oracle=in_float32),
    Case(
        "onnx.BatchNormalization",
        [IMAGE, *STATISTICS],
        opset=9,
        outputs=5,
        oracle=numpy(lambda x, *rest: (*trained(x, *rest), x.mean((0, 2, 3)), x.var((0, 2, 3)))),
    ),
    Case("onnx.InstanceNormalization", [IMAGE, VECTOR, VECTOR], {"epsilon": 0.5}),
    Case("onnx.InstanceNormalization", [(1, 4, 1), VECTOR, VECTOR], {"epsilon": 0.5}),
    Case("onnx.LayerNormalization", [IMAGE, Const((5,)), Const((5,))]),
    Case("onnx.LayerNormalization", [IMAGE, Const((3, 5))], {"axis": 2}, outputs=3),
    Case("onnx.LayerNormalization", [IMAGE, (2, 1, 1, 5), (3, 1)], {"epsilon": 0.1}),
    Case("onnx.LayerNormalization", [values("f2", 3, 8), values("f2", 8)], outputs=3),
    Case("onnx.LayerNormalization", [(0, 5), (5,)], oracle=numpy(lambda x, _: x)),
    Case("onnx.RMSNormalization", [IMAGE, Const((5,))]),
    Case("onnx.RMSNormalization", [IMAGE, (5,)], {"axis": 1, "epsilon": 0.1}),
    Case("onnx.RMSNormalization", [values("f2", 3, 8) * 400, values("f2", 8)], oracle=in_float32),
    Case("onnx.GroupNormalization", [IMAGE, VECTOR, VECTOR], {"num_groups": 2}, opset=21),
    Case("onnx.GroupNormalization", [IMAGE, (2,), (2,)], {"num_groups": 2}, opset=18, oracle=numpy(grouped)),
    Case("onnx.LpNormalization", [IMAGE], {"axis": 1, "p": 1}, opset=21),
    Case("onnx.LpNormalization", [np.float32([[0, 0], [3e30, 4e30]])], oracle=onnx_reference),
    Case("onnx.MeanVarianceNormalization", [IMAGE], {"axes": [0, 2, 3]}),
    Case(
        "onnx.MeanVarianceNormalization", [IMAGE], {"axes": [1, -1]}, oracle=numpy(lambda x: standardized(x, (1, 3), 0))
    ),
    Case("onnx.LRN", [IMAGE], {"size": 3, "alpha": 0.5, "beta": 0.6, "bias": 2.0}),
    Case("batch_norm", [IMAGE, *STATISTICS], oracle=numpy(inferred)),
    Case("batch_norm_training", [IMAGE, *STATISTICS], outputs=3, oracle=numpy(trained)),
    Case("group_norm", [IMAGE], {"groups": 1}, oracle=numpy(lambda x: standardized(x, (1, 2, 3)))),
    Case("instance_norm", [IMAGE], oracle=numpy(lambda x: standardized(x, (2, 3)))),
    Case("layer_norm", [IMAGE], oracle=numpy(lambda x: standardized(x, -1))),
    Case("rms_norm", [IMAGE], {"epsilon": 0}, oracle=numpy(lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True)))),
    Case("lp_normalize", [IMAGE], {"p": 3}, oracle=numpy(lambda x: x / np.linalg.norm(x, 3, -1, keepdims=True))),
    Case("local_response_norm", [IMAGE], {"size": 4, "alpha": 0.5}, oracle=numpy(neighbourly)),
]

REFUSALS = [
    (Case("onnx.BatchNormalization", [IMAGE, (1,), *STATISTICS[1:]]), r"'in1': expected shape \[4\], got \[1\]"),
    (Case("group_norm", [IMAGE], {"groups": 3}), "channels that split evenly"),
    (Case("layer_norm", [IMAGE], {"axis": 4}), "expected an axis from -4 to 3, got 4"),
    (Case("onnx.LpNormalization", [IMAGE], {"p": 3}), "'p': Invalid enum value 3"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
