"""What a monitored request learns of its run. In a reply, each finding is a parameter that holds JSON."""

from collections.abc import Mapping
from typing import Any

import msgspec


class OpTiming(msgspec.Struct, frozen=True):
    block: int
    op: str  # as errors name it
    calls: int
    seconds: float  # over all calls, less what the ops in its blocks took


class FirstNan(msgspec.Struct, frozen=True):
    block: int
    op: str
    variable: str
    source: str = ""  # if no op made a NaN from numbers: the input or parameter that this op got its NaN from


class Findings(msgspec.Struct, frozen=True, omit_defaults=True):
    timings: tuple[OpTiming, ...] = ()  # in the order in which the ops first began
    first_nan: FirstNan | None = None


NO_FINDINGS = Findings()


def as_parameters(findings: Findings) -> dict[str, str]:
    fields = msgspec.structs.asdict(findings)
    return {name: msgspec.json.encode(value).decode() for name, value in fields.items() if value}


def read_findings(parameters: Mapping[str, Any] | None) -> Findings:
    if not parameters:
        return NO_FINDINGS
    names = parameters.keys() & Findings.__struct_fields__
    return msgspec.convert({name: msgspec.json.decode(parameters[name]) for name in names}, Findings)
