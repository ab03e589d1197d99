"""Keeps the attributes that never change a result away from the ops."""

import re

from graphmill.program.descs import Attribute, Scalar

# Choices of a kernel or a device. They are kept as hints.
_HINTS = re.compile(
    r"use_(mkldnn|onednn|cudnn|gpudnn|quantizer|addto)|(mkldnn|onednn)_data_type|workspace_size_MB|exhaustive_search"
    r"|force_cpu|force_fp32_output|op_device"
)
# Notes for Paddle's own tools: the origin of an op, distributed training, and what calibration measured.
_NOTES = re.compile(
    r"op_(role|role_var|callstack|namescope|dist_attr)|struct_name|stop_gradient|persistable|place|place_type|origin_id"
    r"|skip_eager_deletion_vars|is_sparse|is_distributed|remote_prefetch|trainer_id|height_sections|epmap|table_names"
    r"|grad_inplace|[xy]_data_format|Scale_(x|y|in|out|in_eltwise|weights)|scale_(x|y|out)|chunk_id|@.*@"
    r"|with_quant_attr|skip_quant|quantization_type|(weight|activation)_bits|out_(threshold|min|max)|\w+\d_(threshold|min|max)"
    r"|quantize_weight_bits|.+_quant_scale|.+\.(min|max)"
)
# What oneDNN's passes fuse into an op. Any other value reaches the op, which must honour or refuse it.
_IDLE: dict[str, Attribute] = {
    **dict.fromkeys(("fuse_relu", "fuse_brelu", "fuse_with_relu", "fuse_residual_connection", "fuse_eltwise"), False),
    **dict.fromkeys(("fuse_alpha", "fuse_beta", "fuse_activation_alpha", "fuse_activation_beta"), 0.0),
    **{f"fused_{step}_{slot}": () for step in ("reshape", "transpose") for slot in ("X", "Y", "Out")},
    "fuse_relu_before_depthwise_conv": False,
    **dict.fromkeys(("fuse_activation", "fuse_activation_type"), ""),
    "fuse_brelu_threshold": 6.0,
    **dict.fromkeys(("fuse_activation_scale", "fused_output_scale"), 1.0),
    "fused_reshape2_shape": (),
}
# Elsewhere `is_test` only says whether to keep what a gradient would need.
_DIFFERS_IN_TRAINING = re.compile(r"dropout|batch_norm|_abn|quantize|abs_max|rnn|cudnn_lstm|rrelu|attention|^nce$")


def _is_note(op: str, name: str) -> bool:
    if name == "bit_length":  # quantization also writes it on the layers whose operands it has quantized
        return "quantize" not in op
    return op == "print" or bool(_NOTES.fullmatch(name))


def set_apart(op: str, given: dict[str, Attribute]) -> tuple[dict[str, Attribute], dict[str, Scalar]]:
    """The attributes and the hints of the op that Paddle calls `op`."""
    attrs, hints = dict[str, Attribute](), dict[str, Scalar]()
    for name, value in given.items():
        if _HINTS.fullmatch(name) or (name == "is_test" and not _DIFFERS_IN_TRAINING.search(op)):
            hints |= {name: value} if isinstance(value, bool | int | float | str) else {}
        elif not _is_note(op, name) and _IDLE.get(name) != value:
            attrs[name] = value
    return attrs, hints
