"""Clinical tables and vendors' files as people report them, each with its command and the right outcome."""

import json
import shlex
from collections import Counter

import pytest
from data.answers import questions, with_answer
from support import shared

import widebench as wb
from widebench.data.findings import Answer

CASES = [
    *("adtte-paramcd", "biocrates-no-sample-identification", "gdc-days-to-death", "gdc-last-follow-up"),
    *("humann-stratified", "methylation-detection-pval", "olink-wide-controls", "pyradiomics-diagnostics"),
    *("quantstudio-duplicates", "redcap-events", "tcga-barcodes-with-normals"),
]


@pytest.mark.parametrize("name", CASES)
def test_a_case_and_its_variants_give_the_expected_outcome(name, monkeypatch):
    monkeypatch.chdir(folder := shared(f"cases/{name}"))
    case = json.loads((folder / "case.json").read_text())
    expected = case["expected"]
    for command in (*case["commands"], *(variant["command"] for variant in case.get("variants", ()))):
        _, file, *words = shlex.split(command.removesuffix(" --quick"))
        options = {}
        for flag, value in zip(words[::2], words[1::2], strict=True):
            options = with_answer(Answer("", (flag, value)), options)
        data = wb.load(file, **options)
        assert data.X.shape == (expected["samples"], expected["features"])
        if "events" in expected:
            assert data.facts.events == expected["events"]
        if "classes" in expected:
            assert Counter(map(str, data.y)) == expected["classes"]
        assert not questions(data)
        assert not {found.kind for found in data.findings} & {"unmatched_ids"}
