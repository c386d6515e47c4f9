"""Whole networks go from .pt2 to TFLite, and LiteRT gives PyTorch's answers."""

import pytest
import torch
from helpers import exports, oracles
from torch import nn
from torchvision import models


def with_batch_statistics(module, size):
    """Without real statistics, a deep network of random weights gives the same answer for every input."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(8, 3, size, size))
    return module


def through_litert(folder, module, samples, core=False, **options):
    path = exports.save(exports.export(module.eval(), samples[0], **options), folder / "model.pt2", core)
    oracles.assert_close(exports.answers(module, samples), exports.results(path, samples, "tflite"), 70)
    return oracles.litert_operators(folder / "model.tflite")


@pytest.mark.parametrize(("name", "convolutions"), [("mobilenet_v2", 52), ("resnet18", 20)])
def test_torchvision_networks(tmp_path, name, convolutions):
    torch.manual_seed(0)
    module = with_batch_statistics(getattr(models, name)(), 64)
    operators = through_litert(tmp_path, module, [[torch.randn(1, 3, 64, 64)] for _ in range(2)])
    assert operators.count("CONV_2D") + operators.count("DEPTHWISE_CONV_2D") == convolutions
    assert operators.count("TRANSPOSE") <= 1 and "MUL" not in operators


@pytest.mark.parametrize("core", [False, True], ids=["exported", "core"])
def test_transformer(tmp_path, core):
    torch.manual_seed(0)
    module = nn.TransformerDecoderLayer(16, 2, 32, batch_first=True)
    through_litert(tmp_path, module, [[torch.randn(2, 5, 16), torch.randn(2, 7, 16)]], core)


class Pretrained(nn.Module):
    """A Hugging Face model that takes its inputs by position, and returns its first output."""

    def __init__(self, kind, name, keywords, **options):
        super().__init__()
        import transformers

        self.model = getattr(transformers, kind).from_pretrained(name)
        self.keywords, self.options = keywords, options

    def forward(self, *inputs):
        return self.model(**dict(zip(self.keywords, inputs, strict=True)), **self.options)[0]


def sentences(name):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = ["A sprat is a small fish that lives in large schools.", "Compilers are fun."]
    encoded = [tokenizer(text, padding="max_length", max_length=16, return_tensors="pt") for text in texts]
    return [[one["input_ids"], one["attention_mask"]] for one in encoded]


def pretrained(name):
    """The module and its samples."""
    torch.manual_seed(0)
    images, text = [[torch.randn(1, 3, 224, 224)] for _ in range(2)], ["input_ids", "attention_mask"]
    if name.startswith("timm/"):
        import timm

        return timm.create_model("hf-hub:" + name, pretrained=True), images
    if "vit" in name:
        return Pretrained("AutoModelForImageClassification", name, ["pixel_values"]), images
    if "gpt" in name:
        return Pretrained("AutoModelForCausalLM", name, text, use_cache=False), sentences(name)
    return Pretrained("AutoModel", name, text), sentences(name)


PRETRAINED = [
    "timm/resnet18.a1_in1k",
    "google/vit-base-patch16-224",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilgpt2",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrained_models(tmp_path, name):
    through_litert(tmp_path, *pretrained(name))
