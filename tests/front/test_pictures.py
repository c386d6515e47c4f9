"""The picture front end against PyTorch's resizing and Pillow's colours, and the folding of mean and deviation."""

import numpy as np
import pytest
import torch
from helpers import oracles, program, tflite_models
from helpers.onnx_models import onnx_model, saved
from helpers.recipes import first_outputs, recipe, run_alone, run_as
from PIL import Image

IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}
BYTES = {"rgb": 3, "bgr": 3, "grey": 1, "rgb565": 2, "rgb565_be": 2}


def camera_bytes(height, width, depth=3):
    return np.random.default_rng(0).integers(0, 256, [2, 1, height, width, depth], np.uint8)


def as_rgb(pixels, form):
    if not form.startswith("rgb565"):
        return np.broadcast_to(pixels[..., ::-1] if form == "bgr" else pixels, [*pixels.shape[:-1], 3])
    word = pixels.view("<u2" if form == "rgb565" else ">u2")
    red, green, blue = word >> 11, word >> 5 & 63, word & 31
    return np.concatenate([red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2], -1).astype(np.uint8)


def prepared(pixels, form, size, resize, wanted):
    rgb = torch.tensor(as_rgb(pixels, form)[:, 0].copy()).permute(0, 3, 1, 2).double()
    rgb = torch.nn.functional.interpolate(rgb, size, mode="nearest-exact" if resize == "nearest" else resize)
    rgb = (rgb + 0.5).byte().permute(0, 2, 3, 1).numpy()
    if wanted == "grey":
        return np.stack([np.asarray(Image.fromarray(one).convert("L")) for one in rgb])[:, None, ..., None]
    return (rgb[..., ::-1] if wanted == "bgr" else rgb)[:, None]


@pytest.mark.parametrize(
    ("form", "wanted", "resize", "size"),
    [
        ("rgb", "bgr", "bilinear", [23, 31]),
        ("bgr", "grey", "nearest", [23, 31]),
        ("grey", "rgb", "bilinear", [5, 4]),
        ("rgb565", "rgb", "nearest", [5, 31]),
        ("rgb565_be", "grey", "bilinear", [23, 7]),
        ("bgr", "rgb", "bilinear", [9, 11]),
    ],
)
def test_formats_and_resizing_match_everywhere(form, wanted, resize, size, tmp_path):
    pixels, settings = camera_bytes(*size, BYTES[form]), {"format": form, "size": size, "resize": resize}
    want = prepared(pixels, form, [9, 11], resize, wanted)
    model = saved(onnx_model(f"float{list(want.shape[1:])} x", "y = Identity(x)"), tmp_path)
    options = recipe(tmp_path, picture=settings | {"model_order": "bgr" if wanted == "bgr" else "rgb"})
    got = run_alone(model, tmp_path, pixels, *options)
    oracles.assert_close(got, run_as("c", model, tmp_path, pixels, *options, like=got[0]), np.inf)
    for results in (got, *(run_as(suffix, model, tmp_path, pixels, *options) for suffix in ("tflite", "onnx"))):
        errors = np.abs(first_outputs(results) - want)
        assert errors.max() <= (resize == "bilinear") and errors.mean() < 0.05


@pytest.mark.parametrize(
    ("body", "normalization", "is_folded"),
    [
        ("y = Conv(x, W)", IMAGENET, True),
        ("y = Conv<group=3>(x, G, B) z = Conv(x, W)", IMAGENET, True),
        ("y = Conv<pads=[1,1,1,1]>(x, W)", IMAGENET, False),
        ("y = Conv<pads=[1,1,1,1]>(x, W)", {"mean": 127.5, "std": 127.5}, False),
        ("y = Conv<pads=[1,1,1,1]>(x, W)", {"mean": 120, "std": [50, 60, 70]}, True),
        ("y = Conv(x, W) z = Relu(x)", IMAGENET, False),
        ("y = Relu(x)", {"mean": 128, "std": 128}, True),
    ],
)
def test_mean_and_deviation_fold_only_where_that_is_exact(body, normalization, is_folded, tmp_path):
    weights = {"W": "float[4,3,3,3] W", "G": "float[6,1,3,3] G", "B": "float[6] B"}
    inputs = ", ".join(["float[1,3,9,11] x", *(text for name, text in weights.items() if name in body)])
    model, pixels = saved(onnx_model(inputs, body), tmp_path), camera_bytes(9, 11)
    reals = ((pixels - np.float32(normalization["mean"])) / np.float32(normalization["std"])).transpose(0, 1, 4, 2, 3)
    want = oracles.run_onnxruntime(model, [[x] for x in reals])
    options = recipe(tmp_path, picture=normalization)
    assert ("prepare_pixels" not in program.sprat("inspect", model, *options)) == is_folded
    for suffix in ("tflite", "onnx"):
        oracles.assert_close(want, run_as(suffix, model, tmp_path, pixels, *options), 100)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero", "normalization", "is_folded"),
    [
        (np.int8, 1 / 255, -128, {"std": 255}, True),
        (np.uint8, 1 / 128, 128, {"mean": 128, "std": 128}, True),
        (np.int8, 0.0187, -14, IMAGENET, False),
        (np.int16, 1e-4, 0, IMAGENET, False),
    ],
)
def test_a_quantized_model_gets_exactly_its_integers(dtype, scale, zero, normalization, is_folded, tmp_path):
    graph, pixels = tflite_models.Graph(), camera_bytes(9, 11)
    operands = [graph.input([1, 9, 11, 3], dtype, scale, zero), graph.constant([1, 297])]
    model = graph.save(
        tmp_path / "in.tflite", [graph.op("RESHAPE", operands, graph.tensor([1, 297], dtype, scale, zero))]
    )
    steps = (pixels - np.float32(normalization.get("mean", 0))) / np.float32(normalization["std"]) / np.float32(scale)
    want = np.clip(np.round(steps) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype).reshape(2, 1, 1, 297)
    options = recipe(tmp_path, picture=normalization)
    assert ("prepare_pixels" not in program.sprat("inspect", model, *options)) == is_folded
    for suffix in ("c", "tflite"):
        oracles.assert_close(want, run_as(suffix, model, tmp_path, pixels, *options, like=want[0]), np.inf)


@pytest.mark.parametrize("form", BYTES)
def test_image_files_come_in_the_cameras_format(form, tmp_path):
    colour = [90, 90, 90] if form == "grey" else [255, 130, 8]
    Image.fromarray(np.full([4, 4, 3], colour, np.uint8)).save(tmp_path / "flat.png")
    model, order = saved(onnx_model("float[1,2,2,3] x", "y = Neg(x)"), tmp_path), "bgr" if form == "bgr" else "rgb"
    options = recipe(tmp_path, picture={"format": form, "model_order": order})
    program.sprat("run", model, "--input", tmp_path / "flat.png", "-o", tmp_path / "out.npz", *options)
    assert list(-np.load(tmp_path / "out.npz")["y"][0, 0, 0, 0]) == (colour[::-1] if form == "bgr" else colour)


@pytest.mark.parametrize("settings", [IMAGENET, {"std": 255}, {"std": 255, "size": [18, 11]}])
def test_quantizing_afterwards_leaves_no_float_and_keeps_the_layout(settings, tmp_path):
    model = saved(onnx_model("float[1,3,9,11] x, float[4,3,3,3] W", "y = Conv<pads=[1,1,1,1]>(x, W)"), tmp_path)
    pixels, options = camera_bytes(*settings.get("size", [9, 11])) // 2, recipe(tmp_path, picture=settings)
    want = first_outputs(run_alone(model, tmp_path, pixels, *options))
    options += ["--quantize", "int8", "--calibration", tmp_path / "in.npz", "--io-layout", "nhwc"]
    like = [want[0].transpose(0, 2, 3, 1)]
    got = first_outputs(run_as("c", model, tmp_path, pixels, *options, like=like))
    assert oracles.signal_to_noise(want.transpose(0, 1, 3, 4, 2), got) > 30
    assert "roundf" not in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize(
    ("shape", "settings", "words"),
    [
        ("1,3,8,8", {"format": "rgb556"}, "rgb565"),
        ("1,3,8,8", {"mean": [1, 2]}, "2 numbers for 3 channels"),
        ("1,3,8,8", {"std": 0}, "std must be"),
        ("1,3,8,8", {"size": [8]}, "a height and a width"),
        ("1,3,h,w", {}, "--input-shape"),
        ("1,8", {}, "not pictures"),
    ],
)
def test_wrong_settings_are_explained(shape, settings, words, tmp_path):
    model = saved(onnx_model(f"float[{shape}] x", "y = Neg(x)"), tmp_path)
    assert words in program.refusal(2, "inspect", model, *recipe(tmp_path, picture=settings))
