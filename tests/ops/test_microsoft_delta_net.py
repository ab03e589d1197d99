import numpy as np
import pytest

from tests.support.cases import Const, check
from tests.support.layers import assert_refused
from tests.support.microsoft import declared, reals, row, weight

# Two heads of keys with 4 features serve four heads of values with 3.
STATE = (2, 4, 3, 4)
GATED = {"qk_l2_norm": 1, "beta_activation": "sigmoid", "gate_activation": "softplus"}


def net(tokens, offsets=None, state=STATE, per_feature=False, packed=False, bias=(4,), size=0.5, **attrs):
    q, k = (reals(*tokens, 2, 4, scale=size, seed=seed) for seed in range(2))
    rule, offsets = attrs.get("update_rule", "gated_delta"), offsets and Const(np.int32(offsets))
    decay = -abs(reals(*tokens, 4, *[4] * per_feature)) if "gated" in rule else None
    beta = abs(reals(*tokens, 4, scale=0.3, seed=1)) if "delta" in rule else None
    gate = [weight(4), weight(*bias, seed=1)] if "gate_activation" in attrs else []
    qkv = [(*tokens, 28), None, None] if packed else [q, k, (*tokens, 4, 3)]
    return row("GatedDeltaNet", [*qkv, offsets, decay, beta, state, *gate], 2, **attrs)


CASES = declared(
    *(net((2, 3), update_rule=rule) for rule in ("linear", "gated", "delta", "gated_delta")),
    net((6,), scale=0.3),
    net((2, 1), **GATED),
    net((2, 2), size=1e-6, **GATED),
    net((2, 3), packed=True, **GATED),
    net((5,), [0, 1, 5], packed=True, **GATED),
    net((5,), [0, 2, 2, 5], state=None),
    net((2, 3), per_feature=True),
    net((2, 3), per_feature=True, bias=(16,), gate_activation="kda", gate_lower_bound=-2.0),
    net((2, 3), per_feature=True, gate_activation="qwen"),
)

REFUSALS = [
    (net((2, 3), state_update_capacity=2), "'state_update_capacity'"),
    (net((5,), [0, 4, 3, 5], state=None), "cu_seqlens that rise from 0"),
    (net((5,), [0, 2, 9]), "cu_seqlens that rise from 0"),
    (net((5,)), "share the tokens evenly"),
    (net((3, 2)), r"expected shape \[3, 4, 3, 4\]"),
    (net((2, 3), packed=True, state=(2, 4, 3, 5)), "side by side"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
