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


@pytest.mark.parametrize("through", ["run", "tflite", "onnx"])
@pytest.mark.parametrize("group", aten_cases.GROUPS)
def test_operators_give_eager_answers(case, group, through):
    path, sample, want, labels = case(group, False)
    exports.assert_same([want], exports.results(path, [sample], through), labels)


# PyTorch takes seconds to decompose these.
LONG = {"resampling", "recurrent", "attention", "matrices", "spectra", "arithmetic", "creation"}


@pytest.mark.parametrize(
    "group", [pytest.param(group, marks=pytest.mark.slow) if group in LONG else group for group in aten_cases.GROUPS]
)
def test_decomposed_operators_give_eager_answers(case, group):
    path, sample, want, labels = case(group, True)
    exports.assert_same([want], exports.results(path, [sample], "run"), labels)


def test_the_cases_cover_most_of_the_operators(case):
    graphs = [str(exports.graph_json(case(group, False)[0])) for group in aten_cases.GROUPS]
    names = {name.rstrip("_") for name in re.findall(r"torch\.ops\.aten\.(\w+)", "".join(graphs))}
    assert len(names) >= 300
