"""The programs in a released manual still run. What they print may differ.

git worktree add ../released TAG
WIDEBENCH_RELEASED=../released pytest -m manual tests/compatibility/test_released_manual.py
"""

import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from docs.test_manual import REAL_COHORTS, blocks, command_lines, prepared, run_line  # noqa: F401
from support import shared

from widebench.workflows.run.study import make_study

RELEASED = Path(os.environ.get("WIDEBENCH_RELEASED", "no checkout")).resolve()
PAGES = [page for page in sorted([*RELEASED.glob("README.md"), *RELEASED.glob("docs/*.md")]) if blocks(page)]


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_examples_run(page, prepared, cli):  # noqa: F811
    shutil.copytree(prepared / "files", ".", dirs_exist_ok=True)
    shutil.copytree(RELEASED / "examples", ".", dirs_exist_ok=True)
    for name in set(re.findall(REAL_COHORTS, page.read_text("utf-8"))):
        shutil.copy(shared(f"cohorts/{name}"), name)
    names = {}
    for language, block in blocks(page):
        if language == "sh":
            for words in command_lines(block):
                run_line(words, cli, prepared / "made", briefly=True)
        elif language == "python":
            exec(block, names)
        elif language == "toml" and "source" in (table := tomllib.loads(block)):
            Path("entry.toml").write_text(block)
            assert cli("datasets", "fetch", table["id"], "--registry", "entry.toml").code == 0
        elif language == "toml" and "project" not in table:
            make_study(table)
