import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference

MAX, MIN = 2**63 - 1, -(2**63)
WORDS = np.array([["a", "bb", ""], ["d", "é", "f"]], object)
UNSIGNED = np.arange(6, dtype="u8").reshape(2, 3) + 2**63


def ints(*values):
    return Const(np.array(values, np.int64))


CASES = [
    Case("onnx.Identity", [(2, 3)]),
    Case("onnx.Identity", [WORDS]),
    Case("onnx.Shape", [(2, 0, 4)]),
    Case("onnx.Shape", [()]),
    Case("onnx.Shape", [WORDS]),
    Case("onnx.Shape", [(2, 3, 4)], {"start": -2, "end": 9}),
    Case("onnx.Shape", [(2, 3, 4)], {"start": 2, "end": 1}),
    Case("onnx.Size", [(2, 3)]),
    Case("onnx.Size", [()]),
    Case("onnx.Reshape", [(2, 3, 4), ints(0, -1, 2)]),
    Case("onnx.Reshape", [(1, 1), ints()]),
    Case("onnx.Reshape", [(0, 3, 4), ints(0, -1)], oracle=numpy(lambda x, _: x.reshape(0, 12))),
    Case("onnx.Reshape", [(0, 3, 4), ints(-1, 6)]),
    Case("onnx.Reshape", [(0, 3), ints(3, 0)], {"allowzero": 1}),
    Case("onnx.Reshape", [WORDS, ints(3, 2)]),
    *(Case("onnx.Flatten", [(2, 3, 4)], {"axis": axis}) for axis in (0, 2, 3, -1)),
    Case("onnx.Flatten", [(0, 3, 4)]),
    Case("onnx.Squeeze", [(1, 3, 1)]),
    Case("onnx.Squeeze", [(1, 3, 1), ints(-1)]),
    Case("onnx.Squeeze", [(1, 3, 1)], {"axes": [2, 0]}, opset=11),
    Case("onnx.Unsqueeze", [(2, 3), ints(-1, 0, 2)]),
    Case("onnx.Unsqueeze", [()], {"axes": [0]}, opset=11),
    Case("onnx.Transpose", [(2, 3, 4)]),
    Case("onnx.Transpose", [(2, 3, 4)], {"perm": [1, 2, 0]}),
    Case("onnx.Transpose", [WORDS]),
    Case("onnx.Concat", [(2, 3), (2, 0), (2, 4)], {"axis": -1}),
    Case("onnx.Concat", [WORDS, WORDS[:1]], {"axis": 0}),
    Case("onnx.Split", [(2, 6)], {"axis": 1}, opset=13, outputs=3),
    Case("onnx.Split", [(5, 2)], {"split": [1, 4]}, opset=11, outputs=2),
    Case("onnx.Split", [(2, 5), ints(2, 0, 3)], {"axis": -1}, outputs=3),
    Case("onnx.Split", [(7, 2)], {"num_outputs": 4}, outputs=4),
    Case("onnx.Split", [WORDS], {"num_outputs": 2, "axis": 1}, outputs=2),
    Case("onnx.Slice", [(4, 5)], {"starts": [1], "ends": [1000], "axes": [1]}, opset=9),
    Case("onnx.Slice", [(4, 5), ints(1, -4), ints(MAX, -1)]),
    Case("onnx.Slice", [(4, 5), ints(-1), ints(MIN), ints(-1), ints(-2)]),
    Case("onnx.Slice", [(4, 5), ints(-9), ints(-9), ints(0), ints(-1)]),
    Case("onnx.Slice", [(4, 5), ints(MAX), ints(MAX), ints(0), ints(-1)]),
    Case("onnx.Slice", [(4, 5), ints(1), ints(MAX), None, ints(MAX)], oracle=numpy(lambda x, *_: x[1:2])),
    Case("onnx.Slice", [(4, 5), ints(3), ints(1)]),
    Case("onnx.Slice", [UNSIGNED, ints(2), ints(0), ints(1), ints(-1)]),
    Case("onnx.Slice", [WORDS, ints(2), ints(0), ints(1), ints(-1)]),
    Case("onnx.Expand", [(3, 1), ints(2, 1, 4)]),
    Case("onnx.Expand", [(2, 3, 1), ints(0)]),
    Case("onnx.Expand", [WORDS, ints(2, 1, 1)]),
    Case("onnx.Tile", [(2, 3), ints(2, 3)]),
    Case("onnx.Tile", [(2, 3), ints(0, 1)]),
    Case("onnx.Tile", [(), ints()]),
    Case("onnx.Pad", [(2, 3)], {"pads": [0, 1, 2, 0], "value": 1.5}, opset=10),
    Case("onnx.Pad", [(2, 3, 4), ints(0, 1, -1, 0, 0, 2)], opset=11),
    Case("onnx.Pad", [(2, 3, 4), ints(1, 0, 2, -1), Const(np.float32(np.inf)), ints(-1, 0)]),
    Case("onnx.Pad", [(2, 3), ints(0, -4, 0, 3), ()], oracle=onnx_reference),
    Case("onnx.Pad", [(0, 3), ints(1, 0, 1, 0)]),
    Case("onnx.Pad", [UNSIGNED, ints(1, 0, 0, 1), Const(np.uint64(2**64 - 1))]),
    Case("onnx.Pad", [WORDS, ints(1, 0, 0, 0)], oracle=numpy(lambda x, _: np.vstack([[""] * 3, x]))),
    *(
        Case("onnx.Pad", inputs, {"mode": mode})
        for mode in ("reflect", "edge", "wrap")
        for inputs in (
            [(2, 3, 4, 5), ints(0, 0, 1, 2, 0, 0, 3, -1)],
            [(2, 3, 7), ints(0, 0, 4, 0, 0, 4)],
            [np.arange(12, dtype="i4").reshape(3, 4), ints(2, 1, 1, 3)],
        )
    ),
    Case("onnx.CenterCropPad", [(7, 4, 3), ints(4, 7, 3)]),
    Case("onnx.CenterCropPad", [(7, 4, 3), ints(1, 10)], {"axes": [-1, 0]}),
    Case("onnx.DepthToSpace", [(2, 8, 2, 3)], {"blocksize": 2}, opset=9),
    Case("onnx.DepthToSpace", [(2, 18, 2, 3)], {"blocksize": 3, "mode": "CRD"}),
    Case("onnx.SpaceToDepth", [(2, 3, 4, 6)], {"blocksize": 2}),
    Case("onnx.SpaceToDepth", [(2, 3, 4, 6)], {"blocksize": 2, "mode": "CRD"}, opset=28, oracle=onnx_reference),
    Case("identity", [(2,)], oracle=numpy(np.copy)),
    Case("shape", [(2, 3)], oracle=numpy(lambda x: np.array(x.shape))),
    Case("size", [(2, 3)], oracle=numpy(np.size)),
    Case("reshape", [(2, 6)], {"shape": (-1, 4)}, oracle=numpy(lambda x: x.reshape(-1, 4))),
    Case("flatten", [(2, 3, 4)], oracle=numpy(lambda x: x.reshape(2, 12))),
    Case("squeeze", [(2, 1)], oracle=numpy(np.squeeze)),
    Case("unsqueeze", [(2,)], {"axes": (0,)}, oracle=numpy(lambda x: x[None])),
    Case("transpose", [(2, 3)], oracle=numpy(np.transpose)),
    Case("expand", [(3,)], {"shape": (2, 1)}, oracle=numpy(lambda x: np.stack([x, x]))),
    Case("tile", [(2, 3), ints(2, 1)], oracle=numpy(np.tile)),
    Case("concat", [(2, 3), (4, 3)], oracle=numpy(lambda *parts: np.concatenate(parts))),
    Case("split", [(4, 3)], outputs=2, oracle=numpy(lambda x: tuple(np.split(x, 2)))),
    Case("slice", [(5,)], {"starts": (3,), "ends": (0,), "steps": (-2,)}, oracle=numpy(lambda x: x[3:0:-2])),
    Case("flip", [(2, 3)], {"axes": (-1,)}, oracle=numpy(np.fliplr)),
    Case(
        "pad",
        [(3,)],
        {"before": (1,), "after": (2,), "value": 7.0},
        oracle=numpy(lambda x: np.pad(x, (1, 2), constant_values=7)),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
bounds = st.integers(-8, 8) | st.sampled_from([MAX, MIN, 2**31 - 1, -(2**31)])


@quick
@given(st.integers(0, 6), bounds, bounds, st.integers(-7, 7).filter(bool))
def test_any_slice(size, start, end, step):
    check(Case("onnx.Slice", [(2, size), ints(start), ints(end), ints(1), ints(step)]))


@quick
@given(
    st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from([0, 0, 1, 5]), st.sampled_from([0, 0, 2, 9])),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["constant", "reflect", "edge", "wrap"]),
    st.sampled_from(["f2", "f4", "u2", "i8", "?"]),
)
def test_any_padding(axes, mode, dtype):
    shape, before, after = zip(*axes, strict=True)
    data = (np.arange(np.prod(shape)) % 7).reshape(shape).astype(dtype)
    oracle = numpy(lambda x, _: np.pad(x, list(zip(before, after, strict=True)), mode))
    check(Case("onnx.Pad", [data, ints(*before, *after)], {"mode": mode}, oracle=oracle))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.Reshape", [(2, 3), ints(4, -1)]), r"'\[4, -1\]' is invalid for input of size 6"),
        (Case("onnx.Reshape", [(0,), np.array([0, 0])]), "a 0 only where the input has an axis"),
        (Case("onnx.Squeeze", [(2, 3), ints(1)]), r"expected size 1 on axes \[1\]"),
        (Case("onnx.Unsqueeze", [(2,), np.array([0, -3])]), "each axis at most once"),
        (Case("transpose", [(2, 3)], {"perm": (0, 2)}), "an axis from -2 to 1, got 2"),
        (Case("concat", [(2,), np.zeros(2, "i8")], {"axis": 0}), "'in1': expected .*float32 like the first"),
        (Case("onnx.Split", [(5,), ints(2, 2)], outputs=2), "sum exactly to 5"),
        (Case("onnx.Split", [(5,), ints(2, 2, 1)], outputs=2), "2 sizes, one per output"),
        (Case("onnx.Split", [(5,)], opset=13, outputs=2), "divides into 2 equal pieces"),
        (Case("onnx.Slice", [(5,), ints(0), ints(3), None, ints(0)]), "a step other than 0"),
        (Case("slice", [(5, 5), ints(0, 0), ints(3)]), "as many starts as ends"),
        (Case("onnx.Expand", [(3,), ints(-1)]), "sizes of 0 or more"),
        (Case("onnx.Expand", [(3,), ints(2)]), r"size of the tensor \(2\) must match"),
        (Case("tile", [(3,), ints(2, 2)]), "1 repeats, one per axis"),
        (Case("onnx.Pad", [(3, 3), np.array([1, 1])]), "two pads for each of 2 axes"),
        (Case("onnx.Pad", [(3,), ints(-2, -2)]), "remove no more than axis 0 holds"),
        (Case("onnx.Pad", [(0,), ints(1, 1)], {"mode": "wrap"}), "elements on axis 0 to pad with"),
        (Case("onnx.DepthToSpace", [(1, 6, 2, 2)], {"blocksize": 2}), "channels are a multiple of 4"),
        (Case("onnx.SpaceToDepth", [(1, 1, 3, 2)], {"blocksize": 2}), "multiples of 2"),
    ],
    ids=str,
)
def test_bad_requests(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.Pad", [(3,), ints(1, 1)], {"mode": "symmetric"}), "attribute 'mode'"),
        (Case("onnx.DepthToSpace", [(1, 4, 2, 2)], {"blocksize": 0}), "(?i)blocksize"),
        (Case("onnx.Concat", [(2,), (2,)]), "attribute .?axis"),
    ],
    ids=str,
)
def test_bad_models(case, message):
    with pytest.raises(InvalidModel, match=message):
        interpret(case.model(), case.feed())
