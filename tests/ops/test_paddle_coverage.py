"""The ops that other tools accept, and those of Fluid's layers, are all here."""

from pathlib import Path

import pytest

from graphmill.ops.registry import find_op

# Paddle2ONNX 1.0 to 2.1.
PADDLE2ONNX = """
abs acos affine_channel anchor_generator arg_max arg_min argsort asin assign assign_value atan atan2 batch_norm
bicubic_interp_v2 bilinear_interp bilinear_interp_v2 bitwise_and bitwise_not bitwise_or bitwise_xor bmm box_clip
box_coder brelu cast ceil clip collect_fpn_proposals concat conv2d conv2d_transpose conv3d conv3d_transpose cos cosh
cumsum data_norm deformable_conv density_prior_box depthwise_conv2d depthwise_conv2d_transpose dequantize_linear dist
distribute_fpn_proposals dot dropout einsum elementwise_add elementwise_div elementwise_floordiv elementwise_max
elementwise_min elementwise_mod elementwise_mul elementwise_pow elementwise_sub elu empty equal erf exp expand
expand_as_v2 expand_v2 eye fill_any_like fill_constant fill_constant_batch_size_like fill_zeros_like flatten2
flatten_contiguous_range flip floor gather gather_nd gaussian_random gelu generate_proposals generate_proposals_v2
greater_equal greater_than grid_sampler group_norm hard_shrink hard_sigmoid hard_swish im2sequence index_put
index_sample index_select instance_norm isfinite_v2 isinf_v2 isnan isnan_v2 layer_norm leaky_relu less_equal less_than
linear_interp linear_interp_v2 linspace lod_reset log log10 log1p log2 log_softmax logical_and logical_not logical_or
logical_xor logsigmoid logsumexp lookup_table lookup_table_v2 masked_select matmul matmul_v2 matrix_nms
max_pool2d_with_index max_pool3d_with_index mean meshgrid mish mul multiclass_nms multiclass_nms2 multiclass_nms3 mv
nearest_interp nearest_interp_v2 norm not_equal one_hot_v2 p_norm pad pad2d pad3d partial_concat partial_sum
pixel_shuffle pool2d pool3d pow prelu prior_box quantize_linear range reciprocal reduce_all reduce_any reduce_max
reduce_mean reduce_min reduce_prod reduce_sum relu relu6 repeat_interleave reshape2 rnn roi_align roll round rsqrt scale
scatter scatter_nd_add selu sequence_expand set_value shape share_data sigmoid sign silu sin sinh size slice softmax
softmax_with_cross_entropy softplus softshrink softsign split sqrt square squeeze2 stack strided_slice sum swish
take_along_axis tan tanh tanh_shrink temporal_shift thresholded_relu tile top_k top_k_v2 transpose2 tril_triu
trilinear_interp trilinear_interp_v2 unbind unfold uniform_random uniform_random_batch_size_like unique unsqueeze2
unstack where where_index yolo_box
"""
PADDLE2ONNX_PIR = """
abs acos add all any arange argmax argmin argsort array_length array_read array_to_tensor array_write asin assign
assign_out assign_value atan atan2 batch_norm bicubic_interp bilinear_interp bitwise_and bitwise_not bitwise_or
bitwise_xor bmm cast ceil clip concat conv2d conv2d_transpose conv3d conv3d_transpose cos cosh create_array
cross_entropy_with_softmax cumsum deformable_conv depthwise_conv2d depthwise_conv2d_transpose dequantize_linear dist
divide dot dropout einsum elementwise_pow elu embedding empty equal erf exp expand expand_as eye fft_r2c flatten flip
floor floor_divide full full_int_array full_like full_with_tensor gather gather_nd gaussian gelu greater_equal
greater_than grid_sample group_norm hardshrink hardsigmoid hardswish hardtanh index_put index_sample index_select
instance_norm isfinite isinf isnan layer_norm leaky_relu less_equal less_than linear_interp linspace log log10 log1p
log2 log_softmax logical_and logical_not logical_or logical_xor logsigmoid logsumexp masked_select matmul max
max_pool2d_with_index max_pool3d_with_index maximum mean meshgrid min minimum mish multiclass_nms3 multinomial multiply
mv nearest_interp nonzero not_equal numel one_hot p_norm pad pad3d partial_concat partial_sum pixel_shuffle pool2d
pool3d pow prelu print prod put_along_axis quantize_linear reciprocal relu relu6 remainder repeat_interleave reshape rnn
roi_align roll round rsqrt scale scatter scatter_nd_add select_input selu set_value set_value_with_tensor shape shape64
share_data sigmoid sign silu sin sinh slice softmax softplus softshrink softsign split split_with_num sqrt square
squeeze stack strided_slice subtract sum swish take_along_axis tan tanh tanh_shrink temporal_shift thresholded_relu tile
topk transpose tril trilinear_interp triu unbind unfold uniform unique unsqueeze unstack where yolo_box
"""
OPENVINO = """
abs arg_max arg_min assign assign_value atan2 batch_norm bicubic_interp_v2 bilinear_interp bilinear_interp_v2 bmm
box_coder cast ceil clip concat conditional_block conv2d conv2d_transpose cos cumsum deformable_conv deformable_conv_v1
depthwise_conv2d depthwise_conv2d_transpose dequantize_linear dropout elementwise_add elementwise_div
elementwise_floordiv elementwise_max elementwise_min elementwise_mod elementwise_mul elementwise_pow elementwise_sub elu
equal exp expand_as_v2 expand_v2 eye fill_any_like fill_constant fill_constant_batch_size_like flatten_contiguous_range
flip floor gather gather_nd gelu generate_proposals_v2 greater_equal greater_than grid_sampler group_norm hard_sigmoid
hard_swish index_select layer_norm leaky_relu less_equal less_than linear_interp_v2 linspace lod_array_length log
logical_and logical_not logical_or logical_xor lookup_table_v2 matmul matmul_v2 matrix_nms max_pool2d_with_index
max_pool3d_with_index memcpy meshgrid multiclass_nms3 nearest_interp nearest_interp_v2 not_equal one_hot_v2 p_norm pad3d
partial_concat partial_sum pool2d pool3d pow prior_box quantize_linear range reduce_all reduce_any reduce_max
reduce_mean reduce_min reduce_prod reduce_sum relu relu6 reshape2 reverse rnn roi_align roll round rsqrt scale scatter
scatter_nd_add select_input set_value shape share_data sigmoid silu sin slice softmax softplus softshrink split sqrt
squeeze2 stack strided_slice sum swish sync_batch_norm take_along_axis tanh tanh_shrink tensor_array_to_tensor tile
top_k_v2 transpose2 tril_triu trilinear_interp_v2 unique unsqueeze2 unstack where where_index while write_to_array
yolo_box
"""
# Fluid 1.8's layers in nn, sequence_lod, detection, loss and rnn.
FLUID = """
add_position_encoding addmm affine_channel affine_grid allclose anchor_generator batch_norm beam_search
beam_search_decode bilinear_interp bilinear_tensor_product bipartite_match bmm box_clip box_coder box_decoder_and_assign
bpr_loss brelu cast center_loss chunk_eval clip clip_by_norm collect_fpn_proposals conv2d conv2d_transpose conv3d
conv3d_transpose cos_sim crf_decoding crop crop_tensor cross cross_entropy cross_entropy2 ctc_align cudnn_lstm cvm
data_norm deformable_conv deformable_conv_v1 deformable_psroi_pooling density_prior_box depthwise_conv2d
depthwise_conv2d_transpose detection_map diag_embed dist distribute_fpn_proposals dot dropout edit_distance
elementwise_add elementwise_div elementwise_floordiv elementwise_max elementwise_min elementwise_mod elementwise_mul
elementwise_pow elementwise_sub elu equal expand expand_as fc filter_by_instag flatten flatten2 flip fsp gather
gather_nd gather_tree gaussian_random gaussian_random_batch_size_like generate_mask_labels generate_proposal_labels
generate_proposals get_tensor_from_selected_rows grid_sampler group_norm gru gru_unit hard_sigmoid hard_swish hash
hierarchical_sigmoid huber_loss im2sequence increment index_sample index_select inplace_abn instance_norm iou_similarity
kldiv_loss label_smooth layer_norm leaky_relu linear_chain_crf locality_aware_nms lod_reset log log1p log_loss
lookup_table lrn lstm lstm_unit lstmp margin_rank_loss matmul matrix_nms max_pool2d_with_index max_pool3d_with_index
maxout mean mean_iou merge_selected_rows meshgrid mine_hard_examples mish mul multiclass_nms multiclass_nms2 multiplex
nce nearest_interp norm one_hot pad pad2d pad_constant_like pixel_shuffle polygon_box_transform pool2d pool3d pow prelu
prior_box prroi_pool psroi_pool pull_box_sparse pull_sparse pull_sparse_v2 py_func randint random_crop randperm
rank_loss reduce_all reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum relu relu6 reshape2
retinanet_detection_output retinanet_target_assign roi_align roi_perspective_transform roi_pool roll row_conv
rpn_target_assign sample_logits sampling_id scale scatter scatter_nd_add selu sequence_concat sequence_conv
sequence_enumerate sequence_erase sequence_expand sequence_expand_as sequence_mask sequence_pad sequence_pool
sequence_reshape sequence_reverse sequence_scatter sequence_slice sequence_softmax sequence_unpad shape shard_index
shuffle_channel sigmoid_cross_entropy_with_logits sigmoid_focal_loss sign similarity_focus size slice smooth_l1_loss
soft_relu softmax softmax_with_cross_entropy space_to_depth spectral_norm split sqrt square squeeze squeeze2 stack stanh
strided_slice sum swish target_assign teacher_student_sigmoid_loss temporal_shift tensor_array_to_tensor top_k transpose
transpose2 trilinear_interp unfold uniform_random uniform_random_batch_size_like unique unique_with_counts unsqueeze2
unstack warpctc where_index yolo_box yolov3_loss
"""
# The reader turns these into copies and the core's control flow.
READ = {"assign", "share_data", "conditional_block", "while"}
LEFT_OUT = {
    *("nce", "hierarchical_sigmoid", "sample_logits", "py_func", "pull_sparse", "pull_sparse_v2", "pull_box_sparse"),
    *("merge_selected_rows", "get_tensor_from_selected_rows"),
}


def missing(dialect, names, version):
    return {name for name in names.split() if not find_op(f"{dialect}.{name}", {dialect: version})}


@pytest.mark.parametrize("version", [1_008_005, 2_006_002, 3_003_001])
def test_has_the_ops_of_program_desc(version):
    assert missing("paddle", PADDLE2ONNX + OPENVINO, version) == READ
    assert missing("paddle", FLUID, version) == LEFT_OUT


@pytest.mark.parametrize("version", [3_000_000, 3_003_000])
def test_has_the_ops_of_pir(version):
    assert not missing("pd_op", PADDLE2ONNX_PIR, version)


def test_the_manual_names_what_is_left_out():
    manual = (Path(__file__).parents[2] / "docs" / "paddle.md").read_text()
    assert not {name for name in LEFT_OUT if f"`{name}`" not in manual}
