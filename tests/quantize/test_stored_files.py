"""Statistics and recipes from earlier releases keep working.

The files in statistics_v1 were written by `sprat calibrate` when its format had version 1, for these models and their
`Subject`'s data. Never write them again: if one fails, a new rewrite must ask `PassOptions::allows_rewrites_of`.
"""

from pathlib import Path

import numpy as np
import pytest
from helpers import oracles, program
from helpers.quantizing import Subject

STORED = Path(__file__).parent / "statistics_v1"


def weights(*shape):
    """The same bytes with any NumPy."""
    return ((np.arange(np.prod(shape)) ** 2 % 37 - 18) / 64).astype(np.float32).reshape(shape)


def convolutions(folder):
    body = """
        stem = Conv<pads=[1,1,1,1]>(x, first) scaled = Mul(stem, gains) a = Relu(scaled)
        side = Conv(a, second) joined = Add(a, side) turned = Transpose<perm=[0,2,1,3]>(joined)
        flat = Flatten(turned) y = Gemm<transB=1>(flat, last)"""
    constants = {"first": (4, 2, 3, 3), "gains": (4, 1, 1), "second": (4, 4, 1, 1), "last": (8, 36)}
    return Subject(folder, "float[1,2,3,3] x", body, **{name: weights(*shape) for name, shape in constants.items()})


def attention(folder):
    body = """
        small = Mul(x, 0.5) keys = Transpose<perm=[0,2,1]>(small) scores = MatMul(small, keys)
        masked = Add(scores, mask) shares = Softmax(masked) hidden = IsNaN(shares) safe = Where(hidden, 0.0, shares)
        y = MatMul(safe, x)"""
    return Subject(folder, "float[1,4,4] x", body, mask=np.triu(np.full((4, 4), -np.inf, np.float32), 1))


def power(folder):
    body = "bent = Sigmoid(x) base = Add(bent, 1.0) y = Pow(base, exponents)"
    return Subject(folder, "float[1,4] x", body, exponents=np.float32([1, 2, 3, 2]))


MODELS = {"convolutions": convolutions, "attention": attention, "power": power}


def score_with(subject, statistics):
    path = subject.quantize("--target", "tflm", "--calibration", statistics)
    return subject.score(oracles.run_tflite_micro(path, subject.samples))


@pytest.mark.parametrize("name", MODELS)
def test_statistics_of_version_1_quantize_and_merge(tmp_path, name):
    subject, stored, merged = MODELS[name](tmp_path), STORED / f"{name}.stats", tmp_path / "merged.stats"
    assert np.load(stored)["sprat_statistics"].item() == 1
    assert score_with(subject, stored) > 20
    arguments = "calibrate", subject.path, "--target", "tflm", "--data", stored, subject.data, "-o", merged
    assert program.sprat_json(*arguments)["samples"] == 2 * len(subject.taught)
    assert score_with(subject, merged) > 20


@pytest.mark.parametrize("name", MODELS)
def test_new_statistics_serve_the_newest_passes(tmp_path, name):
    subject, new = MODELS[name](tmp_path), tmp_path / "new.stats"
    program.sprat("calibrate", subject.path, "--target", "tflm", "--data", subject.data, "-o", new)
    direct = subject.quantize("--target", "tflm", "--effort", "fast").read_bytes()
    assert subject.quantize("--target", "tflm", "--effort", "fast", "--calibration", new).read_bytes() == direct


@pytest.mark.parametrize("name", ["attention", "power"])
def test_newer_passes_would_not_find_these_statistics(tmp_path, name):
    np.savez(
        tmp_path / "newer.npz", **(dict(np.load(STORED / f"{name}.stats")) | {"sprat_statistics": np.array([[2]])})
    )
    arguments = MODELS[name](tmp_path).arguments("--target", "tflm", "--calibration", tmp_path / "newer.npz")
    assert "no statistics" in program.refusal(2, *arguments)


def test_a_recipe_may_name_a_node_that_a_pass_removes(tmp_path):
    subject = attention(tmp_path)
    done = program.attempt(*subject.arguments(*subject.recipe('[[layer]]\nname = "hidden"\nscheme = "float"')))
    assert done.returncode == 0 and "layer 1 of the recipe ('hidden') has no effect" in done.stderr
    assert subject.score(tmp_path / "model.tflite") > 20
