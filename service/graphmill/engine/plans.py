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
from graphmill.engine.plan_files import ConstantRef, ConvPacking, LinearPacking, Order, PlanDesc, Shapes

MAX_PACKED_SIGNATURES = 1024


class SharedConstants:
    """The constants of one model's plans, each in memory once for as long as a plan uses it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.by_reference: weakref.WeakValueDictionary[bytes, Tensor] = weakref.WeakValueDictionary()
        self.by_layout: weakref.WeakValueDictionary[tuple[str, bytes], Tensor] = weakref.WeakValueDictionary()

    def load(self, reference: ConstantRef, plan_folder: Path) -> Tensor:
        """A convolution's kernel stays dense, mapped from its file, since its layout depends on the request."""
        packing = reference.packing if isinstance(reference.packing, LinearPacking) else None
        key = msgspec.msgpack.encode((reference.file, reference.on_host, packing))
        if (tensor := self.by_reference.get(key)) is not None:
            return tensor
        tensor = plan_files.load_constant(reference, plan_folder)
        if packing:
            tensor = packing.apply(tensor)
        elif not reference.on_host:
            tensor = tensor.to(self.device)
        return self.by_reference.setdefault(key, tensor)


class Plan:
    """Any thread may run it."""

    def __init__(self, folder: Path, shared: SharedConstants) -> None:
        self.order = msgspec.msgpack.decode((folder / plan_files.ORDER_FILE).read_bytes(), type=Order)
        self.desc = desc = msgspec.msgpack.decode((folder / plan_files.PLAN_FILE).read_bytes(), type=PlanDesc)
        self.guards = compile(desc.guards, "<guards>", "eval")  # torch wrote them, from sizes alone
        self.shared = shared
        self.loaded = constants = [shared.load(reference, folder) for reference in desc.constants]
        self.kernels = {
            at: each.packing for at, each in enumerate(desc.constants) if isinstance(each.packing, ConvPacking)
        }
        self.constants = [each for at, each in enumerate(constants) if at not in self.kernels]  # all that it holds
        self.packed: dict[tuple[Shapes, int], list[Tensor]] = {}
        self.codes = {word: code for code, word in enumerate(desc.words)}
        self.runs = 0
        call: Callable[..., Sequence[Tensor]]
        if desc.library:
            call = Library(
                plan_files.library_path(desc, folder), shared.device, len(desc.shapes) + len(constants), desc.results
            )
        else:
            call = plan_files.decode_nodes(desc.nodes).forward

        def run(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
            given = self.constants_for(tuple([each.shape for each in inputs])) if self.kernels else constants
            return call(*inputs, *given)

        # From contiguous host tensors to the outputs on the host, and then the fault flag if there is one.
        self.run = GraphRunner(run, shared.device) if shared.device.type == "cuda" else run

    def constants_for(self, shapes: Shapes) -> list[Tensor]:
        """`shapes` are those of the tensors that it is run on.

        oneDNN chooses a kernel's layout by the size of the input and the number of threads. It would convert any other
        on each run, in up to thirty times as long as the convolution takes.
        """
        if (constants := self.packed.get(key := (shapes, torch.get_num_threads()))) is not None:
            return constants
        stack, solo = (shapes[0][0], [shape[1:] for shape in shapes]) if self.order.batched else (1, shapes)
        constants, layouts = self.loaded.copy(), dict[object, bytes]()
        for at, packing in self.kernels.items():
            file, kind = self.desc.constants[at].file, (constants[at].shape, repr(packing))
            # Another size often gives the same layout, and one kernel shows it for all that are like it.
            if (packed := self.shared.by_layout.get((file, layouts.get(kind, b"")))) is None:
                rows, *rest = eval(packing.input_shape, {"S": solo, "math": math, "torch": torch})
                packed = packing.apply(constants[at], [stack * rows, *rest])
                layouts[kind] = plan_files.layout_of(packed)
            constants[at] = self.shared.by_layout.setdefault((file, layouts[kind]), packed)
        if len(self.packed) >= MAX_PACKED_SIGNATURES:
            self.packed = {}
        self.packed[key] = constants
        self.constants = list({id(each): each for each in self.constants + constants}.values())
        return constants

    def admits(self, shapes: Shapes, stack: int) -> bool:
        """Compiled code checks nothing itself, so this is all that keeps it right."""
        if (stack > 1) != self.order.batched or list(map(len, shapes)) != list(map(len, self.order.shapes)):
            return False
        sizes = {f"t{at}": size for at, size in enumerate([stack, *(size for shape in shapes for size in shape)])}
        try:
            return bool(eval(self.guards, {"L": sizes, "math": math, "torch": torch}))
        except (ArithmeticError, NameError):
            return False
