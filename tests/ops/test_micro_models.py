"""Every real integer model that TFLite Micro runs gives the same bits in `sprat run` and in generated C."""

import numpy as np
import pytest
from helpers import generated_c, oracles, program

# It cannot run the others: it lacks uint8 kernels, dynamic range and RFFT2D.
MODELS = [
    "ad01_i8",
    "dtln_i8",
    "ecg_arrhythmia_i8",
    "hello_world_i8",
    "ic01_i8",
    "keyword_scrambled_svdf",
    "kws01_i8",
    "mcunet_vww_i8",
    "micro_wake_word_i8",
    "mnist_lstm_i8",
    pytest.param("mobilenet_v2_nchw_i8", marks=pytest.mark.slow),
    "nnid_lstm_i16x8",
    "vww01_i8",
]


def random_input(rng, port, sample):
    """Later samples have less contrast, so that saturated outputs cannot hide a fault."""
    noise = rng.uniform(-1, 1, port["shape"]) / (1 + 2 * sample)
    if port["dtype"] == np.float32:
        return noise.astype(np.float32)
    limits = np.iinfo(port["dtype"])
    return np.clip(port["quantization"][1] + noise * (limits.max - limits.min) / 2, limits.min, limits.max).astype(
        port["dtype"]
    )


@pytest.mark.parametrize("name", MODELS)
def test_model_matches_tflite_micro(name, tmp_path):
    path, rng = program.shared(f"models/tflite/{name}.tflite"), np.random.default_rng(6)
    ports = oracles.litert(path)
    inputs, count = ports.get_input_details(), 6 if path.stat().st_size < 200_000 else 2
    samples = [[random_input(rng, port, sample) for port in inputs] for sample in range(count)]
    want = oracles.run_tflite_micro(path, samples, len(ports.get_output_details()))

    named = [{port["name"]: x for port, x in zip(inputs, sample, strict=True)} for sample in samples]
    oracles.assert_close(want, program.run(path, tmp_path, named), np.inf)
    source = program.convert(path, tmp_path / "model.c", "--no-check")
    oracles.assert_close(want, generated_c.run_c(source, samples, want[0], "-O1", "-fno-sanitize=all"), np.inf)
