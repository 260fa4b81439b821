"""Frozen models with covariates, blocks and selected features."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from support import cohort

import widebench as wb
from widebench.models.catalogue import named
from widebench.models.refitting import refit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNA, TAXA = [f"rna:{n}" for n in range(8)], [f"taxa:{n}" for n in range(12)]
BLOCKS = {"blocks": ["rna=rna:*", "taxa=taxa:*"], "transform": "taxa=clr"}
COVARIATES = {"covariates": ["age", "stage"]}
MODELS = ["lasso", "linear", "covariates-only", "svm@top3", "ridge-cv@rna", "ridge-cv@taxa@top2", "knn@top4"]


def patients(rows, seed):
    table, rng = cohort(rows, 8, seed=seed), np.random.default_rng(seed)
    table = table.rename(columns=lambda name: name.replace("gene", "rna:"))
    is_case = (table["y"] == "case").to_numpy()
    table[RNA] += 8
    table[TAXA] = rng.poisson(np.exp(rng.normal(1, 1, (rows, 12)) + np.outer(is_case, np.arange(12) < 2)))
    table["age"] = (rng.normal(60, 8, rows) + 5 * is_case).round()
    table["stage"] = np.array(["I", "II", "III"])[np.minimum(2, rng.poisson(0.8 + 0.5 * is_case))]
    table.loc[::11, "age"], table.loc[1::13, "stage"], table.loc[2::15, TAXA] = np.nan, np.nan, np.nan
    return table.assign(sample_id=f"{seed}-" + table["sample_id"])


TRAIN, NEW = patients(60, 0), patients(30, 1)


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    data = wb.load(TRAIN, "y", **BLOCKS, **COVARIATES)
    run = wb.benchmark(data, MODELS, folds=2, repeats=1, jobs=1, out=folder / "run", progress=False)
    for name in MODELS:
        wb.freeze(run, folder / name, model=name, keep_rows=True, progress=False)
    return run, data, folder


def opened(frozen, name):
    return wb.open_model(frozen[2] / name)


@pytest.mark.parametrize("name", MODELS)
def test_each_reopens_and_equals_a_direct_fit_from_what_it_asks_for(frozen, name):
    (run, data, _), model = frozen, opened(frozen, name)
    direct = refit(named([name])[0], data, np.arange(60), "full", run.settings.seed)
    new = wb.load(NEW, "y", **BLOCKS, **COVARIATES)
    X = np.hstack([new.covariate_matrix, new.X[:, direct.inputs.columns]])
    found = model.predict(NEW[["sample_id", *model.covariates, *model.features]], most_absent=1)
    assert_allclose(found.filter(like="probability"), direct.estimator.predict_proba(X), atol=1e-6)
    assert not [text for text in found.attrs["warnings"] if "Absent" in text or "scale" in text]
    assert model.formula or name in ("svm@top3", "knn@top4")
    assert not [text for text in model.validate(NEW).warnings if "trained on" in text]


def test_the_printed_formula_gives_the_predictions_against_a_reference_level(frozen):
    model = opened(frozen, "ridge-cv@rna")
    weights, commonest = model.weights.set_index("feature"), TRAIN["stage"].mode().item()
    assert weights.loc[f"stage={commonest}", ["term", "weight"]].tolist() == ["reference level", 0]
    assert weights.loc["age", "if_missing"] == TRAIN["age"].median()
    levels = pd.get_dummies(NEW["stage"].fillna(commonest), prefix="stage", prefix_sep="=")
    terms = pd.concat([NEW.fillna({"age": TRAIN["age"].median()}), levels], axis=1).assign(**{"(intercept)": 1})
    odds = np.exp(terms[weights.index].astype(float) @ weights["weight"])
    assert_allclose(odds / (1 + odds), model.predict(NEW)["probability_case"], atol=1e-5)
    assert "* [stage=III]" in model.formula


def test_covariates_that_differ_are_named(frozen):
    model = opened(frozen, "covariates-only")
    unseen, gap = model.predict(NEW.assign(stage="IV"), insist=True), model.predict(NEW.assign(stage=np.nan))
    pd.testing.assert_frame_equal(unseen.iloc[:, :-2], gap.iloc[:, :-2])
    assert (set(unseen["note"]), set(gap["note"])) == ({"Unlike the training data: stage has other levels."}, {""})
    one = model.predict(
        NEW.assign(stage=NEW["stage"].mask(NEW.index == 3, "IV"), age=NEW["age"].mask(NEW.index == 4, 9999))
    )
    assert "'IV', which the model does not know" in " ".join(one.attrs["warnings"])
    assert np.flatnonzero(one["prediction"].isna()).tolist() == [4]
    assert model.predict(NEW.assign(age=NEW["age"] + 45))["prediction"].notna().all()  # older, and in years
    for new, message in [
        (NEW.assign(stage="IV"), "Spell its levels"),
        (NEW.assign(age=NEW["age"] * 12), "'age' seems to be on another scale"),
        (NEW.drop(columns="age"), "lacks the covariate 'age'"),
        (np.ones((2, 20)), "no covariates"),
    ]:
        with pytest.raises(wb.UserError, match=message):
            model.predict(new)
    NEW[["sample_id", "age", "stage"]].to_csv("clinical.csv", index=False)
    expected = model.predict(NEW)
    for same in ("clinical.csv", wb.load(NEW, "y", **COVARIATES)):
        pd.testing.assert_frame_equal(model.predict(same), expected)


def test_a_panel_asks_for_its_own_features_unless_its_transform_needs_the_rest(frozen):
    assert len(opened(frozen, "svm@top3").features) == 3
    model = opened(frozen, "ridge-cv@taxa@top2")
    assert model.features == TAXA
    assert "It uses 2 of those features, but clr is computed from all" in str(model)
    assert model.card.samples == 56  # those with the block
    panel = [name for name in model.weights["feature"] if name in TAXA]
    with pytest.raises(wb.UserError, match="that clr is computed from, 10 are absent"):
        model.predict(NEW[["age", "stage", *panel]])
    assert "No prediction for 2 of 30" in " ".join(model.predict(NEW).attrs["warnings"])


def test_each_block_is_judged_by_itself(frozen, cli):
    model = opened(frozen, "linear")
    expected = model.predict(NEW)
    assert "block 'taxa' of the new samples, 2 of 30 samples" in " ".join(expected.attrs["warnings"])
    zeroed = NEW.assign(**{"taxa:5": NEW["taxa:5"] * 0})  # the gaps stay
    pd.testing.assert_frame_equal(model.predict(NEW.drop(columns="taxa:5")), model.predict(zeroed))
    assert "training median" in " ".join(model.predict(NEW.drop(columns="rna:5")).attrs["warnings"])
    with pytest.raises(wb.UserError, match="block 'rna' of the new samples seem to be on another scale"):
        model.predict(NEW.assign(**np.exp2(NEW[RNA])))

    NEW.drop(columns=TAXA).to_csv("new.csv", index=False)
    NEW[["sample_id", *TAXA]].dropna().rename(columns=lambda name: name.replace("taxa:", "")).to_csv(
        "t.csv", index=False
    )
    assert "--blocks taxa=FILE" in cli("predict", frozen[2] / "linear", "new.csv").err
    printed = cli("predict", frozen[2] / "linear", "new.csv", "--blocks", "taxa=t.csv", "--format", "json").out
    assert_allclose(pd.DataFrame(json.loads(printed)["predictions"])["probability_case"], expected["probability_case"])
    without, empty = model.predict("new.csv", most_absent=1), model.predict(NEW.assign(**dict.fromkeys(TAXA, np.nan)))
    assert_allclose(without["probability_case"], empty["probability_case"], atol=1e-6)


def test_a_model_from_python_stands_for_its_chosen_variant():
    table = cohort(40, 150)
    data, mine = wb.load(table, "y"), wb.Model("mine", LogisticRegression())
    run = wb.benchmark(data, [mine], select=[3], folds=2, repeats=1, jobs=1, out="run", progress=False)
    model = wb.freeze(run.folder, "model.wb", model=mine, data=data, keep_rows=True, progress=False)
    assert (model.card.model, model.features) == ("mine@top3", ["gene0", "gene1", "gene2"])
    direct = LogisticRegression().fit(data.X[:, :3], data.y).predict_proba(data.X[:, :3])
    assert_allclose(model.predict(table[model.features]).filter(like="probability"), direct, atol=1e-6)
