"""Weights and checkpoints as `.npz` files of plain arrays. Nothing is ever unpickled."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import Generator
from neuralreg.errors import InputError
from neuralreg.io.atomic import atomic_write
from neuralreg.io.refusals import naming_input

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("d2bgan.npz")
_MOST_BYTES = 100_000_000


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    arrays = {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **{"format_version": np.array(FORMAT_VERSION), **arrays})  # type: ignore[arg-type]


def read_tensors(path: str | os.PathLike[str], role: str) -> dict[str, Tensor]:
    with naming_input(role, path):
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise InputError(
                        f"it unpacks to more than {_MOST_BYTES // 10**6} MB; give a file from neuralreg train"
                    )
            with np.load(path, allow_pickle=False) as arrays:
                version = int(arrays["format_version"])
                tensors = {name: torch.from_numpy(arrays[name]) for name in arrays if name != "format_version"}
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError):
            raise InputError("it is not an .npz file from neuralreg train; give one that is") from None
        if version > FORMAT_VERSION:
            raise InputError(f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise InputError("it holds values that are not numbers; train again")
        return tensors


def load_generator(path: str | os.PathLike[str], device: torch.device) -> Generator:
    tensors = read_tensors(path, "weights")
    with torch.random.fork_rng([]):  # building the layers draws numbers that belong to the caller
        generator = Generator()
    try:
        generator.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"weights {path}: they do not fit the generator; give the weights.npz of a training") from None
    return generator.to(device).eval()
