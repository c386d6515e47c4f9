"""The HTML report, in headless Chromium."""

import shutil
import subprocess

import onnx
import pytest
from helpers.program import ROOT, sprat, sprat_json
from playwright.sync_api import sync_playwright

EXAMPLE = ROOT / "examples/fashion_mnist"
MODEL, SAMPLES = EXAMPLE / "fashion.pt2", EXAMPLE / "calibration.npz"
HOSTILE = '</script><img src=x onerror="window.broken=1">\\" */ &amp; <!--'


@pytest.fixture(scope="module")
def show():
    """Opens a report, and afterwards checks that it raised no error and asked for no other file."""
    problems = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium") or driver.chromium.executable_path)

        def opened(path):
            page = browser.new_page(offline=True)
            page.on("pageerror", problems.append)
            page.on("console", problems.append)
            page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
            page.goto(path.as_uri())
            return page

        yield opened
    assert problems == []


def column(page, section, index):
    return page.locator(f"#{section} tbody td:nth-child({index})").all_inner_texts()


def hostile_model(folder):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[3] x) => (float[3] y) { y = Relu(x) }'
    )
    model.graph.output[0].name = model.graph.node[0].output[0] = model.graph.node[0].name = HOSTILE
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def test_convert_reports_every_part(show, tmp_path):
    options = ["--quantize", "int8", "--calibration", SAMPLES, "--report", tmp_path / "r.html"]
    summary = sprat_json("convert", MODEL, "-o", tmp_path / "m.c", *options)
    page = show(tmp_path / "r.html")
    assert page.locator("nav a").all_inner_texts() == ["Graph", "Layers", "Memory", "Error", "Passes"]
    assert page.locator(".node").count() == sum(summary["operators"].values()) + 2
    assert sum(int(text.replace(",", "")) for text in column(page, "layers", 4)) == summary["macs"]
    assert (
        summary["arena_bytes"] - 64
        <= page.evaluate("largest(content.blocks.map(b => b.offset + b.bytes))")
        <= summary["arena_bytes"]
    )
    assert page.locator("#errors path.got").count() == len(column(page, "errors", 1)) >= 6
    assert "fold-scale-and-shift" in column(page, "passes", 1)
    page.locator("#layers th", has_text="MACs").click()
    assert column(page, "layers", 4)[0] == "100,352"


def test_the_graph_pans_zooms_and_searches(show, tmp_path):
    sprat("inspect", MODEL, "--report", tmp_path / "r.html")
    page = show(tmp_path / "r.html")
    first = page.locator(".node").first
    start = first.bounding_box()
    page.mouse.move(start["x"] - 100, start["y"])
    page.mouse.down()
    page.mouse.move(start["x"] - 60, start["y"] + 30, steps=2)
    page.mouse.up()
    assert (first.bounding_box()["x"], first.bounding_box()["y"]) == pytest.approx(
        (start["x"] + 40, start["y"] + 30), abs=1
    )
    page.dispatch_event("#canvas", "wheel", {"deltaY": 300})
    assert first.bounding_box()["width"] < 0.7 * start["width"]
    page.fill("#search", "DEPTHWISE")
    page.press("#search", "Enter")
    assert page.inner_text("#tally") == "2 of 2" and "groups = 32" in page.inner_text("#details")


def test_compare_reports_each_layer(show, tmp_path):
    sprat(
        "convert",
        MODEL,
        "-o",
        tmp_path / "m.tflite",
        "--quantize",
        "int8",
        "--effort",
        "fast",
        "--calibration",
        SAMPLES,
    )
    errors = sprat_json("compare", MODEL, tmp_path / "m.tflite", "--data", SAMPLES, "--report", tmp_path / "r.html")
    page = show(tmp_path / "r.html")
    assert f"{errors['outputs'][0]['snr_db']:.1f} dB" in column(page, "errors", 4)
    assert page.evaluate("content.errors.at(-1).histogram.got.reduce((a, b) => a + b)") == 10 * errors["samples"]


def test_names_stay_text(show, tmp_path):
    sprat("inspect", hostile_model(tmp_path), "--report", tmp_path / "r.html", "--dot", tmp_path / "g.dot")
    page = show(tmp_path / "r.html")
    assert column(page, "layers", 1) == [HOSTILE] and page.locator("img").count() == 0
    drawn = subprocess.run(["dot", "-Tplain", tmp_path / "g.dot"], check=True, capture_output=True, text=True).stdout
    assert [line.split()[0] for line in drawn.splitlines()[1:-1]] == ["node"] * 3 + ["edge"] * 2


def test_names_stay_text_in_generated_c(tmp_path):
    sprat("convert", hostile_model(tmp_path), "-o", tmp_path / "m.c")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "m.h"\nint main(void) { return !fputs(M_OUTPUT0_NAME, stdout); }\n'
    )
    subprocess.run(["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", "m.c", "-lm"], check=True, cwd=tmp_path)
    assert subprocess.run([tmp_path / "a.out"], capture_output=True, text=True).stdout == HOSTILE
