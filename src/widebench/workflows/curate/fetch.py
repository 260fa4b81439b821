"""Fills the cache ahead of a run, and says how each dataset compares with its registry entry."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from widebench.datasets.access import Access, Unavailable, using
from widebench.datasets.addresses import public_address
from widebench.datasets.registry.entries import matching, registry, require_suite
from widebench.datasets.sources.uris import is_uri
from widebench.errors import UserError
from widebench.report.terminal.printing import Terminal, print_warnings
from widebench.workflows.load import load


def fetch_all(
    names: Sequence[str], only: Sequence[str], columns: Mapping[str, Any], access: Access, terminal: Terminal
) -> pd.DataFrame:
    """Return a row for each dataset. Its status is ok, differs or failed; or unchecked, if nothing is expected."""
    with using(access):
        has_expectation = _expand(names, only)
        rows = [_fetch_one(name, checked, columns, terminal) for name, checked in has_expectation.items()]
    table = pd.DataFrame(rows, columns=["dataset", "status", "samples", "features", "release", "digest", "message"])
    return table.astype({"samples": "Int64", "features": "Int64"})


def _expand(names: Sequence[str], only: Sequence[str]) -> dict[str, bool]:
    known = registry()
    require_suite(only, [name for name in names if name in known.suites])
    found = {}
    for name in names:
        if is_uri(name):
            found[name] = False
        else:
            members = matching(known.members(name), only if name in known.suites else (), name)
            found |= {entry.pinned_id: entry.expect is not None for entry in members}
    return found


def _fetch_one(name: str, checked: bool, columns: Mapping[str, Any], terminal: Terminal) -> dict[str, Any]:
    shown = public_address(name)
    try:
        dataset = load(name, **(columns if is_uri(name) else {}))
    except UserError as error:
        if is_uri(name) and not isinstance(error, Unavailable):
            raise
        terminal.say(f"{shown} could not be had: {error}", "red")
        return {"dataset": shown, "status": "failed", "message": str(error)}
    terminal.describe(dataset)
    print_warnings((found.message for found in dataset.findings if found.severity != "info"), terminal.output)
    drift = [found.message for found in dataset.findings if found.kind == "drift"]
    status = "ok" if checked else "unchecked"
    return {
        "dataset": shown,
        "status": "differs" if drift else status,
        "samples": dataset.X.shape[0],
        "features": dataset.X.shape[1],
        "release": dataset.prepared.provenance.release,
        "digest": dataset.digest,
        "message": " ".join(drift) or None,
    }
