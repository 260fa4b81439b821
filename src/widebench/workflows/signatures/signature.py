"""A run's signatures: those that it stores, and those that are made from its data and then stored."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from sqlite3 import OperationalError
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.caveats import how_to_finish
from widebench.analysis.cohort.feature_value import panel_sizes
from widebench.analysis.cohort.signature import Signature, model_and_cell, stored_signature, stored_signatures
from widebench.data.dataset import Dataset
from widebench.errors import UserError, listed, require_known
from widebench.models.catalogue import name_among, named
from widebench.models.devices import choose_gpus
from widebench.models.spec import ModelSpec
from widebench.protocol.grid import Cell
from widebench.report.terminal.printing import Terminal
from widebench.store.database import is_unreleased_run
from widebench.store.run import Run
from widebench.store.writer import Writer, locked
from widebench.workflows.analyze import Analysis, analyze
from widebench.workflows.frozen.recovering import Data, dataset_name, training_data
from widebench.workflows.run.stored_models import stored_model
from widebench.workflows.signatures.every_feature import every_feature, tests_summary, write_tests


def signature(
    run: Run | str | PathLike[str],
    *,
    model: Any = None,
    top: int | None = 20,
    dataset: str | None = None,
    data: Data | None = None,
    metric: str | None = None,
    progress: bool = True,
    all: bool = False,
    report: str | PathLike[str] | None = None,
    figures: str | PathLike[str] | None = None,
    figure_formats: Iterable[str] | str = "svg",
) -> pd.DataFrame:
    """Return a row for each feature behind a model, the stable ones first.

    The columns are dataset, feature, weight, direction, selected_share, stable, in_model and correlates, and for a
    Cox model hazard_ratio. `attrs` has the `model` and the list's `stability`. A signature that the run lacks is
    made from its data, and then stored in it, with the names of its features.

    Parameters
    ----------
    run : run, or the path of a run or a release
    model : name, estimator or Model, optional
        The default is the chosen model, which the verdict names.
    top : int or None
        The most rows for each dataset. None gives all that are stored, which are at most 1,000.
    dataset : str, optional
        By default, all of the run's.
    data : Dataset or path, optional
        The training data, if it has moved, or if it came from Python and `run` is a path. It must be unchanged.
    metric : str, optional
        As for `analyze`. It decides which model is chosen.
    progress : bool
        Whether to report on standard error.
    all : bool
        Return every feature's own test instead, the least p first, whatever `top` is. The columns begin with dataset,
        feature, effect, low, high, p and q. `attrs` has each dataset's `methods` text.
    report, figures, figure_formats
        With `all`: where to write the page with the volcano plot, and a folder of figures, as for `write_report`.
    """
    require_options_to_fit(all, top, model, metric, report or figures)
    if all:
        tests = every_feature(run, dataset, data, Terminal(quiet=not progress))
        if report or figures:
            write_tests(tests, report, figures, figure_formats)
        facts = tests_summary(tests)
        table = facts.pop("features")
        table.attrs = facts
        return table
    found = signatures(run, model, top, dataset, data, metric, Terminal(quiet=not progress))
    facts = summary(found)
    table = facts["features"]
    table.attrs = {key: facts[key] for key in ("model", "stability")}
    return table


def require_options_to_fit(every: bool, top: int | None, model: Any, metric: str | None, files: object) -> None:
    """Raise `UserError` for an option that would have no effect, with or without --all."""
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise UserError(f"--top cannot be {top!r}. Give a number of features, such as 20.")
    if every and (model is not None or metric):
        raise UserError("--all tests each feature by itself, with no model. Leave out --model and --metric.")
    if files and not every:
        raise UserError("--report and --figures are for --all. 'widebench report' shows a model's signature.")


def summary(found: Sequence[Signature]) -> dict[str, Any]:
    """Return the signatures as one result. Its `model` and `stability` are None unless all datasets agree."""
    tables = {name: [getattr(one, name) for one in found] for name in ("features", "sizes")}
    facts = [{key: value for key, value in one.to_content().items() if key not in tables} for one in found]
    shared = {key: {of_dataset[key] for of_dataset in facts} for key in ("model", "stability")}
    return {
        **{key: values.pop() if len(values) == 1 else None for key, values in shared.items()},
        **{name: pd.concat([*filter(len, parts)] or parts, ignore_index=True) for name, parts in tables.items()},
        "datasets": facts,
    }


def signatures(
    run: Run | str | PathLike[str],
    model: Any,
    top: int | None,
    dataset: str | None,
    data: Data | None,
    metric: str | None,
    terminal: Terminal,
) -> list[Signature]:
    """Return the signature of each dataset that is meant, cut to `top` features. The rest is as for `signature`."""
    analysis = analyze(run, metric=metric)
    if analysis.result_set.description is None:
        raise UserError(f"{analysis.result_set.name} is not a run. Name the folder that 'widebench run' wrote.")
    if dataset is not None:
        require_known("dataset", dataset, analysis.result_set.datasets.index)
    given = None if model is None or isinstance(model, str) else named([model])[0]
    name = _ranked_model(analysis, given.name if given else model)
    if analysis.result_set.held_out is None:
        found = _of_release(analysis, name, dataset)
    else:
        opened = run if isinstance(run, Run) else Run(run)
        datasets = sorted(set(analysis.units["dataset"]))
        if dataset is not None or data is not None:
            datasets = [dataset_name(opened, dataset, data)]
        choices = {each: choice for each in datasets if (choice := model_and_cell(analysis, each, name))}
        if unfinished := [each for each in datasets if each not in choices]:
            who = "No model has" if name is None else f"Model {name!r} has not"
            problem = f"{who} finished every fold of {listed(unfinished)} without a failure, so there is no signature."
            if not choices:
                finish = how_to_finish(analysis.units[analysis.units["model"] == name])
                raise UserError(f"{problem} {finish}, or choose another --model.")
            terminal.warn_at_the_end(problem)
        found = [_found_or_made(opened, analysis, each, *choices[each], given, data, terminal) for each in choices]
    terminal.close()
    return [replace(one, features=one.features.iloc[:top]) for one in found]


def _ranked_model(analysis: Analysis, name: str | None) -> str | None:
    if name is not None:
        roles = analysis.result_set.models["role"]
        name = name_among(name, list(roles.index))
        require_known("ranked model in this run named", name, roles.index[roles == "ranked"])
    return name


def _of_release(analysis: Analysis, model: str | None, dataset: str | None) -> list[Signature]:
    """Return the signatures of a release without predictions, to which none can be added."""
    found = stored_signatures(analysis)
    if model is not None:
        found = list(filter(None, (stored_signature(analysis, one.dataset, model) for one in found)))
    if not (found := [one for one in found if dataset in (None, one.dataset)]):
        raise UserError(
            f"{analysis.result_set.name} holds no such signature, and no predictions from which to make one. "
            "Run 'widebench signature' on its run, and export that again."
        )
    return found


def _found_or_made(
    run: Run,
    analysis: Analysis,
    dataset: str,
    model: str,
    cell: Cell,
    given: ModelSpec | None,
    data: Data | None,
    terminal: Terminal,
) -> Signature:
    if stored := _stored(analysis, dataset, model, cell):
        return stored
    spec = stored_model(run, model, given)
    made = _made(run, analysis, spec, training_data(run, dataset, data, terminal), dataset, cell, terminal)
    if is_unreleased_run(run.folder):
        try:
            with locked(run.folder), closing(Writer(run.folder, run.settings)) as writer:
                writer.add_signature(dataset, model, made.to_content())
        except (UserError, OSError, OperationalError):
            terminal.warn_at_the_end(f"The signature is not stored, as {run.folder} is in use or write-protected.")
        else:
            is_chosen = model_and_cell(analysis, dataset) == (model, cell)
            command = shlex.join(["widebench", "report", str(run.folder), *(() if is_chosen else ("--model", model))])
            terminal.say(f"The signature is now in {run.folder}, with its features' names. For its page: {command}")
    return made


def _stored(analysis: Analysis, dataset: str, model: str, cell: Cell) -> Signature | None:
    found = stored_signature(analysis, dataset, model)
    return found if found and found.cell == str(cell) else None


def _made(
    run: Run, analysis: Analysis, model: ModelSpec, data: Dataset, name: str, cell: Cell, terminal: Terminal
) -> Signature:
    from widebench.workflows.signatures.making import make_signature  # which a stored one does without

    terminal.say(f"Finding the signature of {model.name} on {name}.")
    try:
        made = make_signature(
            model, data, run.datasets[name], cell, terminal, "cuda" if choose_gpus("auto", [model]) else "cpu"
        )
    except Exception as error:  # a user's model may raise anything
        raise UserError(
            f"Model {model.name!r} gave no signature on {name} ({type(error).__name__}: {error}). "
            "Choose another with 'widebench signature --model'."
        ) from error
    made = replace(made, sizes=panel_sizes(analysis, name, model.name, cell))
    return Signature.from_content(made.to_content())  # so that it is the same when it is read again


def store_signatures(
    writer: Writer, run: Run, datasets: Sequence[Dataset], models: Sequence[ModelSpec], terminal: Terminal
) -> None:
    """Store each chosen model's signature, at the end of a run with panels. Trouble with one is only a warning."""
    try:
        analysis = analyze(run)
    except UserError:  # nothing can be ranked, which the verdict will say
        return
    # A model for a GPU is not loaded into the coordinator unasked.
    usable = {model.name: model for model in models if not model.gpu}
    for dataset in datasets:
        choice = model_and_cell(analysis, dataset.name)
        if choice is None or choice[0] not in usable or _stored(analysis, dataset.name, *choice):
            continue
        try:
            made = _made(run, analysis, usable[choice[0]], dataset, dataset.name, choice[1], terminal)
        except UserError as error:
            terminal.warn_at_the_end(str(error))
        else:
            writer.add_signature(dataset.name, made.model, made.to_content())
