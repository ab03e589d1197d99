"""Recurrent layers over [steps, batch, features].

Weights are [directions, gates * hidden, features or hidden], with gates in torch's order. A bias is the input's
followed by the state's. Each layer gives [steps, directions, batch, hidden], then its last states as
[directions, batch, hidden]. Steps past a sequence's length give zeros, and so does the state of an empty sequence.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.operands import expect_shape, expect_size, size_of, times
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import Arguments, core

type Direction = Literal["forward", "reverse", "bidirectional"]
type Clip = Annotated[float, msgspec.Meta(gt=0)]
type _Function = Callable[[Tensor], Tensor]
type _State = Sequence[Tensor]
# From a direction's number, one step's projected input and the state, to the next state.
type _Cell = Callable[[int, Tensor, _State], _State]

# Each function, with the defaults of its alpha and beta if it takes them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (torch.relu, ()),
    "tanh": (torch.tanh, ()),
    "sigmoid": (torch.sigmoid, ()),
    "softsign": (F.softsign, ()),
    "softplus": (F.softplus, ()),
    "elu": (F.elu, (1.0,)),
    "leakyrelu": (F.leaky_relu, (0.01,)),
    "thresholdedrelu": (lambda x, alpha: F.threshold(x, alpha, 0), (1.0,)),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: alpha * torch.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1), (0.2, 0.5)),
}
type Activation = Annotated[str, msgspec.Meta(pattern=f"(?i)^({'|'.join(_ACTIVATIONS)})$")]


def _weights(gates: int) -> dict[str, Callable[[Arguments], Any]]:
    def units(given: Arguments) -> Any:
        return size_of(given, "units", "hidden_weight", -1)

    def rows(given: Arguments, parts: int = 1) -> tuple[int, int | None]:
        return 2 if given["direction"] == "bidirectional" else 1, times(parts * gates, units(given))

    return {
        "input_weight": lambda given: (*rows(given), given["x"].shape[-1]),
        "hidden_weight": lambda given: (*rows(given), units(given)),
        "bias": lambda given: rows(given, 2),
    }


@core.op(outputs=("steps", "hidden", "cell"), parameters=_weights(4))
def lstm(
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    units: Count | None = None,
    direction: Direction = "forward",
    activations: list[Activation] | None = None,
    alphas: list[float] | None = None,
    betas: list[float] | None = None,
    clip: Clip | None = None,
    couple_forget: bool = False,
) -> tuple[Tensor, ...]:
    """An LSTM over [steps, batch, features]. Gates are input, forget, cell, output; peepholes leave out the third."""
    layer = _Layer(4, x, input_weight, hidden_weight, bias, lengths, [hidden, cell], direction)
    expect_size("units", units, layer.size, hidden_weight)
    expect_shape(peepholes, layer.directions, 3 * layer.size)
    usual = ["sigmoid", "tanh", "tanh"]
    functions = layer.functions(usual, activations, alphas, betas)
    if layer.can_fuse(usual, activations, clip) and peepholes is None and not couple_forget:
        return layer.fused(torch.lstm)

    def step(way: int, projected: Tensor, state: _State) -> _State:
        (h, c), (gate, propose, emit) = state, functions[way]
        i, f, g, o = (projected + layer.project_state(way, h)).chunk(4, -1)
        peeps = None if peepholes is None else peepholes[way].chunk(3)
        if peeps:
            i, f = i + peeps[0] * c, f + peeps[1] * c
        i = gate(_clipped(i, clip))
        c = (1 - i if couple_forget else gate(_clipped(f, clip))) * c + i * propose(_clipped(g, clip))
        return gate(_clipped(o + peeps[2] * c if peeps else o, clip)) * emit(c), c

    return layer.unrolled(step)


@core.op(outputs=("steps", "hidden"), parameters=_weights(3))
def gru(
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    units: Count | None = None,
    direction: Direction = "forward",
    activations: list[Activation] | None = None,
    alphas: list[float] | None = None,
    betas: list[float] | None = None,
    clip: Clip | None = None,
    reset_after: bool = True,
) -> tuple[Tensor, ...]:
    """A GRU over [steps, batch, features]. Gates are reset, update, new.

    With `reset_after`, the reset gate scales the projected state, not the state.
    """
    layer = _Layer(3, x, input_weight, hidden_weight, bias, lengths, [hidden], direction)
    expect_size("units", units, layer.size, hidden_weight)
    usual = ["sigmoid", "tanh"]
    functions = layer.functions(usual, activations, alphas, betas)
    if layer.can_fuse(usual, activations, clip) and reset_after:
        return layer.fused(torch.gru)
    gates, new = slice(2 * layer.size), slice(2 * layer.size, None)

    def step(way: int, projected: Tensor, state: _State) -> _State:
        (h,), (gate, propose) = state, functions[way]
        reset, update = gate(_clipped(projected[:, gates] + layer.project_state(way, h, gates), clip)).chunk(2, -1)
        past = reset * layer.project_state(way, h, new) if reset_after else layer.project_state(way, reset * h, new)
        return ((1 - update) * propose(_clipped(projected[:, new] + past, clip)) + update * h,)

    return layer.unrolled(step)


@core.op(outputs=("steps", "hidden"), parameters=_weights(1))
def rnn(
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    units: Count | None = None,
    direction: Direction = "forward",
    activations: list[Activation] | None = None,
    alphas: list[float] | None = None,
    betas: list[float] | None = None,
    clip: Clip | None = None,
) -> tuple[Tensor, ...]:
    """An Elman layer: each state is the activation of the projected input plus the projected state."""
    layer = _Layer(1, x, input_weight, hidden_weight, bias, lengths, [hidden], direction)
    expect_size("units", units, layer.size, hidden_weight)
    functions = layer.functions(["tanh"], activations, alphas, betas)
    if layer.can_fuse(["tanh"], activations, clip):
        return layer.fused(torch.rnn_tanh)

    def step(way: int, projected: Tensor, state: _State) -> _State:
        return (functions[way][0](_clipped(projected + layer.project_state(way, state[0]), clip)),)

    return layer.unrolled(step)


class _Layer:
    """One call's checked arguments, and the two ways to run them."""

    def __init__(
        self,
        gates: int,
        x: Tensor,
        input_weight: Tensor,
        hidden_weight: Tensor,
        bias: Tensor | None,
        lengths: Tensor | None,
        state: list[Tensor | None],
        direction: Direction,
    ) -> None:
        expect(x.ndim == 3, "steps, batch and feature axes", x.shape, x)
        expect(hidden_weight.ndim == 3, "a weight with 3 axes", hidden_weight.shape, hidden_weight)
        self.backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
        self.directions, self.size = len(self.backwards), hidden_weight.shape[2]
        steps, batch, features = x.shape
        # The fused kernels do not check these, and read out of bounds.
        expect_shape(hidden_weight, self.directions, gates * self.size, self.size)
        expect_shape(input_weight, self.directions, gates * self.size, features)
        expect_shape(bias, self.directions, 2 * gates * self.size)
        expect_shape(lengths, batch)
        for each in state:
            expect_shape(each, self.directions, batch, self.size)
        for each in (input_weight, hidden_weight, bias, *state):
            expect(each is None or each.dtype == x.dtype, f"the input's type, {x.dtype}", "another", each)
        if lengths is not None:
            lengths = expect_values(lengths, (lengths >= 0) & (lengths <= steps), lambda: f"a length from 0 to {steps}")
        self.x, self.input_weight, self.hidden_weight, self.lengths = x, input_weight, hidden_weight, lengths
        bias = x.new_zeros(self.directions, 2 * gates * self.size) if bias is None else bias
        self.input_bias, self.hidden_bias = bias.chunk(2, -1)
        self.state = [x.new_zeros(self.directions, batch, self.size) if each is None else each for each in state]

    def functions(
        self, usual: list[str], names: list[str] | None, alphas: list[float] | None, betas: list[float] | None
    ) -> list[list[_Function]]:
        """Each direction's activations. Those that take an alpha or a beta use up the given ones in turn."""
        count, names = len(usual), names or usual * self.directions
        expect(len(names) in (count * self.directions, count * 2), f"{count * self.directions} activations", names)
        supplies, functions = (iter(alphas or []), iter(betas or [])), list[_Function]()
        for name in names:
            function, defaults = _ACTIVATIONS[name.lower()]
            settings = [next(supply, default) for supply, default in zip(supplies, defaults, strict=False)]
            functions.append(functools.partial(_activate, function, settings))
        return [functions[:count], functions[count:]]

    def can_fuse(self, usual: list[str], names: list[str] | None, clip: float | None) -> bool:
        is_usual = [name.lower() for name in names or usual] in (usual, usual * 2)
        # A single step, as streaming models take, is quicker without the kernel's set-up. vmap has no rule for it.
        pays = self.x.shape[0] > 1 and self.x.numel() > 0 and not torch._C._are_functorch_transforms_active()
        return is_usual and clip is None and self.lengths is None and pays

    def fused(self, kernel: Callable[..., tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
        stacks = self.input_weight, self.hidden_weight, self.input_bias, self.hidden_bias
        weights = [stack[way].contiguous() for way in range(self.directions) for stack in stacks]
        flip = self.backwards == [True]
        y, *last = kernel(
            self.x.flip(0) if flip else self.x,
            self.state if len(self.state) > 1 else self.state[0],
            weights,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=torch.is_grad_enabled(),
            bidirectional=self.directions == 2,
            batch_first=False,
        )
        return (y.flip(0) if flip else y).unflatten(2, (self.directions, self.size)).transpose(1, 2), *last

    def project_state(self, way: int, hidden: Tensor, rows: slice = slice(None)) -> Tensor:
        return F.linear(hidden, self.hidden_weight[way, rows], self.hidden_bias[way, rows])

    def unrolled(self, cell: _Cell) -> tuple[Tensor, ...]:
        if self.x.shape[0] == 0:
            return self.x.new_zeros(0, *self.state[0].shape), *map(torch.zeros_like, self.state)
        ys, lasts = zip(*(self._unroll(cell, way) for way in range(self.directions)), strict=True)
        y, last = torch.stack(ys, 1), [torch.stack(each) for each in zip(*lasts, strict=True)]
        if self.lengths is None:
            return y, *last
        lengths, steps = self.lengths[:, None], torch.arange(y.shape[0], device=y.device).reshape(-1, 1, 1, 1)
        return torch.where(steps < lengths, y, 0), *(torch.where(lengths > 0, each, 0) for each in last)

    def _unroll(self, cell: _Cell, way: int) -> tuple[Tensor, _State]:
        order = -1 if self.backwards[way] else 1
        steps = list(enumerate(F.linear(self.x, self.input_weight[way], self.input_bias[way]).unbind()))
        state: _State = [each[way] for each in self.state]
        outputs = []
        for at, projected in steps[::order]:
            previous, state = state, cell(way, projected, state)
            if self.lengths is not None:
                running = self.lengths[:, None] > at
                state = [torch.where(running, new, old) for new, old in zip(state, previous, strict=True)]
            outputs.append(state[0])
        return torch.stack(outputs[::order]), state


def _activate(function: Callable[..., Tensor], settings: list[float], x: Tensor) -> Tensor:
    return function(x, *settings)


def _clipped(x: Tensor, clip: float | None) -> Tensor:
    return x if clip is None else x.clamp(-clip, clip)
