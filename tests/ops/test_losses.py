import numpy as np
import pytest

from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference
from tests.support.layers import assert_refused

SCORES, LABELS, WEIGHTS = (2, 4, 3), np.int64([[0, 3, 1], [2, 2, 3]]), Const(np.float32([1, 0.5, 2, 3]))

CASES = [
    Case("onnx.NegativeLogLikelihoodLoss", [SCORES, LABELS, WEIGHTS], {"ignore_index": 2}, oracle=onnx_reference),
    Case(
        "onnx.NegativeLogLikelihoodLoss",
        [SCORES, LABELS - 1],
        {"ignore_index": -1, "reduction": "none"},
        oracle=onnx_reference,
    ),
    Case("onnx.SoftmaxCrossEntropyLoss", [SCORES, LABELS, WEIGHTS], outputs=2, oracle=onnx_reference),
    Case("onnx.SoftmaxCrossEntropyLoss", [(3, 4), np.int32([0, 3, 1])], {"reduction": "sum"}, oracle=onnx_reference),
    Case("nll_loss", [(2, 4), np.int64([3, 0])], oracle=numpy(lambda x, labels: -x[[0, 1], labels].mean())),
    Case("cross_entropy", [(1, 4), np.int64([3])], oracle=numpy(lambda x, _: np.log(np.exp(x).sum()) - x[0, 3])),
]

REFUSALS = [
    (Case("onnx.NegativeLogLikelihoodLoss", [SCORES, LABELS + 1]), "expected an index from 0 to 3, got 4"),
    (Case("onnx.SoftmaxCrossEntropyLoss", [SCORES, LABELS[:1]]), r"'in1': expected shape \[2, 3\], got \[1, 3\]"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


def test_a_small_loss_does_not_round_to_zero():
    case = Case("onnx.SoftmaxCrossEntropyLoss", [np.float32([[30, 0]]), np.int64([0])])
    assert interpret(case.model(), case.feed())[0] == pytest.approx(np.exp(-30), rel=1e-5, abs=0)
