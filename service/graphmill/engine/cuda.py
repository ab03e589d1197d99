"""What a GPU needs beyond a CPU: pinned copies, true float32, and CUDA graphs."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

log = logging.getLogger(__name__)

RUNS_BEFORE_CAPTURE = 3  # they also let cuDNN and cuBLAS allocate, which they may not do under capture
MAX_GRAPHS = 64
MAX_COUNTED_SHAPES = 4096


def use_true_float32() -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    return tensor.pin_memory().to(device, non_blocking=True)


def download(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Waits once for all of them."""
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]  # torch pins the target of such a copy
    torch.cuda.current_stream(device).synchronize()
    return copies


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Sequence[Tensor]


class GraphRunner:
    """Runs a plan from host tensors to host tensors, as one CUDA graph for shapes that recur. Calls take turns."""

    def __init__(self, function: Callable[[Sequence[Tensor]], Sequence[Tensor]], device: torch.device) -> None:
        self.function, self.device = function, device
        self.graphs: dict[object, _Captured] = {}
        self.runs: Counter[object] = Counter()
        self.can_capture = True
        self.turn = threading.Lock()
        # Outputs are copied out before the next replay, so the graphs can share their memory.
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        shapes = tuple(tensor.shape for tensor in inputs)
        with self.turn, torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            if captured := self.graphs.get(shapes):
                for buffer, tensor in zip(captured.inputs, inputs, strict=True):
                    buffer.copy_(tensor.pin_memory(), non_blocking=True)
                captured.graph.replay()
                return download(captured.outputs, self.device)
            placed = [upload(tensor, self.device) for tensor in inputs]
            outputs = download(self.function(placed), self.device)
            if len(self.runs) >= MAX_COUNTED_SHAPES:
                self.runs.clear()
            self.runs[shapes] += 1
            if self.can_capture and self.runs[shapes] >= RUNS_BEFORE_CAPTURE and len(self.graphs) < MAX_GRAPHS:
                self.capture(shapes, placed)
            return outputs

    def capture(self, shapes: object, inputs: list[Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            # Other models go on running in other threads.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                outputs = self.function(inputs)
        except RuntimeError as error:
            self.can_capture = False
            log.info("a plan runs without CUDA graphs: %s", error)
        else:
            self.graphs[shapes] = _Captured(graph, inputs, outputs)
