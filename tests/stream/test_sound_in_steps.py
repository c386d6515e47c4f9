"""The sound front end in steps, against the same recipe over a window."""

import wave

import numpy as np
import pytest
from helpers import oracles, program
from helpers.onnx_models import onnx_model, saved
from helpers.recipes import recipe, run_alone, run_as
from helpers.streams import Streamed

SOUND = {"convention": "tensorflow", "sample_rate": 8000, "window_length": 100, "hop": 64, "mel_bands": 8}
SOUND |= {"mel_range": [100, 3800], "log": "natural", "pre_emphasis": 0.97, "samples": 832}
LISTENER = """t = Transpose<perm=[0,2,1]>(x) a = Conv(t, W) r = Transpose<perm=[2,0,1]>(a)
              y = GRU<hidden_size=4>(r, G, H) mean = ReduceMean(a, [2])"""


@pytest.mark.parametrize(
    ("route", "scheme"), [("c", None), ("c", "int8"), ("tflite", None), ("onnx", None), ("tflite", "int8")]
)
def test_samples_in_steps_give_the_windows_answers(tmp_path, route, scheme):
    source = saved(onnx_model("float[1,12,8] x, float[4,8,3] W, float[1,12,4] G, float[1,12,4] H", LISTENER), tmp_path)
    sounds = np.random.default_rng(0).normal(0, 3000, (8, 1, 832)).astype(np.int16)
    np.save(tmp_path / "sounds.npy", sounds)
    options = recipe(tmp_path, sound=SOUND)
    [want] = run_alone(source, tmp_path, sounds[:1], *options)
    options += ["--quantize", scheme, "--calibration", tmp_path / "sounds.npy"] if scheme else []
    is_exact = (route, scheme) == ("c", "int8")
    if is_exact:
        [want] = run_as(route, source, tmp_path, sounds[:1], *options, like=want)
    stream = Streamed(source, route, "--stream", "x:1", *options)
    assert stream.inputs[0]["step"] == 64
    stream.assert_gives(want, [sounds[0]], np.inf if is_exact else 10 if scheme else 70)


def test_a_keyword_spotter_gives_every_windows_integers(tmp_path):
    """Its convolutions pad both ends, so the features stream and the network takes a buffer of them."""
    source = tmp_path / "source.tflite"
    source.write_bytes(program.shared("models/tflite/kws01_i8.tflite").read_bytes())
    with wave.open(str(program.shared("data/wav/yes.wav"))) as file:
        yes = np.frombuffer(file.readframes(16000), np.int16)
    sound = np.pad(yes, (640, 16000 - len(yes)))[None]
    table = {"convention": "tensorflow", "sample_rate": 16000, "samples": 16000, "window_length": 480, "hop": 320}
    options = recipe(tmp_path, sound=table | {"mel_bands": 40, "mel_range": [20, 4000], "mfcc": 10})
    want = run_alone(source, tmp_path, [sound[:, at : at + 16000] for at in (0, 320, 640)], *options)
    name = program.sprat_json("inspect", source, *options)["signatures"][0]["inputs"][0]["name"]
    stream = Streamed(source, "c", "--stream", f"{name}:1", "--target", "cortex-m4", *options)
    [got] = stream.answers([sound], want[0])
    oracles.assert_close(want, [[scores] for scores in got], np.inf)
    assert got[2].argmax() == 9 and stream.report["stream"]["equals_every_window"]
