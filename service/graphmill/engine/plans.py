"""A plan that is loaded and ready to run."""

import math
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from graphmill.engine import plan_files
from graphmill.engine.cuda import GraphRunner
from graphmill.engine.library import Library
from graphmill.engine.plan_files import ConstantRef, Order, PlanDesc, Shapes


class SharedConstants:
    """The constants of one model's plans, each in memory once for as long as a plan uses it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.by_reference: weakref.WeakValueDictionary[bytes, Tensor] = weakref.WeakValueDictionary()
        self.by_layout: weakref.WeakValueDictionary[tuple[str, bytes], Tensor] = weakref.WeakValueDictionary()

    def load(self, reference: ConstantRef, plan_folder: Path) -> Tensor:
        key = msgspec.msgpack.encode(reference)
        if (tensor := self.by_reference.get(key)) is not None:
            return tensor
        tensor, layout = plan_files.load_constant(reference, plan_folder), b""
        if reference.packing:
            tensor = reference.packing.apply(tensor)
            # Packing for another input size often gives the same layout.
            layout = torch.ops.mkldnn._get_mkldnn_serialized_md(tensor).numpy().tobytes()
        elif not reference.on_host:
            tensor = tensor.to(self.device)
        tensor = self.by_reference[key] = self.by_layout.setdefault((reference.file, layout), tensor)
        return tensor


class Plan:
    """Any thread may run it."""

    def __init__(self, folder: Path, shared: SharedConstants) -> None:
        self.order = msgspec.msgpack.decode((folder / plan_files.ORDER_FILE).read_bytes(), type=Order)
        self.desc = desc = msgspec.msgpack.decode((folder / plan_files.PLAN_FILE).read_bytes(), type=PlanDesc)
        self.guards = compile(desc.guards, "<guards>", "eval")  # torch wrote them, from sizes alone
        self.constants = constants = [shared.load(reference, folder) for reference in desc.constants]
        self.runs = 0
        call: Callable[..., Sequence[Tensor]]
        if desc.library:
            call = Library(
                plan_files.library_path(desc, folder), shared.device, len(desc.shapes) + len(constants), desc.results
            )
        else:
            call = plan_files.decode_nodes(desc.nodes).forward

        def run(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
            return call(*inputs, *constants)

        # From contiguous host tensors to the outputs on the host, and then the fault flag if there is one.
        self.run = GraphRunner(run, shared.device) if shared.device.type == "cuda" else run

    def admits(self, shapes: Shapes, stack: int) -> bool:
        """Compiled code checks nothing itself, so this is all that keeps it right."""
        if (stack > 1) != self.order.batched or list(map(len, shapes)) != list(map(len, self.desc.shapes)):
            return False
        sizes = {f"t{at}": size for at, size in enumerate([stack, *(size for shape in shapes for size in shape)])}
        try:
            return bool(eval(self.guards, {"L": sizes, "math": math, "torch": torch}))
        except (ArithmeticError, NameError):
            return False
