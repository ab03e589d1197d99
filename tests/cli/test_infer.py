import io
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from graphmill.cli.inputs import read_request
from graphmill.program.errors import InvalidRequest
from graphmill_client.conversion import as_datatype
from graphmill_client.descriptions import TensorDescription
from graphmill_client.wire.datatypes import DATATYPES
from graphmill_client.wire.tensors import WireError
from tests.support.cli import PROGRAM
from tests.support.onnx_text import parse

PAIR = parse("""pair (int64[N] a, int64[N] b) => (int64[N] sum, int64[N] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}""")
ECHO = parse("""echo (string[N] text, bfloat16[M] half, bool flag) => (string[N] file, bfloat16[M] h, bool f) {
    file = Identity(text)
    h = Identity(half)
    f = Identity(flag)
}""")
REQUEST = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]}


@pytest.fixture(scope="module", autouse=True)
def _models(server):
    for name, model in {"cli-matmul": json.dumps(PROGRAM).encode(), "cli-pair": PAIR, "cli-echo": ECHO}.items():
        server.upload(name, model).raise_for_status()


@pytest.fixture(autouse=True)
def _files(_in_a_folder_of_its_own):
    x = np.array([[1, 2]], np.float32)
    np.save("x.npy", x)
    np.save("lr=0.1.npy", x.astype(">i8"))
    np.save("tenth.npy", np.array([[1, 0.1]]))
    np.save("words.npy", np.array([["1", "2"]]))
    np.savez_compressed("named.npz", x=x)
    np.savez("unnamed.npz", x)
    np.savez("extra.npz", x=x, label=x)
    Path("request.json").write_text(json.dumps(REQUEST))
    Path("by-name.json").write_text('{\r\n"x": [[1, 2]]\r\n}\r\n', "utf-8-sig")
    Path("bare.json").write_text("[[1, 2]]")
    Path("twice.json").write_text('{"x": [[1, 2]], "x": [[3, 4]]}')
    Path("table.csv").write_text("1,2\n")
    top = {"outputs": [{"name": "y", "parameters": {"classification": 1}}]}
    Path("top.json").write_text(json.dumps(REQUEST | top))


@pytest.mark.parametrize(
    "argument",
    ["x=[[1,2]]", "x= [[1.0, 2e0]]", "x.npy", "x=x.npy", "lr=0.1.npy", "named.npz", "unnamed.npz", "x=extra.npz",
     "request.json", "by-name.json", "bare.json", "x=bare.json", "-"],
)  # fmt: skip
def test_each_form_of_input_gives_the_answer(cli, argument):
    reply = cli.json("infer", "cli-matmul", argument, stdin=json.dumps(REQUEST))
    assert reply["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [7, 10]}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "input 'x' is missing: add x=JSON or x=FILE; the model takes 'x' FP32 [-1, 2]"),
        (["xx=[[1,2]]"], "unknown input 'xx' (did you mean 'x'?)"),
        (["extra.npz"], "unknown input 'label'"),
        (["x=[[1,2]]", "x.npy"], "input 'x' is given twice"),
        (["twice.json"], "the key 'x' is given twice"),
        (["x=[1,2]"], "expected shape [-1, 2], got [2]"),
        (["x=[[1,2],[3],[4,5,6]]"], "got another nesting"),
        (["x=[[1,2]"], "neither a file nor JSON"),
        (["x=" + "[" * 5000], "neither a file nor JSON"),
        (["x=[[1,null]]"], "expected FP32 elements, got null"),
        (["x=[[1,1e39]]"], "in the range of FP32"),
        (["tenth.npy"], "whose 0.1 at [0, 1] would become 0.10000000149011612"),
        (["words.npy"], "expected FP32 elements, got strings"),
        (["table.csv"], "expected .npy, .npz or JSON"),
        (["missing.npy"], "'missing.npy': No such file"),
        (["top.json"], "classification"),
        (["x.npy", "--output", "out.json"], "must end in that"),
        (["x.npy", "--output", "missing/out.npz"], "there is no folder 'missing'"),
    ],
)
def test_a_mistake_is_explained(cli, arguments, message):
    assert message in cli.error("infer", "cli-matmul", *arguments)


def test_integers_are_exact_and_fractions_are_refused(cli):
    np.save("b.npy", np.array([1], np.uint8))
    rows = cli.rows("infer", "cli-pair", f"a=[{2**62 + 2}]", "b.npy")
    assert [(row[0], int(row[-1])) for row in rows[1:]] == [("sum", 2**62 + 3), ("difference", 2**62 + 1)]
    assert "expected INT64 elements, got 1.5" in cli.error("infer", "cli-pair", "a=[1.5]", "b.npy")
    assert "say which input it is for" in cli.error("infer", "cli-pair", "x.npy")


def test_a_request_file_chooses_its_outputs(cli):
    inputs = [{"name": name, "datatype": "INT32", "shape": [1], "data": [n]} for name, n in {"b": 2, "a": 7}.items()]
    Path("pair.json").write_text(json.dumps({"inputs": inputs, "outputs": [{"name": "difference"}]}))
    assert [(each["name"], each["data"]) for each in cli.json("infer", "cli-pair", "pair.json")["outputs"]] == [
        ("difference", [5])
    ]


def test_outputs_are_saved_so_that_plain_numpy_reads_them(cli):
    arguments = ["infer", "cli-echo", 'text=["a=b", "né"]', "half=[1.5, NaN, -Infinity]", "flag=true"]
    assert "'a=b' 'né'" in cli.text(*arguments, "--output", "out.npz")
    with np.load("out.npz") as saved:
        assert list(saved) == ["file", "h", "f"]
        assert (saved["file"].tolist(), saved["f"].tolist()) == (["a=b", "né"], True)
        np.testing.assert_array_equal(saved["h"], np.array([1.5, np.nan, -np.inf], np.float32), strict=True)
    assert cli.json(*arguments)["outputs"][1]["data"] == [1.5, "NaN", "-Infinity"]


def test_empty_tensors_and_bytes_that_are_not_text(cli):
    np.save("text.npy", np.array([b"\xff\xfe"]))
    arguments = ["infer", "cli-echo", "text.npy", "half=[]", "flag=false"]
    assert "use --output" in cli.error(*arguments, "--json")
    cli.text(*arguments, "-o", "out.npz")
    with np.load("out.npz") as saved:
        assert (saved["file"].tolist(), saved["h"].shape) == ([b"\xff\xfe"], (0,))
    assert "NUL" in cli.error("infer", "cli-echo", r'text=["a\u0000"]', "half=[]", "flag=false", "-o", "out.npz")


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("trace"),)


def test_nothing_is_unpickled(cli):
    np.save("objects.npy", np.array([LeavesATrace()]))
    np.savez("objects.npz", x=np.array([LeavesATrace()]))
    for name in ("objects.npy", "objects.npz"):
        assert "pickled objects" in cli.error("infer", "cli-matmul", name)
    assert not Path("trace").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", ["x.npy", "named.npz", "unnamed.npz", "request.json", "by-name.json"])
def test_a_damaged_file_is_read_or_refused(sample, monkeypatch):
    original, chance, refused = Path(sample).read_bytes(), random.Random(0), 0
    for _ in range(1000):
        content, at = bytearray(original), chance.randrange(len(original))
        content[at : at + chance.choice([1, 1, 1, 4, 1000])] = chance.randbytes(1)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        try:
            assert read_request(["-"], [TensorDescription("x", "FP32", None)]).arrays["x"].dtype == np.float32
        except InvalidRequest:
            refused += 1
    assert refused


NUMERIC = [datatype for datatype in DATATYPES if datatype.protocol != "BYTES"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    arrays.arrays(arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.unsigned_integer_dtypes()
                  | arrays.floating_dtypes(), st.sampled_from([(), (0,), (2,)])),
    st.sampled_from(NUMERIC),
)  # fmt: skip
def test_a_conversion_is_made_exactly_when_it_keeps_every_value(array, datatype):
    with np.errstate(all="ignore"):
        pairs = zip(array.ravel().tolist(), array.astype(datatype.numpy).ravel().tolist(), strict=True)
    # Python compares its integers and floats exactly.
    if all(before == after or (math.isnan(before) and math.isnan(after)) for before, after in pairs):
        assert as_datatype(array, datatype.protocol).dtype == datatype.numpy
    else:
        with pytest.raises(WireError, match="would become"):
            as_datatype(array, datatype.protocol)
