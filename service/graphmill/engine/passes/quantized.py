"""Products with quantized weights: which kernel each gets, and the layout that the kernel wants."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from graphmill.engine.passes import cleanup
from graphmill.engine.passes.fusion import mul, sub
from graphmill.engine.passes.graph import Graph, arguments, aten, fake, match, number, real
from graphmill.engine.passes.requantizing import simplify_roundings
from graphmill.engine.passes.weights import Layer, recognize_linear
from graphmill.ops.core.blocked_weights import by_plane, expand_blocks, expand_by_plane
from graphmill.ops.core.integer_products import has_byte_kernel, integer_conv, integer_matmul
from graphmill.ops.core.operands import per_channel

BLOCKED_LINEAR = torch.ops.graphmill.blocked_linear.default
# A model whose packed weights take no more than this as float32 has them expanded once. A larger one never does.
MAX_EXPANDED_BYTES = 1 << 28
# Up to here, unpacking the weights again for each row is quicker than writing them out for a matrix product.
FEW_ROWS = 4
_LANES = 16
# With shorter sums, rescaling the result takes longer than the int8 kernel saves.
MIN_INTEGER_TERMS = 32

_BYTES = (torch.int8, torch.uint8)
_AS_FLOAT = (aten.to.dtype, "codes", "dtype")
_DEQUANTIZED = ((mul, (sub, _AS_FLOAT, "zero"), "scale"), (mul, _AS_FLOAT, "scale"))


def choose_kernels(graph: Graph, device: torch.device) -> None:
    """Leaves constant work behind, for `clean_up` to fold."""
    blocked = [node for node in graph.fx.find_nodes(op="call_function", target=BLOCKED_LINEAR) if _weights_of(node)]
    if 4 * sum(fake(node.args[0]).shape[-1] * fake(node).shape[-1] for node in blocked) <= MAX_EXPANDED_BYTES:
        graph.rewrite(_expand_once)
    if device.type == "cpu" and has_byte_kernel():
        graph.rewrite(recognize_linear, _multiply_codes)


def finish_byte_products(graph: Graph) -> None:
    """Nothing may fold constants after this."""
    graph.rewrite(_drop_zero_correction, _read_by_column)


def spell_out_for_compiler(graph: Graph, stack: int) -> None:
    """The compiler fuses the unpacking of weights, given it as plain ops."""
    graph.rewrite(functools.partial(_spell_out, stack=stack))
    cleanup.compute_sizes_from_inputs(graph)
    simplify_roundings(graph)


def _weights_of(node: Node) -> list[Any] | None:
    """The arguments of a blocked product after its input, if they are constant."""
    constant = node.target is BLOCKED_LINEAR and all(
        real(each) is not None for each in node.args[1:] if isinstance(each, Node)
    )
    return list(map_arg([*arguments(node).values()][1:], real)) if constant else None


def _expand_once(graph: Graph, node: Node) -> Node | None:
    if not (weights := _weights_of(node)):
        return None
    return graph.call(aten.linear.default, node.args[0], graph.constant(expand_blocks(*weights)), None)


def _spell_out(graph: Graph, node: Node, stack: int) -> Node | None:
    if node.target is not BLOCKED_LINEAR:
        return None
    x, weights = node.args[0], _weights_of(node)
    # Comparing a symbolic size leaves a guard, so prompts and single tokens get plans of their own.
    if not weights or weights[4] is not None or stack * math.prod(fake(x).shape[:-1]) > FEW_ROWS:
        return _inline(graph, _expanding_linear, *arguments(node).values())
    packed, scales, zeros, bits, _ = weights
    words = packed.contiguous().view(torch.int32)
    tiles = [None if each is None else graph.constant(_tiled(each, words)) for each in (words, scales, zeros)]
    return _inline(graph, _unpacking_linear, x, *tiles, bits, len(packed))


def _expanding_linear(
    x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, levels: Tensor | None
) -> Tensor:
    return F.linear(by_plane(x, bits), expand_by_plane(packed, scales, zeros, bits, levels).flatten(1))


def _tiled(rows: Tensor, words: Tensor) -> Tensor:
    """As [tiles, blocks, words or 1, lanes]: one vector then holds the same word of neighbouring rows."""
    padded = F.pad(rows.reshape(*words.shape[:2], -1), (0, 0, 0, 0, 0, -len(rows) % _LANES))
    return padded.unflatten(0, (-1, _LANES)).movedim(1, -1).contiguous()


def _unpacking_linear(
    x: Tensor, words: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, outputs: int
) -> Tensor:
    """One reduction, in which the weights never leave the registers."""
    features = x.reshape(*x.shape[:-1], 1, *words.shape[1:3], 32 // bits, 1)
    terms = features.sum(-2) * -(1 << bits - 1 if zeros is None else zeros)
    for place in range(32 // bits):
        terms = terms + (words >> bits * place & (1 << bits) - 1) * features.select(-2, place)
    return (terms * scales).sum((-3, -2)).flatten(-2)[..., :outputs]


def _multiply_codes(graph: Graph, node: Node) -> Node | None:
    """A layer whose input was just dequantized, and whose weights are whole multiples of a step, multiplies bytes."""
    layer = Layer.of(node)
    if layer is None or layer.options.get("groups", 1) != 1 or layer.weight[0].numel() < MIN_INTEGER_TERMS:
        return None
    found = next(filter(None, (match(layer.input, pattern) for pattern in _DEQUANTIZED)), None)
    if not found or found["dtype"] != torch.float32:
        return None
    if fake(codes := found["codes"]).dtype not in _BYTES or fake(codes).ndim != fake(layer.input).ndim:
        return None
    scale, zero, limits = number(found["scale"]), number(found.get("zero", 0)), torch.iinfo(fake(codes).dtype)
    if scale is None or zero is None or zero not in range(limits.min, limits.max + 1):
        return None
    if (split := _as_codes(layer.weight.flatten(1))) is None:
        return None
    options, (weight, weight_zeros, steps) = layer.options, split
    weight, rank = weight.reshape(layer.weight.shape), layer.weight.ndim - 2
    if any(len(options[name]) != rank for name in ("stride", "padding", "dilation") if options):
        return None

    def compute(x: Tensor, weight: Tensor, x_zero: Tensor, zeros: Tensor, factors: Tensor, bias: Tensor) -> Tensor:
        if not options:
            return integer_matmul(x, weight.t(), x_zero, zeros).float() * factors + bias
        strides, dilations, pads = list(options["stride"]), list(options["dilation"]), list(options["padding"]) * 2
        sums = integer_conv(x, weight, x_zero, zeros, strides=strides, dilations=dilations, pads=pads)
        return sums.float() * per_channel(factors, sums) + per_channel(bias, sums)

    bias = torch.zeros_like(steps) if layer.bias is None else layer.bias
    constants = weight, torch.tensor(int(zero), dtype=fake(codes).dtype), weight_zeros, steps * scale, bias
    return _inline(graph, compute, codes, *map(graph.constant, constants))


def _as_codes(rows: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """int8 codes, with a zero point and a step for each row, that give these weights back.

    Constants were dequantized before any pass saw them, so the step is found again, as the least gap between values.
    """
    gaps = F.pad(rows, (0, 1)).sort().values.diff()
    own = torch.where(gaps > 0, gaps, torch.inf).amin(1, keepdim=True).double()
    for guess in (own, own.min()):
        codes = (rows / guess).round()
        steps = (rows * codes).sum(1, keepdim=True) / codes.square().sum(1, keepdim=True).clamp(min=1)
        lowest, highest = codes.amin(1).clamp(max=0), codes.amax(1).clamp(min=0)
        if torch.allclose(codes * steps, rows.double(), rtol=1e-6, atol=0) and (highest - lowest).max() <= 255:
            zeros = (-128 - lowest).clamp(min=0) + (127 - highest).clamp(max=0)
            return (codes + zeros[:, None]).to(torch.int8), zeros.to(torch.int8), steps.flatten().float()
    return None


def _drop_zero_correction(graph: Graph, node: Node) -> Node | None:
    """Symmetric weights need no sums over the input's rows."""
    found = match(node, (sub, "sums", (mul, "row_sums", "zeros")))
    if not found or fake(node).dtype != torch.int32 or not isinstance(found["sums"], Node):
        return None
    factors = [real(found[name]) for name in ("row_sums", "zeros")]
    return found["sums"] if any(each is not None and not each.any() for each in factors) else None


def _read_by_column(graph: Graph, node: Node) -> Node | None:
    """For a single row, the kernel is three times as fast when each column of the weights is contiguous."""
    if node.target is not aten._int_mm.default or (weight := real(node.args[1])) is None:
        return None
    columns = graph.call(aten.t.default, graph.constant(weight.t()))
    return graph.call(aten._int_mm.default, node.args[0], columns)


def _inline(graph: Graph, function: Callable[..., Tensor], *given: Any) -> Node:
    """Adds the ops that `function` calls, on arguments among which nodes stand for tensors."""
    nodes = [each for each in given if isinstance(each, Node)]

    def call(*tensors: Tensor) -> Tensor:
        supply = iter(tensors)
        return function(*(next(supply) if isinstance(each, Node) else each for each in given))

    traced = graph.symbols.trace(call, [fake(node) for node in nodes], whole_ops=True)
    copies = dict(zip(traced.graph.find_nodes(op="placeholder"), nodes, strict=True))
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            copies[node] = graph.constant(getattr(traced, node.target))
        elif node.op == "call_function":
            args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
            copies[node] = graph.call(node.target, *args, **kwargs)
    return copies[traced.graph.output_node().all_input_nodes[0]]
