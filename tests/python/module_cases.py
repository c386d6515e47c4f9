"""Float modules of sprat.torch. test_package.py runs this file with the built wheel on the path."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import sprat
import torch
from helpers import aten_cases, exports, tflite_models
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, litert, run_litert, run_onnxruntime
from helpers.program import shared
from helpers.training import NETWORKS, network_file, outputs_of, take_steps
from sprat.torch import to_module

# In the syntax of onnx_model, where capitals are weights.
GRAPHS = {
    "functions": (
        "float[3,4] x, float[3,4] y, int64[3,4] i",
        "p = Sigmoid(x) g = Greater(x, y) j = Sub(i, [1]) "
        + " ".join(
            f"{op}_ = {op}(x)"
            for op in [
                "Abs",
                "Neg",
                "Sign",
                "Floor",
                "Ceil",
                "Round",
                "Exp",
                "Erf",
                "Sin",
                "Cos",
                "Atan",
                "Sinh",
                "Tanh",
            ]
        )
        + " ".join(f" {op}_ = {op}(p)" for op in ["Sqrt", "Reciprocal", "Log", "Asin", "Acos", "Atanh", "Tan"])
        + " ".join(
            f" {op}_ = {op}(x)" for op in ["Gelu", "Softplus", "Mish", "HardSwish", "HardSigmoid", "LeakyRelu", "Elu"]
        )
        + " ".join(f" {op}_ = {op}(x, y)" for op in ["Sub", "Div", "Max", "Min", "PRelu", "Less", "Equal"])
        + """ power = Pow(p, y) chosen = Where(g, x, y) other = Not(g) half = Div(j, [2]) rest = Mod(j, [2])
        whole = Cast<to=6>(x) limited = Clip(x, -0.5, 0.25) exact = Mod<fmod=1>(x, y)""",
    ),
    "images": (
        "float[1,4,7,6] x, float[6,2,3,2] W, float[6] B, float[4,3,3,2] V",
        """a = Conv<group=2, strides=[2,1], dilations=[1,2], pads=[1,0,2,1]>(x, W, B)
        b = ConvTranspose<group=2, strides=[2,3], pads=[1,0,0,1], output_padding=[1,2]>(x, V, B)
        c = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,1], ceil_mode=1>(x)
        d = AveragePool<kernel_shape=[3,3], strides=[2,1], pads=[1,1,1,1]>(x)
        e = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(x)
        f = Resize<mode="linear">(x, , , [1,4,10,13])
        g = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , [1,4,4,9])
        h = Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">(x, , , [1,4,11,15])
        k = DepthToSpace<blocksize=2>(x) m = InstanceNormalization(a, B, B)""",
    ),
    "moves": (
        "float[3,4,5] x, int64[3,2,5] i, int64[2,2] k, float[2,5] u",
        """a = Slice(x, [-1,1], [0,5], [1,2], [-2,3]) b, c = Split<axis=2>(x, [2,3]) d = Tile(x, [2,1,1])
        e = Pad<mode="reflect">(x, [0,2,1,1,0,3]) f = Pad<mode="edge">(x, [1,0,0,0,2,0])
        g = Pad<mode="wrap">(x, [0,0,2,1,0,0]) h = Pad(x, [1,0,0,0,0,2], 1.5) j = Sub(k, [2])
        l = Gather<axis=1>(x, j) m = GatherElements<axis=1>(x, i) n = GatherND(x, k) o = Expand(u, [3,2,5])
        p = ScatterElements<axis=1, reduction="add">(x, i, m) q = ScatterND<reduction="max">(x, k, u)
        r = Concat<axis=1>(x, o) s = Transpose<perm=[2,0,1]>(x)""",
    ),
    "reductions": (
        "float[3,4,6] x",
        """a = ReduceSum(x, [0,2]) b = ReduceProd(x, [0,1]) c = ReduceMax(x, [1]) d = ArgMin<axis=1>(x)
        e = CumSum<exclusive=1, reverse=1>(x, 1) f, g = TopK<axis=1, largest=0>(x, [2]) h = LogSoftmax<axis=0>(x)
        i = LpNormalization<axis=1>(x) j = ReduceMean(x, [2])""",
    ),
    "recurrent": (
        "float[steps,batch,3] x, float[2,16,3] W, float[2,16,4] R, float[2,32] B, float[1,12,3] V, float[1,12,4] S, float[1,24] C",
        """a, b, c = LSTM<hidden_size=4, direction="bidirectional">(x, W, R, B)
        d, e = GRU<hidden_size=4, direction="reverse">(x, V, S, C) f, g = GRU<hidden_size=4, linear_before_reset=1>(x, V, S)""",
    ),
    "open sizes": (
        "float[batch,2,steps,steps] x, float[3,2,3,3] W",
        """a = Conv<strides=[2,2], auto_pad="SAME_UPPER">(x, W) b = Flatten(a) s = Shape(b) n = Size(a)
        r = Range(0, n, 2) p = Relu(x) q = NonZero(p) t = Slice(x, [1], [-1], [3])""",
    ),
    "control": (
        "float[2,3] x, float[3,3] W",
        """s = ReduceSum<keepdims=0>(x) c = Greater(s, 0.0)
        a = If(c) <then_branch = t () => (float[2,3] p) { p = Relu(x) }, else_branch = e () => (float[2,3] q) { q = Neg(x) }>
        b = Loop(3, , a) <body = l (int64 i, bool go, float[2,3] h) => (bool on, float[2,3] k) {
            on = Identity(go) m = MatMul(h, W) k = Tanh(m) }>""",
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_operators_match_onnxruntime(tmp_path, name):
    model = onnx_model(*GRAPHS[name])
    source, samples = saved(model, tmp_path), random_samples(model, 3, batch=2, steps=6)
    module, want = to_module(source), run_onnxruntime(source, samples)
    exports.assert_same(want, outputs_of(module, samples), [port.name for port in model.graph.output])
    if name != "open sizes":
        stacks = exports.leaves(module(*(np.stack(column) for column in zip(*samples, strict=True))))
        exports.assert_same(want, list(zip(*stacks, strict=True)))


@pytest.mark.slow
@pytest.mark.parametrize("group", aten_cases.GROUPS)
def test_operators_match_pytorch(group):
    exported, sample, want, labels = aten_cases.prepare(aten_cases.GROUPS[group])
    exports.assert_same([want], outputs_of(to_module(exported), [sample]), labels)


@pytest.mark.parametrize(
    "name",
    ["kws01_f32", "kws01_hybrid", "face_detect_short_f16", "mnist_lstm_f32", "dtln_stage1_hybrid", "while_dynamic_f32"],
)
def test_real_models_match_litert(name):
    source, rng = shared(f"models/tflite/{name}.tflite"), np.random.default_rng(0)
    sample = [rng.random(port["shape"]).astype(port["dtype"]) for port in litert(source).get_input_details()]
    assert_close(run_litert(source, [sample]), outputs_of(to_module(source), [sample]), 40 if "hybrid" in name else 80)


@pytest.mark.parametrize("name", NETWORKS)
def test_batches_match_pytorch_and_gradients_reach_every_weight(name):
    network, x, source = network_file(name)
    module = to_module(source)
    assert_close(exports.answers(network, [[x]]), outputs_of(module, [[x]]))
    module(x).square().sum().backward()
    learned = {name: part for name, part in module.named_parameters() if part.requires_grad}
    assert [name for name, part in learned.items() if part.grad is None or not part.grad.any()] == []
    # Only the factors and shifts of norms, and second biases, are folded away.
    matrices = sum(part.numel() for part in network.parameters() if part.ndim > 1)
    assert matrices < sum(map(torch.numel, learned.values())) <= sum(map(torch.numel, network.parameters()))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("extension", ["tflite", "onnx"])
def test_what_was_learned_is_converted(tmp_path, name, extension):
    _, x, source = network_file(name)
    module, output = to_module(source), tmp_path / f"tuned.{extension}"
    losses = take_steps(module, x)
    assert losses[-1] < losses[0]
    sprat.convert(module, output)
    samples = [[row[None].numpy()] for row in x[:3]]
    run = run_litert if extension == "tflite" else run_onnxruntime
    assert_close(run(output, samples), outputs_of(module, samples))
    before, after = sprat.load(source), sprat.load(output)
    assert (after.inputs, after.outputs) == (before.inputs, before.outputs)


def test_masks_and_tables_are_frozen_and_equal_biases_are_apart(tmp_path):
    constants = {"mask": np.triu(np.full((4, 4), -1e9, np.float32), 1), "zero": np.full(4, 0.5, np.float32)}
    body = "a = Gemm(x, W, zero) b = Mul(a, R) c = Add(b, mask) d = Softmax(c) e = Gemm(d, W, zero)"
    module = to_module(saved(onnx_model("float[4,4] x, float[4,4] W, float[4,4] R", body, **constants), tmp_path))
    kinds = sorted((part.requires_grad, part.ndim) for part in module.parameters())
    assert kinds == [(False, 2), (False, 2), (True, 1), (True, 1), (True, 2)]


def test_weights_count_in_their_own_unit(tmp_path):
    weights = np.random.default_rng(0).standard_normal((3, 50)).astype(np.float32) / 1e5
    module = to_module(saved(onnx_model("float[1,50] x", "y = Gemm<transB=1>(x, w)", w=weights), tmp_path))
    assert 0.04 < module.weights.w.std() < 0.1
    assert np.array_equal(module.real_weights()["w"].detach(), weights)


def test_open_sizes_can_be_fixed_when_converting(tmp_path):
    model = onnx_model("float[batch,2,3] x, float[6,2] W", "a = Flatten(x) y = MatMul(a, W)")
    module, samples = to_module(saved(model, tmp_path)), random_samples(model, batch=5)
    sprat.convert(module, tmp_path / "five.tflite", input_shape={"x": (5, 2, 3)})
    assert sprat.load(tmp_path / "five.tflite").outputs[0].shape == (5, 2)
    assert_close(run_litert(tmp_path / "five.tflite", samples), outputs_of(module, samples))
    assert sprat.convert(module, tmp_path / "one.c")["macs"] == 12


def test_state_is_passed_from_step_to_step():
    source = shared("models/tflite/mnist_lstm_f32.tflite")
    module, x = to_module(source), np.random.default_rng(0).random((2, 1, 28, 28), np.float32)
    first, state = module.step(None, x[0].repeat(3, 0))
    second, _ = module.step(state, x[1].repeat(3, 0))
    assert_close(run_litert(source, x[:, None]), [exports.leaves(first[2:]), exports.leaves(second[2:])])


def test_copies_train_apart_and_load_each_other():
    _, x, source = network_file("vision")
    module = to_module(source)
    twin = copy.deepcopy(module)
    take_steps(twin, x)
    assert not torch.equal(module(x), twin(x))
    module.load_state_dict(twin.state_dict())
    assert torch.equal(module(x=x), twin(x))
    assert sprat.inspect(module)["signatures"][0]["inputs"][0]["name"] == "x"


def test_mistakes_are_named(tmp_path):
    _, x, source = network_file("vision")
    module = to_module(source)
    with pytest.raises(sprat.UsageError, match=r"'x' takes \[1, 3, 8, 8\] or a batch"):
        module(x[..., :7])
    with pytest.raises(sprat.UsageError, match="takes x"):
        module(x, x)
    with pytest.raises(sprat.UsageError, match="does not take 'quantise'"):
        to_module(source, quantise="int8")
    next(module.parameters()).data.fill_(torch.nan)
    with pytest.raises(sprat.UsageError, match="no longer a number"):
        sprat.convert(module, tmp_path / "broken.tflite")


def test_all_refused_operators_are_named_at_once(tmp_path):
    graph = tflite_models.Graph()
    x, outputs = graph.input([2]), [graph.tensor([2]), graph.tensor([2], np.uint32)]
    graph.op("Mystery", [x], outputs[:1], b"")
    graph.op("CAST", [x], outputs[1:])
    graph.save(tmp_path / "odd.tflite", outputs)
    with pytest.raises(sprat.UnsupportedError, match=r"(?s)custom operator Mystery.*cast on torch.uint32"):
        to_module(tmp_path / "odd.tflite")


def test_only_fine_tuning_imports_pytorch():
    subprocess.run([sys.executable, "-c", "import sys, sprat; assert 'torch' not in sys.modules"], check=True)
