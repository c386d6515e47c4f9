"""`sprat extract`, `sprat list passes` and the pass options of `sprat convert`."""

import numpy as np
import pytest
import torch
from helpers import exports
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, run_litert, run_onnxruntime
from helpers.program import convert, refusal, sprat, sprat_json
from torch import nn

LAYERS = "a = Conv(x, W) b = Relu(a) c = Conv(b, V) d = Tanh(c)"
INPUTS = "float[1,3,6,6] x, float[4,3,3,3] W, float[2,4,1,1] V"


@pytest.fixture
def source(tmp_path):
    return saved(onnx_model(INPUTS, LAYERS), tmp_path)


@pytest.fixture
def samples():
    return random_samples(onnx_model(INPUTS, LAYERS))


def test_two_halves_make_the_whole(tmp_path, source, samples):
    sprat("extract", source, "-o", tmp_path / "head.onnx", "--to", "a")
    sprat("extract", source, "-o", tmp_path / "tail.tflite", "--from", "a")
    halves = run_litert(tmp_path / "tail.tflite", run_onnxruntime(tmp_path / "head.onnx", samples))
    assert_close(run_onnxruntime(source, samples), halves)


@pytest.mark.parametrize(
    ("cuts", "message"),
    [([], "--from or --to"), (["--to", "q"], "no value named 'q'"), (["--from", "c", "--to", "b"], "depends on 'c'")],
)
def test_a_cut_that_makes_no_sense_is_refused(tmp_path, source, cuts, message):
    assert message in refusal(2, "extract", source, "-o", tmp_path / "part.tflite", *cuts)


def test_an_onnx_model_can_be_cut_before_an_unknown_operator(tmp_path, source, samples):
    strange = saved(onnx_model(INPUTS, LAYERS + " e = local.Mystery(d) f = Neg(e)"), tmp_path, "strange.onnx")
    part = tmp_path / "part.tflite"
    assert "Mystery" in refusal(4, "extract", strange, "-o", part, "--to", "f")
    sprat("extract", strange, "-o", part, "--to", "d")
    assert_close(run_onnxruntime(source, samples), run_litert(part, samples))


def test_a_pt2_can_be_cut_at_a_module_before_an_unknown_operator(tmp_path):
    stem = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    head = nn.Sequential(nn.Linear(4, 4), exports.Function(torch.linalg.eigvalsh))
    x, part = torch.randn(4, 4, generator=torch.Generator().manual_seed(0)), tmp_path / "part.tflite"
    source = exports.save(exports.export(nn.Sequential(stem, head), [x]), tmp_path / "model.pt2")
    assert "eigvalsh" in refusal(4, "extract", source, "-o", part, "--to", "1")
    sprat("extract", source, "-o", part, "--to", "0")
    assert_close(exports.answers(stem, [[x]]), run_litert(part, [[x.numpy()]]))


def test_every_listed_pass_can_be_skipped_by_name(tmp_path, source):
    optional = [entry["name"] for entry in sprat_json("list", "passes") if "simplify" in entry["groups"]]
    assert "fold-constants" in optional
    convert(source, tmp_path / "out.tflite", "--skip-pass", ",".join(optional))
    assert "fold-constants" in refusal(2, "convert", source, "-o", tmp_path / "out.tflite", "--passes", "fold-constant")


def test_every_stopping_point_gives_a_right_model(tmp_path, source, samples):
    want = run_onnxruntime(source, samples)
    for count in range(4):
        assert_close(want, run_litert(convert(source, tmp_path / "out.tflite", "--stop-after", count), samples))


def test_the_trace_covers_layout_and_quantization(tmp_path, source, samples):
    np.save(tmp_path / "x.npy", np.stack([x for (x,) in samples]))
    quantize = ["--quantize", "int8", "--effort", "fast", "--calibration", tmp_path / "x.npy"]
    convert(source, tmp_path / "out.tflite", "--trace", tmp_path / "trace", "--check-passes", *quantize)
    steps = [path.stem.partition("-")[2] for path in sorted((tmp_path / "trace").iterdir())]
    assert steps.index("fuse-activations") < steps.index("convert-layout") < steps.index("quantize")
