"""Wide 3x3 convolutions by Winograd's method, which takes up to four times fewer multiplications.

Tiles of the input and the kernel are evaluated as polynomials at a few points, multiplied there, and interpolated.
The transforms pay only once the compiler has fused them. An output's rounding error is about 2e-6 of the largest
value in its tile.
"""

import functools
import math

import torch
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.graph import Graph, aten, fake
from graphmill.engine.passes.inlining import inline
from graphmill.engine.passes.products import NO_ACTIVATION, least_seconds, mkldnn
from graphmill.engine.passes.weights import Layer
from graphmill.engine.plan_files import ConvPacking
from graphmill.engine.symbolic import example_of

# By the side of an output tile. The point at infinity is added to each; these round least in float32.
POINTS = {4: (0, 1, -1, 2, -0.5), 2: (0, 1, -1)}
MIN_CHANNELS = 64
MIN_TILES = 32  # with fewer, the larger weights take longer to read than the method saves
MAX_TIMED_TILES = 8  # on a side
MAX_TIMED_CHANNELS = 256
# The products may take this share of the direct convolution's time. The transforms take most of the rest.
MAX_SHARE = 0.66


def tile_for(layer: Layer) -> int | None:
    """The side of the tiles that make this layer faster on this processor, if any do."""
    options, (outputs, inputs, *window) = layer.options, layer.weight.shape
    is_plain = window == [3, 3] and options["groups"] == 1 and options["stride"] == options["dilation"] == [1, 1]
    if (
        not is_plain
        or fake(layer.input).ndim != 4
        or len(options["padding"]) != 2
        or min(outputs, inputs) < MIN_CHANNELS
    ):
        return None
    count, _, *sizes = map(example_of, fake(layer.node).shape)
    for side in POINTS:
        if (tiles := count * math.prod(-(-size // side) for size in sizes)) >= MIN_TILES:
            timed = (
                min(math.isqrt(tiles), MAX_TIMED_TILES),
                *(min(each, MAX_TIMED_CHANNELS) for each in (outputs, inputs)),
            )
            waste = tiles * side**2 / (count * math.prod(sizes))
            if waste * _share(side, *timed) <= MAX_SHARE:
                return side
    return None


def by_tiles(graph: Graph, layer: Layer, side: int) -> Node:
    """It spreads a value that is not finite over a whole tile."""
    spread = _evaluating(side, 3)
    weight = torch.einsum("ai,kcij,bj->back", spread, layer.weight.double(), spread).flatten(0, 1)
    bias = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
    constants = weight, bias, _evaluating(side, side + 2).inverse().T, _evaluating(side, side).T
    given = (graph.constant(each.float().contiguous()) for each in constants)
    return inline(graph, _convolve, layer.input, *given, layer.options["padding"])


def _convolve(x: Tensor, weight: Tensor, bias: Tensor, into: Tensor, back: Tensor, padding: list[int]) -> Tensor:
    """It finds pixels by index, since slices and reshapes would tie the plan to sizes that tiles divide alike."""
    (side, span), (count, _, *sizes) = map(int, back.shape), x.shape
    height, width = (size + 2 * pad - 2 for size, pad in zip(sizes, padding, strict=True))
    down, across = (height + side - 1) // side, (width + side - 1) // side
    images, within = torch.arange(count)[:, None, None], torch.arange(span)[:, None, None, None]
    rows, columns = torch.arange(down)[:, None] * side + within, torch.arange(across) * side + within
    # Zeros lie around the image: above and below it in this pass, and beside it in the next.
    strips = _mixed(into, _padded(x.permute(0, 2, 3, 1), [images, rows - padding[0], torch.arange(sizes[1])], 1))
    places = [within, images, torch.arange(down)[:, None], columns[:, None] - padding[1]]
    tiles = _mixed(into, _padded(strips, places, 3))
    products = torch.bmm(tiles.flatten(0, 1).flatten(1, 3), weight).unflatten(0, (span, span))
    row, column = torch.arange(height)[:, None], torch.arange(width)
    tile = (images * down + row // side) * across + column // side
    halves = aten._unsafe_index(_mixed(back, products), [column % side, within, tile])
    factors = aten._unsafe_index(back, [row % side, within])
    pixels: Tensor = (halves * factors[..., None]).sum(0) + bias
    return pixels.permute(0, 3, 1, 2)


def _padded(x: Tensor, places: list[Tensor], axis: int) -> Tensor:
    """The elements at these places, or zero where that along `axis` is outside."""
    wanted, places[axis] = places[axis], places[axis].clamp(0, x.shape[axis] - 1)
    return torch.where((wanted == places[axis])[..., None], aten._unsafe_index(x, places), 0.0)


def _mixed(matrix: Tensor, x: Tensor) -> Tensor:
    """The product along the first axis, as a loop of its own: `as_strided` keeps it from being done again per use."""
    mixed = (x * matrix.reshape(*matrix.shape, *[1] * (x.ndim - 1))).sum(1).contiguous()
    return mixed.as_strided(mixed.shape, mixed.stride())


def _evaluating(side: int, terms: int) -> Tensor:
    """From a polynomial's coefficients to its values at the points."""
    rows = [[point**power for power in range(terms)] for point in POINTS[side]]
    return torch.tensor([*rows, [0] * (terms - 1) + [1]], dtype=torch.float64)


@functools.cache
def _share(side: int, tiles: int, outputs: int, inputs: int) -> float:
    image = torch.ones(1, tiles * side, tiles * side, inputs).permute(0, 3, 1, 2)
    geometry = [1, 1], [1, 1], [1, 1], 1
    kernel = ConvPacking(*geometry, "").apply(torch.ones(outputs, inputs, 3, 3), list(image.shape))
    x, weight = torch.ones((side + 2) ** 2, tiles**2, inputs), torch.ones((side + 2) ** 2, inputs, outputs)
    products, direct = least_seconds(
        [
            lambda: x @ weight,
            lambda: mkldnn._convolution_pointwise.default(image, kernel, None, *geometry, *NO_ACTIVATION),
        ]
    )
    return products / direct
