"""A built-in model, and getting it ready to run here."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numpy.typing import NDArray

from widebench.data.cache import remembered_digest, replacing
from widebench.errors import UserError, listed
from widebench.models.forms import Predictor
from widebench.models.requirements import NO_TELEMETRY, WeightFile, installed_versions, unmet, weights_folder
from widebench.models.spec import Device, GpuUse, ModelSpec, Role, Workload
from widebench.models.variants import Variant
from widebench.tasks import TASKS, TaskName

Maker = Callable[..., Any]  # of a model's estimator for one task
MOST_LANDMARKS = 1_500  # rows that others are compared with, so that their product does not grow with their square
_LONGEST_CAUSE = 700


def lazily(path: str, *arguments: Any, **settings: Any) -> Maker:
    """Return a class or function, named as in "linear.lasso:Lasso", that is imported only once it is called."""
    return partial(_call, path, *arguments, **settings)


def _call(path: str, *arguments: Any, **settings: Any) -> Any:
    return resolve_name(f"widebench.models.{path}")(*arguments, **settings)


def for_tasks(make: Maker, tasks: Iterable[TaskName] = ("classification", "regression")) -> dict[TaskName, Maker]:
    """Return the makers of an estimator that serves several tasks, and is told first which."""
    return {task: partial(make, task) for task in tasks}


@dataclass(frozen=True, kw_only=True)
class BuiltinModel(ModelSpec):
    """An estimator for each task that the model does, and the facts about it.

    A maker is called with (seed, **parameters), and with `device` and `folder` if the model has a GPU use and
    weights. Its estimator gets the informative columns, and classes coded from 0 or a standardised target.
    """

    name: str
    family: str
    summary: str  # for the list of models, and so true of every task
    method: str | Mapping[TaskName, str] = ""  # for a paper, with the fields that `describe_fit` fills in
    makers: Mapping[TaskName, Maker]
    seconds: Callable[[Workload], float]
    memory: Callable[[Workload], float] | None = None  # bytes, where they are not just a few copies of the table
    parameters: Mapping[str, Any] = field(default_factory=dict)
    revision: int = 1  # raise it with any change to the adapter that can alter a prediction
    faults: Mapping[int, str] = field(default_factory=dict)  # of the earlier revisions that were released
    library: str = "numpy"  # imported before the first fit is timed, if its makers do not import it
    requires: tuple[str, ...] = ("scikit-learn",)
    extra: str | None = None  # the one that installs them
    licence: str = "BSD-3-Clause"
    commercial_use: bool = True
    saw_real_tables: bool = False  # in its pretraining, so that it may have seen a public benchmark's
    role: Role = "ranked"
    released: str | None = None
    gpu: GpuUse | None = None
    feature_limit: int | None = None
    class_limit: int | None = None  # above it, output codes are used
    weights: tuple[WeightFile, ...] = ()
    weights_folder: Path | None = None  # these two are set once the weights are at hand
    weights_digests: Mapping[str, str] = field(default_factory=dict)
    takes_shared_arrays: bool = False  # which are read-only: many libraries write to their input, or ask to
    uses_features: bool = True
    runs_by_fold: bool = False
    holds_rows: bool = False
    preference: int = 0  # the candidate with the most is chosen unless another is clearly ahead
    uses_landmarks: bool = False  # if so, many rows are compared with only a sample of them
    predicts_likeliest_class: bool = True
    shares_work = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "reference", self.name)
        object.__setattr__(self, "tasks", tuple(self.makers))

    def identity(self) -> dict[str, Any]:
        digests = {f"SHA-256 of {name}": digest for name, digest in self.weights_digests.items()}
        preferred = {"preference": self.preference} if self.preference else {}
        return {"adapter revision": self.revision, **self.parameters, **digests, **preferred}

    def describe(self, task: TaskName) -> str:
        """Return its method for a task. A model that tunes nothing needs no more than its summary."""
        return (self.method if isinstance(self.method, str) else self.method[task]) or self.summary

    def fault_of(self, identity: Mapping[str, Any]) -> str | None:
        """Return what was wrong with the adapter that a stored identity names, if it has been corrected since."""
        return self.faults.get(identity.get("adapter revision", self.revision))

    def versions(self) -> dict[str, str]:
        return installed_versions(self.requires)

    def build(self, task: TaskName, seed: int, device: Device = "cpu") -> Any:
        from widebench.models.estimators.prepared import PREPARED

        import_module(self.library)
        settings = dict(self.parameters)
        if self.gpu:
            settings["device"] = device
        if self.weights:
            settings["folder"] = self.weights_folder
        estimator = self.makers[task](seed, **settings)
        if self.class_limit and TASKS[task].has_classes:
            from widebench.models.pretrained.output_codes import OutputCodes

            estimator = OutputCodes(estimator, self.class_limit, seed)
        return PREPARED[task](estimator, copy=not self.takes_shared_arrays)

    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None:
        estimator.fit(X, y, groups=groups)

    def artifacts(self, estimator: Any) -> dict[str, Any]:
        inner = estimator.estimator_
        return inner.chosen_settings() if hasattr(inner, "chosen_settings") else {}

    def frozen(self, estimator: Any, task: TaskName, X: NDArray) -> Predictor | None:
        from widebench.models.estimators.freezing import NoForm

        try:
            return estimator.frozen()
        except NoForm:
            return None

    def expected_seconds(self, work: Workload) -> float:
        return self.seconds(work)

    def expected_bytes(self, work: Workload) -> float:
        return super().expected_bytes(work) + (self.memory(work) if self.memory else 0)

    def install_command(self) -> str:
        """Return the command that installs its libraries."""
        return f'pip install ".[{self.extra}]"' if self.extra else "pip install ."

    def absent_weights(self, folder: Path) -> list[WeightFile]:
        """Return those of its files that the folder lacks."""
        return [file for file in self.weights if not (folder / file.name).is_file()]


def _product_seconds(work: Workload) -> float:
    landmarks = min(work.rows, MOST_LANDMARKS)
    return 0.005 + work.values * (5e-9 + 2e-11 * landmarks) + 1e-10 * work.rows * landmarks**2


# The models that we wrote for wide tables: those with loops that Numba compiles, and those on one product of the rows.
_ours = partial(BuiltinModel, licence="MIT", takes_shared_arrays=True, runs_by_fold=True)
compiled_model = partial(_ours, requires=("numba", "numpy"))
product_model = partial(
    _ours,
    requires=("numpy", "scipy"),
    uses_landmarks=True,
    seconds=_product_seconds,
    memory=lambda work: 60 * work.rows * min(work.rows, MOST_LANDMARKS),
)


class Unavailable(UserError):
    """A model lacks a library or its weights."""

    def __init__(self, model: str, obstacle: str) -> None:
        super().__init__(f"Model {model!r} cannot run here: {obstacle}")
        self.obstacle = obstacle


@dataclass(frozen=True)
class ModelSetup:
    """Checks that models have their libraries, and fetches their weights."""

    folder: str | os.PathLike[str] | None = None  # of weights
    offline: bool = False
    dry_run: bool = False  # takes absent weights to be on their way, and fetches nothing
    say: Callable[[str], None] = lambda _: None

    def ready(self, model: ModelSpec) -> ModelSpec:
        """Return the model with its weights at hand, or raise `Unavailable`."""
        if isinstance(model, Variant):
            return replace(model, of=self.ready(model.of))
        if not isinstance(model, BuiltinModel):
            return model
        if lacking := unmet(model.requires):
            raise Unavailable(
                model.name, f"it needs {listed(lacking)}. In the widebench folder, run: {model.install_command()}"
            )
        if not model.weights:
            return model
        folder = weights_folder(self.folder)
        for file in model.absent_weights(folder):
            self._fetch(model, file, folder)
        present = [file.name for file in model.weights if (folder / file.name).is_file()]
        digests = {name: remembered_digest(folder / name) for name in present}
        for name, digest in digests.items():
            _require_as_fetched(model, folder / name, digest)
        return replace(model, weights_folder=folder, weights_digests=digests)

    def _fetch(self, model: BuiltinModel, file: WeightFile, folder: Path) -> None:
        by_hand = f"put the file from {file.origin} at {folder / file.name}"
        if self.offline:
            advice = f"Run 'widebench models --fetch {model.name}' where there is a network, or {by_hand}"
            raise Unavailable(model.name, f"its weights are absent, and this run is offline. {advice}")
        self.say(f"{'Would fetch' if self.dry_run else 'Fetching'} {file.name} from {file.origin}")
        if self.dry_run:
            return
        os.environ.update(NO_TELEMETRY)
        try:
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
            file.download(folder / file.name)
            _record_digest(folder / file.name)
        except Exception as error:  # each maker's client has errors of its own
            cause = " ".join(str(error).split())[:_LONGEST_CAUSE] or type(error).__name__
            raise Unavailable(
                model.name, f"its weights could not be fetched ({cause}). Try again, or {by_hand}"
            ) from error


def _digest_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def _record_digest(path: Path) -> None:
    """Keep a fetched file's digest beside it, as sha256sum writes it, so that it travels with a copy of the folder."""
    with replacing(_digest_file(path)) as draft:
        draft.write_text(f"{remembered_digest(path)}  {path.name}\n", "utf-8")


def _require_as_fetched(model: BuiltinModel, path: Path, digest: str) -> None:
    record = _digest_file(path)
    if record.is_file() and record.read_bytes().split()[:1] != [digest.encode()]:
        raise Unavailable(
            model.name,
            f"{path} is not the file that was fetched: its SHA-256 is not the one in {record.name}. Copy it again, "
            f"or delete it to have it fetched. If you replaced it on purpose, delete {record.name}",
        )
