"""Integer models in steps give exactly the integers of a window."""

import numpy as np
import pytest
from helpers import oracles
from helpers.onnx_models import onnx_model, saved
from helpers.program import convert, run, sprat
from helpers.random_networks import Network
from helpers.streams import Streamed, run_steps
from helpers.tflite_models import VALID


class TimeNetwork(Network):
    """Images whose height is time. Layers are unpadded, or have causal padding in front."""

    def window(self, x, kernel, stride, dilation):
        sizes = [
            (n - (k - 1) * d - 1) // s + 1 for n, k, s, d in zip(x.shape[1:3], kernel, stride, dilation, strict=True)
        ]
        return sizes, {"padding": VALID, "strideH": stride[0], "strideW": 1, "fusedActivationFunction": 0}

    def padded(self, x, rows):
        pads = self.graph.constant([[0, 0], [rows, 0], [0, 0], [0, 0]])
        return self.op("PAD", [x, pads], self.value([1, x.shape[1] + rows, *x.shape[2:]], like=x))

    def cropped(self, x, rows):
        shape = [1, rows, *x.shape[2:]]
        bounds = [self.graph.constant([0, self.between(0, x.shape[1] - rows), 0, 0]), self.graph.constant(shape)]
        return self.op("SLICE", [x, *bounds], self.value(shape, like=x), "Slice")

    def time_layer(self, x):
        taps, dilation, stride = self.between(1, 3), self.pick(1, 1, 2, 5), self.pick(1, 1, 2) if x.shape[1] > 24 else 1
        kind, reach = self.between(0, 4), (taps - 1) * dilation
        if kind == 0:
            y = self.reshape(x, [1, x.shape[1], x.shape[2] * x.shape[3]])
            return self.reshape(self.lstm(y, 8), [1, x.shape[1], 1, 8])
        padded = (
            self.padded(x, self.pick(reach, self.between(0, reach + 1)))
            if self.pick(0, 1) or x.shape[1] < 16 + reach
            else x
        )
        if kind == 1:
            return self.pool(padded, self.pick("MAX", "AVERAGE"), (taps, 1), (stride, 1))
        if kind == 2:
            return self.conv(padded, self.pick(5, 8, 48), (taps, 1), (stride, 1), (dilation, 1))
        y = self.depthwise(padded, (taps, 1), (1, 1), (dilation, 1))
        rows = min(x.shape[1], y.shape[1])
        return self.binary("Add", self.cropped(x, rows), self.cropped(y, rows))


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 60))])
def test_random_int8_networks_give_the_same_integers(tmp_path, seed):
    network = TimeNetwork(seed)
    x = network.input(1, network.between(50, 70), network.pick(1, 2), network.pick(3, 8))
    for _ in range(4):
        x = network.time_layer(x)
    flat = network.reshape(x, [1, int(np.prod(x.shape))])
    head = network.dense(flat, 6) if seed % 2 else network.mean(x)
    source = network.save(tmp_path / "source.tflite", [x, head])
    [window], route = network.samples(1), ["c", "tflm", "tflite"][seed % 3]
    if route == "tflite":
        # LiteRT wants more of an LSTM than these sources have.
        [want] = oracles.run_litert(convert(source, tmp_path / "whole.tflite"), [window])
    else:
        [want] = oracles.run_tflite_micro(source, [window], 2)
    Streamed(source, route, "--stream", "x0:1").assert_gives(want, window, np.inf)


LAYERS = "float[1,4,24] x, float[8,4,3] W, float[8] B, float[8,8,3] V, float[1,24,8] G, float[1,24,8] H, float[1,32,8] L, float[1,32,8] M"
FRONT = "a = Conv(x, W, B) r = Relu(a) b = Conv<pads=[4,0],dilations=[2]>(r, V, B) s = Add(r, b) t = Transpose<perm=[2,0,1]>(s)"
WITH_GRU, WITH_LSTM = f"{FRONT} y = GRU<hidden_size=8>(t, G, H)", f"{FRONT} y = LSTM<hidden_size=8>(t, L, M)"


def source_and_windows(tmp_path, body):
    windows = np.random.default_rng(0).standard_normal((24, 1, 4, 24), np.float32) / 2
    np.save(tmp_path / "windows.npy", windows)
    return saved(onnx_model(LAYERS, body), tmp_path), windows


@pytest.mark.parametrize(
    ("body", "route"),
    [(WITH_GRU, "c"), (WITH_LSTM, "tflm"), (f"{FRONT} y = ReduceMean(t, [0])", "onnx")],
    ids=["gru", "lstm", "mean"],
)
def test_quantizing_gives_the_integers_that_it_gives_without_streaming(tmp_path, body, route):
    source, windows = source_and_windows(tmp_path, body)
    options = ["--quantize", "int8", "--calibration", tmp_path / "windows.npy"]
    stream = Streamed(source, route, "--stream", "x:2", *options)
    (tmp_path / "whole").mkdir()
    whole = convert(source, tmp_path / "whole" / stream.path.name, *options, "--target", stream.report["target"])
    [like] = oracles.run_onnxruntime(source, [[windows[0]]])
    stream.assert_gives(run_steps(whole, [[windows[0]]], like, route)[0], [windows[0]], np.inf)


def test_a_gru_that_the_target_lacks_is_calibrated_in_steps(tmp_path):
    source, windows = source_and_windows(tmp_path, WITH_GRU)
    statistics = tmp_path / "model.stats"
    sprat(
        "calibrate", source, "--data", tmp_path / "windows.npy", "-o", statistics, "--stream", "x:2", "--target", "tflm"
    )
    [want] = oracles.run_onnxruntime(source, [[windows[0]]])
    for data in (statistics, tmp_path / "windows.npy"):
        stream = Streamed(source, "tflm", "--stream", "x:2", "--quantize", "int8", "--calibration", data)
        stream.assert_gives(want, [windows[0]], 20)
    variables = [x for x in oracles.litert(stream.path)._get_ops_details() if x["op_name"] == "READ_VARIABLE"]
    assert {x["result_types"][0] for x in variables} == {np.int8, np.int32}
    oracles.assert_close([want], run(stream.path, tmp_path, [{"x": windows[0]}]), 20)
