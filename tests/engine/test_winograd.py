import functools
import math

import numpy as np
import pytest

from graphmill.engine import building, passes
from graphmill.engine.passes import winograd
from tests.support.tiers import Prepared, noise, onnx_text, ops_of


def block(top, left):
    pads = [top, left] * 2
    text = f"""(float[N, 64, H, W] x) => (float[N, 72, A, B] y) {{
        a = Conv<pads = [1, 1, 1, 1]>(x, v)  s = Add(a, x)  r = Relu(s)  y = Conv<pads = {pads}>(r, w, b)
    }}"""
    return onnx_text(text, v=noise(64, 64, 3, 3) / 48, w=noise(72, 64, 3, 3) / 48, b=(72,))


def check_sizes(model, plan):
    for count, height, width in ((2, 17, 18), (3, 9, 23), (2, 20, 12)):
        model.check(plan, {"x": noise(count, 64, height, width)})
    x = noise(2, 64, 17, 18)
    x[0, 0, 5, 5] = np.inf  # it would reach pixels that it does not touch
    assert model.run(plan, {"x": x}) == [None]


@pytest.fixture(autouse=True)
def always_faster(monkeypatch):
    monkeypatch.setattr(winograd, "MAX_SHARE", math.inf)


@pytest.mark.parametrize(("size", "padding"), [(18, (1, 1)), (18, (0, 2)), (11, (1, 0))])
def test_tiles_agree_with_onnx_runtime_at_other_sizes(size, padding, tmp_path, monkeypatch):
    optimize = functools.partial(passes.optimize, compiling=True)
    monkeypatch.setattr(building, "optimize", lambda *given, compiling: optimize(*given))
    model = Prepared(block(*padding), tmp_path)
    plan = model.plan({"x": noise(2, 64, size, size + 1)})
    assert ops_of(plan).count("bmm") == 2
    check_sizes(model, plan)


@pytest.mark.slow
def test_compiled_tiles_agree_too(tmp_path):
    model = Prepared(block(0, 2), tmp_path)
    check_sizes(model, model.plan({"x": noise(2, 64, 18, 19)}, tier="compiled"))
