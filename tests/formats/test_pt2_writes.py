"""In-place ops, writes through views, and buffers that a model updates, against eager torch."""

import random

import pytest
import torch
import torch.nn.functional as F

from graphmill.program.errors import InvalidModel
from tests.support.exports import ANY, Function, check_sequence, noise, saved
from tests.support.uploads import read


def through_slices(x):
    y = x * 2
    row, corner = y[1], y[:2, 1::2]
    corner.mul_(3)
    y[..., -1] = x[0, 0]
    y[y > 1] = 0
    y.diagonal().zero_()
    y[torch.tensor([2, 0])] += 1
    return y, row, corner


def through_pieces(x):
    y = x + 1
    left, right = y.chunk(2, 1)
    left.sigmoid_()
    right.t()[0].add_(left[:, 1])
    y.unbind()[2].neg_()
    y.permute(1, 0).narrow(0, 1, 2).sub_(1)
    return y, left, right


def views_or_copies(x):
    y = x.clone()
    results = [y.reshape(-1), y.t().reshape(-1), y[:, :2].flatten(), y[:, :2].reshape(-1, 2, 1), y[:, 0].ravel()]
    results += [y.contiguous(), y.t().contiguous(), y.float(), y.double(), y.to(copy=True), y.type_as(x), y.clone()]
    results += [y.detach(), F.dropout(y, training=False), F.dropout(y, training=False, inplace=True)]
    for step, each in enumerate(results):
        each.add_(2**step)
    return y, results


def seen_repeated(x):
    y = x[0].clone()
    wide, windows = y.expand(3, 4), y.unfold(0, 2, 1)
    y[1:].add_(1)
    return wide, windows


def keeping_dtypes(x):
    narrow, counts, flags = x.half(), (x * 9).int(), x > 0
    narrow += x
    counts //= 2
    counts **= 2
    flags &= x < 1
    return (
        narrow,
        counts,
        flags,
        x.clone().gt_(0),
        torch.empty_like(counts).copy_(x[0] * 3),
        x.clone().fill_diagonal_(2),
    )


def changing_the_view(x):
    y = x.clone()
    view = y[1:]
    view.unsqueeze_(0).transpose_(1, 2)
    view[0, 1].fill_(7)
    return y, view


def into_the_input(x):
    before = x.sum()
    x[0].mul_(2)
    return before, x


def unread_source(x):
    return x.clone().mH.mul_(2)


def through_other_dtypes(x):
    z, y = torch.complex(x, x.flip(1)), x.clone()
    z.real.mul_(2)
    z.imag[:, 0] = 0
    torch.view_as_real(z)[1].neg_()
    torch.view_as_complex(y.view(-1, 2))[1:].mul_(1j)
    y.view(torch.int16)[:, 1].bitwise_and_(0x7FFF)
    y.real[0].zero_()
    return z.real, z.imag, y


def into_selected_rows(x):
    rows = x[x[:, 0] > 0]
    rows.reshape(-1, 2).mul_(2)
    return rows


@pytest.mark.parametrize("decomposed", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "function",
    [
        through_slices,
        through_pieces,
        views_or_copies,
        seen_repeated,
        keeping_dtypes,
        changing_the_view,
        into_the_input,
        unread_source,
        through_other_dtypes,
        into_selected_rows,
    ],
)
def test_writes_show_where_they_do_in_torch(function, decomposed):
    module = Function(function)
    content = saved(module, noise(4, 4), decomposed=decomposed, dynamic_shapes=({0: ANY},))
    check_sequence(content, module, noise(4, 4, seed=1))


VIEWS = [
    lambda x: x[1:] if x.ndim and len(x) > 1 else x,
    lambda x: x[..., ::2] if x.ndim else x,
    lambda x: x[-1] if x.ndim else x,
    lambda x: x.transpose(0, -1),
    lambda x: x.movedim(0, -1),
    lambda x: x.reshape(-1),
    lambda x: x.reshape(2, -1) if x.numel() % 2 == 0 else x[None],
    lambda x: x.flatten(min(1, x.ndim - 1)) if x.ndim else x,
    lambda x: x.contiguous(),
    lambda x: x.chunk(2, -1)[-1] if x.ndim else x,
    lambda x: x.diagonal() if x.ndim > 1 else x,
    lambda x: x.squeeze(),
    lambda x: x * 1,
]


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))])
def test_random_views_and_writes(seed):
    def function(x):
        chance, tensors = random.Random(seed), [x.clone()]
        for step in range(40):
            tensor = chance.choice(tensors)
            if chance.random() < 0.7:
                tensors.append(chance.choice(VIEWS)(tensor))
            else:
                tensor.mul_(-1).add_(step)
        return tensors

    check_sequence(saved(Function(function), noise(3, 4, 6)), Function(function), noise(3, 4, 6))


@pytest.mark.parametrize(
    ("op", "view"),
    [
        ("atleast_2d.default", torch.atleast_2d),
        ("expand.default", lambda y: y.expand(2, 3)),
        ("unfold.default", lambda y: y.unfold(0, 2, 1)),
        ("as_strided.default", lambda y: y.as_strided((2, 2), (1, 1))),
    ],
)
@pytest.mark.parametrize("returned", [0, 1])
def test_a_write_that_cannot_be_followed_is_refused_by_name(op, view, returned):
    def function(x):
        both = (y := x.clone()), view(y)
        both[1][0].add_(1)
        return both[returned]

    content = saved(Function(function), noise(3))
    if (op, returned) == ("atleast_2d.default", 1):
        check_sequence(content, Function(function), noise(3))
        return
    with pytest.raises(InvalidModel, match=rf"aten.{op} \(node .*\): the model writes into"):
        read(content)


def cache(self, x):
    self.keys.index_copy_(0, self.at % 3, x[None] * self.scale)
    self.at += 1
    self.keys[0, :2].mul_(2)
    return self.keys.sum(0), self.at


def swap(self, x):
    first = self.first.clone()
    self.first.copy_(self.second + x)
    self.second.copy_(first)
    return self.second * 2


@pytest.mark.parametrize("decomposed", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("module", "state"),
    [
        (Function(cache, keys=noise(3, 4), at=torch.tensor([1]), scale=noise(4)), {"keys", "at"}),
        (Function(swap, first=noise(4), second=noise(4, seed=1)), {"first", "second"}),
    ],
    ids=["cache", "swap"],
)
def test_updated_buffers_are_state(module, state, decomposed):
    requests = [noise(4, seed=seed) for seed in range(5)]
    model = check_sequence(saved(module, noise(4), decomposed=decomposed), module, *requests)
    assert {var.name for var in model.program.blocks[0].vars if var.role == "state"} == state


def test_an_embedding_with_a_greatest_norm_updates_its_rows():
    module, ids = torch.nn.Embedding(5, 4, max_norm=1.5), torch.tensor([[1, 3, 1]])
    check_sequence(saved(module, ids), module, ids, ids + 1, ids)


class Training(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(3)

    def forward(self, x):
        return self.norm(x), self.norm.running_mean + self.norm.running_var


@pytest.mark.parametrize("decomposed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_batch_norm_in_training_updates_its_statistics(decomposed):
    check_sequence(saved(Training(), noise(4, 3), decomposed=decomposed), Training(), noise(4, 3), noise(4, 3, seed=1))


def test_an_instance_norm_that_tracks_statistics_is_refused():
    with pytest.raises(InvalidModel, match=r"aten.instance_norm.default .* call `model.eval\(\)`"):
        read(saved(torch.nn.InstanceNorm1d(3, track_running_stats=True), noise(2, 3, 4)))


def test_an_update_of_memory_that_two_buffers_share_is_refused():
    whole = noise(4)
    with pytest.raises(InvalidModel, match="updates 'whole', but 'whole', 'part' share memory"):
        read(
            saved(Function(lambda self, x: self.whole.add_(x).sum() + self.part, whole=whole, part=whole[1:]), noise(4))
        )
