import bz2
import gzip
import io
import json
import lzma
import pickle
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import torch

from graphmill.formats import archives, files_at, read_upload
from graphmill.program.errors import InvalidModel, TooLarge
from graphmill.program.json_form import program_from_json
from graphmill.program.proto_form import program_to_proto
from tests.support.cases import assert_same, interpret
from tests.support.onnx_text import parse
from tests.support.uploads import as_content, read, tarred, with_external_weight, zipped

WEIGHT = np.arange(100, dtype="f4")
DATA = WEIGHT.tobytes()
MODEL = with_external_weight("data/w.bin")
SMALL = as_content(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 90405214\n"
FOLDER = {"net/model.onnx": MODEL, "net/data/w.bin": DATA}
CLUTTER = {
    "__MACOSX/net/._model.onnx": b"\0\5\x16\7",
    "net/.DS_Store": b"\0\0\0\1Bud1",
    "net/.git/lfs/objects/ab/cd": SMALL,
    "net/README.md": "# A model",
    "net/config.json": '{"blocks": [2, 2], "layers": 4}',
    "net/empty": b"",
    "net/inputs.npz": zipped({"x.npy": b"\x93NUMPY"}),
    "net/test/input_0.pb": b"\x08\x01\x10\x07\x3a\x01\x05",
}
UPLOADS = {
    "files": FOLDER,
    "names that say nothing": {"w.bin": DATA, "notes.txt": MODEL},
    "folders lost": {"model.onnx": MODEL, "w.bin": DATA},
    "folders added": {"model.onnx": MODEL, "a/data/w.bin": DATA, "b/w.bin": b""},
    "names that climb": {"../../model.onnx": MODEL, "/data/w.bin": DATA},
    "zip with clutter": zipped(CLUTTER | FOLDER),
    "zip with backslashes": zipped({"net\\": b"", "net\\model.onnx": MODEL, "net\\data\\w.bin": DATA, "w.bin": b""}),
    "zip in a zip": zipped({"inner.zip": zipped(FOLDER, zipfile.ZIP_LZMA)}),
    "tar": tarred(FOLDER | CLUTTER),
    "tar with links": tarred({"blobs/1": MODEL, "blobs/2": DATA}, [("net/m", "../blobs/1"), ("w.bin", "blobs/2")]),
    "tar.gz": gzip.compress(tarred(FOLDER)),
    "tar.bz2": bz2.compress(tarred(FOLDER)),
    "tar.xz": lzma.compress(tarred(FOLDER)),
    "each file compressed": {"model.onnx.gz": gzip.compress(as_content(MODEL)), "w.bin.gz": gzip.compress(DATA)},
}


@pytest.mark.parametrize("name", UPLOADS)
def test_finds_the_model_and_its_weights(name):
    model = read(UPLOADS[name])
    assert model.format == "onnx"
    assert_same([model.weights["w"]], [WEIGHT])


def test_zstd():
    assert list(read(pytest.importorskip("compression.zstd").compress(tarred(FOLDER))).weights) == ["w"]


def saved_by_torch(**options):
    torch.save({"w": torch.ones(2)}, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


REFUSALS = [
    ({}, "got no files"),
    (b"", "'upload' is empty"),
    (
        "Entry not found",
        "expected an ONNX file, a .pt2 file, .* or a program.*got 'upload', which starts with b'Entry not found'",
    ),
    ({"model.onnx": POINTER, "config.json": "{}"}, "'model.onnx' is a Git LFS pointer"),
    ({"model.onnx": MODEL, "w.bin": POINTER}, "'data/w.bin', which has 72 bytes and is a Git LFS pointer"),
    ("\n<!DOCTYPE html><html>404</html>", "is an HTML page"),
    (SMALL[:30], "is cut short at 30 bytes"),
    (SMALL[:-6], "names no opset: it is cut short"),
    (pickle.dumps({"a": 1}), "is a Python pickle"),
    (saved_by_torch(), "is a PyTorch file made with pickle"),
    (saved_by_torch(_use_new_zipfile_serialization=False), "is a PyTorch file made with pickle"),
    (zipped({"model.pt": saved_by_torch()}), "'model.pt' is a PyTorch file"),
    (safetensors.numpy.save({"w": WEIGHT}), "holds weights but no graph"),
    ("{}".encode("utf-16"), "UTF-16"),
    (zipped({"a/model.onnx": SMALL, "b.onnx": SMALL}), "2 models, so send only one of 'a/model.onnx', 'b.onnx'"),
    (zipped(FOLDER)[:-30], "the archive 'upload' is damaged"),
    (gzip.compress(tarred(FOLDER))[:-4], "the archive 'upload' is damaged"),
    (tarred({"n" * 70_000: SMALL}), "a header of"),
    (MODEL, "the file 'data/w.bin', which is missing"),
    (tarred({"model.onnx": MODEL}, [("w.bin", "../outside")]), "the file 'data/w.bin', which is missing"),
    ({"model.onnx": MODEL, "a/w.bin": DATA, "b/w.bin": DATA}, "could be any of 'a/w.bin', 'b/w.bin'"),
    ({"a/m": SMALL, "a\\m": SMALL}, "two files named 'a/m'"),
    ('{"outputs": ["y"], "block": []}', "unknown field `block`"),
    ('{"outputs": ["y"], "blocks": [', "truncated"),
    ('// mine\n{"outputs": ["y"], "blocks": []}', "JSON has no comments, but there is one on line 1, near '// mine'"),
    ('/* a\nb */ {"outputs": ["y"], "blocks": []}', "JSON has no comments"),
    ({"p.json": '{"blocks": [\n{"ops": [],}]}', "config.json": "{}"}, "trailing comma.* on line 2"),
    ("models/model.onnx", "with curl, put @ before the name"),
    (as_content(MODEL).translate(None, b"\0\r\n"), "with curl, use --data-binary"),
]


@pytest.mark.parametrize(("files", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_names_the_cause(files, message):
    with pytest.raises(InvalidModel, match=message):
        read(files)


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"a": data}), lambda data: bz2.compress(tarred({"a": data}))]
)
def test_limits_the_unpacked_size(pack, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(TooLarge, match="unpacks to more than"):
        read(pack(bytes(4 << 20)))


def test_limits_entries_and_nesting():
    with pytest.raises(TooLarge, match="more than 20000 entries"):
        read(zipped(dict.fromkeys(map(str, range(20_001)), b""), zipfile.ZIP_STORED))
    with pytest.raises(TooLarge, match="nest more than 3 deep"):
        read(gzip.compress(gzip.compress(gzip.compress(gzip.compress(SMALL)))))


def test_names_are_never_paths(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (outside := tmp_path / "outside.bin").write_bytes(DATA)
    for location in ("../outside.bin", str(outside)):
        (upload := scratch / "upload").write_bytes(zipped({"../escaped": with_external_weight(location)}))
        with pytest.raises(InvalidModel, match="is missing"):
            read_upload({"upload": upload}, scratch)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.bin", "scratch"]


def program(dtype="float32", **weight):
    variables = [{"name": "x", "dtype": dtype, "shape": [-1]}, {"name": "w", "dtype": dtype, **weight}]
    ops = [{"type": "add", "inputs": ["x", "w"], "outputs": ["y"]}]
    return json.dumps({"inputs": ["x"], "outputs": ["y"], "blocks": [{"vars": variables, "ops": ops}]}).encode()


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype(ml_dtypes.bfloat16)], ids=str)
@pytest.mark.parametrize("form", ["json", "bom", "protobuf"])
def test_a_program_with_safetensors(form, dtype):
    text = program(dtype.name)
    binary = program_to_proto(program_from_json(text)).SerializeToString()
    weight = WEIGHT.astype(dtype)
    model = read(
        {
            "program": {"json": text, "bom": b"\xef\xbb\xbf" + text, "protobuf": binary}[form],
            "weights": safetensors.numpy.save({"w": weight, "unused": weight}),
            "config.json": "{}",
        }
    )
    assert (model.format, list(model.weights)) == ("program", ["w"])
    assert_same(interpret(model, {"x": weight}), [weight + weight])


WEIGHTS = safetensors.numpy.save({"w": WEIGHT})


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({}, "gives the parameters 'w'"),
        ({"a": POINTER}, "'a' is a Git LFS pointer"),
        ({"a": WEIGHTS[:-1]}, "'a' is damaged or cut short"),
        ({"a": WEIGHTS, "b": WEIGHTS}, "'w' is in both 'a' and 'b'"),
        ({"a": safetensors.numpy.save({"w": WEIGHT.astype("c8")})}, "unsupported dtype C64"),
    ],
)
def test_a_program_with_bad_weights(weights, message):
    with pytest.raises(InvalidModel, match=message):
        read({"program": program(role="parameter"), **weights})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_content(content))


def test_files_at(tmp_path):
    escaping = with_external_weight("../p.json")
    write(tmp_path, FOLDER | {"net/.git/x": b"", "net/b.onnx": escaping, "p.json": program(), "p.safetensors": WEIGHTS})
    net = tmp_path / "net"
    assert files_at([net / "model.onnx"]) == {"model.onnx": net / "model.onnx", "data/w.bin": net / "data/w.bin"}
    assert list(files_at([str(net)])) == ["b.onnx", "model.onnx", "data/w.bin"]
    assert list(files_at([net / "b.onnx"])) == ["b.onnx"]
    assert list(files_at([tmp_path / "p.json"])) == ["p.json", "p.safetensors"]
    assert list(read_upload(files_at([net / "model.onnx", net / "data/w.bin"]), tmp_path).weights) == ["w"]
    with pytest.raises(InvalidModel, match="no file or folder is at"):
        files_at([tmp_path / "absent"])


def test_importing_is_cheap():
    code = "import sys, graphmill.formats; sys.exit(bool({'onnx', 'torch'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
