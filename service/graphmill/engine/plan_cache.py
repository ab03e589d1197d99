"""The plans of one model and device on disk. A plan is trusted only with the code and hardware that made it."""

import hashlib
import shutil
from pathlib import Path

import msgspec
import torch

from graphmill.engine import plan_files
from graphmill.engine.plan_files import Order
from graphmill.hardware import processor_features
from graphmill.version import code_version

CHECKED_FILE = "checked"
TRIALS_FILE = "trials"
MAX_CRASHED_TRIALS = 2


class PlanCache:
    def __init__(self, model_folder: Path, device: torch.device, threads: int) -> None:
        gpu = torch.cuda.get_device_capability(device) if device.type == "cuda" else None
        made_with = (code_version(), str(torch.__version__), processor_features(), str(device), gpu, threads)
        self.folder = model_folder / "plans" / hashlib.sha256(msgspec.msgpack.encode(made_with)).hexdigest()[:16]

    def checked(self) -> list[Path]:
        return sorted(path.parent for path in self.folder.glob(f"*/{CHECKED_FILE}"))

    def place(self, order: Order) -> Path:
        """The folder in which a builder finds the order. It may hold the plan already."""
        folder = self.folder / order.name
        for each in (self.folder.parent, self.folder, folder):
            each.mkdir(exist_ok=True)  # not the model's own folder: if that is gone, so is the model
        (folder / plan_files.FAILURE_FILE).unlink(missing_ok=True)
        plan_files.write_atomically(folder / plan_files.ORDER_FILE, msgspec.msgpack.encode(order))
        return folder

    def begin_trial(self, folder: Path) -> bool:
        """False for a plan whose earlier trials never ended, which means that it takes its process down."""
        with (folder / TRIALS_FILE).open("ab") as trials:
            trials.write(b".")
            return trials.tell() <= MAX_CRASHED_TRIALS

    def accept(self, folder: Path) -> None:
        (folder / CHECKED_FILE).touch()

    def discard(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
