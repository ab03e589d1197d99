"""Recurrent layers. torch's fused kernels trust the sizes of the weights and states that they are given."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.aten.allowing import aten, kernel_of
from graphmill.ops.checks import expect
from graphmill.ops.core.operands import expect_shape

_GATES = {"gru": 3, "rnn_relu": 1, "rnn_tanh": 1}


@kernel_of("lstm_cell")
def lstm_cell(
    _: Any, input: Tensor, hx: list[Tensor], w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Spelled out, so that its products are packed and it batches."""
    hidden, cell = hx
    enter, forget, proposal, emit = (F.linear(input, w_ih, b_ih) + F.linear(hidden, w_hh, b_hh)).chunk(4, -1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * proposal.tanh()
    return emit.sigmoid() * cell.tanh(), cell


@kernel_of("gru_cell")
def gru_cell(
    _: Any, input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> Tensor:
    new, past = F.linear(input, w_ih, b_ih).chunk(3, -1), F.linear(hx, w_hh, b_hh).chunk(3, -1)
    reset, update = (new[0] + past[0]).sigmoid(), (new[1] + past[1]).sigmoid()
    proposal = (new[2] + reset * past[2]).tanh()
    return proposal + update * (hx - proposal)


@aten.op("lstm.input")
def lstm(
    input: Tensor,
    hx: Tensor,
    cx: Tensor,
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    *params: Tensor,
) -> tuple[Tensor, ...]:
    """As torch's, with the two tensors of its `hx` in a slot each."""
    settings = has_biases, num_layers, dropout, train, bidirectional, batch_first
    return _recurrent(torch.ops.aten.lstm.input, 4, input, [hx, cx], list(params), *settings)


@kernel_of("gru.input rnn_relu.input rnn_tanh.input")
def recurrent(op: Any, hx: Tensor, **given: Any) -> tuple[Tensor, ...]:
    return _recurrent(op, _GATES[op.overloadpacket.__name__], states=[hx], **given)


def _recurrent(
    op: Any,
    gates: int,
    input: Tensor,
    states: list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    expect(input.ndim == 3, "step, batch and feature axes", input.shape, input)
    x, ways = input.transpose(0, 1) if batch_first else input, 1 + bidirectional
    given, kept = states[0].shape[-1], states[-1].shape[-1]  # they differ in an LSTM with projections
    for state in states:
        expect_shape(state, num_layers * ways, x.shape[1], state.shape[-1])
    shapes: list[tuple[int, ...]] = []
    for at in range(min(num_layers * ways, len(params) + 1)):
        shapes += [(gates * kept, x.shape[2] if at < ways else given * ways), (gates * kept, given)]
        shapes += [(gates * kept,)] * 2 * has_biases + [(given, kept)] * bool(given != kept)
    expect(len(params) == len(shapes) > 0, f"{len(shapes)} weights and biases", len(params))
    for weight, shape in zip(params, shapes, strict=True):
        expect_shape(weight, *shape)
    first = states if len(states) > 1 else states[0]
    y, *last = op(x, first, params, has_biases, num_layers, dropout, train and dropout > 0, bidirectional, False)
    return y.transpose(0, 1) if batch_first else y, *last
