"""What a run says of its plan, and of its fits as they end."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from rich.progress import MofNCompleteColumn, TextColumn, TimeElapsedColumn

from widebench.data.findings import names_samples
from widebench.engine.estimates import Forecast, dominant_models
from widebench.engine.fitting import Fit
from widebench.engine.plan import Plan
from widebench.engine.pool import Pool
from widebench.errors import counted, listed
from widebench.models.builtin import BuiltinModel
from widebench.models.spec import ModelSpec
from widebench.models.user import Model
from widebench.protocol.grid import Cell, main_cell
from widebench.report.terminal.printing import Terminal, print_warnings, progress_bar
from widebench.report.wording import decimals_for, duration, number
from widebench.store.records import FitRecord, UnitRecord
from widebench.store.run import Run
from widebench.tasks import metric_for

_MOST_DATASETS_NAMED = 8
_SECONDS_OF_A_LONG_RUN = 120
_SECONDS_BETWEEN_FORECASTS = 0.5
_SECONDS_BETWEEN_LOG_LINES = 30  # where there is no terminal to draw a bar on


def announce_workers(
    terminal: Terminal, models: Sequence[ModelSpec], gpus: Sequence[str], workers: int, jobs: int | None
) -> None:
    """Say if there are fewer workers than were asked for, and where the models that can use a GPU will run."""
    if jobs and jobs > workers:
        terminal.say(f"Using {counted(workers, 'worker')}, not {jobs}: one for each core that this process may use.")
    if names := listed((model.name for model in models if model.gpu), most=30):
        terminal.say(
            f"On {counted(len(gpus), 'GPU')}: {names}." if gpus else f"On the CPU, with no GPU to use: {names}."
        )


def announce_plan(
    terminal: Terminal, plan: Plan, models: Sequence[ModelSpec], folder: Path, is_preview: bool = False
) -> None:
    """Say how much there is to do, what is skipped, and what is doubtful about the data."""
    terminal.run_folder = folder
    # The verdict repeats these, but it may be far off, and the run keeps no ids.
    all_now = is_preview or sum(fit.expected_seconds for fit in plan.fits) > _SECONDS_OF_A_LONG_RUN
    found = (warning for dataset in plan.datasets for warning in dataset.warnings)
    print_warnings((warning for warning in found if all_now or names_samples(warning)), terminal.output)
    bases = [model.base for model in models]
    if as_is := dict.fromkeys(base.name for base in bases if isinstance(base, Model) and base.preprocess is None):
        terminal.say(f"Given the columns and the target as they are, with no imputation or scaling: {listed(as_is)}.")
    for line in _skips(plan.units):
        terminal.say(line)
    needed = len({unit.fit for unit in plan.units} - {None})
    stored = needed - len(plan.fits) - len(plan.elsewhere)
    line = f"{counted(len(plan.units), 'unit')} need {counted(needed, 'fit')}."
    if stored > 0:
        line += f" {stored:,} of them are already in {folder}."
    if plan.elsewhere:
        line += f" This shard does {len(plan.fits):,}."
    terminal.say(line)


def _skips(units: Sequence[UnitRecord]) -> Iterator[str]:
    for model, why in dict.fromkeys((unit.model, unit.skip_message) for unit in units if unit.skip_reason == "cell"):
        yield f"Skipped in other cells: {model}, as {why}."
    skipped: dict[tuple[Any, ...], set[Any]] = defaultdict(set)  # budgets or models, by dataset and cause
    for unit in units:
        if unit.fit is None and unit.skip_reason != "cell":
            what = unit.model if unit.skip_reason == "task" else unit.samples
            skipped[unit.dataset, unit.skip_reason, unit.skip_message].add(what)
    datasets: dict[tuple[str, str], list[str]] = defaultdict(list)  # by what is skipped, and why
    many = len({dataset for dataset, _, _ in skipped}) > _MOST_DATASETS_NAMED
    for (dataset, reason, why), which in sorted(skipped.items()):
        what = f"{'' if reason == 'task' else '--samples '}{listed(sorted(which))}"
        datasets[what, "there are too few rows" if many and reason != "task" else why].append(dataset)
    for (what, why), names in datasets.items():
        yield f"Skipped on {counted(len(names), 'dataset') if many else listed(names)}: {what}, as {why}."


def announce_estimates(
    terminal: Terminal,
    costs: pd.DataFrame,
    failures: Mapping[str, str],
    models: Sequence[ModelSpec],
    workers: int,
    memory: float,
) -> None:
    """Say how long a run will take, and what may go wrong. `costs` has each model's seconds and memory_mb."""
    if seconds := costs["seconds"].sum():
        terminal.say(
            f"From brief trial fits: about {duration(max(1, seconds / workers))} on {counted(workers, 'core')}."
        )
    large = costs["model"][costs["memory_mb"] * 1e6 > memory]
    doubts = [f"A trial fit of {model} failed ({why})." for model, why in failures.items()]
    if len(large):
        doubts.append(f"{listed(large)} may need more than the {memory / 1e9:.1f} GB that workers have.")
    print_warnings(doubts, terminal.output)
    _warn_of_slow_models(terminal, dict(zip(costs["model"], costs["seconds"] / workers, strict=True)), models, set())


class Progress(NamedTuple):
    """What to call with each batch of ended fits, and with fits that will not be done and the reason."""

    on_tick: Callable[[list[FitRecord]], None]
    call_off: Callable[[Sequence[Fit], str | None], None]


@contextmanager
def show_progress(
    terminal: Terminal, plan: Plan, models: Sequence[ModelSpec], pool: Pool, timeout: float, folder: Path
) -> Iterator[Progress]:
    """Draw a progress bar, and yield the functions that move it."""
    forecast = Forecast(plan.fits, timeout)
    early = EarlyScores(plan, folder)
    failures: Counter[str] = Counter()
    named_as_slow: set[str] = set()
    columns = (MofNCompleteColumn(), "fits in", TimeElapsedColumn(), TextColumn("{task.description}"))
    bar = progress_bar(terminal.output, *columns)
    total = len(plan.fits)
    task = bar.add_task("", total=total)
    forecast_due, line_due = 0.0, time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

    def on_tick(ended: list[FitRecord]) -> None:
        nonlocal forecast_due, line_due
        bar.advance(task, len(ended))
        for record in ended:
            forecast.learn(record)
            failures[record.model] += record.reason is not None
            if record.reason and failures[record.model] == 1:
                terminal.say(f"  A fit of {record.model} failed ({record.reason}): {record.message}", "red")
            for line in early.after(record):
                terminal.say(f"  {line}")
        if (now := time.monotonic()) >= forecast_due:
            forecast_due = now + _SECONDS_BETWEEN_FORECASTS
            seconds = forecast.by_model(pool.size, pool.in_flight())
            left = f"about {duration(max(1, sum(seconds.values())))} left"
            bar.update(task, description=left)
            _warn_of_slow_models(terminal, seconds, models, named_as_slow)
            if bar.disable and now >= line_due:
                line_due = now + _SECONDS_BETWEEN_LOG_LINES
                terminal.say(f"{bar.tasks[0].completed:,.0f} of {total:,} fits, {left}.")

    def call_off(fits: Sequence[Fit], why: str | None) -> None:
        nonlocal total
        total -= len(fits)
        bar.update(task, total=total)
        for fit in fits:
            forecast.forget(fit.key)
        if fits and why:
            terminal.say(f"  {why}")

    with bar:
        yield Progress(on_tick, call_off)


def _warn_of_slow_models(
    terminal: Terminal, seconds: dict[str, float], models: Sequence[ModelSpec], already_named: set[str]
) -> None:
    slow = dominant_models(seconds)
    rest = [model for model in models if model.name not in slow and model.role != "baseline"]
    if not rest or already_named.issuperset(slow):
        return
    already_named.update(slow)
    names = shlex.quote(",".join(model.reference or model.name for model in rest))
    advice = f"To go without, press Ctrl-C (finished fits are kept) and run with --models {names}."
    if any(isinstance(model.base, BuiltinModel) and model.base.preference for model in models if model.name in slow):
        advice = (
            "It is usually the best, so let it run. After one whole repeat, Ctrl-C gives a verdict on what is done."
        )
    theirs = sum(seconds[name] for name in slow)
    times = f"roughly {duration(theirs)}, against {duration(max(1, sum(seconds.values()) - theirs))} for the rest"
    print_warnings([f"{listed(slow)} will take most of the time: {times}. {advice}"], terminal.output)


def what_is_left(units: pd.DataFrame) -> str | None:
    """Return sentences on the unfinished comparisons, each one dataset in one cell, or None if there are none."""
    units = units[units["status"] != "skipped"]
    if not (pending := units["status"] == "pending").any():
        return None
    cells = pd.Series([Cell(*sizes).describe() for sizes in units[["features", "samples"]].to_numpy()], units.index)
    shares = pending.groupby([units["dataset"], cells], sort=False).mean()
    if len(shares) == 1:
        return f"{pending.sum():,} of {counted(len(units), 'unit')} are left."
    sentences = [f"{(shares == 0).sum():,} of {counted(len(shares), 'comparison')} finished."]
    lacking = units[pending].groupby([units["dataset"], cells], sort=False)["model"].unique()
    partly_done = shares.index[shares.between(0, 1, "neither")]
    begun = [f"{name} ({cell}) lacks {listed(lacking[name, cell])}" for name, cell in partly_done]
    if len(begun) > 5:
        begun[5:] = [f"and {len(begun) - 5:,} more are partly done"]
    if begun:
        sentences.append(f"{'; '.join(begun)}.")
    if waiting := [f"{name} ({cell})" for name, cell in shares.index[shares == 1]]:
        sentences.append(f"Not begun: {listed(waiting)}.")
    return " ".join(sentences)


class EarlyScores:
    """In a run of several datasets, a model's mean score on one in the main cell, as soon as its last fold ends."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._run = Run(folder)
        cell = main_cell({Cell(unit.features, unit.samples) for unit in plan.units if unit.fit})
        to_do = {fit.key for fit in plan.fits} | plan.elsewhere
        self._folds: dict[tuple[str, str], list[str]] = defaultdict(list)  # by dataset and model: the fits' keys
        self._waiting: dict[str, list[tuple[str, str]]] = defaultdict(list)  # by key
        spoilt = {dataset.name for dataset in plan.datasets if dataset.is_spoilt}
        for unit in plan.units if len(plan.datasets) > 1 else ():
            if (
                unit.fit
                and unit.dataset not in spoilt
                and (unit.features, unit.samples) == (cell.features, cell.samples)
            ):
                self._folds[unit.dataset, unit.model].append(unit.fit)
                if unit.fit in to_do:
                    self._waiting[unit.fit].append((unit.dataset, unit.model))

    def after(self, record: FitRecord) -> Iterator[str]:
        """Yield a line for each dataset and model that this fit completes."""
        for name, model in self._waiting.pop(record.key, ()):
            keys = self._folds[name, model]
            if not any(key in self._waiting for key in keys):
                yield f"{name}, {model}: {self._score(name, keys)}"

    def _score(self, name: str, keys: list[str]) -> str:
        dataset, settings = self._run.datasets[name], self._run.settings
        fits = self._run.read_fits(dataset, keys)
        if failed := sum(key not in fits for key in keys):
            return f"{failed} of {len(keys)} folds failed"
        metric = metric_for(dataset.task, settings.metric, len(dataset.classes))
        scores = pd.Series([metric.score(dataset.held_out(fold, [fits[key]]))[0] for fold, key in enumerate(keys)])
        return f"{metric.label} {number(scores.mean(), decimals_for(scores))}"
