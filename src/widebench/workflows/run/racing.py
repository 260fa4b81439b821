"""Running a plan in stages, after each of which the candidates of `auto` that are clearly behind get no more folds."""

from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from widebench.analysis.cohort.racing import checkpoints, decide
from widebench.engine.fitting import Fit
from widebench.engine.plan import Plan
from widebench.errors import listed
from widebench.store.records import DROPPED_BY
from widebench.store.run import Run
from widebench.store.writer import Writer
from widebench.tasks import metric_for

_SECONDS_OF_A_CHEAP_FIT = 0.5


class Stage(NamedTuple):
    """The fits to do next, and what was decided from those before them."""

    fits: list[Fit]
    called_off: Sequence[Fit] = ()
    news: str | None = None


class Race:
    """The race on a plan with one dataset and one cell.

    A decision rests only on the stored predictions of the folds before a checkpoint. So a resumed run, or one with
    other workers, makes it again and comes to the same.
    """

    def __init__(self, plan: Plan, candidates: Sequence[str], folder: Path, writer: Writer) -> None:
        (self._dataset,) = plan.datasets
        self._plan, self._run, self._writer = plan, Run(folder), writer
        self._metric = metric_for(self._dataset.task, plan.settings.metric, len(self._dataset.classes))
        self._units = [unit for unit in plan.units if unit.fit]
        self._keys = {(unit.model, unit.fold): str(unit.fit) for unit in self._units}
        self._left = [name for name in candidates if (name, 0) in self._keys]
        self._folds = self._dataset.splits.folds
        self._all_folds = self._folds * self._dataset.repeats

    def stages(self) -> Iterator[Stage]:
        """Yield each stage once the one before it has been stored."""
        fold_of = {key: fold for (_, fold), key in self._keys.items()}
        sizes = [len(np.unique(self._dataset.held_out(fold, []).groups)) for fold in range(self._folds)]
        waiting, stage = self._plan.fits, Stage([])
        raced = set(self._left) - self._going_ahead()
        for end in [*checkpoints(sizes, self._dataset.repeats), self._all_folds]:
            whole_repeats = ceil(end / self._folds) * self._folds
            is_due = {fit.key: fold_of[fit.key] < (end if fit.model in raced else whole_repeats) for fit in waiting}
            yield stage._replace(fits=[fit for fit in waiting if is_due[fit.key]])
            behind, why = self._drop(end) if end < self._all_folds else ([], None)
            waiting = [fit for fit in waiting if not is_due[fit.key]]
            called_off = [fit for fit in waiting if fit.model in behind]
            names = listed(dict.fromkeys(fit.model for fit in called_off), most=30)  # not those that have every fold
            stage = Stage([], called_off, f"Dropped {why}: {names}.")
            waiting = [fit for fit in waiting if fit.model not in behind]

    def _going_ahead(self) -> set[str]:
        """Return the candidates that finish a repeat at a time, so that a run which is cut short has an answer.

        That is the quickest. If even its folds are too dear to waste, it is the preferred ones, which seldom drop out.
        """
        quickest = sorted(self._left, key=self._expected_seconds)[:1]
        if sum(map(self._expected_seconds, quickest)) < _SECONDS_OF_A_CHEAP_FIT:
            return set(quickest)
        return {model.name for model in self._plan.models if model.identity.get("preference")}

    def _expected_seconds(self, model: str) -> float:
        return max((fit.expected_seconds for fit in self._plan.fits if fit.model == model), default=0)

    def _drop(self, end: int) -> tuple[list[str], str | None]:
        """Mark those that are clearly behind on the folds before `end`. Return them, and why."""
        fits = self._run.read_fits(
            self._dataset, [self._keys[name, fold] for name in self._left for fold in range(end)]
        )
        # One whose fit failed cannot be chosen, and so neither leads nor is dropped.
        names = [name for name in self._left if all(self._keys[name, fold] in fits for fold in range(end))]
        if len(names) < 2:
            return [], None
        folds = [self._dataset.held_out(fold, [fits[self._keys[name, fold]] for name in names]) for fold in range(end)]
        decision = decide([folds[start : start + self._folds] for start in range(0, end, self._folds)], self._metric)
        if not (behind := [name for name, is_behind in zip(names, decision.behind, strict=True) if is_behind]):
            return [], None
        self._left = [name for name in self._left if name not in behind]
        why = f"after {end} of {self._all_folds} folds, as clearly behind {names[decision.leader]}"
        self._writer.drop(
            unit._replace(skip_reason=DROPPED_BY + self._metric.name, skip_message=f"dropped {why}")
            for unit in self._units
            if unit.model in behind and unit.fold >= end
        )
        return behind, why
