"""What the worker can do. This code runs without `slicer`, in the job's folder."""

from importlib import import_module
from pathlib import Path
from typing import Any

import SimpleITK as sitk

import neuralreg
from neuralreg.engines import engine_named
from neuralreg.inputs import Kind
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.quality.record import Record
from neuralreg.runtime.devices import choose_device
from neuralreg.workflows.entry_points import ENTRY_POINTS
from neuralreg_slicer.jobs.whole_head import with_whole_head
from neuralreg_slicer.jobs.worker import Channel

OUTPUT_FOLDER = "result"
_EARLIER_TRANSFORM, _MAPS = "earlier.h5", ("uncertainty", "error_bound")
CHECK_SPACING_MM = 6.0
CHECK_STEPS = 60


def load_engines() -> None:
    choose_device("cpu")
    for name in ("neuralreg.inr.pair", "neuralreg.brainshift.assessment", "neuralreg_slicer.jobs.series_task"):
        import_module(name)


def register(channel: Channel, engine: str, inputs: dict[str, Any], settings: dict[str, Any], whole_head: bool) -> None:
    """Write a result folder. `inputs` are keyed by role."""
    chosen, keywords = engine_named(engine), {}
    for keyword, each in chosen.keywords.items():
        value = inputs.get(each.role)
        if value and each.kind is Kind.POINTS:
            value = neuralreg.Landmarks(**value)
        keywords[keyword] = _unpacked_result(value) if value and each.kind is Kind.RESULT else value
    result = ENTRY_POINTS[engine](
        **keywords,
        settings=chosen.settings_type(**settings),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
    )
    (with_whole_head(result) if whole_head else result).save(OUTPUT_FOLDER, compress=False, report=False)


def pack_result(result: neuralreg.Result, folder: Path) -> Record:
    """Write a result's transform and maps into the job's folder. Its record travels with the request."""
    sitk.WriteTransform(result.fixed_to_moving, folder / _EARLIER_TRANSFORM)
    for name in _MAPS:
        sitk.WriteImage(getattr(result, name), folder / f"earlier-{name}.nrrd")
    return result.record


def _unpacked_result(record: Record) -> neuralreg.Result:
    maps = {name: sitk.ReadImage(f"earlier-{name}.nrrd") for name in _MAPS}
    return neuralreg.Result(record, fixed_to_moving=sitk.ReadTransform(_EARLIER_TRANSFORM), **maps)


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
        **(result.record["landmarks"] or {}),
    }
