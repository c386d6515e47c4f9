"""What `sprat bench` prints, and how it fails."""

import os

import pytest
from helpers.program import attempt, refusal, sprat, sprat_json
from helpers.random_networks import Network


@pytest.fixture
def model(tmp_path):
    network = Network(0)
    return network.save(tmp_path / "two.tflite", [network.depthwise(network.conv(network.input(1, 8, 8, 64), 32))])


def test_layers_add_up_and_respect_the_cores_limit(model):
    report = sprat_json("bench", model, "--target", "cortex-m4")
    assert [layer["macs"] for layer in report["layers"]] == [64 * 64 * 32, 64 * 9 * 32]
    for layer in report["layers"]:
        # An SMLAD does two, and no instruction takes less than a cycle.
        assert layer["macs"] / 2 < layer["instructions"] < layer["cycles"] < 5 * layer["macs"]
    assert 0 < report["cycles"] - sum(layer["cycles"] for layer in report["layers"]) < 60
    assert report["ram_bytes"] == report["arena_bytes"] + report["stack_bytes"]


def test_the_host_is_timed(model):
    text = sprat("bench", model)
    assert all(word in text for word in ("nanoseconds", "per MAC", "share", "RAM", "stack", "flash", "exact"))


def test_a_missing_tool_names_its_package(model, tmp_path):
    done = attempt("bench", model, "--target", "rv32", env=os.environ | {"PATH": str(tmp_path)})
    assert done.returncode == 2 and "apt install gcc-riscv64-unknown-elf" in done.stderr


def test_wrong_answers_fail(model):
    """The flag makes every weight and input unsigned."""
    (header := model.with_name("unsigned.h")).write_text("#include <stdint.h>\n#define int8_t uint8_t\n")
    assert "other answers" in refusal(1, "bench", model, f"--c-flags=-include {header}")
