"""A series with a known motion. The real backend and worker task run in this process, and only the fit is replaced."""

import json
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import SimpleITK as sitk
import slicer

from neuralreg.errors import Cancelled, InputError
from neuralreg.quality.verdict import Check, Concern, Verdict
from neuralreg.workflows.series.frame_fitting import WarmStartChain
from neuralreg.workflows.series.reference import Reference
from neuralreg_slicer.jobs import series_task
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.series.inputs import SeriesInputs
from neuralreg_slicer.series.run import SeriesRun
from slicer_tests import scenes

REFERENCE = 1
PHASES = ["0", "25", "50", "75"]
STEP_LPS = np.array([3.0, -2.0, 4.0])
GEOMETRY = (2.0, 2.5, 3.0), (10, -20, 30)
FIELD_GEOMETRY = (3.0, 3.0, 3.0), (-15, 5, 20)


def _bump_mm(points_lps, number):
    return (number - REFERENCE) * np.exp(-(points_lps**2).sum(-1, keepdims=True) / (2 * 20**2)) * [1.0, 1.5, -1.0]


def to_frame(points_lps, number):
    """Where tissue of the reference frame lies in another."""
    return points_lps + _bump_mm(points_lps, number) + (number - REFERENCE) * STEP_LPS


def to_reference(points_lps, number):
    estimate = points_lps
    for _ in range(10):
        estimate = estimate + points_lps - to_frame(estimate, number)
    return estimate


def to_frame_ras(points_ras, number):
    return to_frame(np.asarray(points_ras) * scenes.FLIP, number) * scenes.FLIP


@cache
def frame_image(number):
    points = scenes.voxel_centres_lps(scenes.placed(np.zeros((24, 28, 32)), *GEOMETRY))
    return scenes.placed(scenes.ramp(to_reference(points, number)).astype(np.float32), *GEOMETRY)


def add_series(values=PHASES, browser=True):
    """Each frame shows `scenes.ramp` of the reference's coordinates."""
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "breath")
    sequence.SetIndexName("phase")
    sequence.SetIndexUnit("%")
    sequence.SetIndexType(sequence.NumericIndex if values[0].isdigit() else sequence.TextIndex)
    for number, value in enumerate(values):
        volume = scenes.load_volume(frame_image(number), "frame")
        sequence.SetDataNodeAtValue(volume, value)
        slicer.mrmlScene.RemoveNode(volume)
    if browser:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", "browser")
        node.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        node.SetSelectedItemNumber(REFERENCE)
    return sequence


def browser_of(sequence):
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)


def proxy_of(sequence):
    return browser_of(sequence).GetProxyNode(sequence)


@cache
def _displacements_mm(number, left_mm):
    points = scenes.voxel_centres_lps(scenes.placed(np.zeros((48, 48, 48)), *FIELD_GEOMETRY))
    return _bump_mm(points, number), to_reference(points - [left_mm, 0, 0], number) - points


def _transforms(number, left_mm):
    """Shaped like a result: a linear part after a field."""
    linear = sitk.AffineTransform(np.eye(3).ravel(), (number - REFERENCE) * STEP_LPS + [left_mm, 0, 0])
    field, inverse = (
        sitk.DisplacementFieldTransform(scenes.placed(each, *FIELD_GEOMETRY))
        for each in _displacements_mm(number, left_mm)
    )
    return sitk.CompositeTransform([linear, field]), inverse


@contextmanager
def known_fits(troubles=None):
    """`troubles` has "review", "failed", "unusable" or "cancel" for some frames. Further seeds are 1 mm further left.

    The uncertainty of frame n is (n + 1) / 10 mm, and NaN beyond 25 mm to the patient's left.
    """
    troubles, identity_outcome, rests = troubles or {}, Reference.identity_outcome, []

    def fit(chain, number, scans, report):
        trouble = troubles.get(number)
        if trouble in ("unusable", "cancel"):
            raise InputError("it is blank") if trouble == "unusable" else Cancelled()
        uncertainty = sitk.Image(rests[0].uncertainty_mm)
        values = np.where(scenes.voxel_centres_lps(uncertainty)[..., 0] > 25, np.nan, (number + 1) / 10)
        uncertainty = sitk.GetImageFromArray(values.astype(np.float32))
        uncertainty.CopyInformation(rests[0].uncertainty_mm)
        fits.append(number)
        forward, inverse = _transforms(number, fits.count(number) - 1)
        return replace(
            rests[0],
            fixed_to_moving=forward,
            moving_to_fixed=inverse,
            uncertainty_mm=uncertainty,
            error_bound_mm=2 * uncertainty,
            measurements={**rests[0].measurements, "mean_motion_mm": 5.0 * abs(number - REFERENCE)},
            checks=[Check(Verdict(trouble or "ok"), "It is <b>odd</b>.", Concern.PART)],
        )

    def rest(reference):
        rests.append(identity_outcome(reference))
        return rests[-1]

    fits = []
    with mock.patch.object(WarmStartChain, "fit", fit), mock.patch.object(Reference, "identity_outcome", rest):
        try:
            yield
        except Cancelled:
            assert "cancel" in troubles.values()


def register(sequence, carry=(), troubles=None, seeds=1, outputs=None, on_written=None, **inputs):
    parts = []
    run = SeriesRun(SeriesInputs(sequence, REFERENCE, carry, seeds=seeds, **inputs), {"device": "cpu"}, outputs)
    channel = SimpleNamespace(send=lambda kind, value: parts.append(value), on_progress=None, is_cancelled=None)
    with tempfile.TemporaryDirectory() as folder:
        arguments = json.loads(json.dumps(run.prepare(Path(folder))))
        if on_written:
            on_written(Path(folder), arguments)
        with chdir(folder), known_fits(troubles):
            series_task.register_series(channel, **arguments)
        for part in json.loads(json.dumps(parts)):
            run.collect_part(Path(folder), part)
        assert not list(Path(folder).glob("*/*/*.nrrd"))
    return SeriesResult.in_scene()[-1]
