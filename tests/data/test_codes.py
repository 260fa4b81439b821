"""Codes such as -999: put right where they are plain, asked about where they may be, and otherwise left alone."""

import numpy as np
import pandas as pd
import pytest
from data.answers import each_answer, fixes, questions
from numpy.testing import assert_array_equal

import widebench as wb
from widebench.data.detection import is_above

RNG = np.random.default_rng(0)
Y = np.arange(80) % 2
TABLE = pd.DataFrame(RNG.normal(size=(80, 12)).round(3)).add_prefix("g").assign(y=Y)
AGES = RNG.integers(30, 76, 80)
CASES = {
    "-999 in a z-score": (TABLE["g0"], -999, 4),
    "one 999 in a z-score": (TABLE["g0"], 999, 1),
    "-9 in an age": (AGES, -9, 1),
    "999 in an age": (AGES, 999, 2),
    "-9 in a genotype": (RNG.integers(-1, 2, 80), -9, 6),
    "99 in a yes or no": (RNG.integers(0, 2, 80), 99, 3),
}


def coded(values, code, times):
    return np.where(np.arange(80) < times, code, values)


@pytest.mark.parametrize("role", [{}, {"covariates": ["g0"]}])
@pytest.mark.parametrize(("values", "code", "times"), CASES.values(), ids=CASES)
def test_a_plain_code_is_missing_here_and_in_new_samples(values, code, times, role):
    table = TABLE.assign(g0=coded(values, code, times))
    data = wb.load(table, "y", **role)
    assert data.digest == wb.load(TABLE.assign(g0=coded(values, np.nan, times)), "y", **role).digest
    assert f"{code} ({times} time" in fixes(data)["missing_code"]
    assert not questions(data)
    assert_array_equal(wb.load_new(table, like=data).X, data.X)
    assert wb.load(table, "y", accept=["missing_code"], **role).digest != data.digest


def test_a_code_goes_before_the_transform_and_spares_the_same_number_elsewhere():
    table = TABLE.abs().assign(
        g0=coded(AGES, 999, 3), g1=coded(RNG.integers(500, 1500, 80), 999, 1), g2=coded(AGES, -9, 2)
    )
    data = wb.load(table, "y", transform="log1p")
    assert np.isnan(data.X).sum(0).tolist() == [3, 0, 2, *[0] * 9]
    assert data.facts.missing_codes == ("-9", "g0=999")
    assert_array_equal(wb.load_new(table, like=data).X, data.X)


@pytest.mark.parametrize("y", [coded(AGES, -999, 6), coded(AGES, 999, 6), coded(Y, -9, 6), coded(Y, 999, 6)])
def test_a_sample_whose_target_is_a_code_is_left_out(y):
    data = wb.load(TABLE.assign(y=y), "y")
    assert (data.y.tolist(), data.rows.tolist()) == (y[6:].tolist(), list(range(6, 80)))
    assert "missing_code" in fixes(data)


@pytest.mark.parametrize("code", [-999, 9999])
def test_so_is_one_whose_time_is(code):
    data = wb.load(TABLE.assign(months=coded(AGES, code, 3)), time="months", event="y")
    assert data.y["time"].tolist() == AGES[3:].tolist()
    assert str(code) in " ".join([*data.notes, *fixes(data).values()])


def test_a_number_that_may_be_a_code_is_asked_about_and_the_answer_spares_other_columns():
    table = TABLE.assign(g0=coded(AGES, 99, 4), g1=coded(RNG.integers(60, 130, 80), 99, 2), g2=coded(AGES, -999, 1))
    unknown, high, real = each_answer(table, "doubtful_code")
    assert np.isnan(unknown.X).sum(0)[:3].tolist() == [4, 0, 1]
    assert is_above(high.X).sum(0)[:3].tolist() == [4, 0, 0]
    assert np.isnan(real.X).sum(0)[:3].tolist() == [0, 0, 1]
    unknown, real = each_answer(table, "doubtful_code", covariates=["g0"])
    assert [np.isnan(data.covariate_matrix).sum() for data in (unknown, real)] == [4, 0]
    unknown, real = each_answer(TABLE.assign(y=coded(Y, 99, 10)), "doubtful_code")
    assert (unknown.classes.tolist(), real.classes.tolist()) == ([0, 1], [0, 1, 99])


def test_999_among_cycles_may_be_a_well_without_signal():
    cycles = (28 + 3 * TABLE.drop(columns="y")).round(2)
    _, high, _ = each_answer(cycles.mask(cycles > 31, 999).assign(y=Y), "doubtful_code")
    assert_array_equal(is_above(high.X), cycles > 31)


REAL = {
    "counts": RNG.negative_binomial(0.3, 0.3 / RNG.lognormal(2, 2, 3000).clip(0.5), (80, 3000)),
    "differences": (RNG.normal(RNG.lognormal(4, 1, 3000), 40, (80, 3000))).round(),
    "logs with a floor": np.log10(RNG.lognormal(-9, 1, (80, 50)) * (RNG.random((80, 50)) < 0.6) + 1e-9),
    "percentages": RNG.integers(40, 100, (80, 50)),
}


@pytest.mark.parametrize("X", REAL.values(), ids=REAL)
def test_real_values_are_left_alone(X):
    assert np.isin(X.astype(np.float32), (-9, 99, 999)).any()
    data = wb.load(pd.DataFrame(X).add_prefix("g").assign(y=Y), "y")
    assert not {"missing_code", "doubtful_code"} & {found.kind for found in data.findings}
