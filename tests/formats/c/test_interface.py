"""What firmware sees of generated C: names, hooks, sections, the weights' callback and the flash budget."""

import subprocess

import numpy as np
import pytest
from helpers.generated_c import READER, STRICT, compile_c, run_c
from helpers.oracles import assert_close, run_tflite_micro
from helpers.program import convert, refusal, sprat_json
from helpers.random_networks import Network
from helpers.tflite_models import Graph


@pytest.fixture
def small(tmp_path):
    """A model, samples, and TFLite Micro's answers."""
    network = Network(3)
    x = network.depthwise(network.conv(network.input(1, 6, 5, 3), 38, (3, 3)))
    model = network.save(tmp_path / "small.tflite", [network.conv(network.conv(x, 20, (3, 3)), 9)])
    samples = network.samples()
    return model, samples, run_tflite_micro(model, samples)


def listing(tool, *arguments):
    return subprocess.run([tool, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def test_two_models_link_into_one_cpp_program(tmp_path, small):
    for name, compiler, target in (("first", "gcc", "cortex-m4"), ("2nd-net", "clang", "cortex-m55")):
        convert(small[0], tmp_path / f"{name}.c", "--target", target)
        compile_c(*STRICT, "-pedantic", "-c", f"{name}.c", compiler=compiler, cwd=tmp_path)
    (tmp_path / "main.cpp").write_text("""
        #include "first.h"
        #include "2nd-net.h"
        FIRST_DEFINE_ARENA(arena);
        MODEL_2ND_NET_DEFINE_ARENA(other);
        static_assert(FIRST_INPUT0_BYTES == 90 && sizeof(first_output0_t) == 1, "");
        int main() {
          const first_context a = {arena, nullptr, nullptr};
          const model_2nd_net_context b = {other, nullptr, nullptr};
          return first_run(&a) + model_2nd_net_run(&b) + (first_input(&a, 1) != nullptr);
        }""")
    compile_c("-Wall", "-Werror", "main.cpp", "first.o", "2nd-net.o", "-o", "both", compiler="g++", cwd=tmp_path)
    subprocess.run([tmp_path / "both"], check=True)


def test_there_is_no_heap_and_no_writable_global(tmp_path, small):
    compile_c("-O2", "-fno-pic", "-c", convert(small[0], tmp_path / "model.c"), cwd=tmp_path)
    symbols = [line.split()[-2:] for line in listing("nm", tmp_path / "model.o").splitlines()]
    assert {kind for kind, _ in symbols} <= set("rtTU")
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset", "__stack_chk_fail"}


def test_names_from_the_model_are_escaped(tmp_path):
    graph, name = Graph(), '*/ #error "??/\n\\'
    result = graph.op("ABS", [graph.input([3], name=name)], graph.tensor([3], name=name + "y"))
    source = convert(graph.save(tmp_path / "names.tflite", [result]), tmp_path / "model.c")
    compile_c(*STRICT, "-DMODEL_HOOKS", "-fsyntax-only", source)


HOOKS = """
static int calls;
void model_layer_begin(void *user, int layer) { if (user || calls++ % (2 * MODEL_LAYERS) != 2 * layer) exit(4); }
void model_layer_end(void *user, int layer) { if (user || ++calls % 2 || strncmp(model_layer_name(layer), "conv", 4)) exit(5); }
__attribute__((destructor)) static void count(void) { if (calls != 2 * 2 * 4) _Exit(6); }
"""


def test_hooks_surround_each_layer(tmp_path, small):
    model, samples, want = small
    assert_close(
        want, run_c(convert(model, tmp_path / "model.c"), samples, want[0], "-DMODEL_HOOKS", extra=HOOKS), np.inf
    )


def test_weights_and_arena_go_to_the_named_sections(tmp_path, small):
    source = convert(small[0], tmp_path / "model.c")
    (tmp_path / "all.c").write_text(
        f'#include "{source.name}"\nMODEL_DEFINE_ARENA(arena);\nvoid *at(void) {{ return arena; }}'
    )
    compile_c('-DMODEL_WEIGHTS_SECTION=".outer"', '-DMODEL_ARENA_SECTION=".fast"', "-c", "all.c", cwd=tmp_path)
    sizes = dict(line.split()[:2] for line in listing("size", "-A", tmp_path / "all.o").splitlines() if line[:1] == ".")
    assert int(sizes[".outer"]) > 38 * 9 * 20 and int(sizes[".fast"]) > 6 * 5 * 38


# The section is poisoned, so that any read of it but the callback's stops the program.
@pytest.mark.parametrize("options", [["--weight-buffer", 1500], ["--weight-buffer", 500, "--optimize", "ram"]])
def test_weights_come_in_tiles_through_the_callback(tmp_path, small, options):
    model, samples, want = small
    source = convert(model, tmp_path / "model.c", "--target", "cortex-m4", *options)
    assert_close(want, run_c(source, samples, want[0], '-DMODEL_WEIGHTS_SECTION="outer"', extra=READER), np.inf)


def test_flash_is_a_budget(tmp_path, small):
    model, samples, want = small
    command = ["convert", model, "-o", tmp_path / "model.c", "--target", "cortex-m4"]
    least = sprat_json(*command, "--optimize", "flash")["flash_bytes"]
    assert least < sprat_json(*command)["flash_bytes"]
    assert f"--flash {least}" in refusal(1, *command, "--flash", least - 1)
    assert sprat_json(*command, "--flash", least)["flash_bytes"] == least
    assert_close(want, run_c(tmp_path / "model.c", samples, want[0]), np.inf)
