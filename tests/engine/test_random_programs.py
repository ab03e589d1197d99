"""Seeded random programs keep their meaning in both written forms, and on every tier."""

import json

import pytest

from graphmill.program.descs import Model
from graphmill.program.json_form import program_from_json, program_to_json
from graphmill.program.parts import with_wire_parts
from graphmill.program.proto_form import program_from_proto, program_to_proto
from tests.support.cases import assert_same, interpret
from tests.support.random_programs import random_program, random_request
from tests.support.tiers import Prepared


def seeds(quick, slow):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(quick + slow)]


def read(seed, steps=8):
    return program_from_json(json.dumps(random_program(seed, steps)).encode())


def through_protobuf(program):
    message = program_to_proto(program)
    return program_from_proto(type(message).FromString(message.SerializeToString()))


def answer(program, feed):
    return interpret(Model("program", with_wire_parts(program), {}), feed)


@pytest.mark.parametrize("seed", seeds(10, 200))
def test_round_trips(seed):
    program = read(seed, steps=16)
    as_json, as_protobuf = program_from_json(program_to_json(program)), through_protobuf(program)
    both = program_from_json(program_to_json(as_protobuf))
    assert {each.content_hash() for each in (as_json, as_protobuf, both)} == {program.content_hash()}
    assert program.content_hash() != read(seed + 1, steps=16).content_hash()
    for feed in (random_request(seed), random_request(seed, rows=2, words=0), random_request(seed, rows=0, words=0)):
        assert_same(answer(both, feed), answer(program, feed))


def check_tier(seed, folder, device, tier):
    model = Prepared(Model("program", program := read(seed), {}), folder, device, switches=["counts.shape"])
    feeds = [random_request(each) for each in range(3)]
    solo, stacked = model.plan(feeds[0], tier), model.plan(feeds[0], tier, stack=3)
    for feed, batched in zip(feeds, model.run(stacked, *feeds), strict=True):
        assert_same(batched, expected := answer(program, feed))
        assert_same(model.run(solo, feed)[0], expected)


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_optimized_solo_and_batched(seed, tmp_path):
    check_tier(seed, tmp_path, "cpu", "optimized")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [3, 4, 5])
def test_compiled_solo_and_batched(seed, tmp_path, device):
    check_tier(seed, tmp_path, device, "compiled")
