"""Builds the packages, and uses them from environments of their own, as a user would."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import tritonclient.grpc
from uv import find_uv_bin

from tests.support.onnx_text import parse
from tests.support.server import Server, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[2]
CONSTRAINTS = ("--constraints", ROOT / "constraints.txt")
AFFINE = parse("""affine (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {1, -2, 3, 4}> {
    h = MatMul(x, w)
    y = Relu(h)
}""")
X, Y = [[1, 2], [1, 0]], [[7, 6], [1, 0]]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments, **options):
    return run(find_uv_bin(), *arguments, **options)


@pytest.fixture(scope="module")
def python():
    try:
        return uv("python", "find", "--no-project", "--no-python-downloads", "3.15").strip()
    except subprocess.CalledProcessError:
        pytest.skip("needs Python 3.15")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """By package name. Each is built from its sdist, which shows that the sdist is whole."""
    folder = tmp_path_factory.mktemp("dist")
    for project in (ROOT, ROOT / "clients/python"):
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, project)
    return {path.name.split("-")[0]: path for path in folder.glob("*.whl")}


@pytest.fixture
def install(python, tmp_path, monkeypatch):
    """Installs with no compiler or protoc on the path. Returns the environment's `bin`."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONPATH", "CXX", "CC"):
        monkeypatch.delenv(name, raising=False)
    environment = tmp_path / "environment"
    uv("venv", "--python", python, environment)
    for tool in ("git", "sed", "basename", "uname"):  # git's own scripts call the others
        (environment / "bin" / tool).symlink_to(shutil.which(tool))
    into = ("pip", "install", "--python", environment, *CONSTRAINTS)

    def install(requirement):
        uv(*into, requirement, env=os.environ | {"PATH": str(environment / "bin")})
        return environment / "bin"

    yield install
    shutil.rmtree(environment)


def test_every_dependency_has_a_wheel(python):
    only_wheels = ("--only-binary", ":all:", "--no-cache")  # a wheel that was built here earlier does not count
    assert "torch==" in uv("pip", "compile", ROOT / "pyproject.toml", "--python", python, *CONSTRAINTS, *only_wheels)


@pytest.mark.parametrize(
    ("package", "folders"), [("graphmill", ["service", "clients/python"]), ("graphmill_client", ["clients/python"])]
)
def test_a_wheel_holds_all_of_its_source_and_the_licence(wheels, package, folders):
    source = {
        path.relative_to(ROOT / folder).as_posix()
        for folder in folders
        for path in (ROOT / folder).glob("graphmill*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheels[package]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == source
        [licence] = [name for name in wheel.namelist() if name.endswith("/LICENSE")]
        assert wheel.read(licence) == (ROOT / "LICENSE").read_bytes()
    assert f"{package}/py.typed" in source


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_serves_on_the_optimized_tier_with_no_compiler(install, wheels, tmp_path, origin):
    scripts = install(f"graphmill @ git+{ROOT.as_uri()}" if origin == "git" else wheels["graphmill"])
    onnx.save(AFFINE, "affine.onnx")
    with Server(tmp_path, command=[scripts / "graphmill", "serve"], env={"PATH": str(scripts)}) as server:

        def graphmill(*arguments):
            return json.loads(run(scripts / "graphmill", *arguments, "--json", "--url", server.url))

        def settled():
            over_grpc = tritonclient.grpc.InferInput("x", [2, 2], "FP32").set_data_from_numpy(np.array(X, np.float32))
            with tritonclient.grpc.InferenceServerClient(server.grpc) as client:
                assert client.infer("affine", [over_grpc]).as_numpy("y").tolist() == Y
            report = server.client.get("/v1/models/affine/executors").json()
            assert not [note for note in report["notes"] if "no optimized plan" in note]
            ran = {each["tier"] for each in report["executors"] if each["runs"]}
            return "optimized" in ran and not report["building"] and report

        assert graphmill("push", "affine", "affine.onnx")["format"] == "onnx"
        report = wait_for(settled)
        assert "compiled" not in [each["tier"] for each in report["executors"]]
        assert any("no C++ compiler" in note for note in report["notes"])
        assert graphmill("infer", "affine", f"x={X}")["outputs"][0]["data"] == np.ravel(Y).tolist()


USE_THE_CLIENT = f"""
import importlib, importlib.util, pathlib, pkgutil, sys
import numpy, graphmill_client
from graphmill_client.client import Client

assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("graphmill")
for module in pkgutil.walk_packages(graphmill_client.__path__, "graphmill_client."):
    importlib.import_module(module.name)
with Client(sys.argv[1]) as client:
    client.push("packaged-client", dict(model=pathlib.Path("affine.onnx")))
    print(client.infer("packaged-client", dict(x=numpy.array({X}, "float32")))["y"].tolist())
"""


def test_the_client_works_alone(server, install, wheels):
    scripts = install(wheels["graphmill_client"])
    onnx.save(AFFINE, "affine.onnx")
    assert json.loads(run(scripts / "python", "-c", USE_THE_CLIENT, server.url)) == Y
