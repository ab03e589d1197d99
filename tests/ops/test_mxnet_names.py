"""The names of MXNet 1.9.1's ops, and of their inputs and outputs, as the library itself lists them."""

import importlib
import json
import re
from pathlib import Path

from graphmill.engine.slots import Node
from graphmill.ops.registry import find_op
from graphmill.ops.schema import OutputCount
from tests.support.mxnet_rows import Row, recorded
from tests.support.uploads import read

JOBS = {"ops": {"op": ""}}
FAMILIES = (
    "elementwise",
    "reductions",
    "shapes",
    "linear_algebra",
    "random",
    "images",
    "optimizers",
    "layers",
    "contrib",
)


def documented_as_left_out():
    page = (Path(__file__).parents[2] / "docs" / "mxnet.md").read_text()
    table = page.partition("Ops that are left out")[2].partition("\n#")[0]
    rows = re.findall(r"^\| (`.*) \| \w.* \|$", table, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(rows))) - {"backward"}


def test_every_name_is_registered_or_documented_as_left_out():
    names = {name: real for name, real in recorded()["ops"]["ops"].items() if "backward" not in real.lower()}
    left_out = documented_as_left_out()
    assert len(names) > 700
    assert left_out <= set(names.values())
    for version in (1, 2):
        found = {name: getattr(find_op(f"mxnet.{name}", {"mxnet": version}), "type", None) for name in names}
        assert found == {name: None if real in left_out else f"mxnet.{real}" for name, real in names.items()}


def test_inputs_and_outputs_have_their_names_in_mxnet():
    for family in FAMILIES:
        rows = importlib.import_module(f"tests.ops.test_mxnet_{family}").CASES
        for case in (each for each in rows if isinstance(each, Row)):
            op = find_op(case.op, {})
            node = Node(op, next(each for each in case.model().program.blocks[0].ops if each.type == op.type), "", [])
            outputs = [f"node_{name}" for name in op.outputs or ["output"] if node.has(name)]
            # `_npi_unique` says what its further outputs are, where MXNet numbers them.
            if not op.output_count and OutputCount not in op.supplied and case.name != "_npi_unique":
                assert outputs == case.answer["names"], case
            inputs = [slot for slot in op.slots.values() if slot.feedable and node.has(slot.name)]
            # MXNet numbers those of `Crop`, whose documentation names them.
            if case.answer.get("arguments") and case.name != "Crop" and not any(slot.variadic for slot in inputs):
                assert [f"node_{slot.name}" for slot in inputs] == case.answer["arguments"], case


def test_the_reader_names_outputs_as_mxnet_does():
    answers = {
        str(each["names"]) + each["symbol"]["nodes"][-1]["op"]: each for each in recorded().values() if "symbol" in each
    }
    for answer in answers.values():
        assert list(read(json.dumps(answer["symbol"])).program.outputs) == answer["names"]
