"""An upload is data: whatever it names or holds, it runs no code, and reads and writes no file of its choosing."""

import io
import json
import pickle
import stat
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graphmill
from graphmill.engine import plan_files
from graphmill.engine.prepared import save_prepared
from graphmill.formats import files_at, read_upload
from graphmill.program.errors import InvalidModel
from tests.support.cases import assert_same
from tests.support.onnx_text import parse
from tests.support.tiers import Prepared, noise, onnx_text
from tests.support.uploads import as_content, tarred, with_external_weight, zipped

SECRET = np.arange(100, dtype="f4")
NEVER = ("os.system", "os.exec", "os.posix_spawn", "subprocess.Popen", "pickle.find_class", "socket.", "ctypes.dlopen")
CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.link", "os.symlink", "os.chmod", "os.truncate", "shutil.")
watchers = []
sys.addaudithook(lambda event, arguments: watchers and watchers[0].append((event, arguments)))


@pytest.fixture
def secret(tmp_path):
    """A file beside the upload's own folder, that would do as its weights. Nothing there may change."""
    (outside := tmp_path / "outside").mkdir()
    (path := outside / "secret.bin").write_bytes(SECRET.tobytes())
    yield path
    assert [(each, each.read_bytes()) for each in outside.iterdir()] == [(path, SECRET.tobytes())]


@pytest.fixture
def prepare(tmp_path, secret):
    """Does what a server does with an upload, while Python reports each file, process and socket that it touches."""
    (own := tmp_path / "own").mkdir()
    save_prepared(read_upload(stored({"m": with_external_weight("w"), "w": bytes(400)}, own), own), own)  # imports

    def run(files):
        paths, events = stored(files, own), []
        watchers.append(events)
        try:
            model = read_upload(paths, own)
            save_prepared(model, own)
        finally:
            watchers.clear()
            assert not [event for event, _ in events if event.startswith(NEVER)]
            touched = [arguments[0] for event, arguments in events if event == "open" or event.startswith(CHANGES)]
            named = [Path(each).resolve() for each in touched if isinstance(each, str | Path)]
            assert [each for each in named if each.is_relative_to(own)]
            assert not [each for each in named if not each.is_relative_to(own) and ".py" not in each.name]
        return model

    return run


def stored(files, folder):
    for number, content in enumerate(files.values()):
        (folder / str(number)).write_bytes(as_content(content))
    return {name: folder / str(number) for number, name in enumerate(files)}


def holding(tensor, place):
    """A model that has the external tensor `w` there."""
    model = parse("g (float[100] x, bool c) => (float[100] y) { y = Add(x, w) }", imports=', "local": 1')
    constant = helper.make_node("Constant", [], ["w"], value=tensor)
    inner = helper.make_graph([], "inner", [], [helper.make_tensor_value_info("w", TensorProto.FLOAT, None)], [tensor])
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "constant":
        model.graph.node.append(constant)
    elif place == "subgraph":
        model.graph.node.append(helper.make_node("If", ["c"], ["w"], then_branch=inner, else_branch=inner))
    elif place.startswith("sparse"):
        indices = onnx.numpy_helper.from_array(np.arange(100))
        if place == "sparse indices":
            tensor.data_type, tensor.dims[0] = TensorProto.INT64, 50
            tensor, indices = onnx.numpy_helper.from_array(SECRET[:50], "w"), tensor
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(tensor, indices, [100]))
    else:
        function = model.functions.add(
            name="F", domain="local", input=["c"], output=["w"], opset_import=model.opset_import
        )
        model.graph.node.append(helper.make_node("F", ["c"], ["w"], domain="local"))
        if place == "function":
            function.node.append(constant)
        else:
            function.attribute_proto.append(helper.make_attribute("branch", inner))
            node = function.node.add(op_type="If", input=["c"], output=["w"])
            for name in ("then_branch", "else_branch"):
                node.attribute.add(name=name, ref_attr_name="branch", type=onnx.AttributeProto.GRAPH)
    return model


PLACES = ["initializer", "constant", "subgraph", "sparse values", "sparse indices", "function", "default of a function"]


@pytest.mark.parametrize("place", PLACES)
def test_external_data_is_sought_only_in_the_upload(place, prepare, secret, monkeypatch):
    monkeypatch.chdir(secret.parent)
    spellings = [secret, secret.name, "../outside/secret.bin", "..\\outside\\secret.bin", f"file://{secret}"]
    for location in [*spellings, f"/proc/self/root{secret}", f"w.bin\0{secret}"]:
        [tensor] = with_external_weight(location, basepath=secret.parent).graph.initializer
        with pytest.raises(InvalidModel, match="is missing"):
            prepare({"model.onnx": holding(tensor, place)})


def test_a_file_is_not_named_by_the_number_that_it_is_stored_under(prepare):
    with pytest.raises(InvalidModel, match="is missing"):
        prepare({"model.onnx": with_external_weight("1"), "other": SECRET.tobytes()})


def tar_with(kind, name, target, files):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname, entry.devmajor, entry.devminor = kind, str(target), 1, 5
    return entry.tobuf() + tarred(files)


def zip_with_link(name, target, files):
    with zipfile.ZipFile(buffer := io.BytesIO(zipped(files)), "a") as archive:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(entry, str(target))
    return buffer.getvalue()


def test_links_and_devices_in_archives_lead_nowhere(prepare, secret):
    files = {"model.onnx": with_external_weight("w.bin")}
    for target in (secret, "../outside/secret.bin"):
        kinds = (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE)
        for archive in (
            zip_with_link("w.bin", target, files),
            *(tar_with(kind, "w.bin", target, files) for kind in kinds),
        ):
            with pytest.raises(InvalidModel, match=r"'w\.bin', which is missing"):
                prepare({"archive": archive})


def test_names_in_archives_write_nothing(prepare, secret):
    names = [str(secret), "../outside/secret.bin", "../outside/new", "door/secret.bin", "door/new", "C:\\new", "~/new"]
    files = {"model.onnx": with_external_weight("w.bin"), "w.bin": bytes(400)} | dict.fromkeys(names, b"changed")
    for archive in (
        zip_with_link("door", secret.parent, files),
        tar_with(tarfile.SYMTYPE, "door", secret.parent, files),
    ):
        assert not prepare({"../outside/archive": archive}).weights["w"].any()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_loaded(prepare, secret):
    payload = pickle.dumps(Payload(secret.with_name("ran")))
    np.save(array := io.BytesIO(), np.array([Payload(secret.with_name("ran"))]), allow_pickle=True)
    clutter = {
        "weights.pkl": payload,
        "w.npy": array.getvalue(),
        "model.py": "open('ran', 'w')",
        "w.pt": zipped({"a/data.pkl": payload}),
    }
    prepare({"archive": zipped(clutter | {"model.onnx": with_external_weight("w"), "w": payload.ljust(400)})})
    for name, content in clutter.items():
        with pytest.raises(InvalidModel):
            prepare({name: content})


@pytest.mark.parametrize(
    ("domain", "op"),
    [
        ("os", "system"),
        ("ai.onnx.contrib", "PyOp"),
        ("", "ATen"),
        ("", "__import__"),
        ("aten", "from_file"),
        ("com.microsoft", "EPContext"),
    ],
)
def test_ops_that_would_call_out_are_refused(domain, op, prepare, secret):
    model = parse("g (float[100] x) => (float[100] y) { }")
    model.graph.node.append(helper.make_node(op, ["x"], ["y"], domain=domain, filename=str(secret)))
    with pytest.raises(InvalidModel, match=f"unsupported ops: .*{op}"):
        prepare({"model": model})
    step = {"type": f"{domain or 'onnx'}.{op}", "inputs": ["x"], "outputs": ["y"], "attrs": {"filename": str(secret)}}
    with pytest.raises(InvalidModel, match=f"unsupported ops: .*{op}"):
        prepare({"program": program([step])})


def program(ops, **weight):
    variables = [{"name": "x", "dtype": "float32", "shape": [100]}] + [{"role": "parameter"} | weight] * bool(weight)
    return json.dumps({"inputs": ["x"], "outputs": ["y"], "blocks": [{"vars": variables, "ops": ops}]})


def test_a_program_names_no_file_and_no_function(prepare, secret):
    add = [{"type": "add", "inputs": ["x", str(secret)], "outputs": ["y"]}]
    for text, message in [
        (program(add, name=str(secret)), "no .safetensors file gives"),
        (program(add, name=str(secret), dtype="float32", shape=[100], data=str(secret)), "data"),
        (program(add, name=str(secret), dtype="object", shape=[], data=[1]), "unknown dtype"),
        (program([{"type": "cast", "inputs": ["x"], "outputs": ["y"], "attrs": {"dtype": "load"}}]), "'dtype'"),
        (
            program([{"type": "einsum", "inputs": ["x"], "outputs": ["y"], "attrs": {"equation": "i');exit('"}}]),
            "'equation'",
        ),
    ]:
        with pytest.raises(InvalidModel, match=message):
            prepare({"program": text})


@pytest.mark.parametrize("tier", ["optimized", pytest.param("compiled", marks=pytest.mark.slow)])
def test_no_name_reaches_a_plan(tier, tmp_path, secret):
    proto = onnx_text("(float[N, 4] x) => (float[N, 4] y) { h = MatMul(x, w)  y = Sin(h) }", w=(4, 4))
    code = f"hostile');open('{secret}','w');#\n*/\n#include <{secret}>\n"
    for each in (*proto.graph.input, *proto.graph.output, *proto.graph.initializer, *proto.graph.node, proto.graph):
        each.name += code
    for node in proto.graph.node:
        node.name += node.op_type
        node.input[:], node.output[:] = ([name + code for name in names] for names in (node.input, node.output))
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = code
    (folder := tmp_path / "prepared").mkdir()
    model, feed = Prepared(proto, folder), {"x" + code: noise(3, 4)}
    model.check(model.plan(feed, tier), feed)
    [plan] = folder.rglob(plan_files.PLAN_FILE)
    for path in plan.parents[1].rglob("*"):
        assert "hostile" not in str(path)
        assert path.is_dir() or b"hostile" not in path.read_bytes()


def test_a_model_on_disk_brings_no_file_from_outside_its_folder(tmp_path, secret):
    (folder := tmp_path / "model").mkdir()
    (folder / "link.bin").symlink_to(secret)
    (folder / "door").symlink_to(secret.parent)
    for location in (secret, "../outside/secret.bin", "link.bin", "door/secret.bin"):
        (folder / "model.onnx").write_bytes(as_content(with_external_weight(location)))
        assert list(files_at([folder / "model.onnx"])) == ["model.onnx"]
        with pytest.raises(InvalidModel, match="is missing"):
            graphmill.load(folder / "model.onnx")


def test_links_into_the_store_that_holds_the_model_are_followed(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    for name, path in stored({"model.onnx": with_external_weight("w.bin"), "w.bin": SECRET.tobytes()}, blobs).items():
        (link := tmp_path / "snapshot" / name).parent.mkdir(exist_ok=True)
        link.symlink_to(path)
    assert_same(read_upload(files_at([link.with_name("model.onnx")]), tmp_path).weights.values(), [SECRET])


def test_a_server_takes_no_path_from_an_upload(server, secret):
    climbing = "../" * 20 + str(secret)
    for location in (secret, climbing):
        response = server.upload("confined", with_external_weight(location))
        assert (response.status_code, "is missing" in response.json()["error"]) == (400, True)
    files = {"model.onnx": with_external_weight(climbing), climbing: bytes(400), str(secret.with_name("new")): b"new"}
    assert server.upload("confined", files).status_code == 201
    request = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [100], "data": [0] * 100}]}
    assert server.client.post("/v2/models/confined/infer", json=request).json()["outputs"][0]["data"] == [0] * 100
