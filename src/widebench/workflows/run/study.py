"""A study says what to run. The command line, `benchmark` and study.toml all make one."""

import os.path
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from widebench.analysis.cohort.clinical import OperatingPoint
from widebench.data.blocks import block_files, with_block_files
from widebench.data.cache import write_whole
from widebench.data.options import ReadOptions, as_list
from widebench.data.reading.load import absolute
from widebench.data.toml_files import read_toml
from widebench.datasets.access import Access, using
from widebench.datasets.load import is_remote
from widebench.datasets.registry.released import RELEASED_ENTRIES
from widebench.datasets.sources.uris import is_uri, parse_uri
from widebench.engine.cluster.connecting import Cluster
from widebench.errors import UserError, listed, require_known, suggestion
from widebench.models.user.code import relocated
from widebench.protocol.grid import FULL, PAPER_FEATURES, PAPER_SAMPLES, Cell, Size, grid, parse_size
from widebench.store.database import MANIFEST
from widebench.store.manifest import read_manifest
from widebench.store.records import POINT
from widebench.tasks import METRIC_CHOICES
from widebench.workflows.release.opening import is_named_release
from widebench.workflows.run.amounts import parse_bytes, parse_duration, parse_shard

STUDY_FILE = "study.toml"
_SAVED_MARK = "# Written by widebench, and again by each command that adds to this run.\n"


def _sizes(what: str) -> BeforeValidator:
    return BeforeValidator(lambda values: values if values is None else [parse_size(v, what) for v in as_list(values)])


def _panel_sizes(values: Any) -> list[int] | None:
    if values is None:
        return None
    sizes = [str(value).strip() for value in as_list(values)]
    if wrong := [size for size in sizes if not (size.isdecimal() and len(size) < 10 and int(size))]:
        raise UserError(
            f"--select cannot be {wrong[0]!r}. Give numbers of features, such as 10,50. "
            "The models run on all features too."
        )
    return sorted(set(map(int, sizes))) or None


def _readable(parse: Callable[[Any], Any]) -> BeforeValidator:
    """Return a check that keeps the value as typed, which is how the run's own study file should show it."""
    return BeforeValidator(lambda value: value if value is None or parse(value) else None)


class DatasetSpec(ReadOptions):
    """One of a study's [[datasets]]."""

    data: str  # a file, a registry id or a suite
    name: str | None = None
    modality: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"data": value} if isinstance(value, str) else value

    @property
    def dataset_name(self) -> str:
        """The name of its dataset, so far as that is known without reading it."""
        if self.name:
            return self.name
        return parse_uri(self.data)[1] if is_uri(self.data) else self.data.partition("@")[0]

    def given_options(self) -> dict[str, Any]:
        """Return the options that it sets itself."""
        return self.model_dump(exclude_defaults=True, exclude={"data"})


class Study(ReadOptions):
    """What to run. Its reading options apply to every file that does not say otherwise."""

    name: str | None = None
    models: Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)] = []
    features: Annotated[list[Size] | None, _sizes("features"), Field(min_length=1)] = None
    samples: Annotated[list[Size] | None, _sizes("samples"), Field(min_length=1)] = None
    select: Annotated[list[int] | None, BeforeValidator(_panel_sizes)] = None
    grid: Literal["paper"] | None = None
    folds: Annotated[int, Field(ge=2, le=1_000)] = 5
    repeats: Annotated[int, Field(ge=1, le=1_000)] = 3
    repeats_by_dataset: dict[str, Annotated[int, Field(ge=1, le=1_000)]] | None = None  # for those that differ
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    metric: str | None = None
    smallest_class: Annotated[int | None, Field(ge=2)] = None
    horizon: float | None = None
    threshold: float | None = None
    specificity: float | None = None
    prevalence: float | None = None
    time_unit: str | None = None
    jobs: Annotated[int | None, Field(ge=1)] = None
    timeout: Annotated[float, Field(gt=0)] = 3600
    device: str | None = None
    weights: str | None = None
    automl_seconds: Annotated[float, Field(gt=0, lt=1e9)] = 3600
    time_budget: Annotated[str | float | None, _readable(parse_duration)] = None
    memory: Annotated[str | None, _readable(parse_bytes)] = None
    shard: Annotated[str | None, _readable(parse_shard)] = None
    scheduler: str | None = None
    cluster: Cluster | None = None
    baseline: str | None = None
    out: str | None = None
    registry: Annotated[list[str], BeforeValidator(as_list)] = []
    only: Annotated[list[str], BeforeValidator(as_list)] = []
    offline: bool = False
    datasets: Annotated[list[DatasetSpec], BeforeValidator(as_list)] = []

    @model_validator(mode="after")
    def _check_metric_and_point(self) -> Self:
        OperatingPoint(**self.point)
        if self.metric is not None:
            require_known("metric", self.metric, METRIC_CHOICES)
        return self

    @property
    def point(self) -> dict[str, Any]:
        """Those of the horizon, the threshold, the specificity, the prevalence and the time unit that it has."""
        return self.model_dump(include=set(POINT), exclude_none=True)

    def options_for(self, spec: DatasetSpec) -> dict[str, Any]:
        """Return the arguments of `load` for one of its files."""
        shared = {key: getattr(self, key) for key in ReadOptions.model_fields}
        given = spec.given_options()
        # A dataset's own outcome replaces the study's of the other kind, so that a study can mix tasks.
        if "time" in given:
            shared["target"] = None
        if "target" in given:
            shared |= dict.fromkeys(("time", "event", "event_value"))
        return shared | given | {"ignore": self.ignore + spec.ignore}

    def repeats_of(self, dataset: str) -> int:
        """Return a dataset's number of repeats."""
        return (self.repeats_by_dataset or {}).get(dataset, self.repeats)

    @property
    def cells(self) -> list[Cell]:
        """The cells of the grid. `features` and `samples` each replace that side of a named grid."""
        features, samples = (PAPER_FEATURES, PAPER_SAMPLES) if self.grid else ((FULL,), (FULL,))
        return grid(self.features or features, self.samples or samples)


def make_study(options: Mapping[str, Any], where: str | None = None) -> Study:
    """Return a study, or raise `UserError`. Options that are None take their defaults."""
    given = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    try:
        return Study(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        problem = _explain(error.errors()[0])
        raise UserError(f"In {where}: {problem}" if where else problem) from None


def study_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that are a study's options, going by their names."""
    return {key: value for key, value in arguments.items() if key in Study.model_fields}


def repeat_settings(by_dataset: Mapping[str, int]) -> dict[str, Any]:
    """Return the options of a study that give each dataset these repeats."""
    most = max(by_dataset.values())
    fewer = {name: count for name, count in by_dataset.items() if count < most}
    return {"repeats": most, "repeats_by_dataset": fewer or None}


def read_study(path: Path, overrides: Mapping[str, Any]) -> Study:
    """Return the study in a file, whose paths are relative to its folder. An override holds for every dataset."""
    study = _in_file(path)
    if not (study.datasets or study.baseline):
        raise UserError(f'{path} names no data. Add a [[datasets]] table with data = "your-file.csv".')
    with using(Access((*study.registry, *(overrides.get("registry") or ())))):
        for spec in study.datasets:
            if not is_remote(spec.data):
                spec.data = str(path.parent / Path(spec.data).expanduser())
    study.name = study.name or (path.resolve().parent.name if path.name == STUDY_FILE else path.stem)
    given = {key: value for key, value in overrides.items() if value is not None}
    study.ignore = [*study.ignore, *given.pop("ignore", ())]
    for spec in study.datasets:
        for key in given.keys() & ReadOptions.model_fields.keys():
            setattr(spec, key, None)
    if "scheduler" in given:
        study.cluster = None
    if "repeats" in given:
        study.repeats_by_dataset = None
    if "grid" in given:
        study.features = study.samples = None
    return make_study({key: getattr(study, key) for key in study.model_fields_set} | given)


def saved_study(folder: Path) -> Study | None:
    """Return the study in a run's folder, or None if it has none that can be read, as a release has not."""
    try:
        return None if (folder / MANIFEST).is_file() else _in_file(folder / STUDY_FILE)
    except UserError:
        return None


def _in_file(path: Path) -> Study:
    study = make_study(read_toml(path, "study"), str(path))
    _change_paths(study, lambda place: str(path.parent / Path(place).expanduser()))
    return study


def save_study(study: Study, folder: Path, from_python: Collection[str] = ()) -> None:
    """Write a run's own study file, unless the user keeps theirs there. Its data files are given by absolute paths.

    `from_python` names the datasets and models that a file cannot describe.
    """
    path = folder / STUDY_FILE
    if path.exists() and not path.read_bytes().startswith(_SAVED_MARK.strip().encode()):
        return
    saved = study.model_copy(deep=True)
    _change_paths(saved, lambda place: _relative(place, folder))
    for spec in saved.datasets:
        if Path(spec.data).is_absolute():
            spec.data = _relative(spec.data, folder)
    saved.out = "."
    saved.models, saved.registry = list(dict.fromkeys(saved.models)), list(dict.fromkeys(saved.registry))
    heading = _SAVED_MARK
    if from_python:
        heading += f"# Given in Python, so not listed: {listed(map(repr, from_python), most=50)}.\n"
    options = saved.model_dump(exclude_none=True, exclude=None if saved.models else {"models"})
    write_whole(path, (heading + tomli_w.dumps(options)).encode())


def _change_paths(study: Study, change: Callable[[str], str]) -> None:
    """Replace each path of a study but its datasets' `data`, which need not be files."""
    for options in (study, *study.datasets):
        for key in ("labels", "out", "baseline", "weights"):
            if (place := getattr(options, key, None)) and not (key == "baseline" and is_named_release(place)):
                setattr(options, key, change(place))
        if options.blocks:
            options.blocks = with_block_files(options.blocks, change)
    study.registry = [change(place) for place in study.registry]
    for position, model in enumerate(study.models):
        if isinstance(model, str):
            study.models[position] = relocated(model, lambda file: Path(change(str(file))))


def _relative(place: str, folder: Path) -> str:
    """Return a path as seen from the folder, so that a project can be moved whole.

    One that shares only the root with the folder, as /data does with /home, is no part of the project and stays whole.
    """
    path, start = absolute(place), folder.resolve()
    if path.parts[:2] != start.parts[:2]:
        return str(path)
    relative = Path(os.path.relpath(path, start)).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"  # or a file could pass for a registry id


def _explain(problem: Mapping[str, Any]) -> str:
    if isinstance(cause := problem.get("ctx", {}).get("error"), UserError):
        return str(cause)
    key = next(part for part in reversed(problem["loc"]) if isinstance(part, str))
    if problem["loc"][0] == "cluster":
        return f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].replace('Input should', 'It should')}."
    if problem["type"] == "extra_forbidden":
        if key in Study.model_fields:
            return f"{key!r} is not a setting of a dataset. Move it above the first [[datasets]]."
        known = DatasetSpec.model_fields if len(problem["loc"]) > 1 else Study.model_fields
        return f"{key!r} is not a setting. {suggestion(key, known)}"
    if problem["type"] == "missing":
        return f"a dataset has no {key!r}. Add it."
    return f"{key} cannot be {problem['input']!r}. {problem['msg'].replace('Input should', 'It should')}."


def _names_no_folder(spec: Mapping[str, Any]) -> bool:
    """Return whether any files of a dataset are plain ones in the working directory, as `export` names them."""
    options = make_study({"datasets": [spec]}, "the release's manifest").datasets[0]
    files = [options.labels, *map(str, block_files(options.blocks or ()).values())]
    files.append(None if is_uri(options.data) else options.data)
    return all(Path(file).name == file and not file.startswith((".", "~")) for file in files if file)


def registries_of(folder: Path) -> list[str]:
    """Return the registries with the entries of a run's or a release's datasets."""
    if (folder / MANIFEST).is_file():
        return [str(folder.resolve() / RELEASED_ENTRIES)] if RELEASED_ENTRIES in read_manifest(folder)["files"] else []
    return (saved_study(folder) or Study()).registry


def saved_datasets(folder: Path) -> list[dict[str, Any]]:
    """Return the options with which a run, or a release, read each of its datasets."""
    if (folder / MANIFEST).is_file():
        return [spec for spec in read_manifest(folder).get("reading", []) if _names_no_folder(spec)]
    try:
        tables = read_toml(folder / STUDY_FILE, "study").get("datasets", [])
    except UserError:
        return []
    specs = [spec for spec in tables if isinstance(spec, dict) and "data" in spec]
    for spec in specs:
        for key in spec.keys() & {"data", "labels"}:
            if spec[key].startswith("."):
                spec[key] = str(absolute(folder / spec[key]))
        if "blocks" in spec:
            spec["blocks"] = with_block_files(spec["blocks"], lambda path: str(absolute(folder / path)))
    return specs
