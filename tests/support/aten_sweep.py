"""Calls the allowed ATen ops with odd arguments, and prints each call that crashes, hangs or shows unwritten memory.

It forks, so it is a program of its own: `python -m tests.support.aten_sweep PATTERN COMBINATIONS`.
"""

import contextlib
import ctypes
import gc
import math
import mmap
import os
import random
import re
import resource
import signal
import sys
import warnings

import msgspec
import numpy as np
import psutil
import torch

from graphmill.ops.registry import find_op
from graphmill.ops.schema import REQUIRED, Device
from tests.support.aten import as_tensors
from tests.support.aten_samples import SAMPLES

INTEGERS = [-1, 0, 1, 7, -7, 2**31 - 1, 1 - 2**31, 2**32 + 1, 2**62, -(2**63), 2**63 - 1]
FLOATS = [0.0, -1.0, 0.01, 7.0, 1e-9, 1e-300, 1e30, math.nan, math.inf]
M_PERTURB, FREED = -6, 0xA5  # glibc then fills freed memory with this byte, and new memory with its complement
UNWRITTEN = bytes([FREED] * 4), bytes([FREED ^ 0xFF] * 4)


def odd_tensors(x):
    yield from (x.flatten()[0].clone(), x[None], *x[:1]) if x.ndim else [x[None]]
    yield from (x.real.to(dtype) for dtype in (torch.bool, torch.uint8, torch.int64, torch.half, torch.double))
    for axis in range(x.ndim):
        yield from (x.narrow(axis, 0, 0).clone(), x.narrow(axis, 0, 1).clone(), torch.cat([x] * 20, axis))
    if x.is_floating_point():
        yield from (torch.full_like(x, each) for each in (math.nan, math.inf, -1e30, 1e30))
    elif x.dtype == torch.int64:
        yield from (torch.full_like(x, each) for each in (-1, 0, 2**40, -(2**63), 2**63 - 1))


def odd_lists(given, numbers):
    if not given:
        return [[each] * length for each in numbers for length in (1, 2, 3)]
    changed = [form for each in numbers for form in ([each] * len(given), [each, *given[1:]], [*given[:-1], each])]
    return [[], given[:-1], given * 2, given * 40, *changed]


def odd_values(given, slot):
    if torch.is_tensor(given):
        return list(odd_tensors(given))
    if slot.variadic:
        places = [at for at, each in enumerate(given) if each is not None]
        changed = [[*given[:at], odd, *given[at + 1 :]] for at in places for odd in odd_tensors(given[at])]
        return [[], given * 2, given[:-1], *changed]
    if slot.plain_type is None:
        return [torch.ones(shape) for shape in ((), (1,), (2,), (3,), (50,), (2, 2))]
    plain = [True, False, "", "x", "bool", "int8", "int4", "complex64", "float8_e5m2", *INTEGERS, *FLOATS]
    accepted = {}
    for each in odd_lists(list(given or ()), INTEGERS + FLOATS) if slot.is_list else plain:
        with contextlib.suppress(msgspec.ValidationError):  # the model is refused
            value = slot.canonical(each)
            accepted[repr(value)] = value
    return list(accepted.values())


def trials_of(call, combinations):
    """Each odd value alone, and some together."""
    op, given = find_op(call.op, {}), {name: as_tensors(value) for name, value in call.arguments.items()}
    if call.op == "aten.lstm.input":
        given["hx"], given["cx"] = given["hx"]
    usual = {
        name: given.get(name, None if slot.default is REQUIRED else slot.default) for name, slot in op.slots.items()
    }
    odd = {name: odd_values(usual[name], slot) for name, slot in op.slots.items() if not name.endswith("_number")}
    changes, chance = [{name: value} for name, values in odd.items() for value in values], random.Random(call.op)
    for _ in range(combinations * (len(odd) - 1)):
        changes.append(
            {name: chance.choice(odd[name]) for name in chance.sample(list(odd), min(len(odd), chance.choice([2, 3])))}
        )
    return [(op, usual, each) for each in changes]


def shows_unwritten_memory(op, arguments):
    given = [
        each for name, slot in op.slots.items() for each in (arguments[name] if slot.variadic else [arguments[name]])
    ]
    supplied = {name: torch.device("cpu") if kind is Device else 3 for kind, name in op.supplied.items()}
    try:
        results = op.function(*given, **supplied)
    except Exception:
        return False
    for each in results if isinstance(results, tuple) else [results]:
        if torch.is_tensor(each) and 0 < each.numel() < 10**6 and each.dtype != torch.int4:
            dense = each.resolve_conj().flatten().clone(memory_format=torch.contiguous_format)
            if any(mark in dense.view(torch.uint8).numpy().tobytes() for mark in UNWRITTEN):
                return True
    return False


def report(fault, trial):
    def brief(value):
        if torch.is_tensor(value):
            return f"{value.dtype}{list(value.shape)}{value.flatten()[:1].tolist()}"
        return list(map(brief, value[:6])) if isinstance(value, list) else value

    print(fault, trial[0].type, {name: brief(value) for name, value in trial[2].items()}, flush=True)


def run_from(position, trials):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (200 << 20),) * 2)
    ctypes.CDLL(None).mallopt(M_PERTURB, FREED)
    for at in range(position[0], len(trials)):
        position[0] = at
        op, usual, changes = trial = trials[at]
        signal.setitimer(signal.ITIMER_PROF, 2)
        if shows_unwritten_memory(op, usual | changes):
            report("FAULT: unwritten memory", trial)


def sweep(pattern, combinations):
    trials = [each for call in SAMPLES if re.search(pattern, call.op) for each in trials_of(call, combinations)]
    position = np.frombuffer(mmap.mmap(-1, 8), np.int64)  # shared with the child
    torch.broadcast_shapes((1,), (1,))  # imports SymPy, which is slow
    gc.freeze()
    while position[0] < len(trials):
        if not (child := os.fork()):
            run_from(position, trials)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            report(f"FAULT: status {status}", trials[position[0]])
        position[0] += 1
    print(len(trials), "calls")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    sweep(sys.argv[1], int(sys.argv[2]))
