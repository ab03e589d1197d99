"""First values for parameters. Each depends only on the seed and on its parameter's name, shape and dtype."""

import functools
import hashlib
import json
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from graphmill_client.symbol.graph import Array, Shape, SymbolError


class Initializer(NamedTuple):
    """It is kept in a variable's annotation `__init__`, as MXNet keeps its own."""

    kind: str
    settings: dict[str, Any]

    def __str__(self) -> str:
        return json.dumps([self.kind, self.settings])


def zeros() -> Initializer:
    return Initializer("zero", {})


def ones() -> Initializer:
    return Initializer("one", {})


def constant(value: float) -> Initializer:
    return Initializer("constant", {"value": value})


def uniform(scale: float = 0.07) -> Initializer:
    """Between `-scale` and `scale`."""
    return Initializer("uniform", {"scale": scale})


def normal(sigma: float = 0.01) -> Initializer:
    return Initializer("normal", {"sigma": sigma})


def xavier(
    distribution: Literal["uniform", "gaussian"] = "uniform",
    fan: Literal["avg", "in", "out"] = "avg",
    magnitude: float = 3.0,
) -> Initializer:
    """Its bound or deviation is `sqrt(magnitude / fan)`, for a weight of [outputs, inputs, *kernel]."""
    return Initializer("xavier", {"rnd_type": distribution, "factor_type": fan, "magnitude": magnitude})


def kaiming() -> Initializer:
    """For a layer that a ReLU follows."""
    return xavier("gaussian", "in", 2.0)


def orthogonal(scale: float = 1.0) -> Initializer:
    """Orthogonal rows or columns, whichever are fewer, each of length `scale`."""
    return Initializer("orthogonal", {"scale": scale})


def usual(slot: str, name: str) -> Initializer | None:
    """For the slots and names that do not hold a weight."""
    role = (slot or name).rpartition("_")[2]
    if role in ("bias", "beta", "mean"):
        return zeros()
    return ones() if role in ("scale", "gamma", "variance", "var") else None


def drawn(initializer: str, name: str, shape: Shape, seed: int) -> Array:
    digest = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])
    try:
        kind, settings = json.loads(initializer) if initializer.startswith("[") else (initializer, {})
        return _DRAWS[kind.lower().removesuffix("s")](np.random.default_rng([seed, digest]), shape, **settings)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SymbolError(f"parameter {name!r}: cannot use the initializer {initializer}: {error}") from error


def _xavier(
    random: np.random.Generator, shape: Shape, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
) -> Array:
    outputs, inputs, *kernel = shape if len(shape) > 1 else (math.prod(shape),) * 2
    fan = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[factor_type] * math.prod(kernel)
    scale = math.sqrt(magnitude / (fan or 1))
    return {"uniform": _uniform, "gaussian": _normal}[rnd_type](random, shape, scale)


def _orthogonal(random: np.random.Generator, shape: Shape, scale: float = 1.414, rand_type: str = "") -> Array:
    matrix = random.standard_normal((math.prod(shape[:1]), math.prod(shape[1:])))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.reshape(scale * left @ right, shape)


def _constant(_: np.random.Generator, shape: Shape, value: float) -> Array:
    return np.full(shape, value)


def _uniform(random: np.random.Generator, shape: Shape, scale: float = 0.07) -> Array:
    return random.uniform(-scale, scale, shape)


def _normal(random: np.random.Generator, shape: Shape, sigma: float = 0.01) -> Array:
    return random.normal(0, sigma, shape)


_DRAWS: dict[str, Callable[..., Array]] = {
    "zero": functools.partial(_constant, value=0),
    "one": functools.partial(_constant, value=1),
    "constant": _constant,
    "uniform": _uniform,
    "normal": _normal,
    "xavier": _xavier,
    "orthogonal": _orthogonal,
}
