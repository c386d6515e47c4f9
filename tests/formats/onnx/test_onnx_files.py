"""How ONNX files store their tensors and their interface, and what is refused."""

import numpy as np
import onnx
import pytest
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model, random_samples, run_through, saved
from helpers.oracles import assert_close, run_onnxruntime
from helpers.program import convert, refusal
from onnx import TensorProto, helper


def layer():
    return onnx_model("float[2,3] x, float[3,5] W, float[5] B", "y = Gemm(x, W, B)")


def with_external_bias(folder, location, **entries):
    model = layer()
    bias = model.graph.initializer[1]
    bias.ClearField("raw_data")
    bias.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        bias.external_data.add(key=key, value=str(value))
    (folder / "source.onnx").write_bytes(model.SerializeToString())
    return folder / "source.onnx"


def refused(code, source):
    output = source.with_name("out.onnx")
    message = refusal(code, "convert", source, "-o", output)
    assert source.name in message and not output.exists()
    return message


def test_external_data_is_read_from_a_subfolder_at_any_offset(tmp_path):
    bias = onnx.numpy_helper.to_array(layer().graph.initializer[1])
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/all.bin").write_bytes(b"odd" + bias.tobytes() + b"rest")
    source, samples = with_external_bias(tmp_path, "weights/all.bin", offset=3, length=20), random_samples(layer())
    want = run_onnxruntime(saved(layer(), tmp_path, "whole.onnx"), samples)
    assert_close(want, run_through("run", source, samples, want[0]))


@pytest.mark.parametrize("location", ["../other.bin", "sub/../../other.bin", "absolute", "link.bin", "up/other.bin"])
def test_external_data_stays_inside_the_models_folder(location, tmp_path):
    folder, other = tmp_path / "model", tmp_path / "other.bin"
    (folder / "sub").mkdir(parents=True)
    other.write_bytes(bytes(20))
    (folder / "link.bin").symlink_to(other)
    (folder / "up").symlink_to(tmp_path)
    source = with_external_bias(folder, other if location == "absolute" else location)
    assert "outside the model's folder" in refused(3, source)


@pytest.mark.parametrize("entries", [{"offset": 4}, {"offset": -4}, {"offset": 2**64 - 1}, {"length": 16}])
def test_external_data_must_be_all_there(entries, tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes(20))
    assert "tensor 'B'" in refused(3, with_external_bias(tmp_path, "data.bin", **entries))


def test_missing_external_data_is_named(tmp_path):
    assert "'lost.bin' is missing" in refused(3, with_external_bias(tmp_path, "lost.bin"))


def test_tensors_in_typed_fields(tmp_path):
    kinds = ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE", "INT8", "UINT8", "INT16", "INT32", "UINT32", "INT64", "BOOL"]
    model = onnx_model("float[3] x", "\n".join(f"c{k} = Cast<to=1>({k}_) y{k} = Add(x, c{k})" for k in kinds))
    for kind in kinds:
        values = [1, 0, 1] if kind == "BOOL" else [3, 0, 100 if kind[0] == "U" else -100]
        model.graph.initializer.append(helper.make_tensor(kind + "_", getattr(TensorProto, kind), [3], values))
    assert_matches_onnxruntime(model, tmp_path, "run")


def test_weights_listed_as_inputs_are_not_inputs(tmp_path):
    model = layer()
    model.graph.input.append(helper.make_tensor_value_info("B", TensorProto.FLOAT, [5]))
    written = onnx.load(convert(saved(model, tmp_path), tmp_path / "out.onnx"))
    assert [port.name for port in written.graph.input] == ["x"]


def test_ports_keep_their_names_and_order(tmp_path):
    model = onnx_model("float[2] z, float[2] unused, float[2] a", "y = Sub(z, a) b = Identity(a) again = Sub(z, a)")
    model.graph.output.add(name="z")
    assert_matches_onnxruntime(model, tmp_path, "onnx")
    written = onnx.load(tmp_path / "model.onnx").graph
    assert [port.name for port in written.input] == ["z", "unused", "a"]
    assert [port.name for port in written.output] == ["y", "b", "again", "z"]


def test_float16_models_keep_their_type_and_size(tmp_path):
    model = onnx_model("float16[1,64] x, float16[64,64] W", "product = MatMul(x, W) y = Tanh(product)")
    assert_matches_onnxruntime(model, tmp_path, "onnx", tolerance=5e-3)
    assert (tmp_path / "model.onnx").stat().st_size < 64 * 64 * 3


def test_all_unsupported_operators_are_listed_at_once(tmp_path):
    model = onnx_model("float[2] x", "a = Frobnicate(x) b = Relu(a) y = local.Twiddle(b)")
    message = refused(4, saved(model, tmp_path))
    assert "Frobnicate" in message and "local.Twiddle" in message


@pytest.mark.parametrize(
    ("code", "body", "words"),
    [
        (4, "y = Relu<novelty=1>(x)", "attribute 'novelty'"),
        (3, "a = Add(x, b) b = Relu(a) y = Neg(b)", "cycle"),
        (3, "y = Add(x, nowhere)", "nowhere"),
        (3, "y = Reshape(x, [5])", "Reshape"),
        (3, "y = Transpose<perm=[0,0]>(x)", "order"),
        (3, "y, z = Split(x, [1,2])", "Split"),
        (3, "y = Tile(x, [1,-1])", "negative"),
        (3, "y = Slice(x, [0], [1], [0], [0])", "step"),
    ],
)
def test_bad_graphs_are_refused(code, body, words, tmp_path):
    assert words in refused(code, saved(onnx_model("float[2,2] x", body), tmp_path))


@pytest.mark.parametrize(
    "body", ["y = Gather(x, i)", "y = GatherElements(x, i)", "y = GatherND(x, i)", "y = ScatterElements(x, i, [1.0])"]
)
@pytest.mark.parametrize("index", [3, -4, 2**32])
def test_an_index_out_of_range_is_an_error(body, index, tmp_path):
    source = saved(onnx_model("float[3] x, int64[1] i", body), tmp_path)
    np.savez(tmp_path / "in.npz", x=np.zeros((1, 3), np.float32), i=[[index]])
    assert "out of range" in refusal(3, "run", source, "--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
