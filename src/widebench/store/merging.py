"""Whether several runs can stand side by side, and copying the results of one into another."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from widebench.errors import UserError, listed
from widebench.protocol.grid import Cell
from widebench.store.checksums import AMONG, FITS, PLAN, seal
from widebench.store.database import DATABASE, address, insert
from widebench.store.records import DatasetRecord, UnitRecord, same_data
from widebench.store.run import BaselineRun, Run

_WANTED_FITS = "key IN (SELECT fit FROM wanted)"


def refuse_disagreement(runs: Sequence[Run], advice: str) -> None:
    """Raise `UserError` if two runs differ in the data, the folds or a model that they share."""
    for one, other in combinations(runs, 2):
        if differing := sorted(_differences(one, other)):
            raise UserError(f"{one.folder} and {other.folder} disagree about {listed(differing)}. {advice}")


def _differences(one: Run, other: Run) -> Iterator[str]:
    for name in one.models.keys() & other.models.keys():
        # The constant model's predictions depend on no library, and every run has it.
        is_constant = one.models[name].role == "baseline" and one.models[name].identity == other.models[name].identity
        if one.models[name] != other.models[name] and not is_constant:
            part = "library versions" if one.models[name].identity == other.models[name].identity else "definition"
            yield f"the {part} of model {name!r}"
    for name in one.datasets.keys() & other.datasets.keys():
        ours, theirs = one.datasets[name], other.datasets[name]
        if not same_data(ours, theirs):
            yield f"the data of {name!r}"
        elif not ours.splits.agrees_with(theirs.splits):
            yield f"the folds of {name!r}"


def digests_in(run: Run) -> dict[str, str]:
    """Return the digests of a run's datasets, by name."""
    return {name: record.facts.digest for name, record in run.datasets.items()}


def refuse_copies(*parts: Mapping[str, str], advice: str) -> None:
    """Raise `UserError` if a part has a dataset that an earlier part has under another name. Each gives digests."""
    known: dict[str, str] = {}
    for part in parts:
        for name, digest in part.items():
            if name not in known and (same := [other for other in known if known[other] == digest]):
                raise UserError(f"{same[0]} and {name} hold the same data, which would count twice. {advice}")
        known |= part


def shared_point(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the horizon, the threshold and the like that the runs keep, but for any that they dispute."""
    kept = [pair for run in runs for pair in run.settings.point.items()]
    disputed = {name for name, value in kept if value != dict(kept)[name]}
    if {"threshold", "specificity"} <= dict(kept).keys():  # each of which sets the threshold
        disputed |= {"threshold", "specificity"}
    return {name: value for name, value in kept if name not in disputed}


def copy_results(
    db: sqlite3.Connection,
    other: Run,
    datasets: Collection[str] | None,
    cells: Collection[Cell] | None,
    models: Collection[str] | None,
) -> None:
    """Copy some datasets, cells and models of a run in any format, in one transaction. None stands for all of them."""
    other.require_sound()  # or its damage would be sealed as sound
    # A writer may have added datasets since the run was opened.
    names = [name for name in other.datasets if datasets is None or name in datasets]
    db.execute("ATTACH DATABASE ? AS other", (address(other.folder / DATABASE),))
    try:
        with db:
            db.execute("BEGIN")
            _choose_units(db, {"dataset": names, "features || 'x' || samples": cells, "model": models})
            _refuse_other_fits(db, other)
            _choose_environments(db, other)
            for (name,) in db.execute("SELECT DISTINCT dataset FROM wanted").fetchall():
                _copy_dataset(db, other.datasets[name])
            _copy_fits(db)
            _copy_units(db)
            seal(db, PLAN)
            seal(db, FITS, [key for (key,) in db.execute("SELECT DISTINCT fit FROM wanted WHERE fit IS NOT NULL")])
            db.execute("DROP TABLE theirs")
            db.execute("DROP TABLE wanted")
    finally:
        db.execute("DETACH DATABASE other")


def _choose_units(db: sqlite3.Connection, limits: dict[str, Collection | None]) -> None:
    given = {column: json.dumps([*map(str, values)]) for column, values in limits.items() if values is not None}
    where = " AND ".join(["true", *(f"{column} {AMONG}" for column in given)])
    db.execute(f"CREATE TEMP TABLE wanted AS SELECT * FROM other.units WHERE {where}", [*given.values()])


def _choose_environments(db: sqlite3.Connection, other: Run) -> None:
    db.execute("CREATE TEMP TABLE theirs AS SELECT id, versions FROM other.environments")
    if isinstance(other, BaselineRun):
        mark = other.mark
    elif any("baseline" in environment for environment in other.environments()):
        # If the baseline's own run is merged too, its results have no mark. The newcomers' times must stay apart.
        mark = {"joined by": other.settings.name}
    else:
        return
    db.execute(  # what it took from an earlier baseline keeps that one's mark
        "UPDATE theirs SET versions = json_patch(versions, ?) WHERE json_extract(versions, '$.baseline') IS NULL",
        (json.dumps(mark),),
    )


def _refuse_other_fits(db: sqlite3.Connection, other: Run) -> None:
    """Raise `UserError` if a unit has two fits, which means that its rows or columns were drawn otherwise."""
    clashes = db.execute(
        "SELECT model || ' on ' || dataset || ' at ' || features || 'x' || samples || ', fold ' || fold"
        " FROM wanted JOIN main.units AS ours USING (dataset, fold, features, samples, model)"
        " WHERE wanted.fit != ours.fit"
    ).fetchall()
    if clashes:
        raise UserError(
            f"{other.folder} fitted these units on other rows or columns than the rest did: "
            f"{listed((name for (name,) in clashes), most=3)}. Keep the runs apart."
        )


def _copy_dataset(db: sqlite3.Connection, dataset: DatasetRecord) -> None:
    """Add the dataset, or if it is there, the repeats that it lacks and any findings that spoil it."""
    rows = dataset.to_rows()
    updated = db.execute(
        "UPDATE main.datasets SET repeats = max(repeats, :repeats), findings = iif(:spoilt, :findings, findings),"
        " partitions = iif(length(:partitions) > length(partitions), :partitions, partitions) WHERE name = :name",
        rows["datasets"] | {"spoilt": dataset.is_spoilt},
    )
    if not updated.rowcount:
        for table, row in rows.items():
            insert(db, f"main.{table}", row)


def _copy_fits(db: sqlite3.Connection) -> None:
    db.execute("INSERT OR IGNORE INTO main.environments (versions) SELECT versions FROM theirs ORDER BY id")
    db.execute(  # a result outranks a failure
        "DELETE FROM main.fits WHERE status = 'failed'"
        f" AND key IN (SELECT key FROM other.fits WHERE status = 'ok' AND {_WANTED_FITS})"
    )
    facts = ", ".join(name for name in _their_columns(db, "fits") if name != "environment")
    db.execute(
        f"INSERT OR IGNORE INTO main.fits (environment, {facts}) SELECT ours.id, {facts} FROM other.fits"
        " JOIN theirs ON theirs.id = environment"
        f" JOIN main.environments AS ours USING (versions) WHERE {_WANTED_FITS} ORDER BY key"
    )
    for table in ("predictions", "artifacts"):
        _copy_rows(db, table, f"WHERE {_WANTED_FITS} ORDER BY key")


def _copy_units(db: sqlite3.Connection) -> None:
    _copy_rows(db, "models", "WHERE name IN (SELECT model FROM wanted)")
    _copy_rows(db, "left_out")
    _copy_rows(db, "signatures", "WHERE (dataset, model) IN (SELECT dataset, model FROM wanted)")
    columns = ", ".join(UnitRecord._fields)
    db.execute(  # a fit outranks a skipped unit
        f"INSERT INTO main.units ({columns}) SELECT {columns} FROM wanted WHERE true ON CONFLICT DO UPDATE"
        " SET fit = excluded.fit, skip_reason = NULL, skip_message = NULL"
        " WHERE fit IS NULL AND excluded.fit IS NOT NULL"
    )


def _copy_rows(db: sqlite3.Connection, table: str, condition: str = "") -> None:
    """Copy the rows that are not there yet, by the names of their columns. An older format may lack the table."""
    if columns := ", ".join(_their_columns(db, table)):
        db.execute(f"INSERT OR IGNORE INTO main.{table} ({columns}) SELECT {columns} FROM other.{table} {condition}")


def _their_columns(db: sqlite3.Connection, table: str) -> list[str]:
    """Return the columns of a table that the other run has too. Only our own names ever reach a statement."""
    ours, theirs = ([row[1] for row in db.execute(f"PRAGMA {run}.table_info({table})")] for run in ("main", "other"))
    return [name for name in ours if name in theirs]
