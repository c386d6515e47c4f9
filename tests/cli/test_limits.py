"""The limits of docs/limits.md refuse before they spend memory or time, and a kill leaves nothing behind."""

import resource
import signal
import struct
import zipfile
import zlib

import numpy as np
import pytest
from helpers.generated_c import compile_c
from helpers.onnx_models import onnx_model, saved
from helpers.program import attempt, sprat


def cheap_refusal(*args):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = attempt(*args, preexec_fn=limit, env={"SPRAT_THREADS": "1"})
    assert done.returncode in (3, 4), done.stderr
    return done.stderr


def data_refusal(path, shape="[1,4,4,3]"):
    model = saved(onnx_model(f"float{shape} x", "y = Relu(x)"), path.parent)
    return cheap_refusal("run", model, "--input", path, "-o", path.with_name("out.npz"))


def test_the_highest_rank_is_read(tmp_path):
    sprat("inspect", saved(onnx_model(f"float{[2] * 12} x", "y = Relu(x)"), tmp_path))


@pytest.mark.parametrize(
    ("inputs", "body", "cause"),
    [
        (f"float{[1] * 13} x", "y = Relu(x)", "the limit is 12"),
        ("float[65536,32768] x", "y = Relu(x)", "limit of 2,147,483,647 elements"),
        ("float[1,2,5,5] x", 'y = Resize<mode="cubic">(x, , , [1,16000000,8,3])', "limit of 2097152"),
        ("float[2] x", "y = Tile(x, [1073741824])", "limit of 2,147,483,647 elements"),
    ],
)
def test_rank_and_size(inputs, body, cause, tmp_path):
    assert cause in cheap_refusal("inspect", saved(onnx_model(inputs, body), tmp_path))


@pytest.mark.parametrize("size", [2, "n"])
def test_padding_that_must_be_spelt_out(size, tmp_path):
    model = saved(onnx_model(f"float[{size}] x", 'y = Pad<mode="edge">(x, [0,1000000000])'), tmp_path)
    assert "over the limit" in cheap_refusal("convert", model, "-o", tmp_path / "out.tflite")


def test_nested_subgraphs(tmp_path):
    def field(number, content):
        size = len(content)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content

    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    (tmp_path / "deep.onnx").write_bytes(b"\x08\x08" + field(7, graph))
    assert "nested" in cheap_refusal("inspect", tmp_path / "deep.onnx")


def test_functions_that_call_themselves(tmp_path):
    again = '<domain: "local", opset_import: ["": 21, "local": 1]> Again (a) => (b) { b = local.Again(a) }'
    model = saved(onnx_model("float[2] x", "y = local.Again(x)", functions=again), tmp_path)
    assert "nested" in cheap_refusal("inspect", model)


def test_nested_json(tmp_path):
    with zipfile.ZipFile(tmp_path / "deep.pt2", "w") as archive:
        archive.writestr("m/archive_format", "pt2")
        archive.writestr("m/models/model.json", "[" * 500_000 + "]" * 500_000)
    assert "model.json" in cheap_refusal("inspect", tmp_path / "deep.pt2")


@pytest.mark.parametrize(("claim", "cause"), [(3 << 30, "the limit is"), (1 << 30, "impossible size")])
def test_decompression(claim, cause, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.pt2", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m/archive_format", "pt2")
        archive.writestr("m/models/model.json", bytes(1000))
        archive.getinfo("m/models/model.json").file_size = claim
    assert cause in cheap_refusal("inspect", tmp_path / "m.pt2")


def test_data_that_claims_more_than_it_can_hold(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(1000))
        archive.getinfo("x.npy").file_size = 3 << 30
    assert "impossible size" in data_refusal(tmp_path / "x.npz")


def test_members_that_share_their_bytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", np.random.default_rng(0).bytes(1000))
        archive.filelist *= 100
    assert "overlap" in data_refusal(tmp_path / "x.npz")


@pytest.mark.parametrize(("padding", "cause"), [(0, "cannot hold"), (200_000, "limit of")])
def test_pixels(padding, cause, tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">II5B", 30_000, 30_000, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + bytes(padding)))
    assert cause in data_refusal(tmp_path / "a.png")


DIES_WHILE_WRITING = """
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pwrite(int file, const void* bytes, size_t count, off_t place) {
  syscall(SYS_pwrite64, file, bytes, count / 2, place);
  return raise(SIGKILL);
}
"""


@pytest.mark.parametrize("name", ["old.tflite", "new.onnx", "new.c"])
def test_a_kill_in_the_middle_of_a_write_leaves_nothing(name, tmp_path):
    (tmp_path / "die.c").write_text(DIES_WHILE_WRITING)
    compile_c("-D_GNU_SOURCE", "-shared", "-fPIC", tmp_path / "die.c", "-o", tmp_path / "die.so")
    model = saved(onnx_model("float[1,8] x, float[8,8] W", "y = MatMul(x, W)"), tmp_path)
    (folder := tmp_path / "out").mkdir()
    (folder / "old.tflite").write_bytes(b"earlier")
    done = attempt("convert", model, "-o", folder / name, env={"LD_PRELOAD": str(tmp_path / "die.so")})
    assert done.returncode == -signal.SIGKILL
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"old.tflite": b"earlier"}
