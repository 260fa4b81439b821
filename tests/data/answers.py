"""Following the answers to a question, as a user would type them."""

import pandas as pd

import widebench as wb
from widebench.cli.common import split
from widebench.data.checks.actions import quick_findings
from widebench.data.options import FLAGS, LIST_OPTIONS


def questions(data):
    return [found for found in quick_findings(data) if found.action == "ask"]


def fixes(data):
    return {found.kind: found.message for found in data.findings if found.action == "fix"}


def with_answer(answer, options):
    words = [part for word in answer.add for part in (word.split("=", 1) if word.startswith("--") else [word])]
    options = dict(options)
    for flag, value in zip(words[::2], words[1::2], strict=True):
        name = flag[2:].replace("-", "_")
        items = split([value]) if FLAGS[name].splits_at_commas else [value]
        options[name] = [*options.get(name, ()), *items] if name in LIST_OPTIONS else value
    return options


def each_answer(table, kind, **options):
    """Return the dataset that each answer to the table's one question gives. None of them may ask again."""
    if isinstance(table, pd.DataFrame):
        table.to_csv("table.csv", index=False)
        table = "table.csv"
    options = {"target": "y"} | options
    (asked,) = questions(wb.load(table, **options))
    assert asked.kind == kind
    datasets = [wb.load(table, **with_answer(answer, options)) for answer in asked.answers]
    assert not any(map(questions, datasets))
    return datasets
