"""Random ops and Dropout. A seeded op is compared with NumPy, and an unseeded one with its distribution."""

import numpy as np
import pytest
import torch

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference

DRAWS = 40_000
CHANCES = np.array([[0.1, 0, 0.6, 0.3], [0, 1, 0, 0]])
LOGITS = np.log(CHANCES, where=CHANCES > 0, out=np.full_like(CHANCES, -np.inf)) + 1000


def drawn(distribution, *parameters, dtype="f4"):
    return numpy(lambda *_: getattr(np.random.RandomState(7), distribution)(*parameters, (2, 3)).astype(dtype))


def choices(_):
    generator = np.random.RandomState(7)
    return np.array([generator.choice(4, 9, p=row) for row in CHANCES], "i4")


def unchanged(mask_dtype):
    return numpy(lambda x, *_: (x, np.ones(x.shape, mask_dtype)))


CASES = [
    Case("onnx.RandomUniform", [], {"shape": [2, 3], "seed": 7.0, "low": -2.0}, oracle=drawn("uniform", -2, 1)),
    Case(
        "onnx.RandomNormal", [], {"shape": [2, 3], "seed": 7.0, "dtype": 11}, oracle=drawn("normal", 0, 1, dtype="f8")
    ),
    Case("onnx.RandomUniformLike", [np.ones((2, 3), "f2")], {"seed": 7.0}, oracle=drawn("uniform", 0, 1, dtype="f2")),
    Case(
        "onnx.RandomNormalLike",
        [np.ones((2, 3), "i8")],
        {"seed": 7.0, "dtype": 1, "mean": 3.0, "scale": 2.0},
        oracle=drawn("normal", 3, 2),
    ),
    Case("random_uniform", [Const([2, 3])], {"seed": 7, "high": 5}, oracle=drawn("uniform", 0, 5)),
    Case("random_normal", [], {"shape": (2, 3), "seed": 7, "std": 2}, oracle=drawn("normal", 0, 2)),
    Case("onnx.Bernoulli", [np.array([0, 1] * 8, "f4")], {"seed": 7.0, "dtype": 9}, oracle=numpy(lambda p: p > 0)),
    Case("onnx.Multinomial", [LOGITS], {"seed": 7.0, "sample_size": 9}, oracle=numpy(choices)),
    Case("onnx.Dropout", [(3, 4), np.float32(0.3), Const(True)], {"seed": 7}, outputs=2, oracle=onnx_reference),
    Case("onnx.Dropout", [(3, 4), Const(np.float32(0.3)), Const(False)], outputs=2),
    Case("onnx.Dropout", [(3, 4)]),
    Case("onnx.Dropout", [(3, 4)], {"ratio": 0.2}, opset=10, outputs=2, oracle=unchanged(bool)),
    Case("onnx.Dropout", [(3, 4)], {"ratio": 0.2}, opset=7, outputs=2, oracle=unchanged("f4")),
    Case("onnx.Dropout", [(3, 4)], {"is_test": 1}, opset=6, oracle=numpy(lambda x: x)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "mean", "variance"),
    [
        (Case("onnx.RandomUniform", [], {"shape": [DRAWS], "low": 1.0, "high": 4.0}), 2.5, 0.75),
        (Case("onnx.RandomNormalLike", [(DRAWS,)], {"mean": 3.0, "scale": 2.0}), 3, 4),
        (Case("onnx.Bernoulli", [np.full(DRAWS, 0.25, "f2")]), 0.25, 0.1875),
        (Case("onnx.Multinomial", [LOGITS[:1]], {"sample_size": DRAWS}), 2.1, 0.69),
        (Case("onnx.Dropout", [np.ones(DRAWS, "f4"), np.float32(0.75), np.array(True)]), 1, 3),
        (Case("onnx.Dropout", [np.ones(DRAWS, "f4")], {"ratio": 0.75}, opset=6), 1, 3),
    ],
)
def test_unseeded_runs_differ_and_follow_the_distribution(case, mean, variance):
    torch.manual_seed(0)
    first, second = (interpret(case.model(), case.feed())[0].astype("f8") for _ in range(2))
    assert (first != second).any()
    assert (first.mean(), first.var()) == pytest.approx((mean, variance), rel=0.05)


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        (Case("random_normal", [], {"shape": (-1,)}), InvalidModel, "attribute 'shape'"),
        (Case("onnx.RandomNormal", [], {"shape": [1], "seed": np.nan}), InvalidModel, "attribute 'seed'"),
        (Case("random_normal", [np.array([2])], {"dtype": "int64"}), InvalidRequest, "floating-point dtype, got int64"),
        (Case("onnx.Multinomial", [np.full((1, 2), -np.inf)]), InvalidRequest, "a finite maximum in each row"),
        (Case("onnx.Dropout", [(2,), np.float32(1), np.array(True)]), InvalidRequest, "a ratio from 0 to below 1"),
    ],
)
def test_refusals(case, error, message):
    with pytest.raises(error, match=message):
        interpret(case.model(), case.feed())
