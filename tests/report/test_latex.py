"""The tables for a paper, through pdflatex."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import cohort

import widebench as wb
from widebench.report.tables import escaped, frame_table, to_latex

pytestmark = pytest.mark.usefixtures("opening_settings_only")
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
HOSTILE = [r"[x] \undefined{a} ~#$^", "*a_b & 50% }", "IFN-\N{GREEK SMALL LETTER GAMMA} ≥ 5 肝"]


def assert_compiles(paths):
    inputs = "\n\n".join(rf"\input{{{path.as_posix()}}}" for path in paths)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, encoding="latin-1", check=False)
    assert done.returncode == 0, done.stdout[-800:]


def test_greek_and_accents_are_kept_and_the_rest_is_spelt_out():
    assert escaped("β Müller 肝") == r"\ensuremath{\beta} Müller (U+809D)"


@needs_latex
def test_every_character_compiles():
    characters = map(chr, [*range(0x500), *range(0x2000, 0x2300), 0xFF05, 0x1F600])
    Path("table.tex").write_text(to_latex(frame_table("t", pd.DataFrame({"a": list(characters)[::-1]}))), "utf-8")
    assert_compiles([Path("table.tex")])


@needs_latex
def test_the_tables_of_a_cohort_and_of_a_benchmark_compile_with_hostile_names():
    table = cohort(90, classes=3).replace({"y": dict(zip(["case", "control", "other"], HOSTILE, strict=True))})
    table = table.rename(columns={f"gene{at}": name for at, name in enumerate(HOSTILE)})
    table = table.assign(site=sorted(HOSTILE * 30), stage=[HOSTILE[row // 2 % 3] for row in range(90)])
    models = [wb.Model(name, LogisticRegression(C=100.0**-at)) for at, name in enumerate(HOSTILE)]
    data = wb.load(table, "y", cohort="site", covariates=["stage"], name="a_b & 50%")
    run = wb.benchmark(data, models, out="one", progress=False)
    wb.signature(run, progress=False)
    wb.write_report(run, figures="f/one", figure_formats=[])
    names = {path.stem for path in Path("f").rglob("*.tex")}
    assert names >= {"differences", "cohorts", "clinical", "classes", "signature", "table-1"}

    several = [wb.load(cohort(seed=seed), "y", name=name) for seed, name in enumerate(HOSTILE)]
    run = wb.benchmark(several, models, folds=2, repeats=1, out="several", progress=False)
    wb.write_report(run, figures="f/several", figure_formats=[])
    assert Path("f/several/leaderboard.tex").is_file()
    assert_compiles(Path("f").rglob("*.tex"))
