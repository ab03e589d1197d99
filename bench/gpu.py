"""Times graphmill on a GPU beside eager torch, from host arrays to host arrays, in true float32.

Run it as `python -m bench.gpu [MODEL ...]`. The weights are random, so nothing is downloaded.
"""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers

from bench.engine import print_table
from bench.models.sources import Call, Feed, PublicModel, images, tokens


def _minilm() -> torch.nn.Module:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    return transformers.BertModel(transformers.BertConfig(**sizes))


def _resnet50() -> torch.nn.Module:
    return transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))


def _exported(name: str, make: Callable[[], torch.nn.Module], feeds: dict[str, Feed]) -> PublicModel:
    @functools.cache
    def module() -> torch.nn.Module:
        torch.manual_seed(0)
        return make().eval()

    def write(path: Path) -> None:
        example = {key: torch.from_numpy(array) for key, array in list(feeds.values())[-1].items()}
        sizes = {key: dict.fromkeys(range(2), torch.export.Dim.AUTO) for key in example}
        torch.onnx.export(module(), (), path, kwargs=example, dynamic_shapes=sizes, verbose=False)

    def eager(_: Path) -> Call:
        on_gpu = module().cuda()

        @torch.inference_mode()
        def call(feed: Feed) -> list[np.ndarray]:
            outputs = on_gpu(**{key: torch.from_numpy(array).cuda() for key, array in feed.items()})
            return [output.cpu().numpy() for output in outputs.values()]

        return call

    return PublicModel(name, write, feeds, peer=eager)


MODELS = {
    model.name: model
    for model in (
        _exported("minilm_random", _minilm, {"1x32": tokens(1, 32), "32x128": tokens(32, 128)}),
        _exported("resnet50_random", _resnet50, images("pixel_values", (1, 3, 224, 224), (32, 3, 224, 224))),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"some of {', '.join(MODELS)}; all by default")
    print_table([MODELS[name] for name in parser.parse_args().models or MODELS], "cuda:0", served=True)
