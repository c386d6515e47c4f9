"""[[state]] tables on ONNX models, against ONNX Runtime with the state fed back by hand."""

import numpy as np
import pytest
from helpers import oracles
from helpers.onnx_models import onnx_model, saved
from helpers.program import convert, refusal, sprat_json
from helpers.streams import run_onnx_steps, run_steps

# The sum is read again, so that the output needs a name of its own.
ACCUMULATOR = (
    "float[1,6] x, float[1,6] total, float[6,6] W",
    "sum = Add(x, total) y = MatMul(sum, W) next = Identity(sum)",
)
PAIR = 'input = "total"\noutput = "next"'


def with_table(tmp_path, model, table):
    (tmp_path / "recipe.toml").write_text(f"version = 1\n[[state]]\n{table}\n")
    return [saved(onnx_model(*model), tmp_path), "--recipe", tmp_path / "recipe.toml"]


def test_a_declared_pair_starts_as_the_recipe_says(tmp_path):
    source, *options = with_table(tmp_path, ACCUMULATOR, f"{PAIR}\ninitial = 2.5")
    steps = [[x] for x in np.random.default_rng(0).standard_normal((5, 1, 6), np.float32)]
    want = run_onnx_steps(source, steps, {"total": 2.5})
    for name in ("model.c", "model.tflite"):
        oracles.assert_close(want, run_steps(convert(source, tmp_path / name, *options), steps, want[0]), 100)


def test_state_gets_the_range_of_whole_sequences_and_no_more(tmp_path):
    """From its first step alone the range would be a tenth of what is needed, and without resets sixty times as much."""
    source, *options = with_table(tmp_path, ACCUMULATOR, PAIR)
    sequences = np.random.default_rng(0).uniform(0, 1, (60, 10, 6)).astype(np.float32)
    np.save(tmp_path / "sequences.npy", sequences)
    path, quantize = tmp_path / "model.c", ["--quantize", "int8", "--calibration", tmp_path / "sequences.npy"]
    assert sprat_json("convert", source, "-o", path, *options, *quantize)["state_bytes"] == 8
    steps = [[x[None]] for x in sequences[0]]
    want = run_onnx_steps(source, steps)
    oracles.assert_close(want, run_steps(path, steps, want[0]), 30)


ATTENTION = """
    present_key = Concat<axis=1>(past_key, x) present_value = Concat<axis=1>(past_value, x) keys = Identity(present_key)
    t = Transpose<perm=[0,2,1]>(keys) s = MatMul(x, t) """
CACHES = "float[1,1,4] x, float[1,past,4] past_key, float[1,past,4] past_value"
BY_NAME = 'input = "past_*"\noutput = "present_*"\ncapacity = 6'


def decoder(tmp_path, inputs, rest):
    model = onnx_model(inputs, ATTENTION + rest)
    for name in ("present_key", "present_value"):
        if name not in [port.name for port in model.graph.output]:
            model.graph.output.add(name=name)
    (tmp_path / "recipe.toml").write_text(f"version = 1\n[[state]]\n{BY_NAME}\n")
    return [saved(model, tmp_path), "--recipe", tmp_path / "recipe.toml"]


@pytest.mark.parametrize(
    "weights",
    [
        "w = Softmax(s)",
        "w = Sigmoid(s)",
        "l = Gather<axis=2>(s, [-1]) w = Sub(s, l)",
        "m = ReduceMax(s, [2]) d = Sub(s, m) e = Exp(d) n = ReduceSum(e, [2]) w = Div(e, n)",
    ],
    ids=["softmax", "no softmax", "from the end", "softmax by parts"],
)
def test_unused_items_of_a_cache_count_for_nothing(tmp_path, weights):
    source, *options = decoder(tmp_path, CACHES, f"{weights} v = Cos(present_value) y = MatMul(w, v)")
    xs = np.random.default_rng(0).standard_normal((1, 6, 4), np.float32)
    want = [row[:1] for row in oracles.run_onnxruntime(source, [[xs[:, [n]], xs[:, :n], xs[:, :n]] for n in range(6)])]
    path = convert(source, tmp_path / "model.tflite", *options)
    oracles.assert_close(want, run_steps(path, [[xs[:, [n]]] for n in range(6)], want[0]), 100)
    with pytest.raises(RuntimeError):
        run_steps(path, [[xs[:, :1]]] * 7, want[0])


def test_what_a_capacity_would_change_is_refused(tmp_path):
    source, *options = decoder(tmp_path, CACHES, "y = ArgMax<axis=2>(s)")
    assert "mixes the cache's items" in refusal(4, "convert", source, "-o", tmp_path / "model.c", *options)


@pytest.mark.parametrize(
    ("table", "code", "words"),
    [
        ('input = "totl"\noutput = "next"', 2, "'total'"),
        ('input = "total"\noutput = "nxt"', 2, "no output"),
        ('input = "*"\noutput = "next"', 2, "two inputs"),
        ("", 2, "matches no cache"),
        (f"{PAIR}\ncapacity = 4", 2, "does not grow"),
        (f'{PAIR}\ntype = "int8"', 4, "not a float32 cache"),
    ],
)
def test_bad_tables_are_explained(tmp_path, table, code, words):
    source, *options = with_table(tmp_path, ACCUMULATOR, table)
    assert words in refusal(code, "convert", source, "-o", tmp_path / "model.c", *options)
