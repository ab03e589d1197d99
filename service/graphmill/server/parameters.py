"""The protocol's parameters. Those that would change an answer are honoured or refused; others are ignored."""

import math
from collections.abc import Mapping
from typing import Any

from graphmill.program.errors import InvalidRequest
from graphmill.runtime.traffic import Step

LONGEST_SEQUENCE_ID = 256
NO_SHARED_MEMORY = "shared memory is not supported: send tensors in the request"

type Parameters = Mapping[str, Any]


def allowed_seconds(parameters: Parameters) -> float:
    return _whole_number("", parameters, "timeout") / 1e6 or math.inf


def sequence_step(parameters: Parameters, *, is_empty: bool) -> Step | None:
    start, end = flag(parameters, "sequence_start", False), flag(parameters, "sequence_end", False)
    sequence = parameters.get("sequence_id")
    if not isinstance(sequence, str):
        sequence = _whole_number("", parameters, "sequence_id")
    elif len(sequence) > LONGEST_SEQUENCE_ID:
        raise InvalidRequest(f"parameter 'sequence_id': expected at most {LONGEST_SEQUENCE_ID} characters")
    if not sequence and (start or end):
        raise InvalidRequest("parameters 'sequence_start' and 'sequence_end' need a 'sequence_id'")
    return Step(sequence, start, end, end and is_empty) if sequence else None


def monitoring(parameters: Parameters) -> tuple[bool, bool]:
    return flag(parameters, "timings", False), flag(parameters, "find_nan", False)


def check_input(name: str, parameters: Parameters) -> None:
    _refuse_shared_memory(f"input {name!r}: ", parameters)


def class_count(name: str, parameters: Parameters) -> int:
    """Reads an output's parameters. 0 asks for the tensor itself."""
    _refuse_shared_memory(owner := f"output {name!r}: ", parameters)
    return _whole_number(owner, parameters, "classification")


def flag(parameters: Parameters | None, name: str, default: bool) -> bool:
    value = parameters.get(name) if parameters else None
    if value is not None and not isinstance(value, bool):
        raise InvalidRequest(f"parameter {name!r}: expected true or false, got {value!r}")
    return default if value is None else value


def _refuse_shared_memory(owner: str, parameters: Parameters) -> None:
    for name in parameters:
        if name.startswith("shared_memory_"):
            raise InvalidRequest(f"{owner}parameter {name!r}: {NO_SHARED_MEMORY}")


def _whole_number(owner: str, parameters: Parameters, name: str) -> int:
    if (value := parameters.get(name)) is None:
        return 0
    if type(value) is not int or not 0 <= value < 2**64:
        raise InvalidRequest(f"{owner}parameter {name!r}: expected a whole number, got {value!r}")
    return value
