"""The Python API. test_package.py runs this file with the built wheel on the path."""

import logging
import signal
import threading

import numpy as np
import onnx
import pytest
import sprat
import torch
from helpers.oracles import assert_close, run_litert
from helpers.program import ROOT, convert, sprat_json
from torch.utils.data import DataLoader, TensorDataset

EXAMPLE = ROOT / "examples/fashion_mnist"
MODEL = EXAMPLE / "fashion.pt2"
IMAGES, LABELS = (np.load(EXAMPLE / "test.npz")[name][:50] for name in "xy")
DATASET = TensorDataset(torch.tensor(IMAGES), torch.tensor(LABELS))


def onnx_file(path, graph):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g ' + graph), path)
    return path


@pytest.mark.parametrize(
    "make",
    [
        lambda: IMAGES,
        lambda: torch.tensor(IMAGES),
        lambda: {"pixels": IMAGES},
        lambda: (IMAGES, LABELS),
        lambda: list(IMAGES),
        lambda: (image[None] for image in IMAGES),
        lambda: DataLoader(DATASET, batch_size=16),
        lambda: DATASET,
    ],
    ids=["array", "tensor", "mapping", "pair", "list", "generator", "loader", "dataset"],
)
def test_data_in_any_form_gives_the_bytes_of_the_command(tmp_path, make):
    np.save(tmp_path / "x.npy", IMAGES)
    convert(MODEL, tmp_path / "a.tflite", "--quantize", "int8", "--effort", "fast", "--calibration", tmp_path / "x.npy")
    sprat.convert(MODEL, tmp_path / "b.tflite", quantize="int8", effort="fast", calibration=make())
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def test_a_module_is_exported_for_inference_and_left_as_it_was(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.BatchNorm2d(3), torch.nn.Dropout())
    x = torch.randn(1, 2, 6, 6)
    sprat.convert(module, tmp_path / "module.tflite", example_inputs=x)
    assert module.training and module[1].num_batches_tracked == 0
    sprat.convert(torch.export.export(module.eval(), (x,)), tmp_path / "program.tflite")
    wanted = [[module(x).detach().numpy()]]
    for name in ("module.tflite", "program.tflite"):
        assert_close(wanted, run_litert(tmp_path / name, [[x.numpy()]]))
    assert_close(wanted, [[sprat.load(module, example_inputs=(x,))(x)]])
    with pytest.raises(sprat.UsageError, match="example_inputs"):
        sprat.convert(module, tmp_path / "m.tflite")


def test_a_loaded_model_is_inspected_and_called(tmp_path):
    path = onnx_file(
        tmp_path / "m.onnx", "(float[N,2] x, float k) => (float[N,2] y, float[N,2] z) { y = Mul(x, k) z = Neg(x) }"
    )
    model = sprat.load(path)
    assert model.inputs == [sprat.Port("x", "f32", ("N", 2)), sprat.Port("k", "f32", ())]
    y, z = model(np.asfortranarray([[1.0, 2], [3, 4]]), k=2)
    assert (y.tolist(), z.tolist(), y.dtype) == ([[2, 4], [6, 8]], [[-1, -2], [-3, -4]], np.float32)
    fixed = sprat.load(path, input_shape={"x": (1, 2)}, input_value={"k": 0.5})
    assert fixed([[2.0, 4.0]])[0].tolist() == [[1, 2]]
    for wrong in ([np.zeros((2, 3)), 1], [np.zeros((2, 2))], ["text", 1]):
        with pytest.raises(sprat.UsageError):
            model(*wrong)


def test_the_other_commands_return_what_json_prints(tmp_path):
    int8, samples = tmp_path / "int8.tflite", tmp_path / "samples.npz"
    np.savez(samples, x=IMAGES, y=LABELS)
    sprat.calibrate(MODEL, IMAGES, tmp_path / "m.stats")
    sprat.convert(MODEL, int8, quantize="int8", calibration=tmp_path / "m.stats", skip_pass=["merge-slices"])
    assert sprat.evaluate(int8, DataLoader(DATASET, batch_size=7)) == sprat_json("evaluate", int8, "--data", samples)
    assert sprat.compare(MODEL, int8, IMAGES) == sprat_json("compare", MODEL, int8, "--data", samples)
    assert sprat.inspect(int8) == sprat_json("inspect", int8)
    assert sprat.listing("targets") == sprat_json("list", "targets")
    assert sprat.verify(int8, target="tflm")["findings"] == []
    assert "quantize" not in sprat.dequantize(int8, tmp_path / "float.onnx")["operators"]
    assert sprat.extract(MODEL, tmp_path / "part.onnx", from_="relu", to="relu_1")["operators"]["depthwise_conv"] == 1
    assert sprat.run(int8, IMAGES, tmp_path / "out.npz")["samples"] == len(IMAGES)


def test_errors_are_exceptions_by_kind(tmp_path):
    (tmp_path / "empty.onnx").touch()
    with pytest.raises(sprat.MalformedError, match="empty.onnx"):
        sprat.load(tmp_path / "empty.onnx")
    with pytest.raises(sprat.UnsupportedError, match="Frobnicate"):
        sprat.inspect(onnx_file(tmp_path / "m.onnx", "(float[2] x) => (float[2] y) { y = Frobnicate(x) }"))
    with pytest.raises(sprat.UsageError, match="hint: .*quantize"):
        sprat.convert(MODEL, tmp_path / "m.c", quantise="int8")
    with pytest.raises(sprat.CheckFailedError):
        sprat.convert(MODEL, tmp_path / "m.c", ram=100)


def test_pruning_takes_a_budget_and_samples(tmp_path):
    result = sprat.prune(MODEL, tmp_path / "m.tflite", macs="50%", calibration=IMAGES)
    assert result["pruning"]["refitted"] and result["macs"] <= result["pruning"]["source_macs"] / 2


def test_a_first_call_with_raw_pixels_gets_a_hint(tmp_path, caplog):
    graph = "(float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] W = {2}> { y = Conv(x, W) }"
    model = sprat.load(onnx_file(tmp_path / "m.onnx", graph))
    pixels = np.arange(0, 256, 16, dtype=np.float32).reshape(1, 1, 4, 4)
    with caplog.at_level(logging.INFO, "sprat"):
        assert np.array_equal(model(pixels), 2 * pixels)
        model(pixels)
    assert caplog.text.count("pixels of 0..255") == 1


def test_notes_are_logged_and_warnings_warn(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "sprat"):
        sprat.convert(
            onnx_file(tmp_path / "m.onnx", "(float[N,2] x) => (float[N,2] y) { y = Relu(x) }"), tmp_path / "m.c"
        )
    assert "open batch" in caplog.text
    with pytest.warns(UserWarning, match="timing"):
        sprat.convert(MODEL, tmp_path / "m.tflite", quantize="int8", calibration="random")


def test_another_thread_runs_meanwhile_and_can_interrupt(tmp_path):
    """The timer's thread needs the GIL, and without the interrupt the loop would end in an UnsupportedError."""
    graph = """(float[256,256] x) => (float[256,256] y) <int64 n = {1000000000}, bool c = {1}> {
        y = Loop(n, c, x) <body = b (int64 i, bool go, float[256,256] a) => (bool on, float[256,256] z) {
            on = Identity(go) z = Tanh(a) }> }"""
    model = onnx_file(tmp_path / "m.onnx", graph)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sprat.run(model, np.ones((256, 256), np.float32), tmp_path / "out.npz")
    assert not (tmp_path / "out.npz").exists()
