"""Files as instruments and pipelines save them, each with its command and the right values."""

import json
import shlex
from collections import Counter

import numpy as np
import pytest
from support import SHARED, shared

import widebench as wb
from widebench.data.checks.actions import quick_findings


def large(classes):
    """Blanks and QC samples are classes only where the labels list them."""
    return {label: count for label, count in classes.items() if count >= 5}


def commands():
    for file in sorted(SHARED.glob("exports/*/case.json")):
        case = json.loads(file.read_text())
        for own in (case, *case.get("variants", ())):
            if own["command"].startswith("check "):
                expected = own.get("expected", case["expected"])
                yield pytest.param(file.parent.name, own["command"], expected, id=own["command"][6:])


@pytest.mark.parametrize(("folder", "command", "expected"), list(commands()))
def test_an_export_gives_its_expected_values(folder, command, expected, monkeypatch):
    monkeypatch.chdir(shared(f"exports/{folder}"))
    _, file, *words = shlex.split(command.replace("--transpose", "--transpose yes"))
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    data = wb.load(file, **options)
    classes = Counter(map(str, data.y))
    assert large(classes) == large(expected["classes"])
    assert data.X.shape[1] == expected["features"]
    assert np.isnan(data.X).sum() == expected.get("missing_values", 0)
    assert not [found for found in quick_findings(data) if found.action == "ask" or found.kind == "unmatched_ids"]
