"""Detection from a recipe, in float and in integers, against LiteRT's post-process operator."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from helpers import generated_c, oracles, program, tflite_models
from helpers.recipes import recipe, run_alone, run_as
from PIL import Image

EXAMPLE = program.ROOT / "examples/front_ends"
ANCHORS, CLASSES, MOST = 40, 3, 6
SQUARES = {"boxes": "encodings", "scores": "logits", "score_function": "softmax", "background": True}
SQUARES |= {"anchors": str(EXAMPLE / "anchors.npy"), "max_detections": 3, "iou_threshold": 0.3}


def post_process(
    folder, anchors, per_class=False, threshold=0.3, overlap=0.25, most=MOST, classes_per_box=1, grids=None
):
    graph, places = tflite_models.Graph(), most * classes_per_box
    options = {"num_classes": CLASSES, "max_detections": most, "max_classes_per_detection": classes_per_box}
    options |= {"use_regular_nms": per_class, "detections_per_class": 2, "nms_score_threshold": threshold}
    options |= {"nms_iou_threshold": overlap, "y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    shapes, dtype = [[1, ANCHORS, 4], [1, ANCHORS, CLASSES + 1]], np.uint8 if grids else np.float32
    inputs = [graph.input(shape, dtype, **grid) for shape, grid in zip(shapes, grids or [{}, {}], strict=True)]
    if grids:
        inputs = [graph.op("DEQUANTIZE", [x], graph.tensor(shape)) for x, shape in zip(inputs, shapes, strict=True)]
    inputs.append(graph.constant(anchors))
    outputs = [graph.tensor(shape) for shape in ([1, places, 4], [1, places], [1, places], [1])]
    graph.op("TFLite_Detection_PostProcess", inputs, outputs, bytes(flexbuffers.Dumps(options)))
    return graph.save(folder / f"post{threshold}.tflite", outputs)


def litert_detections(path, samples):
    results = oracles.run_litert(path, samples)
    for sample in results:
        for output in sample[:3]:
            output[0, int(sample[3][0]) :] = 0  # LiteRT leaves these as they were
    return results


def raw_outputs(dtype):
    """Many candidates, a few, and none, as a model's stored values and as reals. No two scores are equal."""
    rng = np.random.default_rng(3)
    reals = []
    for top in (256, 256, 85, 76):
        scores = np.zeros(ANCHORS * (CLASSES + 1))
        scores[:75] = (top - 1 - np.arange(75)) / 256
        reals.append([rng.integers(-128, 128, [1, ANCHORS, 4]) / 32, rng.permutation(scores).reshape(1, ANCHORS, -1)])
    if dtype == np.float32:
        return [[x.astype(dtype) for x in sample] for sample in reals], reals, [{}, {}]
    step, low, middle = {np.int8: (2**-8, -128, 0), np.uint8: (2**-8, 0, 128), np.int16: (2**-15, 0, 0)}[dtype]
    grids = [{"scale": 8 * step, "zero_point": middle}, {"scale": step, "zero_point": low}]
    stored = [[(x / g["scale"] + g["zero_point"]).astype(dtype) for x, g in zip(s, grids, strict=True)] for s in reals]
    return stored, reals, grids


@pytest.mark.parametrize(
    ("dtype", "per_class", "order"),
    [(np.float32, True, "xywh"), (np.int8, False, "xywh"), (np.uint8, True, "yxhw"), (np.int16, False, "yxhw")],
)
def test_raw_outputs_give_litert_s_detections(dtype, per_class, order, tmp_path):
    anchors = np.random.default_rng(2).uniform(0.2, 0.6, [ANCHORS, 4]).astype(np.float32)
    np.save(tmp_path / "anchors.npy", anchors)
    stored, reals, grids = raw_outputs(dtype)
    places = [1, 0, 3, 2] if order == "xywh" else [0, 1, 2, 3]
    floats = [[np.ascontiguousarray(codes[..., places], np.float32), np.float32(scores)] for codes, scores in reals]
    want = litert_detections(post_process(tmp_path, anchors, per_class), floats)
    assert want[0][3][0] == MOST and want[2][3][0] > 0 and want[3][3][0] == 0

    graph = tflite_models.Graph()
    inputs = [graph.input(x.shape, dtype, **grid) for x, grid in zip(stored[0], grids, strict=True)]
    model = graph.save(tmp_path / "raw.tflite", inputs)
    settings = {"boxes": "x0", "scores": "x1", "score_function": "none", "background": True, "box_order": order}
    settings |= {"anchors": str(tmp_path / "anchors.npy"), "box_scales": [10, 8, 5, 4], "max_detections": MOST}
    settings |= {"score_threshold": 0.3, "iou_threshold": 0.25, "per_class": per_class}
    options = recipe(tmp_path, detection=settings | ({"max_per_class": 2} if per_class else {}))
    named = [{"x0": codes, "x1": scores} for codes, scores in stored]
    oracles.assert_close(want, program.run(model, tmp_path, named, *options), 85)
    source = program.convert(model, tmp_path / "model.c", *options)
    assert ("sprat_suppress_fixed_boxes" in source.read_text()) == (dtype != np.float32)
    oracles.assert_close(want, generated_c.run_c(source, stored, want[0]), 85)
    oracles.assert_close(want, litert_detections(program.convert(model, tmp_path / "model.tflite", *options), stored))
    oracles.assert_close(
        want, oracles.run_onnxruntime(program.convert(model, tmp_path / "model.onnx", *options), stored)
    )


@pytest.mark.parametrize("function", ["sigmoid", "softmax"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_quantized_logits_and_linear_sizes_with_an_open_batch(function, dtype, tmp_path):
    graph, zero = tflite_models.Graph(), 128 * (dtype == np.uint8)
    model = graph.save(tmp_path / "raw.tflite", [graph.input([-1, 2, size], dtype, 1 / 16, zero) for size in (6, 2)])
    np.save(tmp_path / "anchors.npy", [[100, 50, 20, 40], [0, 0, 1, 1]])
    settings = {"boxes": "x0", "scores": "x1", "score_function": function, "background": False, "box_sizes": "linear"}
    settings |= {"anchors": str(tmp_path / "anchors.npy"), "box_scales": [1, 1, 2, 2], "score_threshold": 0.6}
    codes, logits = np.array([[[16, -8, 64, 16, 9, 9], [0] * 6]]), np.array([[[0, 16], [-64, -64]]])
    sample, options = [(x + zero).astype(dtype) for x in (codes, logits)], recipe(tmp_path, detection=settings)
    converted = program.convert(model, tmp_path / "model.tflite", *options)
    named = {"x0": sample[0], "x1": sample[1]}
    for ((boxes, classes, scores, count),) in (
        program.run(model, tmp_path, [named], *options),
        oracles.run_litert(converted, [sample]),
    ):
        np.testing.assert_allclose(boxes[0, 0], [100, 20, 140, 40], atol=0.01)
        assert (classes[0, 0], count[0]) == (1, 1) and abs(scores[0, 0] - 0.731) < 0.005


def test_a_recipe_changes_only_the_settings_that_it_names(tmp_path):
    anchors, samples = (
        np.random.default_rng(2).uniform(0.2, 0.6, [ANCHORS, 4]).astype(np.float32),
        raw_outputs(np.float32)[0],
    )
    want = litert_detections(post_process(tmp_path, anchors, threshold=0.8, most=9), samples)
    options = recipe(tmp_path, detection={"score_threshold": 0.8, "max_detections": 9})
    changed = program.convert(post_process(tmp_path, anchors), tmp_path / "changed.tflite", *options)
    oracles.assert_close(want, litert_detections(changed, samples), np.inf)


def test_a_table_moves_a_post_process_to_integers_with_several_classes_for_each_box(tmp_path):
    anchors = np.random.default_rng(2).uniform(0.2, 0.6, [ANCHORS, 4]).astype(np.float32)
    stored, _, grids = raw_outputs(np.uint8)
    model, options = post_process(tmp_path, anchors, classes_per_box=2, grids=grids), recipe(tmp_path, detection={})
    want = oracles.run_litert(model, stored[:2])
    source = program.convert(model, tmp_path / "model.c", *options)
    assert "sprat_suppress_fixed_boxes" in source.read_text()
    got = generated_c.run_c(source, stored[:2], want[0])
    # An anchor's lesser scores may be equal zeros, of which either may come second.
    for wanted, found in zip(want, got, strict=True):
        found[1] = np.where(wanted[2] > 0, found[1], wanted[1])
    oracles.assert_close(want, got, 85)


def photographs(size, *indices):
    photos = np.load(program.shared("data/photos.npz"))["x"]
    return [np.asarray(Image.fromarray(photos[index]).resize([size, size]))[None] for index in indices]


def assert_confident_detections(want, got, tolerance):
    for (boxes, classes, scores, _), found in zip(want, got, strict=True):
        confident = np.flatnonzero(scores[0] > 0.5)
        assert confident.size > 0
        for index in confident:
            is_near = np.abs(found[0][0] - boxes[0, index]).max(1) < tolerance
            assert np.any(is_near & (found[1][0] == classes[0, index]) & (found[2][0] == scores[0, index]))


def test_ssd_gives_litert_s_detections_with_generated_anchors(tmp_path):
    """The file's own anchors are rounded to eight bits."""
    model, photos = program.shared("models/tflite/ssd_mobilenet_v1_u8.tflite"), photographs(300, 24)
    options = recipe(tmp_path, detection={"anchor_strides": [16, 32, 64, 128, 256, 512]})
    got = run_alone(model, tmp_path, photos, *options)
    assert_confident_detections(oracles.run_litert(model, [[x] for x in photos]), got, 0.015)


@pytest.mark.slow
def test_ssd_gives_litert_s_detections_from_integer_c(tmp_path):
    model, photos = program.shared("models/tflite/ssd_mobilenet_v1_u8.tflite"), [[x] for x in photographs(300, 0, 24)]
    want = oracles.run_litert(model, photos)
    source = program.convert(model, tmp_path / "model.c", "--no-check", *recipe(tmp_path, detection={}))
    assert_confident_detections(want, generated_c.run_c(source, photos, want[0], "-O1", "-fno-sanitize=all"), 1e-4)


def test_mediapipe_s_anchors_find_a_face(tmp_path):
    model, photos = program.shared("models/tflite/face_detect_short_f16.tflite"), photographs(128, 20)
    codes, logits = oracles.run_litert(model, [[photos[0] / np.float32(127.5) - 1]])[0]
    centres = [(y + 0.5, x + 0.5, n) for n, each in ((16, 2), (8, 6)) for y, x, _ in np.ndindex(n, n, each)]
    (y, x, cells), code = centres[logits.argmax()], codes[0, logits.argmax()] / 128
    middle, half = np.array([y / cells + code[1], x / cells + code[0]]), code[[3, 2]] / 2

    settings = {"boxes": "regressors", "scores": "classificators", "score_function": "sigmoid", "background": False}
    settings |= {"box_order": "xywh", "box_scales": [128] * 4, "box_sizes": "linear", "anchor_strides": [8, 16, 16, 16]}
    settings |= {"anchor_scales": [1, 1], "anchor_ratios": [1], "anchor_reduced_first": False, "score_threshold": 0}
    options = recipe(tmp_path, detection=settings, picture={"mean": 127.5, "std": 127.5})
    for results in (run_alone(model, tmp_path, photos, *options), run_as("tflite", model, tmp_path, photos, *options)):
        np.testing.assert_allclose(results[0][0][0, 0], [*(middle - half), *(middle + half)], atol=1e-4)


def test_a_detector_quantized_afterwards_goes_from_camera_to_boxes_in_integers(tmp_path):
    model, options = EXAMPLE / "squares.pt2", recipe(tmp_path, detection=SQUARES, picture={"mean": 128, "std": 64})
    pictures = [np.asarray(Image.open(path))[None] for path in sorted((EXAMPLE / "pictures").iterdir())]
    like = run_alone(model, tmp_path, pictures, *options)[0]
    options += ["--quantize", "int8", "--calibration", EXAMPLE / "pictures"]
    for suffix in ("c", "tflite", "onnx"):
        results = run_as(suffix, model, tmp_path, pictures, *options, like=like)
        for (picture,), (boxes, classes, _, _) in zip(pictures, results, strict=True):
            rows, columns, channel = np.nonzero(picture == 230)
            assert classes[0, 0] == channel[0] / 2
            edges = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
            np.testing.assert_allclose(boxes[0, 0] * 32, edges, atol=2.5)
    assert "sprat_suppress_fixed_boxes" in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"iou_treshold": 0.5}, "iou_threshold"),
        ({"iou_threshold": 2}, "from 0 to 1"),
        ({"boxes": "box"}, "no output 'box'"),
        ({"boxes": "logits", "scores": "encodings"}, "fewer than 4"),
        ({"anchor_strides": [8]}, "cannot go with"),
        ({"anchors": None}, "anchor_strides must be given"),
        ({"anchors": None, "anchor_strides": [8]}, "does not suit 48 anchors"),
        ({"background": None}, "background"),
        ({"max_per_class": 1}, "needs per_class"),
    ],
)
def test_wrong_settings_are_explained(change, words, tmp_path):
    settings = {key: value for key, value in (SQUARES | change).items() if value is not None}
    assert words in program.refusal(2, "inspect", EXAMPLE / "squares.pt2", *recipe(tmp_path, detection=settings))
