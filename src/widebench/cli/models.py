"""widebench models"""

from typing import Annotated

import typer

from widebench.cli.common import DeviceOption, Format, FormatOption, WeightsOption, print_frames, split
from widebench.errors import UserError


def models(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="Names, sets or file.py:name. Default: all.")
    ] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download their weights, for use offline.")] = False,
    test: Annotated[bool, typer.Option("--test", help="Run the contract that every model must pass.")] = False,
    trial: Annotated[
        bool, typer.Option("--try", help="Make a tiny fit of each on this machine's device, before a long run.")
    ] = False,
    weights: WeightsOption = None,
    device: DeviceOption = None,
    output: FormatOption = Format.table,
) -> None:
    """List the models and what they need here, fetch their weights, try them, or test one."""
    from widebench.report.terminal.model_list import model_tables, trial_tables
    from widebench.report.terminal.printing import Terminal, console, print_tables
    from widebench.workflows.models import contract_results, fetch_weights, list_models, trial_results

    requests = split(names) or []
    if sum([fetch, test, trial]) > 1:
        raise UserError("--test and --try fetch what they need. Pass only one of --fetch, --test and --try.")
    if trial:
        results = trial_results(requests, weights, device, Terminal())
        if output == Format.table:
            print_tables(trial_tables(results), console())
        else:
            print_frames({"trials": results}, output)
        raise typer.Exit(0 if results["passed"].all() else 1)
    if test:
        results = contract_results(requests, weights, device, Terminal())
        print_frames({"contract": results}, output)
        raise typer.Exit(0 if results["passed"].all() else 1)
    left_out = fetch_weights(requests, weights, Terminal()) if fetch else {}
    table = list_models(requests, weights)
    if output == Format.table:
        print_tables(model_tables(table), console())
    else:
        print_frames({"models": table}, output)
    raise typer.Exit(1 if left_out else 0)
