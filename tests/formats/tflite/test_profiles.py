"""The target profiles: what they list, what they print, and whole models in the runtimes that they are for."""

import re

import numpy as np
import pytest
import torch
from helpers import exports, oracles
from helpers.program import attempt, convert, refusal, run, shared, sprat_json
from helpers.tflite_models import load, operator_names
from helpers.tflite_operators import model_of
from torch import nn
from torchvision import models


def exported(folder, module, *inputs):
    return exports.save(exports.export(module.eval(), inputs), folder / "model.pt2")


def calibration(folder, shape):
    np.save(folder / "samples.npy", np.random.default_rng(0).normal(size=(4, *shape)).astype(np.float32))
    return "--calibration", folder / "samples.npy", "--effort", "fast"


def random_sample(path):
    draw = np.random.default_rng(3).uniform
    return [
        (draw(-1, 1, port["shape"]) * (1 if port["dtype"] == np.float32 else 100)).astype(port["dtype"])
        for port in oracles.litert(path).get_input_details()
    ]


def test_resolver_lines(tmp_path):
    model_of(["CONV_2D", "BATCH_MATMUL", "PADV2", "SPLIT_V", "BATCH_TO_SPACE_ND"], "q8", tmp_path / "in.tflite")
    lines = sprat_json("verify", tmp_path / "in.tflite", "--target", "tflm")["resolver"]
    names = ["BatchMatMul", "BatchToSpaceNd", "Conv2D", "PadV2", "SplitV"]
    assert lines == ["tflite::MicroMutableOpResolver<5> resolver;"] + [f"resolver.Add{name}();" for name in names]
    assert (
        lines[1] in attempt("convert", tmp_path / "in.tflite", "-o", tmp_path / "out.tflite", "--target", "tflm").stderr
    )


def test_what_remains_is_listed_by_node(tmp_path):
    maker, _ = model_of(["TANH", "TOPK_V2"], "f32", tmp_path / "in.tflite")
    maker.table.tensors[maker.table.outputs[1]].name = "best"
    path = maker.save(tmp_path / "in.tflite", maker.table.outputs)
    (finding,) = sprat_json("verify", path, "--target", "litert-gpu")["findings"]
    assert (finding["node"], finding["operator"], finding["fails"]) == ("best", "TOPK_V2", False)
    assert "would not run on tflm" in refusal(1, "verify", path, "--target", "tflm")


class Windowed(nn.Module):
    """Attention inside windows, with the high ranks, 64-bit indices and broadcasts that GPU delegates refuse."""

    def __init__(self):
        super().__init__()
        self.mix, self.scale = nn.Linear(8, 24), nn.Parameter(torch.randn(2, 1, 1))

    def forward(self, x):
        windows = x.view(1, 2, 4, 2, 4, 8).permute(0, 1, 3, 2, 4, 5).reshape(4, 16, 8)
        q, k, v = self.mix(windows[:, torch.arange(16).roll(3)]).view(4, 16, 3, 2, 4).permute(2, 0, 3, 1, 4)
        y = (q @ k.transpose(-1, -2) * self.scale).softmax(-1) @ v
        return torch.cat([nn.functional.gelu(y), y.mean(1, keepdim=True).expand(4, 3, 16, 4)], 1)


@pytest.mark.parametrize("target", ["litert-gpu", "tflm", "circle"])
def test_a_transformer_block_leaves_nothing_behind(tmp_path, target):
    torch.manual_seed(0)
    module, x = Windowed(), torch.randn(1, 8, 8, 8)
    source = exported(tmp_path, module, x)
    assert sprat_json("verify", source, "--target", target)["findings"] == []
    path = convert(source, tmp_path / ("out.circle" if target == "circle" else "out.tflite"), "--target", target)
    runner = {"litert-gpu": oracles.run_litert, "tflm": oracles.run_tflite_micro, "circle": oracles.run_onert}[target]
    oracles.assert_close(exports.answers(module, [[x]]), runner(path, [[x.numpy()]]))
    if target == "litert-gpu":
        assert max(len(tensor.shape) for tensor in load(path).subgraphs[0].tensors) == 4
        assert not {"GATHER", "GATHER_ND", "BROADCAST_TO"} & set(operator_names(path))


@pytest.mark.parametrize("target", ["litert", "litert-gpu", "tflm", "circle"])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_stateless_recurrent_layer_is_stateless_when_run_twice(tmp_path, kind, target):
    class Sequence(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = kind(3, 4, batch_first=True, bidirectional=True)

        def forward(self, x):
            return self.layer(x)[0]

    torch.manual_seed(0)
    module, samples = Sequence(), [[torch.randn(2, 6, 3)] for _ in range(2)]
    output = tmp_path / ("out.circle" if target == "circle" else "out.tflite")
    path = convert(exported(tmp_path, module, *samples[0]), output, "--target", target)
    runner = {"tflm": oracles.run_tflite_micro, "circle": oracles.run_onert}.get(target, oracles.run_litert)
    oracles.assert_close(exports.answers(module, samples), runner(path, [[x.numpy()] for (x,) in samples]))
    if target == "litert":
        oracles.assert_close(exports.answers(module, samples), runner(path, [[x.numpy()] for (x,) in samples], "AUTO"))


def test_a_function_that_tflite_micro_lacks_is_one_table_in_int8(tmp_path):
    torch.manual_seed(0)
    module, x = nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.Linear(64, 8)), torch.randn(1, 8) / 2
    options = "--target", "tflm", "--quantize", "int8", *calibration(tmp_path, (8,))
    path = convert(exported(tmp_path, module, x), tmp_path / "out.tflite", *options)
    assert operator_names(path)[1:-1] == ["FULLY_CONNECTED", "CAST", "ADD", "GATHER", "FULLY_CONNECTED"]
    oracles.assert_close(exports.answers(module, [[x]]), oracles.run_tflite_micro(path, [[x.numpy()]]), 25)


def test_token_numbers_and_classes_become_int32_for_tflite_micro(tmp_path):
    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(10, 6)

        def forward(self, tokens):
            return self.table(tokens + 1).argmax(-1)

    module, tokens = Classifier(), torch.arange(9)[None]
    done = attempt("convert", exported(tmp_path, module, tokens), "-o", tmp_path / "out.tflite", "--target", "tflm")
    assert "int32 now: tokens" in done.stderr and "would fail" not in done.stderr
    ((classes,),) = oracles.run_tflite_micro(tmp_path / "out.tflite", [[tokens.int().numpy()]])
    assert classes.dtype == np.int32 and classes.tolist() == module(tokens).tolist()


def test_vela_puts_all_of_int8_mobilenet_v2_on_the_npu(tmp_path):
    torch.manual_seed(0)
    source = exported(tmp_path, models.mobilenet_v2(), torch.randn(1, 3, 96, 96))
    options = "--target", "ethos-u", "--quantize", "int8", "--io-type", "int8", *calibration(tmp_path, (3, 96, 96))
    path = convert(source, tmp_path / "out.tflite", *options)
    assert sprat_json("verify", path, "--target", "ethos-u")["findings"] == []
    assert oracles.vela_cpu_operators(path) == []


@pytest.mark.parametrize("scheme", [None, "uint8"])
def test_a_convolutional_network_runs_in_onert(tmp_path, scheme):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, groups=8), nn.MaxPool2d(2), nn.Flatten()]
    module, x = nn.Sequential(*layers, nn.Linear(72, 20)), torch.randn(1, 3, 16, 16) / 2
    options = ["--quantize", scheme, *calibration(tmp_path, (3, 16, 16))] if scheme else []
    path = convert(exported(tmp_path, module, x), tmp_path / "out.circle", *options)
    oracles.assert_close(exports.answers(module, [[x]]), oracles.run_onert(path, [[x.numpy()]]), 20 if scheme else 80)


MICRO_MODELS = """kws01_i8 ic01_i8 vww01_i8 ad01_i8 hello_world_i8 ecg_arrhythmia_i8 mcunet_vww_i8 mnist_lstm_i8 dtln_i8
    keyword_scrambled_svdf micro_wake_word_i8 nnid_lstm_i16x8"""


@pytest.mark.parametrize("name", MICRO_MODELS.split())
def test_real_models_match_tflite_micro_and_fit_the_printed_arena(tmp_path, name):
    source, path = shared(f"models/tflite/{name}.tflite"), tmp_path / "out.tflite"
    notes = attempt("convert", source, "-o", path, "--target", "tflm").stderr
    arena = int(re.search(r"arena of (\d+) bytes", notes)[1])
    samples, outputs = [random_sample(source)] * 3, len(load(source).subgraphs[0].outputs)
    want = oracles.run_tflite_micro(source, samples, outputs)
    oracles.assert_close(want, oracles.run_tflite_micro(path, samples, outputs, arena), np.inf)
    assert b"OfflineMemoryAllocation" in [entry.name for entry in load(path).metadata]
    names = [port["name"] for port in oracles.litert(source).get_input_details()]
    oracles.assert_close(want, run(source, tmp_path, [dict(zip(names, one, strict=True)) for one in samples]), np.inf)


@pytest.mark.parametrize("number", ["f32", "q8", "q16"])
def test_the_printed_arena_is_enough_for_kernels_with_scratch(tmp_path, number):
    for case in ("TRANSPOSE_CONV", "BATCH_MATMUL", "MEAN", "SOFTMAX", "CONCATENATION long", "RESHAPE"):
        maker, _ = model_of([case], number, tmp_path / "in.tflite")
        arena = sprat_json("verify", tmp_path / "in.tflite", "--target", "tflm")["arena_bytes"]
        path = convert(tmp_path / "in.tflite", tmp_path / "out.tflite", "--target", "tflm")
        oracles.run_tflite_micro(path, maker.samples(1), arena_bytes=arena)
