"""Named blocks as ops, and control dependencies."""

import numpy as np
import pytest

from graphmill.engine.binding import MAX_BLOCK_DEPTH, bind
from graphmill.engine.switches import find_switches
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.parts import with_wire_parts
from graphmill.program.signature import TensorSpec
from tests.support.cases import interpret
from tests.support.written import program_of

X = {"name": "x", "dtype": "float32", "shape": [-1]}
DOUBLE = "@op\ndef double(v):\n  return add(v, v)\n"
CHECKS = """
assert_(less(x, 0.0), message='the first listed', after={})
assert_(less(x, 0.0), message='the second listed', name='second')
return x
"""


def run(source):
    return interpret(Model("program", program_of(source, [X]), {}), {"x": np.float32([1, 2])})[0].tolist()


def ladder(levels):
    """Each block uses the one before it twice."""
    steps = (f"@op\ndef f{at + 1}(v):\n  return f{at}(f{at}(v))\n" for at in range(levels))
    return f"@op\ndef f0(v):\n  return add(v, 1.0)\n{''.join(steps)}return f{levels}(x)"


def test_a_block_is_used_many_times_and_bound_once():
    assert run(ladder(5)) == [33, 34]
    assert len(bind(program_of(ladder(60), [X]), {}).names) < 300


def test_a_switch_is_found_behind_exponentially_many_uses():
    source = ladder(60).replace("add(v, 1.0)", "reshape(v, v)")
    assert find_switches(bind(program_of(source, [X]), {}), [TensorSpec("x", "INT64", (1,))]) == [0]


def test_a_program_s_own_block_hides_an_op():
    assert run("@op\ndef relu(v):\n  return neg(v)\nreturn relu(x)") == [-1, -2]


def test_a_named_block_can_be_a_body():
    assert run(DOUBLE + "return double(grad(x, body=double))") == [4, 4]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (DOUBLE + "return doubel(x)", "doubel (did you mean 'double'?)"),
        (DOUBLE + "return double(x, x)", "expected at most 1 inputs, got 2"),
        (DOUBLE + "return double()", "input 'v' needs one variable"),
        (DOUBLE + "return double(x, v=1)", "'v' is given both as an input and as an attribute"),
        (DOUBLE + "return double(x, vv=1)", "unknown input 'vv' (did you mean 'v'?)"),
        (DOUBLE + "a, b = double(x)\nreturn a", "expected at most 1 outputs"),
        (DOUBLE * 2 + "return x", "two blocks are named 'double'"),
        ("@op\ndef f(v):\n  return add(v, x)\nreturn x", "variable 'x' is not defined"),
        ("@op\ndef f(v):\n  return g(v)\n@op\ndef g(v):\n  return f(v)\nreturn f(x)", "the block 'f' uses itself"),
        (ladder(MAX_BLOCK_DEPTH), f"blocks nest more than {MAX_BLOCK_DEPTH} deep"),
        (ladder(2000), f"blocks nest more than {MAX_BLOCK_DEPTH} deep"),
        (CHECKS.format(["secnd"]), "after 'secnd', which names no op (did you mean 'second'?)"),
        ("y = neg(x, after=['last'])\nreturn neg(y, name='last')", "the control dependencies form a cycle"),
    ],
    ids=lambda each: each[-30:],
)
def test_refuses(source, message):
    with pytest.raises(InvalidModel) as caught:
        run(source)
    assert message in str(caught.value)


@pytest.mark.parametrize(("after", "message"), [([], "the first listed"), (["second"], "the second listed")])
def test_a_control_dependency_orders_ops(after, message):
    with pytest.raises(InvalidRequest, match=message):
        run(CHECKS.format(after))


def test_an_op_may_wait_for_one_that_is_named_after_a_ragged_output():
    source = "y = relu(x, name='y')\nz = sequence_pool(y, after=['y'])\nreturn z, y"
    program = with_wire_parts(program_of(source, [X | {"levels": 1}, {"name": "y", "levels": 1}]))
    assert interpret(Model("program", program, {}), {"x": np.float32([1, 2]), "x.lod": np.array([0, 2])})[0] == [3]


def test_an_op_that_waits_takes_its_readers_along():
    source = """
        y = neg(x, after=['late'])
        def read():
            return y
        z = call(body=read)
        w = exp(x, name='late')
        return add(z, y)
    """
    assert run(source) == [-2, -4]
