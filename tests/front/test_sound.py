"""The sound front end against torchaudio, librosa and TensorFlow's definitions, in float and in fixed point."""

import re
import subprocess
import wave

import numpy as np
import pytest
import torch
import torchaudio
from helpers import oracles, program
from helpers.onnx_models import onnx_model, saved
from helpers.recipes import first_outputs, recipe, run_alone, run_as
from torchaudio import transforms

EXAMPLE = program.ROOT / "examples/front_ends"
KWS = {"convention": "tensorflow", "sample_rate": 16000, "window_length": 480, "hop": 320, "mel_bands": 40}
KWS |= {"mel_range": [20, 4000], "mfcc": 10}
TORCH = {"convention": "torchaudio", "sample_rate": 16000, "window_length": 400, "hop": 160, "samples": 2000}
LIBROSA = {"convention": "librosa", "sample_rate": 16000, "window_length": 201, "fft_size": 256, "hop": 100}
LIBROSA |= {"samples": 2000, "mel_bands": 20, "mel_range": [60, 7000], "mfcc": 13}
WHISTLES = {"convention": "torchaudio", "sample_rate": 8000, "samples": 2000, "window_length": 256, "hop": 128}
WHISTLES |= {"mel_bands": 24, "log": "natural"}


def sounds(count=2000):
    """Loud and faint noise, a chirp over a hiss, the extremes, and a click in silence."""
    rng, time = np.random.default_rng(0), np.arange(count)
    chirp = 20000 * np.sin(time * (0.1 + time / count)) + rng.normal(0, 30, count)
    extremes = rng.choice([-32768, 32767], count)
    all_five = [rng.normal(0, 5000, count), rng.normal(0, 1.5, count), chirp, extremes, 900 * (time == 700)]
    return np.round(all_five).astype(np.int16)[:, None]


def tensorflow_mfcc(pcm):
    """tf.signal's stft, linear_to_mel_weight_matrix and mfccs_from_log_mel_spectrograms, with the settings of KWS."""
    frames = np.lib.stride_tricks.sliding_window_view(pcm / 32768, 480, -1)[..., ::320, :]
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(481)[:-1], 512))
    bins, (low, high) = np.log1p(np.linspace(0, 8000, 257) / 700), np.log1p(np.array([20, 4000]) / 700)
    corners = np.linspace(low, high, 42)
    bank = np.stack([np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(40)], 1)
    cosines = np.cos(np.pi * np.arange(10) * (np.arange(40)[:, None] + 0.5) / 40)
    return np.log(spectrum @ bank + 1e-6) @ (2 * cosines) / np.sqrt(80)


def by_torchaudio(*steps):
    return lambda pcm: torch.nn.Sequential(*steps).double()(torch.from_numpy(pcm / 32768)).numpy()


def as_librosa(pcm):
    mel = {"n_fft": 256, "win_length": 201, "hop_length": 100, "n_mels": 20, "f_min": 60, "f_max": 7000}
    mel |= {"mel_scale": "slaney", "norm": "slaney", "pad_mode": "constant"}
    levels = by_torchaudio(transforms.MelSpectrogram(**mel), transforms.AmplitudeToDB())(pcm)
    return torchaudio.functional.create_dct(13, 20, "ortho").numpy().T @ levels


HAMMING = {"window_fn": lambda length: torch.hamming_window(length, periodic=False), "center": False}
CASES = {
    "tensorflow": (KWS | {"samples": 2000}, tensorflow_mfcc),
    "librosa": (LIBROSA, as_librosa),
    "mfcc": (
        TORCH | {"mel_bands": 30, "mfcc": 12, "log": "natural", "pre_emphasis": 0.97},
        by_torchaudio(
            transforms.Preemphasis(0.97),
            transforms.MFCC(n_mfcc=12, log_mels=True, melkwargs={"hop_length": 160, "n_mels": 30}),
        ),
    ),
    "mel power": (TORCH | {"mel_bands": 30}, by_torchaudio(transforms.MelSpectrogram(hop_length=160, n_mels=30))),
    "magnitudes": (
        TORCH | {"spectrum": "magnitude", "window": "hamming", "symmetric_window": True, "padding": "none"},
        by_torchaudio(transforms.Spectrogram(hop_length=160, power=1, **HAMMING)),
    ),
    "short hops": (
        TORCH | {"window_length": 64, "hop": 7, "window": "rectangular", "log": "decibels", "log_floor": 1e-5},
        lambda pcm: (
            10 * np.log10(by_torchaudio(transforms.Spectrogram(64, 64, 7, window_fn=torch.ones))(pcm).clip(1e-5))
        ),
    ),
}


def listener(folder, shape, step=None):
    """A model that gives its input back, or with a step quantizes it to int16."""
    body = "y = Identity(x)" if step is None else "y = QuantizeLinear(x, step, zero)"
    constants = {} if step is None else {"step": np.float32(step), "zero": np.int16(0)}
    return saved(onnx_model(f"float{list(shape)} x", body, **constants), folder)


def assert_each_close(want, got):
    for wanted, features in zip(want, got, strict=True):
        assert oracles.signal_to_noise(wanted, features) > 70


@pytest.mark.parametrize("case", CASES)
def test_float_features_match_everywhere(case, tmp_path):
    (settings, reference), pcm = CASES[case], sounds()
    want, options = reference(pcm), recipe(tmp_path, sound=settings)
    model = listener(tmp_path, want.shape[1:])
    got = run_alone(model, tmp_path, pcm, *options)
    assert_each_close(want, first_outputs(got))
    for suffix in ("tflite", "onnx", "c") if case in ("tensorflow", "mfcc") else ("tflite", "onnx"):
        assert_each_close(want, first_outputs(run_as(suffix, model, tmp_path, pcm, *options, like=got[0])))


@pytest.mark.parametrize("case", CASES)
def test_fixed_point_has_twelve_good_bits(case, tmp_path):
    (settings, reference), pcm = CASES[case], sounds()
    want, options = reference(pcm), recipe(tmp_path, sound=settings)
    step = np.abs(want).max() / 30000
    model = listener(tmp_path, want.shape[1:], step)
    got = run_alone(model, tmp_path, pcm, *options)
    assert np.abs(first_outputs(got) - want / step).max() < 16
    oracles.assert_close(got, run_as("c", model, tmp_path, pcm, *options, like=got[0]), np.inf)
    assert not re.search(
        r"\b(float|double)\b", re.sub(r"/\*.*?\*/", "", (tmp_path / "model.c").read_text(), flags=re.S)
    )


@pytest.mark.parametrize("size", [2, 8, 30, 4096])
def test_full_scale_tones_overflow_nothing(size, tmp_path):
    """After pre-emphasis they have twice the full scale, and nearly all of it falls in one bin."""
    pcm = np.int16(
        [np.resize(cycle, [1, size]) for cycle in ([-32768], [32767, -32768], [32767, 32767, -32768, -32768])]
    )
    want = np.abs(np.fft.rfft(np.diff(pcm / 32768, prepend=0)))[:, None]
    settings = {"convention": "tensorflow", "sample_rate": 8000, "window_length": size, "fft_size": size, "hop": size}
    options = recipe(tmp_path, sound=settings | {"window": "rectangular", "pre_emphasis": 1})
    model = listener(tmp_path, want.shape[1:], size / 16000)
    got = first_outputs(run_as("c", model, tmp_path, pcm, *options, like=[np.int16(want[0])]))
    assert np.abs(got - want * 16000 / size).max() < 2


@pytest.mark.slow
def test_librosa_itself_agrees(tmp_path):
    import librosa

    pcm, sizes = sounds(), {"n_fft": 256, "win_length": 201, "hop_length": 100, "n_mels": 20, "fmin": 60, "fmax": 7000}
    power = librosa.feature.melspectrogram(y=pcm / 32768, sr=16000, **sizes)
    want = librosa.feature.mfcc(S=librosa.power_to_db(power, top_db=None), n_mfcc=13)
    got = run_alone(listener(tmp_path, want.shape[1:]), tmp_path, pcm, *recipe(tmp_path, sound=LIBROSA))
    assert_each_close(want, first_outputs(got))


def spoken_seconds():
    for name in ("yes", "no", "silence", "noise", "noisy_speech", "marvin_stream"):
        with wave.open(str(program.shared(f"data/wav/{name}.wav"))) as file:
            pcm = np.frombuffer(file.readframes(-1), np.int16).reshape(-1, file.getnchannels()).mean(1)
        yield from np.round(pcm[: len(pcm) // 16000 * 16000]).astype(np.int16).reshape(-1, 1, 16000)


def test_int8_features_of_speech_are_within_a_step_even_when_it_is_faint(tmp_path):
    scale, zero = oracles.litert(program.shared("models/tflite/kws01_i8.tflite")).get_input_details()[0]["quantization"]
    model = onnx_model("float[1,49,10] x", "y = QuantizeLinear(x, s, z)", s=np.float32(scale), z=np.int8(zero))
    pcm = np.stack([second // divisor for second in spoken_seconds() for divisor in (1, 256)])
    got = run_alone(saved(model, tmp_path), tmp_path, pcm, *recipe(tmp_path, sound=KWS | {"samples": 16000}))
    assert np.abs(first_outputs(got) - np.clip(tensorflow_mfcc(pcm) / scale + zero, -128, 127)).max() < 0.6


def test_kws01_hears_yes_on_a_cortex_m4(tmp_path):
    model, options = program.shared("models/tflite/kws01_i8.tflite"), recipe(tmp_path, sound=KWS | {"samples": 16000})
    program.sprat("run", model, "--input", program.shared("data/wav/yes.wav"), "-o", tmp_path / "yes.npz", *options)
    (scores,) = np.load(tmp_path / "yes.npz").values()
    assert scores.argmax() == 9

    # The project's self-test, on this sound and these scores.
    project, yes = tmp_path / "project", next(spoken_seconds())
    program.convert(model, tmp_path / "kws.c", "--target", "cortex-m4", "--project", project, *options)
    vectors = (project / "test_vectors.h").read_text()
    for name, array in (("test_input0", yes), ("test_output0", scores)):
        numbers = ",".join(map(str, array.tobytes()))
        vectors, count = re.subn(rf"({name}[^=]*=\s*\{{\s*\{{)[^}}]*", rf"\g<1>{numbers}", vectors, count=1)
        assert count == 1
    (project / "test_vectors.h").write_text(vectors)
    script = (
        "cmake -G Ninja -B build --toolchain qemu/toolchain.cmake && cmake --build build && ctest --test-dir build -V"
    )
    done = subprocess.run(script, shell=True, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0 and "self-test passed" in done.stdout, done.stdout + done.stderr

    for suffix in ("tflite", "onnx"):
        assert run_as(suffix, model, tmp_path, [yes], *options)[0][0].argmax() == 9


@pytest.mark.parametrize("scheme", ["int8", "int16x8", "int8-dynamic"])
def test_quantizing_afterwards_calibrates_on_wav_files(scheme, tmp_path):
    model, data, options = EXAMPLE / "whistles.pt2", EXAMPLE / "sounds", recipe(tmp_path, sound=WHISTLES)
    assert program.sprat_json("evaluate", model, "--data", data, *options)["top1"] == 100
    options += ["--quantize", scheme, *(["--calibration", data] if scheme != "int8-dynamic" else [])]
    summary = program.sprat("convert", model, "-o", tmp_path / "model.tflite", *options)
    assert ("where C uses integers" in summary) == (scheme != "int8-dynamic")
    assert program.sprat_json("evaluate", tmp_path / "model.tflite", "--data", data)["top1"] == 100
    if scheme != "int8-dynamic":
        text = program.convert(model, tmp_path / "model.c", *options).read_text()
        assert "sprat_sound_features_fixed" in text and "sprat_sound_features_f32" not in text


def test_the_other_commands_see_the_front_end_too(tmp_path):
    model, data, options = EXAMPLE / "whistles.pt2", EXAMPLE / "sounds", recipe(tmp_path, sound=WHISTLES)
    program.sprat("verify", model, "--target", "tflm", *options)
    program.sprat("calibrate", model, "--data", data, "-o", tmp_path / "m.stats", *options)
    quantizing = ["--quantize", "int8", "--calibration", tmp_path / "m.stats"]
    int8 = program.convert(model, tmp_path / "int8.tflite", "--target", "tflm", *quantizing, *options)
    assert "dB" in program.sprat("compare", model, int8, "--data", data, *options)
    program.sprat("dequantize", model, "-o", tmp_path / "plain.onnx", *options)
    pcm = [[x] for x in sounds()]
    want = oracles.run_onnxruntime(tmp_path / "plain.onnx", pcm)
    oracles.assert_close(want, run_alone(model, tmp_path, sounds(), *options))
    oracles.assert_close(oracles.run_litert(int8, pcm), oracles.run_tflite_micro(int8, pcm), 30)


def test_float_arithmetic_can_be_kept_before_integers(tmp_path):
    pcm, options = sounds(), recipe(tmp_path, sound=KWS | {"samples": 2000, "arithmetic": "float"})
    model = listener(tmp_path, [1, 5, 10], 0.01)
    assert np.abs(first_outputs(run_alone(model, tmp_path, pcm, *options)) - tensorflow_mfcc(pcm) / 0.01).max() < 1
    assert "sprat_sound_features_f32" in program.convert(model, tmp_path / "model.c", *options).read_text()


@pytest.mark.parametrize("length", [2000, "n"])
def test_onnx_stft_reads_into_the_fourier_operator(length, tmp_path):
    model = saved(onnx_model(f"float[2,{length},1] x, float[64] W", "y = STFT(x, 24, W)"), tmp_path)
    assert re.search(r"frames.*rfft", program.sprat("inspect", model), re.S)
    x = np.random.default_rng(0).normal(size=[1, 2, 2000, 1]).astype(np.float32)
    want = oracles.run_onnxruntime(model, [x])
    oracles.assert_close(want, run_alone(model, tmp_path, x))
    for suffix in ("tflite", "onnx"):
        oracles.assert_close(want, run_as(suffix, model, tmp_path, x))


def test_torch_stft_reads_into_the_fourier_operator(tmp_path):
    module, x = transforms.Spectrogram(64, hop_length=24), torch.from_numpy(sounds()[:1] / np.float32(32768))
    torch.export.save(torch.export.export(module, (x[0],)), model := tmp_path / "stft.pt2")
    assert re.search(r"frames.*rfft", program.sprat("inspect", model), re.S)
    oracles.assert_close([[module(x[0]).numpy()]], run_as("tflite", model, tmp_path, x.numpy()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mel_band": 3}, "mel_bands"),
        ({"convention": "libros"}, "librosa"),
        ({"hop": 0}, "hop must be from 1"),
        ({"mel_bands": 20}, "20 features for each frame do not suit"),
        ({"samples": 4000}, "from 1920 to 2047 samples"),
        ({"mel_range": [0, 5000]}, "4000 Hz"),
        ({"fft_size": 257}, "even"),
        ({"log_offset": 0}, "positive offset or floor"),
        ({"log": "none", "mfcc": 24}, "mfcc needs a log"),
        ({"input": "sound"}, "no input 'sound'"),
        ({"sample_rate": 16000}, "recorded at 8000 Hz"),
    ],
)
def test_wrong_settings_are_explained(change, words, tmp_path):
    options = recipe(tmp_path, sound=WHISTLES | change)
    assert words in program.refusal(2, "evaluate", EXAMPLE / "whistles.pt2", "--data", EXAMPLE / "sounds", *options)
