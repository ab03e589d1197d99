"""Plans for quantized models: which kernels they get, and how they are checked."""

import functools
import math

import numpy as np
import pytest
import torch

from graphmill.engine.agreement import disagreement, fault_in
from graphmill.engine.interpreter import Interpreter
from graphmill.engine.passes import blocked_products
from graphmill.engine.requests import interpret
from graphmill.ops.core.integer_products import has_byte_kernel
from graphmill_client.wire.tensors import from_array, to_array
from tests.support.cases import bind_model, read_onnx
from tests.support.microsoft import codes, scales, small_codes
from tests.support.tiers import Prepared, noise, onnx_text, ops_of, request_of

needs_byte_kernel = pytest.mark.skipif(not has_byte_kernel(), reason="needs a processor with VNNI")


def with_microsoft_ops(text, **weights):
    model = onnx_text(text.replace("ms.", "com.microsoft."), **weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def decoder():
    """One layer as the onnxruntime-genai builder writes it, with a last projection whose rows fill no whole tile."""
    angles = noise(64, 8)
    return with_microsoft_ops(
        """(float[B,S,64] x, int64[B,T] mask, float[B,2,P,16] k, float[B,2,P,16] v)
        => (float[B,S,70] y, float[B,2,T,16] keys, float[B,2,T,16] values) {
            counts = ReduceSum(mask, ones)  last = Sub(counts, one)  rows = Cast<to=6>(last)
            shape = Shape(mask)  length = Gather(shape, one)  total = Cast<to=6>(length)
            qkv = ms.MatMulNBits<K=64, N=128, bits=4, block_size=32>(x, w, s, z)
            a, keys, values = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
                qkv, "", "", k, v, rows, total, cos, sin)
            h = ms.SkipSimplifiedLayerNormalization(a, x, gamma)
            y = ms.MatMulNBits<K=64, N=70, bits=8, block_size=16>(h, w2, s2)
        }""",
        w=codes("u1", 128, 2, 16),
        s=scales(128, 2),
        z=codes("u1", 128, 1),
        gamma=(64,),
        w2=codes("u1", 70, 4, 16),
        s2=scales(70, 4, around=0.002),
        one=1,
        ones=[1],
        cos=np.cos(angles),
        sin=np.sin(angles),
    )


def step(length, past, seed=0):
    cache = {name: noise(1, 2, past, 16, seed=seed + at) for at, name in enumerate("kv")}
    return {"x": noise(1, length, 64, seed=seed), "mask": np.ones((1, past + length), "i8")} | cache


def check_decoding(model, tier):
    prompts, tokens = model.plan(step(7, 0), tier), model.plan(step(1, 7), tier)
    for size in (7, 12, 40):
        model.check(prompts, step(size, 0))
        model.check(tokens, step(1, size))
    return tokens


def test_a_small_model_has_its_weights_expanded_once(tmp_path):
    assert "blocked_linear" not in ops_of(check_decoding(Prepared(decoder(), tmp_path), "optimized"))


@pytest.mark.parametrize("tier", ["optimized", pytest.param("compiled", marks=pytest.mark.slow)])
def test_a_large_model_keeps_its_weights_packed(tier, tmp_path, monkeypatch, device):
    monkeypatch.setattr(blocked_products, "MAX_EXPANDED_BYTES", 0)
    monkeypatch.setattr(blocked_products, "MIN_SLAB", 1)
    model = Prepared(decoder(), tmp_path, device)
    plan = check_decoding(model, tier)
    assert max(each.numel() for each in plan.constants if each.is_floating_point()) < 64 * 64
    model.check(model.plan(step(1, 7), tier, stack=2), step(1, 9), step(1, 9, seed=5))


def fake_quantized(layer, shape, weight, axis, weight_zero):
    """As ONNX Runtime's static quantizer writes a layer. Powers of two as scales make float32 exact too."""
    steps = np.float32(2.0 ** -(np.arange(weight.shape[axis]) % 3 + 8))
    return onnx_text(
        f"""(float[{shape}] x) => (uint8[{",".join("?" * len(shape.split(",")))}] y) {{
            q = QuantizeLinear(x, scale, zero)  a = DequantizeLinear(q, scale, zero)
            w = DequantizeLinear<axis={axis}>(codes, steps, zeros)
            h = {layer}  y = QuantizeLinear(h, scale, zero)
        }}""",
        scale=np.float32(1 / 32),
        zero=np.uint8(131),
        codes=weight,
        steps=steps,
        zeros=np.full(len(steps), weight_zero, weight.dtype),
        b=np.float32(np.arange(len(steps)) / 8),
    )


CONV = "Conv<pads=[1,2,1,2], strides=[2,1], dilations=[1,2]>(a, w, b)"
LAYERS = {
    "product": ("MatMul(a, w)", "B,S,96", codes("i1", 96, 8), 1, 0, (2, 3, 96), (3, 5, 96)),
    "gemm": ("Gemm<transB=1>(a, w, b)", "B,96", codes("u1", 8, 96), 0, 100, (2, 96), (5, 96)),
    "convolution": (CONV, "B,8,H,W", codes("u1", 6, 8, 3, 3), 0, 140, (2, 8, 9, 7), (3, 8, 12, 10)),
}


@needs_byte_kernel
@pytest.mark.parametrize("tier", ["optimized", pytest.param("compiled", marks=pytest.mark.slow)])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_between_quantized_values_multiplies_bytes(layer, tier, tmp_path):
    *description, first, second = LAYERS[layer]
    model = Prepared(fake_quantized(*description), tmp_path)
    plan = model.plan({"x": noise(*first)}, tier)
    assert tier == "compiled" or ops_of(plan).count("_int_mm") == 1
    model.check(plan, {"x": noise(*second) * 2})


@needs_byte_kernel
def test_weights_that_are_not_whole_steps_stay_floats(tmp_path):
    proto = fake_quantized("MatMul(a, other)", *LAYERS["product"][1:5])
    proto.graph.initializer.extend(onnx_text("(float x) => (float x) {}", other=(96, 8)).graph.initializer)
    assert "_int_mm" not in ops_of(Prepared(proto, tmp_path).plan({"x": noise(2, 3, 96)}))


def dynamic_layers(count):
    layers = [f"g{at} = ms.DynamicQuantizeMatMul(h{at}, w, s)  h{at + 1} = Add(h{at}, g{at})" for at in range(count)]
    text = f"(float[B,128] h0) => (float[B,128] h{count}) {{ {' '.join(layers)} }}"
    return with_microsoft_ops(text, w=small_codes(128, 128), s=scales(128, around=0.002))


@needs_byte_kernel
@pytest.mark.parametrize("tier", ["optimized", pytest.param("compiled", marks=pytest.mark.slow)])
def test_each_request_of_a_stack_is_quantized_to_its_own_range(tier, tmp_path):
    model, feeds = Prepared(dynamic_layers(1), tmp_path), [{"h0": noise(5, 128) * each} for each in (0.1, 1, -0.3)]
    plan = model.plan({"h0": noise(2, 128)}, tier, stack=2)
    model.check(plan, *feeds)
    assert torch.int8 in {each.dtype for each in plan.constants}
    assert tier == "compiled" or (ops_of(plan).count("_int_mm"), ops_of(plan).count("sum")) == (1, 0)


def test_the_check_allows_for_close_calls_and_no_more():
    interpreter = Interpreter(bind_model(read_onnx(dynamic_layers(12))))
    x = noise(64, 128)
    again = functools.partial(interpret, interpreter, request_of({"h0": x}), math.inf)
    [expected] = again()
    [rounded_otherwise] = interpret(interpreter, request_of({"h0": x * (1 + noise(64, 128, seed=1) * 2e-6)}), math.inf)
    assert disagreement(rounded_otherwise, expected, 1e-3)
    assert fault_in([rounded_otherwise], [expected], again, 1e-3) is None

    right = to_array(expected)
    for wrong in (right * np.float32(1.15), np.where(right == right.max(), 0, right), np.where(x > 3, np.nan, right)):
        assert "differ from the interpreter's" in fault_in([from_array(expected.name, wrong)], [expected], again, 1e-3)


def test_the_check_allows_nothing_more_to_a_model_that_does_not_quantize():
    interpreter = Interpreter(bind_model(read_onnx(onnx_text("(float[N] x) => (float[N] y) { y = Tanh(x) }"))))
    again = functools.partial(interpret, interpreter, request_of({"x": noise(99)}), math.inf)
    assert fault_in([from_array("y", to_array(again()[0]) * np.float32(1.003))], again(), again, 1e-3)


def test_shapes_are_inferred_past_ops_that_onnx_does_not_know(tmp_path):
    proto = with_microsoft_ops(
        "(float[B,S,8] x) => (float[] y, float[] z) { y = ms.FusedMatMul(x, w)  z = Squeeze(y) }", w=(8, 5)
    )
    assert [each.shape for each in Prepared(proto, tmp_path).signature.outputs] == [(-1, -1, 5), None]
