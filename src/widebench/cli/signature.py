"""widebench signature"""

from pathlib import Path
from typing import Annotated

import typer

from widebench.cli.common import Format, FormatOption, MetricOption, option, print_frames


def signature(
    run: Annotated[Path, typer.Argument(help="A run's folder, or a release.")],
    model: Annotated[str | None, option("M", "Default: the chosen model, which the verdict names.")] = None,
    top: Annotated[int, option("N", "How many features to show.")] = 20,
    dataset: Annotated[str | None, option("NAME", "Which dataset. Default: all.")] = None,
    data: Annotated[Path | None, option("FILE", "The training table, if it has moved.")] = None,
    metric: MetricOption = None,
    output: FormatOption = Format.table,
) -> None:
    """List the features behind a model, with their weights, and say which are stable."""
    from widebench.report.terminal.printing import Terminal, console, print_signature
    from widebench.workflows.signatures.signature import signatures, summary

    found = signatures(run, model, top, dataset, data, metric, Terminal())
    if output == Format.json:
        print_frames(summary(found), output)
    elif output == Format.csv:
        print_frames({"features": summary(found)["features"]}, output)
    else:
        screen = console()
        for position, one in enumerate(found):
            if position:
                screen.print()
            print_signature(one, screen)
