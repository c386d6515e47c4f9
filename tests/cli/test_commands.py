"""The promises that hold for every command."""

import json
import os
import re
import resource
import shutil
import zipfile

import numpy as np
import onnx
import pytest
from helpers.oracles import assert_close, litert, run_litert
from helpers.program import ROOT, attempt, convert, refusal, sprat, sprat_json

EXAMPLE = ROOT / "examples/fashion_mnist"
MODEL, TEST_SET = EXAMPLE / "fashion.pt2", EXAMPLE / "test.npz"
INT8 = ["--quantize", "int8", "--calibration", EXAMPLE / "calibration.npz"]
EARLIER = b"an earlier result"


def onnx_file(path, graph):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g ' + graph), path)
    return path


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  (\w+) ", sprat("--help").split("Commands:")[1].split("Example:")[0], re.MULTILINE)
    assert {"convert", "run", "inspect", "verify", "list"} <= set(commands)
    for command in commands:
        text = sprat(command, "--help")
        assert f"Example:\n  sprat {command} " in text and "--json" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is needed"),
        (["covert"], "convert"),
        (["convert", MODEL], "needs --output"),
        (["convert", "-o", "m.c"], "needs MODEL"),
        (["convert", MODEL, "-o", "m.c", "--targte", "rv32"], "--target"),
        (["convert", MODEL, "-o", "m.c", "--target", "cortex-m5"], "cortex-m55"),
        (["convert", MODEL, "-o", "m.tflite", "--target", "rv32"], "rv32"),
        (["convert", MODEL, "-o", "m.bin"], ".tflite, .circle, .onnx or .c"),
        (["convert", MODEL, "-o", "m.c", "-o", "n.c"], "given twice"),
        (["convert", MODEL, "-o", "m.tflite", "--ram", "64K"], "only for .c"),
        (["convert", MODEL, "-o", "m.c", "--ram", "lots"], "64K"),
        (["convert", MODEL, "-o", "m.c", "--input-shape", "pixel=1x1x28x28"], "pixels"),
        (["convert", MODEL, "-o", "m.c", "--input-shape", "pixels=1x1x32x32"], "only open sizes"),
        (["convert", MODEL, "-o", "m.c", "--input-shape", "1x1x28x28"], "NAME="),
        (["convert", MODEL, "-o", "m.c", "--signature", "other"], "other"),
        (["convert", MODEL, "-o", "missing/m.tflite"], "missing/m.tflite"),
        (["convert", "missing.pt2", "-o", "m.c"], "missing.pt2"),
        (["inspect", EXAMPLE], "fashion_mnist"),
        (["list", "pases"], "passes"),
    ],
)
def test_wrong_usage_is_explained_and_writes_nothing(tmp_path, words, message):
    done = attempt(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b"", 3, "empty"),
        (b"<!DOCTYPE html><title>404</title>", 3, "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", 3, "git lfs pull"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), 4, "Keras"),
        (b'\x10\0\0\0\0\0\0\0{"weight": {}}  ', 4, "safetensors"),
        (bytes(range(200, 256)), 3, "not a .pt2, ONNX, TFLite or Circle model"),
        (MODEL.read_bytes()[:50_000], 3, "zip"),
    ],
    ids=["empty", "html", "lfs", "hdf5", "safetensors", "noise", "cut"],
)
def test_a_file_that_is_no_model_is_named_and_costs_nothing(tmp_path, content, code, message):
    (tmp_path / "bad.onnx").write_bytes(content)
    (tmp_path / "out.tflite").write_bytes(EARLIER)
    error = refusal(code, "convert", tmp_path / "bad.onnx", "-o", tmp_path / "out.tflite")
    assert "bad.onnx" in error and message in error
    assert (tmp_path / "out.tflite").read_bytes() == EARLIER


def test_a_keras_archive_is_told_how_to_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    assert "model.export" in refusal(4, "inspect", tmp_path / "m.keras")


def test_formats_are_told_by_content_whatever_the_path(tmp_path):
    path = shutil.copy(MODEL, tmp_path / 'mod\u00e8le "un".tflite')
    assert sprat_json("inspect", path)["format"] == "pt2"
    output = tmp_path / 'r\u00e9sultat "un".ONNX'
    assert sprat_json("convert", path, "-o", output)["files"] == [str(output)]


def test_a_write_that_fails_leaves_both_c_files_as_they_were(tmp_path):
    for name in ("m.c", "m.h"):
        (tmp_path / name).write_bytes(EARLIER)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = attempt("convert", MODEL, "-o", tmp_path / "m.c", preexec_fn=limit_file_size)
    assert done.returncode == 2 and "m.c" in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"m.c": EARLIER, "m.h": EARLIER}


@pytest.mark.parametrize("suffix", ["tflite", "onnx", "c"])
def test_the_bytes_do_not_depend_on_the_thread_count(tmp_path, suffix):
    results = set()
    for threads in ("1", "3"):
        done = attempt(
            "convert", MODEL, "-o", tmp_path / f"m.{suffix}", *INT8, env=os.environ | {"SPRAT_THREADS": threads}
        )
        assert done.returncode == 0, done.stderr
        results.add((tmp_path / f"m.{suffix}").read_bytes())
    assert len(results) == 1


def test_the_summary_counts_what_was_written(tmp_path):
    summary = sprat_json("convert", MODEL, "-o", tmp_path / "m.tflite")
    assert summary["macs"] == 196 * (16 * 9 + 16 * 9 + 16 * 32) + 49 * (32 * 9 + 32 * 48 + 48 * 10)
    assert summary["size_bytes"] == (tmp_path / "m.tflite").stat().st_size
    assert summary["operators"]["conv"] == 3
    assert summary["builtins"] == len(litert(tmp_path / "m.tflite")._get_ops_details())
    assert summary["checked"] and summary["snr_db"] > 90
    assert not sprat_json("convert", MODEL, "-o", tmp_path / "m.tflite", "--no-check")["checked"]
    text = sprat("convert", MODEL, "-o", tmp_path / "m.c")
    assert re.findall(r"^  (\w+)", text, re.MULTILINE) == ["operators", "MACs", "size", "RAM", "flash", "error"]


def test_run_agrees_with_litert_and_int8_keeps_the_accuracy(tmp_path):
    data = np.load(TEST_SET)
    samples = [[image[None].astype(np.float32)] for image in data["x"]]
    sprat("run", MODEL, "--input", TEST_SET, "-o", tmp_path / "out.npz")
    (scores,) = np.load(tmp_path / "out.npz").values()
    assert_close(run_litert(convert(MODEL, tmp_path / "f32.tflite"), samples, "BUILTIN"), scores[:, None])

    quantized = np.array(run_litert(convert(MODEL, tmp_path / "i8.tflite", *INT8), samples, "BUILTIN"))
    float_top1, int8_top1 = (np.mean(side.reshape(-1, 10).argmax(1) == data["y"]) for side in (scores, quantized))
    assert float_top1 > 0.88 and int8_top1 >= float_top1 - 0.01


def test_outputs_of_varying_shape_go_to_a_folder(tmp_path):
    model = onnx_file(tmp_path / "m.onnx", "(float[3] x) => (int64[1,N] y) { y = NonZero(x) }")
    np.save(tmp_path / "x.npy", np.float32([[1, 0, 1], [0, 1, 0]]))
    assert "folder" in refusal(2, "run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "out.npz")
    sprat("run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "out")
    assert [np.load(path)["y"].tolist() for path in sorted((tmp_path / "out").iterdir())] == [[[0, 2]], [[1]]]


def test_inspect_shows_open_sizes_and_options_fix_them(tmp_path):
    model = onnx_file(tmp_path / "m.onnx", "(float[N,3] x, float gain) => (float[N,3] y) { y = Mul(x, gain) }")

    def inputs(*options):
        return [
            (port["name"], port["shape"]) for port in sprat_json("inspect", model, *options)["signatures"][0]["inputs"]
        ]

    assert inputs() == [("x", ["N", 3]), ("gain", [])]
    assert inputs("--input-shape", "x=5x3", "--input-value", "gain=2.5") == [("x", [5, 3])]


def test_names_from_a_model_cannot_drive_the_terminal(tmp_path):
    model = onnx.load(onnx_file(tmp_path / "m.onnx", "(float[3] x) => (float[3] y) { y = Relu(x) }"))
    model.graph.output[0].name = model.graph.node[0].output[0] = '\x1b[2J"\\'
    onnx.save(model, tmp_path / "m.onnx")
    assert "\x1b" not in sprat("inspect", tmp_path / "m.onnx")
    assert json.loads(sprat("inspect", tmp_path / "m.onnx", "--json"))["signatures"][0]["outputs"][0]["name"].endswith(
        '"\\'
    )


def test_verify_tells_valid_from_malformed(tmp_path):
    assert "valid" in sprat("verify", MODEL)
    assert sprat_json("verify", MODEL, "--target", "cortex-m4")["findings"] == []
    broken = onnx_file(tmp_path / "m.onnx", "(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }")
    assert "do not broadcast" in refusal(3, "verify", broken)
