"""Each kind of tie, with LiteRT running the result and ONNX Runtime the source."""

import numpy as np
import pytest
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, run_litert, run_onnxruntime, signal_to_noise
from helpers.program import attempt, convert
from helpers.pruning import FIRST, IMAGE, TIES, kept, network, prune, with_calibration, with_zero_channels

QUARTER = ["--sparsity", "0.25", "--multiple", "1"]


def assert_lost_a_quarter(result, layers):
    shares = [len(layer["kept"]) / layer["channels"] for layer in result["pruning"]["layers"]]
    assert shares == [0.75] * layers
    assert result["macs"] < result["pruning"]["source_macs"]


@pytest.mark.parametrize("name", TIES)
def test_removing_zero_channels_changes_nothing(tmp_path, name):
    model = with_zero_channels(network(name))
    source, samples = saved(model, tmp_path), random_samples(model)
    assert_lost_a_quarter(prune(source, tmp_path / "m.tflite", *QUARTER), TIES[name][2])
    assert_close(run_onnxruntime(source, samples), run_litert(tmp_path / "m.tflite", samples), 100)


@pytest.mark.parametrize("name", TIES)
def test_refitting_comes_closer_than_plain_pruning(tmp_path, name):
    source, calibration, samples = with_calibration(network(name), tmp_path)
    want, scores = run_onnxruntime(source, samples), []
    for options in [], ["--calibration", calibration, "--criterion", "l2"]:
        assert_lost_a_quarter(prune(source, tmp_path / "m.tflite", *QUARTER, *options), TIES[name][2])
        got = run_litert(tmp_path / "m.tflite", samples)
        scores.append(signal_to_noise([y[0] for y in want], [y[0] for y in got]))
    assert scores[1] > scores[0] - 0.1 and scores[1] > 1, scores


@pytest.mark.parametrize("criterion", ["l1", "l2", "fpgm", "activation"])
def test_zero_channels_go_first_and_refitting_leaves_the_rest(tmp_path, criterion):
    source, calibration, samples = with_calibration(with_zero_channels(network("residual")), tmp_path, 16)
    prune(source, tmp_path / "m.onnx", *QUARTER, "--criterion", criterion, "--calibration", calibration)
    assert_close(run_onnxruntime(source, samples), run_onnxruntime(tmp_path / "m.onnx", samples), 100)


@pytest.mark.parametrize("name", ["residual", "depthwise", "grouped", "concatenate", "split", "flatten", "lstm"])
def test_an_integer_model_without_its_zero_channels_gives_the_same_integers(tmp_path, name):
    source, calibration, samples = with_calibration(with_zero_channels(network(name)), tmp_path, 16)
    options = ["--quantize", "int8", "--effort", "fast", "--calibration", calibration, "--io-type", "float32"]
    whole = convert(source, tmp_path / "whole.tflite", *options, "--skip-pass", "remove-dead-channels")
    assert_lost_a_quarter(prune(whole, tmp_path / "m.tflite", *QUARTER), TIES[name][2])
    assert_close(run_litert(whole, samples), run_litert(tmp_path / "m.tflite", samples), np.inf)


@pytest.mark.parametrize(
    "body",
    [
        "s = Softmax<axis=1>(a) y = Conv(s, W)",
        "s = CumSum(a, 1) y = Conv(s, W)",
        "m = ReduceMax(a, [1]) s = Sub(a, m) y = Conv(s, W)",
        "s = Slice(a, [15], [-17], [1], [-1]) d = Sub(s, a) y = Conv(d, W)",
        "s = Add(a, more) y = Conv(s, W)",
        "y = Conv(a, W) z = Neg(a)",
    ],
)
def test_what_needs_every_channel_pins_them(tmp_path, body):
    model = onnx_model(IMAGE + "float[4,16,1,1] W, float[1,16,6,6] more", FIRST + body)
    source, samples = saved(model, tmp_path), random_samples(model)
    done = attempt("prune", source, "-o", tmp_path / "m.tflite", *QUARTER)
    assert done.returncode == 0 and "no channel can be removed" in done.stderr
    assert_close(run_onnxruntime(source, samples), run_litert(tmp_path / "m.tflite", samples))


def test_no_part_of_a_split_is_left_empty(tmp_path):
    model = network("split")
    source = saved(model, tmp_path)
    (channels,) = kept(prune(source, tmp_path / "m.tflite", "--sparsity", "0.99", "--multiple", "1")).values()
    assert len(channels) == 2 and channels[0] < 6 <= channels[1]
    run_litert(tmp_path / "m.tflite", random_samples(model))


def test_open_sizes_stay_open(tmp_path):
    body = "p = GlobalAveragePool(a) f = Flatten(p) y = MatMul(f, W)"
    model = with_zero_channels(onnx_model(IMAGE.replace("1,3,6,6", "n,3,h,w") + "float[16,4] W", FIRST + body))
    source, samples = saved(model, tmp_path), random_samples(model, n=2, h=5, w=7)
    assert_lost_a_quarter(prune(source, tmp_path / "m.tflite", *QUARTER), 1)
    assert_close(run_onnxruntime(source, samples), run_litert(tmp_path / "m.tflite", samples), 100)
