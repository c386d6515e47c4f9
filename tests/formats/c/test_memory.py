"""Plans for memory: the code runs under AddressSanitizer in an arena of exactly the declared size."""

import re

import numpy as np
import pytest
from helpers.generated_c import run_c
from helpers.oracles import assert_close, run_tflite_micro
from helpers.program import refusal, sprat_json
from helpers.random_networks import Network, random_network
from helpers.sized_networks import concatenation

TARGETS = ["portable", "cortex-m4", "cortex-m55", "cortex-m0"]


def convert_and_check(model, samples, want, *options):
    source = model.with_name("model.c")
    report = sprat_json("convert", model, "-o", source, *options)
    assert_close(want, run_c(source, samples, want[0]), 80 if want[0][0].dtype == np.float32 else np.inf)
    assert report["arena_lower_bound_bytes"] <= report["arena_bytes"]
    return report["ram_bytes"]


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 80))])
def test_random_networks_match_tflite_micro_under_every_plan(tmp_path, seed):
    model = tmp_path / "random.tflite"
    network, outputs = random_network(model, seed, np.float32 if seed % 7 == 6 else np.int8)
    samples = network.samples()
    want = run_tflite_micro(model, samples, outputs)
    target = ["--target", TARGETS[seed // 2 % 4]]
    fastest = convert_and_check(model, samples, want, *target)
    smallest = convert_and_check(model, samples, want, *target, "--optimize", "ram")
    assert smallest <= fastest
    if seed % 4 == 0:
        budget = (smallest + fastest) // 2
        assert convert_and_check(model, samples, want, *target, "--ram", budget) <= budget


def inverted_residual(folder):
    network = Network(1)
    x = network.input(1, 40, 20, 8)
    y = network.binary("Add", x, network.conv(network.depthwise(network.conv(x, 48)), 8))
    return network.save(folder / "block.tflite", [y])


def test_wide_tensors_of_a_residual_block_never_exist(tmp_path):
    report = sprat_json("convert", inverted_residual(tmp_path), "-o", tmp_path / "model.c", "--optimize", "ram")
    # The input, one more row of it, rings of three wide rows and one, and eight wide pixels of padding.
    assert report["arena_bytes"] < 41 * 20 * 8 + (4 * 20 + 8) * 48 + 100


def test_a_budget_that_cannot_be_met_names_the_least_and_the_layers(tmp_path):
    model, source = inverted_residual(tmp_path), tmp_path / "model.c"
    message = refusal(1, "convert", model, "-o", source, "--ram", "2K")
    assert not source.exists() and re.search(r"\n\s+conv", message)
    least = int(re.search(r"at least ([\d,]+)", message)[1].replace(",", ""))
    assert sprat_json("convert", model, "-o", source, "--ram", least)["ram_bytes"] == least
    refusal(1, "convert", model, "-o", source, "--ram", least - 1)


def test_views_take_no_memory(tmp_path):
    network = Network(2)
    x = network.input(1, 50, 4, 5)
    model = network.save(tmp_path / "views.tflite", [network.reshape(y := network.rows(x), [int(np.prod(y.shape))])])
    assert sprat_json("convert", model, "-o", tmp_path / "model.c")["arena_bytes"] == 1000


@pytest.mark.parametrize("kind", ["a chain of equal layers", "a wide concatenation"])
def test_the_arena_is_close_to_its_lower_bound(tmp_path, kind):
    n = Network(0, ordinary=True)
    # Only parts that start on a whole word can be written in place.
    x = n.input(1, 25 if "chain" in kind else 24, 5, 64)
    for _ in range(4):
        x = n.conv(n.depthwise(x), 64)
    model = n.save(tmp_path / "model.tflite", [x if "chain" in kind else concatenation(n, x, axis=1)])
    report = sprat_json("convert", model, "-o", tmp_path / "model.c", "--target", "cortex-m4")
    assert report["arena_lower_bound_bytes"] <= report["arena_bytes"] <= 1.02 * report["arena_lower_bound_bytes"]
