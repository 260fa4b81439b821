"""Which members of the blend get all the rows of a long table, as trials on growing samples of them say."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.blend.relevance import Emphasis
from widebench.models.blend.ridges import KERNELS, Kind, Setting, Split, held_out_scores
from widebench.models.blend.views import views_of
from widebench.models.estimators.holdout import even_draw

Plan = dict[str, list[Setting]]  # by view

ROWS_FOR_ALL_FOLDS = 750
ROWS_TO_SPARE = 10_000  # from which a tenth can be held out for good
_ROWS_OF_A_TRIAL, _SHARE_OF_A_TRIAL = (300, 400), 1 / 8
_ROWS_OF_A_RACE = 2_000, 3_000  # to train on, and to hold out
_CLEARLY = 2.6  # standard errors, as for p < 0.01


class _Entrant(NamedTuple):
    view: str
    emphasis: Emphasis
    kind: Kind


@dataclass(frozen=True, eq=False)
class Trials:
    """Fits members to some rows of one half of a standardised table, and scores them on some of the other."""

    table: NDArray
    spreads: NDArray
    blocks: NDArray | None
    Y: NDArray
    strata: NDArray | None
    is_held: NDArray
    allowed: NDArray | bool  # these two are as a `Screen` has them
    sampled: NDArray | None
    seed: int

    def shortlist(self, plan: Plan) -> Plan:
        """Return the members that do best, as all would take too long on many rows."""
        rows = len(self.Y)
        dense = {view: [one for one in plan[view] if view == "slopes" or one[0] != "sparse"] for view in plan}
        count = int(np.clip(_SHARE_OF_A_TRIAL * rows, *_ROWS_OF_A_TRIAL))
        tried = list(self._errors(dense, (count, count)))
        if rows <= ROWS_FOR_ALL_FOLDS:
            pairs = list(dict.fromkeys((one.view, one.emphasis) for one in tried))[:3]
            return _with_sparse([one for one in tried if (one.view, one.emphasis) in pairs])
        if rows < ROWS_TO_SPARE:
            return _with_sparse([next(one for one in tried if one.kind == kind) for kind in KERNELS])
        return _with_sparse(tried[:1] if tried[0].kind == "linear" or self._keeps_up(tried[0]) else [])

    def _keeps_up(self, kernel: _Entrant) -> bool:
        """Return False if a sparse member clearly beats this kernel, which would cost more than all the rest."""
        errors = self._errors(_with_sparse([kernel]), _ROWS_OF_A_RACE)
        lags = errors[kernel] - next(iter(errors.values()))
        return bool(lags.mean() <= _CLEARLY * lags.std() / np.sqrt(len(lags)))

    def _errors(self, plan: Plan, counts: tuple[int, int]) -> dict[_Entrant, NDArray]:
        """Return each member's squared errors, with so many rows trained on and held out. The best member is first."""
        rng, halves = np.random.default_rng(self.seed), (np.flatnonzero(~self.is_held), np.flatnonzero(self.is_held))
        trained, held = (even_draw(half, self.strata, count, rng) for half, count in zip(halves, counts, strict=True))
        rows = np.append(trained, held)
        split = Split(np.arange(len(trained)), len(trained) + np.arange(len(held)), self.allowed)
        targets = self.Y[rows] - self.Y[trained].mean(0)
        errors = {
            _Entrant(name, *setting): np.square(scores - targets[split.held]).sum(1)
            for name, view in views_of(self.table[rows], self.spreads, self.blocks, plan).items()
            for setting, scores in held_out_scores(view, plan[name], targets, split, self.sampled).items()
        }
        return dict(sorted(errors.items(), key=lambda pair: pair[1].sum()))


def _with_sparse(members: list[_Entrant]) -> Plan:
    # A few features that matter may take more rows to find than a trial has, and they cost little.
    plan: Plan = {"standardised": [("sparse", kind) for kind in KERNELS]}
    for member in members:
        plan.setdefault(member.view, []).append((member.emphasis, member.kind))
    return plan
