"""From a run to a file, and the file's refusals."""

import hashlib
import io
import json
import pickle
import shutil
import sys
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC
from support import cohort, needs, shared
from xgboost import XGBClassifier

import widebench as wb
from widebench.engine.pool import LocalPool
from widebench.frozen.estimators import Packed
from widebench.frozen.file import FORMAT
from widebench.models.pretrained import AUTOGLUON, FOUNDATION
from widebench.protocol.budgets import cap_columns
from widebench.workflows.frozen.recovering import run_model

QUICK = {"folds": 3, "repeats": 1, "out": "run", "progress": False}
TRAIN, NEW = cohort(groups=20), cohort(rows=30, seed=1).assign(sample_id=lambda table: "n" + table["sample_id"])
GENES = list(NEW.filter(like="gene"))


def run_on(table, models, *columns, reading=None, **options):
    table.to_csv("train.csv", index=False)
    data = wb.load("train.csv", "y", *columns, **(reading or {}))
    return data, wb.benchmark(data, models, **QUICK | options)


def values(table):
    return table[GENES].to_numpy(np.float32)


def test_golub_s_split_validates_with_the_run_and_the_data_gone(cli):
    source = shared("cohorts/leukemia_golub.parquet")
    shutil.copy(source, "train.parquet")
    data = wb.load("train.parquet", "target", where=["cohort=train"])
    wb.benchmark(data, ["ridge-cv", "knn"], **QUICK)
    assert cli("freeze", "run", "--model", "ridge-cv", "--out", "model.wb").code == 0
    shutil.rmtree("run")
    Path("train.parquet").unlink()

    test = pd.read_parquet(source).query("cohort == 'test'")
    direct = wb.estimator("ridge-cv", "classification").fit(data.X, data.y)
    expected = direct.predict_proba(test[data.feature_names].to_numpy())
    predicted = wb.open_model("model.wb").predict(test)
    assert_allclose(predicted[["probability_ALL", "probability_AML"]], expected, atol=1e-12)
    result = json.loads(cli("validate", "model.wb", source, "--where", "cohort=test", "--format", "json").out)
    assert (result["samples"], result["warnings"], result["positive"]) == (34, [], "AML")
    assert {row["measure"]: row["value"] for row in result["measures"]}["auroc"] > 0.95


@pytest.mark.parametrize("by", ["group", "cohort"])
def test_it_is_a_direct_fit_on_the_eligible_rows_with_their_groups_and_the_cap(by):
    table = pd.concat([TRAIN, TRAIN.head(2).assign(y="rare", sample_id=["x", "z"])], ignore_index=True)
    table["site"] = np.arange(62) // 2 % 3
    reading = {"cohort": "site"} if by == "cohort" else {"ignore": ["site"]}
    data, run = run_on(table, ["ridge-cv"], "patient", reading=reading, features=[7], seed=3)
    frozen = wb.freeze(run, "model.wb", progress=False)
    columns, groups = cap_columns(np.arange(12), 7, 3), data.cohorts if by == "cohort" else data.groups
    direct = wb.estimator("ridge-cv", "classification", seed=3).fit(data.X[:60, columns], data.y[:60], groups[:60])
    found = wb.open_model("model.wb").predict(NEW[[GENES[column] for column in columns]])
    assert_allclose(found.filter(like="probability"), direct.predict_proba(values(NEW)[:, columns]), atol=1e-9)
    assert (frozen.card.samples, frozen.card.features) == (60, 7)
    assert ("held-out cohort" in str(frozen)) == (by == "cohort")


def test_a_cell_that_is_given_fixes_the_feature_cap():
    _, run = run_on(TRAIN, ["ridge-cv"], features=[1, "full"])
    assert wb.freeze(run, "model.wb", progress=False).card.features == 12
    model = wb.freeze(run, "model.wb", cell="1xfull", progress=False)
    assert (model.card.features, model.card.estimate.cell, model.card.estimate.candidates) == (1, "1xfull", 1)
    assert "The run chose ridge-cv at fullxfull" in str(model)


def test_the_file_keeps_the_estimate_and_the_threshold(cli):
    _, run = run_on(TRAIN, ["linear", "knn"], metric="auroc")
    analysis = wb.analyze(run, specificity=0.95)
    (row,) = analysis.estimate.itertuples()
    outcome = cli("freeze", "run", "--out", "model.wb", "--specificity", 0.95, "--keep-rows")
    model = wb.open_model("model.wb")
    estimate = model.card.estimate
    assert (model.card.model, estimate.corrected, estimate.low) == (row.model, row.corrected, row.low)
    assert f"{row.corrected:.3f}" in outcome.out
    assert "no account of the threshold" in str(model)
    assert model.card.threshold == analysis.operating_points["threshold"].item()
    predicted = model.predict(NEW)
    assert_array_equal(predicted["prediction"] == "case", predicted["probability_case"] >= model.card.threshold)

    outcome = cli("freeze", "run", "--out", "model.wb", "--specificity", 0.999, "--keep-rows")
    assert "999 controls" in " ".join(outcome.err.split())
    assert "specificity of 96.7%" in str(wb.open_model("model.wb"))  # 30 controls give 30/31

    other = ({"linear", "knn"} - {row.model}).pop()
    outcome = cli("freeze", "run", "--out", "model.wb", "--model", other, "--keep-rows")
    assert f"The run chose {row.model}" in outcome.out
    assert ("holds training rows" in outcome.out) == (other == "knn")
    alone = wb.analyze(run, exclude=[row.model]).estimate["corrected"].item()
    assert wb.open_model("model.wb").card.estimate.corrected == alone


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_printed_formula_gives_the_predictions(classes):
    _, run = run_on(cohort(classes=classes), ["pls"])
    model = wb.freeze(run, "model.wb", progress=False)
    new = cohort(rows=9, classes=classes, seed=1)
    sums = [" ".join(line.partition(" = ")[2].split()) for line in model.formula.replace("\n ", " ").splitlines()]
    scores = np.column_stack([new.eval(text) for text in sums if text])
    predicted = model.predict(new)
    if classes == 0:
        assert_allclose(scores[:, 0], predicted["prediction"], rtol=1e-4)
    elif classes == 2:
        assert "log odds of case" in model.formula
        assert_allclose(1 / (1 + np.exp(-scores[:, 0])), predicted["probability_case"], atol=1e-4)
    else:
        shares = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        assert_allclose(shares, predicted.filter(like="probability"), atol=1e-4)


def test_data_and_models_from_python_are_given_again():
    data, mine = wb.Dataset(values(TRAIN), TRAIN["y"] == "case"), wb.Model("margins", LinearSVC())
    wb.benchmark(data, [mine], **QUICK)
    with pytest.raises(wb.UserError, match="model="):
        wb.freeze("run", "model.wb", data=data, keep_rows=True)
    with pytest.raises(wb.UserError, match="data="):
        wb.freeze("run", "model.wb", model=mine)
    with pytest.raises(wb.UserError, match="have changed"):
        wb.freeze("run", "model.wb", data=data, model=wb.Model("margins", LinearSVC(C=9)), keep_rows=True)
    with pytest.raises(wb.UserError, match="no probabilities"):
        wb.freeze("run", "model.wb", data=data, model=mine, threshold=0.3, keep_rows=True)
    wb.freeze("run", "model.wb", data=data, model=mine, keep_rows=True, progress=False)
    model, direct = wb.open_model("model.wb"), LinearSVC().fit(data.X, data.y)
    predicted = model.predict(values(NEW))
    assert list(predicted) == ["sample_id", "prediction", "decision_False", "decision_True", "unlike_training", "note"]
    assert_array_equal(predicted["prediction"], direct.predict(values(NEW)))
    assert_allclose(model.weights["weight"].iloc[0], direct.intercept_[0])
    assert model.validate(wb.Dataset(values(NEW), NEW["y"] == "case")).samples == 30


def test_a_run_that_was_just_made_needs_nothing_again():
    run = wb.benchmark(wb.load(TRAIN.drop(columns="patient"), "y"), [LinearSVC()], **QUICK)
    assert wb.freeze(run, "model.wb", keep_rows=True, progress=False).validate(NEW).samples == 30


def test_the_data_must_be_the_run_s(cli):
    run_on(TRAIN, ["pls"])
    Path("train.csv").rename("moved.csv")
    assert "--data" in cli("freeze", "run", "--out", "model.wb").err
    TRAIN.assign(gene5=TRAIN["gene5"] + 1).to_csv("train.csv", index=False)
    assert "feature values differ" in cli("freeze", "run", "--out", "model.wb").err
    assert not Path("model.wb").exists()
    assert cli("freeze", "run", "--out", "model.wb", "--data", "moved.csv").code == 0


def test_one_of_several_datasets_is_chosen(cli):
    TRAIN.to_csv("first.csv", index=False)
    cohort(classes=0).to_csv("second.csv", index=False)
    wb.benchmark([wb.load("first.csv", "y"), wb.load("second.csv", "y")], ["knn", "pls"], metric="auroc", **QUICK)
    Path("first.csv").unlink()
    assert "--dataset" in cli("freeze", "run", "--out", "model.wb").err
    assert "positive class" in cli("freeze", "run", "--out", "model.wb", "--dataset", "second", "--threshold", 0.3).err
    for name in ("knn", "pls"):
        arguments = "--dataset", "second", "--model", name, "--keep-rows", "--format", "json"
        card = json.loads(cli("freeze", "run", "--out", "model.wb", *arguments).out)
        assert (card["task"], card["estimate"]["metric"]) == ("regression", "rmse")


OWN = """
import widebench as wb
from sklearn.linear_model import LogisticRegression
from doubling_step import doubled

class Doubling(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(doubled(X))

mine = wb.Model("mine", Doubling())
"""


def test_a_user_s_class_needs_trust_and_not_its_files(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own.py").write_text(OWN)
    Path("doubling_step.py").write_text("def doubled(X):\n    return 2 * X\n")
    data, _ = run_on(TRAIN, ["own.py:mine"])
    assert "needs --trust" in cli("freeze", "run", "--out", "model.wb", "--keep-rows").out
    expected = wb.estimator("own.py:mine", "classification").fit(data.X, data.y).predict_proba(values(NEW))
    for name in ("own", "doubling_step"):
        Path(f"{name}.py").unlink()
    for name in [name for name in sys.modules if name.startswith(("widebench_model_", "doubling_step"))]:
        monkeypatch.delitem(sys.modules, name)

    NEW.to_csv("new.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(Packed, "unpacked", pytest.fail)
        refused = cli("predict", "model.wb", "new.csv")
    assert refused.code == 2
    assert "--trust" in refused.err
    printed = cli("predict", "model.wb", "new.csv", "--trust", "--format", "csv").out
    assert_allclose(pd.read_csv(io.StringIO(printed)).filter(like="probability"), expected, atol=1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["realmlp", "catboost"])
def test_optional_models_work_under_trust(name):
    needs(name)
    data, run = run_on(TRAIN, [name], folds=2, jobs=1, device="cpu")
    wb.freeze(run, "model.wb", keep_rows=True, progress=False)
    with pytest.raises(wb.UserError, match="--trust"):
        wb.open_model("model.wb")
    direct = wb.estimator(name, "classification", device="cpu").fit(data.X, data.y, groups=data.groups)
    expected = direct.predict_proba(values(NEW))
    found = wb.open_model("model.wb", trust=True).predict(NEW)
    assert_allclose(found.filter(like="probability"), expected, atol=1e-6)


@pytest.mark.parametrize("model", [FOUNDATION[0], AUTOGLUON], ids=lambda model: model.name)
def test_a_model_with_files_of_weights_is_refused(model):
    with pytest.raises(wb.UserError, match="cannot be frozen"):
        run_model(None, model.name, model)


def test_a_classifier_that_needs_coded_labels_predicts_the_labels():
    data, run = run_on(TRAIN, [mine := XGBClassifier(n_estimators=3, n_jobs=1)])
    wb.freeze(run, "model.wb", model=mine, keep_rows=True, progress=False)
    expected = data.classes[mine.fit(data.X, data.truth).predict(values(NEW))]
    assert_array_equal(wb.open_model("model.wb", trust=True).predict(NEW)["prediction"], expected)


def rewritten(change, checksums=False):
    """Write changed.wb, with the parts of model.wb as `change` leaves them."""
    with zipfile.ZipFile("model.wb") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    change(parts)
    if checksums:
        digests = {name: hashlib.sha256(part).hexdigest() for name, part in list(parts.items())[1:]}
        parts["widebench-model.json"] = json.dumps({"format": FORMAT, "sha256": digests})
    with zipfile.ZipFile("changed.wb", "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return "changed.wb"


def test_damaged_foreign_and_newer_files_are_refused():
    _, run = run_on(TRAIN, ["pls"])
    wb.freeze(run, "model.wb", progress=False)
    whole = Path("model.wb").read_bytes()
    middle = len(whole) // 2
    for content, message in [
        (whole[:middle], "damaged"),
        (whole[:middle] + bytes(200) + whole[middle + 200 :], "damaged"),
        (b"", "not a frozen model"),
        (pickle.dumps(LinearSVC()), "not a frozen model"),
        (Path(shutil.make_archive("run", "zip", "run")).read_bytes(), "not a frozen model"),
    ]:
        Path("changed.wb").write_bytes(content)
        with pytest.raises(wb.UserError, match=message):
            wb.open_model("changed.wb")

    np.save(objects := io.BytesIO(), np.array([None]), allow_pickle=True)
    for change, checksums, message in [
        (lambda parts: parts.update({"widebench-model.json": b'{"format": 99}'}), False, "Upgrade widebench"),
        (lambda parts: parts.update({"card.json": parts["card.json"].replace(b"case", b"cose")}), False, "damaged"),
        (lambda parts: parts.update({"0.npy": objects.getvalue()}), True, "damaged"),
        (lambda parts: parts.pop("0.npy"), True, "damaged"),
        (
            lambda parts: parts.update({"fitted.json": parts["fitted.json"].replace(b"chain", b"other")}),
            True,
            "damaged",
        ),
    ]:
        with pytest.raises(wb.UserError, match=message):
            wb.open_model(rewritten(change, checksums))


def test_nothing_but_a_model_is_replaced_and_that_only_by_a_whole_one(monkeypatch):
    _, run = run_on(TRAIN, ["linear"])
    table = Path("train.csv").read_bytes()
    for out, message in {"train.csv": "not a frozen model", "run": "is a folder", "no/model.wb": "no folder"}.items():
        with pytest.raises(wb.UserError, match=message):
            wb.freeze(run, out)
    assert Path("train.csv").read_bytes() == table

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    wb.freeze(run, "model.wb", progress=False)
    before = Path("model.wb").read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(OSError, match="No space"):
        wb.freeze(run, "model.wb", progress=False)
    assert [file.read_bytes() for file in Path().glob("model*")] == [before]


@pytest.mark.parametrize("name", ["gblup", "wide-ridge", "ridge-cv"])
def test_every_name_of_a_model_is_taken(name):
    _, run = run_on(TRAIN, ["gblup", "pls"])
    assert wb.freeze(run, "model.wb", model=name, progress=False).card.model == "ridge-cv"


def test_it_starts_from_the_options_that_the_run_kept():
    _, run = run_on(TRAIN, ["pls"], threshold=0.3, prevalence=0.1)
    card = wb.freeze(run, "model.wb", progress=False).card
    assert (card.threshold, card.specificity, card.prevalence) == (0.3, None, 0.1)
    card = wb.freeze(run, "model.wb", specificity=0.9, progress=False).card
    assert (card.specificity, card.prevalence) == (0.9, 0.1)
    assert card.threshold == wb.analyze(run, specificity=0.9).operating_points["threshold"].item()


def test_it_recovers_a_dataset_that_was_put_right():
    table = TRAIN.assign(diagnosis_code=(TRAIN["y"] == "case") * 1)
    data, run = run_on(table, ["pls"])
    assert (data.groups is not None, data.feature_names) == (True, GENES)
    model = wb.freeze(run.folder, "model.wb", progress=False)
    assert (model.card.digest, model.features) == (data.digest, GENES)


def test_it_names_the_classes_that_it_never_saw_and_merges_labels_as_in_training():
    labels = np.array(["mTCC", "sTCC", "Normal", "Normal", "Biopsy"])
    table = TRAIN.drop(columns="patient").assign(y=labels[np.arange(60) % 5])
    table.loc[[4, 9], "y"] = "Odd"
    _, run = run_on(table, ["pls"], reading={"classes": ["cancer=mTCC+sTCC,Normal,Odd"]})
    model = wb.freeze(run, "model.wb", progress=False)
    assert "It never saw Odd and Biopsy" in str(model)
    new = NEW.assign(y=labels[np.arange(30) % 5])
    for options in ({}, {"classes": ["cancer=mTCC+sTCC,Normal"]}, {"classes": ["cancer,Normal"]}):
        with warnings.catch_warnings(action="ignore"):
            assert model.validate(new, **options).classes == {"Normal": 12, "cancer": 12}
    with pytest.warns(UserWarning, match="6 samples labelled 'Biopsy'"):
        assert model.validate(wb.load(new, "y")).classes == {"Normal": 12, "cancer": 12}


def test_a_spoilt_score_is_not_in_the_file():
    table = TRAIN.drop(columns="patient").assign(plate=np.where(TRAIN["y"] == "case", "A", "B"))
    with warnings.catch_warnings(action="ignore"):
        _, run = run_on(table, ["pls"], reading={"batch": "plate"})
    model = wb.freeze(run, "model.wb", progress=False)
    estimate = wb.open_model("model.wb").card.estimate
    assert estimate.spoilt_by == "batch_confounding"
    assert [estimate.apparent, estimate.corrected, estimate.low, estimate.high] == [None] * 4
    assert "no score to quote" in str(model)


def test_the_estimate_of_an_unfinished_run_is_marked(monkeypatch):
    fit = LocalPool.run

    def stopped(pool, fits, *arguments):
        for number, records in enumerate(fit(pool, fits, *arguments)):
            if number == 8:
                raise KeyboardInterrupt
            yield records

    monkeypatch.setattr(LocalPool, "run", stopped)
    with suppress(KeyboardInterrupt):
        run_on(TRAIN, ["pls"], repeats=3)
    assert "Partial: the run has done 8 of 18 fits" in str(wb.freeze("run", "model.wb", progress=False))
