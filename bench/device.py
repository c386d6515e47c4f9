"""Prints the tables of docs/performance.md. Every figure comes from `sprat bench`, which also checks the answers.

python bench/device.py FOLDER_OF_MODELS
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SPRAT = os.environ.get("SPRAT", str(ROOT / "build/bin/sprat"))
TINY = ["kws01", "ic01", "vww01", "ad01"]

# TFLite Micro with CMSIS-NN, for each of those models. docs/performance.md says where the figures are from.
RIVAL_COST = {
    "cortex-m4": [9_047_879, 35_633_075, 28_653_807, 713_688],
    "cortex-m55": [1_696_914, 4_421_980, 6_034_847, 63_302],
    "rv32": [16_278_061, 63_677_668, 48_730_104, 1_477_350],
    "cortex-m0": [24_934_115, 97_559_039, 74_641_699, 1_763_084],
}
RIVAL_RAM = [24_092, 56_268, 101_980, 3_376]
RIVAL_FLASH = [107_704, 149_620, 387_056, 304_272]


def bench(model: Path, target: str, *options: str) -> Any:
    command = [SPRAT, "bench", str(model), "--target", target, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def cost(report: Any) -> int:
    return int(report["cycles"] or report["instructions"])


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    print(lines[0], "|---|" + "--:|" * (len(heads) - 1), *lines[1:], "", sep="\n", flush=True)


def print_speed_and_size(models: list[Path]) -> None:
    reports = {target: [bench(model, target) for model in models] for target in RIVAL_COST}
    rows = []
    for target, rivals in RIVAL_COST.items():
        pairs = zip(reports[target], rivals, strict=True)
        unit = "cycles" if target == "cortex-m4" else "instructions"
        rows.append([f"`{target}`, {unit}", *(f"{cost(own):,} ({rival / cost(own):.2f}x)" for own, rival in pairs)])
        rows.append(["TFLite Micro", *(f"{rival:,}" for rival in rivals)])
    print_table(["One inference", *TINY], rows)

    fastest = reports["cortex-m4"]
    rows = []
    for kind, name, rivals in (("ram", "RAM", RIVAL_RAM), ("flash", "Flash", RIVAL_FLASH)):
        smallest = [bench(model, "cortex-m4", "--optimize", kind) for model in models]
        both = zip(smallest, fastest, strict=True)
        rows += [
            [f"{name}, TFLite Micro", *(f"{rival:,}" for rival in rivals)],
            [f"{name}, default", *(f"{own[f'{kind}_bytes']:,}" for own in fastest)],
            [f"{name}, `--optimize {kind}`", *(f"{a[f'{kind}_bytes']:,} ({cost(a) / cost(b):.2f}x)" for a, b in both)],
        ]
    print_table(["Bytes on `cortex-m4`", *TINY], rows)


def print_budgets(model: Path) -> None:
    rows = []
    for options in ([], ["--ram", "384K"]):
        report = bench(model, "cortex-m4", *options)
        rows.append(
            [f"`{' '.join(options)}`" if options else "Default", f"{report['ram_bytes']:,}", f"{cost(report):,}"]
        )
    print_table(["MobileNetV2 on `cortex-m4`", "RAM", "Cycles"], rows)


def layer_costs(folder: Path, dtype: str, target: str) -> dict[str, float]:
    """For each MAC, or for each input element of a layer that has none."""
    sys.path.insert(0, str(ROOT / "tests"))
    from helpers.random_networks import Network

    n = Network(0, dtype, ordinary=True)
    layers = {
        "1x1 convolution, 64 to 64": n.conv(n.input(1, 12, 12, 64), 64),
        "3x3 convolution, 32 to 32": n.conv(n.input(1, 12, 12, 32), 32, (3, 3)),
        "First layer, 3x3, 3 to 16": n.conv(n.input(1, 24, 24, 3), 16, (3, 3)),
        "1-D convolution of 5, 30 to 30": n.conv(n.input(1, 1, 96, 30), 30, (1, 5)),
        "Depthwise 3x3, 64": n.depthwise(n.input(1, 12, 12, 64)),
        "Depthwise 5x5, 64": n.depthwise(n.input(1, 12, 12, 64), (5, 5)),
        "Transposed 4x4, stride 2, 32 to 16": n.transposed_conv(n.input(1, 12, 12, 32), 16, (4, 4), (2, 2)),
        "Fully connected, 256 to 64": n.dense(n.input(1, 256), 64),
        "LSTM, 64 to 64": n.lstm(n.input(1, 4, 64), 64),
        "Add": n.binary("Add", n.input(1, 12, 12, 64), n.input(1, 12, 12, 64)),
        "Multiply": n.binary("Mul", n.input(1, 12, 12, 64), n.input(64)),
        "Max pool 2x2": n.pool(n.input(1, 12, 12, 64), "MAX", (2, 2), (2, 2)),
        "Mean": n.mean(n.input(1, 12, 12, 64)),
        "Softmax of 64": n.softmax(n.input(144, 64)),
    }
    report = bench(n.save(folder / "layers.tflite", layers.values()), target)
    costs = {}
    for name, result in layers.items():
        parts = [layer for layer in report["layers"] if layer["name"].endswith(f" t{result.index}")]
        costs[name] = sum(map(cost, parts)) / (sum(layer["macs"] for layer in parts) or 12 * 12 * 64)
    return costs


def print_layers() -> None:
    columns = [(dtype, core) for core in ("cortex-m4", "cortex-m55") for dtype in ("int8", "int16", "float32")]
    columns += [("int8", "rv32"), ("int8", "cortex-m0")]
    with tempfile.TemporaryDirectory() as folder:
        costs = [layer_costs(Path(folder), *column) for column in columns]
    heads = [f"{core.removeprefix('cortex-').upper()} {dtype}" for dtype, core in columns]
    print_table(["Layer", *heads], [[name, *(f"{column[name]:.2f}" for column in costs)] for name in costs[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="?", help="without it, only the table of layers is printed")
    folder = parser.parse_args().models
    if folder:
        print_speed_and_size([folder / f"{name}_i8.tflite" for name in TINY])
        print_budgets(folder / "mobilenet_v2_nchw_i8.tflite")
    print_layers()


if __name__ == "__main__":
    main()
