"""Data as people have it: each file is read as NumPy or Pillow reads it, or the message names the cause."""

import struct
import wave

import numpy as np
import pytest
from helpers.onnx_models import onnx_model, saved
from helpers.program import attempt, convert, refusal, sprat, sprat_json
from PIL import Image, ImageOps

RNG = np.random.default_rng(0)
X = RNG.standard_normal((4, 2, 3)).astype(np.float32)
PIXELS = RNG.integers(0, 256, (6, 10, 3), np.uint8)


def echo_model(folder, shape):
    return saved(onnx_model(f"float{shape} x", "y = Identity(x)"), folder)


def conv_model(folder, body="y = Conv(x, W)"):
    return saved(onnx_model("float[1,3,6,10] x, float[2,3,3,3] W", body), folder)


def as_read(folder, shape, data, *options):
    """The samples as the model gets them, without the batch axis."""
    sprat("run", echo_model(folder, shape), "--input", data, "-o", folder / "out.npz", *options)
    return np.load(folder / "out.npz")["y"][:, 0]


def messages(model, data, *options):
    done = attempt("run", model, "--input", data, "-o", model.with_name("out.npz"), *options)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f8", ">f4", "<f2", ">i2", "<i8", "u1", "?"])
def test_arrays_of_any_type_and_order(dtype, order, tmp_path):
    array = np.asarray(np.abs(X * 9), dtype, order)
    np.save(tmp_path / "x.npy", array)
    np.testing.assert_array_equal(as_read(tmp_path, "[1,2,3]", tmp_path / "x.npy"), array.astype(np.float32))


def test_a_compressed_archive_under_an_awkward_path(tmp_path):
    (folder := tmp_path / "mes données é").mkdir()
    np.savez_compressed(folder / "a.npz", X)
    np.testing.assert_array_equal(as_read(folder, "[1,2,3]", (folder / "a.npz").rename(folder / "jeu n°1.NPZ")), X)


@pytest.mark.parametrize("array", [np.array([{}], object), np.array(["a"]), X.astype(np.complex64)])
def test_arrays_of_other_things_are_refused(array, tmp_path):
    np.save(tmp_path / "x.npy", array)
    model = echo_model(tmp_path, "[1,2,3]")
    assert "only plain numbers" in refusal(4, "run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "o.npz")


@pytest.mark.parametrize(
    ("mode", "name"),
    [*((mode, "a.PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")), ("L", "a.JPG"), ("RGB", "a.jpeg")],
)
def test_pictures_of_any_mode(mode, name, tmp_path):
    picture = Image.fromarray(PIXELS).convert(mode)
    if "A" in mode:
        picture.putalpha(Image.fromarray(PIXELS[..., 0]))
    picture.save(tmp_path / name)
    want = np.asarray(Image.open(tmp_path / name).convert("RGB"))
    np.testing.assert_allclose(as_read(tmp_path, "[1,6,10,3]", tmp_path / name)[0], want, atol=2 * ("PNG" not in name))


def test_sixteen_bit_pictures_become_0_to_255(tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_array_equal(as_read(tmp_path, "[1,1,6,10]", tmp_path / "a.png")[0, 0], PIXELS[..., 0])


@pytest.mark.parametrize(("name", "byte_order"), [("a.jpg", "<"), ("a.png", ">")])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(orientation, name, byte_order, tmp_path):
    exif = Image.Exif()
    exif.endian, exif[0x100], exif[0x112] = byte_order, 10, orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    want = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_allclose(as_read(tmp_path, "[1,h,w,3]", tmp_path / name)[0], want, atol=2)


@pytest.mark.parametrize(
    ("mode", "kind", "length", "code", "cause"),
    [
        ("CMYK", "JPEG", None, 4, "CMYK"),
        ("RGB", "WEBP", None, 4, "WebP"),
        ("RGB", "BMP", None, 3, "not a PNG or JPEG"),
        ("RGB", "PNG", 100, 3, "cut short"),
        ("RGB", "JPEG", 650, 3, "Premature end"),
        ("RGB", "JPEG", 0, 3, "empty"),
    ],
)
def test_unreadable_pictures_name_the_cause(mode, kind, length, code, cause, tmp_path):
    Image.fromarray(PIXELS).convert(mode).save(path := tmp_path / "photo.jpg", kind)
    path.write_bytes(path.read_bytes()[:length])
    message = refusal(code, "run", conv_model(tmp_path), "--input", path, "-o", tmp_path / "o.npz")
    assert cause in message and "photo.jpg" in message


def test_folders_with_stray_files_and_links(tmp_path):
    for name in ("data/cats/.thumbnails", "data/cats/album.png", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "data/dogs").symlink_to(tmp_path / "elsewhere")
    for name in ("data/cats/a.PNG", "data/cats/.thumbnails/a.png", "data/cats/b.bmp", "elsewhere/c.png"):
        Image.fromarray(PIXELS).save(tmp_path / name)
    for name in (".DS_Store", "Thumbs.db", "README.txt", "cats/._a.PNG"):
        (tmp_path / "data" / name).write_bytes(b"stray")
    assert len(as_read(tmp_path, "[1,6,10,3]", tmp_path / "data")) == 2
    assert "its .bmp files are left out" in messages(conv_model(tmp_path), tmp_path / "data")


@pytest.mark.parametrize(("width", "is_float"), [(1, False), (2, False), (3, False), (4, False), (4, True)])
def test_stereo_sound_of_any_depth(width, is_float, tmp_path):
    sound = RNG.integers(-128, 128, (16, 2)) / 128
    words = (sound * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    with wave.open(str(path := tmp_path / "a.WAV"), "wb") as file:
        file.setparams((2, width, 16000, 0, "NONE", ""))
        file.writeframes((sound.astype("<f4") if is_float else words ^ np.uint8(128 * (width == 1))).tobytes())
    if is_float:
        path.write_bytes(path.read_bytes()[:20] + struct.pack("<H", 3) + path.read_bytes()[22:])
    np.testing.assert_allclose(as_read(tmp_path, "[1,20]", path)[0], np.pad(sound.mean(1), (0, 4)), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "sizes", "hint"),
    [
        ("[1,3,6,10]", (5, 6, 10, 3), "np.moveaxis(data, -1, -3)"),
        ("[n,6,10,3]", (3, 6, 10), "np.moveaxis(data, -3, -1)"),
        ("[1,1,6,10]", (5, 6, 10), "np.expand_dims(data, -3)"),
        ("[1,6,10,1]", (5, 6, 10), "np.expand_dims(data, -1)"),
        ("[1,3,6,10]", (5, 3, 6, 11), "give the input's shape"),
    ],
)
def test_the_wrong_layout_gets_a_hint(shape, sizes, hint, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(sizes))
    model = echo_model(tmp_path, shape)
    assert hint in refusal(2, "run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "o.npz")


def test_pixels_of_0_to_255_get_a_hint(tmp_path):
    Image.fromarray(PIXELS).save(picture := tmp_path / "a.png")
    np.save(raw := tmp_path / "raw.npy", PIXELS.transpose(2, 0, 1))
    np.save(scaled := tmp_path / "scaled.npy", PIXELS.transpose(2, 0, 1) / PIXELS.max())
    model = conv_model(tmp_path)
    assert "--std 255" in messages(model, picture)
    assert "divide them by 255" in messages(model, raw)
    assert messages(model, picture, "--std", 255) == messages(model, scaled) == ""

    options = ("--quantize", "int8", "--effort", "fast", "--io-type", "int8", "--calibration")
    assert "--std 255" in attempt("convert", model, "-o", tmp_path / "raw.tflite", *options, picture).stderr
    assert "takes 0..255, but the first sample spans" in messages(tmp_path / "raw.tflite", scaled)
    quantized = convert(model, tmp_path / "scaled.tflite", *options, scaled)
    assert "--mean 0 --std 255" in messages(quantized, picture)
    assert messages(quantized, scaled) == ""

    assert messages(conv_model(tmp_path, "s = Div(x, 255.0)  y = Conv(s, W)"), picture) == ""


RECIPE = 'version = 1\nquantize = "float16"\n\n[[layer]]\nname = "{}"\nscheme = "float"\n'


def convert_by_recipe(folder, text, encoding):
    model = onnx_model("float[1,3,6,10] x, float[2,3,3,3] W", "y = Conv(x, W)")
    model.graph.node[0].name = "first_layer"
    (folder / "recipe.toml").write_bytes(text.encode(encoding))
    return "convert", saved(model, folder), "-o", folder / "out.tflite", "--recipe", folder / "recipe.toml"


def test_recipes_from_windows(tmp_path):
    text = RECIPE.format("first_layer")
    plain = sprat_json(*convert_by_recipe(tmp_path, text, "utf-8"))
    assert sprat_json(*convert_by_recipe(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig")) == plain
    assert "utf-8" in refusal(2, *convert_by_recipe(tmp_path, text, "utf-16")).lower()


def test_misspelt_names_get_a_suggestion(tmp_path):
    arguments = convert_by_recipe(tmp_path, RECIPE.format("frist_layer"), "utf-8")
    assert "'first_layer'" in refusal(2, *arguments)
    assert "--quantize" in refusal(2, *arguments[:4], "--quantise", "int8")
    assert "fold-constants" in refusal(2, *arguments[:4], "--skip-pass", "fold-constant")
    model = saved(onnx_model("float[2] x", "hidden = Relu(x)  y = Tanh(hidden)"), tmp_path)
    assert "'hidden'" in refusal(2, "extract", model, "--to", "hiden", "-o", tmp_path / "part.onnx")
