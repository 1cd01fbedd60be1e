"""One registration of a series, from input nodes to sequences that fill as the frames finish."""

from collections.abc import Callable, Iterable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg_slicer.conversion.sequences import (
    add_browser,
    add_indexed_like,
    browser_of,
    index_values,
    play_in_step,
    proxy_of,
    put,
)
from neuralreg_slicer.conversion.transforms import add_transform
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.engines import INR
from neuralreg_slicer.results.pair import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.series import CARRIED_ROLE, FRAME_TABLE_ROLE, POINT_TABLE_ROLE, FrameResult, SeriesResult
from neuralreg_slicer.review.colours import Palette, add_legend, colour_volume, display_like, hide_below
from neuralreg_slicer.running.pair import known_outputs
from neuralreg_slicer.scene import Node, add_node
from neuralreg_slicer.series import tables, views
from neuralreg_slicer.series.banner import add_banner, update_banner
from neuralreg_slicer.series.carried import CarriedPoints, CarriedSegments
from neuralreg_slicer.series.inputs import SeriesInputs

OUTPUTS = Output.TRANSFORM, Output.WARPED, Output.UNCERTAINTY
FILES = {
    Output.TRANSFORM: result_folder.TRANSFORM,
    Output.WARPED: result_folder.WARPED,
    Output.UNCERTAINTY: result_folder.UNCERTAINTY,
    ERROR_BOUND_ROLE: result_folder.ERROR_BOUND,
}
VOLUME_CLASS = "vtkMRMLScalarVolumeNode"


def check_request(inputs: SeriesInputs, outputs: Iterable[str] | None, seeds: int) -> set[str]:
    """Returns the outputs."""
    chosen = known_outputs(outputs, OUTPUTS)
    if not chosen and not inputs.carry:
        raise InputError(_("Choose at least one output, or something to carry."))
    if seeds != 1 and not any(node.IsA("vtkMRMLMarkupsNode") for node in inputs.carry):
        raise InputError(_("Seeds are compared at points. Carry a point list or a curve, or use one seed."))
    return chosen


class SeriesRun:
    """`prepare`, `collect_frame` and `collect` are the ends of a `WorkerJob`."""

    def __init__(
        self,
        inputs: SeriesInputs,
        settings: dict[str, Any],
        seeds: int = 1,
        outputs: Iterable[str] | None = None,
        name: str = "",
        show: bool = True,
        on_begun: Callable[[SeriesResult], None] = lambda result: None,
    ) -> None:
        self._inputs, self._settings, self._seeds, self._show, self._on_begun = inputs, settings, seeds, show, on_begun
        self._outputs = check_request(inputs, outputs, seeds)
        default_name = _("{sequence} to frame {number}").format(
            sequence=inputs.sequence.GetName(), number=inputs.reference
        )
        self._name = name.strip() or default_name
        self._result: SeriesResult | None = None
        self._sequences: dict[CarriedPoints | CarriedSegments, Node] = {}
        self._proxies: dict[Node, Node] = {}
        self._tracks: dict[int, dict[str, np.ndarray]] = {}

    def prepare(self, folder: Path) -> dict[str, Any]:
        inputs = self._inputs
        inputs.check()  # again, because a node may have been deleted while torch was being installed
        inputs.refuse_what_varies()
        self._order = index_values(inputs.sequence)
        self._carried: list[CarriedPoints | CarriedSegments] = [
            (CarriedPoints if node.IsA("vtkMRMLMarkupsNode") else CarriedSegments)(node, inputs.place(node))
            for node in dict.fromkeys(inputs.carry)
        ]
        self._points = [each for each in self._carried if isinstance(each, CarriedPoints)]
        frames, regions = [], {}
        layers: dict[str, list[str]] = {}
        with chdir(folder):  # SimpleITK on Windows may not open a path with non-ASCII characters
            for role, image in inputs.region_images().items():
                regions[role] = f"{role}.nrrd"
                sitk.WriteImage(image, regions[role])
            for each in self._carried:
                layers |= each.write_layers() if isinstance(each, CarriedSegments) else {}
            for number, image in enumerate(inputs.frame_images()):
                frames.append(f"frame-{number}.nrrd")
                sitk.WriteImage(image, frames[-1])
        return {
            "frames": frames,
            "regions": regions,
            "layers": layers,
            "points_mm": [point for each in self._points for point in each.points_mm.tolist()],
            "settings": self._settings,
            "reference": int(inputs.reference),
            "seeds": self._seeds,
        }

    def collect_frame(self, folder: Path, part: dict[str, Any]) -> None:
        result, number = self._result or self._begin(), part["index"]
        frames = result.frames
        frame = frames[number] = replace(frames[number], **part["summary"])
        if frame.has_result:
            if part["points"]:
                self._tracks[number] = {name: np.array(values) for name, values in part["points"].items()}
            with chdir(folder / part["folder"]):
                self._put_outputs(result, frame)
                self._put_carried(number, frame)
        for pattern in ("*.nrrd", "*.h5") if part["folder"] else ():  # or ten CT phases would fill gigabytes
            for path in (folder / part["folder"]).glob(pattern):
                path.unlink()
        result.set_frames(frames)
        update_banner(result, number)
        tables.fill_frame_table(result)
        if self._tracks:
            names = [(each.name, label) for each in self._points for label in each.labels()]
            tables.fill_point_table(result, names, self._tracks)
        if self._result is None:
            self._result = result
            self._present(result)

    def collect(self, folder: Path, value: None) -> SeriesResult:
        assert self._result is not None  # the reference frame always comes first
        return self._result

    def _begin(self) -> SeriesResult:
        """Nothing is added before the worker has accepted the inputs."""
        sequence, reference = self._inputs.sequence, int(self._inputs.reference)
        if browser_of(sequence) is None:
            add_browser(sequence).SetSelectedItemNumber(reference)
        result = SeriesResult.add(self._name, sequence, reference, list(map(FrameResult, self._order)))

        def add_sequence(proxy: Node, part: str) -> Node:
            added = result.own(add_indexed_like(sequence), part)
            self._proxies[added] = result.own(proxy, part)
            return added

        if Output.TRANSFORM in self._outputs:
            result.set(Output.TRANSFORM, add_sequence(add_node("vtkMRMLTransformNode", ""), _("transform")))
            # Slicer would choose a format by the items so far, and its others cannot hold a field with a linear part.
            storage = add_node("vtkMRMLSequenceStorageNode", "")
            result.get(Output.TRANSFORM).SetAndObserveStorageNodeID(storage.GetID())
        if Output.WARPED in self._outputs:
            result.set(Output.WARPED, add_sequence(warped := add_node(VOLUME_CLASS, ""), _("motion-corrected")))
            display_like(warped, proxy_of(sequence))
        if Output.UNCERTAINTY in self._outputs:
            uncertainty = _add_map(Palette.UNCERTAINTY, INR.uncertainty_scale_mm, _("Uncertainty\n(mm)"))
            result.set(Output.UNCERTAINTY, add_sequence(uncertainty, _("uncertainty")))
            error_bound = _add_map(Palette.ERROR_BOUND, INR.error_scale_mm, _("95% error\nbound (mm)"))
            result.set(ERROR_BOUND_ROLE, add_sequence(error_bound, _("error bound")))
        for each in self._carried:
            self._sequences[each] = add_sequence(each.add_proxy(), each.name)
            result.node.AddNodeReferenceID(CARRIED_ROLE, self._sequences[each].GetID())
        add_banner(result, browser_of(sequence))
        tables.add_table(result, FRAME_TABLE_ROLE, _("frames"))
        if self._points:
            tables.add_table(result, POINT_TABLE_ROLE, _("points"))
        tables.add_chart(result, with_discrepancy=self._seeds > 1)
        return result

    def _present(self, result: SeriesResult) -> None:
        for sequence, proxy in self._proxies.items():
            play_in_step(result.browser, sequence, proxy)
        self._on_begun(result)
        if self._show:
            views.show_first(result)
            slicer.app.applicationLogic().FitSliceToAll(False, False)
        else:
            views.bring_forward(result)

    def _put_outputs(self, result: SeriesResult, frame: FrameResult) -> None:
        for role, file_name in FILES.items():
            if sequence := result.get(role):
                if role is Output.TRANSFORM:
                    item = add_transform(sitk.ReadTransform(file_name), "transform")
                else:
                    item = add_volume(sitk.ReadImage(file_name), role)
                put(sequence, item, frame.index_value, self._order)
                slicer.mrmlScene.RemoveNode(item)

    def _put_carried(self, number: int, frame: FrameResult) -> None:
        start = 0
        for each, sequence in self._sequences.items():
            if isinstance(each, CarriedPoints):
                rows, start = slice(start, start + len(each.points_mm)), start + len(each.points_mm)
                item = each.on_frame({key: values[rows] for key, values in self._tracks[number].items()}, frame.verdict)
            else:
                item = each.on_frame()
            put(sequence, item, frame.index_value, self._order)


def _add_map(palette: Palette, top_mm: float, title: str) -> Node:
    volume = add_node(VOLUME_CLASS, "")
    hide_below(colour_volume(volume, palette, 0, top_mm), 0)
    add_legend(volume, title)
    return volume
