"""Paddle Inference at its fastest, with oneDNN and its graph passes. It runs in Paddle's own environment."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import paddle
import paddle.inference
from conversation import main


def make(name: str, folder: Path) -> None:
    paddle.seed(0)
    net = {"resnet50": paddle.vision.models.resnet50, "mobilenet_v2": paddle.vision.models.mobilenet_v2}[name]()
    # Real statistics keep random weights from driving activations into slow denormal numbers.
    for layer in net.sublayers():
        layer._momentum = 0.0
    net(paddle.randn([4, 3, 224, 224]))
    net.eval()
    paddle.jit.save(net, str(folder / "inference"), [paddle.static.InputSpec([None, 3, 224, 224], "float32", "x")])


def load(folder: Path, threads: int, x: np.ndarray) -> Callable[[], np.ndarray]:
    graph = next(path for path in folder.iterdir() if path.suffix in (".pdmodel", ".json"))
    config = paddle.inference.Config(str(graph), str(graph.with_suffix(".pdiparams")))
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    config.delete_pass("self_attention_fuse_pass")  # in 2.6 it crashes a processor without AVX-512
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)

    def run() -> np.ndarray:
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run


main(make, load)
