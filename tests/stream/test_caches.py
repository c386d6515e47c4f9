"""A small transformer decoder, a token at a time, against PyTorch on the whole text at once."""

import numpy as np
import pytest
import torch
from helpers import exports, oracles
from helpers.program import refusal, sprat, sprat_json
from helpers.streams import run_steps
from torch import nn

WORDS, WIDTH, HEADS, LAYERS, CAPACITY = 20, 32, 2, 2, 12
HEAD_SHAPE = (1, HEADS, CAPACITY, WIDTH // HEADS)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(2 * CAPACITY, WIDTH)
        self.mixes = nn.ModuleList(nn.Linear(WIDTH, 3 * WIDTH) for _ in range(LAYERS))
        self.joins = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))
        self.norm, self.scores = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS)

    def decode(self, tokens, positions, remember):
        """remember(index, new) gives all the keys or values, with the new ones among them."""
        x = self.words(tokens) + self.places(positions)
        for layer, (mix, join) in enumerate(zip(self.mixes, self.joins, strict=True)):
            q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in mix(self.norm(x)).chunk(3, -1))
            k, v = remember(2 * layer, k), remember(2 * layer + 1, v)
            seen = torch.arange(k.shape[2]) <= positions[:, None]
            heard = nn.functional.scaled_dot_product_attention(3 * q, k, v, seen)
            x = x + 3 * join(heard.transpose(1, 2).flatten(2))
        return self.scores(self.norm(x))

    def forward(self, tokens):
        return self.decode(tokens, torch.arange(tokens.shape[1]), lambda _, new: new)


class GrowingDecoder(Decoder):
    def forward(self, tokens, past):
        present = []

        def remember(index, new):
            present.append(torch.cat([past[index], new], 2))
            return present[-1]

        length = past[0].shape[2]
        return self.decode(tokens, torch.arange(length, length + 1), remember), *present


class StaticDecoder(Decoder):
    def __init__(self):
        super().__init__()
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))
        for index in range(2 * LAYERS):
            self.register_buffer(f"cache{index}", torch.zeros(HEAD_SHAPE))

    def forward(self, tokens):
        def remember(index, new):
            return getattr(self, f"cache{index}").index_copy_(2, self.position, new)

        scores = self.decode(tokens, self.position, remember)
        self.position += 1
        return scores


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("decoders"), torch.zeros(1, 1, dtype=torch.int64)
    past, length = [torch.zeros(HEAD_SHAPE) for _ in range(2 * LAYERS)], torch.export.Dim("past", max=2 * CAPACITY - 2)
    sizes = {"tokens": None, "past": [{2: length}] * len(past)}
    exports.save(torch.export.export(GrowingDecoder(), (token, past), dynamic_shapes=sizes), folder / "growing.pt2")
    exports.save(exports.export(StaticDecoder(), [token]), folder / "static.pt2")
    np.save(folder / "texts.npy", np.random.default_rng(0).integers(0, WORDS, (16, CAPACITY)))
    return folder


def recipe(tmp_path, kind, *lines):
    lines = [*lines, f"capacity = {CAPACITY}"] if kind == "growing" else lines
    (tmp_path / "recipe.toml").write_text("\n".join(["version = 1", *["[[state]]"] * bool(lines), *lines]))
    return ["--recipe", tmp_path / "recipe.toml"]


def decoded(folder, path):
    """PyTorch's scores for each token of a text, and the model's."""
    text = np.load(folder / "texts.npy")[:1]
    want = [[scores[None, None]] for scores in Decoder()(torch.from_numpy(text))[0].detach().numpy()]
    return want, run_steps(path, [[text[:, [place]]] for place in range(CAPACITY)], want[0])


@pytest.mark.parametrize(("kind", "route"), [("growing", "c"), ("growing", "onnx"), ("static", "tflite")])
@pytest.mark.parametrize(("lines", "min_db"), [([], 90), (['type = "int8"'], 35)], ids=["float", "int8"])
def test_a_cache_becomes_state(tmp_path, folder, kind, route, lines, min_db):
    path = tmp_path / f"model.{route}"
    report = sprat_json("convert", folder / f"{kind}.pt2", "-o", path, *recipe(tmp_path, kind, *lines))
    oracles.assert_close(*decoded(folder, path), min_db)
    if route == "c":
        rows = 2 * LAYERS * HEADS * CAPACITY
        assert 0 < report["state_bytes"] - rows * (HEAD_SHAPE[3] + 4 if lines else 4 * HEAD_SHAPE[3]) <= 8
        # The caches are not all in the arena at once.
        assert lines or report["arena_bytes"] < report["state_bytes"]


@pytest.mark.parametrize(("kind", "route"), [("static", "c"), ("growing", "tflite")])
def test_an_integer_decoder_is_calibrated_on_whole_texts(tmp_path, folder, kind, route):
    path, quantize = tmp_path / f"model.{route}", ["--quantize", "int8", "--calibration", folder / "texts.npy"]
    report = sprat_json("convert", folder / f"{kind}.pt2", "-o", path, *recipe(tmp_path, kind), *quantize)
    oracles.assert_close(*decoded(folder, path), 18)
    if route == "c":
        assert report["state_bytes"] <= 2 * LAYERS * np.prod(HEAD_SHAPE) + 8


def test_each_text_starts_with_an_empty_cache_and_a_full_one_refuses_more(tmp_path, folder):
    texts, out = np.load(folder / "texts.npy"), tmp_path / "out.npz"
    command = ["run", folder / "growing.pt2", "-o", out, *recipe(tmp_path, "growing"), "--input"]
    sprat(*command, folder / "texts.npy")
    [scores] = np.load(out).values()
    want = Decoder()(torch.from_numpy(texts)).detach().numpy()
    oracles.assert_close([[want]], [[scores.reshape(want.shape)]], 90)
    np.save(tmp_path / "long.npy", np.zeros((2, CAPACITY + 1), np.int64))
    assert f"sample 0_{CAPACITY}" in refusal(3, *command, tmp_path / "long.npy")


def test_a_cache_that_grows_needs_a_capacity(tmp_path, folder):
    options = recipe(tmp_path, "static", 'input = "past_*"')
    assert "capacity" in refusal(2, "convert", folder / "growing.pt2", "-o", tmp_path / "model.c", *options)
