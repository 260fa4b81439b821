"""Options and output that several commands share."""

import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from widebench.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from widebench.workflows.analyze import Analysis


class Format(StrEnum):
    """How a command prints its result."""

    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
JobsOption = Annotated[int | None, typer.Option(metavar="N", help="Worker processes. Default: one a core.")]
DeviceOption = Annotated[
    str | None, typer.Option(metavar="D", help="For neural models: auto (default), cpu, cuda, or some GPUs: cuda:0,2.")
]
WeightsOption = Annotated[
    str | None, typer.Option(metavar="DIR", help="The folder of pretrained weights. Default: in the cache.")
]
MetricOption = Annotated[
    str | None,
    typer.Option(
        metavar="M",
        help="What to rank by, such as auroc, r2 or by_task (AUROC, log loss or RMSE). "
        "Default: the run's; for one table, AUROC, macro-F1, RMSE or concordance.",
    ),
]
ModelOption = Annotated[
    str | None, typer.Option(metavar="M", help="Describe this model of a run in place of the chosen one.")
]
ThresholdOption = Annotated[
    float | None, typer.Option(metavar="P", help="Call a sample positive from this probability.")
]
SpecificityOption = Annotated[
    float | None, typer.Option(metavar="S", help="Or choose the threshold that reaches this specificity.")
]
PrevalenceOption = Annotated[
    float | None, typer.Option(metavar="P", help="The population's share of positives, for predictive values.")
]
HorizonOption = Annotated[
    float | None, typer.Option(metavar="T", help="For survival: judge risks at this time. Default: the median event's.")
]
TimeUnitOption = Annotated[
    str | None, typer.Option(metavar="U", help="For survival: what the times count, such as days, months or years.")
]


def option(metavar: str, description: str) -> Any:
    """Return an option that takes one value."""
    return typer.Option(metavar=metavar, help=description)


def list_option(metavar: str, description: str) -> Any:
    """Return an option that takes a comma-separated list, and may be repeated."""
    return typer.Option(metavar=metavar, help=description, show_default=False)


def split(values: list[str] | None) -> list[str] | None:
    """Return the comma-separated items. Commas inside brackets belong to the item, as in 'AutoGluon (best, 4h)'."""
    if not values:
        return None
    parts, depth = [], 0
    for value in values:
        parts.append("")
        for character in value:
            depth += (character in "([") - (character in ")]")
            if character == "," and depth <= 0:
                parts.append("")
            else:
                parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def print_frames(frames: Mapping[str, "pd.DataFrame"], output: Format) -> None:
    """Print tables by name. CSV holds one table, so it gets the first."""
    from widebench.report.tables import frame_table, to_csv, to_json
    from widebench.report.terminal.printing import console, print_tables
    from widebench.report.wording import printable

    if output == Format.json:
        typer.echo(to_json(frames))
    elif output == Format.csv:
        text = to_csv(next(iter(frames.values())))
        if sys.stdout.isatty():  # a file gets names as they are
            text = printable(text)
        typer.echo(text.encode(), nl=False)  # UTF-8, whatever the system's encoding
    else:
        tables = [
            frame_table(name.replace("_", " ").capitalize(), frame.dropna(axis=1, how="all"))
            for name, frame in frames.items()
        ]
        print_tables(tables, console())


def print_analysis(
    analysis: "Analysis", output: Format, tables: Mapping[str, "pd.DataFrame"] | None = None, run: str = "."
) -> None:
    """Print the verdict, or else the `tables`. JSON always has the verdict and the main tables as well."""
    from widebench.report.terminal.printing import console, plain, print_verdict, print_warnings
    from widebench.report.verdict import verdict

    if output == Format.csv and tables and len(tables) > 1:
        raise UserError("CSV holds one table. Ask for one at a time, or use --format json.")
    if output == Format.json:
        print_frames(analysis.to_dict() | dict(tables or {}), output)
    elif tables or output == Format.csv:
        print_frames(tables or {"leaderboard": analysis.leaderboard}, output)
    else:
        print_verdict(said := verdict(analysis, run), console())
        print_warnings(_worth_printing(analysis, analysis.cautions), console(stderr=True))
        if said.next_step:
            console().print(plain(f"\nNext: {said.next_step}"), soft_wrap=True)  # unbroken, to be copied
        return
    print_warnings(_worth_printing(analysis, analysis.warnings), console(stderr=True))


def _worth_printing(analysis: "Analysis", warnings: Sequence[str]) -> list[str]:
    """Return the warnings, less the remarks on many single datasets, which are left to `--show findings`."""
    remarks = analysis.remarks if analysis.has_many_datasets else []
    return [warning for warning in warnings if warning not in remarks]


def point_to_releases(results: Sequence[str]) -> None:
    """Warn of a table that is part of a release, as alone it lacks the groups, the roles and the predictions."""
    from widebench.report.terminal.printing import console, print_warnings
    from widebench.store.database import MANIFEST

    advice = "is one table of a release, so its results can differ from the release's page. For those, name its folder:"
    parts = [path for path in map(Path, results) if path.name == "scores.csv" and (path.parent / MANIFEST).is_file()]
    print_warnings((f"{path} {advice} {path.parent}" for path in parts), console(stderr=True))
