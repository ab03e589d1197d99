"""Decodes image files, which come from requests: only the standard's formats, and only up to a size."""

import io
import re
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.registry import onnx

MAX_PIXELS = 1 << 26
# A scan of ten bytes can take a pass over the whole image. Encoders write about ten of them.
MAX_JPEG_SCANS = 500
# Any marker but a restart. Other bytes of 255 are followed by a zero, or are filling.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
# Pillow reads others too, one of them by starting a program.
_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_TIFF_TILE_WIDTH, _TIFF_TILE_LENGTH = 322, 323


@onnx.op("ImageDecoder", since=20)
def image_decoder(encoded_stream: Tensor, *, pixel_format: Literal["RGB", "BGR", "Grayscale"] = "RGB") -> Tensor:
    """The image as [height, width, channels]. One that cannot be decoded has no rows and no columns."""
    is_bytes = encoded_stream.dtype == torch.uint8 and encoded_stream.ndim == 1
    expect(is_bytes, "a vector of uint8", (encoded_stream.dtype, encoded_stream.shape), encoded_stream)
    mode = "L" if pixel_format == "Grayscale" else "RGB"
    pixels = _decoded(encoded_stream.numpy(force=True).tobytes(), mode) if encoded_stream.any() else None
    if pixels is None:
        return encoded_stream.new_empty(0, 0, len(mode))
    image = torch.from_numpy(np.atleast_3d(pixels)).to(encoded_stream.device)
    return image.flip(2) if pixel_format == "BGR" else image


def _decoded(content: bytes, mode: str) -> NDArray[np.uint8] | None:
    from PIL import Image  # few models need it

    expected = f"an image of at most {MAX_PIXELS} pixels"
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            tags = getattr(image, "tag_v2", {})
            for width, height in (image.size, (tags.get(_TIFF_TILE_WIDTH, 0), tags.get(_TIFF_TILE_LENGTH, 0))):
                expect(int(width) * int(height) <= MAX_PIXELS, expected, f"{width} by {height}")
            if image.format in ("JPEG", "MPO"):
                scans = _count_scans(content)
                expect(scans <= MAX_JPEG_SCANS, f"an image of at most {MAX_JPEG_SCANS} scans", scans)
            # Pillow keeps the high byte of 16-bit colours, but would clip 16-bit greys.
            is_deep = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
            shallow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_deep else image
            return np.array(shallow.convert(mode))
    except Image.DecompressionBombError as error:
        raise Mismatch(expected, "a larger one") from error
    except (Mismatch, MemoryError):
        raise
    except Exception:  # each decoder has errors of its own
        return None


def _count_scans(jpeg: bytes) -> int:
    """Those of the main image: a thumbnail lies within a segment, and a motion photo's video after the end."""
    scans = at = 0
    while marker := _JPEG_MARKER.search(jpeg, at):
        at = marker.end()
        if marker[0] != _END_OF_IMAGE:
            scans += marker[0] == _START_OF_SCAN
            at += int.from_bytes(jpeg[at : at + 2])
        elif scans:  # an earlier end is that of a stream of tables, after which decoding goes on
            break
    return scans
