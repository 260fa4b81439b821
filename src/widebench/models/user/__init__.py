"""A user's own estimator as a model."""

from functools import cached_property
from importlib import import_module
from typing import Any, Literal, get_args

from numpy.typing import NDArray

from widebench.errors import UserError, listed, require_known
from widebench.models.forms import Predictor
from widebench.models.spec import Device, GpuUse, ModelSpec, Workload
from widebench.models.user.code import own_file, pickled
from widebench.models.user.fingerprint import Fingerprint
from widebench.tasks import TaskName

# Each task's argument of `Model`, which for the first two is also scikit-learn's tag for such an estimator.
ARGUMENT_OF_TASK: dict[TaskName, str] = {
    "classification": "classifier",
    "regression": "regressor",
    "survival": "survival",
}


class Model(ModelSpec):
    """Any scikit-learn estimator or pipeline, under a name. Each fit gets a fresh clone.

    A dataset's groups go to each step whose `fit` has a `groups` parameter, and to a search with a group splitter.

    Parameters
    ----------
    name : str
    classifier, regressor : estimator, optional
        Either may be absent; datasets of that task are then skipped.
    survival : estimator, optional
        In scikit-survival's convention: it is fitted to a structured array of events and times, and predicts a risk.
        Without `predict_survival_function`, its curves are those of a Cox model of that risk.
    preprocess : {None, "standard"}
        By default the estimator gets the capped columns and the target as they are. "standard" gives it
        median imputation, standardised columns and a standardised regression target.
    family : str
        Shown beside the name on leaderboards.
    gpu : {None, "shared", "exclusive"}
        Where the run has GPUs, its fits go to workers that see one each, beside other fits or alone on it.

    Examples
    --------
    >>> from sklearn.svm import SVC, SVR
    >>> Model("svm", classifier=SVC(), regressor=SVR(), preprocess="standard")
    <Model 'svm'>
    """

    def __init__(
        self,
        name: str,
        classifier: Any = None,
        regressor: Any = None,
        *,
        survival: Any = None,
        preprocess: Literal["standard"] | None = None,
        family: str = "custom",
        gpu: GpuUse | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UserError(f"A model's name must be text, not {name!r}. Write Model('name', classifier=...).")
        if preprocess is not None:
            require_known("preprocessing", preprocess, ["standard"])
        if gpu is not None:
            require_known("use of a GPU", gpu, get_args(GpuUse))
        self.name, self.family, self.preprocess, self.gpu = name, family, preprocess, gpu
        given: dict[TaskName, Any] = {"classification": classifier, "regression": regressor, "survival": survival}
        self.estimators = {task: estimator for task, estimator in given.items() if estimator is not None}
        self.tasks = tuple(self.estimators)
        if not self.estimators:
            raise UserError(f"Model {name!r} has no estimator. Pass classifier=, regressor= or survival=.")
        for task, estimator in self.estimators.items():
            _check_estimator(estimator, task, name)
        self.needs_coded_labels = _holds(classifier, "xgboost")  # whose classifiers accept no others

    def __repr__(self) -> str:
        return f"<Model {self.name!r}>"

    def snapshot(self) -> "Model":
        """Return a copy that later changes to the estimators cannot reach, checked to be fit to send to a worker."""
        from sklearn.base import clone

        try:
            clones = {ARGUMENT_OF_TASK[task]: clone(one, safe=False) for task, one in self.estimators.items()}
            copy = Model(self.name, **clones, preprocess=self.preprocess, family=self.family, gpu=self.gpu)
            pickled(copy)
        except Exception as error:
            raise UserError(
                f"Model {self.name!r} cannot be copied to a worker ({type(error).__name__}: {error}). Have its "
                "__init__ only store its arguments, and open files, locks and connections inside fit."
            ) from error
        return copy

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        return Fingerprint(dict([*self.estimators.items(), ("preprocess", self.preprocess)]))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_fingerprint"}

    def identity(self) -> dict[str, Any]:
        return self._fingerprint.facts

    @property
    def takes_groups(self) -> bool:
        from widebench.models.estimators.searches import group_arguments

        return any(map(group_arguments, self.estimators.values()))

    def group_warning(self) -> str | None:
        from widebench.models.estimators.searches import splitting_by_row

        names = {name for estimator in self.estimators.values() for name in splitting_by_row(estimator)}
        if not names:
            return None
        return (
            f"In model {self.name!r}, the inner folds of {listed(sorted(names))} ignore groups. On grouped data its "
            "scores stay honest, but it may be tuned badly. Tune with a search that has cv=GroupKFold()."
        )

    def versions(self) -> dict[str, str]:
        return self._fingerprint.versions

    def source_files(self) -> dict[str, bytes]:
        """Return the user's own modules that it imports, by their paths below a folder on sys.path."""
        parts = [name.split(".") for name in self._fingerprint.files]
        with_parents = {".".join(path[:end]) for path in parts for end in range(1, len(path) + 1)}
        files = {name: file for name in with_parents if (file := own_file(name))}
        return {
            name.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py"): file.read_bytes()
            for name, file in files.items()
        }

    def build(self, task: TaskName, seed: int, device: Device = "cpu") -> Any:
        from sklearn.base import clone
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        from widebench.models.user.survival import WithCurves

        import_module("widebench.models.estimators.searches")  # which `fit` needs
        estimator = clone(self.estimators[task], safe=False)
        if self.preprocess is not None:
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            estimator = make_pipeline(imputer, StandardScaler(), estimator)
            if task == "regression":
                estimator = TransformedTargetRegressor(estimator, transformer=StandardScaler())
        return WithCurves(estimator) if task == "survival" else estimator

    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None:
        from widebench.models.estimators.searches import group_arguments

        names = [] if groups is None else group_arguments(estimator)
        estimator.fit(X, y, **dict.fromkeys(names, groups))

    def artifacts(self, estimator: Any) -> dict[str, Any]:
        from widebench.models.estimators.searches import best_parameters
        from widebench.models.user.survival import WithCurves

        try:
            return best_parameters(estimator.estimator if isinstance(estimator, WithCurves) else estimator)
        except Exception:  # whatever a user's class does here, its predictions stand
            return {}

    def frozen(self, estimator: Any, task: TaskName, X: NDArray) -> Predictor | None:
        from widebench.models.estimators.foreign import linear_predictor

        return linear_predictor(estimator, task, X)

    def expected_seconds(self, work: Workload) -> float:
        return 0.1 + 5e-7 * work.values  # a guess, until its first fit is timed


def declared_task(estimator: Any) -> TaskName | None:
    """Return the task that an estimator's scikit-learn tags name, or survival if it is one of scikit-survival's."""
    from sklearn.utils import get_tags

    try:
        if _holds(estimator, "sksurv"):
            return "survival"
        kind = get_tags(estimator).estimator_type
    except AttributeError:
        return None
    return next((task for task, argument in ARGUMENT_OF_TASK.items() if argument == kind), None)


def _holds(estimator: Any, library: str) -> bool:
    """Return whether a part of it that predicts is from this library."""
    parts = [estimator, *getattr(estimator, "get_params", dict)().values()]
    kinds = [kind for part in parts if hasattr(part, "predict") for kind in type(part).__mro__]
    return any(kind.__module__.startswith(f"{library}.") for kind in kinds)


def _check_estimator(estimator: Any, task: TaskName, name: str) -> None:
    if isinstance(estimator, type):
        raise UserError(f"Model {name!r} was given a class. Pass an instance: {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise UserError(
            f"Model {name!r} was given a {type(estimator).__name__}, which lacks fit or predict. Pass an estimator."
        )
    try:
        getattr(estimator, "get_params", dict)()
    except AttributeError as error:
        raise UserError(
            f"Model {name!r} cannot list its parameters ({error}). Have __init__ store each argument."
        ) from error
    if (declared := declared_task(estimator)) and declared != task:
        other = ARGUMENT_OF_TASK[declared]
        kind = "survival model" if declared == "survival" else other
        raise UserError(f"Model {name!r} was given a {kind} for {task}. Pass it as {other}=.")
