"""One call of every allowed ATen overload. Arguments come from its schema: by op where that is listed, else by name."""

import re

import numpy as np
import torch
import torch.nn.functional as F

from graphmill.ops.registry import registry
from tests.support.aten import Call, torch_op
from tests.support.cases import Const


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "f4")


def shares(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.1, 0.9, shape).astype("f4")


def ints(*values):
    return np.array(values)


INTEGERS = ints([7, -3, 12], [-8, 5, 0], [1, 9, -6])
MASK = floats(3, 3, seed=9) > 0
PLACES = ints([2, 0, 1], [0, 1, 2], [1, 2, 0])
SQUARE = floats(3, 3) + 3 * np.eye(3, dtype="f4")
DEFINITE = Const(SQUARE @ SQUARE.T)
COMPLEX = (floats(3, 4) + 1j * floats(3, 4, seed=1)).astype("c8")
SORTED = Const(np.array([-1, 0, 0.5, 2], "f4"))
SCALAR = np.array(0.75, "f4")
HEADS = {name: floats(2, 2, 3, 4, seed=seed) for seed, name in enumerate(("query", "key", "value"))}
CHANNELS = {name: shares(3, seed=seed) for seed, name in enumerate(("weight", "bias", "running_mean", "running_var"))}
ENCODER_MATRICES = "proj_weight", "ffn_weight_1", "ffn_weight_2"
ENCODER_VECTORS = (
    "proj_bias",
    "ffn_bias_1",
    "ffn_bias_2",
    "norm_weight_1",
    "norm_bias_1",
    "norm_weight_2",
    "norm_bias_2",
)

BY_NAME = {
    "alpha": 2,
    "beta": 3,
    "dim": 1,
    "dim0": 0,
    "dim1": 1,
    "axis0": 0,
    "axis1": 1,
    "dims": [1, 0],
    "keepdim": True,
    "mask": MASK,
    "condition": MASK,
    "size": [3, 3],
    "shape": [1, 9],
    "dtype": torch.float64,
    "min": -0.5,
    "out_dtype": torch.float64,
    "window_length": 5,
    "align_corners": False,
    "train": False,
    "training": False,
    "eps": 1e-3,
    "momentum": 0.25,
    "rounding_mode": "floor",
    "indexing": "xy",
    "dropout": 0.0,
    "n": 3,
}
BY_TYPE = {"int": 2, "float": 0.5, "number": 1.5, "bool": True}


def _recurrent(gates):
    weights = [floats(gates * 3, 4), floats(gates * 3, 3), floats(gates * 3), floats(gates * 3, seed=1)]
    settings = {"num_layers": 1, "bidirectional": False, "params": list(map(Const, weights))}
    return {"input": floats(2, 5, 4), "hx": floats(1, 2, 3), **settings}


def _cell(gates):
    return {"input": floats(2, 4), "hx": floats(2, 3), "w_ih": floats(gates * 3, 4), "w_hh": floats(gates * 3, 3)}


def _spatial(rank):
    x = floats(2, 3, *[5] * rank)
    return {"self": x, "input": x, "kernel_size": [2] * rank, "output_size": [3] * rank, "padding": [1] * rank}


# Each pattern that matches a whole name, with or without its overload, adds its arguments. Later ones win.
BY_OP = {
    r"__.*__|bitwise_.*": {"self": abs(INTEGERS), "other": PLACES},
    "div|divide|floor_divide|fmod|remainder": {"self": INTEGERS, "other": 2 * PLACES - 3},
    "acosh|arccosh|special_zeta": {"self": shares(3, 3) + 2, "other": shares(3, 3, seed=1)},
    "log.*|.*sqrt|.*pow.*|.*gamma.*|.*erfinv|.*logit|special_(ndtri|entr|psi)|binary.*|bernoulli|multinomial|kl_div": {
        name: shares(3, 3, seed=seed) for seed, name in enumerate(("self", "other", "target", "p"))
    },
    "logical_.*|all|any|_is_a.._true": {"self": MASK, "other": MASK.T},
    "bernoulli.p": {"p": 0.5},
    "logit|special_logit": {"eps": 0.2},
    "ldexp": {"other": PLACES},
    "isin": {"elements": INTEGERS, "test_elements": ints(5, 2, 7)},
    r"masked_fill|fill|index_fill|linspace|logspace": {
        "value": SCALAR,
        "start": SCALAR,
        "end": np.array(2, "f4"),
        "steps": 4,
    },
    "glu": {"self": floats(3, 4)},
    "prelu": {"weight": floats(3)},
    "linalg_norm.ord_str|linalg_matrix_norm.*": {"ord": "fro", "dim": [0, 1]},
    "linalg_matrix_norm.default": {"ord": 1},
    "sum_to_size": {"size": [1, 3]},
    "diff": {"n": 1},
    "bincount|one_hot": {"self": ints(1, 3, 1, 0), "num_classes": 4},
    "bucketize|searchsorted": {"boundaries": SORTED, "sorted_sequence": SORTED},
    "histc": {"bins": 4, "max": 1},
    "mode": {"self": ints([1, 1, 1], [2, 2, 2])},
    "(nan)?quantile": {"q": Const(np.array([0.3], "f4"))},
    "nonzero_static": {"size": 4},
    "channel_shuffle|pixel_.*": {"self": floats(1, 4, 2, 4)},
    "[dhv]split": {"self": floats(2, 4, 4), "indices": [1]},
    "tensor_split": {"indices": [1]},
    "diag_embed|.*diagonal.*": {"dim1": 0},
    "diagonal_scatter|select_scatter": {"src": floats(3)},
    "meshgrid|cartesian_prod": {"tensors": [floats(2), floats(3)]},
    "move(axis|dim)": {"source": 0, "destination": 1},
    "narrow.*": {"start": 1},
    "split.sizes|.*split_with_sizes.*": {"split_size": [1, 2], "split_sizes": [1, 2]},
    "squeeze.*": {"self": floats(3, 1, 2)},
    "unflatten": {"sizes": [1, 3]},
    "unfold.*": {"dimension": 1, "size": 2, "step": 1},
    "col2im|im2col": {"kernel_size": [2, 2], "dilation": [1, 1], "padding": [0, 0], "stride": [1, 1]},
    "col2im": {"self": floats(2, 8, 4), "output_size": [3, 3]},
    "im2col": {"self": floats(2, 2, 3, 3)},
    "pad|constant_pad_nd": {"pad": [1, 2]},
    "roll": {"shifts": [1, -1]},
    "tri[lu]_indices": {"dtype": torch.int32},
    "repeat": {"repeats": [2, 2]},
    "rot90|tile": {"dims": [1, 2]},
    "rot90": {"dims": [1, 0]},
    "arange": {"start": 1, "end": 6},
    "hamming_window": {"alpha": 0.5, "beta": 0.4},
    ".*bmm": {name: floats(2, 3, 3, seed=seed) for seed, name in enumerate(("batch1", "batch2", "mat2"))},
    "bmm|baddbmm": {"self": floats(2, 3, 3, seed=5)},
    "addmv|addr|dot|vdot|outer": {
        name: floats(3, seed=seed) for seed, name in enumerate(("self", "vec", "vec1", "vec2", "tensor", "other"))
    },
    "mv": {"vec": floats(3)},
    "bilinear": {"weight": floats(2, 3, 3)},
    "einsum": {"equation": "ij,kj->ik"},
    "tensordot": {"dims_self": [0], "dims_other": [1]},
    ".*det|.*inv(erse|_ex)?|.*solve.*|matrix_.*power": {
        "self": SQUARE,
        "A": SQUARE,
        "input2": SQUARE,
        "rcond": np.array(1e-3, "f4"),
    },
    ".*cholesky.*|logdet": {"self": DEFINITE, "input2": DEFINITE},
    "angle|_?conj.*|imag|real|view_as_real.*|fft_(hfft|irfft.?)|_fft_c2.": {"self": COMPLEX, "last_dim_size": 6},
    "fft_.*(2|n|shift)": {"dim": [0, 1]},
    "view_as_complex.*": {"self": floats(3, 2)},
    "stft": {"self": floats(2, 16), "n_fft": 8, "window": Const(shares(8)), "return_complex": True},
    "istft": {"self": COMPLEX, "n_fft": 4, "window": Const(shares(4))},
    **{f".*{rank}d(_with_indices|_aa)?": _spatial(rank) for rank in (1, 2, 3)},
    **{f"re.*_pad{rank}d": {"padding": [1, 2] * rank} for rank in (1, 2, 3)},
    **{f"conv.*{rank}d": {"weight": floats(3, 3, *[2] * rank), "bias": floats(3)} for rank in (1, 2, 3)},
    "conv.d.padding": {"padding": "same"},
    "convolution": {
        "input": floats(2, 4, 5, 5),
        "weight": floats(4, 3, 2, 2),
        "stride": [2, 1],
        "padding": [1, 0],
        "dilation": [1, 2],
        "output_padding": [1, 0],
    },
    "affine_grid_generator": {"theta": floats(2, 2, 3), "size": [2, 1, 3, 4]},
    "fake_quantize.*": {
        "scale": shares(3),
        "zero_point": PLACES[0].astype("i4"),
        "axis": 1,
        "quant_min": -4,
        "quant_max": 4,
    },
    "fake_quantize_per_tensor_affine.tensor_qparams": {"scale": shares(1), "zero_point": np.ones(1, "i4")},
    "grid_sampler.*": {
        "input": floats(2, 3, 5, 5),
        "grid": floats(2, 3, 3, 2),
        "interpolation_mode": 0,
        "padding_mode": 1,
    },
    "grid_sampler_3d": {"input": floats(2, 3, 4, 4, 4), "grid": floats(2, 2, 2, 2, 3)},
    ".*(batch|group|instance)_norm.*": {
        "input": floats(2, 3, 4),
        **CHANNELS,
        "num_groups": 3,
        "group": 3,
        "N": 2,
        "C": 3,
        "HxW": 4,
    },
    "_native_batch_norm_legit(.no_stats|_functional)": {"training": True},
    "instance_norm": {"use_input_stats": False},
    ".*(layer|rms)_norm": {"normalized_shape": [3], "weight": floats(3), "bias": floats(3, seed=1)},
    "renorm|.*pdist.*|.*cdist.*": {"p": 2.0},
    "_weight_norm.*": {"g": floats(1, 3)},
    "_(log_)?softmax": {"half_to_float": False},
    "gru": _recurrent(3),
    "rnn_(relu|tanh)": _recurrent(1),
    "lstm": _recurrent(4) | {"hx": [floats(1, 2, 3), floats(1, 2, 3, seed=1)]},
    "gru_cell": _cell(3),
    "rnn_.*_cell": _cell(1),
    "lstm_cell": _cell(4) | {"hx": [floats(2, 3), floats(2, 3, seed=1)]},
    "_native_multi_head_attention|_transformer_encoder_layer_fwd": {
        **{name: floats(2, 3, 4, seed=seed) for seed, name in enumerate(("src", "query", "key", "value"))},
        **{name: Const(floats(4, 4, seed=seed)) for seed, name in enumerate(ENCODER_MATRICES)},
        **{name: Const(floats(4, seed=seed)) for seed, name in enumerate(ENCODER_VECTORS)},
        "embed_dim": 4,
        "qkv_weight": Const(floats(12, 4) / 2),
        "qkv_bias": Const(floats(12)),
        "mask": Const(np.eye(2, 3, dtype=bool)),
        "mask_type": 1,
    },
    "conv_tbc": {"self": floats(5, 2, 3), "weight": floats(2, 3, 4), "bias": floats(4), "pad": 1},
    "embedding_renorm": {"max_norm": 1.5, "norm_type": 2.0},
    "segment_reduce": {"reduce": "mean", "lengths": ints(1, 0, 2)},
    "poisson": {"self": shares(3, 3)},
    "poisson_nll_loss": {"target": shares(3, 3) * 3},
    "ger": {"self": floats(3), "vec2": floats(4)},
    "linalg_householder_product": {"tau": floats(2)},
    "linalg_matrix_rank": {"tol": SCALAR},
    "cosine_embedding_loss": {"target": np.array([1, -1, 1], "f4")},
    ".*dropout": {"train": True},
    "normal": {"std": shares(3, 3)},
    "randint.*": {"low": 1, "high": 9, "dtype": torch.int32},
    "view.dtype|view_copy.dtype": {"dtype": torch.int32},
    "as_strided_scatter": {"src": floats(2, 3)},
    "empty_permuted": {"physical_layout": [1, 0]},
    ".*strided.*": {"size": [2, 3], "stride": [3, 2], "storage_offset": 1},
    "gather|scatter.*|take.*|put": {"index": PLACES, "indices": PLACES, "reduce": "add"},
    "index_(add|copy|reduce|select|fill)": {"index": PLACES[0], "reduce": "amax"},
    "scatter_reduce": {"reduce": "mean"},
    "(_unsafe_)?index(_put)?": {"indices": [None, ints(-1, 0, 1)]},
    "repeat_interleave": {"repeats": ints(2, 0, 1), "output_size": 3},
    "repeat_interleave.self_int": {"repeats": 2, "output_size": None},
    "_?embedding.*": {"indices": ints(2, 0, 1, 1, 2), "offsets": ints(0, 2, 2), "mode": 1, "padding_idx": 0},
    "_?embedding_bag.*": {"scale_grad_by_freq": False, "sparse": False, "include_last_offset": False},
    "max_unpool2d": {"self": floats(1, 1, 1, 3), "indices": ints([[[4, 0, 7]]])},
    "max_unpool3d": {
        "self": floats(1, 1, 1, 1, 3),
        "indices": ints([[[[4, 0, 17]]]]),
        "stride": [1, 1, 1],
        "padding": [0, 0, 0],
    },
    "cross_entropy_loss|nll_loss.*": {"target": ints(2, -100, 0)},
    "nll_loss2d": {"self": floats(1, 3, 3, 3), "target": PLACES[None]},
    "_assert_async|item|_local_scalar_dense|is_nonzero": {"self": SCALAR, "assert_msg": "fine"},
    "_linalg_check_errors": {"info": np.array(0, "i4"), "api_name": "linalg.inv"},
    ".*product.*attention.*": HEADS | {"attn_mask": floats(3, 3), "attn_bias": floats(3, 3), "scale": 0.3},
    "_int_mm": {"self": INTEGERS.astype("i1"), "mat2": INTEGERS.T.astype("i1")},
    "_grouped_mm": {"mat2": floats(2, 3, 4), "offs": ints(1, 3).astype("i4"), "out_dtype": None},
    "fill_diagonal": {"self": floats(5, 2), "fill_value": 4.0, "wrap": True},
}
# How many results we give, where torch has further ones for its backward pass.
RESULTS = {
    "_?embedding_bag.*|_native_batch_norm.*|native_group_norm|_fused_rms_norm|_weight_norm_interface": 1,
    "_scaled_dot_product.*|_linalg_det|_linalg_solve_ex|rrelu_with_noise_functional": 1,
    "_linalg_slogdet": 2,
}


def _attention(query, key, value, scale, attn_bias=None, **_):
    return F.scaled_dot_product_attention(query, key, value, attn_bias, scale=scale)


def _widened(op):
    return lambda out_dtype, **given: torch_op(op.replace("dtype", "default"))(
        **{name: each.to(out_dtype) if torch.is_tensor(each) else each for name, each in given.items()}
    )


def _zeroed(op):
    return lambda **given: torch_op(op)(**given).zero_()


def _grouped(self, mat2, offs, **_):
    return torch.cat([rows @ matrix for rows, matrix in zip(self.tensor_split(offs[:-1].tolist()), mat2, strict=True)])


# Ops that eager torch lacks on a CPU, or whose values it leaves open. Each takes the op's name.
REFERENCES = {
    "_scaled_dot_product_(cudnn|efficient|flash)_attention": lambda op: _attention,
    ".*mm.dtype": _widened,
    "(new_)?empty.*": _zeroed,
    "_grouped_mm": lambda op: _grouped,
    "fill_diagonal": lambda op: lambda self, **given: self.clone().fill_diagonal_(**given),
}
# Vectors are found only up to their sign.
THEN = {"_?linalg_(eigh|svd|qr)|svd": "aten.abs.default"}


def matching(table, op):
    name = op.removeprefix("aten.")
    return [
        each
        for pattern, each in table.items()
        if re.fullmatch(pattern, name) or re.fullmatch(pattern, name.partition(".")[0])
    ]


def _fitted(value, kind):
    """A listed value, in the form that this overload takes."""
    array = value.value if isinstance(value, Const) else value
    if kind == "Tensor":
        return value if isinstance(array, np.ndarray) or value is None else np.array(value, "f4")
    if isinstance(array, np.ndarray):
        value = array.flat[0].item() if array.ndim == 0 or array.dtype.kind == "f" else 2
    return [value] if kind == "List[int]" and isinstance(value, int) else value


def sample(op):
    listed = {name: value for each in matching(BY_OP, op) for name, value in each.items()}
    arguments = {}
    in_place = op.replace("fill_diagonal", "fill_diagonal_")
    for seed, argument in enumerate(torch_op(in_place)._schema.arguments):
        name, written = argument.name, str(argument.real_type)
        kind = written[9:-1] if written.startswith("Optional[") else written
        if name in listed or name in BY_NAME:
            arguments[name] = _fitted(listed.get(name, BY_NAME.get(name)), kind)
        elif argument.has_default_value() or kind == "Device":
            continue
        elif kind != written:
            arguments[name] = None
        elif kind in ("Tensor", "List[Tensor]"):
            tensor = floats(3, 3, seed=seed)
            arguments[name] = tensor if kind == "Tensor" else [tensor, floats(3, 3, seed=9)]
        else:
            arguments[name] = _fitted(BY_TYPE[kind.removeprefix("List[").removesuffix("]")], kind)
    [results], [reference], [then] = (matching(table, op) or [None] for table in (RESULTS, REFERENCES, THEN))
    return Call(op, arguments, results, reference and reference(op), then or "")


SAMPLES = [sample(op) for op in sorted(registry()) if op.startswith("aten.")]
