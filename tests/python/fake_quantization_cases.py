"""Quantized modules of sprat.torch. test_package.py runs this file with the built wheel on the path."""

import numpy as np
import onnx
import pytest
import sprat
import torch
from helpers import exports
from helpers.generated_c import run_c
from helpers.oracles import assert_close, litert, run_litert, run_onnxruntime, run_tflite_micro
from helpers.program import ROOT, shared
from helpers.random_networks import random_network
from helpers.recipes import recipe
from helpers.training import network_file, outputs_of, take_steps
from sprat.torch import to_module

SCHEMES = {
    "int8": {"quantize": "int8"},
    "int16x8": {"quantize": "int16x8"},
    "4-bit": {"quantize": "int8", "weight_bits": 4},
    "uint8": {"quantize": "uint8"},
}


def quantized(name, **options):
    _, x, source = network_file(name)
    return to_module(source, calibration=x, **options), x


def singly(x):
    return [[row[None].numpy()] for row in x]


def stored_outputs(module, path, samples):
    """The module's outputs, as the integers that the file returns."""
    ports = litert(path).get_output_details()

    def stored(y, port):
        scale, zero_point = port["quantization"]
        return (np.round(y / scale) + zero_point).astype(port["dtype"]) if scale else y

    return [list(map(stored, outputs, ports)) for outputs in outputs_of(module, samples)]


def random_inputs(path, count):
    rng = np.random.default_rng(0)
    ports = [(port["shape"], np.iinfo(port["dtype"])) for port in litert(path).get_input_details()]
    return [[rng.integers(kind.min, kind.max, shape, kind.dtype) for shape, kind in ports] for _ in range(count)]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_trained_module_gives_the_integers_of_the_exported_model(tmp_path, scheme):
    target = "litert" if scheme == "uint8" else "tflm"
    module, x = quantized("vision", target=target, **SCHEMES[scheme])
    losses = take_steps(module, x)
    assert losses[-1] < losses[0]
    sprat.convert(module, tmp_path / "tuned.tflite", target=target)
    want = (run_litert if target == "litert" else run_tflite_micro)(tmp_path / "tuned.tflite", singly(x))
    assert_close(want, outputs_of(module, singly(x)), 35)
    assert_close(want, outputs_of(module.eval(), singly(x)), np.inf)
    # The same holds for a batch, and with gradients.
    assert np.array_equal(module(x).detach(), np.concatenate([y for (y,) in want]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_learned_scales_and_names_survive(tmp_path, scheme):
    module, x = quantized("vision", **SCHEMES[scheme])
    sprat.convert(module, tmp_path / "before.tflite")
    take_steps(module, x)
    sprat.convert(module, tmp_path / "after.tflite")
    before, after = (litert(tmp_path / f"{name}.tflite").get_tensor_details() for name in ("before", "after"))
    assert [(t["name"], t["dtype"], list(t["shape"])) for t in before] == [
        (t["name"], t["dtype"], list(t["shape"])) for t in after
    ]
    old, new = ({tuple(t["quantization_parameters"]["scales"].tolist()) for t in side} for side in (before, after))
    learned = {tuple(scale().tolist()) for scale in module.scales.values() if scale.log_gain is not None}
    assert len(learned) > 10 and learned <= new - old


@pytest.mark.parametrize("name", ["vision", "audio", "transformer"])
def test_gradients_reach_every_weight_and_scale(tmp_path, name):
    module, x = quantized(name, quantize="int8")
    # Weights start on their grid, where its scale has no gradient.
    take_steps(module, x, 3)
    for module.exact in (False, True):
        module.zero_grad()
        module(x).square().sum().backward()
        learned = [(name, part) for name, part in module.named_parameters() if part.requires_grad]
        assert [name for name, part in learned if part.grad is None or not part.grad.any()] == []
    sprat.convert(module, tmp_path / "tuned.tflite")
    assert_close(run_litert(tmp_path / "tuned.tflite", singly(x)), outputs_of(module, singly(x)), 30)


def test_training_starts_from_what_convert_writes(tmp_path):
    module, x = quantized("vision", quantize="int8")
    sprat.convert(module, tmp_path / "module.tflite")
    sprat.convert(network_file("vision")[2], tmp_path / "direct.tflite", quantize="int8", calibration=x)
    assert_close(*(run_litert(tmp_path / f"{name}.tflite", singly(x)) for name in ("direct", "module")), np.inf)


def test_narrow_weights_stay_narrow(tmp_path):
    module, _ = quantized("vision", **SCHEMES["4-bit"])
    for weights in module.weights.parameters():
        weights.data *= 3
    sprat.convert(module, tmp_path / "clipped.onnx")
    arrays = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "clipped.onnx").graph.initializer)
    assert {int(np.abs(array.astype(int)).max()) for array in arrays if array.ndim > 1} == {7}


@pytest.mark.parametrize("scheme", ["int8-weights", "int8-dynamic", "float16"])
def test_compact_weights_are_trained_as_they_are_stored(tmp_path, scheme):
    _, x, source = network_file("transformer")
    module = to_module(source, quantize=scheme)
    take_steps(module, x)
    sprat.convert(module, tmp_path / "tuned.tflite")
    assert_close(run_litert(tmp_path / "tuned.tflite", singly(x)), outputs_of(module, singly(x)), 70)


def test_whole_recurrent_layers_match_generated_c(tmp_path):
    module, x = quantized("audio", quantize="int8", target="cortex-m4")
    take_steps(module, x, 3)
    want = outputs_of(module.eval(), singly(x))
    assert_close(want, outputs_of(module.train(), singly(x)), 25)

    summary = sprat.convert(module, tmp_path / "model.c")
    assert {"lstm", "gru"} <= set(summary["operators"])
    assert_close(want, run_c(tmp_path / "model.c", singly(x), want[0]), np.inf)


@pytest.mark.parametrize("seed", range(4))
def test_random_integer_networks_match_tflite_micro(tmp_path, seed):
    source, tuned = tmp_path / "source.tflite", tmp_path / "tuned.tflite"
    _, outputs = random_network(source, seed)
    module, samples = to_module(source).eval(), random_inputs(source, 2)
    assert_close(run_tflite_micro(source, samples, outputs), stored_outputs(module, source, samples), np.inf)
    torch.manual_seed(seed)
    for part in module.parameters():
        part.data += torch.randn_like(part) * 0.02
    sprat.convert(module, tuned)
    assert sprat.load(tuned).outputs == sprat.load(source).outputs
    assert_close(run_tflite_micro(tuned, samples, outputs), stored_outputs(module, tuned, samples), np.inf)


@pytest.mark.parametrize("name", ["kws01_i8", "ic01_i8", "mnist_lstm_i8", "nnid_lstm_i16x8", "keyword_scrambled_svdf"])
def test_real_integer_models_match_tflite_micro(tmp_path, name):
    source = shared(f"models/tflite/{name}.tflite")
    module, samples = to_module(source).eval(), random_inputs(source, 1)
    want = run_tflite_micro(source, samples)
    assert_close(want, stored_outputs(module, source, samples), np.inf)
    sprat.convert(module, tmp_path / "again.tflite")
    assert_close(want, run_tflite_micro(tmp_path / "again.tflite", samples), np.inf)


def test_a_quantized_onnx_model_is_tuned_or_made_plain(tmp_path):
    network, x, source = network_file("vision")
    sprat.convert(source, tmp_path / "int8.onnx", quantize="int8", calibration=x)
    plain = to_module(tmp_path / "int8.onnx", dequantize=True)
    assert len(plain.scales) == 0
    assert_close(exports.answers(network, [[x]]), outputs_of(plain, [[x]]), 30)
    module = to_module(tmp_path / "int8.onnx")
    take_steps(module, x)
    sprat.convert(module, tmp_path / "tuned.onnx")
    assert_close(run_onnxruntime(tmp_path / "tuned.onnx", singly(x)), outputs_of(module, singly(x)), 35)


def test_the_rounding_penalty_pulls_weights_to_their_steps():
    module, x = quantized("vision", **SCHEMES["4-bit"])
    assert module.rounding_penalty() < 1e-6
    take_steps(module, x, 2)
    before, optimizer = module.rounding_penalty().item(), torch.optim.Adam(module.weights.parameters(), 5e-4)
    for _ in range(10):
        optimizer.zero_grad()
        module.rounding_penalty().backward()
        optimizer.step()
    assert module.rounding_penalty() < before / 2


@pytest.mark.parametrize("block_size", [None, 32])
def test_4_bit_weights_with_float_activations(tmp_path, block_size):
    _, x, source = network_file("vision")
    module = to_module(source, quantize="int4-weights", block_size=block_size)
    take_steps(module, x)
    sprat.convert(module, tmp_path / "tuned.tflite")
    assert_close(run_litert(tmp_path / "tuned.tflite", singly(x)), outputs_of(module, singly(x)), 70)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_a_model_is_tuned_behind_its_sound_front_end(tmp_path, quantize):
    sound = {"sample_rate": 8000, "samples": 2000, "window_length": 256, "hop": 128, "mel_bands": 24, "log": "natural"}
    _, path = recipe(tmp_path, sound={"convention": "torchaudio", **sound})
    torch.manual_seed(0)
    x = (torch.randn(3, 2000) * 2000).to(torch.int16)
    options = {"quantize": quantize, "calibration": x} if quantize else {}
    module = to_module(ROOT / "examples/front_ends/whistles.pt2", recipe=path, **options)
    take_steps(module, x, 2)
    sprat.convert(module, tmp_path / "tuned.tflite")
    assert_close(
        run_litert(tmp_path / "tuned.tflite", singly(x)), outputs_of(module, singly(x)), 25 if quantize else 70
    )
