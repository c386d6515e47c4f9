"""Every operator against eager PyTorch, as exported and after run_decompositions()."""

import functools
import re

import pytest
from helpers import aten_cases, exports


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Exporting costs far more than checking, so each group is exported once."""
    prepare = functools.cache(lambda group: aten_cases.prepare(aten_cases.GROUPS[group]))

    @functools.cache
    def saved(group, core):
        exported, *rest = prepare(group)
        return exports.save(exported, tmp_path_factory.mktemp(group) / "model.pt2", core), *rest

    return saved


@pytest.mark.parametrize(("core", "through"), [(False, "run"), (True, "run"), (False, "tflite"), (False, "onnx")])
@pytest.mark.parametrize("group", aten_cases.GROUPS)
def test_operators_give_eager_answers(case, group, core, through):
    path, sample, want, labels = case(group, core)
    exports.assert_same([want], exports.results(path, [sample], through), labels)


def test_the_cases_cover_the_documented_number_of_operators(case):
    graphs = [str(exports.graph_json(case(group, core)[0])) for group in aten_cases.GROUPS for core in (False, True)]
    names = {name.rstrip("_") for name in re.findall(r"torch\.ops\.aten\.(\w+)", "".join(graphs))}
    assert len(names) >= 300
