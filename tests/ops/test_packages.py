"""Ops from an installed package."""

import os
import subprocess
import sys

import pytest

from graphmill.ops.registry import registry
from graphmill.program.errors import GraphmillError
from graphmill.version import code_version

OPS = '''
from torch import Tensor

from graphmill.ops import Dialect

acme = Dialect("acme")


@acme.op()
def row_power(x: Tensor, *, power: int = 2) -> Tensor:
    """The sum of each row's powers."""
    return (x**power).sum(-1)
'''
USE = """
import json, pathlib, sys
import numpy as np
from graphmill.local import check
from graphmill.program.descs import Model
from graphmill.program.json_form import program_from_json
from tests.support.programs import op, program, var
from tests.support.tiers import Prepared

body = {"inputs": ["v"], "outputs": ["w"], "ops": [op("acme.row_power", "v", "w", power=3)]}
source = program([var("x", [-1, 2])], [op("grad", "x", "slope y", body={"block": 1})], "slope y", body)
assert check(source)["vars"]["y"] == {"dtype": "float32", "shape": [-1]}
model = Prepared(Model("program", program_from_json(json.dumps(source).encode()), {}), pathlib.Path(sys.argv[1]))
feeds = [{"x": np.float32([[1, 2], [3, n]])} for n in (4, 5)]
for feed, (slope, y) in zip(feeds, model.run(model.plan(feeds[0], stack=2), *feeds), strict=True):
    assert slope.tolist() == (3 * feed["x"] ** 2).tolist() and y.tolist() == (feed["x"] ** 3).sum(1).tolist()
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The source file of a distribution that is installed in `tmp_path`."""
    (info := tmp_path / "acme_ops-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.4\nName: acme-ops\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graphmill.ops]\nacme = acme_ops\n")
    (path := tmp_path / "acme_ops.py").write_text(OPS)
    registry()  # this process's own stays without it
    monkeypatch.syspath_prepend(tmp_path)
    return path


@pytest.mark.slow
def test_it_gets_shapes_gradients_and_batching(module, tmp_path):
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", ""), "."])
    subprocess.run([sys.executable, "-c", USE, tmp_path], env=os.environ | {"PYTHONPATH": path}, check=True)


def test_a_broken_package_is_named(module):
    module.write_text("import acme_kernels")
    with pytest.raises(GraphmillError, match=r"package 'acme-ops' .* No module named 'acme_kernels'"):
        registry.__wrapped__()


def test_caches_are_keyed_by_its_code(module):
    before = code_version.__wrapped__()
    assert code_version.__wrapped__() == before
    module.write_text(OPS.replace("sum", "mean"))
    assert code_version.__wrapped__() != before
