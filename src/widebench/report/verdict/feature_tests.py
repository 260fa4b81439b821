"""The tests of every feature, as a table and in words."""

from collections.abc import Iterator

import pandas as pd

from widebench.analysis.cohort.effects import ALPHA
from widebench.analysis.cohort.feature_tests import DEPTH, FeatureTests
from widebench.errors import counted, listed
from widebench.report.tables import TextTable
from widebench.report.wording import decimals_for, number, span

_UNITS = {"log2": "log2 units", "as given": "the table's units", "standard deviations": "standard deviations"}


def effect_in_words(tests: FeatureTests, features: pd.DataFrame) -> str:
    """Return what the effects of these features measure."""
    if tests.is_censored:
        return "the log hazard ratio for one standard deviation of the feature"
    units = " or ".join(_UNITS[scale] for scale in features["scale"].unique())
    if not tests.classes:
        return f"the change for one standard deviation of the target, in {units}"
    one, other = tests.classes if len(tests.classes) == 2 else ("its class", "the rest")
    return f"the mean of {one} less that of {other}, in {units}"


def tests_table(tests: FeatureTests, top: int) -> TextTable:
    """Return a row for each of the features with the least p."""
    features = tests.features.dropna(subset="p").head(top)
    decimals = [decimals_for(row) for _, row in features[["low", "high"]].iterrows()]
    columns = {"Feature": features["feature"]} | ({"Class": features["class"]} if len(tests.classes) > 2 else {})
    numbers = {
        "Effect": list(map(number, features["effect"], decimals)),
        "95% interval": list(map(span, features["low"], features["high"], decimals)),
        **{name: features[name].clip(1e-300).map("{:.2g}".format) for name in ("p", "q")},
    }
    title = f"The {counted(len(features), 'feature')} of {tests.dataset} with the least p"
    note = f"Effect: {effect_in_words(tests, features)}."
    return TextTable(title, pd.DataFrame(columns | numbers), frozenset(numbers), note)


def how_many_pass(tests: FeatureTests) -> Iterator[str]:
    """Yield how many features pass, and what was allowed for."""
    q = tests.features["q"]
    passing, tested = int((q < ALPHA).sum()), counted(int(q.count()), "feature")
    if passing:
        yield f"{passing:,} of {tested} {'has' if passing == 1 else 'have'} q < {ALPHA}."
        yield f"On average, at most {ALPHA:.0%} of such a list is there by chance."
    else:
        yield f"None of {tested} has q < {ALPHA}."
    if untested := int(q.isna().sum()):
        yield f"Another {untested:,} could not be tested, for lack of values that vary."
    yield from _design(tests)


def _design(tests: FeatureTests) -> Iterator[str]:
    if tests.groups:
        paired = tests.paired and not tests.is_censored
        which = "each" if tests.paired == tests.groups else f"the {tests.paired:,} that have more than one"
        within = f", and outcomes are compared within {which}" if paired else ""
        yield f"The {tests.samples:,} samples count as {counted(tests.groups, 'group')}{within}."
    if tests.allowed_for:
        yield f"The tests allow for {listed(tests.allowed_for, most=100)}."
    if tests.lacking_covariates:
        yield f"They leave out the {counted(tests.lacking_covariates, 'sample')} without a value for some covariate."


def methods(tests: FeatureTests) -> Iterator[str]:
    """Yield the sentences for a paper's methods."""
    yield f"Each feature was tested by itself in {counted(tests.samples, 'sample')}."
    if (tests.features["samples"] < tests.samples).any():
        if tests.is_censored:
            yield "A missing value counted as the feature's expected value, given any covariates and cohorts."
        else:
            yield "A sample that lacked a feature's value was left out of that feature's test."
    if DEPTH in tests.allowed_for:
        yield "Counts were divided by each sample's depth."
    if (tests.features["scale"] == "log2").any():
        yield "Skewed values were taken as log2, with a zero as half the feature's least value."
    yield "Far values were winsorised."
    if tests.is_censored:
        yield "The effect is from a Cox model, and p is the larger of those of its plain and its robust score test."
    else:
        yield (
            f"The effect is from a linear model{' with correlated errors within a group' if tests.groups else ''}, and "
            "p is the larger of those of its score test and of a t test with robust standard errors."
        )
    if len(tests.classes) > 2:
        yield "Each class was set against the rest, and the least p was kept, with Bonferroni's correction."
    yield from _design(tests)
    yield "The false discovery rate was controlled by the method of Benjamini and Hochberg."
