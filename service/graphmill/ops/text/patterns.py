"""Ops that run a model's regular expressions. RE2 runs them: it has ONNX's syntax, and never backtracks."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.onnx.strings import MAX_STRINGS, texts_of
from graphmill.ops.registry import microsoft, onnx
from graphmill.ops.schema import EMPTY, Device
from graphmill.ops.values import Strings

MAX_SEPARATORS = 256
# One search takes linear time, but a pattern such as `a*b|a` makes each of a text's many searches read to its end.
SECONDS_PER_TEXT, SECONDS_PER_BYTE = 0.05, 50e-6
SEARCHES_BETWEEN_CHECKS = 64
START_MARK, END_MARK = b"\x02", b"\x03"

# A run of listed ASCII characters, as scikit-learn's default is. Python's own engine finds the same runs, also in
# linear time, and many times faster than calls into RE2 do.
_PLAIN_RUN = re.compile(rb"\[(?:[A-Za-z0-9]-[A-Za-z0-9]|[A-Za-z0-9_'])+\]\+")


def _compiled(pattern: bytes, *, longest: bool) -> Any:
    import re2  # a machine that serves no such model may lack it

    options = re2.Options()
    options.longest_match, options.never_capture, options.log_errors = longest, True, False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0][:100].decode(errors="replace")
        raise Mismatch("a regular expression that RE2 accepts", repr(reason)) from error


@onnx.op(since=20)
class RegexFullMatch:
    """Whether the pattern matches the whole of each string."""

    def __init__(self, *, pattern: str) -> None:
        self.pattern = _compiled(pattern.encode(), longest=False)

    def __call__(self, X: Strings, *, device: Device) -> Tensor:
        matches = [self.pattern.fullmatch(text) is not None for text in texts_of(X)]
        return torch.tensor(matches, dtype=torch.bool, device=device).reshape(X.shape)


@microsoft.op()
class Tokenizer:
    """Split each string along a new last axis: into the longest matches of `tokenexp`, or at each separator in turn."""

    def __init__(
        self,
        *,
        mark: bool,
        mincharnum: Annotated[int, msgspec.Meta(ge=1)],
        pad_value: str,
        separators: Strings = EMPTY,
        tokenexp: str = "",
    ) -> None:
        self.mark, self.shortest, self.padding = mark, mincharnum, pad_value.encode()
        expect(bool(separators.size or tokenexp), "'separators' or 'tokenexp'", "neither")
        expect(separators.size <= MAX_SEPARATORS, f"at most {MAX_SEPARATORS} separators", separators.size)
        self.tokens: Callable[[bytes], list[bytes]]
        if separators.tolist() == [b""] if separators.size else tokenexp == ".":
            expect(mincharnum == 1, "a 'mincharnum' of 1 for single characters", mincharnum)
            self.tokens = lambda text: [letter.encode() for letter in text.decode()]
        elif separators.size:
            self.patterns, self.tokens = [_compiled(each, longest=True) for each in separators], self._between
        else:
            self.patterns, self.tokens = [_compiled(tokenexp.encode(), longest=True)], self._matches
            if _PLAIN_RUN.fullmatch(tokenexp.encode()):
                runs = re.compile(tokenexp.encode()).findall
                self.tokens = runs if mincharnum == 1 else lambda text: list(filter(self._is_long, runs(text)))

    def __call__(self, X: Strings) -> Strings:
        texts = texts_of(X)
        expect(X.ndim in (1, 2), "shape [C] or [N, C]", list(X.shape), X)
        if not texts:
            return np.empty((*X.shape[:-1], 0), object)
        try:
            b" ".join(texts).decode()
        except UnicodeDecodeError as error:
            raise Mismatch("UTF-8 text", repr(error.object[error.start : error.start + 20]), X) from error
        rows = list(map(self.tokens, texts))
        if self.mark and any(rows):
            rows = [[START_MARK, *row, END_MARK] for row in rows]
        width = max(map(len, rows))
        expect(len(rows) * width <= MAX_STRINGS, f"a result of at most {MAX_STRINGS} strings", len(rows) * width, X)
        return np.array([row + [self.padding] * (width - len(row)) for row in rows], object).reshape(*X.shape, width)

    def _is_long(self, token: bytes) -> bool:
        return len(token.decode()) >= self.shortest

    def _matches(self, text: bytes) -> list[bytes]:
        spans = _spans(self.patterns[0], text, self._is_long)
        return [token for _, start, end in spans if self._is_long(token := text[start:end])]

    def _between(self, text: bytes) -> list[bytes]:
        tokens = [text]
        for pattern in self.patterns:
            tokens = [part for token in tokens for part in _split(pattern, token) if self._is_long(part)]
        return tokens


def _split(pattern: Any, text: bytes) -> Iterator[bytes]:
    position = 0
    for previous, start, end in _spans(pattern, text, bool):
        yield text[previous:start]
        position = end if end > start else _next_character(text, start)
    yield text[position:]


def _spans(pattern: Any, text: bytes, is_taken: Callable[[bytes], bool]) -> Iterator[tuple[int, int, int]]:
    """Where each search began, and its match's span. The next begins after a match that is taken, or else within it."""
    position, searches, deadline = 0, 0, None
    while position <= len(text) and (match := pattern.search(text, position)):
        start, end = match.span()
        yield position, start, end
        position = end if is_taken(text[start:end]) else _next_character(text, start)
        if (searches := searches + 1) % SEARCHES_BETWEEN_CHECKS == 0:
            deadline = deadline or time.thread_time() + SECONDS_PER_TEXT + SECONDS_PER_BYTE * len(text)
            expect(time.thread_time() < deadline, "a pattern that splits this text in linear time", "a slower one")


def _next_character(text: bytes, position: int) -> int:
    position += 1
    while position < len(text) and text[position] & 0xC0 == 0x80:
        position += 1
    return position
