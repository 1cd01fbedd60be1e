"""What the worker can do. This code runs without `slicer`, in the job's folder."""

from typing import Any

import numpy as np

import neuralreg
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg_slicer.jobs.worker import Channel

CHECK_SPACING_MM = 6.0
CHECK_STEPS = 60


def register(
    channel: Channel, files: dict[str, str], landmarks: dict[str, dict], settings: dict[str, Any], output_folder: str
) -> dict[str, list] | None:
    """Write a result folder, and return the landmark errors, if any. Inputs are keyed as in `neuralreg.register`."""
    inputs: dict[str, Any] = dict(files)
    for keyword, points in landmarks.items():
        inputs[keyword] = neuralreg.Landmarks(np.array(points["points_mm"]), tuple(points["labels"]))
    result = neuralreg.register(
        **inputs,
        settings=neuralreg.Settings(**settings),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    result.save(output_folder, compress=False)
    errors = result.landmark_errors
    if errors is None:
        return None
    return {"labels": list(errors.labels), "before_mm": errors.before_mm.tolist(), "after_mm": errors.after_mm.tolist()}


def check_setup(channel: Channel, device: str) -> dict[str, Any]:
    """Register a coarse demo phantom, and say how that went."""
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
