import re

import numpy as np
import onnx
import pytest

from tests.support.cases import Case, assert_same, interpret, onnx_reference, read_onnx
from tests.support.layers import assert_refused

# The standard's own table of names, elements and bytes.
DOCS = "".join(schema.doc for schema in onnx.defs.get_all_schemas() if schema.name == "DequantizePacked")
FORMATS = re.findall(r"\| (gguf:\w+) \| \w+ \| (\d+) \| (\d+) \|", DOCS)


def row(name, elements, size, blocks, highest=255, **attrs):
    packed = np.random.default_rng(blocks).integers(0, highest + 1, blocks * int(size), "u1")
    attrs |= {"format": name, "shape": [blocks, int(elements)]}
    return Case("onnx.DequantizePacked", [packed], attrs, opset=29, oracle=onnx_reference)


# Bytes this small make no scale infinite.
CASES = [row(*layout, blocks=3, highest=63) for layout in FORMATS]


def test_the_standard_has_no_other_formats():
    assert len(FORMATS) == 27


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("layout", FORMATS, ids=lambda layout: layout[0])
def test_any_bytes_decode_exactly(layout):
    for case in (row(*layout, blocks=8000 // int(layout[2])), row(*layout, 1, output_dtype=16), row(*layout, 0)):
        [ours], [theirs] = interpret(case.model(), case.feed()), case.oracle(case)
        assert_same([ours], [theirs])
        np.testing.assert_array_equal(ours.astype("f4"), theirs.astype("f4"))


def test_nodes_share_their_codebook():
    model = row("gguf:iq1_s", 256, 50, 1).onnx_model()
    model.graph.node.append(model.graph.node[0])
    model.graph.node[1].output[0] = "again"
    assert len(read_onnx(model).weights) == 1


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (row("gguf:q9_0", 32, 18, 1), "gguf:q9_0"),
        (row("gguf:q4_0", 32, 17, 2), "expected a vector of 36 bytes"),
        (row("gguf:q4_0", 16, 18, 1), "multiple of"),
    ],
)
def test_refuses(case, message):
    assert_refused(case, message)
