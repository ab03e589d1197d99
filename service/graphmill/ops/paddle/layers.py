"""Embeddings, dropout and the recurrent layer of Paddle 2 and 3."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core import recurrent
from graphmill.ops.core.ragged import Items, nested, places_of
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.control_flow import levels_of, rows_of
from graphmill.ops.paddle.twins import twins
from graphmill.ops.schema import Tensors
from graphmill.ops.values import Ragged, Value

type Scaling = Literal["downgrade_in_infer", "downscale_in_infer", "upscale_in_train"]
type Cell = Literal["LSTM", "GRU", "RNN_TANH", "RNN_RELU"]

_SERVER_SETTINGS = "entry_config entry table_class slot"


@twins("embedding embedding_with_scaled_gradient", "lookup_table_v2", "Ids W", idle=_SERVER_SETTINGS)
def embedding(x: Tensor, weight: Tensor, *, padding_idx: int = -1, sparse: bool = False) -> Tensor:
    """`padding_idx` gives zeros, whatever its row holds."""
    if padding_idx == -1:
        return F.embedding(valid_index(x, weight.shape[0], from_end=False), weight)
    is_padding = x == padding_idx
    return torch.where(is_padding.unsqueeze(-1), 0, embedding(torch.where(is_padding, 0, x), weight))


@twins("", "lookup_table", "Ids W", idle=_SERVER_SETTINGS)
def lookup_table(x: Tensor, weight: Tensor, *, padding_idx: int = -1) -> Tensor:
    expect(x.shape[-1:] == (1,), "ids with a last axis of size 1", list(x.shape), x)
    return embedding(x.squeeze(-1), weight, padding_idx=padding_idx)


@twins("dropout", "dropout dropout_nd", "X Seed dropout_prob", renamed="mode=dropout_implementation")
def dropout(
    x: Tensor,
    seed_tensor: Tensor | None = None,
    p: float = 0.5,
    *,
    is_test: bool = False,
    mode: Scaling = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
    axis: list[int] | None = None,
) -> Tensor:
    """At inference it multiplies by 1 - p, unless it scaled up in training. It draws along `axis`, or along all."""
    expect(0 <= p <= 1, "a probability from 0 to 1", p)
    if is_test or p == 0:
        return x if mode == "upscale_in_train" or p == 0 else x * (1 - p)
    shape = [size if not axis or at in axis else 1 for at, size in enumerate(x.shape)]
    kept = x * (torch.rand(shape, device=x.device) >= p)
    return kept / (1 - p) if mode == "upscale_in_train" and p < 1 else kept


def _layers(
    x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Tensor | None, mode: Cell, ways: int, count: int
) -> tuple[Tensor, list[Tensor]]:
    """The weights are each direction's two matrices for all layers, and then its two biases."""
    expect(len(states) == (2 if mode == "LSTM" else 1), f"the states of {mode}", len(states))
    expect(len(weights) in (2 * ways * count, 4 * ways * count), f"{4 * ways * count} weights", len(weights))
    layer: Callable[..., tuple[Tensor, ...]] = {"LSTM": recurrent.lstm, "GRU": recurrent.gru}.get(mode, recurrent.rnn)  # type: ignore[assignment]
    settings = {
        "direction": "bidirectional" if ways == 2 else "forward",
        "activations": ["relu"] * ways if mode == "RNN_RELU" else None,
    }
    lasts = []
    for at in range(0, ways * count, ways):
        matrices, biases = (weights[start : start + 2 * ways] for start in (2 * at, 2 * (at + ways * count)))
        bias = torch.cat(biases).reshape(ways, -1) if biases else None
        firsts = [state[at : at + ways] for state in states]
        y, *last = layer(x, torch.stack(matrices[::2]), torch.stack(matrices[1::2]), bias, lengths, *firsts, **settings)
        x = y.transpose(1, 2).flatten(2)
        if lengths is not None:
            last = [torch.where(lengths[:, None] > 0, new, old) for new, old in zip(last, firsts, strict=True)]
        lasts.append(last)
    return x, [torch.cat(each) for each in zip(*lasts, strict=True)]


@twins("rnn")
def rnn(
    x: Tensor,
    pre_state: Tensors,
    weight_list: Tensors,
    sequence_length: Tensor | None = None,
    dropout_state: Value = None,
    *,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    input_size: int = 10,
    hidden_size: int = 100,
    num_layers: Count = 1,
    mode: Cell = "RNN_TANH",
    seed: int = 0,
    is_test: bool = False,
) -> tuple[Tensor, Value, list[Tensor]]:
    """Over [steps, batch, features]. Steps past a sequence's length give zeros."""
    expect(is_test or not dropout_prob or num_layers == 1, "no 'dropout_prob' outside 'is_test'", dropout_prob)
    y, states = _layers(x, pre_state, weight_list, sequence_length, mode, 1 + is_bidirec, num_layers)
    return y, dropout_state, states


@twins("", "rnn", "Input PreState WeightList SequenceLength", "Out State", idle="input_size hidden_size seed")
def older_rnn(
    x: Tensor,
    pre_state: Tensors,
    weight_list: Tensors,
    sequence_length: Tensor | None = None,
    *,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    num_layers: Count = 1,
    mode: Cell = "RNN_TANH",
    is_test: bool = False,
) -> tuple[Tensor, ...]:
    y, _, states = rnn(
        *(x, pre_state, weight_list, sequence_length),
        dropout_prob=dropout_prob,
        is_bidirec=is_bidirec,
        num_layers=num_layers,
        mode=mode,
        is_test=is_test,
    )
    return y, *states


@twins("add_position_encoding", "add_position_encoding")
def add_position_encoding(x: Tensor | Ragged, *, alpha: float = 1.0, beta: float = 1.0) -> Items:
    """Adds sines to the first half of the features and cosines to the second, by the step in the sequence."""
    rows, rank = rows_of(x), 2 if isinstance(x, Ragged) else 3
    fits = rows.ndim == rank and rows.shape[-1] % 2 == 0
    expect(fits, "sequences of steps with an even number of features", rows.shape, x)
    count, half = rows.shape[-2], rows.shape[-1] // 2
    steps = places_of(x.offsets[0], count) if isinstance(x, Ragged) else torch.arange(count, device=rows.device)
    features = torch.arange(half, dtype=torch.float64, device=rows.device)
    angles = steps.double()[:, None] / (10000.0 ** (features / (half - 1)) if half > 1 else 10000.0)
    return nested(rows * alpha + torch.cat([angles.sin(), angles.cos()], 1).to(rows.dtype) * beta, levels_of(x))
