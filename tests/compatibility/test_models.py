"""Frozen models of every released format open, and predict as they did."""

import json
import platform
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest
from compatibility.make_models import table

import widebench as wb
from widebench.frozen.card import Card
from widebench.frozen.file import FORMAT
from widebench.frozen.format_1 import states
from widebench.models.forms.form import _KINDS

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("model-*/*.wb"))
PICKLES = [file for file in FILES if file.stem.startswith("pickled")]
ADDED_IN_FORMAT_2 = ["low", "high", "risk_group", "unlike_training", "note"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_predicts_as_it_did(file):
    model, samples = wb.open_model(file, trust=file in PICKLES), pd.read_csv(file.with_suffix(".csv"))
    predicted = model.predict(file.with_suffix(".csv"))
    kept = predicted.columns.difference(ADDED_IN_FORMAT_2 if file.parent.name == "model-1" else ["note"])
    pd.testing.assert_frame_equal(predicted[kept], samples[kept], check_dtype=False)
    assert model.validate(samples).samples == len(samples)


def test_every_format_has_a_fixture():
    assert {file.parent.name for file in FILES} == {f"model-{number}" for number in range(1, FORMAT + 1)}


def test_the_fixtures_of_the_present_format_have_the_fields_that_are_written_now():
    stored = {}

    def note(part):
        if "kind" in part:
            stored[part["kind"]] = set(part) - {"kind"}
        return part

    for file in HERE.glob(f"model-{FORMAT}/*.wb"):
        with zipfile.ZipFile(file) as archive:
            assert json.loads(archive.read("card.json")).keys() == Card.model_fields.keys()
            json.loads(archive.read("fitted.json"), object_hook=note)
    assert stored == {kind: {field.name for field in fields(_KINDS[kind])} for kind in stored}
    assert {"fitted", "likeness", "trees", "kernel", "sum"} <= stored.keys()


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_model_predicts_as_it_did(file):
    if file in PICKLES:
        with pytest.raises(wb.UserError, match="--trust"):
            wb.open_model(file)
        if not platform.python_version().startswith("3.11."):
            pytest.skip("its code is for Python 3.11")
    assert_predicts_as_it_did(file)


@pytest.mark.parametrize("name", ["linear", "pls", "lasso@rna", "wide-lasso@log"])
def test_a_formula_of_format_1_is_enough(name, monkeypatch):
    monkeypatch.setattr(states, "_FORMS", {})
    assert_predicts_as_it_did(HERE / "model-1" / f"{name}.wb")


def test_a_model_of_format_1_reads_a_limit_as_missing_as_it_did_in_training():
    model, samples = wb.open_model(HERE / "model-1/pls.wb"), pd.read_csv(HERE / "model-1/pls.csv")
    expected = model.predict(samples.assign(gene0=samples["gene0"].mask(samples.index < 2)))
    samples["gene0"] = ["<LOD", "<0.05", *samples["gene0"][2:]]
    pd.testing.assert_frame_equal(model.predict(samples), expected)


def test_a_model_of_format_1_knows_its_training_rows():
    training = table(60, 3, {}, 0).drop(columns="sample_id")
    new = pd.read_csv(HERE / "model-1/pls.csv")[training.columns]
    assert wb.open_model(HERE / "model-1/pls.wb").validate(pd.concat([training, new])).samples == len(new)


def test_built_in_models_open_without_their_classes():
    files = [str(file) for file in FILES if not file.stem.startswith(("pickled", "users"))]
    program = f"""
import sys, widebench as wb
for file in {files!r}:
    wb.open_model(file)
print([name for name in sys.modules if name.startswith(("widebench.models.estimators.prepared", "sklearn.ensemble"))])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
