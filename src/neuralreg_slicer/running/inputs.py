"""The nodes that go into the registration of a pair, and the files that the worker gets for them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import Mask, chosen_segments, image_from_mask, image_from_segments, split_mask
from neuralreg_slicer.conversion.transforms import transform_from_node
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.engines import INR, Engine
from neuralreg_slicer.results.delivered import write_as_earlier
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import (
    LABELS,
    LANDMARKS,
    MASKS,
    NODE_CLASSES,
    REGIONS,
    VOLUMES,
    Output,
    shared_roles,
    side_of,
)
from neuralreg_slicer.results.snapshot import registered_image
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.running.base import BaseInputs, check_node, write_for_worker
from neuralreg_slicer.scene import Node


@dataclass(frozen=True)
class PairInputs(BaseInputs):
    """Named as the keywords of `neuralreg.register`."""

    OUTPUTS = tuple(Output)
    fixed: Node
    moving: Node
    fixed_mask: Mask | None = None
    moving_mask: Mask | None = None
    fixed_exclude: Mask | None = None
    moving_exclude: Mask | None = None
    fixed_labels: Mask | None = None
    moving_labels: Mask | None = None
    structures: Mask | None = None
    """On the moving image. Each segment is one."""
    fixed_landmarks: Node | None = None
    moving_landmarks: Node | None = None
    initial: Node | None = None
    earlier_result: Node | None = None
    """The node of an earlier sweep's result, which knows its sweep."""
    weights: str | os.PathLike[str] | None = None
    engine: Engine = INR

    @classmethod
    def taken_from(cls, keywords: dict[str, Any], engine: Engine) -> "PairInputs":
        """Remove the inputs from the keywords of a call to `register`."""
        roles = *shared_roles(), *engine.own_roles
        return cls(**{role: keywords.pop(engine.keyword(role), None) for role in roles}, engine=engine)

    def check(self) -> None:
        if self.fixed is None or self.moving is None:
            raise InputError(_("Choose the {fixed} and the {moving}.").format(**self.engine.nouns()))
        for role, node in self.nodes().items():
            check_node(self.engine.keyword(role), node, NODE_CLASSES[role])
        if self.fixed is self.moving:
            raise InputError(_("Choose two different volumes."))
        if (self.fixed_landmarks is None) != (self.moving_landmarks is None):
            raise InputError(_("Choose both landmark lists, or neither."))
        if self.fixed_landmarks and self.fixed_landmarks is self.moving_landmarks:
            raise InputError(_("Choose two different landmark lists."))
        if (self.fixed_labels is None) != (self.moving_labels is None):
            raise InputError(_("Choose labels on both images, or on neither."))
        if self.earlier_result and PairResult(self.earlier_result).get("fixed") is self.fixed:
            raise InputError(_("The earlier result is for this very sweep. Choose the later sweep, or no earlier one."))

    def nodes(self) -> dict[str, Node]:
        given = {role: value for role in NODE_CLASSES if (value := getattr(self, role)) is not None}
        return {role: split_mask(value)[0] if role in MASKS else value for role, value in given.items()}

    def checked_outputs(self, outputs: Iterable[str] | None) -> set[str]:
        chosen = super().checked_outputs(outputs) - (set() if self.fixed_landmarks else {Output.LANDMARKS})
        if not chosen:
            raise InputError(_("Choose at least one output. The landmark table needs landmarks."))
        return chosen

    def spaces(self) -> dict[str, Space]:
        return {"fixed": Space.for_run(self.fixed), "moving": Space.for_run(self.moving, self.engine.restarts)}

    def write(self, folder: Path) -> dict[str, Any]:
        """Write everything as it lies in the world now. Returns the worker's `files` and `landmarks` arguments."""
        given, spaces = self.nodes(), self.spaces()
        places = {role: spaces[side_of(role)].to_world(given[role]) for role in given.keys() - {"earlier_result"}}
        landmarks = {role: landmarks_from_markups(given[role], places[role]) for role in LANDMARKS if role in given}
        images = {role: image_from_volume(given[role], places[role]) for role in VOLUMES}
        images |= {role: image_from_mask(getattr(self, role), places[role]) for role in REGIONS if role in given}
        if self.fixed_labels:
            images |= {role: self._label_image(role, places[role], Grid.of(images[side_of(role)])) for role in LABELS}
        files: dict[str, Any] = {"weights": str(Path(self.weights).absolute())} if self.weights else {}
        if self.earlier_result:
            images["earlier_us"] = registered_image(PairResult(self.earlier_result), "fixed")
            files["earlier_result"] = "earlier"
            write_as_earlier(PairResult(self.earlier_result), folder / "earlier")
        files |= {role: write_for_worker(image, folder, role) for role, image in images.items()}
        for number, (name, mask) in enumerate(self._named_structures()):
            image = image_from_mask(mask, places["structures"])
            files.setdefault("structures", {})[name] = write_for_worker(image, folder, f"structure-{number}")
        # A transform that the moving volume already lies under has had its effect, and must not have it twice.
        if self.initial and self.initial not in spaces["moving"].followed:
            files["initial"] = "initial.h5"
            sitk.WriteTransform(transform_from_node(self.initial, Grid.of(images["fixed"])), folder / "initial.h5")
        points = {role: {"points_mm": v.points_mm.tolist(), "labels": v.labels} for role, v in landmarks.items()}
        return {
            "files": {self.engine.keyword(role): name for role, name in files.items()},
            "landmarks": {self.engine.keyword(role): each for role, each in points.items()},
        }

    def label_names(self) -> list[str]:
        """The segments that both images have, as labels 1, 2, ... Empty for label maps, which pair by value."""
        if self.fixed_labels is None or self.moving_labels is None:
            return []
        fixed, moving = (list(chosen_segments(labels).values()) for labels in (self.fixed_labels, self.moving_labels))
        if len(fixed) == len(moving) == 1:
            return fixed
        shared = [name for name in fixed if fixed.count(name) == moving.count(name) == 1]
        if (fixed or moving) and not shared:
            raise InputError(_("The labels do not pair. Choose two label maps, or segments that have the same names."))
        return shared

    def _label_image(self, role: str, place: Any, grid: Grid) -> sitk.Image:
        """Labels on their image's grid. A segmentation's own grid is cropped, which would hide a mismatch."""
        labels, names = getattr(self, role), self.label_names()
        segments = chosen_segments(labels)
        if len(segments) > 1:
            ids = {name: segment_id for segment_id, name in segments.items()}
            image = image_from_segments(split_mask(labels)[0], [ids[name] for name in names], place)
        else:
            image = image_from_mask(labels, place)
        return resample(image, grid, fill=0, nearest=True)

    def _named_structures(self) -> Iterator[tuple[str, Mask]]:
        if self.structures is None:
            return
        segments = chosen_segments(self.structures)
        if not segments:
            yield _("the structure"), self.structures  # a node's name may name the patient
        names = list(segments.values())
        for number, (segment_id, name) in enumerate(segments.items(), 1):
            yield name if names.count(name) == 1 else f"{name} ({number})", (split_mask(self.structures)[0], segment_id)
