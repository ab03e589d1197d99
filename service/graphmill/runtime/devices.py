"""Which devices the server uses. No torch: a short-lived process asks it."""

import ctypes
import re
import subprocess
import sys

from graphmill.runtime.children import StartError

_COUNT_GPUS = "import torch; print(torch.cuda.device_count() if torch.cuda.is_available() else 0)"


def canonical(device: str) -> str:
    return "cuda:0" if device == "cuda" else device


def assigned_devices(setting: str) -> list[str]:
    if setting == "auto":
        return [f"cuda:{index}" for index in range(gpu_count())] or ["cpu"]
    devices = list(dict.fromkeys(canonical(device.strip()) for device in setting.split(",")))
    for device in devices:
        if not re.fullmatch(r"cpu|(cpu|cuda):(0|[1-9][0-9]{0,2})", device):
            raise StartError(f"--device: expected auto, or a list such as cpu or cuda:0,cuda:1, got {device!r}")
    wanted = [int(device.removeprefix("cuda:")) for device in devices if device.startswith("cuda:")]
    if wanted and max(wanted) >= (count := gpu_count()):
        raise StartError(f"--device: there is no cuda:{max(wanted)}, since torch finds {count} GPUs")
    return devices


def gpu_count() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0  # no driver, which spares the seconds that importing torch takes
    answer = subprocess.run([sys.executable, "-P", "-c", _COUNT_GPUS], stdout=subprocess.PIPE, text=True, check=False)
    if answer.returncode:
        raise StartError("torch could not count the GPUs; --device cpu leaves them out")
    return int(answer.stdout.split()[-1])
