"""What MXNet calls the outputs of a node."""

from graphmill_client.mxnet_files.graphs import Node

_QUANTIZED = ("output", "min_output", "max_output")
# The ops whose outputs MXNet's `list_outputs` does not simply number.
_OUTPUT_NAMES = {
    **dict.fromkeys(
        ("BatchNorm", "BatchNorm_v1", "InstanceNorm", "_contrib_SyncBatchNorm", "_contrib_BatchNormWithReLU"),
        ("output", "mean", "var"),
    ),
    **dict.fromkeys(("LayerNorm", "GroupNorm"), ("output", "mean", "std")),
    **dict.fromkeys(("_contrib_Proposal", "_contrib_MultiProposal"), ("output", "score")),
    **dict.fromkeys(("_npi_concatenate", "_npi_hstack", "_npi_dstack", "_npi_matmul"), ("out",)),
    **dict.fromkeys(
        (
            *("Pooling", "Dropout", "LRN", "L2Normalization", "ROIPooling", "Correlation"),
            *("GridGenerator", "BilinearSampler", "SpatialTransformer", "_contrib_DeformablePSROIPooling"),
        ),
        ("output",),
    ),
    "LeakyReLU": ("output", "mask"),
    "RNN": ("output", "state_output", "statecell_output"),
    "make_loss": ("loss",),
    "_npi_std": ("std",),
    "_npi_var": ("var",),
    "_contrib_MultiBoxTarget": ("loc_target", "loc_mask", "cls_target"),
    "_contrib_hawkesll": ("output", "out_state"),
    "_contrib_quantize_asym": ("output", "scale", "shift"),
    "_contrib_calibrate_entropy": ("threshold", "divergence"),
}


def output_suffix(node: Node, output: int) -> str:
    is_quantized = node.op.startswith("_contrib_quantized_") or node.flag("quantized")
    with_range = ("output", "output_min", "output_max") if node.op == "_sg_mkldnn_conv" else _QUANTIZED
    named = _OUTPUT_NAMES.get(node.op, with_range if is_quantized else ())
    return named[output] if output < len(named) else "output" if node.output_count == 1 else f"output{output}"
