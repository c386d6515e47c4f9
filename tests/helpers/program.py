"""Calling the program under test: $SPRAT, or the release build."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SPRAT = Path(os.environ.get("SPRAT", ROOT / "build/bin/sprat")).resolve()


def attempt(*args, **options):
    return subprocess.run([SPRAT, *map(str, args)], capture_output=True, text=True, errors="replace", **options)


def sprat(*args):
    """Returns stdout, and fails the test unless the exit code is 0."""
    done = attempt(*args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def sprat_json(*args):
    return json.loads(sprat(*args, "--json"))


def refusal(code, *args):
    """Returns stderr, and fails the test unless the exit code is `code`."""
    done = attempt(*args)
    assert done.returncode == code, f"exit {done.returncode}: {done.stderr}"
    return done.stderr


def convert(source, output, *options):
    sprat("convert", source, "-o", output, *options)
    return output


def run(model, folder, samples, *options):
    """`sprat run` on a list of {input name: array}. Returns a list of outputs for each sample."""
    np.savez(folder / "in.npz", **{name: np.stack([sample[name] for sample in samples]) for name in samples[0]})
    sprat("run", model, "--input", folder / "in.npz", "-o", folder / "out.npz", *options)
    columns = list(np.load(folder / "out.npz").values())
    return [[np.asarray(column[index]) for column in columns] for index in range(len(samples))]


def shared(relative):
    """A real model or data set from ../shared. Skips the test if it is not there."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not part of the repository")
    return path
