"""Gives layers between quantized values to the int8 kernel, in the form that it is fastest in."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.fusion import mul, sub
from graphmill.engine.passes.graph import Graph, aten, fake, match, number, real
from graphmill.engine.passes.inlining import inline
from graphmill.engine.passes.weights import Layer, recognize_linear
from graphmill.ops.core.integer_products import has_byte_kernel, integer_conv, integer_matmul
from graphmill.ops.core.operands import per_channel

# With shorter sums, rescaling the result takes longer than the int8 kernel saves.
MIN_INTEGER_TERMS = 32

_BYTES = (torch.int8, torch.uint8)
_AS_FLOAT = (aten.to.dtype, "codes", "dtype")
_DEQUANTIZED = ((mul, (sub, _AS_FLOAT, "zero"), "scale"), (mul, _AS_FLOAT, "scale"))


def multiply_codes(graph: Graph, device: torch.device) -> None:
    """Leaves constant work behind, for `clean_up` to fold."""
    if device.type == "cpu" and has_byte_kernel():
        graph.rewrite(recognize_linear)
        graph.rewrite(_multiply_codes)


def finish(graph: Graph) -> None:
    """Nothing may fold constants after this."""
    graph.rewrite(_drop_zero_correction, _read_by_column)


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
    return inline(graph, compute, codes, *map(graph.constant, constants))


def _as_codes(rows: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """int8 codes, with a zero point and a step for each row, that give these weights back.

    Constants were dequantized before any pass saw them, so the step is found again, as the least gap between values.
    """
    gaps = F.pad(rows, (0, 1)).sort().values.diff()
    own = torch.where(gaps > 0, gaps, torch.inf).amin(1, keepdim=True).double()
    for guess in (own, own.min()):
        codes = (rows.double() / guess).round()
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
