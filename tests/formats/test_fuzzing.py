"""Damaged uploads are read or refused with our own errors. Nothing else may come out."""

import contextlib
import gzip
import random

import numpy as np
import pytest
import safetensors.numpy

from graphmill.program.errors import InvalidModel, TooLarge
from graphmill.program.json_form import program_from_json
from graphmill.program.proto_form import program_to_proto
from tests.formats.test_onnx_reader import ACCEPTED
from tests.formats.test_uploads import FOLDER, program
from tests.ops.test_control_flow import CASES
from tests.support.cases import bind_model
from tests.support.damage import damaged
from tests.support.uploads import as_content, read, tarred, zipped

PROGRAM = program(shape=[2], data=[1, 2])
SEEDS = {
    "onnx": [*ACCEPTED.values(), *(case.onnx_model() for case in CASES), FOLDER["net/model.onnx"]],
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
