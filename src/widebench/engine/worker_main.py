"""The inside of a worker process. It imports nothing heavy until signals are dealt with."""

import atexit
import faulthandler
import gc
import io
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

READY = "ready"
_BYTES_OF_SHARED_WORK = 400_000_000  # enough for 15 folds of 10,000 x 100
_MOST_OF_A_GPU_FOR_OTHERS = 0.5  # the run's own idle workers hold a little


class Unusable(NamedTuple):
    """Why a model could not be set up, or the machine failed it. That is never scored."""

    cause: str
    remedy: str | None


class GpuTaken(str):
    """How much of the GPU other processes held when a fit ran out of memory on it. It precedes the fit's record."""


def serve(channel: Connection, lifeline: Connection, device: Literal["cpu", "cuda"]) -> None:
    """Do the fits that come down the channel, until it closes."""
    # A terminal or scheduler signals the whole process group. Only the coordinator reacts, or a fit that
    # was merely interrupted could be recorded as a crash.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    threading.Thread(target=_exit_with_coordinator, args=(lifeline,), daemon=True).start()

    gc.disable()  # which is a fifth of the time that imports take
    import cloudpickle

    from widebench.engine.fitting import run_fit
    from widebench.models.estimators.sharing import SHARED
    from widebench.models.faults import one_line, remedy

    SHARED.most_bytes = _BYTES_OF_SHARED_WORK
    import_module("widebench.models.estimators.prepared")  # which every built-in model needs

    def begin(phase: str) -> None:
        _collect_again()
        channel.send(phase)

    with suppress(EOFError, ConnectionError):
        channel.send(READY)
        _send_output_to(channel.recv())
        models = {}
        while True:
            fit, pickled_model, data, SHARED.threads = channel.recv()
            os.environ["WIDEBENCH_SCRATCH"] = str(data.folder.parent)
            try:
                if fit.model not in models:
                    gc.disable()  # while its libraries load
                    models[fit.model] = cloudpickle.loads(pickled_model)
                reply = run_fit(fit, models[fit.model], data, begin, device)
                if device == "cuda":
                    _release_gpu_memory()
                    if reply.reason == "out_of_memory" and (taken := _gpu_taken()):
                        channel.send(taken)
            except Exception as error:
                channel.send(Unusable(one_line(error), remedy(error)))
            else:
                channel.send(reply)
    # Once multiprocessing has released what the models held, there is no need to wait for libraries to unload.
    atexit.register(os._exit, 0)


def _collect_again() -> None:
    """Turn the collector on. What imports have made meanwhile counts as old, without a look at it."""
    if not gc.isenabled():
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def _release_gpu_memory() -> None:
    """Give back what PyTorch keeps after a fit, which the GPU's other workers need."""
    if torch := sys.modules.get("torch"):
        gc.collect()
        with suppress(RuntimeError):  # after a CUDA error, which the fit's record already tells of
            torch.cuda.empty_cache()


def _gpu_taken() -> GpuTaken | None:
    """Return how much of the GPU's memory other processes hold, if that is most of it."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return None
    try:
        free, total = torch.cuda.mem_get_info()
    except RuntimeError as error:
        return GpuTaken("all of its memory") if "out of memory" in str(error) else None
    held = total - free - torch.cuda.memory_reserved()
    return (
        GpuTaken(f"{held / 1e9:.1f} of its {total / 1e9:.1f} GB") if held > _MOST_OF_A_GPU_FOR_OTHERS * total else None
    )


def _exit_with_coordinator(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()  # nothing is ever sent, so this ends when the coordinator does
    os._exit(1)


def _send_output_to(log: str) -> None:
    """Keep what models print, and the stack at a segfault, out of the results on standard output."""
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for number in (1, 2):
        os.dup2(descriptor, number)
    # The inherited streams may be a Windows console's, or lack a character, and a print would then fail the fit.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(number, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for number in (1, 2)
    )
    faulthandler.enable()
