"""Paddle's ops that make, lay out, slice and index tensors, against recorded answers."""

import numpy as np
import pytest

from tests.support.cases import check
from tests.support.paddle_rows import Lod, rows
from tests.support.tiers import Prepared, ops_of

M, CUBE = (3, 4), (2, 3, 4)
ROWS, PLACES = np.array([2, 0, 2]), np.array([[1, 0], [2, 3], [1, 0]])
TWO = np.array([2], "i4")

SIZE_CHAIN = rows(
    "s = paddle.shape(x); "
    "x.reshape([s[0] * s[1], s[2] // 2, 2]) + paddle.full([s[0] * s[1], 1, 1], 2.0) + x.flatten(0, 1)[:, : s[2] // 2, "
    "None]",
    (-2, -3, -4),
)
CASES = [
    *SIZE_CHAIN,
    *rows("[paddle.shape(x), paddle.numel(x), paddle.is_empty(x), paddle.assign(x)]", (-2, 3)),
    *rows(
        "[L.shape(x), L.size(x), L.cast(L.is_empty(x), 'int32'), L.shape(x)[0], L.reshape(x, [L.shape(x)[0], 1, -1])]",
        (-2, 3),
        on="1",
    ),
    *rows("[C.shape(x), C.memcpy_d2h(x, 0), C.share_data(x)]", (2, 3), on="3"),
    *rows("y = x * 2; paddle.assign(x + 1, y); y * 3", M),
    *rows("[x.reshape([0, -1]), x.flatten(1), x.flatten(), x.transpose([2, 0, 1]), x.unsqueeze([0, -1, 1])]", CUBE),
    *rows("[x.reshape([0, 2, 3]), x.reshape([-1, 3]), paddle.concat([x, x], 1), x.sum(0)]", (0, 6), on="3"),
    *rows("[x.squeeze(), x.squeeze([0, 1]), x.squeeze(-1)]", (1, 3, 1)),
    *rows("[L.flatten(x, 2), L.squeeze(x[:1], [0]), L.unsqueeze(x, [1, 0]), L.expand(x, [2, 1, 2])]", CUBE, on="1"),
    *rows(
        "[L.expand_as(x, y), L.reverse(x, [1]), L.unstack(x[0]), L.split(y, [1, -1], 0), L.stack([x, x], 1)]",
        (2, 2),
        (4, 6),
        on="1",
    ),
    *rows("L.sequence_pool(L.sums([L.concat([x, x], 1)] * 2), 'sum')", Lod((3, 2), [[0, 1, 3]]), on="1"),
    *rows("[paddle.concat([x, x + 1], -1), paddle.stack([x, x + 1], 1), x.split(2, 1), x.split([1, -1], 0)]", M),
    *rows("[x.unbind(1), paddle.unstack(x), paddle.meshgrid(x[0], x[:, 0]), paddle.broadcast_tensors([x[:1], x])]", M),
    *rows(
        "[x.expand([2, -1, 4]), x.expand_as(y), x.tile([2]), x.tile([2, 1, 2]), x.expand([z, 3, 2])]", (3, 1), M, TWO
    ),
    *rows("[x.flip([0, -1]), x.roll(2), x.roll([1, -1], [0, 1])]", M),
    *rows("op('roll', X=x, shifts=[1], dims=[1])", M, on="1"),
    *rows("[x + paddle.full([4], 1.5), paddle.full([2], 2**60 + 256, 'int64'), paddle.full([y, 2], -np.inf)]", M, TWO),
    *rows("[paddle.full_like(x, 3), paddle.ones_like(x, 'int32'), paddle.zeros_like(x), paddle.full([2], x[0, 0])]", M),
    *rows(
        "[paddle.empty([0, 3]), paddle.empty_like(x).shape[0] * x, paddle.eye(2, 3), paddle.eye(3, dtype='int64')]", M
    ),
    *rows(
        "[L.fill_constant([2], 'int64', 7), L.zeros_like(x), "
        "L.fill_constant_batch_size_like(x, [2, -1], 'int32', 3, 0, 1)]",
        (-3, 4),
        on="1",
    ),
    *rows("L.fill_constant_batch_size_like(x, [-1, 2], 'float32', 1.5)", Lod((5, 2), [[0, 1, 5]]), on="1"),
    *rows("C.full_batch_size_like(x, [-1, 2], paddle.float32, 1.5, 0, 0, paddle.CPUPlace())", M, on="3"),
    *rows("op('fill', value=[1.0, 2.0], shape=[2, 1], dtype=5) + x", (2, 2), on="1"),
    *rows(
        "[x + paddle.assign(np.arange(4, dtype='f4')), paddle.assign(np.array([True, False])), "
        "paddle.to_tensor([3, 4])]",
        M,
    ),
    *rows(
        "[paddle.arange(paddle.shape(x)[0]), paddle.arange(1, 2, 0.3), paddle.arange(5, -1, -2, dtype='int32')]",
        (-3, 4),
    ),
    *rows(
        "[L.range(0, L.shape(x)[0], 1, 'int32'), L.linspace(0, 1, 4, 'float32'), L.one_hot(y, 3), L.diag(x[0])]",
        (-3, 4),
        ROWS[:, None],
        on="1",
    ),
    *rows(
        "[paddle.linspace(0, 10, 4, 'int32'), paddle.linspace(-1, 1, 5), paddle.logspace(0, 2, 3), F.one_hot(x, 4)]",
        ROWS,
    ),
    *rows("[paddle.tril_indices(3, 4, 1), paddle.triu_indices(3, 3), x.tril(1), x.triu(-1)]", M),
    *rows("[x[1], x[-1, 1:], x[..., :-1], x[0, 0, 0], x[:, 5:], x[:, None, 1:100], x[:, y[0]]]", CUBE, TWO),
    *rows("[x[::-1], x[:, ::2], x[..., 3:0:-2], x[1, ::-1, -2::-1], x[..., -3::2]]", CUBE),
    *rows(
        "[L.strided_slice(x, [1, 2], [2, 0], [-1, 9], [-1, 2]), L.slice(x, [0, 2], [-1, y], [9, 100])]",
        CUBE,
        TWO,
        on="1",
    ),
    *rows(
        "[paddle.static.setitem(x + 0, i, 2.0) for i in (1, (0, slice(1, None)), (..., slice(None, None, 2)), "
        "(0, -1))]",
        CUBE,
    ),
    *rows(
        "[paddle.static.setitem(x + 0, i, y) for i in ((slice(None), 1), (slice(None, None, -1), 0), "
        "(1, slice(1, 3)))]",
        CUBE,
        (2, 4),
    ),
    *rows(
        "[paddle.static.setitem(x + 0, x > 0, 0.0), paddle.static.setitem(x + 0, y, 1.0), x[y], x[x > 0], x[y, y]]",
        M,
        ROWS,
    ),
    *rows("paddle.crop(x, [2, -1], [1, 2])", M),
    *rows("[L.crop_tensor(x, [2, 2], [1, 2]), L.crop(x, y, [0, 1])]", M, (2, 2), on="1"),
    *rows("[op(name, X=[x, y], start_index=1, length=2) for name in ('partial_concat', 'partial_sum')]", M, M, on="12"),
    *rows(
        "[x.gather(y), x.gather(y[:, None], 1), x.gather(y[0]), x.index_select(y, 1), x.gather_nd(z), "
        "x.gather_nd(z[0])]",
        M,
        ROWS,
        PLACES,
    ),
    *rows("[x.take_along_axis(y, 1), x.index_sample(y), paddle.nonzero(x > 0), x.masked_select(x > 0)]", M, PLACES),
    *rows(
        "[x.put_along_axis(y, z, 1, how, broadcast=False) for how in ('assign', 'add', 'mul', 'amax')]",
        M,
        PLACES,
        (3, 2),
    ),
    *rows(
        "[paddle.scatter(x, y, z), paddle.scatter(x, y, z, False), x.index_add(y, 0, z), "
        "x.scatter_nd_add(y[:, None], z)]",
        M,
        ROWS,
        M,
    ),
    *rows("[x.index_put([y, y], z, True), x.repeat_interleave(2, 1), x.repeat_interleave(y, 0)]", M, ROWS, (3,)),
    *rows("[paddle.multiplex([x, x + 1, -x], y.astype('int32')), paddle.shard_index(y, 4, 2, 1)]", M, ROWS[:, None]),
    *rows("[paddle.geometric.segment_mean(x, y), paddle.geometric.segment_max(x, y)]", M, np.array([0, 0, 2])),
    *rows("[x.diag(1), paddle.diag(x[0], -1, 5), paddle.diag_embed(x, 1), x.diagonal(-1)]", M),
    *rows("op('fill_diagonal_tensor', X=x, Y=y, offset=1)", M, (3,), on="2"),
    *rows("C.fill_diagonal_tensor(x, y, 1, 0, 1)", M, (3,), on="3"),
    # Draws that have only one possible outcome.
    *rows(
        "[paddle.uniform([2, 3], min=2, max=3).floor(), paddle.normal(5.0, 1e-7, [3]), paddle.randint(3, 4, [2]), "
        "paddle.randperm(4).sort()]"
    ),
    *rows(
        "[paddle.bernoulli(x), paddle.multinomial(x), paddle.poisson(x * 0), F.gumbel_softmax(x * 1e3, hard=True)]",
        np.eye(3, dtype="f4"),
    ),
    *rows(
        "[L.uniform_random_batch_size_like(x, [-1, 2], min=2.0, max=2.000001), "
        "L.gaussian_random_batch_size_like(x, [-1, 2], mean=3.0, std=1e-7), L.sampling_id(x)]",
        np.eye(3, dtype="f4"),
        on="1",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("case", SIZE_CHAIN, ids=str)
def test_sizes_stay_symbolic_and_leave_the_graph(case, tmp_path):
    plan = Prepared(case.model(), tmp_path).plan(case.feed())
    assert plan.admits(((5, 7, 4),), 1)
    assert not {"scalar_tensor", "stack", "cat"} & set(ops_of(plan))
