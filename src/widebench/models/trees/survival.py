"""scikit-learn's forests and XGBoost, for survival. Both predict a log hazard ratio."""

import json
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from widebench.models import forms
from widebench.models.estimators.early_stopping import ROUNDS_WITHOUT_A_HOLDOUT, Patience
from widebench.models.estimators.foreign import nodes_of
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import held_out_by, inner_folds
from widebench.models.forms.converters import scikit_learn_trees, xgboost_form
from widebench.tasks.hazards import PartialLikelihood, log_event_ratio, without_features

# Events are few, so the trees are shallow and their thresholds coarse.
_BOOSTING = {"objective": "survival:cox", "max_depth": 3, "max_bin": 32, "nthread": 1}
_FOLDS = 3
_PATIENCE = 20  # rounds: the likelihood is smooth, unlike a count of errors


class SurvivalForest(Formed):
    """A forest of regression trees that split on the log-rank scores (Hothorn and Lausen 2003).

    A row's risk compares the events in its leaves with those expected in their follow-up (LeBlanc and Crowley 1992).
    """

    is_shared = False

    def __init__(self, forest: Any) -> None:
        self.forest = forest

    def fit(self, X: NDArray, y: NDArray) -> Self:
        baseline = without_features(y)
        forest = clone(self.forest).fit(X, baseline.residuals)
        nodes = [nodes_of(tree.tree_) for tree in forest.estimators_]
        events = np.column_stack([y["event"], baseline.expected])
        leaf_events, out_of_bag = [], np.zeros(events.shape)
        for tree, leaves, drawn in zip(nodes, forest.apply(X).T, forest.estimators_samples_, strict=True):
            sums = np.zeros((len(tree), 2))
            np.add.at(sums, leaves[drawn], events[drawn])
            means = sums / np.maximum(1, np.bincount(leaves[drawn], minlength=len(sums)))[:, None]
            left_out = np.bincount(drawn, minlength=len(X)) == 0
            out_of_bag[left_out] += means[leaves[left_out]]
            leaf_events.append(means)
        # Trees know their own rows too well for those to show the risks of new ones.
        self.training_risks_ = log_event_ratio(out_of_bag)
        self.form_ = forms.Chain((scikit_learn_trees(nodes, leaf_events), forms.EventRatio()))
        return self


class BoostedCox(BaseEstimator):
    """XGBoost with Cox's loss. Inner folds choose the number of rounds, and show the risks of rows not trained on."""

    def __init__(self, seed: int, learning_rate: float, most_rounds: int) -> None:
        self.seed = seed
        self.learning_rate = learning_rate
        self.most_rounds = most_rounds

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        import xgboost

        settings = _BOOSTING | {"learning_rate": self.learning_rate, "seed": self.seed}
        # XGBoost marks censoring by a minus sign, which a time of 0 cannot carry. Only the order matters.
        labels = (np.unique(y["time"], return_inverse=True)[1] + 1) * np.where(y["event"], 1, -1)
        fold_of_row = inner_folds(len(y), y["event"].astype(int), groups, _FOLDS, self.seed)
        folds = list(held_out_by(fold_of_row))

        def rounds(held: NDArray) -> Iterator[NDArray]:
            rows, holdout = xgboost.DMatrix(X[~held], labels[~held]), xgboost.DMatrix(X[held])
            booster = xgboost.Booster(settings, cache=[rows, holdout])  # cached, so only new trees are walked
            for number in range(self.most_rounds):
                booster.update(rows, number)
                yield booster.predict(holdout, output_margin=True).astype(float)

        likelihoods, patience = [PartialLikelihood(y[held]) for held in folds], Patience(_PATIENCE, growth=0.3)
        at_best: tuple[NDArray, ...] = ()
        for number, risks in enumerate(zip(*map(rounds, folds), strict=True), start=1):
            lasts = patience.lasts(sum(fold.at(part).loss for fold, part in zip(likelihoods, risks, strict=True)))
            if patience.best == number:
                at_best = risks
            if not lasts:
                break
        self.rounds_ = patience.best if folds else ROUNDS_WITHOUT_A_HOLDOUT
        self.booster_ = xgboost.train(settings, xgboost.DMatrix(X, labels), self.rounds_)
        self.training_risks_ = self.predict(X)
        for held, part in zip(folds, at_best, strict=True):
            self.training_risks_[held] = part
        return self

    def chosen_settings(self) -> dict[str, int]:
        """Return the number of rounds of the final fit."""
        return {"rounds": self.rounds_}

    def predict(self, X: NDArray) -> NDArray:
        return self.booster_.inplace_predict(X, predict_type="margin").astype(float)

    def form(self) -> forms.Form:
        return xgboost_form(json.loads(self.booster_.save_raw("json")))
