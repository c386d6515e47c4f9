"""Each folder includes only those before it."""

import re

import pytest
from helpers.program import ROOT

FOLDERS = ["runtime", *re.search(r"set\(SPRAT_FOLDERS([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()]


def folder_of(path):
    return next(folder for folder in FOLDERS if path.startswith(folder + "/"))


def may_use(folder, used):
    if folder.startswith("formats/") and used != folder and used.startswith(("formats/", "passes", "quantize")):
        return False
    return FOLDERS.index(used) <= FOLDERS.index(folder)


def test_every_source_is_in_a_listed_folder():
    for path in (ROOT / "src").rglob("*.*"):
        assert any(path.is_relative_to(ROOT / "src" / folder) for folder in FOLDERS), path


@pytest.mark.parametrize("folder", FOLDERS[1:])
def test_includes_point_only_upwards(folder):
    sources = [path for path in (ROOT / "src" / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert sources
    for path in sources:
        for included in re.findall(r'#include "(.+/.+)"', path.read_text()):
            assert included == "sprat/sprat.h" and folder == "api" or may_use(folder, folder_of(included)), (
                f"{path.relative_to(ROOT)} includes {included}"
            )


def test_the_runtime_stands_alone():
    for path in (ROOT / "runtime").rglob("*.h"):
        for included in re.findall(r'#include "(.+)"', path.read_text()):
            assert (path.parent / included).resolve().is_relative_to(ROOT / "runtime"), f"{path} includes {included}"
            assert (path.parent / included).exists(), f"{path} includes {included}"
