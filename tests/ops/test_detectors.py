"""SSD and MoveNet on photographs. One step's difference can change what they pick, so inner values are checked too."""

import flatbuffers
import numpy as np
import pytest
from helpers import generated_c, oracles, program, tflite_models

SIZES = {"ssd_mobilenet_v1_u8": 300, "movenet_lightning_i8": 192}


def photographs(name, *indices):
    at = np.arange(SIZES[name]) * 256 // SIZES[name]
    photos = np.load(program.shared("data/photos.npz"))["x"]
    return [[photos[index][at][:, at][None]] for index in indices]


def with_inner_values(name, folder):
    """The model, giving the result of every operator after its own outputs."""
    model = tflite_models.load(program.shared(f"models/tflite/{name}.tflite"))
    graph, model.signatureDefs = model.subgraphs[0], None
    graph.outputs = list(dict.fromkeys([*graph.outputs, *(index for op in graph.operators for index in op.outputs)]))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (folder / "inner.tflite").write_bytes(builder.Output())
    return folder / "inner.tflite"


def assert_same(want, got):
    """Integers must be equal, and floats equal up to rounding."""
    for index, first in enumerate(want[0]):
        column = [[[sample[index]] for sample in side] for side in (want, got)]
        oracles.assert_close(*column, 110 if first.dtype.kind == "f" else np.inf)


@pytest.mark.parametrize("name", SIZES)
def test_every_value_matches_litert(name, tmp_path):
    path, samples = with_inner_values(name, tmp_path), photographs(name, 20)
    want = oracles.run_litert(path, samples)
    port = oracles.litert(path).get_input_details()[0]["name"]
    assert_same(want, program.run(path, tmp_path, [{port: x} for (x,) in samples]))
    assert_same(want, oracles.run_litert(program.convert(path, tmp_path / "out.tflite", "--no-check"), samples))


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("has_inner_values", [False, True])
def test_generated_c_matches_litert(name, has_inner_values, tmp_path):
    path = with_inner_values(name, tmp_path) if has_inner_values else program.shared(f"models/tflite/{name}.tflite")
    samples = photographs(name, 20, 24)
    want = oracles.run_litert(path, samples)
    source = program.convert(path, tmp_path / "model.c", "--no-check")
    assert_same(want, generated_c.run_c(source, samples, want[0], "-O1", "-fno-sanitize=all"))


def onnx_and_litert(name, folder, samples):
    """ONNX rounds quantized operators otherwise than TFLite, so its results are only close."""
    path = program.shared(f"models/tflite/{name}.tflite")
    converted = program.convert(path, folder / "model.onnx", "--no-check")
    return zip(oracles.run_litert(path, samples), oracles.run_onnxruntime(converted, samples), strict=True)


def test_ssd_finds_the_same_objects_as_onnx(tmp_path):
    name = "ssd_mobilenet_v1_u8"
    for (boxes, classes, scores, _), got in onnx_and_litert(name, tmp_path, photographs(name, 0, 24)):
        confident = np.flatnonzero(scores[0] > 0.6)
        assert confident.size > 0
        for index in confident:
            is_near = np.abs(got[0][0] - boxes[0, index]).max(1) < 0.05
            assert np.any(is_near & (got[1][0] == classes[0, index]) & (np.abs(got[2][0] - scores[0, index]) < 0.05))


def test_movenet_finds_the_same_joints_as_onnx(tmp_path):
    name = "movenet_lightning_i8"
    for (want,), (got,) in onnx_and_litert(name, tmp_path, photographs(name, 20, 24)):
        is_confident = want[..., 2] > 0.4
        assert is_confident.sum() >= 5
        assert np.abs(want - got)[is_confident][:, :2].max() < 0.05


@pytest.mark.parametrize("name", SIZES)
def test_features_as_onnx_are_as_close_as_litert_is_to_itself(name, tmp_path):
    path, samples = with_inner_values(name, tmp_path), photographs(name, 20)
    (want,), (accelerated,) = (oracles.run_litert(path, samples, kernels) for kernels in ("BUILTIN_REF", "AUTO"))
    (got,) = oracles.run_onnxruntime(program.convert(path, tmp_path / "model.onnx", "--no-check"), samples)
    features = [index for index, value in enumerate(want) if value.ndim == 4 and value.size > 1000]
    assert len(features) > 30
    for index in features:
        spread = min(oracles.signal_to_noise(want[index], accelerated[index]), 40)
        assert oracles.signal_to_noise(want[index], got[index]) > spread - 4, f"output {index}"
