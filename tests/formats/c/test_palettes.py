"""Weights that generated C stores in fewer than eight bits."""

import numpy as np
import pytest
from helpers import oracles, tflite_models
from helpers.generated_c import READER, run_c
from helpers.program import convert, refusal, sprat_json
from helpers.quantizing import Subject

SHAPES = {"first": (30, 5, 3, 3), "spread": (30, 1, 5, 5), "halves": (22, 15, 3, 3), "last": (37, 198)}
WEIGHTS = sum(int(np.prod(shape)) for name, shape in SHAPES.items() if name != "spread")
SLOW = pytest.mark.slow


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """No size suits the kernels, so they all pad."""
    rng = np.random.default_rng(0)
    weights = {
        name: rng.laplace(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32) for name, shape in SHAPES.items()
    }
    body = """
        a = Conv<pads=[1,1,1,1]>(x, first) b = Relu(a) c = Conv<group=30, pads=[2,2,2,2]>(b, spread)
        d = Conv<group=2>(c, halves) e = Relu(d) flat = Flatten(e) y = Gemm<transB=1>(flat, last)"""
    return Subject(tmp_path_factory.mktemp("palettes"), "float[1,5,5,5] x", body, **weights)


def written(network, *options, **names):
    return sprat_json(*network.arguments(*options, to="model.c", **names))


def answers(network, *flags, **options):
    return run_c(network.folder / "model.c", network.samples, network.want[0], *flags, **options)


@pytest.mark.parametrize("bits", [2, 7, *(pytest.param(bits, marks=SLOW) for bits in range(3, 7))])
def test_palettes_shrink_the_flash_and_match_tflite_micro(network, bits):
    whole, small = written(network), written(network, "--palette", bits)
    assert whole["flash_bytes"] - small["flash_bytes"] > WEIGHTS * (8 - bits) / 8 - 2500
    got = answers(network)
    assert network.score(got) > 4.5 * bits - 5

    path = network.quantize("--palette", bits, "--target", "tflm")
    model = tflite_models.load(path)
    assert len(np.unique(max((buffer.data for buffer in model.buffers if buffer.data is not None), key=len))) <= 2**bits
    oracles.assert_close(oracles.run_tflite_micro(path, network.samples), got, np.inf)


@pytest.mark.parametrize("options", [["--weight-bits", 4], ["--palette", 5]], ids=["int4", "palette"])
def test_tiles_that_come_through_the_callback_are_unpacked_in_place(network, options):
    want = oracles.run_tflite_micro(network.quantize(*options, "--target", "tflm"), network.samples)
    written(network, *options, "--target", "cortex-m4", "--weight-buffer", 900)
    oracles.assert_close(want, answers(network, '-DMODEL_WEIGHTS_SECTION="outer"', extra=READER), np.inf)


@pytest.mark.parametrize(
    ("target", "scheme", "options"),
    [
        ("cortex-m4", "int8", "--weight-bits 4"),
        ("cortex-m55", "int8", "--palette 3"),
        pytest.param("cortex-m0", "int8", "--palette 5", marks=SLOW),
        pytest.param("cortex-m4", "int16x8", "--palette 4", marks=SLOW),
        pytest.param("cortex-m55", "int8", "--weight-bits 4 --optimize ram", marks=SLOW),
        pytest.param("rv32", "pow2-int8", "--palette 2 --optimize flash", marks=SLOW),
    ],
)
def test_on_emulated_cores(network, target, scheme, options):
    common = ["--target", target, "--quantize", scheme, "--calibration", network.data, "--io-type"]
    common += ["int16" if scheme == "int16x8" else "int8"]
    command = ["convert", network.path, "-o", network.folder / "model.c", *common]
    printed = sprat_json(*command, *options.split())
    measured = sprat_json("bench", network.path, *common, *options.split())
    assert measured["flash_bytes"] <= printed["flash_bytes"] < sprat_json(*command)["flash_bytes"] - WEIGHTS / 5
    assert measured["ram_bytes"] <= printed["ram_bytes"]


def test_widths_are_searched_to_fit_the_flash(network):
    least = min(written(network, "--palette", 2, "--optimize", aim)["flash_bytes"] for aim in ("speed", "flash"))
    scores = []
    for budget in (least + 1500, least + 5000):
        result = written(network, "--palette", "search", "--flash", budget)
        assert budget - 1500 < result["flash_bytes"] <= budget
        scores.append(result["quantization"]["snr_db"])
    assert scores[1] > scores[0] + 6
    assert "does not fit" in refusal(1, *network.arguments("--palette", "search", "--flash", least - 1, to="model.c"))
    assert "needs --flash" in refusal(2, *network.arguments("--palette", "search", to="model.c"))


def test_widths_are_searched_to_an_error_limit_and_recorded(network):
    whole = written(network)["flash_bytes"]
    result = written(network, "--palette", "search", "--min-snr", 18)
    assert result["flash_bytes"] < whole - WEIGHTS / 5
    assert 17 < network.score(answers(network)) < 23
    text = (network.folder / "model.c").read_text()
    convert(network.path, network.folder / "model.c", "--recipe", network.folder / "model.recipe.toml")
    assert (network.folder / "model.c").read_text() == text
