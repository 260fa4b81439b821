"""Telling a fault of the machine from a failure of a model. Only the second is scored."""

import errno
import re

from widebench.errors import UserError

_TRY_AGAIN = "Check it with nvidia-smi, choose another with --device, or pass --device cpu."
# What the libraries say, and what to do about it. The first that matches counts.
_REMEDIES = {
    r"libomp": "On macOS, LightGBM and XGBoost need OpenMP. Run: brew install libomp",
    r"libgomp.*cannot open shared object": "Install OpenMP's library. On Debian or Ubuntu, run: apt install libgomp1",
    r"cannot open shared object file|Library not loaded|DLL load failed": "Install the library that it names.",
    r"no kernel image is available|STATUS_ARCH_MISMATCH|PTX.* unsupported toolchain|PTX JIT compil": (
        "This build of PyTorch has no code for this GPU. Install one that has (for a V100 or a P100, a build for "
        "CUDA 12.6), choose another GPU with --device, or pass --device cpu."
    ),
    r"driver version is insufficient|NVIDIA driver on your system is too old|Found no NVIDIA driver": (
        "Update NVIDIA's driver, install a build of PyTorch for an older CUDA, or pass --device cpu."
    ),
    r"not compiled with CUDA enabled": "Install PyTorch's CUDA build, or pass --device cpu.",
    r"CUDA-capable device.* busy or unavailable": f"Another process has the GPU to itself. {_TRY_AGAIN}",
    r"No CUDA GPUs are available|no CUDA-capable device|CUDA driver initialization failed|CUDA unknown error"
    r"|uncorrectable (ECC|NVLink) error": f"The GPU is out of order. {_TRY_AGAIN}",
}
_SYSTEM_REMEDIES = {
    errno.ENOSPC: "Free some room on the disk.",
    errno.EDQUOT: "Free some of your disk quota.",
    errno.EFBIG: "Raise the limit on the size of files (ulimit -f).",
    errno.EMFILE: "Raise the limit on open files (ulimit -n).",
    errno.EIO: "Check the disk.",
    errno.EROFS: "Check the disk.",
    errno.ESTALE: "Check the network's file system.",
}
_LONGEST_CAUSE = 700


class MachineFault(UserError):
    """This machine, and not the model, stood in the way of a fit."""


def remedy(error: BaseException) -> str | None:
    """Return what to do if the error, or one that caused it, is the machine's fault."""
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        if advice := remedy_for_text(str(link)):
            return advice
        if isinstance(link, OSError) and link.errno in _SYSTEM_REMEDIES:
            return _SYSTEM_REMEDIES[link.errno]
        if isinstance(link, ImportError):
            return "Install what it needs."
        seen.add(id(link))
        link = link.__cause__
    return None


def remedy_for_text(text: str) -> str | None:
    """Return what to do if an error's text tells of a fault of the machine."""
    return next((advice for pattern, advice in _REMEDIES.items() if re.search(pattern, text)), None)


def one_line(error: BaseException) -> str:
    """Return an error's kind and text, cut to a length that a message can hold."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:_LONGEST_CAUSE]
