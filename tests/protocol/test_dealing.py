import numpy as np
import pytest
from numpy.random import RandomState
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from widebench.protocol import dealing


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", range(30))
def test_folds_are_those_of_scikit_learn(seed):
    draw = np.random.default_rng(seed)
    rows, folds, classes = draw.integers(90, 200), int(draw.integers(2, 11)), draw.choice([2, 2, 3, 9])
    strata = draw.choice(classes, rows, p=draw.dirichlet(np.full(classes, 3)))
    groups = np.unique(draw.integers(0, draw.integers(15, rows), rows), return_inverse=True)[1]

    def by(splitter, *groups):
        fold_of_row = np.full(rows, -1)
        for fold, (_, test) in enumerate(splitter.split(strata, strata, *groups)):
            fold_of_row[test] = fold
        return fold_of_row.tolist()

    shuffled = {"n_splits": folds, "shuffle": True, "random_state": seed}
    assert dealing.at_random(np.arange(rows), folds, RandomState(seed)).tolist() == by(KFold(**shuffled))
    assert dealing.at_random(groups, folds, RandomState(seed)).tolist() == by(GroupKFold(**shuffled), groups)
    assert dealing.largest_first(groups, folds).tolist() == by(GroupKFold(folds), groups)
    assert dealing.stratified(strata, folds, RandomState(seed)).tolist() == by(StratifiedKFold(**shuffled))
    by_groups = by(StratifiedGroupKFold(**shuffled), groups)
    assert dealing.stratified_groups(strata, groups, folds, RandomState(seed)).tolist() == by_groups
