"""Pruning of modules. test_package.py runs this file with the built wheel on the path."""

import pytest
import sprat
import torch
from helpers.oracles import run_litert, signal_to_noise
from helpers.training import network_file
from sprat.torch import Admm, to_module


def pruned_answers(path, x):
    return [y[0] for (y,) in run_litert(path, [[row[None].numpy()] for row in x])]


@pytest.mark.parametrize("name", ["vision", "audio", "transformer"])
def test_admm_moves_the_work_out_of_the_channels_that_go(tmp_path, name):
    network, x, source = network_file(name)
    module, want = to_module(source), network(x).detach()
    plain = sprat.prune(module, tmp_path / "plain.tflite", sparsity=0.5, multiple=1)
    admm = Admm(module, tmp_path / "admm.tflite", sparsity=0.5, multiple=1, rho=0.5)
    optimizer, shares = torch.optim.Adam(module.parameters(), 0.005), []
    for step in range(60):
        optimizer.zero_grad()
        ((module(x) - want).square().mean() / want.var() + admm.penalty()).backward()
        optimizer.step()
        if step % 10 == 0:
            shares.append(admm.update())
            admm.rho *= 2
    assert shares[-1] < shares[0] / 3
    assert admm.prune()["macs"] == plain["macs"] < sprat.inspect(module)["macs"]
    before, after = (signal_to_noise(want, pruned_answers(tmp_path / f"{way}.tflite", x)) for way in ("plain", "admm"))
    assert after > before + 1
