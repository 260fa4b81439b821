"""widebench export, verify, merge, offer and review"""

from pathlib import Path
from typing import Annotated

import typer

from widebench.cli.common import Format, FormatOption, print_frames
from widebench.errors import counted, listed

OutOption = Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]
LeaderboardOption = Annotated[str, typer.Option(metavar="RELEASE", help="The leaderboard.")]


def export(
    run: Annotated[str, typer.Argument(help="A run.")],
    out: OutOption,
    no_samples: Annotated[
        bool, typer.Option("--no-samples", help="Leave out each sample's truth and predictions.")
    ] = False,
    compact: Annotated[
        bool, typer.Option("--compact", help="For a small download: rounded predictions, and no page.")
    ] = False,
) -> None:
    """Write a release: tables, the site, a manifest of digests, and all of them in release.zip."""
    from widebench.report.terminal.printing import Terminal
    from widebench.store.manifest import read_manifest
    from widebench.workflows.release.export import export as write_release

    folder = write_release(run, out, samples=not no_samples, compact=compact)
    manifest, terminal = read_manifest(folder), Terminal()
    terminal.say(manifest.get("note", "It holds each sample's truth and predictions. --no-samples leaves those out."))
    if not manifest["complete"]:
        terminal.say("The run is unfinished, and the release says so.", "yellow")
    typer.echo(folder)


def verify(
    release: Annotated[str, typer.Argument(help="A release: its folder, its archive or its address.")],
    output: FormatOption = Format.table,
) -> None:
    """Check a release's digests, and recompute its leaderboards. Exits 1 if anything differs."""
    import pandas as pd

    from widebench.report.tables import to_json
    from widebench.report.terminal.printing import console, plain
    from widebench.workflows.release.verify import verify as check_release

    found = check_release(release)
    problems = pd.DataFrame(found.problems.items(), columns=["file", "problem"])
    if output == Format.json:
        typer.echo(to_json(vars(found) | {"ok": found.ok, "problems": problems}))
    elif output == Format.csv:
        print_frames({"problems": problems}, output)
    else:
        lines = [f"{name} {problem}." for name, problem in found.problems.items()]
        if found.ok:
            lines.append(f"All {counted(found.files, 'file')} match the manifest, whose SHA-256 is {found.sha256}.")
            if found.recomputed:
                lines.append("The scores, leaderboards and frontiers follow from the predictions.")
            else:
                lines.append("The release has no per-sample rows, so nothing could be recomputed.")
        if found.corrected:
            lines.append(
                f"Not compared: {listed(found.corrected)}, and any ranking by them. The widebench that wrote the "
                "release got them wrong where times tie; 'widebench analyze' gives the right values."
            )
        if found.unlisted:
            lines.append(f"Not part of the release: {listed(found.unlisted)}.")
        console().print(plain("\n".join(lines)))
    raise typer.Exit(0 if found.ok else 1)


def merge(
    runs: Annotated[list[str], typer.Argument(help="Runs or releases.")],
    out: OutOption,
    salvage: Annotated[bool, typer.Option("--salvage", help="Copy what is sound in one damaged run.")] = False,
) -> None:
    """Join runs in a new one. Refuses those whose data, folds or models disagree."""
    from widebench.report.terminal.printing import Terminal
    from widebench.workflows.release.merge import merge as join

    merged = join(runs, out, salvage=salvage)
    statuses = merged.units()["status"].value_counts()
    held = listed(f"{count:,} {status}" for status, count in statuses.items()) or "none"
    Terminal().say(
        f"{counted(len(merged.datasets), 'dataset')} and {counted(len(merged.models), 'model')}. Units: {held}."
    )
    if salvage:
        Terminal().say(f"To fit what was lost, repeat the command that made the run with --out {out}")
    typer.echo(merged.folder)


def offer(
    run: Annotated[str, typer.Argument(help="A run.")], out: OutOption, baseline: LeaderboardOption = "open"
) -> None:
    """Write what a run adds to a leaderboard, a model or a dataset, as a folder for a pull request."""
    from widebench.workflows.release.offer import offer as write_offer

    typer.echo(write_offer(run, out, baseline=baseline))


def review(
    offer: Annotated[Path, typer.Argument(help="A folder that 'widebench offer' wrote.")],
    baseline: LeaderboardOption = "open",
    units: Annotated[int, typer.Option(metavar="N", min=1, help="How many to fit again.")] = 20,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Which ones. Default: drawn afresh.")] = None,
) -> None:
    """Check an offered model or dataset. This runs the model's code. Exits 1 if anything is wrong."""
    from widebench.report.terminal.printing import console, plain
    from widebench.workflows.release.review import review as check_offer

    found = check_offer(offer, baseline=baseline, units=units, seed=seed)
    lines = list(found.problems)
    if found.ok:
        lines += [
            f"The offer of {listed(found.offered)} has all {counted(found.units, 'unit')}, on the leaderboard's folds.",
            f"Its scores follow from its predictions. Fitting {found.refitted} of its units again gave the same.",
        ]
    if found.excused:
        lines.append(f"Not fitted again: {counted(found.excused, 'unit')} that crashed or ran out of time or memory.")
    if found.refitted:
        lines.append(f"To fit the same units again, pass --seed {found.seed}.")
    console().print(plain("\n".join(lines)))
    raise typer.Exit(0 if found.ok else 1)
