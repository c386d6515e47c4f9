"""Layers inside loops and branches become integers too, and whatever stays in float is named."""

import numpy as np
import pytest
from helpers import oracles, program
from helpers.generated_c import run_c
from helpers.quantizing import Subject

INPUTS = "float[4,8] x, float[8,8] W, float[8,8] V"
# It counts in float, and would never reach its limit if that were rounded.
LOOP = """y, count = Loop("", yes, x, start) <body = step (int64 i, bool go, float[4,8] h, float n)
                                                 => (bool more, float[4,8] next, float later) {
              a = MatMul(h, W) b = Tanh(a) next = MatMul(b, V) later = Add(n, 1.0) more = Less(later, 1003.0) }>"""
BRANCH = """total = ReduceSum<keepdims=0>(x) high = Greater(total, limit)
            y = If(high) <then_branch = first () => (float[4,8] p) { p = MatMul(x, W) },
                          else_branch = second () => (float[4,8] q) { a = MatMul(x, V) q = Tanh(a) }>"""


def looping(folder):
    return Subject(folder, INPUTS, LOOP, prepare=lambda x: x / 4, yes=np.True_, start=np.float32(1000))


def branching(folder, limit=0):
    return Subject(folder, INPUTS, BRANCH, limit=np.float32(limit))


def int8_matrices(path):
    model = oracles.litert(path)
    tensors = [tensor for index in range(model.num_subgraphs()) for tensor in model.get_tensor_details(index)]
    return sum(tensor["dtype"] == np.int8 and tuple(tensor["shape"]) == (8, 8) for tensor in tensors)


# ONNX counts a loop's steps in 64 bits, which TFLite Micro lacks.
@pytest.mark.parametrize(
    ("make", "runtime"),
    [(make, runtime) for make in (looping, branching) for runtime in ("litert", "onnx", "c")] + [(branching, "tflm")],
)
def test_bodies_run_as_integers(tmp_path, make, runtime):
    subject = make(tmp_path)
    if runtime == "c":
        got = run_c(subject.quantize(to="model.c"), subject.samples, subject.want[0])
    elif runtime == "onnx":
        got = oracles.run_onnxruntime(subject.quantize(to="model.onnx"), subject.samples)
    else:
        path = subject.quantize("--target", runtime)
        assert int8_matrices(path) == 2
        got = path if runtime == "litert" else oracles.run_tflite_micro(path, subject.samples)
    assert 15 < subject.score(got) < 60


def test_a_branch_that_no_sample_takes_is_named(tmp_path):
    done = program.attempt(*branching(tmp_path, limit=1000).arguments())
    assert "a body of if 'y' is left in float, since no calibration sample runs it" in done.stderr
    assert int8_matrices(tmp_path / "model.tflite") == 1


def test_statistics_do_not_reach_into_bodies(tmp_path):
    subject = looping(tmp_path)
    program.sprat("calibrate", subject.path, "--data", subject.data, "-o", tmp_path / "stats")
    done = program.attempt(*subject.arguments("--calibration", tmp_path / "stats"))
    assert done.returncode == 0 and "a body of while 'y' is left in float" in done.stderr


def test_a_budget_raises_a_whole_loop(tmp_path):
    subject = looping(tmp_path)
    summary = program.sprat_json(*subject.arguments("--min-snr", 70))["quantization"]
    assert summary["raised"] == [{"name": "y", "scheme": "float"}] and subject.score(tmp_path / "model.tflite") > 70


@pytest.mark.parametrize("body", ["y = MatMul(x, z)", "y = Gemm<transB=1>(x, z, B)"])
def test_a_product_of_two_inputs_runs_as_integers(tmp_path, body):
    subject = Subject(tmp_path, "float[4,8] x, float[8,8] z, float[8] B", body)
    done = program.attempt(*subject.arguments())
    assert "left in float" not in done.stderr and 25 < subject.score(tmp_path / "model.tflite") < 60


def test_a_convolution_with_given_filters_is_named(tmp_path):
    subject = Subject(tmp_path, "float[1,4,6,6] x, float[2,4,3,3] filters", "y = Conv(x, filters)")
    done = program.attempt(*subject.arguments())
    assert done.returncode == 0 and "left in float" in done.stderr and "conv 'y'" in done.stderr
