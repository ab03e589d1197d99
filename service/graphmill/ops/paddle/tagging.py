"""Labelling sequences: conditional random fields, CTC, edit distance and chunks.

Each op takes LoD tensors, or padded ones with their lengths.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core.control_flow import Natural
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.ragged import Items, places_of
from graphmill.ops.core.sequences import sequence_filter, sequence_mask, sequence_pad
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.control_flow import rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.values import Ragged

# How many tags each type of chunk has, and those of them that begin one and that end one.
_SCHEMES = {"IOB": (2, [0], []), "IOE": (2, [], [1]), "IOBES": (4, [0, 3], [2, 3]), "plain": (1, [], [])}


def _padded(x: Items, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """As [sequences, steps, ...], with the lengths."""
    if lengths is None:
        expect(isinstance(x, Ragged), "a LoD tensor, or lengths", "neither", x)
        assert isinstance(x, Ragged)
        return sequence_pad(x)
    x, lengths = rows_of(x), lengths.flatten().long()
    expect(x.ndim >= 2, "axes for sequences and steps", list(x.shape), x)
    expect_shape(lengths, x.shape[0])
    fits = (lengths >= 0) & (lengths <= x.shape[1])
    return x, expect_values(lengths, fits, lambda: f"a length from 0 to {x.shape[1]}").to(x.device)


def _tokens(x: Items, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """The same for one integer per step, with zeros past each end."""
    padded, lengths = _padded(x, lengths)
    return padded.reshape(padded.shape[:2]).long() * sequence_mask(lengths, padded.shape[1]), lengths


def _best_paths(
    emissions: Tensor, lengths: Tensor, moves: Tensor, start: Tensor | float, end: Tensor | float
) -> tuple[Tensor, Tensor]:
    """Each sequence's best score, and its tags with zeros past the end. `moves` is [from, to]."""
    expect(emissions.ndim == 3, "scores of [sequences, steps, tags]", list(emissions.shape), emissions)
    expect_shape(moves, emissions.shape[2], emissions.shape[2])
    if not emissions.shape[1]:
        return emissions.new_zeros(lengths.shape), lengths.new_zeros(emissions.shape[:2])
    inside, best, origins = sequence_mask(lengths, emissions.shape[1]), emissions[:, 0] + start, []
    for step in range(1, emissions.shape[1]):
        reached, origin = (best[:, :, None] + moves).max(1)
        best = torch.where(inside[:, step, None], reached + emissions[:, step], best)
        origins.append(origin)
    scores, tag = (best + end * inside[:, :1]).max(1)
    path = [tag]
    for step in range(len(origins), 0, -1):
        path.append(tag := torch.where(inside[:, step], origins[step - 1].gather(1, tag[:, None])[:, 0], tag))
    return scores, torch.stack(path[::-1], 1) * inside


@pir.op()
@paddle.op(outputs=("Scores", "Path"), keeps_rows=())
def viterbi_decode(
    Input: Tensor, Transition: Tensor, Length: Tensor, *, include_bos_eos_tag: bool = True
) -> tuple[Tensor, Tensor]:
    """The last row of `Transition` scores the first tag, and the one before it the last tag."""
    emissions, lengths = _padded(Input, Length)
    ends = (Transition[-1], Transition[-2]) if include_bos_eos_tag else (0.0, 0.0)
    longest = int(F.pad(lengths, (0, 1)).max())
    scores, path = _best_paths(emissions[:, : max(longest, 1)], lengths, Transition, *ends)
    return scores, path[:, :longest]


@paddle.op(outputs=("ViterbiPath",), keeps_rows=())
def crf_decoding(
    Emission: Tensor | Ragged, Transition: Tensor, Label: Tensor | None = None, Length: Tensor | None = None
) -> Items:
    """The first two rows of `Transition` score the first and last tags. With `Label`, gives 1 where it is matched."""
    emissions, lengths = _padded(Emission, Length)
    path = _best_paths(emissions, lengths, Transition[2:], Transition[0], Transition[1])[1]
    inside = sequence_mask(lengths, path.shape[1])
    if Length is not None or not isinstance(Emission, Ragged):
        return path if Label is None else ((Label.reshape(path.shape) == path) & inside).long()
    tags = path[inside][:, None]
    return Ragged(tags if Label is None else (Label.reshape(tags.shape) == tags).long(), Emission.offsets)


@paddle.op(outputs=("LogLikelihood",), keeps_rows=())
def linear_chain_crf(
    Emission: Tensor | Ragged, Transition: Tensor, Label: Tensor | Ragged, Length: Tensor | None = None
) -> Tensor:
    """The negative log-likelihood of each sequence's labels."""
    (emissions, lengths), (labels, _) = _padded(Emission, Length), _tokens(Label, Length)
    expect_shape(emissions, *labels.shape, Transition.shape[-1])
    expect_shape(Transition, emissions.shape[2] + 2, emissions.shape[2])
    if not labels.shape[1]:
        return emissions.new_zeros(labels.shape[0], 1)
    labels, inside = valid_index(labels, emissions.shape[2], from_end=False), sequence_mask(lengths, labels.shape[1])
    start, end, moves = Transition[0], Transition[1], Transition[2:]
    total = emissions[:, 0] + start
    for step in range(1, labels.shape[1]):
        total = torch.where(inside[:, step, None], (total[:, :, None] + moves).logsumexp(1) + emissions[:, step], total)
    steps = emissions.gather(2, labels[..., None])[..., 0] + F.pad(moves[labels[:, :-1], labels[:, 1:]], (1, 0))
    last = labels.gather(1, (lengths - 1).clamp_min(0)[:, None])[:, 0]
    own = start[labels[:, 0]] + torch.where(inside, steps, 0).sum(1) + end[last]
    return torch.where(lengths > 0, (total + end).logsumexp(1) - own, 0)[:, None]


@pir.op()
@paddle.op(outputs=("Loss",), keeps_rows=())
def warpctc(
    Logits: Tensor | Ragged,
    Label: Tensor | Ragged,
    LogitsLength: Tensor | None = None,
    LabelLength: Tensor | None = None,
    *,
    blank: Natural = 0,
    norm_by_times: bool = False,
) -> Tensor:
    """Padded logits are time-major. Labels that cannot fit cost nothing. `norm_by_times` only scales the gradient."""
    logits, steps = _padded(Logits if LogitsLength is None else rows_of(Logits).transpose(0, 1), LogitsLength)
    labels, lengths = _tokens(Label, LabelLength)
    expect(logits.ndim == 3 and blank < logits.shape[2], f"logits with a class {blank}", list(logits.shape), Logits)
    expect_shape(lengths, *steps.shape)
    if not logits.numel():
        return logits.new_zeros(logits.shape[0], 1)
    chances = at_least_float32(logits).log_softmax(2).transpose(0, 1)
    labels = F.pad(valid_index(labels, logits.shape[2], from_end=False), (0, 1))
    loss = F.ctc_loss(chances, labels, steps.tolist(), lengths.tolist(), blank, "none", zero_infinity=True)  # type: ignore[arg-type]
    if norm_by_times:
        loss = loss.detach() + (loss - loss.detach()) / steps.clamp_min(1)
    return loss[:, None].to(logits.dtype)


@pir.op()
@paddle.op(outputs=("Output", "OutputLength"), keeps_rows=())
def ctc_align(
    Input: Tensor | Ragged,
    InputLength: Tensor | None = None,
    *,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Items, ...]:
    """Without blanks and repeats. A LoD tensor of which nothing is left gives [[-1]], in its last sequence."""
    if isinstance(Input, Ragged):
        tokens, offsets = Input.values.reshape(Input.values.shape[0], 1), Input.offsets[0]
        repeats = (tokens == tokens.roll(1, 0)) & (places_of(offsets, tokens.shape[0]) > 0)[:, None]
        kept = sequence_filter(Ragged(tokens, (offsets,)), (tokens != blank) & ~(repeats & merge_repeated))
        if not kept.values.shape[0]:
            return (Ragged(tokens.new_full((1, 1), -1), (F.pad(kept.offsets[0][:-1], (0, 1), value=1),)),)
        return (kept,)
    tokens, lengths = _tokens(Input, InputLength)
    repeats = tokens == F.pad(tokens, (1, 0), value=-1)[:, :-1]
    keep = (tokens != blank) & ~(repeats & merge_repeated) & sequence_mask(lengths, tokens.shape[1])
    packed, counts = tokens.gather(1, (~keep).byte().argsort(dim=1, stable=True)), keep.sum(1)
    aligned = torch.where(sequence_mask(counts, tokens.shape[1]), packed, padding_value)
    return aligned.reshape(Input.shape).to(Input.dtype), counts[:, None].to(Input.dtype)


@pir.op()
@paddle.op(outputs=("SequenceNum", "Out"), keeps_rows=())
def edit_distance(
    Hyps: Tensor | Ragged,
    Refs: Tensor | Ragged,
    HypsLength: Tensor | None = None,
    RefsLength: Tensor | None = None,
    *,
    normalized: bool = False,
) -> tuple[Tensor, Tensor]:
    """Levenshtein's, and with `normalized` over the length of the reference."""
    (guesses, guessed), (truths, lengths) = _tokens(Hyps, HypsLength), _tokens(Refs, RefsLength)
    expect_shape(guessed, *lengths.shape)
    places = torch.arange(truths.shape[1] + 1, device=truths.device)
    row = places.expand(truths.shape[0], -1)
    for step in range(guesses.shape[1]):
        changed = torch.minimum(row[:, 1:] + 1, row[:, :-1] + (truths != guesses[:, step, None]))
        # An insertion costs one for each place that it moves along the row.
        inserted = (F.pad(changed, (1, 0), value=step + 1) - places).cummin(1).values + places
        row = torch.where((guessed > step)[:, None], inserted, row)
    distances = row.gather(1, lengths[:, None]).float()
    if normalized:
        distances = distances / expect_values(lengths, lengths > 0, lambda: "a reference to divide by")[:, None]
    return lengths.new_full((1,), lengths.shape[0]), distances


def _chunks(x: Items, lengths: Tensor | None, scheme: str, outside: int, excluded: list[int]) -> tuple[Tensor, Tensor]:
    """At the first step of each chunk the step after its last, and elsewhere 0. With each step's type."""
    (labels, lengths), (count, firsts, lasts) = _tokens(x, lengths), _SCHEMES[scheme]

    def among(values: Tensor, listed: list[int]) -> Tensor:
        return (values[..., None] == values.new_tensor(listed)).any(-1)

    types = torch.where(sequence_mask(lengths, labels.shape[1]), labels // count, outside)
    is_cut = F.pad(types, (1, 0), value=outside) != F.pad(types, (0, 1), value=outside)
    is_cut = is_cut | F.pad(among(labels % count, firsts), (0, 1)) | F.pad(among(labels % count, lasts), (1, 0))
    cuts = torch.where(is_cut, torch.arange(is_cut.shape[1], device=labels.device), is_cut.shape[1])
    ends = cuts.flip(1).cummin(1).values.flip(1)[:, 1:]
    return ends * (is_cut[:, :-1] & ~among(types, [outside, *excluded])), types


@paddle.op(
    outputs=("Precision", "Recall", "F1-Score", "NumInferChunks", "NumLabelChunks", "NumCorrectChunks"), keeps_rows=()
)
def chunk_eval(
    Inference: Tensor | Ragged,
    Label: Tensor | Ragged,
    SeqLength: Tensor | None = None,
    *,
    num_chunk_types: Count,
    chunk_scheme: Literal["IOB", "IOE", "IOBES", "plain"] = "IOB",
    excluded_chunk_types: list[int] | None = None,
) -> tuple[Tensor, ...]:
    """A label is its chunk's type times the scheme's count of tags, plus its tag. The type after the last is none."""
    settings = SeqLength, chunk_scheme, num_chunk_types, excluded_chunk_types or []
    (guessed, guessed_types), (ends, types) = _chunks(Inference, *settings), _chunks(Label, *settings)
    expect_shape(guessed, *ends.shape)
    is_right = (ends > 0) & (guessed == ends) & (guessed_types == types)
    found, true, right = (each.sum().reshape(1) for each in (guessed > 0, ends > 0, is_right))
    shares = right / found.clamp(min=1), right / true.clamp(min=1), 2 * right / (found + true).clamp(min=1)
    return *shares, found, true, right
