"""What an operator can set. Each field is a flag of `graphmill serve` and a `GRAPHMILL_*` variable."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field, TypeAdapter
from pydantic_settings import BaseSettings, SettingsConfigDict

from graphmill.hardware import cpu_quota, memory_limit

GIB = 1 << 30

# A number of bytes, which may be written as "4GiB".
type Size = Annotated[int, BeforeValidator(TypeAdapter(ByteSize).validate_python), Field(ge=1)]


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "graphmill"


def _default_front_ends() -> int:
    return min(max(cpu_quota() // 2, 1), 8)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRAPHMILL_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    host: str = "127.0.0.1"
    http_port: int = Field(8000, ge=0, le=65535)
    grpc_port: int = Field(8001, ge=0, le=65535)
    data_dir: Path = Field(default_factory=_default_data_dir)
    database_url: str | None = None  # SQLite in the data directory by default
    blob_url: str | None = None  # a folder in the data directory by default
    device: str = "auto"
    front_ends: int = Field(default_factory=_default_front_ends, ge=1)

    max_request_bytes: Size = GIB
    max_upload_bytes: Size = 16 * GIB
    max_queued_requests: int = Field(4096, ge=1)
    max_queued_bytes: Size = 2 * GIB
    max_sequence_bytes: Size = 2 * GIB
    sequence_idle_seconds: float = Field(300, gt=0)
    version_idle_seconds: float = Field(300, gt=0)
    max_run_seconds: float = Field(600, gt=0)
    max_read_seconds: float = Field(300, gt=0)
    max_build_seconds: float = Field(1800, gt=0)
    max_builder_bytes: Size = Field(default_factory=lambda: memory_limit() * 3 // 4)
    stuck_seconds: float = Field(60, gt=0)
    drain_seconds: float = Field(25, ge=0)
