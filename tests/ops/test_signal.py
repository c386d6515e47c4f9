"""The Fourier transform and box detection, in `sprat run`, in C and as ONNX's smaller operators."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from helpers import generated_c, oracles, program, tflite_models


def results_everywhere(path, folder, samples, like):
    yield program.run(path, folder, [{f"x{index}": x for index, x in enumerate(sample)} for sample in samples])
    yield generated_c.run_c(program.convert(path, folder / "model.c"), samples, like)
    yield oracles.run_onnxruntime(program.convert(path, folder / "model.onnx"), samples)


def test_transforms_of_any_length_match_numpy(tmp_path):
    graph, rng, lengths, outputs = tflite_models.Graph(), np.random.default_rng(1), [1, 2, 15, 64, 100], []
    for length in lengths:
        shape = [2, 1, length // 2 + 1]
        inputs = [graph.input([2, 1, length]), graph.constant([1, length])]
        spectrum = graph.op("RFFT2D", inputs, graph.tensor(shape, np.complex64))
        outputs += [graph.op(part, [spectrum], graph.tensor(shape)) for part in ("REAL", "IMAG")]
    sample = [rng.normal(size=[2, 1, length]).astype(np.float32) for length in lengths]
    want = [part(np.fft.rfft(x)).astype(np.float32) for x in sample for part in (np.real, np.imag)]
    for (got,) in results_everywhere(graph.save(tmp_path / "rfft.tflite", outputs), tmp_path, [sample], want):
        for a, b in zip(want, got, strict=True):
            np.testing.assert_allclose(b, a, atol=5e-4)


@pytest.mark.parametrize(
    ("per_class", "classes_per_box", "most_per_class", "background"),
    [(False, 1, 100, 1), (False, 2, 100, 0), (True, 1, 100, 0), (True, 1, 2, 1)],
)
def test_detections_match_litert(per_class, classes_per_box, most_per_class, background, tmp_path):
    graph, rng, anchors, classes, most = tflite_models.Graph(), np.random.default_rng(2), 30, 4, 5
    options = {"num_classes": classes, "max_detections": most, "max_classes_per_detection": classes_per_box}
    options |= {"use_regular_nms": per_class, "detections_per_class": most_per_class}
    options |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.25}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    shapes, places = [[1, anchors, 4], [1, anchors, classes + background]], most * classes_per_box
    inputs = [*map(graph.input, shapes), graph.constant(rng.uniform(0.2, 0.6, [anchors, 4]).astype(np.float32))]
    outputs = [graph.tensor(shape) for shape in ([1, places, 4], [1, places], [1, places], [1])]
    graph.op("TFLite_Detection_PostProcess", inputs, outputs, bytes(flexbuffers.Dumps(options)))
    path = graph.save(tmp_path / "detect.tflite", outputs)

    # Many candidates, a few, and none.
    samples = [[rng.normal(size=shapes[0]), rng.uniform(0, top, shapes[1])] for top in (1, 1, 0.2, 0.2)]
    samples[2][1][0, [3, 17], -1] = 0.9, 0.8
    samples = [[x.astype(np.float32) for x in sample] for sample in samples]
    want = oracles.run_litert(path, samples)
    assert want[0][3][0] == most and 0 < want[2][3][0] < most and want[3][3][0] == 0
    for sample in want:
        for output in sample[:3]:
            output[0, int(sample[3][0]) * classes_per_box :] = 0  # LiteRT leaves these as they were
    for got in results_everywhere(path, tmp_path, samples, want[0]):
        oracles.assert_close(want, got, 100)
