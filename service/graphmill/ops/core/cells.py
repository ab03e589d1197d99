"""One step of a recurrent layer, over [batch, features].

The weights are those of one direction of the layer: [gates * units, features] and [gates * units, units], and a bias
that is the input's followed by the state's.
"""

from collections.abc import Callable
from typing import Any, Literal

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.layers import linear
from graphmill.ops.core.operands import expect_shape, expect_size, size_of, times
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import Arguments, core


def _weights(gates: int) -> dict[str, Callable[[Arguments], Any]]:
    def units(given: Arguments) -> Any:
        return size_of(given, "units", "hidden", -1)

    return {
        "input_weight": lambda given: (times(gates, units(given)), given["x"].shape[-1]),
        "hidden_weight": lambda given: (times(gates, units(given)), units(given)),
        "bias": lambda given: (times(2 * gates, units(given)),),
    }


@core.op(keeps_rows=("x", "hidden", "cell"), outputs=("hidden", "cell"), parameters=_weights(4))
def lstm_cell(
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    *,
    units: Count | None = None,
) -> tuple[Tensor, Tensor]:
    """The next hidden and cell states of an LSTM. Gates are input, forget, cell, output."""
    now, past = _projections(4, x, hidden, input_weight, hidden_weight, bias, units)
    expect_shape(cell, *hidden.shape)
    admit, forget, proposal, emit = (now + past).unbind(1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * proposal.tanh()
    return emit.sigmoid() * cell.tanh(), cell


@core.op(keeps_rows=("x", "hidden"), parameters=_weights(3))
def gru_cell(
    x: Tensor,
    hidden: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    *,
    units: Count | None = None,
    reset_after: bool = True,
) -> Tensor:
    """The next state of a GRU. Gates are reset, update, new.

    With `reset_after`, the reset gate scales the projected state, not the state.
    """
    now, past = _projections(3, x, hidden, input_weight, hidden_weight, bias, units)
    reset, update = (now[:, :2] + past[:, :2]).sigmoid().unbind(1)
    if reset_after:
        recalled = reset * past[:, 2]
    else:
        size = hidden_weight.shape[1]
        recalled = linear(reset * hidden, hidden_weight[2 * size :], None if bias is None else bias[5 * size :])
    return (1 - update) * (now[:, 2] + recalled).tanh() + update * hidden


@core.op(keeps_rows=("x", "hidden"), parameters=_weights(1))
def rnn_cell(
    x: Tensor,
    hidden: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    *,
    units: Count | None = None,
    activation: Literal["tanh", "relu"] = "tanh",
) -> Tensor:
    """The next state of an Elman layer: the activation of the projected input plus the projected state."""
    now, past = _projections(1, x, hidden, input_weight, hidden_weight, bias, units)
    total = (now + past)[:, 0]
    return total.tanh() if activation == "tanh" else total.relu()


def _projections(
    gates: int,
    x: Tensor,
    hidden: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None,
    units: int | None,
) -> tuple[Tensor, Tensor]:
    """Of the input and of the state, each as [batch, gates, units]."""
    expect(x.ndim == 2, "batch and feature axes", x.shape, x)
    expect(hidden_weight.ndim == 2, "a weight with 2 axes", list(hidden_weight.shape), hidden_weight)
    expect_size("units", units, size := hidden_weight.shape[1], hidden_weight)
    expect_shape(hidden_weight, gates * size, size)
    expect_shape(input_weight, gates * size, x.shape[1])
    expect_shape(hidden, x.shape[0], size)
    expect_shape(bias, 2 * gates * size)
    first, second = (None, None) if bias is None else (bias[: gates * size], bias[gates * size :])
    now, past = linear(x, input_weight, first), linear(hidden, hidden_weight, second)
    return now.reshape(x.shape[0], gates, size), past.reshape(x.shape[0], gates, size)
