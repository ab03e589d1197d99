"""The process that forks one builder per task. It only imports, since a fork hangs after a threaded op or CUDA call."""

import contextlib
import gc
import importlib
import os
import resource
import select
import signal
import socket
import sys
import traceback
from pathlib import Path

import msgspec
import psutil
import torch

from graphmill.engine.building import NICENESS, build_plan, preload
from graphmill.engine.prepared import check_written, save_prepared
from graphmill.formats import read_upload
from graphmill.ops.registry import registry
from graphmill.program.descs import Model, Program
from graphmill.program.errors import GraphmillError, InvalidModel, TooLarge, as_shortage
from graphmill.program.references import Reference, references_in
from graphmill.runtime.child import attach, load_ops, tie
from graphmill.runtime.frames import read_frame, write_frame
from graphmill.runtime.messages import BuilderSetup, BuildPlan, InferTypes, Prepared, ReadProgram, ReadUpload, Started
from graphmill.runtime.rpc import Ask, Failure, Reply

type Task = ReadUpload | ReadProgram | InferTypes | BuildPlan

TASKS: dict[str, type[Task]] = {kind.__name__: kind for kind in (ReadUpload, ReadProgram, InferTypes, BuildPlan)}


def _perform(task: Task) -> Prepared | list[Reference] | bytes | None:
    if isinstance(task, BuildPlan):
        os.nice(NICENESS)
        build_plan(Path(task.folder))
        return None
    torch.set_num_threads(1)
    callees = {binding.reference: binding.absence or Path(folder) for binding, folder in task.callees}
    try:
        if isinstance(task, InferTypes):
            return msgspec.json.encode(check_written(msgspec.msgpack.decode(task.program, type=Program), callees))
        if isinstance(task, ReadUpload):
            model = read_upload({name: Path(path) for name, path in task.files.items()}, Path(task.scratch))
            if not callees and (references := references_in(model.program)):
                return references
        else:
            model = Model("program", msgspec.msgpack.decode(task.program, type=Program), {})
        return Prepared(model.format, save_prepared(model, Path(task.folder), callees))
    except MemoryError as error:
        raise TooLarge("reading the model needs more memory than --max-builder-bytes allows") from error
    except Exception as error:
        if isinstance(error, GraphmillError | OSError) or as_shortage(error):
            raise
        traceback.print_exc()
        raise InvalidModel(f"the model cannot be read: {type(error).__name__}: {error}") from error


def _confine(lifeline_fd: int, max_bytes: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, 0)
    tie(lifeline_fd, os.getpid())
    if select.select([lifeline_fd], [], [], 0)[0]:
        os._exit(0)  # it was cut before it was tied
    # Not the address space, of which CUDA reserves terabytes.
    limit = psutil.Process().memory_info().data + max_bytes
    with contextlib.suppress(ValueError):  # the limit that we were started under is lower
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    with contextlib.suppress(OSError):  # some sandboxes have no such file
        Path("/proc/self/oom_score_adj").write_text("1000")


def _be_builder(connection: socket.socket, lifeline_fd: int, max_bytes: int) -> None:
    connection.set_inheritable(False)
    connection.setblocking(True)
    _confine(lifeline_fd, max_bytes)
    connection.sendall(b"!")
    ask = msgspec.msgpack.decode(read_frame(connection), type=Ask)
    try:
        reply = Reply.of(ask.id, _perform(msgspec.msgpack.decode(ask.call, type=TASKS[ask.kind])))
    except Exception as error:
        reply = Reply.of(ask.id, None, Failure.of(error))
    sys.stdout.flush()
    write_frame(connection, msgspec.msgpack.encode(reply))


def main() -> None:
    setup, control = attach("builder", BuilderSetup)
    load_ops(registry)
    importlib.import_module("graphmill.engine.inference.checking")  # once, and not in each fork
    preload()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    write_frame(control, msgspec.msgpack.encode(Ask.of(0, Started())))
    orders = socket.socket(fileno=setup.orders_fd)
    while True:
        _, fds, _, _ = socket.recv_fds(orders, 1, 2)
        if not fds:
            return
        if os.fork() == 0:
            try:
                control.close()
                orders.close()
                _be_builder(socket.socket(fileno=fds[0]), fds[1], setup.max_bytes)
            except (EOFError, ConnectionError):
                pass  # the task was cancelled
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        for fd in fds:
            os.close(fd)


if __name__ == "__main__":
    main()
