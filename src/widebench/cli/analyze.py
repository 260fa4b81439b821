"""widebench analyze"""

from pathlib import Path
from typing import Annotated, Any

import typer

from widebench.cli.common import Format, FormatOption, MetricOption, list_option, print_analysis, split


def analyze(
    results: Annotated[Path, typer.Argument(help="A run, or a table of per-fold errors.")],
    cell: Annotated[
        str | None, typer.Option(metavar="FxS", help="Default: 10000x100 if it was run, else the largest.")
    ] = None,
    metric: MetricOption = None,
    test: Annotated[str, typer.Option(metavar="T", help="wilcoxon or corrected-t.")] = "wilcoxon",
    alpha: Annotated[float, typer.Option(metavar="A", help="The tests' level.")] = 0.05,
    anchor: Annotated[
        str | None, typer.Option(metavar="MODEL|mean", help="Who is rated 1000. Default: random-forest.")
    ] = None,
    unit: Annotated[str, typer.Option(metavar="dataset|fold", help="What counts as one comparison.")] = "dataset",
    include: Annotated[list[str] | None, list_option("M,M", "Rank these baselines or references too.")] = None,
    exclude: Annotated[list[str] | None, list_option("M,M", "Leave these models out.")] = None,
    reference: Annotated[list[str] | None, list_option("M,M", "Show these models, but do not rank them.")] = None,
    test_share: Annotated[
        float | None, typer.Option(metavar="R", help="Held-out rows over training rows, for a table.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Rank models by Elo, and place them on the frontier."""
    from widebench.workflows.analyze import analyze as run_analysis

    roles = {"include": include, "exclude": exclude, "reference": reference}
    options: dict[str, Any] = {
        "cell": cell,
        "metric": metric,
        "test": test,
        "alpha": alpha,
        "anchor": anchor,
        "unit": unit,
    }
    options |= {key: split(names) or () for key, names in roles.items()}
    print_analysis(run_analysis(results, test_share=test_share, **options), output)
