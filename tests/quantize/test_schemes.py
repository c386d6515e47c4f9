"""Each scheme's files run in the runtime that they are for, and agree with the executor and the float model."""

import numpy as np
import pytest
from helpers import oracles, program
from helpers.generated_c import run_c
from helpers.quantizing import Subject, layers_of, uneven_network

# The scheme, its least signal to noise, and where it runs.
SCHEMES = [
    ("int8", 29, ["litert", "tflm", "onnx", "c"]),
    ("uint8", 24, ["litert", "circle", "onnx", "c"]),
    ("int16x8", 38, ["litert", "tflm", "onnx", "c"]),
    ("int16", 65, ["onnx", "c"]),
    ("pow2-int8", 20, ["litert", "tflm", "onnx", "c"]),
    ("pow2-int16", 60, ["onnx", "c"]),
    ("int8-dynamic", 15, ["litert", "circle", "onnx", "c"]),
    ("int8-weights", 24, ["litert", "onnx", "c"]),
    ("int4-weights", 5, ["litert", "onnx"]),
    # No runtime has kernels for these.
    ("mxint8", None, []),
    ("mxfp4", None, []),
    ("float16", 58, ["litert", "onnx", "c"]),
    ("bfloat16", 40, ["litert", "onnx", "c"]),
]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return uneven_network(tmp_path_factory.mktemp("schemes"))


def outside_answers(subject, scheme, runtime):
    if runtime == "c":
        return run_c(subject.quantize(scheme=scheme, to="model.c"), subject.samples, subject.want[0]), None
    to, run, options = {
        "litert": ("model.tflite", oracles.run_litert, []),
        "tflm": ("model.tflite", oracles.run_tflite_micro, ["--target", "tflm"]),
        "circle": ("model.circle", oracles.run_onert, []),
        "onnx": ("model.onnx", oracles.run_onnxruntime, []),
    }[runtime]
    path = subject.quantize(*options, scheme=scheme, to=to)
    return run(path, subject.samples), path


@pytest.mark.parametrize(
    ("scheme", "least", "runtime"), [(s, db, one) for s, db, runtimes in SCHEMES for one in runtimes]
)
def test_scheme_runs_outside(network, scheme, least, runtime):
    got, path = outside_answers(network, scheme, runtime)
    assert network.score(got) >= least
    if path:
        exact = runtime == "tflm"
        oracles.assert_close(network.run(path), got, np.inf if exact else network.score(got) + 3)


def test_every_scheme_is_tested():
    assert [scheme["name"] for scheme in program.sprat_json("list", "schemes")] == [row[0] for row in SCHEMES]


@pytest.mark.parametrize("scheme", ["int16", "pow2-int16"])
@pytest.mark.parametrize("to", ["model.tflite", "model.circle"])
def test_tflite_has_no_wide_weights(network, scheme, to):
    assert "int16x8" in program.refusal(4, *network.arguments(scheme=scheme, to=to))


def test_dynamic_range_with_one_scale_is_what_litert_computes(network):
    path = network.quantize("--per-channel", "off", scheme="int8-dynamic")
    oracles.assert_close(network.run(path), oracles.run_litert(path, network.samples), 50)


def test_a_grouped_convolution_quantizes_its_input_at_run_time(tmp_path):
    weights = np.random.default_rng(0).normal(size=(16, 4, 3, 3)).astype(np.float32)
    subject = Subject(tmp_path, "float[1,16,8,8] x", "y = Conv<group=4>(x, weights)", weights=weights)
    assert subject.score(program.convert(subject.path, tmp_path / "model.tflite", "--quantize", "int8-dynamic")) > 35


def test_dynamic_range_on_tflite_micro_computes_in_float(network):
    path = network.quantize("--target", "tflm", scheme="int8-dynamic")
    oracles.assert_close(network.run(path), oracles.run_tflite_micro(path, network.samples))


def test_power_of_two_scales(network):
    for tensor in oracles.litert(network.quantize(scheme="pow2-int8")).get_tensor_details():
        grid = tensor["quantization_parameters"]
        assert np.all(np.frexp(grid["scales"])[0] == 0.5) and not grid["zero_points"].any()


@pytest.mark.parametrize(("scheme", "element", "least"), [("int8", "i8", 22), ("int16x8", "i16", 30)])
@pytest.mark.parametrize(("operator", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_layers_are_integers(tmp_path, operator, gates, scheme, element, least):
    inputs = f"float[6,1,5] x, float[1,{8 * gates},5] W, float[1,{8 * gates},8] R, float[1,{16 * gates}] B"
    subject = Subject(tmp_path, inputs, f"y = {operator}<hidden_size=8>(x, W, R, B)")
    summary = program.sprat_json(*subject.arguments(scheme=scheme, to="model.c"))
    assert summary["operators"][operator.lower()] == 1 and summary["quantization"]["snr_db"] < 60
    assert subject.score(run_c(tmp_path / "model.c", subject.samples, subject.want[0])) >= least
    path = subject.quantize("--target", "tflm", scheme=scheme)
    assert ("lstm" if operator == "LSTM" else "fully_connected", element) in layers_of(path)
    assert subject.score(oracles.run_tflite_micro(path, subject.samples[:1]) + subject.want[1:]) >= least
    # LiteRT has no 16-bit LSTM, neither for a float source nor for the file above.
    for_litert = [program.convert(path, tmp_path / "again.tflite"), subject.quantize(scheme=scheme)]
    for path in for_litert:
        assert subject.score(oracles.run_litert(path, subject.samples[:1]) + subject.want[1:]) >= least


@pytest.mark.parametrize("name", ["int8", "uint8", "int16"])
def test_io_type(network, name):
    path = network.quantize("--io-type", name, "--effort", "fast")
    model = oracles.litert(path)
    (given,), (result,) = model.get_input_details(), model.get_output_details()
    assert given["dtype"] == result["dtype"] == np.dtype(name) and (given["name"], result["name"]) == ("x", "y")
    (scale, zero), limits = given["quantization"], np.iinfo(name)
    stored = [[np.clip(np.round(x / scale) + zero, limits.min, limits.max).astype(name)] for (x,) in network.samples]
    scale, zero = result["quantization"]
    assert network.score([[(y.astype(np.float32) - zero) * scale] for (y,) in oracles.run_litert(path, stored)]) > 12
    floats = program.convert(path, network.folder / "floats.tflite", "--io-type", "float32")
    assert network.score(floats) > 12


def test_io_type_needs_a_range(network):
    assert "range" in program.refusal(
        2, "convert", network.path, "-o", network.folder / "x.tflite", "--io-type", "int8"
    )


@pytest.mark.parametrize("scheme", ["int8", "uint8", "int16x8", "int8-dynamic", "int8-weights", "float16"])
@pytest.mark.parametrize("to", ["model.tflite", "model.onnx"])
def test_dequantize_gives_a_clean_float_model(network, scheme, to):
    ports = ["--io-type", "int8"] if scheme == "int8" else []
    path = network.folder / "float.tflite"
    program.sprat("dequantize", network.quantize(*ports, scheme=scheme, to=to), "-o", path)
    assert {tensor["dtype"] for tensor in oracles.litert(path).get_tensor_details()} <= {np.float32, np.int32}
    assert not {"QUANTIZE", "DEQUANTIZE", "CAST", "RELU", "ROUND"} & set(oracles.litert_operators(path))
    assert network.score(path) > 23


def test_dequantize_keeps_a_fused_activation(tmp_path):
    subject = Subject(tmp_path, "float[1,8,4,4] x, float[8,8,1,1] W", "c = Conv(x, W) y = Clip(c, 0.0, 6.0)")
    program.sprat("dequantize", subject.quantize(), "-o", tmp_path / "float.tflite")
    ((y,),) = oracles.run_litert(tmp_path / "float.tflite", [[100 * subject.samples[0][0]]])
    assert (y.min(), y.max()) == (0, 6)


def test_dequantize_restores_an_activation_that_the_range_hid(tmp_path):
    body = "c = Conv(x, W) q = QuantizeLinear(c, step, zero) y = DequantizeLinear(q, step, zero)"
    subject = Subject(
        tmp_path,
        "float[1,8,4,4] x, float[8,8,1,1] W",
        body,
        prepare=lambda x: 3 * x,
        step=np.float32(6 / 255),
        zero=np.uint8(0),
    )
    program.sprat("dequantize", subject.path, "-o", tmp_path / "float.tflite")
    assert subject.score(tmp_path / "float.tflite") > 40
