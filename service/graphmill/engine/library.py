"""Calls a compiled plan through AOTInductor's C interface.

torch's own runner holds the GIL for the whole run, which would stall every other model in the worker. ctypes does not.
"""

import ctypes
import threading
import weakref
from collections.abc import Sequence
from ctypes import c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_capsule_of = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


class Library:
    """Any thread may call it; calls take turns."""

    def __init__(self, path: Path, device: torch.device, inputs: int, outputs: int) -> None:
        library = ctypes.CDLL(path)
        self.device, self.container, self.turn = device, c_void_p(), threading.Lock()
        self.inputs, self.outputs = (c_void_p * inputs)(), (c_void_p * outputs)()
        self.run = library.AOTInductorModelContainerRunSingleThreaded
        self.run.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p, c_void_p]
        create = library.AOTInductorModelContainerCreateWithDevice
        if create(ctypes.byref(self.container), c_size_t(1), str(device).encode(), None):
            raise RuntimeError("the compiled plan could not be loaded")
        weakref.finalize(self, library.AOTInductorModelContainerDelete, self.container).atexit = False

    def __call__(self, *tensors: Tensor) -> Sequence[Tensor]:
        stream = torch.cuda.current_stream(self.device).cuda_stream if self.device.type == "cuda" else None
        inputs, outputs = self.inputs, self.outputs
        with self.turn:
            # The library takes over the handles of its inputs, and we those of its outputs.
            handles = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors))
            inputs[:] = [_pointer_in(handle, None) for handle in handles]
            if self.run(self.container, inputs, len(inputs), outputs, len(outputs), stream, None):
                raise RuntimeError("the compiled plan failed")
            results: list[Any] = [_capsule_of(pointer, None, None) for pointer in outputs]
        return torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs(results)
