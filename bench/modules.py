"""The torch modules behind `bench.models.pytorch`: published models, wrapped as their users would export them."""

import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from bench.models.sources import from_wheel


class _Wrapper(nn.Module):
    """Keeps some fields of a Hugging Face model's result."""

    def __init__(self, kind: str, repository: str, *fields: str) -> None:
        super().__init__()
        self.model, self.fields = getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32), fields
        self.model.config.use_cache = False
        self.eval()

    def run(self, **inputs: Any) -> dict[str, Tensor]:
        result = self.model(**inputs)
        return {name: result[name] for name in self.fields}


class _OnImages(_Wrapper):
    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        return self.run(pixel_values=pixel_values)


class _OnText(_Wrapper):
    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
        return self.run(input_ids=input_ids, attention_mask=attention_mask)


class _OnSound(_Wrapper):
    def forward(self, input_values: Tensor) -> dict[str, Tensor]:
        return self.run(input_values=input_values)


class _Transcriber(_Wrapper):
    def forward(self, input_features: Tensor, decoder_input_ids: Tensor) -> dict[str, Tensor]:
        return self.run(input_features=input_features, decoder_input_ids=decoder_input_ids)


class _DecoderStep(_Wrapper):
    """Takes and gives its cache, as [layers, keys and values, batch, heads, positions, features]."""

    def forward(self, input_ids: Tensor, encoded: Tensor, own_cache: Tensor, cross_cache: Tensor) -> dict[str, Tensor]:
        own, cross = (
            transformers.DynamicCache([each.unbind() for each in cache]) for cache in (own_cache, cross_cache)
        )
        past = transformers.EncoderDecoderCache(own, cross)
        result = self.run(decoder_input_ids=input_ids, encoder_outputs=(encoded,), past_key_values=past, use_cache=True)
        return result | {"next_cache": torch.stack([torch.stack([each.keys, each.values]) for each in own.layers])}


class _CachingGpt2(_Wrapper):
    """Keeps its cache in buffers, so a sequence sends only its new tokens."""

    def __init__(self, repository: str, length: int) -> None:
        super().__init__("AutoModelForCausalLM", repository)
        config = self.model.config
        self.register_buffer("cache", torch.zeros(config.n_layer, 2, 1, config.n_head, length, 64))
        self.register_buffer("seen", torch.tensor(0))

    def reset(self) -> None:
        self.seen.zero_()

    def forward(self, input_ids: Tensor) -> dict[str, Tensor]:
        body, places = self.model.transformer, self.seen + torch.arange(input_ids.shape[1])
        x, visible = body.wte(input_ids) + body.wpe(places), torch.arange(self.cache.shape[4]) <= places[:, None]
        for at, block in enumerate(body.h):
            heads = block.attn.c_attn(block.ln_1(x)).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
            self.cache[at].index_copy_(3, places, heads[1:])
            attended = F.scaled_dot_product_attention(heads[0], self.cache[at, 0], self.cache[at, 1], visible)
            x = x + block.attn.c_proj(attended.transpose(1, 2).flatten(2))
            x = x + block.mlp(block.ln_2(x))
        self.seen += input_ids.shape[1]
        return {"logits": self.model.lm_head(body.ln_f(x[:, -1]))}


class _VoiceActivity(nn.Module):
    """Silero's detector for 16 kHz, with its LSTM state and the end of the last chunk in buffers."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.stft_conv = nn.Conv1d(1, 258, 256, stride=128, bias=False)
        for at, (inputs, outputs, stride) in enumerate([(129, 128, 1), (128, 64, 2), (64, 64, 2), (64, 128, 1)], 1):
            self.add_module(f"conv{at}", nn.Conv1d(inputs, outputs, 3, stride, padding=1))
        self.lstm_cell, self.final_conv = nn.LSTMCell(128, 128), nn.Conv1d(128, 1, 1)
        self.load_state_dict(weights)
        self.register_buffer("state", torch.zeros(2, 1, 128))
        self.register_buffer("context", torch.zeros(1, 64))

    def reset(self) -> None:
        self.state.zero_()
        self.context.zero_()

    def forward(self, audio: Tensor) -> dict[str, Tensor]:
        samples = torch.cat([self.context, audio], 1)
        x = torch.hypot(*self.stft_conv(F.pad(samples[:, None], (0, 64), mode="reflect")).chunk(2, 1))
        for conv in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = conv(x).relu_()
        self.state[0], self.state[1] = self.lstm_cell(x[:, :, 0], self.state.unbind())
        self.context.copy_(audio[:, -64:])
        return {"speech": self.final_conv(self.state[0, :, :, None].relu()).sigmoid()[:, 0]}


class _Forest(nn.Module):
    """A scikit-learn forest, with all rows going down all trees a level at a time."""

    def __init__(self, trees: list[Any]) -> None:
        super().__init__()
        self.depth = max(tree.max_depth for tree in trees)
        self.register_buffer("roots", torch.tensor([0, *(tree.node_count for tree in trees[:-1])]).cumsum(0))
        for name in ("feature", "threshold", "value"):
            self.register_buffer(name, torch.cat([torch.tensor(getattr(tree, name)) for tree in trees]))
        children = []
        for root, tree in zip(self.roots, trees, strict=True):
            pairs = torch.stack([torch.tensor(tree.children_left), torch.tensor(tree.children_right)], 1)
            children.append(root + torch.where(pairs < 0, torch.arange(tree.node_count)[:, None], pairs))
        self.register_buffer("children_of", torch.cat(children))

    def forward(self, rows: Tensor) -> dict[str, Tensor]:
        nodes = self.roots.expand(rows.shape[0], -1)
        for _ in range(self.depth):
            goes_right = rows.gather(1, self.feature[nodes].clamp(min=0)) > self.threshold[nodes]
            nodes = self.children_of[nodes, goes_right.long()]
        probabilities = self.value[nodes, 0].mean(1).float()
        return {"label": probabilities.argmax(1), "probabilities": probabilities}


class _Detector(_Wrapper):
    """Keeps the boxes that pass a threshold and suppression, and cuts them out. The image decides how many."""

    def forward(self, pixel_values: Tensor) -> dict[str, Tensor]:
        from torchvision import ops

        found = self.run(pixel_values=pixel_values)
        scores, labels = found["logits"][0].softmax(1)[:, :-1].max(1)
        likely = scores > scores.mean()
        boxes = ops.box_convert(found["pred_boxes"][0], "cxcywh", "xyxy")[likely] * pixel_values.shape[2]
        kept = ops.nms(boxes, scores[likely], 0.5)
        crops = ops.roi_align(pixel_values, F.pad(boxes[kept], (1, 0)), 4)
        return {"boxes": boxes[kept], "labels": labels[likely][kept], "crops": crops.mean((2, 3))}


def resnet50() -> nn.Module:
    return _OnImages("AutoModelForImageClassification", "microsoft/resnet-50", "logits")


def dinov2() -> nn.Module:
    return _OnImages("AutoModel", "facebook/dinov2-small", "pooler_output")


def detr() -> nn.Module:
    return _OnImages("AutoModelForObjectDetection", "facebook/detr-resnet-50", "logits", "pred_boxes")


def detr_boxes() -> nn.Module:
    return _Detector("AutoModelForObjectDetection", "facebook/detr-resnet-50", "logits", "pred_boxes")


def resnet18_int8() -> nn.Module:
    """Weights and activations, by PT2E."""
    import timm
    from torchao.quantization.pt2e import quantize_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    class Classifier(nn.Sequential):
        def forward(self, pixel_values: Tensor) -> Tensor:
            return super().forward(pixel_values)

    model, example = (
        Classifier(timm.create_model("resnet18.a1_in1k", pretrained=True)).eval(),
        torch.randn(2, 3, 224, 224),
    )
    traced = torch.export.export(model, (example,), dynamic_shapes=[{0: torch.export.Dim.AUTO}]).module(
        check_guards=False
    )
    quantizer = x86.X86InductorQuantizer().set_global(x86.get_default_x86_inductor_quantization_config())
    observed = quantize_pt2e.prepare_pt2e(traced, quantizer)
    observed(example)
    return quantize_pt2e.convert_pt2e(observed)


def minilm_int4() -> nn.Module:
    """Weights alone, in groups of 32, by torchao."""
    from torchao import quantization

    model = _OnText("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", "last_hidden_state")
    quantization.quantize_(model, quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32)))
    return model


def distilbert() -> nn.Module:
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return _OnText("AutoModelForSequenceClassification", repository, "logits")


def smollm2() -> nn.Module:
    return _OnText("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct", "logits")


def distilgpt2_cached() -> nn.Module:
    return _CachingGpt2("distilbert/distilgpt2", 128)


def t5_step() -> nn.Module:
    return _DecoderStep("AutoModelForSeq2SeqLM", "google-t5/t5-small", "logits")


def whisper_tiny() -> nn.Module:
    return _Transcriber("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny", "logits")


def wav2vec2() -> nn.Module:
    return _OnSound("AutoModelForCTC", "facebook/wav2vec2-base-960h", "logits")


def hifigan() -> nn.Module:
    """SpeechT5's vocoder, with random weights."""
    return transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(initializer_range=0.03)).eval()


def voice_activity() -> nn.Module:
    with tempfile.TemporaryDirectory() as folder:
        from_wheel("silero-vad==6.3", "16k.safetensors")(path := Path(folder, "weights"))
        return _VoiceActivity(safetensors.torch.load(path.read_bytes()))


def forest() -> nn.Module:
    from sklearn import datasets, ensemble, preprocessing

    rows, labels = datasets.load_breast_cancer(return_X_y=True)
    model = ensemble.RandomForestClassifier(100, max_depth=8, random_state=0).fit(preprocessing.scale(rows), labels)
    return _Forest([each.tree_ for each in model.estimators_])
