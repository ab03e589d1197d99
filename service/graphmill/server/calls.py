"""One inference request, from its arrival to its answer. It runs on callbacks, since a task would double its cost."""

import asyncio
import math
from collections.abc import Callable
from time import monotonic
from typing import Any, ClassVar, cast

from graphmill.program.errors import GraphmillError
from graphmill.program.watching import unpacked
from graphmill.runtime.catalog import Served
from graphmill.runtime.client import Runtime
from graphmill.runtime.tally import Series
from graphmill.runtime.traffic import Step
from graphmill.server.classification import classify
from graphmill.server.errors import as_public
from graphmill.server.fitting import Fit, Layout, Monitoring, Wanted, fit
from graphmill.server.lookup import find
from graphmill.server.parameters import Parameters, allowed_seconds, monitoring, sequence_step
from graphmill_client.wire.findings import as_parameters
from graphmill_client.wire.tensors import RawTensor

# Converting more than this, element by element, would hold up the loop for a millisecond or more.
SLOW_BYTES = 1 << 17


class Call[Reply]:
    """A transport fills in the decoding and encoding, which go to a thread when they are slow.

    `done` is called once, on the loop, with the reply or the error.
    """

    protocol: ClassVar[str]
    model: Served | None = None
    seconds = math.inf  # the time allowed, which `decode` may lower
    step: Step | None = None  # set by `decode`
    monitoring: Monitoring = (False, False)  # set by `decode`
    fit: Fit  # set by `decode`
    findings: dict[str, str] | None = None  # the reply's parameters

    def __init__(self, runtime: Runtime, done: Callable[[Reply | GraphmillError], None]) -> None:
        self.runtime = runtime
        self.done = done
        self.started = monotonic()

    def decodes_slowly(self, model: Served) -> bool:
        raise NotImplementedError

    def decode(self, model: Served) -> list[RawTensor]:
        """The inputs, in the request's order."""
        raise NotImplementedError

    def encodes_slowly(self) -> bool:
        """Whether large outputs need more than copying."""
        return False

    def encode(self, model: Served, outputs: list[RawTensor]) -> Reply:
        raise NotImplementedError

    def read_parameters(self, parameters: Parameters, *, lacks_inputs: bool) -> None:
        self.seconds, self.monitoring = min(self.seconds, allowed_seconds(parameters)), monitoring(parameters)
        self.step = sequence_step(parameters, is_empty=lacks_inputs)

    def fit_to(self, model: Served, layout: Layout, wanted: Wanted) -> None:
        if self.step and self.step.is_empty:
            self.fit = Fit(model.signature, None, None, {})
        else:
            self.fit = fit(model.signature, layout, wanted, self.monitoring)

    def start_named(self, name: str, version: str) -> None:
        try:
            model = find(self.runtime, name, version)
        except GraphmillError as error:
            self._fail(error)
        else:
            self.start(model)

    def start(self, model: Served) -> None:
        self.model = model
        try:
            if self.decodes_slowly(model):
                self._in_thread(self._submit, self.decode, model)
            else:
                self._submit(self.decode(model))
        except Exception as error:
            self._fail(error)

    def _submit(self, inputs: list[RawTensor]) -> None:
        assert self.model is not None
        if (order := self.fit.order) is not None:
            inputs = [inputs[position] for position in order]
        deadline = self.started + self.seconds
        self.runtime.submit(self.model, inputs, self.fit.outputs, deadline, self.step, self._answer, self.fit.watch)

    def _answer(self, outputs: list[RawTensor] | GraphmillError) -> None:
        if isinstance(outputs, GraphmillError):
            self._fail(outputs)
            return
        if self.fit.watch:
            self.findings = as_parameters(unpacked(outputs.pop())) or None
        size = 0
        for output in outputs:
            size += len(output.data)
        if size > SLOW_BYTES and (self.fit.classes or self.encodes_slowly()):
            self._in_thread(self._finish, self._reply, outputs)
            return
        try:
            reply = self._reply(outputs)
        except Exception as error:
            self._fail(error)
        else:
            self._finish(reply)

    def _reply(self, outputs: list[RawTensor]) -> Reply:
        assert self.model is not None
        if classes := self.fit.classes:
            names = {spec.name: spec.classes for spec in self.model.signature.outputs}
            outputs = [
                classify(each, classes[each.name], names.get(each.name, ())) if each.name in classes else each
                for each in outputs
            ]
        return self.encode(self.model, outputs)

    def _fail(self, error: BaseException) -> None:
        public = as_public(error)
        self._finish(public, type(public).__name__)

    def _finish(self, reply: Reply | GraphmillError, outcome: str = "ok") -> None:
        # A name that is not served must not become a series.
        name, version = (self.model.name, self.model.version) if self.model else ("", 0)
        key = ("request", name, version, f"{self.protocol} {outcome}")
        tally = self.runtime.tally
        # A plain tuple finds the equal Series, and is cheaper to make.
        (tally.get(cast("Series", key)) or tally[Series(*key)]).observe(monotonic() - self.started)
        self.done(reply)

    def _in_thread[T](self, then: Callable[[T], None], work: Callable[[Any], T], argument: Any) -> None:
        def resume(future: asyncio.Future[T]) -> None:
            try:
                then(future.result())
            except Exception as error:
                self._fail(error)

        asyncio.get_running_loop().run_in_executor(None, work, argument).add_done_callback(resume)


def takes_strings(model: Served) -> bool:
    return any(spec.datatype == "BYTES" for spec in model.signature.inputs)


class Answer[Reply](asyncio.Future[Reply]):
    """For callers that do have a task: `settle` is a call's `done`."""

    def settle(self, reply: Reply | GraphmillError) -> None:
        if self.cancelled():
            return
        if isinstance(reply, GraphmillError):
            self.set_exception(reply)
        else:
            self.set_result(reply)

    def drop(self) -> None:
        """Nobody will await it, so an error in it is not worth asyncio's warning."""
        if not self.cancel() and not self.cancelled():
            self.exception()
