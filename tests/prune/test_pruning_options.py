"""Criteria, budgets, recipes and formats."""

import numpy as np
import pytest
from helpers.generated_c import run_c
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, litert, run_litert, run_onnxruntime, signal_to_noise
from helpers.program import ROOT, convert, refusal, sprat_json
from helpers.pruning import kept, network, prune, with_calibration
from helpers.tflite_models import TANH, Graph

EXAMPLE = ROOT / "examples/fashion_mnist"
FASHION, IMAGES = EXAMPLE / "fashion.pt2", EXAMPLE / "calibration.npz"


def two_layers(first, second):
    return onnx_model(
        f"float[1,{first.shape[1]}] x",
        "h = Gemm<transB=1>(x, A) r = Relu(h) y = Gemm<transB=1>(r, B)",
        A=first,
        B=second,
    )


def counts(result):
    return [len(channels) for channels in kept(result).values()]


def top1(path):
    test = np.load(EXAMPLE / "test.npz")
    answers = run_litert(path, [[np.float32(image).reshape(1, 1, 28, 28)] for image in test["x"]], "BUILTIN")
    return 100 * np.mean([scores.argmax() for (scores,) in answers] == test["y"])


@pytest.mark.parametrize("criterion", ["l1", "l2", "fpgm", "activation"])
def test_each_criterion_keeps_the_channels_that_it_defines(tmp_path, criterion):
    rng = np.random.default_rng(3)
    first, second = np.float32(rng.standard_normal((32, 5)) + 0.5), np.float32(rng.standard_normal((4, 32)))
    source, calibration, samples = with_calibration(two_layers(first, second), tmp_path)
    hidden = np.maximum(np.load(calibration)["x"][:, 0] @ first.T, 0)
    scores = {
        "l1": np.abs(first).sum(1),
        "l2": np.linalg.norm(first, axis=1),
        "fpgm": np.linalg.norm(first[:, None] - first, axis=2).sum(1),
        "activation": (hidden**2).sum(0) * (second**2).sum(0),
    }
    best = sorted(np.argsort(scores[criterion])[16:])
    options = ["--sparsity", "0.5", "--criterion", criterion, "--calibration", calibration, "--no-refit"]
    assert list(kept(prune(source, tmp_path / "m.tflite", *options)).values()) == [best]
    want = [[np.maximum(x @ first[best].T, 0) @ second[:, best].T] for (x,) in samples]
    assert_close(want, run_litert(tmp_path / "m.tflite", samples))


def test_a_depthwise_filter_scales_the_score_of_its_channel(tmp_path):
    first, depthwise = (np.float32(x).reshape(4, 1, 1, 1) for x in ([1, 2, 8, 3], [3, 4, 0.1, 2]))
    body = "c = Conv(x, A) r = Relu(c) d = Conv<group=4>(r, D) s = Relu(d) y = Conv(s, W)"
    source = saved(
        onnx_model(
            "float[1,1,3,3] x, float[2,4,1,1] W", body, A=first, D=depthwise * np.ones((1, 1, 2, 2), np.float32)
        ),
        tmp_path,
    )
    result = prune(source, tmp_path / "m.tflite", "--sparsity", "0.5", "--multiple", "1")
    assert list(kept(result).values()) == [[1, 3], [1, 3]]


def test_refitting_recovers_channels_that_were_copies(tmp_path):
    rng = np.random.default_rng(4)
    half, second = np.float32(rng.standard_normal((8, 6))), np.float32(rng.standard_normal((4, 16)))
    model = two_layers(np.concatenate([half, half / 100]), second * np.float32([1] * 8 + [100] * 8))
    source, calibration, samples = with_calibration(model, tmp_path)
    prune(source, tmp_path / "m.tflite", "--sparsity", "0.5", "--criterion", "l2", "--calibration", calibration)
    assert_close(run_onnxruntime(source, samples), run_litert(tmp_path / "m.tflite", samples), 40)


@pytest.mark.parametrize(
    ("options", "count"),
    [([], 32), (["--multiple", "1"], 29), (["--multiple", "7"], 35), (["--target", "tflm", "--multiple", "3"], 30)],
)
def test_counts_round_up_to_the_multiple(tmp_path, options, count):
    source = saved(two_layers(np.ones((48, 5), np.float32), np.ones((4, 48), np.float32)), tmp_path)
    assert counts(prune(source, tmp_path / "m.tflite", "--sparsity", "0.4", *options)) == [count]


def test_each_target_has_its_multiple(tmp_path):
    source = saved(two_layers(np.ones((48, 5), np.float32), np.ones((4, 48), np.float32)), tmp_path)
    for target, count in ("cortex-m0", 34), ("cortex-m4", 36):
        assert counts(prune(source, tmp_path / "m.c", "--sparsity", "0.3", "--target", target)) == [count]


def test_a_recipe_gives_layers_their_own_sparsity(tmp_path):
    source, recipe = saved(network("residual"), tmp_path), tmp_path / "recipe.toml"
    first, inner, last = kept(prune(source, tmp_path / "m.tflite", "--sparsity", "0"))
    head = "version = 1\nmultiple = 1\n"
    layer = '[[layer]]\nname = "{}"\nsparsity = {}\n'.format
    for text, wanted in [
        (head + layer(inner, 0.5), [16, 4, 16]),
        (head + "sparsity = 0.25\n" + layer(last, 0), [16, 6, 16]),
        (head + layer(first, 0.75) + layer(last, 0.5), [8, 8, 8]),
        (head + '[[layer]]\noperator = "conv"\nsparsity = 0.5\n' + layer(inner, 0.25), [8, 6, 8]),
    ]:
        recipe.write_text(text)
        assert counts(prune(source, tmp_path / "m.tflite", "--recipe", recipe)) == wanted
    for text, message in (layer("nothing", 0.5), "matches no node"), (layer(first, 1), "line 5: a sparsity"):
        recipe.write_text(head + text)
        assert message in refusal(2, "prune", source, "-o", tmp_path / "m.tflite", "--recipe", recipe)


def test_half_the_macs_and_refitting_clearly_beats_plain(tmp_path):
    scores = []
    for options in ["--no-refit", "--criterion", "l2"], ["--criterion", "l2"], []:
        result = prune(FASHION, tmp_path / "m.tflite", "--macs", "50%", "--calibration", IMAGES, *options)
        assert 0.45 < result["macs"] / result["pruning"]["source_macs"] <= 0.5
        scores.append(top1(tmp_path / "m.tflite"))
    plain, refitted, by_activations = scores
    assert refitted > plain + 10 and by_activations > max(refitted, 87), scores


@pytest.mark.parametrize(("name", "budget"), [("m.tflite", 22_000), ("m.c", 20_000)])
def test_a_flash_budget_counts_the_quantized_model(tmp_path, name, budget):
    options = ["--flash", budget, "--quantize", "int8", "--effort", "fast", "--calibration", IMAGES]
    assert 0.9 * budget < prune(FASHION, tmp_path / name, *options)["flash_bytes"] <= budget
    assert name == "m.c" or (tmp_path / name).stat().st_size <= budget


def test_a_palette_search_takes_over_the_flash_budget(tmp_path):
    options = ["--quantize", "int8", "--palette", "search", "--flash", "28K", "--calibration", IMAGES]
    result = prune(FASHION, tmp_path / "m.c", "--sparsity", "0.25", *options)
    assert counts(result) == [12, 12, 24, 24, 36] and result["flash_bytes"] <= 28 * 1024


def test_a_budget_that_cannot_be_met_writes_nothing(tmp_path):
    assert "still needs" in refusal(1, "prune", FASHION, "-o", tmp_path / "m.tflite", "--macs", "100")
    assert not (tmp_path / "m.tflite").exists()


@pytest.mark.parametrize(
    ("scheme", "suffix"), [("int8", "tflite"), ("int8", "onnx"), ("int8-weights", "tflite"), ("float16", "tflite")]
)
def test_a_quantized_model_is_refitted_and_stays_quantized(tmp_path, scheme, suffix):
    source, calibration, samples = with_calibration(network("residual"), tmp_path, 64)
    options = ["--quantize", scheme, "--io-type", "float32", "--effort", "fast", "--calibration", calibration]
    whole = convert(source, tmp_path / f"whole.{suffix}", *options)
    run = run_litert if suffix == "tflite" else run_onnxruntime
    scores = []
    for options in ["--no-refit"], []:
        output = tmp_path / f"m.{suffix}"
        prune(whole, output, "--sparsity", "0.25", "--calibration", calibration, *options)
        assert output.stat().st_size < whole.stat().st_size
        scores.append(signal_to_noise(run(whole, samples), run(output, samples)))
    assert scores[1] > scores[0] + 1, scores


def test_an_integer_product_of_onnx_is_pruned_and_refitted(tmp_path):
    rng = np.random.default_rng(6)
    body = (
        "h = MatMul(x, W) r = Relu(h) q = QuantizeLinear(r, 0.05) m = MatMulInteger(q, B) "
        "c = Cast<to=1>(m) y = Mul(c, 0.001)"
    )
    model = onnx_model("float[1,6] x, float[6,16] W", body, B=rng.integers(-100, 100, (16, 4), np.int8))
    source, calibration, samples = with_calibration(model, tmp_path, 64)
    answers = []
    for options in ["--no-refit"], []:
        prune(
            source,
            tmp_path / "m.onnx",
            "--sparsity",
            "0.25",
            "--criterion",
            "l2",
            "--calibration",
            calibration,
            *options,
        )
        answers.append(run_onnxruntime(tmp_path / "m.onnx", samples))
    plain, refitted = (signal_to_noise(run_onnxruntime(source, samples), got) for got in answers)
    assert refitted > plain + 1


def test_every_format_is_read_and_written(tmp_path):
    model = network("depthwise")
    source, samples = saved(model, tmp_path), random_samples(model)
    prune(source, tmp_path / "m.onnx", "--sparsity", "0.25")
    want = run_onnxruntime(tmp_path / "m.onnx", samples)
    prune(convert(source, tmp_path / "whole.circle"), tmp_path / "model.c", "--sparsity", "0.25")
    assert_close(want, run_c(tmp_path / "model.c", samples, want[0]))
    prune(convert(source, tmp_path / "whole.tflite"), tmp_path / "m.circle", "--sparsity", "0.25")
    assert_close(want, run_litert(convert(tmp_path / "m.circle", tmp_path / "m.tflite"), samples))


def test_state_is_narrowed_with_its_layer(tmp_path):
    g, rng = Graph(), np.random.default_rng(5)

    def weights(*shape, every=1):
        array = np.float32(rng.standard_normal(shape) / 2)
        array[np.arange(shape[0]) // every % 4 == 2] = 0
        return g.constant(array)

    def state(size):
        return g.tensor([1, size], isVariable=True)

    gates = [weights(8, *shape) for shape in [[3]] * 4 + [[8]] * 4 + [[]] * 4]
    inputs = [g.input([1, 1, 3]), *gates[:8], *[None] * 3, *gates[8:], None, None, state(8), state(8), *[None] * 4]
    lstm = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    hidden = g.op(lstm, inputs, g.tensor([1, 1, 8]), "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    flat = g.op("RESHAPE", [hidden, g.constant([1, 8])], g.tensor([1, 8]))
    inputs = [flat, weights(16, 8, every=2), weights(16, 3, every=2), weights(8), state(48)]
    filtered = g.op("SVDF", inputs, g.tensor([1, 8]), "SVDF", rank=2)
    scores = g.op("FULLY_CONNECTED", [filtered, weights(2, 8), None], g.tensor([1, 2]), "FullyConnected")
    source = g.save(tmp_path / "source.tflite", [scores])

    assert counts(prune(source, tmp_path / "m.tflite", "--sparsity", "0.25", "--multiple", "1")) == [6, 12]
    assert [1, 36] in [list(tensor["shape"]) for tensor in litert(tmp_path / "m.tflite").get_tensor_details()]
    samples = [[np.float32(rng.standard_normal((1, 1, 3)))] for _ in range(6)]
    assert_close(run_litert(source, samples), run_litert(tmp_path / "m.tflite", samples), 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs --sparsity"),
        (["--sparsity", "1"], "less than 1"),
        (["--macs", "half"], "--macs takes"),
        (["--macs", "150%"], "--macs takes"),
        (["--sparsity", "0.5", "--multiple", "0"], "at least 1"),
        (["--sparsity", "0.5", "--criterion", "activation"], "needs samples"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, options, message):
    assert message in refusal(2, "prune", FASHION, "-o", tmp_path / "m.tflite", *options)


def test_statistics_of_the_source_are_refused(tmp_path):
    sprat_json("calibrate", FASHION, "--data", IMAGES, "-o", tmp_path / "stats")
    options = ["--sparsity", "0.5", "--quantize", "int8", "--calibration", tmp_path / "stats"]
    assert "do not hold" in refusal(2, "prune", FASHION, "-o", tmp_path / "m.tflite", *options)
