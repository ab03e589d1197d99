"""Damaged uploads are read or refused with our own errors. Nothing else may come out."""

import contextlib
import gzip
import random

import numpy as np
import onnx
import pytest
import safetensors.numpy
from google.protobuf.message import DecodeError

from graphmill.formats.onnx import parsing
from graphmill.formats.onnx.tensors import external_entries
from graphmill.program.errors import InvalidModel, TooLarge
from graphmill.program.json_form import program_from_json
from graphmill.program.proto_form import program_to_proto
from tests.formats.test_onnx_reader import ACCEPTED
from tests.formats.test_uploads import FOLDER, program
from tests.ops.test_control_flow import CASES
from tests.ops.test_first_opsets import CASES as FIRST_OPSETS
from tests.ops.test_gguf import CASES as GGUF
from tests.ops.test_narrow_types import CASES as NARROW
from tests.ops.test_preview import CASES as PREVIEW
from tests.support.cases import bind_model
from tests.support.damage import damaged
from tests.support.uploads import as_content, read, tarred, zipped

PROGRAM = program(shape=[2], data=[1, 2])
SEEDS = {
    "onnx": [*ACCEPTED.values(), *(case.onnx_model() for case in CASES), FOLDER["net/model.onnx"]],
    "newer onnx": [case.onnx_model() for case in (*NARROW, *PREVIEW, *FIRST_OPSETS, *GGUF[::4])],
    "archives": [zipped(FOLDER), tarred(FOLDER)[:2500], gzip.compress(tarred(FOLDER), mtime=0)],
    "programs": [PROGRAM, program_to_proto(program_from_json(PROGRAM)).SerializeToString()],
    "safetensors": [safetensors.numpy.save({"w": np.ones(2, "f4")})],
}
BESIDE = {"onnx": {"w.bin": FOLDER["net/data/w.bin"]}, "safetensors": {"program": program()}}


@pytest.mark.parametrize("rounds", [500, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", SEEDS)
def test_damage_is_refused_cleanly(kind, rounds):
    chance, survivors = random.Random(rounds), 0
    for _ in range(rounds):
        content = damaged(as_content(chance.choice(SEEDS[kind])), chance)
        with contextlib.suppress(InvalidModel, TooLarge):
            bind_model(read({"upload": content, **BESIDE.get(kind, {})}))
            survivors += 1
    assert 0 < survivors < rounds


def parsed(parse, content):
    """The model with all of its data back in it, or None if it cannot be parsed."""
    try:
        model = parse(content)
    except DecodeError:
        return None
    for tensor in model.graph.initializer:
        if parsing.IN_MODEL in (entries := external_entries(tensor)):
            tensor.raw_data = content[int(entries["offset"]) :][: int(entries["length"])]
        elif entries or tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.raw_data = b""  # it does not count
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return model


@pytest.mark.parametrize("rounds", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_leaving_weights_in_the_file_changes_no_parse(rounds, monkeypatch):
    monkeypatch.setattr(parsing, "LEFT_FROM_BYTES", 4)
    chance, seeds = random.Random(rounds), [as_content(case.onnx_model()) for case in NARROW if case.constants()]
    for _ in range(rounds):
        content = damaged(chance.choice(seeds) * chance.choice([1, 1, 2]), chance)  # twice, it is merged with itself
        ours = parsed(lambda content: parsing.parse_model(memoryview(content)), content)
        assert ours == parsed(onnx.ModelProto.FromString, content), content
