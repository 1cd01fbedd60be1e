"""The nodes that go into the registration of a pair, and the files that the worker gets for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.inputs import Kind
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import (
    chosen_segments,
    image_from_mask,
    image_from_segments,
    named_structures,
    split_mask,
)
from neuralreg_slicer.conversion.transforms import transform_from_node
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.engines import INR, EngineDisplay
from neuralreg_slicer.jobs.tasks import pack_result
from neuralreg_slicer.results.delivered import backend_result
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import KINDS, MASK_KINDS, NODE_CLASSES, PATH_ROLES, VOLUMES, Output, side_of
from neuralreg_slicer.results.snapshot import registered_image
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.running.base import BaseInputs, check_node, write_for_worker
from neuralreg_slicer.scene import Node


@dataclass(frozen=True)
class PairInputs(BaseInputs):
    OUTPUTS = tuple(Output)
    given: Mapping[str, Any]
    """By role: a node, a mask as `split_mask` takes it, or the path of the weights. None is as good as absent."""
    engine: EngineDisplay = INR

    @classmethod
    def taken_from(cls, keywords: dict[str, Any], engine: EngineDisplay) -> "PairInputs":
        """Remove the inputs from the keywords of a call to `register`."""
        roles = (each.role for each in engine.inputs if each.role in (*NODE_CLASSES, *PATH_ROLES))
        return cls({role: keywords.pop(engine.keyword(role), None) for role in roles}, engine)

    def check(self) -> None:
        nodes = self.nodes()
        if not nodes.keys() >= set(VOLUMES):
            raise InputError(_("Choose the {fixed} and the {moving}.").format(**self.engine.words()))
        for role, node in nodes.items():
            check_node(self.engine.keyword(role), node, NODE_CLASSES[role])
        if nodes["fixed"] is nodes["moving"]:
            raise InputError(_("Choose two different volumes."))
        if nodes.get("more_mr") in (nodes["fixed"], nodes["moving"]):
            raise InputError(_("Choose another contrast as the second MR, or none."))
        if ("fixed_landmarks" in nodes) != ("moving_landmarks" in nodes):
            raise InputError(_("Choose both landmark lists, or neither."))
        if "fixed_landmarks" in nodes and nodes["fixed_landmarks"] is nodes["moving_landmarks"]:
            raise InputError(_("Choose two different landmark lists."))
        if ("fixed_labels" in nodes) != ("moving_labels" in nodes):
            raise InputError(_("Choose labels on both images, or on neither."))
        if ("fixed_guides" in nodes) != ("moving_guides" in nodes):
            raise InputError(_("Choose guides on both images, or on neither."))
        if "fixed_guides" in nodes and nodes["fixed_guides"] is nodes["moving_guides"]:
            raise InputError(_("Choose two different lists of guides."))
        if ("fixed_guide_structures" in nodes) != ("moving_guide_structures" in nodes):
            raise InputError(_("Choose guide structures on both images, or on neither."))
        if "earlier_result" in nodes and PairResult(nodes["earlier_result"]).get("fixed") is nodes["fixed"]:
            raise InputError(_("The earlier result is for this very sweep. Choose the later sweep, or no earlier one."))

    def nodes(self) -> dict[str, Node]:
        given = {role: value for role in NODE_CLASSES if (value := self.given.get(role)) is not None}
        return {role: split_mask(value)[0] if KINDS[role] in MASK_KINDS else value for role, value in given.items()}

    def checked_outputs(self, outputs: Iterable[str] | None) -> set[str]:
        chosen = super().checked_outputs(outputs) - (set() if "fixed_landmarks" in self.nodes() else {Output.LANDMARKS})
        if not chosen:
            raise InputError(_("Choose at least one output. The landmark table needs landmarks."))
        return chosen

    def spaces(self) -> dict[str, Space]:
        fixed, moving = (self.given[role] for role in VOLUMES)
        return {"fixed": Space.for_run(fixed), "moving": Space.for_run(moving, self.engine.restarts)}

    def write(self, folder: Path | None) -> dict[str, Any]:
        """Write everything as it lies in the world now. Returns the worker's inputs, by role.

        Without a `folder`, which an earlier result and a transform need, the images themselves are returned.
        """

        def put(image: sitk.Image, stem: str) -> str | sitk.Image:
            return write_for_worker(image, folder, stem) if folder else image

        spaces, grids = self.spaces(), {}
        written: dict[str, Any] = {
            role: str(Path(path).absolute()) for role in PATH_ROLES if (path := self.given.get(role))
        }
        for role, node in self.nodes().items():
            if KINDS[role] is Kind.RESULT and folder:
                written["earlier_us"] = write_for_worker(registered_image(PairResult(node), "fixed"), folder, role)
                written[role] = pack_result(backend_result(PairResult(node)), folder)
                continue
            place = spaces[side_of(role)].to_world(node)
            match KINDS[role]:
                case Kind.IMAGE | Kind.IMAGES:
                    image = image_from_volume(node, place)
                    written[role], grids[role] = put(image, role), Grid.of(image)
                case Kind.MASK | Kind.EXCLUSION:
                    written[role] = put(image_from_mask(self.given[role], place), role)
                case Kind.LABELS:
                    written[role] = put(self._label_image(role, place, grids[side_of(role)]), role)
                case Kind.STRUCTURES:
                    written[role] = {
                        name: put(image_from_mask(mask, place), f"{role}-{number}")
                        for number, (name, mask) in enumerate(named_structures(self.given[role]))
                    }
                case Kind.POINTS:
                    points = landmarks_from_markups(node, place)
                    written[role] = {"points_mm": points.points_mm.tolist(), "labels": points.labels}
                # A transform that the moving volume already lies under has had its effect, and must not have it twice.
                case Kind.TRANSFORM if folder and node not in spaces["moving"].followed:
                    written[role] = f"{role}.h5"
                    sitk.WriteTransform(transform_from_node(node, grids["fixed"]), folder / written[role])
        return written

    def label_names(self, kind: str = "labels") -> list[str]:
        """The segments that both images have, as labels 1, 2, ... Empty for label maps, which pair by value."""
        if f"fixed_{kind}" not in self.nodes():
            return []
        fixed, moving = (list(chosen_segments(self.given[f"{side}_{kind}"]).values()) for side in VOLUMES)
        if len(fixed) == len(moving) == 1:
            return fixed
        shared = [name for name in fixed if fixed.count(name) == moving.count(name) == 1]
        if (fixed or moving) and not shared:
            raise InputError(_("The labels do not pair. Choose two label maps, or segments that have the same names."))
        return shared

    def _label_image(self, role: str, place: Any, grid: Grid) -> sitk.Image:
        """Labels on their image's grid. A segmentation's own grid is cropped, which would hide a mismatch."""
        labels, names = self.given[role], self.label_names(role.partition("_")[2])
        segments = chosen_segments(labels)
        if len(segments) > 1:
            ids = {name: segment_id for segment_id, name in segments.items()}
            image = image_from_segments(split_mask(labels)[0], [ids[name] for name in names], place)
        else:
            image = image_from_mask(labels, place)
        return resample(image, grid, fill=0, nearest=True)
