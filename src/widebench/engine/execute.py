"""Carries out a plan."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from widebench.data.dataset import Dataset
from widebench.engine.plan import Plan
from widebench.engine.pool import LocalPool
from widebench.engine.staging import staged
from widebench.models.spec import ModelSpec
from widebench.store.records import FitRecord
from widebench.store.writer import Writer

LOG = "workers.log"


def execute(
    plan: Plan,
    datasets: Sequence[Dataset],
    models: Sequence[ModelSpec],
    pool: LocalPool,
    writer: Writer,
    folder: Path,
    timeout: float,
    on_tick: Callable[[list[FitRecord]], None],
) -> None:
    """Store each fit as it ends, and only then report it to `on_tick`."""
    needed = {fit.dataset for fit in plan.fits}
    with staged((d for d in datasets if d.digest in needed), folder) as data, _deferred_stop() as stop_asked:
        for ended in pool.run(plan.fits, models, data, timeout, folder.resolve() / LOG):
            if ended:
                writer.add(ended)
            on_tick(ended)
            if stop_asked.is_set():
                raise KeyboardInterrupt


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a flag, so that neither lands between a result and its storing."""
    asked = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: asked.set()) for number in signals}
    try:
        yield asked
    except ChildProcessError:
        if asked.is_set():  # a worker that was just starting got the signal too
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
