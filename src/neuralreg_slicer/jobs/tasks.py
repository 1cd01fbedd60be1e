"""What the worker can do. This code runs without `slicer`, in the job's folder."""

from typing import Any

import numpy as np

import neuralreg
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg_slicer.jobs.delivery import errors_as_lists, with_whole_head
from neuralreg_slicer.jobs.worker import Channel

OUTPUT_FOLDER = "result"
CHECK_SPACING_MM = 6.0
CHECK_STEPS = 60


def register(
    channel: Channel,
    function: str,
    files: dict[str, Any],
    landmarks: dict[str, dict],
    settings_class: str,
    settings: dict[str, Any],
    whole_head: bool,
) -> dict[str, list] | None:
    """Write a result folder, and return the landmark errors, if any. Inputs are keyed as the engine takes them."""
    result = getattr(neuralreg, function)(
        **files,
        **{key: neuralreg.Landmarks(np.array(v["points_mm"]), tuple(v["labels"])) for key, v in landmarks.items()},
        settings=getattr(neuralreg, settings_class)(**settings),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    (with_whole_head(result) if whole_head else result).save(OUTPUT_FOLDER, compress=False, report=False)
    return errors_as_lists(result.landmark_errors)


def check_setup(channel: Channel, with_weights: bool, device: str) -> dict[str, Any]:
    """Register a coarse demo phantom, and say how that went. It can first load the shipped weights."""
    if with_weights:
        import torch

        from neuralreg.brainshift.weights import SHIPPED, load_generator

        load_generator(SHIPPED, torch.device("cpu"))
    result = neuralreg.register(
        **vars(breathing_phantom(spacing_mm=CHECK_SPACING_MM)),
        settings=neuralreg.Settings(steps=CHECK_STEPS, device=device),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    result.save(OUTPUT_FOLDER, compress=False)
    return {
        "torch": result.record["versions"]["torch"],
        "device": result.record["device"],
        **result.record["landmarks"],
    }
