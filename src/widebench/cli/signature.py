"""widebench signature"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from widebench.cli.common import Format, FormatOption, MetricOption, list_option, option, print_frames, split
from widebench.errors import UserError


def signature(
    run: Annotated[Path, typer.Argument(help="A run's folder, or a release.")],
    model: Annotated[str | None, option("M", "Default: the chosen model, which the verdict names.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Test every feature by itself: effect, p and q.")] = False,
    top: Annotated[int, option("N", "How many features to show.")] = 20,
    dataset: Annotated[str | None, option("NAME", "Which dataset. Default: all.")] = None,
    data: Annotated[Path | None, option("FILE", "The training table, if it has moved.")] = None,
    metric: MetricOption = None,
    report: Annotated[Path | None, option("FILE", "With --all: the page. Default: features.html in the run.")] = None,
    figures: Annotated[Path | None, option("DIR", "With --all: also write the volcano plot and the table.")] = None,
    figure_format: Annotated[list[str] | None, list_option("F,F", "svg (default), png or pdf.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """List the features behind a model, with their weights, and say which are stable."""
    from widebench.report.terminal.printing import Terminal, console, print_signature, print_tests
    from widebench.store.database import is_unreleased_run
    from widebench.workflows.signatures.every_feature import TESTS_FILE, every_feature, tests_summary, write_tests
    from widebench.workflows.signatures.signature import require_options_to_fit, signatures, summary

    require_options_to_fit(every, top, model, metric, report or figures)
    if figure_format and not figures:
        raise UserError("--figure-format needs a folder for the figures. Add --figures DIR.")
    terminal, screen = Terminal(), console()
    if every:
        tests = every_feature(run, dataset, data, terminal)
        facts, printers = tests_summary(tests), [partial(print_tests, one, top) for one in tests]
    else:
        found = signatures(run, model, top, dataset, data, metric, terminal)
        facts, printers = summary(found), [partial(print_signature, one) for one in found]
    if output == Format.table:
        for position, printer in enumerate(printers):
            if position:
                screen.print()
            printer(screen)
    else:
        print_frames(facts if output == Format.json else {"features": facts["features"]}, output)
    if every and output == Format.table:
        report = report or (run if is_unreleased_run(run) else Path()) / TESTS_FILE
    if report or figures:
        write_tests(tests, report, figures, split(figure_format) or "svg")
        more = "" if figures else " --figures DIR saves it for a paper, with the table of every feature."
        terminal.say(f"The volcano plot is in {figures or report}.{more}")
