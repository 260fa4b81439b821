"""Works out what kind of results each input is, and reads them into one result set."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from widebench.analysis.inputs.columns import Hints, NotScores, flat, is_table, read_frame
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.inputs.scored import (
    SCORES_FILE,
    UNITS_FILE,
    release_results,
    run_results,
    tabbench_bio_results,
)
from widebench.analysis.inputs.tables import score_rows, table_results
from widebench.data.reading.formats.formats import stem_and_format
from widebench.errors import UserError, listed
from widebench.store.database import DATABASE, MANIFEST
from widebench.store.manifest import require_intact
from widebench.store.run import Run
from widebench.store.tabbench_bio import RESULTS_FILE


def open_results(inputs: Sequence[Any], hints: Hints) -> ResultSet:
    """Return the results in some runs, in one release, or in some tables."""
    opened = [_opened(item) for item in inputs]
    if len(opened) == 1 and not hints.columns and _is_a_releases_scores(opened[0]):
        opened = [_opened(opened[0].parent)]
    if not opened:
        raise UserError("No results were given. Name a run, a table or a folder of tables.")
    if all(isinstance(item, Run) for item in opened):
        return run_results(opened, hints.metric)
    releases = [item for item in opened if isinstance(item, Path) and (item.suffix == ".sqlite" or _is_ours(item))]
    if len(opened) == len(releases) == 1:
        return (release_results if releases[0].is_dir() else tabbench_bio_results)(releases[0], hints.metric)
    if releases or any(isinstance(item, Run) for item in opened):
        raise UserError(
            "Runs, releases and tables cannot be mixed, as nothing shows that their folds are the same. "
            "Analyse them apart, or join Run.scores() to your table yourself."
        )
    return _tables(opened, hints)


def _is_ours(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / UNITS_FILE).is_file()


def _is_a_releases_scores(item: Any) -> bool:
    """Return whether it is a release's own scores.csv, unchanged, which then stands for the whole release."""
    if not (isinstance(item, Path) and item.name == SCORES_FILE and _is_ours(item.parent)):
        return False
    try:
        require_intact(item.parent, SCORES_FILE)
    except UserError:
        return False
    return True


def _opened(item: Any) -> Any:
    """Return a run, a data frame, or the path of a release, a table or a folder of tables."""
    if isinstance(item, Run | pd.DataFrame):
        return item
    if isinstance(item, Mapping) or hasattr(item, "cv_results_"):
        try:
            return pd.DataFrame(getattr(item, "cv_results_", item))
        except ValueError as error:
            raise UserError(f"The mapping is no table ({error}). Pass cv_results_ or a data frame.") from error
    if not isinstance(item, str | PathLike):
        raise UserError(
            f"A {type(item).__name__} holds no results. Pass a run, a data frame, a path or a fitted search."
        )
    path = Path(item).expanduser()
    if not path.exists():
        raise UserError(f"There is no file or folder {str(path)!r}. Check the path.")
    if path.name == DATABASE or (path / DATABASE).is_file():
        return Run(path)
    return path / RESULTS_FILE if (path / RESULTS_FILE).is_file() else path


def _tables(items: Sequence[pd.DataFrame | Path], hints: Hints) -> ResultSet:
    tables: dict[str, pd.DataFrame] = {}
    warnings: list[str] = []

    def add(frame: pd.DataFrame, where: str, stem: str, was_named: bool = True) -> None:
        origin = stem if stem not in tables else f"{stem} #{len(tables) + 1}"
        tables[origin] = score_rows(frame, where, stem, hints, was_named, warnings)

    for item in items:
        if isinstance(item, pd.DataFrame):
            add(flat(item), "The data frame", "results")
        elif not item.is_dir():
            add(read_frame(item), item.name, stem_and_format(item)[0])
        else:
            before, passed_over = len(tables), {}
            # Not .txt, which in a folder is more often a note than a table.
            for file in sorted(f for f in item.glob("[!.]*") if f.is_file() and is_table(f) and f.suffix != ".txt"):
                try:
                    add(read_frame(file), file.name, stem_and_format(file)[0], was_named=False)
                except NotScores as error:
                    passed_over[file.name] = str(error)
            if len(tables) == before:
                why = next(iter(passed_over.values()), "Name the folder that holds them.")
                raise UserError(f"{item} holds no run and no table of per-fold results. {why}")
            if passed_over:
                warnings.append(f"Passed over, as not per-fold results: {listed(passed_over)}.")
    names = ["results" if isinstance(item, pd.DataFrame) else stem_and_format(item.resolve())[0] for item in items]
    return table_results(tables, listed(dict.fromkeys(names), most=3), hints, warnings)
