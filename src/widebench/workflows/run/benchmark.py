"""A study given as Python arguments."""

from collections.abc import Iterable, Iterator
from os import PathLike, fspath
from typing import Any, Literal

from widebench.data.dataset import Dataset
from widebench.data.options import as_list
from widebench.errors import UserError
from widebench.protocol.grid import Size
from widebench.report.terminal.printing import Terminal
from widebench.workflows.results import Run
from widebench.workflows.run.run import Stopped, run_study
from widebench.workflows.run.study import make_study, study_options


def benchmark(
    datasets: Dataset | str | Iterable[Dataset | str] = (),
    models: Any = None,
    *,
    features: Iterable[Size] | Size | None = None,
    samples: Iterable[Size] | Size | None = None,
    select: Iterable[int] | int | None = None,
    grid: Literal["paper"] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    metric: str | None = None,
    smallest_class: int | None = None,
    horizon: float | None = None,
    threshold: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    time_unit: str | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    device: str = "auto",
    weights: str | PathLike[str] | None = None,
    automl_seconds: float | None = None,
    time_budget: str | float | None = None,
    memory: str | None = None,
    shard: str | None = None,
    client: Any = None,
    baseline: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    refit: Iterable[str] | str = (),
    retry_failed: bool = False,
    progress: bool = True,
) -> Run:
    """Run models on shared folds, fitting only what `out` does not hold yet.

    What is not given is as it was for the run in `out`. For a new run, the defaults differ between one table and a
    benchmark, which is several datasets, a suite, a `grid` or a `baseline`.

    Parameters
    ----------
    datasets : Dataset, registry id or suite, or a list of them
    models : list of names, sets, "file.py:name" references, `Model`s or estimators
        The default is "auto" for one table, and "standard" for a benchmark.
        The constant model always takes part. A name may have steps, as in "svm@mrna@prev10@top20".
    features, samples : lists of numbers and "full"
        The feature caps and sample budgets. Every pair is a cell. The default is "full" for both.
        A cap draws its features at random.
    select : list of int, optional
        Each model also runs on so many of the strongest features of each fold's training rows, as "svm@top20".
        The signature of the best such panel is stored in the run, with the names of its features.
    grid : {None, "paper"}
        "paper" is the 4 x 7 grid of TabBench-Bio.
    folds, repeats, seed : int
        The defaults are 5, 3 and 0, or else the baseline's.
    metric : str, optional
        What the run is ranked by unless `analyze` is told otherwise. All metrics are always available.
        One table with two classes is ranked by AUROC, and other classes by macro-F1.
    smallest_class : int, optional
        Smaller classes take no part. The default is 5 for one table, and 10 for a benchmark.
    horizon, threshold, specificity, prevalence : float, optional
    time_unit : str, optional
        As for `analyze`. The run keeps them, and every later use of it starts from them.
    jobs : int, optional
        Worker processes, each with one thread. The default, and the most, is one a core.
    timeout : float
        Seconds allowed for each fit, and again for its predictions. The default is 3600.
    device : str
        For neural and foundation models: "auto" (every GPU, or else the CPU), "cpu", "cuda" or "cuda:0,2".
    weights : path, optional
        The folder of pretrained weights. The default is in the cache.
    automl_seconds : float
        AutoGluon's budget for each fit. The default is 3600.
    time_budget : str or seconds, optional
        Such as "10m". The run then stops, with the cheapest comparisons whole, and can be resumed.
    memory : str, optional
        Such as "16GB": the most that the workers may use together. The default is what is free.
    shard : str, optional
        "3/10" does the third of ten parts, which `merge` joins.
    client : distributed.Client, optional
        Fit on this Dask cluster.
    baseline : path or address, optional
        A release of widebench (its folder, its archive or its address) or of tabbench-bio. Only the models that it
        lacks are fitted, on its folds and cells.
    out : path, optional
        The run's folder. The default is runs/<name of the data>.
    refit : list of str
        Models whose stored results are replaced.
    retry_failed : bool
    progress : bool
        Whether to report on standard error.

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> data = Dataset(np.random.default_rng(0).normal(size=(40, 30)), ["case", "control"] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run = benchmark(data, ["linear", "knn"], repeats=1, jobs=1, out=folder, progress=False)
    ...     run.scores().groupby("model").size().to_dict()
    {'constant': 5, 'knn': 5, 'linear': 5}
    """
    options = study_options(locals())
    if client is not None and not hasattr(client, "submit"):
        raise UserError(f"client is a {type(client).__name__}. Pass a distributed.Client.")
    given: list[Any] = list(datasets) if isinstance(datasets, list | tuple | set | Iterator) else [datasets]
    for item in given:
        if not isinstance(item, Dataset | str | PathLike):
            raise UserError(f"A {type(item).__name__} is not a dataset. Pass wb.Dataset(X, y) or wb.load(...).")
    named = [fspath(item) for item in given if not isinstance(item, Dataset)]
    loaded = [item for item in given if isinstance(item, Dataset)]
    study = make_study(options | {"datasets": named})
    try:
        return run_study(study, Terminal(quiet=not progress), as_list(refit), retry_failed, loaded, client)[0]
    except Stopped:
        raise KeyboardInterrupt from None  # a script exits with 130 for this very class
