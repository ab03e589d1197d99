import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import check, interpret
from tests.support.tiers import Prepared, noise
from tests.support.written import row, sequences_of

LOD, OUTER = np.array([0, 3, 3, 4, 9]), np.array([0, 1, 1, 4])
X, NESTED = ("ragged", noise(9, 2), LOD), ("ragged", noise(9, 2), LOD, OUTER)
OTHER = ("ragged", noise(5, 2), np.array([0, 0, 2, 4, 5]))
NO_ROWS, NO_SEQUENCES = ("ragged", noise(0, 2), np.array([0, 0, 0])), ("ragged", noise(0, 2), np.array([0]))
ONE, TWO = {"y": 1}, {"y": 2}
POOLS = {
    "sum": lambda each: each.sum(0),
    "mean": lambda each: each.mean(0),
    "sqrt": lambda each: each.sum(0) / len(each) ** 0.5,
    "max": lambda each: each.max(0),
    "min": lambda each: each.min(0),
    "first": lambda each: each[0],
    "last": lambda each: each[-1],
}


def each_sequence(function):
    def oracle(rows, lod, *outer):
        results = [function(each) for each in sequences_of(rows, lod)]
        return np.concatenate([function(rows[:0]), *results]), np.cumsum([0, *map(len, results)]), *outer

    return oracle


def pooled(mode):
    def oracle(rows, lod, *outer):
        pools = [POOLS[mode](each) if len(each) else np.full(2, 7) for each in sequences_of(rows, lod)]
        return np.array(pools, rows.dtype).reshape(-1, 2), *outer

    return oracle


def softmax(x):
    return np.exp(x) / np.exp(x).sum(0)


def windows(size, start, value=0):
    def around(x):
        at = np.arange(len(x))[:, None] + np.arange(size) + start
        return np.array([[x[i] if 0 <= i < len(x) else np.full(2, value) for i in each] for each in at], "f4")

    return lambda x: around(x).reshape(len(x), size, 2)


def padded(length):
    def oracle(rows, lod):
        pads = [np.pad(each, [(0, length - len(each)), (0, 0)], constant_values=7) for each in sequences_of(rows, lod)]
        return np.array(pads, "f4").reshape(len(lod) - 1, length, 2), np.diff(lod)

    return oracle


def unary(call, oracle, gives=ONE, x=X, **others):
    return row(call.partition("(")[0], f"y = {call}\nreturn y", oracle, gives, x=x, **others)


CASES = [
    *(
        unary(f"sequence_pool(x, mode={mode!r}, empty=7)", pooled(mode), None, x)
        for mode in POOLS
        for x in (X, NO_ROWS, NO_SEQUENCES)
    ),
    unary("sequence_pool(x, mode='max', empty=7)", pooled("max"), None, ("ragged", np.int32(noise(9, 2) * 9), LOD)),
    unary("sequence_pool(x, empty=7)", pooled("sum"), ONE, NESTED),
    *(
        case
        for x, gives in ((X, ONE), (NESTED, TWO), (NO_ROWS, ONE), (NO_SEQUENCES, ONE))
        for case in (
            unary("sequence_softmax(x)", each_sequence(softmax), gives, x),
            unary("sequence_reverse(x)", each_sequence(lambda each: each[::-1]), gives, x),
            unary("sequence_windows(x, 7, size=3, start=-2)", each_sequence(windows(3, -2, 7)), gives, x),
            unary("sequence_reshape(x, width=1)", each_sequence(lambda each: each.reshape(-1, 1)), gives, x),
            unary("sequence_concat(x, x)", each_sequence(lambda each: np.concatenate([each, each])), gives, x),
        )
    ),
    unary(
        "sequence_conv(x, w, b)",
        lambda rows, lod, w, b: each_sequence(lambda x: np.einsum("tsc,scf->tf", windows(4, -2)(x), w) + b)(rows, lod),
        w=noise(4, 2, 3),
        b=noise(3),
    ),
    unary(
        "sequence_concat(x, z)",
        lambda a, lod, b, other: (np.concatenate([a[:3], b[:2], a[3:4], b[2:4], a[4:], b[4:]]), lod + other),
        z=OTHER,
    ),
    unary("sequence_lengths(x)", lambda rows, lod: np.array([3, 0, 1, 5]), None),
    unary("sequence_lengths(x)", lambda rows, lod, outer: (np.array([3, 0, 1, 5]), outer), ONE, NESTED),
    unary("sequence_expand(z, x)", lambda rows, lod, z: (z.repeat([3, 0, 1, 5], 0), lod), z=noise(4, 3)),
    unary(
        "sequence_expand(z, x)",
        lambda rows, lod, z, own: (z[[2, 3, 4, 4, 4, 4, 4]], np.array([0, 0, 0, 0, 2, 3, 4, 5, 6, 7]), lod),
        TWO,
        z=OTHER,
    ),
    unary(
        "sequence_expand(sequence_pool(x, mode='first'), x)",
        lambda rows, lod, outer: (rows[[0, 0, 0, 3, 4, 4, 4, 4, 4]], lod, outer),
        TWO,
        NESTED,
    ),
    unary("sequence_gather(x, [-1, 1, 0])", lambda rows, lod: (rows[[4, 5, 6, 7, 8, 0, 1, 2]], np.array([0, 5, 5, 8]))),
    unary(
        "sequence_gather(x, [2, 1])",
        lambda rows, *offsets: (rows[3:], np.array([0, 0, 1, 6]), np.array([0, 3, 3])),
        TWO,
        NESTED,
    ),
    unary(
        "sequence_slice(x, [1, 0, 1, 2], [2, 0, 0, 1])", lambda rows, lod: (rows[[1, 2, 6]], np.array([0, 2, 2, 2, 3]))
    ),
    unary(
        "sequence_filter(x, keep)",
        lambda rows, lod, keep: (rows[::2], np.array([0, 2, 2, 2, 5])),
        keep=np.arange(9) % 2 == 0,
    ),
    row("sequence_pad", "y, n = sequence_pad(x, 7, 6)\nreturn y, n", padded(6), x=X),
    *(
        row("sequence_pad", "y, n = sequence_pad(x, 7)\nreturn y, n", padded(length), x=x)
        for x, length in ((X, 5), (NO_ROWS, 0), (NO_SEQUENCES, 0))
    ),
    unary(
        "sequence_unpad(x, [2, 0, 1])", lambda x: (x[[0, 0, 2], [0, 1, 0]], np.array([0, 2, 2, 3])), x=noise(3, 4, 2)
    ),
    unary("sequence_mask(x, 4)", lambda x: np.arange(4) < x[:, None], None, np.array([2, 0, 5])),
    unary("sequence_mask(x)", lambda x: np.arange(5) < x[:, None], None, np.array([2, 0, 5])),
    unary("ragged(x, lod, outer)", lambda *parts: parts, TWO, noise(9, 2), lod=LOD, outer=OUTER),
    unary("ragged_from_lengths(x, [1, 0, 3])", lambda rows, lod: (rows, lod, OUTER), TWO),
    unary("ragged_like(z, x)", lambda rows, lod, z: (z, lod), z=noise(9)),
    unary("array_to_ragged(ragged_to_array(x), row_shape=[2])", lambda *parts: parts),
    unary("array_to_ragged(ragged_to_array(x), row_shape=[2])", lambda *parts: parts, x=NO_SEQUENCES),
    unary("stop_gradient(x)", lambda *parts: parts, TWO, NESTED),
    unary("array_length(x)", lambda rows, lod: np.array(4), None, ("array", *X[1:])),
    unary("array_read(x, -2)", lambda rows, lod: rows[3:4], None, ("array", *X[1:])),
    unary(
        "array_write(array_write(x, z), z, 1)",
        lambda rows, lod, z: (np.concatenate([rows[:3], z, rows[3:], z]), np.array([0, 3, 5, 6, 11, 13])),
        {"y": "array"},
        ("array", *X[1:]),
        z=noise(2, 2),
    ),
    unary("array_stack(array_unstack(x), axis=1)", lambda x: x.T, None, noise(3, 2)),
    unary("array_concat(array(x, neg(x)), axis=1)", lambda x: np.hstack([x, -x]), None, noise(3, 2)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("call", "x", "message"),
    [
        ("sequence_reverse(x)", ("ragged", X[1], np.array([1, 9])), "offsets that rise from 0 to 9, got 1"),
        ("sequence_reverse(x)", ("ragged", X[1], np.array([0, 8])), "offsets that rise from 0 to 9, got 8"),
        ("sequence_reverse(x)", ("ragged", X[1], np.array([0, 5, 4, 9])), "offsets that rise from 0 to 9, got 4"),
        ("sequence_reverse(x)", ("ragged", X[1], np.array([], int)), "offsets from 0 to 9, got too few"),
        ("sequence_reverse(x)", (*X, np.array([0, 5])), "offsets that rise from 0 to 4, got 5"),
        ("sequence_reverse(x)", X[1], "variable 'x': expected a ragged tensor for 'x', got float32[9, 2]"),
        ("sequence_pad(x, 0, 4)", X, "expected sequences of at most 4 rows, got 5"),
        ("sequence_reshape(x, width=3)", X, "expected sequences that fill rows of 3, got 8"),
        ("sequence_slice(x, [0, 0, 0, 3], [0, 0, 0, 3])", X, "a length that stays inside its sequence, got 3"),
        ("sequence_gather(x, [4])", X, "expected an index from -4 to 3, got 4"),
        ("array_read(x, 4)", ("array", *X[1:]), "expected a position from -4 to 3, got 4"),
    ],
)
def test_refuses(call, x, message):
    case = unary(call, None, None, x)
    with pytest.raises(InvalidRequest) as caught:
        interpret(case.model(), case.feed())
    assert message in str(caught.value)


def test_one_plan_serves_any_offsets_and_flags_bad_ones_alone(tmp_path):
    case = unary("sequence_pool(sequence_reverse(x), mode='first', empty=7)", None, None)
    model = Prepared(case.model(), tmp_path)
    good, bad = ({"x": noise(6, 2), "x.lod": np.array(lod)} for lod in ([0, 2, 6], [0, 7, 6]))
    [solo] = model.run(model.plan(case.feed()), good)
    first, second = model.run(model.plan(case.feed(), stack=2), good, bad)
    for [answer] in (solo, first):
        np.testing.assert_array_equal(answer, good["x"][[1, 5]])
    assert second is None
