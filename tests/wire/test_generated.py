import subprocess
import sys
from pathlib import Path

import pytest

GENERATE = Path(__file__).parents[2] / "proto/generate.py"


def test_generated_modules_are_current():
    subprocess.run([sys.executable, GENERATE, "--check"], check=True)


@pytest.mark.parametrize("step", [1, -1])
def test_our_messages_and_tritonclients_share_a_process(step):
    modules = ["tritonclient.grpc", "graphmill_client.wire.generated.management_pb2_grpc"][::step]
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], check=True)
