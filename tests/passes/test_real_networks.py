"""What the optimizer achieves on whole networks, with answers from outside runtimes."""

import numpy as np
import pytest
import torch
from helpers import exports
from helpers.oracles import assert_close, run_litert
from helpers.program import convert, shared, sprat_json
from helpers.tflite_models import operator_names
from torchvision import models
from torchvision.models.convnext import CNBlockConfig


def test_dead_channels_are_half_of_vww01(tmp_path):
    source, lean = shared("models/tflite/vww01_i8.tflite"), tmp_path / "lean.tflite"
    whole = sprat_json("convert", source, "-o", lean, "--skip-pass", "remove-dead-channels")["macs"]
    assert sprat_json("convert", source, "-o", lean)["macs"] < whole / 2
    rng = np.random.default_rng(0)
    patches = rng.integers(-128, 128, (24, 1, 6, 6, 3), np.int8)
    samples = [[x.repeat(16, 1).repeat(16, 2)] for x in patches]
    assert_close(run_litert(source, samples), run_litert(lean, samples), np.inf)


NETWORKS = {
    "shufflenet": lambda: models.ShuffleNetV2([2, 2, 1], [8, 16, 32, 32, 32], 10),
    "convnext": lambda: models.ConvNeXt([CNBlockConfig(8, 16, 2), CNBlockConfig(16, None, 1)], layer_scale=0.5),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_shuffles_and_permutes_leave_only_the_transpose_of_the_input(tmp_path, name):
    torch.manual_seed(0)
    module, x = NETWORKS[name](), torch.randn(1, 3, 32, 32)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module(torch.randn(8, 3, 32, 32))
    source = exports.save(exports.export(module.eval(), [x]), tmp_path / "model.pt2")
    want = exports.answers(module, [[x]])

    plain = convert(source, tmp_path / "plain.tflite")
    assert operator_names(plain).count("TRANSPOSE") == 1
    assert_close(want, run_litert(plain, [[x.numpy()]]))

    nhwc = convert(source, tmp_path / "nhwc.tflite", "--io-layout", "nhwc")
    assert "TRANSPOSE" not in operator_names(nhwc)
    assert_close(want, run_litert(nhwc, [[x.permute(0, 2, 3, 1).numpy()]]))
