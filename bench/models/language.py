"""ONNX models of text, from both of torch's exporters and from tf2onnx."""

from pathlib import Path

import numpy as np

from bench.models.sources import Feed, PublicModel, from_hub, from_wheel, noise, tokens

GPT2_CACHES = [f"{part}_{layer}" for layer in range(6) for part in ("key", "value")]


def gpt2_step(rows: int, length: int, past: int) -> Feed:
    feed = {"input_ids": tokens(rows, length)["input_ids"], "attention_mask": np.ones((rows, past + length), np.int64)}
    return feed | dict.fromkeys(GPT2_CACHES, noise(rows, 12, past, 64) / 2)


def _write_gpt2(path: Path) -> None:
    import torch
    import transformers

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
            cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
            logits = self.model(ids, past_key_values=cache, attention_mask=mask, logits_to_keep=1).logits
            return [logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))]

    feed, free = gpt2_step(2, 3, 5), torch.export.Dim.AUTO
    ids, mask, *past = map(torch.tensor, feed.values())
    sizes = [{0: free, 1: free}, {0: free, 1: free}, [{0: free, 2: free}] * len(past)]
    torch.onnx.export(
        Step().eval(), (ids, mask, past), path, input_names=list(feed), dynamic_shapes=sizes, verbose=False
    )


def t5_pair(rows: int, source: int, target: int) -> Feed:
    feed = tokens(rows, source)
    del feed["token_type_ids"]
    return feed | {"decoder_input_ids": tokens(rows, target)["input_ids"]}


def _write_t5(path: Path) -> None:
    """By the older exporter, which traces to TorchScript."""
    import torch
    import transformers

    class Scores(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
            return self.model(ids, mask, target, use_cache=False).logits

    feed = t5_pair(2, 7, 5)
    axes = {name: {0: "rows", 1: f"{name}_length"} for name in feed}
    example = tuple(map(torch.tensor, feed.values()))
    torch.onnx.export(Scores().eval(), example, path, input_names=list(feed), dynamic_axes=axes, dynamo=False)


def _write_half_minilm(path: Path) -> None:
    """As published `model_fp16.onnx` files are made: float16 inside, float32 at the outputs."""
    import onnx

    from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")(path)
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), path)


def file_bytes(rows: int) -> Feed:
    return {"bytes": np.random.default_rng(rows).integers(32, 127, (rows, 2048), np.int32)}


MODELS = (
    PublicModel("gpt2", _write_gpt2, {"32 tokens": gpt2_step(1, 32, 0), "1 token after 32": gpt2_step(1, 1, 32)}),
    PublicModel("t5", _write_t5, {"1x24 to 8": t5_pair(1, 24, 8), "3x50 to 20": t5_pair(3, 50, 20)}),
    PublicModel("minilm_fp16", _write_half_minilm, {"1x32": tokens(1, 32), "8x128": tokens(8, 128)}, precision=4e-3),
    PublicModel(
        "magika", from_wheel("magika==1.0.3", "model.onnx"), {"1 file": file_bytes(1), "8 files": file_bytes(8)}
    ),
)
