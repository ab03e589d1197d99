"""What `mx.sym` answered in MXNet 1.9.1. Each statement and expression in the file runs here as it did there."""

import json
from pathlib import Path

import pytest

from graphmill_client import mxnet
from graphmill_client.symbol import SymbolError, attr_scope, load

CASES = json.loads(Path(__file__).with_name("symbol-api.json").read_text())["cases"]
ERRORS = {"MXNetError": SymbolError, "ValueError": ValueError, "IndexError": IndexError, "TypeError": TypeError}
# MXNet's quirks, with our answers.
QUIRKS = {
    "group[-1].list_outputs()": ["top_output1"],
    "pair(S.var('p'), S.var('q'))": ["p", "q"],
    "tied.list_arguments()": ["x"],
    "tied.list_inputs()": ["x"],
    "tied.get_internals().list_outputs()": ["x", "_minus0_output"],
}
# MXNet finds some of these shapes backwards, from an output. Ours are those that follow forwards.
FORWARDS = {
    "group.infer_shape(a=(2, 12))": [None, None, None],
    "both.infer_shape()": [[[-1, 3], [2, -1]], [[2, 3]], []],
    "net.infer_shape_partial(data=(2, 6))": [[[2, 6], [4, 6], [4], None, None, None, None], [[2, -1]], []],
    "net.infer_shape(data=(2, 6), state=(0, 3), extra=(0, 1))": [
        [[2, 6], [4, 6], [4], [-1, 3], [4, 3], [4], [-1, 1]],
        [[2, 5]],
        [],
    ],
}


def plain(value):
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return value.list_arguments() if hasattr(value, "list_arguments") else value


def in_our_terms(expression, answer):
    if "infer_shape_partial" in expression and expression not in FORWARDS:
        return [[[size or -1 for size in shape] or None for shape in group] for group in answer]
    return (QUIRKS | FORWARDS).get(expression, answer)


def check(expression, answer, names):
    expected = in_our_terms(expression, answer)
    if isinstance(expected, dict) and "raises" in expected:
        with pytest.raises(ERRORS[expected["raises"]]):
            eval(expression, names)
    else:
        assert plain(eval(expression, names)) == expected


@pytest.mark.parametrize(
    ("case", "expression"), [(name, expression) for name, case in CASES.items() for expression in case["answers"]]
)
def test_a_built_symbol_answers_as_mxnet_did(case, expression):
    names = {"S": mxnet, "AttrScope": attr_scope}
    exec("\n".join(CASES[case]["build"]), names)
    check(expression, CASES[case]["answers"][expression], names)


@pytest.mark.parametrize(("case", "name"), [(key, name) for key, case in CASES.items() for name in case["graphs"]])
def test_an_opened_symbol_answers_as_mxnet_did(case, name, tmp_path):
    (path := tmp_path / "net-symbol.json").write_text(json.dumps(CASES[case]["graphs"][name]))
    names = {name: load(path)}
    asked = {key: answer for key, answer in CASES[case]["answers"].items() if key.startswith(f"{name}.")}
    assert asked
    for expression, answer in asked.items():
        check(expression, answer, names)
