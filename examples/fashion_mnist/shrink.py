"""Trains a network, makes it smaller by pruning and by 4-bit weights, and measures each result in LiteRT.

Needs the sprat package, PyTorch, LiteRT and Debian's dataset-fashion-mnist. Models that are already in the folder are kept.
"""

import argparse
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import sprat
import torch
from ai_edge_litert.interpreter import Interpreter
from sprat.torch import Admm, to_module
from torch import nn
from torch.nn.functional import cross_entropy
from train import convolution, export, load, train

# The other 5,000 training images are for choosing settings.
TRAINING = 55_000
CALIBRATION = 1_000
BATCH = 100
BASELINE_EPOCHS = 14
TUNING_EPOCHS = 4
TEMPERATURE = 2


def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(convolution(inputs, inputs, 3, stride, groups=inputs), convolution(inputs, outputs, 1))


class Network(nn.Module):
    """A small MobileNet. Takes pixels of 0..255."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            convolution(1, 16, 3, stride=2),
            separable(16, 32, stride=2),
            separable(32, 64),
            separable(64, 64, stride=2),
            separable(64, 96),
        )
        self.head = nn.Linear(96, 10)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(pixels / 255).mean((2, 3)))


class Experiment:
    """Each public method writes one model."""

    def __init__(self, folder: Path, images: np.ndarray, labels: np.ndarray) -> None:
        self.baseline = folder / "baseline.pt2"
        self.images, self.labels, self.calibration = images, labels, images[:CALIBRATION]

    def train_baseline(self) -> None:
        torch.manual_seed(0)
        network = Network().to(memory_format=torch.channels_last)
        train(network, self.images, self.labels, BASELINE_EPOCHS)
        export(network.to(memory_format=torch.contiguous_format), self.baseline)

    def fine_tune(self, output: Path, source: Path, epochs: int = TUNING_EPOCHS) -> None:
        module = to_module(source)
        self._train(module, epochs, 0.002, lambda step, progress: 0)
        sprat.convert(module, output)

    def train_quantized(self, output: Path, **options: Any) -> None:
        module = to_module(self.baseline, calibration=self.calibration, **options)
        # It starts from well-rounded weights, which a higher rate would scatter.
        self._train(module, 2, 0.0001, lambda _, progress: 1e-7 * 1000**progress * module.rounding_penalty())
        sprat.convert(module, output)

    def prune_by_admm(self, output: Path, macs: str) -> None:
        """Spends half of the epochs before pruning, and half after."""
        module, pruned = to_module(self.baseline), output.with_suffix(".untuned.tflite")
        admm = Admm(module, pruned, macs=macs)

        def penalty(step: int, progress: float) -> torch.Tensor:
            if step % 50 == 49:
                admm.update()
                admm.rho *= 1.2
            return admm.penalty()

        self._train(module, TUNING_EPOCHS // 2, 0.002, penalty)
        admm.prune(calibration=self.calibration)
        self.fine_tune(output, pruned, TUNING_EPOCHS // 2)

    @cached_property
    def _baseline_scores(self) -> torch.Tensor:
        baseline = to_module(self.baseline)
        with torch.no_grad():
            return torch.cat([baseline(batch) for batch in torch.tensor(self.images).split(BATCH)])

    def _train(self, module: nn.Module, epochs: int, rate: float, penalty: Callable[[int, float], Any]) -> None:
        """Learns from the labels, and as much from the baseline's scores."""
        pixels, classes = torch.tensor(self.images), torch.tensor(self.labels, dtype=torch.long)
        soft_classes = (self._baseline_scores / TEMPERATURE).softmax(1)
        torch.manual_seed(0)
        batches = [rows for _ in range(epochs) for rows in torch.randperm(len(pixels)).split(BATCH)]
        optimizer = torch.optim.Adam(module.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, len(batches), pct_start=0.1)
        for step, rows in enumerate(batches):
            optimizer.zero_grad()
            loss = penalty(step, step / len(batches))
            scores = module(pixels[rows])
            imitation = TEMPERATURE**2 * cross_entropy(scores / TEMPERATURE, soft_classes[rows])
            (loss + (cross_entropy(scores, classes[rows]) + imitation) / 2).backward()
            optimizer.step()
            schedule.step()


def measure(path: Path, images: np.ndarray, labels: np.ndarray) -> str:
    model = Interpreter(str(path), num_threads=1)
    model.allocate_tensors()
    source, result = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]
    rows = []
    for image in images:
        model.set_tensor(source, image[None].astype(np.float32))
        model.invoke()
        rows.append(model.get_tensor(result))
    scores = np.concatenate(rows)
    loss = cross_entropy(torch.tensor(scores), torch.tensor(labels, dtype=torch.long))
    return f"top-1 {np.mean(scores.argmax(1) == labels):.2%}  cross-entropy {loss:.3f}"


def ways(run: Experiment) -> dict[str, Callable[[Path], Any]]:
    prune = partial(sprat.prune, run.baseline, calibration=run.calibration)
    quantize = partial(sprat.convert, run.baseline, calibration=run.calibration)

    def pruning(share: str, macs: str) -> dict[str, Callable[[Path], Any]]:
        return {
            f"{share}-plain": partial(prune, macs=macs, no_refit=True),
            f"{share}-refitted": partial(prune, macs=macs),
            f"{share}-tuned": lambda output: run.fine_tune(output, output.with_stem(f"{share}-refitted")),
        }

    def four_bits(scales: str, per_channel: str) -> dict[str, Callable[[Path], Any]]:
        options: dict[str, Any] = {"quantize": "int8", "weight_bits": 4, "per_channel": per_channel}
        return {
            f"{scales}-fast": partial(quantize, **options, effort="fast"),
            f"{scales}-default": partial(quantize, **options),
            f"{scales}-trained": partial(run.train_quantized, **options),
        }

    return {
        "float": partial(sprat.convert, run.baseline),
        "float-tuned": partial(run.fine_tune, source=run.baseline),
        **pruning("half", "50%"),
        **pruning("quarter", "25%"),
        "quarter-admm": partial(run.prune_by_admm, macs="25%"),
        "int8": partial(quantize, quantize="int8"),
        **four_bits("channel", "on"),
        **four_bits("tensor", "off"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="make only these models")
    parser.add_argument("--validate", action="store_true", help="measure on held-back training images")
    arguments = parser.parse_intermixed_args()

    torch.set_num_threads(1)
    images, labels = load("train")
    judged = (images[TRAINING:], labels[TRAINING:]) if arguments.validate else load("t10k")
    run = Experiment(arguments.folder, images[:TRAINING], labels[:TRAINING])
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if not run.baseline.exists():
        run.train_baseline()
    makers = ways(run)
    for name in arguments.names or makers:
        path = arguments.folder / f"{name}.tflite"
        if not path.exists():
            makers[name](path)
        macs, size = sprat.inspect(path)["macs"], path.stat().st_size
        print(f"{name:17} {macs:9,} MACs {size:8,} bytes  {measure(path, *judged)}", flush=True)


if __name__ == "__main__":
    main()
