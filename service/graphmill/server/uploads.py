"""An upload's files, written to scratch space as they arrive."""

import asyncio
import contextlib
import re
import shutil
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, Self

from graphmill.program.errors import InvalidModel, InvalidRequest, TooLarge
from graphmill.runtime.catalog import ModelOptions, Served
from graphmill.runtime.client import Runtime

MODEL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
MOST_FILES = 10_000
LONGEST_FILE_NAME = 1024
UNNAMED_FILE = "model"


class Upload:
    """A context manager that removes the files on the way out.

    `begin_file` and `write` block, so they are called through `in_thread`. Each upload has one thread, which keeps
    the removal after the last write even when the request is cancelled.
    """

    def __init__(self, runtime: Runtime, name: str) -> None:
        if not MODEL_NAME.fullmatch(name):
            raise InvalidRequest(
                f"model name {name!r}: expected at most 128 letters, digits, '_', '.' or '-', "
                "not starting with '.' or '-'"
            )
        self.options = ModelOptions()
        self._runtime = runtime
        self._name = name
        self._folder = runtime.scratch / uuid.uuid4().hex
        self._files: dict[str, Path] = {}
        self._current: BinaryIO | None = None
        self._size = 0
        self._thread = ThreadPoolExecutor(1, "upload")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        removal = self._thread.submit(self._remove)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(removal))

    async def in_thread[*Arguments](self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def check_size(self, size: int) -> None:
        if size > (limit := self._runtime.settings.max_upload_bytes):
            raise TooLarge(f"the upload is larger than the limit of {limit} bytes (max_upload_bytes)")

    def begin_file(self, name: str) -> None:
        if name in self._files:
            raise InvalidModel(f"the upload has two files named {name!r}")
        if len(self._files) >= MOST_FILES or len(name) > LONGEST_FILE_NAME:
            raise TooLarge(f"an upload has at most {MOST_FILES} files, with names of {LONGEST_FILE_NAME} characters")
        self._close()
        self._folder.mkdir(exist_ok=True)
        self._files[name] = self._folder / str(len(self._files))
        self._current = self._files[name].open("xb")

    def write(self, data: bytes | memoryview) -> None:
        self._size += len(data)
        self.check_size(self._size)
        if self._current is None:
            self.begin_file(UNNAMED_FILE)
        assert self._current is not None
        self._current.write(data)

    async def finish(self) -> Served:
        if not self._size:
            raise InvalidModel("the upload is empty")
        await self.in_thread(self._close)
        return await self._runtime.add_model(self._name, self._files, self.options)

    def _close(self) -> None:
        current, self._current = self._current, None
        if current:
            current.close()

    def _remove(self) -> None:
        with contextlib.suppress(OSError):  # a full disk must not hide why the upload ended
            self._close()
        shutil.rmtree(self._folder, ignore_errors=True)
