import importlib.util
import itertools
import time

import numpy as np
import pytest

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, bind_model, check, interpret

needs_re2 = pytest.mark.skipif(not (HAS_RE2 := importlib.util.find_spec("re2")), reason="RE2 is not installed")

TEXTS = np.array([["The café's 2 dogs, a cat", ""], ["ab;;cd, é;f ", "Привет мир\nx_1"]], object)
TOKENS = np.array([[1, 1, 3, 3, 3, 7], [8, 6, 7, 5, 6, 8]])
POOL = {"pool_int64s": [2, 3, 5, 4, 5, 6, 7, 8, 6, 7], "ngram_counts": [0, 4], "ngram_indexes": [6, 0, 1, 2, 3, 4, 8]}
WEIGHTS = [0.5, 2, 3, 4, 5, 6, 7]


def tokenizer(texts=TEXTS, **attrs):
    return Case("com.microsoft.Tokenizer", [texts], {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attrs)


def ngrams(tokens, mode="TF", lengths=(1, 2), skips=0, pool=POOL, **attrs):
    attrs |= {"mode": mode, "min_gram_length": lengths[0], "max_gram_length": lengths[1], "max_skip_count": skips}
    return Case("onnx.TfIdfVectorizer", [tokens], pool | attrs)


def full_match(texts, pattern):
    return Case("onnx.RegexFullMatch", [np.array(texts, object)], {"pattern": pattern})


WORD_POOL = {"pool_strings": ["a", "é", "a", "é", "é", "é"], "ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2, 3]}
WITH_RE2 = [
    full_match(TEXTS, r"[\w']+ caf.+|"),
    full_match(["é", "ab", "A", "a\n", "1"], r"(?i)\pL"),
    full_match([], "a"),
    tokenizer(tokenexp="[a-zA-Z0-9_]+"),
    tokenizer(tokenexp="[a-z']+", mincharnum=3, mark=1),
    tokenizer(tokenexp=r"\b\w\w+\b"),
    tokenizer(tokenexp=r"\pL|\pL\pL", mincharnum=2),
    tokenizer(tokenexp="^.|a*"),
    tokenizer(TEXTS[0], tokenexp="z", mark=1),
    tokenizer(TEXTS[:, :0], tokenexp="z"),
    tokenizer(separators=[" ", ";+", ","], mark=1),
    tokenizer(separators=[" ", r"\pP"], mincharnum=2),
    tokenizer(separators=[";*"]),
]
CASES = [
    ngrams(TOKENS),
    ngrams(TOKENS[1].astype("i4"), lengths=(2, 2), skips=5),
    ngrams(TOKENS, "IDF", skips=1, weights=WEIGHTS),
    ngrams(TOKENS, "TFIDF", skips=2, weights=WEIGHTS),
    ngrams(TOKENS, "TF", (1, 1), 3, weights=WEIGHTS),
    ngrams(TOKENS[:, :1]),
    ngrams(TOKENS[:, :0]),
    ngrams(np.array([["a", "é", "é", "b", "é"]], object), "IDF", pool=WORD_POOL),
    tokenizer(tokenexp=".", mark=1),
    tokenizer(separators=[""]),
    *(
        Case("com.microsoft.MurmurHash3", [(TOKENS * -(7**11)).astype(dtype)])
        for dtype in ("i4", "i8", "f4", "f8", "u4", "u8")
    ),
    Case("com.microsoft.MurmurHash3", [TOKENS], {"seed": -5, "positive": 0}),
    Case("com.microsoft.MurmurHash3", [TEXTS], {"seed": 42, "positive": 0}),
    Case("com.microsoft.MurmurHash3", [np.array(["a", "ab", "abc", "abcd", "ÿÿÿ"], object)]),
    *(WITH_RE2 if HAS_RE2 else ()),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("seed", range(20))
def test_random_pools_agree_with_onnx_runtime(seed):
    random = np.random.default_rng(seed)
    grams = [
        [each for each in itertools.product(range(3), repeat=size) if random.random() < 0.5] for size in range(1, 5)
    ]
    pool = {
        "pool_int64s": [token for alike in grams for gram in alike for token in gram],
        "ngram_counts": np.cumsum([0] + [len(alike) * size for size, alike in enumerate(grams[:-1], 1)]).tolist(),
        "ngram_indexes": random.permutation(sum(map(len, grams))).tolist(),
        "weights": random.random(sum(map(len, grams))).tolist(),
    }
    lengths, mode = sorted(random.integers(1, 5, 2).tolist()), ["TF", "IDF", "TFIDF"][seed % 3]
    check(ngrams(random.integers(0, 4, (3, 1 + seed)), mode, lengths, seed % 7, pool))


@needs_re2
@pytest.mark.parametrize("seed", range(20))
def test_random_patterns_split_as_in_onnx_runtime(seed):
    random = np.random.default_rng(seed)
    parts = ["a", "b+", "é?", "[aé]*", "(a|ab)", r"\b", " ", ".", "$"]
    patterns = ["".join(random.choice(parts, 2)) for _ in range(2)]
    texts = np.array(["".join(random.choice(list("abé "), 12)) for _ in range(6)], object)
    attrs = {"separators": patterns} if seed % 2 else {"tokenexp": patterns[0]}
    check(tokenizer(texts, mincharnum=1 + seed % 3 // 2, **attrs))


@needs_re2
@pytest.mark.parametrize("pattern", [r"(a)\1", "(?=a)", "a{2000}", "("])
def test_what_re2_refuses_is_refused_at_upload(pattern):
    with pytest.raises(InvalidModel, match="a regular expression that RE2 accepts"):
        bind_model(full_match(["a"], pattern).model())


@needs_re2
def test_a_pattern_that_would_backtrack_takes_linear_time():
    case, start = full_match(["a" * 100_000], "(a+)+b"), time.thread_time()
    assert interpret(case.model(), case.feed())[0].tolist() == [False]
    assert time.thread_time() - start < 1


@needs_re2
def test_searches_that_each_read_the_whole_text_are_cut_short(monkeypatch):
    monkeypatch.setattr("graphmill.ops.text.patterns.SECONDS_PER_BYTE", 1e-6)
    case = tokenizer(np.array(["a" * 200_000], object), tokenexp="a*b|a")
    with pytest.raises(InvalidRequest, match="splits this text in linear time"):
        interpret(case.model(), case.feed())


def test_text_that_is_not_utf8_is_refused():
    with pytest.raises(InvalidRequest, match="expected UTF-8 text"):
        interpret(tokenizer(TEXTS[0], tokenexp=".").model(), {"in0": np.array([b"a\xc3", b"\xa9"], object)})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ngram_counts": [0, 3]}, "whole n-grams"),
        ({"ngram_indexes": [0]}, "7 'ngram_indexes', got 1"),
        ({"ngram_indexes": [2**40] * 7}, "in 'ngram_indexes'"),
        ({"pool_int64s": [2] * 10}, "a 1-gram twice"),
    ],
)
def test_a_malformed_pool_is_refused_at_upload(changes, message):
    with pytest.raises(InvalidModel, match=message):
        bind_model(ngrams(TOKENS, **changes).model())
