"""widebench report"""

from pathlib import Path
from typing import Annotated

import typer

from widebench.cli.common import (
    HorizonOption,
    MetricOption,
    ModelOption,
    PrevalenceOption,
    SpecificityOption,
    ThresholdOption,
    TimeUnitOption,
    list_option,
    point_to_releases,
    split,
)
from widebench.errors import UserError


def report(
    results: Annotated[list[str], typer.Argument(help="Runs, a release, or tables of per-fold scores.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html, inside a run's folder.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the figures, and the tables as CSV and LaTeX.")
    ] = None,
    figure_format: Annotated[list[str] | None, list_option("F,F", "svg (default), png or pdf.")] = None,
    model: ModelOption = None,
    cell: Annotated[str | None, typer.Option(metavar="FxS", help="The cell that the page opens at.")] = None,
    metric: MetricOption = None,
    threshold: ThresholdOption = None,
    specificity: SpecificityOption = None,
    prevalence: PrevalenceOption = None,
    horizon: HorizonOption = None,
    time_unit: TimeUnitOption = None,
) -> None:
    """Write one HTML file that opens offline. 'analyze --report' does so under any of its options."""
    from widebench.store.database import is_unreleased_run
    from widebench.workflows.analyze import analyze
    from widebench.workflows.report import REPORT_FILE, write_report

    if figure_format and not figures:
        raise UserError("--figure-format needs a folder for the figures. Add --figures DIR.")
    folder = Path(results[0] if len(results) == 1 and is_unreleased_run(Path(results[0])) else "")
    point_to_releases(results)
    analysis = analyze(
        results,
        model=model,
        cell=cell,
        metric=metric,
        threshold=threshold,
        specificity=specificity,
        prevalence=prevalence,
        horizon=horizon,
        time_unit=time_unit,
    )
    formats = split(figure_format) or "svg"
    typer.echo(write_report(analysis, out or folder / REPORT_FILE, figures=figures, figure_formats=formats))
    if figures:
        typer.echo(f"The figures, tables and methods text are in {figures}.", err=True)
