"""widebench report"""

from pathlib import Path
from typing import Annotated

import typer


def report(
    results: Annotated[Path, typer.Argument(help="A run, or a table of per-fold scores.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html, inside a run's folder.")
    ] = None,
) -> None:
    """Write the verdict as one HTML file."""
    from widebench.store.schema import DATABASE
    from widebench.workflows.report import REPORT_FILE, write_report

    folder = results if (results / DATABASE).is_file() else Path()
    typer.echo(write_report(results, out or folder / REPORT_FILE))
