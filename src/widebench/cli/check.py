"""widebench check"""

from pathlib import Path
from typing import Annotated, Any

import typer

from widebench.cli.common import Format, FormatOption, JobsOption, option, print_frames, split
from widebench.cli.reading import OfflineOption, RegistryOption, with_reading_flags


@with_reading_flags()
def check(
    data: Annotated[str, typer.Argument(help="A table, as for run, or a registry id.")],
    *,
    reading: dict[str, Any],
    quick: Annotated[bool, typer.Option("--quick", help="Read and describe it; fit nothing.")] = False,
    report: Annotated[Path | None, option("FILE", "Also write a page that shows the samples.")] = None,
    registry: RegistryOption = None,
    offline: OfflineOption = False,
    jobs: JobsOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Look for leaks and faults in a dataset, and test whether it has a signal."""
    import pandas as pd

    from widebench.data.findings import Finding
    from widebench.datasets.access import Access, using
    from widebench.report.terminal.checkup import counting_permutations, describe_signal, for_own_use, print_findings
    from widebench.report.terminal.printing import Terminal, console, plain
    from widebench.workflows.check import examine
    from widebench.workflows.load import load

    terminal = Terminal()
    with using(Access(tuple(split(registry) or ()), offline, output=terminal.output)):
        dataset = load(data, **reading)
    terminal.describe(dataset.changed(findings=[]))  # those follow, with the rest
    with counting_permutations(terminal.output) as on_progress:
        result = examine(dataset, quick, jobs, on_progress, report).with_ids()
    if output == Format.json:
        print_frames(result.to_dict(), output)
    elif output == Format.csv:
        print_frames({"findings": pd.DataFrame(result.to_dict()["findings"], columns=Finding._fields[:4])}, output)
    else:
        terminal.say("")
        print_findings(result.name, for_own_use(result.findings), screen := console())
        if result.signal:
            screen.print()
            screen.print(plain(describe_signal(result.signal), "bold"))
    if report:
        terminal.say(f"The page is {report}. It shows and names single samples, so keep it as private as the table.")
