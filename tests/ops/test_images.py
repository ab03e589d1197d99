import io
import random
import struct
import zlib

import numpy as np
import pytest

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, check, interpret, numpy
from tests.support.damage import damaged

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), "u1")
GREY, DEEP = PIXELS[..., :1], (PIXELS[..., 0].astype(int) * 256 + 77).astype(">u2")
FORMATS = ["BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"]


def row(content, expected=None, **attrs):
    return Case("onnx.ImageDecoder", [np.frombuffer(content, "u1")], attrs, oracle=numpy(lambda _: expected))


def png(width, height, rows=b"", depth=8):
    """Grey."""
    header = struct.pack(">IIBBBBB", width, height, depth, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )


def saved(format, pixels=PIXELS, **options):
    pytest.importorskip("PIL.Image").fromarray(pixels).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


PPM = b"P6 7 5 255\n" + PIXELS.tobytes()
CASES = [
    row(PPM, PIXELS),
    row(PPM, PIXELS[..., ::-1], pixel_format="BGR"),
    row(b"P5 7 5 255\n" + GREY.tobytes(), GREY.repeat(3, 2)),
    row(b"P5 7 5 65535\n" + DEEP.tobytes(), GREY, pixel_format="Grayscale"),
    row(png(7, 5, b"".join(b"\0" + line.tobytes() for line in DEEP), 16), GREY, pixel_format="Grayscale"),
    row(PPM[:-9], PIXELS[:0, :0]),
    row(b"", GREY[:0, :0], pixel_format="Grayscale"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"JPEG"}))
def test_lossless_formats(format):
    check(row(saved(format, lossless=True), PIXELS))


def test_jpeg():
    flat = np.full((16, 16, 1), 200, "u1")
    check(row(saved("JPEG", flat[..., 0]), flat, pixel_format="Grayscale"))


@pytest.mark.parametrize("format", ["EPS", "GIF", "ICO"])
def test_other_formats_are_not_opened(format):
    check(row(saved(format, np.zeros((16, 16, 3), "u1")), PIXELS[:0, :0]))


@pytest.mark.parametrize("side", [9000, 2**30])
def test_a_small_file_cannot_ask_for_a_huge_image(side):
    with pytest.raises(InvalidRequest, match="expected an image of at most 67108864 pixels"):
        check(row(png(side, side)))


def test_a_small_file_cannot_ask_for_endless_passes():
    flat = np.full((16, 16, 1), 200, "u1")
    content = saved("JPEG", flat[..., 0], progressive=True, comment=b"\xff\xd9" + b"\xff\xda\0\2" * 600)
    last_scan = content[content.rindex(b"\xff\xda") : -2]
    check(row(content + last_scan * 600, flat, pixel_format="Grayscale"))
    for tables in (b"", b"\xff\xd8\xff\xd9"):
        with pytest.raises(InvalidRequest, match="expected an image of at most 500 scans"):
            check(row(tables + content[:-2] + last_scan * 600 + content[-2:]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rounds", [30, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("format", FORMATS)
def test_damaged_files(format, rounds, monkeypatch):
    monkeypatch.setattr("graphmill.ops.onnx.images.MAX_PIXELS", 1 << 16)
    chance, content, model = random.Random(0), saved(format), CASES[0].model()
    for _ in range(rounds):
        try:
            [image] = interpret(model, {"in0": np.frombuffer(damaged(content, chance), "u1")})
        except InvalidRequest as error:
            assert "an image of at most" in str(error)  # noqa: PT017
        else:
            assert (image.dtype, image.shape[2:]) == (np.uint8, (3,))
