import time

import numpy as np
import pytest
from onnx.parser import parse_graph

from graphmill.engine.interpreter import Interpreter
from graphmill.program.descs import Block, BlockRef, Model, OpDesc, Program
from graphmill.program.errors import DeadlineExceeded, InvalidRequest
from tests.support.cases import Case, Const, bind_model, check, interpret, numpy
from tests.support.onnx_text import Script

TRUE, FALSE = np.array(True), np.array(False)
WORDS = np.array([["a", "b"], ["c", "d"], ["e", ""]], object)
BRANCHES = """
out0, out1 = If (cond) <
    then_branch = t () => (float[] a, float[] b) <float[3] k = {1, 2, 3}> { a = Add(in1, k)  b = Neg(in1) },
    else_branch = e () => (float[] a, float[] b) <float[1] k = {5}> { a = Mul(in1, k)  b = Identity(k) }>
"""
BY_SIZE = """
size = Shape <end = 1> (in0)
one = Constant <value_ints = [1]> ()
cond = Equal(size, one)
out0 = If (cond) <
    then_branch = t () => (float[] a) { a = Neg(in0) }, else_branch = e () => (float[] a) { a = Abs(in0) }>
"""
DOUBLING = parse_graph("""
body (int64 i, bool go, float[2, 3] x) => (bool again, float[2, 3] twice, float[2, 3] seen, int64 step)
{ again = Identity(go)  twice = Add(x, x)  seen = Neg(x)  step = Identity(i) }
""")
BELOW_FIFTY = parse_graph("""
body (int64 i, bool go, float x) => (bool again, float twice, float seen) <float limit = {50}>
{ twice = Add(x, x)  again = Less(twice, limit)  seen = Identity(x) }
""")
GROWING = parse_graph("""
body (int64[1] i, bool go, int64[1] seen) => (bool again, int64[N] more)
{ again = Identity(go)  more = Concat <axis = 0> (seen, i) }
""")
REPEATING = parse_graph("""
body (int64 i, bool go, string[3, 2] x) => (bool again, string[3, 2] same, string[3, 2] seen)
{ again = Identity(go)  same = Identity(x)  seen = Identity(x) }
""")
NESTED = """
out0, out1 = Loop (in0, "", in1) <body = outer (int64 i, bool go, float[] x) => (bool again, float[] y, float[] row) {
    again = Identity(go)
    row = Gather(in1, i)
    y = Loop (i, "", x) <body = inner (int64 j, bool on, float[] z) => (bool more, float[] w) {
        more = Identity(on)
        w = Add(z, row)
    }>
}>
"""
SUMMING = parse_graph("""
body (float[] total, float[] x) => (float[] next, float[] seen) { next = Add(total, x)  seen = Neg(next) }
""")
PAIRING = parse_graph("""
body (float[] x, float[] y) => (float[] sum, float[] product) { sum = Add(x, y)  product = Mul(x, y) }
""")
ECHOING = parse_graph("body (string[] x) => (string[] y) { y = Identity(x) }")
ONE = np.array(1, "f4")


def repeated(count, _, words):
    return words, np.stack([words] * int(count))


def summing(**attrs):
    return {"body": SUMMING, "num_scan_inputs": 1, **attrs}


CASES = [
    Script("onnx.If", [TRUE, (2, 3)], outputs=2, text="cond = Identity(in0)" + BRANCHES),
    Script("onnx.If", [Const(FALSE), (2, 3)], outputs=2, text="cond = Identity(in0)" + BRANCHES),
    Script("onnx.If", [np.array([False]), (2, 3)], outputs=2, text="cond = Not(in0)" + BRANCHES),
    Script("onnx.If", [(1, 3)], text=BY_SIZE),
    Script("onnx.If", [(2, 3)], text=BY_SIZE),
    Case("onnx.Loop", [Const(3), Const(TRUE), (2, 3)], {"body": DOUBLING}, outputs=3),
    Case("onnx.Loop", [Const(2), None, (2, 3)], {"body": DOUBLING}, 9, outputs=3),
    Case("onnx.Loop", [np.array([4]), TRUE, (2, 3)], {"body": DOUBLING}, outputs=3),
    Case("onnx.Loop", [Const(0), None, (2, 3)], {"body": DOUBLING}, outputs=3),
    Case("onnx.Loop", [np.array(-1), TRUE, (2, 3)], {"body": DOUBLING}, outputs=3),
    Case("onnx.Loop", [np.array(3), FALSE, (2, 3)], {"body": DOUBLING}, outputs=3),
    Case("onnx.Loop", [None, TRUE, ONE], {"body": BELOW_FIFTY}, outputs=2),
    Case("onnx.Loop", [Const(2**63 - 1), Const(TRUE), ONE], {"body": BELOW_FIFTY}, outputs=2),
    Case("onnx.Loop", [Const(100), None, ONE], {"body": BELOW_FIFTY}, outputs=2),
    Case("onnx.Loop", [Const(3), None, np.array([7])], {"body": GROWING}),
    Case("onnx.Loop", [Const(2), None, WORDS], {"body": REPEATING}, outputs=2, oracle=numpy(repeated)),
    Case("onnx.Loop", [Const(0), None, WORDS], {"body": REPEATING}, outputs=2),
    Script("onnx.Loop", [Const(3), (3, 2)], outputs=2, text=NESTED),
    Case("onnx.Scan", [(2,), (4, 2)], summing(), 9, outputs=2),
    Case("onnx.Scan", [(2,), (2, 4)], summing(scan_input_axes=[-1], scan_output_axes=[1]), outputs=2),
    Case("onnx.Scan", [(), (4,)], summing(scan_input_directions=[1]), outputs=2),
    Case("onnx.Scan", [(2,), (4, 2)], summing(scan_output_directions=[1], scan_output_axes=[-1]), outputs=2),
    Case("onnx.Scan", [(3, 2), (3, 2)], {"body": PAIRING, "num_scan_inputs": 2}, outputs=2),
    Case("onnx.Scan", [WORDS], {"body": ECHOING, "num_scan_inputs": 1, "scan_input_axes": [1]}),
    Case("onnx.Scan", [(2,), (0, 2)], summing(scan_output_axes=[1]), outputs=2, oracle=numpy(lambda s, x: (s, x.T))),
    Case("onnx.Scan", [None, (2, 3), (2, 4, 3)], summing(), 8, outputs=2),
    Case("onnx.Scan", [Const([4, 2]), (2, 3), (2, 4, 3)], summing(directions=[1]), 8, outputs=2),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


REFUSALS = [
    (
        Script("onnx.If", [np.array([True, False]), (2, 3)], outputs=2, text="cond = Identity(in0)" + BRANCHES),
        "variable 'cond': expected one value for 'cond', got 2",
    ),
    (
        Case("onnx.Loop", [Const(3), np.array([True, True]), (2, 3)], {"body": DOUBLING}, outputs=3),
        "expected a condition with one value, got 2",
    ),
    (
        Case("onnx.Scan", [(3, 2), (4, 2)], {"body": PAIRING, "num_scan_inputs": 2}, outputs=2),
        r"expected scan inputs of one length, got \[3, 4\]",
    ),
    (Case("onnx.Scan", [Const([5]), (1, 3), (1, 4, 3)], summing(), 8, outputs=2), "expected a length per row"),
    (Script("onnx.Loop", [Const(4), (3, 2)], outputs=2, text=NESTED), "expected an index from -3 to 2, got 3"),
]


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=lambda each: str(each)[:20])
def test_refuses(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


def loop_without_nodes(attrs):
    loop = OpDesc("onnx.Loop", (), ("steps",), {"body": BlockRef(1), **attrs})
    blocks = (Block(ops=(loop,)), Block(inputs=("i", "go"), outputs=("go", "i")))
    return Model("program", Program((), ("steps",), blocks), {})


def test_an_endless_loop_stops_at_the_deadline():
    with pytest.raises(DeadlineExceeded):
        Interpreter(bind_model(loop_without_nodes({}))).run([], time.monotonic() + 0.05)


def test_zero_steps_with_unknown_types_are_refused_not_guessed():
    with pytest.raises(InvalidRequest, match="types of the scan outputs are not known"):
        interpret(loop_without_nodes({"M": 0}), {})
