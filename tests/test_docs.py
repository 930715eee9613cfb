"""Run the examples in the docs: each `python` block, and the `pparse` lines of each `sh` block."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pluggable_parser import sample

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block that follows a line ending in a file name, such as "Save this as `mine.toml`:", is a file.
BLOCK = re.compile(r"(?:`([\w.]+\.\w+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Starting a process costs more than most commands, so only a line with shell syntax gets one.
SHELL_SYNTAX = re.compile(r"[|<>;&$*`~]")
PRELUDE = """
def _invoke_pparse(arguments):
    from click.testing import CliRunner
    from pluggable_parser.cli import pparse

    result = CliRunner().invoke(pparse, arguments, catch_exceptions=False)
    assert result.exit_code == 0, (arguments, result.output)
"""


def convert_to_python(line):
    if SHELL_SYNTAX.search(line):
        return f"__import__('subprocess').run({['bash', '-ec', line]!r}, check=True)"
    return f"_invoke_pparse({shlex.split(line, comments=True)[1:]!r})"


def find_pparse_lines(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [line for line in lines if re.search(r"(^|\| )pparse ", line)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    for name, source in ("train", sample.TRAIN), ("dev", sample.TEST), ("test", sample.TEST):
        shutil.copy(source, tmp_path / f"{name}.conllu")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = [PRELUDE]
    for name, language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name:
            (tmp_path / name).write_text(block, encoding="utf-8")
        elif language == "python":
            script.append(block)
        elif language == "sh":
            script += map(convert_to_python, find_pparse_lines(block))
    (tmp_path / "examples_.py").write_text("\n".join(script), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "examples_.py"],
        cwd=tmp_path,
        # On the sample treebank, starting workers costs more than it saves.
        env=os.environ | {"PATH": path, "LOKY_MAX_CPU_COUNT": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
