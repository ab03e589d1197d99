"""An HTTP body as an upload: a multipart form, or else one file."""

from collections.abc import Callable

import msgspec
from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from graphmill.program.errors import InvalidRequest, TooLarge
from graphmill.runtime.catalog import ModelOptions
from graphmill.server.rest.bodies import stated_length
from graphmill.server.rest.compression import body_coding
from graphmill.server.uploads import UNNAMED_FILE, Upload
from graphmill_client.wire.json_data import JSON_FAULTS

BATCH_BYTES = 1 << 20
MOST_OPTIONS_BYTES = 1 << 20


async def receive_upload(request: Request, upload: Upload) -> None:
    if body_coding(request.headers.get("content-encoding", "")):
        raise InvalidRequest("Content-Encoding is not supported for an upload: send a compressed archive instead")
    upload.check_size(stated_length(request))
    kind, details = parse_options_header(request.headers.get("content-type"))
    # curl sends no boundary when the header is given by hand along with a bare file.
    if kind.lower() != b"multipart/form-data" or b"boundary" not in details:
        await _pump(request, upload, upload.write)
        return
    try:
        form = _Form(upload, details[b"boundary"])
        await _pump(request, upload, form.parser.write)
    except FormParserError as fault:
        raise InvalidRequest(f"cannot read the multipart body: {fault}") from None
    if not form.ended:
        raise InvalidRequest("the multipart body ends before its last boundary")
    if form.options:
        upload.options = read_options(bytes(form.options))


def read_options(text: str | bytes) -> ModelOptions:
    try:
        return msgspec.json.decode(text, type=ModelOptions)
    except JSON_FAULTS as fault:
        raise InvalidRequest(f"options: {fault}") from None


async def _pump(request: Request, upload: Upload, write: Callable[[bytes], object]) -> None:
    chunks: list[bytes] = []
    size = flushed = 0
    async for chunk in request.stream():
        chunks.append(chunk)
        upload.check_size(size := size + len(chunk))
        if size - flushed >= BATCH_BYTES:
            await upload.in_thread(write, b"".join(chunks))
            chunks, flushed = [], size
    await upload.in_thread(write, b"".join(chunks))


class _Form:
    """The parser's callbacks, which run in the upload's thread."""

    def __init__(self, upload: Upload, boundary: bytes) -> None:
        self.options = bytearray()
        self.ended = False
        self._upload = upload
        self._header, self._value = bytearray(), bytearray()
        self._disposition = b""
        self._in_options = False
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_data,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header, self._value = bytearray(), bytearray()

    def _begin_part(self) -> None:
        _, details = parse_options_header(self._disposition)
        field, file_name = (details.get(key, b"").decode(errors="replace") for key in (b"name", b"filename"))
        self._disposition, self._in_options = b"", field == "options"
        if self._in_options:
            return
        if not file_name and field != "files":
            raise InvalidRequest(f"expected the form fields 'files' and 'options', got {field!r}")
        self._upload.begin_file(file_name or UNNAMED_FILE)

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if not self._in_options:
            self._upload.write(memoryview(data)[start:end])
            return
        self.options += data[start:end]
        if len(self.options) > MOST_OPTIONS_BYTES:
            raise TooLarge(f"options: longer than the limit of {MOST_OPTIONS_BYTES} bytes")

    def _end(self) -> None:
        self.ended = True
