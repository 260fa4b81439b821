"""A time and an event: their codings, what is refused, and the checks."""

import numpy as np
import pandas as pd
import pytest
from support import cohort, shared

import widebench as wb
from widebench.data.checks.batches import can_be_cohorts
from widebench.data.reading import table_cache
from widebench.data.reading.follow_up import follow_up_columns
from widebench.models import signal
from widebench.protocol.splits import make_splits

RNG = np.random.default_rng(0)
GENES = cohort(rows=120, columns=12, classes=0).drop(columns="y")
ENDS, LOST = RNG.exponential(30 / np.exp(GENES["gene0"] / 1.5)), RNG.exponential(60, 120)
SEEN, TIME = ENDS <= LOST, np.minimum(ENDS, LOST).round(9)
TABLE = GENES.assign(months=TIME, died=SEEN.astype(int))


def load(table=TABLE, **options):
    return wb.load(table, **{"time": "months", "event": "died"} | options)


def coded(event, censored):
    return TABLE.assign(died=np.where(SEEN, event, censored))


def kinds(data):
    return {found.kind: found.advice for found in wb.check(data, quick=True).findings}


def assert_as_planted(data):
    assert data.task == "survival"
    assert data.y["event"].tolist() == SEEN.tolist()
    np.testing.assert_allclose(data.y["time"], TIME, rtol=1e-12)
    assert data.feature_names == list(GENES)[1:]


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        *[(1, 0), (1.0, 0.0), (True, False), ("TRUE", "FALSE"), ("Yes", "no"), ("Dead", "Alive")],
        *[("DECEASED", "LIVING"), ("1:DECEASED", "0:LIVING"), ("1:Recurred/Progressed", "0:DiseaseFree")],
        ("relapse", "no relapse"),
    ],
)
def test_each_plain_coding_gives_the_same_outcomes_and_counts_them(event, censored):
    coded(event, censored).to_csv("cohort.csv", index=False)
    data = load("cohort.csv")
    assert_as_planted(data)
    assert f"{SEEN.sum()} events" in data.notes[0]
    assert data.digest == load(coded(event, censored)).digest == load().digest


@pytest.mark.parametrize(
    ("table", "column", "asked", "answer"),
    [
        (coded(2, 1), "died", "R's coding", 2),
        (coded("0:DECEASED", "1:LIVING"), "died", "unclear", "0:DECEASED"),
        (coded("dead", np.where(TIME > 9, "relapse", "alive")), "died", "unclear", "dead"),
        (coded("D", "A"), "died", "unclear", "d"),
        (coded(np.where(TIME > 9, 1, 2), 0), "died", "unclear", ["1,2"]),
        (coded(0, 1).rename(columns={"died": "censored"}), "censored", "did not have the event", 0),
        (coded(False, True).rename(columns={"died": "CNSR"}), "CNSR", "did not have the event", False),
        (coded("no", "yes").rename(columns={"died": "is_alive"}), "is_alive", "did not have the event", "no"),
    ],
)
def test_a_doubtful_coding_is_asked_about_and_can_be_answered(table, column, asked, answer):
    with pytest.raises(wb.UserError, match=f"{asked}.*--event-value"):
        load(table, event=column)
    assert_as_planted(load(table, event=column, event_value=answer))
    with pytest.raises(wb.UserError, match=asked):
        wb.Dataset(GENES, table["months"], event=table[column])
    assert_as_planted(wb.Dataset(GENES, table["months"], event=table[column], event_value=answer))


def test_words_that_say_what_happened_need_no_question():
    assert_as_planted(load(coded("dead", "alive").rename(columns={"died": "censoring"}), event="censoring"))


@pytest.mark.parametrize(
    ("table", "options", "named"),
    [
        (TABLE.assign(months=[4, 3, -2, *TIME[3:]]), {}, "1 negative time, first -2 in sample 3"),
        (TABLE.assign(months="2021-03-04"), {}, "is a date, so it needs the date on which follow-up began"),
        (TABLE.assign(months="long"), {}, "must be a number.*'long'"),
        (TABLE.assign(months=np.where(SEEN, TIME, np.nan)), {}, "No censored sample"),
        (TABLE.assign(months=np.nan), {}, "empty in every row"),
        (coded(2, 1).assign(site=SEEN), {"where": ["site=0"]}, "R's coding"),
        (coded(0, 0), {}, "no events among its 120"),
        (coded("", ""), {}, "empty in every row"),
        (TABLE, {"time": "died", "event": "months"}, "too many values"),
        (TABLE, {"event_value": "dead"}, "no value 'dead'"),
        (TABLE, {"event": None}, "both --time"),
        (TABLE, {"event": "months"}, "both the time and the event"),
        (TABLE, {"target": "months"}, "in the place of --target"),
        (TABLE, {"task": "regression"}, "not regression"),
        (TABLE, {"positive": 1}, "no classes"),
        (TABLE, {"covariates": ["Died"]}, "both the event and a covariate"),
    ],
)
def test_bad_outcomes_are_refused_by_name(table, options, named):
    with pytest.raises(wb.UserError, match=named):
        load(table, **options)


def test_a_time_of_zero_stays_and_rows_without_an_outcome_go():
    table = TABLE.astype({"months": object, "died": object})
    table.loc[:2, "months"], table.loc[3:4, "died"] = [0, "[Not Available]", -999], ["unknown", 9]
    data = load(table, missing=[-999, 9, 0], where=["sample_id!=s5"])
    assert (data.rows[:2].tolist(), data.y["time"][0]) == ([0, 6], 0)
    assert "Dropped 4 rows without a time or an event." in data.notes
    assert data.facts.events == SEEN[data.rows].sum()


def test_arrays_and_a_structured_array_give_the_files_dataset():
    X, data = GENES.iloc[:, 1:].to_numpy(), load()
    assert wb.Dataset(X, TIME, event=SEEN).digest == wb.Dataset(X, data.y).digest == data.digest
    assert wb.Dataset(X, TIME, event=~SEEN).digest != data.digest != wb.Dataset(X, TIME).digest
    with pytest.raises(wb.UserError, match="needs a time and an event"):
        wb.Dataset(X, TIME, task="survival")


def test_every_layout_gives_the_same_dataset(monkeypatch):
    expected = load(covariates=["gene11"]).digest
    TABLE.to_csv("semicolons.csv", sep=";", decimal=",", index=False)
    TABLE.set_index("sample_id").T.to_csv("turned.tsv", sep="\t")
    TABLE.to_excel("book.xlsx", index=False)
    TABLE.to_parquet("table.parquet")
    TABLE.melt(["sample_id", "months", "died", "gene11"], var_name="gene").to_csv("long.csv", index=False)
    for file in ("semicolons.csv", "turned.tsv", "book.xlsx", "table.parquet", "long.csv"):
        assert load(file, covariates=["gene11"]).digest == expected, file
    TABLE[["sample_id", "months", "died", "gene11"]][::-1].to_csv("labels.csv", sep=";", decimal=",", index=False)
    assert load(GENES.iloc[:, :-1], labels="labels.csv", covariates=["gene11"]).digest == expected

    monkeypatch.setattr(table_cache, "_SMALLEST_FILE", 0)
    options = {"covariates": ["gene11"], "blocks": {"first": "gene1*"}}
    first = load("turned.tsv", **options)
    monkeypatch.setattr("widebench.data.reading.load.read_samples", None)
    again = load("turned.tsv", **options)
    assert (again.digest, again.schema, again.facts) == (first.digest, first.schema, first.facts)


def test_cbioportals_files_work_as_they_are(cli):
    patients = pd.DataFrame({"PATIENT_ID": "P" + TABLE["sample_id"], "OS_MONTHS": TIME, "DFS_MONTHS": TIME / 2})
    patients["OS_STATUS"] = np.where(SEEN, "1:DECEASED", "0:LIVING")
    samples = pd.DataFrame({"PATIENT_ID": patients["PATIENT_ID"], "SAMPLE_ID": TABLE["sample_id"]})
    for kind, frame in (("patient", patients), ("sample", samples)):
        with open(f"data_clinical_{kind}.txt", "w") as file:  # noqa: PTH123
            file.write("".join("#" + "\t".join([word] * frame.shape[1]) + "\n" for word in ("A", "B", "STRING", "1")))
            frame.to_csv(file, sep="\t", index=False, lineterminator="\n")
    GENES.set_index("sample_id").T.rename_axis("Hugo_Symbol").to_csv("data_mrna.txt", sep="\t")
    files = ["data_mrna.txt", "--labels", "data_clinical_patient.txt"]
    assert_as_planted(wb.load(files[0], labels=files[2], time="OS_MONTHS", event="OS_STATUS"))
    right = cli("check", *files, "--time", "OS_MONTHS", "--event", "OS_STATUS", "--quick")
    assert right.code == 0
    assert f"{SEEN.sum()} events" in right.out + right.err
    assert "--time OS_MONTHS --event OS_STATUS" in cli("check", *files, "--target", "OS_MONTHS", "--quick").out


def test_only_a_time_beside_an_event_is_called_censored():
    assert "--time months --event died" in kinds(wb.load(TABLE, "months"))["censored_target"]
    assert "censored_target" not in kinds(wb.load(TABLE.drop(columns="died"), "months"))
    assert "censored_target" not in kinds(wb.load(TABLE.rename(columns={"months": "weight"}), "weight"))


def test_other_follow_up_is_a_leak_in_any_task():
    table = TABLE.assign(DFS_MONTHS=TIME * RNG.random(120))
    assert_as_planted(load(table))
    (found,) = load(table).findings
    assert (found.kind, found.action) == ("follow_up_leak", "fix")
    assert "DFS_MONTHS. (--keep" in found.message
    assert load(table, keep=["DFS_MONTHS"]).kept == ["DFS_MONTHS"]
    assert "DFS_MONTHS" in load(table, accept=["follow_up_leak"]).feature_names
    assert wb.load(table, "died").feature_names == list(GENES)[1:]
    assert "DFS_MONTHS" in wb.load(table, "died", accept=["all"]).feature_names


def test_follow_up_is_told_from_genes_by_name():
    leaks = ["days_to_death", "vital_status", "OS.time", "PFI", "Overall Survival (Months)", "demographic.vital_status"]
    leaks += ["days_to_last_followup", "rfs_event", "time to relapse", "t.dmfs", "futime", "clinical:OS_STATUS"]
    others = ["OS9", "EFS", "TTP", "DSS1", "Os", "survivin", "FOS", "time", "days_to_flowering", "status", "ER_status"]
    assert follow_up_columns([*leaks, *others], None) == list(range(len(leaks)))


def test_the_checks_see_either_half_of_the_outcome_and_count_events():
    assert kinds(load()).keys() == {"too_few_features"} | ({"too_few_samples"} if SEEN.sum() < 75 else set())
    assert "'a' and 'b'" in kinds(load(TABLE.assign(a=TIME * 30.4, b=SEEN)))["target_leak"]
    assert "'a'" in kinds(load(TABLE.assign(a=np.where(SEEN, 1.5 + GENES["gene5"], np.nan))))["target_proxy"]
    assert "target differs" in kinds(load(pd.concat([TABLE, TABLE[:1].assign(months=1)])))["duplicates"]
    rare = load(TABLE.assign(died=np.arange(120) < 20))
    assert "20 events in 120" in kinds(rare)["few_events"]
    assert "has 20 events" in kinds(rare)["too_few_samples"]
    assert wb.check(rare, quick=True).to_dict()["events"] == 20
    assert "cannot_be_split" in kinds(load(TABLE.assign(died=np.arange(120) < 5)))


def test_a_batch_is_blamed_only_if_it_predicts_and_is_offered_only_if_it_can_be_held_out():
    table = TABLE.assign(plate=np.arange(120) % 4, site=np.where(GENES["gene0"] > 0, "a", "b"), arm=SEEN)
    assert "batch_unrelated" in kinds(load(table.drop(columns=["site", "arm"]), batch="plate"))
    assert "concordance 0.6" in kinds(load(table, batch="site", ignore=["arm"]))["batch_confounding"]
    data = load(table, cohort="arm")
    assert not can_be_cohorts(data.cohorts, data)
    with pytest.raises(wb.UserError, match="no event"):
        make_splits(data, 5, 1, 0)


def test_the_signal_is_found_and_is_lost_by_shuffling(monkeypatch):
    monkeypatch.setattr(signal, "PERMUTATIONS", 24)
    monkeypatch.setattr(signal, "_TREES", (20, 20))
    found = wb.check(load(), jobs=1).signal
    assert (found.metric, found.p_value) == ("concordance", 1 / 25)
    assert found.score > 0.65
    order = np.random.default_rng(1).permutation(120)
    assert "no_signal" in wb.check(load(TABLE.assign(months=TIME[order], died=SEEN[order])), jobs=1).reasons


def test_the_ovarian_studies_predict_the_outcome():
    path = shared("cohorts/ovarian_3studies.parquet")
    for options in ({}, {"cohort": "cohort"}):
        data = wb.load(path, time="time", event="event", **options)
        assert (data.X.shape, data.facts.events) == ((277, 2258), 150)
        assert "'GSE8842' has 15 events" in kinds(data)["batch_confounding"]


def test_the_nki_cohort_with_its_covariates():
    table = pd.read_parquet(path := shared("cohorts/breast_nki.parquet"))
    names = ["age", "diameter", "posnodes", "chemotherapy", "hormonaltherapy", "typesurgery", "histolgrade"]
    data = wb.load(path, time="time", event="event", covariates=[*names, "vasc.invasion"])
    assert data.X.shape == (295, 4919)
    assert data.y["time"].tolist() == table["time"].tolist()
    assert data.facts.covariate_summary.samples == (295, 79, 216)
    assert data.covariate_frame["vasc.invasion"].tolist() == table["vasc.invasion"].tolist()
