"""The page of `check --report`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from support import cohort

import widebench as wb
from widebench.analysis.cohort.overview import Overview
from widebench.report.figures.samples import MOST_DOTS, dots
from widebench.report.page.files import picture


def figures_in(path):
    """Return each figure's specification by its title."""
    page = Path(path).read_text("utf-8")
    found = re.findall(r'<figure[^>]*><h3>(.*?)</h3>.*?<script type="application/json">(.*?)</script>', page, re.S)
    return {title: json.loads(spec) for title, spec in found}


def drawn(spec):
    return pd.DataFrame(spec["data"]["values"]).set_index("sample")


def test_the_components_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(50, 4)) * [9, 6, 4, 2]) @ rng.normal(size=(4, 300)) / 9 + rng.normal(size=(50, 300)) / 9
    ours, theirs = Overview(wb.Dataset(X, np.arange(50) % 2)).components, PCA(4).fit(X)
    np.testing.assert_allclose(ours.shares, theirs.explained_variance_ratio_, rtol=1e-3)
    np.testing.assert_allclose(np.abs(np.corrcoef(ours.scores, theirs.transform(X).T).diagonal(4)), 1, rtol=1e-4)


def test_with_a_question_open_each_finding_has_its_picture(cli):
    table = cohort(60, 30, groups=30)
    is_case = table["y"] == "case"
    table = table.assign(plate=np.where(is_case & (table.index < 50), "<A>", "B"), flag=is_case * 7.0)
    table["y_score"] = is_case + np.linspace(0, 0.3, 60)
    table.loc[5, "gene3":"gene25"] = np.nan
    table.to_csv("a.csv", index=False)
    outcome = cli("check", "a.csv", "--target", "y", "--batch", "plate", "--quick", "--report", "look.html")
    page, figures = Path("look.html").read_text("utf-8"), figures_in("look.html")
    assert (outcome.code, "A run would stop" in page, "no part of a run" in page) == (0, True, True)
    assert "<A>" not in page.partition("<footer>")[0]
    by_id = table.set_index("sample_id")
    assert drawn(figures["By plate: components 1 and 2"])["colour"].to_dict() == by_id["plate"].to_dict()
    assert drawn(figures["flag, by outcome"])["across"].to_dict() == by_id["flag"].to_dict()  # though set aside
    assert drawn(figures["y_score, by outcome"])["up"].to_dict() == by_id["y"].to_dict()
    assert drawn(figures["Missing in each sample"])["across"].idxmax() == "s5"
    assert drawn(figures["Samples that are kept together"])["group"].nunique() == 30
    assert sum(row["samples"] for row in figures["The outcome in each plate"]["data"]["values"]) == 60


@pytest.mark.parametrize("task", ["regression", "survival"])
def test_the_other_tasks_are_drawn(task):
    rng, site = np.random.default_rng(1), np.arange(60) % 3
    X = np.where(rng.random((60, 20)) < 0.1, np.nan, rng.normal(size=(60, 20)))
    event = {"event": np.arange(60) % 4 > 0} if task == "survival" else {}
    wb.check(wb.Dataset(X, site + rng.random(60), cohorts=site, **event), quick=True, report="look.html")
    figures = figures_in("look.html")
    for title in ("By outcome: components 1 and 2", "The outcome in each cohort", "Missing in each sample"):
        assert len(re.findall(rb'<path [^>]*transform="translate', picture(figures[title], "svg"))) >= 60


@pytest.mark.parametrize("X", [np.ones((20, 5)), np.arange(20.0)[:, None], np.full((20, 3), np.nan)])
def test_a_table_without_two_components_says_so(X):
    wb.check(wb.Dataset(X, np.arange(20) % 2), quick=True, report="look.html")
    assert "Too few features vary" in Path("look.html").read_text("utf-8")


def test_of_many_samples_the_farthest_are_drawn():
    across, up = (pd.Series(row) for row in np.random.default_rng(2).normal(size=(2, 20_000)))
    shown = drawn(dots(np.arange(20_000), across, up)).index
    assert len(shown) == MOST_DOTS
    assert {across.idxmin(), across.idxmax(), up.idxmin(), up.idxmax()} <= set(shown)


def test_the_page_is_kept_out_of_a_run():
    Path("run").mkdir()
    Path("run/run.sqlite").touch()
    data = wb.load(cohort(), "y")
    with pytest.raises(wb.UserError, match="shows single samples"):
        wb.check(data, report="run/figures/look.html")
    with pytest.raises(wb.UserError, match="does not end in .html"):
        wb.check(data, report="look.csv")


def test_a_batch_of_one_value_is_not_drawn_and_numbered_ones_have_no_decimals():
    table = cohort(60, 30).assign(scanner="S1", plate=258495800003.0 + np.arange(60) // 30)
    (plates,) = Overview(wb.load(table, "y")).batches
    assert set(plates) == {"258495800003", "258495800004"}
