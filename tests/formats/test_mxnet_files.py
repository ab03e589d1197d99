"""What the MXNet reader makes of an upload, and what it says of a bad one."""

import contextlib
import gzip
import json
import pickle
import random
import struct

import numpy as np
import pytest
from torch import Tensor

from graphmill.formats import files_at
from graphmill.ops import registry
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.program.errors import InvalidModel
from graphmill_client.mxnet_files import FileFault, read_params, read_symbol
from tests.support.cases import bind_model, interpret
from tests.support.damage import damaged
from tests.support.mxnet_models import dense_record, params, saved_models, symbol
from tests.support.uploads import read, tarred, zipped

DENSE = ["data", "fc_weight", "fc_bias", ("FullyConnected", "fc", [0, 1, 2], {"num_hidden": "2", "workspace": "9"})]
GRAPH = symbol(*DENSE, "prob_label", ("SoftmaxOutput", "prob", [3, 4], {}), heads=[3, 5])
WEIGHTS = {"arg:fc_weight": [[1, 2, 3], [4, 5, 6]], "arg:fc_bias": [0.5, -1]}
FILES = {"net-symbol.json": GRAPH, "net-0003.params": params(WEIGHTS)}
CLUTTER = {
    ".DS_Store": b"\0\0\0\1Bud1",
    "._net-0003.params": b"\0\5\x16\7",
    ".ipynb_checkpoints/net-0001.params": params(WEIGHTS),
    "net-0003.states": pickle.dumps({0: None}),
    "mean.nd": params({"mean_img": [1, 2]}),
    "signature.json": '{"inputs": [{"data_name": "data"}]}',
    "synset.txt": "cat\ndog\n",
    "train.yaml": "lr: 0.1\n",
}


def in_folder(files):
    return {f"export/{name}": content for name, content in files.items()}


def sparse_record(storage, values, shape, *indices):
    def sizes(*shape):
        return struct.pack(f"<i{len(shape)}q", len(shape), *shape)

    start = (
        struct.pack("<Ii", 0xF993FAC9, storage) + sizes(*np.shape(values)) + sizes(*shape) + struct.pack("<3i", 1, 0, 0)
    )
    parts = b"".join(struct.pack("<i", 6) + sizes(len(each)) for each in indices)
    return start + parts + np.array(values, "<f4").tobytes() + b"".join(np.array(x, "<i8").tobytes() for x in indices)


@pytest.mark.parametrize(
    "upload",
    [
        FILES,
        dict(reversed(FILES.items())),
        dict(zip("ab", FILES.values(), strict=True)),
        FILES | CLUTTER,
        zipped(FILES),
        zipped(in_folder(FILES | CLUTTER)),
        gzip.compress(tarred(in_folder(FILES), [("export/latest.params", "net-0003.params")])),
        FILES
        | {"net-symbol.json": "\ufeff" + json.dumps(json.loads(GRAPH), sort_keys=True, indent=1).replace("\n", "\r\n")},
        {"graph": GRAPH} | {name: params({name: array}) for name, array in WEIGHTS.items()},
        FILES | {"net-0003.params": params({name[4:]: array for name, array in WEIGHTS.items()})},
        FILES | {"net-0003.params": params(WEIGHTS | {"arg:data": [[0, 0, 0]], "arg:prob_label": [0], "aux:old": [1]})},
        FILES
        | {
            "net-0003.params": params(
                WEIGHTS | {"arg:fc_weight": sparse_record(1, [[4, 5, 6], [1, 2, 3]], (2, 3), [1, 0])}
            )
        },
    ],
    ids=lambda _: "",
)
def test_each_way_to_send_a_model(upload):
    model = read(upload)
    assert (model.format, model.program.inputs, model.program.outputs) == (
        "mxnet",
        ("data",),
        ("fc_output", "prob_output"),
    )
    assert interpret(model, {"data": np.array([[1, 0, -1]], "f4")})[0].tolist() == [[-1.5, -3]]


def with_weight(record):
    return FILES | {"net-0003.params": params(WEIGHTS | {"arg:fc_weight": record})}


def with_graph(*nodes, **options):
    return {"net-symbol.json": symbol(*nodes, **options)}


def nested(depth):
    start = '{"heads": [[0, 0]], "nodes": [{"op": "_sg_mkldnn_conv", "name": "a", "inputs": [], "subgraphs": ['
    return start * depth + symbol("data") + "]}]}" * depth


OPEN = ("_zeros", "state", [], {"shape": "(0, 3)"})
NORMALIZED = ["data", "w", ("Convolution", "c", [0, 1], {"kernel": "(1, 1)", "num_filter": "2", "no_bias": "1"}), "g"]


@pytest.mark.parametrize(
    ("upload", "message"),
    [
        (GRAPH, "needs the weights 'fc_weight', 'fc_bias', and the upload holds no .params file"),
        (
            {"net-symbol.json": GRAPH, "w.gz": gzip.compress(params(WEIGHTS))},
            "'w.gz' is an archive, which is opened only",
        ),
        (params(WEIGHTS), "holds MXNet weights but no graph: send it with its symbol file"),
        (
            FILES | {"net-0004.params": params(WEIGHTS)},
            "2 checkpoints, so send only one of 'net-0003.params', 'net-0004",
        ),
        (
            FILES | {"deploy-symbol.json": GRAPH},
            "2 models, so send only one of 'deploy-symbol.json', 'net-symbol.json'",
        ),
        (FILES | {"net-0003.params": "version https://git-lfs.github.com/spec/v1"}, "'net-0003.params' is a Git LFS"),
        (FILES | {"net-0003.params": pickle.dumps(WEIGHTS)}, "'net-0003.params' is a Python pickle"),
        (FILES | {"net-0003.params": params({"arg:fc_bias": [1, 2]})}, "'fc_weight', which 'net-0003.params' lacks"),
        (FILES | {"net-0003.params": params({"arg:other": [1]})}, "'net-0003.params' holds 'other': send the .params"),
        (FILES | {"net-0003.params": params({"0.weight": [1]})}, "'0.weight', as Gluon's .* `net.export`"),
        (
            with_weight([[1, 2]] * 3),
            r"'net-0003.params' do not fit .*'fc_weight': expected shape \[2, any\], got \[3, 2\]",
        ),
        (
            FILES | {"net-0003.params": params(WEIGHTS | {"arg:fc_bias": [1]})},
            r"'fc_bias': expected shape \[2\], got \[1\]",
        ),
        (
            with_graph(*NORMALIZED, ("BatchNorm", "b", [2, 3, 3, 3, 3], {}))
            | {"p": params({"w": np.ones((2, 1, 1, 1)), "g": [1]})},
            r"'g': expected shape \[2\], got \[1\]",
        ),
        (FILES | {"net-0003.params": params(WEIGHTS)[:70]}, "'net-0003.params' is damaged or cut short"),
        (with_weight(dense_record((1 << 20, 1 << 20), b"")), "needs 4398046511104 bytes"),
        (with_weight(dense_record((1 << 62, 0), b"")), "an array of shape"),
        (with_weight(dense_record((-2, -3), bytes(24))), r"an array of shape \[-2, -3\]"),
        (with_weight(struct.pack("<I", 1 << 30)), "rank 1073741824"),
        (FILES | {"net-0003.params": struct.pack("<3Q", 0x112, 0, 1 << 60)}, "claims 1152921504606846976 arrays"),
        (with_weight(sparse_record(1, [[1, 2, 3]], (2, 3), [2])), "without indices that lie in it"),
        (with_weight(sparse_record(1, [[1, 2, 3]], (1 << 40, 3), [0])), "over 17179869184 elements"),
        (with_weight(sparse_record(2, [1, 2], (2, 3), [0, 3, 2], [0, 1])), "without row pointers that rise"),
        (FILES | {"net-symbol.json": GRAPH[:150]}, "'net-symbol.json' cannot be read: .*truncated"),
        (with_graph("data", ("relu", "r", [1], {})), "node 'r' uses output 0 of node 1, but none such comes before it"),
        (FILES | {"net-symbol.json": "// by hand\n" + GRAPH}, "'net-symbol.json' cannot be read: JSON has no comments"),
        (with_graph("data", heads=[4]), "the graph uses output 0 of node 4"),
        (GRAPH.replace("[5, 0, 0]", "[5, 2000000, 0]"), "more than 1048576 outputs"),
        (nested(33), "nest more than 32 deep"),
        (with_graph(OPEN, ("relu", "r", [0], {})), r"node 'state' \(_zeros\) leaves a size open in \(0, 3\)"),
        (with_graph("data", OPEN, ("Concat", "c", [0, 1], {"dim": "0"})), "leaves a size open"),
        (with_graph("data", "w", ("_contrib_intgemm_fully_connected", "f", [0, 1], {})), "'w' in intgemm's layout"),
    ],
    ids=lambda each: each[:40] if isinstance(each, str) and each[0] != "{" else "",
)
def test_a_bad_upload_is_told_why(upload, message):
    with pytest.raises(InvalidModel, match=message):
        read(upload)


def test_labels_are_inputs_only_where_an_output_needs_them():
    nodes = (
        "data",
        "label",
        "sample_weight",
        ("elemwise_mul", "m", [0, 2], {}),
        ("LinearRegressionOutput", "o", [3, 1], {}),
    )
    assert read(with_graph(*nodes)).program.inputs == ("data", "sample_weight")
    assert read(with_graph(*nodes, ("elemwise_sub", "s", [4, 1], {}))).program.inputs == (
        "data",
        "sample_weight",
        "label",
    )


def test_an_input_has_a_rank_only_where_a_convolution_demands_one():
    for name, shape in (("gluon_resnet", (-1, 3, -1, -1)), ("pooling_modes", None)):
        [data] = [var for var in saved_models()[name].model().program.blocks[0].vars if var.role == "input"]
        assert (data.shape, data.dtype, data.open_dtype) == (shape, "float32", True)


def test_names_may_repeat():
    nodes = "x", "x", ("elemwise_add", "x", [0, 1], {}), ("negative", "x", [2], {})
    model = read(with_graph(*nodes, heads=[3, 2, 3, 0]))
    assert model.program.outputs == ("x_output", "x_output_1", "x_output_2", "x")
    assert [each.item() for each in interpret(model, {"x": np.array([2], "f4")})] == [-4, 4, -4, 2]


def test_an_open_size_is_that_of_the_batch_even_where_rows_are_counted():
    joined = ("Concat", "c", [0, 2], {"dim": "-1"})
    model = read(
        with_graph(
            "data", OPEN, ("_plus_scalar", "p", [1], {"scalar": "1"}), joined, ("sum", "s", [2], {}), heads=[3, 4]
        )
    )
    for batch in (1, 4):
        rows, total = interpret(model, {"data": np.zeros((batch, 2), "f4")})
        assert (rows.tolist(), total.tolist()) == ([[0, 0, 1, 1, 1]] * batch, [3 * batch])


def test_old_attributes_become_annotations():
    old = {"op": "FullyConnected", "name": "fc", "param": {"num_hidden": "2"}, "inputs": [[0, 0], [1, 0]]}
    old["attr"] = {"ctx_group": "one", "weight_lr_mult": "0.5", "mood": "calm"}
    variables = [{"op": "null", "name": name, "param": {}, "inputs": []} for name in ("data", "fc_weight")]
    _, weight, layer = read_symbol(json.dumps({"nodes": [*variables, old], "heads": [[2, 0]]}).encode()).nodes
    assert weight.attrs == {"__lr_mult__": "0.5"}
    assert layer.attrs == {"num_hidden": "2"} | layer.hints
    assert layer.hints == {"__ctx_group__": "one", "__mood__": "calm"}


def test_custom_is_the_op_that_was_installed_under_its_op_type(monkeypatch):
    model = read(with_graph("data", ("Custom", "c", [0], {"op_type": "softmax", "gain": "(2, 3)"})))
    with pytest.raises(InvalidModel, match=r"unsupported ops: mxnet\.Custom\.softmax"):
        bind_model(model)
    monkeypatch.setitem(registry.registry(), "mxnet.Custom.softmax", {})

    @mxnet.op("Custom.softmax")
    def scaled(data: Tensor, *, gain: list[int]) -> Tensor:
        return data * data.new_tensor(gain)

    assert interpret(model, {"data": np.ones(2, "f4")})[0].tolist() == [2, 3]


def test_a_symbol_file_brings_its_checkpoints_unless_one_is_named(tmp_path):
    for name in ("net-0003.params", "net-0004.params", "other-0001.params"):
        (tmp_path / name).write_bytes(params(WEIGHTS))
    for name in ("net-symbol.json", "deploy.json"):
        (tmp_path / name).write_text(GRAPH)
    assert list(files_at([tmp_path / "net-symbol.json"])) == ["net-symbol.json", "net-0003.params", "net-0004.params"]
    assert len(files_at([tmp_path / "deploy.json"])) == 4
    both = ["net-symbol.json", "net-0004.params"]
    assert list(files_at(tmp_path / name for name in both)) == both


@pytest.mark.parametrize("name", ["legacy_v08", "sparse_parameters", "numpy_mode", "gluon_mobilenet"])
def test_damaged_weights_are_read_or_refused(name):
    [content] = [each for key, each in saved_models()[name].files.items() if key.endswith(".params")]
    chance, refused = random.Random(name), 0
    for _ in range(400):
        try:
            read_params(damaged(content[:600], chance) + content[600:])
        except FileFault:
            refused += 1
    assert 0 < refused < 400


ODD_VALUES = [
    None,
    "",
    "None",
    "-1",
    "0",
    "()",
    "(0, 0)",
    "9" * 40,
    "[-1, 7]",
    "null",
    "_foreach",
    "_zeros",
    -1,
    0,
    1,
    3,
    [],
    {},
]


def mutated(value, chance):
    """JSON with one value replaced or removed."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    if not keys or chance.random() < 0.05:
        return chance.choice(ODD_VALUES)
    value, key = value.copy(), "nodes" if "nodes" in keys and chance.random() < 0.9 else chance.choice(keys)
    value[key] = mutated(value[key], chance)
    if chance.random() < 0.05:
        del value[key]
    return value


@pytest.mark.parametrize("rounds", [40, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", ["legacy_v08", "control_flow", "loop_from_zeros", "unrolled_cells", "int8_mkldnn_fused"]
)
def test_damaged_graphs_are_bound_or_refused(name, rounds):
    files, chance, accepted = saved_models()[name].files, random.Random(name), 0
    [key] = [key for key in files if key.endswith(".json")]
    graph = json.loads(files[key])
    for _ in range(rounds):
        text = damaged(files[key], chance) if chance.random() < 0.2 else json.dumps(mutated(graph, chance))
        with contextlib.suppress(InvalidModel):
            bind_model(read(files | {key: text}))
            accepted += 1
    assert 0 < accepted < rounds
