"""High effort against the default, as LiteRT measures them on samples that calibration never saw."""

import numpy as np
from helpers import oracles, program
from helpers.onnx_models import random_samples
from helpers.quantizing import Subject

INPUTS = "float[1,3,16,16] x, float[8,3,3,3] W, float[8,1,3,3] V, float[16,8,1,1] U, float[16,10] T"
NETWORK = """a = Conv(x, W) b = Relu(a) c = Conv<group=8>(b, V) d = Relu(c) e = Conv(d, U) f = Relu(e)
             g = GlobalAveragePool(f) h = Flatten(g) y = MatMul(h, T)"""


def picture(noise):
    """Smooth, and alike all over."""
    for axis in (2, 3):
        noise = sum(np.roll(noise, shift, axis) for shift in range(6))
    return noise / 6


def gain(subject, prepare):
    subject.samples = [[prepare(x)] for (x,) in random_samples(subject.model, 300)[100:]]
    subject.want = oracles.run_onnxruntime(subject.path, subject.samples)
    default, high = (subject.score(subject.quantize("--effort", effort)) for effort in ("default", "high"))
    return high - default


def test_high_effort_is_better_on_pictures(tmp_path):
    assert gain(Subject(tmp_path, INPUTS, NETWORK, count=12, prepare=picture), picture) > 0.5


def spiky(noise):
    """Cannot be shifted, and a few samples understate its range."""
    return noise**3


def test_high_effort_widens_ranges_that_held_back_samples_overstep(tmp_path):
    assert gain(Subject(tmp_path, INPUTS, NETWORK, count=12, prepare=spiky), spiky) > 1


def test_high_effort_does_not_narrow_ranges_until_new_data_clips(tmp_path):
    assert gain(Subject(tmp_path, INPUTS, NETWORK), lambda x: x) >= 0


def test_high_effort_falls_back_on_the_default(tmp_path):
    subject = Subject(tmp_path, "float[1,64] x", "y = Neg(x)")
    options = ["--observer", "minmax"]
    default = subject.quantize(*options).read_bytes()
    assert "nothing better" in program.attempt(*subject.arguments(*options, "--effort", "high")).stderr
    assert (tmp_path / "model.tflite").read_bytes() == default
