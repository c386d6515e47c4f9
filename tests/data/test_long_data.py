"""Many samples: they stream from disk, and work on them shows its progress."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from helpers import program
from helpers.onnx_models import onnx_model, saved

WIDTH = 1 << 16
# A process starts with its parent's peak, so the program is started from a small one.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@pytest.fixture
def model(tmp_path):
    return saved(onnx_model(f"float[1,{WIDTH}] x", "y = ReduceMax(x)"), tmp_path)


def numbered(count):
    return np.broadcast_to(np.arange(count, dtype=np.float32)[:, None], (count, WIDTH)).copy()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_memory_does_not_grow_with_the_samples(model, tmp_path, save):
    def peak_megabytes(count):
        save(tmp_path / "data.npz", x=numbered(count))
        command = [program.SPRAT, "calibrate", model, "--data", tmp_path / "data.npz", "-o", tmp_path / "stats"]
        environment = os.environ | {"SPRAT_THREADS": "2"}
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, *command], env=environment)
        return int(printed.split()[-1]) / 1024

    # The data grows by 64 MB.
    assert peak_megabytes(320) < peak_megabytes(64) + 16


def test_a_large_compressed_array_is_unpacked_and_checked(model, tmp_path, monkeypatch):
    data, scratch = tmp_path / "data.npz", tmp_path / "scratch"
    arguments = ["run", model, "--input", data, "-o", tmp_path / "out.npz"]
    np.savez_compressed(data, x=numbered(40))
    monkeypatch.setenv("TMPDIR", str(scratch))
    assert "TMPDIR" in program.refusal(2, *arguments)
    scratch.mkdir()
    program.sprat(*arguments)
    assert np.load(tmp_path / "out.npz")["y"].ravel().tolist() == list(range(40))
    content = bytearray(data.read_bytes())
    content[len(content) // 2] ^= 1
    data.write_bytes(content)
    assert "damaged" in program.refusal(3, *arguments) and not list(scratch.iterdir())


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    inputs = "float[1,3,8,8] x, float[64,3,3,3] W"
    model = saved(onnx_model(inputs, "a = Resize(x, , [1.0,1.0,64.0,64.0]) b = Conv(a, W) y = ReduceMax(b)"), tmp_path)
    np.save(tmp_path / "x.npy", np.ones((20000, 3, 8, 8), np.float32))
    screen, terminal = pty.openpty()
    command = [program.SPRAT, "calibrate", model, "--data", tmp_path / "x.npy", "-o", tmp_path / "stats"]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        try:
            assert b"calibrating" in os.read(screen, 1000)
        finally:
            process.kill()
            os.close(screen)
