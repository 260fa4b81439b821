"""Values beyond a limit: how they are read, and the fill that a fit learns for them."""

import numpy as np
import pandas as pd
import pytest
from data.answers import each_answer, fixes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from vendor_files import EXPORTS, LABELS

import widebench as wb
from widebench.data.detection import ABOVE, BELOW, LimitFill, filled, filled_rows, is_above, is_below, is_gap
from widebench.data.kinds import kind_of
from widebench.protocol.budgets import usable_columns

RNG = np.random.default_rng(0)
CASE = np.arange(60) % 2 == 0
AMOUNTS = pd.DataFrame(RNG.lognormal(3, 1.5, (60, 12)).round(3)).add_prefix("m")
CYCLES = pd.DataFrame(RNG.normal(28, 3, (60, 12)).round(3)).add_prefix("m")
FIRST = np.arange(60) < 5


def table(values, word, column="m1", rows=FIRST):
    return values.assign(**{column: values[column].astype(object).mask(rows, word)}, y=CASE)


def sides(data):
    return [int(test(data.X).sum()) for test in (is_below, is_above, is_gap)]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        *((word, [5, 0, 0]) for word in ("<LOD", "< LLOQ", "n.d.", "BLQ", "OOR <", "Not detected", "Undetermined")),
        *((word, [0, 5, 0]) for word in (">ULOQ", "OOR >", "above LOQ", "ALQ", "> Max", "> 1,000")),
        ("unknown", [0, 0, 5]),
    ],
)
def test_a_word_among_amounts_keeps_its_side_until_it_is_declared_missing(word, expected):
    data = wb.load(table(AMOUNTS, word), "y")
    assert sides(data) == expected
    assert (f"{word!r} (5)" in fixes(data).get("beyond_limit", "")) == (word != "unknown")
    plain = wb.load(table(AMOUNTS, np.nan), "y")
    assert (data.digest == plain.digest) == (word == "unknown")
    assert wb.load(table(AMOUNTS, word), "y", missing=[word]).digest == plain.digest
    assert wb.Dataset(table(AMOUNTS, word).drop(columns="y"), CASE).digest == data.digest
    assert wb.Dataset(data.X, data.y).digest == data.digest


def test_a_table_without_such_values_has_the_digest_of_the_first_releases():
    X = np.array([[1, np.nan], [-0.0, 2.5]] * 10)
    assert wb.Dataset(X, [0, 1] * 10).digest == "eea151bb814eb0a25de0747a8d975902e1aa63052801f29712b5e595c67a29b8"


@pytest.mark.parametrize(
    ("word", "number"),
    [
        *(("<0.05", 0.05), ("<0,05", 0.05), ("<1", 1), ("< -2", -2), (">1000 pg/mL", 1000), ("> 89", 89)),
        *((word, 90) for word in ("90+", "≥90", ">=90", "90 or older", "over 90")),
    ],
)
def test_a_written_bound_is_its_number_in_features_covariates_and_targets(word, number):
    values = table(AMOUNTS, word)
    feature, covariate = wb.load(values, "y"), wb.load(values, "y", covariates=["m1"])
    target = wb.load(values.drop(columns="y"), "m1")
    for data, column in ((feature, feature.X[:, 1]), (covariate, covariate.covariate_matrix), (target, target.y)):
        np.testing.assert_allclose(column[:5], number, rtol=1e-6)
        assert [found.message.count(f"{word!r} (5)") for found in data.findings] == [1]
    assert sides(wb.load(values, "y", missing=[word])) == [0, 0, 5]
    assert len(wb.load(values.drop(columns="y"), "m1", missing=[word]).y) == 55


def test_a_bound_on_another_scale_gives_only_its_side():
    values = table(np.log10(AMOUNTS * 1000).round(2), "<50")
    assert sides(wb.load(values, "y")) == [5, 0, 0]
    low, unknown = each_answer(values, "beyond_limit", covariates=["m1"])
    assert (is_below(low.covariate_matrix).sum(), is_gap(unknown.covariate_matrix).sum()) == (5, 5)
    low, unknown = each_answer(values.drop(columns="y"), "beyond_limit", target="m1")
    assert (low.y[:5].tolist(), len(unknown.y)) == ([unknown.y.min()] * 5, 55)


def test_many_bounds_are_undone_by_a_pattern():
    values = table(AMOUNTS, [f"<{n}" for n in range(60)])
    assert "--missing '<*'" in fixes(wb.load(values, "y"))["beyond_limit"]
    assert sides(wb.load(values, "y", missing=["<*"])) == [0, 0, 5]


def test_a_target_or_covariate_beyond_a_limit_is_low_but_nd_may_be_not_done():
    data = wb.load(table(AMOUNTS, "<LOD").drop(columns="y"), "m1")
    assert data.y[:5].tolist() == [AMOUNTS["m1"][5:].min()] * 5
    for word, test in (("<LOD", is_below), (">ULOQ", is_above), ("ND", is_gap)):
        assert_array_equal(test(wb.load(table(AMOUNTS, word), "y", covariates=["m1"]).covariate_matrix[:, 0]), FIRST)


def test_what_holds_among_the_features_leaves_levels_and_classes_alone():
    values = table(AMOUNTS, "ND").assign(y=np.where(CASE, "<50", "50+"), band=["<5", "ND", "9+"] * 20)
    data = wb.load(values, "y", covariates=["band"], missing=["<*"], below_limit=["ND"])
    assert (data.classes.tolist(), data.covariates[0].levels, sides(data)) == (
        ["50+", "<50"],
        ("9+", "<5", "ND"),
        [5, 0, 0],
    )


def test_what_pcr_did_not_detect_has_a_high_ct():
    assert sides(wb.load(table(CYCLES, "Undetermined"), "y")) == [0, 5, 0]
    assert sides(wb.load(table(CYCLES, "<LOD").add_suffix(" Ct"), "y Ct")) == [0, 5, 0]
    assert sides(wb.load(table(CYCLES, "<LOD"), "y")) == [5, 0, 0]  # as logged intensities
    long = table(CYCLES, "not detected").reset_index(names="sample").melt(["sample", "y"], None, "Target Name", "CT")
    assert sides(wb.load(long, "y")) == [0, 5, 0]


@pytest.mark.parametrize("values", [table(CYCLES - 25, "Undetermined"), CYCLES.mask(CYCLES > 29, "ND").assign(y=CASE)])
def test_an_unclear_side_is_asked_for(values):
    count = int(values.isin(["Undetermined", "ND"]).to_numpy().sum())
    answered = each_answer(values, "beyond_limit")
    assert [sides(data) for data in answered] == [[0, count, 0], [count, 0, 0], [0, 0, count]]
    assert is_above(wb.load_new(values, like=answered[0]).X).sum() == count


@pytest.mark.parametrize("name", ["proteinGroups.txt", "report.tsv", "report.pg_matrix.tsv", "spectronaut.tsv"])
def test_what_a_mass_spectrometer_did_not_find_is_low(name, tmp_path):
    (path := tmp_path / name).write_text(EXPORTS[name])
    assert sides(wb.load(path, labels=LABELS)) == [1, 0, 0]
    assert sides(wb.load(path, labels=LABELS, missing=[0, "NA"])) == [0, 0, 1]


def test_the_user_can_declare_words_numbers_and_gaps():
    for word in ("weak", 0, np.nan):
        assert sides(wb.load(table(AMOUNTS, word), "y", below_limit=["weak", 0, "NA"])) == [5, 0, 0]
    assert sides(wb.load(table(CYCLES, 40), "y", above_limit=[40])) == [0, 5, 0]


@pytest.mark.parametrize("transform", [None, "log1p", "cpm", "clr", "log-abundance", "rank"])
def test_a_held_out_row_changes_no_training_value(transform):
    values = AMOUNTS.mask(AMOUNTS < 10, "<LOD").mask(AMOUNTS > 200, ">ULOQ").assign(y=CASE)
    other = values.copy()
    other.iloc[59, :12] = [1e-4, 1e6] * 6
    train, columns = np.arange(50), np.arange(12)
    first, second = (wb.load(one, "y", transform=transform).X for one in (values, other))
    assert_array_equal(is_below(first), AMOUNTS < 10)
    fitted_on = filled_rows(first, train, columns, train)
    assert_array_equal(fitted_on, filled_rows(second, train, columns, train))
    assert np.isfinite(fitted_on).all()
    assert (fitted_on < np.nanmin(first[train], 0))[is_below(first[train])].all()
    assert (fitted_on > np.nanmax(first[train], 0))[is_above(first[train])].all()


@settings(deadline=None, max_examples=60, derandomize=True)
@given(arrays(np.float32, (7, 3), elements=st.floats(-1e6, 1e6, width=32).filter(lambda x: x == 0 or abs(x) > 1e-6)))
def test_the_fill_lies_outside_the_measured_values_and_keeps_their_sign(X):
    low, high = LimitFill.learn(X)
    assert ((low <= X.min(0)) & (high >= X.max(0))).all()
    assert ((low > 0) == (X.min(0) > 0))[X.min(0) >= 0].all()


def test_the_fill_suits_a_logged_scale_and_gives_back_no_value():
    X = np.array([[22.137, 0.731], [25, 40], [27, 900], [BELOW, BELOW], [ABOVE, np.nan]], np.float32)
    np.testing.assert_allclose(filled(X)[3:], [[20, 0.3], [28, np.nan]])


def test_a_feature_that_is_mostly_too_low_is_used_unless_it_is_never_measured():
    values = table(AMOUNTS, "<LOD", rows=np.arange(60) < 50).assign(m2="<LOD", m3=AMOUNTS["m3"].where(FIRST))
    assert usable_columns(wb.load(values, "y").X, np.arange(60)).tolist() == [0, 1, *range(4, 12)]


def test_a_sample_with_nothing_detected_in_a_block_does_not_lack_it():
    assert wb.load(table(AMOUNTS, "<LOD"), "y", blocks={"one": "m1"}).facts.lacking_block == {"one": 0, "other": 0}


def test_any_model_finds_a_marker_that_is_too_low_in_the_cases():
    values = table(CYCLES, "<LOD", rows=CASE)
    scores = []
    for options in ({}, {"missing": ["<LOD"]}):
        data = wb.load(values, "y", name=f"table{len(options)}", **options)
        run = wb.benchmark(
            data,
            [wb.Model("mine", classifier=make_pipeline(SimpleImputer(), LogisticRegression(max_iter=1000)))],
            metric="auroc",
            repeats=1,
            out=data.name,
        )
        scores.append(run.scores().query("model == 'mine'")["auroc"].mean())
    assert scores[0] > 0.95
    assert scores[1] < 0.75


def test_small_sparse_counts_are_counts():
    cells = RNG.negative_binomial(0.05, 0.25, (200, 500)).clip(max=37).astype(np.float32)
    assert (kind_of(cells), (cells == 0).mean() > 0.9) == ("counts", True)
    assert kind_of(cells.clip(max=2)) == "genotypes"
    assert kind_of(RNG.integers(1, 90, (50, 50)).astype(np.float32)) == "measurements"
