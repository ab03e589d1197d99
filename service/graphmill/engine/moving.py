"""Runs an op that only moves elements on values that torch cannot hold: strings, narrow numbers, symbolic sizes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils._pytree import tree_map

from graphmill.ops.widening import common_dtype


def move_objects(call: Callable[[list[Any]], Any], arguments: list[Any], moved: list[int], zero: object) -> Any:
    """Calls the op with a number in place of each element of the `moved` arguments, then looks the numbers up."""
    arguments, pool, taken = arguments.copy(), [np.array([zero], object)], 1

    def numbered(elements: NDArray[np.object_]) -> torch.Tensor:
        nonlocal taken
        pool.append(elements.ravel())
        taken += elements.size
        return torch.arange(taken - elements.size, taken).reshape(elements.shape)

    for position in moved:
        arguments[position] = tree_map(numbered, arguments[position])
    table = np.concatenate(pool)

    def look_up(numbers: Any) -> Any:
        if isinstance(numbers, tuple | list):
            return (tuple if isinstance(numbers, tuple) else list)(map(look_up, numbers))
        return table[numbers.cpu().numpy().ravel()].reshape(numbers.shape)

    return look_up(call(arguments))


def move_codes(call: Callable[[list[Any]], Any], arguments: list[Any], moved: list[int]) -> Any:
    """Calls the op on the bytes that hold the `moved` arguments' numbers, which are narrower than a byte."""
    dtype = common_dtype(*(arguments[position] for position in moved))
    as_bytes = [each.view(torch.int8) if position in moved else each for position, each in enumerate(arguments)]
    return tree_map(lambda result: result.view(dtype), call(as_bytes))
