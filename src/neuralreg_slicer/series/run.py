"""One registration of a series, from input nodes to sequences that fill as the frames finish."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.geometry.resampling import shrink_to
from neuralreg.results import folder as result_folder
from neuralreg.settings import Model, Settings
from neuralreg_slicer.conversion.sequences import (
    add_browser,
    add_indexed_like,
    browser_of,
    index_values,
    play_in_step,
    proxy_of,
    put,
)
from neuralreg_slicer.conversion.tables import add_table
from neuralreg_slicer.conversion.transforms import add_transform, transform_class
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.jobs.series_task import OUTPUT_FOLDER
from neuralreg_slicer.results.itvs import remember_figures
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.series import CARRIED_ROLE, FRAME_TABLE_ROLE, POINT_TABLE_ROLE, FrameResult, SeriesResult
from neuralreg_slicer.results.stored import name_and_number
from neuralreg_slicer.review.colours import display_like
from neuralreg_slicer.review.decision import FRAMES_KEY, frames_fingerprint
from neuralreg_slicer.review.overlay import colour_maps
from neuralreg_slicer.running.base import BaseRun, write_for_worker
from neuralreg_slicer.scene import Node, add_node
from neuralreg_slicer.series import tables, views
from neuralreg_slicer.series.banner import add_banner, update_banner
from neuralreg_slicer.series.blanks import watch_proxies
from neuralreg_slicer.series.carried import CarriedMarkups, CarriedSegments, add_selection_nodes
from neuralreg_slicer.series.inputs import SeriesInputs

FILES = {
    Output.TRANSFORM: result_folder.TRANSFORM,
    Output.WARPED: result_folder.WARPED,
    Output.UNCERTAINTY: result_folder.UNCERTAINTY,
    ERROR_BOUND_ROLE: result_folder.ERROR_BOUND,
}
VOLUME_CLASS = "vtkMRMLScalarVolumeNode"
MAP_VOXELS = 2_000_000  # as many as the fields that they describe


class SeriesRun(BaseRun[SeriesInputs]):
    TASK = "neuralreg_slicer.jobs.series_task:register_series"

    def note_inputs(self) -> None:
        """Note the frames, and copy what is to be carried, as they are now."""
        inputs = self.inputs
        inputs.refuse_what_varies()
        self._order, self._fingerprint = index_values(inputs.sequence), frames_fingerprint(inputs.sequence)
        self.carried: list[CarriedMarkups | CarriedSegments] = [
            (CarriedMarkups if node.IsA("vtkMRMLMarkupsNode") else CarriedSegments)(node, inputs.place(node))
            for node in dict.fromkeys(inputs.carry)
        ]
        self._points = [each for each in self.carried if isinstance(each, CarriedMarkups)]
        # A sequence holds one class of node, and the reference frame's transform is linear under any model.
        self._transform_class = transform_class(is_linear=Settings(**self.settings).model is not Model.DEFORMABLE)
        self._result: SeriesResult | None = None
        self._sequences: dict[CarriedMarkups | CarriedSegments, Node] = {}
        self._proxies: dict[Node, Node] = {}
        self._tracks: dict[int, dict[str, np.ndarray]] = {}

    def prepare(self, folder: Path) -> dict[str, Any]:
        self.note_inputs()
        inputs, segments = self.inputs, [each for each in self.carried if isinstance(each, CarriedSegments)]
        return {
            **{role: write_for_worker(image, folder, role) for role, image in inputs.region_images().items()},
            "layers": {file: names for each in segments for file, names in each.write_layers(folder).items()},
            "frames": [write_for_worker(image, folder, f"frame-{n}") for n, image in enumerate(inputs.frame_images())],
            "points_mm": [point for each in self._points for point in each.points_mm.tolist()],
            "settings": self.settings,
            "reference": int(inputs.reference),
            "seeds": inputs.seeds,
        }

    def collect_part(self, folder: Path, part: dict[str, Any]) -> None:
        self.add_frame(folder / OUTPUT_FOLDER, part)
        for pattern in ("*.nrrd", "*.h5") if part["folder"] else ():  # or ten CT phases would fill gigabytes
            for path in (folder / OUTPUT_FOLDER / part["folder"]).glob(pattern):
                path.unlink()

    def collect(self, folder: Path, value: None) -> SeriesResult:
        assert self._result is not None  # the reference frame always comes first
        return self._result

    def add_frame(self, series_folder: Path, part: dict[str, Any]) -> None:
        """Read one frame, as `describe_frame` gave it, into the scene."""
        result, number = self._result or self._begin(), part["index"]
        frames = result.frames
        frame = frames[number] = replace(frames[number], **part["summary"])
        if frame.has_result:
            if part["points"]:
                self._tracks[number] = {name: np.array(values) for name, values in part["points"].items()}
            self._colour_maps(result, series_folder / part["folder"])
            self._put_outputs(result, frame, series_folder / part["folder"])
            self._put_carried(number, frame, series_folder / part["folder"], part["figures"])
        result.set_frames(frames)
        update_banner(result, number)
        tables.fill_frame_table(result)
        if self._tracks:
            names = [(each.name, label) for each in self._points for label in each.labels()]
            tables.fill_point_table(result, names, self._tracks)
        if self._result is None:
            self._result = result
            self._present(result)

    def _begin(self) -> SeriesResult:
        """Add the result, still empty. This waits for the first frame, so that a refused input leaves no node."""
        sequence, reference = self.inputs.sequence, int(self.inputs.reference)
        if browser_of(sequence) is None:
            add_browser(sequence).SetSelectedItemNumber(reference)
        subject = _("{sequence} to frame {number}").format(sequence=sequence.GetName(), number=reference)
        name, number = name_and_number(self.name, self.subject or subject)
        result = SeriesResult.add(name, number, sequence, reference, list(map(FrameResult, self._order)))
        self._needed.append(result.node)
        result.remember(FRAMES_KEY, self._fingerprint)

        def add_sequence(proxy: Node, part: str) -> Node:
            added = result.own(add_indexed_like(sequence), part)
            self._proxies[added] = result.own(proxy, part)
            return added

        if Output.TRANSFORM in self._outputs:
            result.set(Output.TRANSFORM, add_sequence(add_node(self._transform_class, ""), _("transform")))
            # Slicer would choose a format by the items so far, and its others cannot hold a field with a linear part.
            storage = add_node("vtkMRMLSequenceStorageNode", "")
            result.get(Output.TRANSFORM).SetAndObserveStorageNodeID(storage.GetID())
        if Output.WARPED in self._outputs:
            result.set(Output.WARPED, add_sequence(warped := add_node(VOLUME_CLASS, ""), _("motion-corrected")))
            display_like(warped, proxy_of(sequence))
        if Output.UNCERTAINTY in self._outputs:
            result.set(Output.UNCERTAINTY, add_sequence(add_node(VOLUME_CLASS, ""), _("uncertainty")))
            result.set(ERROR_BOUND_ROLE, add_sequence(add_node(VOLUME_CLASS, ""), _("error bound")))
        for each in self.carried:
            self._sequences[each] = add_sequence(each.add_proxy(), each.name)
            result.node.AddNodeReferenceID(CARRIED_ROLE, self._sequences[each].GetID())
        add_banner(result, browser_of(sequence))
        result.set(FRAME_TABLE_ROLE, result.own(add_table(""), _("frames")))
        if self._points:
            result.set(POINT_TABLE_ROLE, result.own(add_table(""), _("points")))
        tables.add_chart(result, with_discrepancy=self.inputs.seeds > 1)
        return result

    def _present(self, result: SeriesResult) -> None:
        for sequence, proxy in self._proxies.items():
            play_in_step(result.browser, sequence, proxy)
        watch_proxies(result)
        add_selection_nodes(result)
        self.on_added(result)
        if self.show:
            views.show_first(result)
        else:
            views.bring_forward(result)

    def _colour_maps(self, result: SeriesResult, folder: Path) -> None:
        """The scales are at first the reference's, and stay those of the first frame that was fitted."""
        if Output.UNCERTAINTY in self._outputs and sum(frame.has_result for frame in result.frames) < 2:
            uncertainty, bound = (self._proxies[result.get(role)] for role in (Output.UNCERTAINTY, ERROR_BOUND_ROLE))
            colour_maps(uncertainty, bound, result_folder.read_record(folder)["qc"])

    def _put_outputs(self, result: SeriesResult, frame: FrameResult, folder: Path) -> None:
        for role, file_name in FILES.items():
            if sequence := result.get(role):
                if role is Output.TRANSFORM:
                    item = add_transform(sitk.ReadTransform(folder / file_name), "transform", self._transform_class)
                else:
                    image = sitk.ReadImage(folder / file_name)
                    item = add_volume(image if role is Output.WARPED else shrink_to(image, MAP_VOXELS), role)
                put(sequence, item, frame.index_value, self._order)
                slicer.mrmlScene.RemoveNode(item)

    def _put_carried(self, number: int, frame: FrameResult, folder: Path, figures: dict[str, Any]) -> None:
        start = 0
        for each, sequence in self._sequences.items():
            if isinstance(each, CarriedMarkups):
                rows, start = slice(start, start + len(each.points_mm)), start + len(each.points_mm)
                item = each.on_frame({key: values[rows] for key, values in self._tracks[number].items()}, frame.verdict)
            else:
                item = each.on_frame(folder)
                remember_figures(sequence, number, each.by_segment(figures))
            put(sequence, item, frame.index_value, self._order)
