"""A class of five samples has at most four in a training set, and every model's own folds must cope with that."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import widebench as wb
from widebench.models.catalogue import BUILTIN

NAMES = [name for name, model in BUILTIN.items() if model.extra is None]
# The sizes of the classes in training, and the rows of a group.
SHAPES = [((4, 4), 1), ((4, 60), 1), ((3, 4, 40), 1), ((4, 40), 2), ((4, 40), 4), ((1, 30), 1), ((2, 2), 1)]
# At the paper's settings these need more rows: LightGBM's leaves have 20, XGBoost's about 4, and knn asks 5 neighbours.
NEED_MORE_ROWS = ("constant", "lightgbm", "xgboost", "knn")


def rows(y, rng):
    X = rng.normal(size=(len(y), 30))
    X[:, :24] += 3 * np.tile(np.eye(3)[y], 8)
    return X


@pytest.mark.parametrize(("sizes", "group_size"), SHAPES)
@pytest.mark.parametrize("name", NAMES)
def test_a_small_class_is_learned(name, sizes, group_size):
    rng = np.random.default_rng(0)
    y, new = np.repeat(np.arange(len(sizes)), sizes), np.repeat(np.arange(len(sizes)), 20)
    model = wb.estimator(name, "classification", device="cpu")
    shares = model.fit(rows(y, rng), y, groups=np.arange(len(y)) // group_size).predict_proba(rows(new, rng))
    assert shares.shape == (len(new), len(sizes))
    np.testing.assert_allclose(shares.sum(1), 1, rtol=1e-6)
    if name not in NEED_MORE_ROWS and min(sizes) > 2 and (name, len(y)) != ("wide-boosting", 8):
        assert roc_auc_score(new == 0, shares[:, 0]) > 0.9
        if sizes[0] > group_size:  # or else no fold can hold the class out, and probabilities stay cautious
            assert shares[new == 0, 0].mean() > 2 * shares[new != 0, 0].mean()
