import numpy as np
import pytest

from graphmill.server.classification import classify
from graphmill_client.wire.tensors import from_array, to_array


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([1, 5], [b"5:1:dog"]), ([[[1, 2], [7, 3]]], [[b"7:2:cat"]]), ([[1, 2, 3]], [[b"3:2"]])],
)
def test_names_follow_the_last_axis(scores, expected):
    assert to_array(classify(from_array("y", np.array(scores)), 1, ("cat", "dog"))).tolist() == expected
