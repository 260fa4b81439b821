"""Runs fits in the test's own process, which saves starting workers. Tests marked `workers` get real ones."""

from collections import OrderedDict
from unittest.mock import patch

import cloudpickle
import psutil
import pytest
from threadpoolctl import threadpool_limits

from widebench.engine.fitting import run_fit
from widebench.engine.pool import LocalPool
from widebench.models.estimators.sharing import SHARED
from widebench.models.user.code import pickled


def run(pool, fits, models, data, timeout, log):
    """As `LocalPool.run`, but with no time limit, and no shelter from a model that crashes."""
    copies = {model.name: cloudpickle.loads(pickled(model)) for model in models}
    with (
        threadpool_limits(1),
        patch.multiple(SHARED, most_bytes=10**8, _folds=OrderedDict(), _current=SHARED._current, _room=0),
    ):
        for fit in fits:
            record = run_fit(fit, copies[fit.model], data[fit.dataset], lambda phase: None)
            record.peak_memory_mb = psutil.Process().memory_info().rss / 1e6
            yield [record]


def install(monkeypatch):
    monkeypatch.setattr(LocalPool, "__enter__", lambda pool: pool)
    monkeypatch.setattr(LocalPool, "run", run)


@pytest.fixture
def no_page(monkeypatch):
    """Leaves the page unrendered, which saves time where a test does not read it."""
    for module in ("report", "release.export"):
        monkeypatch.setattr(f"widebench.workflows.{module}.render_page", lambda *_, **__: "")
