import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import long_errors

import widebench as wb
from widebench.report.page import html
from widebench.report.tables import frame_table, to_csv
from widebench.report.verdict import verdict
from widebench.report.wording import decimals_for, number

NOISE = np.random.default_rng(0).normal(0, 0.02, (8, 3, 15))


def said(levels, datasets=1, **options):
    errors = np.array(levels)[:, None] + NOISE[:datasets]
    return " ".join(verdict(wb.analyze(long_errors(errors), test_share=0.25, **options)).sentences)


def test_one_dataset_names_the_models_that_cannot_be_told_from_the_best():
    assert "m1 from m0" in said([0.22, 0.205, 0.5])
    assert "cannot tell" not in said([0.2, 0.4, 0.5])
    assert "passes" in said([0.2, 0.4, 0.5])


def test_many_datasets_lead_with_elo_and_its_doubt():
    clear = said([0.4, 0.2, 0.5], 8)
    assert re.search(r"start with m1\. m1 [^.]*highest Elo.* holds", clear)
    assert "might not lead" in said([0.2, 0.2, 0.5], 8)
    assert re.search(r"corrected t test[^.]* 8 of 8 .*m1 \(on d00, d01, d02 and 5 more.* paper's [^.]* on 8", clear)
    assert re.search(r"Wilcoxon test[^.]* 8 of 8 .* confirms 8", said([0.4, 0.2, 0.5], 8, test="wilcoxon"))


def test_few_datasets_lead_with_scores():
    assert re.match(r"[^.]*m1 on d00[^.]*m1 on d01", said([0.4, 0.2, 0.5], 2))


def test_counts_are_not_shown_when_no_test_could_reject():
    (table,) = verdict(wb.analyze(long_errors(NOISE[..., :3] + 1))).tables
    assert "Elo" in table.fields
    assert "At\ntop" not in table.fields


@pytest.mark.parametrize(
    ("value", "text"), [(0.8567, "0.857"), (0.00012345, "0.000123"), (23.456, "23.46"), (45678.9, "45,679")]
)
def test_scores_keep_their_digits_in_any_unit(value, text):
    assert number(value, decimals_for(pd.Series([value]))) == text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("datasets", [1, 3, 8])
def test_without_scripts_the_page_shows_the_verdict_and_keeps_names_as_text(datasets):
    names = ["</script><b>", '"><img src=x>', "[red]a_b & 50%"]
    analysis = wb.analyze(long_errors(NOISE[:datasets] + 1, names), test_share=0.25)
    page = Page(wb.write_report(analysis, "page.html"))
    shown = verdict(analysis)
    assert {*names, *shown.sentences, *shown.tables[0].fields.to_numpy().ravel()} <= set(page.texts)
    assert not page.tags & {"b", "img"}
    assert [address for address in page.addresses if not address.startswith("#")] == ["data:,"]


def test_a_cache_that_cannot_be_written_does_not_fail_a_report(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("WIDEBENCH_CACHE", "file/cache")
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda _: "draw()")
    monkeypatch.setattr(html, "vega", html.vega.__wrapped__)  # without what this process remembers
    assert "draw()" in Page(wb.write_report(long_errors(NOISE[:1] + 1), "page.html")).texts


def test_a_report_overwrites_nothing_but_a_page(small_run):
    with pytest.raises(wb.UserError, match=r"does not end in \.html"):
        wb.write_report(small_run, "cohort.csv")


def test_a_spreadsheet_gets_names_as_text_and_numbers_as_numbers():
    assert to_csv(pd.DataFrame({"model": ["=1+1", "svm"], "r2": [-0.5, 0.1]})) == "model,r2\n'=1+1,-0.5\nsvm,0.1\n"


def test_one_dataset_on_a_grid_says_whether_more_samples_helped():
    table = pd.concat(
        long_errors(np.array([[level], [0.6], [0.7]]) + NOISE[[n]]).assign(features="full", samples=size)
        for n, (level, size) in enumerate([(0.5, 20), (0.2, 40)])
    )
    shown = verdict(wb.analyze(table, test_share=0.25))
    assert re.search(r"20 to 40 .*m0 .*improving .*gain 0\.", shown.sentences[-1])
    assert shown.tables[1].fields[["Samples", "Best", "Confirmed lead"]].to_numpy().tolist() == [
        ["20", "m0", "yes"],
        ["40", "m0", "yes"],
    ]


def test_a_printed_table_keeps_the_digits_of_every_value():
    frame = pd.DataFrame(
        {"mean_score": [30_000.4, 0.8123, 0.000456], "elo": [1, -0.998, 0.614], "elo_low": [1200.4, 7.7, np.nan]}
    )
    assert frame_table("", frame).fields.to_dict("list") == {
        "mean_score": ["30,000", "0.812", "0.000456"],
        "elo": ["1.000", "-0.998", "0.614"],
        "elo_low": ["1200", "8", "-"],
    }


def test_a_reference_that_beats_the_best_is_called_better():
    analysis = wb.analyze(long_errors(np.array([[0.1], [0.3], [0.5]]) + NOISE[:1]), reference="m0", test_share=0.25)
    assert verdict(analysis).tables[0].fields["Against the best"].tolist() == ["better", "best", "worse"]


def test_an_imputed_score_is_never_called_the_best():
    table = long_errors(np.array([[0.1], [0.3], [0.5]]) + NOISE[:1])
    assert verdict(wb.analyze(table.assign(imputed=table["model"] == "m0"))).sentences[0].startswith("m1 scores best")


def test_a_lead_on_one_dataset_of_many_gets_no_interval():
    errors = np.array([[0.1], [0.3], [0.3]]) + NOISE
    errors[1:, 0] = np.nan
    analysis = wb.analyze(long_errors(errors), anchor="m1")
    assert "too few datasets with results" in " ".join(verdict(analysis).sentences)
    assert analysis.leaderboard["elo_low"].isna().tolist() == [True, False, False]
    assert analysis.pairs().query("model == 'm0'")[["elo_low", "win_low"]].isna().all(axis=None)


def test_the_trend_is_that_of_the_width_analysed():
    levels = {(10, 20): 0.3, (10, 40): 0.3, (100, 20): 0.4, (100, 40): 0.1}
    table = pd.concat(
        long_errors(np.array([[level], [0.6], [0.7]]) + NOISE[:1]).assign(features=f, samples=s)
        for (f, s), level in levels.items()
    )
    assert "no clear change" in verdict(wb.analyze(table, cell="10x40", test_share=0.25)).sentences[-1]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.usefixtures("opening_settings_only")
def test_noise_is_not_recommended_for_beating_a_constant_on_macro_f1(classes):
    noise = wb.Dataset(np.random.default_rng(0).normal(size=(160, 200)), np.arange(160) % classes, name="noise")
    options = {"metric": "macro_f1", "repeats": 2, "jobs": 1, "out": "runs/noise", "progress": False}
    analysis = wb.analyze(wb.benchmark(noise, ["linear", "knn"], **options))
    assert not analysis.standings.scores.set_index("model")["tied_with_best"]["constant"]  # by the means alone
    assert not analysis.estimate["better_than_chance"].item()
    assert "That is better" not in verdict(analysis).answers["Score to quote"]
    release = wb.analyze(wb.export(wb.open_run("runs/noise"), "release", samples=False))
    assert "not clearly better than guessing" in " ".join(verdict(release).sentences)
    assert "No model can be recommended" in wb.write_report(analysis).read_text("utf-8")


def test_a_real_signal_is_better_than_guessing(small_run):
    assert verdict(wb.analyze(small_run)).tables[0].fields["Beats\nchance"].tolist() == ["yes"] * 3
