"""Trains the example's classifier, and writes fashion.pt2, calibration.npz and test.npz beside this file.

Needs PyTorch and Debian's dataset-fashion-mnist.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from torch import nn

DATASET = Path("/usr/share/datasets/fashion-mnist")
HERE = Path(__file__).parent


def load(split: str) -> tuple[np.ndarray, np.ndarray]:
    """Images as uint8 [N, 1, 28, 28], and their labels."""
    images = np.frombuffer(
        gzip.decompress((DATASET / f"{split}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16
    )
    labels = np.frombuffer(
        gzip.decompress((DATASET / f"{split}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8
    )
    return images.reshape(-1, 1, 28, 28), labels


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Classifier(nn.Module):
    """Takes pixels of 0..255."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            convolution(1, 16, 3, stride=2),
            convolution(16, 16, 3, groups=16),
            convolution(16, 32, 1),
            convolution(32, 32, 3, stride=2, groups=32),
            convolution(32, 48, 1),
        )
        self.head = nn.Linear(48 * 7 * 7, 10)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(pixels / 255).flatten(1))


def train(model: nn.Module, images: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    pixels, classes, batch = torch.tensor(images), torch.tensor(labels, dtype=torch.long), 100
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=epochs * len(images) // batch)
    model.train()
    for _ in range(epochs):
        for rows in torch.randperm(len(images)).split(batch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(pixels[rows].float()), classes[rows]).backward()
            optimizer.step()
            schedule.step()
    model.eval()


def export(model: nn.Module, path: Path) -> None:
    program = torch.export.export(model, (torch.zeros(1, 1, 28, 28),))
    # Stack traces hold the paths of the computer that made the file.
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    epochs = parser.parse_args().epochs

    torch.manual_seed(0)
    train_images, train_labels = load("train")
    test_images, test_labels = load("t10k")
    model = Classifier()
    train(model, train_images, train_labels, epochs)
    with torch.no_grad():
        guesses = model(torch.tensor(test_images).float()).argmax(1).numpy()
    print(f"top-1 on all {len(test_labels)} test images: {np.mean(guesses == test_labels):.2%}")

    export(model, HERE / "fashion.pt2")
    np.savez_compressed(HERE / "calibration.npz", x=train_images[:200])
    np.savez_compressed(HERE / "test.npz", x=test_images[:500], y=test_labels[:500])


if __name__ == "__main__":
    main()
