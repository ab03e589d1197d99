"""The ATen ops that run as torch has them: each is pure, checks its own arguments, and takes no index from data."""

from graphmill.ops.aten.allowing import allow

FAMILIES = {
    "arithmetic": """
        abs absolute add addcdiv addcmul ceil clamp clamp_max clamp_min clip copysign fix float_power floor fmax fmin
        frac frexp heaviside ldexp lerp maximum minimum mul multiply nan_to_num neg negative nextafter positive pow
        reciprocal round rsqrt rsub sgn sign signbit sqrt square sub subtract true_divide trunc
    """,
    "functions": """
        acos acosh arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh atan atan2 atanh cos cosh deg2rad
        digamma erf erfc erfinv exp exp2 expm1 hypot i0 igamma igammac lgamma log log10 log1p log2 logaddexp logaddexp2
        logit polygamma rad2deg sin sinc sinh tan tanh xlogy special_digamma special_entr special_erf special_erfc
        special_erfcx special_erfinv special_exp2 special_expit special_expm1 special_gammaln special_i0 special_i0e
        special_i1 special_i1e special_log1p special_log_ndtr special_logit special_ndtr special_ndtri special_sinc
        special_xlog1py special_xlogy special_zeta special_bessel_j0 special_bessel_j1 special_gammainc
        special_gammaincc special_modified_bessel_i0 special_modified_bessel_i1 special_psi special_round
    """,
    "logic": """
        __and__ __or__ __xor__ __lshift__ __rshift__ bitwise_and bitwise_left_shift bitwise_not bitwise_or
        bitwise_right_shift bitwise_xor eq ge greater greater_equal gt isclose isfinite isin isinf isnan isneginf
        isposinf isreal le less less_equal logical_and logical_not logical_or logical_xor lt masked_fill ne not_equal
        where
    """,
    "activations": """
        celu elu gelu glu hardshrink hardsigmoid hardswish leaky_relu log_sigmoid log_softmax mish prelu relu selu
        sigmoid silu softmax softplus softshrink special_log_softmax special_softmax threshold _safe_softmax
    """,
    "reductions": """
        all amax amin aminmax any argmax argmin count_nonzero cummax cummin cumprod cumsum cumulative_trapezoid diff
        dist linalg_norm linalg_vector_norm logcumsumexp logsumexp max mean median min nanmean nanmedian nansum norm
        prod special_logsumexp std std_mean sum sum_to_size trace trapezoid trapz var var_mean
    """,
    "ordering": """
        argsort argwhere bincount bucketize histc kthvalue masked_select mode msort nanquantile nonzero nonzero_numpy
        nonzero_static quantile sort topk unique_consecutive unique_dim _unique2
    """,
    "shapes": """
        adjoint atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to channel_shuffle chunk diagonal dsplit
        expand expand_as flatten hsplit linalg_diagonal mH mT matrix_H meshgrid movedim narrow.default numpy_T permute
        pixel_shuffle pixel_unshuffle ravel reshape reshape_as select slice split split_with_sizes squeeze swapaxes
        swapdims t tensor_split.sections tensor_split.indices transpose unbind unflatten unfold unsqueeze vsplit
    """,
    "copies": """
        block_diag cartesian_prod constant_pad_nd diag diag_embed diagflat diagonal_copy diagonal_scatter dstack
        expand_copy flip fliplr flipud hstack narrow_copy pad permute_copy repeat repeat_interleave.self_int roll
        rot90 select_copy select_scatter slice_copy slice_scatter squeeze_copy stack t_copy tile transpose_copy tril
        triu unfold_copy unsqueeze_copy vstack row_stack
    """,
    "creation": """
        arange bartlett_window blackman_window eye fill full full_like hamming_window hann_window kaiser_window
        linspace.default logspace.default new_full new_ones new_zeros ones ones_like scalar_tensor tril_indices
        triu_indices zero zeros zeros_like
    """,
    "products": """
        addbmm addmm.default addmv addr baddbmm.default bilinear bmm.default cdist cosine_similarity cross dot einsum
        inner kron linalg_cross linalg_matmul linalg_multi_dot linalg_vecdot linear matmul mm.default mv outer
        pairwise_distance pdist tensordot vdot ger
    """,
    "matrices": """
        cholesky_inverse cholesky_solve det inverse linalg_cholesky linalg_cholesky_ex linalg_det linalg_eigh
        linalg_eigvalsh linalg_inv linalg_inv_ex linalg_matrix_exp linalg_matrix_norm linalg_matrix_power linalg_pinv
        linalg_qr linalg_slogdet linalg_solve linalg_solve_ex linalg_solve_triangular linalg_svd linalg_svdvals logdet
        matrix_exp matrix_power pinverse slogdet svd linalg_householder_product linalg_matrix_rank linalg_vander
    """,
    "signals": """
        angle complex conj_physical imag polar real resolve_conj resolve_neg view_as_complex_copy view_as_real
        view_as_real_copy fft_fft fft_fft2 fft_fftfreq fft_fftn fft_fftshift fft_hfft fft_ifft2 fft_ifftn fft_ifftshift
        fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftfreq fft_rfftn istft stft
    """,
    "layers": """
        adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d affine_grid_generator avg_pool1d avg_pool2d
        avg_pool3d grid_sampler group_norm layer_norm max_pool1d max_pool1d_with_indices max_pool2d
        max_pool2d_with_indices max_pool3d max_pool3d_with_indices reflection_pad1d reflection_pad2d reflection_pad3d
        renorm replication_pad1d replication_pad2d replication_pad3d rms_norm rnn_relu_cell rnn_tanh_cell
        upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
        upsample_nearest3d upsample_trilinear3d _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d
        _upsample_nearest_exact2d _upsample_nearest_exact3d
    """,
    "losses": """
        binary_cross_entropy_with_logits cosine_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss
        hinge_embedding_loss poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
    """,
    "sampling": """
        alpha_dropout dropout exponential feature_alpha_dropout feature_dropout native_dropout normal normal_functional
        rand rand_like randint randint_like.default randint_like.low_dtype randn randn_like randperm uniform
        cauchy geometric log_normal
    """,
}

for names in FAMILIES.values():
    allow(names)
