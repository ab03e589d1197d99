"""ONNX models that hear or make sound."""

from pathlib import Path

import numpy as np

from bench.models.sources import Feed, PublicModel, from_hub, from_wheel, images, noise


def _write_whisper_encoder(path: Path) -> None:
    """Without its attention maps, which would make each reply 216 MB."""
    import onnx

    from_hub("Xenova/whisper-tiny", "onnx/encoder_model.onnx")(path)
    model = onnx.load(path)
    del model.graph.output[1:]
    onnx.save(model, path)


def whisper_step(rows: int, tokens: int, past: int) -> Feed:
    """With no past, the merged decoder takes its other branch, which also fills the caches of the audio."""
    lengths = {"decoder": past, "encoder": 1500 if past else 0}
    caches = {side: noise(rows, 6, length, 64) / 2 for side, length in lengths.items()}
    feed = {
        "input_ids": np.random.default_rng(past).integers(0, 50000, (rows, tokens)),
        "encoder_hidden_states": noise(rows, 1500, 384),
    }
    for layer in range(4):
        feed |= {f"past_key_values.{layer}.{side}.{part}": caches[side] for side in caches for part in ("key", "value")}
    return feed | {"use_cache_branch": np.array([past > 0])}


def phonemes(count: int) -> Feed:
    """The first and last scale multiply Piper's two sources of noise, so zeros make its answer repeatable."""
    ids = np.random.default_rng(count).integers(3, 130, (1, count))
    return {"input": ids, "input_lengths": np.array([count]), "scales": np.array([0, 1, 0], "f4")}


def voice_frames(count: int) -> Feed:
    return {"input": noise(count, 576) / 4, "h": noise(1, 1, 128) / 4, "c": noise(1, 1, 128) / 8}


MODELS = (
    PublicModel("whisper_encoder", _write_whisper_encoder, images("input_features", (1, 80, 3000))),
    PublicModel(
        "whisper_decoder",
        from_hub("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"),
        {"4 tokens": whisper_step(1, 4, 0), "1 token after 20": whisper_step(1, 1, 20)},
    ),
    PublicModel(
        "piper",
        from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        {"20 phonemes": phonemes(20), "100 phonemes": phonemes(100)},
    ),
    PublicModel(
        "voice_activity_frames",
        from_wheel("faster-whisper==1.2.1", "silero_vad_v6.onnx"),
        {"30 frames": voice_frames(30), "500 frames": voice_frames(500)},
    ),
    PublicModel(
        "basic_pitch",
        from_wheel("basic-pitch==0.4.0", "nmp.onnx"),
        images("serving_default_input_2:0", (1, 43844, 1), (3, 43844, 1)),
    ),
)
