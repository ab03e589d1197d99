import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy


def words(elements):
    return np.array(elements, object)


DAYS = words(["Monday", "tuesday", "MONDAY", "Понедельник", "Straße"])
PHRASES = words([["a,b,,c", ""], ["  two  words ", ",é,"]])
NO_WORDS = words([]).reshape(2, 0)


def normalizer(strings, expected, **attrs):
    """ONNX Runtime needs system locales for this op, so the answers are written out."""
    return Case("onnx.StringNormalizer", [Const(strings)], attrs, oracle=numpy(lambda _: words(expected)))


CASES = [
    Case("onnx.StringConcat", [words([["a"], ["é"]]), words(["x", "", "zz"])]),
    Case("onnx.StringConcat", [words("a"), words("b")]),
    Case("onnx.StringConcat", [NO_WORDS, words(["b"])]),
    Case("onnx.StringSplit", [PHRASES], outputs=2),
    Case("onnx.StringSplit", [PHRASES], {"maxsplit": 1}, outputs=2),
    Case("onnx.StringSplit", [PHRASES], {"delimiter": ","}, outputs=2),
    Case("onnx.StringSplit", [PHRASES], {"delimiter": ",,", "maxsplit": 1}, outputs=2),
    Case("onnx.StringSplit", [words("a b")], {"maxsplit": 0}, outputs=2),
    Case("onnx.StringSplit", [NO_WORDS], outputs=2),
    normalizer(DAYS, ["tuesday", "Straße"], stopwords=["monday", "понедельник"]),
    normalizer(DAYS[:3], ["tuesday", "MONDAY"], stopwords=["Monday"], is_case_sensitive=1),
    normalizer(DAYS[None, 3:], [["ПОНЕДЕЛЬНИК", "STRAßE"]], case_change_action="UPPER"),
    normalizer(DAYS[:3], ["monday", "tuesday", "monday"], case_change_action="LOWER"),
    normalizer(words(["iki"]), ["İKİ"], case_change_action="UPPER", locale="tr_TR.UTF-8"),
    normalizer(DAYS[None, :1], [[""]], stopwords=["monday"]),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


def test_text_that_is_not_utf8_is_refused():
    with pytest.raises(InvalidRequest, match="expected UTF-8 text"):
        interpret(Case("onnx.StringNormalizer", [DAYS]).model(), {"in0": words([b"\xff"])})


def test_padding_cannot_ask_for_any_amount_of_memory():
    case = Case("onnx.StringSplit", [words(["," * 20_000] + [""] * 20_000)], {"delimiter": ","}, outputs=2)
    with pytest.raises(InvalidRequest, match="expected a result of at most"):
        interpret(case.model(), case.feed())
