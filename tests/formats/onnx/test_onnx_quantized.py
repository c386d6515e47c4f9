"""Models from ONNX Runtime's quantizer become integer graphs with the same scales."""

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model, random_samples, run_through, saved
from helpers.oracles import assert_close, litert, litert_operators, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

NETWORK = (
    "float[1,4,8,8] x, float[8,4,3,3] W, float[8] B, float[8,1,3,3] D, float[10,16] F, float[10] C, float[10,6] M",
    """first = Conv<pads=[1,1,1,1]>(x, W, B)
    positive = Relu(first)
    small = MaxPool<kernel_shape=[2,2], strides=[2,2]>(positive)
    depthwise = Conv<group=8, pads=[1,1,1,1]>(small, D)
    residual = Add(small, depthwise)
    gate = Sigmoid(depthwise)
    gated = Mul(gate, small)
    joined = Concat<axis=1>(residual, gated)
    smooth = AveragePool<kernel_shape=[3,3]>(joined)
    mean = GlobalAveragePool(smooth)
    flat = Reshape(mean, [1,16])
    hidden = Gemm<transB=1>(flat, F, C)
    y = MatMul(hidden, M)""",
)

STYLES = {
    "qdq": {},
    "qdq per channel": {"per_channel": True},
    "qdq with unsigned activations": {"activation_type": QuantType.QUInt8, "per_channel": True},
    "qdq all unsigned": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "qdq 16x8": {"activation_type": QuantType.QInt16, "extra_options": {"ActivationSymmetric": True}},
    "qoperator": {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(({"x": sample[0]} for sample in self.samples), None)


@pytest.fixture(scope="module", params=STYLES)
def quantized(request, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("quantized"), onnx_model(*NETWORK)
    samples, source = random_samples(model, 16), folder / "source.onnx"
    floats = saved(onnx.shape_inference.infer_shapes(model), folder, "float.onnx")
    quantization.quantize_static(floats, source, Calibration(samples), **STYLES[request.param])
    return source, samples, run_onnxruntime(source, samples)


@pytest.mark.parametrize("route", ["run", "onnx", "tflite", "c"])
def test_answers_stay_within_rounding(quantized, route):
    """Rounding the outputs to 8 bits alone gives about 40 dB, and integer kernels round otherwise in every layer."""
    source, samples, want = quantized
    assert_close(want, run_through(route, source, samples, want[0]), 30 if route in ("tflite", "c") else 50)


def test_tflite_computes_in_integers_with_the_models_scales(quantized):
    source, samples, want = quantized
    run_through("tflite", source, samples, want[0])
    written = source.with_name("model.tflite")
    tensors = litert(written).get_tensor_details()
    assert sum(tensor["dtype"] == np.float32 for tensor in tensors) <= 3  # the ports, and one layout change
    assert litert_operators(written).count("DEQUANTIZE") == 1
    given = {i.name: onnx.numpy_helper.to_array(i).item(0) for i in onnx.load(source).graph.initializer}
    assert {given[f"{name}_scale"] for name in ("x", "depthwise", "mean", "hidden", "y")} <= {
        tensor["quantization"][0] for tensor in tensors
    }


FLOAT_KERNELS = {"Conv", "FusedConv", "Gemm", "MatMul", "Add", "Mul"}


def operators_after_fusing(path):
    """What ONNX Runtime makes of the file when it may optimize."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("fused.onnx"))
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    onnxruntime.InferenceSession(path, options)
    return {node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node}


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
def test_onnxruntime_finds_integer_kernels_for_what_sprat_quantizes(scheme, tmp_path):
    model = onnx_model(*NETWORK)
    source, samples = saved(model, tmp_path), random_samples(model, 16)
    np.savez(tmp_path / "samples.npz", x=np.stack([sample[0] for sample in samples]))
    options = ["--quantize", scheme, "--effort", "fast", "--calibration", tmp_path / "samples.npz"]
    want = run_onnxruntime(source, samples)
    assert_close(want, run_through("onnx", source, samples, want[0], *options), 22)
    assert not FLOAT_KERNELS & operators_after_fusing(tmp_path / "model.onnx")


def test_quantized_groups_survive_from_onnx_to_onnx(quantized):
    source, samples, want = quantized
    run_through("onnx", source, samples, want[0])
    if not FLOAT_KERNELS & operators_after_fusing(source):
        assert not FLOAT_KERNELS & operators_after_fusing(source.with_name("model.onnx"))


def faked(name, source, scale, zero_point="zero", axis=""):
    return f"""{name}_q = QuantizeLinear{axis}({source}, {scale}, {zero_point})
        {name} = DequantizeLinear{axis}({name}_q, {scale}, {zero_point})\n"""


@pytest.mark.parametrize("route", ["tflite", "c"])
def test_batch_norm_of_a_model_trained_with_quantization_joins_the_weight_scales(route, tmp_path):
    body = faked("image", "x", 0.03) + faked("weights", "W", [0.02, 0.03, 0.04], "zeros", "<axis=0>").replace(
        ", 0.", ",0."
    )
    body += """sums = Conv<pads=[1,1]>(image, weights)
        column = Unsqueeze(sums, [2])
        normal = BatchNormalization(column, [1.5,-0.5,0.7], B, M, [0.5,1.0,2.0])
        limited = Clip(normal, 0.0, 3.0)\n""" + faked("y", "limited", 0.05, "offset")
    inputs = "float[1,3,20] x, float[3,3,3] W, float[3] B, float[3] M"
    model = onnx_model(inputs, body, zero=np.int8(0), zeros=np.zeros(3, np.int8), offset=np.int8(-20))
    assert_matches_onnxruntime(model, tmp_path, route, tolerance=0.051)
    if route == "tflite":
        assert not {"MUL", "ADD"} & set(litert_operators(tmp_path / "model.tflite"))


@pytest.mark.parametrize("route", ["run", "onnx", "tflite"])
def test_scales_follow_their_axis_through_moves(route, tmp_path):
    body = """weights = DequantizeLinear<axis=1>(stored, [0.1,0.2,0.3,0.4], offsets)
        turned = Transpose<perm=[1,2,0]>(weights)
        merged = Reshape(turned, [12,2])
        part = Slice(merged, [10], [0], [0], [-3])
        y = Gemm<transB=1>(x, part)
        blocks = DequantizeLinear<axis=0, block_size=1>(matrix, [[0.1,0.2,0.3],[0.4,0.5,0.6]])
        z = MatMul(x, blocks)"""
    stored = np.arange(-12, 12, dtype=np.int8).reshape(2, 4, 3)
    model = onnx_model("float[3,2] x", body, stored=stored, offsets=np.int8([1, -2, 3, 0]), matrix=stored[:, 0])
    assert_matches_onnxruntime(model, tmp_path, route)


@pytest.mark.parametrize("route", ["run", "onnx", "tflite"])
def test_dynamically_quantized_models(route, tmp_path):
    model, source = onnx_model(*NETWORK), tmp_path / "dynamic.onnx"
    floats = saved(onnx.shape_inference.infer_shapes(model), tmp_path)
    quantization.quantize_dynamic(floats, source, weight_type=QuantType.QUInt8)
    samples = random_samples(model, 4)
    want = run_onnxruntime(source, samples)
    assert_close(want, run_through(route, source, samples, want[0]), 45)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamically_quantized_lstm(per_channel, tmp_path):
    inputs = "float[5,1,8] x, float[2,32,8] W, float[2,32,8] R, float[2,64] B"
    model, source = (
        onnx_model(inputs, 'y = LSTM<hidden_size=8, direction="bidirectional">(x, W, R, B)'),
        tmp_path / "q.onnx",
    )
    floats = saved(onnx.shape_inference.infer_shapes(model), tmp_path)
    quantization.quantize_dynamic(floats, source, per_channel=per_channel)
    assert onnx.load(source).graph.node[0].op_type == "DynamicQuantizeLSTM"
    samples = random_samples(model, 4)
    want = run_onnxruntime(source, samples)
    assert_close(want, run_through("run", source, samples, want[0]), 35)


@pytest.mark.parametrize("core", [False, True])
def test_a_pytorch_model_trained_with_fake_quantization_becomes_integer(core, tmp_path):
    import torch
    from helpers import exports

    def rounded(x, scale, zero_point):
        return torch.fake_quantize_per_tensor_affine(x, scale, zero_point, 0, 255)

    def rounded_weights(w):
        scales, zero_points = w.flatten(1).abs().amax(1) / 127, torch.zeros(len(w), dtype=torch.int32)
        return torch.fake_quantize_per_channel_affine(w, scales, zero_points, 0, -127, 127)

    torch.manual_seed(0)
    filters, matrix, bias = torch.randn(4, 3, 3, 3) / 4, torch.randn(5, 36) / 6, torch.randn(4)

    def network(x):
        x = torch.conv2d(rounded(x, 0.03, 128), rounded_weights(filters), bias, padding=1)
        x = torch.max_pool2d(rounded(x.relu(), 0.025, 0), 2).flatten(1)
        return rounded(torch.nn.functional.linear(x, rounded_weights(matrix)), 0.06, 120)

    module, samples = exports.Function(network), [[torch.randn(1, 3, 6, 6)] for _ in range(8)]
    source = exports.save(exports.export(module, samples[0]), tmp_path / "model.pt2", core)
    assert_close(exports.answers(module, samples), exports.results(source, samples, "tflite"), 35)
    operators = litert_operators(tmp_path / "model.tflite")
    assert (operators.count("QUANTIZE"), operators.count("DEQUANTIZE")) == (1, 1)
