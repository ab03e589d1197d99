"""The entries of a .pt2 file. torch stores them uncompressed, so they are used where they lie."""

import re
import struct
import zipfile
import zlib
from pathlib import Path

import msgspec

from graphmill.formats.archives import MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO, PIECE_BYTES
from graphmill.formats.recognizing import PT2_MARK
from graphmill.formats.upload import MAX_FILES, content_of
from graphmill.program.errors import InvalidModel, TooLarge

MAX_JSON_BYTES = 256 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its mark, and the lengths of the name and the extra field after it


class Archive:
    def __init__(self, name: str, path: Path) -> None:
        self.name, self._content = name, content_of(path)
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
        if len(entries) > MAX_FILES:
            raise TooLarge(f"{name!r} holds more than {MAX_FILES} entries")
        root = next(found[1] or "" for each in entries if (found := re.fullmatch(PT2_MARK, each.filename)))
        self.entries = {each.filename.removeprefix(root): each for each in entries if each.filename.startswith(root)}
        # Entries may overlap, so even stored ones count.
        self._bytes_left = MAX_UNPACKED_BYTES + MAX_UNPACKED_RATIO * len(self._content)

    def size(self, name: str) -> int:
        if name not in self.entries:
            raise InvalidModel(f"{self.name!r} lacks its entry {name!r}")
        return self.entries[name].file_size

    def read(self, name: str) -> memoryview:
        self._bytes_left -= self.size(name)
        if self._bytes_left < 0:
            raise TooLarge(f"{self.name!r} unpacks to far more than its size: send it as torch saved it")
        entry = self.entries[name]
        try:
            content = self._unpacked(entry)
            # torch can be told to leave checksums out, and then writes zero.
            if len(content) != entry.file_size or entry.CRC not in (0, zlib.crc32(content)):
                raise ValueError("its size or checksum is wrong")
        except (ValueError, struct.error, zlib.error, OverflowError) as error:
            raise InvalidModel(f"the entry {name!r} of {self.name!r} is damaged: {error}") from error
        return content

    def decode[T](self, name: str, kind: type[T]) -> T:
        """A JSON entry. Infinities and NaN are strings in it, which is why conversion is not strict."""
        if self.size(name) > MAX_JSON_BYTES:
            raise TooLarge(f"the entry {name!r} of {self.name!r} is larger than {MAX_JSON_BYTES} bytes")
        try:
            return msgspec.json.decode(self.read(name), type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InvalidModel(f"the entry {name!r} of {self.name!r} is not as torch writes it: {error}") from error

    def _unpacked(self, entry: zipfile.ZipInfo) -> memoryview:
        mark, *lengths = _LOCAL_HEADER.unpack_from(self._content, entry.header_offset)
        if mark != b"PK\x03\x04" or entry.header_offset < 0:
            raise ValueError("it has no header")
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is encrypted, or compressed by a method other than deflate")
        start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        stored = self._content[start : start + entry.compress_size]
        if entry.compress_type == zipfile.ZIP_STORED:
            return stored
        inflater, content = zlib.decompressobj(-zlib.MAX_WBITS), bytearray()
        for at in range(0, len(stored), PIECE_BYTES):
            if len(content) <= entry.file_size:
                content += inflater.decompress(stored[at : at + PIECE_BYTES], entry.file_size + 1 - len(content))
        return memoryview(content)
