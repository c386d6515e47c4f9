"""What quantizers get wrong. Each model runs in LiteRT, against ONNX Runtime's float answers."""

import numpy as np
import pytest
from helpers import oracles, program
from helpers.quantizing import Subject

EFFORTS = pytest.mark.parametrize("effort", ["fast", "default"])


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@EFFORTS
def test_moves_share_one_scale_without_requantizing(tmp_path, effort):
    body = """a = Conv(x, W) b = Conv(x, V) pooled = MaxPool<kernel_shape=[2,2], pads=[0,0,1,1]>(b)
              joined = Concat<axis=1>(a, pooled) padded = Pad(joined, [0,0,1,1,0,0,1,1], 1.5) y = Conv(padded, U)"""
    subject = Subject(tmp_path, "float[1,4,6,6] x, float[4,4,1,1] W, float[4,4,1,1] V, float[4,8,3,3] U", body)
    path = subject.quantize("--effort", effort, "--target", "tflm")
    assert oracles.litert_operators(path).count("QUANTIZE") == 1
    assert subject.score(oracles.run_tflite_micro(path, subject.samples)) > 28


def test_packed_values_of_unlike_ranges_share_a_scale(tmp_path):
    body = """a = MatMul(x, W) b = MatMul(x, v) c = Unsqueeze(a, [1]) d = Unsqueeze(b, [1]) packed = Concat<axis=1>(c, d)
              y = MatMul(packed, U)"""
    subject = Subject(tmp_path, "float[4,8] x, float[8,8] W, float[8,8] U", body, v=3 * floats(8, 8))
    path = subject.quantize("--target", "tflm")
    assert oracles.litert_operators(path).count("QUANTIZE") == 1
    assert subject.score(oracles.run_tflite_micro(path, subject.samples)) > 28


def test_fixed_scales_that_meet_are_requantized(tmp_path):
    subject = Subject(tmp_path, "float[1,64] x", "a = Sigmoid(x) b = Tanh(x) y = Concat<axis=0>(a, b)")
    assert subject.score(subject.quantize()) > 35


def test_boxes_and_scores_under_one_scale_are_reported(tmp_path):
    body = "a = MatMul(x, W) b = Sigmoid(a) boxes = Mul(b, 416.0) c = MatMul(x, V) scores = Sigmoid(c) y = Concat<axis=1>(boxes, scores)"
    subject = Subject(tmp_path, "float[8,8] x, float[8,4] W, float[8,4] V", body)
    assert "all but erases" in program.attempt(*subject.arguments()).stderr
    done = program.attempt(*subject.arguments(*subject.recipe('[[layer]]\noperator = "concat"\nscheme = "float"')))
    got = np.array(oracles.run_litert(tmp_path / "model.tflite", subject.samples))
    assert "erases" not in done.stderr and oracles.signal_to_noise(np.array(subject.want)[..., 4:], got[..., 4:]) > 25


@EFFORTS
@pytest.mark.parametrize("size", [1e-12, 0])
@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
def test_tiny_and_zero_filters_keep_their_bias(tmp_path, effort, size, scheme):
    weights = floats(4, 4, 1, 1)
    weights[1] *= size
    subject = Subject(tmp_path, "float[1,4,4,4] x", "y = Conv(x, w, b)", w=weights, b=np.float32([0, 3, 0, 1]))
    got = oracles.run_litert(subject.quantize("--effort", effort, scheme=scheme), subject.samples)
    assert subject.score(got) > 28 and np.allclose(got[0][0][0, 1], 3, atol=0.1)


@EFFORTS
def test_one_constant_as_bias_and_operand(tmp_path, effort):
    subject = Subject(tmp_path, "float[4,8] x, float[8,8] W, float[8] B", "a = Gemm(x, W, B) b = Tanh(a) y = Mul(b, B)")
    assert subject.score(subject.quantize("--effort", effort)) > 25


@EFFORTS
def test_long_sums_do_not_overflow(tmp_path, effort):
    def near_the_top(x):
        return 1 - np.abs(x[:, :1]) / 10 + 0 * x

    subject = Subject(
        tmp_path, "float[1,100000] x", "y = MatMul(x, w)", prepare=near_the_top, w=np.ones((100000, 2), np.float32)
    )
    got = oracles.run_litert(subject.quantize("--effort", effort), subject.samples)
    np.testing.assert_allclose(got, subject.want, 0.03)


def test_weights_never_take_the_lowest_integer(tmp_path):
    subject = Subject(tmp_path, "float[4,64] x, float[64,64] W", "y = MatMul(x, W)")
    model = oracles.litert(subject.quantize())
    (weights,) = [model.get_tensor(t["index"]) for t in model.get_tensor_details() if tuple(t["shape"]) == (64, 64)]
    assert weights.dtype == np.int8 and weights.min() == -127


def test_a_comparison_with_infinity_stays_in_float(tmp_path):
    body = "endless = Equal(x, infinity) y = Where(endless, zero, x)"
    subject = Subject(tmp_path, "float[1,1000] x", body, infinity=np.float32(np.inf), zero=np.float32(0))
    assert subject.score(subject.quantize()) > 30


def test_nan_in_calibration_names_the_node(tmp_path):
    subject = Subject(tmp_path, "float[1,8] x", "a = Neg(x) root = Sqrt(a) y = Neg(root)")
    message = program.refusal(2, *subject.arguments())
    assert "sqrt 'root'" in message and "NaN" in message and not (tmp_path / "model.tflite").exists()


@pytest.mark.parametrize("length", [2, 10, 3000])
def test_softmax_of_large_scores_at_any_length(tmp_path, length):
    def one_stands_out(x):
        return 100 + x + np.float32(9) * (x == x.max(axis=-1, keepdims=True))

    subject = Subject(tmp_path, f"float[4,{length}] x", "y = Softmax(x)", prepare=one_stands_out)
    path = subject.quantize()
    assert subject.score(path) > 20 and subject.score(subject.run(path)) > 20


def test_an_attention_mask_does_not_swamp_the_scores(tmp_path):
    mask = np.triu(np.full((8, 8), -np.inf, np.float32), 1)
    subject = Subject(tmp_path, "float[8,8] x", "a = Add(x, mask) y = Softmax(a)", mask=mask)
    assert subject.score(subject.quantize()) > 25


def test_fully_connected_with_one_scale_for_old_runtimes(tmp_path):
    subject = Subject(tmp_path, "float[4,8] x, float[8,8] W", "y = MatMul(x, W)")
    path = subject.quantize(*subject.recipe('[[layer]]\noperator = "fully_connected"\nper-channel = false'))
    assert max(len(t["quantization_parameters"]["scales"]) for t in oracles.litert(path).get_tensor_details()) == 1
    assert subject.score(path) > 30


@pytest.mark.parametrize("to", ["model.tflite", "model.onnx"])
@pytest.mark.parametrize(
    "body",
    [
        "a = Conv(x, W) b = Clip(a, 0.0, 6.0) c = Conv<pads=[1,1,1,1], group=2>(b, V) y = Conv(c, U)",
        "a = Conv(x, W) s = Reshape(a, [1,2,4,6,6]) t = Transpose<perm=[0,2,1,3,4]>(s) b = Reshape(t, [1,8,6,6]) y = Conv(b, U)",
        "a = Conv(x, W) m = GlobalAveragePool(a) c = Conv(m, U) gate = Sigmoid(c) b = Mul(a, gate) y = Conv(b, U)",
        "a = Conv(x, W) b = LeakyRelu(a) c = ConvTranspose<strides=[2,2], group=2>(b, V) y = Conv(c, U)",
        "a = Conv(x, W) b = Conv(a, U) c = Add(a, b) d = Mul(c, c) e = Conv(c, U) y = Sub(e, d)",
    ],
    ids=["relu6", "shuffle", "gate", "transposed", "shared"],
)
def test_equalizing_keeps_the_answers(tmp_path, body, to):
    sizes = np.float32([3, 0.1, 1, 0.2, 0.05, 1, 0.5, 0.1]).reshape(8, 1, 1, 1)
    subject = Subject(
        tmp_path, "float[1,4,6,6] x, float[8,4,3,3] V, float[8,8,1,1] U", body, count=100, W=floats(8, 4, 1, 1) * sizes
    )
    summary = program.sprat_json(
        *subject.arguments("--rounding", "nearest", "--bias-correction", "off", scheme="int16x8", to=to)
    )
    assert summary["quantization"]["snr_db"] > 33


def test_open_sizes_stay_open(tmp_path):
    subject = Subject(
        tmp_path, "float[1,4,6,6] x, float[8,4,3,3] W, float[8,8,1,1] V", "a = Conv(x, W) b = Relu(a) y = Conv(b, V)"
    )
    subject.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    subject.path.write_bytes(subject.model.SerializeToString())
    batch = [[np.concatenate([x for (x,) in subject.samples])]]
    oracles.assert_close(
        oracles.run_onnxruntime(subject.path, batch), oracles.run_litert(subject.quantize(), batch), 28
    )
