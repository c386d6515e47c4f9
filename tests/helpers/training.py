"""Small networks of the kinds that people fine-tune, and a few steps of training."""

import functools
import tempfile
from pathlib import Path

import torch
from torch import nn

from helpers import exports


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6())
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Hardswish(), nn.Conv2d(8, 8, 1))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        self.head = nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(torch.cat([x + self.block(x), x * self.gate(x)], 1))


class Audio(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(4, 6, 3, stride=2), nn.PReLU(6))
        self.lstm, self.gru = nn.LSTM(6, 8, batch_first=True), nn.GRU(8, 8, batch_first=True)
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        return self.head(self.gru(self.lstm(self.front(x).transpose(1, 2))[0])[0][:, -1])


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(11, 8), nn.Parameter(torch.randn(6, 8))
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True)
        self.head = nn.Linear(8, 5)
        for norm in (self.layer.norm1, self.layer.norm2):
            nn.init.uniform_(norm.weight, 0.5, 1.5)

    def forward(self, x):
        return self.head(self.layer(self.tokens(x) + self.places).mean(1))


NETWORKS = {
    "vision": (Vision, lambda: torch.randn(16, 3, 8, 8)),
    "audio": (Audio, lambda: torch.randn(16, 4, 9)),
    "transformer": (Transformer, lambda: torch.randint(11, (16, 6))),
}
FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def network_file(name):
    """The network, a batch for it, and a .pt2 file that takes one sample."""
    torch.manual_seed(0)
    network, x = NETWORKS[name][0]().eval(), NETWORKS[name][1]()
    return network, x, exports.save(exports.export(network, [x[:1]]), Path(FOLDER.name) / f"{name}.pt2")


def outputs_of(module, samples):
    with torch.no_grad():
        return [exports.leaves(module(*sample)) for sample in samples]


def take_steps(module, x, count=8):
    """Learns made-up classes, and returns the losses."""
    optimizer, losses = torch.optim.Adam(module.parameters(), 3e-3), []
    for _ in range(count):
        optimizer.zero_grad()
        scores = module(x)
        loss = nn.functional.cross_entropy(scores, torch.arange(len(x)) % scores.shape[1])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses
