"""Requests that carry a model's state from each to the next."""

import contextlib
import secrets
from collections.abc import Mapping
from typing import Any, Unpack

from graphmill_client.calls import Calls, InferOptions, inference_of
from graphmill_client.errors import ClientError, InvalidModel, InvalidRequest, NotFound, Overloaded
from graphmill_client.transports.base import Inference, Subject
from graphmill_client.values import Outputs

END_SECONDS = 2.0


class Steps:
    """One step at a time. It stays with the version that answered its first."""

    def __init__(self, calls: Calls, subject: Subject) -> None:
        self.id = secrets.token_hex(16)
        self._calls, self._subject = calls, subject
        self._is_open = False
        self._is_in_doubt = False  # a step may have opened it
        self._obstacle = ""  # why no step may be sent now

    async def infer(self, inputs: Mapping[str, Any], *, last: bool = False, **options: Unpack[InferOptions]) -> Outputs:
        """A step is never sent twice. One that is invalid or meets a full queue leaves the state as it was."""
        if self._obstacle:
            raise ClientError(f"the sequence cannot go on: {self._obstacle}")
        inference = inference_of(self._subject, inputs, options)
        inference.parameters.update(sequence_id=self.id, sequence_start=not self._is_open, sequence_end=last)
        self._is_in_doubt, self._obstacle = True, "an earlier step has had no result, so its state is unknown"
        try:
            outputs = await self._calls._infer(inference, options.get("timeout"))
        except (InvalidModel, InvalidRequest, NotFound, Overloaded):
            self._is_in_doubt, self._obstacle = False, ""
            raise
        self._is_open, self._is_in_doubt, self._obstacle = not last, False, "it has ended" if last else ""
        if self._subject.program is None:
            self._subject = self._subject._replace(version=outputs.version)
        return outputs

    async def close(self) -> None:
        """Frees its state on the server. Should that fail, the server's idle limit does."""
        may_be_open = self._is_open or self._is_in_doubt
        self._is_open, self._is_in_doubt, self._obstacle = False, False, "it has ended"
        if may_be_open:
            ending = Inference(self._subject, [], (), {"sequence_id": self.id, "sequence_end": True})
            with contextlib.suppress(ClientError):
                await self._calls._infer(ending, END_SECONDS)
