"""The lasso and the elastic net: screened paths for all the inner folds at once."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.covariates import GUARD
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import FOLDS, enough_folds, inner_folds
from widebench.models.estimators.products import scaled
from widebench.models.forms import Affine, Chain, Fill, Rounded, Softmax, Take
from widebench.models.forms.scores import for_each_class, log_softmax
from widebench.models.linear.descent import descend
from widebench.tasks import TaskName

# Of the penalty that admits no feature, and below it: where the signal is weak, that one would often be chosen, and
# would rank no row above another.
SHARES = np.geomspace(1, 0.01, 21)[1:]
ROUGH, CLOSE = 2e-2, 1e-3  # how far a slope may be from optimal, as a share of the penalty: in a fold, and at last
PATIENCE = 3  # penalties past the best
HOPELESS = 2.0  # in log likelihood
_LEAST_PULL = 0.1  # in standard errors of a column of noise
_FEWEST_ADMITTED = 100


class Columns:
    """A table, and a copy by columns of those that any path has used. Fetching them anew would be half of a fit."""

    def __init__(self, X: NDArray) -> None:
        self.X, self.copied = X, np.ones((1, len(X)), np.float32)
        self._slots, self._count = np.append(np.full(X.shape[1], -1), 0), 1  # column -1 is the ones

    def slots(self, columns: NDArray) -> NDArray:
        """Return where some columns are in `copied`."""
        if len(new := np.unique(columns[self._slots[columns] < 0])):
            start, self._count = self._count, self._count + len(new)
            if self._count > len(self.copied):
                known, self.copied = self.copied[:start], np.empty((2 * self._count, len(self.X)), np.float32)
                self.copied[:start] = known
            self.copied[start : self._count] = self.X.take(new, axis=1).T
            self._slots[new] = np.arange(start, self._count)
        return self._slots[columns]


class Path:
    """The weights for some rows at one penalty after another. The penalty is against a row's mean loss, as in glmnet.

    `Y` is shaped (outputs, rows). Two classes have one output.
    """

    def __init__(
        self, table: Columns, Y: NDArray, trained: NDArray, is_logistic: bool, covariates: int, l1_share: float
    ) -> None:
        self.table, self.outcome = table, (Y, trained, is_logistic)
        self.covariates, self.l1_share = covariates, l1_share
        self.count = int(trained.sum())
        self.scores, self.residuals, self._shares = np.zeros((3, *Y.shape))
        # A place is column * outputs + output. The intercepts are those of column -1.
        self._free = (1 + covariates) * len(Y)
        self.places, self.weights = np.arange(self._free) - len(Y), np.zeros(self._free)

    def admit(self, pulls: NDArray, least: float) -> bool:
        """Add the places that pull hardest, if harder than `least`, to those in use. Return whether there were any."""
        wanting = pulls > least * self.l1_share * self.count
        wanting[self.places[len(self.scores) :]] = False
        added, most = np.flatnonzero(wanting), max(_FEWEST_ADMITTED, len(self.places) // 2)
        if len(added) > most:
            added = added[np.argpartition(pulls[added], -most)[-most:]]
        self.places, self.weights = np.concatenate([self.places, added]), np.append(self.weights, np.zeros(len(added)))
        return bool(len(added))

    def drop_unused(self) -> None:
        used = self.weights != 0
        used[: self._free] = True
        self.places, self.weights = self.places[used], self.weights[used]

    def solve(self, penalty: float, tolerance: float) -> None:
        """Find the best weights for the places in use."""
        columns, outputs = np.divmod(self.places, len(self.scores))
        slots = self.table.slots(columns)
        lassos, ridges = np.zeros((2, len(slots)))
        lassos[self._free :] = self.count * penalty * self.l1_share
        ridges[self._free :] = self.count * penalty * (1 - self.l1_share)
        ridges[len(self.scores) : self._free] = GUARD**-2 if self.outcome[2] else 0
        terms, fit = (slots, outputs, lassos, ridges), (self.scores, self.residuals, self._shares)
        enough = tolerance * self.count * penalty * self.l1_share
        descend(self.table.copied, terms, self.outcome, self.weights, fit, enough)


def pulls_of(paths: Sequence[Path]) -> NDArray:
    """Return the size of the loss's slope at each path's places, from one pass over the table."""
    residuals, X = np.array([path.residuals for path in paths], np.float32), paths[0].table.X
    slopes = (residuals.reshape(-1, len(X)) @ X).reshape(*residuals.shape[:2], -1)
    return np.abs(slopes.transpose(0, 2, 1), order="C").reshape(len(paths), -1)


def advance(paths: Sequence[Path], pulls: NDArray, before: float, penalty: float, tolerance: float) -> None:
    """Bring the paths, and their pulls, from one penalty to the next.

    The strong rule (Tibshirani et al., 2012) says which columns to solve on. All the others are then checked.
    """
    for path, its_pulls in zip(paths, pulls, strict=True):
        path.drop_unused()
        path.admit(its_pulls, 2 * penalty - before)
    unsettled = list(range(len(paths)))
    while unsettled:
        for number in unsettled:
            paths[number].solve(penalty, tolerance)
        pulls[unsettled] = pulls_of([paths[number] for number in unsettled])
        unsettled = [number for number in unsettled if paths[number].admit(pulls[number], penalty * (1 + tolerance))]


class Lasso(Formed):
    """A linear, logistic or multinomial elastic net of standardised columns, at the penalty that inner folds choose."""

    def __init__(
        self,
        task: TaskName,
        seed: int = 0,
        l1_share: float = 1.0,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
    ) -> None:
        super().__init__(task, seed, n_covariates, feature_blocks)
        self.l1_share = l1_share

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        is_logistic = self.task == "classification"
        Y = np.equal.outer(np.arange(y.max() + 1), y).astype(float) if is_logistic else np.array([y], float)
        Y = Y[1:] if len(Y) == 2 else Y
        rows = scaled(X, self.n_covariates, self.feature_blocks, sparse=True)
        centres, scales = rows.scaling.centres.astype(float), rows.scaling.scales
        table = Columns(rows.table)

        def start(trained: NDArray) -> Path:
            path = Path(table, Y, trained, is_logistic, self.n_covariates, self.l1_share)
            path.solve(1, 1e-6)  # the covariates alone
            return path

        whole = start(np.ones(len(y), bool))
        pulls = pulls_of([whole])
        # Covariates that explain everything leave penalties so small that the solver would crawl.
        least = _LEAST_PULL * np.sqrt(len(y)) * Y.std(1).max() * (0.1 if rows.scaling.has_bits else 1)
        pull = float(pulls[0, self.n_covariates * len(Y) :].max(initial=least))
        penalties = (pull / len(y) / self.l1_share * SHARES).tolist()
        fold_of_row = inner_folds(len(y), y if is_logistic else None, groups, FOLDS, self.seed)
        folds = [start(~held) for held in enough_folds(fold_of_row)]
        # A group's rows err together, so their likelihood swings further by chance.
        hopeless = HOPELESS * (1 if groups is None else len(y) / (groups.max() + 1))
        best = int(np.argmin(held_out_losses(folds, penalties, y, hopeless))) if folds else len(penalties) // 2
        # Each fit starts from the one before. Every third penalty on the way to the best is close enough for that.
        for place in [*range(best % 3, best, 3), best]:
            advance([whole], pulls, penalties[max(0, place - 3)], penalties[place], CLOSE if place == best else ROUGH)
        self.settings_ = {"penalty": penalties[best]}

        whole.drop_unused()
        columns, outputs = np.divmod(whole.places[len(Y) :], len(Y))
        used, slots = np.unique(columns, return_inverse=True)
        weights = np.zeros((len(used), len(Y)))
        weights[slots, outputs] = whole.weights[len(Y) :] / scales[columns]
        scorer = Affine(weights, whole.weights[: len(Y)] - centres[used] @ weights)
        self.form_ = Chain((Take(used), Fill(rows.scaling.fill[used]), scorer, Softmax() if is_logistic else Rounded()))
        return self


def held_out_losses(folds: Sequence[Path], penalties: Sequence[float], y: NDArray, hopeless: float) -> list[float]:
    """Return the held-out rows' negative log likelihood at each penalty, as far as they are worth trying."""
    held = [np.flatnonzero(~fold.outcome[1]) for fold in folds]
    truth, pulls = y[np.concatenate(held)], pulls_of(folds)
    losses: list[float] = []
    for place, penalty in enumerate(penalties):
        advance(folds, pulls, penalties[max(0, place - 1)], penalty, ROUGH)
        scores = np.hstack([fold.scores[:, rows] for fold, rows in zip(folds, held, strict=True)]).T
        if folds[0].outcome[2]:
            losses.append(-log_softmax(for_each_class(scores), axis=1)[np.arange(len(truth)), truth].sum())
        else:
            losses.append(len(truth) / 2 * np.log(np.mean((scores[:, 0] - truth) ** 2) + 1e-12))
        if place >= np.argmin(losses) + PATIENCE and losses[-1] > min(losses) + hopeless:
            break
    return losses
