"""The RAM and flash that `convert` declares are upper bounds, and within 10% or 1 KB of what `bench` measures."""

import re
import subprocess

import numpy as np
import pytest
from helpers.onnx_models import onnx_model, saved
from helpers.program import ROOT, convert, shared, sprat_json
from helpers.random_networks import Network, random_network
from helpers.sized_networks import concatenation, elementwise_loops, gru, quantized, separate_layers

SLOW = pytest.mark.slow
BOARDS = ["cortex-m0", "cortex-m4", "cortex-m55", "rv32"]


def assert_honest_footprint(model, target, *options):
    report = sprat_json("bench", model, "--target", target, *options)
    for kind in ("ram_bytes", "flash_bytes"):
        measured, declared = report[kind], report[f"declared_{kind}"]
        assert measured <= declared <= measured + max(1024, measured // 10), kind


def classifier(folder, dtype):
    n = Network(0, dtype, ordinary=True)
    x = n.conv(n.input(1, 12, 12, 3), 8, (3, 3), (2, 2))
    x = n.binary("Add", x, n.conv(n.depthwise(n.conv(x, 24)), 8))
    x = n.softmax(n.dense(n.mean(n.conv(n.pool(x, "MAX", (2, 2), (2, 2)), 12, (3, 3))), 10))
    return n.save(folder / "classifier.tflite", [x])


@pytest.mark.parametrize("dtype", ["int8", "float32", pytest.param("int16", marks=SLOW)])
@pytest.mark.parametrize("target", BOARDS)
def test_a_small_classifier(tmp_path, target, dtype):
    assert_honest_footprint(classifier(tmp_path, dtype), target)


@pytest.mark.parametrize("axis", [pytest.param(1, marks=SLOW), 3])
@pytest.mark.parametrize("target", [pytest.param(board, marks=[] if "m4" in board else SLOW) for board in BOARDS])
def test_a_concatenation_of_twenty(tmp_path, target, axis):
    n = Network(1, ordinary=True)
    assert_honest_footprint(n.save(tmp_path / "wide.tflite", [concatenation(n, n.input(1, 5, 4, 7), axis)]), target)


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=SLOW if seed else []) for seed in range(9)])
@pytest.mark.parametrize("target", BOARDS)
def test_tiny_random_networks(tmp_path, target, seed):
    random_network(tmp_path / "random.tflite", seed + 10 * len(target), np.float32 if seed % 4 == 3 else np.int8)
    assert_honest_footprint(tmp_path / "random.tflite", target, "--optimize", ["speed", "ram", "flash"][seed % 3])


@SLOW
@pytest.mark.parametrize("scheme", [None, "int8"])
@pytest.mark.parametrize("target", BOARDS)
def test_loops_and_recurrent_layers(tmp_path, target, scheme):
    loops = onnx_model(*elementwise_loops(np.random.default_rng(0), 3))
    assert_honest_footprint(saved(loops, tmp_path), target, *quantized(scheme))
    assert_honest_footprint(gru(tmp_path, 6, 10, 1), target, *quantized(scheme))


@SLOW
@pytest.mark.parametrize("target", BOARDS)
@pytest.mark.parametrize("name", ["kws01_i8", "ic01_i8", "vww01_i8", "ad01_i8", "mnist_lstm_i8", "hello_world_f32"])
def test_real_models(name, target):
    assert_honest_footprint(shared(f"models/tflite/{name}.tflite"), target)


def measured(table):
    return {line.split()[0] for line in (ROOT / f"src/formats/c/sizes/{table}.txt").read_text().splitlines()}


def test_every_generic_kernel_has_been_measured():
    includes = "".join(f'#include "{path}"\n' for path in (ROOT / "runtime/generic").glob("*.h"))
    code = subprocess.run(["gcc", "-E", "-P", "-"], input=includes, capture_output=True, text=True, check=True).stdout
    names = set(re.findall(r"static inline [\w *]+?(sprat_\w+)\(", code))
    assert len(names) > 300 and names - measured("routines") == set(), "run scripts/measure_code_sizes.py routines"


def test_every_piece_has_been_measured(tmp_path, monkeypatch):
    known = measured("pieces") | measured("routines") | measured("libraries") | {"bytes"}
    sources = "".join(path.read_text() for path in (ROOT / "src/formats/c").glob("*.cpp"))
    named = set(re.findall(r'(?:Piece ?\w*|count\w*\(|with_stores\()\{?"([\w.]+)"(?! \+)', sources))
    monkeypatch.setenv("SPRAT_SIZE_NOTES", "1")
    for seed, dtype in enumerate(["int8", "int16", "float32"]):
        n = Network(seed, dtype)
        model = n.save(tmp_path / "layers.tflite", [make() for make in separate_layers(n)])
        notes = convert(model, tmp_path / "model.c", "--target", BOARDS[seed]).read_text().partition("/* Sizes")[2]
        named |= set(re.findall(r"(\S+)=", notes))
    assert len(named) > 100 and named - known == set(), "run scripts/measure_code_sizes.py pieces"
