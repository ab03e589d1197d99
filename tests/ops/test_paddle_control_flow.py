"""Paddle's branches, loops and tensor arrays, and small whole models that are built of them and of LoD."""

import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, check, interpret, numpy
from tests.support.paddle_rows import Lod, Open, rows

COUNTERS = "zero, one, two = (paddle.full([1], each, 'int64') for each in range(3))\nT = paddle.tensor\n"
ARRAY = COUNTERS + "a = T.array_write(x, zero)\nT.array_write(y, one, a)\n"
FLUID_ARRAY = "a = L.array_write(x, L.fill_constant([1], 'int64', 0))\nL.array_write(y, L.array_length(a), a)\n"
SWITCH = """
out = L.fill_constant([2], 'float32', 7.0)
with L.Switch() as switch:
    with switch.case(L.reduce_sum(x) > 100):
        L.assign(x, out)
    with switch.case(L.reduce_sum(x) < {}):
        L.assign(x * 2, out)
out
"""
IF_ELSE = """
branches = L.IfElse(y)
with branches.true_block():
    branches.output(branches.input(x) * 2)
with branches.false_block():
    branches.output(L.tanh(branches.input(x)))
branches()
"""
NESTED_LOOPS = """
def outer(i, total):
    inner = paddle.static.nn.while_loop(lambda j, t: j < i, lambda j, t: [j + 1, t * 0.5 + x], [i * 0, total])
    return [i + 1, paddle.static.nn.cond(i % 2 == 0, lambda: inner[1], lambda: inner[1] - total)]
paddle.static.nn.while_loop(lambda i, _: i < y, outer, [paddle.zeros([1], 'int64'), x * 1])
"""
SWAPPING = """
def f(x, n):
    a, b, i = x, x * 2, paddle.zeros([1], 'int64')
    while i < n:
        a, b, i = b, a + b, i + 1
    return a, b
f
"""
LISTS = """
def f(x, n):
    kept, i = [x], paddle.zeros([1], 'int64')
    while i < n:
        kept.append(kept[-1] * 2)
        i += 1
    last = kept.pop()
    return paddle.concat(kept), last, kept[1]
f
"""
ASSERTING = """
def checked():
    paddle.static.nn.control_flow.Assert(x.sum() < 100, [x])
    return x * 2
paddle.static.nn.cond(x.sum() < 1000, checked, lambda: x * 3)
"""
DYNAMIC_RNN = """
rnn = L.DynamicRNN()
with rnn.block():
    step, context = rnn.step_input(x), L.sequence_pool(rnn.static_input(z), 'sum')
    before = rnn.memory(init=y, need_reorder=True)
    after = L.tanh({} + before + context)
    rnn.update_memory(before, after)
    rnn.output(after)
rnn()
"""
STATIC_RNN = """
rnn = L.StaticRNN()
with rnn.step():
    step, before = rnn.step_input(x), rnn.memory(init=y)
    after = L.tanh(L.matmul(before, weight(2, 2)) + step)
    rnn.update_memory(before, after)
    rnn.step_output(after)
rnn()
"""
TRANSLATOR = """
words, beams = 7, 3
table = fluid.ParamAttr('table', fluid.initializer.Normal())
def projected(x, size):
    return L.mul(x, weight(x.shape[1], size))
def embedded(ids):
    return L.embedding(ids, [words, 4], param_attr=table)
context = L.sequence_last_step(L.dynamic_gru(projected(embedded(x), 12), 4))
step, most = L.zeros([1], 'int64'), L.fill_constant([1], 'int64', 6)
states, ids, scores = (L.array_write(each, step) for each in (context, y, z))
going = L.less_than(step, most)
with L.While(going).block():
    last_ids, last_scores = L.array_read(ids, step), L.array_read(scores, step)
    state = L.sequence_expand(L.array_read(states, step), last_scores)
    state = L.tanh(projected(state, 4) + projected(embedded(last_ids), 4))
    best, best_ids = L.topk(L.softmax(projected(L.lod_reset(state, last_scores), words)), beams)
    totals = L.elementwise_add(L.log(best), L.reshape(last_scores, [-1]), axis=0)
    chosen, chosen_scores = L.beam_search(last_ids, last_scores, best_ids, totals, beams, end_id={})
    L.increment(step)
    for value, array in (state, states), (chosen, ids), (chosen_scores, scores):
        L.array_write(value, step, array)
    L.logical_and(L.less_than(step, most), L.logical_not(L.is_empty(chosen)), out=going)
L.beam_search_decode(ids, scores, beams, end_id={})
"""
DECODER = """
class Decoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.cell, self.table, self.head = nn.GRUCell(4, 4), nn.Embedding(7, 4), nn.Linear(4, 7)
        self.search = nn.BeamSearchDecoder(self.cell, 0, 1, 3, embedding_fn=self.table, output_fn=self.head)
    def forward(self, x):
        return nn.dynamic_decode(self.search, inits=x, max_step_num=4)[0]
Decoder()
"""
CRNN = """
features = L.pool2d(L.batch_norm(L.conv2d(x, 4, 3, padding=1), act='relu', is_test=True), 2, 'max', 2)
columns = L.im2sequence(features, [features.shape[2], 1])
both = [L.dynamic_gru(L.fc(columns, 12), 4, is_reverse=each, candidate_activation='relu') for each in (False, True)]
L.ctc_greedy_decoder(L.mul(L.concat(both, 1), weight(8, 6)), blank=5)
"""
SSD = """
first = L.conv2d(x, 4, 3, 4, 1, act='relu')
second = L.conv2d(first, 4, 3, 2, 1, act='relu')
places, classes, priors, variances = L.multi_box_head(
    [first, second], x, 16, 3, [[2.0], [2.0, 3.0]], min_sizes=[4.0, 8.0], max_sizes=[8.0, 14.0], flip=True)
L.detection_output(places, classes, priors, variances, keep_top_k=10, score_threshold=0.3)
"""
FLUID_RCNN = """
maps = [L.conv2d(x, 4, 3, stride, 1, act='tanh') for stride in (4, 8)]
found = []
for each, stride in zip(maps, (4.0, 8.0)):
    anchors = L.anchor_generator(each, [2 * stride], [0.5, 2.0], stride=[stride, stride])
    found.append(L.generate_proposals(L.conv2d(each, 2, 1, act='sigmoid'), L.conv2d(each, 8, 1), y, *anchors, 20, 6))
regions = L.collect_fpn_proposals([each[0] for each in found], [each[1] for each in found], 2, 3, 16)
levels, back = L.distribute_fpn_proposals(regions, 2, 3, 3, 11)
pooled = [L.roi_align(each, own, 2, 2, scale, 2) for each, own, scale in zip(maps, levels, (0.25, 0.125))]
pooled = L.lod_reset(L.gather(L.concat(pooled), back), regions)
boxes = regions / L.sequence_expand(L.slice(y, [1], [2], [3]), regions)
deltas = L.reshape(L.fc(pooled, 12), [-1, 3, 4])
boxes = L.box_coder(boxes, [0.1, 0.1, 0.2, 0.2], deltas, 'decode_center_size', False, axis=1)
L.multiclass_nms(L.box_clip(boxes, y), L.softmax(L.fc(pooled, 3)), 0.2, -1, 6, 0.5, False)
"""
RCNN = """
V = paddle.vision.ops
maps = [paddle.tanh(F.conv2d(x, weight(4, 3, 3, 3) / 4, None, stride, 1)) for stride in (4, 8)]
anchors = np.random.rand(8, 8, 1, 2).repeat(2, 2).reshape(8, 8, 1, 4) * 20 + [0, 0, 9, 9]
anchors = weight(anchors.astype('f4'))
chances, deltas = F.sigmoid(F.conv2d(maps[0], weight(1, 4, 1, 1))), F.conv2d(maps[0], weight(4, 4, 1, 1)) / 4
regions, _, counts = V.generate_proposals(
    chances, deltas, y, anchors, paddle.ones_like(anchors), 30, 8, return_rois_num=True)
levels, back, by_level = V.distribute_fpn_proposals(regions, 2, 3, 3, 9, rois_num=counts)
pooled = [V.roi_align(*each, 2, scale) for *each, scale in zip(maps, levels, by_level, (0.25, 0.125))]
pooled = paddle.gather(paddle.concat(pooled), back).flatten(1)
deltas = (pooled @ weight(16, 12)).reshape([-1, 3, 4])
boxes = V.box_coder(regions, [0.1, 0.1, 0.2, 0.2], deltas, 'decode_center_size', axis=1)
boxes, F.softmax(pooled @ weight(16, 3)), counts
"""
YOLOE = """
class Head(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 4, 3, 4, 1), nn.BatchNorm2D(4), nn.Swish())
        self.classes, self.sides = nn.Conv2D(4, 3, 1), nn.Conv2D(4, 20, 1)
    def forward(self, image, scale):
        features = self.stem(image)
        height, width = paddle.shape(features)[2], paddle.shape(features)[3]
        rows, columns = paddle.meshgrid(paddle.arange(height).cast('float32'), paddle.arange(width).cast('float32'))
        points = paddle.stack([columns, rows], -1).reshape([-1, 2]) + 0.5
        sides = F.softmax(self.sides(features).reshape([0, 4, 5, -1]).transpose([0, 3, 1, 2]))
        before, after = paddle.split((sides * paddle.arange(5).cast('float32')).sum(-1), 2, -1)
        boxes = paddle.concat([points - before, points + after], -1) * 4 / scale.unsqueeze(1).tile([1, 1, 2])
        scores = F.sigmoid(self.classes(features)).flatten(2)
        return paddle.vision.ops.matrix_nms(boxes, scores, 0.3, 0.2, 20, 8, background_label=-1)[:2]
Head()
"""

LOD, ROWS, THREE = [[0, 2, 6, 7]], np.array([[True], [False], [True]]), np.array([3])
STARTS = [[0, 1, 2, 3], [0, 1, 2, 3]]
SOURCES = (
    Lod(np.array([[3], [1], [4], [6], [5], [2], [6]]), LOD),
    Lod(np.zeros((3, 1), "i8"), STARTS),
    Lod((3, 1), STARTS),
)
INFO = np.array([[32, 32, 1.0], [28, 30, 2.0]], "f4")

CASES = [
    # Paddle 3 makes these two only when it translates an older file.
    Case("pd_op.select_input", [np.array([1], "i4"), (2,), (3,)], oracle=numpy(lambda _, __, second: second)),
    Case("pd_op.select_output", [np.array([0], "i4"), (2,)], oracle=numpy(lambda _, x: x)),
    *rows(
        FLUID_ARRAY + "L.tensor_array_to_tensor(a, 1), L.array_read(a, L.array_length(a) - 1)", (2, 3), (2, 1), on="1"
    ),
    *rows(FLUID_ARRAY + "L.tensor_array_to_tensor(a, 1, use_stack=True)", (2, 3), (2, 3), on="1"),
    *rows(ARRAY + "T.array_read(a, one), T.array_length(a), paddle.concat(a, 1), paddle.stack(a)", (2, 3), (2, 3)),
    *rows(ARRAY + "T.array_write(x * 2, zero, a)\nT.manipulation.tensor_array_to_tensor(a, 0)[0]", (2, 3), (2, 3)),
    *rows(
        ARRAY + "T.array_write(x * 2, two, a)\nC.slice_array_dense(a, [1]), paddle.concat(C.slice_array(a, [1], [3]))",
        (2,),
        (2,),
        on="3",
    ),
    *rows(ARRAY + "paddle.concat(C.create_array_like(a, 0.0)) + 1", (2,), (2,), on="3"),
    *rows(SWITCH.format(100), (2,), on="1"),
    *rows(SWITCH.format(-100), (2,), on="1"),
    *rows("L.cond(L.reduce_sum(x) < 100, lambda: (x * 2, y), lambda: (y, x))", (2,), (2,), on="1"),
    *rows("paddle.static.nn.switch_case(y, [lambda: x, lambda: x * 2, lambda: x * 3])", (2,), np.array([1], "i4")),
    *rows(
        "L.control_flow.select_output(x, [L.create_tensor('float32') for _ in 'ab'], y)[1]",
        (2,),
        np.array([1], "i4"),
        on="1",
    ),
    *rows(IF_ELSE, (-3, 2), Open(ROWS), on="1"),
    *rows(IF_ELSE, (-3, 2), Open(ROWS | True), on="1"),
    *rows("L.control_flow.split_lod_tensor(x, y)", Lod((7, 2), LOD), ROWS, on="1"),
    *rows(NESTED_LOOPS, (2,), np.array([4])),
    *rows(SWAPPING, (2,), THREE, on="23o", exported=True),
    *rows(LISTS, (2,), THREE, on="3", exported=True),
    *rows(ASSERTING, (2,), on="3"),  # earlier releases save no assertions
    *rows(DYNAMIC_RNN.format("step"), Lod((7, 2), LOD), (-3, 2), Lod((5, 2), [[0, 1, 3, 5]]), on="1"),
    *rows(
        DYNAMIC_RNN.format("L.sequence_pool(step, 'max')"),
        *(Lod((7, 2), [[0, 1, 3], *LOD]), (-2, 2), Lod((5, 2), [[0, 2, 5]])),
        on="1",
    ),
    *rows(STATIC_RNN, (4, 3, 2), (3, 2), on="1"),
    *(row for end in (1, 2, 5) for row in rows(TRANSLATOR.format(end, end), *SOURCES, on="1")),
    *rows(DECODER, (-2, 4), on="2", exported=True),
    *rows(CRNN, (-2, 1, 8, 24), on="1"),
    *rows(SSD, (-2, 3, 16, 16), on="1"),
    *rows(FLUID_RCNN, (-2, 3, 32, 32), Open(INFO), on="1"),
    *rows(RCNN, (-2, 3, 32, 32), Open(INFO[:, :2])),
    *rows(YOLOE, (-2, 3, -16, -20), Open(INFO[:, :2] / 20), exported=True),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("case", [case for case in CASES if getattr(case, "code", "") == ASSERTING], ids=str)
def test_an_assertion_that_nothing_reads_still_fails_the_request(case):
    with pytest.raises(InvalidRequest, match="the model's assertion"):
        interpret(case.model(), {"in0": np.full(2, 60, "f4")})
