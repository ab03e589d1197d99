import numpy as np
import onnx
import pytest

from graphmill.program.errors import TooLarge
from tests.support.cases import Case, Const, check, numpy, onnx_reference
from tests.support.layers import assert_refused, values
from tests.support.onnx_text import Script

TRAINING = "ai.onnx.preview.training"
HEADS = [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)]
RATE, SQUARES = np.float32(0.1), values("f4", 2, 3) ** 2


def modifier(nodes):
    return onnx.parser.parse_graph(f"modifier (float[B, H, L, S] a) => (float[B, H, L, S] b) {{ {nodes} }}")


def flex(inputs=HEADS, **attrs):
    return Case("ai.onnx.preview.FlexAttention", inputs, attrs, oracle=onnx_reference)


def step(op, count, *state, weights=1, **attrs):
    tensors = [each for each in ((2, 3), (2, 3), *state) for _ in range(weights)]
    outputs = weights * (1 + len(state))
    return Case(f"{TRAINING}.{op}", [RATE, np.int64(count), *tensors], attrs, outputs=outputs, oracle=onnx_reference)


def gradient(text, inputs, oracle=None, outputs=1):
    text = text.replace("Gradient", f"{TRAINING}.Gradient")
    return Script(f"{TRAINING}.Gradient", inputs, outputs=outputs, oracle=numpy(oracle), text=text)


DECAY = {"alpha": 0.9, "beta": 0.3, "norm_coefficient": 0.01}
CASES = [
    flex(),
    flex(scale=0.2, score_mod=modifier("b = Tanh(a)")),
    flex(prob_mod=modifier("b = Mul(a, a)"), softmax_precision=1),
    flex([values("f2", *shape) for shape in HEADS], score_mod=modifier("b = Neg(a)")),
    step("Momentum", 0, (2, 3), mode="standard", **DECAY),
    step("Momentum", 3, (2, 3), weights=2, mode="nesterov", **DECAY),
    step("Adagrad", 3, SQUARES, weights=2, decay_factor=0.1, norm_coefficient=0.01),
    step("Adam", 0, (2, 3), SQUARES),
    step("Adam", 4, (2, 3), SQUARES, weights=2, norm_coefficient_post=0.1, **DECAY),
    gradient(
        'h = MatMul(in0, in1)  y = Sin(h)  out0, out1 = Gradient <xs = ["in0", "in1"], y = "y"> (in0, in1)',
        [(2, 3), Const((3, 4))],
        lambda x, w: (np.cos(x @ w) @ w.T, x.T @ np.cos(x @ w)),
        outputs=2,
    ),
    gradient(
        'out0 = Gradient <xs = ["h"], zs = ["in1"], y = "y"> (in2, in1)  h = Exp(in0)  s = Mul(h, h)  y = Mul(s, in1)',
        [(3,), (3,), (3,)],
        lambda _, factor, at: 2 * at * factor,
    ),
    gradient(
        'y = Sin(in0)  d = Gradient <xs = ["in0"], y = "y"> (in0)  out0 = Gradient <xs = ["in0"], y = "d"> (in0)',
        [(3,)],
        lambda x: -np.sin(x),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (flex(score_mod=modifier("b = Concat <axis = 3> (a, a)")), "shape"),
        (step("Adam", 0, SQUARES), "4 tensors for each weight|Adam"),
        (gradient('out0 = Gradient <xs = ["in0"], y = "out0"> (in0)', [(3,)]), "each after the one below"),
        (gradient('out0 = Gradient <xs = ["in0"], y = "ghost"> (in0)', [(3,)]), "nothing defines: 'ghost'"),
        (gradient('out0 = Gradient <xs = ["in0", "b"], y = "in0"> (in0)', [(3,)]), "an input for each of xs and zs"),
        (gradient('out0 = Gradient <xs = ["in0"]> (in0)', [(3,)]), "expected the attributes 'xs', 'y'"),
    ],
    ids=str,
)
def test_refuses(case, message):
    assert_refused(case, message)


def test_gradients_cannot_multiply_a_model(monkeypatch):
    monkeypatch.setattr("graphmill.formats.onnx.gradients.MAX_COPIED_BYTES", 50)
    with pytest.raises(TooLarge, match="gradients cover over"):
        CASES[-1].model()
