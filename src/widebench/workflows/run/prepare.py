"""What a study names, made ready: its models, its data, its folder and its plan."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from widebench.data.dataset import Dataset
from widebench.data.options import ReadOptions
from widebench.engine.changes import refuse_changes
from widebench.engine.outdated import ask_before_replacing, earlier_variants, earlier_versions, fitted_without_groups
from widebench.engine.plan import Plan, make_plan
from widebench.errors import UserError, counted, listed, require_known
from widebench.models.builtin import BuiltinModel, ModelSetup
from widebench.models.catalogue import COVARIATES_ONLY, name_among, resolve
from widebench.models.portfolio import AUTO
from widebench.models.pretrained import AutoML
from widebench.models.spec import ModelSpec
from widebench.protocol.grid import FULL, Cell
from widebench.protocol.splits import describe_splits
from widebench.report.terminal.printing import Terminal
from widebench.store.database import DATABASE
from widebench.store.merging import refuse_disagreement
from widebench.store.records import Settings
from widebench.store.run import Run
from widebench.workflows.run.amounts import parse_shard
from widebench.workflows.run.auto import chosen_for, is_auto
from widebench.workflows.run.baseline import (
    Baseline,
    baseline_cells,
    on_baseline,
    open_baseline,
    refuse_namesakes,
)
from widebench.workflows.run.datasets import DatasetLoader, settled
from widebench.workflows.run.defaults import (
    as_flags,
    begun_with,
    metric_of_one_table,
    needs_one_repeat,
    refuse_useless_point,
    with_defaults,
)
from widebench.workflows.run.study import DatasetSpec, Study, save_study
from widebench.workflows.run.variants import with_variants


class Models(NamedTuple):
    """A study's models."""

    ready: list[ModelSpec]  # but for those that `auto` stands for, which depend on the data
    left_out: dict[str, str]  # why, by name


@dataclass
class PreparedStudy:
    """A study with all that it names found and read."""

    study: Study  # with the options of its folder, those of its baseline, and the defaults
    name: str
    folder: Path
    datasets: list[Dataset]
    asked: list[ModelSpec]
    models: list[ModelSpec]  # with the variants and the reference that join by themselves
    cells: list[Cell]
    baseline: Run | None
    left_out: dict[str, Collection[str]]  # the names under "dataset" and "model" that could not be had
    absent: Mapping[str, Collection[str]]  # by dataset: the models that `auto` chose only for other datasets
    raced: Mapping[str, tuple[str, ...]]  # by dataset: the candidates that may be dropped

    def plan(self, refit: Collection[str], retry_failed: bool, terminal: Terminal) -> Plan:
        """Return the plan that finishes the run in the folder, or raise `UserError` if it does not fit that run."""
        study = self.study
        refit = self._models_meant_by(refit)
        settings = Settings(self.name, study.folds, study.seed, study.metric, study.point)
        stored = [Run(self.folder)] if (self.folder / DATABASE).exists() else []
        if stored:
            refit = self._to_refit_in(stored[0], settings, refit, terminal)
        if self.baseline:
            stored.append(self.baseline)
            refuse_namesakes(self.baseline, self.models)
            refuse_disagreement(stored, "Pass another --out.")
        repeats = {dataset.name: study.repeats_of(dataset.name) for dataset in self.datasets}
        plan = make_plan(
            self.datasets, self.models, self.cells, settings, repeats, stored, refit, retry_failed, self.absent
        )
        _refuse_nothing_to_compare(plan, self.models)
        if study.shard:
            plan.keep_shard(*parse_shard(study.shard))
        return plan

    def _to_refit_in(self, run: Run, settings: Settings, asked: list[str], terminal: Terminal) -> list[str]:
        """Return the run's models whose results are replaced, or raise `UserError` if it cannot go on like that."""
        run.require_sound()
        outdated = earlier_variants(run, self.models) | earlier_versions(run, self.models)
        ungrouped = fitted_without_groups(run, self.models)
        refit = list(dict.fromkeys([*asked, *ungrouped, *outdated, *(model.name for model in outdated.values())]))
        refuse_changes(run, settings, self.datasets, self.models, refit)
        ask_before_replacing(run, outdated, asked)
        if ungrouped:
            terminal.say(f"Fitting {listed(ungrouped)} again, as an older widebench may not have passed the groups.")
        return refit

    def _models_meant_by(self, names: Collection[str]) -> list[str]:
        """Return the study's models that go by any of these names, with their variants."""
        known = dict.fromkeys(name for model in self.models for name in (model.name, model.base.name))
        meant = [name_among(name, known) for name in names]
        for name in meant:
            require_known("model in this study named", name, known)
        return [model.name for model in self.models if model.name in meant or model.base.name in meant]

    @property
    def candidates_to_race(self) -> tuple[str, ...]:
        """The models that racing may drop.

        There are none if every model needs every fold: to be compared across cells, datasets, cohorts or with a
        baseline, or because other shards hold some of the results.
        """
        dataset, *others = self.datasets
        if others or len(self.cells) > 1 or self.baseline or self.study.shard or dataset.cohorts is not None:
            return ()
        return self.raced[dataset.name]

    @property
    def time_limits(self) -> dict[str, float]:
        """The seconds that each model has for a fit."""
        return {model.name: model.seconds_allowed(self.study.timeout) for model in self.models}

    def save(self) -> None:
        """Write the study file that resumes the run."""
        saved = {
            **dict(ReadOptions()),  # each dataset has its own
            "name": self.name,
            "scheduler": None,  # which belongs to one command, as does the next
            "time_budget": None,
            "only": [],  # the datasets chosen are saved, and not their suites
            "datasets": [DatasetSpec(**dataset.study_entry) for dataset in self.datasets if dataset.study_entry],
            "models": [
                *(model.reference for model in self.asked if model.reference),
                *filter(is_auto, self.study.models),
            ],
        }
        from_python = [dataset.name for dataset in self.datasets if not dataset.study_entry]
        from_python += [model.name for model in self.asked if not model.reference]
        save_study(self.study.model_copy(update=saved), self.folder, from_python)


@contextmanager
def prepare(
    study: Study, terminal: Terminal, loaded: Sequence[Dataset] = (), dry_run: bool = False
) -> Iterator[PreparedStudy]:
    """Yield the study with its baseline opened and its data read. `loaded` are datasets besides those it names."""
    # A mistake in the models is found before any data is read.
    models = _prepare_models(study, terminal, dry_run) if study.models else None
    baseline = open_baseline(study.baseline, study.offline) if study.baseline else None
    if baseline:
        study = on_baseline(study, baseline, bool(loaded or study.datasets), terminal)
    loader = DatasetLoader(study, terminal, len(loaded))
    given = [*loaded, *loader]
    name = study.name or _name(study, [*(dataset.name for dataset in loaded), *loader.names], baseline, models)
    folder = _folder(study, name)
    begun = Run(folder) if (folder / DATABASE).exists() else None

    datasets = settled(given, study, begun, baseline, loader.is_benchmark, terminal)
    refuse_useless_point(study, datasets)
    if not baseline:
        _say_which_options_do_otherwise(study, datasets, terminal)
    if begun:
        study = _resumed(study, begun, terminal)
    if baseline:
        study = with_defaults(study, {"metric": baseline.metric, **baseline.point})
    study = with_defaults(study, {"models": ["standard" if loader.is_benchmark else AUTO]})
    models = models or _prepare_models(study, terminal, dry_run)
    asked = [model.within(study.automl_seconds) if isinstance(model, AutoML) else model for model in models.ready]
    if not (begun or loader.is_benchmark):
        study = with_defaults(study, {"metric": metric_of_one_table(datasets[0], asked)})
        if (
            all(map(is_auto, study.models))
            and "repeats" not in study.model_fields_set
            and needs_one_repeat(datasets[0])
        ):
            study = with_defaults(study, {"repeats": 1})
            terminal.say(f"{datasets[0].name} is large, so it gets one repeat of the folds. --repeats 3 gives three.")
    if any(dataset.groups is not None for dataset in datasets):
        for warning in dict.fromkeys(filter(None, (model.group_warning() for model in asked))):
            terminal.warn_at_the_end(warning)

    cells = baseline_cells(study, baseline) if baseline else study.cells
    left_out: dict[str, Collection[str]] = {"dataset": loader.left_out, "model": models.left_out}
    chosen = {dataset.name: chosen_for(dataset, _autos(study), terminal) for dataset in datasets}
    cast, absent, raced = with_variants(asked, chosen, datasets, study.select or [], terminal)
    prepared = PreparedStudy(study, name, folder, datasets, asked, cast, cells, None, left_out, absent, raced)
    with ExitStack() as held:
        if baseline:
            scratch = held.enter_context(TemporaryDirectory(prefix="widebench-baseline-"))
            prepared.baseline = baseline.as_run(datasets, cells, Path(scratch))
            prepared.models = _new_to(prepared.baseline, cast, terminal)
            _say_what_it_sets(prepared.baseline, datasets, cells, terminal)
        yield prepared


def _prepare_models(study: Study, terminal: Terminal, dry_run: bool) -> Models:
    """Return a study's models, after fetching any weights unless this is a dry run."""
    by_name = [request for request in study.models if not is_auto(request)]
    models, left_out = resolve(by_name, ModelSetup(study.weights, study.offline, dry_run, terminal.say))
    terminal.introduce(models, left_out)
    if study.baseline:  # which has a constant model of its own
        others = [model for model in models if not model.is_constant]
        models = others if others or _autos(study) else models
    return Models(models, left_out)


def _new_to(baseline: Run, models: list[ModelSpec], terminal: Terminal) -> list[ModelSpec]:
    """Return the models without those whose results in the baseline stand for them."""
    if COVARIATES_ONLY.name in baseline.models:  # like its constant model
        models = [model for model in models if model is not COVARIATES_ONLY]
    outdated = earlier_versions(baseline, models)
    for model in models:
        theirs = baseline.models.get(model.name)
        is_builtin = isinstance(model.base, BuiltinModel) and theirs and "adapter revision" in theirs.identity
        if is_builtin and theirs and theirs.versions != model.versions():
            outdated.setdefault(model.name, model)
    if not outdated:
        return models
    found = f"The baseline has an earlier version of {listed(outdated, most=30)}, or one with other libraries"
    standing = {model.name for model in outdated.values()}
    if not (others := [model for model in models if model.name not in standing]):
        raise UserError(f"{found}, and one run cannot hold both. Name another model, or run without --baseline.")
    terminal.say(f"{found}. Those results stand, and are not fitted again.")
    return others


def _say_what_it_sets(baseline: Run, datasets: Sequence[Dataset], cells: Sequence[Cell], terminal: Terminal) -> None:
    splits = [baseline.datasets[dataset.name].splits for dataset in datasets]
    kinds = "; ".join(dict.fromkeys(describe_splits(one.kind, one.folds, one.repeats) for one in splits))
    terminal.say(f"The baseline sets the folds ({kinds}), seed {splits[0].seed} and {counted(len(cells), 'cell')}.")


def _autos(study: Study) -> list[str]:
    return list(dict.fromkeys(filter(is_auto, study.models)))


def _say_which_options_do_otherwise(study: Study, datasets: Sequence[Dataset], terminal: Terminal) -> None:
    """Say what an option that was named does here, where that is easily mistaken."""
    by_cohort = [dataset.name for dataset in datasets if dataset.cohorts is not None]
    if by_cohort and study.model_dump(include={"folds", "repeats"}, exclude_defaults=True):
        terminal.say(f"--folds and --repeats do not apply to {listed(by_cohort)}: each cohort is held out once.")
    widest = max(dataset.X.shape[1] for dataset in datasets)
    if caps := [cap for cap in study.features or () if cap != FULL and cap < widest]:
        terminal.say(f"--features {listed(caps)} draws that many at random. For the strongest ones, use --select.")


def _resumed(study: Study, begun: Run, terminal: Terminal) -> Study:
    resumed = with_defaults(study, begun_with(begun))
    if flags := as_flags(study, resumed):
        terminal.say(f"{begun.folder} goes on with {flags}. Name an option to change it, or pass another --out.")
    return resumed


def _name(study: Study, data: list[str], baseline: Baseline | None, models: Models | None) -> str:
    """Return the name of a run: that of its data, or with a baseline, that of the baseline and the newcomers."""
    parts = data
    if baseline:
        newcomers = [model.name for model in models.ready] if models else ["standard"]
        parts = [baseline.name, *newcomers, *_autos(study)]
    return "+".join(parts) if len(parts) <= 3 else f"{parts[0]}+{len(parts) - 1}-more"


def _folder(study: Study, name: str) -> Path:
    if study.out:
        return Path(study.out).expanduser()
    safe_name = re.sub(r"[^\w.+-]+", "_", name).strip(".")[:100] or "run"
    if study.shard:
        safe_name += "-shard-{}-of-{}".format(*parse_shard(study.shard))
    return Path("runs", safe_name)


def _refuse_nothing_to_compare(plan: Plan, models: Sequence[ModelSpec]) -> None:
    rivals = {model.name for model in models if model.uses_features and not model.is_constant}
    rivals = rivals or {model.name for model in models}
    theirs = [unit for unit in plan.units if unit.model in rivals]
    if all(unit.fit is None for unit in theirs):
        reasons = dict.fromkeys(f"on {unit.dataset}, {unit.skip_message}" for unit in theirs)
        raise UserError(f"Every unit would be skipped: {listed(reasons, most=3)}. Change --samples or --models.")
