"""Opening a run, and saying how far it has come."""

from html import escape
from os import PathLike

import pandas as pd

from widebench.errors import UserError
from widebench.protocol.grid import Cell
from widebench.store.run import Run as Run
from widebench.workflows.release.opening import local_path

_STATUSES = ("ok", "failed", "skipped", "pending", "dropped")


def _in_a_notebook(run: Run) -> str:
    from widebench.workflows.analyze import analyze

    try:
        return analyze(run)._repr_html_()
    except UserError as error:  # such as a run that has only just begun
        return f"<p>{escape(repr(run))}</p><p>{escape(str(error))}</p>"


# A notebook shows a run's verdict, which the store cannot import.
Run._repr_html_ = _in_a_notebook  # type: ignore[attr-defined]


def open_run(folder: str | PathLike[str]) -> Run:
    """Open a run folder, finished or not, or a release: its folder, its archive or its address."""
    return Run(local_path(folder))


def run_status(run: Run) -> dict[str, pd.DataFrame]:
    """Return the tables `cells`, of units by status, and `failures`, of failed units by model, dataset and cause."""
    run.require_sound()
    units = run.units()
    counts = pd.DataFrame({"units": 1, **{name: units["status"] == name for name in _STATUSES}})
    cells = counts.groupby([units["samples"], units["features"]]).sum()  # numbers sort before "full"
    cells.insert(0, "cell", [str(Cell(features, samples)) for samples, features in cells.index])
    # A release keeps no messages.
    failed = units[units["status"] == "failed"].groupby(["model", "dataset", "reason", "message"], dropna=False)
    return {
        "cells": cells.assign(complete=cells["pending"] == 0).reset_index(drop=True),
        "failures": failed.size().rename("units").reset_index(),
    }
