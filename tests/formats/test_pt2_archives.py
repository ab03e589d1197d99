"""The .pt2 file itself: its weights, the files that are mistaken for one, and those that lie or try to run code."""

import contextlib
import functools
import io
import json
import pickle
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch

from graphmill.formats.pt2 import writing
from graphmill.program.errors import InvalidModel, InvalidRequest, TooLarge
from tests.formats.test_fuzzing import damaged
from tests.formats.test_pt2_writes import through_pieces
from tests.support import older_exports
from tests.support.cases import bind_model, interpret
from tests.support.exports import ANY, GRAPH, WEIGHTS, Function, check_sequence, edited, entries_of, noise, saved
from tests.support.uploads import read, tarred, zipped

SMALL = Function(lambda self, x: (x * self.w).sum(1), w=noise(3))


@functools.cache
def small():
    return saved(SMALL, noise(2, 3), dynamic_shapes=({0: ANY},))


@pytest.mark.parametrize("version", ["2.9.1", "2.11.0"])
def test_the_archives_of_older_versions(version):
    content = (older_exports.FOLDER / f"torch-{version}.pt2").read_bytes()
    with torch.compiler.set_stance("force_eager"):
        model = check_sequence(content, older_exports.Sampler(), noise(4, 4), -noise(4, 4), noise(8, 4))
    assert (model.program.inputs, model.program.outputs) == (("x",), ("y", "rest.0", "rest.1"))
    with pytest.raises(InvalidRequest, match=r"expected \(x.shape\[0\] % 2\) == 0"):
        interpret(model, {"x": noise(5, 4).numpy()})


class Stored(torch.nn.Module):
    def __init__(self):
        super().__init__()
        whole = noise(4, 6)
        self.weight = self.tied = torch.nn.Parameter(whole)
        self.constant = noise(6, seed=1)
        buffers = {"turned": whole.t(), "part": whole[1:3, 2::2], "wide": whole[3].expand(5, 6), "none": noise(0, 2)}
        buffers |= {"flags": whole > 0, "narrow": whole.bfloat16(), "pairs": whole * 1j, "one": torch.tensor(3)}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)
        self.register_buffer("unsaved", noise(2), persistent=False)
        self.register_buffer("unused", noise(3))

    def forward(self, x):
        results = [self.weight * x, self.tied, self.constant, self.turned, self.part, self.wide, self.none, self.flags]
        return *results, self.narrow, self.pairs.imag, self.one, self.unsaved, torch.tensor([1.5, 2])


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_weights_keep_their_strides_offsets_and_dtypes():
    model = check_sequence(saved(Stored(), noise(6)), Stored(), noise(6))
    assert len({"weight", "tied"} & model.weights.keys()) == 1
    assert "unused" not in model.weights
    assert np.shares_memory(model.weights["turned"], model.weights["part"])


@pytest.mark.parametrize(
    "repack",
    [
        lambda content: zipped(entries_of(content)),
        lambda content: zipped(
            {name.partition("/")[2]: each for name, each in entries_of(content).items()}, zipfile.ZIP_STORED
        ),
        lambda content: zipped({"net/model.pt2": content, "net/README": "text"}, zipfile.ZIP_STORED),
        lambda content: tarred({"MODEL.PT": content}),
        lambda content: {"model.pt2": content, "checkpoint.pth": checkpoint(), "data.zip": zipped({"a": "b"})},
    ],
)
def test_a_file_that_was_packed_again_gives_the_same(repack):
    assert check_sequence(repack(small()), SMALL, noise(5, 3)).format == "pt2"


def checkpoint():
    torch.save(torch.nn.Linear(2, 2), buffer := io.BytesIO())
    return buffer.getvalue()


def script():
    """With the entries that `torch.jit.save` wrote, which torch no longer has."""
    names = "data/0", "data.pkl", "code/__torch__/torch/nn/modules/linear.py", "constants.pkl", "version"
    return zipped({f"linear/{name}": "" for name in names})


def with_entries(no_graph=False, **more):
    kept = {name: each for name, each in entries_of(small()).items() if name != GRAPH or not no_graph}
    return zipped(kept | {f"archive/{name}": each for name, each in more.items()})


TWO_LINES = r"torch\.export\.export\(model\.eval\(\), example_inputs\).*torch\.export\.save\(program, 'model\.pt2'\)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (checkpoint, f"made with pickle.*{TWO_LINES}"),
        (script, f"is TorchScript.*{TWO_LINES}"),
        (lambda: zipped({"serialized_exported_program.json": "{}"}), f"torch 2.8 or older.*{TWO_LINES}"),
        (lambda: with_entries(**{"data/weights/model.pt": checkpoint()}), "torch 2.8 or older"),
        (
            lambda: with_entries(no_graph=True, **{"data/aotinductor/model/a.so": "\x7fELF"}),
            f"AOTInductor.*{TWO_LINES}",
        ),
        (lambda: with_entries(no_graph=True), "holds no exported program"),
        (lambda: with_entries(**{"models/other.json": "{}"}), "holds 2 models"),
        (lambda: with_entries(byteorder="big"), "big-endian"),
        (lambda: entries_of(small()), "a .pt2 file that was unpacked"),
        (lambda: small()[:-100], "starts like a .pt2 file, but is damaged or cut short"),
        (lambda: small().replace(noise(3).numpy().tobytes(), bytes(12)), "weight_0' .* checksum is wrong"),
        (lambda: edited(small(), lambda graph: graph.update(schema_version={"major": 9})), "version 8 .* got 9"),
        (lambda: edited(small(), lambda graph: graph.pop("graph_module")), "not as torch writes it"),
    ],
)
def test_says_what_came_instead(make, message):
    with pytest.raises(InvalidModel, match=message):
        read(make())


def with_weight(sizes=(3,), strides=(1,), offset=0, **fields):
    def change(document):
        weight = document["config"]["w"]
        numbers = {"sizes": [{"as_int": each} for each in sizes], "strides": [{"as_int": each} for each in strides]}
        weight["tensor_meta"] |= numbers | {"storage_offset": {"as_int": offset}}
        weight |= fields

    return edited(small(), change, WEIGHTS)


@pytest.mark.parametrize(
    ("lie", "message"),
    [
        ({"sizes": [2**40]}, "needs 4398046511104 bytes, but the archive has 12"),
        ({"strides": [2]}, "needs 20 bytes"),
        ({"offset": 1}, "needs 16 bytes"),
        ({"strides": [-1]}, "impossible sizes"),
        ({"offset": -1}, "impossible sizes"),
        ({"strides": []}, "impossible sizes"),
        ({"sizes": [2**62, 2**62, 0], "strides": [0, 0, 0]}, "impossible sizes"),
        ({"sizes": [2**40], "strides": [0]}, "repeat 12 stored bytes"),
    ],
)
def test_lying_sizes_are_refused_before_anything_is_allocated(lie, message):
    with pytest.raises((InvalidModel, TooLarge), match=message):
        read(with_weight(**lie))


def test_an_entry_that_inflates_past_its_stated_size_is_refused():
    content = bytearray(zipped(entries_of(small()) | {"archive/data/weights/weight_0": bytes(1 << 24)}))
    content = content.replace((1 << 24).to_bytes(4, "little") + b"\x1d", (12).to_bytes(4, "little") + b"\x1d")
    with pytest.raises(InvalidModel, match="size or checksum is wrong"):
        read(bytes(content))


def nodes_of(document):
    return document["graph_module"]["graph"]["nodes"]


def test_nesting_past_the_limit_is_refused():
    def nest(document):
        graph = document["graph_module"]["graph"]
        for _ in range(40):
            inputs = [{"as_bool": False}, {"as_graph": {"graph": graph}}, *graph["inputs"]]
            node = {"target": "torch.ops.higher_order.wrap_with_set_grad_enabled", "outputs": graph["outputs"]}
            graph = graph | {"nodes": [node | {"inputs": [{"name": "", "arg": each} for each in inputs]}]}
        document["graph_module"]["graph"] = graph

    for change in (nest, lambda document: document["guards_code"].append("1" + "+1" * 9000)):
        with pytest.raises((TooLarge, InvalidModel), match=r"nest|not an expression"):
            read(edited(small(), change))


def test_long_names_and_deep_arguments_are_refused():
    with pytest.raises(TooLarge, match="more than 1000 characters"):
        read(saved(Function(lambda x: {"y" * 1001: x}), noise(2)))
    with pytest.raises(TooLarge, match="results nest more than 32 deep"):
        read(saved(Function(lambda x: functools.reduce(lambda inner, _: [inner], range(33), x)), noise(2)))


def test_the_lists_of_repeated_ops_count_towards_the_limit(monkeypatch):
    def function(x):
        pieces = (y := x.clone()).split([1] * 300)
        for each in pieces[:10]:
            each.neg_()
        return y

    content = saved(Function(function), noise(300))
    monkeypatch.setattr(writing, "MAX_OPS", 100)
    with pytest.raises(TooLarge, match="more than 100 ops"):
        read(content)


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


@pytest.fixture
def marker(tmp_path):
    """A file that only an upload would make."""
    yield tmp_path / "marker"
    assert not (tmp_path / "marker").exists()


def test_pickles_are_never_loaded(marker):
    bomb = pickle.dumps(Payload(marker))
    ignored = {"data/sample_inputs/model.pt": bomb, "data/constants/custom_obj_0": bomb, "data/aotinductor/a.so": bomb}
    listed = {"config": {"object": {"path_name": "custom_obj_0", "use_pickle": True, "tensor_meta": None}}}
    ignored["data/constants/model_constants_config.json"] = json.dumps(listed)
    check_sequence(with_entries(**ignored), SMALL, noise(2, 3))
    with pytest.raises(InvalidModel, match="'w' is stored as a pickle"):
        read(zipped(entries_of(with_weight(use_pickle=True)) | {"archive/data/weights/weight_0": bomb}))


def test_sizes_and_guards_are_never_evaluated(marker):
    def as_size(document, code):
        document["graph_module"]["graph"]["tensor_values"]["x"]["sizes"][0]["as_expr"]["expr_str"] = code

    def as_guard(document, code):
        document["guards_code"].append(code)

    for code in (
        f"open({str(marker)!r}, 'w')",
        f"Add(1, __import__('pathlib').Path({str(marker)!r}).touch())",
        "L.__class__",
    ):
        for place in (as_size, as_guard):
            with pytest.raises(InvalidModel, match="which is not supported"):
                read(edited(small(), functools.partial(place, code=code)))


@pytest.mark.parametrize(
    "target", ["torch.ops.aten.from_file.default", "torch.from_file", "builtins.open", "torch.save", "#os:system"]
)
def test_a_node_cannot_reach_a_file(target, marker):
    def change(document):
        given = {"filename": {"as_string": str(marker)}, "shared": {"as_bool": True}, "size": {"as_int": 6}}
        nodes_of(document)[0] |= {
            "target": target,
            "inputs": [{"name": name, "arg": arg} for name, arg in given.items()],
        }

    with pytest.raises(InvalidModel, match=f"unsupported ops: {target.removeprefix('torch.ops.')}"):
        bind_model(read(edited(small(), change)))


def test_names_are_never_paths(marker):
    (secret := marker.with_name("secret")).write_bytes(bytes(12))
    for path in (str(secret), "../" * 20 + str(secret)):
        with pytest.raises(InvalidModel, match="lacks its entry"):
            read(with_weight(path_name=path))
    check_sequence(with_entries(**{"../" * 20 + str(marker): "text"}), SMALL, noise(2, 3))


def test_the_reader_needs_neither_torch_nor_sympy():
    code = "import sys, graphmill.formats.pt2.reader; sys.exit(bool({'torch', 'sympy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def fuzzed(self, x):
    with torch.no_grad():
        self.total += x.view(x.shape[0] // 2, -1).sum().item()
    y = torch.batch_norm(through_pieces(x)[0], None, None, self.mean, self.variance, True, 0.1, 1e-5, False)
    return {"y": torch.cond(y.sum() > 0, lambda a: a.as_strided((2,), (1,)).clone(), lambda a: a[0, :2] + 1, (y,))}


def places_in(document):
    items = document.items() if isinstance(document, dict) else enumerate(document)
    for key, value in items:
        yield document, key
        if isinstance(value, dict | list) and key != "metadata":
            yield from places_in(value)


@pytest.mark.parametrize("rounds", [150, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damage_is_refused_cleanly(rounds):
    module = Function(fuzzed, total=noise(1), mean=noise(4), variance=noise(4).abs())
    content, chance, survivors = saved(module, noise(6, 4), dynamic_shapes=({0: ANY},)), random.Random(rounds), 0
    originals = list(places_in(json.loads(entries_of(content)[GRAPH])))
    by_key = {}
    for owner, key in originals:
        by_key.setdefault(key if isinstance(key, str) else "", []).append(json.dumps(owner[key]))

    def change(document):
        for owner, key in chance.sample(list(places_in(document)), chance.choice([1, 1, 3])):
            with contextlib.suppress(LookupError):  # an earlier change took it away
                # Mostly a value from elsewhere that fits the schema, so that the damage gets past it.
                alike = json.loads(chance.choice(by_key.get(key if isinstance(key, str) else "", ["0"])))
                odd = chance.choice([0, -1, 2**63 - 1, "", [], {}, None])
                if chance.random() < 0.15:
                    del owner[key]
                else:
                    text = isinstance(owner[key], str) and owner[key] and chance.random() < 0.3
                    owner[key] = (
                        damaged(owner[key].encode(), chance).decode(errors="replace")
                        if text
                        else chance.choice([alike] * 4 + [odd])
                    )

    for _ in range(rounds):
        kind = chance.random()
        upload = damaged(content, chance) if kind < 0.1 else edited(content, change, WEIGHTS if kind < 0.2 else GRAPH)
        with contextlib.suppress(InvalidModel, TooLarge, InvalidRequest):
            model = read(upload)
            interpret(model, dict.fromkeys(model.program.inputs, noise(6, 4).numpy()))
            survivors += 1
    assert 0 < survivors < rounds


@pytest.mark.slow
def test_reading_large_weights_takes_little_more_memory_than_they_do(tmp_path):
    size = 2**31
    model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, bias=False, device="meta") for _ in range(32)))
    model = model.to_empty(device="cpu")
    torch.export.save(torch.export.export(model, (noise(1, 4096),)), tmp_path / "model.pt2")
    code = """if True:
        import resource, sys, graphmill
        graphmill.load(sys.argv[1]).close()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
    """
    peak = int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.pt2"]))
    (tmp_path / "model.pt2").unlink()
    assert peak < 2.5 * size, peak
