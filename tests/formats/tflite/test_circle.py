"""Circle's own operators and types, against onert where it has them, and else against PyTorch."""

import importlib

import flatbuffers
import numpy as np
import pytest
import torch
from helpers import oracles
from helpers.program import attempt, convert, refusal, run
from helpers.tflite_models import RELU, Graph, filled, load, type_code
from torch.nn import functional


def circle(name):
    return importlib.import_module(f"circle_schema.v0_10.circle.{name}")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


class CircleGraph(Graph):
    def own_op(self, name, inputs, output, options, **fields):
        self.op("ADD", inputs, output)
        number = getattr(circle("BuiltinOperator").BuiltinOperator, name)
        filled(self.model.operatorCodes[-1], builtinCode=number, deprecatedBuiltinCode=number)
        table = options + "Options"
        self.table.operators[-1].builtinOptionsType = getattr(circle("BuiltinOptions").BuiltinOptions, table)
        self.table.operators[-1].builtinOptions = filled(getattr(circle(table), table + "T")(), **fields)
        return output

    def own_constant(self, shape, type_name, content, *scales):
        index = self.tensor(shape, np.int8, *scales, buffer=self.buffer(content))
        self.table.tensors[index].type = getattr(circle("TensorType").TensorType, type_name)
        return index

    def save(self, path, outputs):
        self.returns(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(filled(self.model, version=0).Pack(builder), b"CIR0")
        path.write_bytes(builder.Output())
        return path


def expect_everywhere(path, samples, want, min_db=90):
    """`sprat run`, and the model as TFLite in LiteRT and as ONNX in ONNX Runtime."""
    named = [{f"x{index}": x for index, x in enumerate(sample)} for sample in samples]
    oracles.assert_close(want, run(path, path.parent, named), min_db)
    oracles.assert_close(want, oracles.run_litert(convert(path, path.with_suffix(".tflite")), samples), min_db)
    oracles.assert_close(want, oracles.run_onnxruntime(convert(path, path.with_suffix(".onnx")), samples), min_db)


def in_onert_after_rewriting(path, samples):
    return oracles.run_onert(convert(path, path.with_name("out.circle")), samples)


@pytest.mark.parametrize("shape", [(2, 4, 4, 4), (2, 4, 5)])
def test_instance_norm(tmp_path, shape):
    g, x, scale, shift = CircleGraph(), noise(*shape), noise(4, seed=1), noise(4, seed=2)
    inputs = [g.input(shape), g.constant(scale), g.constant(shift)]
    y = g.own_op("INSTANCE_NORM", inputs, g.tensor(shape), "InstanceNorm", epsilon=0.01, fusedActivationFunction=RELU)
    path, axis = g.save(tmp_path / "in.circle", [y]), 3 if len(shape) == 4 else 1
    affine = {"weight": torch.tensor(scale), "bias": torch.tensor(shift)}
    want = [
        [functional.instance_norm(torch.tensor(x).movedim(axis, 1), **affine, eps=0.01).relu().movedim(1, axis).numpy()]
    ]
    expect_everywhere(path, [[x]], want)
    oracles.assert_close(want, in_onert_after_rewriting(path, [[x]]))


def rms_norm(g):
    inputs = [g.input([2, 3, 8]), g.constant(noise(8))]
    return g.own_op("RMS_NORM", inputs, g.tensor([2, 3, 8]), "RmsNorm", epsilon=0.01), [noise(2, 3, 8, seed=1)]


def rope(g):
    inputs = [g.input([1, 3, 1, 8]), g.constant(noise(1, 1, 1, 8)), g.constant(noise(1, 1, 1, 8, seed=1))]
    return g.own_op("ROPE", inputs, g.tensor([1, 3, 1, 8]), "RoPE"), [noise(1, 3, 1, 8, seed=2)]


@pytest.mark.parametrize("layer", [rms_norm, rope])
def test_operators_that_onert_has(tmp_path, layer):
    g = CircleGraph()
    y, sample = layer(g)
    path = g.save(tmp_path / "in.circle", [y])
    want = oracles.run_onert(path, [sample])
    expect_everywhere(path, [sample], want)
    oracles.assert_close(want, in_onert_after_rewriting(path, [sample]))


def gru_model(path, layer, state, **options):
    """PyTorch's gates are reset, update and candidate; Circle has the first two the other way round."""
    g = CircleGraph()
    stacks = [layer.weight_ih_l0, layer.bias_ih_l0, layer.weight_hh_l0, layer.bias_hh_l0]
    constants = [g.constant(torch.cat([rows.chunk(3)[gate] for gate in (1, 0, 2)]).detach().numpy()) for rows in stacks]
    inputs = [g.input([6, 1, 3]), *constants, g.constant(state)]
    return g.save(path, [g.own_op("GRU", inputs, g.tensor([1, 1, 4]), "GRU", **options)])


def test_gru(tmp_path):
    torch.manual_seed(0)
    layer, x, state = torch.nn.GRU(3, 4), noise(6, 1, 3), noise(1, 4, seed=1)
    path = gru_model(tmp_path / "in.circle", layer, state)
    want = [[layer(torch.tensor(x), torch.tensor(state)[None])[1].detach().numpy()]] * 2
    expect_everywhere(path, [[x]] * 2, want)
    oracles.assert_close(want, in_onert_after_rewriting(path, [[x]] * 2))
    path = gru_model(tmp_path / "in.circle", layer, state, returnSequences=True)
    assert "GRU" in refusal(4, "convert", path, "-o", tmp_path / "out.tflite")


def test_attention_keeps_its_caches_as_state(tmp_path):
    g, heads, width, steps = CircleGraph(), 2, 4, 3
    weights = [noise(8, 8, seed=seed) for seed in range(4)]
    inputs = [g.input([1, 1, 8]), *map(g.constant, weights), *(g.input([1, 1, size]) for size in (width, width, 32))]
    inputs += [*(g.tensor([1, 32, heads, width], isVariable=True) for _ in "kv"), g.input([1], np.int64)]
    path = g.save(tmp_path / "in.circle", [g.own_op("ATTENTION", inputs, g.tensor([1, 1, 8]), "Attention")])

    x, angles = noise(steps, 8, seed=5), np.tile(noise(steps, width // 2, seed=6) * 3, 2)
    q, k, v = (torch.tensor(x @ w.T).view(steps, heads, width).transpose(0, 1) for w in weights[:3])
    q, k = (
        y * torch.tensor(np.cos(angles)) + torch.cat([-y[..., 2:], y[..., :2]], -1) * torch.tensor(np.sin(angles))
        for y in (q, k)
    )
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).reshape(steps, 8)
    want = [[row[None, None]] for row in mixed.numpy() @ weights[3].T]
    masks = np.triu(np.full([steps, 32], -np.inf, np.float32), 1)
    samples = [
        [*(rows[step][None, None] for rows in (x, np.cos(angles), np.sin(angles), masks)), np.int64([step])]
        for step in range(steps)
    ]
    oracles.assert_close(want, oracles.run_litert(convert(path, tmp_path / "out.tflite"), samples))


def test_binary_coded_layers_survive_but_only_as_circle(tmp_path):
    g = CircleGraph()
    inputs = [g.input([32, 1]), g.constant(noise(2)), g.constant([[5], [9]]), None, g.constant([[1, 2]])]
    y = g.own_op("BCQ_FULLY_CONNECTED", inputs, g.tensor([2, 1]), "BCQFullyConnected", weightsHiddenSize=32)
    path = g.save(tmp_path / "in.circle", [y])
    model = circle("Model").ModelT.InitFromPackedBuf(convert(path, tmp_path / "out.circle").read_bytes(), 0)
    (op,) = model.subgraphs[0].operators
    assert (model.operatorCodes[0].builtinCode, op.builtinOptions.weightsHiddenSize, op.inputs[3]) == (-3, 32, -1)
    assert "BCQ_FULLY_CONNECTED" in refusal(4, "convert", path, "-o", tmp_path / "out.tflite")


def ggml_weights(kind, rows, columns):
    """The stored blocks of 32, and their real values. Scales have either sign."""
    rng, content, reals = np.random.default_rng(0), b"", []
    for _ in range(rows * columns // 32):
        scale, extra = rng.uniform(-0.1, 0.1, 2).astype(np.float16)
        values = rng.integers(0, 16, 32, np.uint8) if kind[1] == "4" else rng.integers(-127, 128, 32, np.int8)
        content += scale.tobytes() + (extra.tobytes() if kind[-1] == "1" else b"")
        content += (values[:16] | values[16:] << 4 if kind[1] == "4" else values).tobytes()
        offset = {"Q4_0": -8 * float(scale), "Q4_1": float(extra)}.get(kind, 0)
        reals.append(values * float(scale) + offset)
    return content, np.float32(reals).reshape(rows, columns)


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_1", "Q8_0", "Q8_1"])
def test_ggml_weights(tmp_path, kind):
    g, x, (content, reals) = CircleGraph(), noise(2, 64), ggml_weights(kind, 96, 64)
    inputs = [g.input([2, 64]), g.own_constant(reals.shape, "GGML_" + kind, content), None]
    path = g.save(tmp_path / "in.circle", [g.op("FULLY_CONNECTED", inputs, g.tensor([2, 96]), "FullyConnected")])
    expect_everywhere(path, [[x]], [[x @ reals.T]])
    if kind[-1] == "0":
        want = oracles.run_onert(path, [[x]])
        # onert rounds the input to 8 bits.
        oracles.assert_close(want, [[x @ reals.T]], 40)
        oracles.assert_close(want, in_onert_after_rewriting(path, [[x]]), np.inf)
        assert content in (tmp_path / "out.circle").read_bytes()


def nibbles(values):
    stored = values.ravel().astype(np.uint8) & 15
    return (stored[::2] | stored[1::2] << 4).tobytes()


@pytest.mark.parametrize(("kind", "lowest", "zero_point"), [("INT4", -8, 0), ("UINT4", 0, 7)])
def test_four_bit_weights(tmp_path, kind, lowest, zero_point):
    g, x, values = CircleGraph(), noise(2, 64), np.random.default_rng(0).integers(lowest, lowest + 16, (96, 64))
    scales = noise(96) / 20 + 0.1
    weights = g.op(
        "DEQUANTIZE", [g.own_constant(values.shape, kind, nibbles(values), scales, zero_point)], g.tensor([96, 64])
    )
    y = g.op("FULLY_CONNECTED", [g.input([2, 64]), weights, None], g.tensor([2, 96]), "FullyConnected")
    path = g.save(tmp_path / "in.circle", [y])
    expect_everywhere(path, [[x]], [[x @ np.float32((values - zero_point) * scales[:, None]).T]])
    written = convert(path, tmp_path / "out.circle")
    # onert computes with GGML blocks, which hold only weights that are centred on zero.
    stored = "GGML_Q4_0" if zero_point == 0 and lowest < 0 else kind
    assert getattr(circle("TensorType").TensorType, stored) in [t.type for t in load(written).subgraphs[0].tensors]
    assert stored != kind or nibbles(values) in written.read_bytes()
    assert written.stat().st_size < values.size


def integer_layer(path, dtype, weight_type, scales):
    """A fully connected layer, a sample, and the real values of its result in steps."""
    g, rng = Graph(), np.random.default_rng(0)
    values, x = rng.integers(-7, 8, (6, 8)), rng.integers(-100, 100, (3, 8)).astype(dtype)
    content = nibbles(values) if weight_type == "INT4" else values.astype(np.int8).tobytes()
    bias = g.constant(np.full(6, 50, np.int32 if dtype == np.int8 else np.int64), np.float32(0.1) * np.float32(scales))
    inputs = [g.input([3, 8], dtype, 0.1), g.tensor([6, 8], weight_type, scales, buffer=g.buffer(content)), bias]
    g.save(path, [g.op("FULLY_CONNECTED", inputs, g.tensor([3, 6], dtype, 0.1), "FullyConnected")])
    return path, x, (x @ values.T + 50) * scales


CHANNEL_SCALES = np.linspace(0.01, 0.05, 6)


@pytest.mark.parametrize("scales", [CHANNEL_SCALES, 0.03], ids=["per channel", "per tensor"])
def test_an_int8_fully_connected_layer_runs_in_onert_as_a_convolution(tmp_path, scales):
    path, x, _ = integer_layer(tmp_path / "in.tflite", np.int8, "INT8", scales)
    done = attempt("convert", path, "-o", tmp_path / "out.circle")
    assert done.returncode == 0 and "would fail" not in done.stderr
    oracles.assert_close(
        oracles.run_tflite_micro(path, [[x]]), oracles.run_onert(tmp_path / "out.circle", [[x]]), np.inf
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_four_bit_layers_that_tflite_micro_refuses_are_rewritten(tmp_path, dtype):
    path, x, want = integer_layer(tmp_path / "in.tflite", dtype, "INT4", CHANNEL_SCALES)
    with pytest.raises(RuntimeError):
        oracles.run_tflite_micro(path, [[x]])
    written = convert(path, tmp_path / "out.tflite", "--target", "tflm")
    assert np.abs(oracles.run_tflite_micro(written, [[x]])[0][0] - want).max() < 0.6
    assert (type_code("INT4") in [tensor.type for tensor in load(written).subgraphs[0].tensors]) == (dtype == np.int8)
