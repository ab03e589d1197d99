"""The kserve SDK and NVIDIA's perf_analyzer, unchanged. Each is installed once, in an environment of its own."""

import csv
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphmill-test-clients"
OLDER_PYTHON = "3.11"


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def environment(*pip_arguments):
    folder = CACHE / hashlib.sha256(repr(pip_arguments).encode()).hexdigest()[:16]
    if not (folder / "complete").exists():
        python = shutil.which(f"python{OLDER_PYTHON}")
        assert python, f"these clients need python{OLDER_PYTHON} on the path"
        # A pyenv shim would otherwise follow this project's own .python-version.
        run(python, "-m", "venv", "--clear", folder, env=os.environ | {"PYENV_VERSION": OLDER_PYTHON})
        run(folder / "bin/python", "-m", "pip", "install", *pip_arguments)
        (folder / "complete").touch()
    return folder


def test_kserve_sdk(front):
    python = environment("kserve==0.21.0", "pytest") / "bin/python"
    run(python, "-I", Path(__file__).with_name("kserve_client.py"), front.url, front.grpc)


@pytest.fixture(scope="module")
def perf_analyzer():
    # NVIDIA's own `perf-analyzer` wheels need a newer C library than Debian 12 has. This wheel holds the same program.
    folder = environment("--no-deps", "tritonclient==2.51.0", "nvidia-cuda-runtime-cu12")
    if not any(folder.rglob("libb64.so.0d")):
        run("apt-get", "download", "libb64-0d", cwd=folder)
        run("dpkg", "--extract", *folder.glob("libb64-0d*.deb"), folder / "libb64")
    libraries = [str(next(folder.rglob(name)).parent) for name in ("libb64.so.0d", "libcudart.so.12")]
    env = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    return lambda *arguments: run(folder / "bin/perf_analyzer", *arguments, env=env)


@pytest.mark.parametrize(
    "options",
    [
        "-i http",
        "-i http --async --input-tensor-format json --output-tensor-format json",
        "-i grpc",
        "-i grpc --async --streaming",
    ],
)
def test_perf_analyzer(front, perf_analyzer, options, tmp_path):
    address, report = front.grpc if "grpc" in options else front.http, tmp_path / "report.csv"
    # One row, since in JSON this perf_analyzer sends only the first.
    load = "--shape a:1,2 --shape b:1,2 --concurrency-range 4 --measurement-interval 500 --stability-percentage 999"
    printed = perf_analyzer("-m", "front-pair", "-u", address, "-f", report, *options.split(), *load.split())
    [row] = csv.DictReader(report.read_text().splitlines())
    assert float(row["Inferences/Second"]) > 0
    assert int(row["Server Compute Infer"]) > 0, printed
    assert "Successful request count" in printed
