import json
import math
import re
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmill.program.descs import Block, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill.program.json_form import program_from_json, program_to_json
from graphmill.program.proto_form import program_from_proto, program_to_proto
from graphmill_client.wire.datatypes import DATATYPES
from graphmill_client.wire.generated import program_pb2 as pb
from graphmill_client.wire.tensors import pack_strings
from tests.support.cases import interpret
from tests.support.uploads import read

NAME = st.text(min_size=1, max_size=4)
NAMES = st.lists(NAME, max_size=3).map(tuple)
SCALAR = (
    st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.text(max_size=4)
    | st.sampled_from([math.nan, "NaN", "-Infinity"])
)


@st.composite
def tensors(draw):
    datatype, shape = draw(st.sampled_from(DATATYPES)), tuple(draw(st.lists(st.integers(0, 3), max_size=2)))
    count = math.prod(shape)
    if datatype.name == "string":
        return TensorAttr("string", shape, pack_strings([draw(st.text(max_size=3)) for _ in range(count)]))
    size = count * datatype.numpy.itemsize
    array = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), datatype.numpy).copy()
    if datatype.name == "bool":
        array = array.view("u1") > 0
    elif "float" in datatype.name:
        with np.errstate(invalid="ignore"):
            array[np.isnan(array)] = np.nan  # JSON has only one NaN
    return TensorAttr(datatype.name, shape, array.tobytes())


@st.composite
def variables(draw, name, inputs):
    if name not in inputs and draw(st.booleans()):
        tensor = draw(tensors())
        return VarDesc(name, tensor.dtype, tensor.shape, "parameter", tensor.data)
    dtype = draw(st.none() | st.sampled_from([each.name for each in DATATYPES]))
    shape = draw(st.none() | st.lists(st.integers(-1, 5), max_size=3).map(tuple))
    return VarDesc(name, dtype, shape, "input" if name in inputs else draw(st.sampled_from(["parameter", "temporary"])))


ATTRIBUTE = SCALAR | st.lists(SCALAR, max_size=3).map(tuple) | st.builds(BlockRef, st.integers(0, 3)) | tensors()
SLOTS = st.dictionaries(NAME, NAME | NAMES.filter(lambda names: len(names) != 1), min_size=1, max_size=2)
OP = st.builds(OpDesc, NAME, NAMES | SLOTS, NAMES, st.dictionaries(NAME, ATTRIBUTE, max_size=3), st.text(max_size=3))


@st.composite
def programs(draw):
    blocks = []
    for _ in range(draw(st.integers(1, 2))):
        inputs = draw(NAMES)
        declared = tuple(draw(variables(name, inputs)) for name in dict.fromkeys(inputs + draw(NAMES)))
        blocks.append(Block(declared, tuple(draw(st.lists(OP, max_size=2))), inputs, draw(NAMES)))
    main, *others = blocks
    opsets = draw(st.dictionaries(NAME, st.integers(1, 30), max_size=2))
    return Program(main.inputs, main.outputs, (Block(main.vars, main.ops), *others), opsets)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(programs())
def test_both_forms_have_one_meaning(program):
    text = program_to_json(program)
    json.loads(text, parse_constant=pytest.fail)
    from_json = program_from_json(text)
    from_proto = program_from_proto(pb.Program.FromString(program_to_proto(program).SerializeToString()))
    assert from_json.content_hash() == from_proto.content_hash() == program.content_hash()
    assert from_json == from_proto == program or b'"NaN"' in text  # NaN does not equal itself


def written(var=None, op=None, **top):
    variables = [{"name": "x", "dtype": "float32", "shape": [-1, 2]}, {"name": "w", **(var or {})}]
    ops = [{"type": "matmul", "inputs": ["x", "w"], "outputs": ["y"], **(op or {})}]
    return json.dumps({"inputs": ["x"], "outputs": ["y"], "blocks": [{"vars": variables, "ops": ops}], **top}).encode()


def test_what_a_user_writes():
    weight = {"dtype": "float32", "shape": [2, 2], "data": [[1, 2.5], ["-Infinity", 4]]}
    attrs = {"a": "Infinity", "b": {"block": 1}, "c": {"dtype": "int8", "shape": [], "data": 7}, "d": [1, "x"]}
    text = written(weight, {"inputs": {"x": ["x"], "more": ["w", "x"]}, "attrs": attrs})
    data = np.array([1, 2.5, -np.inf, 4], "f4").tobytes()
    declared = (VarDesc("x", "float32", (-1, 2), "input"), VarDesc("w", "float32", (2, 2), "parameter", data))
    meant = {"a": math.inf, "b": BlockRef(1), "c": TensorAttr("int8", (), b"\7"), "d": (1, "x")}
    expected = Program(
        ("x",), ("y",), (Block(declared, (OpDesc("matmul", {"x": "x", "more": ("w", "x")}, ("y",), meant),)),)
    )
    assert program_from_json(text) == program_from_json(msgspec.Raw(text)) == expected


def test_non_finite_numbers_as_pythons_json_writes_them():
    def text(nan, low):
        return written({"dtype": "float32", "shape": [2], "data": [nan, low]}, {"attrs": {"a": low}, "name": "NaN"})

    found = read({"program.json": text(math.nan, -math.inf), "config.json": "{}"}).program
    assert found == program_from_json(text("NaN", "-Infinity"))


FLOATS = {"dtype": "float32", "shape": [2]}
FAULTS = [
    (written(output=["y"]), "unknown field `output`", "$"),
    (written({"type": "float32"}), "unknown field `type`", "$.blocks[0].vars[1]"),
    (written({"dtype": "FP32"}), "did you mean 'float32'", "$.blocks[0].vars[1].dtype"),
    (written({"shape": [-2]}), "each -1 or more", "$.blocks[0].vars[1].shape"),
    (written({"shape": [1.5]}), "Expected `int`", "$.blocks[0].vars[1].shape[0]"),
    (written({"shape": [2**63]}), "Expected `int` <=", "$.blocks[0].vars[1].shape[0]"),
    (written({"dtype": "float32", "data": [1]}), "needs a `dtype` and a `shape`", "$.blocks[0].vars[1]"),
    (written(FLOATS | {"shape": [-1], "data": [1]}), "each 0 or more", "$.blocks[0].vars[1].shape"),
    (written(FLOATS | {"data": [1]}), "expected 2 elements", "$.blocks[0].vars[1].data"),
    (written(FLOATS | {"shape": [2**62, 2**62], "data": [1]}), "shape", "$.blocks[0].vars[1].data"),
    (written(FLOATS | {"dtype": "uint8", "data": [1, 256]}), "range of UINT8", "$.blocks[0].vars[1].data"),
    (written(FLOATS | {"data": [1, 2], "role": "temporary"}), "only parameters and state have", "$.blocks[0].vars[1]"),
    (written({"role": "input"}), "is not in `inputs`", "$.blocks[0].vars[1]"),
    (written({"name": "x"}), "declared twice", "$.blocks[0].vars[1]"),
    (written(op={"attrs": {"a": None}}), "got `null`", "$.blocks[0].ops[0].attrs.a"),
    (written(op={"attrs": {"a": [[1]]}}), "got `array`", "$.blocks[0].ops[0].attrs.a[0]"),
    (written(op={"attrs": {"a": {"block": 1, "shape": []}}}), "expected the key", "$.blocks[0].ops[0].attrs.a"),
    (written(opsets={"onnx": 0}), "a version of 1 or more", "$.opsets"),
    (written(blocks=[{"inputs": ["x"]}]), "from the program", "$.blocks[0]"),
]


@pytest.mark.parametrize(("text", "message", "path"), FAULTS, ids=[message for _, message, _ in FAULTS])
def test_a_fault_in_json_has_its_path(text, message, path):
    with pytest.raises(InvalidModel, match=message) as caught:
        program_from_json(text)
    assert str(caught.value).endswith(f"at `{path}`")


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"[]",
        b'{"outputs": ["\xff"]}',
        written(FLOATS | {"data": 0}).replace(b'"data": 0', b'"data": ' + b"[" * 200_000),
    ],
    ids=len,
)
def test_what_is_not_a_program(text):
    with pytest.raises(InvalidModel, match="invalid program"):
        program_from_json(text)


def test_each_variable_and_op_that_is_not_well_formed_is_named():
    with pytest.raises(InvalidModel) as caught:
        program_from_json(written({"dtype": "float"}, {"atrs": {}}))
    assert [(each.block, each.op, each.suggestion) for each in caught.value.faults] == [(0, None, ""), (0, 0, "attrs")]
    with pytest.raises(InvalidModel) as caught:
        program_from_proto(pb.Program(blocks=[pb.Block(vars=[{}], ops=[{}, {"attrs": {"a": {}}}])]))
    assert [each.op for each in caught.value.faults] == [None, 1]


def with_data(dtype, data):
    return pb.Block(vars=[pb.VarDesc(name="w", dtype=dtype, shape={"dims": [2]}, data=data)])


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (with_data("float32", bytes(7)), r"expected 8 bytes for float32\[2\], got 7"),
        (with_data("string", pack_strings(["a"])), "expected 2 strings"),
        (with_data("string", b"\x09\0\0\0a"), "string 0 ends at byte 13"),
        (with_data("bool", b"\1\2"), "the byte 0 or 1"),
        (pb.Block(vars=[{"name": "w", "role": 9}]), "unknown role 9"),
        (pb.Block(ops=[{"attrs": {"a": {}}}]), "got no value"),
        (pb.Block(ops=[{"attrs": {"a": {"list_value": {"items": [{"block": 1}]}}}}]), r"got block - at .*attrs.a\[0\]"),
        (pb.Block(ops=[{"inputs": ["x"], "named_inputs": {"y": {}}}]), "got both"),
        (pb.Block.FromString(b"\x78\x01"), "fields that this version"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_faults_in_protobuf(block, message):
    with pytest.raises(InvalidModel, match=message):
        program_from_proto(pb.Program(outputs=["y"], blocks=[block]))


def test_the_programs_in_the_manual_run():
    manual = (Path(__file__).parents[2] / "docs/programs.md").read_text()
    scaling, flipping = map(read, re.findall(r"```json\n(.*?)```", manual, re.DOTALL))
    assert interpret(scaling, {"x": np.array([[1, 1]], "f4")})[0].tolist() == [[2, 3]]
    assert interpret(flipping, {"flip": np.array(True), "x": np.array([1], "f4")})[0].tolist() == [-1]
