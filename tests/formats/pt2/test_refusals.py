"""Files that cannot be read get a message that says what they are, and damaged ones never crash."""

import json
import random
import zipfile

import pytest
import torch
from helpers import exports, program
from helpers.exports import zipped
from torch import nn

MALFORMED, UNSUPPORTED = 3, 4


def small_network():
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 2)
    return nn.Sequential(*layers, nn.Dropout())


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    path = tmp_path_factory.mktemp("intact") / "model.pt2"
    exports.save(exports.export(small_network().eval(), [torch.zeros(1, 1, 4, 4)]), path)
    return exports.members_of(path)


def test_other_pytorch_files_are_named(tmp_path, members):
    torch.save(small_network().state_dict(), tmp_path / "weights.pt")
    # The pinned PyTorch can no longer write TorchScript.
    script = {f"script/{name}": "" for name in ("data.pkl", "code/__torch__.py", "constants.pkl", "version")}
    for make, words in [
        (lambda: tmp_path / "weights.pt", "state_dict"),
        (lambda: zipped(tmp_path, script), "TorchScript"),
        (lambda: zipped(tmp_path, {"serialized_exported_program.json": "{}", "version": "8.2"}), "2.7 or earlier"),
        (lambda: zipped(tmp_path, members | {"model/data/weights/model.pt": "a pickle"}), "PyTorch 2.8"),
    ]:
        message = program.refusal(UNSUPPORTED, "inspect", make())
        assert words in message and "torch.export.save" in message


def test_a_zip_of_something_else_is_malformed(tmp_path):
    assert "no exported PyTorch program" in program.refusal(MALFORMED, "inspect", zipped(tmp_path, {"a.txt": "a"}))


def test_an_archive_that_was_zipped_again_still_reads(tmp_path, members):
    renamed = {name.replace("model/", "other name/", 1): content for name, content in members.items()}
    assert "conv" in program.sprat("inspect", zipped(tmp_path, renamed, zipfile.ZIP_DEFLATED))


class Rare(nn.Module):
    def forward(self, x):
        y = torch.lgamma(x).relu()
        return torch.linalg.det(y), torch.rand_like(y)


def test_all_unsupported_operators_are_listed_with_their_lines(tmp_path):
    path = exports.save(exports.export(nn.Sequential(Rare()), [torch.ones(2, 2)]), tmp_path / "rare.pt2")
    lines = program.refusal(UNSUPPORTED, "convert", path, "-o", tmp_path / "rare.tflite").splitlines()
    first = Rare.forward.__code__.co_firstlineno
    assert "rare.pt2: 3 operators are not supported" in lines[0]
    assert [line.split()[:3] for line in lines[1:4]] == [
        ["aten.lgamma", "0", f"test_refusals.py:{first + 1}"],
        ["aten.linalg_det", "0", f"test_refusals.py:{first + 2}"],
        ["aten.rand_like", "0", f"test_refusals.py:{first + 2}"],
    ]


def test_a_module_left_in_training_mode_is_refused(tmp_path):
    path = exports.save(exports.export(small_network(), [torch.randn(2, 1, 4, 4)]), tmp_path / "train.pt2")
    message = program.refusal(UNSUPPORTED, "inspect", path)
    assert "aten.batch_norm" in message and "aten.dropout" in message and "eval()" in message


@pytest.mark.parametrize(
    ("member", "old", "new", "code", "words"),
    [
        ("models/model.json", b'"name": "padding"', b'"name": "novelty"', UNSUPPORTED, "with the argument 'novelty'"),
        ("models/model.json", b'"as_ints": [2, 2]', b'"as_ints": [3, 3]', UNSUPPORTED, "where PyTorch recorded"),
        ("models/model.json", b'"major": 8', b'"major": 9', UNSUPPORTED, "schema version 9"),
        ("models/model.json", b'"nodes": [', b'"nodes": ' + b"[" * 100_000, MALFORMED, "bad JSON"),
        (
            "data/weights/model_weights_config.json",
            b'"use_pickle": false',
            b'"use_pickle": true',
            UNSUPPORTED,
            "pickled",
        ),
        ("data/weights/model_weights_config.json", b'{"as_int": 0}', b'{"as_int": 99}', MALFORMED, "0.weight"),
        ("data/weights/model_weights_config.json", b"weight_0", b"../../weight_0", MALFORMED, "the archive lacks"),
    ],
    ids=["argument", "shape", "version", "nesting", "pickle", "offset", "path"],
)
def test_changed_archives_name_the_cause(tmp_path, members, member, old, new, code, words):
    name = "model/" + member
    assert old in members[name]
    changed = zipped(tmp_path, members | {name: members[name].replace(old, new)})
    assert words in program.refusal(code, "inspect", changed)


def slots(tree):
    for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(item, dict | list):
            yield from slots(item)


def test_well_formed_nonsense_never_crashes(tmp_path, members):
    rng = random.Random(0)
    nonsense = [0, -1, 3, 2**31, 2**63 - 1, -(2**63), "", "input", None, [], {}, {"as_none": True}, {"as_ints": []}]
    for _ in range(60):
        name = "model/" + rng.choice(["models/model.json"] * 3 + ["data/weights/model_weights_config.json"])
        tree = json.loads(members[name])
        holder, key = rng.choice(list(slots(tree)))
        holder[key] = rng.choice(nonsense)
        done = program.attempt("inspect", zipped(tmp_path, members | {name: json.dumps(tree)}), timeout=20)
        assert done.returncode in (0, MALFORMED, UNSUPPORTED), f"{key} = {holder[key]}: {done.stderr}"
