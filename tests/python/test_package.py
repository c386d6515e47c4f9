"""Installs the package as users do, and uses it outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from helpers.program import ROOT, convert

EXAMPLE = ROOT / "examples/fashion_mnist"
UV = [Path(sys.executable).with_name("uv"), "--quiet", "--native-tls"]
INT8 = ["--quantize", "int8", "--calibration", EXAMPLE / "calibration.npz"]
MAIN_JOB = f"""
import numpy, sprat
data = numpy.load({str(EXAMPLE / "calibration.npz")!r})["x"]
sprat.convert({str(EXAMPLE / "fashion.pt2")!r}, "python.tflite", quantize="int8", calibration=data)
"""


@pytest.fixture(scope="module", autouse=True)
def same_compiler_name_as_the_release_build():
    """ccache then has every object but the extension's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", os.environ.get("CXX", "c++"))
        yield


def call(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def new_environment(folder, requirement):
    call(*UV, "venv", "--python", sys.executable, folder / "env")
    call(*UV, "pip", "install", "--python", folder / "env/bin/python", requirement)
    return folder / "env/bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit of its own, so that the test sees what is not yet committed."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", "build", "build-wheel"), dirs_exist_ok=True)
    call("git", "init", "-q", cwd=folder)
    call("git", "add", "-A", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Snapshot", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, repository)
    (path,) = folder.glob("*.whl")
    return path


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_does_the_main_job(request, tmp_path, repository, way):
    programs = new_environment(
        tmp_path, request.getfixturevalue("wheel") if way == "wheel" else f"git+file://{repository}"
    )
    installed = call(*UV[:1], "pip", "freeze", "--python", programs / "python")
    assert [line[:5] for line in installed.splitlines()] == ["numpy", "sprat"]

    call(programs / "sprat", "convert", EXAMPLE / "fashion.pt2", "-o", "command.tflite", *INT8, cwd=tmp_path)
    call(programs / "python", "-c", MAIN_JOB, cwd=tmp_path)
    wanted = convert(EXAMPLE / "fashion.pt2", tmp_path / "program.tflite", *INT8).read_bytes()
    assert (tmp_path / "command.tflite").read_bytes() == wanted == (tmp_path / "python.tflite").read_bytes()
    assert subprocess.run([programs / "sprat", "inspect", "missing.onnx"], capture_output=True).returncode == 2


def test_the_api_beside_pytorch(wheel, tmp_path):
    call(*UV, "pip", "install", "--python", sys.executable, "--no-deps", "--target", tmp_path, wheel)
    assert (tmp_path / "sprat/py.typed").exists()
    assert list(tmp_path.glob("sprat/_native" + sysconfig.get_config_var("EXT_SUFFIX")))
    cases = sorted(Path(__file__).parent.glob("*_cases.py"))
    call(sys.executable, "-m", "pytest", "-q", *cases, env=os.environ | {"PYTHONPATH": str(tmp_path)}, cwd=ROOT)
