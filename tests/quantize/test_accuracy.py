"""What the efforts, observers and budgets do for accuracy, as LiteRT measures it on samples that calibration never saw."""

import numpy as np
import pytest
import torch
from helpers import exports, oracles, program
from helpers.quantizing import Subject, layers_of, uneven_network
from torch import nn


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return uneven_network(tmp_path_factory.mktemp("accuracy"))


def test_default_effort_beats_min_max(network):
    assert network.score(network.quantize()) > network.score(network.quantize("--effort", "fast")) + 8


def test_compensated_rounding_rescues_narrow_weights(tmp_path):
    def smooth(x):
        return np.cumsum(x, axis=-1) / 4

    subject = Subject(tmp_path, "float[16,32] x, float[32,16] W", "y = MatMul(x, W)", prepare=smooth)
    nearest, fitted = (
        subject.score(subject.quantize("--weight-bits", 4, "--rounding", way)) for way in ("nearest", "compensated")
    )
    assert fitted > nearest + 5


@pytest.mark.parametrize("from_file", [False, True])
def test_bias_correction_cancels_the_mean_error(tmp_path, from_file):
    subject = Subject(tmp_path, "float[4,64] x, float[64,16] W", "y = MatMul(x, W)", prepare=lambda x: x + 4)
    program.sprat("calibrate", subject.path, "--data", subject.data, "-o", tmp_path / "stats")
    options = [
        "--weight-bits",
        4,
        "--rounding",
        "nearest",
        "--calibration",
        tmp_path / "stats" if from_file else subject.data,
    ]
    off, on = (subject.score(subject.quantize(*options, "--bias-correction", way)) for way in ("off", "on"))
    assert on > off + 6


def test_weight_equalization_needs_no_data(network):
    def score(way):
        options = ["--quantize", "int8-weights", "--per-channel", "off", "--equalize", way]
        return network.score(program.convert(network.path, network.folder / "weights.tflite", *options))

    assert score("weights") > score("off") + 8


def test_observers_choose_ranges(tmp_path):
    subject = Subject(tmp_path, "float[1,4096] x", "y = Neg(x)", prepare=lambda x: x**3)

    def step(observer):
        path = subject.quantize("--observer", observer, "--percentile", 99.9, "--io-type", "int8")
        return oracles.litert(path).get_input_details()[0]["quantization"][0] * 255

    seen = np.array(subject.taught)
    assert step("minmax") == pytest.approx(np.ptp(seen), 1e-4)
    assert step("percentile") == pytest.approx(np.ptp(np.percentile(seen, [0.1, 99.9])), 0.05)
    assert step("moving-average") == pytest.approx(np.ptp(seen, axis=-1).mean(), 1e-3)
    assert np.ptp(np.percentile(seen, [5, 95])) < step("kl") < step("minmax")
    assert step("percentile") < step("mse") < 1.3 * step("minmax")


def test_inputs_that_lie_on_a_grid_are_not_rounded_again(tmp_path):
    subject = Subject(tmp_path, "float[1,512] x", "y = Neg(x)", prepare=lambda x: np.round(np.clip(x, -3, 3) * 30) / 7)
    scale, _ = oracles.litert(subject.quantize("--io-type", "int8")).get_input_details()[0]["quantization"]
    assert scale == pytest.approx(1 / 7, 1e-5)


@pytest.mark.parametrize("effort", ["default", "high"])
def test_threads_change_no_byte(network, effort, monkeypatch):
    def content(threads):
        monkeypatch.setenv("SPRAT_THREADS", threads)
        return network.quantize("--effort", effort).read_bytes()

    assert content("1") == content("3")
    assert network.score(network.folder / "model.tflite") > 29


def test_random_calibration_says_what_it_is_for(network):
    done = program.attempt(*network.arguments("--calibration", "random"))
    assert done.returncode == 0 and "timing only" in done.stderr
    assert ("conv", "i8") in layers_of(network.folder / "model.tflite")


class Transformer(nn.Module):
    """Like a trained ViT, it keeps a few huge channels in its residual stream, which its norms weigh down."""

    def __init__(self, width=32):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 4, stride=4)
        self.places = nn.Parameter(torch.randn(16, width) / 10)
        self.block = nn.TransformerEncoderLayer(width, 2, 64, 0, "gelu", batch_first=True, norm_first=True)
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 10)
        with torch.no_grad():
            self.block.linear2.bias[:2] = torch.tensor([400.0, -400.0])
            self.norm.weight[:] = 100
            self.norm.weight[:2] = 0.1

    def forward(self, x):
        tokens = self.patches(x).flatten(2).transpose(1, 2) + self.places
        return self.head(self.norm(self.block(tokens))[:, 0])


def test_min_snr_rescues_a_transformer(tmp_path):
    torch.manual_seed(0)
    module, images = Transformer().eval(), torch.randn(48, 1, 3, 16, 16)
    source = exports.save(exports.export(module, [images[0]]), tmp_path / "vit.pt2")
    np.save(tmp_path / "x.npy", images[:32])
    want = exports.answers(module, images[32:, None])

    def score(path):
        return oracles.signal_to_noise(want, oracles.run_litert(path, images[32:, None].numpy()))

    options = ["--quantize", "int8", "--calibration", tmp_path / "x.npy"]
    assert score(program.convert(source, tmp_path / "plain.tflite", *options)) < 5
    summary = program.sprat_json("convert", source, "-o", tmp_path / "mixed.tflite", *options, "--min-snr", 20)
    assert summary["quantization"]["snr_db"] >= 20 and score(tmp_path / "mixed.tflite") > 17
    assert 0 < len(summary["quantization"]["raised"]) <= 8
    assert layers_of(tmp_path / "mixed.tflite").count(("fully_connected", "i8")) >= 3
    again = program.convert(source, tmp_path / "again.tflite", "--recipe", tmp_path / "mixed.recipe.toml")
    assert again.read_bytes() == (tmp_path / "mixed.tflite").read_bytes()


def test_a_budget_beyond_16_bits_takes_float(network):
    summary = program.sprat_json(*network.arguments("--min-snr", 60))["quantization"]
    assert "float" in {layer["scheme"] for layer in summary["raised"]}
    assert network.score(network.folder / "model.tflite") > 57


def test_max_drop_keeps_the_top_1(tmp_path):
    network = uneven_network(tmp_path, count=200)
    labels = [y.argmax() for (y,) in oracles.run_onnxruntime(network.path, network.taught)]
    data = network.save("labelled.npz", network.taught, y=labels)

    def top1(*options):
        path = network.quantize("--calibration", data, "--effort", "fast", *options)
        return program.sprat_json("evaluate", path, "--data", data)["top1"]

    assert top1() < 97 and top1("--max-drop", 1) >= 99
    assert "label" in program.refusal(2, *network.arguments("--max-drop", 1))


def test_keyword_spotting_keeps_its_accuracy(tmp_path):
    source, data = program.shared("models/tflite/kws01_f32.tflite"), program.shared("data/kws01.npz")
    path = program.convert(source, tmp_path / "kws.tflite", "--quantize", "int8", "--calibration", data)
    rows = np.load(data)
    samples = rows["x"].astype(np.float32).reshape(-1, 1, 1, 49, 10, 1)
    scores = np.array(oracles.run_litert(path, samples, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"))
    assert np.mean(scores.reshape(len(samples), -1).argmax(1) == rows["y"]) >= 0.905
