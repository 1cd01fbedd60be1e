"""A pair's inputs, read and checked before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import InputDescription, describe_image, describe_transform
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkPairs, pair_landmarks
from neuralreg.geometry.resampling import shrink_to
from neuralreg.inputs import SHARED_INPUTS, SIDES, Input, Kind
from neuralreg.io.images import load_image, load_mask
from neuralreg.io.landmarks import load_landmarks
from neuralreg.io.transforms.files import load_transform
from neuralreg.preparation.scans import Source
from neuralreg.quality.anatomy import label_values
from neuralreg.results.result import PREVIEW_VOXELS

PAIRED_KINDS = Kind.POINTS, Kind.LABELS
"""Inputs that are compared between the two sides, so that both must be given or neither."""


@dataclass(frozen=True)
class Case:
    """What a result needs of its inputs. The fixed image is kept only as a preview, to save memory."""

    fixed_grid: Grid
    fixed_preview: sitk.Image
    moving: sitk.Image
    initial: sitk.Transform | None
    landmarks: LandmarkPairs | None
    labels: tuple[sitk.Image, sitk.Image] | None
    structures: Mapping[str, sitk.Image]
    """Masks drawn on the moving image."""
    description: dict[str, InputDescription] = field(repr=False)
    """The geometry and hash of each input that steers the fit, by role."""


def load_case(given: Mapping[str, Any], names: Mapping[str, str]) -> tuple[Case, tuple[Source, Source]]:
    """Read the inputs, which are `given` by role. `names` are what messages call the fixed and the moving side."""
    for each in SHARED_INPUTS:
        if each.kind in PAIRED_KINDS and each.role in given and each.counterpart not in given:
            both = f"the {names['fixed']} and the {names['moving']} {each.noun}"
            raise InputError(f"{each.noun}: only one side was given; give both {both}")
    loaded: dict[str, Any] = {}
    description = {}
    for each in sorted(SHARED_INPUTS, key=lambda each: (*SIDES, None).index(each.side)):
        if each.role in given or each.role in SIDES:
            value = loaded[each.role] = _load(each, given, loaded, names)
            if each.kind in (Kind.IMAGE, Kind.MASK, Kind.EXCLUSION):
                description[each.role] = describe_image(value)
            elif each.kind is Kind.TRANSFORM:
                description[each.role] = describe_transform(value)

    fixed, moving = (Source(names[s], loaded[s], loaded.get(f"{s}_mask"), loaded.get(f"{s}_exclude")) for s in SIDES)
    grid, pairs = Grid.of(fixed.image), None
    if "fixed_landmarks" in loaded:
        lists = loaded["fixed_landmarks"], loaded["moving_landmarks"]
        pairs = pair_landmarks(*lists, grid, Grid.of(moving.image), names=(fixed.name, moving.name))
    labels = (loaded["fixed_labels"], loaded["moving_labels"]) if "fixed_labels" in loaded else None
    preview, structures = shrink_to(fixed.image, PREVIEW_VOXELS), loaded.get("structures", {})
    case = Case(grid, preview, moving.image, loaded.get("initial"), pairs, labels, structures, description)
    return case, (fixed, moving)


def _load(wanted: Input, given: Mapping[str, Any], loaded: Mapping[str, Any], names: Mapping[str, str]) -> Any:
    source: Any = given.get(wanted.role)
    side = wanted.side or ""
    role = f"{names[side]} {wanted.noun}" if side else wanted.noun
    match wanted.kind:
        case Kind.IMAGE:
            option = f"--{names.get(side, '').lower()}-series"
            return load_image(source, role, series=given.get(f"{side}_series"), series_option=option)
        case Kind.MASK | Kind.EXCLUSION:
            return load_mask(source, role, allow_empty=wanted.kind is Kind.EXCLUSION)
        case Kind.LABELS:
            label_values(labels := load_image(source, role), role)
            return labels
        case Kind.STRUCTURES:
            return {str(name): load_mask(mask, f"{role} {name!r}") for name, mask in source.items()}
        case Kind.POINTS:
            return load_landmarks(source, role, grid=Grid.of(loaded[side]), space=given.get("landmark_space"))
        case Kind.TRANSFORM:
            return load_transform(source, role)
    return source
