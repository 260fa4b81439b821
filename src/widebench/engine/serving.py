"""The inside of a worker process. It imports nothing heavy until signals are dealt with."""

import faulthandler
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

READY = "ready"


class Unusable(str):
    """Why a model could not be set up. That is no failure of the model's, so it is never scored."""


def serve(channel: Connection, lifeline: Connection) -> None:
    # A terminal or scheduler signals the whole process group. Only the coordinator reacts, or a fit that
    # was merely interrupted could be recorded as a crash.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    threading.Thread(target=_exit_with_coordinator, args=(lifeline,), daemon=True).start()

    import cloudpickle

    from widebench.engine.fitting import run_fit

    import_module("sklearn.ensemble")  # brings in most of scikit-learn while the coordinator plans
    with suppress(EOFError, ConnectionError):
        channel.send(READY)
        _send_output_to(channel.recv())
        models = {}
        while True:
            fit, pickled_model, data = channel.recv()
            try:
                if fit.model not in models:
                    models[fit.model] = cloudpickle.loads(pickled_model)
                reply = run_fit(fit, models[fit.model], data, channel.send)
            except Exception as error:
                channel.send(Unusable(f"{type(error).__name__}: {error}"))
            else:
                channel.send(reply)


def _exit_with_coordinator(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()  # nothing is ever sent, so this ends when the coordinator does
    os._exit(1)


def _send_output_to(log: str) -> None:
    """Keeps what models print, and the stack at a segfault, out of the results on standard output."""
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    faulthandler.enable()
