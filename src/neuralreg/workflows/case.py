"""A pair's inputs, read and checked before any long work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError, listed
from neuralreg.geometry.content_hash import InputDescription, describe_image, describe_transform
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkPairs, pair_landmarks
from neuralreg.geometry.resampling import shrink_to
from neuralreg.geometry.structures import Mask
from neuralreg.inputs import SHARED_INPUTS, SIDES, Input, Kind
from neuralreg.io.images import load_image
from neuralreg.io.label_pairs import LabelPair, as_structures, pair_structures
from neuralreg.io.landmarks import load_landmarks
from neuralreg.io.masks import load_labels_to_pair, load_mask, load_structures
from neuralreg.io.notes import notes_of
from neuralreg.io.transforms.files import load_transform
from neuralreg.mending.guides import MOST_GUIDES, MOST_OUTLINES, Guides, Outline
from neuralreg.preparation.scans import Source
from neuralreg.quality.anatomy import label_values
from neuralreg.quality.record import hide_list_names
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
    labels: Sequence[LabelPair]
    """There are several pairs of maps if structures overlap."""
    structures: Mapping[str, sitk.Image]
    """Masks drawn on the moving image."""
    description: dict[str, InputDescription] = field(repr=False)
    """The geometry and hash of each input that steers the fit, by role."""
    notes: tuple[str, ...] = ()
    """What was done to the inputs, or assumed about them, when they were read."""
    guides: Guides = field(default_factory=Guides)
    has_guided_start: bool = False
    carried_mm: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Points (n, 3) that fill each thing that a series carries from the fixed image. It is judged as a structure."""


def load_case(given: Mapping[str, Any], names: Mapping[str, str]) -> tuple[Case, tuple[Source, Source]]:
    """Read the inputs, which are `given` by role. `names` are what messages call the fixed and the moving side."""
    for each in SHARED_INPUTS:
        if each.kind in PAIRED_KINDS and each.role in given and each.counterpart not in given:
            both = f"the {names['fixed']} and the {names['moving']} {each.noun}"
            raise InputError(f"{each.noun}: only one side was given; give both {both}")
    loaded: dict[str, Any] = {}
    description = {}
    notes: list[str] = []
    for each in sorted(SHARED_INPUTS, key=lambda each: (*SIDES, None).index(each.side)):
        if each.role in given or each.role in SIDES:
            value = loaded[each.role] = _load(each, given, loaded, names, notes.append)
            notes += notes_on(_role(each, names), value)
            if each.kind in (Kind.IMAGE, Kind.MASK, Kind.EXCLUSION) or (each.mends and isinstance(value, sitk.Image)):
                description[each.role] = describe_image(value)
            elif each.kind is Kind.TRANSFORM:
                description[each.role] = describe_transform(value)

    fixed, moving = (Source(names[s], loaded[s], loaded.get(f"{s}_mask"), loaded.get(f"{s}_exclude")) for s in SIDES)
    grid, pairs = Grid.of(fixed.image), None
    if "fixed_landmarks" in loaded:
        lists = loaded["fixed_landmarks"], loaded["moving_landmarks"]
        pairs = pair_landmarks(*lists, grid, Grid.of(moving.image), names=(fixed.name, moving.name))
    labels = _label_pairs(loaded, "labels", notes.append) if "fixed_labels" in loaded else []
    guides = _guides(loaded, (fixed.name, moving.name), notes.append)
    preview, structures = shrink_to(fixed.image, PREVIEW_VOXELS), loaded.get("structures", {})
    case = Case(
        grid,
        preview,
        moving.image,
        loaded.get("initial"),
        pairs,
        labels,
        structures,
        description,
        tuple(dict.fromkeys(notes)),
        guides,
    )
    return case, (fixed, moving)


def _load(
    wanted: Input,
    given: Mapping[str, Any],
    loaded: Mapping[str, Any],
    names: Mapping[str, str],
    note: Callable[[str], None],
) -> Any:
    source: Any = given.get(wanted.role)
    side = wanted.side or ""
    role = _role(wanted, names)
    match wanted.kind:
        case Kind.IMAGE:
            option = f"--{names.get(side, '').lower()}-series"
            return load_image(source, role, series=given.get(f"{side}_series"), series_option=option)
        case Kind.MASK | Kind.EXCLUSION:
            return load_mask(source, role, allow_empty=wanted.kind is Kind.EXCLUSION, scan=loaded[side])
        case Kind.LABELS:
            labels = load_labels_to_pair(source, role, loaded[side])
            if isinstance(labels, sitk.Image):
                label_values(labels, role)
            return labels
        case Kind.STRUCTURES:
            return load_structures(source, role, loaded["moving"])
        case Kind.POINTS:
            return load_landmarks(source, role, grid=Grid.of(loaded[side]), space=given.get("landmark_space"))
        case Kind.TRANSFORM:
            return load_transform(source, role, [loaded[each] for each in SIDES], lambda text: note(_about(role, text)))
    return source


def notes_on(role: str, loaded: object) -> list[str]:
    """The readers' notes on an image, or on a dictionary of masks, each starting with the input's `role`."""
    images = loaded.values() if isinstance(loaded, dict) else [loaded]
    return [_about(role, note) for each in images if isinstance(each, sitk.Image) for note in notes_of(each)]


def _about(role: str, note: str) -> str:
    return f"{role[0].upper()}{role[1:]}: {note}"


def _role(wanted: Input, names: Mapping[str, str]) -> str:
    return f"{names[wanted.side]} {wanted.noun}" if wanted.side else wanted.noun


def _guides(loaded: Mapping[str, Any], names: tuple[str, str], note: Callable[[str], None]) -> Guides:
    points = None
    outlines: list[Outline] = []
    if "fixed_guides" in loaded:
        lists, grids = [loaded[f"{side}_guides"] for side in SIDES], [Grid.of(loaded[side]) for side in SIDES]
        points = pair_landmarks(lists[0], lists[1], grids[0], grids[1], names=names, noun="guides", may_be_turned=True)
        if len(points.labels) > MOST_GUIDES:
            raise InputError(f"guides: there are {len(points.labels):,} pairs; give {MOST_GUIDES} at most")
        for text in hide_list_names(points):
            note(_about("guides", text))
    if "fixed_guide_structures" in loaded:
        for pair in _label_pairs(loaded, "guide structures", note):
            own, other = (set(label_values(each, "guide structures")) for each in pair[:2])
            if own != other or not own:
                raise InputError(
                    f"guide structures: only one image has {listed(sorted(own ^ other))}; draw each on both"
                )
            if len(outlines) + len(own) > MOST_OUTLINES:
                raise InputError(f"guide structures: there are more than {MOST_OUTLINES}; give those that matter")
            for value in sorted(own):
                masks = (Mask.cropped(sitk.GetArrayViewFromImage(each) == value, Grid.of(each)) for each in pair[:2])
                outlines.append(Outline(pair.names.get(value) or str(value), *(each.image() for each in masks)))
        if "fixed_labels" in loaded:
            note("Labels: one that is also a guide structure steered the result, so its Dice is no independent check.")
    return Guides(points, outlines, [(side, loaded[f"{side}_rigid"]) for side in SIDES if f"{side}_rigid" in loaded])


def _label_pairs(loaded: Mapping[str, Any], noun: str, note: Callable[[str], None]) -> list[LabelPair]:
    """Pair the labels of the two sides, each of which is a label map or a list of structures."""
    sides = [loaded[f"{side}_{noun.replace(' ', '_')}"] for side in SIDES]
    are_maps = [isinstance(each, sitk.Image) for each in sides]
    if all(are_maps):
        return [LabelPair(sides[0], sides[1], {})]
    fixed, moving = (
        as_structures(each, label_values(each, noun)) if is_map else each
        for each, is_map in zip(sides, are_maps, strict=True)
    )
    pairs = pair_structures(
        fixed, moving, [Grid.of(loaded[side]) for side in SIDES], by_name=not any(are_maps), noun=noun
    )
    if unpaired := len(fixed) + len(moving) - 2 * sum(len(each.names) for each in pairs):
        note(f"{noun.capitalize()}: {unpaired} that only one of the images has could not be compared.")
    return pairs
