"""The classification extension: an output's highest scores, as text."""

import math

import numpy as np

from graphmill.program.errors import InvalidRequest
from graphmill_client.wire.tensors import RawTensor, pack_strings, to_array


def classify(output: RawTensor, count: int, names: tuple[str, ...]) -> RawTensor:
    """`score:index` strings, or `score:index:name`, highest first. With two or more axes, the first is the batch."""
    if output.datatype in ("BYTES", "BOOL"):
        raise InvalidRequest(f"output {output.name!r}: classification expects numbers, got {output.datatype}")
    batch = output.shape[:1] if len(output.shape) > 1 else ()
    scores = to_array(output).reshape(math.prod(batch), math.prod(output.shape[len(batch) :]))
    if output.datatype == "BF16":
        scores = scores.astype(np.float32)
    # Both reverse the order without overflow. Ties stay in index order, and NaN comes last.
    reversed_scores = -scores if scores.dtype.kind == "f" else ~scores
    best = np.argsort(reversed_scores, axis=1, kind="stable")[:, :count]
    # Names belong to the last axis, and an index runs over all but the batch.
    suffixes = [f":{name}" for name in names] if output.shape[-1:] == (len(names),) and names else [""]
    pairs = zip(np.take_along_axis(scores, best, 1).flat, best.flat, strict=True)
    texts = pack_strings([f"{score!s}:{index}{suffixes[index % len(suffixes)]}" for score, index in pairs])
    return RawTensor(output.name, "BYTES", (*batch, best.shape[1]), memoryview(texts))
