"""The tables of GGUF's vector formats. They are part of the standard, and its library holds them."""

import functools

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

_TABLE_OF = {
    b"gguf:iq1_s": "iq1s_grid",
    b"gguf:iq1_m": "iq1s_grid",
    b"gguf:iq2_xxs": "iq2xxs_grid",
    b"gguf:iq2_xs": "iq2xs_grid",
    b"gguf:iq2_s": "iq2s_grid",
    b"gguf:iq3_xxs": "iq3xxs_grid",
    b"gguf:iq3_s": "iq3s_grid",
}


def codebook_for(node: NodeProto) -> NDArray[np.float32] | None:
    """For a DequantizePacked node."""
    name = _TABLE_OF.get(next((each.s for each in node.attribute if each.name == "format"), b""))
    return _table(name) if name else None


@functools.cache
def _table(name: str) -> NDArray[np.float32]:
    from onnx.reference.ops.op_dequantize_packed import _grid  # slow to import, and few models need it

    return _grid(name)
