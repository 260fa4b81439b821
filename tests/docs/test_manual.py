"""The manual's examples run and print what it shows, its links lead somewhere, and it names every flag.

A block marked `text` is output of the commands or the Python in the block before it.
"""

import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import pytest
from compatibility.surface import commands
from docs.files import ROOT, write_files
from docs.printed import not_printed
from support import shared

import widebench as wb
from widebench.workflows.run.study import make_study

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a data host, a cluster, large downloads or hours. Their flags are parsed, and no more.
CANNOT_RUN = r"tabbench-bio --v|geo:|--grid paper|--models paper|--fetch|--scheduler|embed|starter|khan|demo$"
CANNOT_RUN += "|--baseline open"
REAL_COHORTS = (
    r"\b(?:crc_wirbel|leukemia_golub|breast_nki|ovarian_3studies|breast_tcga_multiomics|t2d_2studies|dlbcl_lenz)"
    r"\.parquet"
)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def command_lines(block):
    lines = block.replace("\\\n", "").replace("$SLURM_ARRAY_TASK_ID", "1").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("widebench ")]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files, and apart from them the runs that an example may take as given."""
    folder = tmp_path_factory.mktemp("manual")
    write_files(folder / "files")
    with chdir(shutil.copytree(folder / "files", folder / "made")):
        data = wb.load("cohort.csv", "response", "patient")
        options = {"features": [50, "full"], "samples": [60], "repeats": 1, "progress": False}
        for name, models in {"cpu": ["linear", "knn"], "gpu": ["ridge-cv"]}.items():
            wb.benchmark(data, models, out=f"runs/{name}", **options)
        for name in ("cohort", "study"):
            shutil.copytree("runs/cpu", f"runs/{name}")
        wb.export("runs/cpu", "study-v1")
        wb.benchmark(data.changed(name="made-up-cohort"), ["ridge-cv"], out="runs/theirs", **options)
    return folder


def parse(words):
    known = dict(commands())
    depth = 2 if words[0] == "datasets" else 1
    known[" ".join(["widebench", *words[:depth]])].make_context("widebench", words[depth:])


def run_line(words, cli, made, briefly):
    if re.search(CANNOT_RUN, " ".join(words)):
        parse(words)
        return ""
    for before, word in pairwise(words):
        if before != "--out" and (made / word).is_dir() and not Path(word).exists():
            shutil.copytree(made / word, word)
    words = [str(path) for word in words for path in (Path().glob(word) if word.endswith("/*") else [word])]
    if briefly and words[0] == "run" and "--baseline" not in words:
        words += ["--repeats", "1"]
    outcome = cli(*words)
    assert outcome.code == 0, f"widebench {shlex.join(words)}\n{outcome.err}"
    return outcome.err + outcome.out


@pytest.mark.manual
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, prepared, cli, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    shutil.copytree(prepared / "files", ".", dirs_exist_ok=True)
    for name in set(re.findall(REAL_COHORTS, page.read_text("utf-8"))):
        shutil.copy(shared(f"cohorts/{name}"), name)
    if "soynam_yield.parquet" in page.read_text("utf-8"):
        shutil.copy(shared("tables/soynam_yield.parquet"), ".")
    names, output, faults = {}, "", []
    for (language, block), (following, _) in pairwise([*blocks(page), ("", "")]):
        if language == "sh":
            lines = command_lines(block)
            output = "".join(run_line(words, cli, prepared / "made", briefly=following != "text") for words in lines)
        elif language == "python":
            exec(block, names)
            output = capsys.readouterr().out
        elif language == "text" and (lacking := not_printed(block, output)):
            faults.append("\n".join(["The page shows:", *lacking, "But this was printed:", output]))
        elif language == "toml" and "project" not in (table := tomllib.loads(block)):
            make_study(table)
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)


@pytest.mark.parametrize(
    ("shown", "holds"),
    [
        ("Use ridge.\n  It has AUROC 0.81 (0.70 to\n0.90), at 0.3 s a fit.", True),
        ("Use ridge. ... AUROC 0.82\n\nfrom 120 samples", True),
        ("AUROC 0.83", False),
        ("AUROC -0.81", False),
        ("Use lasso.", False),
        ("from 12", False),
        ("20 samples", False),
        ("Use ridge. AUROC 0.81", False),
    ],
)
def test_a_page_may_leave_output_out_but_not_change_it(shown, holds):
    output = "Use ridge. It has AUROC 0.81 (0.70 to 0.90), at 12 s a fit.\nThat is from 120 samples."
    assert (not_printed(shown, output) == []) == holds


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_the_manual_every_flag():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text("utf-8")] == []
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    flags = {option.opts[0] for _, command in commands() for option in command.params if option.opts[0][0] == "-"}
    assert (
        sorted(flag for flag in flags if flag not in manual and f"`{flag[2:].replace('-', '_')}`" not in manual) == []
    )
