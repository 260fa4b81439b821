"""What could spoil a score is put right, asked about or withheld, and ordinary tables are left alone."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cohort, shared

import widebench as wb
from widebench.data.checks.actions import put_right, quick_findings, require_answers
from widebench.data.checks.repairs import kept_together
from widebench.data.findings import Finding, OpenQuestions

TABLE = cohort(rows=120, columns=80)
MEASURED = cohort(rows=120, columns=80, classes=0)
GENES = list(TABLE.filter(like="gene"))
X = TABLE[GENES].to_numpy()
CASE = (TABLE["y"] == "case").to_numpy()
ROW = np.arange(120)
PERSON = ROW % 40  # each has three rows, and one class
NOISE = np.random.default_rng(1).normal(size=(120, 80))
MONTHS = np.exp(3 + NOISE[:, 0]).round(1)


def actions(table, target="y", **options):
    findings = quick_findings(wb.load(table, target, **options))
    return {(finding.kind, finding.action) for finding in findings if finding.action != "note"}


def with_values(values, table=TABLE):
    return pd.concat([table.drop(columns=GENES), pd.DataFrame(values, columns=GENES)], axis=1)


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


REPEATED = {
    "patient": TABLE.assign(patient=[f"P{n}" for n in PERSON]),
    "marked": TABLE.assign(_PATIENT=100 + PERSON),
    "numbered subject": TABLE.assign(SubjectID=100 + PERSON),
    "cage": TABLE.assign(cage=PERSON),
    "group": TABLE.assign(group=[f"g{n}" for n in PERSON]),
    "repeated id": TABLE.assign(sample_id=[f"s{n}" for n in PERSON]),
    "letters": TABLE.assign(sample_id=[f"03-{n % 40}{'ABC'[n // 40]}" for n in ROW]),
    "visits": TABLE.assign(sample_id=[f"P{n % 40:02}_V{n // 40}" for n in ROW]),
    "replicates": TABLE.assign(sample_id=[f"M{n % 40}-rep{n // 40}" for n in ROW]),
    "numbers": TABLE.assign(sample_id=[f"M{n % 40}.{n // 40}" for n in ROW]),
    "first has no ending": TABLE.assign(sample_id=[f"M{n % 40}{('', '_b', '_c')[n // 40]}" for n in ROW]),
    "barcodes": TABLE.assign(sample_id=[f"TCGA-A1-A0{n % 40:02}-{n // 40}1A" for n in ROW]),
    "copies": with_values(X[PERSON]),
    "nameless replicates": with_values(NOISE[PERSON] + NOISE[::-1, ::-1] / 3),
    "skewed replicates": with_values(np.exp(2 * NOISE[PERSON] + NOISE[::-1, ::-1] / 5)),
}


@pytest.mark.parametrize("case", REPEATED)
def test_a_persons_rows_are_kept_together_until_that_is_undone(case):
    data = wb.load(REPEATED[case], "y")
    assert same_partition(data.groups, PERSON)
    (finding,) = data.findings
    assert finding.action == "fix"
    assert f"(--accept {finding.kind} undoes this.)" in finding.message
    assert wb.load(REPEATED[case], "y", accept=[finding.kind, "near_duplicates"]).groups is None


def test_grouping_by_itself_gives_the_dataset_of_the_flag():
    assert wb.load(REPEATED["patient"], "y").digest == wb.load(REPEATED["patient"], "y", "patient").digest


def test_people_are_joined_with_the_groups_that_were_given_and_with_their_misspellings():
    table = TABLE.assign(patient=ROW // 2, farm=(ROW + 1) // 2 % 61 + 100 * (ROW // 8))
    assert same_partition(wb.load(table, "y", "farm").groups, ROW // 8)
    typed = TABLE.assign(pig=[("p{}", "P{}", "p {}")[n // 40].format(n % 40) for n in ROW])
    assert same_partition(wb.load(typed, "y", "pig").groups, PERSON)


@given(st.integers(0, 999))
def test_joined_groups_are_the_finest_that_divide_neither(seed):
    rng = np.random.default_rng(seed)
    old, ids = rng.integers(25, size=30), rng.choice(["", *"abcdefghijklmnopqrst"], 30)
    joined = kept_together(wb.Dataset(X[:30], CASE[:30], old), ids).groups
    linked = (old[:, None] == old) | ((ids[:, None] == ids) & (ids != ""))
    assert ((np.linalg.matrix_power(linked.astype(float), 30) > 0) == (joined[:, None] == joined)).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["normal", "heavy tails", "sparse counts", "few dimensions", "genotypes", "tissues"])
def test_tables_without_replicates_are_left_alone(kind, seed):
    rng = np.random.default_rng(seed)
    y, noise = [f"tissue {n % 20}" for n in ROW] if kind == "tissues" else CASE, rng.normal(size=(120, 600))
    values = {
        "normal": noise,
        "heavy tails": rng.standard_t(1.5, noise.shape),
        "sparse counts": rng.poisson(np.exp(2 * noise - 3 + rng.normal(size=(120, 1)))),
        "few dimensions": noise[:, :2] @ rng.normal(size=(2, 600)) + noise / 100,
        "genotypes": np.where(
            noise > 0.5, rng.integers(3, size=noise.shape), rng.integers(3, size=(30, 600))[ROW % 30]
        ),
        "tissues": 3 * rng.normal(size=(20, 600))[ROW % 20] + noise,
    }[kind]
    assert put_right(wb.Dataset(values, y)).findings == []


def test_a_long_table_is_searched_in_parts():
    rng = np.random.default_rng(0)
    person = np.arange(2400) // 2
    values = rng.normal(size=(1200, 40))[person] + rng.normal(size=(2400, 40)) / 20
    assert same_partition(put_right(wb.Dataset(values, person % 2)).groups, person)


RESTATING = {
    "code": TABLE.assign(extra=7 * CASE),
    "code with gaps": TABLE.assign(extra=np.where(ROW < 9, np.nan, 1 + CASE)),
    "code among genotypes": with_values((X > 0) + 1.0 * (X > 1)).assign(extra=1 * CASE),
    "other unit": MEASURED.assign(extra=3 - MEASURED["y"] / 7),
    "logarithm": MEASURED.assign(extra=np.exp(MEASURED["y"] / 5)),
    "bands": MEASURED.assign(extra=MEASURED["y"] // 15),
}


@pytest.mark.parametrize("case", RESTATING)
def test_a_column_that_restates_the_target_is_set_aside_until_it_is_kept(case):
    data = wb.load(RESTATING[case], "y")
    assert data.feature_names == GENES
    assert "read straight from 'extra'. It is set aside. (--keep extra undoes this.)" in data.findings[0].message
    assert actions(RESTATING[case], keep="extra") == set()
    assert wb.load(RESTATING[case], "y", keep="extra").feature_names == [*GENES, "extra"]


def test_a_restating_column_leaves_no_trace_in_a_transform_or_a_block():
    counts = with_values(np.exp(X).round())
    options = {"transform": "clr", "blocks": {"a": "gene?", "b": ["extra", "gene??"]}}
    leaky = wb.load(counts.assign(extra=1000 * CASE), "y", **options)
    assert leaky.digest == wb.load(counts, "y", **options | {"blocks": {"a": "gene?", "b": "gene??"}}).digest


@pytest.mark.parametrize(
    "table",
    [
        TABLE.assign(gene7=9 * CASE + NOISE[:, 0]),
        TABLE.assign(troponin=9 * CASE + NOISE[:, 0]),
        TABLE.assign(gene7=np.where(CASE, NOISE[:, 0], np.nan)),
        with_values((X > 0) + 1.0 * (X > 1)).assign(gene7=2.0 * CASE),
        MEASURED.assign(gene7=MEASURED["y"] + NOISE[:, 0]),
    ],
)
def test_a_true_marker_stays_and_raises_no_question(table):
    assert wb.load(table, "y").X.shape[1] == table.shape[1] - 2
    assert actions(table) == set()


def test_arrays_are_put_right_too_and_an_entry_or_a_user_may_accept_all():
    leaky = np.column_stack([X[PERSON], CASE])
    data = put_right(wb.Dataset(leaky, CASE))
    assert (data.X.shape, len(set(data.groups))) == ((120, 80), 40)
    assert put_right(data) is data
    accepted = require_answers(put_right(wb.Dataset(leaky, CASE, accept="all")))
    assert (accepted.digest, {found.action for found in accepted.findings}) == (
        wb.Dataset(leaky, CASE).digest,
        {"note"},
    )


def test_follow_up_in_a_frame_is_no_feature():
    assert put_right(wb.Dataset(TABLE[GENES].assign(OS_MONTHS=MONTHS), CASE)).feature_names == GENES


def plates(flipped, count=4):
    return np.where(CASE ^ (flipped > ROW), 0, count // 2) + ROW // 2 % (count // 2)


@pytest.mark.parametrize("column", ["plate", "Seq_Batch", "site", "scan_date", "_collection site"])
@pytest.mark.parametrize("named", [False, True])
def test_a_batch_has_one_outcome_with_or_without_its_flag(column, named):
    def loaded(labels):
        return wb.load(TABLE.assign(**{column: labels}), "y", batch=column if named else None)

    assert [found.action for found in quick_findings(loaded(plates(4))) if found.spoils] == ["withhold"]
    assert same_partition(loaded(plates(26)).cohorts, plates(26))
    assert same_partition(loaded(plates(20, 12)).groups, plates(20, 12))
    assert not any(found.spoils for found in quick_findings(loaded(plates(26))))
    unrelated = loaded(plates(60))
    assert (unrelated.cohorts, unrelated.groups, unrelated.findings) == (None, None, [])


def test_a_cohort_column_that_repeats_the_classes_is_no_batch():
    assert actions(TABLE.assign(cohort=TABLE["y"])) == set()


EVENT = np.where(CASE, "yes", "no")
COUNTS = np.exp(5 + X).round()
QUESTIONS = {
    "event": (TABLE.assign(relapse=EVENT, DFS_MONTHS=MONTHS).drop(columns="y"), "--target relapse", "censored_target"),
    "status": (TABLE.assign(status=1 * CASE, time=MONTHS).drop(columns="y"), "--target status", "censored_target"),
    "dead": (TABLE.assign(y=np.where(CASE, "Dead", "Alive"), os_days=MONTHS), "--target y", "censored_target"),
    "time": (TABLE.assign(OS_MONTHS=MONTHS, OS_STATUS=1 * CASE), "--target OS_MONTHS", "censored_target"),
    "near copy": (TABLE.assign(old_label=CASE ^ (ROW < 4)), "--target y", "target_proxy"),
    "namesake": (TABLE.assign(y_score=9 * CASE + NOISE[:, 0]), "--target y", "target_proxy"),
    "only in cases": (TABLE.assign(nodules=np.where(CASE, NOISE[:, 0], np.nan)), "--target y", "target_proxy"),
    "second assay": (MEASURED.assign(rerun=MEASURED["y"] + NOISE[:, 0]), "--target y", "target_proxy"),
    "typo": (MEASURED.assign(y=np.where(ROW == 7, 5123.4, MEASURED["y"])), "--target y", "extreme_target"),
    "sign": (MEASURED.assign(y=np.where(ROW == 7, -5123.4, MEASURED["y"])), "--target y", "extreme_target"),
    "half logged": (with_values(np.where(ROW[:, None] < 50, COUNTS, 5 + X)), "--target y", "inconsistent_values"),
    "thousands": (with_values(np.where(COUNTS < 1000, COUNTS, COUNTS / 1000)), "--target y", "inconsistent_values"),
    "restating covariate": (TABLE.assign(arm=EVENT, age=MONTHS), "--target y --covariates arm,age", "target_leak"),
    "later covariate": (TABLE.assign(OS_MONTHS=MONTHS), "--target y --covariates OS_MONTHS", "follow_up_leak"),
    "gaps": (
        TABLE.assign(psa=np.where(CASE | (ROW < 20), MONTHS, np.nan)),
        "--target y --covariates psa",
        "telling_gaps",
    ),
}


@pytest.mark.parametrize("case", QUESTIONS)
def test_a_question_stops_a_run_and_each_command_that_it_prints_answers_it(cli, tmp_path, case):
    table, flags, kind = QUESTIONS[case]
    table.to_csv("t.csv", index=False)
    stopped = cli("run", "t.csv", *flags.split())
    assert stopped.code == 2
    assert not (tmp_path / "runs").exists()
    findings = json.loads(cli("check", "t.csv", *flags.split(), "--quick", "--format", "json").out)["findings"]
    assert [found["kind"] for found in findings if found["action"] == "ask"] == [kind]
    commands = [shlex.split(line) for line in stopped.err.splitlines() if line.startswith("    widebench run ")]
    assert commands
    for _, _, *arguments in commands:
        findings = json.loads(cli("check", *arguments, "--quick", "--format", "json").out)["findings"]
        assert [found["message"] for found in findings if found["action"] in ("ask", "withhold")] == []


def test_python_gets_the_question_with_its_answers_in_words():
    with pytest.raises(
        OpenQuestions, match="If it is, pass --time DFS_MONTHS --event relapse in the place of --target"
    ):
        wb.benchmark(wb.load(QUESTIONS["event"][0], "relapse"), "knn", progress=False)


def test_a_diagnosis_beside_a_follow_up_time_is_no_event():
    table = TABLE.rename(columns={"y": "status"}).assign(OS_MONTHS=MONTHS)
    assert actions(table, "status") == {("follow_up_leak", "fix")}


def test_one_wild_value_or_one_faint_sample_stops_no_run():
    for values in (
        np.where((ROW[:, None] == 3) & (np.arange(80) == 5), 987, X),
        X * np.where(ROW == 3, 1e-3, 1)[:, None],
    ):
        assert actions(with_values(values)) == set()


@pytest.mark.parametrize(
    ("kind", "severity", "spoils"),
    [("repeated_people", "warning", True), ("target_leak", "error", True), ("duplicates", "info", False)],
)
def test_a_fault_that_an_older_run_only_warned_of_spoils_its_score(kind, severity, spoils):
    assert Finding.stored(kind, severity, "").spoils == spoils


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tables/kostic_crc", {("repeated_people", "fix")}),
        ("tables/riboflavin", set()),
        ("tables/bladderbatch", {("batch_confounding", "withhold")}),
        ("cohorts/leukemia_golub", set()),
    ],
)
def test_real_tables(name, expected):
    found = actions(shared(f"{name}.parquet"), "target")
    assert {one for one in found if one[0] != "doubtful_features"} == expected
