"""Float models in steps, in outside runtimes, against the source over a window in ONNX Runtime."""

import numpy as np
import pytest
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, run_onnxruntime
from helpers.program import attempt, refusal
from helpers.streams import Streamed

SIGNAL = "float[1,4,24] x, float[4,4,3] W, float[4,4,3] V, float[4] B"
RECURRENT = (
    f"{SIGNAL}, float[1,12,4] G, float[1,12,4] H, float[1,24] C, float[1,16,4] L, float[1,16,4] M, float[1,32] D"
)
STEPS_FIRST = "a = Conv(x, W, B) t = Transpose<perm=[2,0,1]>(a)"

# The inputs, the graph, and then the step and each output's delay.
CASES = {
    "unpadded": (SIGNAL, "a = Conv(x, W, B) r = Relu(a) y = Conv<dilations=[3]>(r, V)", 1, [8]),
    "causal": (SIGNAL, "a = Conv<pads=[2,0]>(x, W, B) s = Sigmoid(a) y = Conv<pads=[4,0],dilations=[2]>(s, V)", 1, [0]),
    "padding behind a delay": (
        SIGNAL,
        "a = Conv(x, W, B) s = Sigmoid(a) y = Conv<pads=[2,0],strides=[2]>(s, V)",
        2,
        [1],
    ),
    "strides": (SIGNAL, "a = Conv<strides=[2]>(x, W, B) y = Conv<strides=[4]>(a, V)", 8, [0]),
    "chomp": (SIGNAL, "a = Conv<pads=[2,2]>(x, W, B) c = Slice(a, [0], [-2], [2]) y = Add(c, x)", 1, [0]),
    "residual": (SIGNAL, "a = Conv(x, W, B) b = Conv(a, V) c = Slice(x, [1], [-3], [2]) y = Mul(b, c)", 1, [4]),
    "two outputs": (SIGNAL, "y = Conv(x, W, B) a = Conv<strides=[3]>(x, V) z = Tanh(a)", 3, [2, 0]),
    "pools": (
        SIGNAL,
        "a = Conv(x, W, B) m = MaxPool<kernel_shape=[3],pads=[2,0]>(a) p = Pad(m, [0,0,1,0,0,0], 0.5) "
        "y = AveragePool<kernel_shape=[2],strides=[2]>(p)",
        2,
        [1],
    ),
    "zeros in front": (
        SIGNAL,
        "z = ConstantOfShape([1,4,2]) c = Concat<axis=2>(z, x) y = Conv(c, W, B)",
        1,
        [0],
    ),
    "flattened head": (
        f"{SIGNAL}, float[5,44] F",
        "a = Conv<strides=[2]>(x, W, B) f = Flatten(a) y = Gemm<transB=1>(f, F)",
        2,
        [11],
    ),
    "mean and last": (
        SIGNAL,
        "a = Conv(x, W, B) m = ReduceMean<keepdims=0>(a, [2]) l = Gather<axis=2>(a, -1) y = Sub(m, l)",
        1,
        [23],
    ),
    "each item by itself": (
        f"{SIGNAL}, float[4,6] F, float[1,1,6] speaker",
        "t = Transpose<perm=[0,2,1]>(x) m = MatMul(t, F) a = Add(m, speaker) n = Softmax(a) y = Concat<axis=2>(n, t)",
        1,
        [0],
    ),
    "blocks": (SIGNAL, "a = Relu(x) r = Reshape(a, [1,4,6,4]) y = ReduceMax(r, [3])", 4, [0]),
    "gru": (RECURRENT, f"{STEPS_FIRST} y, h = GRU<hidden_size=4,linear_before_reset=1>(t, G, H, C)", 1, [2, 23]),
    "lstm": (RECURRENT, f"{STEPS_FIRST} y, h, c = LSTM<hidden_size=4>(t, L, M, D)", 1, [2, 23, 23]),
    "given start": (
        f"{RECURRENT}, float[1,1,4] start",
        f"{STEPS_FIRST} g = GRU<hidden_size=4>(t, G, H, C, , start) y = Slice(g, [0], [22], [0], [3])",
        3,
        [1],
    ),
    "long history": (
        "float[1,32,150] x, float[32,32,3] W, float[32,32,2] V, float[32] B",
        "a = Conv<dilations=[24],pads=[48,0]>(x, W, B) t = Tanh(a) b = Conv<dilations=[31],strides=[2]>(t, V) "
        "c = Slice(x, [0], [119], [2], [2]) d = Add(b, c) y = MaxPool<kernel_shape=[2],strides=[2]>(d)",
        4,
        [8],
    ),
    "picture of sound": (
        "float[1,2,6,24] x, float[3,2,3,3] W, float[3,1,3,2] V",
        "a = Conv<pads=[1,2,1,0],strides=[2,1]>(x, W) y = Conv<group=3,pads=[1,0,1,0]>(a, V)",
        1,
        [1],
    ),
}
ROUTES = ["tflite", "onnx", "tflm", "circle", "c"]


def streamed(tmp_path, inputs, body, route):
    model = onnx_model(inputs, body)
    return model, Streamed(saved(model, tmp_path), route, "--stream", "x:-1")


# Each case takes one route in turn, and the others among the slow tests. Only C has rings.
@pytest.mark.parametrize(
    ("name", "route"),
    [
        pytest.param(name, route, marks=[] if route == usual else [pytest.mark.slow])
        for place, name in enumerate(CASES)
        for usual in ["c" if name == "long history" else ROUTES[place % 4]]
        for route in ROUTES
    ],
)
def test_steps_give_the_windows_answers(tmp_path, name, route):
    inputs, body, step, delays = CASES[name]
    model, stream = streamed(tmp_path, inputs, body, route)
    assert (stream.inputs[0]["step"], [port["delay"] for port in stream.outputs]) == (step, delays)
    [window] = random_samples(model, 1)
    stream.assert_gives(run_onnxruntime(tmp_path / "source.onnx", [window])[0], window)
    assert stream.report["macs"] <= stream.report["stream"]["window_macs"] // 2


def test_a_head_answers_for_every_later_window_even_behind_layers_that_pad_both_ends(tmp_path):
    body = "a = Conv<strides=[2]>(x, W, B) b = Conv<pads=[1,1]>(a, V) y = GlobalAveragePool(b)"
    _, stream = streamed(tmp_path, SIGNAL, body, "tflite")
    assert stream.report["stream"]["equals_every_window"]
    signal = np.random.default_rng(0).standard_normal((1, 4, 40), np.float32)
    want = run_onnxruntime(tmp_path / "source.onnx", [[signal[..., at : at + 24]] for at in range(0, 17, 2)])
    assert_close(want, [[answer] for answer in stream.answers([signal], want[0])[0]], 90)


def test_a_sequence_goes_on_as_in_a_longer_window(tmp_path):
    body = f"{STEPS_FIRST} y = GRU<hidden_size=4>(t, G, H, C)"
    _, stream = streamed(tmp_path, RECURRENT, body, "c")
    assert not stream.report["stream"]["equals_every_window"]
    longer = onnx_model(RECURRENT.replace("1,4,24", "1,4,90"), body)
    [signal] = random_samples(longer, 1)
    [want] = run_onnxruntime(saved(longer, tmp_path, "longer.onnx"), [signal])
    assert_close([want], [stream.answers(signal, want)], 90)


def test_looking_ahead_becomes_a_delay_and_a_warning(tmp_path):
    model, stream = streamed(tmp_path, SIGNAL, "a = Conv<pads=[1,1]>(x, W, B) y = Conv<pads=[1,1]>(a, V)", "onnx")
    [window] = random_samples(model, 1)
    [want] = run_onnxruntime(tmp_path / "source.onnx", [window])
    assert_close([[want[0][..., :22]]], [[stream.answers(window, want)[0][..., :22]]], 90)
    said = attempt("convert", tmp_path / "source.onnx", "-o", stream.path, "--stream", "x:2")
    assert "last 2 items" in said.stderr and "delayed by 2 items" in said.stdout


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Conv(x, W) culprit = Softmax<axis=2>(a) y = Relu(culprit)", "across all of the time axis"),
        ("culprit = Conv<pads=[1,1]>(x, W) y = GlobalAveragePool(culprit)", "pads the end"),
        ('culprit = Pad<mode="reflect">(x, [0,0,2,0,0,0]) y = Conv(culprit, W)', "copies of its own items"),
        ("a = Conv(x, W) culprit = Add(a, P) y = Conv(culprit, V)", "tied to places"),
        (f'{STEPS_FIRST} culprit = GRU<hidden_size=4,direction="reverse">(t, G, H) y = Relu(culprit)', "backwards"),
    ],
)
def test_the_node_that_cannot_stream_is_named(tmp_path, body, words):
    model = onnx_model(f"{RECURRENT}, float[22] P", body)
    for node in model.graph.node:
        node.name = node.output[0]
    said = refusal(4, "convert", saved(model, tmp_path), "-o", tmp_path / "model.c", "--stream", "x:2")
    assert "'culprit' cannot stream" in said and words in said


@pytest.mark.parametrize(
    ("setting", "code", "words"),
    [
        ("x", 2, "NAME:AXIS"),
        ("z:1", 2, "not an input"),
        ("x:0", 2, "no window"),
        ("x:3", 2, "no window"),
        ("x:2", 4, "--input-shape"),
    ],
)
def test_bad_settings_are_explained(tmp_path, setting, code, words):
    source = saved(onnx_model("float[1,4,time] x", "y = Relu(x)"), tmp_path)
    assert words in refusal(code, "convert", source, "-o", tmp_path / "model.c", "--stream", setting)
