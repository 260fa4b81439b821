import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cohort

import widebench as wb
from widebench.data.checks.actions import quick_findings
from widebench.data.findings import Identifying, anonymous, revealed, sentence
from widebench.workflows.check import examine

TABLE = cohort(rows=80, columns=120).assign(sample_id=[f"SECRET-{n}" for n in range(80)])
GENES = list(TABLE.filter(like="gene"))
X = TABLE[GENES].to_numpy()
LABELS = TABLE[["sample_id", "y"]]
PAIRS = [f"SECRET{n // 2}{'AB'[n % 2]}" for n in range(80)]
TURNED = TABLE.set_index("sample_id")[GENES].T


def with_row(row, values):
    table = TABLE.copy()
    table.loc[row, GENES] = values
    return table


NAMING = {
    "duplicate": (with_row(7, X[2]), {}, "such as sample 3 and sample 8."),
    "replicate": (with_row(7, X[2] + X[0] / 20), {}, "replicates, such as sample 3"),
    "other unit": (with_row(3, X[3] * 100), {}, "Check sample 4 for"),
    "outlier": (with_row(9, X[9] * 4), {}, "all the rest: sample 10."),
    "failed": (with_row(9, np.where(X[0] > 1, X[9], np.nan)), {}, "number of values: sample 10."),
    "repeated id": (TABLE.replace("SECRET-5", "SECRET-1"), {}, "that of sample 2 and sample 6."),
    "longer ids": (TABLE.assign(sample_id=PAIRS), {}, "those of sample 1 and sample 2 share"),
    "longer patients": (TABLE.assign(patient=PAIRS), {}, "those of sample 1 and sample 2 share"),
    "groups": (TABLE.assign(pig=["secret", "SECRET", *PAIRS[2:]]), {"group": "pig"}, "those of sample 1 and sample 2."),
    "batch": (TABLE.assign(farm=[f"SECRET{n % 4}" for n in range(80)]), {"batch": "farm"}, "One batch has 20"),
    "no label": (TABLE.drop(columns="y"), {"labels": LABELS.drop(index=4)}, "sample 5. A sample without labels"),
    "no data": (TABLE.drop(columns="y", index=4), {"labels": LABELS}, "had no partner in the data."),
    "respelt": (TURNED.rename(columns=lambda id: id.replace("-", ".")), {"labels": LABELS}, "R had respelt."),
    "text": (TURNED.assign(SECRET="failed"), {"labels": LABELS}, "not samples: 2 columns."),
    "where": (TABLE, {"where": "sample_id!=SECRET-3"}, "--where sample_id!=... left out 1 row."),
}


@pytest.mark.parametrize("case", NAMING)
def test_every_message_that_names_a_sample_has_a_wording_that_does_not(case):
    table, options, wording = NAMING[case]
    data = pickle.loads(pickle.dumps(wb.load(table, "y", **options)))
    messages = [*data.guarded_notes, *(found.message for found in examine(data, True, 1, print).findings)]
    assert any("SECRET" in revealed(message) and wording in message for message in messages)
    assert "SECRET" not in json.dumps([messages, data.anonymous_notes])
    assert "SECRET" in json.dumps([data.notes, wb.check(data, quick=True).findings])


def test_no_string_operation_gives_an_id():
    note = sentence("Check ", Identifying("SECRET", "sample 3"), ".")
    made = [
        f"{note}",
        note + "",
        note[:],
        note.strip(),
        "".join([note]),
        note.encode().decode(),
        json.loads(json.dumps(note)),
    ]
    assert {revealed(text) for text in [*made, anonymous(note)]} == {"Check sample 3."}
    assert revealed(pickle.loads(pickle.dumps(note))) == "Check SECRET."


def test_the_terminal_names_ids_and_no_file_of_a_run_or_a_proposal_does(cli):
    with_row(7, X[2]).drop(columns="y", index=4).to_csv("x.csv", index=False)
    LABELS.drop(index=9).to_csv("labels.csv", index=False)
    reading = ["x.csv", "--labels", "labels.csv", "--target", "y", "--where", "gene0<99"]
    about = [word for key in ("title", "modality", "licence", "citation") for word in (f"--{key}", "any")]
    for command in (
        ["run", "--models", "knn", "--repeats", 1, "--jobs", 1],
        ["datasets", "propose", "--quick", *about],
    ):
        outcome = cli(*command, *reading)
        assert (outcome.code, [n for n in range(10) if f"SECRET-{n}" in outcome.err]) == (0, [2, 4, 7, 9])
    files = [path for folder in ("runs", "registry") for path in Path(folder).rglob("*") if path.is_file()]
    assert [path for path in files if b"SECRET" in path.read_bytes()] == []


def test_molecules_keep_their_rows_and_a_few_twins_are_no_leak():
    rings = [f"C1{'C' * size}{atom}1" for size in range(1, 4) for atom in "CNOS"]
    smiles = ["CO", "C[C@H](N)O", *(f"{atom}{ring}" for ring in rings for atom in "FN"), "C[C@@H](N)O", "OC"]
    table = pd.DataFrame({"structure": smiles, "y": [np.nan, *np.arange(1, len(smiles)) + 0.5]})
    data = wb.load(table, "y", smiles="structure")
    assert table["y"][data.rows].tolist() == data.y.tolist()
    (twins,) = (finding for finding in quick_findings(data) if finding.kind == "duplicates")
    assert (twins.severity, "'C[C@H](N)O'" in revealed(twins.message)) == ("info", True)
    assert "1 molecule with the same fingerprint as another, such as sample 27 and sample 2" in anonymous(twins.message)
    few = wb.check(wb.load(table.iloc[[*range(12), 26]], "y", smiles="structure"), quick=True)
    assert [finding.action for finding in few.findings if finding.kind == "duplicates"] == ["fix"]
