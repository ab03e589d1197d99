"""Models that MXNet 1.9.1 saved, with its answers, and a writer of small ones.

`made.tar.xz` comes from `record.py` beside it. `generated.tar.xz` has the same layout, and also older file layouts.
"""

import dataclasses
import functools
import io
import json
import struct
import tarfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support.uploads import read

FOLDER = Path(__file__).parents[1] / "formats" / "mxnet_models"


@dataclasses.dataclass(frozen=True)
class Saved:
    name: str
    contents: dict

    def __str__(self):
        return self.name

    @property
    def files(self):
        return {key.removeprefix("model/"): each for key, each in self.contents.items() if key.startswith("model/")}

    @property
    def about(self):
        return json.loads(self.contents["case.json"])

    def runs(self):
        """Each request, with MXNet's outputs."""
        for name in ("run0.npz", "run1.npz"):
            arrays = dict(np.load(io.BytesIO(self.contents[name])))
            feed = {key[3:]: arrays.pop(key) for key in list(arrays) if key.startswith("in:")}
            yield feed, [arrays[f"out:{position}"] for position in range(len(arrays))]

    def model(self):
        return read(self.files)

    def check(self, got, expected):
        assert [(each.dtype, each.shape) for each in got] == [(each.dtype, each.shape) for each in expected]
        for ours, theirs in zip(got, expected, strict=True):
            np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), self.about["rtol"], self.about["atol"])


@functools.cache
def saved_models():
    contents = defaultdict(dict)
    for path in sorted(FOLDER.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            for entry in filter(tarfile.TarInfo.isreg, archive):
                name, _, inner = entry.name.removeprefix("./").partition("/")
                contents[name][inner] = archive.extractfile(entry).read()
    return {name: Saved(name, each) for name, each in contents.items()}


def symbol(*nodes, heads=None, version=10901):
    """A node is a variable's name, or (op, name, positions of its inputs, attributes)."""
    rows = [("null", node, [], {}) if isinstance(node, str) else node for node in nodes]
    written = [
        {"op": op, "name": name, "attrs": attrs, "inputs": [[each, 0, 0] for each in inputs]}
        for op, name, inputs, attrs in rows
    ]
    heads = [[each, 0, 0] for each in heads or [len(nodes) - 1]]
    return json.dumps({"nodes": written, "heads": heads, "attrs": {"mxnet_version": ["int", version]}})


def dense_record(shape, data):
    return struct.pack(f"<Iii{len(shape)}qiii", 0xF993FAC9, 0, len(shape), *shape, 1, 0, 0) + data


def params(arrays):
    """From float32 arrays, or from whole records."""
    records = [
        each if isinstance(each, bytes) else dense_record(np.shape(each), np.asarray(each, "<f4").tobytes())
        for each in arrays.values()
    ]
    names, count = [struct.pack("<Q", len(name)) + name.encode() for name in arrays], struct.pack("<Q", len(arrays))
    return b"".join([struct.pack("<QQ", 0x112, 0), count, *records, count, *names])
