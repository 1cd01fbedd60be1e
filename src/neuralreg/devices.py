"""Choosing where torch runs."""

import torch

from neuralreg.errors import InputError


def choose_device(name: str) -> torch.device:
    """The named device, or for "auto" CUDA if it really computes and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and _failure_on("cuda") is None else "cpu")
    if failure := _failure_on(name):
        raise InputError(f"device: {name} does not work here ({failure}); choose cpu or auto")
    return torch.device(name)


def _failure_on(name: str) -> str | None:
    # A card that is too old or too new for this torch build is "available", and fails at its first kernel.
    try:
        matrix = torch.ones(2, 2, device=name)
        (matrix @ matrix).sin().sum().item()
    except (RuntimeError, AssertionError) as error:  # a CPU-only build raises AssertionError
        return str(error).partition("\n")[0] or type(error).__name__
    return None
