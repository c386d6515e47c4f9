"""Attention under masks of minus infinity, which LiteRT's sums and all integers lack, whole and spelled out."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import exports, oracles, program
from torch import nn

RUNTIMES = {"litert": oracles.run_litert, "tflm": oracles.run_tflite_micro}
EARLIER = torch.ones(8, 8, dtype=torch.bool).tril(-1)
MASKS = {
    "causal": lambda padding: {"is_causal": True},
    "first row hidden": lambda padding: {"attn_mask": EARLIER},
    "padded on the left": lambda padding: {"attn_mask": (padding < 0.5) & ~EARLIER.T},
    "a sum, as nn.MultiheadAttention makes": lambda padding: {
        "attn_mask": added_form(EARLIER.T) + added_form(padding > 0.5).expand(2, 1, 8)
    },
}


def added_form(hides):
    return torch.zeros(hides.shape).masked_fill(hides, -torch.inf)


def samples(count, seed):
    torch.manual_seed(seed)
    return [[torch.randn(1, 2, 8, 16) / 2, (torch.arange(8.0) < i % 4).float()] for i in range(count)]


def converted_answers(source, folder, target, scheme):
    names = [port["name"] for port in program.sprat_json("inspect", source)["signatures"][0]["inputs"]]
    np.savez(folder / "data.npz", **dict(zip(names, map(np.stack, zip(*samples(32, 1), strict=True)), strict=True)))
    options = ["--quantize", scheme, "--calibration", folder / "data.npz"] if scheme else []
    path = program.convert(source, folder / "model.tflite", "--target", target, *options)
    return RUNTIMES[target](path, [[x.numpy() for x in sample] for sample in samples(4, 2)])


@pytest.fixture(scope="module", params=itertools.product(MASKS, ["whole", "core"]), ids=", ".join)
def attention(request, tmp_path_factory):
    mask, is_core = MASKS[request.param[0]], request.param[1] == "core"
    module = exports.Function(lambda x, padding: F.scaled_dot_product_attention(x, x, x, **mask(padding)))
    path = tmp_path_factory.mktemp("attention") / "model.pt2"
    return module, exports.save(exports.export(module, samples(1, 0)[0]), path, core=is_core)


@pytest.mark.parametrize("target", RUNTIMES)
@pytest.mark.parametrize(("scheme", "least"), [(None, 100), ("int8", 25)])
def test_the_runtimes_answer_as_pytorch_does(attention, tmp_path, target, scheme, least):
    module, source = attention
    want = exports.answers(module, samples(4, 2))
    oracles.assert_close(want, converted_answers(source, tmp_path, target, scheme), least)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)

    def forward(self, x, padding):
        return self.layer(x[0], EARLIER.T, padding.expand(2, 8) > 0.5)


@pytest.mark.parametrize("is_core", [False, True])
@pytest.mark.parametrize(("scheme", "least"), [(None, 100), ("int8", 25)])
def test_an_encoder_layer_with_both_masks(tmp_path, is_core, scheme, least):
    torch.manual_seed(0)
    module = Encoder().eval()
    source = exports.save(exports.export(module, samples(1, 0)[0]), tmp_path / "model.pt2", core=is_core)
    # With gradients off, PyTorch takes a path that gives NaN for hidden rows.
    want = [exports.leaves(module(*sample)) for sample in samples(4, 2)]
    oracles.assert_close(want, converted_answers(source, tmp_path, "litert", scheme), least)
