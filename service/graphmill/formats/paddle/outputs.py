"""Declares a model's outputs. The shapes and LoD in a file were worked out before any run, and may be wrong."""

import re
from collections import defaultdict

from msgspec.structs import replace

from graphmill.formats.paddle.graph import Graph, reads_of
from graphmill.program.descs import UNKNOWN_SIZE, Block, BlockRef, OpDesc, VarDesc

_PADDLE_2, _PADDLE_3 = 2_000_000, 3_000_000
# How many levels of LoD these give, whatever their inputs have.
_LEVELS = {
    **dict.fromkeys(("shape", "size", "sequence_pad", "edit_distance", "lod_array_length", "max_sequence_len"), 0),
    **dict.fromkeys(("multiclass_nms3", "generate_proposals_v2", "bipartite_match", "linear_chain_crf"), 0),
    **dict.fromkeys(("warpctc", "is_empty", "fill_constant_batch_size_like", "target_assign"), 0),
    **dict.fromkeys(("roi_align", "roi_pool", "psroi_pool", "prroi_pool", "deformable_psroi_pooling"), 0),
    **dict.fromkeys(("sequence_scatter", "gru_unit", "lstm_unit", "chunk_eval", "mean_iou"), 0),
    **dict.fromkeys(("rpn_target_assign", "retinanet_target_assign", "mine_hard_examples", "detection_map"), 1),
    **dict.fromkeys(("generate_proposal_labels", "generate_mask_labels", "filter_by_instag"), 1),
    **dict.fromkeys(("multiclass_nms", "multiclass_nms2", "locality_aware_nms", "retinanet_detection_output"), 1),
    **dict.fromkeys(("generate_proposals", "im2sequence", "sequence_unpad"), 1),
    **dict.fromkeys(("beam_search", "beam_search_decode"), 2),
}
_PLAIN_SLOTS = re.compile(
    "parent_idx|RestoreIndex|Mask|TransformMatrix|.*Num|RpnRoisLod|UpdatedMatchIndices|MAP|AccumPosCount"
)
# Ops whose saved shapes are guesses.
_GUESSES = re.compile(
    r"(cond|while|foreach)$"
    r"|paddle\..*(array|lod|sequence|nms|generate_|proposals|detection|ctc|beam|select_|_target_assign|mine_|instag)"
)


def output_names(graph: Graph) -> list[str]:
    """The file's names, with the position added to one that is already in use."""
    taken, names = {var.name for var in (*graph.inputs, *graph.stored)}, []
    for position, (_, var) in enumerate(graph.outputs):
        name = var.name
        while name in taken:
            name = f"{name}@{position}"
        taken.add(name)
        names.append(name)
    return names


def declared_outputs(graph: Graph, blocks: list[Block], names: list[str]) -> tuple[list[VarDesc], list[OpDesc]]:
    """With the ops that give each its name, and the levels that it is declared with."""
    levels = defaultdict(int, {var.name: var.levels for var in graph.inputs})
    _follow_levels(blocks, 0, levels, graph.version)
    is_guessed = any(_GUESSES.match(op.type) for block in blocks for op in block.ops)
    # Fluid does arithmetic on the -1 of an unknown size.
    is_open = graph.version < _PADDLE_2 and any(UNKNOWN_SIZE in (var.shape or ())[1:] for var in graph.inputs)
    variables, ops = [], []
    for name, source, (_, saved) in zip(names, blocks[0].outputs, graph.outputs, strict=True):
        shape = saved.shape and tuple(UNKNOWN_SIZE if is_guessed or is_open else size or -1 for size in saved.shape)
        has_rows = is_guessed or (saved.shape or (1,))[0] < 0
        count = levels[source] if has_rows and saved.kind != "array" else 0
        if graph.version < _PADDLE_3 and (is_guessed or not shape):
            shape = None
        kind = "ragged" if count else "array" if saved.kind == "array" else "tensor"
        variables.append(replace(saved, name=name, shape=shape, kind=kind, levels=count))
        ops.append(OpDesc("paddle.fetch", (source,), (name,), {"levels": count}, name))
    return variables, ops


def _follow_levels(blocks: list[Block], index: int, levels: dict[str, int], version: int) -> None:
    for op in blocks[index].ops:
        inputs = reads_of(op)
        bodies = [each.block for each in op.attrs.values() if isinstance(each, BlockRef)]
        for body in bodies:
            levels.update(zip(blocks[body].inputs, [levels[name] for name in inputs], strict=False))
            _follow_levels(blocks, body, levels, version)
        count = 0 if bodies else _levels_of(op, levels, version)
        for at, name in enumerate(op.outputs):
            results = [result for body in bodies for result in blocks[body].outputs[at : at + 1]]
            is_plain = bool(op.output_slots and _PLAIN_SLOTS.fullmatch(op.output_slots[at]))
            levels[name] = 0 if is_plain else max([count, *(levels[result] for result in results)])


def _levels_of(op: OpDesc, levels: dict[str, int], version: int) -> int:
    kind, most = op.type.removeprefix("paddle."), max((levels[name] for name in reads_of(op)), default=0)

    def of(slot: str) -> int:
        given = op.inputs.get(slot, "") if isinstance(op.inputs, dict) else ""
        return levels[given] if isinstance(given, str) else 0

    match kind:
        case "sequence_pool":
            return max(most - 1, 0)
        case "lod_reset":
            return of("Y") or 1 + (of("X") if op.attrs.get("append") else 0)
        case "array_to_lod_tensor":
            return of("X") + 1
        case "lod_tensor_to_array":
            return max(of("X") - 1, 0)
        case "shrink_rnn_memory" | "reorder_lod_tensor_by_rank" | "split_lod_tensor" | "sequence_expand":
            return of("X")
        case "matrix_nms":
            return int(version < _PADDLE_2)
        case "gather" | "lookup_table" | "lookup_table_v2":
            return of("Ids") or of("Index")
        case _ if kind == "mean" or (kind.startswith("reduce_") and _reduces_rows(op)):
            return 0
    return _LEVELS.get(kind, most)


def _reduces_rows(op: OpDesc) -> bool:
    axes = op.attrs.get("dim", (0,))
    return bool(op.attrs.get("reduce_all")) or not isinstance(axes, tuple) or 0 in axes
