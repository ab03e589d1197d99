"""An LSTM with 8-bit weights, which quantizes its input once and its state at every step."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.recurrent import Activation, Clip, Direction
from graphmill.ops.core.windows import Count
from graphmill.ops.microsoft.activations import FUSED, activate
from graphmill.ops.microsoft.quantized_products import dynamic_quantize_matmul
from graphmill.ops.registry import microsoft

_NAMES = {name.lower(): name for name in FUSED}


@microsoft.op("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Tensor | None,
    sequence_lens: Tensor | None,
    initial_h: Tensor | None,
    initial_c: Tensor | None,
    P: Tensor | None,
    W_scale: Tensor,
    W_zero_point: Tensor,
    R_scale: Tensor,
    R_zero_point: Tensor,
    *,
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
    activations: list[Activation] | None = None,
    clip: Clip | None = None,
    direction: Direction = "forward",
    hidden_size: Count | None = None,
    input_forget: bool = False,
) -> tuple[Tensor, ...]:
    """The standard's LSTM, with weights that are transposed and quantized."""
    expect(X.ndim == R.ndim == 3, "an input and weights with 3 axes", (X.shape, R.shape))
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    (steps, batch, features), ways, size = X.shape, len(backwards), hidden_size or R.shape[1]
    expect_shape(W, ways, features, 4 * size)
    expect_shape(R, ways, size, 4 * size)
    expect_shape(B, ways, 8 * size)
    expect_shape(P, ways, 3 * size)
    expect_shape(sequence_lens, batch)
    for state in (initial_h, initial_c):
        expect_shape(state, ways, batch, size)
    functions = _functions(activations or ["Sigmoid", "Tanh", "Tanh"] * ways, activation_alpha, activation_beta)
    expect(len(functions) == 3 * ways, f"{3 * ways} activations", activations)
    lengths = torch.full((batch,), steps, device=X.device) if sequence_lens is None else sequence_lens.long()
    lengths = expect_values(lengths, (lengths >= 0) & (lengths <= steps), lambda: f"a length from 0 to {steps}")[
        :, None
    ]
    step = torch.arange(steps, device=X.device)[:, None, None]
    running = step < lengths

    def clipped(x: Tensor) -> Tensor:
        return x if clip is None else x.clamp(-clip, clip)

    def in_order(x: Tensor, way: int) -> Tensor:
        """Each sequence from its own end, if this direction runs backwards."""
        return x.gather(0, torch.where(running, lengths - 1 - step, step).expand_as(x)) if backwards[way] else x

    def one_way(way: int) -> tuple[Tensor, Tensor, Tensor]:
        gate, propose, emit = functions[3 * way : 3 * way + 3]
        h, c = (X.new_zeros(batch, size) if each is None else each[way] for each in (initial_h, initial_c))
        peep_i, peep_o, peep_f = X.new_zeros(3, size) if P is None else P[way].chunk(3)
        # Steps past the longest sequence have no say in the range that the input is quantized to.
        x = torch.where(running.any(1, keepdim=True), in_order(X, way), 0)
        bias = None if B is None else B[way, : 4 * size] + B[way, 4 * size :]
        projected = dynamic_quantize_matmul(x, W[way], W_scale[way], W_zero_point[way], bias)
        ys, last = [X.new_zeros(0, batch, size)], torch.zeros_like(h)
        for at in range(steps):
            past = dynamic_quantize_matmul(h, R[way], R_scale[way], R_zero_point[way])
            i, o, f, g = (projected[at] + past).chunk(4, -1)
            i = gate(clipped(i + peep_i * c))
            kept = (1 - i if input_forget else gate(clipped(f + peep_f * c))) * c
            c = torch.where(running[at], kept + i * propose(clipped(g)), c)
            h = torch.where(running[at], gate(clipped(o + peep_o * c)) * emit(c), 0)
            last = torch.where(running[at], h, last)
            ys.append(h[None])
        return in_order(torch.cat(ys), way), last, torch.where(lengths > 0, c, 0)

    ys, hidden, cells = zip(*map(one_way, range(ways)), strict=True)
    return torch.stack(ys, 1), torch.stack(hidden), torch.stack(cells)


def _functions(
    names: list[str], alphas: tuple[float, ...], betas: tuple[float, ...]
) -> list[Callable[[Tensor], Tensor]]:
    """Those that take an alpha or a beta use up the given ones in turn."""
    supplies = iter(alphas), iter(betas)
    return [
        functools.partial(
            activate, name=name, parameters=[next(each, None) for each in supplies[: len(FUSED[name][1])]]
        )
        for name in (_NAMES[given.lower()] for given in names)
    ]
