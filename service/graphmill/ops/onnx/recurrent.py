"""ONNX's recurrent layers. With `layout`, the batch axis comes first in inputs, states and outputs."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.recurrent import Activation, Clip, Direction, gru, lstm, rnn
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import onnx

# Where ONNX keeps each of the core op's gates.
_LSTM_GATES, _PEEPHOLES, _GRU_GATES = (0, 2, 3, 1), (0, 2, 1), (1, 0, 2)


@onnx.op("LSTM")
def onnx_lstm(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    P: Tensor | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[Activation] | None = None,
    clip: Clip | None = None,
    direction: Direction = "forward",
    hidden_size: Count | None = None,
    input_forget: bool = False,
    layout: bool = False,
) -> tuple[Tensor, ...]:
    _expect_hidden_size(R, hidden_size)
    results = lstm(
        X.transpose(0, 1) if layout else X,
        *_weights(W, R, B, _LSTM_GATES),
        sequence_lens,
        _state(initial_h, layout),
        _state(initial_c, layout),
        None if P is None else _reordered(P, _PEEPHOLES),
        direction=direction,
        activations=activations,
        alphas=activation_alpha,
        betas=activation_beta,
        clip=clip,
        couple_forget=input_forget,
    )
    return _laid_out(results, layout)


@onnx.op("GRU")
def onnx_gru(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[Activation] | None = None,
    clip: Clip | None = None,
    direction: Direction = "forward",
    hidden_size: Count | None = None,
    layout: bool = False,
    linear_before_reset: bool = False,
) -> tuple[Tensor, ...]:
    _expect_hidden_size(R, hidden_size)
    results = gru(
        X.transpose(0, 1) if layout else X,
        *_weights(W, R, B, _GRU_GATES),
        sequence_lens,
        _state(initial_h, layout),
        direction=direction,
        activations=activations,
        alphas=activation_alpha,
        betas=activation_beta,
        clip=clip,
        reset_after=linear_before_reset,
    )
    return _laid_out(results, layout)


@onnx.op("RNN")
def onnx_rnn(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    activations: list[Activation] | None = None,
    clip: Clip | None = None,
    direction: Direction = "forward",
    hidden_size: Count | None = None,
    layout: bool = False,
) -> tuple[Tensor, ...]:
    _expect_hidden_size(R, hidden_size)
    results = rnn(
        X.transpose(0, 1) if layout else X,
        W,
        R,
        B,
        sequence_lens,
        _state(initial_h, layout),
        direction=direction,
        activations=activations,
        alphas=activation_alpha,
        betas=activation_beta,
        clip=clip,
    )
    return _laid_out(results, layout)


def _expect_hidden_size(R: Tensor, hidden_size: int | None) -> None:
    expect(hidden_size is None or R.shape[-1:] == (hidden_size,), f"a hidden_size of {hidden_size}", R.shape, R)


def _weights(W: Tensor, R: Tensor, B: Tensor | None, order: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor | None]:
    twice = (*order, *(len(order) + gate for gate in order))
    return _reordered(W, order), _reordered(R, order), None if B is None else _reordered(B, twice)


def _reordered(stack: Tensor, order: tuple[int, ...]) -> Tensor:
    divides = stack.ndim >= 2 and stack.shape[1] % len(order) == 0
    expect(divides, f"a second axis of {len(order)} * hidden_size", stack.shape, stack)
    gates = stack.chunk(len(order), 1)
    return torch.cat([gates[gate] for gate in order], 1)


def _state(state: Tensor | None, layout: bool) -> Tensor | None:
    return state.transpose(0, 1) if layout and state is not None else state


def _laid_out(results: tuple[Tensor, ...], layout: bool) -> tuple[Tensor, ...]:
    return tuple(each.movedim(-2, 0) for each in results) if layout else results
