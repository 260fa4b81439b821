"""widebench freeze, predict and validate"""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from widebench.cli.common import (
    Format,
    FormatOption,
    HorizonOption,
    MetricOption,
    PrevalenceOption,
    SpecificityOption,
    ThresholdOption,
    TimeUnitOption,
    list_option,
    option,
    print_frames,
    split,
)
from widebench.cli.reading import with_reading_flags
from widebench.errors import UserError, counted, listed
from widebench.workflows.frozen.flags import TO_PREDICT, TO_VALIDATE

FileArgument = Annotated[Path, typer.Argument(help="A frozen model.")]
DataArgument = Annotated[str, typer.Argument(help="A table of new samples, in any format that run reads.")]
TrustOption = Annotated[bool, typer.Option("--trust", help="Run the code in the file, as a user's own class needs.")]
AbsentOption = Annotated[str | None, option("zero|median", "For absent features. Default: zero if they are counts.")]
MostAbsentOption = Annotated[
    float | None, option("S", "The share that may be absent. Default: 0.2, or 0.75 of counts.")
]
InsistOption = Annotated[bool, typer.Option("--insist", help="Take samples even if they seem to be on another scale.")]
RenameOption = Annotated[Path | None, option("FILE", "A table of two columns: the features' old and new names.")]


def freeze(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    out: Annotated[Path, option("FILE", "The file to write, such as model.wb.")],
    model: Annotated[str | None, option("M", "Default: the model that the verdict names.")] = None,
    dataset: Annotated[str | None, option("NAME", "Which dataset, if the run has several.")] = None,
    data: Annotated[Path | None, option("FILE", "The training table, if it has moved.")] = None,
    cell: Annotated[str | None, option("FxS", "Where to choose the model. Default: as for analyze.")] = None,
    metric: MetricOption = None,
    threshold: ThresholdOption = None,
    specificity: SpecificityOption = None,
    prevalence: PrevalenceOption = None,
    horizon: HorizonOption = None,
    time_unit: TimeUnitOption = None,
    keep_rows: Annotated[bool, typer.Option("--keep-rows", help="Let the file hold patients' rows or values.")] = False,
    output: FormatOption = Format.table,
) -> None:
    """Refit a run's chosen model on all its rows, and write it to a file."""
    from widebench.report.terminal.printing import console, plain
    from widebench.workflows.frozen.freeze import freeze as freeze_run

    choice: dict[str, Any] = {"model": model, "dataset": dataset, "data": data, "cell": cell, "metric": metric}
    point: dict[str, Any] = {"threshold": threshold, "specificity": specificity, "prevalence": prevalence}
    frozen = freeze_run(run, out, **choice, **point, horizon=horizon, time_unit=time_unit, keep_rows=keep_rows)
    weights = frozen.weights
    if output == Format.json:
        needs = {"features": frozen.features, "covariates": frozen.covariates}
        print_frames(frozen.card.model_dump() | {"needs": needs, "weights": weights}, output)
    elif output == Format.csv and weights is None:
        raise UserError(f"Wrote {out}, but {frozen.card.model} has no weights to print as CSV. Use another --format.")
    elif output == Format.csv:
        print_frames({"weights": weights}, output)
    else:
        console().print(plain(f"Wrote {out}: {frozen}"))


@with_reading_flags(*TO_PREDICT)
def predict(
    file: FileArgument,
    data: DataArgument,
    *,
    reading: dict[str, Any],
    threshold: ThresholdOption = None,
    horizon: HorizonOption = None,
    absent: AbsentOption = None,
    most_absent: MostAbsentOption = None,
    insist: InsistOption = False,
    rename: RenameOption = None,
    explain: Annotated[int, option("K", "Add the K largest terms of each prediction, if there is a formula.")] = 0,
    trust: TrustOption = False,
    output: FormatOption = Format.table,
) -> None:
    """Print a frozen model's prediction for each new sample."""
    from widebench.report.terminal.printing import console, print_table, print_warnings
    from widebench.report.verdict.frozen import about_risks, calling_at, never_saw, predictions_table
    from widebench.workflows.frozen.model import open_model

    model = open_model(file, trust=trust)
    options = {"threshold": threshold, "horizon": horizon, "absent": absent, "most_absent": most_absent, **reading}
    with warnings.catch_warnings(action="ignore"):  # they are printed below
        table = model.predict(data, insist=insist, rename=rename, explain=explain, **options)
    if output == Format.table:
        card = model.card
        notes = [calling_at(card, threshold or card.threshold)]
        if card.follow_up is not None:
            notes.append(about_risks(horizon or card.follow_up.horizon))
        if "low" in table:
            notes.append("Low to high is a 90% interval, from the run's errors on held-out samples.")
        if explain:
            notes.append("An effect is how far a term moves the formula's score from that of the mean training sample.")
        if card.unseen_classes:
            notes.append(never_saw(card))
        note = " ".join(filter(None, notes))
        print_table(predictions_table(f"{card.model} on {counted(len(table), 'sample')}", table, note), console())
    else:
        print_frames({"predictions": table, "warnings": table.attrs["warnings"]}, output)
    print_warnings(table.attrs["warnings"], console(stderr=True))


@with_reading_flags(*TO_VALIDATE)
def validate(
    file: FileArgument,
    data: DataArgument,
    *,
    reading: dict[str, Any],
    threshold: ThresholdOption = None,
    prevalence: PrevalenceOption = None,
    horizon: HorizonOption = None,
    absent: AbsentOption = None,
    most_absent: MostAbsentOption = None,
    insist: InsistOption = False,
    keep_trained: Annotated[
        bool, typer.Option("--keep-trained", help="Score the samples that the model was trained on too.")
    ] = False,
    names_reused: Annotated[
        bool, typer.Option("--names-reused", help="Ids and groups named as in training are other people's.")
    ] = False,
    rename: RenameOption = None,
    time_unit: TimeUnitOption = None,
    report: Annotated[Path | None, option("FILE", "Also write a page, such as validation.html.")] = None,
    figures: Annotated[Path | None, option("DIR", "Also write the figures, the tables and the methods text.")] = None,
    figure_format: Annotated[list[str] | None, list_option("F,F", "svg (default), png or pdf.")] = None,
    recalibrate: Annotated[Path | None, option("OUT", "Write a model with a new intercept and slope.")] = None,
    trust: TrustOption = False,
    output: FormatOption = Format.table,
) -> None:
    """Score a frozen model on labelled samples: a verdict, intervals, a page and figures."""
    from widebench.report.terminal.printing import console, plain, print_verdict, print_warnings
    from widebench.report.verdict.validation import validation_verdict
    from widebench.workflows.frozen.model import open_model

    if figure_format and not figures:
        raise UserError("--figure-format needs a folder for the figures. Add --figures DIR.")
    model = open_model(file, trust=trust)
    options = {"horizon": horizon, "absent": absent, "most_absent": most_absent, "insist": insist, **reading}
    options |= {"keep_trained": keep_trained, "names_reused": names_reused, "rename": rename, "time_unit": time_unit}
    with warnings.catch_warnings(action="ignore"):  # they are printed below
        result = model.validate(data, threshold=threshold, prevalence=prevalence, recalibrate=recalibrate, **options)
    if report or figures:
        result.write_report(report, figures=figures, figure_formats=split(figure_format) or "svg")
    if output == Format.table:
        print_verdict(validation_verdict(result), console())
    else:
        print_frames(result.to_dict(), output)
    print_warnings(result.warnings, console(stderr=True))
    if written := [str(path) for path in (report, figures, recalibrate) if path]:
        console(stderr=True).print(plain(f"Wrote {listed(written)}."))
