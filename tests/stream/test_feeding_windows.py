"""`run`, `evaluate` and `compare` feed a streamed model whole windows and recordings."""

import wave

import numpy as np
import onnx
import pytest
from helpers import oracles
from helpers.onnx_models import onnx_model, saved
from helpers.program import convert, refusal, run, sprat, sprat_json
from helpers.streams import run_steps

WINDOWS = np.random.default_rng(0).uniform(-1, 1, (12, 1, 64)).astype(np.float32)


@pytest.fixture(scope="module", params=["tflite", "onnx"])
def models(request, tmp_path_factory):
    """The source and the streamed model."""
    body = """u = Unsqueeze(x, [1]) a = Conv<strides=[4]>(u, W) m = MaxPool<kernel_shape=[2]>(a) f = Flatten(m)
              scores = MatMul(f, V) features = Tanh(a)"""
    source = saved(onnx_model("float[1,64] x, float[3,1,8] W, float[42,5] V", body), tmp_path_factory.mktemp("models"))
    return source, convert(source, source.with_name(f"streamed.{request.param}"), "--stream", "x:1")


def test_windows_give_the_sources_answers(tmp_path, models):
    source, streamed = models
    want = oracles.run_onnxruntime(source, [[x] for x in WINDOWS])
    oracles.assert_close(want, run(streamed, tmp_path, [{"x": x} for x in WINDOWS]), 100)
    np.savez(tmp_path / "test.npz", x=WINDOWS, y=[scores.argmax() for scores, _ in want])
    assert sprat_json("evaluate", streamed, "--data", tmp_path / "test.npz")["top1"] == 100
    for pair in (models, models[::-1], [streamed, streamed]):
        outputs = sprat_json("compare", *pair, "--data", tmp_path / "test.npz")["outputs"]
        assert len(outputs) == 2 and all(output["cosine"] > 0.99999 for output in outputs)


def test_steps_are_still_steps(tmp_path, models):
    steps = [[x] for x in WINDOWS.reshape(-1, 1, 4)[:20]]
    want = run_steps(models[1], steps, [None] * 2)
    oracles.assert_close(want, run(models[1], tmp_path, [{"x": x} for [x] in steps]), 100)


def test_a_recording_gives_an_answer_for_each_window(tmp_path, models):
    sound = np.random.default_rng(0).integers(-9000, 9000, 82, np.int16)
    with wave.open(str(tmp_path / "sound.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(sound.tobytes())
    sprat("run", models[1], "--input", tmp_path / "sound.wav", "-o", tmp_path / "out.npz")
    got = np.load(tmp_path / "out.npz")
    want = oracles.run_onnxruntime(
        models[0], [[sound[None, at : at + 64] / np.float32(32768)] for at in range(0, 17, 4)]
    )
    oracles.assert_close([[scores[0]] for scores, _ in want], [[scores] for scores in got["scores"][0]], 100)
    assert got["features"].shape == (1, 1, 3, 19)


@pytest.mark.parametrize(
    ("record", "code"), [("2 1 1 0", 4), ("1 1 1 0\n1 64", 3), ("1 1 1 0\n7 64 0 [1,4]\n1 64 0 [1,4]", 3)]
)
def test_a_damaged_record_is_refused(tmp_path, record, code):
    model = onnx_model("float[1,4] x", "y = Relu(x)")
    onnx.helper.set_model_props(model, {"sprat.stream": record})
    np.save(tmp_path / "x.npy", WINDOWS)
    said = refusal(code, "run", saved(model, tmp_path), "--input", tmp_path / "x.npy", "-o", tmp_path / "out.npz")
    assert "record of streaming" in said
