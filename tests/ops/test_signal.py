import numpy as np
import pytest
import torch
from onnx import TensorProto as T

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, Const, assert_same, check, interpret, numpy, onnx_reference, onnx_runtime


def number(value):
    return Const(np.array(value, "f4" if isinstance(value, float) else "i8"))


def mel(*values, **attrs):
    return Case("onnx.MelWeightMatrix", list(map(number, values)), attrs)


def half_spectrum(signal):
    spectrum = np.fft.rfft(signal[..., 0].astype("f8"))
    return np.stack([spectrum.real, spectrum.imag], -1).astype(signal.dtype)


CASES = [
    Case("onnx.DFT", [(2, 8, 3, 1)], opset=17),
    Case("onnx.DFT", [(2, 3, 8, 2)], {"axis": 2, "inverse": 1}, opset=17),
    Case("onnx.DFT", [(2, 3, 7, 2)], oracle=onnx_reference),
    Case("onnx.DFT", [(2, 6, 1), number(8)], {"onesided": 1}),
    Case("onnx.DFT", [(2, 6, 1)], {"inverse": 1}, oracle=onnx_reference),
    Case("onnx.DFT", [(6, 3, 2), number(4), number(0)]),
    Case("onnx.DFT", [(2, 5, 2)], {"inverse": 1, "onesided": 1}, oracle=onnx_reference),
    Case("onnx.DFT", [(2, 5, 2), number(9)], {"inverse": 1, "onesided": 1}, oracle=onnx_reference),
    Case("onnx.DFT", [np.arange(12, dtype="f2").reshape(2, 6, 1)], {"onesided": 1}, oracle=numpy(half_spectrum)),
    Case("onnx.DFT", [(0, 6, 1)], {"onesided": 1}, oracle=numpy(half_spectrum)),
    Case("onnx.STFT", [(2, 40, 1), number(4), Const((16,))]),
    Case("onnx.STFT", [(2, 40, 1), number(5), Const((8,)), number(8)]),
    Case("onnx.STFT", [(2, 21, 2), number(3), None, number(8)], {"onesided": 0}, oracle=onnx_reference),
    Case("onnx.STFT", [(2, 9, 1), number(3)], oracle=numpy(lambda signal, _: half_spectrum(signal)[:, None])),
    *(
        Case(f"onnx.{name}Window", [number(9)], attrs)
        for name in ("Hann", "Hamming", "Blackman")
        for attrs in ({}, {"periodic": 0})
    ),
    Case("onnx.HannWindow", [number(1)]),
    Case("onnx.HannWindow", [number(9)], {"periodic": 0, "output_datatype": T.DOUBLE}, oracle=numpy(np.hanning)),
    Case("onnx.HammingWindow", [number(9)], opset=29, oracle=onnx_reference),
    Case("onnx.HammingWindow", [number(9)], {"alpha": 0.6, "beta": 0.3}, opset=29, oracle=onnx_reference),
    mel(8, 16, 8192, 0.0, 4096.0),
    mel(80, 400, 16000, 0.0, 8000.0),
    Case("onnx.MelWeightMatrix", list(map(number, (20, 255, 48000, 0.0, 24000.0))), oracle=onnx_reference),
    mel(40, 1024, 22050, 125.0, 7600.0, output_datatype=T.DOUBLE),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


def test_a_real_signal_may_lack_its_last_axis():
    declared, flat = (Case("onnx.STFT", [shape, number(5), Const((8,))]) for shape in [(2, 40, 1), (2, 40)])
    assert_same(interpret(declared.model(), flat.feed()), onnx_runtime(flat))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.DFT", [(2, 8, 3)]), "a last axis of size 1 or 2"),
        (Case("onnx.DFT", [(2, 8, 2), None, np.array(-1)]), "an axis before the last"),
        (Case("onnx.DFT", [(2, 8, 2)], {"onesided": 1}), "a real signal for a one-sided spectrum"),
        (Case("onnx.DFT", [(2, 8, 1), number(0)]), "a valid 'dft_length'"),
        (Case("onnx.STFT", [(1, 8, 1), np.array(0), (4,)]), "a valid 'frame_step'"),
        (Case("onnx.STFT", [(1, 8, 1), number(2), (16,)]), "a signal at least one frame long"),
        (Case("onnx.STFT", [(1, 8, 1), number(2), (3,), number(4)]), "a window as long as a frame"),
        (mel(8, 16, 8000, 0.0, 6000.0), "half of the sample rate"),
    ],
    ids=str,
)
def test_bad_requests(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


def test_a_faint_bin_of_a_steady_signal_keeps_its_phase():
    signal, window = np.full((1, 20, 1), 0.0613, "f4"), torch.hann_window(20).numpy()
    case = Case("onnx.STFT", [signal, Const(np.array(5)), Const(window)])
    [[[bins]]] = interpret(case.model(), case.feed())
    expected = np.fft.rfft(signal.ravel().astype("f8") * window)
    np.testing.assert_allclose(bins[:, 0] + 1j * bins[:, 1], expected, rtol=1e-5, atol=1e-15)
