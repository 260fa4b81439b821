"""What tools write beside their measurements: diagnostics, controls, totals, p-values and replicate wells."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from vendor_files import EXPORTS, LABELS, NAMES, WIDE, X, feature_rows, long, tsv

import widebench as wb
from widebench.data.kinds import kind_of


def load(text, name="table.tsv", **options):
    Path(name).write_text(text, "utf-8")
    return wb.load(name, labels=LABELS, **options)


def assert_is_the_study(data):
    assert (data.feature_names, [found.kind for found in data.findings]) == (NAMES, [])
    assert_array_equal(data.X, X)


BOOKKEEPING = [
    *("diagnostics_Image-original_Mean", "T2_diagnostics_Mask-original_VoxelNum", "ExecutionTime_01Images"),
    *("UNMAPPED", "UNGROUPED|unclassified", "P1|g__Blautia.s__Blautia_obeum", "P1|unclassified"),
    *("Inc Ctrl 1", "Amplification control 2", "ERCC-00002", "POS_A(128)", "P2_pval", "P2 LOD"),
    *("NEG_CTRL_ANT1", "Positive control 2", "IgG1_isotype_control", "DarkCorner"),
]
FEATURES = ["ERCC1", "P2_sd", "Q9|g__Blautia.s__obeum", "f__Lach", "f__Lach|g__Blautia", "NEGR1", "diagnostics"]


@pytest.mark.parametrize("turned", [False, True])
def test_bookkeeping_is_set_aside_by_name_and_can_be_kept(turned):
    rng = np.random.default_rng(0)
    table = WIDE.assign(**{name: rng.random(24) for name in (*BOOKKEEPING, *FEATURES)})
    text = tsv(table.T.rename_axis("feature") if turned else table, index=True)
    data = load(text)
    assert data.feature_names == [*NAMES, *FEATURES]
    assert all(name in " ".join(data.notes) for name in BOOKKEEPING)
    assert load(text, keep="UNMAPPED").kept == ["UNMAPPED"]
    assert "UNMAPPED" in load(text, accept="all").feature_names


@pytest.mark.parametrize(
    "headings",
    [
        ("{}", "{}.Detection.Pval"),
        ("{}", "Detection-{}"),
        ("{}", "{}_ABS_CALL", "{} (SD)"),
        ("{}_value", "{}_p.value"),
        ("{}.AVG_Beta", "{}.Intensity", "{}.Signal_A", "{}.Detection Pval"),
        ("AVG_Signal-{}", "BEAD_STDEV-{}"),
    ],
)
def test_a_samples_other_columns_are_no_samples(headings):
    assert_is_the_study(load(feature_rows({"ID_REF": NAMES}, *headings)))


def test_a_column_that_is_set_aside_already_may_be_ignored():
    assert_is_the_study(load(feature_rows({"ID_REF": NAMES}, "{}", "{} pval"), ignore="S01 pval"))


def test_maxquants_totals_over_plexes_are_no_samples():
    about = {"Protein IDs": NAMES, "Reporter intensity corrected 1": 7.5}
    assert_is_the_study(load(feature_rows(about, "Reporter intensity corrected 1 {}")))


def test_metidq_is_known_without_its_sample_identification():
    about = {"sample": WIDE.index, "Sample Type": "Sample", "Sample Bar Code": np.arange(24) % 7, "Sample Volume": 10.5}
    assert_is_the_study(load(tsv(pd.DataFrame(about).join(WIDE.reset_index(drop=True)))))


def test_somascans_controls_are_no_features():
    types = ["Type", "Spuriomer", "Hybridization Control Elution", *["Protein"] * 10]
    organisms = ["Organism", *["Human"] * 11, "Mouse"]
    rows = "".join("\t" * 5 + "\t".join(row) + "\n" for row in (types, organisms))
    text = EXPORTS["study.adat"].replace("PlateId", rows + "PlateId")
    assert load(text, "study.adat").feature_names == NAMES[2:-1]
    assert load(text, "study.adat", keep="P11").feature_names == NAMES[2:]


WELLS = long("Sample", "Target", "Cq", Well=range(288), Omit=False, Task="UNKNOWN").fillna(150)
WELLS["Cq"] = 15 + WELLS["Cq"] / 500


def test_replicate_wells_are_averaged_without_those_that_are_omitted_or_have_no_number():
    others = [WELLS.assign(Cq=WELLS["Cq"] + 1), WELLS.assign(Cq=2, Omit=True), WELLS.assign(Cq="Undetermined")]
    plate = pd.concat([WELLS, *others, WELLS[:24].assign(Task="STANDARD", Cq=3)]).assign(Well=lambda t: range(len(t)))
    assert_allclose(load(tsv(plate)).X, 15.5 + np.nan_to_num(X, nan=150) / 500, rtol=1e-5)


@pytest.mark.parametrize("column", ["Replicate", "Reporter"])
def test_neither_a_wells_number_nor_its_dye_makes_another_sample(column):
    dyes = np.where(WELLS["Target"].isin(NAMES[:6]), "FAM", "VIC")
    wells = [WELLS.assign(Cq=WELLS["Cq"] + n, **{column: n if column == "Replicate" else dyes}) for n in (-1, 1)]
    assert_allclose(load(tsv(pd.concat(wells))).X, load(tsv(WELLS)).X, rtol=1e-5)


def test_a_plate_is_known_under_headings_with_unbreakable_spaces():
    plate = WELLS.rename(columns={"Sample": "Sample\xa0Name", "Target": "Target\xa0Name"})
    assert_allclose(
        load(tsv(pd.concat([plate, plate.assign(Cq=plate["Cq"] + 2)]))).X, load(tsv(WELLS)).X + 1, rtol=1e-5
    )


def test_wells_of_two_visits_are_not_averaged_together():
    wells = [WELLS.assign(visit=visit, Cq=WELLS["Cq"] + visit + well) for visit in (0, 5) for well in (0, 1)]
    data = load(tsv(pd.concat(wells)), accept="all")
    assert_allclose(data.X[24:] - data.X[:24], np.full((24, 12), 5), rtol=1e-3)


def test_sparse_single_cell_counts_are_counts():
    cells = np.random.default_rng(0).poisson(0.06, (300, 200)).astype(np.float32)
    cells[0, 0] = 37
    assert kind_of(cells) == "counts"
