"""Loading torch, and choosing where it runs."""

import gc
import sys

from neuralreg.errors import InputError


def choose_device(name: str) -> str:
    """The named device, or for "auto" CUDA if it really computes and otherwise the CPU."""
    _load_torch()
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() and _failure_on("cuda") is None else "cpu"
    if failure := _failure_on(name):
        raise InputError(f"device: {name} does not work here ({failure}); choose cpu or auto")
    return name


def _load_torch() -> None:
    """Import torch and exempt its objects from garbage collection, which would add half a second to every command.

    Reference cycles that exist at that moment are never freed.
    """
    if "torch" in sys.modules or "slicer" in sys.modules or not gc.isenabled():  # Slicer's collector is not ours
        return
    gc.disable()
    try:
        import torch  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()


def _failure_on(name: str) -> str | None:
    import torch

    # A card that is too old or too new for this torch build is "available", and fails at its first kernel.
    try:
        matrix = torch.ones(2, 2, device=name)
        (matrix @ matrix).sin().sum().item()
    except (RuntimeError, AssertionError) as error:  # a CPU-only build raises AssertionError
        return str(error).partition("\n")[0] or type(error).__name__
    return None
