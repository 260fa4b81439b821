"""widebench datasets"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from widebench.cli.common import Format, FormatOption, JobsOption, list_option, print_frames, split
from widebench.cli.reading import RegistryOption, with_reading_flags
from widebench.errors import UserError, counted, listed

if TYPE_CHECKING:
    from widebench.datasets.registry.entries import Registry

app = typer.Typer(help="List, describe, fetch and propose the registry's datasets.", no_args_is_help=True)

_OnlyOption = Annotated[list[str] | None, list_option("KIND,KIND", "Keep these modalities or tasks.")]


def _registry(places: list[str] | None) -> "Registry":
    from widebench.datasets.access import Access, using
    from widebench.datasets.registry.entries import registry

    with using(Access(tuple(split(places) or ()))):
        return registry()


@app.command("list")
def list_entries(
    names: Annotated[list[str] | None, typer.Argument(metavar="[ID_OR_SUITE]...", show_default=False)] = None,
    only: _OnlyOption = None,
    registry: RegistryOption = None,
    output: FormatOption = Format.table,
) -> None:
    """List the latest version of every entry, or the entries named."""
    import pandas as pd

    from widebench.datasets.registry.entries import matching

    known = _registry(registry)
    named = {entry.pinned_id: entry for name in names or known.versions for entry in known.members(name)}
    suites = {suite: known.members(suite) for suite in known.suites}
    rows = [
        {"id": entry.id, "version": entry.version, "suite": " ".join(name for name in suites if entry in suites[name])}
        | {"task": entry.task, "modality": entry.modality, "source": entry.source.kind}
        | {key: getattr(entry.expect, key, None) for key in ("samples", "features")}
        | {"title": entry.title}
        for entry in matching([*named.values()], split(only) or (), listed(names or ["the registry"]))
    ]
    table = pd.DataFrame(rows).astype({"samples": "Int64", "features": "Int64"})
    if output == Format.table:  # no more than fits a terminal
        pinned = table["id"] + table["version"].map(lambda version: f"@{version}" if version > 1 else "")
        table = table.assign(id=pinned)[["id", "task", "modality", "samples", "features"]]
    print_frames({"datasets": table}, output)
    if output == Format.table and not names:
        typer.echo(f"\nSuites: {listed((f'{name} ({len(members)})' for name, members in suites.items()), most=50)}.")


@app.command()
def show(name: Annotated[str, typer.Argument(metavar="ID_OR_SUITE")], registry: RegistryOption = None) -> None:
    """Print an entry or a suite, as TOML."""
    import tomli_w

    known = _registry(registry)
    members = known.members(name)
    if name in known.suites:
        typer.echo(tomli_w.dumps({"suites": {name: [entry.pinned_id for entry in members]}}), nl=False)
        return
    (entry,) = members
    if others := [other.pinned_id for other in known.versions[entry.id].values() if other is not entry]:
        typer.echo(f"# Other versions: {listed(others)}")
    typer.echo(tomli_w.dumps(entry.as_table()), nl=False)


@app.command()
@with_reading_flags("target", "group", "task")
def fetch(
    names: Annotated[list[str], typer.Argument(metavar="ID_SUITE_OR_SOURCE...")],
    verify: Annotated[
        bool, typer.Option("--verify", help="Check every download, build the tables anew, and fail if one differs.")
    ] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Download again whatever no digest pins.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing: name what the cache lacks.")] = False,
    only: _OnlyOption = None,
    registry: RegistryOption = None,
    *,
    reading: dict[str, Any],
    output: FormatOption = Format.table,
) -> None:
    """Download datasets into the cache, and compare them with their entries."""
    from widebench.datasets.access import Access
    from widebench.report.terminal.printing import Terminal
    from widebench.workflows.curate.fetch import fetch_all

    terminal = Terminal()
    access = Access(tuple(split(registry) or ()), offline, verify, refresh, terminal.output)
    if refresh and access.is_offline:
        raise UserError("--refresh needs the network, and widebench is offline. Leave out one or the other.")
    table = fetch_all(names, split(only) or (), reading, access, terminal)
    print_frames({"datasets": table.drop(columns=["digest", "message"]) if output == Format.table else table}, output)
    problems = {"could not be had": "failed"} | ({"differed from the registry": "differs"} if verify else {})
    found = {words: table["dataset"][table["status"] == status] for words, status in problems.items()}
    for words, which in found.items():
        if len(which):
            terminal.say(f"{counted(len(which), 'dataset')} {words}: {listed(which, most=len(which))}.", "red")
    if any(map(len, found.values())):
        raise typer.Exit(1)


@app.command()
@with_reading_flags()
def propose(
    data: Annotated[str, typer.Argument(help="A table, as for run, or a source such as geo:GSE42861.")],
    title: Annotated[str, typer.Option(metavar="TEXT", help="What the dataset is, in a few words.")],
    modality: Annotated[str, typer.Option(metavar="TEXT", help="Such as 'gene expression'.")],
    licence: Annotated[str, typer.Option("--licence", "--license", metavar="TEXT", help="Such as CC-BY-4.0.")],
    citation: Annotated[str, typer.Option(metavar="TEXT", help="Whom to credit.")],
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Default: the data's name.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Where the file is published.")] = None,
    labels_url: Annotated[str | None, typer.Option(metavar="URL", help="The same, for the file of labels.")] = None,
    split_unit: Annotated[str | None, typer.Option(metavar="TEXT", help="What a group is, such as patient.")] = None,
    *,
    reading: dict[str, Any],
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the test of its signal.")] = False,
    jobs: JobsOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the entry and its report.")] = Path(
        "registry"
    ),
) -> None:
    """Check a table, and write its registry entry and its curation report."""
    from widebench.report.terminal.checkup import describe_eligibility, print_findings
    from widebench.report.terminal.printing import Terminal, print_warnings
    from widebench.workflows.curate import propose as workflow

    about = workflow.Description(title, modality, licence, citation, id, split_unit, url, labels_url)
    made = workflow.propose(data, reading, about, out.expanduser(), quick, jobs, terminal := Terminal())
    print_findings(made.check.name, made.check.findings, terminal.output)
    if made.not_rebuilt:
        print_warnings([f"The table could not be built again from its entry. {made.not_rebuilt}"], terminal.output)
    terminal.say(describe_eligibility(made.entry.id, made.check.eligible, made.check.reasons), "bold")
    typer.echo(f"{made.entry_file}\n{made.report_file}")
    terminal.say(f"To use it: widebench run {made.entry.id} --registry {shlex.quote(str(out))}")
