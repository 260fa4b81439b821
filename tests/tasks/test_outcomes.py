"""What each task says of its outcome, and how it stores predictions."""

import struct

import numpy as np
import pytest

from widebench.errors import UserError
from widebench.tasks import TASKS
from widebench.tasks.hazards import outcomes
from widebench.tasks.predictions import Predictions

CLASSES, VALUES, SURVIVAL = TASKS.values()
SHARES = np.array([[0.25, 0.75], [1, 0]])


@pytest.mark.parametrize(
    ("task", "fit", "stored"),
    [
        (VALUES, Predictions(np.array([1.5, 2])), (struct.pack("<2d", 1.5, 2), None, None)),
        (
            CLASSES,
            Predictions(np.array([1, 0]), decisions=SHARES),
            (struct.pack("<2i", 1, 0), None, struct.pack("<4d", 0.25, 0.75, 1, 0)),
        ),
        (
            SURVIVAL,
            Predictions(np.array([1.5, 2]), times=np.array([3.0, 4]), survival=SHARES, percentiles=np.array([0, 0.5])),
            (struct.pack("<2d", 1.5, 2), struct.pack("<4f", 0.25, 0.75, 1, 0), struct.pack("<4d", 0, 0.5, 3, 4)),
        ),
    ],
)
def test_predictions_are_stored_in_the_released_layout_and_come_back(task, fit, stored):
    assert task.pack(fit) == stored
    np.testing.assert_equal(vars(task.unpack(task.pack(fit))), vars(fit))


def test_each_task_says_what_its_rows_lack():
    y, censored_last = np.array(["a", "a", "b"]), outcomes([1, 0, 0], [1, 2, 3])
    assert "'b'" in CLASSES.lacks_to_learn(y[:2], np.unique(y))
    assert CLASSES.lacks_to_learn(y, np.unique(y)) is None
    assert SURVIVAL.can_score(censored_last)
    assert not SURVIVAL.can_score(censored_last[1:])
    assert SURVIVAL.evidence(censored_last) == (1, "events")
    for task, few in [(CLASSES, y), (SURVIVAL, censored_last)]:
        with pytest.raises(UserError, match="too few for 3 folds"):
            task.require_enough_for(3, few, "t")
