"""Recipes, statistics files, compare and evaluate."""

import numpy as np
import onnx
import pytest
import torch
from helpers import exports, oracles, program
from helpers.quantizing import Subject, layers_of, uneven_network
from torch import nn


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return uneven_network(tmp_path_factory.mktemp("commands"))


def convolutions(path):
    return [element for operator, element in layers_of(path) if operator == "conv"]


@pytest.mark.parametrize(
    ("layer", "wanted"),
    [
        ('name = "stem"\nscheme = "float"', ["f32", "i8", "i8", "i8"]),
        ('pattern = "s[pi]*"\nbits = 16', ["i16", "i16", "i8", "i8"]),
        ('operator = "conv"\nscheme = "int16x8"', ["i16"] * 4),
    ],
)
def test_a_recipe_overrides_layers(network, layer, wanted):
    path = network.quantize(*network.recipe("[[layer]]\n" + layer))
    assert sorted(convolutions(path)) == wanted and network.score(path) > 29


def test_a_recipe_selects_modules_and_sets_ranges(tmp_path):
    module = nn.Sequential(nn.Sequential(nn.Linear(8, 8), nn.Tanh()), nn.Linear(8, 8))
    source = exports.save(exports.export(module, [torch.randn(1, 8)]), tmp_path / "model.pt2")
    layers = '[[layer]]\nmodule = "0"\nscheme = "float"\n[[layer]]\nmodule = "1"\nrange = [0, 25.5]'
    (tmp_path / "r.toml").write_text(f'version = 1\nquantize = "int8"\ncalibration = "random"\n{layers}')
    path = program.convert(source, tmp_path / "model.tflite", "--recipe", tmp_path / "r.toml")
    assert [element for name, element in layers_of(path) if "quantize" not in name] == ["f32", "f32", "i8"]
    assert (pytest.approx(0.1), -128) in [
        tensor["quantization"] for tensor in oracles.litert(path).get_tensor_details()
    ]


def test_a_recipe_holds_any_option_and_flags_win(network):
    output = network.folder / "named.tflite"
    recipe = network.recipe(
        f'output = "{output}"\nquantize = "int16x8"\ncalibration = "{network.data}"\nno-check = true'
    )
    assert not program.sprat_json("convert", network.path, *recipe)["checked"]
    assert set(convolutions(output)) == {"i16"}
    program.sprat("convert", network.path, *recipe, "--quantize", "int8")
    assert set(convolutions(output)) == {"i8"}


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('quantize = "int8"', 2, "version"),
        ("version = 2", 4, "version 2"),
        ("version = 1\nefort = 1", 2, "effort"),
        ("version = 1\n[[layer", 2, "line 2"),
        ('version = 1\n[[layer]]\nscheme = "float"', 2, "needs a name"),
        ('version = 1\n[[layer]]\nname = "stme"\nscheme = "float"', 2, "matches no node"),
        ('version = 1\n[[layer]]\nname = "stem"\nscheme = "int7"', 2, "line 4"),
        ('version = 1\n[[layer]]\nname = "stem"\nrange = [2, 1]', 2, "LOW,HIGH"),
    ],
)
def test_bad_recipes_are_refused(network, text, code, words):
    (network.folder / "bad.toml").write_text(text)
    assert words in program.refusal(code, *network.arguments("--recipe", network.folder / "bad.toml"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--quantize", "int8"], "--calibration"),
        (["--effort", "fast"], "--quantize"),
        (["--quantize", "int9"], "int16x8"),
        (["--quantize", "int8", "--observer", "best"], "minmax"),
        (["--quantize", "int8", "--calibration", "random", "--min-snr", "20"], "samples"),
    ],
)
def test_bad_options_are_refused(network, options, words):
    assert words in program.refusal(2, "convert", network.path, "-o", network.folder / "x.tflite", *options)


def test_declared_options_are_flags_and_in_the_manual():
    flags, manual = program.sprat("convert", "--help"), (program.ROOT / "docs/quantization.md").read_text()
    for option in program.sprat_json("list", "options"):
        assert (f"--{option['name']} " in flags) == option["flag"]
        assert f"`{'--' * option['flag']}{option['name']}`" in manual


def calibrated(subject, name, *data):
    program.sprat("calibrate", subject.path, "--data", *data, "-o", subject.folder / name)
    return subject.folder / name


def test_shards_merge_and_serve_any_scheme(network):
    parts = [calibrated(network, f"{i}.stats", network.save("part.npz", network.taught[i::2])) for i in range(2)]
    merged, whole = calibrated(network, "merged.stats", *parts), calibrated(network, "whole.stats", network.data)
    for name in ("counts", "channels", "bins"):
        np.testing.assert_allclose(np.load(merged)[name], np.load(whole)[name], 1e-9, 1e-9)
    direct = network.quantize("--effort", "fast").read_bytes()
    assert network.quantize("--effort", "fast", "--calibration", merged).read_bytes() == direct
    for scheme, least in (("int8", 27), ("uint8", 20), ("int16x8", 35)):
        assert network.score(network.quantize("--calibration", merged, scheme=scheme)) > least


def test_statistics_of_another_model_or_version_are_refused(network, tmp_path):
    other = Subject(tmp_path, "float[1,3,8,8] x", "y = Tanh(x)")
    assert "no statistics" in program.refusal(
        2, *network.arguments("--calibration", calibrated(other, "s", other.data))
    )
    arrays = dict(np.load(calibrated(network, "s", network.data)))
    for change, code in (({"sprat_statistics": np.array([[3]])}, 4), ({"channels": arrays["channels"][:3]}, 3)):
        np.savez(tmp_path / "changed.npz", **(arrays | change))
        program.refusal(code, *network.arguments("--calibration", tmp_path / "changed.npz"))


def test_compare_finds_the_layer_at_fault(network):
    path = network.quantize(
        *network.recipe('[[layer]]\nname = "side"\nrange = [-0.3, 0.3]'),
        "--effort",
        "fast",
    )
    report = program.sprat_json("compare", network.path, path, "--data", network.data)
    worst, others = report["layers"][0], {layer["reference"]: layer for layer in report["layers"]}
    assert worst["reference"] == "side" and worst["saturated"] > 0.1 and worst["cosine"] < 0.95
    assert others["y"]["alone_snr_db"] > 30 > 15 > others["y"]["snr_db"]
    want, got = oracles.run_onnxruntime(network.path, network.taught), oracles.run_litert(path, network.taught)
    assert report["outputs"][0]["snr_db"] == pytest.approx(oracles.signal_to_noise(want, got), abs=0.1)


def test_compare_sees_through_equalization(network):
    layers = program.sprat_json("compare", network.path, network.quantize(), "--data", network.data)["layers"]
    assert any(layer["rescaled"] for layer in layers) and min(layer["snr_db"] for layer in layers) > 20


def test_compare_needs_no_names(network):
    model = onnx.load(network.quantize(scheme="float16", to="half.onnx"))
    kept = {port.name for port in [*model.graph.input, *model.graph.output, *model.graph.initializer]}
    for names in (names for node in model.graph.node for names in (node.input, node.output)):
        names[:] = [name if name in kept or not name else "other " + name for name in names]
    onnx.save(model, network.folder / "renamed.onnx")
    layers = program.sprat_json("compare", network.path, network.folder / "renamed.onnx")["layers"]
    assert {"a", "b", "mixed", "side", "joined"} <= {layer["reference"] for layer in layers}
    assert min(layer["snr_db"] or np.inf for layer in layers) > 50


def test_evaluate_counts_as_tflite_micro_computes(tmp_path):
    network = uneven_network(tmp_path, count=100)
    path = network.quantize("--target", "tflm", "--effort", "fast")
    order = np.argsort(-np.array(oracles.run_tflite_micro(path, network.taught)).reshape(100, 10), kind="stable")
    labels = order[np.arange(100), np.arange(100) % 10]
    result = program.sprat_json("evaluate", path, "--data", network.save("labelled.npz", network.taught, y=labels))
    assert result == {"samples": 100, "top1": 10, "top5": 50}
    assert "label" in program.refusal(2, "evaluate", path, "--data", network.data)
