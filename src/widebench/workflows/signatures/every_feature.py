"""Every feature's own test, for a run's datasets. It takes seconds and needs no model, so the run does not store it."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from widebench.analysis.cohort.feature_tests import FeatureTests, feature_tests
from widebench.report.terminal.printing import Terminal
from widebench.report.verdict.feature_tests import methods
from widebench.store.run import Run
from widebench.workflows.frozen.recovering import Data, dataset_name, training_data

TESTS_FILE = "features.html"


def every_feature(
    run: Run | str | PathLike[str], dataset: str | None, data: Data | None, terminal: Terminal
) -> list[FeatureTests]:
    """Return the tests of each dataset that is meant."""
    opened = run if isinstance(run, Run) else Run(run)
    names = sorted(opened.datasets) if dataset is None and data is None else [dataset_name(opened, dataset, data)]
    return [
        feature_tests(training_data(opened, name, data, terminal).changed(name=name), opened.datasets[name].positive)
        for name in names
    ]


def tests_summary(found: Sequence[FeatureTests]) -> dict[str, Any]:
    """Return the tests as one table, with each dataset's methods text."""
    return {
        "features": pd.concat([tests.features for tests in found], ignore_index=True),
        "methods": {tests.dataset: " ".join(methods(tests)) for tests in found},
    }


def write_tests(
    found: Sequence[FeatureTests],
    report: str | PathLike[str] | None,
    figures: str | PathLike[str] | None,
    figure_formats: Iterable[str] | str,
) -> Path | None:
    """Write the page with the volcano plot, and any folder of figures."""
    from widebench.report.page.sections.feature_tests import tests_sections
    from widebench.workflows.report import write_sections

    title = f"Every feature of {found[0].dataset}" if len(found) == 1 else "Every feature"
    return write_sections("features", title, tests_sections(found), report, figures, figure_formats)
