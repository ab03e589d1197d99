import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support import layers
from tests.support.cases import Case, Const, check, numpy, onnx_runtime
from tests.support.layers import assert_refused, in_float32, twin, values

STEPS, LENGTHS = (4, 2, 3), np.int32([3, 1])
BOTH_WAYS = {"direction": "bidirectional", "hidden_size": 5}
SIZE = {"hidden_size": 5}


def weights(gates, ways=1):
    shapes = (ways, gates * 5, 3), (ways, gates * 5, 5), (ways, gates * 10)
    return [Const(values("f4", *shape) / 4) for shape in shapes]


def in_onnx_order(*order):
    def inputs(x, *stacks):
        return x, *(each.reshape(-1, len(order), 5, *each.shape[2:])[:, order].reshape(each.shape) for each in stacks)

    return inputs


def batch_first(case):
    x, *rest, state = case.arrays()
    inputs = [x.swapaxes(0, 1), *rest, state.swapaxes(0, 1)]
    y, *last = onnx_runtime(Case(case.op, inputs, case.attrs | {"layout": 0}, outputs=case.outputs))
    return [y.transpose(2, 0, 1, 3), *(each.swapaxes(0, 1) for each in last)]


CASES = [
    Case("onnx.LSTM", [STEPS, *weights(4, 2), None, (2, 2, 5), (2, 2, 5)], BOTH_WAYS, outputs=3),
    Case("onnx.LSTM", [(1, 2, 3), *weights(4), None, (1, 2, 5), (1, 2, 5)], SIZE, opset=7, outputs=3),
    Case("onnx.LSTM", [STEPS, *weights(4)[:2]], SIZE | {"direction": "reverse"}, outputs=3),
    Case("onnx.LSTM", [STEPS, *weights(4, 2), LENGTHS, None, None, (2, 15)], BOTH_WAYS | {"clip": 0.5}, outputs=3),
    Case(
        "onnx.LSTM",
        [STEPS, *weights(4, 2)],
        BOTH_WAYS
        | {
            "activations": ["HardSigmoid", "Elu", "Softsign", "Sigmoid", "ScaledTanh", "Affine"],
            "activation_alpha": [0.3, 0.7, 0.9, 0.5],
            "activation_beta": [0.4, 1.2, 0.1],
            "input_forget": 1,
        },
    ),
    Case(
        "onnx.LSTM",
        [values(bfloat16, *STEPS), *(each.value.astype(bfloat16) / bfloat16(4) for each in weights(4))],
        SIZE,
        oracle=in_float32,
    ),
    Case("onnx.GRU", [STEPS, *weights(3, 2), None, (2, 2, 5)], BOTH_WAYS | {"linear_before_reset": 1}, outputs=2),
    Case("onnx.GRU", [STEPS, *weights(3, 2), LENGTHS], BOTH_WAYS, outputs=2),
    Case(
        "onnx.GRU",
        [STEPS, *weights(3)],
        SIZE | {"activations": ["LeakyRelu", "ThresholdedRelu"], "activation_alpha": [0.1, 0.2]},
    ),
    Case("onnx.RNN", [STEPS, *weights(1, 2)], BOTH_WAYS, outputs=2),
    Case("onnx.RNN", [STEPS, *weights(1), np.int32([0, 4]), (1, 2, 5)], SIZE | {"activations": ["Relu"]}, outputs=2),
    Case("onnx.RNN", [(0, 2, 3), *weights(1)], SIZE, oracle=numpy(lambda *_: np.zeros((0, 1, 2, 5), "f4"))),
    Case("onnx.GRU", [(4, 0, 3), *weights(3)], SIZE, oracle=numpy(lambda *_: np.zeros((4, 1, 0, 5), "f4"))),
    *(
        Case(
            f"onnx.{op}",
            [(3, 4, 3), *weights(gates, 2), None, (3, 2, 5)],
            BOTH_WAYS | {"layout": 1},
            outputs=2,
            oracle=batch_first,
        )
        for op, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]
    ),
    Case("lstm", [STEPS, *weights(4)], outputs=3, oracle=twin("LSTM", SIZE, in_onnx_order(0, 3, 1, 2))),
    Case(
        "gru",
        [STEPS, *weights(3)],
        outputs=2,
        oracle=twin("GRU", SIZE | {"linear_before_reset": 1}, in_onnx_order(1, 0, 2)),
    ),
    Case("rnn", [STEPS, *weights(1)], outputs=2, oracle=twin("RNN", SIZE)),
]

REFUSALS = [
    (Case("onnx.LSTM", [STEPS, *weights(4), None, (1, 3, 5)]), r"'in5': expected shape \[1, 2, 5\], got \[1, 3, 5\]"),
    (Case("onnx.LSTM", [(4, 2, 9), *weights(4)]), r"expected shape \[1, 20, 9\], got \[1, 20, 3\]"),
    (Case("onnx.GRU", [STEPS, *weights(3), np.int32([5, 1])]), "'in4': expected a length from 0 to 4, got 5"),
    (Case("onnx.GRU", [STEPS, *weights(3)], {"hidden_size": 4}), "'in2': expected a hidden_size of 4"),
    (Case("onnx.GRU", [STEPS, *weights(3)], {"activations": ["Tanh"]}), "expected 2 activations"),
    (Case("onnx.RNN", [STEPS, *weights(1)], {"activations": ["Gelu"]}), "attribute 'activations'.*Gelu"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.recurrent])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)
