"""Fluid's recurrent layers. All but `cudnn_lstm` take input that is already projected."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import recurrent
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import lengths_of
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.dialect import paddle
from graphmill.ops.paddle.twins import PADDLE_2
from graphmill.ops.values import Ragged

Activation = Literal["identity", "sigmoid", "tanh", "relu"]
ActivationCode = Literal[0, 1, 2, 3]
type _Function = Callable[[Tensor], Tensor]

# In the order of `gru_unit`'s codes.
_FUNCTIONS: dict[str, _Function] = {
    "identity": lambda x: x,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
}
_DIRECTIONS: tuple[recurrent.Direction, ...] = ("forward", "bidirectional")


def _stepped(
    rows: Tensor,
    offsets: tuple[Tensor, ...],
    first: Sequence[tuple[Tensor | None, int]],
    cell: Callable[..., Sequence[Tensor]],
    *,
    reverse: bool,
) -> tuple[Ragged, ...]:
    """Each state after each row. `first` has each state's start, if any, and its width."""
    expect(len(offsets) == 1, "one level of LoD", len(offsets))
    # Longest first, so that the sequences which go on are always the first ones.
    lengths, order = lengths_of(offsets[0]).sort(descending=True, stable=True)
    for start, width in first:
        expect_shape(start, len(order), width)
    state: Sequence[Tensor] = [
        rows.new_zeros(len(order), size) if each is None else each[order] for each, size in first
    ]
    counts = torch.bincount(lengths, minlength=1).flip(0).cumsum(0).flip(0)[1:].tolist()
    starts = offsets[0][1:][order] - 1 if reverse else offsets[0][order]
    places = torch.cat([starts[:0], *(starts[:alive] + (-at if reverse else at) for at, alive in enumerate(counts))])
    steps: list[Sequence[Tensor]] = [[each[:0] for each in state]]
    for step in rows[places].split_with_sizes(counts):
        steps.append(state := cell(step, *(each[: len(step)] for each in state)))
    back = places.argsort()
    return tuple(Ragged(torch.cat(each)[back], offsets) for each in zip(*steps, strict=True))


def _clipped(x: Tensor, limit: float) -> Tensor:
    return x.clamp(-limit, limit) if limit > 0 else x


@paddle.op(outputs=("Projection", "Cell"), keeps_rows=())
def lstmp(
    Input: Ragged,
    Weight: Tensor,
    Bias: Tensor,
    ProjWeight: Tensor | None,
    H0: Tensor | None = None,
    C0: Tensor | None = None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: Activation = "sigmoid",
    cell_activation: Activation = "tanh",
    candidate_activation: Activation = "tanh",
    proj_activation: Activation = "tanh",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
) -> tuple[Ragged, ...]:
    """Gates are candidate, input, forget, output. The bias ends with the peepholes of the last three."""
    size = Input.values.shape[-1] // 4
    width = size if ProjWeight is None else ProjWeight.shape[-1]
    expect_shape(Input.values, Input.values.shape[0], 4 * size)
    expect_shape(Weight, width, 4 * size)
    expect_shape(ProjWeight, size, width)
    expect_shape(Bias, 1, (7 if use_peepholes else 4) * size)
    peeps = Bias[0, 4 * size :].reshape(3, size) if use_peepholes else None
    gate, emit, propose = (_FUNCTIONS[each] for each in (gate_activation, cell_activation, candidate_activation))

    def cell(x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        g, i, f, o = torch.addmm(x, h, Weight).chunk(4, 1)
        if peeps is not None:
            i, f = i + peeps[0] * c, f + peeps[1] * c
        c = _clipped(gate(f) * c + gate(i) * propose(g), cell_clip)
        h = gate(o if peeps is None else o + peeps[2] * c) * emit(c)
        if ProjWeight is None:
            return h, c
        # Paddle applies the cell's function here, unless the projection's is the identity.
        return _clipped(h @ ProjWeight if proj_activation == "identity" else emit(h @ ProjWeight), proj_clip), c

    rows = Input.values + Bias[:, : 4 * size]
    return _stepped(rows, Input.offsets, [(H0, width), (C0, size)], cell, reverse=is_reverse)


@paddle.op(outputs=("Hidden", "Cell"), keeps_rows=())
def lstm(
    Input: Ragged,
    Weight: Tensor,
    Bias: Tensor,
    H0: Tensor | None = None,
    C0: Tensor | None = None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: Activation = "sigmoid",
    cell_activation: Activation = "tanh",
    candidate_activation: Activation = "tanh",
) -> tuple[Ragged, ...]:
    """`lstmp` without a projection."""
    return lstmp(
        *(Input, Weight, Bias, None, H0, C0),
        use_peepholes=use_peepholes,
        is_reverse=is_reverse,
        gate_activation=gate_activation,
        cell_activation=cell_activation,
        candidate_activation=candidate_activation,
    )


@paddle.op(outputs=("C", "H"), keeps_rows=())
def lstm_unit(X: Tensor, C_prev: Tensor, *, forget_bias: float = 0.0) -> tuple[Tensor, Tensor]:
    """Gates are input, forget, output, candidate."""
    expect_shape(X, C_prev.shape[0], 4 * C_prev.shape[-1])
    i, f, o, g = X.chunk(4, 1)
    c = (f + forget_bias).sigmoid() * C_prev + i.sigmoid() * g.tanh()
    return c, o.sigmoid() * c.tanh()


def _gru_cell(
    x: Tensor, weight: Tensor, bias: Tensor | None, gate: _Function, propose: _Function, *, keeps: bool
) -> tuple[Tensor, Callable[[Tensor, Tensor], tuple[Tensor, ...]]]:
    """The input with its bias, and a step that gives the state, the reset state and the three gates."""
    size = x.shape[-1] // 3
    expect_shape(x, x.shape[0], 3 * size)
    expect_shape(weight, size, 3 * size)
    expect_shape(bias, 1, 3 * size)
    # The weight is two matrices, one after the other in memory.
    flat = weight.flatten()
    for_gates, for_candidate = (
        flat[: 2 * size * size].reshape(size, 2 * size),
        flat[2 * size * size :].reshape(size, size),
    )

    def cell(step: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        update, reset = gate(torch.addmm(step[:, : 2 * size], h, for_gates)).chunk(2, 1)
        candidate = propose(torch.addmm(step[:, 2 * size :], past := reset * h, for_candidate))
        return candidate.lerp(h, update) if keeps else h.lerp(candidate, update), past, update, reset, candidate

    return x if bias is None else x + bias, cell


@paddle.op(outputs=("Hidden",), keeps_rows=())
def gru(
    Input: Ragged,
    Weight: Tensor,
    Bias: Tensor | None = None,
    H0: Tensor | None = None,
    *,
    activation: Activation = "tanh",
    gate_activation: Activation = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> Ragged:
    """Gates are update, reset, candidate. With `origin_mode`, the update gate is the share of the old state."""
    gate, propose = _FUNCTIONS[gate_activation], _FUNCTIONS[activation]
    rows, cell = _gru_cell(Input.values, Weight, Bias, gate, propose, keeps=origin_mode)
    return _stepped(rows, Input.offsets, [(H0, Weight.shape[0])], lambda x, h: cell(x, h)[:1], reverse=is_reverse)[0]


@paddle.op(outputs=("Hidden", "ResetHiddenPrev", "Gate"), keeps_rows=())
def gru_unit(
    Input: Tensor,
    HiddenPrev: Tensor,
    Weight: Tensor,
    Bias: Tensor | None = None,
    *,
    activation: ActivationCode = 2,
    gate_activation: ActivationCode = 1,
    origin_mode: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    functions = list(_FUNCTIONS.values())
    rows, cell = _gru_cell(Input, Weight, Bias, functions[gate_activation], functions[activation], keeps=origin_mode)
    expect_shape(HiddenPrev, Input.shape[0], Weight.shape[0])
    hidden, past, *gates = cell(rows, HiddenPrev)
    return hidden, past, torch.cat(gates, 1)


@paddle.op(outputs=("Out", "last_h", "last_c"), keeps_rows=())
@paddle.op(outputs=("Out", "LastH", "LastC"), keeps_rows=(), since=PADDLE_2)
def cudnn_lstm(
    Input: Tensor,
    InitH: Tensor,
    InitC: Tensor,
    W: Tensor,
    *,
    hidden_size: Count = 100,
    input_size: int = 10,
    num_layers: Count = 1,
    is_bidirec: bool = False,
    max_len: int = 20,
    dropout_prob: float = 0.0,
    is_test: bool = False,
    seed: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Time-major. `W` is cuDNN's: each layer's and direction's two matrices, then their two biases."""
    expect(is_test or not dropout_prob or num_layers == 1, "no dropout between layers", dropout_prob)
    expect(Input.ndim == 3, "input of [steps, batch, features]", list(Input.shape), Input)
    ways, gates, flat = 1 + is_bidirec, 4 * hidden_size, W.flatten()
    for state in (InitH, InitC):
        expect_shape(state, num_layers * ways, Input.shape[1], hidden_size)
    widths = [Input.shape[2], *[ways * hidden_size] * (num_layers - 1)]
    sizes = [ways * gates * (width + hidden_size) for width in widths] + [ways * 2 * gates] * num_layers
    expect(flat.shape[0] >= sum(sizes), f"{sum(sizes)} weights", flat.shape[0], W)
    parts, lasts = [each.reshape(ways, -1) for each in flat[: sum(sizes)].split_with_sizes(sizes)], []
    for layer, width in enumerate(widths):
        of_input, of_state = (each.reshape(ways, gates, -1) for each in parts[layer].tensor_split([gates * width], 1))
        h, c = (each[layer * ways : (layer + 1) * ways] for each in (InitH, InitC))
        bias, direction = parts[num_layers + layer], _DIRECTIONS[is_bidirec]
        steps, *last = recurrent.lstm(Input, of_input, of_state, bias, None, h, c, direction=direction)
        Input = steps.transpose(1, 2).flatten(2)
        lasts.append(last)
    return Input, torch.cat([h for h, _ in lasts]), torch.cat([c for _, c in lasts])
