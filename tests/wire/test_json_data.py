import contextlib
import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmill_client.wire.datatypes import BY_PROTOCOL, DATATYPES
from graphmill_client.wire.json_data import pack_json, unpack_json
from graphmill_client.wire.tensors import RawTensor, WireError, checked_raw, from_array, to_array

NUMERIC = [datatype for datatype in DATATYPES if datatype.protocol != "BYTES"]


def unpacked(datatype, shape, text):
    return to_array(RawTensor("x", datatype, shape, pack_json(datatype, shape, text)))


def any_bits(datatype, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, datatype.numpy.itemsize), np.uint8)
    return (noise % 2 if datatype.protocol == "BOOL" else noise).view(datatype.numpy).reshape(shape)


def comparable(array):
    return np.array(array.tolist(), np.float64) if "float" in array.dtype.name else array


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1, 1), (2, 3), (3, 1, 7000)], ids=str)
@pytest.mark.parametrize("datatype", NUMERIC, ids=lambda datatype: datatype.protocol)
def test_agrees_with_the_standard_library(datatype, shape):
    array = any_bits(datatype, shape)
    for written in array.tolist(), array.ravel().tolist():
        got = unpacked(datatype.protocol, shape, json.dumps(written).encode())
        np.testing.assert_array_equal(comparable(got), comparable(array), strict=True)

    text = unpack_json(from_array("x", array))
    values = [float(each) if isinstance(each, str) else each for each in json.loads(text, parse_constant=pytest.fail)]
    np.testing.assert_array_equal(comparable(np.array(values, datatype.numpy)), comparable(array.ravel()))
    np.testing.assert_array_equal(comparable(unpacked(datatype.protocol, shape, msgspec.Raw(text))), comparable(array))


def test_floats_are_written_in_strict_json():
    array = np.array([0.5, -0.0, np.nan, np.inf, -np.inf], np.float32)
    assert unpack_json(from_array("x", array)) == b'[0.5,-0.0,"NaN","Infinity","-Infinity"]'


def test_unaligned_data():
    data = memoryview(b"." + np.array([1.5, 2.5]).tobytes())[1:]
    assert unpack_json(RawTensor("x", "FP64", (2,), data)) == b"[1.5,2.5]"


def test_strings_keep_what_looks_like_structure():
    words = [["NaN", 'a"],['], ["", "-Infinity é\\"]]
    tensor = RawTensor("x", "BYTES", (2, 2), pack_json("BYTES", (2, 2), json.dumps(words).encode()))
    assert to_array(tensor).tolist() == [[word.encode() for word in row] for row in words]
    assert json.loads(unpack_json(tensor)) == words[0] + words[1]
    with pytest.raises(WireError, match="not UTF-8"):
        unpack_json(from_array("x", np.array([b"\xff"], object)))


@pytest.mark.parametrize(
    ("datatype", "shape", "text", "expected"),
    [
        ("INT32", (2,), b"[1.0, -2e1]", [1, -20]),
        ("BOOL", (3,), b"[0, 1, true]", [False, True, True]),
        ("INT8", (1, 2, 2), b"[[1, 2, 3, 4]]", [1, 2, 3, 4]),
        ("INT8", (1, 2, 2), b" [ [1, 2],\n[3, 4] ] ", [1, 2, 3, 4]),
    ],
)
def test_other_spellings(datatype, shape, text, expected):
    assert unpacked(datatype, shape, text).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("datatype", "shape", "text", "message"),
    [
        ("FP32", (3,), b"[1, 2]", r"expected 3 elements for shape \[3\], got 2"),
        ("FP32", (1, 1), b"[[]]", "expected 1 elements .* got 0"),
        ("FP32", (0,), b"[1]", "expected 0 elements"),
        ("FP32", (2, 1), b"[[1], []]", "FP32"),
        ("FP32", (2, 2), b"[[1, 2, 3], [4]]", "nested like shape"),
        ("FP32", (2, 3), b"[[1, 2], [3, 4], [5, 6]]", "nested like shape"),
        ("FP32", (1,), b"[true]", "got true"),
        ("FP32", (1,), b"[null]", "got null"),
        ("FP32", (1,), b'["1"]', 'got "1"'),
        ("FP32", (1,), b"[1e39]", "range of FP32"),
        ("FP16", (1,), b"[70000]", "range of FP16"),
        ("BF16", (1,), b"[1e39]", "range of BF16"),
        ("INT32", (1,), b"[1.5]", "got 1.5"),
        ("INT32", (1,), b"[NaN]", "NaN"),
        ("INT64", (1,), b"[9007199254740993.0]", "INT64"),
        ("INT64", (1,), b"[9223372036854775808]", "range of INT64"),
        ("UINT8", (1,), b"[-1]", "range of UINT8"),
        ("BOOL", (1,), b"[2]", "got 2"),
        ("BYTES", (2,), b'["a", 7]', "as strings, got 7"),
        ("FP8", (1,), b"[1]", "a datatype among"),
        ("FP32", (-1, -1), b"[1]", "negative"),
        ("FP32", (0, 2**62), b"[]", "at most"),
        ("FP32", (1,) * 65, b"[1]", "64 axes"),
        pytest.param("FP32", (1,), b"[" * 10**6 + b"1" + b"]" * 10**6, "expected", id="deep"),
    ],
)
def test_refusals(datatype, shape, text, message):
    with pytest.raises(WireError, match=message):
        pack_json(datatype, shape, text)


TOKENS = [b"[", b"]", b",", b"1", b"-", b".5", b"e99", b'"', b"NaN", b"true", b'{"a":', b"}", b"\\", b"\xff", b'"a"']


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(
    st.sampled_from(list(BY_PROTOCOL)),
    st.lists(st.integers(0, 2), max_size=3),
    st.lists(st.sampled_from(TOKENS), max_size=8).map(lambda tokens: b"[%b]" % b"".join(tokens)),
)
def test_any_text_is_refused_or_has_the_right_size(datatype, shape, text):
    packed = None
    with contextlib.suppress(WireError):
        packed = pack_json(datatype, shape, text)
    if packed is not None:
        assert checked_raw(datatype, shape, packed) == packed
        assert np.array(json.loads(text), object).size == np.prod(shape) or 0 in shape
