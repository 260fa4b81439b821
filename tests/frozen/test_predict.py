"""A frozen model on new samples: reading them, scoring them, and saying how they differ."""

import io
import json
import re
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import cohort, shared

import widebench as wb
from widebench.data.detection import LimitFill
from widebench.frozen import predicting
from widebench.frozen.comparison import Comparison
from widebench.frozen.summary import Summary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENES = [f"gene{n}" for n in range(30)]


def logged(rows, seed, **options):
    table = cohort(rows, 30, seed=seed, **options)
    return table.assign(**(table[GENES] + 8).round(4), sample_id=f"{seed}-" + table["sample_id"])


def counts(rows, seed):
    table = logged(rows, seed)
    return table.assign(**np.floor(np.exp(1.5 * table[GENES] - 11)))


TRAIN, NEW = logged(60, 0, groups=30), logged(40, 1).assign(patient=[f"q{n}" for n in range(40)])


def frozen(table, model="pls", **reading):
    table.to_csv("train.csv", index=False)
    run = wb.benchmark(wb.load("train.csv", "y", **reading), [model], folds=3, repeats=1, out="run", progress=False)
    return wb.freeze(run, "model.wb", model=model, keep_rows=not isinstance(model, str), progress=False)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("frozen")):
        frozen(TRAIN, group="patient")
    return folder / "model.wb"


@pytest.fixture
def model(file):
    return wb.open_model(file)


def doubts(model, table, **options):
    return " ".join(model.predict(table, **options).attrs["warnings"])


def test_any_layout_and_any_batch_give_the_same_predictions(model, monkeypatch):
    expected = model.predict(NEW)
    assert list(expected)[:4] == ["sample_id", "prediction", "probability_case", "probability_control"]
    assert expected.attrs["warnings"] == []
    NEW.set_index("sample_id")[GENES[::-1]].T.rename_axis("gene").to_csv("turned.tsv", sep="\t")
    pd.testing.assert_frame_equal(model.predict("turned.tsv", transpose=True), expected)
    pd.testing.assert_frame_equal(model.predict(NEW.set_index("sample_id").rename_axis(None)), expected)
    pd.testing.assert_frame_equal(model.predict(NEW, where="patient=q0"), expected.head(1))
    monkeypatch.setattr(predicting, "_VALUES_AT_A_TIME", 100)
    pd.testing.assert_frame_equal(model.predict(NEW), expected)
    pd.testing.assert_frame_equal(model.predict("turned.tsv"), expected)
    with pytest.raises(wb.UserError, match="None of the model's 30 features"):
        model.predict(NEW.add_suffix("x"))


def test_names_as_r_respells_them_are_found_and_a_doubled_one_is_refused():
    trained, in_r = (
        {"gene0": "AFFX-BioB-5_at", "gene1": "1007_s_at"},
        {"gene0": "AFFX.BioB.5_at", "gene1": "X1007_s_at"},
    )
    model = frozen(TRAIN.rename(columns=trained))
    pd.testing.assert_frame_equal(model.predict(NEW.rename(columns=in_r)), model.predict(NEW.rename(columns=trained)))
    pd.concat([NEW, NEW["gene9"] + 1], axis=1).to_csv("new.csv", index=False)
    with pytest.raises(wb.UserError, match="more than one column for 'gene9'"):
        model.predict("new.csv")


def test_the_command_prints_text_as_text(file, cli):
    NEW.head(2).assign(sample_id=["=1+1", "[red]x"]).drop(columns="gene9").to_csv("new.csv", index=False)
    outcome = cli("predict", file, "new.csv", "--format", "csv")
    assert pd.read_csv(io.StringIO(outcome.out))["sample_id"].tolist() == ["'=1+1", "[red]x"]
    assert "1 of 30 features (gene9)" in outcome.err
    assert "[red]x" in cli("predict", file, "new.csv").out
    assert len(json.loads(cli("predict", file, "new.csv", "--format", "json").out)["predictions"]) == 2


def test_the_measures_are_scikit_learn_s(model):
    risk, cases = model.predict(NEW)["probability_case"], NEW["y"] == "case"
    labels = NEW[["sample_id", "y", "patient"]].iloc[::-1].assign(y=lambda table: table["y"].str.upper())
    result = model.validate(NEW[["sample_id", *GENES]], labels=labels, threshold=0.9)
    found = result.measures.set_index("measure")
    assert (result.samples, result.warnings, result.positive) == (40, [], "case")
    for measure, expected in {
        "auroc": metrics.roc_auc_score(cases, risk),
        "brier": metrics.brier_score_loss(cases, risk),
        "macro_f1": metrics.f1_score(cases, risk >= 0.9, average="macro"),
        "sensitivity": metrics.recall_score(cases, risk >= 0.9),
    }.items():
        assert found.loc[measure, "value"] == pytest.approx(expected)
        assert found.loc[measure, "low"] <= expected <= found.loc[measure, "high"]


def test_a_regression_is_validated(cli):
    model, new = frozen(logged(60, 0, classes=0)), logged(30, 1, classes=0)
    new.assign(y=new["y"].mask(new.index < 2)).rename(columns={"y": "dose"}).to_csv("new.csv", index=False)
    assert "--target" in cli("validate", "model.wb", "new.csv").err
    assert "RMSE" in cli("validate", "model.wb", "new.csv", "--target", "dose").out
    result = model.validate("new.csv", target="dose")
    expected = metrics.root_mean_squared_error(new["y"][2:], model.predict(new)["prediction"][2:])
    assert result.measures.set_index("measure").loc["rmse", "value"] == pytest.approx(expected)
    assert "2 samples without a target" in result.warnings[0]


def test_repeated_samples_of_a_patient_do_not_narrow_the_interval(model):
    def width(table, **options):
        row = model.validate(table, **options).measures.set_index("measure").loc["brier"]
        return row["high"] - row["low"]

    repeated = pd.concat([NEW] * 4)
    assert width(repeated) == pytest.approx(width(NEW), rel=0.15)
    ungrouped = repeated.drop(columns="patient")
    assert width(ungrouped) == pytest.approx(width(NEW), rel=0.15)
    assert width(ungrouped, accept=["all"]) < 0.7 * width(NEW)
    noise = np.random.default_rng(0).normal(0, 0.01, (160, 30))
    visits = ungrouped.assign(**(ungrouped[GENES] + noise), sample_id=range(1000, 1160), subject=repeated["patient"])
    assert width(visits) == pytest.approx(width(NEW), rel=0.15)
    assert "the column 'subject' has 40 values for 160 rows" in " ".join(model.validate(visits).warnings)
    assert "--group" in model.validate(NEW.drop(columns="patient")).warnings[0]


def test_labels_that_the_model_does_not_know_are_named(model):
    result = model.validate(NEW.assign(y=NEW["y"].mask(NEW.index < 4, "adenoma").mask(NEW.index == 4, "Unknown")))
    assert result.samples == 35
    assert "1 sample without a target" in result.warnings[0]
    assert "4 samples labelled 'adenoma'" in result.warnings[1]
    recoded = NEW.assign(y=NEW["y"].mask(NEW["y"] == "control", "adenoma"))
    with pytest.raises(wb.UserError, match="coded in another way"):
        model.validate(recoded)
    result = model.validate(recoded, classes=["case"])
    assert "no sample of 'control'" in result.warnings[0]
    assert not {"auroc", "macro_f1", "ppv", "npv"} & set(result.measures["measure"])
    with pytest.raises(wb.UserError, match="'case' and 'control'"):
        model.validate(NEW.assign(y=1))


def test_training_samples_are_left_out(model):
    renamed = TRAIN[:3].assign(sample_id=list("abc"), patient=list("ABC"))
    rounded = TRAIN[5:15].assign(sample_id=list("klmnopqrst"), patient=list("KLMNOPQRST")).round(3)
    measured_again, relative = (
        logged(2, 2).assign(sample_id=["0-s3", "0-s4"], patient=list("DE")),
        logged(1, 3).assign(patient="p1"),
    )
    mixed = pd.concat([renamed, NEW, measured_again, relative])
    result = model.validate(mixed)
    pd.testing.assert_frame_equal(result.measures, model.validate(NEW).measures)
    assert re.findall(r"(\d+) of 46 samples \(.*?\) ha\w+ the (\w+)", result.warnings[0]) == [
        ("3", "values"),
        ("2", "id"),
        ("1", "patient"),
    ]
    assert model.validate(mixed, names_reused=True).samples == 43
    kept = model.validate(mixed, keep_trained=True)
    assert (kept.samples, "too good" in kept.warnings[0]) == (46, True)
    assert model.validate(pd.concat([NEW, rounded])).samples <= 43  # 30 features make only most patterns distinctive


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_handful_of_new_samples_is_scored(model, count):
    assert model.validate(NEW[:count]).samples == count


def test_too_few_new_samples_are_refused(model):
    with pytest.raises(wb.UserError, match="leaves none to validate on.*--keep-trained"):
        model.validate(TRAIN)
    with pytest.raises(wb.UserError, match="leaves 9 samples"):
        model.validate(pd.concat([TRAIN, NEW[:9]]))
    with pytest.raises(wb.UserError, match="--names-reused"):
        model.validate(NEW.assign(sample_id=TRAIN["sample_id"][:40]))


def test_rounded_rows_of_a_wide_table_are_known_without_ids():
    table = cohort(90, 200).drop(columns="sample_id")
    model = frozen(table[:60], "lasso")
    assert model.validate(table.round(2)).samples == 30
    assert model.validate(table[["y", *model.features]]).samples == 30


def test_a_patient_is_known_by_the_stem_of_an_id_and_row_numbers_are_no_ids():
    table = TRAIN.drop(columns="patient").assign(sample_id=[f"P{n // 2}_v{n % 2}" for n in range(60)])
    new = NEW.drop(columns="patient").assign(sample_id=[f"P{n}_v2" for n in range(25, 65)])
    assert frozen(table).validate(new).samples == 35
    shutil.rmtree("run")
    assert frozen(table.assign(sample_id=range(1, 61))).validate(new.assign(sample_id=range(1, 41))).samples == 40


def test_patients_that_were_grouped_without_being_asked_are_known_too():
    table = logged(60, 0).assign(code=[f"K{n % 30}x{n % 30 * 7}" for n in range(60)])
    new = NEW.drop(columns="patient").assign(code=[f"K{n}x{n * 7}" for n in range(25, 65)])
    assert frozen(table).validate(new).samples == 35


def test_absent_measurements_are_counted_filled_and_refused_past_a_share(model):
    with pytest.warns(UserWarning, match="3 of 30 features"):
        found = model.predict(NEW.drop(columns=GENES[:3]))
    filled = model.predict(NEW.assign(**TRAIN[GENES[:3]].median()))
    assert_allclose(found["probability_case"], filled["probability_case"], atol=1e-5)
    with pytest.raises(wb.UserError, match="10 are absent.*33%.*20%"):
        model.predict(NEW.drop(columns=GENES[:10]))
    assert "10 of 30" in doubts(model, NEW.drop(columns=GENES[:10]), most_absent=0.5)


def test_empty_and_zeroed_features_do_not_escape_the_limit(model, cli, file):
    emptied = NEW.assign(**dict.fromkeys(GENES[:10], np.nan))
    with pytest.raises(wb.UserError, match="No sample .* can be given a prediction"):
        model.predict(emptied)
    assert "up to 33%" in doubts(model, emptied, most_absent=0.5)
    with pytest.raises(wb.UserError, match="hardly ever in training: 10 of 30"):
        model.predict(emptied.fillna(0))
    mixed = pd.concat([emptied[:2], NEW[2:]])
    found = model.predict(mixed)
    assert found.filter(regex="prediction|probability")[:2].isna().all(axis=None)
    assert found["note"][:2].str.startswith("No prediction, as it has far more missing values").all()
    assert_allclose(found["probability_case"][2:], model.predict(NEW)["probability_case"][2:])
    assert "No prediction for 2 of 40" in found.attrs["warnings"][0]
    pd.testing.assert_frame_equal(model.validate(mixed).measures, model.validate(NEW[2:]).measures)
    mixed.to_csv("new.csv", index=False)
    assert "nan" not in cli("predict", file, "new.csv").out


@pytest.mark.parametrize("transform", [None, "log1p", "clr"])
def test_an_absent_count_is_zero(transform):
    model, new = frozen(counts(60, 0), transform=transform), counts(20, 1)
    zeroed, data = new.assign(**dict.fromkeys(GENES[-10:], 0)), wb.load("train.csv", "y", transform=transform)
    direct = wb.estimator("pls", "classification").fit(data.X, data.y)
    found = model.predict(new.drop(columns=GENES[-10:]))
    assert_allclose(found.filter(like="probability"), direct.predict_proba(wb.load_new(zeroed, data).X), atol=1e-9)
    assert "count as zero" in found.attrs["warnings"][0]
    with pytest.raises(wb.UserError, match="28 are absent"):
        model.predict(new.drop(columns=GENES[:28]))


@pytest.mark.parametrize(
    ("X", "is_counts"),
    [
        (np.random.default_rng(0).binomial(2, 0.2, (30, 20)), False),
        (np.random.default_rng(0).beta(0.3, 0.3, (30, 20)).round(2), False),
        (np.random.default_rng(0).dirichlet([0.2] * 20, 30), True),
    ],
    ids=["genotypes", "methylation", "abundances"],
)
def test_only_counts_and_abundances_are_taken_for_them(X, is_counts):
    data = wb.Dataset(X, [0, 1] * 15)
    assert Summary.of(data, np.arange(20), data.X).is_counts == is_counts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.exp2, "unlogged"),
        (np.log2, "may be logged"),
        (lambda X: (X - X.mean()) / X.std(), "standardised"),
        (lambda X: X + 5, "another scale"),
    ],
)
def test_samples_on_another_scale_are_refused(model, change, message):
    changed = NEW.assign(**change(NEW[GENES]))
    for method in (model.predict, model.validate):
        with pytest.raises(wb.UserError, match=f"(?=.*another scale)(?=.*{message}).*--insist"):
            method(changed)
    insisted = model.predict(changed, insist=True)
    assert insisted["prediction"].notna().all()
    assert message in insisted.attrs["warnings"][0]


@pytest.mark.parametrize("count", [1, 25])
@pytest.mark.parametrize(
    ("change", "message"),
    [(np.exp2, "another scale"), (np.log2, "another scale"), (lambda X: X.assign(gene7=5000), "another scale")],
)
def test_only_the_samples_on_another_scale_go_without(model, change, message, count):
    changed = NEW[:count].assign(**change(NEW[:count][GENES]))
    found = model.predict(mixed := pd.concat([changed, NEW[count:]]))
    assert found["probability_case"][:count].isna().all()
    assert_allclose(found["probability_case"][count:], model.predict(NEW)["probability_case"][count:])
    assert message in found.attrs["warnings"][0]
    assert model.validate(mixed).samples == 40 - count
    with pytest.raises(wb.UserError, match=message):
        model.predict(changed[:1])


def test_a_slip_in_one_of_many_values_takes_the_prediction_and_a_far_sample_keeps_it():
    table = cohort(70, 2000)
    model, new = frozen(table[:60]), table[60:].reset_index(drop=True)
    new.loc[2, "gene7"] = 90
    new.loc[5, [f"gene{n}" for n in range(10, 200)]] = 5
    found = model.predict(new)
    assert np.flatnonzero(found["prediction"].isna()).tolist() == [2]
    assert "as large as 90" in found.attrs["warnings"][0]
    assert "1 of 10 samples ('s65')" in found.attrs["warnings"][1]


def test_a_model_of_counts_per_million_takes_deeper_counts_and_no_logs():
    model, new = frozen(counts(60, 0), "ridge-cv@log-cpm"), counts(20, 1)
    deeper = model.predict(new.assign(**5 * new[GENES]))
    assert_allclose(deeper["probability_case"], model.predict(new)["probability_case"], atol=1e-5)
    with pytest.raises(wb.UserError, match="another scale"):
        model.predict(new.assign(**np.log2(new[GENES] + 8)))


def test_a_value_below_the_limit_gets_the_fill_of_training():
    def censored(table):
        return table.assign(**table[GENES].astype(object).mask(table[GENES] < 7.5, "<LOD"))

    model, new = frozen(censored(TRAIN)), censored(NEW)
    training = wb.load("train.csv", "y")
    limits = LimitFill.learn(training.X)
    direct = wb.estimator("pls", "classification").fit(limits.apply(training.X), training.y, training.groups)
    expected = direct.predict_proba(np.where(NEW[GENES] < 7.5, limits.low, NEW[GENES]).astype(np.float32))
    assert_allclose(model.predict(new).filter(like="probability"), expected, atol=1e-9)
    assert_allclose(model.predict(new[:1]).filter(like="probability"), expected[:1], atol=1e-9)
    assert model.validate(pd.concat([new, censored(TRAIN).assign(sample_id=None, patient=None)])).samples == 40


def test_what_a_model_cannot_take_is_named():
    model = frozen(TRAIN, LogisticRegression(max_iter=999))
    for table, message in [
        (NEW.assign(gene1=np.nan), "Fill in their missing values"),
        (NEW.assign(gene1="high"), "'gene1' of the new samples holds text"),
        (NEW.assign(gene1=np.inf), "infinite"),
        (NEW.head(0), "no samples"),
        (np.ones((2, 3)), "30 columns"),
    ]:
        with pytest.raises(wb.UserError, match=message):
            model.predict(table)


def test_a_code_for_a_missing_value_means_the_same_as_in_training():
    model = frozen(TRAIN.assign(gene0=TRAIN["gene0"].mask(TRAIN.index == 0, -999)), missing=[-999])
    pd.testing.assert_frame_equal(model.predict(NEW.assign(gene0=-999)), model.predict(NEW.assign(gene0=np.nan)))
    assert model.validate(NEW.assign(y=NEW["y"].mask(NEW.index < 3, "-999"))).warnings == [
        "Left out 3 samples without a target."
    ]


def test_molecules_are_read_as_in_training():
    pytest.importorskip("rdkit")
    rings = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "C1CCOC1", "c1ccsc1", "C1CC1"]
    table = pd.DataFrame([("C" * n + ring, n + 0.5) for ring in rings for n in range(4)], columns=["smiles", "y"])
    model = frozen(table, smiles="smiles")
    data = wb.load("train.csv", "y", smiles="smiles")  # which may set some bits aside
    expected = wb.estimator("pls", "regression").fit(data.X, data.y, data.groups).predict(data.X)
    assert_allclose(model.predict(table[["smiles"]].iloc[data.rows])["prediction"], expected, atol=1e-6)
    assert "24 of 24 samples" in " ".join(model.validate(table, keep_trained=True).warnings)


@pytest.mark.parametrize(
    ("name", "held_out", "change"),
    [("leukemia_golub", "test", lambda X: np.log2(np.maximum(X, 1))), ("crc_wirbel", "US-CRC", lambda X: 100 * X)],
)
def test_real_held_out_samples_raise_no_alarm_until_their_scale_is_changed(name, held_out, change):
    table = pd.read_parquet(shared(f"cohorts/{name}.parquet"))
    X, new = table.select_dtypes("float32").drop(columns=["Age", "BMI"], errors="ignore"), table["cohort"] == held_out
    data = wb.Dataset(X[~new].to_numpy(), table["target"][~new].to_numpy())
    summary = Summary.of(data, np.arange(X.shape[1]), data.X)

    def found(values):
        comparison = Comparison(summary, np.ones(X.shape[1], bool))
        comparison.add(values)
        return [doubt.message for doubt in comparison.doubts("them", list(range(len(values))), list(X))]

    assert found(X[new].to_numpy()) == []
    assert "another scale" in found(change(X[new].to_numpy()))[0]
