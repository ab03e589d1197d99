"""Models that are served as .pt2 files. The peer of each is the module that was exported, in eager torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.models.sources import Call, Feed, PublicModel, images, noise, tokens
from graphmill.hardware import cpu_quota


def _module(builder: str) -> Any:
    """Seeded, so that the export and the peer get the same weights where none are published."""
    import torch

    from bench import modules

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return getattr(modules, builder)()


def _exported(
    name: str,
    feeds: dict[str, Feed],
    example: Feed,
    open_axes: dict[str, tuple[int, ...]],
    *,
    decomposed: bool = False,
    precision: float = 1e-4,
) -> PublicModel:
    """`name` is also that of the function in `bench.modules` that builds it."""

    def write(path: Path) -> None:
        import torch

        sizes = {key: dict.fromkeys(open_axes.get(key, ()), torch.export.Dim.AUTO) for key in example}
        program = torch.export.export(
            _module(name), tuple(map(torch.tensor, example.values())), dynamic_shapes=tuple(sizes.values())
        )
        torch.export.save(program.run_decompositions() if decomposed else program, path)

    def peer(_: Path) -> Call:
        import torch

        torch.set_num_threads(cpu_quota())
        module = _module(name)
        reset: Callable[[], None] = getattr(module, "reset", lambda: None)

        @torch.inference_mode()
        def call(feed: Feed) -> list[np.ndarray]:
            reset()  # a request outside a sequence starts from the saved state
            results = module(*(torch.from_numpy(feed[key]) for key in example))
            return [each.numpy() for each in torch.utils._pytree.tree_leaves(results)]

        return call

    return PublicModel(f"{name}_pt2", write, feeds, "model.pt2", peer, precision)


def _text(rows: int, length: int) -> Feed:
    return {name: array for name, array in tokens(rows, length).items() if name != "token_type_ids"}


def _ids(length: int) -> np.ndarray:
    return tokens(1, length)["input_ids"]


def _step(past: int, source: int) -> Feed:
    caches = {"own_cache": noise(6, 2, 1, 8, past, 64), "cross_cache": noise(6, 2, 1, 8, source, 64)}
    return {"input_ids": _ids(1), "encoded": noise(1, source, 512), **caches}


def _pictures(name: str, *shapes: tuple[int, ...], axes: tuple[int, ...] = (0,), **options: Any) -> PublicModel:
    example = {"pixel_values": noise(2 if 0 in axes else 1, *shapes[0][1:])}
    return _exported(name, images("pixel_values", *shapes), example, {"pixel_values": axes}, **options)


_BOTH_AXES = dict.fromkeys(("input_ids", "attention_mask"), (0, 1))
_SPEECH = {"input_features": noise(1, 80, 3000) / 2, "decoder_input_ids": _ids(8)}
_CHUNK = {"audio": noise(1, 512) / 4}

MODELS = (
    _pictures("resnet50", (1, 3, 224, 224), (4, 3, 224, 224)),
    _pictures("dinov2", (1, 3, 224, 224), (1, 3, 168, 280), axes=(0, 2, 3), decomposed=True),
    _pictures("detr", (1, 3, 320, 320)),
    _pictures("detr_boxes", (1, 3, 320, 320), axes=()),
    # A value near a rounding boundary may fall to either side, and each layer passes that on.
    _pictures("resnet18_int8", (1, 3, 224, 224), precision=5e-2),
    _exported("minilm_int4", {"1x32": _text(1, 32)}, _text(2, 16), _BOTH_AXES, decomposed=True),
    _exported("distilbert", {"1x32": _text(1, 32), "8x64": _text(8, 64)}, _text(2, 16), _BOTH_AXES),
    _exported("smollm2", {"1x32": _text(1, 32)}, _text(2, 16), _BOTH_AXES),
    _exported("distilgpt2_cached", {"1x8": {"input_ids": _ids(8)}}, {"input_ids": _ids(4)}, {"input_ids": (1,)}),
    _exported(
        "t5_step", {"20 of 40": _step(20, 40)}, _step(3, 7), {"encoded": (1,), "own_cache": (4,), "cross_cache": (4,)}
    ),
    _exported("whisper_tiny", {"30 s": _SPEECH}, _SPEECH, {"decoder_input_ids": (1,)}),
    _exported(
        "wav2vec2", images("input_values", (1, 32000)), {"input_values": noise(2, 16000)}, {"input_values": (0, 1)}
    ),
    _exported(
        "hifigan", images("spectrogram", (1, 40, 80)), {"spectrogram": noise(2, 20, 80)}, {"spectrogram": (0, 1)}
    ),
    _exported("voice_activity", {"1x512": _CHUNK}, _CHUNK, {}),
    _exported("forest", images("rows", (1, 30), (256, 30)), {"rows": noise(4, 30)}, {"rows": (0,)}),
)
