"""The manual matches the program."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers.program import ROOT, SPRAT, sprat

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
COMMANDS = re.findall(r"^  (\w+) ", sprat("--help").split("Commands:")[1].split("Example:")[0], re.MULTILINE)


def flags_of(command):
    return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", sprat(command, "--help"), re.MULTILINE))


def test_the_operators_page_is_current():
    wanted = subprocess.check_output([sys.executable, ROOT / "scripts/write_operators_page.py", SPRAT], text=True)
    assert (ROOT / "docs/operators.md").read_text() == wanted, "run scripts/write_operators_page.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_use_real_flags(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for command, rest in re.findall(r"(?:^ *|`)sprat ([a-z]+) ([^`\n#]*)", text, re.MULTILINE):
        assert command in COMMANDS
        assert set(re.findall(r"--[\w-]+", rest)) <= flags_of(command), f"sprat {command} {rest}"


def test_every_page_command_and_flag_is_described():
    readme, manual = (ROOT / "README.md").read_text(), "".join(page.read_text() for page in PAGES)
    assert [page.name for page in PAGES if page.parent.name == "docs" and f"docs/{page.name}" not in readme] == []
    for command in COMMANDS:
        assert f"sprat {command} " in (ROOT / "docs/commands.md").read_text()
        assert {flag for flag in flags_of(command) if flag not in manual} <= {"--output"}


def run_guide(guide, example, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / example, tmp_path / "example")
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    environment = os.environ | {"PATH": f"{SPRAT.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-exc", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert script and done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("guide", (ROOT / "docs/guides.md").read_text().split("\n## ")[1:], ids=lambda text: text[:20])
def test_the_commands_of_a_guide_work(tmp_path, guide):
    run_guide(guide, "fashion_mnist", tmp_path)


@pytest.mark.parametrize("page", ["sound", "pictures", "detection"])
def test_the_commands_of_a_front_end_work(tmp_path, page):
    run_guide((ROOT / f"docs/{page}.md").read_text(), "front_ends", tmp_path)


def test_the_commands_of_streaming_work(tmp_path):
    run_guide((ROOT / "docs/streaming.md").read_text(), "streaming", tmp_path)
