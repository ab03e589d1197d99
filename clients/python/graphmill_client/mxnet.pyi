# Written by clients/python/generate_ops.py. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from graphmill_client.symbol.making import Annotations, Input
from graphmill_client.symbol.symbols import Symbol
from graphmill_client.symbol import group, load as load
from graphmill_client.symbol.mxnet_variables import var as var

Group = group
Variable = var

def Activation(data: Input = ..., *, act_type: Literal['relu', 'sigmoid', 'softrelu', 'softsign', 'tanh'], name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx_activation = Activation
def BatchNorm(data: Input = ..., gamma: Input = ..., beta: Input = ..., moving_mean: Input = ..., moving_var: Input = ..., *, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Normalizes by the moving statistics. With `fix_gamma`, gamma is 1. The output \"var\" is 1 / sqrt(var + eps)."""
_npx_batch_norm = BatchNorm
def BatchNorm_v1(data: Input = ..., gamma: Input = ..., beta: Input = ..., moving_mean: Input = ..., moving_var: Input = ..., *, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, ndev: int = 1, key: str = '', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`BatchNorm` along axis 1, whose output \"var\" is the moving variance."""
def BilinearSampler(data: Input = ..., grid: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reads `data` where the grid's x and y, from -1 to 1, point. Outside it is zero."""
def BlockGrad(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same values, through which no gradient passes."""
stop_gradient = BlockGrad
_sparse_stop_gradient = BlockGrad
def CTCLoss(data: Input = ..., label: Input = ..., data_lengths: Input = ..., label_lengths: Input = ..., *, use_data_lengths: bool = False, use_label_lengths: bool = False, blank_label: Literal['first', 'last'] = 'first', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The loss of each sequence of [steps, batch, classes] logits, or 0 if its label cannot fit in its steps.
    
    Without `label_lengths`, a label ends at its first 0, or its first -1 if the blank is last."""
ctc_loss = CTCLoss
_contrib_CTCLoss = CTCLoss
_contrib_ctc_loss = CTCLoss
def Cast(data: Input = ..., *, dtype: DTypeLike, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
cast = Cast
_npi_cast = Cast
_npx_cast = Cast
def Concat(*data: Input, num_args: int = 0, dim: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
concat = Concat
_sparse_concat = Concat
def Convolution(data: Input = ..., weight: Input = ..., bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, num_filter: int, num_group: int = 1, no_bias: bool = False, layout: Literal['NCDHW', 'NCHW', 'NCW', 'NDHWC', 'NHWC', 'NWC'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cross-correlation. The weight is [num_filter, channels / num_group, *kernel], with its axes in `layout` too."""
_npx_convolution = Convolution
def Convolution_v1(data: Input = ..., weight: Input = ..., bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, num_filter: int, num_group: int = 1, no_bias: bool = False, layout: Literal['NCDHW', 'NCHW', 'NCW', 'NDHWC', 'NHWC', 'NWC'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cross-correlation. The weight is [num_filter, channels / num_group, *kernel], with its axes in `layout` too."""
def Correlation(data1: Input = ..., data2: Input = ..., *, kernel_size: int = 1, max_displacement: int = 1, stride1: int = 1, stride2: int = 1, pad_size: int = 0, is_multiply: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One channel for each displacement of `data2`: the mean product, or distance, of the two over a patch."""
def Crop(data: Input = ..., crop_like: Input = ..., *, num_args: Literal[1, 2] | None = None, offset: Sequence[int] = (0, 0), h_w: Sequence[int] = (0, 0), center_crop: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cuts out the size of `crop_like`, or `h_w`, at `offset` or in the middle."""
def Deconvolution(data: Input = ..., weight: Input = ..., bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, adj: Sequence[int] | None = None, target_shape: Sequence[int] | None = None, num_filter: int, num_group: int = 1, no_bias: bool = True, layout: Literal['NCDHW', 'NCHW', 'NCW', 'NDHWC', 'NHWC', 'NWC'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The transpose of a convolution. `target_shape` takes the place of `pad` and `adj`."""
_npx_deconvolution = Deconvolution
def Dropout(data: Input = ..., *, p: float = 0.5, mode: Literal['always', 'training'] = 'training', axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Drops values only in the mode \"always\", with one draw shared along each of `axes`."""
_npx_dropout = Dropout
def Embedding(data: Input = ..., weight: Input = ..., *, input_dim: int, output_dim: int, dtype: DTypeLike = 'float32', sparse_grad: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The weight's row for each index. An index is truncated, and clipped to the rows."""
_npx_embedding = Embedding
_sparse_Embedding = Embedding
def Flatten(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One row per sample."""
flatten = Flatten
_npx_batch_flatten = Flatten
def FullyConnected(data: Input = ..., weight: Input = ..., bias: Input = ..., *, num_hidden: int, no_bias: bool = False, flatten: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`data @ weight.T + bias`, over all axes but the first, or without `flatten` over the last."""
_npx_fully_connected = FullyConnected
_sparse_FullyConnected = FullyConnected
def GridGenerator(data: Input = ..., *, transform_type: Literal['affine', 'warp'], target_shape: Sequence[int] = (0, 0), name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A grid of [batch, 2, height, width] for `BilinearSampler`, from rows of six affine terms or from a flow."""
def GroupNorm(data: Input = ..., gamma: Input = ..., beta: Input = ..., *, num_groups: int = 1, eps: float = 1e-05, output_mean_var: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Normalizes each sample within equal runs of channels. There is one gamma and one beta for each run."""
def IdentityAttachKLSparseReg(data: Input = ..., moving_avg: Input = ..., *, sparseness_target: float = 0.1, penalty: float = 0.001, momentum: float = 0.9, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input."""
def InstanceNorm(data: Input = ..., gamma: Input = ..., beta: Input = ..., *, eps: float = 0.001, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normalizes each channel of each sample."""
def L2Normalization(data: Input = ..., *, eps: float = 1e-10, mode: Literal['channel', 'instance', 'spatial'] = 'instance', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by sqrt(sum of squares + eps), over a whole sample, across its channels, or within each channel."""
def LRN(data: Input = ..., *, alpha: float = 0.0001, beta: float = 0.75, knorm: float = 2.0, nsize: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by (knorm + alpha * mean square of `nsize` neighbouring channels) ** beta."""
def LayerNorm(data: Input = ..., gamma: Input = ..., beta: Input = ..., *, axis: int = -1, eps: float = 1e-05, output_mean_var: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Normalizes along one axis."""
_npx_layer_norm = LayerNorm
def LeakyReLU(data: Input = ..., gamma: Input = ..., *, act_type: Literal['elu', 'gelu', 'leaky', 'prelu', 'rrelu', 'selu'] = 'leaky', slope: float = 0.25, lower_bound: float = 0.125, upper_bound: float = 0.334, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`slope` is also the alpha of \"elu\". \"prelu\" has a slope for each index of axis 1, and \"rrelu\" its mean slope."""
_npx_leaky_relu = LeakyReLU
def LinearRegressionOutput(data: Input = ..., label: Input = ..., *, grad_scale: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input."""
_sparse_LinearRegressionOutput = LinearRegressionOutput
def LogisticRegressionOutput(data: Input = ..., label: Input = ..., *, grad_scale: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sigmoid of its input."""
_sparse_LogisticRegressionOutput = LogisticRegressionOutput
def MAERegressionOutput(data: Input = ..., label: Input = ..., *, grad_scale: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input."""
_sparse_MAERegressionOutput = MAERegressionOutput
def MakeLoss(data: Input = ..., *, grad_scale: float = 1.0, valid_thresh: float = 0.0, normalization: Literal['batch', 'null', 'valid'] = 'null', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input."""
def Pad(data: Input = ..., *, mode: Literal['constant', 'edge', 'reflect'], pad_width: Sequence[int], constant_value: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`pad_width` has the amounts before and after each axis in turn."""
pad = Pad
def Pooling(data: Input = ..., *, kernel: Sequence[int] | None = None, pool_type: Literal['avg', 'lp', 'max', 'sum'] = 'max', global_pool: bool = False, pooling_convention: Literal['full', 'same', 'valid'] = 'valid', stride: Sequence[int] | None = None, pad: Sequence[int] | None = None, p_value: Literal[1, 2, 3] | None = None, count_include_pad: bool | None = None, layout: Literal['NCDHW', 'NCHW', 'NCW', 'NDHWC', 'NHWC', 'NWC'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The stride is 1 unless given. \"full\" rounds the count of windows up, even if the last lies in the padding."""
_npx_pooling = Pooling
def Pooling_v1(data: Input = ..., *, kernel: Sequence[int] | None = None, pool_type: Literal['avg', 'max', 'sum'] = 'max', global_pool: bool = False, pooling_convention: Literal['full', 'valid'] = 'valid', stride: Sequence[int] | None = None, pad: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The first pooling op. Its padding is zeros even for \"max\", and a mean is always over the whole kernel."""
def RNN(data: Input = ..., parameters: Input = ..., state: Input = ..., state_cell: Input = ..., sequence_length: Input = ..., *, state_size: int, num_layers: int, bidirectional: bool = False, mode: Literal['gru', 'lstm', 'rnn_relu', 'rnn_tanh'], p: float = 0.0, state_outputs: bool = False, projection_size: int | None = None, lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None, lstm_state_clip_nan: bool = False, use_sequence_length: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Layers over [steps, batch, features]. `parameters` has the matrices of each layer and direction, then biases."""
_npx_rnn = RNN
def ROIPooling(data: Input = ..., rois: Input = ..., *, pooled_size: Sequence[int], spatial_scale: float, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest pixel in each bin of each region [image, x1, y1, x2, y2]. A region of no image gives zeros."""
_npx_roi_pooling = ROIPooling
def Reshape(data: Input = ..., *, shape: Sequence[int] | None = None, reverse: bool = False, target_shape: Sequence[int] | None = None, keep_highest: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """In `shape`, 0 copies a size, -1 fits, -2 copies the rest, -3 merges two, and -4 splits one into the next two.
    
    `reverse` matches them from the right. In the older `target_shape`, 0 fits."""
reshape = Reshape
def SVMOutput(data: Input = ..., label: Input = ..., *, margin: float = 1.0, regularization_coefficient: float = 1.0, use_linear: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input."""
def SequenceLast(data: Input = ..., sequence_length: Input = ..., *, use_sequence_length: bool = False, axis: Literal[0, 1] = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The last step of each sequence."""
def SequenceMask(data: Input = ..., sequence_length: Input = ..., *, use_sequence_length: bool = False, value: float = 0.0, axis: Literal[0, 1] = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Puts `value` past each sequence's end. The steps are on `axis`, and the batch on the other of the first two."""
_npx_sequence_mask = SequenceMask
def SequenceReverse(data: Input = ..., sequence_length: Input = ..., *, use_sequence_length: bool = False, axis: Literal[0] = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reverses each sequence, and leaves its padding where it is."""
def SliceChannel(data: Input = ..., *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Cuts `axis` into equal pieces."""
split = SliceChannel
def SoftmaxActivation(data: Input = ..., *, mode: Literal['channel', 'instance'] = 'instance', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A softmax over the last axis, or in the mode \"channel\" over axis 1."""
def SoftmaxOutput(data: Input = ..., label: Input = ..., *, grad_scale: float = 1.0, ignore_label: float = -1.0, multi_output: bool = False, use_ignore: bool = False, preserve_shape: bool = False, normalization: Literal['batch', 'null', 'valid'] = 'null', out_grad: bool = False, smooth_alpha: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A softmax over all axes but the first. With `multi_output` it is over axis 1, with `preserve_shape` the last."""
Softmax = SoftmaxOutput
def SpatialTransformer(data: Input = ..., loc: Input = ..., *, target_shape: Sequence[int] = (0, 0), transform_type: Literal['affine'], sampler_type: Literal['bilinear'], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`GridGenerator` and then `BilinearSampler`."""
def SwapAxis(data: Input = ..., *, dim1: int = 0, dim2: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
swapaxes = SwapAxis
_npi_swapaxes = SwapAxis
def UpSampling(data: Input = ..., weight: Input = ..., *more: Input, scale: int, num_filter: int = 0, sample_type: Literal['bilinear', 'nearest'], multi_input_mode: Literal['concat', 'sum'] = 'concat', num_args: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Repeats pixels, of `more` inputs too, to the size that `data` gets. \"bilinear\" deconvolves each channel."""
def _adamw_update(weight: Input = ..., grad: Input = ..., mean: Input = ..., var: Input = ..., rescale_grad: Input = ..., *, lr: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, eta: float, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The weight stays as it is if `rescale_grad` is 0 or not finite."""
def _arange(*, start: float, stop: float | None = None, step: float = 1.0, repeat: int = 1, infer_range: bool = False, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The numbers from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
def _cond(*data: Input, cond: Callable[..., Any], then_branch: Callable[..., Any], else_branch: Callable[..., Any], num_args: int | None = None, num_outputs: int, cond_input_locs: Sequence[int], then_input_locs: Sequence[int], else_input_locs: Sequence[int], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs one of two blocks, as a third decides. The `_locs` say which input each block input is."""
def _contrib_AdaptiveAvgPooling2D(data: Input = ..., *, output_size: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The means of as many bins as `output_size` says, by default of one."""
def _contrib_BatchNormWithReLU(data: Input = ..., gamma: Input = ..., beta: Input = ..., moving_mean: Input = ..., moving_var: Input = ..., *, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`BatchNorm`, and then a ReLU."""
def _contrib_BilinearResize2D(data: Input = ..., like: Input = ..., *, height: int = 1, width: int = 1, scale_height: float | None = None, scale_width: float | None = None, mode: Literal['like', 'odd_scale', 'size', 'to_even_down', 'to_even_up', 'to_odd_down', 'to_odd_up'] = 'size', align_corners: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Resizes to the given size, by the given scales, to the size of `like`, or to the next even or odd size."""
def _contrib_DeformableConvolution(data: Input = ..., offset: Input = ..., weight: Input = ..., bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, num_filter: int, num_group: int = 1, num_deformable_group: int = 1, no_bias: bool = False, layout: Literal['NCHW'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A convolution whose taps are moved by `offset`. A tap reads 0 outside the image, with no fading at its edges."""
def _contrib_DeformablePSROIPooling(data: Input = ..., rois: Input = ..., trans: Input = ..., *, spatial_scale: float, output_dim: int, group_size: int, pooled_size: int, part_size: int = 0, sample_per_part: int = 1, trans_std: float = 0.0, no_trans: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean of interpolated samples in each bin, from that bin's channels. `trans` moves the bins of each class."""
def _contrib_ModulatedDeformableConvolution(data: Input = ..., offset: Input = ..., mask: Input = ..., weight: Input = ..., bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, num_filter: int, num_group: int = 1, num_deformable_group: int = 1, no_bias: bool = False, im2col_step: int = 64, layout: Literal['NCHW'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A convolution whose taps are moved by `offset` and weighted by `mask`."""
def _contrib_MultiBoxDetection(cls_prob: Input = ..., loc_pred: Input = ..., anchor: Input = ..., *, clip: bool = True, threshold: float = 0.01, background_id: int = 0, nms_threshold: float = 0.5, force_suppress: bool = False, variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2), nms_topk: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Rows of [class, score, box], best first. A suppressed row has the class -1, and an unused one is all -1.
    
    Class 0 is the background, whatever `background_id` says."""
_npx_multibox_detection = _contrib_MultiBoxDetection
def _contrib_MultiBoxPrior(data: Input = ..., *, sizes: Sequence[float] | None = None, ratios: Sequence[float] | None = None, clip: bool = False, steps: Sequence[float] = (-1.0, -1.0), offsets: Sequence[float] = (0.5, 0.5), name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Anchors of [1, boxes, 4] around each pixel: each size at the first ratio, then the first size at the others."""
_npx_multibox_prior = _contrib_MultiBoxPrior
def _contrib_MultiBoxTarget(anchor: Input = ..., label: Input = ..., cls_pred: Input = ..., *, overlap_threshold: float = 0.5, ignore_label: float = -1.0, negative_mining_ratio: float = -1.0, negative_mining_thresh: float = 0.5, minimum_negative_samples: int = 0, variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2), name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """What each anchor should predict, from labels of [class, box] that end at the first class of -1."""
_npx_multibox_target = _contrib_MultiBoxTarget
def _contrib_MultiProposal(cls_prob: Input = ..., bbox_pred: Input = ..., im_info: Input = ..., *, rpn_pre_nms_top_n: int = 6000, rpn_post_nms_top_n: int = 300, threshold: float = 0.7, rpn_min_size: int = 16, scales: Sequence[float] | None = None, ratios: Sequence[float] | None = None, feature_stride: int = 16, output_score: bool = False, iou_loss: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`rpn_post_nms_top_n` rows of [image, box] for each image, in pixels. Too few survivors are repeated.
    
    The scales are 4, 8, 16 and 32 unless given, and the ratios 0.5, 1 and 2."""
def _contrib_PSROIPooling(data: Input = ..., rois: Input = ..., *, spatial_scale: float, output_dim: int, pooled_size: int, group_size: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean of the whole pixels in each bin, from the channels that belong to that bin."""
def _contrib_Proposal(cls_prob: Input = ..., bbox_pred: Input = ..., im_info: Input = ..., *, rpn_pre_nms_top_n: int = 6000, rpn_post_nms_top_n: int = 300, threshold: float = 0.7, rpn_min_size: int = 16, scales: Sequence[float] | None = None, ratios: Sequence[float] | None = None, feature_stride: int = 16, output_score: bool = False, iou_loss: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`rpn_post_nms_top_n` rows of [image, box] for each image, in pixels. Too few survivors are repeated.
    
    The scales are 4, 8, 16 and 32 unless given, and the ratios 0.5, 1 and 2."""
def _contrib_ROIAlign(data: Input = ..., rois: Input = ..., *, pooled_size: Sequence[int], spatial_scale: float, sample_ratio: int = -1, position_sensitive: bool = False, aligned: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean of interpolated samples in each bin. A region whose image is negative gives zeros."""
def _contrib_RROIAlign(data: Input = ..., rois: Input = ..., *, pooled_size: Sequence[int], spatial_scale: float, sampling_ratio: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`_contrib_ROIAlign` for regions of [image, x, y, width, height, angle in degrees]."""
def _contrib_SparseEmbedding(data: Input = ..., weight: Input = ..., *, input_dim: int, output_dim: int, dtype: DTypeLike = 'float32', sparse_grad: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The weight's row for each index. An index is truncated, and clipped to the rows."""
def _contrib_SyncBatchNorm(data: Input = ..., gamma: Input = ..., beta: Input = ..., moving_mean: Input = ..., moving_var: Input = ..., *, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, ndev: int = 1, key: str = '', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`BatchNorm` along axis 1, whose output \"var\" is the moving variance."""
def _contrib_allclose(a: Input = ..., b: Input = ..., *, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A uint8 scalar: 1 if all elements are close, and otherwise 0."""
def _contrib_arange_like(data: Input = ..., *, start: float = 0.0, step: float = 1.0, repeat: int = 1, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Evenly spaced values in the shape of `data`, or as many as one of its axes has."""
_npx_arange_like = _contrib_arange_like
def _contrib_bipartite_matching(data: Input = ..., *, is_ascend: bool = False, threshold: float, topk: int = -1, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Each row's column and each column's row, or -1, best score first. It matches up to `topk` + 1 pairs."""
def _contrib_boolean_mask(data: Input = ..., index: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows whose entry of `index` is not zero."""
_npi_boolean_mask = _contrib_boolean_mask
def _contrib_box_decode(data: Input = ..., anchors: Input = ..., *, std0: float = 1.0, std1: float = 1.0, std2: float = 1.0, std3: float = 1.0, clip: float = -1.0, format: Literal['center', 'corner'] = 'center', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Corner boxes from offsets of [batch, anchors, 4]. A positive `clip` bounds the logarithm of a stretch."""
def _contrib_box_encode(samples: Input = ..., matches: Input = ..., anchors: Input = ..., refs: Input = ..., means: Input = ..., stds: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The normalized offsets from each positive sample's anchor to the box that it matches, and a mask of those."""
def _contrib_box_iou(lhs: Input = ..., rhs: Input = ..., *, format: Literal['center', 'corner'] = 'corner', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Intersection over union of each box of `lhs` with each box of `rhs`."""
def _contrib_box_nms(data: Input = ..., *, overlap_thresh: float = 0.5, valid_thresh: float = 0.0, topk: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = -1, background_id: int = -1, force_suppress: bool = False, in_format: Literal['center', 'corner'] = 'corner', out_format: Literal['center', 'corner'] = 'corner', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows that survive among the `topk` best of each matrix, best first, and then rows of -1."""
_contrib_box_non_maximum_suppression = _contrib_box_nms
def _contrib_count_sketch(data: Input = ..., h: Input = ..., s: Input = ..., *, out_dim: int, processing_batch_size: int = 32, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Adds each feature, times its sign in `s`, to the output that `h` names for it."""
def _contrib_dequantize(data: Input = ..., min_range: Input = ..., max_range: Input = ..., *, out_type: Literal['float32'] = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _contrib_dgl_adjacency(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A CSR matrix with a float32 1 for each value that `data` stores."""
def _contrib_div_sqrt_dim(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by the square root of the last axis's size."""
def _contrib_edge_id(data: Input = ..., u: Input = ..., v: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """What a CSR matrix stores in each row of `u` and column of `v`, or -1."""
def _contrib_fft(data: Input = ..., *, compute_size: int = 128, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Fourier transform of the last axis, with real and imaginary parts in turn."""
def _contrib_getnnz(data: Input = ..., *, axis: Literal[0, 1] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How many values a CSR matrix stores: in all, in each column (axis 0) or in each row."""
def _contrib_gradientmultiplier(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its input, with the gradient times `scalar`."""
def _contrib_hawkesll(lda: Input = ..., alpha: Input = ..., beta: Input = ..., state: Input = ..., lags: Input = ..., marks: Input = ..., valid_length: Input = ..., max_time: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The log likelihood of each sequence under one Hawkes process for each mark, and the state at `max_time`."""
def _contrib_ifft(data: Input = ..., *, compute_size: int = 128, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The real part of the inverse of `_contrib_fft`, not divided by the length."""
def _contrib_index_array(data: Input = ..., *, axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each element's own index along `axes`, by default along all, on a new last axis."""
def _contrib_index_copy(old_tensor: Input = ..., index_vector: Input = ..., new_tensor: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`old_tensor` with some rows replaced. The last one wins where indices repeat."""
def _contrib_interleaved_matmul_encdec_qk(queries: Input = ..., keys_values: Input = ..., *, heads: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Scaled scores of [batch * heads, steps of the queries, steps of the keys]."""
def _contrib_interleaved_matmul_encdec_valatt(keys_values: Input = ..., attention: Input = ..., *, heads: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The values weighted by `attention`, as [steps of the queries, batch, heads * size]."""
def _contrib_interleaved_matmul_selfatt_qk(queries_keys_values: Input = ..., *, heads: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Scaled scores of [batch * heads, steps, steps]."""
def _contrib_interleaved_matmul_selfatt_valatt(queries_keys_values: Input = ..., attention: Input = ..., *, heads: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The values weighted by `attention`, as [steps, batch, heads * size]."""
def _contrib_intgemm_fully_connected(data: Input = ..., weight: Input = ..., scaling: Input = ..., bias: Input = ..., *, num_hidden: int, no_bias: bool = False, flatten: bool = True, out_type: Literal['float32', 'int32'] = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`data @ weight.T * scaling + bias`. Data that is float32 is quantized first, by its own largest magnitude."""
_npx_intgemm_fully_connected = _contrib_intgemm_fully_connected
def _contrib_intgemm_maxabsolute(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest magnitude, as a vector of one."""
_npx_intgemm_maxabsolute = _contrib_intgemm_maxabsolute
def _contrib_intgemm_prepare_data(data: Input = ..., maxabs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """int8 values from -127 to 127, where `maxabs` is 127."""
_npx_intgemm_prepare_data = _contrib_intgemm_prepare_data
def _contrib_intgemm_prepare_weight(weight: Input = ..., maxabs: Input = ..., *, already_quantized: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """As `_contrib_intgemm_prepare_data`, unless the weight is int8 already."""
_npx_intgemm_prepare_weight = _contrib_intgemm_prepare_weight
def _contrib_intgemm_take_weight(weight: Input = ..., indices: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Some rows of a prepared weight."""
_npx_intgemm_take_weight = _contrib_intgemm_take_weight
def _contrib_quadratic(data: Input = ..., *, a: float = 0.0, b: float = 0.0, c: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`a * data**2 + b * data + c`."""
def _contrib_quantize(data: Input = ..., min_range: Input = ..., max_range: Input = ..., *, out_type: Literal['int8', 'uint8'] = 'uint8', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Values beyond the range saturate."""
def _contrib_quantize_asym(data: Input = ..., *, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """uint8 values of `data * scale + shift`, which span the calibrated range or else that of the data."""
def _contrib_quantize_v2(data: Input = ..., *, out_type: Literal['auto', 'int8', 'uint8'] = 'int8', min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """To the calibrated range, or else to that of the data. Data that is int8 or uint8 passes as it is."""
def _contrib_quantized_act(data: Input = ..., min_data: Input = ..., max_data: Input = ..., *, act_type: Literal['relu'], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _contrib_quantized_batch_norm(data: Input = ..., gamma: Input = ..., beta: Input = ..., moving_mean: Input = ..., moving_var: Input = ..., min_data: Input = ..., max_data: Input = ..., *, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, min_calib_range: float, max_calib_range: float, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`BatchNorm` on int8 values, to which uint8 ones are rounded first. It uses gamma whatever `fix_gamma` says."""
def _contrib_quantized_concat(*data: Input, num_args: int = ..., dim: int = 1, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The inputs are the tensors, and then the min and the max of each. The result has the widest range."""
def _contrib_quantized_conv(data: Input = ..., weight: Input = ..., bias: Input = ..., min_data: Input = ..., max_data: Input = ..., min_weight: Input = ..., max_weight: Input = ..., min_bias: Input = ..., max_bias: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, num_filter: int, num_group: int = 1, no_bias: bool = False, layout: Literal['NCDHW', 'NCHW', 'NCW'] | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`Convolution` on 8-bit values, giving int32."""
def _contrib_quantized_elemwise_add(lhs: Input = ..., rhs: Input = ..., lhs_min: Input = ..., lhs_max: Input = ..., rhs_min: Input = ..., rhs_max: Input = ..., *, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Gives 8 bits with a calibrated range, and int32 without."""
def _contrib_quantized_elemwise_mul(lhs: Input = ..., rhs: Input = ..., lhs_min: Input = ..., lhs_max: Input = ..., rhs_min: Input = ..., rhs_max: Input = ..., *, min_calib_range: float | None = None, max_calib_range: float | None = None, enable_float_output: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Gives floats, or int8 rounded towards zero with a calibrated range, or else int32."""
def _contrib_quantized_embedding(data: Input = ..., weight: Input = ..., min_weight: Input = ..., max_weight: Input = ..., *, input_dim: int, output_dim: int, dtype: DTypeLike = 'float32', sparse_grad: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _contrib_quantized_flatten(data: Input = ..., min_data: Input = ..., max_data: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _contrib_quantized_fully_connected(data: Input = ..., weight: Input = ..., bias: Input = ..., min_data: Input = ..., max_data: Input = ..., min_weight: Input = ..., max_weight: Input = ..., min_bias: Input = ..., max_bias: Input = ..., *, num_hidden: int, no_bias: bool = False, flatten: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`FullyConnected` on 8-bit values, giving int32."""
def _contrib_quantized_pooling(data: Input = ..., min_data: Input = ..., max_data: Input = ..., *, kernel: Sequence[int] | None = None, pool_type: Literal['avg', 'max'] = 'max', global_pool: bool = False, pooling_convention: Literal['full', 'same', 'valid'] = 'valid', stride: Sequence[int] | None = None, pad: Sequence[int] | None = None, p_value: int | None = None, count_include_pad: bool | None = None, layout: Literal['NCDHW', 'NCHW', 'NCW'] | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _contrib_quantized_rnn(data: Input = ..., parameters: Input = ..., state: Input = ..., state_cell: Input = ..., data_scale: Input = ..., data_shift: Input = ..., *, state_size: int, num_layers: int, bidirectional: bool = False, mode: Literal['lstm'], p: float = 0.0, state_outputs: bool = False, projection_size: int | None = None, lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None, lstm_state_clip_nan: bool = False, use_sequence_length: bool = False, quantized: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """An LSTM on what `quantize_asym` gives. Its weights and its outputs are floats."""
def _contrib_requantize(data: Input = ..., min_range: Input = ..., max_range: Input = ..., *, out_type: Literal['auto', 'int8', 'uint8'] = 'int8', min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """From int32 to 8 bits, with the calibrated range or else that of the data."""
def _contrib_round_ste(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Rounds halves away from zero, and passes the gradient on unchanged."""
_sparse__contrib_round_ste = _contrib_round_ste
def _contrib_sign_ste(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sign, which passes the gradient on unchanged."""
_sparse__contrib_sign_ste = _contrib_sign_ste
def _copy(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
identity = _copy
def _cvcopyMakeBorder(data: Input = ..., *, top: int, bot: int, left: int, right: int, type: Literal[0, 1, 2, 3, 4] = 0, value: float = 0.0, values: Sequence[float] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A border that is constant, or repeats, mirrors, wraps or reflects the image. `values` has one per channel."""
def _cvimresize(data: Input = ..., *, w: int, h: int, interp: Literal[0, 1, 2, 3, 4] = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_cvimresize = _cvimresize
def _div_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_DivScalar = _div_scalar
def _equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Equal = _equal
def _equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_EqualScalar = _equal_scalar
def _eye(*, N: int, M: int = 0, k: int = 0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """An N by M matrix with ones on diagonal `k`. It is square if M is 0."""
def _foreach(*data: Input, fn: Callable[..., Any], num_args: int | None = None, num_outputs: int, num_out_data: int, in_state_locs: Sequence[int], in_data_locs: Sequence[int], remain_locs: Sequence[int], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs `fn` on each row. The inputs are those with rows, the states, and then the rest; the `_locs` say which input
    of `fn` each is. Gives the outputs of the steps, stacked, and then the last states."""
def _full(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', value: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_full = _full
def _grad_add(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _greater(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Greater = _greater
def _greater_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Greater_Equal = _greater_equal
def _greater_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_GreaterEqualScalar = _greater_equal_scalar
def _greater_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_GreaterScalar = _greater_scalar
def _histogram(data: Input = ..., bins: Input = ..., *, bin_cnt: int | None = None, range: Sequence[float] | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The count in each bin, and the edges: `bins`, or those of `bin_cnt` equal parts of `range`."""
_npi_histogram = _histogram
def _hypot(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Hypot = _hypot
def _hypot_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_HypotScalar = _hypot_scalar
_npi_hypot_scalar = _hypot_scalar
def _identity_with_attr_like_rhs(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _image_adjust_lighting(data: Input = ..., *, alpha: Sequence[float], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Adds this much of each principal component of colour."""
_npx__image_adjust_lighting = _image_adjust_lighting
def _image_crop(data: Input = ..., *, x: int, y: int, width: int, height: int, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_crop = _image_crop
def _image_flip_left_right(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_flip_left_right = _image_flip_left_right
def _image_flip_top_bottom(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_flip_top_bottom = _image_flip_top_bottom
def _image_normalize(data: Input = ..., *, mean: Sequence[float] | None = None, std: Sequence[float] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`(data - mean) / std`, with the channels first."""
_npx__image_normalize = _image_normalize
def _image_random_brightness(data: Input = ..., *, min_factor: float, max_factor: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_random_brightness = _image_random_brightness
def _image_random_color_jitter(data: Input = ..., *, brightness: float, contrast: float, saturation: float, hue: float, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Makes each of the four changes, by up to its amount, in a random order."""
_npx__image_random_color_jitter = _image_random_color_jitter
def _image_random_contrast(data: Input = ..., *, min_factor: float, max_factor: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_random_contrast = _image_random_contrast
def _image_random_flip_left_right(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Flips half of the time."""
_npx__image_random_flip_left_right = _image_random_flip_left_right
def _image_random_flip_top_bottom(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Flips half of the time."""
_npx__image_random_flip_top_bottom = _image_random_flip_top_bottom
def _image_random_hue(data: Input = ..., *, min_factor: float, max_factor: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_random_hue = _image_random_hue
def _image_random_lighting(data: Input = ..., *, alpha_std: float = 0.05, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Adds a normally distributed amount of each principal component of colour."""
_npx__image_random_lighting = _image_random_lighting
def _image_random_saturation(data: Input = ..., *, min_factor: float, max_factor: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx__image_random_saturation = _image_random_saturation
def _image_resize(data: Input = ..., *, size: Sequence[int], keep_ratio: bool = False, interp: Literal[0, 1, 2, 3, 4] = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """To (width, height), or to one size for both, or with `keep_ratio` for the shorter side."""
_npx__image_resize = _image_resize
def _image_to_tensor(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Puts the channels first, and scales from 0..255 to 0..1."""
_npx__image_to_tensor = _image_to_tensor
def _lesser(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Lesser = _lesser
def _lesser_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Lesser_Equal = _lesser_equal
def _lesser_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_LesserEqualScalar = _lesser_equal_scalar
def _lesser_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_LesserScalar = _lesser_scalar
def _linalg_det(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
linalg_det = _linalg_det
_npi_det = _linalg_det
def _linalg_extractdiag(A: Input = ..., *, offset: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
linalg_extractdiag = _linalg_extractdiag
def _linalg_extracttrian(A: Input = ..., *, offset: int = 0, lower: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The triangle from diagonal `offset` outwards: a lower one by rows, and an upper one by columns."""
linalg_extracttrian = _linalg_extracttrian
def _linalg_gelqf(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Q with orthonormal rows and a lower triangle L, such that `A = L @ Q`."""
linalg_gelqf = _linalg_gelqf
def _linalg_gemm(A: Input = ..., B: Input = ..., C: Input = ..., *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, beta: float = 1.0, axis: int = -2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * A @ B + beta * C`, for matrices whose rows lie along `axis`."""
linalg_gemm = _linalg_gemm
def _linalg_gemm2(A: Input = ..., B: Input = ..., *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * A @ B`, for matrices whose rows lie along `axis`."""
linalg_gemm2 = _linalg_gemm2
def _linalg_inverse(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
linalg_inverse = _linalg_inverse
_npi_inv = _linalg_inverse
def _linalg_makediag(A: Input = ..., *, offset: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
linalg_makediag = _linalg_makediag
def _linalg_maketrian(A: Input = ..., *, offset: int = 0, lower: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse of `extracttrian`, with zeros elsewhere."""
linalg_maketrian = _linalg_maketrian
def _linalg_potrf(A: Input = ..., *, lower: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Cholesky factor."""
linalg_potrf = _linalg_potrf
def _linalg_potri(A: Input = ..., *, lower: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse of the matrix whose Cholesky factor is A."""
linalg_potri = _linalg_potri
def _linalg_slogdet(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The determinant's sign, and the logarithm of its absolute value."""
linalg_slogdet = _linalg_slogdet
_npi_slogdet = _linalg_slogdet
def _linalg_sumlogdiag(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
linalg_sumlogdiag = _linalg_sumlogdiag
def _linalg_syevd(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A symmetric matrix's eigenvectors as rows, and its eigenvalues from the lowest."""
def _linalg_syrk(A: Input = ..., *, transpose: bool = False, alpha: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
linalg_syrk = _linalg_syrk
def _linalg_trmm(A: Input = ..., B: Input = ..., *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * A @ B`, or with `rightside` `alpha * B @ A`. Only one triangle of A is read."""
linalg_trmm = _linalg_trmm
def _linalg_trsm(A: Input = ..., B: Input = ..., *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Solves `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`. Only one triangle of A is read."""
linalg_trsm = _linalg_trsm
def _linspace(*, start: float, stop: float, num: int, endpoint: bool = True, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`num` evenly spaced numbers."""
_npi_linspace = _linspace
def _logical_and(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Logical_And = _logical_and
def _logical_and_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_LogicalAndScalar = _logical_and_scalar
def _logical_or(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Logical_Or = _logical_or
def _logical_or_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_LogicalOrScalar = _logical_or_scalar
def _logical_xor(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Logical_Xor = _logical_xor
def _logical_xor_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_LogicalXorScalar = _logical_xor_scalar
def _maximum(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Maximum = _maximum
def _maximum_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_MaximumScalar = _maximum_scalar
_npi_maximum_scalar = _maximum_scalar
def _minimum(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Minimum = _minimum
def _minimum_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_MinimumScalar = _minimum_scalar
_npi_minimum_scalar = _minimum_scalar
def _minus_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_MinusScalar = _minus_scalar
def _mod(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Mod = _mod
def _mod_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_ModScalar = _mod_scalar
def _mp_adamw_update(weight: Input = ..., grad: Input = ..., mean: Input = ..., var: Input = ..., weight32: Input = ..., rescale_grad: Input = ..., *, lr: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, eta: float, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The weight stays as it is if `rescale_grad` is 0 or not finite."""
def _mul_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_MulScalar = _mul_scalar
def _not_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Not_Equal = _not_equal
def _not_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_NotEqualScalar = _not_equal_scalar
def _np_all(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_any(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_np_sometrue = _np_any
def _np_atleast_1d(*arys: Input, num_args: int = 1, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _np_atleast_2d(*arys: Input, num_args: int = 1, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _np_atleast_3d(*arys: Input, num_args: int = 1, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _np_copy(a: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_cumsum(a: Input = ..., *, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Running sums along `axis`, or through all the elements."""
cumsum = _np_cumsum
def _np_diag(data: Input = ..., *, k: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_diagflat(data: Input = ..., *, k: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_diagonal(data: Input = ..., *, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_dot(a: Input = ..., b: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_max(a: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, initial: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_np_amax = _np_max
def _np_min(a: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, initial: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_np_amin = _np_min
def _np_moveaxis(a: Input = ..., *, source: Sequence[int], destination: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_prod(a: Input = ..., *, axis: Sequence[int] | None = None, dtype: DTypeLike | None = None, keepdims: bool = False, initial: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_np_product = _np_prod
def _np_reshape(a: Input = ..., *, newshape: Sequence[int], order: Literal['C'] = 'C', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_roll(data: Input = ..., *, shift: Sequence[int], axis: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_squeeze(a: Input = ..., *, axis: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_sum(a: Input = ..., *, axis: Sequence[int] | None = None, dtype: DTypeLike | None = None, keepdims: bool = False, initial: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_trace(data: Input = ..., *, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _np_transpose(a: Input = ..., *, axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Puts the axes in this order; by default, reverses them."""
def _npi_absolute(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_abs = _npi_absolute
def _npi_add(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_add_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_arange(*, start: float, stop: float | None = None, step: float = 1.0, repeat: int = 1, infer_range: bool = False, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The numbers from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
def _npi_arccos(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_arccosh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_arcsin(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_arcsinh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_arctan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_arctan2(x1: Input = ..., x2: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_arctan2_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_arctanh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_argmax(data: Input = ..., *, axis: int | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index along `axis`, or among all the elements. A tie goes to the first."""
def _npi_argmin(data: Input = ..., *, axis: int | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index along `axis`, or among all the elements. A tie goes to the first."""
def _npi_around(x: Input = ..., *, decimals: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Rounds to a number of decimals. A half goes to the even digit."""
def _npi_average(a: Input = ..., weights: Input = ..., *, axis: Sequence[int] | None = None, returned: bool = False, weighted: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The weighted mean, and with `returned` the sum of the weights. A vector of weights lies along `axis`."""
def _npi_bernoulli(input1: Input = ..., *, prob: float | None = None, logit: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', is_logit: bool, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """1 with a probability that an attribute or the input gives, and otherwise 0."""
def _npi_bincount(data: Input = ..., weights: Input = ..., *, minlength: int = 0, has_weights: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How often each whole number occurs, or the sum of its weights."""
def _npi_bitwise_and(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_and_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_not(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_or(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_or_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_xor(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_bitwise_xor_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_blackman(*, M: int, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A symmetric window of M points."""
def _npi_boolean_mask_assign_scalar(data: Input = ..., mask: Input = ..., *, value: float, start_axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`data[:, ..., mask] = value` on a copy, with the mask's axes from `start_axis` on."""
def _npi_boolean_mask_assign_tensor(data: Input = ..., mask: Input = ..., value: Input = ..., *, start_axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`data[:, ..., mask] = value` on a copy, with the mask's axes from `start_axis` on."""
def _npi_broadcast_to(array: Input = ..., *, shape: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A -2 in `shape` keeps that size."""
def _npi_cbrt(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_ceil(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_choice(*inputs: Input, a: int | None = None, size: Sequence[int] | None = None, replace: bool = True, weighted: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Indices below `a`, or into the first input. If they are `weighted`, the last input has their probabilities."""
def _npi_cholesky(A: Input = ..., *, lower: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Cholesky factor."""
def _npi_column_stack(*data: Input, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_concatenate(*data: Input, num_args: int = 0, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Joins along `axis`, or with none joins all the elements."""
def _npi_copysign(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_copysign_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_cos(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_cosh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_degrees(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_delete(arr: Input = ..., obj: Input = ..., *, start: int | None = None, stop: int | None = None, step: int | None = None, int_ind: int | None = None, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Without the index `int_ind`, a slice, or those of the indices `obj` that are from 0 up to the size."""
def _npi_diag_indices_from(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """For each axis, the coordinates of the main diagonal."""
def _npi_diff(a: Input = ..., *, n: int = 1, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The differences of neighbours, taken `n` times."""
def _npi_dsplit(data: Input = ..., *, indices: Sequence[int], axis: int = 1, squeeze_axis: bool = False, sections: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Cuts `axis` into `sections`, the first ones longer if need be, or else into pieces that start at `indices`."""
def _npi_dstack(*data: Input, num_args: int = 0, dim: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_ediff1d(input1: Input = ..., *ends: Input, to_begin_arr_given: bool = False, to_end_arr_given: bool = False, to_begin_scalar: float | None = None, to_end_scalar: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The differences of neighbours among all the elements, between two optional ends."""
def _npi_eig(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The eigenvalues, which must be real, and the eigenvectors as columns."""
def _npi_eigh(A: Input = ..., *, UPLO: Literal['L', 'U'] = 'L', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A symmetric matrix's eigenvalues from the lowest, and its eigenvectors as columns, of either sign."""
def _npi_eigvals(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_eigvalsh(A: Input = ..., *, UPLO: Literal['L', 'U'] = 'L', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_einsum(*data: Input, num_args: int = 0, subscripts: str, optimize: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_exp(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_expm1(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_exponential(*inputs: Input, scale: float = 1.0, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_eye(*, N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """An N by M matrix with ones on diagonal `k`."""
def _npi_fix(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_flip(data: Input = ..., *, axis: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reverses the order along `axis`, or along every axis."""
def _npi_floor(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_full_like(a: Input = ..., *, fill_value: float, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_gamma(*inputs: Input, shape: float | None = None, scale: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_greater(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_greater_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_greater_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_greater_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_gumbel(*inputs: Input, loc: float | None = None, scale: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_hamming(*, M: int, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A symmetric window of M points."""
def _npi_hanning(*, M: int, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A symmetric window of M points."""
def _npi_hsplit(data: Input = ..., *, indices: Sequence[int], axis: int = 1, squeeze_axis: bool = False, sections: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol: ...
def _npi_hstack(*data: Input, num_args: int = 0, dim: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_hypot(x1: Input = ..., x2: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_identity(*, shape: Sequence[int], dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_indices(*, dimensions: Sequence[int], dtype: DTypeLike = 'int32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """For each axis of a grid, every element's coordinate on it."""
def _npi_insert_scalar(arr: Input = ..., *others: Input, val: float | None = None, start: int | None = None, stop: int | None = None, step: int | None = None, int_ind: int | None = None, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """As NumPy's `insert`. After `arr` come the values, unless `val` gives one, and then any tensor of indices."""
def _npi_insert_slice(arr: Input = ..., *others: Input, val: float | None = None, start: int | None = None, stop: int | None = None, step: int | None = None, int_ind: int | None = None, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """As NumPy's `insert`. After `arr` come the values, unless `val` gives one, and then any tensor of indices."""
def _npi_insert_tensor(arr: Input = ..., *others: Input, val: float | None = None, start: int | None = None, stop: int | None = None, step: int | None = None, int_ind: int | None = None, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """As NumPy's `insert`. After `arr` come the values, unless `val` gives one, and then any tensor of indices."""
def _npi_isfinite(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_isinf(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_isnan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_isneginf(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_isposinf(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_lcm(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_lcm_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_ldexp(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_ldexp_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_less(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_less_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_less_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_less_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_log(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_log10(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_log1p(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_log2(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_logical_not(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_logistic(*inputs: Input, loc: float | None = None, scale: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_logspace(*, start: float, stop: float, num: int, endpoint: bool = True, base: float = 10.0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`base` to the power of `num` evenly spaced numbers."""
def _npi_matmul(a: Input = ..., b: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_mean(a: Input = ..., *, axis: Sequence[int] | None = None, dtype: DTypeLike | None = None, keepdims: bool = False, initial: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_mod(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_mod_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_multinomial(data: Input = ..., *, n: int, pvals: Sequence[float] | None = None, size: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How often each outcome occurs in `n` trials. The last has whatever probability the others leave."""
def _npi_multiply(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_multiply_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_nan_to_num(data: Input = ..., *, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Replaces NaN and the infinities, those by default with the dtype's limits."""
def _npi_negative(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_norm(data: Input = ..., *, ord: float = 2.0, axis: Sequence[int] | None = None, keepdims: bool = False, flag: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A vector or matrix norm. `flag` is -2 for all the elements, 1 for Frobenius and 2 for nuclear."""
def _npi_normal(*inputs: Input, loc: float | None = None, scale: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_normal_n(*inputs: Input, loc: float | None = None, scale: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_not_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_not_equal_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_ones(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_pad(data: Input = ..., *, pad_width: Sequence[Sequence[int] | int], mode: Literal['constant', 'edge', 'maximum', 'minimum', 'reflect', 'symmetric', 'wrap'] = 'constant', constant_value: float = 0.0, reflect_type: Literal['even'] = 'even', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """As NumPy's `pad`."""
def _npi_pareto(*inputs: Input, a: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_percentile(a: Input = ..., q: Input = ..., *, axis: Sequence[int] | None = None, interpolation: Literal['higher', 'linear', 'lower', 'midpoint', 'nearest'] = 'linear', keepdims: bool = False, q_scalar: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The values below which `q` percent of those on `axis` lie. The axes of `q` come first."""
def _npi_pinv(A: Input = ..., rcond: Input = ..., *, hermitian: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The pseudo-inverse, without the singular values up to `rcond` times the largest."""
def _npi_pinv_scalar_rcond(A: Input = ..., *, rcond: float = 1e-15, hermitian: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The pseudo-inverse, without the singular values up to `rcond` times the largest."""
def _npi_polyval(p: Input = ..., x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The polynomial with the coefficients `p`, highest power first."""
def _npi_power(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_power_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_powerd(*inputs: Input, a: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_radians(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_rarctan2_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_rayleigh(*inputs: Input, scale: float = 1.0, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_rcopysign_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_reciprocal(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_rint(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_rldexp_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_rmod_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_rot90(data: Input = ..., *, k: int = 1, axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_rpower_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_rsubtract_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_rtrue_divide_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32."""
def _npi_sign(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_sin(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_sinh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_solve(A: Input = ..., B: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Solves `A @ X = B`, where B holds vectors or matrices."""
def _npi_sqrt(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_square(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_stack(*data: Input, axis: int = 0, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_std(a: Input = ..., *, axis: Sequence[int] | None = None, dtype: DTypeLike | None = None, ddof: int = 0, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of squared deviations is divided by `ddof` less than their count."""
def _npi_subtract(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_subtract_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
def _npi_svd(A: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """U, the singular values L, and V, such that `A = U @ diag(L) @ V`."""
def _npi_tan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_tanh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _npi_tensordot(a: Input = ..., b: Input = ..., *, a_axes_summed: Sequence[int], b_axes_summed: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums products over pairs of axes."""
def _npi_tensordot_int_axes(a: Input = ..., b: Input = ..., *, axes: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums products over the last `axes` of `a` and the first of `b`."""
def _npi_tensorinv(a: Input = ..., *, ind: int = 2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse of the matrix whose rows are the first `ind` axes."""
def _npi_tensorsolve(a: Input = ..., b: Input = ..., *, a_axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Solves `tensordot(a, x, x.ndim) = b`, after moving `a_axes` to the end."""
def _npi_tril(data: Input = ..., *, k: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeros above diagonal `k`. A vector is taken as every row of a square."""
def _npi_true_divide(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_true_divide_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32."""
def _npi_trunc(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_uniform(*inputs: Input, low: float | None = None, high: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_uniform_n(*inputs: Input, low: float | None = None, high: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_unique(data: Input = ..., *, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False, axis: int | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The distinct elements or slices in order; then where each first is, which each one is, and their counts."""
def _npi_var(a: Input = ..., *, axis: Sequence[int] | None = None, dtype: DTypeLike | None = None, ddof: int = 0, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of squared deviations is divided by `ddof` less than their count."""
def _npi_vstack(*data: Input, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_weibull(*inputs: Input, a: float | None = None, size: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inputs stand in for the parameters that are None, in order."""
def _npi_where(condition: Input = ..., x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_where_lscalar(condition: Input = ..., x: Input = ..., *, scalar: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`scalar` where the condition holds, and `x` elsewhere."""
def _npi_where_rscalar(condition: Input = ..., y: Input = ..., *, scalar: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`y` where the condition holds, and `scalar` elsewhere."""
def _npi_where_scalar2(condition: Input = ..., *, x: float = 0.0, y: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npi_zeros(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npx_constraint_check(input: Input = ..., *, msg: str = 'Constraint violated.', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """True. The request fails with `msg` if any element is false."""
def _npx_nonzero(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One row of coordinates for each element that is not zero."""
_npi_nonzero = _npx_nonzero
def _npx_relu(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _npx_reshape(a: Input = ..., *, newshape: Sequence[int], reverse: bool = False, order: Literal['C'] = 'C', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """-1 fits, -2 copies a size, -3 skips a 1, -4 copies the rest, -5 merges two, and -6 splits one."""
_npi_reshape = _npx_reshape
def _npx_sigmoid(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def _ones(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _plus_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_PlusScalar = _plus_scalar
def _power(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Power = _power
def _power_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_PowerScalar = _power_scalar
def _random_exponential(*, lam: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_exponential = _random_exponential
def _random_exponential_like(data: Input = ..., *, lam: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_gamma(*, alpha: float = 1.0, beta: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_gamma = _random_gamma
def _random_gamma_like(data: Input = ..., *, alpha: float = 1.0, beta: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_generalized_negative_binomial(*, mu: float = 1.0, alpha: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_generalized_negative_binomial = _random_generalized_negative_binomial
def _random_generalized_negative_binomial_like(data: Input = ..., *, mu: float = 1.0, alpha: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_negative_binomial(*, k: float = 1.0, p: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_negative_binomial = _random_negative_binomial
def _random_negative_binomial_like(data: Input = ..., *, k: float = 1.0, p: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_normal(*, loc: float = 0.0, scale: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_normal = _random_normal
normal = _random_normal
def _random_normal_like(data: Input = ..., *, loc: float = 0.0, scale: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_pdf_dirichlet(sample: Input = ..., alpha: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_dirichlet = _random_pdf_dirichlet
def _random_pdf_exponential(sample: Input = ..., lam: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_exponential = _random_pdf_exponential
def _random_pdf_gamma(sample: Input = ..., alpha: Input = ..., beta: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_gamma = _random_pdf_gamma
def _random_pdf_generalized_negative_binomial(sample: Input = ..., mu: Input = ..., alpha: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_generalized_negative_binomial = _random_pdf_generalized_negative_binomial
def _random_pdf_negative_binomial(sample: Input = ..., k: Input = ..., p: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_negative_binomial = _random_pdf_negative_binomial
def _random_pdf_normal(sample: Input = ..., mu: Input = ..., sigma: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_normal = _random_pdf_normal
def _random_pdf_poisson(sample: Input = ..., lam: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_poisson = _random_pdf_poisson
def _random_pdf_uniform(sample: Input = ..., low: Input = ..., high: Input = ..., *, is_log: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_pdf_uniform = _random_pdf_uniform
def _random_poisson(*, lam: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_poisson = _random_poisson
def _random_poisson_like(data: Input = ..., *, lam: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _random_randint(*, low: int, high: int, shape: Sequence[int] | None = None, dtype: DTypeLike = 'int32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whole numbers from `low` up to `high`."""
random_randint = _random_randint
_npi_random_randint = _random_randint
def _random_uniform(*, low: float = 0.0, high: float = 1.0, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
random_uniform = _random_uniform
uniform = _random_uniform
def _random_uniform_like(data: Input = ..., *, low: float = 0.0, high: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _ravel_multi_index(data: Input = ..., *, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The flat index of each column of coordinates."""
ravel_multi_index = _ravel_multi_index
def _rdiv_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_RDivScalar = _rdiv_scalar
def _rminus_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_RMinusScalar = _rminus_scalar
def _rmod_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_RModScalar = _rmod_scalar
def _rnn_param_concat(*data: Input, num_args: int = 0, dim: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_rnn_param_concat = _rnn_param_concat
def _rpower_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The scalar takes the dtype of `data`. Without `is_int`, integers are computed as float64."""
_RPowerScalar = _rpower_scalar
def _sample_exponential(lam: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_exponential = _sample_exponential
def _sample_gamma(alpha: Input = ..., beta: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_gamma = _sample_gamma
def _sample_generalized_negative_binomial(mu: Input = ..., alpha: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_generalized_negative_binomial = _sample_generalized_negative_binomial
def _sample_multinomial(data: Input = ..., *, shape: Sequence[int] | None = None, get_prob: bool = False, dtype: DTypeLike = 'int32', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Indices drawn by the probabilities on the last axis, and with `get_prob` the logarithms of theirs."""
sample_multinomial = _sample_multinomial
def _sample_negative_binomial(k: Input = ..., p: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_negative_binomial = _sample_negative_binomial
def _sample_normal(mu: Input = ..., sigma: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_normal = _sample_normal
def _sample_poisson(lam: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_poisson = _sample_poisson
def _sample_uniform(low: Input = ..., high: Input = ..., *, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Draws of `shape` for each element of the parameters."""
sample_uniform = _sample_uniform
def _sample_unique_zipfian(*, range_max: int, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Rows of distinct numbers below `range_max`, drawn log-uniformly, and the number of draws that each row took."""
def _scatter_elemwise_div(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides only the elements that `lhs` stores."""
def _scatter_minus_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Changes only the elements that `data` stores."""
def _scatter_plus_scalar(data: Input = ..., *, scalar: float = 1.0, is_int: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Changes only the elements that `data` stores."""
def _scatter_set_nd(lhs: Input = ..., rhs: Input = ..., indices: Input = ..., *, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `lhs`, with the slices of `rhs` at the coordinates along the first axis of `indices`."""
_npi_scatter_set_nd = _scatter_set_nd
def _sg_mkldnn_conv(*data: Input, subgraph: Callable[..., Any], with_bn: bool = False, with_act: bool = False, with_sum: bool = False, with_postsum_act: bool = False, quantized: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A convolution with what follows it. Quantized, it also takes the range of its data and of what it adds."""
def _sg_mkldnn_fully_connected(*data: Input, subgraph: Callable[..., Any], with_eltwise: bool = False, quantized: bool = False, channel_wise_quantize: bool | None = None, enable_float_output: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A dense layer with its activation. Quantized, it also takes each input's range, or only that of its data."""
def _sg_mkldnn_selfatt_qk(*data: Input, subgraph: Callable[..., Any] | None = None, heads: int, quantized: bool = False, enable_float_output: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`_contrib_interleaved_matmul_selfatt_qk`. Quantized, it also takes its input's range."""
def _sg_mkldnn_selfatt_valatt(*data: Input, subgraph: Callable[..., Any] | None = None, heads: int, quantized: bool = False, enable_float_output: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`_contrib_interleaved_matmul_selfatt_valatt`. Quantized, it also takes each input's range."""
def _shuffle(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows in a random order."""
shuffle = _shuffle
_npi_shuffle = _shuffle
def _slice_assign(lhs: Input = ..., rhs: Input = ..., *, begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `lhs` with `rhs` in place of a slice."""
_crop_assign = _slice_assign
_npi_slice_assign = _slice_assign
def _slice_assign_scalar(data: Input = ..., *, scalar: float = 0.0, begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `data` with a slice filled."""
_crop_assign_scalar = _slice_assign_scalar
_npi_slice_assign_scalar = _slice_assign_scalar
def _sparse_adagrad_update(weight: Input = ..., grad: Input = ..., history: Input = ..., *, lr: float, epsilon: float = 1e-07, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _sparse_retain(data: Input = ..., indices: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeros in place of the rows that `indices` does not name."""
def _split_v2(data: Input = ..., *, indices: Sequence[int], axis: int = 1, squeeze_axis: bool = False, sections: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Cuts `axis` into `sections`, the first ones longer if need be, or else into pieces that start at `indices`."""
_npi_split = _split_v2
def _square_sum(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
def _unravel_index(data: Input = ..., *, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A column of coordinates for each flat index."""
unravel_index = _unravel_index
def _while_loop(*data: Input, cond: Callable[..., Any], func: Callable[..., Any], num_args: int | None = None, num_outputs: int, num_out_data: int, max_iterations: int, cond_input_locs: Sequence[int], func_input_locs: Sequence[int], func_var_locs: Sequence[int], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs `func` while `cond` holds. The `_input_locs` say which input each block input is, and `func_var_locs` which
    inputs of `func` are the states. Gives `max_iterations` rows of each step output, zeros where no step ran, and then
    the last states."""
def _zeros(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def _zeros_without_dtype(*, shape: Sequence[int] | None = None, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def abs(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_abs = abs
def adam_update(weight: Input = ..., grad: Input = ..., mean: Input = ..., var: Input = ..., *, lr: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_adam_update = adam_update
def add_n(*args: Input, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of any number of tensors."""
ElementWiseSum = add_n
_sparse_add_n = add_n
_sparse_ElementWiseSum = add_n
def all_finite(data: Input = ..., *, init_output: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """1 if every element is finite, and otherwise 0."""
def amp_cast(data: Input = ..., *, dtype: DTypeLike, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Casts float32, float16 and bfloat16. Other types pass as they are."""
def amp_multicast(*data: Input, num_outputs: int, cast_narrow: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Casts as `amp_cast` does, to the widest of the inputs' types, or to the narrowest."""
def arccos(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arccos = arccos
def arccosh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arccosh = arccosh
def arcsin(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arcsin = arcsin
def arcsinh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arcsinh = arcsinh
def arctan(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arctan = arctan
def arctanh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_arctanh = arctanh
def argmax(data: Input = ..., *, axis: int | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index along `axis`, or among all the elements, in the dtype of `data`. A tie goes to the first."""
def argmax_channel(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def argmin(data: Input = ..., *, axis: int | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index along `axis`, or among all the elements, in the dtype of `data`. A tie goes to the first."""
def argsort(data: Input = ..., *, axis: int = -1, is_ascend: bool = True, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The indices that sort `data`. Equal elements keep their order."""
_npi_argsort = argsort
def batch_dot(lhs: Input = ..., rhs: Input = ..., *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Literal['csr', 'default', 'row_sparse'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The product of each pair of matrices."""
_npx_batch_dot = batch_dot
def batch_take(a: Input = ..., indices: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One element from each row."""
def broadcast_add(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
broadcast_plus = broadcast_add
_sparse_broadcast_add = broadcast_add
_sparse_broadcast_plus = broadcast_add
def broadcast_axis(data: Input = ..., *, axis: Sequence[int] | None = None, size: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Stretches each of `axis` from 1 to its `size`."""
broadcast_axes = broadcast_axis
def broadcast_div(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_broadcast_div = broadcast_div
def broadcast_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_greater(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_greater_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_hypot(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_lesser(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_lesser_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_like(lhs: Input = ..., rhs: Input = ..., *, lhs_axes: Sequence[int] | None = None, rhs_axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Stretches `lhs` to the shape of `rhs`, or only `lhs_axes` to the sizes of `rhs_axes`."""
def broadcast_logical_and(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_logical_or(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_logical_xor(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_maximum(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_maximum = broadcast_maximum
def broadcast_minimum(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_minimum = broadcast_minimum
def broadcast_mod(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_mul(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_broadcast_mul = broadcast_mul
def broadcast_not_equal(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_power(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def broadcast_sub(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
broadcast_minus = broadcast_sub
_sparse_broadcast_sub = broadcast_sub
_sparse_broadcast_minus = broadcast_sub
def broadcast_to(data: Input = ..., *, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A 0 in `shape` keeps that size."""
def cast_storage(data: Input = ..., *, stype: Literal['csr', 'default', 'row_sparse'], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same values. They stay dense, so that their size does not depend on them."""
_sparse_cast_storage = cast_storage
def cbrt(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_cbrt = cbrt
def ceil(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_ceil = ceil
def clip(data: Input = ..., *, a_min: float, a_max: float, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_clip = clip
_sparse_clip = clip
def col2im(data: Input = ..., *, output_size: Sequence[int], kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums the columns that `im2col` gives back into an image."""
def cos(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_cos = cos
def cosh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_cosh = cosh
def degrees(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_degrees = degrees
def depth_to_space(data: Input = ..., *, block_size: int, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def diag(data: Input = ..., *, k: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A matrix with a vector on diagonal `k`, or that diagonal of two axes."""
def dot(lhs: Input = ..., rhs: Input = ..., *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Literal['csr', 'default', 'row_sparse'] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums products over the last axis of `lhs` and the first of `rhs`. Transposing takes the other end."""
_sparse_dot = dot
def elemwise_add(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Plus = elemwise_add
_add = elemwise_add
_plus = elemwise_add
_sparse_elemwise_add = elemwise_add
def elemwise_div(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Div = elemwise_div
_div = elemwise_div
_sparse_elemwise_div = elemwise_div
def elemwise_mul(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Mul = elemwise_mul
_mul = elemwise_mul
_sparse_elemwise_mul = elemwise_mul
def elemwise_sub(lhs: Input = ..., rhs: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_Minus = elemwise_sub
_minus = elemwise_sub
_sub = elemwise_sub
_sparse_elemwise_sub = elemwise_sub
def erf(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_npx_erf = erf
def erfinv(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_npx_erfinv = erfinv
def exp(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_exp = exp
def expand_dims(data: Input = ..., *, axis: int, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_expand_dims = expand_dims
def expm1(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_expm1 = expm1
def fix(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_fix = fix
def floor(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_floor = floor
def ftml_update(weight: Input = ..., grad: Input = ..., d: Input = ..., v: Input = ..., z: Input = ..., *, lr: float, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-08, t: int, wd: float = 0.0, rescale_grad: float = 1.0, clip_grad: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def ftrl_update(weight: Input = ..., grad: Input = ..., z: Input = ..., n: Input = ..., *, lr: float, lamda1: float = 0.01, beta: float = 1.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_ftrl_update = ftrl_update
def gamma(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_npx_gamma = gamma
_sparse_gamma = gamma
def gammaln(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_npx_gammaln = gammaln
_sparse_gammaln = gammaln
def gather_nd(data: Input = ..., indices: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The slices whose coordinates lie along the first axis of `indices`."""
_npi_gather_nd = gather_nd
_npx_gather_nd = gather_nd
def hard_sigmoid(data: Input = ..., *, alpha: float = 0.2, beta: float = 0.5, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * data + beta`, clipped to [0, 1]."""
def im2col(data: Input = ..., *, kernel: Sequence[int], stride: Sequence[int] | None = None, dilate: Sequence[int] | None = None, pad: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """What each window sees, as [batch, channels * kernel elements, windows]."""
def khatri_rao(*args: Input, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Kronecker product of the matrices' first columns, of their second ones, and so on."""
def lamb_update_phase1(weight: Input = ..., grad: Input = ..., mean: Input = ..., var: Input = ..., *, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, t: int, bias_correction: bool = True, wd: float, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The direction of the step, for the second phase."""
def lamb_update_phase2(weight: Input = ..., g: Input = ..., r1: Input = ..., r2: Input = ..., *, lr: float, lower_bound: float = -1.0, upper_bound: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A step along `g`, scaled by the weight's norm `r1` over its own norm `r2`."""
def log(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_log = log
def log10(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_log10 = log10
def log1p(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_log1p = log1p
def log2(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_log2 = log2
def log_softmax(data: Input = ..., *, axis: int = -1, temperature: float | None = None, dtype: DTypeLike | None = None, use_length: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx_log_softmax = log_softmax
def logical_not(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def make_loss(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_make_loss = make_loss
def max(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
max_axis = max
def mean(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
_sparse_mean = mean
def min(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
min_axis = min
def moments(data: Input = ..., *, axes: Sequence[int] | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The mean and the variance."""
def mp_lamb_update_phase1(weight: Input = ..., grad: Input = ..., mean: Input = ..., var: Input = ..., weight32: Input = ..., *, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, t: int, bias_correction: bool = True, wd: float, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The direction of the step, for the second phase."""
def mp_lamb_update_phase2(weight: Input = ..., g: Input = ..., r1: Input = ..., r2: Input = ..., weight32: Input = ..., *, lr: float, lower_bound: float = -1.0, upper_bound: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A step along `g`, scaled by the weight's norm `r1` over its own norm `r2`."""
def mp_nag_mom_update(weight: Input = ..., grad: Input = ..., mom: Input = ..., weight32: Input = ..., *, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def mp_sgd_mom_update(weight: Input = ..., grad: Input = ..., mom: Input = ..., weight32: Input = ..., *, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def mp_sgd_update(weight: Input = ..., grad: Input = ..., weight32: Input = ..., *, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def multi_all_finite(*data: Input, num_arrays: int = 1, init_output: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """1 if every element of every input is finite, and otherwise 0."""
def multi_lars(lrs: Input = ..., weights_sum_sq: Input = ..., grads_sum_sq: Input = ..., wds: Input = ..., *, eta: float, eps: float, rescale_grad: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each learning rate, scaled by its weight's norm over its gradient's."""
def multi_sum_sq(*data: Input, num_arrays: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of squares of each input."""
def nag_mom_update(weight: Input = ..., grad: Input = ..., mom: Input = ..., *, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def nanprod(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
def nansum(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
def negative(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_negative = negative
def norm(data: Input = ..., *, ord: Literal[1, 2] = 2, axis: Sequence[int] | None = None, out_dtype: DTypeLike | None = None, keepdims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The L1 or L2 norm of all the elements on `axis`, also where those form a matrix."""
_sparse_norm = norm
def one_hot(indices: Input = ..., *, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """An index out of range gives a row of `off_value`."""
_npx_one_hot = one_hot
def ones_like(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def pick(data: Input = ..., index: Input = ..., *, axis: int = -1, keepdims: bool = False, mode: Literal['clip', 'wrap'] = 'clip', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One element from each run along `axis`."""
choose_element_0index = pick
_npx_pick = pick
def prod(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
def radians(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_radians = radians
def rcbrt(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def reciprocal(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def relu(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_relu = relu
def repeat(data: Input = ..., *, repeats: int, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Repeats each element along `axis`, or in a vector of them all."""
_np_repeat = repeat
def reshape_like(lhs: Input = ..., rhs: Input = ..., *, lhs_begin: int | None = None, lhs_end: int | None = None, rhs_begin: int | None = None, rhs_end: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`lhs` with a run of its sizes replaced by a run of those of `rhs`; by default, all by all."""
_npx_reshape_like = reshape_like
def reverse(data: Input = ..., *, axis: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
flip = reverse
def rint(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_rint = rint
def rmsprop_update(weight: Input = ..., grad: Input = ..., n: Input = ..., *, lr: float, gamma1: float = 0.95, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def rmspropalex_update(weight: Input = ..., grad: Input = ..., n: Input = ..., g: Input = ..., delta: Input = ..., *, lr: float, gamma1: float = 0.95, gamma2: float = 0.9, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def round(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_round = round
def rsqrt(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_rsqrt = rsqrt
def scatter_nd(data: Input = ..., indices: Input = ..., *, shape: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeros, with the slices of `data` at the coordinates along the first axis of `indices`."""
def sgd_mom_update(weight: Input = ..., grad: Input = ..., mom: Input = ..., *, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_sgd_mom_update = sgd_mom_update
def sgd_update(weight: Input = ..., grad: Input = ..., *, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_sgd_update = sgd_update
def shape_array(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npx_shape_array = shape_array
def sigmoid(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_sigmoid = sigmoid
def sign(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_sign = sign
def signsgd_update(weight: Input = ..., grad: Input = ..., *, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def signum_update(weight: Input = ..., grad: Input = ..., mom: Input = ..., *, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, wd_lh: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def sin(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_sin = sin
def sinh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_sinh = sinh
def size_array(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def slice(data: Input = ..., *, begin: Sequence[int | None], end: Sequence[int | None], step: Sequence[int | None] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`begin:end:step` of each of the first axes, as in Python."""
crop = slice
_npi_slice = slice
_npx_slice = slice
_sparse_slice = slice
def slice_axis(data: Input = ..., *, axis: int, begin: int, end: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def slice_like(data: Input = ..., shape_like: Input = ..., *, axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cuts the ends of `axes`, by default of all, down to the sizes of `shape_like`."""
def smooth_l1(data: Input = ..., *, scalar: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Quadratic within `1 / scalar**2` of zero, and linear beyond."""
_npx_smooth_l1 = smooth_l1
def softmax(data: Input = ..., length: Input = ..., *, axis: int = -1, temperature: float | None = None, dtype: DTypeLike | None = None, use_length: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """With `length`, which lacks `axis`, only so many values of each slice count, and the others give 0."""
_npx_softmax = softmax
def softmax_cross_entropy(data: Input = ..., label: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum over the rows, as a vector of one. A probability counts as at least 1e-8."""
def softmin(data: Input = ..., *, axis: int = -1, temperature: float | None = None, dtype: DTypeLike | None = None, use_length: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def softsign(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
def sort(data: Input = ..., *, axis: int = -1, is_ascend: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_sort = sort
def space_to_depth(data: Input = ..., *, block_size: int, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def sqrt(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_sqrt = sqrt
def square(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_square = square
def squeeze(data: Input = ..., *, axis: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Removes axes of size 1, but leaves at least one axis."""
def stack(*data: Input, axis: int = 0, num_args: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
def sum(data: Input = ..., *, axis: Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reduces over `axis`, or with `exclude` over the other axes."""
sum_axis = sum
_sparse_sum = sum
def take(a: Input = ..., indices: Input = ..., *, axis: int = 0, mode: Literal['clip', 'raise', 'wrap'] = 'clip', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The slices along `axis` that `indices` names. By default an index out of range, such as -1, is clipped."""
_npi_take = take
def tan(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_tan = tan
def tanh(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Integers are computed as float32, and the result is truncated."""
_sparse_tanh = tanh
def tile(data: Input = ..., *, reps: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_npi_tile = tile
def topk(data: Input = ..., *, axis: int = -1, k: int = 1, ret_typ: Literal['both', 'indices', 'mask', 'value'] = 'indices', is_ascend: bool = False, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The `k` largest elements, or all of them if `k` is below 1: their indices, their values, both, or a mask."""
_npx_topk = topk
def transpose(data: Input = ..., *, axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Puts the axes in this order; by default, reverses them."""
def trunc(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_trunc = trunc
def where(condition: Input = ..., x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x` where the condition is not 0, and `y` elsewhere. A vector of conditions chooses whole rows."""
_sparse_where = where
def zeros_like(data: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol: ...
_sparse_zeros_like = zeros_like
