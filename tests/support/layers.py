"""Oracles for layers, and seeded random nodes for those with many attributes, within what ONNX Runtime gets right."""

import dataclasses

import numpy as np
import pytest

from graphmill.program.errors import GraphmillError
from tests.support.cases import Case, Const, interpret, onnx_runtime


def twin(op, attrs=None, inputs=lambda *arrays: arrays, opset=21):
    """An oracle for a core op: ONNX Runtime on the ONNX node that means the same."""

    def oracle(case):
        return onnx_runtime(Case(f"onnx.{op}", list(inputs(*case.arrays())), attrs or {}, opset, case.outputs))

    return oracle


def in_float32(case):
    """An oracle for the float types that ONNX Runtime lacks."""
    dtype = case.arrays()[0].dtype
    inputs = [each.astype("f4") if getattr(each, "dtype", None) == dtype else each for each in case.inputs]
    return [each.astype(dtype) for each in onnx_runtime(dataclasses.replace(case, inputs=inputs))]


def values(dtype, *shape):
    """Noise that every float type holds exactly, and that is whole and positive for the other types."""
    eighths = np.random.default_rng(shape).integers(-12, 13, shape)
    return (eighths / 8 if "float" in np.dtype(dtype).name else (eighths + 12) * 5).astype(dtype)


def assert_refused(case, message):
    with pytest.raises(GraphmillError, match=message):
        interpret(case.model(), case.feed())


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def rarely(random, value):
    return value if random.random() < 0.25 else None


def integers(random, low, high, count):
    return random.integers(low, high + 1, count).tolist()


def noise(random, *shape, scale=1.0):
    return random.standard_normal(shape, "f4") * np.float32(scale)


def bytes_of(random, dtype, *shape):
    return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape), dtype)


def sliding(random, *, pooling=False):
    """Spatial sizes and the attributes of a window that fits them."""
    rank = pick(random, 1, 2, 2, 3)
    kernel, strides = integers(random, 1, 4, rank), integers(random, 1, 3, rank)
    attrs = {"kernel_shape": kernel, "strides": strides}
    if auto_pad := pick(random, None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"):
        if pooling:  # ONNX Runtime shifts the windows where the padding would be negative
            attrs["strides"] = np.minimum(strides, kernel).tolist()
        return [size + int(random.integers(6)) for size in kernel], attrs | {"auto_pad": auto_pad}
    dilations = pick(random, [1] * rank, integers(random, 1, 2, rank))
    pads = [int(random.integers(size if pooling else 4)) for size in kernel * 2]
    sizes = [size * dilation + int(random.integers(6)) for size, dilation in zip(kernel, dilations, strict=True)]
    return sizes, attrs | {"dilations": dilations, "pads": pick(random, pads, pads[:rank] * 2)}


def conv(random):
    (sizes, attrs), group = sliding(random), pick(random, 1, 1, 2, 3)
    weight = noise(random, 2 * group, 2, *attrs["kernel_shape"], scale=0.2)
    inputs = [(2, 2 * group, *sizes), weight, pick(random, None, (2 * group,))]
    return Case("onnx.Conv", inputs, attrs | {"group": group})


def conv_transpose(random):
    (sizes, attrs), group = sliding(random), pick(random, 1, 1, 2)
    sizes = [size + 6 for size in sizes]
    attrs["output_padding"] = [int(random.integers(stride)) for stride in attrs["strides"]]
    if "auto_pad" in attrs:  # ONNX Runtime never grows the result to size * stride
        attrs["strides"] = np.minimum(attrs["strides"], attrs["kernel_shape"]).tolist()
        attrs["output_padding"] = [int(random.integers(stride)) for stride in attrs["strides"]]
    if random.random() < 0.3:
        rows = zip(sizes, attrs["strides"], strict=True)
        attrs["output_shape"] = [(size - 1) * stride + int(random.integers(-2, stride + 1)) for size, stride in rows]
    weight = noise(random, 2 * group, 2, *attrs["kernel_shape"], scale=0.2)
    inputs = [(1, 2 * group, *sizes), weight, pick(random, None, (2 * group,))]
    return Case("onnx.ConvTranspose", inputs, attrs | {"group": group})


def pool(random):
    sizes, attrs = sliding(random, pooling=True)
    op, more, outputs = pick(
        random,
        ("MaxPool", {}, 1),
        ("MaxPool", {"storage_order": pick(random, 0, 1)}, 2),
        ("AveragePool", {"count_include_pad": 0}, 1),
        ("AveragePool", {"count_include_pad": 1, "dilations": [1] * len(sizes)}, 1),
        ("LpPool", {"p": pick(random, 1, 2, 3)}, 1),
    )
    return Case(f"onnx.{op}", [(2, 3, *sizes)], attrs | more | {"ceil_mode": pick(random, 0, 1)}, outputs=outputs)


def recurrent(random):
    op, gates, usual, states = pick(random, ("LSTM", 4, 3, 2), ("GRU", 3, 2, 1), ("RNN", 1, 1, 1))
    direction = pick(random, "forward", "reverse", "bidirectional")
    ways, (steps, batch, features, size) = 1 + (direction == "bidirectional"), integers(random, 1, 5, 4)
    attrs = {"direction": direction, "hidden_size": size}
    attrs["clip"] = rarely(random, 0.6)
    names = [pick(random, "Relu", "Tanh", "Sigmoid", "Softsign", "Softplus") for _ in range(usual * ways)]
    attrs["activations"] = rarely(random, names)
    if op != "RNN":
        attrs |= {"input_forget": rarely(random, 1)} if op == "LSTM" else {"linear_before_reset": pick(random, 0, 1)}
    inputs = [
        (steps, batch, features),
        noise(random, ways, gates * size, features, scale=0.3),
        noise(random, ways, gates * size, size, scale=0.2),
        pick(random, None, noise(random, ways, 2 * gates * size, scale=0.3)),
        rarely(random, np.int32(integers(random, 0, steps, batch))),
        *(pick(random, None, noise(random, ways, batch, size, scale=0.5)) for _ in range(states)),
        *[rarely(random, noise(random, ways, 3 * size, scale=0.3))] * (op == "LSTM"),
    ]
    return Case(f"onnx.{op}", inputs, {name: value for name, value in attrs.items() if value}, outputs=1 + states)


def resize(random):
    mode, old = pick(random, "nearest", "nearest", "linear", "cubic"), integers(random, 4, 14, 2)
    # With symmetric centres, ONNX Runtime's nearest element at an exact tie is decided by rounding noise.
    centred = "half_pixel", "pytorch_half_pixel", "half_pixel" if mode == "nearest" else "half_pixel_symmetric"
    coordinates = pick(random, *centred, "align_corners", "asymmetric", "tf_crop_and_resize")
    attrs = {"mode": mode, "coordinate_transformation_mode": coordinates, "axes": [2, 3]}
    if mode == "nearest":
        attrs["nearest_mode"] = pick(random, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    else:
        attrs["antialias"] = pick(random, 0, 0, 1)
        attrs["exclude_outside"] = pick(random, 0, 0, 1) if mode == "cubic" or attrs["antialias"] else 0
        attrs["cubic_coeff_a"] = pick(random, -0.75, -0.75, -0.5)
    roi = scales = sizes = None
    if coordinates == "tf_crop_and_resize":
        roi = Const(np.float32([*random.uniform(-0.2, 0.4, 2), *random.uniform(0.6, 1.2, 2)]))
        attrs["extrapolation_value"] = 7.0
    if random.random() < 0.5:
        scales = Const(np.float32([pick(random, 0.3, 0.5, 0.6, 0.7, 1.3, 1.5, 2, 2, 3, 4) for _ in old]))
    else:
        sizes = Const([size + pick(random, -3, -2, -1, 1, 2, 5, size, 11) for size in old])
        attrs["keep_aspect_ratio_policy"] = pick(random, "stretch", "stretch", "not_larger", "not_smaller")
    return Case("onnx.Resize", [(1, 2, *old), roi, scales, sizes], attrs)


def grid_sample(random):
    rank = pick(random, 2, 2, 3)
    attrs = {
        "mode": pick(random, "nearest", "linear", "cubic" if rank == 2 else "linear"),
        "padding_mode": pick(random, "zeros", "border", "reflection"),
        "align_corners": pick(random, 0, 1),
    }
    return Case("onnx.GridSample", [(2, 2, *integers(random, 2, 5, rank)), noise(random, 2, *[3] * rank, rank)], attrs)


def roi_align(random):
    attrs = {
        "coordinate_transformation_mode": pick(random, "half_pixel", "output_half_pixel"),
        "mode": pick(random, "avg", "avg", "max"),
        "output_height": pick(random, 1, 2, 3),
        "output_width": pick(random, 1, 2, 4),
        "sampling_ratio": pick(random, 0, 0, 1, 2, 3),
        "spatial_scale": pick(random, 1.0, 0.5),
    }
    starts = random.uniform(-3, 9, (5, 2))
    regions = np.float32(np.hstack([starts, starts + random.uniform(0, 9, (5, 2))]))
    return Case("onnx.RoiAlign", [(2, 3, 8, 10), regions, random.integers(0, 2, 5)], attrs, opset=16)


def non_max_suppression(random):
    count = pick(random, 1, 7, 60, 700)
    boxes = np.float32(random.integers(0, 30, (2, count, 4)))
    scores = np.float32(random.integers(0, 20, (2, 3, count)) / 20)
    limit, overlap = Const([pick(random, 0, 3, 50, 2**62)]), Const(np.float32([pick(random, 0, 0.25, 0.5, 1)]))
    inputs = [boxes, scores, limit, overlap, pick(random, None, Const(np.float32([0.3])))]
    return Case("onnx.NonMaxSuppression", inputs, {"center_point_box": pick(random, 0, 1)})


def quantized_conv(random):
    # ONNX Runtime's sums of uint8 * int8 saturate on some processors.
    (sizes, attrs), group, depth = sliding(random), pick(random, 1, 2), pick(random, 1, 3, 40)
    x = bytes_of(random, "u1", 2, depth * group, *sizes)
    weight = bytes_of(random, "u1", 2 * group, depth, *attrs["kernel_shape"])
    x_zero, weight_zero, y_zero = (bytes_of(random, "u1") for _ in range(3))
    if random.random() < 0.5:
        return Case("onnx.ConvInteger", [x, weight, x_zero, weight_zero], attrs | {"group": group})
    scales = np.float32(random.uniform(0.001, 0.002, pick(random, (), 2 * group)))
    bias = pick(random, None, np.int32(integers(random, -9999, 9999, 2 * group)))
    inputs = [x, np.float32(0.02), x_zero, weight, scales, weight_zero, np.float32(0.05), y_zero, bias]
    return Case("onnx.QLinearConv", inputs, attrs | {"group": group})


def attention(random):
    (batch, queries, keys, key_heads), past = integers(random, 1, 3, 4), pick(random, 0, 0, 2)
    heads = key_heads * pick(random, 1, 2)
    keys = queries if past else keys  # ONNX Runtime takes a single query to be the newest token
    attrs = {"is_causal": pick(random, 0, 1), "softcap": pick(random, 0.0, 0.0, 1.5), "scale": pick(random, 0.5, 0.2)}
    shapes = [(batch, heads, queries, 4), (batch, key_heads, keys, 4), (batch, key_heads, keys, 6)]
    if random.random() < 0.5:
        shapes = [(size, length, count * depth) for size, count, length, depth in shapes]
        attrs |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = noise(random, *pick(random, (), (batch, 1), (batch, heads)), queries, past + keys)
    inputs = [*shapes, pick(random, None, mask, mask > -0.5)]
    if past:
        inputs += [(batch, key_heads, past, 4), (batch, key_heads, past, 6)]
    return Case("onnx.Attention", inputs, attrs, outputs=3 if past else 1)


def seeded(make, count):
    return [make(np.random.default_rng(seed)) for seed in range(count)]
