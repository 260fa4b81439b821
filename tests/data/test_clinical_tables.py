"""Clinical tables as they are kept: follow-up in several columns, several rows for an id, and ids at several levels."""

import shlex

import numpy as np
import pandas as pd
import pytest
from data.answers import fixes, questions, with_answer
from numpy.testing import assert_allclose, assert_array_equal

import widebench as wb
from widebench.data.findings import OpenQuestions

RNG = np.random.default_rng(0)
IDS = [f"P{n:02}" for n in range(60)]
GENES = pd.DataFrame(RNG.normal(size=(60, 6)).astype(np.float32), pd.Index(IDS, name="patient")).add_prefix("gene")
DAYS, SEEN = RNG.integers(100, 2_000, 60), np.arange(60) % 2 == 0
EARLIER = np.where(np.arange(60) % 3, DAYS - RNG.integers(40, 90, 60), np.nan)
AT_EVENT, AT_LAST = np.where(SEEN, DAYS, np.nan), np.where(SEEN, EARLIER, DAYS)
ENTRY = pd.Timestamp("2010-01-01") + pd.to_timedelta(RNG.integers(0, 900, 60), "D")
VITAL = np.where(SEEN, "Dead", "Alive")
Y = np.where(SEEN, "case", "control")


def labels(**columns):
    return pd.DataFrame({"patient": IDS} | columns)


def load(table, data=GENES, **options):
    table.to_csv("labels.csv", index=False)
    return wb.load(data, labels="labels.csv", **options)


def answers(table, data=GENES, **options):
    """Return the dataset that each answer to the one question gives, by its options."""
    try:
        (asked,) = questions(load(table, data, **options))
    except OpenQuestions as raised:
        (asked,) = raised.questions
    return {shlex.join(answer.add): load(table, data, **with_answer(answer, options)) for answer in asked.answers}


def assert_as_planted(data, days=DAYS):
    assert_array_equal(data.y["event"], SEEN)
    assert_allclose(data.y["time"], days)
    assert (data.feature_names, questions(data)) == (list(GENES), [])


@pytest.mark.parametrize(
    ("death", "contact"),
    [
        ("days_to_death", "days_to_last_follow_up"),
        ("death_days_to", "last_contact_days_to"),
        ("demographic.days_to_death", "diagnoses.days_to_last_followup"),
        ("TimeToDeath", "FollowUpTime"),
    ],
)
def test_a_time_for_the_dead_and_another_for_the_living_are_joined(death, contact):
    relapse = np.where(np.arange(60) % 4 == 0, 50, np.nan)
    table = labels(days_to_recurrence=relapse, vital_status=VITAL, **{death: AT_EVENT, contact: AT_LAST})
    for time in (death, contact, f"{death},{contact}", f"{contact}, {death}"):
        data = load(table, time=time, event="vital_status")
        assert_as_planted(data)
        assert f"{death!r} for the events, and {contact!r} for the censored" in fixes(data)["split_follow_up"]
    one_table = GENES.reset_index().merge(table.drop(columns="days_to_recurrence"))
    assert_as_planted(wb.load(one_table, time=contact, event="vital_status"))


def test_the_advice_for_an_event_as_the_target_gives_the_times_of_that_event():
    table = labels(
        days_to_recurrence=DAYS / 2, vital_status=VITAL, days_to_death=AT_EVENT, days_to_last_contact=AT_LAST
    )
    survival = questions(load(table, target="vital_status", positive="Dead"))[0].answers[0]
    assert survival.remove == ("--target", "--positive")
    assert_as_planted(load(table, **with_answer(survival, {})))


def test_units_are_converted_or_asked_about_and_a_zero_for_the_living_is_no_time():
    table = labels(status=VITAL, days_to_death=np.nan_to_num(AT_EVENT), followup_years=AT_LAST / 365.25)
    assert_as_planted(load(table, time="days_to_death", event="status"))
    table = labels(status=VITAL, days_to_death=AT_EVENT, followup=AT_LAST)
    assert_as_planted(answers(table, time="followup", event="status")["--time followup,days_to_death"])
    table = labels(status=VITAL, time1=AT_EVENT, time2=np.where(SEEN, np.nan, DAYS))
    assert_as_planted(answers(table, time="time1", event="status")["--time time1,time2"])


@pytest.mark.parametrize("no_event", [-1, 9999, DAYS])
def test_the_time_of_an_event_may_be_filled_in_for_those_without_it(no_event):
    table = labels(relapse=SEEN, days_to_relapse=np.where(SEEN, DAYS, no_event), follow_up_days=DAYS + 300 * SEEN)
    for time in ("days_to_relapse", "follow_up_days"):
        assert_as_planted(load(table.assign(last_contact_year=2015), time=time, event="relapse"))


def test_a_time_that_only_the_events_have_is_asked_about_whatever_its_name():
    table = labels(vital_status=VITAL, survival_days=AT_EVENT, days_to_censor=np.where(SEEN, DAYS - 50, DAYS))
    given = answers(table, time="days_to_censor", event="vital_status")
    assert_as_planted(given["--time days_to_censor,survival_days"])


def test_a_complete_time_is_left_alone():
    months = (DAYS / 30.4).round(1)
    table = labels(OS=SEEN, OS_MONTHS=months, follow_up=months, days_to_death=AT_EVENT, days_to_last_contact=AT_LAST)
    for time in ("OS_MONTHS", "follow_up"):
        data = load(table, time=time, event="OS")
        assert_as_planted(data, months)
        assert not data.findings


def test_progression_free_survival_ends_at_the_first_of_its_events():
    relapse = np.where(np.arange(60) % 4 == 0, DAYS, np.nan)
    table = labels(
        pfs=SEEN, days_to_relapse=relapse, days_to_death=AT_EVENT + 9 * (relapse > 0), follow_up_days=AT_LAST
    )
    assert_as_planted(load(table, time="follow_up_days", event="pfs"))


def test_ages_at_entry_and_at_exit_give_their_difference():
    table = labels(dead=SEEN, age_in=50 + DAYS % 7, age_out=50 + DAYS % 7 + DAYS / 400)
    assert_as_planted(load(table, time="age_in,age_out", event="dead"), DAYS / 400)


def dated(form):
    def written(days):
        dates = ENTRY + pd.to_timedelta(days, "D")
        return (dates - pd.Timestamp("1899-12-30")).days if form == "serial" else dates.strftime(form)

    return labels(
        birth_date=written(DAYS * 0 - 9_000),
        date_of_diagnosis=written(DAYS * 0),
        status=VITAL,
        date_of_death=written(AT_EVENT),
        last_contact_date=written(AT_LAST),
    )


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d%b%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y/%m/%d %H:%M",
        "%Y%m%d",
        "serial",
    ],
)
def test_dates_give_days_from_entry(form):
    table = dated(form)
    for time in ("date_of_death", "last_contact_date", "date_of_diagnosis", ",".join(table.filter(regex="^(da|la)"))):
        assert_as_planted(load(table, time=time, event="status"))
    assert_as_planted(load(table.drop(columns="status"), time="last_contact_date", event="date_of_death"))
    GENES.reset_index().merge(table.drop(columns="birth_date")).to_csv("one.csv", index=False)
    assert_as_planted(wb.load("one.csv", time="date_of_death", event="status"))


def test_doubtful_dates_are_never_guessed():
    table, options = dated("%Y-%m-%d"), {"time": "date_of_death", "event": "status"}
    _, from_surgery = answers(table.assign(surgery_date=ENTRY + pd.Timedelta(days=5)), **options).values()
    assert_as_planted(from_surgery, DAYS - 5)
    early = table.assign(date_of_diagnosis=["2030-01-01", *table["date_of_diagnosis"][1:]])
    for spoilt, message in (
        (dated("0%w/11/%Y").replace("^00", "07", regex=True), "before the month or after"),
        (table.drop(columns="date_of_diagnosis"), "needs the date on which follow-up began"),
        (table.assign(date_of_death=["2015-02-30", *table["date_of_death"][1:]]), "sample 1 has '2015-02-30'"),
        (table.assign(last_contact_date=["2015-02", *table["last_contact_date"][1:]]), "sample 1 has '2015-02'"),
        (early, "ends before 'date_of_diagnosis' in 1 sample"),
    ):
        with pytest.raises(wb.UserError, match=message):
            load(spoilt, **options)


def test_rows_of_one_outcome_are_not_dropped_in_passing():
    few = SEEN & (np.arange(60) < 24)
    (accepted,) = answers(labels(dead=SEEN, t=np.where(few, np.nan, DAYS)), time="t", event="dead").values()
    assert (len(accepted.y), "12 more events" in accepted.notes[0]) == (48, True)
    assert not questions(load(labels(dead=SEEN, t=np.where(np.arange(60) < 24, np.nan, DAYS)), time="t", event="dead"))
    misspelt = labels(y=Y).assign(patient=np.where(few, [f"case {n}" for n in range(60)], IDS))
    assert [*answers(misspelt, target="y")] == ["--accept lopsided_loss"]
    assert "12 of them are 'case'" in " ".join(load(labels(y=Y), GENES[~few], target="y").notes)
    assert "12 of them are 'case'" in " ".join(load(labels(y=Y, old=few), target="y", where="old=0").notes)
    GENES[~few].to_csv("rna.csv")
    assert [found.kind for found in questions(wb.load(labels(y=Y), "y", blocks="rna=rna.csv"))] == ["lopsided_loss"]


ENDPOINTS = pd.concat(
    [
        labels(PARAMCD="PFS", AVAL=DAYS // 2, dead=1, age=np.nan),
        labels(PARAMCD="OS", AVAL=DAYS, dead=SEEN * 1, age=DAYS),
    ]
)


def test_where_chooses_the_endpoint_before_repeats_are_judged():
    options = {"time": "AVAL", "event": "dead"}
    found = answers(ENDPOINTS, **options)
    assert [*found] == ["--where PARAMCD=PFS", "--where PARAMCD=OS"]
    assert_as_planted(found["--where PARAMCD=OS"])
    assert_as_planted(load(ENDPOINTS, **options, where="PARAMCD!=PFS"))
    assert len(load(ENDPOINTS, **options, where=["PARAMCD=PFS", "age>900"]).y) == (DAYS > 900).sum()


def test_a_gap_in_one_endpoint_is_not_filled_from_another():
    table = ENDPOINTS.reset_index(drop=True).drop(index=61)
    table.loc[60, "AVAL"] = np.nan
    assert load(table, time="AVAL", event="dead", where="PARAMCD=OS").rows.tolist() == [*range(2, 60)]


def test_one_visit_is_never_offered_as_the_end_of_follow_up():
    with pytest.raises(wb.UserError, match="row of its first event"):
        load(ENDPOINTS.rename(columns={"PARAMCD": "visit"}), time="AVAL", event="dead")


VISITS = pd.concat([labels(visit="first", age=DAYS, kg=DAYS, y="not reported"), labels(visit="last", kg=DAYS + 1, y=Y)])


@pytest.mark.parametrize("where", [[], ["visit=last"], ["visit=first"]])
def test_a_blank_contradicts_nothing(where):
    data = load(VISITS, target="y", covariates="age", where=where)
    assert (data.y.tolist(), data.covariate_frame["age"].tolist()) == (Y.tolist(), DAYS.tolist())


def test_rows_that_differ_only_in_case_agree():
    table = pd.concat([labels(vital=words, days=DAYS) for words in (VITAL, np.char.upper(VITAL))])
    assert_as_planted(load(table, time="days", event="vital"))


def test_a_covariate_that_changes_between_visits_is_asked_about():
    first, last = answers(VISITS, target="y", covariates=["kg"]).values()
    assert_array_equal([first.covariate_frame["kg"], last.covariate_frame["kg"]], [DAYS, DAYS + 1])


def test_samples_of_several_visits_get_the_labels_of_their_own():
    data = pd.concat([GENES.assign(visit="First"), (GENES + 1).assign(visit="Last")]).reset_index()
    data = load(VISITS[::-1], data, target="kg", covariates="age", accept="all")
    assert (data.y.tolist(), data.covariate_frame["age"].tolist()) == ([*DAYS, *DAYS + 1], [*DAYS, *DAYS])


def of_samples(first, second, count=10):
    """Return a sample of each patient, then a second of some."""
    return pd.concat([GENES.rename(first.format), (GENES[:count] * 2).rename(second.format)]).rename_axis("sample")


@pytest.mark.parametrize("key", ["patient", "sample"])
@pytest.mark.parametrize("forms", [("{}-T1", "{}-T2"), ("{}A", "{}B"), ("{}_tumour", "{}_relapse"), ("{}.1", "{}.2")])
def test_each_sample_gets_the_labels_of_the_patient_whose_id_begins_its_own(key, forms):
    for table in (of_samples(*forms), of_samples(*forms).T):
        data = load(labels(y=Y).rename(columns={"patient": key}), table, target="y")
        assert (data.y.tolist(), questions(data)) == ([*Y, *Y[:10]], [])
        assert data.groups[60:].tolist() == data.groups[:10].tolist()


def test_labels_of_samples_serve_data_of_patients_if_they_agree():
    table = pd.concat([labels(y=Y, site="a"), labels(y=Y, site="b")[:9]]).rename(columns={"patient": "sample"})
    table["sample"] += "-" + table["site"]
    assert load(table, target="y").y.tolist() == Y.tolist()
    table.loc[table["site"] == "b", "y"] = "other"
    assert answers(table, target="y")["--where site=a"].y.tolist() == Y.tolist()


def test_endings_that_may_be_quantities_are_asked_about():
    found = answers(labels(y=Y), of_samples("{}_count", "{}_fpkm", 60).T, target="y")
    assert_array_equal(found["--where id_ending=fpkm"].X, 2 * GENES)
    assert len(found["--accept shared_labels"].y) == 120


TCGA = labels(y=Y).assign(patient=[f"TCGA-AB-1{id}" for id in IDS])
ALIQUOTS = of_samples("TCGA-AB-1{}-01A-11R-07", "TCGA-AB-1{}-11A-11R-07")


@pytest.mark.parametrize("table", [ALIQUOTS, ALIQUOTS.rename(lambda id: id.replace("-", ".")[:15])])
def test_normal_tissue_is_named_with_the_option_that_leaves_it_out(table):
    (found,) = (found for found in load(TCGA, table.T, target="y").findings if found.kind == "normal_tissue")
    assert (
        "10 of the samples are normal tissue, and have their patients' labels. --where barcode_tissue=tumour"
        in found.message
    )
    assert_array_equal(load(TCGA, table.T, target="y", where="barcode_tissue=tumour").X, GENES)


def test_blocks_are_joined_across_levels():
    ALIQUOTS[::-1].rename(lambda id: id.replace("11R", "12D")).to_csv("dna.csv")
    assert_array_equal(wb.load(TCGA, "y", blocks="dna=dna.csv").X, GENES)
    both = load(TCGA, ALIQUOTS, target="y", blocks="dna=dna.csv")
    assert_array_equal(both.X, np.hstack([ALIQUOTS, ALIQUOTS]))
    GENES.to_csv("germline.csv")
    data = load(labels(y=Y), of_samples("{}_pre", "{}_post"), target="y", blocks="dna=germline.csv")
    assert_array_equal(data.X[:, 6:], pd.concat([GENES, GENES[:10]]))
    of_samples("{}_pre", "{}_post").to_csv("rna.csv")
    with pytest.raises(wb.UserError, match=r"both 'P00_post' and 'P00_pre'.*give rna.csv as the data"):
        wb.load(labels(y=Y), "y", blocks="rna=rna.csv")


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (("{}_T", "{}_M"), "{}_N", "differ in their endings"),
        (("s-{}", "t-{}"), "S {}", "only in case, punctuation"),
        (("T_{}", "N_{}"), "{}", "Several of the data's ids hold the same id"),
    ],
)
def test_no_ids_in_common_names_the_cause(ours, theirs, cause):
    with pytest.raises(wb.UserError, match=f"no sample ids in common.*{cause}"):
        load(labels(y=Y).assign(patient=[*map(theirs.format, IDS)]), of_samples(*ours), target="y")
