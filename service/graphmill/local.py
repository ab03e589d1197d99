"""Runs a model in this process, with no server. It climbs the same tiers."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import torch

from graphmill.engine.executor import Executor
from graphmill.engine.monitoring import WatchedRoute, watched
from graphmill.engine.prepared import Callees, check_written, save_prepared
from graphmill.engine.python_values import copied, ordered_values, placed
from graphmill.formats import files_at, read_upload
from graphmill.hardware import cpu_quota
from graphmill.ops.values import from_numpy
from graphmill.program.descs import Program
from graphmill.program.errors import GraphmillError, InvalidRequest
from graphmill.program.json_form import program_from_json
from graphmill.program.references import Reference, references_in
from graphmill.program.reports import ExecutorReport
from graphmill.program.watching import Watch, unpacked, watch_of, with_parts
from graphmill_client.values import Outputs, flattened, tensors_of
from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.findings import NO_FINDINGS
from graphmill_client.wire.tensors import RawTensor, WireError, from_array, to_array

_BUILD = """
import os, pathlib, sys
from graphmill.engine.building import NICENESS, build_plan
os.nice(NICENESS)
build_plan(pathlib.Path(sys.argv[1]))
"""


class RunOptions(TypedDict, total=False):
    outputs: Sequence[str]  # by default all. Any variable of the model may be named
    timings: bool  # time each op
    find_nan: bool  # find the first op that makes a NaN


class LocalModel:
    """Any thread may run it. Its plans last until it is closed or collected."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], device: str, threads: int, models: "Models") -> None:
        folder = self._folder = Path(tempfile.mkdtemp(prefix="graphmill-"))
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        weakref.finalize(self, self._cleanup.close)
        with tempfile.TemporaryDirectory() as scratch:
            model = read_upload(files_at(paths), Path(scratch))
            callees = _callees(model.program, models)
            self.format, self.signature = model.format, save_prepared(model, folder, callees, in_process=True)
        self._executor = Executor(folder, device, threads, _build_in_a_process)
        self._cleanup.callback(self._executor.close)
        self._travels = all(spec.datatype in BY_PROTOCOL for spec in self.signature.inputs + self.signature.outputs)

    def run(self, inputs: Mapping[str, Any], **options: Unpack[RunOptions]) -> Outputs:
        """The outputs in the model's order, or those named. Any state has its saved value.

        A tensor is an array, a sequence is a list, and an absent value is None. Strings come back as `bytes`.
        """
        return self._step(inputs, self._executor.state.first, **options)[0]

    def sequence(self) -> Callable[..., Outputs]:
        """A function like `run` that carries the model's state from each call to the next, for one thread at a time."""
        state = self._executor.state.first

        def step(inputs: Mapping[str, Any], **options: Unpack[RunOptions]) -> Outputs:
            nonlocal state
            outputs, state = self._step(inputs, state, **options)
            return outputs

        return step

    def _step(
        self,
        inputs: Mapping[str, Any],
        state: list[RawTensor],
        *,
        outputs: Sequence[str] = (),
        timings: bool = False,
        find_nan: bool = False,
    ) -> tuple[Outputs, list[RawTensor]]:
        wanted = [outputs] if isinstance(outputs, str) else outputs
        watch = watch_of(self.signature, wanted, timings, find_nan) if wanted or timings or find_nan else None
        try:
            results, state = (self._send if self._travels else self._interpret)(inputs, state, watch)
        except WireError as error:
            raise InvalidRequest(str(error)) from error
        if wanted and not watch:
            results = Outputs({name: results[name] for name in with_parts(wanted, results)})
        return results, state

    def _send(
        self, inputs: Mapping[str, Any], state: list[RawTensor], watch: Watch | None
    ) -> tuple[Outputs, list[RawTensor]]:
        executor, tensors = self._executor, self.signature.order_inputs(tensors_of(inputs)) + state
        [answer] = (WatchedRoute(executor, watch) if watch else executor.route(tensors)).run([tensors])
        if isinstance(answer, GraphmillError):
            raise answer
        outputs, state = executor.state.split(answer)
        findings = unpacked(outputs.pop()) if watch else NO_FINDINGS
        return Outputs.of(outputs, findings), state

    def _interpret(
        self, inputs: Mapping[str, Any], state: list[RawTensor], watch: Watch | None
    ) -> tuple[Outputs, list[RawTensor]]:
        """Plans take only what the protocol carries."""
        executor, names = self._executor, [spec.name for spec in self.signature.outputs]
        values = ordered_values(self.signature.inputs, flattened(inputs))
        values = placed([*values, *(from_numpy(to_array(each)) for each in state)], executor.interpreter.device)
        executor.interpreted_runs += 1
        if watch:
            results, findings, following = watched(executor, values, watch)
        else:
            values, findings = executor.interpreter.run(values), NO_FINDINGS
            results, following = dict(zip(names, values, strict=False)), values[len(names) :]
        outputs = Outputs({name: copied(value) for name, value in results.items()})
        outputs.findings = findings
        return outputs, executor.state.split([from_array("", copied(each)) for each in following])[1]

    def executors(self) -> ExecutorReport:
        return self._executor.report()

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


# What `model` ops call: by name, or for an op that names a version, by name and version.
type Models = Mapping[Any, LocalModel]


def load(*paths: str | os.PathLike[str], device: str = "cpu", models: Models | None = None) -> LocalModel:
    """Opens a model from its files, its folder or an archive. Raises `InvalidModel`."""
    threads = min(torch.get_num_threads(), cpu_quota())
    torch.set_num_threads(threads)
    return LocalModel(paths, device, threads, models or {})


def check(program: bytes | str | Mapping[str, Any], *, models: Models | None = None) -> dict[str, Any]:
    """What `POST /v1/check` answers for a JSON program. Raises `InvalidModel`, whose `faults` list them all."""
    text = json.dumps(dict(program)) if isinstance(program, Mapping) else program
    written = program_from_json(text.encode() if isinstance(text, str) else text)
    return check_written(written, _callees(written, models or {}))


def _callees(program: Program, models: Models) -> Callees:
    def folder_of(reference: Reference) -> Path | str:
        key = reference.model if reference.version is None else (reference.model, reference.version)
        if (model := models.get(key)) is None:
            return f"model {str(reference)!r} needs a server that stores it, or models={{{key!r}: graphmill.load(...)}}"
        return model._folder if model._folder.exists() else f"model {str(reference)!r} has been closed"

    return {reference: folder_of(reference) for reference in references_in(program)}


def _build_in_a_process(plan_folder: Path) -> Future[None]:
    process = subprocess.Popen([sys.executable, "-P", "-c", _BUILD, plan_folder], process_group=0)
    ended: Future[None] = Future()

    def wait() -> None:
        status = process.wait()
        with contextlib.suppress(InvalidStateError):
            if status:
                ended.set_exception(RuntimeError(f"its builder ended with status {status}"))
            else:
                ended.set_result(None)

    def stop(_: object) -> None:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    ended.add_done_callback(stop)
    threading.Thread(target=wait, daemon=True).start()
    return ended
