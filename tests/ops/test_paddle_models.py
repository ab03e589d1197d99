"""Small whole models, exported as users export them, against recorded answers."""

import numpy as np
import pytest

from tests.support.cases import assert_same, check
from tests.support.paddle_rows import Open, rows
from tests.support.tiers import Prepared, ops_of

SHAKEN = """
def shaken(net):
    for name, value in net.state_dict().items():
        if name.endswith(("_mean", "_variance", "bias")):
            value.set_value(np.random.uniform(0.5, 1.0, value.shape).astype("f4") - 0.7 * ("_variance" not in name))
    return net
"""
CLASSIFIER = """
from paddle.vision.models import mobilenetv2, mobilenetv3, resnet
shaken(nn.Sequential(
    nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(3, 2, 1),
    resnet.BottleneckBlock(8, 2), mobilenetv2.InvertedResidual(8, 8, 1, 2),
    mobilenetv3.InvertedResidual(8, 8, 8, 3, 1, True, nn.Hardswish, nn.BatchNorm2D),
    nn.ChannelShuffle(2), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 5),
))
"""
SEGMENTER = """
class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2D(3, 4, 3, 2, 1), nn.GroupNorm(2, 4), nn.PReLU(4))
        self.wide, self.up = nn.Conv2D(4, 4, 3, padding=2, dilation=2), nn.Conv2DTranspose(12, 3, 2, 2)
    def forward(self, x):
        y = self.down(x)
        pooled = F.interpolate(F.adaptive_avg_pool2d(y, 3), paddle.shape(y)[2:], mode="bilinear", align_corners=True)
        joined = self.up(paddle.concat([y, self.wide(y), pooled], 1))
        scores = F.interpolate(joined, paddle.shape(x)[2:], mode="bilinear")
        return F.softmax(scores, 1), paddle.argmax(scores, 1, dtype="int32")
Net()
"""
TRANSLATOR = """
class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(9, 8, padding_idx=0), nn.Embedding(9, 8)
        self.body = nn.Transformer(8, 2, 1, 1, 8, activation="gelu", normalize_before=True)
    def forward(self, ids):
        ones = paddle.ones_like(ids)
        x, length = self.words(ids) + self.places(paddle.cumsum(ones, -1) - ones), paddle.shape(ids)[1]
        padding = paddle.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2])
        y = self.body(x, x, padding, paddle.triu(paddle.full([length, length], -1e9), 1), padding)
        return paddle.matmul(y[:, -1], self.words.weight, transpose_y=True)
Net()
"""
WINDOWED = """
class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.patches, self.norm, self.qkv = nn.Conv2D(3, 4, 2, 2), nn.LayerNorm(4), nn.Linear(4, 12)
        self.token = self.create_parameter([1, 1, 4])
    def forward(self, x):
        x = paddle.roll(self.patches(x).transpose([0, 2, 3, 1]), (-1, -1), (1, 2))
        mask = paddle.zeros([1, 4, 4, 1])
        mask[:, -1:, 1:3, :] = 2
        x = (x + mask).reshape([-1, 2, 2, 2, 2, 4]).transpose([0, 1, 3, 2, 4, 5]).reshape([-1, 4, 4])
        x = paddle.concat([self.token.expand([paddle.shape(x)[0], -1, -1]), x], 1)
        qkv = self.qkv(self.norm(x)).reshape([0, 0, 3, 2, 2]).transpose([2, 0, 3, 1, 4])
        y = F.softmax(qkv[0].matmul(qkv[1].transpose([0, 1, 3, 2])) * 0.7).matmul(qkv[2])
        return y.transpose([0, 2, 1, 3]).flatten(2)[:, 0]
Net()
"""
QUANTIZED = """
from paddle.quantization import QAT, QuantConfig
from paddle.quantization.quanters import FakeQuanterWithAbsMaxObserver
quanter = FakeQuanterWithAbsMaxObserver(moving_rate=0.9)
qat = QAT(QuantConfig(activation=quanter, weight=quanter))
net = qat.quantize(nn.Sequential(nn.Conv2D(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3)))
net(paddle.randn([4, 3, 4, 4]))
qat.convert(net)
"""
CALIBRATED = """
from paddle.fluid.contrib.quantize import QuantizeTranspiler
y = L.fc(L.pool2d(L.conv2d(x, 4, 3, act="relu"), 2, "avg"), 3)
QuantizeTranspiler().training_transpile()
y
"""

CLASSIFIERS = rows(SHAKEN + CLASSIFIER, (-2, 3, -16, -20), exported=True)
CASES = [
    *CLASSIFIERS,
    *rows(SEGMENTER, (-2, 3, -9, -12), exported=True),
    *rows(TRANSLATOR, Open(np.array([[3, 5, 1, 0], [8, 2, 2, 4], [1, 7, 0, 0]]), (0, 1)), exported=True),
    *rows(WINDOWED, (-2, 3, 8, 8), exported=True),
    *rows(QUANTIZED, (-2, 3, 4, 4), on="2", exported=True),
    *rows(CALIBRATED, (-2, 3, 5, 5), on="1"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_paddle(case):
    check(case)


@pytest.mark.parametrize("case", CLASSIFIERS, ids=str)
def test_batch_norm_and_relu_fold_into_convolutions(case, tmp_path):
    model = Prepared(case.model(), tmp_path)
    plan = model.plan(case.feed())
    assert_same(model.run(plan, case.feed())[0], case.oracle())
    assert not {"rsqrt", "relu"} & set(ops_of(plan))
