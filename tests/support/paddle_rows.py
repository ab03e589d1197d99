"""A Paddle test is a row: a snippet of Paddle's Python API, saved as a model and answered by the real framework.

    CASES = [*rows("F.softmax(x, axis=0)", (2, 3)), *rows("L.softmax(x)", (2, 3), on="1")]

`paddle_recorder.py` lists the names that a snippet sees. The files and answers are kept in `recorded/` beside the test.
To record the rows that are new, given a folder with the environments paddle1, paddle2 and paddle3:

    python -m tests.support.paddle_rows FOLDER tests/ops/test_paddle_shapes.py ...
"""

import dataclasses
import functools
import hashlib
import importlib
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from graphmill.formats import read_upload
from graphmill.program.parts import with_wire_parts

TESTS = Path(__file__).parents[1]
# Paddle 1.8.5, 2.6.2 and 3.3.1, and for "o" 3.3.1 writing the older format.
ENVIRONMENTS = {"1": "paddle1", "2": "paddle2", "3": "paddle3", "o": "paddle3"}


@dataclasses.dataclass(frozen=True)
class Lod:
    """An input whose rows are sequences. Its levels of offsets go outermost first, as in Paddle."""

    rows: object
    levels: list


@dataclasses.dataclass(frozen=True)
class Open:
    """An input array that is declared with unknown sizes on these axes."""

    array: object
    axes: tuple = (0,)


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    """An input is an array, a `Lod`, an `Open`, or a shape of noise whose negative sizes are declared unknown."""

    code: str
    inputs: tuple
    version: str
    exported: bool = False  # the snippet gives a layer or a function, which `paddle.jit.save` converts

    def __str__(self):
        return f"{self.op}-{self.version}-{self.key[:6]}"

    @property
    def op(self):
        """Roughly: it only labels the row."""
        called = re.search(r"""\bop\(["'](\w+)|(\w+)\(""", self.code.replace(";", "\n").splitlines()[-1])
        return f"{'pd_op' if self.version == '3' else 'paddle'}.{called[called.lastindex] if called else 'operator'}"

    @functools.cached_property
    def given(self):
        """Each input's array, declared shape and offsets."""
        random, given = np.random.default_rng(zlib.crc32(repr(len(self.inputs)).encode())), []
        for each in self.inputs:
            levels, axes = [], ()
            if isinstance(each, Lod):
                each, levels, axes = each.rows, each.levels, (0,)
            elif isinstance(each, Open):
                each, axes = each.array, each.axes
            if type(each) is tuple:
                axes += tuple(axis for axis, size in enumerate(each) if size < 0)
                each = random.standard_normal(tuple(map(abs, each)), "f4")
            array = np.asarray(each)
            given.append((array, [-1 if axis in axes else size for axis, size in enumerate(array.shape)], levels))
        return given

    @functools.cached_property
    def key(self):
        inputs = [(array.dtype.str, array.shape, array.tobytes(), *rest) for array, *rest in self.given]
        return hashlib.sha256(repr((self.code, self.version, self.exported, inputs)).encode()).hexdigest()[:16]

    def recorded(self):
        assert self.key in _all_recorded(), f"not recorded for Paddle {self.version}: {self.code}"
        return _all_recorded()[self.key]

    def files(self):
        """The model as Paddle saved it."""
        return {name: content for name, content in self.recorded().items() if not name.endswith(".npy")}

    @functools.cached_property
    def _model(self):
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.files().items():
                Path(folder, name).write_bytes(content)
            model = read_upload({name: Path(folder, name) for name in self.files()}, Path(folder))
            weights = {name: np.array(array) for name, array in model.weights.items()}
        # Every size is left open, so that a trace gets symbols for them.
        program, replace = with_wire_parts(model.program), msgspec.structs.replace
        main, *others = program.blocks
        ends = {*program.inputs, *program.outputs}
        variables = [
            replace(var, shape=(-1,) * len(var.shape) if var.name in program.inputs else None)
            if var.name in ends and var.shape is not None and var.role != "parameter"
            else var
            for var in main.vars
        ]
        program = replace(program, blocks=(replace(main, vars=tuple(variables)), *others))
        return model._replace(program=program, weights=weights)

    def model(self):
        return self._model

    def feed(self):
        feed = {}
        for position, (array, _, levels) in enumerate(self.given):
            feed[name := f"in{position}"] = array
            for level, offsets in enumerate(reversed(levels), 1):
                feed[f"{name}.lod{level if level > 1 else ''}"] = np.array(offsets, np.int64)
        return {name: feed[name] for name in self.model().program.inputs}

    def oracle(self, _case=None):
        """Paddle's outputs, then the offsets of those that the model declares to have them."""
        recorded, names, answers = self.recorded(), self.model().program.outputs, []
        for position, name in enumerate(names):
            file = f"out{position}.npy"
            if file not in recorded:
                whole, _, part = name.rpartition(".")
                file = f"out{names.index(whole)}.{part}.npy"
            answers.append(np.load(io.BytesIO(recorded[file])))
        assert f"out{len(names)}.npy" not in recorded
        return answers


def rows(code, *inputs, on="23", exported=False):
    """One row for each of the versions in `on`."""
    return [Row(code, inputs, version, exported) for version in on]


def _read_archive(path):
    recorded = {}
    with tarfile.open(path) as archive:
        for member in archive:
            key, name = member.name.split("/")
            recorded.setdefault(key, {})[name] = archive.extractfile(member).read()
    return recorded


def _write_archive(path, recorded):
    path.parent.mkdir(exist_ok=True)
    members = sorted((name, key, content) for key, files in recorded.items() for name, content in files.items())
    with tarfile.open(path, "w:xz", format=tarfile.USTAR_FORMAT) as archive:
        for name, key, content in members:
            member = tarfile.TarInfo(f"{key}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@functools.cache
def _all_recorded():
    archives = TESTS.glob("*/recorded/*paddle*.tar.xz")
    return {key: files for path in archives for key, files in _read_archive(path).items()}


def _record(python, missing, folder):
    """The files of each row that Paddle could save and run. The others are reported."""
    for row in missing:
        (place := folder / row.key).mkdir()
        inputs = [{"shape": shape, "levels": levels} for _, shape, levels in row.given]
        job = {"code": row.code, "version": row.version, "exported": row.exported, "inputs": inputs}
        (place / "job.json").write_text(json.dumps(job))
        np.savez(place / "inputs.npz", *(array for array, _, _ in row.given))
    command, recorded = [python, Path(__file__).with_name("paddle_recorder.py"), folder], {}
    # Paddle aborts on some rows. The next process starts after that one.
    while waiting := len(list(folder.glob("*/job.json"))):
        ran = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
        assert len(list(folder.glob("*/job.json"))) < waiting, ran.stderr
    for row in missing:
        if (saved := folder / row.key / "saved").exists():
            recorded[row.key] = {path.name: path.read_bytes() for path in saved.iterdir()}
        else:
            error = folder / row.key / "error"
            print(f"FAILED on {row.version}: {row.code[-150:]}\n    {error.read_text() if error.exists() else 'abort'}")
    return recorded


def record(environments, test_files):
    wanted = {}
    for file in test_files:
        module = importlib.import_module(".".join(file.resolve().relative_to(TESTS.parent).with_suffix("").parts))
        values = [list(each.values()) if isinstance(each, dict) else each for each in vars(module).values()]
        found = [each for value in values for each in (value if isinstance(value, list) else [value])]
        archive = file.parent / "recorded" / f"{file.stem.removeprefix('test_')}.tar.xz"
        wanted[archive] = {row.key: row for row in found if type(row).__name__ == "Row"}
    recorded = dict(_all_recorded())
    missing = {key: row for own in wanted.values() for key, row in own.items() if key not in recorded}
    for version, environment in ENVIRONMENTS.items():
        with tempfile.TemporaryDirectory() as folder:
            own = [row for row in missing.values() if row.version == version]
            recorded |= _record(environments / environment / "bin" / "python", own, Path(folder))
    for archive, own in wanted.items():
        kept = {key: recorded[key] for key in own if key in recorded}
        if not archive.exists() or kept != _read_archive(archive):
            _write_archive(archive, kept)


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute(), [Path(each) for each in sys.argv[2:]])
