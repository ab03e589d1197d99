"""MXNet's random ops against the moments of its own draws, and its densities against its answers."""

import numpy as np
import pytest

from tests.support.mxnet_rows import Row, check, row

MANY = 4000
CLASSIC = {
    "uniform": {"low": -1, "high": 3},
    "normal": {"loc": 2, "scale": 3},
    "gamma": {"alpha": 2.5, "beta": 3},
    "exponential": {"lam": 4},
    "poisson": {"lam": 3.5},
    "negative_binomial": {"k": 3, "p": 0.25},
    "generalized_negative_binomial": {"mu": 3, "alpha": 0.5},
}
NUMPY = {
    **dict.fromkeys(("uniform", "uniform_n"), CLASSIC["uniform"]),
    **dict.fromkeys(("normal", "normal_n", "gumbel", "logistic"), CLASSIC["normal"]),
    **dict.fromkeys(("exponential", "rayleigh"), {"scale": 3}),  # noqa: RUF024
    **dict.fromkeys(("weibull", "pareto", "powerd"), {"a": 7}),  # noqa: RUF024
    "gamma": {"shape": 2.5, "scale": 3},
}
SHARES = [0.125, 0.0, 0.5, 0.375]


def pairs(parameters):
    """Each parameter as an input, for two distributions."""
    return [[float(each), 2.0 * each] for each in parameters.values()]


def drawn(op, *inputs, axis=0, **attrs):
    return Row(op, inputs, attrs, draws=axis)


CASES = [
    *[drawn(f"_random_{name}", shape=MANY, **given) for name, given in CLASSIC.items()],
    *[drawn(f"_random_{name}_like", np.zeros(MANY, "f4"), **given) for name, given in CLASSIC.items()],
    *[drawn(f"_sample_{name}", *pairs(given), axis=1, shape=MANY) for name, given in CLASSIC.items()],
    *[drawn(f"_random_{name}", shape=(MANY, 2), dtype="float64") for name in ("uniform", "normal", "gamma")],
    drawn("_random_generalized_negative_binomial", shape=MANY, mu=3, alpha=0),
    drawn("_random_randint", low=-2, high=5, shape=MANY),
    *[drawn(f"_npi_{name}", size=MANY, **given) for name, given in NUMPY.items()],
    *[
        drawn(f"_npi_{name}", *pairs(given), size=MANY if name.endswith("_n") else (MANY, 2), **dict.fromkeys(given))
        for name, given in NUMPY.items()
    ],
    drawn("_npi_normal", [1.0, 4.0], loc=5, scale=None, size=(MANY, 2)),
    drawn("_npi_uniform", np.zeros(MANY, "f4"), low=None, high=2, size=None),
    drawn("_npi_bernoulli", prob=0.25, logit=None, is_logit=False, size=MANY),
    drawn("_npi_bernoulli", [-1.0, 2.0], prob=None, logit=None, is_logit=True, size=(MANY, 2), dtype="int32"),
    drawn("_sample_multinomial", [SHARES, SHARES[::-1]], axis=1, shape=MANY, get_prob=True),
    Row("_sample_multinomial", [SHARES], runs=100),
    drawn("_npi_multinomial", n=9, pvals=SHARES, size=MANY),
    drawn("_npi_multinomial", SHARES, n=9, pvals=None, size=MANY),
    drawn("_npi_choice", a=5, size=MANY),
    drawn("_npi_choice", (4,), SHARES, a=None, size=MANY, weighted=True),
    Row("_npi_choice", [SHARES], {"a": 4, "size": 1, "weighted": True, "replace": False}, runs=200),
    drawn("_npi_choice", a=50, size=50, replace=False),
    Row("_shuffle", [(3, 2)], runs=200),
    drawn("_sample_unique_zipfian", range_max=20, shape=(MANY, 5)),
    *[
        row(f"_random_pdf_{name}", [[1.0, 2.0, 3.0], [2.0, 1.0, 4.0]], *pairs(given), is_log=is_log)
        for name, given in CLASSIC.items()
        for is_log in (False, True)
    ],
    row("_random_pdf_normal", (2,), (2,), [1.0, 2.0]),
    row("_random_pdf_dirichlet", [[[0.25, 0.75], [0.5, 0.5]]], [[2.0, 3.0]]),
    row("_random_pdf_dirichlet", [0.25, 0.75], [2.0, 3.0], is_log=True),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
