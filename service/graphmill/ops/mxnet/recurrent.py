"""The fused recurrent layer, and ops on padded sequences."""

import math
from typing import Annotated, Any, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core import recurrent as core
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.registry import Arguments, Facts

type Mode = Literal["lstm", "gru", "rnn_relu", "rnn_tanh"]
type Layers = Annotated[int, msgspec.Meta(ge=1, le=1024)]

_GATES = {"lstm": 4, "gru": 3, "rnn_relu": 1, "rnn_tanh": 1}
_WITH_LENGTHS: dict[str, dict[str, tuple[Any, ...]]] = {"sequence_length": {"use_sequence_length": (True,)}}


def _pieces(
    features: int, size: int, layers: int, directions: int, mode: Mode, projection: int | None
) -> tuple[list[tuple[int, int]], int]:
    """The shapes of the matrices in the flat vector, and the size of the biases after them."""
    rows, width, shapes = _GATES[mode] * size, projection or size, []
    for layer in range(layers):
        one = [(rows, directions * width if layer else features), (rows, width), *[(width, size)] * bool(projection)]
        shapes += one * directions
    return shapes, layers * directions * 2 * rows


def _flat_shape(given: Arguments) -> tuple[int]:
    sizes = given["data"].shape[2], given["state_size"], given["num_layers"], 1 + given["bidirectional"]
    shapes, biases = _pieces(*sizes, given["mode"], given["projection_size"])
    return (sum(map(math.prod, shapes)) + biases,)


def _state_shape(given: Arguments, width: int | None) -> tuple[int, int, int]:
    return given["num_layers"] * (1 + given["bidirectional"]), given["data"].shape[1], width or given["state_size"]


RNN_FACTS: Facts = {
    "outputs": ("output", "state_output", "statecell_output"),
    "when": {
        "state_cell": {"mode": ("lstm",)},
        "state_output": {"state_outputs": (True,)},
        "statecell_output": {"state_outputs": (True,), "mode": ("lstm",)},
    },
    "parameters": {
        "parameters": _flat_shape,
        "state": lambda given: _state_shape(given, given["projection_size"]),
        "state_cell": lambda given: _state_shape(given, None),
    },
}


@mxnet.op("RNN", **RNN_FACTS | Facts(aliases=("_npx_rnn",), when=RNN_FACTS["when"] | _WITH_LENGTHS))
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None = None,
    sequence_length: Tensor | None = None,
    *,
    state_size: Count,
    num_layers: Layers,
    bidirectional: bool = False,
    mode: Mode,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: Count | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
) -> tuple[Tensor, ...]:
    """Layers over [steps, batch, features]. `parameters` has the matrices of each layer and direction, then biases."""
    expect(data.ndim == 3, "steps, batch and features", list(data.shape), data)
    clip = (lstm_state_clip_min, lstm_state_clip_max)
    is_plain = not projection_size and clip == (None, None)
    expect(is_plain or mode == "lstm", "a projection or a clipped state only in an LSTM", mode)
    expect(not lstm_state_clip_nan, "'lstm_state_clip_nan' to be off", lstm_state_clip_nan)
    directions = 1 + bidirectional
    shapes, biases = _pieces(data.shape[2], state_size, num_layers, directions, mode, projection_size)
    sizes = [math.prod(shape) for shape in shapes]
    expect_shape(parameters, sum(sizes) + biases)
    expect_shape(state, num_layers * directions, data.shape[1], projection_size or state_size)
    expect_shape(state_cell, num_layers * directions, data.shape[1], state_size)
    # The vector's own size fixes the features, which keeps its pieces constant where the input's size is symbolic.
    shapes = [(int(rows), int(columns)) for rows, columns in shapes]
    *flat, bias = parameters.split([*map(math.prod, shapes), biases])
    matrices = [each.reshape(shape) for each, shape in zip(flat, shapes, strict=True)]
    lengths = None if sequence_length is None else sequence_length.long()
    kinds, x, lasts = 2 + bool(projection_size), data, []
    for layer in range(num_layers):
        own = matrices[layer * directions * kinds : (layer + 1) * directions * kinds]
        weights = [torch.stack(own[kind::kinds]) if bidirectional else own[kind][None] for kind in range(kinds)]
        first = [
            each[layer * directions : (layer + 1) * directions] for each in (state, state_cell) if each is not None
        ]
        arguments: Any = (x, *weights[:2], bias.reshape(num_layers, directions, -1)[layer], lengths, *first)
        direction: core.Direction = "bidirectional" if bidirectional else "forward"
        if not is_plain:
            y, *last = _unusual_lstm(*arguments, projections=weights[2:], clip=clip)
        elif mode == "rnn_relu":
            y, *last = core.rnn(*arguments, direction=direction, activations=["relu"] * directions)
        else:
            y, *last = {"lstm": core.lstm, "gru": core.gru, "rnn_tanh": core.rnn}[mode](*arguments, direction=direction)  # type: ignore[operator]
        x = y.transpose(1, 2).flatten(2)
        lasts.append(last)
    return (x, *map(torch.cat, zip(*lasts, strict=True))) if state_outputs else (x,)


def _unusual_lstm(
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor,
    lengths: Tensor | None,
    hidden: Tensor,
    cell: Tensor,
    *,
    projections: list[Tensor],
    clip: tuple[float | None, float | None],
) -> tuple[Tensor, ...]:
    """As `core.lstm`, but it may project its hidden state and clip its cell."""
    expect_shape(lengths, x.shape[1])
    results = []
    for way in range(hidden.shape[0]):
        h, c, order, ys = hidden[way], cell[way], -1 if way else 1, []
        steps = list(enumerate(F.linear(x, input_weight[way], bias[way].reshape(2, -1).sum(0))))
        for step, projected in steps[::order]:
            i, f, g, o = (projected + F.linear(h, hidden_weight[way])).chunk(4, -1)
            new_c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            new_c = new_c if clip == (None, None) else new_c.clamp(*clip)
            y = o.sigmoid() * new_c.tanh()
            y = F.linear(y, projections[0][way]) if projections else y
            if lengths is None:
                h, c = y, new_c
            else:
                runs = lengths[:, None] > step
                h, c, y = torch.where(runs, y, h), torch.where(runs, new_c, c), torch.where(runs, y, 0)
            ys.append(y)
        results.append((torch.stack(ys[::order]) if ys else h.new_zeros(0, *h.shape), h, c))
    outputs, hiddens, cells = zip(*results, strict=True)
    return torch.stack(outputs, 1), torch.stack(hiddens), torch.stack(cells)


@mxnet.op("SequenceMask", aliases=("_npx_sequence_mask",), when=_WITH_LENGTHS)
def sequence_mask(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: Literal[0, 1] = 0,
) -> Tensor:
    """Puts `value` past each sequence's end. The steps are on `axis`, and the batch on the other of the first two."""
    if sequence_length is None:
        return data
    steps, lengths = _steps_and_lengths(data, sequence_length, axis)
    filler = torch.full((), value, dtype=torch.float32, device=data.device).to(data.dtype)
    return torch.where(steps < lengths, data, filler)


@mxnet.op("SequenceLast", when=_WITH_LENGTHS)
def sequence_last(
    data: Tensor, sequence_length: Tensor | None = None, *, use_sequence_length: bool = False, axis: Literal[0, 1] = 0
) -> Tensor:
    """The last step of each sequence."""
    if sequence_length is None:
        return data.select(axis, -1)
    _, lengths = _steps_and_lengths(data, sequence_length, axis)
    most = data.shape[axis]
    expect(most > 0, "at least one step", list(data.shape), data)
    lengths = expect_values(
        lengths, (lengths > 0) & (lengths <= most), lambda: f"a length from 1 to {most}", otherwise=1
    )
    return data.gather(axis, (lengths - 1).expand_as(data.narrow(axis, 0, 1))).squeeze(axis)


@mxnet.op("SequenceReverse", when=_WITH_LENGTHS)
def sequence_reverse(
    data: Tensor, sequence_length: Tensor | None = None, *, use_sequence_length: bool = False, axis: Literal[0] = 0
) -> Tensor:
    """Reverses each sequence, and leaves its padding where it is."""
    if sequence_length is None:
        return data.flip(0)
    steps, lengths = _steps_and_lengths(data, sequence_length, axis)
    sources = valid_index(torch.where(steps < lengths, lengths - 1 - steps, steps), data.shape[0], from_end=False)
    return data.gather(0, sources.expand_as(data))


def _steps_and_lengths(data: Tensor, lengths: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Both with the rank of `data`."""
    expect(data.ndim >= 2, "axes for the steps and the batch", list(data.shape), data)
    expect_shape(lengths, data.shape[1 - axis])
    rest = (..., *[None] * (data.ndim - 2))
    steps = torch.arange(data.shape[axis], device=data.device)
    return steps.unsqueeze(1 - axis)[rest], lengths.long().unsqueeze(axis)[rest]
