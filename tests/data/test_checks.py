import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cohort, shared

import widebench as wb
from widebench.data.checks.actions import quick_findings
from widebench.data.checks.association import Shuffler, association
from widebench.data.checks.batches import can_be_cohorts
from widebench.data.checks.duplicates import as_points, first_copies
from widebench.models import signal
from widebench.protocol.eligibility import eligible
from widebench.protocol.splits import make_splits

TABLE = cohort(rows=80, columns=120)
GENES = list(TABLE.filter(like="gene"))
CASE = (TABLE["y"] == "case").to_numpy()
NOISE = np.random.default_rng(1).normal(size=(80, 120))


def found(table, **options):
    findings = wb.check(wb.load(table, "y", **options), quick=True).findings
    return {finding.kind: finding for finding in findings if not finding.kind.startswith("too_few")}


def with_rows(rows, values):
    table = TABLE.copy()
    table.loc[rows, GENES] = values
    return table


X = TABLE[GENES].to_numpy()
COUNTS = np.exp(5 + X).round()
PLANTED = {
    "perfect split": (
        TABLE.assign(memory=np.where(CASE, -1, 1) * (0.01 + NOISE[:, 0] ** 2)),
        "target_proxy",
        "warning",
        "splits the classes perfectly: 'memory'. It is used as a true marker",
    ),
    "outlier": (with_rows([9], X[[9]] * 4), "outliers", "info", "1 sample far from all the rest: 's9'"),
    "failed": (with_rows([9], np.where(NOISE[:1] > 1, X[9], np.nan)), "incomplete_samples", "warning", "'s9'"),
    "gaps": (
        with_rows(TABLE.index, np.where(np.arange(120) < 30, np.nan, X)),
        "missing_values",
        "warning",
        "25.0%.* 30 ",
    ),
    "constant": (TABLE.assign(flat=2.5), "constant_features", "info", "1 of 121 features, such as 'flat'"),
    "counts": (with_rows(TABLE.index, np.exp(2 * X).round()), "raw_counts", "info", "--transform clr"),
    "imbalance": (TABLE.assign(y=["a"] * 10 + ["b"] * 70), "imbalance", "info", "7.0 times"),
    "one class": (TABLE.assign(y="case"), "cannot_be_split", "error", "two are needed"),
}


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_sound_table_has_no_finding(classes):
    assert found(cohort(rows=80, columns=120, classes=classes).assign(site=["A"] * 41 + ["B"] * 39)) == {}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_found(fault):
    table, kind, severity, message = PLANTED[fault]
    finding = found(table)[kind]
    assert finding.severity == severity
    assert re.search(message, finding.message)


def quick_kinds(*arguments, **options):
    return [found.kind for found in quick_findings(wb.Dataset(*arguments, **options)) if found.severity != "info"]


def test_a_perfect_split_that_chance_explains_raises_no_alarm():
    noise, y = np.random.default_rng(0).normal(size=(12, 5000)), np.arange(12) % 2
    assert (noise[y == 0].max(0) < noise[y == 1].min(0)).any()
    assert quick_kinds(noise, y) == []
    person = np.arange(120) // 10  # ten rows of one person are no more evidence than one
    repeated = noise[person] + np.random.default_rng(1).normal(size=(120, 5000)) / 1000
    assert quick_kinds(repeated, y[person], person) == []
    assert "target_proxy" in quick_kinds(repeated, y[person])


def test_one_class_that_a_feature_with_gaps_splits_off_is_named():
    y = np.array(["a", "b", "c", "a"] * 20)
    marker = np.where(np.arange(80) < 70, np.where(y == "b", 9, 0) + NOISE[:, 0], np.nan)
    assert "a class ('b') from the rest" in found(TABLE.assign(y=y, marker=marker))["target_proxy"].message


def test_a_skewed_target_or_one_that_is_mostly_zero_has_no_extreme_value():
    for y in (np.exp(NOISE[:, 0]), np.where(np.arange(80) < 78, 0, NOISE[:, 0])):
        assert quick_kinds(X, y, task="regression") == []


def test_very_unequal_folds_get_a_warning():
    table = cohort(rows=200, classes=0).assign(farm=[0] * 188 + [*range(1, 13)])
    assert "to 188 of its 200 rows" in found(table, group="farm")["unequal_folds"].message
    assert "unequal_folds" not in found(table, cohort="farm")


@given(st.integers(0, 999), st.sampled_from([1, 2, 3, 10]), st.booleans())
def test_batches_are_held_out_only_where_the_splits_accept_them(seed, count, grouped):
    rng = np.random.default_rng(seed)
    rows = max(count, rng.integers(14, 40))
    labels, y = np.arange(rows) % count, rng.permutation(rows) < rng.integers(5, 8)
    data = wb.Dataset(np.ones((rows, 1)), y, rng.integers(60, size=rows) if grouped else None, cohorts=labels)
    try:
        accepted = len(make_splits(data, 5, 1, 0)) == count
    except wb.UserError:
        accepted = False
    assert accepted or not can_be_cohorts(data.cohorts, data)


def test_the_permutation_test_finds_a_signal_in_gaps_whatever_the_jobs(monkeypatch):
    monkeypatch.setattr(signal, "_VOTES_FOR_THE_TEST", 3)
    monkeypatch.setattr(signal, "PERMUTATIONS", 24)

    def tested(X, jobs):
        return signal.permutation_test(X, CASE.astype(int), None, True, np.random.default_rng(0), jobs, lambda _: None)

    assert tested(np.where(CASE[:, None], np.nan, NOISE[:, :3]), 1) == (1 / 25, 24)
    assert tested(NOISE, 1) == tested(NOISE, 3)


def test_copies_that_one_group_holds_are_no_leak():
    table = with_rows([7, 8], [X[6], X[9] + NOISE[0] / 20]).assign(pair=np.arange(80) // 2)
    assert {kind: finding.severity for kind, finding in found(table, group="pair").items()} == {"duplicates": "info"}


def test_other_patients_scaffolds_and_rounded_values_raise_no_alarm():
    assert found(TABLE.assign(patient=[f"TCGA-A8-A{n // 2:02}{'AB'[n % 2]}" for n in range(80)])) == {}
    rings = [f"{'C' * (n // 2)}{('c1ccccc1', 'C1CCCCC1')[n % 2]}" for n in range(80)]
    assert found(TABLE.assign(ring=rings), group="ring") == {}
    for values in (np.log2(COUNTS + 1).round(3), np.where(np.arange(120) < 60, COUNTS % 1000, (X + 7).round(3))):
        assert "inconsistent_values" not in found(with_rows(TABLE.index, values))


@pytest.mark.parametrize("classes", [0, 2])
def test_many_small_batches_do_not_predict_the_target_by_chance(classes):
    table = cohort(rows=80, classes=classes).assign(run=np.random.default_rng(0).permutation(80) // 2)
    assert list(found(table, batch="run")) == ["batch_unrelated"]
    ordered = table.sort_values("y").assign(run=np.arange(80) // 8)
    assert found(ordered, batch="run")["batch_confounding"].severity == "error"


def test_batches_that_are_held_out_whole_are_not_said_to_be_unrelated_to_the_target():
    table = cohort(rows=80).sort_values("y").assign(run=np.arange(80) // 8)
    message = found(table, batch="run", group="run")["batch_unrelated"].message
    assert message.endswith("the batch (10 values) is held out whole, so no model is tested on one that it has seen.")


def test_the_batchs_score_agrees_with_scikit_learn():
    from sklearn.metrics import balanced_accuracy_score

    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.2
    batches = np.where(rng.random(20_000) < 0.7, y, ~y).astype(int)
    strength, p_value, _ = association(batches, wb.Dataset(np.ones((20_000, 1)), y))
    assert (strength, p_value) == (pytest.approx(balanced_accuracy_score(y, batches, adjusted=True), abs=0.01), 1 / 200)


@given(st.lists(st.integers(1, 5), min_size=2, max_size=9), st.integers(0, 99))
def test_shuffling_keeps_one_label_for_each_person_and_each_pair_a_pair(sizes, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    by_person = pd.Series(Shuffler(groups % 2, groups)(rng)).groupby(groups)
    assert (by_person.nunique().max(), by_person.first().sum()) == (1, len(sizes) // 2)
    rows = np.arange(2 * len(sizes))
    assert (Shuffler(rows % 2, rows // 2)(rng).reshape(-1, 2).sum(1) == 1).all()
    assert sorted(Shuffler(rows, None)(rng)) == rows.tolist()


@pytest.fixture
def _small_forests(monkeypatch):
    for name, value in {
        "_TREES": (30, 30),
        "_VOTES_FOR_THE_TEST": 6,
        "PERMUTATIONS": 24,
    }.items():
        monkeypatch.setattr(signal, name, value)


def real(name, **options):
    return wb.load(shared(f"tables/{name}.parquet"), "target", **options)


@pytest.mark.usefixtures("_small_forests")
def test_real_tables_with_a_signal_too_much_of_it_and_none():
    data = real("cirrhosis_qin")
    result = wb.check(data, jobs=1)
    assert (result.eligible, result.reasons, result.signal.p_value) == (True, [], 1 / 25)
    assert wb.check(data, quick=True).eligible is None
    shuffled = wb.check(wb.Dataset(data.X, np.random.default_rng(0).permutation(data.y)), jobs=1)
    assert (shuffled.eligible, shuffled.reasons) == (False, ["no_signal"])
    assert wb.check(real("christensen_methylation"), jobs=1).reasons == ["too_easy"]


@pytest.mark.parametrize(
    ("name", "options", "kind", "reasons"),
    [
        ("cirrhosis_multistudy", {"batch": "batch"}, "batch_confounding", ["batch_confounding"]),
        ("riboflavin", {}, "too_few_samples", ["too_few_samples"]),
    ],
)
def test_real_tables_with_known_faults(name, options, kind, reasons):
    result = wb.check(real(name, **options), quick=True)
    assert kind in [finding.kind for finding in result.findings if finding.severity != "info"]
    assert result.reasons == reasons


@pytest.mark.usefixtures("_small_forests")
def test_recognising_people_is_no_signal_once_they_are_groups():
    rng = np.random.default_rng(0)
    person = np.arange(120) // 6
    features = rng.normal(size=(20, 30))[person] + rng.normal(size=(120, 30)) / 5
    assert wb.check(wb.Dataset(features, person % 2, accept="near_duplicates"), jobs=1).signal.score > 0.9
    assert "no_signal" in wb.check(wb.Dataset(features, person % 2, person), jobs=1).reasons


@pytest.mark.usefixtures("_small_forests")
def test_the_regression_score_is_near_scikit_learns_and_a_long_table_is_sampled(monkeypatch):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.metrics import r2_score
    from sklearn.model_selection import KFold, cross_val_predict

    monkeypatch.setattr(signal, "_MOST_ROWS_FOR_THE_TEST", 50)
    data = wb.load(cohort(rows=90, classes=0), "y")
    forest = RandomForestRegressor(100, max_features="sqrt", random_state=0)
    expected = r2_score(data.y, cross_val_predict(forest, data.X, data.y, cv=KFold(5, shuffle=True, random_state=0)))
    assert wb.check(data, jobs=1).signal == signal.Signal("R²", pytest.approx(expected, abs=0.06), 1 / 25, 24)


@pytest.mark.parametrize(
    ("classes", "score", "p_value", "kinds"),
    [
        (2, 0.10, 5 / 101, []),
        (2, 0.09, 0.01, ["weak_signal"]),
        (0, 0.05, 0.01, []),
        (0, 0.04, 0.01, ["weak_signal"]),
        (2, 0.5, 0.05, ["no_signal"]),
        (2, 0.98, 0.01, []),
        (0, 0.981, 0.01, ["too_easy"]),
    ],
)
def test_the_papers_limits(classes, score, p_value, kinds):
    findings = signal.signal_findings(wb.load(cohort(classes=classes), "y"), signal.Signal("", score, p_value, 100))
    assert [finding.kind for finding in findings] == kinds


def test_dropping_a_small_class_keeps_the_batch_aligned_and_spares_the_positive_class():
    table = TABLE.assign(y=["odd"] * 2 + [*TABLE["y"][2:]], run=TABLE["sample_id"])
    data = eligible(wb.load(table, "y", batch="run"))
    assert data.batch.tolist() == data.sample_ids.tolist() == TABLE["sample_id"][2:].tolist()
    with pytest.raises(wb.UserError, match="'odd', has fewer than 5 rows"):
        eligible(wb.load(table, "y", positive="odd"))


def test_samples_that_rounding_made_alike_are_not_called_copies():
    findings = found(TABLE.assign(**{gene: TABLE[gene] + 1e9 for gene in GENES}))
    assert "lost_precision" in findings
    assert not findings.keys() & {"duplicates", "near_duplicates"}


def test_copies_are_told_from_rows_with_the_same_values_in_another_order():
    X = np.random.default_rng(0).integers(0, 2, (300, 7)).astype(np.float32)
    X[::7, 0] = np.nan
    rows = [row.tobytes() for row in X]
    assert first_copies(X).tolist() == [rows.index(row) for row in rows]


@pytest.mark.parametrize("columns", [40, 257, 700])
def test_points_made_in_parts_are_the_projection_of_the_whole_table(columns):
    X = np.random.default_rng(1).lognormal(size=(60, columns)).astype(np.float32)
    X[::9, :5], X[:, 6], X[:, 7] = np.nan, np.nan, 3
    frame = pd.DataFrame(X, dtype=float, copy=True)
    plain = ((frame - frame.mean()) / (frame.max() - frame.min())).fillna(0).to_numpy()
    if columns > 256:
        plain = plain @ np.random.default_rng(0).standard_normal((columns, 256), np.float32)
    np.testing.assert_allclose(as_points(X), plain, atol=1e-4)
    np.testing.assert_array_equal(X, frame)
