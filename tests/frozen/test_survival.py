"""Frozen models of a time to an event."""

import io
import json
import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import cohort

import widebench as wb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENES = [f"gene{n}" for n in range(6)]


def followed(rows, seed):
    table, rng = cohort(rows, 6, 0, seed=seed), np.random.default_rng(seed)
    death, end = rng.exponential(30 * np.exp((50 - table.pop("y")) / 9)), rng.uniform(10, 80, rows)
    table = table.assign(months=np.minimum(death, end).round(1), status=np.where(death < end, 2, 1))
    return table.assign(sample_id=f"{seed}-" + table["sample_id"])


TRAIN, NEW = followed(80, 0), followed(50, 1)
READING = {"time": "months", "event": "status", "event_value": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("survival")):
        TRAIN.to_csv("train.csv", index=False)
        NEW.to_csv("new.csv", index=False)
        data = wb.load("train.csv", **READING)
        run = wb.benchmark(data, ["ridge-cv"], folds=2, repeats=1, jobs=1, out="run", progress=False)
        wb.freeze(run, "model.wb", progress=False)
    return folder


@pytest.fixture
def model(folder):
    return wb.open_model(folder / "model.wb")


def test_risk_and_survival_equal_a_direct_fit_and_the_formula(model, folder, cli):
    data = wb.load(TRAIN, **READING)
    direct = wb.estimator("ridge-cv", "survival").fit(data.X, data.y).predict_survival(NEW[GENES].to_numpy())
    assert list(model.predict(NEW)) == ["sample_id", "risk", "risk_group", "unlike_training", "note"]
    printed = cli("predict", folder / "model.wb", folder / "new.csv", "--horizon", 24, "--format", "csv").out
    found = pd.read_csv(io.StringIO(printed))
    assert_allclose(found["risk"], direct.predicted, atol=1e-6)
    assert_allclose(found["survival_at_24"], direct.survival_at(24), atol=0.04)  # smoothed between the horizons

    said = cli("freeze", folder / "run", "--out", "model.wb", "--horizon", 24).out
    model = wb.open_model("model.wb")
    assert_allclose(model.predict(NEW)["survival_at_24"], direct.survival_at(24), atol=1e-6)
    intercept, weights = model.weights["weight"][0], model.weights[1:]
    ratios = (weights["hazard_ratio"].to_numpy() ** NEW[weights["feature"]]).prod(axis=1) * np.exp(intercept)
    baseline = float(model.formula.partition(" ^ ")[0].split()[-1])
    assert_allclose(baseline**ratios, model.predict(NEW)["survival_at_24"], atol=1e-4)
    assert "hazard ratio" in said
    assert f"{(TRAIN['status'] == 2).sum()} events" in said


def test_validate_finds_the_columns_and_their_codes_as_in_training(model, folder, cli):
    risk, time, died = model.predict(NEW)["risk"].to_numpy(), NEW["months"].to_numpy(), (NEW["status"] == 2).to_numpy()
    pairs = died[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~died))
    result = json.loads(cli("validate", folder / "model.wb", folder / "new.csv", "--format", "json").out)
    measures = pd.DataFrame(result["measures"]).set_index("measure")
    assert measures.loc["c_index", "value"] == pytest.approx((risk[:, None] > risk)[pairs].mean())
    assert {"uno_c", "integrated_brier", "horizon_auroc", "observed_over_expected"} <= set(measures.index)
    assert measures.drop("log_rank_p").eval("low < value < high").all()
    assert (result["samples"], result["events"], result["warnings"]) == (50, died.sum(), [])
    assert result["horizon"] == wb.analyze(folder / "run").horizons["horizon"].item()
    assert f"{died.sum()} events" in cli("validate", folder / "model.wb", folder / "new.csv").out

    renamed = NEW.drop(columns=["months", "status"]).assign(os=time, vital=np.where(died, "dead", "alive"))
    for same in (model.validate(renamed, time="os", event="vital"), model.validate(wb.load(NEW, **READING))):
        assert_allclose(same.measures["value"], measures["value"])
    gappy = model.validate(NEW.assign(months=NEW["months"].mask(NEW.index < 5)), where=["sample_id!=1-s0"])
    assert gappy.warnings == ["Left out 4 samples without a time or an event."]
    pd.testing.assert_frame_equal(gappy.measures, model.validate(NEW[5:]).measures)


def test_what_cannot_be_scored_is_said(model):
    in_days = model.validate(NEW.assign(months=NEW["months"] * 30))
    assert "different units" in in_days.warnings[0]
    assert in_days.measures["measure"].tolist() == ["c_index", "uno_c", "hazard_ratio", "log_rank_p"]
    assert len(model.validate(NEW.assign(months=NEW["months"] * 30), insist=True).measures) > 2
    assert "horizon 60 are left out" in model.validate(NEW, horizon=60, where=["months<50"]).warnings[0]
    for new, options, message in [
        (NEW.drop(columns="months"), {}, "no column 'months' for the time"),
        (NEW, {"horizon": 365}, "no training sample was followed beyond"),
        (NEW, {"horizon": -1}, "above 0"),
        (NEW, {"threshold": 0.5}, "positive class"),
        (NEW, {"target": "status"}, "--time and --event"),
        (wb.load(NEW, "status"), {}, "the model for survival"),
    ]:
        with pytest.raises(wb.UserError, match=message):
            model.validate(new, **options)


def test_the_methods_of_a_validation_give_the_horizon(model):
    model.validate(NEW, horizon=12).write_report(None, figures="f")
    assert re.search("risks were judged at [a-z ]*12", Path("f/methods.txt").read_text("utf-8"))
