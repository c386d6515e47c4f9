"""Weights of four bits, in LiteRT, TFLite Micro, onert and ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
from helpers import oracles, program, tflite_models
from helpers.quantizing import Subject

INT4 = tflite_models.type_code("INT4")


def normal(*shape):
    return (np.random.default_rng(shape).normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def packed_sizes(path):
    model = tflite_models.load(path)
    tensors = [tensor for tensor in model.subgraphs[0].tensors if tensor.type == INT4]
    assert all(len(model.buffers[tensor.buffer].data) == (np.prod(tensor.shape) + 1) // 2 for tensor in tensors)
    return sorted(int(np.prod(tensor.shape)) for tensor in tensors)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    body = """
        a = Conv<pads=[1,1,1,1]>(x, first) b = Relu(a) c = Conv<group=15, pads=[1,1,1,1]>(b, second)
        d = ConvTranspose(c, third) flat = Flatten(d) y = Gemm<transB=1>(flat, last)"""
    weights = {"first": (15, 3, 3, 3), "second": (15, 1, 3, 3), "third": (15, 8, 1, 1), "last": (11, 128)}
    constants = {name: normal(*shape) for name, shape in weights.items()}
    return Subject(tmp_path_factory.mktemp("images"), "float[1,3,4,4] x", body, **constants)


def run_outside(path, samples):
    if path.suffix == ".tflite":
        return oracles.run_litert(path, samples, "AUTO")
    return (oracles.run_onert if path.suffix == ".circle" else oracles.run_onnxruntime)(path, samples)


@pytest.mark.parametrize("suffix", ["tflite", "circle", "onnx"])
def test_weights_of_every_kind_of_layer(images, suffix):
    path = images.quantize(scheme="int4-weights", to=f"weights.{suffix}")
    got = run_outside(path, images.samples)
    # onert rounds the inputs of a fully connected layer to eight bits.
    oracles.assert_close(images.run(path), got, 35 if suffix == "circle" else 80)
    assert 12 < images.score(got) < 30
    if suffix == "tflite":
        assert packed_sizes(path) == [120, 135, 405, 1408]


@pytest.mark.parametrize("suffix", ["tflite", "circle", "onnx"])
@pytest.mark.parametrize(("width", "block"), [(128, 0), (128, 32), (128, 64), (33, 32)])
def test_tables_and_matrices_are_packed(tmp_path, suffix, width, block):
    constants = [normal(200, width), normal(256, width), normal(100, 256)]
    g = tflite_models.Graph()
    x = g.input([1, 5], np.int32, name="x")
    x = g.op("GATHER", [g.constant(constants[0]), x], g.tensor([1, 5, width]), "Gather")
    for weights in constants[1:]:
        result = g.tensor([1, 5, len(weights)])
        options = {"keepNumDims": True, "fusedActivationFunction": tflite_models.RELU}
        x = g.op("FULLY_CONNECTED", [x, g.constant(weights), None], result, "FullyConnected", **options)
    source = g.save(tmp_path / "source.tflite", [x])
    path = program.convert(source, tmp_path / f"out.{suffix}", "--quantize", "int4-weights", "--block-size", block)
    samples = [[np.array([[3, 199, 0, 42, 7]], np.int32)]]
    got = run_outside(path, samples)
    oracles.assert_close(program.run(path, tmp_path, [{"x": samples[0][0]}]), got, 35)
    oracles.assert_close(oracles.run_litert(source, samples), got, 10)
    assert path.stat().st_size < sum(weights.nbytes for weights in constants) / (5.5 if width > 33 else 4)
    if suffix == "onnx":
        assert sum(one.data_type == onnx.TensorProto.INT4 for one in onnx.load(path).graph.initializer) >= 3


def test_blocks_follow_uneven_weights(tmp_path):
    uneven = normal(32, 256) * np.repeat(4.0 ** np.arange(-3, 5), 32).astype(np.float32)
    subject = Subject(tmp_path, "float[1,256] x", "y = Gemm<transB=1>(x, w)", w=uneven)
    options = ["--effort", "fast", "--block-size"]
    paths = [subject.quantize(*options, block, scheme="int4-weights", to=f"{block}.onnx") for block in (0, 32)]
    rows, blocks = (subject.score(run_outside(path, subject.samples)) for path in paths)
    assert blocks > rows + 1
    assert "multiple of 32" in program.refusal(2, *subject.arguments(*options, 48, scheme="int4-weights"))


@pytest.mark.parametrize(
    ("scheme", "target", "packed"),
    [
        ("int8", "litert", [135, 405, 1408]),
        ("int8", "tflm", [135, 405, 1408]),
        ("int16x8", "litert", [405, 1408]),
        ("int16x8", "tflm", []),
        ("int8-dynamic", "litert", [120, 405, 1408]),
    ],
)
def test_integer_kernels_get_packed_weights_only_where_they_read_them(images, scheme, target, packed):
    path = images.quantize("--weight-bits", 4, "--target", target, scheme=scheme, to=f"{scheme}-{target}.tflite")
    got = (oracles.run_tflite_micro if target == "tflm" else oracles.run_litert)(path, images.samples)
    oracles.assert_close(images.run(path), got, np.inf if target == "tflm" else 35)
    assert images.score(got) > 12
    assert packed_sizes(path) == packed


def test_vela_is_given_a_byte_for_each_weight(images):
    path = images.quantize("--weight-bits", 4, "--target", "ethos-u", "--io-type", "int8", to="npu.tflite")
    assert packed_sizes(path) == [] and oracles.vela_cpu_operators(path) == []


def test_c_refuses_4_bit_weights_of_float_layers(images):
    assert "--weight-bits 4" in program.refusal(4, *images.arguments(scheme="int4-weights", to="model.c"))


class Trained(torch.nn.Module):
    def __init__(self, low, has_integer_activations):
        super().__init__()
        self.low, self.has_integer_activations = low, has_integer_activations
        self.conv, self.dense = torch.nn.Conv2d(4, 128, 3), torch.nn.Linear(512, 10)

    def weights(self, layer, scale):
        count = len(layer.weight)
        scales, zero_points = torch.linspace(scale, 2 * scale, count), torch.zeros(count, dtype=torch.int32)
        return torch.fake_quantize_per_channel_affine(layer.weight, scales, zero_points, 0, self.low, 7)

    def rounded(self, x, scale):
        return torch.fake_quantize_per_tensor_affine(x, scale, 0, -128, 127) if self.has_integer_activations else x

    def forward(self, x):
        x = torch.conv2d(self.rounded(x, 0.03), self.weights(self.conv, 0.01), self.conv.bias)
        x = self.rounded(x.relu(), 0.02).flatten(1)
        return self.rounded(torch.nn.functional.linear(x, self.weights(self.dense, 0.003), self.dense.bias), 0.005)


@pytest.mark.parametrize(("low", "has_integer_activations"), [(-8, True), (-7, True), (-8, False)])
def test_weights_trained_with_four_bits_are_packed(tmp_path, low, has_integer_activations):
    torch.manual_seed(0)
    module, x = Trained(low, has_integer_activations), torch.randn(1, 4, 4, 4)
    torch.export.save(torch.export.export(module, (x,)), tmp_path / "model.pt2")
    path = program.convert(tmp_path / "model.pt2", tmp_path / "model.tflite")
    oracles.assert_close([[module(x).detach().numpy()]], oracles.run_litert(path, [[x.numpy()]]), 30)
    assert packed_sizes(path) == [4608, 5120]


def related_inputs(x):
    """Channels that move together, a few of them far larger than the rest, as in a transformer."""
    sizes = np.where(np.arange(x.shape[-1]) % 29 == 3, 30, 1)
    return (np.cumsum(x, axis=-1) / np.sqrt(np.arange(x.shape[-1]) + 1) * sizes).astype(np.float32)


@pytest.mark.parametrize(("suffix", "block"), [("tflite", 0), ("tflite", 32), ("circle", 32), ("onnx", 64)])
def test_gptq_beats_plain_rounding_at_the_same_size(tmp_path, suffix, block):
    body = "a = MatMul(x, first) b = Add(a, bias) c = Relu(b) y = MatMul(c, last)"
    weights = {"first": normal(128, 64), "bias": normal(64), "last": normal(64, 40)}
    subject = Subject(tmp_path, "float[1,16,128] x", body, prepare=related_inputs, **weights)
    plain, gptq = (
        subject.quantize("--block-size", block, *options, scheme="int4-weights", to=f"{len(options)}.{suffix}")
        for options in (["--rounding", "nearest"], [])
    )
    assert subject.score(run_outside(gptq, subject.samples)) > subject.score(run_outside(plain, subject.samples)) + 4
    assert gptq.stat().st_size == plain.stat().st_size


def test_a_table_stays_tied_to_the_layer_that_shares_it(tmp_path):
    g = tflite_models.Graph()
    table = g.constant(normal(500, 64))
    rows = g.op("GATHER", [table, g.input([40], np.int32)], g.tensor([40, 64]), "Gather")
    y = g.op("FULLY_CONNECTED", [rows, table, None], g.tensor([40, 500]), "FullyConnected")
    np.savez(tmp_path / "data.npz", x0=np.arange(480, dtype=np.int32).reshape(12, 40))
    options = ["--quantize", "int4-weights", "--block-size", 32, "--calibration", tmp_path / "data.npz"]
    assert (
        program.convert(g.save(tmp_path / "tied.tflite", [y]), tmp_path / "out.tflite", *options).stat().st_size < 21000
    )


SMOOTHED = {
    "on its own": "y = MatMul(x, last)",
    "in a norm": "n = LayerNormalization(x, sizes, shifts) a = MatMul(n, last) b = MatMul(n, other) y = Mul(a, b)",
    "in a layer": "a = MatMul(x, first) b = Relu(a) y = MatMul(b, last)",
}


@pytest.mark.parametrize(
    ("where", "scheme"), [("on its own", "int8-dynamic"), ("in a norm", "int8-dynamic"), ("in a layer", "int8")]
)
def test_smoothing_tames_large_channels(tmp_path, where, scheme):
    sizes = np.where(np.arange(64) % 29 == 3, 60, 1).astype(np.float32)
    weights = {"last": normal(64, 40) / sizes[:, None], "other": normal(64, 40)[::-1] / sizes[:, None]}
    weights |= {"first": normal(64, 64) * sizes, "sizes": sizes, "shifts": sizes / 2}
    used = {name: value for name, value in weights.items() if name in SMOOTHED[where]}
    prepare = (lambda x: x * sizes) if where == "on its own" else (lambda x: x)
    subject = Subject(tmp_path, "float[1,16,64] x", SMOOTHED[where], prepare=prepare, **used)
    plain = subject.score(subject.quantize("--equalize", "off", scheme=scheme))
    smoothed = subject.score(subject.quantize("--equalize", "off", "--smooth", 0.5, scheme=scheme))
    assert smoothed > max(plain + 8, 30)
    arguments = subject.arguments("--smooth", 0.5, "--calibration", "random", scheme=scheme)
    assert "needs samples" in program.refusal(2, *arguments)
