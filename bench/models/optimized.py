"""Models that ONNX Runtime's own tools have fused or quantized."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.models.everyday import MINILM, RESNET50
from bench.models.sources import Feed, PublicModel, from_hub, images, noise

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import


class QuantizedModel(PublicModel):
    """A last bit decides how a value is rounded, so ONNX Runtime's own answer moves by 4% with its optimization level.

    This check is therefore coarse. `tests/formats/test_optimized_models.py` makes the strict one, node by node.
    """

    def check(self, got: list[np.ndarray], expected: list[np.ndarray]) -> None:
        for ours, theirs in zip(got, expected, strict=True):
            assert ours.shape == theirs.shape
            assert np.linalg.norm(ours - theirs) <= 0.12 * np.linalg.norm(theirs)


def _write_fused_minilm(path: Path) -> None:
    """As Optimum's level O3 does."""
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model

    options = FusionOptions("bert")
    options.enable_gelu_approximation = True
    optimize_model(str(MINILM.path()), "bert", 12, 384, options, opt_level=1).save_model_to_file(str(path))


def _write_int8_resnet50(path: Path) -> None:
    """Calibrated on noise, which is also what it is fed."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    class Samples(CalibrationDataReader):
        feeds = iter([RESNET50.feeds["1x3x224x224"]])

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    # Weights of 7 bits keep ONNX Runtime's sums from saturating on processors without VNNI.
    quantize_static(RESNET50.path(), path, Samples(), per_channel=True, reduce_range=True)


def _write_int4_smollm2(path: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        options = [
            "-m",
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "-p",
            "int4",
            "-e",
            "cpu",
            "-o",
            path.parent,
            "-c",
            cache,
        ]
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True, capture_output=True)


def smollm2_step(length: int, past: int) -> Feed:
    cache = {f"past_key_values.{at}.{kind}": noise(1, 3, past, 64) / 4 for at in range(30) for kind in ("key", "value")}
    ids = np.random.default_rng(length).integers(1000, 20000, (1, length))
    return {"input_ids": ids, "attention_mask": np.ones((1, past + length), "i8")} | cache


MODELS = (
    PublicModel("minilm_fused", _write_fused_minilm, MINILM.feeds),
    QuantizedModel("minilm_int8", from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), MINILM.feeds),
    QuantizedModel("resnet50_int8", _write_int8_resnet50, images("pixel_values", (1, 3, 224, 224))),
    QuantizedModel(
        "smollm2_int4", _write_int4_smollm2, {"32 tokens": smollm2_step(32, 0), "1 token after 32": smollm2_step(1, 32)}
    ),
)
