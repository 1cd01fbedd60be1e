"""What the worker can do. This code runs without `slicer`, in the job's folder."""

from collections.abc import Callable
from typing import Any

import numpy as np

import neuralreg
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg_slicer.jobs.delivery import errors_as_lists, with_whole_head
from neuralreg_slicer.jobs.worker import Channel

ENGINES: dict[str, tuple[Callable[..., neuralreg.Result], type]] = {
    "inr": (neuralreg.register, neuralreg.Settings),
    "brainshift": (neuralreg.correct_brain_shift, neuralreg.BrainShiftSettings),
}
CHECK_SPACING_MM = 6.0
CHECK_STEPS = 60


def register(
    channel: Channel,
    engine: str,
    files: dict[str, Any],
    landmarks: dict[str, dict],
    settings: dict[str, Any],
    output_folder: str,
) -> dict[str, list] | None:
    """Write a result folder, and return the landmark errors, if any. Inputs are keyed as the engine takes them."""
    function, settings_class = ENGINES[engine]
    inputs = dict(files)
    for keyword, points in landmarks.items():
        inputs[keyword] = neuralreg.Landmarks(np.array(points["points_mm"]), tuple(points["labels"]))
    result = function(
        **inputs,
        settings=settings_class(**settings),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    with_whole_head(result).save(output_folder, compress=False, report=False)
    return errors_as_lists(result.landmark_errors)


def check_setup(channel: Channel, engine: str, device: str) -> dict[str, Any]:
    """Register a coarse demo phantom, and say how that went. For brain shift, first load the shipped weights."""
    if engine == "brainshift":
        import torch

        from neuralreg.brainshift.weights import SHIPPED, load_generator

        load_generator(SHIPPED, torch.device("cpu"))
    phantom = breathing_phantom(spacing_mm=CHECK_SPACING_MM)
    result = neuralreg.register(
        phantom.fixed,
        phantom.moving,
        fixed_mask=phantom.fixed_mask,
        moving_mask=phantom.moving_mask,
        fixed_landmarks=phantom.fixed_landmarks,
        moving_landmarks=phantom.moving_landmarks,
        settings=neuralreg.Settings(steps=CHECK_STEPS, device=device),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    result.save("result", compress=False)
    assert result.landmark_errors is not None
    return {
        "torch": result.record["versions"]["torch"],
        "device": result.record["device"],
        "before_mm": float(result.landmark_errors.before_mm.mean()),
        "after_mm": float(result.landmark_errors.after_mm.mean()),
    }
