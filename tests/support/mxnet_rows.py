"""Op rows whose oracle is MXNet 1.9.1. It needs an old Python, so its answers are recorded.

To record the rows of a test file that have no answer yet, and drop the answers that no row needs:

    python -m tests.support.mxnet_rows PYTHON_WITH_MXNET tests/ops/test_mxnet_shapes.py ...
"""

import dataclasses
import functools
import hashlib
import importlib
import itertools
import json
import lzma
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch

from graphmill.program.descs import Block, Model, OpDesc, Program, VarDesc
from tests.support import mxnet_oracle
from tests.support.cases import Const, assert_same, interpret
from tests.support.mxnet_oracle import moments, packed, unpacked

RECORDED = Path(__file__).parents[1] / "ops" / "recorded"
STANDARD_ERRORS = 6


@dataclasses.dataclass(frozen=True)
class Stored:
    """An input that MXNet holds as "csr" or "row_sparse"."""

    value: object
    storage: str


def numbers(*shape, low=-2.0, high=2.0, dtype="f4", seed=0):
    """Seeded multiples of 1/64, so that sums and small products of them are the same on every machine."""
    return (np.round(np.random.default_rng([seed, *shape]).uniform(low, high, shape) * 64) / 64).astype(dtype)


@functools.cache
def recorded():
    answers = {}
    for path in RECORDED.glob("mxnet_*.json.xz"):
        answers |= json.loads(lzma.decompress(path.read_bytes()))
    return answers


class Row:
    """One node. An input is a shape (seeded float32), a list (float32), an array, or a `Const` or `Stored` of one.

    `numpy` turns on NumPy semantics, as an op of that family does by itself. A random op is compared by its moments
    along the axis `draws`, or over several `runs`. `mkldnn` asks those kernels, and not the plain ones.
    """

    def __init__(self, op, inputs=(), attrs=None, *, numpy=None, draws=None, runs=1, mkldnn=False):
        self.kernels = {"mkldnn": True} if mkldnn else {}
        self.name, self.op, self.inputs, self.runs = op, f"mxnet.{op}", list(inputs), runs
        self.attrs = {name: str(value) for name, value in (attrs or {}).items()}
        self.numpy = op.startswith("_np") if numpy is None else numpy
        self.draws = 0 if runs > 1 else draws

    def __str__(self):
        return "-".join([self.op, *self.attrs])

    @functools.cached_property
    def arrays(self):
        arrays = {}
        for position, each in enumerate(self.inputs):
            value = each.value if isinstance(each, Const | Stored) else each
            if type(value) is tuple:
                value = numbers(*value, seed=zlib.crc32(self.name.encode()) + position)
            arrays[f"in{position}"] = np.asarray(value, "f4" if isinstance(value, list | float) else None)
        return arrays

    def job(self):
        storages = [each.storage if isinstance(each, Stored) else "default" for each in self.inputs]
        inputs = {name: [packed(array), at] for (name, array), at in zip(self.arrays.items(), storages, strict=True)}
        return {"op": self.name, "inputs": inputs, **self.kernels} | {
            key: vars(self)[key] for key in ("attrs", "numpy", "draws", "runs")
        }

    @functools.cached_property
    def key(self):
        return hashlib.sha256(json.dumps(self.job()).encode()).hexdigest()[:12]

    @property
    def answer(self):
        assert self.key in recorded(), f"{self} has no recorded answer: see {__name__}"
        return recorded()[self.key]

    def feed(self):
        pairs = zip(self.arrays.items(), self.inputs, strict=True)
        return {name: array for (name, array), given in pairs if not isinstance(given, Const)}

    def oracle(self, _=None):
        return [unpacked(*each) for each in self.answer["outputs"]]

    def model(self, *, keep_draws=False):
        """The node as MXNet wrote it. Random outputs are replaced by zeros, which tiers can be compared on."""
        feed, node = self.feed(), self.answer["symbol"]["nodes"][-1]
        variables = [
            VarDesc(name, array.dtype.name, (-1,) * array.ndim, "input")
            if name in feed
            else VarDesc(name, array.dtype.name, array.shape, "parameter", array.tobytes())
            for name, array in self.arrays.items()
        ]
        ops, inputs = [], list(self.arrays)
        for position, each in enumerate(self.inputs):
            if isinstance(each, Stored):
                ops.append(OpDesc(f"to_{each.storage}", (inputs[position],), (f"sparse{position}",)))
                inputs[position] = f"sparse{position}"
        outputs = tuple(f"out{position}" for position in range(len(self.answer["outputs"])))
        ops.append(OpDesc(f"mxnet.{node['op']}", tuple(inputs), outputs, node.get("attrs", {})))
        if self.draws is not None and not keep_draws:
            ops += [OpDesc("mxnet.zeros_like", (name,), (f"{name}_zeros",)) for name in outputs]
            outputs = tuple(f"{name}_zeros" for name in outputs)
        blocks = (Block(tuple(variables), tuple(ops)),)
        return Model("program", Program(tuple(feed), outputs, blocks, {"mxnet": 2 if self.numpy else 1}), {})


def row(op, /, *inputs, **attrs):
    """A `Row` in short."""
    return Row(op, inputs, attrs)


def each_of(ops, /, *inputs, **attrs):
    """The same row for each of several ops."""
    return [Row(op, inputs, attrs) for op in ops.split()]


def ints(values, dtype="i4"):
    return np.array(values, dtype)


def check(case):
    assert_same(interpret(case.model(), case.feed()), case.oracle())
    if case.draws is None:
        return
    torch.manual_seed(0)
    model = case.model(keep_draws=True)
    runs = [interpret(model, case.feed()) for _ in range(case.runs)]
    draws = runs[0] if case.runs == 1 else map(np.stack, zip(*runs, strict=True))
    for each, expected in zip(draws, case.answer["moments"], strict=True):
        ours, theirs = moments(each, case.draws), unpacked(*expected)
        allowed = STANDARD_ERRORS * np.sqrt(ours[2:] + theirs[2:]) + 1e-4 * (1 + abs(theirs[:2]))
        assert (abs(ours[:2] - theirs[:2]) <= allowed).all(), (ours[:2], theirs[:2])


def ask(python, jobs):
    """MXNet's answer to each job. One that kills it gets an error, and a new process takes the rest."""
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "jobs"), Path(folder, "answers")
        while len(answers) < len(jobs):
            mkldnn, alike = next(itertools.groupby(jobs[len(answers) :], lambda job: "mkldnn" in job))
            lines = [json.dumps(job) + "\n" for job in alike]
            asked.write_text("".join(lines))
            answered.write_text("")
            kernels, wanted = {"MXNET_MKLDNN_ENABLED": str(int(mkldnn))}, len(answers) + len(lines)
            environment = os.environ | kernels | {"MXNET_SUBGRAPH_BACKEND": "NONE"}
            environment |= {"MXNET_ENGINE_TYPE": "NaiveEngine", "PYTHONPATH": ""}
            command = [python, mxnet_oracle.__file__, asked, answered]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
            answers += map(json.loads, answered.read_text().splitlines())
            if len(answers) < wanted:
                answers.append({"error": f"MXNet died: {done.stderr[-300:]}"})
    return answers


def record(python, test_files):
    """A file's `JOBS`, if it has them, are asked too, by key."""
    wanted = {}
    for name in (Path(each).stem for each in test_files):
        module = importlib.import_module(f"tests.ops.{name}")
        rows = [case for case in getattr(module, "CASES", ()) if isinstance(case, Row)]
        wanted[name.removeprefix("test_")] = {case.key: case.job() for case in rows} | getattr(module, "JOBS", {})
    known = dict(recorded())
    missing = {key: job for jobs in wanted.values() for key, job in jobs.items() if key not in known}
    for (key, job), answer in zip(missing.items(), ask(python, list(missing.values())), strict=True):
        if "error" in answer:
            inputs = [tuple(data[:2]) for data, _ in job["inputs"].values()]
            print(job["op"], inputs, job["attrs"], " ".join(answer["error"].split()))
        else:
            known[key] = answer
    RECORDED.mkdir(exist_ok=True)
    for name, jobs in wanted.items():
        answers = json.dumps({key: known[key] for key in jobs if key in known}, separators=",:")
        (RECORDED / f"{name}.json.xz").write_bytes(lzma.compress(answers.encode()))


if __name__ == "__main__":
    # The test files' rows are instances of the imported module's class.
    importlib.import_module("tests.support.mxnet_rows").record(sys.argv[1], sys.argv[2:])
