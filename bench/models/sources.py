"""Where a public model comes from, and what it is compared with. Each is made once, in the user's cache."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphmill.hardware import cpu_quota

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphmill-models"

type Feed = dict[str, np.ndarray]
type Call = Callable[[Feed], list[np.ndarray]]


def onnx_runtime(path: Path) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cpu_quota(), 3
    return functools.partial(onnxruntime.InferenceSession(path, options).run, None)


class PublicModel(NamedTuple):
    name: str
    write: Callable[[Path], object]  # to the given file, with any weights beside it
    feeds: dict[str, Feed]  # by a description of their size
    file: str = "model.onnx"
    peer: Callable[[Path], Call] = onnx_runtime  # the oracle and the rival
    precision: float = 1e-4  # of an output's largest value; less for a model that computes in 16 bits

    def path(self) -> Path:
        folder = CACHE / self.name
        if not folder.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            partial = Path(tempfile.mkdtemp(dir=CACHE))
            self.write(partial / self.file)
            partial.rename(folder)
        return folder / self.file

    def check(self, got: list[np.ndarray], expected: list[np.ndarray]) -> None:
        for ours, theirs in zip(got, expected, strict=True):
            assert ours.shape == theirs.shape
            if theirs.dtype.kind == "f":
                np.testing.assert_allclose(
                    ours, theirs, rtol=1e-3, atol=self.precision * max(1, np.abs(theirs).max(initial=0))
                )
            else:
                np.testing.assert_array_equal(ours, theirs)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, "f4")


def images(name: str, *shapes: tuple[int, ...]) -> dict[str, Feed]:
    return {"x".join(map(str, shape)): {name: noise(*shape)} for shape in shapes}


def tokens(rows: int, length: int) -> Feed:
    ids = np.random.default_rng(length).integers(1000, 20000, (rows, length))
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def from_hub(repository: str, file: str) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return write


def from_wheel(requirement: str, ending: str) -> Callable[[Path], None]:
    """For a model that its makers ship in a wheel, which is only unzipped."""

    def write(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--quiet", "--no-deps", "--ignore-requires-python", "--only-binary=:all:", "--dest", folder]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                path.write_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith(ending))))

    return write
