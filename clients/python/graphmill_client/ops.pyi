# Written by clients/python/generate_ops.py. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from graphmill_client.symbol.making import Annotations, Input
from graphmill_client.symbol.symbols import Symbol

def abs(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The absolute value."""
def acos(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse cosine."""
def acosh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse hyperbolic cosine."""
def adadelta_update(weight: Input = ..., gradient: Input = ..., squares: Input = ..., squared_steps: Input = ..., lr: float | Symbol = 1.0, rho: float | Symbol = 0.9, epsilon: float | Symbol = 1e-06, weight_decay: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of Adadelta, which keeps running means of the squared gradients and of its squared steps."""
def adagrad_update(weight: Input = ..., gradient: Input = ..., squares: Input = ..., lr: float | Symbol = 0.01, epsilon: float | Symbol = 1e-10, weight_decay: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of Adagrad, which divides by the root of the sum of all squared gradients."""
def adam_update(weight: Input = ..., gradient: Input = ..., mean: Input = ..., squares: Input = ..., step: int | Symbol = ..., lr: float | Symbol = 0.001, beta1: float | Symbol = 0.9, beta2: float | Symbol = 0.999, epsilon: float | Symbol = 1e-08, weight_decay: float | Symbol = 0.0, *, decoupled: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of Adam, whose first `step` is 1. With `decoupled` it is AdamW: the decay stays out of the averages."""
def adamax_update(weight: Input = ..., gradient: Input = ..., mean: Input = ..., largest: Input = ..., step: int | Symbol = ..., lr: float | Symbol = 0.002, beta1: float | Symbol = 0.9, beta2: float | Symbol = 0.999, epsilon: float | Symbol = 1e-08, weight_decay: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of Adamax, which divides by a fading maximum of the gradient's magnitude. Its first `step` is 1."""
def adaptive_average_pool(x: Input = ..., sizes: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Means of windows that give these spatial sizes. Window i of n spans i / n to (i + 1) / n, rounded outward."""
def adaptive_max_pool(x: Input = ..., sizes: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest value in each of the windows of `adaptive_average_pool`."""
def add(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x + y`."""
def add_n(*inputs: Input, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of any number of tensors."""
def affine_grid(theta: Input = ..., sizes: Sequence[int] | Symbol = ..., *, align_corners: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The grid for `grid_sample` that applies the matrices `theta` to an image of these spatial sizes."""
def arange(start: int | float | Symbol = ..., stop: int | float | Symbol | None = None, step: int | float | Symbol = 1, *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The numbers from `start` up to `stop`, `step` apart. With one bound, from 0 up to that.
    
    Without a `dtype` they are int64, or float32 if an argument is a float."""
def argmax(x: Input = ..., *, axis: int = -1, keep_dims: bool = False, last: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index of the largest element on `axis`: the first of equals, or with `last` the last."""
def argmin(x: Input = ..., *, axis: int = -1, keep_dims: bool = False, last: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The index of the smallest element on `axis`: the first of equals, or with `last` the last."""
def argsort(x: Input = ..., *, axis: int = -1, descending: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The indices that `sort` gives."""
def array(*values: Input, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """An array of these values, or an empty one."""
def array_concat(x: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its tensors end to end along `axis`."""
def array_length(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How many values it holds."""
def array_read(x: Input = ..., index: int | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The value at `index`. A negative one counts from the end."""
def array_stack(x: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Its tensors along a new axis."""
def array_to_ragged(x: Input = ..., *, dtype: DTypeLike = 'float32', row_shape: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each tensor as a sequence of its rows. An empty array gives rows of `dtype` and `row_shape`."""
def array_unstack(x: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The slices along `axis`."""
def array_write(x: Input = ..., value: Input = ..., index: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """With `value` in place of the one at `index`. By default, or at the length, it is added at the end."""
def asin(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse sine."""
def asinh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse hyperbolic sine."""
def assert_(condition: Input = ..., *, message: str = 'a condition that holds', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Fails the request, saying that `message` was expected, unless every element of `condition` is true."""
def atan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse tangent."""
def atan2(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse tangent of `x / y`, in the quadrant that their signs give."""
def atanh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse hyperbolic tangent."""
def attention(query: Input = ..., key: Input = ..., value: Input = ..., mask: Input = ..., scale: float | Symbol | None = None, *, causal: bool = False, softcap: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Scaled dot-product attention. Neighbouring query heads may share a key head.
    
    A boolean mask is true where a key takes part; any other is added to the scores. A query with no key gives zeros.
    With `causal`, query i sees keys 0 to i."""
def average_pool(x: Input = ..., *, kernel: Sequence[int], strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, ceil_mode: bool = False, count: Literal['input', 'padding', 'window'] = 'input', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean of each window. It counts only the input, the padding too, or even what `ceil_mode` adds beyond."""
def batch_norm(x: Input = ..., scale: Input = ..., bias: Input = ..., mean: Input = ..., variance: Input = ..., epsilon: float | Symbol = 1e-05, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normalizes each channel by the given statistics."""
def batch_norm_training(x: Input = ..., scale: Input = ..., bias: Input = ..., mean: Input = ..., variance: Input = ..., epsilon: float | Symbol = 1e-05, momentum: float | Symbol = 0.9, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Normalizes each channel by its own statistics. Also gives the running ones, which keep `momentum` of the old."""
def bilinear(x: Input = ..., y: Input = ..., weight: Input = ..., bias: Input = ..., *, units: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x @ weight[k] @ y + bias[k]` for each unit k, over the last axes."""
def binary_cross_entropy(x: Input = ..., targets: Input = ..., positive_weight: float | Symbol = 1.0, *, from_logits: bool = True, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cross-entropy of each logit against a target from 0 to 1. `positive_weight` may have one value per class.
    
    Without `from_logits`, `x` holds probabilities, and their logarithms count as no less than -100."""
def bincount(indices: Input = ..., count: int | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How often each number from 0 to `count - 1` occurs."""
def bitcast(x: Input = ..., *, dtype: DTypeLike, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Read the same bits as another type of the same width."""
def bitwise_and(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x & y`."""
def bitwise_not(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`~x`."""
def bitwise_or(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x | y`."""
def bitwise_xor(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x ^ y`."""
def box_convert(boxes: Input = ..., *, source: Literal['centre_size', 'corner_size', 'corners'] = 'corners', target: Literal['centre_size', 'corner_size', 'corners'] = 'corners', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same boxes as two corners, as a centre and a size, or as the first corner and a size."""
def box_decode(codes: Input = ..., anchors: Input = ..., *, deviations: Sequence[float] = (1, 1, 1, 1), name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The boxes that `box_encode` gives these codes for."""
def box_encode(boxes: Input = ..., anchors: Input = ..., *, deviations: Sequence[float] = (1, 1, 1, 1), name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each box's shift from its anchor in anchor sizes, and the logarithm of its relative size, over `deviations`."""
def box_iou(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Intersection over union of each box of [..., m, 4] with each of [..., n, 4]. Two empty boxes give zero."""
def call(*inputs: Input, body: Callable[..., Any], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs a block on these inputs."""
def cast(x: Input = ..., *, dtype: DTypeLike, saturate: bool = True, round_mode: Literal['down', 'nearest', 'up'] = 'up', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Convert each element. `saturate` applies to 8-bit floats, and `round_mode` to float8_e8m0fnu."""
def cast_like(x: Input = ..., like: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Convert each element to the dtype of `like`."""
def cbrt(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The cube root, with the sign of `x`."""
def ceil(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The smallest integer that is not below `x`."""
def celu(x: Input = ..., alpha: float | Symbol = 1.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * (exp(x / alpha) - 1)` below zero, and `x` elsewhere."""
def cholesky(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The lower triangular `l` with `l @ l.T == x`, for positive definite matrices. It reads their lower triangles."""
def clip(x: Input = ..., low: float | Symbol | None = None, high: float | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`minimum(maximum(x, low), high)`. A bound that is left out does not apply."""
def clip_by_norm(limit: float | Symbol = ..., *gradients: Input, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The gradients, scaled down together so that their joint Euclidean norm is at most `limit`. Then that norm."""
def compress(input: Input = ..., condition: Input = ..., *, axis: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The slices along `axis`, or else the elements, at which `condition` holds."""
def concat(*inputs: Input, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Join tensors along `axis`."""
def cond(condition: bool | Symbol = ..., *inputs: Input, then_block: Callable[..., Any], else_block: Callable[..., Any], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs one of two blocks on `inputs`."""
def constant(value: bool | int | float | str | Sequence[bool | int | float | str] | Symbol = ..., *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A tensor, or a number, string or list as one. Without a `dtype`, integers are int64 and other numbers float32."""
def conv(x: Input = ..., weight: Input = ..., bias: Input = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, groups: int = 1, filters: int | None = None, kernel: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cross-correlation with a weight of [filters, channels / groups, *kernel], over any number of spatial axes."""
def conv_transpose(x: Input = ..., weight: Input = ..., bias: Input = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, groups: int = 1, output_padding: Sequence[int] | None = None, output_size: Sequence[int] | None = None, filters: int | None = None, kernel: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The gradient of `conv` with respect to its input, with a weight of [channels, filters / groups, *kernel].
    
    Pads crop the result; `output_size` decides them if given."""
def copysign(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The magnitude of `x` with the sign of `y`."""
def cos(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The cosine of an angle in radians."""
def cosh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The hyperbolic cosine."""
def cosine_loss(x: Input = ..., y: Input = ..., targets: Input = ..., margin: float | Symbol = 0.0, *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """For vectors in the last axis: `1 - cosine` where the target is above 0, and else `max(0, cosine - margin)`."""
def cosine_similarity(x: Input = ..., y: Input = ..., epsilon: float | Symbol = 1e-08, *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The cosine of the angle between vectors along `axis`. A length counts as no less than `epsilon`."""
def cosine_window(size: int | Symbol = ..., *, weights: Sequence[float] = (0.5, -0.5), periodic: bool = True, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A weighted sum of harmonics. The default is Hann's window, and [0.54, -0.46] gives Hamming's."""
def cross(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The cross product of the vectors in the last axis."""
def cross_entropy(scores: Input = ..., labels: Input = ..., weights: Input = ..., *, ignore_index: int | None = None, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The negative log-likelihood of the labels under a softmax of the scores. Also gives the log-probabilities."""
def csr(values: Input = ..., indices: Input = ..., shape: Sequence[int] | Symbol = ..., indptr: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A matrix whose row i has `values[indptr[i]:indptr[i + 1]]`, in the columns that `indices` gives."""
def csr_parts(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """What `csr` takes."""
def ctc_decode(scores: Input = ..., lengths: Input = ..., *, blank: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The best class of each step, less repeats and blanks. Each row of labels is padded with the blank."""
def ctc_loss(scores: Input = ..., labels: Input = ..., lengths: Input = ..., label_lengths: Input = ..., *, blank: int = 0, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Minus the log-probability of each row of `labels`, under a softmax of scores of [batch, steps, classes].
    
    It is infinite for labels that do not fit their steps. The mean is over the batch."""
def cummax(x: Input = ..., axis: int | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest value so far along `axis`."""
def cummin(x: Input = ..., axis: int | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The smallest value so far along `axis`."""
def cumprod(x: Input = ..., axis: int | Symbol = ..., *, exclusive: bool = False, reverse: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Running products. With `exclusive`, each leaves out its own element; with `reverse`, they start from the end."""
def cumsum(x: Input = ..., axis: int | Symbol = ..., *, exclusive: bool = False, reverse: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Running sums. With `exclusive`, each leaves out its own element; with `reverse`, they start from the end."""
def deform_conv(x: Input = ..., weight: Input = ..., offsets: Input = ..., bias: Input = ..., mask: Input = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | None = None, dilations: Sequence[int] | None = None, groups: int = 1, offset_groups: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A convolution whose taps are moved by `offsets` and weighted by `mask`, at each output position."""
def depth_to_space(x: Input = ..., *, size: int, order: Literal['blocks_first', 'channels_first'] = 'channels_first', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Spread runs of channels over square blocks of pixels. `order` says which varies slowest among the channels."""
def dequantize(x: Input = ..., scale: Input = ..., zero_point: Input = ..., *, axis: int = 1, block_size: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """(x - zero_point) * scale, in float32. There is one scale, one per slice along `axis`, or one per block."""
def det(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The determinant of each matrix in the last two axes."""
def dft(input: Input = ..., dft_length: int | Symbol | None = None, axis: int | Symbol = -2, *, inverse: bool = False, onesided: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The discrete Fourier transform along `axis`. With `onesided`, a real signal and half of its spectrum.
    
    The last axis holds a real part, or a real and an imaginary one."""
def diagonal(x: Input = ..., *, offset: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Of each matrix in the last two axes, the diagonal that lies `offset` above the main one."""
def diagonal_matrix(x: Input = ..., *, offset: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """For each vector in the last axis, the square matrix that has it `offset` above the main diagonal."""
def digamma(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The derivative of `lgamma`."""
def div(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x / y`. A quotient of integers is rounded toward zero."""
def dropout(x: Input = ..., rate: float | Symbol = 0.5, training: bool | Symbol = True, seed: int | Symbol | None = None, *, shared_axes: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeroes a share `rate` of the elements and scales up the rest. Without `training` it changes nothing.
    
    One draw holds for all of each of `shared_axes`: [2, 3] drops whole channels of images."""
def dynamic_quantize(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Quantizes to uint8 over the range of `x` and zero. Also gives the scale and the zero point."""
def eigh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The rising eigenvalues of symmetric matrices, read from their lower triangles, and the eigenvectors as columns.
    
    The largest entry of each is positive."""
def einsum(*operands: Input, equation: str, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums of products in Einstein's notation, such as `bij,bjk->bik`."""
def elu(x: Input = ..., alpha: float | Symbol = 1.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * (exp(x) - 1)` below zero, and `x` elsewhere."""
def embedding(indices: Input = ..., weight: Input = ..., *, vocabulary: int | None = None, units: int | None = None, padding_index: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The row of a weight of [vocabulary, units] for each index. One that equals `padding_index` gives zeros."""
def embedding_bag(indices: Input = ..., weight: Input = ..., shares: Input = ..., *, vocabulary: int | None = None, units: int | None = None, padding_index: int | None = None, mode: Literal['max', 'mean', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Pools the embeddings along the last axis of `indices`, each times its share.
    
    Padding is left out, and an empty bag gives zeros."""
def equal(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x == y`, of numbers or of strings."""
def erf(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The error function."""
def erfc(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`1 - erf(x)`, which stays exact for large `x`."""
def erfinv(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse of the error function."""
def exp(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`e ** x`."""
def exp2(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`2 ** x`."""
def expand(x: Input = ..., shape: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Broadcast against `shape`. Where that has a 1, the tensor keeps its size."""
def expect_type(x: Input = ..., *, dtype: str | None = None, shape: Sequence[int] | None = None, kind: Literal['array', 'csr', 'ragged', 'row_sparse', 'tensor'] = 'tensor', levels: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x`, if it fits a variable that is declared so. For a plain tensor, a ragged one gives its rows."""
def expm1(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`exp(x) - 1`, which stays exact near zero."""
def eye(rows: int | Symbol = ..., columns: int | Symbol | None = None, *, offset: int = 0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A matrix, by default square, with ones on the diagonal that lies `offset` above the main one."""
def fake_quantize(x: Input = ..., scale: Input = ..., zero_point: Input = ..., *, low: int = -128, high: int = 127, axis: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x` after quantizing to the integers from `low` to `high` and back. Gradients pass straight through rounding."""
def flatten(x: Input = ..., *, axis: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A matrix with the axes before `axis` as its rows, and the others as its columns."""
def flip(x: Input = ..., *, axes: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reverse the order along `axes`."""
def floor(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest integer that is not above `x`."""
def floor_div(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x / y`, rounded down, as `//` in Python."""
def focal_loss(x: Input = ..., targets: Input = ..., alpha: float | Symbol = 0.25, gamma: float | Symbol = 2.0, *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Binary cross-entropy of logits, times the error to the power `gamma`. `alpha` is the share of positives."""
def fold(x: Input = ..., sizes: Sequence[int] | Symbol = ..., kernel: Sequence[int] | Symbol = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | None = None, dilations: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sums blocks of [batch, channels * kernel elements, windows] into an image of these spatial sizes."""
def foreach(*inputs: Input, body: Callable[..., Any], scanned: int = 1, reverse: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs `body` on the state and on each row of the last `scanned` inputs. Gives the last state, then each further
    output of `body`, stacked in the order of the rows."""
def full(shape: Sequence[int] | Symbol = ..., value: int | float | Symbol = ..., *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A tensor of this shape with one value everywhere."""
def full_like(x: Input = ..., value: int | float | Symbol = ..., *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One value, in the shape of `x` and by default its dtype."""
def gather(x: Input = ..., indices: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The slices along `axis` that `indices` names. Its axes take the place of that one."""
def gather_elements(x: Input = ..., indices: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One element per index: the index gives its place along `axis`, and the index's own place gives the rest."""
def gather_nd(x: Input = ..., indices: Input = ..., *, batch_dims: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One slice per row of `indices`, whose last axis holds coordinates in the axes after `batch_dims`."""
def gaussian_loss(x: Input = ..., targets: Input = ..., variance: Input = ..., epsilon: float | Symbol = 1e-06, *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The negative log-likelihood under a normal distribution with mean `x`, and a variance of at least `epsilon`."""
def gelu(x: Input = ..., *, approximate: Literal['none', 'tanh'] = 'none', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x` times the chance that a standard normal number lies below it."""
def global_average_pool(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean of each channel. The spatial axes stay, with size 1."""
def global_lp_pool(x: Input = ..., *, p: float = 2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The p-norm of each channel. The spatial axes stay, with size 1."""
def global_max_pool(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest value of each channel. The spatial axes stay, with size 1."""
def glu(x: Input = ..., *, axis: int = -1, activation: Literal['gelu', 'relu', 'sigmoid', 'swish'] = 'sigmoid', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The first half of `axis` times the activation of the second half."""
def grad(*inputs: Input, body: Callable[..., Any], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The gradient of the sum of the first output of `body` with respect to each input, then all outputs of `body`.
    
    The variables that the block reads from around it count as constants."""
def greater(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x > y`."""
def greater_equal(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x >= y`."""
def grid_sample(x: Input = ..., grid: Input = ..., *, mode: Literal['cubic', 'linear', 'nearest'] = 'linear', outside: Literal['border', 'reflection', 'zeros'] = 'zeros', align_corners: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Reads `x` at the positions in `grid`, which run from -1 to 1 and list the last axis first."""
def group_norm(x: Input = ..., scale: Input = ..., bias: Input = ..., epsilon: float | Symbol = 1e-05, *, groups: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normalizes each sample within `groups` equal runs of channels."""
def gru(x: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., lengths: Input = ..., hidden: Input = ..., *, units: int | None = None, direction: Literal['bidirectional', 'forward', 'reverse'] = 'forward', activations: Sequence[str] | None = None, alphas: Sequence[float] | None = None, betas: Sequence[float] | None = None, clip: float | None = None, reset_after: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A GRU over [steps, batch, features]. Gates are reset, update, new.
    
    With `reset_after`, the reset gate scales the projected state, not the state."""
def gru_cell(x: Input = ..., hidden: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., *, units: int | None = None, reset_after: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The next state of a GRU. Gates are reset, update, new.
    
    With `reset_after`, the reset gate scales the projected state, not the state."""
def hard_sigmoid(x: Input = ..., alpha: float | Symbol = 0.2, beta: float | Symbol = 0.5, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * x + beta`, clipped to [0, 1]."""
def hard_swish(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * clip(x / 6 + 0.5, 0, 1)`."""
def hardmax(x: Input = ..., *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One at the first largest element on `axis`, and zero elsewhere."""
def hinge_loss(x: Input = ..., targets: Input = ..., margin: float | Symbol = 1.0, *, squared: bool = False, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`max(0, margin - x * targets)` for targets of 1 or -1. On a difference of scores it is a ranking loss."""
def huber_loss(x: Input = ..., targets: Input = ..., delta: float | Symbol = 1.0, *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Half the squared error up to an error of `delta`, and a straight line from there on."""
def hypot(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`sqrt(x * x + y * y)`, computed without overflow."""
def identity(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same value, of any kind, under another name."""
def if_rows(condition: Input = ..., *inputs: Input, then_block: Callable[..., Any], else_block: Callable[..., Any], name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Deals the rows of `inputs` to two blocks by `condition`, which has one value per row, and merges their outputs
    back in order. A block may get no rows. A ragged input is dealt by sequence."""
def instance_norm(x: Input = ..., scale: Input = ..., bias: Input = ..., epsilon: float | Symbol = 1e-05, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normalizes each channel of each sample."""
def integer_conv(x: Input = ..., weight: Input = ..., x_zero: Input = ..., weight_zero: Input = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, groups: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The exact int32 convolution of 8-bit values less their zero points. The weight may have one per filter."""
def integer_matmul(a: Input = ..., b: Input = ..., a_zero: Input = ..., b_zero: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The exact int32 product of 8-bit matrices less their zero points: one in all, or per row of a and column of b."""
def inverse(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The inverse of each matrix."""
def is_finite(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether each element is neither NaN nor infinite."""
def is_inf(x: Input = ..., *, detect_negative: bool = True, detect_positive: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether each element is infinite."""
def is_nan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether each element is NaN."""
def kl_divergence(log_probabilities: Input = ..., targets: Input = ..., *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum over the classes of `targets * (log(targets) - log_probabilities)`."""
def l1_loss(x: Input = ..., targets: Input = ..., *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The absolute error of each element."""
def layer_norm(x: Input = ..., scale: Input = ..., bias: Input = ..., epsilon: float | Symbol = 1e-05, *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normalizes over `axis` and all later axes. `scale` and `bias` broadcast to `x`."""
def leaky_relu(x: Input = ..., alpha: float | Symbol = 0.01, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`alpha * x` below zero, and `x` elsewhere."""
def lerp(x: Input = ..., y: Input = ..., share: float | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x + share * (y - x)`."""
def less(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x < y`."""
def less_equal(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x <= y`."""
def lgamma(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The logarithm of the absolute value of the gamma function."""
def linear(x: Input = ..., weight: Input = ..., bias: Input = ..., *, units: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x @ weight.T + bias` over the last axis, with a weight of [units, features]."""
def linspace(start: float | Symbol = ..., stop: float | Symbol = ..., count: int | Symbol = ..., *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`count` evenly spaced numbers from `start` to `stop`, both included."""
def local_response_norm(x: Input = ..., *, size: int, alpha: float = 0.0001, beta: float = 0.75, bias: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by (bias + alpha * mean square of `size` neighbouring channels) ** beta."""
def log(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The natural logarithm."""
def log10(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The logarithm to base 10."""
def log1p(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(1 + x)`, which stays exact near zero."""
def log2(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The logarithm to base 2."""
def log_add_exp(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(exp(x) + exp(y))`, computed without overflow."""
def log_cumsum_exp(x: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(cumsum(exp(x)))`, computed without overflow."""
def log_det(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The sign of each determinant, and the logarithm of its absolute value."""
def log_sigmoid(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(sigmoid(x))`, computed without overflow."""
def log_softmax(x: Input = ..., temperature: float | Symbol = 1.0, *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The logarithm of `softmax`, computed without underflow."""
def logical_and(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether both hold."""
def logical_not(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether each element is false or zero."""
def logical_or(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether either holds."""
def logical_xor(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether exactly one holds."""
def logit(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(x / (1 - x))`, the inverse of `sigmoid`."""
def lp_normalize(x: Input = ..., *, axis: int = -1, p: float = 2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by the p-norm along `axis`. A slice of zeros stays zero."""
def lp_pool(x: Input = ..., *, kernel: Sequence[int], strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, ceil_mode: bool = False, p: float = 2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The p-norm of each window."""
def lstm(x: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., lengths: Input = ..., hidden: Input = ..., cell: Input = ..., peepholes: Input = ..., *, units: int | None = None, direction: Literal['bidirectional', 'forward', 'reverse'] = 'forward', activations: Sequence[str] | None = None, alphas: Sequence[float] | None = None, betas: Sequence[float] | None = None, clip: float | None = None, couple_forget: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """An LSTM over [steps, batch, features]. Gates are input, forget, cell, output; peepholes leave out the third."""
def lstm_cell(x: Input = ..., hidden: Input = ..., cell: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., *, units: int | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The next hidden and cell states of an LSTM. Gates are input, forget, cell, output."""
def masked_fill(x: Input = ..., mask: Input = ..., value: int | float | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`value` where the mask holds, and `x` elsewhere."""
def matmul(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The matrix product over the last two axes, as in NumPy: other axes broadcast, and a vector is a row or column."""
def matrix_exp(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The matrix exponential."""
def max_pool(x: Input = ..., *, kernel: Sequence[int], strides: Sequence[int] | None = None, pads: Sequence[int] | Literal['same_lower', 'same_upper'] | None = None, dilations: Sequence[int] | None = None, ceil_mode: bool = False, index_order: Literal['column_major', 'row_major'] = 'row_major', name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The largest value in each window, and optionally its position among the elements of its channel."""
def max_unpool(x: Input = ..., indices: Input = ..., shape: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeros of `shape`, with each value of `x` at its flat index. The last one wins where indices repeat."""
def maximum(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The larger of each pair, or NaN if either is."""
def maxout(x: Input = ..., *, size: int, axis: int = 1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest of each `size` neighbours along `axis`."""
def mel_filters(count: int | Symbol = ..., dft_length: int | Symbol = ..., sample_rate: int | Symbol = ..., lowest: float | Symbol = ..., highest: float | Symbol = ..., *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """ONNX's triangular filters, evenly spaced in mels from `lowest` to `highest` hertz, as [frequencies, count]."""
def meshgrid(*vectors: Input, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """One output per vector, which runs along its own axis and is repeated along those of the others."""
def minimum(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The smaller of each pair, or NaN if either is."""
def mish(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * tanh(softplus(x))`."""
def mod(x: Input = ..., y: Input = ..., *, truncate: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The remainder, with the sign of `y`. With `truncate` it has the sign of `x`, as in C."""
def model(*inputs: Input, model: str, version: int | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs a stored model of any format: that `version`, or the latest when the program is uploaded or posted.
    
    Inputs and outputs go by position, or by the model's own names. Its state becomes the program's."""
def momentum_update(weight: Input = ..., gradient: Input = ..., velocity: Input = ..., lr: float | Symbol = ..., momentum: float | Symbol = 0.9, weight_decay: float | Symbol = 0.0, dampening: float | Symbol = 0.0, *, nesterov: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of SGD along a velocity, which keeps `momentum` of itself and adds `1 - dampening` of the gradient."""
def mse_loss(x: Input = ..., targets: Input = ..., *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The squared error of each element."""
def mul(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * y`."""
def multi_head_attention(query: Input = ..., input_weight: Input = ..., output_weight: Input = ..., input_bias: Input = ..., output_bias: Input = ..., memory: Input = ..., mask: Input = ..., *, heads: int, causal: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`attention` between projections of [batch, positions, features]. Keys and values come from `memory`, or `query`.
    
    The input weight gives queries, keys and values, in turn. The mask broadcasts to [batch, heads, queries, keys]."""
def nan_to_num(x: Input = ..., *, nan: float = 0.0, positive: float | None = None, negative: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Replaces NaN and the infinities. By default those become the highest and lowest finite values."""
def neg(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`-x`."""
def nll_loss(input: Input = ..., target: Input = ..., weight: Input = ..., *, ignore_index: int | None = None, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Minus the log-probability of each target, times its class's weight. The mean divides by the weights used."""
def non_max_suppression(boxes: Input = ..., scores: Input = ..., limit: int | Symbol = ..., max_overlap: float | Symbol = ..., min_score: float | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Rows of [image, class, box]: the best boxes of each class, less those that overlap a better one too much.
    
    `boxes` is [images, boxes, 4] with two opposite corners each, and `scores` is [images, classes, boxes]."""
def nonzero(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The coordinates of the elements other than zero, one column each."""
def not_equal(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x != y`, of numbers or of strings."""
def one_hot(indices: Input = ..., depth: int | Symbol = ..., *, axis: int = -1, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A new axis of size `depth`, with a one at each index. An index outside 0 to `depth - 1` gives only zeros."""
def ones(shape: Sequence[int] | Symbol = ..., *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A tensor of this shape, filled with ones."""
def ones_like(x: Input = ..., *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Ones, in the shape of `x` and by default its dtype."""
def pad(x: Input = ..., before: Sequence[int] | Symbol = ..., after: Sequence[int] | Symbol = ..., value: float | Symbol = 0.0, axes: Sequence[int] | Symbol | None = None, *, mode: Literal['constant', 'edge', 'reflect', 'wrap'] = 'constant', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Add elements at both ends of `axes`, by default of all. A negative count removes them."""
def pairwise_distances(x: Input = ..., y: Input = ..., *, p: float = 2, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The p-norm from each vector of [..., m, features] to each of [..., n, features], as [..., m, n]."""
def poisson_loss(x: Input = ..., targets: Input = ..., *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`exp(x) - targets * x`: the part of a count's negative log-likelihood that depends on the log-rate `x`."""
def pow(x: Input = ..., exponent: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x ** exponent`. The exponent may have another dtype. The result has that of `x`."""
def prelu(x: Input = ..., slope: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`slope * x` below zero, and `x` elsewhere. The slope broadcasts as in NumPy."""
def pseudo_inverse(x: Input = ..., *, tolerance: float | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Moore-Penrose inverse. Singular values below `tolerance` times the largest count as zero."""
def qr(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Orthonormal columns `q` and an upper triangular `r` with no negative diagonal entry, whose product is `x`."""
def quantile(x: Input = ..., share: float | Symbol = 0.5, *, axis: int = -1, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The value that this share of `axis` lies below, interpolated linearly. The default is the median."""
def quantize(x: Input = ..., scale: Input = ..., zero_point: Input = ..., *, dtype: DTypeLike, axis: int = 1, block_size: int = 0, saturate: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """round(x / scale) + zero_point, saturated. There is one scale, one per slice along `axis`, or one per block."""
def ragged(values: Input = ..., *offsets: Input, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Sequences from their rows and offsets, such as [0, 3, 5]. Each further level has offsets into the one before."""
def ragged_from_lengths(x: Input = ..., lengths: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Groups the rows of a tensor, or the sequences of a ragged one, into runs of these lengths."""
def ragged_like(values: Input = ..., like: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """These rows, with the offsets of `like`."""
def ragged_parts(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The rows, then each level of offsets from the innermost on."""
def ragged_to_array(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows of each innermost sequence."""
def random_bernoulli(probabilities: Input = ..., seed: int | Symbol | None = None, *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One with each element's probability, and zero otherwise."""
def random_categorical(logits: Input = ..., count: int | Symbol = 1, temperature: float | Symbol = 1.0, seed: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`count` class indices in place of the last axis, drawn with replacement from `softmax(logits / temperature)`."""
def random_exponential(shape: Sequence[int] | Symbol = ..., mean: float | Symbol = 1.0, seed: int | Symbol | None = None, *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Exponentially distributed numbers."""
def random_integers(shape: Sequence[int] | Symbol = ..., low: int | Symbol = ..., high: int | Symbol = ..., seed: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """int64 numbers from `low` up to `high`, which is left out."""
def random_normal(shape: Sequence[int] | Symbol = ..., mean: float | Symbol = 0.0, std: float | Symbol = 1.0, seed: int | Symbol | None = None, *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normally distributed numbers. A seed makes every run give the same ones."""
def random_shuffle(x: Input = ..., seed: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows in a random order."""
def random_truncated_normal(shape: Sequence[int] | Symbol = ..., mean: float | Symbol = 0.0, std: float | Symbol = 1.0, seed: int | Symbol | None = None, *, limit: float = 2.0, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Normally distributed numbers that lie within `limit` times `std` of the mean."""
def random_uniform(shape: Sequence[int] | Symbol = ..., low: float | Symbol = 0.0, high: float | Symbol = 1.0, seed: int | Symbol | None = None, *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Numbers spread evenly from `low` to `high`. A seed makes every run give the same ones."""
def reciprocal(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`1 / x`."""
def recurrent(*inputs: Input, body: Callable[..., Any], scanned: int = 1, static: int = 0, reverse: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Steps through ragged inputs, with one row per sequence that has not ended. The inputs are the state, then
    `scanned` ragged ones, then `static` ones; state and static inputs have one row per sequence. Gives each sequence's
    last state, then each further output of `body` as a ragged tensor."""
def reduce_all(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether every element over `axes` is true or other than zero."""
def reduce_any(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Whether any element over `axes` is true or other than zero."""
def reduce_l1(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of absolute values over `axes`."""
def reduce_l2(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Euclidean norm over `axes`."""
def reduce_log_sum(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The logarithm of the sum over `axes`."""
def reduce_log_sum_exp(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(sum(exp(x)))` over `axes`, computed without overflow."""
def reduce_max(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest value over `axes`. With no values it is the dtype's lowest."""
def reduce_mean(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The mean over `axes`. That of integers is rounded toward zero."""
def reduce_min(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The smallest value over `axes`. With no values it is the dtype's highest."""
def reduce_norm(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, p: float = 2, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The p-norm over `axes`. An infinite `p` gives the largest magnitude."""
def reduce_prod(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The product over `axes`."""
def reduce_std(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, correction: float = 0, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The square root of `reduce_variance`."""
def reduce_sum(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum over `axes`, or over every axis if they are left out."""
def reduce_sum_square(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of squares over `axes`."""
def reduce_variance(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, correction: float = 0, keep_dims: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sum of squared distances from the mean over `axes`, divided by their count less `correction`."""
def relu(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`max(x, 0)`."""
def relu6(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x`, clipped to [0, 6]."""
def repeat(x: Input = ..., times: int | Symbol = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Repeat each slice along `axis` in place. A tensor gives a count for each slice."""
def reshape(x: Input = ..., shape: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same elements in another shape. One size may be -1, for whatever fits."""
def resize(x: Input = ..., sizes: Sequence[int] | Symbol | None = None, scales: Sequence[float] | Symbol | None = None, roi: Input = ..., *, axes: Sequence[int] | None = None, mode: Literal['cubic', 'linear', 'nearest'] = 'nearest', coordinates: Literal['align_corners', 'asymmetric', 'half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', 'tf_crop_and_resize', 'tf_half_pixel_for_nn'] = 'half_pixel', rounding: Literal['by_scale', 'ceil', 'floor', 'round_prefer_ceil', 'round_prefer_floor'] = 'round_prefer_floor', aspect_ratio: Literal['not_larger', 'not_smaller', 'stretch'] = 'stretch', antialias: bool = False, cubic_a: float = -0.75, exclude_outside: bool = False, fill: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Resamples `axes` to `sizes`, or by `scales`. `roi` holds starts, then ends, from 0 to 1, for cropping."""
def rms_norm(x: Input = ..., scale: Input = ..., epsilon: float | Symbol = 1e-05, *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Divides by the root mean square over `axis` and all later axes. The result has the type of `scale`."""
def rmsprop_update(weight: Input = ..., gradient: Input = ..., squares: Input = ..., lr: float | Symbol = 0.01, alpha: float | Symbol = 0.99, epsilon: float | Symbol = 1e-08, weight_decay: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A step of RMSprop, which divides by the root of a running mean of squared gradients."""
def rnn(x: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., lengths: Input = ..., hidden: Input = ..., *, units: int | None = None, direction: Literal['bidirectional', 'forward', 'reverse'] = 'forward', activations: Sequence[str] | None = None, alphas: Sequence[float] | None = None, betas: Sequence[float] | None = None, clip: float | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """An Elman layer: each state is the activation of the projected input plus the projected state."""
def rnn_cell(x: Input = ..., hidden: Input = ..., input_weight: Input = ..., hidden_weight: Input = ..., bias: Input = ..., *, units: int | None = None, activation: Literal['relu', 'tanh'] = 'tanh', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The next state of an Elman layer: the activation of the projected input plus the projected state."""
def roi_align(x: Input = ..., regions: Input = ..., images: Input = ..., *, size: Sequence[int], scale: float = 1.0, samples: int = 0, half_pixel: bool = True, mode: Literal['avg', 'max'] = 'avg', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Pools interpolated samples from each region [x1, y1, x2, y2] of its image into `size` bins.
    
    Each bin has `samples` along each axis, or with 0 about one per pixel. \"max\" takes the largest weighted corner."""
def roi_max_pool(x: Input = ..., regions: Input = ..., images: Input = ..., *, size: Sequence[int], scale: float = 1.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The largest whole pixel in each of `size` bins of each region [x1, y1, x2, y2]. An empty bin gives zero."""
def roll(x: Input = ..., shifts: Sequence[int] | Symbol = ..., *, axes: Sequence[int], name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Shift along each of `axes`. What leaves at one end enters at the other."""
def rotary_embedding(x: Input = ..., cos: Input = ..., sin: Input = ..., *, interleaved: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Rotates pairs among the leading features, one pair for each angle. A pair is neighbours if `interleaved`."""
def round(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The nearest integer. A half goes to the even one."""
def row_sparse(values: Input = ..., indices: Input = ..., shape: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A tensor that is zero but for the rows that `indices` names."""
def row_sparse_parts(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """What `row_sparse` takes."""
def rsqrt(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`1 / sqrt(x)`."""
def sampled_matmul(x: Input = ..., y: Input = ..., pattern: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The product of two dense matrices, computed only where the CSR matrix `pattern` stores an element."""
def scalar_like(x: Input = ..., *, value: int | float, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One number, as a scalar with the dtype of `x`. An integer or boolean dtype must hold it exactly."""
def scale(x: Input = ..., scale: float | Symbol = 1.0, bias: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * scale + bias`, in the dtype of `x`. An integer result is rounded toward zero."""
def scatter(x: Input = ..., indices: Input = ..., updates: Input = ..., *, axis: int = 0, reduction: Literal['add', 'max', 'mean', 'min', 'mul', 'none'] = 'none', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `x` with each update written to, or combined with, the element that gathering would read."""
def scatter_nd(x: Input = ..., indices: Input = ..., updates: Input = ..., *, reduction: Literal['add', 'max', 'mean', 'min', 'mul', 'none'] = 'none', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `x` with slices written or combined at the coordinates in the last axis of `indices`."""
def scatter_slices(x: Input = ..., indices: Input = ..., updates: Input = ..., *, axis: int = 0, reduction: Literal['add', 'max', 'mean', 'min', 'mul', 'none'] = 'none', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A copy of `x` with each update written to, or combined with, the slice that `gather` would read."""
def search_sorted(ordered: Input = ..., values: Input = ..., *, right: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Where each value would go along the rising last axis of `ordered`: before its equals, or with `right` after."""
def segment_reduce(x: Input = ..., segments: Input = ..., count: int | Symbol = ..., *, mode: Literal['max', 'mean', 'min', 'sum'] = 'sum', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One row for each of `count` segments, from the rows of `x` that name it, in any order. None gives zeros."""
def selu(x: Input = ..., alpha: float | Symbol = 1.6732631921768188, gamma: float | Symbol = 1.0507010221481323, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`gamma * elu(x, alpha)`."""
def sequence_concat(*inputs: Input, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Joins the first sequences of all inputs, then the second ones, and so on."""
def sequence_conv(x: Input = ..., weight: Input = ..., bias: Input = ..., *, size: int | None = None, filters: int | None = None, start: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A convolution along each sequence, with a weight of [size, columns, filters]. By default it is centred."""
def sequence_expand(x: Input = ..., like: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Repeats each row or sequence of `x` once per row of the matching sequence of `like`, whose offsets it takes."""
def sequence_filter(x: Input = ..., keep: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Only the rows where `keep`, which has one value per row, is true."""
def sequence_gather(x: Input = ..., indices: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The outermost sequences that `indices` names."""
def sequence_lengths(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How many rows each innermost sequence has."""
def sequence_mask(lengths: Input = ..., length: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """True at the first places of a new last axis, as many as each length. The default fits the longest."""
def sequence_pad(x: Input = ..., value: float | Symbol = 0.0, length: int | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """A tensor of [sequences, length, ...], filled with `value`, and the lengths. The default fits the longest."""
def sequence_pool(x: Input = ..., *, mode: Literal['first', 'last', 'max', 'mean', 'min', 'sqrt', 'sum'] = 'sum', empty: float = 0.0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One row per sequence. \"sqrt\" is the sum over the root of the length. A sequence with no rows gives `empty`."""
def sequence_reshape(x: Input = ..., *, width: int, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each sequence's elements as rows of `width`."""
def sequence_reverse(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each sequence backwards."""
def sequence_slice(x: Input = ..., starts: Input = ..., lengths: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """From each sequence, as many rows as its entry of `lengths`, from its entry of `starts` on."""
def sequence_softmax(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Softmax over the rows of each sequence, column by column."""
def sequence_unpad(x: Input = ..., lengths: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The first rows of each entry of a tensor of [sequences, length, ...]."""
def sequence_windows(x: Input = ..., value: float | Symbol = 0.0, *, size: int, start: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """For each row, on a new second axis, the `size` rows from `start` rows after it. `value` lies past the ends."""
def sgd_update(weight: Input = ..., gradient: Input = ..., lr: float | Symbol = ..., weight_decay: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`weight - lr * (gradient + weight_decay * weight)`."""
def shape(x: Input = ..., *, start: int = 0, end: int | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sizes of the axes from `start` up to `end`."""
def shift_left(x: Input = ..., amount: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x << amount`. An amount that is negative or past the dtype's width gives zero."""
def shift_right(x: Input = ..., amount: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x >> amount`, keeping the sign. An amount that is negative or past the width leaves only that: 0 or -1."""
def shrink(x: Input = ..., threshold: float | Symbol = 0.5, bias: float | Symbol = 0.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zero within `threshold` of zero. Other values move toward zero by `bias`: equal to the threshold, it is soft."""
def sigmoid(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`1 / (1 + exp(-x))`."""
def sign(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """-1, 0 or 1. NaN stays NaN."""
def sin(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The sine of an angle in radians."""
def sinh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The hyperbolic sine."""
def size(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The number of elements."""
def slice(x: Input = ..., starts: Sequence[int] | Symbol = ..., ends: Sequence[int] | Symbol = ..., axes: Sequence[int] | Symbol | None = None, steps: Sequence[int] | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Take `start:end:step` of each of `axes`, by default the first ones. Bounds are clamped to the tensor."""
def sliding_windows(x: Input = ..., *, size: int, step: int = 1, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """One index of `axis` per whole window, with the window's elements on a new last axis."""
def soft_cross_entropy(scores: Input = ..., targets: Input = ..., smoothing: float | Symbol = 0.0, *, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Cross-entropy against a probability for each class, of which a share `smoothing` is first spread evenly."""
def softmax(x: Input = ..., temperature: float | Symbol = 1.0, *, axis: int = -1, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`exp(x / temperature)`, scaled to a sum of 1 along `axis`."""
def softplus(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`log(1 + exp(x))`."""
def softsign(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x / (1 + abs(x))`."""
def solve(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The matrix that gives `y` when `x` is multiplied by it."""
def solve_triangular(x: Input = ..., y: Input = ..., *, upper: bool = False, unit_diagonal: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`solve` with the lower or the upper triangle of `x`. With `unit_diagonal`, its diagonal counts as ones."""
def sort(x: Input = ..., *, axis: int = -1, descending: bool = False, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The elements in order along `axis`, and their indices. Equals keep their order, and NaN counts as the largest."""
def space_to_depth(x: Input = ..., *, size: int, order: Literal['blocks_first', 'channels_first'] = 'channels_first', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Fold square blocks of pixels into channels. `order` says which varies slowest among the channels."""
def sparse_matmul(x: Input = ..., y: Input = ..., *, transpose: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A sparse matrix, or with `transpose` its transpose, times a dense matrix or vector."""
def sparse_mul(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Each stored element times the matching one of `y`, which broadcasts to the shape of `x`."""
def sparse_retain(x: Input = ..., rows: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Only these rows. The others become zero."""
def split(x: Input = ..., sizes: Sequence[int] | Symbol | None = None, *, axis: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """One piece per output, of these `sizes`. By default they are equal, but for a shorter end."""
def sqrt(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The square root."""
def square(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * x`."""
def squeeze(x: Input = ..., axes: Sequence[int] | Symbol | None = None, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Remove `axes`, which have size 1; by default, all such axes."""
def stack(*inputs: Input, axis: int = 0, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Join tensors of one shape along a new axis."""
def standardize(x: Input = ..., axes: Sequence[int] | Symbol | None = None, epsilon: float | Symbol = 1e-05, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`(x - mean) / sqrt(variance + epsilon)` over `axes`, or over every axis if they are left out."""
def stft(signal: Input = ..., frame_step: int | Symbol = ..., window: Input = ..., frame_length: int | Symbol | None = None, *, onesided: bool = True, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The Fourier transform of each windowed frame, as [batch, frames, frequencies, 2]."""
def stop_gradient(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The same values, through which no gradient passes."""
def sub(x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x - y`."""
def svd(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """`x == u * values @ v.T`, with falling singular values. The largest entry of each column of `u` is positive."""
def swish(x: Input = ..., alpha: float | Symbol = 1.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x * sigmoid(alpha * x)`, also called SiLU."""
def tan(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The tangent of an angle in radians."""
def tanh(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The hyperbolic tangent."""
def thresholded_relu(x: Input = ..., alpha: float | Symbol = 1.0, *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x` above `alpha`, and zero elsewhere."""
def tile(x: Input = ..., repeats: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Repeat the whole tensor along each axis."""
def to_csr(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The elements of a matrix that are not zero."""
def to_dense(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """With its zeros. Any op that takes no sparse tensor does this first."""
def to_row_sparse(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The rows that are not all zero."""
def top_k(x: Input = ..., k: int | Symbol = ..., *, axis: int = -1, largest: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The `k` largest or smallest elements on `axis`, sorted, and their indices. NaN counts as the largest."""
def transpose(x: Input = ..., *, perm: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Put the axes in the order `perm`; by default, reverse them."""
def triangle(x: Input = ..., offset: int | Symbol = 0, *, upper: bool = False, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Keep each matrix up to the diagonal `offset` above the main one, or with `upper` from it on. Zero the rest."""
def triplet_loss(anchor: Input = ..., positive: Input = ..., negative: Input = ..., margin: float | Symbol = 1.0, *, p: float = 2, reduction: Literal['mean', 'none', 'sum'] = 'mean', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """How far the positive is from being nearer than the negative by `margin`, in the p-norm of the last axis."""
def trunc(x: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The nearest integer toward zero."""
def unfold(x: Input = ..., kernel: Sequence[int] | Symbol = ..., *, strides: Sequence[int] | None = None, pads: Sequence[int] | None = None, dilations: Sequence[int] | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """The windows of an image, as [batch, channels * kernel elements, windows]: what `fold` takes."""
def unique(x: Input = ..., *, axis: int | None = None, sorted: bool = True, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """The distinct elements or slices, where each first occurs, which one each input is, and their counts."""
def unsqueeze(x: Input = ..., axes: Sequence[int] | Symbol = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Add axes of size 1, at these positions of the result."""
def unstack(x: Input = ..., *, axis: int = 0, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """One output per index of `axis`, without that axis."""
def update_cache(past_cache: Input = ..., update: Input = ..., write_indices: Input = ..., *, axis: int = -2, mode: Literal['circular', 'linear'] = 'linear', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Write `update` into a cache along `axis`, from each sample's own position."""
def where(condition: Input = ..., x: Input = ..., y: Input = ..., *, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """`x` where the condition holds, and `y` elsewhere."""
def while_(*state: Input, condition: Callable[..., Any], body: Callable[..., Any], max_steps: int | None = None, name: str | None = None, attr: Annotations | None = None, outputs: int | None = None) -> Symbol:
    """Runs `body` on the state while `condition` gives true for it. Gives the last state, then each further output of
    `body`, stacked over the steps."""
def zeros(shape: Sequence[int] | Symbol = ..., *, dtype: DTypeLike = 'float32', name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """A tensor of this shape, filled with zeros."""
def zeros_like(x: Input = ..., *, dtype: DTypeLike | None = None, name: str | None = None, attr: Annotations | None = None) -> Symbol:
    """Zeros, in the shape of `x` and by default its dtype."""
