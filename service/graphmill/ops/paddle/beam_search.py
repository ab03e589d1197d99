"""Beam search. Fluid keeps the beams in two levels of LoD: each source's prefixes, and each prefix's candidates."""

import functools
from typing import cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.control_flow import Natural
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import lengths_of, offsets_of, owners, places_of
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.values import Ragged, Value, summary


@paddle.op(outputs=("selected_ids", "selected_scores", "parent_idx"), keeps_rows=())
def beam_search(
    pre_ids: Tensor,
    pre_scores: Tensor,
    ids: Tensor | None,
    scores: Ragged,
    *,
    level: Natural,
    beam_size: Count,
    end_id: int,
    is_accumulated: bool = True,
) -> tuple[Ragged, Ragged, Tensor]:
    """Each source's best candidates. A prefix that has ended offers only itself, and a source of only such is done."""
    expect(level < len(scores.offsets), f"more than {level} levels of LoD", len(scores.offsets), scores)
    sources = functools.reduce(lambda inner, outer: inner[outer], scores.offsets[: len(scores.offsets) - level])
    count, offered = scores.values.shape[0], scores.values[..., None].flatten(1)
    before, ended = pre_scores.reshape(count, 1), pre_ids.reshape(count) == end_id
    offered = torch.where(ended[:, None], before, offered if is_accumulated else before + offered.log())
    best, columns = (each[:, :beam_size] for each in offered.sort(dim=1, descending=True, stable=True))
    words = torch.where(
        ended[:, None], end_id, columns if ids is None else ids.reshape(offered.shape).gather(1, columns)
    )
    # Of equal scores, the later prefix wins.
    rows, places = (~ended[:, None] | (columns == 0)).flip(0).nonzero().unbind(1)
    rows, source_of = count - 1 - rows, owners(sources, count)
    ranked = best[rows, places].argsort(descending=True, stable=True)
    ranked = ranked[source_of[rows[ranked]].argsort(stable=True)]
    offers = torch.bincount(source_of[rows], minlength=len(sources) - 1)
    chosen = ranked[places_of(offsets_of(offers), len(ranked)) < beam_size]
    going_on = torch.bincount(source_of[rows[chosen]][~ended[rows[chosen]]], minlength=len(offers)) > 0
    chosen = chosen[going_on[source_of[rows[chosen]]]]
    chosen = chosen[rows[chosen].argsort(stable=True)]
    rows, places = rows[chosen], places[chosen]
    levels = offsets_of(torch.bincount(rows, minlength=count)), sources
    return Ragged(words[rows, places, None], levels), Ragged(best[rows, places, None], levels), rows.int()


def _steps(array: list[Value]) -> list[Ragged]:
    is_beams = isinstance(array, list) and all(isinstance(each, Ragged) and len(each.offsets) == 2 for each in array)
    expect(is_beams and len(array) > 0, "an array of steps with two levels of LoD", summary(array), array)
    return cast(list[Ragged], array)


@paddle.op(outputs=("SentenceIds", "SentenceScores"))
def beam_search_decode(
    Ids: list[Value], Scores: list[Value], *, beam_size: Count, end_id: int
) -> tuple[Ragged, Ragged]:
    """Follows each source's last candidates back to the start. Its sentences come best first."""
    steps, scored = _steps(Ids), _steps(Scores)
    expect(len(steps) == len(scored), f"scores for {len(steps)} steps", len(scored), Scores)
    # Each source's sentences, backwards, as (word, score), and the row of the step before that each comes from.
    sentences: list[list[list[tuple[int, float]]]] = [[] for _ in lengths_of(steps[0].offsets[1])]
    rows: list[list[int]] = [[] for _ in sentences]
    for step, step_scores in zip(reversed(steps), reversed(scored), strict=True):
        words, scores = step.values.flatten().tolist(), step_scores.values.flatten().tolist()
        prefixes, bounds = owners(step.offsets[0], len(words)).tolist(), step.offsets[0][step.offsets[1]].tolist()
        for source, own in enumerate(sentences):
            if not own:
                rows[source] = list(range(bounds[source], bounds[source + 1]))
                own.extend([] for _ in rows[source])
            for sentence, row in zip(own, rows[source], strict=True):
                if words[row] != end_id or not sentence:
                    sentence.append((words[row], scores[row]))
            rows[source] = [prefixes[row] for row in rows[source]]
    ranked = [each[::-1] for own in sentences for each in sorted(own, key=lambda backwards: -backwards[0][1])]
    like_words, like_scores = steps[0].values, scored[0].values
    levels = tuple(offsets_of(steps[0].offsets[0].new_tensor(list(map(len, each)))) for each in (ranked, sentences))
    return (
        Ragged(like_words.new_tensor([word for each in ranked for word, _ in each]), levels),
        Ragged(like_scores.new_tensor([score for each in ranked for _, score in each]), levels),
    )


@pir.op()
@paddle.op(outputs=("Out",))
def gather_tree(Ids: Tensor, Parents: Tensor) -> Tensor:
    """Follows each last beam back through [steps, batch, beams]."""
    expect(Ids.ndim == 3, "ids of [steps, batch, beams]", list(Ids.shape), Ids)
    expect_shape(Parents, *Ids.shape)
    beams, steps = torch.arange(Ids.shape[2], device=Ids.device).expand(Ids.shape[1:]), []
    for step in reversed(range(Ids.shape[0])):
        steps.append(Ids[step].gather(1, beams))
        if step:
            beams = valid_index(Parents[step].gather(1, beams), Ids.shape[2], from_end=False)
    return torch.stack(steps[::-1]) if steps else Ids
