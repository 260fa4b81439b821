"""widebench run, demo and status"""

import threading
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from widebench.cli.common import (
    DeviceOption,
    Format,
    FormatOption,
    HorizonOption,
    JobsOption,
    MetricOption,
    PrevalenceOption,
    SpecificityOption,
    ThresholdOption,
    TimeUnitOption,
    WeightsOption,
    list_option,
    option,
    print_analysis,
    print_frames,
    split,
)
from widebench.cli.reading import OfflineOption, RegistryOption, with_reading_flags
from widebench.errors import UserError

if TYPE_CHECKING:
    from widebench.engine.plan import Plan
    from widebench.report.terminal.printing import Terminal
    from widebench.store.run import Run
    from widebench.workflows.run.study import Study

_SECONDS_UNTIL_WORKERS_ARE_BUSY = 5
_STOPPED = 130
DEMO = {
    "name": "demo",
    "datasets": ["khan", "pbmc", "solubility-class", "solubility", "chembl1871-ki", "chembl4616-ec50"],
    "models": ["standard"],
    "features": [500, "full"],
    "samples": [60],
    "repeats": 2,
}


@with_reading_flags()
def run(
    data: Annotated[
        list[str] | None,
        typer.Argument(help="Tables (CSV, Excel, GEO, PLINK and more), registry ids, or one study.toml."),
    ] = None,
    *,
    reading: dict[str, Any],
    models: Annotated[
        list[str] | None, list_option("M,M", "Names, sets or file.py:name. Default: auto; for a benchmark, standard.")
    ] = None,
    features: Annotated[
        list[str] | None,
        list_option("N,full", "Random caps on the features; --select picks the strongest. Default: full."),
    ] = None,
    samples: Annotated[list[str] | None, list_option("N,full", "Training sample budgets. Default: full.")] = None,
    select: Annotated[
        list[str] | None, list_option("K,K", "Also try each model on its K strongest features, chosen in each fold.")
    ] = None,
    grid: Annotated[str | None, option("paper", "The 28 cells of TabBench-Bio.")] = None,
    folds: Annotated[int | None, option("N", "Default: 5.")] = None,
    repeats: Annotated[int | None, option("N", "Default: 3.")] = None,
    seed: Annotated[int | None, option("N", "Default: 0.")] = None,
    metric: MetricOption = None,
    smallest_class: Annotated[
        int | None, option("N", "Smaller classes take no part. Default: 5; for a benchmark, 10.")
    ] = None,
    horizon: HorizonOption = None,
    threshold: ThresholdOption = None,
    specificity: SpecificityOption = None,
    prevalence: PrevalenceOption = None,
    time_unit: TimeUnitOption = None,
    jobs: JobsOption = None,
    timeout: Annotated[float | None, option("SECONDS", "For each fit, and again to predict. Default: 3600.")] = None,
    device: DeviceOption = None,
    weights: WeightsOption = None,
    automl_seconds: Annotated[
        float | None, option("SECONDS", "AutoGluon's budget for each fit. Default: 3600.")
    ] = None,
    registry: RegistryOption = None,
    only: Annotated[list[str] | None, list_option("KIND,KIND", "Of a suite, keep these modalities or tasks.")] = None,
    offline: OfflineOption = False,
    time_budget: Annotated[str | None, option("10m", "Stop then, with a verdict on what has finished.")] = None,
    memory: Annotated[str | None, option("16GB", "For all workers together. Default: what is free.")] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Fit on this Dask cluster; or a scheduler file.")] = None,
    shard: Annotated[str | None, option("I/N", "Do one of N parts, for 'merge' to join.")] = None,
    baseline: Annotated[str | None, option("RELEASE", "Fit only the new models, on this release's folds.")] = None,
    out: Annotated[str | None, option("DIR", "The run's folder. Default: runs/<name>.")] = None,
    refit: Annotated[list[str] | None, list_option("M,M", "Replace these models' stored results.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try failed fits again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the work, with its time and memory.")] = False,
    output: FormatOption = Format.table,
) -> None:
    """Compare models on your data. The same command resumes."""
    from widebench.workflows.run.study import make_study, read_study, study_options

    flags = study_options(locals() | {"offline": offline or None})  # a flag that is not given overrides no file
    options = {key: split(value) if isinstance(value, list) else value for key, value in flags.items()} | reading
    if not (data := data or []) and not baseline:
        raise UserError("No data was given. Name a table, a registry id or a study.toml.")
    if not any(name.lower().endswith(".toml") for name in data):
        study = make_study({**options, "datasets": data})
    elif len(data) == 1:
        study = read_study(Path(data[0]), options)
    else:
        raise UserError(
            "A study file cannot be run along with other data. List the data inside it, under [[datasets]]."
        )
    _run_and_report(study, output, split(refit) or [], retry_failed, dry_run)


def _run_and_report(
    study: "Study", output: Format, refit: Collection[str] = (), retry_failed: bool = False, dry_run: bool = False
) -> None:
    from widebench.report.page.html import warm_up
    from widebench.report.terminal.printing import Terminal
    from widebench.workflows.report import mark_report_if_stale
    from widebench.workflows.results import open_run
    from widebench.workflows.run.preview import in_brief, preview_study
    from widebench.workflows.run.run import Stopped, run_study

    terminal = Terminal()
    if dry_run:
        tables = preview_study(study, terminal, refit, retry_failed)
        if output == Format.table:
            tables["work"] = in_brief(tables["work"])
        print_frames(tables, output)
        return
    warming = threading.Timer(_SECONDS_UNTIL_WORKERS_ARE_BUSY, warm_up)
    warming.start()
    try:
        try:
            finished, plan = run_study(study, terminal, refit, retry_failed)
        finally:
            warming.cancel()
            warming.join()
            if terminal.run_folder:  # until a new report replaces it
                mark_report_if_stale(terminal.run_folder)
    except Stopped as stop:
        terminal.say("Stopped. Finished fits are kept, and the same command resumes. Ctrl-C again quits at once.")
        terminal.close()
        _report(study, open_run(stop.folder), stop.plan, terminal, output)
        raise typer.Exit(_STOPPED) from None
    _report(study, finished, plan, terminal, output)


def _report(study: "Study", run: "Run", plan: "Plan", terminal: "Terminal", output: Format) -> None:
    """Print the verdict on what is whole, and write the page."""
    from widebench.report.page.html import NO_FIGURES, vega
    from widebench.report.terminal.printing import console, plain
    from widebench.report.verdict.statements import placement
    from widebench.workflows.report import refresh_report
    from widebench.workflows.run.run import analyze_main_cell

    terminal.say("")
    if study.shard:
        terminal.say(f"This shard is in {run.folder}. Once all are done: widebench merge SHARD... --out DIR")
        return
    try:
        analysis = analyze_main_cell(run, plan)
    except UserError as error:  # the run itself was done, so this is no mistake to exit on
        terminal.say(str(error))
        return
    print_analysis(analysis, output, run=str(run.folder))
    if study.baseline:
        names, made = [model.name for model in plan.models], run.environments_by_model()
        for name in [name for name in names if any("baseline" not in one for one in made.get(name, ()))] or names:
            console(stderr=output != Format.table).print(plain(" ".join(placement(analysis, name)), "bold"))
    terminal.say(f"Report: {refresh_report(run, analysis)}")
    if not vega():
        terminal.say(NO_FIGURES, "yellow")


def demo(
    jobs: JobsOption = None,
    out: Annotated[str | None, option("DIR", "The run's folder. Default: runs/demo.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """Run the standard models on six small real datasets."""
    from widebench.workflows.run.study import make_study

    _run_and_report(make_study(DEMO | {"jobs": jobs, "out": out}), output)


def status(
    run: Annotated[Path, typer.Argument(help="A run's folder, finished or not.")], output: FormatOption = Format.table
) -> None:
    """Show how complete each cell is, and what failed and why."""
    from widebench.workflows.results import open_run, run_status

    print_frames(run_status(open_run(run)), output)
