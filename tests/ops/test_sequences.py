import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Const, check, interpret, numpy
from tests.support.onnx_text import Script

WORDS = np.array([["a", "b"], ["c", "d"], ["e", ""]], object)
PAIR = "pair = SequenceConstruct(in0, in1) "
JOINED = " out0 = ConcatFromSequence <axis = 0> (s) "
LAST = " end = Constant <value_int = -1> ()  out0 = SequenceAt(s, end)  out1 = SequenceLength(s)"
MAPPED = """
s, t = SequenceMap (pair, pair, in2) <body = b (float[] x, float[] y, float[] z) => (float[] u, float[] v) {
    u = Add(x, y)
    v = Mul(x, z)
}>
out1 = ConcatFromSequence <axis = 0> (t)
"""
COLLECTED = """
none = SequenceEmpty <dtype = 7> ()
s = Loop (in0, "", none) <body = b (int64 i, bool go, seq(int64) seen) => (bool again, seq(int64) more) {
    again = Identity(go)
    more = SequenceInsert(seen, i)
}>
out0 = ConcatFromSequence <axis = 0, new_axis = 1> (s)
"""


def row(op, inputs, text, **more):
    return Script(f"onnx.{op}", inputs, text=text, outputs=1 + ("out1" in text), **more)


def on_pair(op, position, text):
    return row(op, [(2, 3), (1, 3), *([] if position is None else [position])], PAIR + text)


CASES = [
    row("SequenceEmpty", [], "s = SequenceEmpty()  out0 = SequenceLength(s)"),
    row("SequenceEmpty", [Const(4)], COLLECTED),
    on_pair("SequenceConstruct", None, "s = Identity(pair)" + JOINED),
    row("SequenceConstruct", [WORDS, WORDS], "s = SequenceConstruct(in0, in1)" + JOINED),
    on_pair("SequenceLength", None, "out0 = SequenceLength(pair)"),
    on_pair("SequenceAt", Const(1), "out0 = SequenceAt(pair, in2)"),
    on_pair("SequenceAt", np.array(-2, "i4"), "out0 = SequenceAt(pair, in2)"),
    on_pair("SequenceInsert", None, "s = SequenceInsert(pair, in0)" + JOINED),
    *(on_pair("SequenceInsert", Const(at), "s = SequenceInsert(pair, in1, in2)" + JOINED) for at in (-2, -1, 0, 2)),
    on_pair("SequenceErase", None, "s = SequenceErase(pair)" + JOINED + "out1 = SequenceLength(pair)"),
    *(on_pair("SequenceErase", Const(at), "s = SequenceErase(pair, in2)" + JOINED) for at in (-2, 1)),
    row("SplitToSequence", [(3, 2)], "s = SplitToSequence(in0)" + LAST),
    row("SplitToSequence", [(3, 2)], "s = SplitToSequence <axis = -1, keepdims = 0> (in0)" + LAST),
    row("SplitToSequence", [(5, 2), Const(2)], "s = SplitToSequence(in0, in1)" + LAST),
    row("SplitToSequence", [(5, 2), Const(9)], "s = SplitToSequence(in0, in1)" + LAST),
    row("SplitToSequence", [(5, 2), Const([5])], "s = SplitToSequence(in0, in1)" + LAST),
    row("SplitToSequence", [(5, 2), Const([1, 4, 0])], "s = SplitToSequence <keepdims = 0> (in0, in1)" + LAST),
    row("SplitToSequence", [(0, 2), Const(2)], "s = SplitToSequence(in0, in1)  out0 = SequenceLength(s)"),
    row("SplitToSequence", [WORDS, Const(2)], "s = SplitToSequence(in0, in1)" + LAST),
    row("ConcatFromSequence", [(2, 3), (2, 0)], PAIR + "out0 = ConcatFromSequence <axis = -1> (pair)"),
    row("ConcatFromSequence", [(2, 3), (2, 3)], PAIR + "out0 = ConcatFromSequence <axis = -1, new_axis = 1> (pair)"),
    row("ConcatFromSequence", [WORDS, WORDS], PAIR + "out0 = ConcatFromSequence <axis = 1, new_axis = 1> (pair)"),
    on_pair("SequenceMap", (3,), MAPPED + JOINED),
    row("Optional", [(2,)], "maybe = Optional(in0)  out0 = OptionalGetElement(maybe)"),
    row("Optional", [], "maybe = Optional <type: type_proto = float[2]> ()  out0 = OptionalHasElement(maybe)"),
    row("OptionalHasElement", [(2,)], "maybe = Optional(in0)  out0 = OptionalHasElement(maybe)", opset=15),
    row("OptionalHasElement", [], "out0 = OptionalHasElement()", oracle=numpy(lambda: np.array(False))),
    on_pair("OptionalGetElement", None, "maybe = Optional(pair)  s = OptionalGetElement(maybe)" + JOINED),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


REFUSALS = [
    (on_pair("SequenceAt", np.array(2), "out0 = SequenceAt(pair, in2)"), "expected a position from -2 to 1, got 2"),
    (on_pair("SequenceInsert", np.array(-3), "s = SequenceInsert(pair, in0, in2)" + JOINED), "from -2 to 2, got -3"),
    (row("SequenceErase", [], "e = SequenceEmpty()  s = SequenceErase(e)" + JOINED), "a sequence with a tensor in it"),
    (row("ConcatFromSequence", [np.array(0)], COLLECTED), "expected at least one tensor, got an empty sequence"),
    (
        row("SplitToSequence", [(5,), np.array([1, 2])], "s = SplitToSequence(in0, in1)" + JOINED),
        r"sizes that add up to the axis, got \[1, 2\]",
    ),
    (
        row("Optional", [], "maybe = Optional <type: type_proto = float[2]> ()  out0 = OptionalGetElement(maybe)"),
        "expected an optional that holds a value",
    ),
]


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=lambda each: str(each)[:24])
def test_refuses(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())
