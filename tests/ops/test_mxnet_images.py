"""Gluon's image transforms, against MXNet's recorded answers."""

import pytest

from tests.support.mxnet_rows import Row, check, each_of, numbers, row

PIXELS = numbers(6, 8, 3, low=0, high=255)
BYTES = PIXELS.astype("u1")
SMALL = PIXELS[:2, :2]
BATCH = numbers(2, 3, 4, 3, low=0, high=255, dtype="u1")
SIZES = [(4, 3), (5, 4), (11, 9), (3, 7)]

CASES = [
    *[row("_image_to_tensor", each) for each in (BYTES, BATCH)],
    row("_image_normalize", (3, 2, 2), mean=(0.1, 0.2, 0.3), std=(0.5, 2, 4)),
    row("_image_normalize", (2, 1, 2, 2), mean=0.5, std=2),
    *[row("_image_crop", each, x=1, y=0, width=2, height=3) for each in (BYTES, BATCH)],
    *[row("_image_resize", PIXELS[..., :1] / 256, size=size, interp=how) for how in range(5) for size in SIZES],
    *[row("_image_resize", BYTES, size=size, interp=how) for how in range(5) for size in SIZES],
    row("_image_resize", BATCH, size=5),
    row("_image_resize", BYTES, size=4, keep_ratio=True),
    *[row("_cvcopyMakeBorder", BYTES[:3, :3], top=1, bot=2, left=0, right=2, type=each, value=7) for each in range(5)],
    row("_cvcopyMakeBorder", SMALL, top=1, bot=0, left=1, right=0, values=(1.5, 2, 3, 4)),
    row("_cvimresize", BYTES, w=5, h=3),
    *each_of("_image_flip_left_right _image_flip_top_bottom", BYTES),
    *[row("_image_adjust_lighting", each, alpha=(1, -0.5, 2)) for each in (BYTES, SMALL)],
    *[Row(f"_image_random_{name}", [SMALL], runs=200) for name in ("flip_left_right", "flip_top_bottom", "lighting")],
    *[
        Row(f"_image_random_{name}", [SMALL], {"min_factor": low, "max_factor": high}, runs=runs)
        for name in ("brightness", "contrast", "saturation", "hue")
        for low, high, runs in ((0.3, 0.3, 2), (0.25, 1.5, 100))
    ],
    Row("_image_random_brightness", [BYTES], {"min_factor": 1.5, "max_factor": 1.5}, runs=2),
    Row(
        "_image_random_color_jitter",
        [SMALL],
        {"brightness": 0.5, "contrast": 0.4, "saturation": 0.3, "hue": 0.1},
        runs=100,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mxnet(case):
    check(case)
