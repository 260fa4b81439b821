import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale
from support import cohort

import widebench as wb
from widebench.errors import UserError
from widebench.models.refitting import Learner
from widebench.models.stability import nogueira, stability
from widebench.workflows.signatures import making

QUIET = {"repeats": 1, "progress": False}
NONE = np.empty((200, 0))
PLANTED = {"gene0", "gene1", "gene2"}


@pytest.fixture(scope="module")
def panels(tmp_path_factory):
    """A run with --select on a table that is then removed. `twin` repeats gene0 with a little noise."""
    folder, table = tmp_path_factory.mktemp("panels"), cohort(80, 200)
    table["twin"] = table["gene0"] + np.random.default_rng(1).normal(0, 0.2, 80)
    table.to_csv(folder / "table.csv", index=False)
    data = wb.load(folder / "table.csv", "y")
    run = wb.benchmark(data, "ridge-cv", select=[1, 4, 30], metric="auroc", out=folder / "run", **QUIET)
    (folder / "table.csv").unlink()
    return run.folder


def test_planted_features_are_stable():
    X, y = np.random.default_rng(0).normal(size=(200, 5_000)).astype(np.float32), np.arange(200) % 2
    X[:, :10] += y[:, None]
    stable = stability("classification", NONE, X, y, None, 10, 0).stable
    assert stable[:10].sum() >= 8
    assert stable[10:].sum() <= 1


@pytest.mark.parametrize("kind", ["plain", "mostly constant", "patients"])
def test_noise_is_hardly_ever_stable(kind):
    counts, y = [], np.arange(200) // 5 % 2
    for seed in range(5):
        X, groups = np.random.default_rng(seed).normal(size=(200, 300)), None
        if kind == "mostly constant":
            X[3:, 20:] = 0
        if kind == "patients":
            X, groups = X[:40].repeat(5, 0), np.arange(200) // 5
        counts.append(stability("classification", NONE, X, y, groups, 10, seed).stable.sum())
    assert np.mean(counts) <= 1


def test_the_stability_of_lists_is_kunchevas_index_where_they_have_one_size():
    rng = np.random.default_rng(0)
    lists = np.array([np.argsort(rng.normal(size=30) + np.arange(30) / 9).argsort() < 6 for _ in range(12)], int)
    overlaps = (lists @ lists.T)[np.triu_indices(12, 1)]
    assert nogueira(lists.mean(0), 12) == pytest.approx(np.mean((overlaps - 36 / 30) / (6 - 36 / 30)))


def test_select_stores_a_signature_that_needs_no_data(panels):
    table = wb.signature(panels)
    assert table.attrs["model"] == wb.analyze(panels).estimate["model"].item()
    assert table.attrs["stability"] > 0.3
    assert set(table["feature"][:4]) == {*PLANTED, "twin"}
    assert table["stable"][:4].all()
    assert set(table["direction"][:3]) == {"control"}
    assert (table["weight"][:3] < 0).all()  # the positive class is "case"
    assert table.set_index("feature")["correlates"]["gene0"].startswith("twin (0.9")
    assert len(wb.signature(panels, top=2)) == 2
    with pytest.raises(UserError, match="--data"):
        wb.signature(panels, model="ridge-cv")


def test_the_sizes_are_scored_on_held_out_rows(panels):
    (found,) = wb.analyze(panels).signatures
    sizes = found.sizes.set_index("model")
    assert sizes["size"].tolist() == [1, 4, 30, 201]
    means = wb.open_run(panels).scores().groupby("model")["auroc"].mean()
    np.testing.assert_allclose(sizes["score"], means[sizes.index])
    assert sizes["size"][sizes["smallest_tied"]].tolist() == [sizes["size"][sizes["tied"]].min()]


def test_it_survives_merging_and_export(panels):
    expected = wb.signature(panels)
    merged = wb.merge([panels], "merged")
    for copy in (merged, wb.export(merged, "release"), wb.export(merged, "bare", samples=False)):
        pd.testing.assert_frame_equal(wb.signature(copy), expected)
    assert len(wb.analyze("bare").signatures[0].sizes) == 4
    assert wb.verify("release")


def test_a_damaged_one_is_refused_and_the_fits_are_saved(panels):
    copy = wb.merge([panels], "copy")
    with closing(sqlite3.connect("copy/run.sqlite")) as db, db:
        db.execute("UPDATE signatures SET content = replace(content, 'gene1', 'gene7')")
    with pytest.raises(UserError, match="signature is garbled"):
        wb.signature("copy")
    saved = wb.merge(copy.folder, "saved", salvage=True)
    assert (saved.signatures(), len(saved.fit_statuses())) == ([], 25)


def test_the_command_prints_each_format(panels, cli):
    def printed(*arguments):
        return cli("signature", panels, *arguments).out

    assert "smallest panel" in printed()
    assert printed("--format", "csv", "--top", "3").count("\n") == 4
    content = json.loads(printed("--format", "json"))
    assert content["features"][0].keys() >= {"dataset", "feature", "weight", "selected_share", "stable"}
    assert (content["model"], content["stability"]) == tuple(wb.signature(panels).attrs.values())


@pytest.mark.parametrize(("classes", "estimator"), [(2, LogisticRegression(tol=1e-9)), (0, LinearRegression())])
def test_weights_are_for_one_standard_deviation(classes, estimator):
    table = cohort(60, 5, classes)
    table["gene0"] *= 50
    data = wb.load(table, "y", positive="control" if classes else None)
    run = wb.benchmark(
        data, wb.Model("mine", **{"classifier" if classes else "regressor": estimator}, preprocess="standard"), **QUIET
    )
    assert b"gene0" not in Path(run.folder, "run.sqlite").read_bytes()
    weights = wb.signature(run, progress=False).set_index("feature")["weight"][data.feature_names]
    np.testing.assert_allclose(weights, estimator.fit(scale(data.X.astype(float)), data.y).coef_.ravel(), atol=2e-3)
    assert len(wb.signature(run.folder)) == 5  # which now needs neither the data nor the model


def test_a_model_without_weights_gets_permutation_importance():
    table = cohort(80, 60, classes=3)
    table["gene1"] *= -1
    run = wb.benchmark(wb.load(table, "y"), "knn@top6", **QUIET)
    features = wb.signature(run, progress=False)
    assert set(features["feature"][features["weight"].abs().nlargest(3).index]) == PLANTED
    assert not wb.analyze(run).signatures[0].weighted
    assert set(features["direction"][:3]) <= {"other", "not other", "case", "not case"}


def test_refitting_a_model_removes_its_signature():
    data = wb.load(cohort(), "y")
    wb.signature(wb.benchmark(data, "linear@top3", out="run", **QUIET), progress=False)
    assert len(wb.open_run("run").signatures()) == 1
    assert wb.benchmark(data, "linear@top3", out="run", refit="linear", **QUIET).signatures() == []


@pytest.mark.parametrize(("options", "fact"), [({"top": 0}, "--top"), ({"model": "constant"}, "ranked model")])
def test_mistakes_are_named(panels, options, fact):
    with pytest.raises(UserError, match=fact):
        wb.signature(panels, **options)


@pytest.mark.parametrize("model", ["linear@top2", "xgboost@top2"])
def test_survival_gets_hazard_ratios_beside_the_covariates(model):
    rng = np.random.default_rng(0)
    X, age = rng.normal(size=(400, 12)), rng.normal(size=400)
    X[:, 2] += 2 * age
    time, end = rng.exponential(np.exp(-(age + np.log(2) * (X[:, 0] - X[:, 1])))), rng.exponential(3, 400)
    data = wb.Dataset(5 * X, np.minimum(time, end), event=time < end, covariates=pd.DataFrame({"age": age}))
    run = wb.benchmark(data, model, folds=2, **QUIET)
    table = wb.signature(run, progress=False).set_index("feature")
    assert table["direction"][table["in_model"]].to_dict() == {"x0": "higher risk", "x1": "lower risk"}
    assert wb.analyze(run).added_value["adds"].item()
    if model == "linear@top2":
        np.testing.assert_allclose(table["hazard_ratio"][["x0", "x1"]], [2, 0.5], rtol=0.15)
    else:
        assert "hazard_ratio" not in table
        assert table["weight"]["x0"] > 0 > table["weight"]["x1"]


def test_a_feature_points_the_way_it_goes_with_the_outcome_though_its_weight_offsets_another():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    noise = rng.normal(size=300)
    X = np.column_stack([2 * y + noise + 0.3 * rng.normal(size=300), 0.7 * y + noise, rng.normal(size=(300, 8))])
    run = wb.benchmark(wb.Dataset(X, np.array(["control", "case"])[y]), "wide-ridge", repeats=1, progress=False)
    table = wb.signature(run).set_index("feature")
    assert table.loc["x0", "weight"] > 0 > table.loc["x1", "weight"]
    assert table.loc[["x0", "x1"], "direction"].tolist() == ["case", "case"]


@pytest.mark.parametrize("model", ["wide-boosting", "wide-forest@top5"])
def test_trees_are_fitted_on_all_rows_only_to_choose_features(model, monkeypatch):
    data, fits, fit = wb.load(cohort(60, 30), "y"), [], Learner.fit
    runs = [wb.benchmark(data, model, folds=2, out=name, **QUIET) for name in ("one", "other")]
    monkeypatch.setattr(Learner, "fit", lambda self, X: (fits.append(len(X)), fit(self, X)))
    found = wb.signature(runs[0], model=model, top=None, progress=False)
    assert fits == [60] * ("@" in model) + [30, 30]
    monkeypatch.setattr(making, "_may_choose_or_weigh", lambda _: True)
    pd.testing.assert_frame_equal(found, wb.signature(runs[1], model=model, top=None, progress=False))


def test_a_sketch_of_a_long_table_misses_no_correlate(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (600, 3_000)).astype(np.float32)
    X[:, 1_000:1_400] = X[:, :400] * rng.choice([-1, 1], 400) + 0.7 * X[:, 1_000:1_400]  # just about close enough
    X[::50, ::3], X[:, 7] = np.nan, 1
    given = making._as_unit_vectors(X), np.arange(600), np.arange(3_000).astype(str)
    found = making._correlates(*given)
    monkeypatch.setattr(making, "_DIRECTIONS", 1_000)  # too many to be of use
    assert found == making._correlates(*given)
    assert 100 < sum(map(bool, found)) < 400
