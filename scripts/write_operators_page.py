"""Prints docs/operators.md: python3 scripts/write_operators_page.py build/bin/sprat > docs/operators.md"""

import json
import subprocess
import sys
import textwrap
from itertools import groupby
from typing import Any

Operator = dict[str, Any]

PAGE = """\
# Operators

`scripts/write_operators_page.py` makes this page from `sprat list operators`.

## Sprat's own

Readers translate into these. Traces, summaries and recipes use their names. Those marked * have no integer form, and
stay in float when a model is quantized.

| Operators | Job |
|---|---|
{own}

## Read from PyTorch

{pt2_count} operators, each with its overloads and its in-place and copying forms. [pytorch.md](pytorch.md) has the limits.

{pt2}

## Read from ONNX

{onnx_count} operators. [onnx.md](onnx.md) has the limits.

{onnx}

## Read from TFLite and Circle

See [targets.md](targets.md).
"""


def family_row(members: list[Operator]) -> str:
    names = ", ".join(f"`{member['name']}`" + ("" if member["quantizes"] else "\\*") for member in members)
    return f"| {names} | {members[0]['summary']} |"


def paragraph(operators: list[Operator]) -> str:
    return textwrap.fill(", ".join(f"`{operator['name'].removeprefix('aten.')}`" for operator in operators), 120)


def page(program: str) -> str:
    listed: list[Operator] = json.loads(subprocess.check_output([program, "list", "operators", "--json"]))
    own, pt2, onnx = ([one for one in listed if one["format"] == name] for name in ("sprat", "pt2", "onnx"))
    rows = [family_row(list(members)) for _, members in groupby(own, lambda operator: operator["family"])]
    return PAGE.format(
        own="\n".join(rows), pt2=paragraph(pt2), pt2_count=len(pt2), onnx=paragraph(onnx), onnx_count=len(onnx)
    )


if __name__ == "__main__":
    print(page(sys.argv[1]), end="")
