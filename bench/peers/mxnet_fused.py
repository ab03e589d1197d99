"""MXNet at its fastest, with MKLDNN's fusion and static memory. It runs in MXNet's own environment."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import mxnet as mx
import numpy as np
from conversation import main


def make(name: str, folder: Path) -> None:
    mx.random.seed(0)
    net = mx.gluon.model_zoo.vision.get_model({"resnet50": "resnet50_v1", "mobilenet_v2": "mobilenetv2_1.0"}[name])
    net.initialize(mx.init.Xavier())
    # Real statistics keep random weights from driving activations into slow denormal numbers.
    net.apply(lambda block: isinstance(block, mx.gluon.nn.BatchNorm) and block._kwargs.update(momentum=0))
    net.hybridize()
    with mx.autograd.record():
        y = net(mx.nd.random.normal(shape=(4, 3, 224, 224)))
    y.backward()
    net.export(str(folder / "net"))


def load(folder: Path, threads: int, x: np.ndarray) -> Callable[[], np.ndarray]:
    symbol, arguments, states = mx.model.load_checkpoint(str(folder / "net"), 0)
    executor = symbol.get_backend_symbol("MKLDNN").simple_bind(mx.cpu(), grad_req="null", data=x.shape)
    executor.copy_params_from(arguments, states)
    return lambda: executor.forward(data=x)[0].asnumpy()


main(make, load)
