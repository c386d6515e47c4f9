"""The project from --project builds and passes, on this computer and under QEMU."""

import re
import subprocess

import pytest
from helpers.program import ROOT, convert, refusal

EXAMPLE = ROOT / "examples/fashion_mnist"
INT8 = ["--quantize", "int8", "--effort", "fast", "--calibration", EXAMPLE / "calibration.npz"]


def self_test(project, *options):
    for words in (["cmake", "-G", "Ninja", "-B", "build", *options], ["cmake", "--build", "build"]):
        done = subprocess.run(words, cwd=project, capture_output=True, text=True)
        assert done.returncode == 0 and "warning" not in done.stdout, done.stdout + done.stderr
    return subprocess.run(["ctest", "--test-dir", "build", "-V"], cwd=project, capture_output=True, text=True)


@pytest.mark.parametrize(
    "options",
    [
        ["--target", "cortex-m4", *INT8, "--weight-buffer", "2K"],
        ["--target", "cortex-m0", *INT8, "--io-type", "int8"],
        ["--target", "cortex-m55", *INT8],
        ["--target", "rv32", *INT8],
        [],
    ],
    ids=["m4", "m0", "m55", "rv32", "float"],
)
def test_it_passes_under_qemu(tmp_path, options):
    convert(EXAMPLE / "fashion.pt2", tmp_path / "net.c", "--project", tmp_path / "my project", *options)
    done = self_test(tmp_path / "my project", "--toolchain", "qemu/toolchain.cmake")
    assert done.returncode == 0 and "self-test passed" in done.stdout, done.stdout


def test_it_passes_on_the_host_until_an_answer_is_wrong(tmp_path):
    project = tmp_path / "project"
    convert(EXAMPLE / "fashion.pt2", project / "net.c", "--project", project, *INT8, "--io-type", "int8")
    assert "self-test passed" in self_test(project).stdout
    vectors = project / "test_vectors.h"
    vectors.write_text(re.sub(r"(test_output0.*\n *\{)(\d+)", lambda m: f"{m[1]}{int(m[2]) ^ 1}", vectors.read_text()))
    done = self_test(project)
    assert done.returncode != 0 and "self-test FAILED" in done.stdout


def test_it_is_only_for_c(tmp_path):
    assert ".c" in refusal(
        2, "convert", EXAMPLE / "fashion.pt2", "-o", tmp_path / "m.onnx", "--project", tmp_path / "p"
    )
