"""Frozen models of every released format open, and predict as they did."""

import platform
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import widebench as wb
from widebench.frozen.file import FORMAT
from widebench.frozen.format_1 import states

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("model-*/*.wb"))
PICKLES = [file for file in FILES if file.stem.startswith("pickled")]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_predicts_as_it_did(file):
    model, samples = wb.open_model(file, trust=file in PICKLES), pd.read_csv(file.with_suffix(".csv"))
    predicted = model.predict(file.with_suffix(".csv"))
    pd.testing.assert_frame_equal(predicted, samples[predicted.columns], check_dtype=False)
    assert model.validate(samples).samples == len(samples)


def test_every_format_has_a_fixture():
    assert {file.parent.name for file in FILES} == {f"model-{number}" for number in range(1, FORMAT + 1)}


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


def test_built_in_models_open_without_their_classes():
    files = [str(file) for file in FILES if not file.stem.startswith(("pickled", "users"))]
    program = f"""
import sys, widebench as wb
for file in {files!r}:
    wb.open_model(file)
print([name for name in sys.modules if name.startswith(("widebench.models.estimators.prepared", "sklearn.ensemble"))])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
