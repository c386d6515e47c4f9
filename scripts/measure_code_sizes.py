"""Writes the tables of src/formats/c/sizes, from which `sprat convert` works out how much flash its C takes.

python scripts/measure_code_sizes.py routines    after adding or changing a kernel in runtime/generic
python scripts/measure_code_sizes.py pieces      after adding a Piece, or changing tuned code; runs $SPRAT
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
TABLES = ROOT / "src/formats/c/sizes"
SPRAT = os.environ.get("SPRAT", str(ROOT / "build/bin/sprat"))
# In the order of the tables' columns, and as `sprat bench` builds for them.
CORES = {
    "cortex-m0": "arm-none-eabi-gcc -mcpu=cortex-m0plus -mfloat-abi=soft",
    "cortex-m4": "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "cortex-m55": "arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard",
    "rv32": "riscv64-unknown-elf-gcc --specs=picolibc.specs -march=rv32imc -mabi=ilp32",
}
LINKER_SCRIPT = """SECTIONS {
  .text 0x80000000 : { *(.text .text.*) }
  .rodata 0x81000000 : { *(.rodata .rodata.* .srodata .srodata.*) }
  .data 0x91000000 : { *(.data .data.* .sdata .sdata.*) }
  /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame*) }
}"""


@dataclass
class Row:
    size: float = 0
    calls: set[str] = field(default_factory=set)


Column = dict[str, Row]


def output_of(command: str, folder: Path) -> str:
    return subprocess.run(command.split(), cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_table(name: str, columns: list[Column]) -> None:
    lines = [f"# Written by scripts/measure_code_sizes.py: bytes on {', '.join(CORES)}; then calls."]
    for key in sorted(set().union(*columns)):
        rows = [column.get(key, Row()) for column in columns]
        words = [key, *(f"{round(row.size, 2) + 0:g}" for row in rows)]
        for call in sorted(set().union(*(row.calls for row in rows))):
            cores = "".join(str(index) for index, row in enumerate(rows) if call in row.calls)
            words.append(call if len(cores) == len(CORES) else f"{call}@{cores}")
        lines.append(" ".join(words))
    (TABLES / f"{name}.txt").write_text("\n".join(lines) + "\n")


def read_column(name: str, core: str) -> Column:
    index, column = list(CORES).index(core), {}
    for key, *words in map(str.split, (TABLES / f"{name}.txt").read_text().splitlines()[1:]):
        calls = (word.partition("@") for word in words[len(CORES) :])
        column[key] = Row(float(words[index]), {call for call, _, cores in calls if str(index) in cores or not cores})
    return column


def link(core: str, folder: Path, arguments: str) -> dict[tuple[str, str], int]:
    """The bytes of flash for each object file and section. RISC-V's linker shortens code."""
    (folder / "flash.ld").write_text(LINKER_SCRIPT)
    output_of(f"{CORES[core]} -nostartfiles -T flash.ld -Wl,-Map=map,-e0 {arguments} -lm -o image", folder)
    placed = (folder / "map").read_text().partition("memory map")[2]
    found = re.findall(r"^ (\.(?:text|s?rodata|s?data)\S*)\s+0x\w+\s+(0x\w+) (\S+)$", placed, re.M)
    return {(file, section): int(size, 16) for section, size, file in found}


def compile_c(core: str, folder: Path, text: str, flags: str = "") -> Column:
    """Each function and constant, with its size and what it calls."""
    (folder / "code.c").write_text(text)
    output_of(f"{CORES[core]} -O2 -std=c99 -ffunction-sections -fdata-sections {flags} -c code.c", folder)
    owner = re.compile(r"^\.(?:text|s?rodata)\.?")
    symbols: Column = defaultdict(Row)
    for (file, section), size in link(
        core, folder, "-Wl,--no-gc-sections,--unresolved-symbols=ignore-all code.o"
    ).items():
        if file == "code.o" and size > 0:
            symbols[owner.sub("", section)].size += size
    for part in output_of(CORES[core].split()[0].replace("gcc", "objdump -r code.o"), folder).split("FOR [")[1:]:
        for call in re.findall(r"R_\w*(?:CALL|JUMP24)\w* +(\S+)", part):
            symbols[owner.sub("", part.partition("]")[0])].calls.add(owner.sub("", call))
    return dict(symbols)


# Typical arguments, for kernels that are inlined to do one element.
ARGUMENTS = {
    "count": "1",
    "walk": "(const int32_t[]){1, 1, 0, 0}",
    "lines": "&(const sprat_lines){4, 10, 1}",
    "in|out|[ab]_in": "&(const sprat_coding){0, 3, -128, 127}",
    "p": "&(const sprat_pairing){20, 1518500250, -1, 1400000000, -2, 1300000000, -18}",
    ".*multiplier": "1518500250",
    ".*shift": "-3",
    "size": "4",
    "high": "6",
    "alpha|beta|scale": "0.3F",
}


def inlined_forms(code: str) -> str:
    forms = []
    for result, name, listed in re.findall(r"static inline (void|int) (sprat_\w+)\(([^)]*)\)", code):
        parameters = [re.findall(r"\w+", parameter)[-1] for parameter in listed.split(",")]
        if "to" not in parameters and "values" not in parameters or "heap" in parameters:
            continue
        if not {"count", "walk"} & set(parameters) and name != "sprat_softmax_i16":
            continue
        arguments = []
        for index, (parameter, declared) in enumerate(zip(parameters, listed.split(","), strict=True)):
            typical = [value for pattern, value in ARGUMENTS.items() if re.fullmatch(pattern, parameter)]
            is_pointer = "*" in declared or "[" in declared
            if (
                typical
                and is_pointer == ("{" in typical[0])
                and set(re.findall(r"sprat_\w+", typical[0])) == set(re.findall(r"sprat_\w+", declared))
            ):
                arguments.append(typical[0])
            else:
                arguments.append(f"(void *)(data + {4 * index})" if is_pointer else "0")
        call = f"{'return ' * (result == 'int')}{name}({', '.join(arguments)});"
        forms.append(f"__attribute__((flatten)) {result} inlined_{name}(int64_t *data) {{ {call} }}")
    return "\n".join(forms)


def headers_of_routines() -> list[Path]:
    """Those of the generic kernels, and of any others that layers call as they stand."""
    writer = "".join(path.read_text() for path in (ROOT / "src/formats/c").glob("*.cpp"))
    names = ["sprat_thumb1_dot", *re.findall(r'count_call\("(\w+)"', writer)]
    headers = sorted((ROOT / "runtime").glob("*/*.h"))
    return [h for h in headers if h.parent.name == "generic" or any(f" {name}(" in h.read_text() for name in names)]


def measure_routines(core: str, folder: Path) -> Column:
    text = "".join(f'#include "{path}"\n' for path in headers_of_routines())
    (folder / "code.c").write_text(text)
    text += inlined_forms(output_of("gcc -E -P code.c", folder))
    # In a model, no limit on the growth of the whole file keeps helpers from being inlined.
    flags = "-w -fkeep-inline-functions -fkeep-static-functions -fno-ipa-icf --param large-unit-insns=10000000"
    symbols = compile_c(core, folder, text, flags)
    return {name.replace("inlined_", "inlined:"): row for name, row in symbols.items() if "sprat_" in name}


def measure_libraries(core: str, folder: Path) -> Column:
    """Routines share sections. Those that the same routines need make one row, which is named after its file."""
    own = read_column("routines", core) | read_column("pieces", core)
    users: dict[tuple[str, str], set[str]] = defaultdict(set)
    sizes: dict[tuple[str, str], int] = {}
    column: Column = {}
    for name in sorted({"memcpy", "memset"}.union(*(row.calls for row in own.values())) - own.keys()):
        column[name] = Row()
        for section, size in link(core, folder, f"-Wl,--gc-sections,--require-defined={name}").items():
            sizes[section] = max(sizes.get(section, 0), (size + 3) // 4 * 4)
            users[section].add(name)
    names: dict[frozenset[str], str] = {}
    for section in sorted(section for section in sizes if sizes[section] > 0):
        group = frozenset(users[section])
        if group not in names:
            names[group] = re.split(r"[-(]", section[0])[-1].rstrip(")")
            while names[group] in column:
                names[group] += "+"
            column[names[group]] = Row()
        column[names[group]].size += sizes[section]
        for name in group:
            column[name].calls.add(names[group])
    return column


@dataclass
class Sample:
    """Some code: how many of each piece it holds, and what is left of its size and calls beside the known routines."""

    tally: dict[str, int]
    row: Row


# With `--optimize flash`, these functions are pieces of their own.
SHARED_LOOPS = {
    "sprat_conv_rows": "shared_conv",
    "sprat_gather_inside": "shared_conv",
    "sprat_gather_clipped": "shared_conv",
    "sprat_pointwise_rows": "shared_pointwise",
    "sprat_depthwise_rows": "shared_taps",
}


def compile_model(core: str, folder: Path, text: str) -> Column:
    """Remembered in build/, so that trying other features takes no compiling."""
    kept = ROOT / "build/code_sizes" / hashlib.sha256((core + text).encode()).hexdigest()
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        symbols = compile_c(core, folder, text, "-Wall -Wextra")
        kept.write_text(json.dumps({name: [row.size, sorted(row.calls)] for name, row in symbols.items()}))
    return {name: Row(size, set(calls)) for name, (size, calls) in json.loads(kept.read_text()).items()}


def samples_of(core: str, folder: Path, source: str, known: Column) -> list[Sample]:
    text, _, notes = source.partition("/* Sizes\n")
    samples: dict[str, Sample] = defaultdict(lambda: Sample(defaultdict(int), Row()))
    for function, *counts in map(str.split, notes.splitlines()[:-2]):
        for name, count in (word.split("=") for word in counts):
            samples[function].tally[name] += int(count)
    for symbol, row in compile_model(core, folder, text).items():
        function = symbol.partition(".")[0]
        function = SHARED_LOOPS.get(function, function)
        if function.startswith("add_"):
            function = re.findall(r" int (layer_\d+)\(", text.partition(f" {function}(")[2])[0]
        if function not in known and not function.startswith(("data_", "record_")):
            total = samples[function if function in samples else "rest"].row
            total.size += row.size
            total.calls |= {
                call for call in row.calls if not re.match(r"(layer|kernel|add)_\d|model_|sprat_(?!thumb1)", call)
            }
    for sample in samples.values():
        sample.row.size -= sample.tally.pop("bytes", 0)
        for name in known.keys() & sample.tally:
            sample.row.size -= known[name].size * sample.tally.pop(name)
            sample.row.calls -= known[name].calls
    return list(samples.values())


def fit(samples: list[Sample]) -> Column:
    """Sizes by least squares. Each call goes to the pieces that best tell which code makes it."""
    names = sorted(set().union(*(sample.tally for sample in samples)))
    counts = np.array([[sample.tally.get(name, 0) for name in names] for sample in samples], float)
    sizes = np.array([sample.row.size for sample in samples])
    weights = (np.abs(sizes) / 300 + 0.3) ** -0.5
    damping = 0.2 * np.eye(len(names))
    fitted = np.linalg.lstsq(np.vstack([counts * weights[:, None], damping]), np.pad(sizes * weights, (0, len(names))))[
        0
    ]
    column = {name: Row(float(size)) for name, size in zip(names, fitted, strict=True)}
    holds = counts > 0
    for call in sorted(set().union(*(sample.row.calls for sample in samples)) - {"memcpy", "memset"}):
        makes = np.array([call in sample.row.calls for sample in samples])
        left = makes.copy()
        while (gains := holds[left].sum(0) - holds[~makes].sum(0) / 2).max() > 0:
            column[names[gains.argmax()]].calls.add(call)
            left &= ~holds[:, gains.argmax()]
    return column


def measure_pieces(core: str, folder: Path) -> Column:
    sys.path.insert(0, str(ROOT / "tests"))
    from helpers.sized_networks import networks_to_measure

    known, samples = read_column("routines", core), []
    for model, options in networks_to_measure(folder):
        command = [SPRAT, "convert", model, "-o", folder / "model.c", "--target", core, *options]
        done = subprocess.run(command, env=os.environ | {"SPRAT_SIZE_NOTES": "1"}, capture_output=True)
        if done.returncode != 0:
            sys.exit(done.stderr.decode())
        samples += samples_of(core, folder, (folder / "model.c").read_text(), known)
    return fit(samples)


def completed(columns: list[Column]) -> list[Column]:
    """A piece that no model had on some core gets its largest size on the others."""
    largest = {name: Row(max(c[name].size for c in columns if name in c)) for name in set().union(*columns)}
    return [largest | column for column in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["routines", "pieces"])
    table = parser.parse_args().table
    measure = measure_routines if table == "routines" else measure_pieces
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(core, Path(folder)) for core in CORES]
        write_table(table, completed(columns) if table == "pieces" else columns)
        write_table("libraries", [measure_libraries(core, Path(folder)) for core in CORES])


if __name__ == "__main__":
    main()
