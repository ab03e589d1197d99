import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference

WORDS = np.array([["b", "aa", ""], ["b", "é", "aa"]], object)
UNSIGNED = np.array([[1, 2**63, 5], [2**64 - 1, 0, 7]], "u8")
REPEATS = np.array([[3, 1, 3], [0, 2, 0], [3, 1, 3]], "f4")
REDUCTIONS = ("add", "mul", "max", "min")


def index(values, dtype="i8"):
    return np.array(values, dtype)


def overwritten(x, where, updates):
    x = x.copy()
    x[where] = updates
    return x


CASES = [
    Case("onnx.Gather", [(5, 4), index([[0, -1, 2], [4, 4, -5]])]),
    Case("onnx.Gather", [(2, 5, 3), index([[1], [-2]], "i4")], {"axis": -2}),
    Case("onnx.Gather", [(2, 5, 3), Const(index(0))], {"axis": 1}),
    Case("onnx.Gather", [(5,), index(-1)]),
    Case("onnx.Gather", [(5, 4), index(3)]),
    Case("onnx.Gather", [(5, 0), index([1, 2])]),
    Case("onnx.Gather", [(0, 4), index([])]),
    Case("onnx.Gather", [(2, 0, 4), index([])], {"axis": 1}),
    Case("onnx.Gather", [WORDS, index([2, 0])], {"axis": 1}),
    Case("onnx.GatherElements", [(3, 4), index([[0, -1], [3, 1]])], {"axis": 1}),
    Case("onnx.GatherElements", [UNSIGNED, index([[1, 0, -1]], "i4")]),
    Case("onnx.GatherElements", [WORDS, index([[1, 0, -1]])]),
    Case("onnx.GatherND", [(3, 4, 2), index([[[0, -1]], [[2, 1]]])], opset=11),
    Case("onnx.GatherND", [(3, 4), index([2, 1])]),
    Case("onnx.GatherND", [(2, 4, 3), index([[[0], [3]], [[-1], [1]]])], {"batch_dims": 1}),
    Case("onnx.GatherND", [(2, 2, 3), index([[[0], [2]], [[-1], [1]]])], {"batch_dims": 2}),
    Case("onnx.GatherND", [(3, 4), np.zeros((0, 1), "i8")]),
    Case("onnx.GatherND", [WORDS, index([[1, 1]])]),
    Case("onnx.Scatter", [(3, 3), index([[1, 0, 2], [0, 2, 1]]), (2, 3)], opset=9),
    Case("onnx.ScatterElements", [(2, 5), index([[1, -1]]), (1, 2)], {"axis": 1}, opset=11),
    Case("onnx.ScatterElements", [WORDS, index([[1, 0]]), WORDS[1:, 1:]], opset=13),
    Case("onnx.ScatterElements", [UNSIGNED, index([[1, 0]]), UNSIGNED[:1, :2]]),
    *(
        Case("onnx.ScatterElements", [data, index([[1, 1], [0, -3]]), updates], {"axis": 1, "reduction": reduction})
        for reduction in REDUCTIONS
        for data, updates in [((2, 3), (2, 2)), (UNSIGNED, UNSIGNED[::-1, :2])]
    ),
    *(
        Case("onnx.ScatterElements", [data, index([1, 1, 0]), data], {"reduction": "mean"}, 29, oracle=onnx_reference)
        for data in [(3,), index([127, 126, -128], "i1"), index([2**63 - 1, 2**63 - 2, -5]), UNSIGNED[1]]
    ),
    Case("onnx.ScatterND", [(4, 3), index([[0], [-1]]), (2, 3)], opset=11),
    Case("onnx.ScatterND", [(4, 3), index([[[0, 1]], [[3, -1]]]), (2, 1)]),
    Case("onnx.ScatterND", [(4, 3), np.zeros((0, 1), "i8"), (0, 3)]),
    Case("onnx.ScatterND", [(4, 3), np.zeros((1, 0), "i8"), (1, 4, 3)], oracle=numpy(lambda x, _, new: new[0])),
    *(Case("onnx.ScatterND", [(4, 3), index([[2], [0], [2]]), (3, 3)], {"reduction": each}) for each in REDUCTIONS),
    Case("onnx.ScatterND", [(4, 3), index([[2], [2]]), (2, 3)], {"reduction": "mean"}, 29, oracle=onnx_reference),
    Case("onnx.TensorScatter", [(2, 3, 5, 4), (2, 3, 2, 4)], opset=24),
    Case("onnx.TensorScatter", [(2, 5, 4), (2, 2, 4), index([3, 1])], {"axis": 1}, opset=24),
    Case("onnx.TensorScatter", [(2, 3, 5, 4), (2, 3, 2, 4), index([4, 11])], {"mode": "circular"}, opset=24),
    Case("onnx.ReverseSequence", [(4, 3, 2), index([4, 1, 2])]),
    Case("onnx.ReverseSequence", [(2, 5), index([0, 3])], {"batch_axis": 0, "time_axis": 1}),
    Case("onnx.ReverseSequence", [WORDS, index([2, 1, 2])]),
    Case("onnx.Trilu", [(2, 3, 4)]),
    Case("onnx.Trilu", [(4, 3), Const(index(-1))], {"upper": 0}),
    Case("onnx.Trilu", [np.full((3, 3), np.inf, "f4"), index(1)]),
    Case("onnx.Trilu", [np.ones((3, 3), bool), index(9)], {"upper": 0}),
    Case("onnx.Trilu", [UNSIGNED], oracle=numpy(np.triu)),
    Case("onnx.Trilu", [(0, 3)]),
    Case("onnx.Compress", [(3, 4), np.array([False, True, True])], {"axis": -1}),
    Case("onnx.Compress", [(3, 2), np.array([True, False, False, True])]),
    Case("onnx.Compress", [(3, 2), np.zeros(3, bool)], {"axis": 0}),
    Case("onnx.Compress", [WORDS, np.array([False, True])], {"axis": 0}),
    Case("onnx.NonZero", [np.array([[0, np.nan], [-0.0, 2]], "f4")]),
    Case("onnx.NonZero", [np.zeros((2, 3), bool)]),
    Case("onnx.NonZero", [UNSIGNED], oracle=numpy(lambda x: np.argwhere(x).T)),
    Case("onnx.NonZero", [WORDS], oracle=numpy(lambda x: np.argwhere(x != "").T)),
    Case("onnx.Unique", [REPEATS]),
    Case("onnx.Unique", [REPEATS], {"sorted": 0}, outputs=4),
    Case("onnx.Unique", [REPEATS], {"axis": 0}, outputs=4),
    Case("onnx.Unique", [REPEATS], {"axis": -1, "sorted": 0}, outputs=4),
    Case("onnx.Unique", [WORDS], {"sorted": 0}, outputs=4),
    Case("onnx.Unique", [WORDS], {"axis": 1}, outputs=4),
    Case("onnx.Unique", [(0, 3)], {"axis": 0}, oracle=numpy(np.copy)),
    Case("onnx.Unique", [()], outputs=4),
    Case("onnx.Unique", [(0,)], outputs=4),
    Case("onnx.Unique", [np.array([np.nan, 1, np.nan], "f2")], oracle=numpy(np.unique)),
    Case("gather", [(4, 3), index([2, -1])], oracle=numpy(lambda x, at: x[at])),
    Case("gather_elements", [(4, 2), index([[2, 0]])], oracle=numpy(lambda x, at: np.take_along_axis(x, at, 0))),
    Case("gather_nd", [(4, 3), index([[2, 0], [1, 1]])], oracle=numpy(lambda x, at: x[tuple(at.T)])),
    Case("scatter", [(4,), index([2, 0]), (2,)], oracle=numpy(overwritten)),
    Case("scatter_nd", [(4, 3), index([[2]]), (1, 3)], oracle=numpy(lambda x, at, new: overwritten(x, at[0], new))),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.data(), st.lists(st.integers(1, 3), min_size=1, max_size=4), st.sampled_from(REDUCTIONS))
def test_any_coordinates(data, shape, reduction):
    batch = data.draw(st.integers(0, len(shape) - 1))
    end = data.draw(st.integers(batch + 1, len(shape)))
    places = (*shape[:batch], *data.draw(st.lists(st.integers(1, 3), max_size=2)))
    columns = [data.draw(arrays("i8", places, elements=st.integers(-size, size - 1))) for size in shape[:end]]
    check(Case("onnx.GatherND", [tuple(shape), np.stack(columns[batch:], -1)], {"batch_dims": batch}))
    updates = (*places, *shape[end:])
    check(Case("onnx.ScatterND", [tuple(shape), np.stack(columns, -1), updates], {"reduction": reduction}))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.Gather", [(5, 4), index([1, 5])]), "'in1': expected an index from -5 to 4, got 5"),
        (Case("onnx.Gather", [(0, 4), index([0])]), "no index into an empty axis"),
        (Case("gather", [(5,), index([0])], {"axis": 1}), "an axis from -1 to 0, got 1"),
        (Case("onnx.GatherElements", [(2, 2), index([[-3]])]), "an index from -2 to 1, got -3"),
        (Case("onnx.GatherElements", [(2, 2), index([[0, 0, 0]])]), "indices no larger than the data"),
        (Case("onnx.GatherND", [(4, 2), index([[0, 2]])]), "an index from -2 to 1, got 2"),
        (Case("onnx.GatherND", [(4,), index([[0, 0]])]), "at most 1 coordinates"),
        (Case("onnx.GatherND", [(4, 2), index([[0]])], {"batch_dims": 1}), "the data's batch axes"),
        (Case("onnx.ScatterElements", [(2,), index([2]), (1,)]), "an index from -2 to 1, got 2"),
        (Case("onnx.ScatterElements", [(2,), index([0]), (2,)]), "updates with the shape of the indices"),
        (Case("onnx.ScatterND", [(4, 2), index([[4]]), (1, 2)]), "an index from -4 to 3, got 4"),
        (Case("onnx.ScatterND", [(4, 2), index([[0]]), (2, 1)]), "one slice of the data for each row"),
        (Case("onnx.TensorScatter", [(1, 4, 2), (1, 2, 2), index([3])], opset=24), "an index from 0 to 3, got 4"),
        (Case("onnx.ReverseSequence", [(3, 1), index([4])]), "from 0 to 3, got 4"),
        (Case("onnx.Compress", [(1,), np.array([False, True])]), "an index from -1 to 0, got 1"),
    ],
    ids=str,
)
def test_bad_requests(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())
