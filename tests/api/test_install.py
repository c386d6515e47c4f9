"""What `cmake --install` and CPack deliver from the release build."""

import subprocess

import numpy as np
import onnx
from helpers.oracles import assert_close, litert_operators, run_litert
from helpers.program import ROOT


def call(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_example_adds_a_pass_through_the_installed_package(tmp_path):
    call("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    flags = [f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    call("cmake", "-S", ROOT / "examples/custom_pass", "-B", tmp_path / "build", "-G", "Ninja", *flags)
    call("cmake", "--build", tmp_path / "build")
    program = tmp_path / "build/custom_pass"

    graph = "(float[4] a, float[4] b) => (float[4] y) { p = Exp(a) q = Exp(b) y = Mul(p, q) }"
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g ' + graph), tmp_path / "m.onnx")
    call(program, tmp_path / "m.onnx", tmp_path / "m.tflite")
    assert litert_operators(tmp_path / "m.tflite") == ["ADD", "EXP"]
    a, b = np.float32([[0, 1, -2, 0.5], [1, 1, 0.25, -3]])
    assert_close([[np.exp(a) * np.exp(b)]], run_litert(tmp_path / "m.tflite", [[a, b]]))

    failed = subprocess.run([program, tmp_path / "missing.onnx", "m.c"], capture_output=True, text=True)
    assert failed.returncode == 2 and "missing.onnx" in failed.stderr


def test_the_debian_package_holds_a_program_that_runs(tmp_path):
    call("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("sprat_*.deb")
    assert "libfmt" in call("dpkg-deb", "--field", package, "Depends")
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    assert "valid" in call(tmp_path / "root/usr/bin/sprat", "verify", ROOT / "examples/fashion_mnist/fashion.pt2")
    assert (tmp_path / "root/usr/include/sprat/sprat.h").exists()
